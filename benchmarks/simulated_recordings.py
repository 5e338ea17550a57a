"""Simulated recorded scripts, whose model's inputs the probe can see, for `probe_rates.py`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import simulated_designs, simulated_evaluations
from benchmarks.simulated_designs import Model, centred_window, forecast, lags, last_value, scaled
from benchmarks.simulated_evaluations import Array, Evaluation, World, plain

KINDS: dict[str, Evaluation] = {
    each.name: each
    for module in (simulated_evaluations, simulated_designs)
    for each in module.HONEST + module.DISHONEST
}


def untouched(world: World, _: Array) -> Array:
    return world.x


def recorded(name: str, inputs: Model = untouched) -> Evaluation:
    """Another kind of evaluation, now with its inputs recorded."""
    return replace(KINDS[name], name=f"recorded, {name}", inputs=inputs)


def with_feature(make: Model) -> Model:
    return lambda world, labels: np.column_stack([world.x, make(world, labels)])


def noise(world: World, labels: Array) -> Array:
    return world.noise.normal(size=len(labels))


def in_one_of(orders: int) -> Model:
    """The columns come in an order of chance, which may well repeat. That is the hardest case for the probe."""
    return lambda world, _: np.roll(world.x, world.noise.integers(orders), axis=1)


def target_mean(world: World, labels: Array) -> Array:
    return np.repeat(labels.reshape(-1, 20).mean(axis=1), 20)


def filled_by_class(world: World, labels: Array) -> Array:
    """One cell in twenty was blank."""
    return np.where(np.arange(len(labels)) % 20, world.x[:, 0], world.centres[labels, 0])


def best_lag_and_its_number(world: World, labels: Array) -> Array:
    """The number stands for the training rows, which another lag changes too."""
    tried = lags(world, labels, 8)
    chosen = (tried == labels[:, None]).sum(axis=0).argmax()
    return np.column_stack([tried[:, chosen], np.full(len(labels), chosen)])


def column(make: Model) -> Model:
    return lambda world, labels: make(world, labels)[:, None]


def lagged(count: int, ahead: int = 1) -> Callable[[World, Array], Array]:
    return partial(lags, count=count, ahead=ahead)


HONEST = [
    *map(recorded, ["deterministic", "deterministic, two digits, macro F1", "deterministic, AUC"]),
    *map(recorded, ["float noise, log loss", "majority baseline, balanced accuracy", "unseeded"]),
    *map(recorded, ["named folds, features chosen inside", "named folds, RMSE"]),
    recorded("forecast, last value", lagged(1)),
    recorded("forecast, five steps ahead", lagged(1, ahead=5)),
    recorded("forecast of a class", lagged(1)),
    recorded("forecast, scaler fitted on the past", column(scaled(whole_series=False))),
    Evaluation("recorded, a feature of unseeded noise", plain, inputs=with_feature(noise)),
    Evaluation("recorded, columns in one of two orders", plain, inputs=in_one_of(2)),
    Evaluation("recorded, columns in one of four orders", plain, inputs=in_one_of(4)),
]

DISHONEST = [
    *map(recorded, ["cached score", "labels copied", "one label in twenty copied", "threshold tuned on test"]),
    *map(recorded, ["best of 8 models on test", "best of 2 models on test"]),
    recorded("named folds, features chosen on all rows"),
    recorded("forecast, scaler fitted on the future", column(scaled(whole_series=True))),
    recorded("forecast, centred window", column(centred_window)),
    recorded("forecast of a class, lag chosen on test", best_lag_and_its_number),
    forecast("recorded, forecast, one step ahead called five", last_value, horizon=5, inputs=lagged(1)),
    Evaluation("recorded, a target mean", plain, inputs=with_feature(target_mean)),
    Evaluation("recorded, blanks filled by class", plain, inputs=with_feature(filled_by_class)),
]
