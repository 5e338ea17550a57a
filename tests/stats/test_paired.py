"""Paired tests on two sets of predictions for the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.errors import Inconclusive
from harness.scoring import find_scorer
from harness.stats.paired import paired_test
from harness.stats.result_rows import SAMPLE, ResultRows


def frame(labels, **outputs):
    return pd.DataFrame({"id": range(len(labels)), "label": labels, **outputs}).astype(str)


def compared(metric, labels, before, after, groups=None, column="prediction"):
    shared = {} if groups is None else {"group": groups}
    sides = (frame(labels, **{column: outputs}, **shared) for outputs in (before, after))
    return paired_test(*(ResultRows(rows, find_scorer(metric, {})) for rows in sides))


def samples(scores):
    return ResultRows(pd.DataFrame({"id": range(len(scores)), SAMPLE: np.array(scores, float)}))


def from_counts(both, only_before, only_after, neither):
    sizes = [both, only_before, only_after, neither]
    return np.ones(sum(sizes), int), np.repeat([1, 1, 0, 0], sizes), np.repeat([1, 0, 1, 0], sizes)


# What mcnemar.exact, of R's exact2x2 package, prints for 2 against 9 discordant pairs.
def test_accuracy_gets_the_published_exact_mcnemar_value():
    found = compared("accuracy", *from_counts(21, 2, 9, 12))
    assert found.p == pytest.approx(0.06543, abs=5e-6)
    assert (found.method, found.detail) == ("exact McNemar test", "9 rows raised it, 2 lowered it")


def test_one_wrong_answer_for_another_and_one_spelling_for_another_count_for_nothing():
    found = compared("accuracy", ["a", "a", "1"], ["b", "a", "1"], ["c", "a", "1.0"])
    assert (found.p, found.detail) == (1, "0 rows raised it, 0 lowered it")


def test_the_permutation_test_is_mcnemars_where_both_apply():
    rows = from_counts(30, 1, 7, 12)
    found = compared("mae", *rows)
    assert found.p == pytest.approx(compared("accuracy", *rows).p)
    assert found.detail == "all 256 swaps of 8 rows"


def test_many_changed_rows_get_seeded_swaps_that_agree_with_the_paired_t_test():
    random = np.random.default_rng(5)
    before, after = random.uniform(1, 2, 200), random.uniform(1.03, 2.03, 200)
    found = compared("mae", np.zeros(200), before, after)
    assert found.p == pytest.approx(stats.ttest_rel(before, after).pvalue, abs=0.03)
    assert found == compared("mae", np.zeros(200), before, after)


def test_ten_rows_of_each_of_three_patients_are_three_pieces_of_evidence():
    rows = from_counts(70, 0, 30, 0)
    assert compared("accuracy", *rows).p < 1e-6
    assert compared("accuracy", *rows, groups=np.arange(100) // 10).p == 0.25


def test_the_scale_of_a_score_does_not_matter_to_the_test_of_an_auc():
    random = np.random.default_rng(2)
    labels = np.arange(150) % 2
    weak, strong = 0.5 * labels + random.normal(size=150), 1.6 * labels + random.normal(size=150)
    found = compared("roc_auc", labels, weak, strong, column="score")
    assert found.p < 0.01
    assert compared("roc_auc", labels, weak * 1000 + 5000, strong, column="score") == found


def test_scores_that_the_metric_ignores_do_not_stand_in_the_way():
    labels, before, after = from_counts(5, 0, 6, 0)
    sides = frame(labels, prediction=before), frame(labels, prediction=after, score=0.5)
    assert paired_test(*(ResultRows(rows, find_scorer("accuracy", {})) for rows in sides)).p == 2 / 2**6


def test_samples_get_mcnemars_test_if_they_are_right_or_wrong_and_else_are_swapped():
    _, before, after = from_counts(21, 2, 9, 12)
    assert paired_test(samples(before), samples(after)).p == pytest.approx(0.06543, abs=5e-6)
    marks = paired_test(samples([1, 2, 3, 4, 5, 3]), samples([2, 4, 4, 5, 5.5, 3]))
    assert (marks.p, marks.detail) == (2 / 2**5, "all 32 swaps of 5 rows")


def test_a_ranking_is_swapped_query_by_query():
    queries, relevant = np.arange(24) // 4, np.arange(24) % 4 == 0
    found = compared("mrr", relevant * 1, np.arange(24) % 4, -(np.arange(24) % 4), queries, "score")
    assert (found.p, found.detail) == (2 / 2**6, "all 64 swaps of 6 groups")


@pytest.mark.parametrize("after, differing", [([1, 2, 3], "0 rows"), ([1, 2, 9], "1 row")])
def test_fewer_than_two_changed_rows_are_no_evidence(after, differing):
    found = compared("mae", [0, 0, 0], [1, 2, 3], after)
    assert (found.p, found.detail) == (1, f"the runs differ in {differing}")


def test_a_metric_that_cannot_be_computed_gets_a_reason():
    with pytest.raises(Inconclusive, match="not a number"):
        compared("mae", ["a", "b"], [1, 2], [2, 3])


def test_equally_good_models_are_seldom_called_different():
    random, labels = np.random.default_rng(0), np.arange(24) % 3

    def guesses():
        return np.where(random.random(24) < 0.8, labels, random.integers(3, size=24))

    assert sum(compared("f1_macro", labels, guesses(), guesses()).p <= 0.05 for _ in range(100)) <= 9


def test_a_large_split_gets_fewer_swaps():
    random = np.random.default_rng(0)
    found = compared("mae", np.zeros(100_000, int), random.integers(9, size=100_000), random.integers(10, 19, 100_000))
    assert (found.p, found.detail) == (1 / 201, "200 seeded swaps of 100,000 rows")
