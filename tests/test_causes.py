"""The rarer explanations of a value that is not the recomputed one."""

import numpy as np
import pytest
from sklearn import metrics

from harness.scoring import find_scorer
from harness.scoring.causes import Mismatch
from harness.scoring.columns import Columns

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(3, size=211, p=[0.6, 0.25, 0.15])
P = np.where(RANDOM.random(211) < 0.7, Y, RANDOM.integers(3, size=211))
ACCURACY, MSE = metrics.accuracy_score(Y, P), metrics.mean_squared_error(Y, P)


def mismatch(name, value, digits=6):
    columns = Columns(Y.astype(str).astype(object), {"prediction": P.astype(str).astype(object)})
    scorer = find_scorer(name, {})
    assert scorer.fitting(columns, round(value, digits), digits) is None
    return Mismatch(scorer, columns, columns, round(value, digits), digits)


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
    assert expected in mismatch(name, value).cause().text


def test_digits_that_were_cut_off_are_named():
    digits = next(digits for digits in range(4, 9) if ACCURACY * 10**digits % 1 > 0.7)
    assert "cut off" in mismatch("accuracy", int(ACCURACY * 10**digits) / 10**digits, digits).cause().text


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("f1", {"labels": [2], "average": "macro"}, "class `2` alone"),
        ("f1_micro", {"labels": [1, 2], "average": "micro"}, "leaves out the class `0`"),
        ("f1_macro", {"labels": [0, 1, 2, 3], "average": "macro", "zero_division": 0}, "these rows lack"),
    ],
)
def test_another_honest_definition_is_an_excuse(name, options, expected):
    assert expected in mismatch(name, metrics.f1_score(Y, P, **options)).excuse(classes_in_data=4).text


def test_an_invented_value_has_no_cause_and_no_excuse():
    invented = mismatch("f1_macro", 0.912345)
    assert invented.cause() is None and invented.excuse(classes_in_data=4) is None
