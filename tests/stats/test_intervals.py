"""The interval beside a metric."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from harness.plugins.registry import ScorerPlugin
from harness.scoring import find_scorer
from harness.stats.bootstrap import bootstrap
from harness.stats.intervals import interval, wilson


def frame(labels, predictions):
    return pd.DataFrame({"id": range(len(labels)), "label": labels, "prediction": predictions}).astype(str)


def of(name, value, rows=None, n=None, groups=None, digits=6, plugins=None):
    return interval(value, n or len(rows), digits, find_scorer(name, plugins or {}), lambda: rows, lambda: groups)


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


def test_a_proportion_needs_no_predictions():
    assert of("accuracy", 0.9561, n=114, digits=4) == (pytest.approx(wilson(109, 114), abs=1e-4), "Wilson")


def test_a_percentage_gets_its_interval_in_percent():
    assert of("100*accuracy", 30.8, n=263, digits=1)[0] == pytest.approx((25.53, 36.62), abs=0.01)


@pytest.mark.parametrize("name, value", [("accuracy", 0.8123), ("accuracy", 80), ("f1_macro", 0.8), ("bleu", 0.8)])
def test_what_is_not_a_count_out_of_n_gets_no_wilson_interval(name, value):
    assert of(name, value, n=10, digits=4) is None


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
