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


def test_finalizing_gives_a_new_receipt_which_is_the_one_on_disk(empty):
    empty.declare(command="echo loss=1 n=5", metrics=["loss"])
    built = Receipt(id="first", experiment="trial", status="passed", metrics={"loss": Metric(value=1, n=5)})
    final = finalize(load(empty.root), built, "first")
    assert (built.stored, built.comparison, built.digest) == (False, None, "")
    assert final.stored and final.model_dump() == Store(empty.root).stored("trial").model_dump()
    with pytest.raises(ValueError, match="frozen"):
        final.metrics["loss"].value = 0
