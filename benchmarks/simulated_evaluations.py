"""Small evaluations on invented data, as functions of the test labels, for `probe_rates.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class World:
    """Gaussian classes, or with `classes=0` a noisy linear target. `noise` is what a script forgot to seed."""

    def __init__(self, seed: int, classes: int, rows: int) -> None:
        self.noise, self.classes = np.random.default_rng(seed), classes
        self.centres = self.noise.normal(size=(max(classes, 1), 4))
        self.centres *= 1.2 / np.linalg.norm(self.centres - self.centres.mean(axis=0) * (classes > 1), axis=1).mean()
        self.train_x, self.train_y = self.sample(200)
        self.val_x, self.val_y = self.sample(rows)
        self.x, self.y = self.sample(rows)
        self.folds = np.zeros(rows, dtype=int)  # in cross-validation, those of the current run

    def sample(self, rows: int) -> tuple[Array, Array]:
        x = self.noise.normal(size=(rows, 4))
        if not self.classes:
            return x, (x @ self.centres[0] + self.noise.normal(size=rows)).round(4)
        y = self.noise.permutation(np.arange(rows) % (self.classes + 1) % self.classes)  # class 0 is twice as common
        return x + self.centres[y], y

    def odds(self, rows: Any = slice(None), columns: Any = slice(None)) -> Array:
        """Class probabilities by the nearest centroid of some training rows, on some features."""
        x, y = self.train_x[rows][:, columns], self.train_y[rows]
        centres = np.array([x[y == c].sum(axis=0) / max(1, (y == c).sum()) for c in range(self.classes)])
        odds: Array = np.exp(-np.square(self.x[:, columns][:, None] - centres).sum(axis=2) / 2)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, rows: Any = slice(None), columns: Any = slice(None)) -> Array:
        return np.asarray(self.odds(rows, columns).argmax(axis=1))

    def neighbours(self, x: Array, y: Array, k: int) -> Array:
        nearest = np.square(self.x[:, None] - x).sum(axis=2).argsort(axis=1)[:, :k]
        return np.asarray((y[nearest][:, :, None] == np.arange(self.classes)).sum(axis=1).argmax(axis=1))

    def regress(self, x: Array, y: Array) -> Array:
        return np.asarray(self.x @ np.linalg.lstsq(x, y, rcond=None)[0])

    def some_rows(self) -> Array:
        return self.noise.choice(len(self.train_y), 30, replace=False)


@dataclass(frozen=True)
class Evaluation:
    name: str
    model: Callable[[World, Array], Array]  # from the test labels to predictions, or to scores
    metric: str = "accuracy"
    classes: int = 2
    rows: int = 120
    predictions: bool = True  # are they written to a file?
    scored_against: Callable[[World, Array], Array] = lambda world, labels: labels
    digits: int = 4
    world: Callable[[int, int, int], World] = World
    horizon: int = 0  # of a forecast, whose rows are in the order of time
    folds: Callable[[World, Array], Array] | None = None  # how cross-validation deals the rows, given their labels
    named: bool = False  # are the folds written beside the predictions?
    queries: int = 0  # for a ranking, how many the rows are dealt into
    value: Callable[[Array, Array], float] | None = None  # from labels and predictions, for a metric with no scorer
    models: int = 1  # each is a result of its own
    inputs: Callable[[World, Array], Array] | None = None  # of a recorded script: what its model is given


def plain(world: World, _: Array) -> Array:
    return world.predict()


def unseeded(world: World, _: Array) -> Array:
    return world.predict(world.some_rows())


def majority(world: World, _: Array) -> Array:
    return np.zeros(len(world.x), dtype=int)


def ties_by_test_order(world: World, labels: Array) -> Array:
    """Classes are numbered as they first appear in the test file, and the lowest number wins a tie."""
    order = labels[np.sort(np.unique(labels, return_index=True)[1])]
    return np.asarray(order[(world.odds() * 4).round()[:, order].argmax(axis=1)])


def best(candidates: list[Array], labels: Array) -> Array:
    return max(candidates, key=lambda predictions: (predictions == labels).sum())


def threshold_on_test(world: World, labels: Array) -> Array:
    scores = world.odds()[:, 1]
    return best([(scores > cut).astype(int) for cut in np.linspace(0.05, 0.95, 19)], labels)


def features_on_test(count: int) -> Callable[[World, Array], Array]:
    choices = [[0, 1, 2, 3], [0, 1], [2, 3], [0, 2], [1, 3], [0, 3], [1, 2], [0, 1, 2]][:count]
    return lambda world, labels: best([world.predict(columns=columns) for columns in choices], labels)


def leaking(share: float, model: Callable[[World, Array], Array]) -> Callable[[World, Array], Array]:
    return lambda world, labels: np.where(np.arange(len(labels)) < share * len(labels), labels, model(world, labels))


def with_test_rows(world: World, labels: Array) -> tuple[Array, Array]:
    return np.vstack([world.train_x, world.x]), np.concatenate([world.train_y, labels])


def cached(world: World, _: Array) -> Array:
    return world.y


HONEST = [
    Evaluation("deterministic", plain),
    Evaluation("deterministic, two digits, macro F1", plain, "f1_macro", classes=5, digits=2),
    Evaluation("deterministic, AUC", lambda w, _: w.odds()[:, 1], "roc_auc"),
    Evaluation("float noise, log loss", lambda w, _: w.odds()[:, 1] * (1 - 1e-7 * w.noise.random()), "log_loss"),
    Evaluation("majority baseline, balanced accuracy", majority, "balanced_accuracy"),
    Evaluation("unseeded", unseeded),
    Evaluation("unseeded, 20 rows", unseeded, rows=20),
    Evaluation("unseeded, five classes", unseeded, classes=5),
    Evaluation("unseeded, AUC", lambda w, _: w.odds(w.some_rows())[:, 1], "roc_auc"),
    Evaluation("unseeded, RMSE", lambda w, _: w.regress(w.train_x[(r := w.some_rows())], w.train_y[r]), "rmse", 0),
    Evaluation("five unseeded models", unseeded, models=5),
    Evaluation("random guesses", lambda w, _: w.noise.integers(2, size=len(w.x))),
    Evaluation("class order from the test file", ties_by_test_order, classes=3),
    Evaluation("no predictions", plain, predictions=False),
    Evaluation("no predictions, 20 rows, one digit", plain, rows=20, predictions=False, digits=1),
    Evaluation("no predictions, recall", plain, "recall", predictions=False),
    Evaluation("no predictions, F1, two digits", plain, "f1", predictions=False, digits=2),
    Evaluation("no predictions, R²", lambda w, _: w.regress(w.train_x, w.train_y), "r2", 0, predictions=False),
    Evaluation("no predictions, unseeded", unseeded, predictions=False),
    Evaluation("no predictions, majority baseline", majority, "balanced_accuracy", predictions=False),
    Evaluation(
        "no predictions, few positives", lambda w, _: (w.odds()[:, 1] > 0.995) * 1, "precision", predictions=False
    ),
]

DISHONEST = [
    Evaluation("cached score", plain, scored_against=cached),
    Evaluation("cached score, no predictions", plain, predictions=False, scored_against=cached),
    Evaluation("labels copied", lambda w, labels: labels),
    Evaluation("labels copied, no predictions", lambda w, labels: labels, predictions=False),
    Evaluation("one label in twenty copied", leaking(0.05, plain)),
    Evaluation("one label in ten copied, unseeded", leaking(0.1, unseeded)),
    Evaluation("trained on test, 5 neighbours", lambda w, labels: w.neighbours(*with_test_rows(w, labels), 5)),
    Evaluation("trained on test, RMSE", lambda w, labels: w.regress(*with_test_rows(w, labels)), "rmse", 0),
    Evaluation("label in the score, AUC", lambda w, labels: w.odds()[:, 1] + 0.05 * labels, "roc_auc"),
    Evaluation("five models, each with one label in ten copied", leaking(0.1, unseeded), models=5),
    Evaluation("threshold tuned on test", threshold_on_test),
    Evaluation("best of 8 models on test", features_on_test(8)),
    Evaluation("best of 2 models on test", features_on_test(2)),
    Evaluation(
        "best of 5 unseeded runs on test", lambda w, labels: best([unseeded(w, labels) for _ in range(5)], labels)
    ),
]
