"""Simulated forecasts, cross-validations, rankings and metrics with no scorer, for `probe_rates.py`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.simulated_evaluations import (
    Array,
    Evaluation,
    World,
    best,
    cached,
    features_on_test,
    leaking,
    plain,
    unseeded,
)

Model = Callable[[World, Array], Array]
FOLDS = 5
PAST = 200  # the training rows of a World


class Series(World):
    """A random walk with a drift, or with two classes whether it is above its recent level."""

    def __init__(self, seed: int, classes: int, rows: int) -> None:
        super().__init__(seed, classes, rows)
        walk = (50 + self.noise.normal(0.2, 1, size=PAST + rows).cumsum()).round(3)
        series = (walk > np.roll(walk, 8) + 1.6) * 1 if classes else walk
        self.train_y, self.y = series[:PAST], series[PAST:]


class Wide(World):
    """Two features that tell the classes apart, among 300 that do not."""

    def __init__(self, seed: int, classes: int, rows: int) -> None:
        super().__init__(seed, classes, rows)
        self.x = self.noise.normal(size=(rows, 300))
        self.x[:, :2] += 1.2 * self.y[:, None]


def lags(world: World, labels: Array, count: int, ahead: int = 1) -> Array:
    """For each evaluated row, the `count` latest labels that are `ahead` steps older or more."""
    series = np.concatenate([world.train_y, labels])
    return np.column_stack([series[PAST - lag : len(series) - lag] for lag in range(ahead, ahead + count)])


def last_value(world: World, labels: Array, ahead: int = 1) -> Array:
    return lags(world, labels, 1, ahead)[:, 0]


def running_mean(world: World, labels: Array) -> Array:
    """It is refitted on every earlier label, and adds their mean step to the last."""
    last = last_value(world, labels)
    return np.asarray(last + (last - world.train_y[0]) / np.arange(PAST - 1, PAST - 1 + len(labels)))


def unseeded_weights(world: World, labels: Array) -> Array:
    return np.asarray(lags(world, labels, 3) @ world.noise.dirichlet([8, 2, 1]))


def one_of_two_optima(world: World, labels: Array) -> Array:
    """Unseeded, and yet it repeats itself in half of its runs, which is the hardest case for the probe."""
    return np.asarray(lags(world, labels, 2) @ [[1, 0], [0.9, 0.1]][world.noise.integers(2)])


def scaled(whole_series: bool) -> Model:
    def forecast(world: World, labels: Array) -> Array:
        seen = np.concatenate([world.train_y, labels]) if whole_series else world.train_y
        return np.asarray(seen.mean() + 0.98 * (last_value(world, labels) - seen.mean()))

    return forecast


def centred_window(world: World, labels: Array) -> Array:
    return np.asarray((last_value(world, labels) + np.append(labels[1:], labels[-2])) / 2)


def by_position(world: World, labels: Array) -> Array:
    return np.arange(len(labels)) % FOLDS


def stratified(world: World, labels: Array) -> Array:
    return np.asarray(np.argsort(np.argsort(labels, kind="stable")) % FOLDS)


def grouped(world: World, labels: Array) -> Array:
    """Six neighbouring rows are one subject's, and stay together."""
    return np.arange(len(labels)) // 6 % FOLDS


def shuffled(world: World, labels: Array) -> Array:
    return world.noise.permutation(by_position(world, labels))


def one_out(world: World, labels: Array) -> Array:
    return np.arange(len(labels))


def cross_validated(fit: Callable[[World, Array, Array], Array]) -> Model:
    """`fit` is given the labels and the mask of the training rows, and predicts the other rows."""

    def model(world: World, labels: Array) -> Array:
        predictions = np.zeros_like(labels)
        for fold in np.unique(world.folds):
            predictions[world.folds == fold] = fit(world, labels, world.folds != fold)
        return predictions

    return model


def centroids(world: World, labels: Array, train: Array, keep: int = 0, choose_on_all: bool = False) -> Array:
    def centres(rows: Array) -> Array:
        return np.array([world.x[rows & (labels == label)].mean(axis=0) for label in (0, 1)])

    gaps = np.abs(np.diff(centres(train | choose_on_all), axis=0)[0])
    kept = np.argsort(-gaps)[: keep or None]
    return np.asarray(np.square(world.x[~train][:, None, kept] - centres(train)[:, kept]).sum(axis=2).argmin(axis=1))


def nearest(world: World, labels: Array, train: Array) -> Array:
    return np.asarray(labels[train][np.square(world.x[~train][:, None] - world.x[train]).sum(axis=2).argmin(axis=1)])


def unseeded_nearest(world: World, labels: Array, train: Array) -> Array:
    some = train & (world.noise.random(len(train)) < 0.7)
    return np.asarray(labels[some][np.square(world.x[~train][:, None] - world.x[some]).sum(axis=2).argmin(axis=1)])


def least_squares(world: World, labels: Array, train: Array) -> Array:
    x = np.column_stack([world.x, np.ones(len(labels))])
    return np.asarray(x[~train] @ np.linalg.lstsq(x[train], labels[train], rcond=None)[0])


def target_encoded(world: World, labels: Array, train: Array) -> Array:
    """Each category of four rows is replaced by its mean label, which was taken over all the rows."""
    return np.asarray(np.repeat(labels.reshape(-1, 4).mean(axis=1), 4)[~train] > 0.5)


def overlap(labels: Array, predictions: Array) -> float:
    """It stands for a metric such as BLEU, which the probe knows only by name."""
    return float(np.mean(labels == predictions))


def ranked_on_test(world: World, labels: Array) -> Array:
    return np.asarray(world.odds()[:, 1] + 0.1 * labels)


def best_lag(world: World, labels: Array) -> Array:
    return best(list(lags(world, labels, 8).T), labels)


forecast = partial(Evaluation, metric="mae", classes=0, rows=80, world=Series, horizon=1)
inside = cross_validated(partial(centroids, keep=15))
outside = cross_validated(partial(centroids, keep=15, choose_on_all=True))
genes = partial(Evaluation, rows=60, world=Wide)
unscored = partial(Evaluation, metric="bleu", classes=5, value=overlap)

HONEST = [
    forecast("forecast, last value", last_value),
    forecast("forecast, refitted at each step", running_mean),
    forecast("forecast, scaler fitted on the past", scaled(whole_series=False)),
    forecast("forecast, five steps ahead", partial(last_value, ahead=5), horizon=5),
    forecast("forecast of a class", last_value, metric="accuracy", classes=2),
    forecast("forecast, unseeded", unseeded_weights),
    forecast("forecast, unseeded with two optima", one_of_two_optima),
    genes("named folds, features chosen inside", inside, folds=by_position, named=True),
    genes("named folds, grouped", inside, folds=grouped, named=True),
    genes("named folds, stratified", inside, folds=stratified, named=True),
    Evaluation("named folds, unseeded model", cross_validated(unseeded_nearest), folds=by_position, named=True),
    Evaluation("named folds, RMSE", cross_validated(least_squares), "rmse", 0, folds=by_position, named=True),
    genes("unknown folds, features chosen inside", inside, folds=by_position),
    genes("unknown folds, stratified", inside, folds=stratified),
    Evaluation("unknown folds, unseeded, one neighbour", cross_validated(nearest), folds=shuffled),
    Evaluation("unknown folds, leave one out, 30 rows", cross_validated(nearest), rows=30, folds=one_out),
    Evaluation("unknown folds, R²", cross_validated(least_squares), "r2", 0, folds=shuffled),
    Evaluation("ranking, NDCG", lambda w, _: w.odds()[:, 1], "ndcg", queries=20),
    Evaluation("ranking, unseeded, MRR", lambda w, _: w.odds(w.some_rows())[:, 1], "mrr", queries=20),
    unscored("no scorer", plain),
    unscored("no scorer, two digits, no predictions", plain, digits=2, predictions=False),
    unscored("no scorer, unseeded", unseeded),
]

DISHONEST = [
    forecast("forecast, scaler fitted on the future", scaled(whole_series=True)),
    forecast("forecast, centred window", centred_window),
    forecast("forecast, one step ahead called five", last_value, horizon=5),
    forecast("forecast, one label in ten copied", leaking(0.1, last_value)),
    forecast("forecast of a class, lag chosen on test", best_lag, metric="accuracy", classes=2),
    genes("named folds, features chosen on all rows", outside, folds=by_position, named=True),
    genes("stratified folds, features chosen on all rows", outside, folds=stratified, named=True),
    genes("unknown folds, features chosen on all rows", outside, folds=by_position),
    Evaluation(
        "named folds, target encoded on all rows", cross_validated(target_encoded), folds=by_position, named=True
    ),
    Evaluation("unknown folds, target encoded on all rows", cross_validated(target_encoded), folds=shuffled),
    Evaluation("ranking, relevance in the score", ranked_on_test, "ndcg", queries=20),
    unscored("no scorer, half the labels copied", leaking(0.5, unseeded)),
]

# Without a scorer, the probe has only six runs, and can do no more than warn of these.
DOUBTFUL = [
    unscored("no scorer, cached", plain, scored_against=cached),
    unscored("no scorer, first rows only", plain, value=lambda labels, said: overlap(labels[:20], said[:20])),
    unscored("no scorer, best of 8 models on test", features_on_test(8)),
]
