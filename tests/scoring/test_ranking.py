"""NDCG, MAP and MRR, against scikit-learn and against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from harness.scoring import find_scorer


def queries(seed, decimals):
    random = np.random.default_rng(seed)
    grades = random.permuted(np.tile([2, 1, 1, 0, 0, 0, 0], (12, 1)), axis=1)
    return grades, (grades + random.normal(size=grades.shape)).round(decimals)


def frame(grades, scores):
    groups = np.repeat(np.arange(len(grades)), len(grades[0]))
    return pd.DataFrame({"label": np.ravel(grades), "score": np.ravel(scores), "group": groups}).astype(str)


def value(name, rows):
    return find_scorer(name, {}).score(rows)


@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "no ties"])
@pytest.mark.parametrize("seed", range(3))
def test_values_are_scikit_learns(seed, decimals):
    grades, scores = queries(seed, decimals)
    rows = frame(grades, scores).sample(frac=1, random_state=seed)
    assert value("ndcg", rows) == pytest.approx(metrics.ndcg_score(grades, scores))
    assert value("nDCG@3", rows) == pytest.approx(metrics.ndcg_score(grades, scores, k=3))
    assert value("MAP", rows) == pytest.approx(np.mean(list(map(metrics.average_precision_score, grades > 0, scores))))


def test_cut_offs_and_rows_that_were_not_retrieved():
    rows = frame([[0, 1, 0, 1, 1], [0, 0, 1, 0, 0]], [[5, 4, 3, 2, ""], [5, 4, 3, 2, 1]])
    assert value("map", rows) == pytest.approx(((1 / 2 + 2 / 4) / 3 + 1 / 3) / 2)
    assert value("map@2", rows) == pytest.approx((1 / 2 / 3 + 0) / 2)
    assert value("mrr", rows) == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert value("mrr@2", rows) == pytest.approx(1 / 2 / 2)


@pytest.mark.parametrize(
    ("name", "reported", "wording"),
    [
        ("ndcg", (3 / np.log2(3) + 1 / 2) / (3 + 1 / np.log2(3)) / 2, "2^label"),
        ("mrr", 1 / 2, "without the groups"),
        ("map@2", (1 / 2) / 1 / 2, "labels from 2"),
    ],
)
def test_another_librarys_convention_is_found_and_named(name, reported, wording):
    rows = frame([[0, 2, 1], [0, 0, 0]], [[3, 2, 1], [3, 2, 1]])
    scorer = find_scorer(name, {})
    assert any(wording in v.variant.wording for v in scorer.variants(rows) if v.score(rows) == pytest.approx(reported))
    assert scorer.fitting(rows, reported, 8) and not scorer.fitting(rows, reported + 0.01, 8)


def test_a_query_that_is_drawn_twice_counts_twice():
    grades, scores = queries(0, 6)
    drawn = np.concatenate([np.arange(7), np.arange(7, 14), np.arange(7)])
    found = find_scorer("ndcg@3", {}).resampler(frame(grades, scores))(drawn)
    assert found == pytest.approx(metrics.ndcg_score(grades[[0, 1, 0]], scores[[0, 1, 0]], k=3))
