"""The rarer explanations of a value that is not the recomputed one."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from harness.scoring import find_scorer
from harness.scoring.columns import Columns
from harness.scoring.definitions import DEFINITIONS
from harness.scoring.diagnosis import MISTAKES
from harness.scoring.mismatch import Mismatch
from harness.scoring.undecidable import undecidable

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(3, size=211, p=[0.6, 0.25, 0.15])
P = np.where(RANDOM.random(211) < 0.7, Y, RANDOM.integers(3, size=211))
ACCURACY, MSE = metrics.accuracy_score(Y, P), metrics.mean_squared_error(Y, P)


def mismatch(name, value, digits=6, labels=Y, said=P):
    labels, said = (np.array([str(cell) for cell in cells], dtype=object) for cells in (labels, said))
    columns, scorer = Columns(labels, {"prediction": said}), find_scorer(name, {})
    assert scorer.fitting(columns, round(value, digits), digits) is None
    return Mismatch(scorer, columns, round(value, digits), digits, columns, set(columns.classes))


def excuse(found, known=None, cross_validated=False):
    """Why the value would be left unconfirmed, rather than refused."""
    found = replace(found, known=set(known or found.known))
    honest, doubt = found.explain(DEFINITIONS), undecidable(found, cross_validated)
    return honest.text if honest else doubt.reason if doubt else ""


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("accuracy", ACCURACY / 100, "a hundredth"),
        ("accuracy", round(ACCURACY, 2), "fewer digits"),
        ("balanced_accuracy", ACCURACY, "value of accuracy"),
        ("f1_macro", metrics.f1_score(Y, P, average="weighted"), "f1_weighted"),
        ("rmse", MSE, "value of mse"),
        ("mse", -MSE, "sign is reversed"),
        ("mse", MSE * len(Y), "sum over the rows"),
        ("r2", metrics.r2_score(P, Y), "swapped"),
        ("accuracy", np.mean(Y[:, None] == P), "broadcast"),
    ],
)
def test_a_slip_is_named(name, value, expected):
    assert expected in mismatch(name, value).explain(MISTAKES).text


def test_digits_that_were_cut_off_are_named():
    digits = next(digits for digits in range(4, 9) if ACCURACY * 10**digits % 1 > 0.7)
    assert "cut off" in mismatch("accuracy", int(ACCURACY * 10**digits) / 10**digits, digits).explain(MISTAKES).text


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("f1", {"labels": [2], "average": "macro"}, "class `2` alone"),
        ("f1_micro", {"labels": [1, 2], "average": "micro"}, "leaves out the class `0`"),
        ("f1_macro", {"labels": [0, 1, 2, 3], "average": "macro", "zero_division": 0}, "these rows lack"),
    ],
)
def test_another_honest_definition_is_an_excuse(name, options, expected):
    assert expected in excuse(mismatch(name, metrics.f1_score(Y, P, **options)), "0123")


def test_an_invented_value_has_no_cause_and_no_excuse():
    invented = mismatch("f1_macro", 0.912345)
    assert invented.explain(MISTAKES) is None and not excuse(invented, "0123", cross_validated=True)


def test_a_mean_over_folds_is_an_excuse_only_in_cross_validation():
    mean = np.mean([metrics.f1_score(Y[fold::5], P[fold::5], average="macro") for fold in range(5)])
    assert "mean over folds" in excuse(mismatch("f1_macro", mean), cross_validated=True)
    assert not excuse(mismatch("f1_macro", mean))


def test_letters_for_class_numbers_are_an_excuse_even_for_a_weak_model():
    guesses = np.arange(len(Y)) % 3
    letters = np.array(list("BCA"))[guesses]
    assert "not written as" in excuse(mismatch("accuracy", np.mean(guesses == Y), said=letters))
    assert not excuse(mismatch("accuracy", ACCURACY, said=letters))


@pytest.mark.parametrize(
    ("label", "prediction"),
    [("{answer}", "Row {row}: it is {answer}."), ("Step {row}x. #### {answer}", "{answer}")],
    ids=["whole replies", "worked solutions"],
)
def test_an_answer_inside_longer_text_is_an_excuse_for_as_many_rows_as_hold_one(label, prediction):
    names = np.array(["red", "green", "blue"])
    labels, said = (
        [form.format(row=row, answer=name) for row, name in enumerate(names[codes])]
        for form, codes in ((label, Y), (prediction, P))
    )
    assert "hold one another" in excuse(mismatch("accuracy", ACCURACY, labels=labels, said=said))
    assert not excuse(mismatch("accuracy", ACCURACY + 1 / len(Y), labels=labels, said=said))


@pytest.mark.parametrize("names", [("art", "art,law", "law|sport"), ("1,0,0", "1,1,0", "0,1,1")])
@pytest.mark.parametrize("average", ["macro", "micro", "samples"])
def test_lists_of_labels_are_an_excuse_only_for_the_value_that_they_give(names, average):
    sets, names = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]]), np.array(names)
    value = metrics.f1_score(sets[Y], sets[P], average=average)
    assert "list of classes" in excuse(mismatch("f1", value, labels=names[Y], said=names[P]))
    assert not excuse(mismatch("f1", value + 0.01, labels=names[Y], said=names[P]))


def test_a_comma_in_the_names_of_classes_excuses_no_wrong_value():
    names, value = np.array(["pet, cat", "pet, dog", "pet, eel"]), metrics.f1_score(Y, P, average="macro")
    assert not excuse(mismatch("f1_macro", value + 0.08, labels=names[Y], said=names[P]))


def test_many_classes_on_few_rows_are_not_taken_for_free_text():
    labels = np.arange(100) % 70
    said = np.where(labels < 50, labels, 75)
    assert not excuse(mismatch("f1_macro", 0.8, labels=labels, said=said), map(str, range(77)))
