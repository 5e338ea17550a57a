"""What storing a run keeps of the receipt that it replaces."""

import pytest

from harness.engine.finalize import finalize
from harness.loader import load
from harness.records.receipt import Metric, Receipt
from harness.records.store import Store


@pytest.mark.parametrize(
    "later, kept", [({}, ("abc", 4)), ({"sealed": "xyz", "looks": 1}, ("xyz", 1))], ids=["no agent", "other data"]
)
def test_the_count_of_looks_outlasts_a_run_that_opened_no_sealed_data(empty, later, kept):
    empty.declare(command="echo loss=1 n=5", metrics=["loss"])
    for run, fields in {"first": {"sealed": "abc", "looks": 4}, "second": later}.items():
        receipt = Receipt(id=run, experiment="trial", status="passed", metrics={"loss": Metric(value=1, n=5)}, **fields)
        finalize(load(empty.root), receipt, "always")
    stored = Store(empty.root).stored("trial")
    assert (stored.id, (stored.sealed, stored.looks)) == ("second", kept)
