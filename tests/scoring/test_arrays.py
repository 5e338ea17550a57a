"""A metric's values for bare arrays, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from harness.scoring import values_of

RANDOM = np.random.default_rng(0)
CHANCES = RANDOM.dirichlet([1, 1, 1], size=90)
Y = np.array([RANDOM.choice(3, p=row) for row in CHANCES])
P = CHANCES.argmax(axis=1)
NAMES = np.array(["ant", "bee", "fly"])


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "expected"),
    [
        ("accuracy", Y, P, [np.mean(Y == P)]),
        ("acc", Y[:, None], P.astype(float), [np.mean(Y == P)]),
        ("accuracy", NAMES[Y], CHANCES, [np.mean(Y == P)]),
        ("accuracy", Y[Y < 2], CHANCES[Y < 2], [np.mean((Y == P)[Y < 2])]),
        ("accuracy", Y == 1, (P == 1) * 1, [np.mean((Y == 1) == (P == 1))]),
        ("f1", NAMES[Y], NAMES[P], [metrics.f1_score(Y, P, average=kind) for kind in ("macro", "micro", "weighted")]),
        ("log_loss", Y, CHANCES, [metrics.log_loss(Y, CHANCES)]),
        ("rmse", Y, CHANCES[:, :1], [metrics.root_mean_squared_error(Y, CHANCES[:, 0])]),
        ("mape", Y + 1, P + 1, [metrics.mean_absolute_percentage_error(Y + 1, P + 1)]),
    ],
)
def test_each_meaning_of_the_name_has_its_value(metric, truth, predicted, expected):
    assert values_of(metric, truth, predicted) == pytest.approx(expected)


def test_the_usual_meaning_comes_first():
    assert values_of("auc", Y == 1, CHANCES[:, 1])[0] == pytest.approx(metrics.roc_auc_score(Y == 1, CHANCES[:, 1]))


@pytest.mark.parametrize(
    ("metric", "truth", "predicted"),
    [
        ("happiness", Y, P),
        ("bleu", Y, P),
        ("ndcg", Y, CHANCES[:, 0]),
        ("accuracy", Y, P[1:]),
        ("accuracy", Y[:0], P[:0]),
        ("accuracy", Y == 1, CHANCES[:, 1]),
        ("accuracy", NAMES[Y], CHANCES[:, :2]),
        ("mae", NAMES[Y], P),
        ("mae", Y, CHANCES),
        ("mae", Y, P * np.nan),
    ],
)
def test_what_cannot_be_computed_has_no_value(metric, truth, predicted):
    assert values_of(metric, truth, predicted) == []
