"""The labels that the probe draws, and the columns that it redraws with them."""

import numpy as np
import pandas as pd
import pytest

from harness.checks.label_probe.draws import Design, Draws
from harness.data.times import time_steps
from harness.scoring import find_scorer
from harness.scoring.columns import Columns
from harness.testing import make_attempt


def text(cells):
    return np.array([str(cell) for cell in cells], dtype=object)


def draws(labels, metric="accuracy", design=None, only_seen=False, **written):
    columns = Columns(text(labels), {name: text(cells) for name, cells in written.items()})
    return Draws(columns, [find_scorer(metric, {})], design or Design(), only_seen, seed=0)


def test_the_first_draw_contradicts_the_predictions_but_for_one_row_a_class():
    labels = np.arange(90) % 3
    drawn = draws(labels, prediction=labels).contrary().labels
    assert (drawn == text(labels)).sum() == 3
    assert len(set(zip(drawn, labels, strict=True))) == 9, "the classes are not merely rotated"


def test_for_auc_the_first_draw_runs_against_the_score():
    scores = np.linspace(0, 1, 100)
    source = draws((scores > 0.8) * 1, "auc", score=scores)
    assert find_scorer("auc", {}).score(source.true.with_labels(source.contrary().labels)) < 0.05


def test_every_class_stays_present_and_a_row_without_a_label_gets_none():
    source = draws(["", *"aaaaaaaaabcdefgh"], prediction="a" * 17)
    for draw in [source.contrary(), source.later_half(0), *map(source.uniform, range(20))]:
        assert draw.labels[0] == "" and set(draw.labels[1:]) == set("abcdefgh")


def test_a_row_that_may_be_a_training_row_keeps_its_label():
    source = draws("ab" * 10, design=Design(untouched=[3]))
    assert {tuple(source.uniform(number).labels[2:4]) for number in range(20)} == {("a", "b"), ("b", "b")}


def test_numeric_targets_are_drawn_over_their_range_and_stay_whole_if_they_were():
    skewed = np.array([1] * 199 + [1000])
    whole = [int(cell) for cell in draws(skewed, "mae").uniform(0).labels]
    assert min(whole) >= 1 and max(whole) <= 1000 and 400 < np.mean(whole) < 600
    small = draws(skewed * 1e-7, "mae").uniform(0).labels.astype(float)
    assert len(set(small)) > 190 and small.max() <= 1e-4


def test_targets_that_a_twin_column_spells_keep_to_the_values_that_it_can_spell():
    assert set(draws([0.5, 1.5, 4.0] * 10, "mae", only_seen=True).uniform(0).labels) == {"0.5", "1.5", "4"}


def test_targets_with_decimal_commas_are_drawn_with_them():
    assert ["," in cell for cell in draws(["0,5", "7,25", "3"], "mae").uniform(0).labels] == [True] * 3


def test_free_text_is_shuffled():
    answers = [f"answer {number}" for number in range(30)]
    drawn = list(draws(answers, "exact_match", prediction=answers).contrary().labels)
    assert drawn != answers and sorted(drawn) == sorted(answers)


def test_each_query_keeps_its_own_grades():
    queries, grades = np.arange(60) % 6, text(np.arange(60) % 4)
    drawn = draws(grades, design=Design(queries=text(queries))).uniform(0).labels
    assert (drawn != grades).any()
    assert sorted(zip(queries, drawn, strict=True)) == sorted(zip(queries, grades, strict=True))


def test_a_fold_is_shuffled_within_itself_and_one_of_a_single_class_is_not_tried():
    labels, folds = text("ab" * 10 + "a" * 10), text([0] * 10 + [1] * 10 + [2] * 10)
    source = draws(labels, design=Design(folds=folds))
    draw = source.within_fold("1", 0)
    assert source.mixed_folds() == ["0", "1"] and list(np.flatnonzero(draw.held)) == list(range(10, 20))
    assert set(np.flatnonzero(draw.labels != labels) // 10) == {1} and sorted(draw.labels) == sorted(labels)


def test_a_cut_changes_every_later_class_and_holds_the_horizon():
    labels, steps = text("ab" * 6), np.array([5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, -1])
    draw = draws(labels, design=Design(steps=steps, horizon=2)).from_cut(2)
    assert set(steps[draw.labels != labels]) == {2, 3, 4, 5} and (draw.labels != labels).sum() == 8
    assert set(steps[draw.held]) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (["10", "9", "10", ""], [1, 0, 1, -1]),
        (["13/01/2024", "02/01/2024", "01/02/2024"], [1, 0, 2]),
        (["02/01/2024", "01/02/2024"], None),
        (["soon", "later"], None),
        (["", ""], None),
    ],
)
def test_times_become_steps_only_where_their_order_is_settled(times, steps):
    found = time_steps(pd.Series(times))
    assert (found if found is None else list(found)) == steps


PETS = {"id": range(8), "size": range(8), "label": ["cat", "dog"] * 4, "code": [1, 4] * 4}


@pytest.mark.parametrize(
    ("splits", "twins"),
    [
        ({"test": PETS}, {"code": {"cat": "1", "dog": "4"}}),
        ({"train": PETS | {"code": [1.0, 4.0] * 4}, "test": PETS}, {"code": {"cat": "1.0", "dog": "4.0"}}),
        ({"train": PETS | {"code": [4, 1] * 4}, "test": PETS}, {}),
        ({"test": PETS | {"code": [1, 4] * 3 + [1, 1]}}, {}),
        ({"test": {name: cells[:6] for name, cells in PETS.items()}}, {}),
        ({"test": {"label": PETS["label"], "group": PETS["code"], "time": PETS["code"]}}, {}),
    ],
    ids=["a twin", "spelled otherwise", "another mapping in train", "one row differs", "small classes", "declared"],
)
def test_a_twin_spells_the_label_one_to_one_in_every_split(tmp_path, splits, twins):
    assert make_attempt(tmp_path, splits=splits, declare={"split": "test"}).data.twins == twins
