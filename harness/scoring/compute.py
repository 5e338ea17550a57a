"""Compute one variant of a built-in metric on some rows, and how far rounded predictions could have moved it."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from harness.declaration.metric_table import FAMILIES
from harness.errors import HarnessError
from harness.scoring import formulas
from harness.scoring.columns import Columns, Numbers, Rows, as_numbers, each, in_order, repeats, rounding
from harness.scoring.errors import NO_PREDICTIONS, Unscorable
from harness.scoring.formulas import Array
from harness.scoring.ranking import Ranking
from harness.scoring.variants import Variant

_WIDEST_CLIP = 1e-6
_NUDGES = 20
_LARGE = 25  # predictions that spread this widely may have been saved as whole numbers


def resampler(base: str, variant: Variant, columns: Columns) -> Callable[[Rows], float]:
    """Return a function from row positions to the value on those rows together, which is NaN where it is undefined."""
    convention = variant.ranking
    if convention:
        ranking = Ranking.of(base, columns)
        return lambda rows: ranking.take(rows, _groups_drawn(ranking.groups, rows)).value(convention)
    return _of_rows(base, variant, *_arrays(base, variant, columns))


def mean_of_parts(pooled: Callable[[Rows], float], variant: Variant, columns: Columns) -> Callable[[Rows], float]:
    """Turn a resampler into one that scores each fold or group on its own, if the variant is such a mean."""
    if not variant.mean_over:
        return pooled
    units, power = pd.factorize(columns.units[variant.mean_over])[0], variant.power

    def mean(rows: Rows) -> float:
        drawn = _groups_drawn(units, rows) if variant.mean_over == "group" else units[rows]
        order = np.argsort(drawn, kind="stable")
        parts = np.split(rows[order], np.flatnonzero(np.diff(drawn[order])) + 1)
        return float(np.mean([pooled(part) ** power for part in parts]) ** (1 / power))

    return mean


def span(base: str, variant: Variant, columns: Columns) -> tuple[float, float]:
    """Return the lowest and highest value before the predictions were rounded; NaN if that plays no part."""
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
    scorers = (mean_of_parts(_of_rows(base, variant, truth, end), variant, columns) for end in ends)
    low, high = sorted(score(np.arange(len(columns))) for score in scorers)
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
    """Return two arrays of class numbers, or of numbers; or which class each row has, and its score, class by class."""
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
    """Return a number for the group of each of these rows. A group that is drawn twice counts as two groups."""
    return pd.factorize(groups[rows] + len(groups) * repeats(rows))[0]


def _of_rows(base: str, variant: Variant, truth: Array, guess: Array) -> Callable[[Rows], float]:
    return lambda rows: formulas.value(base, variant, truth[rows], guess[rows])
