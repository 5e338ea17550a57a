"""When two results count as the same."""

import pytest

from harness.declaration.metric import MetricOptions
from harness.records.comparison import compare
from harness.records.receipt import Metric, Receipt


def run(value, digits, n=100, recomputed=False, **fields):
    metric = Metric(value=value, digits=digits, n=n, evidence=["printed", "recomputed"][: 1 + recomputed])
    return Receipt(id="x", experiment="trial", status="passed", metrics={"m": metric}, **fields)


@pytest.mark.parametrize(
    "stored, new, options, same",
    [
        (run(0.90, 2), run(0.9042, 4), {}, True),
        (run(0.90, 2), run(0.9062, 4), {}, False),
        (run(0.9000, 4), run(0.9001, 4), {}, False),
        (run(0.9, 4), run(0.9, 4, n=99), {"tolerance": 1}, False),
        (run(0.9000, 4), run(0.9, 1), {}, False),
        (run(0.9000, 4), run(0.9, 1), {"tolerance": 0.01}, False),
        (run(0.9000, 4), run(0.90, 2), {"tolerance": 0.01}, True),
        (run(0.9, 4, recomputed=True), run(0.9, 1, recomputed=True), {}, True),
        (run(0.9, 4, recomputed=True), run(0.88, 1, recomputed=True), {}, False),
        (run(0.1 + 0.2, 17), run(0.3, 1), {}, True),
        (run(0.85, 2), run(0.86, 2), {"tolerance": 0.01}, True),
        (run(0.85, 2), run(0.87, 2), {"tolerance": 0.01}, False),
        (run(0.85, 2), run(0.851, 3), {"tolerance": 0}, False),
        (run(0.85, 2), run(85, 0), {}, False),
        (run(0.85, 2, rows="a"), run(0.85, 2, rows="b"), {}, False),
        (None, run(0.9042, 4), {"expect": "0.90"}, True),
        (None, run(0.9042, 4), {"expect": "0.900"}, False),
        (None, run(0.88, 1, recomputed=True), {"expect": "0.90"}, False),
        (None, run(0.88, 2), {"expect": "0.90", "tolerance": 0.03}, True),
    ],
)
def test_values_match_within_tolerance_or_rounding(stored, new, options, same):
    assert (not compare(new, stored, {"m": MetricOptions(**options)}).differences) == same


def test_a_difference_is_explained_by_what_changed_with_it():
    before = run(0.9, 2, command="a", code={"e.py": "1", "same.py": "1"}, packages={"numpy": "1.26"})
    after = run(0.8, 2, command="b", code={"e.py": "2", "same.py": "1"}, packages={"numpy": "2.1"})
    causes = "\n".join(compare(after, before, {}).causes)
    assert all(word in causes for word in ("`a`", "e.py", "numpy 1.26 -> 2.1")) and "same.py" not in causes
    assert "seed" in compare(run(0.8, 2), run(0.9, 2), {}).causes[0]


def test_a_match_that_rests_on_less_is_a_warning():
    before, after = run(0.9, 2, recomputed=True, checks={"split": "passed"}), run(0.9, 2, checks={"split": "off"})
    found = compare(after, before, {})
    assert not found.differences and "no longer recomputed" in found.warnings[0] and "split" in found.warnings[1]
    assert "0.83" in compare(run(0.83, 1, recomputed=True), run(0.8, 1, recomputed=True), {}).warnings[0]


@pytest.mark.parametrize("code, same", [("as it was", True), ("edited", False)])
def test_the_same_code_may_print_a_number_without_its_trailing_zeros(code, same):
    stored, new = run(0.8083, 4, code={"e.py": "as it was"}), run(0.8, 1, code={"e.py": code})
    assert (not compare(new, stored, {"m": MetricOptions(tolerance=0.02)}).differences) == same
