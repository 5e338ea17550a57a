"""The interval beside a metric."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from harness.engine.measure import measure
from harness.plugins.marks import ScorerPlugin
from harness.records.receipt import Metric
from harness.scoring import find_scorer
from harness.stats.bootstrap import bootstrap
from harness.stats.intervals import over_rows, wilson
from harness.stats.result_rows import SAMPLE, ResultRows
from harness.testing import make_attempt


def frame(labels, predictions):
    return pd.DataFrame({"id": range(len(labels)), "label": labels, "prediction": predictions}).astype(str)


def of(name, value, rows, groups=None, plugins=None):
    rows = rows if groups is None else rows.assign(group=groups)
    return over_rows(Metric(value=value, n=len(rows), digits=6), ResultRows(rows, find_scorer(name, plugins or {})))


def printed(name, value, n, folder, **keys):
    """The interval of a value that comes with no predictions."""
    metric = measure([make_attempt(folder, metrics={name: (value, n)}, **keys)], {})[name]
    return metric.interval and (metric.interval, metric.interval_method)


@pytest.fixture
def classes():
    random = np.random.default_rng(3)
    labels = random.integers(3, size=300)
    return labels, np.where(random.random(300) < 0.7, labels, random.integers(3, size=300))


# Newcombe, Statistics in Medicine 17 (1998), 857-872: the score method without continuity correction.
@pytest.mark.parametrize(
    "successes, n, low, high",
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)],
)
def test_wilson_gives_the_published_values(successes, n, low, high):
    assert wilson(successes, n) == pytest.approx((low, high), abs=5e-5)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**6), st.floats(0, 1))
def test_wilson_agrees_with_scipy(n, share):
    successes = round(n * share)
    assert wilson(successes, n) == pytest.approx(tuple(stats.binomtest(successes, n).proportion_ci(method="wilson")))


def test_a_proportion_needs_no_predictions(tmp_path):
    assert printed("accuracy", 0.9561, 114, tmp_path) == (pytest.approx(wilson(109, 114), abs=1e-4), "Wilson")


def test_a_percentage_gets_its_interval_in_percent(tmp_path):
    found = printed("accuracy", 30.8, 263, tmp_path, declare={"metrics": {"accuracy": {"scorer": "100*accuracy"}}})
    assert found[0] == pytest.approx((25.53, 36.62), abs=0.01)


@pytest.mark.parametrize("name, value", [("accuracy", 0.8123), ("accuracy", 80), ("f1_macro", 0.8), ("bleu", 0.8)])
def test_what_is_not_a_count_out_of_n_gets_no_wilson_interval(name, value, tmp_path):
    assert printed(name, value, 10, tmp_path) is None


def test_rows_that_share_groups_get_no_wilson_interval(tmp_path):
    assert printed("accuracy", 0.5, 4, tmp_path, splits={"test": {"group": list("aabb")}}) is None
    assert printed("accuracy", 0.5, 4, tmp_path, splits={"test": {"group": list("abcd")}})


def test_samples_get_wilsons_interval_if_they_are_right_or_wrong_and_else_a_bootstrap():
    def of_samples(scores):
        rows = ResultRows(pd.DataFrame({"id": range(len(scores)), SAMPLE: scores}))
        return over_rows(Metric(value=scores.mean(), n=len(scores)), rows)

    assert of_samples(np.arange(263.0) < 81) == (pytest.approx((0.2553, 0.3662), abs=5e-5), "Wilson")
    marks = np.arange(200.0) % 5
    normal = stats.norm.interval(0.95, 2, stats.sem(marks))
    assert of_samples(marks) == (pytest.approx(normal, abs=0.02), "bootstrap over 200 rows")


def test_the_bootstrap_agrees_with_scipys_and_repeats_itself(classes):
    def macro(labels, predictions):
        return f1_score(labels, predictions, average="macro")

    theirs = stats.bootstrap(classes, macro, paired=True, method="percentile", n_resamples=600, random_state=1)
    ours = of("f1_macro", macro(*classes), frame(*classes))
    assert ours == (pytest.approx(tuple(theirs.confidence_interval), abs=0.01), "bootstrap over 300 rows")
    assert ours == of("f1_macro", macro(*classes), frame(*classes))


def test_a_name_that_leaves_the_average_open_gets_the_interval_of_the_one_that_was_printed(classes):
    value = f1_score(*classes, average="weighted")
    assert of("f1", value, frame(*classes)) == of("f1_weighted", value, frame(*classes)) is not None


def test_a_value_that_the_predictions_do_not_give_gets_none(classes):
    assert of("f1_macro", 0.123, frame(*classes)) is None


def test_a_perfect_score_gets_no_interval_of_no_width(classes):
    assert of("f1_macro", 1, frame(classes[0], classes[0])) is None


def test_a_scorer_that_crashes_gives_none(classes):
    broken = {"odd": ScorerPlugin("odd", lambda labels, predictions: 1 / 0)}
    assert of("odd", 0.5, frame(*classes), plugins=broken) is None


def test_rows_of_one_group_count_as_one_draw():
    patients = np.repeat(np.arange(40), 10)
    (low, high), method = of(
        "accuracy", 0.75, frame(np.ones(400), patients % 4 > 0).replace("True", "1"), groups=patients
    )
    assert method == "bootstrap over 40 groups"
    assert (40 * low, 40 * high) == pytest.approx(stats.binom.interval(0.95, 40, 0.75), abs=1)


def test_too_few_rows_get_no_bootstrap():
    assert of("mae", 2, frame([0, 0, 0], [1, 2, 3])) is None


def test_a_large_split_gets_the_right_width_from_smaller_resamples():
    values = np.random.default_rng(0).normal(size=400_000)
    (low, high), method = bootstrap(lambda rows: values[rows].mean(), len(values))
    assert "20,000 out of 400,000" in method
    assert (low, high) == pytest.approx(stats.norm.interval(0.95, values.mean(), stats.sem(values)), abs=4e-4)
