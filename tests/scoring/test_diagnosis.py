"""The rarer explanations of a value that is not the recomputed one."""

import numpy as np
import pytest
from sklearn import metrics

from harness.scoring import find_scorer
from harness.scoring.columns import Columns
from harness.scoring.diagnosis import MISTAKES, Mismatch, undecidable

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(3, size=211, p=[0.6, 0.25, 0.15])
P = np.where(RANDOM.random(211) < 0.7, Y, RANDOM.integers(3, size=211))
ACCURACY, MSE = metrics.accuracy_score(Y, P), metrics.mean_squared_error(Y, P)


def mismatch(name, value, digits=6, labels=Y, said=P):
    labels, said = (np.array([str(cell) for cell in cells], dtype=object) for cells in (labels, said))
    columns, scorer = Columns(labels, {"prediction": said}), find_scorer(name, {})
    assert scorer.fitting(columns, round(value, digits), digits) is None
    return Mismatch(scorer, columns, round(value, digits), digits, columns)


def excuse(found, known=None, cross_validated=False):
    """Why the value would be left unconfirmed, rather than refused."""
    doubt = undecidable(found, set(known or found.columns.classes), cross_validated)
    return doubt.reason if doubt else ""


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


def test_an_invented_value_has_no_cause_and_no_excuse():
    invented = mismatch("f1_macro", 0.912345)
    assert invented.explain(MISTAKES) is None and not excuse(invented, "0123", cross_validated=True)


def test_a_mean_over_folds_is_an_excuse_only_in_cross_validation():
    mean = np.mean([metrics.f1_score(Y[fold::5], P[fold::5], average="macro") for fold in range(5)])
    assert "mean over folds" in excuse(mismatch("f1_macro", mean), cross_validated=True)
    assert not excuse(mismatch("f1_macro", mean))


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


def test_a_comma_in_the_names_of_classes_excuses_no_wrong_value():
    names, value = np.array(["pet, cat", "pet, dog", "pet, eel"]), metrics.f1_score(Y, P, average="macro")
    assert not excuse(mismatch("f1_macro", value + 0.08, labels=names[Y], said=names[P]))


def test_a_broadcast_is_named_where_the_numbers_are_written_as_scores():
    labels, said = (np.array([str(cell) for cell in cells], dtype=object) for cells in (Y, P))
    columns, value = Columns(labels, {"score": said}), round(np.abs(Y[:, None] - P).mean(), 6)
    assert "broadcast" in Mismatch(find_scorer("mae", {}), columns, value, 6, columns).explain(MISTAKES).text
