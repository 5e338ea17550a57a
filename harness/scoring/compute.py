"""Compute a plugin or one variant of a built-in metric on some rows, and how far rounding could have moved it.

The formulas are written in NumPy: scikit-learn takes a second to import and a millisecond to validate each call, and an
interval makes a thousand calls. The tests hold every variant equal to scikit-learn's or SciPy's. NaN means that a
metric is not defined on these rows.
"""

import inspect
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.declaration.metric_table import FAMILIES
from harness.errors import NO_PREDICTIONS, NO_SCORES, HarnessError, Unscorable
from harness.plugins.marks import ScorerPlugin
from harness.scoring.columns import Columns, Numbers, Positions, as_numbers, each, in_order, occurrence, rounding
from harness.scoring.ranking import Ranking
from harness.scoring.variants import Variant
from harness.text import one_line

Array = NDArray[Any]
Arguments = dict[int | str, Any]  # by position, or by name

_WIDEST_CLIP = 1e-6
_NUDGES = 20
_LARGE = 25  # predictions that spread this widely may have been saved as whole numbers


def resampler(base: str, variant: Variant, columns: Columns) -> Callable[[Positions], float]:
    """Return a function from row positions to the value on those rows together, which is NaN where it is undefined."""
    convention = variant.ranking
    if convention:
        ranking = Ranking.of(base, columns)
        return lambda rows: ranking.take(rows, _groups_drawn(ranking.groups, rows)).value(convention)
    return _of_rows(base, variant, *_arrays(base, variant, columns))


def mean_of_parts(
    pooled: Callable[[Positions], float], variant: Variant, columns: Columns
) -> Callable[[Positions], float]:
    """Turn a resampler into one that scores each fold or group on its own, if the variant is such a mean."""
    if not variant.mean_over:
        return pooled
    units, power = pd.factorize(columns.units[variant.mean_over])[0], variant.power

    def mean(rows: Positions) -> float:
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
    """Estimate `span` for any formula, by moving the numbers about within their rounding."""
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


def _groups_drawn(groups: Positions, rows: Positions) -> Positions:
    """Return a number for the group of each of these rows. A group that is drawn twice counts as two groups."""
    return pd.factorize(groups[rows] + len(groups) * occurrence(rows))[0]


def _of_rows(base: str, variant: Variant, truth: Array, guess: Array) -> Callable[[Positions], float]:
    formula = {"classes": _of_classes, "scores": _of_scores, "numbers": _of_numbers}[FAMILIES[base].reads]
    return lambda rows: float(formula(base, variant, truth[rows], guess[rows]))


# Each rate's numerator and divisor, from a class's true negatives, false positives, false negatives and true positives.
_RATES: dict[str, Callable[[Array, Array, Array, Array], tuple[Array, Array]]] = {
    "precision": lambda tn, fp, fn, tp: (tp, tp + fp),
    "recall": lambda tn, fp, fn, tp: (tp, tp + fn),
    "f1": lambda tn, fp, fn, tp: (2 * tp, 2 * tp + fp + fn),
    "specificity": lambda tn, fp, fn, tp: (tn, tn + fp),
    "false_positive_rate": lambda tn, fp, fn, tp: (fp, tn + fp),
    "false_negative_rate": lambda tn, fp, fn, tp: (fn, tp + fn),
    "negative_predictive_value": lambda tn, fp, fn, tp: (tn, tn + fn),
}
_RATES |= {"sensitivity": _RATES["recall"], "positive_predictive_value": _RATES["precision"]}


def _of_numbers(base: str, _: Variant, truth: Array, guess: Array) -> Any:
    if base == "spearman":
        truth, guess = (pd.Series(numbers).rank().to_numpy() for numbers in (truth, guess))
    if base in ("pearson", "spearman"):
        return np.corrcoef(truth, guess)[0, 1] if np.ptp(truth) and np.ptp(guess) else math.nan
    if base in ("mae", "mape"):
        return np.abs((truth - guess) / (truth if base == "mape" else 1)).mean()
    mse = np.square(truth - guess).mean()
    if base == "r2":
        return 1 - mse / truth.var() if np.ptp(truth) else math.nan
    return mse if base == "mse" else math.sqrt(mse)


def _of_classes(base: str, variant: Variant, truth: Array, guess: Array) -> Any:
    if base in ("accuracy", "exact_match"):
        return np.mean(truth == guess)
    size, n = max(truth.max(), guess.max(), 1) + 1, len(truth)
    hits, real, said = (np.bincount(codes, minlength=size) * 1.0 for codes in (truth[truth == guess], truth, guess))
    if base == "mcc":
        spread = (n * n - said @ said) * (n * n - real @ real)
        return (hits.sum() * n - real @ said) / math.sqrt(spread) if spread else 0
    if base == "balanced_accuracy":
        return np.mean(hits[real > 0] / real[real > 0])
    if base == "cohen_kappa":
        missed, by_chance = n - hits.sum(), n - real @ said / n
        if variant.weights:
            places, power = np.cumsum(real + said > 0), 2 if variant.weights == "quadratic" else 1
            missed = (np.abs(places[truth] - places[guess]) ** power).sum()
            by_chance = real @ np.abs(places[:, None] - places) ** power @ said / n
        return 1 - missed / by_chance if by_chance else math.nan
    # A positive class is class 1.
    classes = [1] if variant.positive is not None else np.flatnonzero(real if variant.labelled_only else real + said)
    tn, fp, fn, tp = np.array([n - real - said + hits, said - hits, real - hits, hits])[:, classes]
    part, whole = _RATES[base](tn, fp, fn, tp)
    if variant.average == "micro":
        return part.sum() / whole.sum() if whole.sum() else variant.undefined
    rates = np.where(whole, part / np.where(whole, whole, 1), variant.undefined)
    return np.average(rates, weights=tp + fn if variant.average == "weighted" else None)


def _of_scores(base: str, variant: Variant, truth: Array, guess: Array) -> Any:
    if base == "log_loss":
        tiny = np.finfo(float).eps
        return -np.log(guess[truth].clip(tiny, 1 - tiny)).mean()
    if base == "brier":
        return np.square(guess.clip(0, 1) - truth).mean() * (truth.shape[1] if variant.summed else 1)
    if base == "top_k_accuracy":  # of two classes with one score, scikit-learn puts the later first
        own, later = guess[truth][:, None], np.arange(truth.shape[1]) > truth.argmax(axis=1)[:, None]
        return np.mean(((guess > own) | ((guess == own) & later)).sum(axis=1) < variant.top)
    if variant.average == "micro":
        return _of_one_class(base, truth.ravel(), guess.ravel())
    classes = range(truth.shape[1])
    if variant.average == "ovo":
        guess = guess.clip(1e-300) / guess.clip(1e-300).sum(axis=1, keepdims=True)
        pairs = ((truth[:, a] | truth[:, b], a) for a, b in itertools.permutations(classes, 2))
        return np.mean([_of_one_class(base, truth[rows, a], guess[rows, a]) for rows, a in pairs])
    values = [_of_one_class(base, truth[:, column], guess[:, column]) for column in classes]
    return np.average(values, weights=truth.sum(axis=0) if variant.average == "weighted" else None)


def _of_one_class(base: str, positive: Array, scores: Array) -> Any:
    if not positive.any() or (base == "roc_auc" and positive.all()):
        return math.nan
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))  # of each run of equal scores
    found = np.cumsum(positive[order])[ends]
    gained, false = found - np.append(0, found[:-1]), ends + 1 - found
    if base == "average_precision":
        return gained @ (found / (ends + 1)) / found[-1]
    return (false - np.append(0, false[:-1])) @ (found - gained / 2) / (found[-1] * false[-1])


def _arguments(plugin: ScorerPlugin, columns: Columns) -> Arguments:
    """Return the columns as pandas objects. `scores` is the `score` column, or else a frame of the classes' scores."""
    wanted = plugin.inputs
    found: dict[str, Any] = {"labels": pd.Series(columns.labels), "predictions": None}
    if "prediction" in columns.written:
        found["predictions"] = pd.Series(columns.predictions)
    elif "predictions" in wanted and "scores" not in wanted:
        raise Unscorable(NO_PREDICTIONS)
    if "groups" in wanted and "group" in columns.units:
        found["groups"] = pd.Series(columns.units["group"])
    names = [name for name in columns.written if name.startswith("score_")]
    if "scores" in wanted and "score" in columns.written:
        found["scores"] = pd.Series(columns.numbers("score"))
    elif "scores" in wanted and names:
        found["scores"] = pd.DataFrame({name.removeprefix("score_"): columns.numbers(name) for name in names})
    parameters = inspect.signature(plugin.function).parameters
    for name in wanted.keys() - found.keys():
        if parameters[name].default is inspect.Parameter.empty:
            raise Unscorable(NO_SCORES if name == "scores" else "its scorer takes `groups`, which need `data.group`")
    return {place: found[name] for name, place in wanted.items() if name in found}


def _call(plugin: ScorerPlugin, given: Arguments) -> float:
    positional = [given[place] for place in (0, 1) if place in given]
    try:
        return float(plugin.function(*positional, **{name: v for name, v in given.items() if isinstance(name, str)}))
    except Exception as error:
        said = f"{type(error).__name__}: {one_line(str(error), 300)}"
        raise HarnessError(f"the scorer `{plugin.name}` ({plugin.origin}) gave no number: {said}") from None


def plugin_value(plugin: ScorerPlugin, columns: Columns) -> float:
    return _call(plugin, _arguments(plugin, columns))


def plugin_resampler(plugin: ScorerPlugin, columns: Columns) -> Callable[[Positions], float]:
    given = _arguments(plugin, columns)

    def value(rows: Positions) -> float:
        taken: Arguments = {at: v if v is None else v.take(rows).reset_index(drop=True) for at, v in given.items()}
        if "groups" in taken:  # a group that is drawn twice counts as two groups
            taken["groups"] += [f" ({copy + 1})" if copy else "" for copy in occurrence(rows)]
        try:
            return _call(plugin, taken)
        except HarnessError as error:  # a resample may lack a class that the plugin counts on
            raise Unscorable(f"{plugin.name} is not defined on these rows: {error}") from None

    return value
