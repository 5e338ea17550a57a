"""The metrics in bare NumPy, for resampling only.

scikit-learn spends about a millisecond on validating each call, and an interval makes a thousand. Every reported
value still comes from scikit-learn, and a property test holds these equal to it. NaN means not defined.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.scoring.scorer import FAMILIES
from harness.scoring.ways import Way

Array = NDArray[Any]


def value(base: str, way: Way, truth: Array, guess: Array) -> float:
    of = {"classes": _of_classes, "scores": _of_scores, "numbers": _of_numbers}[FAMILIES[base].reads]
    return float(of(base, way, truth, guess))


def _of_numbers(base: str, _: Way, truth: Array, guess: Array) -> Any:
    if base == "mae":
        return np.abs(truth - guess).mean()
    mse = np.square(truth - guess).mean()
    if base == "r2":
        return 1 - mse / truth.var() if np.ptp(truth) else math.nan
    return mse if base == "mse" else math.sqrt(mse)


def _of_classes(base: str, way: Way, truth: Array, guess: Array) -> Any:
    if base in ("accuracy", "exact_match"):
        return np.mean(truth == guess)
    size, n = max(truth.max(), guess.max(), 1) + 1, len(truth)
    hits, real, said = (np.bincount(codes, minlength=size) * 1.0 for codes in (truth[truth == guess], truth, guess))
    if base == "mcc":
        spread = (n * n - said @ said) * (n * n - real @ real)
        return (hits.sum() * n - real @ said) / math.sqrt(spread) if spread else 0
    if base == "balanced_accuracy":
        return np.mean(hits[real > 0] / real[real > 0])
    kept = [1] if way.positive is not None else np.flatnonzero(real if way.labelled_only else real + said)
    hits, out_of = hits[kept], {"precision": said, "recall": real, "f1": (said + real) / 2}[base][kept]
    if way.average == "micro":
        return hits.sum() / out_of.sum() if out_of.sum() else way.undefined
    values = np.where(out_of, hits / np.where(out_of, out_of, 1), way.undefined)
    return np.average(values, weights=real[kept] if way.average == "weighted" else None)


def _of_scores(base: str, way: Way, truth: Array, guess: Array) -> Any:
    if base == "log_loss":
        tiny = np.finfo(float).eps
        return -np.log(guess[truth].clip(tiny, 1 - tiny)).mean()
    if way.average == "micro":
        return _ranking(base, truth.ravel(), guess.ravel())
    classes = range(truth.shape[1])
    if way.average == "ovo":
        guess = guess.clip(1e-300) / guess.clip(1e-300).sum(axis=1, keepdims=True)
        pairs = ((truth[:, a] | truth[:, b], a) for a, b in itertools.permutations(classes, 2))
        return np.mean([_ranking(base, truth[rows, a], guess[rows, a]) for rows, a in pairs])
    values = [_ranking(base, truth[:, column], guess[:, column]) for column in classes]
    return np.average(values, weights=truth.sum(axis=0) if way.average == "weighted" else None)


def _ranking(base: str, positive: Array, scores: Array) -> Any:
    if not positive.any() or (base == "roc_auc" and positive.all()):
        return math.nan
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))  # of each run of equal scores
    found = np.cumsum(positive[order])[ends]
    gained, false = found - np.append(0, found[:-1]), ends + 1 - found
    if base == "average_precision":
        return gained @ (found / (ends + 1)) / found[-1]
    return (false - np.append(0, false[:-1])) @ (found - gained / 2) / (found[-1] * false[-1])
