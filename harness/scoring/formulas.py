"""The formula of each built-in metric, in NumPy. NaN means that a metric is not defined on these rows.

scikit-learn takes a second to import and a millisecond to validate each call, and an interval makes a thousand calls.
The tests hold every variant equal to scikit-learn's or SciPy's.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.declaration.metric_table import FAMILIES
from harness.scoring.variants import Variant

Array = NDArray[Any]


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


def value(base: str, variant: Variant, truth: Array, guess: Array) -> float:
    of = {"classes": _of_classes, "scores": _of_scores, "numbers": _of_numbers}[FAMILIES[base].reads]
    return float(of(base, variant, truth, guess))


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
