"""The value of one variant of a built-in metric, by scikit-learn or SciPy."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from harness.declaration.metric_table import FAMILIES
from harness.errors import HarnessError
from harness.scoring import numpy_metrics
from harness.scoring.columns import Columns, Numbers, Rows, as_numbers, each, in_order, repeats, rounding
from harness.scoring.errors import NO_PREDICTIONS, Unscorable
from harness.scoring.numpy_metrics import Array
from harness.scoring.ranking import Ranking
from harness.scoring.variants import Variant

_WIDEST_CLIP = 1e-6
_NUDGES = 20
_LARGE = 25  # predictions that spread this widely may have been saved as whole numbers


def exact(base: str, variant: Variant, columns: Columns) -> float:
    """The value on all the rows together, or NaN where it is not defined."""
    if variant.ranking:
        return Ranking.of(base, columns).value(variant.ranking)
    return _of_all_rows(base, variant, columns, *_arrays(base, variant, columns))


def resampler(base: str, variant: Variant, columns: Columns) -> Callable[[Rows], float]:
    if convention := variant.ranking:
        ranking = Ranking.of(base, columns)
        return lambda rows: ranking.take(rows, _groups_drawn(ranking.groups, rows)).value(convention)
    return _by_numpy(base, variant, *_arrays(base, variant, columns))


def mean_of_parts(pooled: Callable[[Rows], float], variant: Variant, columns: Columns) -> Callable[[Rows], float]:
    """Turn a resampler into one that scores each fold or group on its own, and takes their mean."""
    units, power = pd.factorize(columns.units[variant.mean_over])[0], variant.power

    def mean(rows: Rows) -> float:
        drawn = _groups_drawn(units, rows) if variant.mean_over == "group" else units[rows]
        order = np.argsort(drawn, kind="stable")
        parts = np.split(rows[order], np.flatnonzero(np.diff(drawn[order])) + 1)
        return float(np.mean([pooled(part) ** power for part in parts]) ** (1 / power))

    return mean


def span(base: str, variant: Variant, columns: Columns) -> tuple[float, float]:
    """The lowest and highest value before the predictions were rounded for their file; NaN if that plays no part."""
    reads = FAMILIES[base].reads
    if reads not in ("numbers", "scores"):
        return math.nan, math.nan
    truth, guess = _arrays(base, variant, columns)
    names = [variant.column] if variant.column else columns.class_scores.values()
    half = np.max([rounding(columns.written[name]) for name in names], axis=0)
    if reads == "numbers":
        if not half.any() and guess.std() > _LARGE:
            half += 0.5
        error = np.abs(guess - truth)
        ends = truth + np.maximum(error - half, 0), truth + error + half
    else:
        # Each library clips a probability near zero at another value, and breaks a tie for the top k its own way.
        half = half + _WIDEST_CLIP * (base in ("log_loss", "top_k_accuracy"))
        towards = np.where(truth, 1, -1) * half[:, None]
        ends = guess + towards, guess - towards
    low, high = sorted(_of_all_rows(base, variant, columns, truth, end) for end in ends)
    return low, math.inf if base == "log_loss" and (guess[truth] <= half).any() else high


def nudged_span(score: Callable[[Columns], float], columns: Columns) -> tuple[float, float]:
    """As `span`, for any formula: the numbers are moved about within their rounding, to see what that does."""
    value, random = score(columns), np.random.default_rng(0)
    numbers = {name: as_numbers(cells) for name, cells in columns.written.items()}
    if "prediction" in numbers and set(columns.predictions) <= set(columns.classes):
        del numbers["prediction"]  # classes, even if they are spelled as numbers
    halves = {name: rounding(columns.written[name]) for name in numbers if np.isfinite(numbers[name]).all()}
    halves = {name: half for name, half in halves.items() if half.any()}

    def nudged(name: str) -> Array:
        own, shared = random.uniform(-0.5, 0.5, size=(2, len(columns)))
        shift = own + shared[pd.factorize(numbers[name])[0]]  # equal numbers may have been rounded alike
        moved: Array = (numbers[name] + shift * halves[name]).clip(numbers[name].min(), numbers[name].max())
        return moved.astype(str).astype(object)

    errors = [0.0]
    for _ in range(_NUDGES if halves else 0):
        with suppress(Unscorable, HarnessError):
            errors.append(score(columns.with_written(columns.written | {n: nudged(n) for n in halves})) - value)
    reach = 10 * math.sqrt(np.mean(np.square(errors)))
    return value - reach, value + reach


def _arrays(base: str, variant: Variant, columns: Columns) -> tuple[Array, Array]:
    """Two arrays of class numbers, or of numbers; or which class each row has, and its score, class by class."""
    if FAMILIES[base].reads == "numbers":
        if variant.column not in columns.written:
            raise Unscorable(NO_PREDICTIONS)
        if base == "mape" and not columns.targets.all():
            raise Unscorable("a label is zero, and libraries differ in what they then divide by")
        return columns.targets, columns.numbers(variant.column)
    if FAMILIES[base].reads == "scores":
        classes = columns.classes if variant.positive is None else [variant.positive]
        truth, guess = [columns.labels == c for c in classes], [_score_of(c, variant, columns) for c in classes]
        if base == "top_k_accuracy":  # a class that is no row's label still competes
            others = [n for n in columns.written if n.startswith("score_") and n not in columns.class_scores.values()]
            truth += [np.zeros(len(columns), bool)] * len(others)
            guess += map(columns.numbers, others)
        if base in ("log_loss", "brier") and not -1e-6 < np.min(guess) <= np.max(guess) < 1 + 1e-6:
            raise Unscorable("the scores are not probabilities: some lie outside 0 to 1")
        return np.column_stack(truth), np.column_stack(guess)
    both = np.concatenate([columns.labels, columns.predictions])
    if variant.positive is not None:
        codes = (both == variant.positive).astype(np.intp)
    elif variant.weights:
        codes = pd.Index(in_order(set(both))).get_indexer(pd.Index(both))
    else:
        codes = pd.factorize(each(variant.simplify, both) if variant.simplify else both, size_hint=1024)[0]
    return codes[: len(columns)], codes[len(columns) :]


def _score_of(label: str, variant: Variant, columns: Columns) -> Numbers:
    if not variant.column:
        return columns.numbers(columns.class_scores[label])
    numbers = columns.numbers(variant.column)
    theirs = columns.predictions == label if variant.owner is None else variant.owner == label
    # Taking a tiny probability from one would round it away, and make ties.
    ranked_only = variant.positive is not None and variant.owner is not None
    return np.where(theirs, numbers, -numbers if ranked_only else 1 - numbers)


def _groups_drawn(groups: Rows, rows: Rows) -> Rows:
    """A number for the group of each of these rows. A group that is drawn twice counts as two groups."""
    return pd.factorize(groups[rows] + len(groups) * repeats(rows))[0]


def _of_all_rows(base: str, variant: Variant, columns: Columns, truth: Array, guess: Array) -> float:
    if variant.mean_over:
        return mean_of_parts(_by_numpy(base, variant, truth, guess), variant, columns)(np.arange(len(columns)))
    if not FAMILIES[base].function:  # a count of matches is not worth the second that the import takes
        return numpy_metrics.value(base, variant, truth, guess)
    with warnings.catch_warnings(action="ignore"):
        return float(_by_library(base, variant, truth, guess))


def _by_numpy(base: str, variant: Variant, truth: Array, guess: Array) -> Callable[[Rows], float]:
    return lambda rows: numpy_metrics.value(base, variant, truth[rows], guess[rows])


def _by_library(base: str, variant: Variant, truth: Array, guess: Array) -> Any:
    family = FAMILIES[base]
    if base in ("pearson", "spearman"):
        from scipy import stats

        return getattr(stats, family.function)(truth, guess)[0] if len(truth) > 1 else math.nan
    from sklearn import metrics

    function = getattr(metrics, family.function)
    if base == "log_loss":  # it reads only the probability of each row's own label
        return function(np.ones(len(guess)), guess[truth].clip(0, 1), labels=[0, 1])
    if base == "brier":
        return function(truth.ravel(), guess.ravel().clip(0, 1)) * (truth.shape[1] if variant.summed else 1)
    if base == "top_k_accuracy":
        return function(truth.argmax(axis=1), guess, k=variant.top, labels=np.arange(truth.shape[1]))
    if base == "cohen_kappa":
        return function(truth, guess, weights=variant.weights or None)
    if variant.average == "ovo":
        guess = guess.clip(1e-300)
        return function(truth.argmax(axis=1), guess / guess.sum(axis=1, keepdims=True), multi_class="ovo")
    if family.reads == "scores":
        truth, guess = (truth, guess) if variant.average else (truth[:, 0], guess[:, 0])
        return function(truth, guess, average=variant.average or None)
    if not family.averaged:
        return function(truth, guess)
    classes = numpy_metrics.classes_averaged(variant, truth, guess)
    if family.function == "multilabel_confusion_matrix":
        return numpy_metrics.rate(base, variant, *function(truth, guess, labels=classes).reshape(-1, 4).T)
    return function(truth, guess, average=variant.average or "macro", labels=classes, zero_division=variant.undefined)
