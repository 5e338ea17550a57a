"""The verdict on a gain, over paired rows and over seeds."""

import itertools
import math
from dataclasses import replace

import pytest

from harness.compare.difference import Side, difference
from harness.engine.search import side_of
from harness.records.receipt import Metric, Receipt
from harness.results.resolve import resolve
from harness.testing import make_attempt


def between(before, after, key):
    return difference(side_of(before, key), side_of(after, key))


@pytest.fixture
def attempt(tmp_path):
    """Makes an attempt that gets these rows wrong, or one that only prints a loss."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def make(wrong=None, *, loss=None, seed=None, rows=200, per_group=None, metric=None):
        if wrong is None:
            made = make_attempt(next(folders), output=f"loss={loss:.4f} n={rows}\n", declare={"metrics": ["loss"]})
        else:
            split = {"id": range(rows), "label": [row % 2 for row in range(rows)]}
            split |= {"group": [row // per_group for row in range(rows)]} if per_group else {}
            predictions = {"id": range(rows), "prediction": [(row + (row in wrong)) % 2 for row in range(rows)]}
            metrics = {name: (value, rows) for name, value in (metric or {"accuracy": 1 - len(wrong) / rows}).items()}
            made = make_attempt(next(folders), metrics=metrics, splits={"test": split}, predictions=predictions)
        source = replace(made.results.source, record=replace(made.record, seed=seed))
        return replace(made, results=resolve(source, {}))

    return make


def test_a_gain_over_rows_has_about_the_textbook_interval(attempt):
    gain = between([attempt(range(60))], [attempt(range(50, 70))], "accuracy")
    half = 2.0 * math.sqrt(60 - 40**2 / 200) / 200  # 50 rows went right and 10 went wrong
    assert (gain.baseline, gain.value, gain.difference) == pytest.approx((0.7, 0.9, 0.2))
    assert gain.interval == pytest.approx((0.2 - half, 0.2 + half), abs=0.004)
    assert (gain.verdict("max"), gain.verdict("min")) == ("better", "worse")
    assert "200 paired rows" in gain.basis and "not the method" in gain.basis


@pytest.mark.parametrize("repaired, verdict", [(0, "unclear"), (1, "unclear"), (5, "unclear"), (8, "better")])
def test_a_few_repaired_rows_are_no_finding(attempt, repaired, verdict):
    assert between([attempt(range(40))], [attempt(range(repaired, 40))], "accuracy").verdict("max") == verdict


def test_rows_of_one_group_count_once(attempt):
    gain = between([attempt(range(40), per_group=10)], [attempt(range(20), per_group=10)], "accuracy")
    assert gain.verdict("max") == "unclear" and "20 paired groups" in gain.basis
    few = between([attempt(range(150), per_group=50)], [attempt([], per_group=50)], "accuracy")
    assert few.interval is None and "only 4 paired groups" in few.basis


def test_a_printed_loss_without_seeds_is_unclear_and_only_the_person_is_told_what_to_declare(attempt):
    gain = between([attempt(loss=2)], [attempt(loss=1)], "loss")
    assert (gain.difference, gain.interval, gain.verdict("min")) == (-1, None, "unclear")
    assert "`seeds`" in gain.basis and "`predictions`" in gain.basis


@pytest.mark.parametrize(
    "before, after, verdict",
    [
        ([2.20, 2.26, 2.24], [2.11, 2.15, 2.14], "better"),
        ([2.20, 2.26, 2.24], [2.23, 2.19, 2.22], "unclear"),
        ([2.2, 2.2, 2.2], [2.1, 2.1, 2.1], "unclear"),
        ([2.2001, 2.3001], [2.2, 2.3], "unclear"),
    ],
    ids=["a gain", "noise", "seeds that change nothing", "the last digit"],
)
def test_seeds_alone_decide_a_printed_loss(attempt, before, after, verdict):
    old, new = ([attempt(loss=loss, seed=seed) for seed, loss in enumerate(side)] for side in (before, after))
    assert between(old, new, "loss").verdict("min") == verdict


@pytest.mark.parametrize(
    "repaired, verdict",
    [([30, 32, 31], "better"), ([2, 2, 2], "unclear"), ([0, 5, 40], "unclear")],
    ids=["both", "only the seeds agree", "only the rows agree"],
)
def test_with_rows_and_seeds_each_interval_must_leave_out_zero(attempt, repaired, verdict):
    before = [attempt(range(50 + seed), seed=seed) for seed in range(3)]
    after = [attempt(range(repaired[seed], 50 + seed), seed=seed) for seed in range(3)]
    gain = between(before, after, "accuracy")
    assert gain.verdict("max") == verdict and "200 paired rows and over 3 seeds" in gain.basis


def test_other_rows_give_no_verdict(attempt):
    gain = between([attempt(range(60))], [attempt([], rows=100)], "accuracy")
    assert gain.interval is None and "same rows" in gain.basis


def test_a_printed_loss_over_fewer_rows_is_no_gain(attempt):
    before = [attempt(loss=2 + seed / 100, seed=seed) for seed in range(3)]
    after = [attempt(loss=1 + seed / 90, seed=seed, rows=50) for seed in range(3)]
    gain = between(before, after, "loss")
    assert gain.verdict("min") == "unclear" and "n was 200, and is 50" in gain.basis


def test_reporting_the_other_class_is_no_gain(attempt):
    wrong = range(1, 100, 2)  # half of class 1
    gain = between([attempt(wrong, metric={"recall": 0.5})], [attempt(wrong, metric={"recall": 1.0})], "recall")
    assert gain.verdict("max") == "unclear" and "no one way to compute it" in gain.basis


def test_samples_are_paired_rows_even_before_a_check_has_seen_them(tmp_path):
    def marked(passed):
        (folder := tmp_path / str(passed)).mkdir()
        (folder / "marks.csv").write_text("id,score\n" + "".join(f"{n},{int(n < passed)}\n" for n in range(40)))
        return [make_attempt(folder, metrics={"solved": (passed / 40, 40)}, declare={"samples": {"file": "marks.csv"}})]

    baseline = marked(10)
    assert [between(baseline, marked(passed), "solved").verdict("max") for passed in (13, 20)] == [
        "unclear",
        "better",
    ]


def stored(seeds, values):
    metrics = {"loss": Metric(value=sum(values) / len(values), n=9, values=values)}
    return Side.of(
        Receipt(id="x", experiment="e", status="passed", metrics=metrics, declaration={"seeds": seeds}), "loss"
    )


def test_seeds_are_paired_by_number_and_not_by_position():
    found = difference(stored([1, 2, 3], [1.0, 5.0, 9.0]), stored([3, 2, 1], [9.6, 5.5, 1.4])).over_seeds
    assert found.method == "paired t over 3 seeds" and found.interval == pytest.approx((0.2516, 0.7484), abs=1e-4)


def test_the_noise_of_floats_is_no_difference_and_a_tiny_value_is():
    assert difference(stored([1], [0.3]), stored([1], [0.1 + 0.2])).difference == 0
    assert difference(stored([1], [0.0]), stored([1], [1e-20])).difference == 1e-20
