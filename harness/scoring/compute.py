"""A settled metric's value on some rows: by scikit-learn, or by the plugin that defines it."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.errors import HarnessError
from harness.scoring import quick
from harness.scoring.columns import Columns, Numbers, as_numbers, each, rounding
from harness.scoring.scorer import Scorer, Unscorable
from harness.scoring.ways import NO_SCORES, Way
from harness.text import one_line

Array = NDArray[Any]
_WIDEST_CLIP = 1e-6
_NUDGES = 20
_LARGE = 25  # predictions that spread this widely may have been saved as whole numbers


def exact(scorer: Scorer, columns: Columns) -> float:
    if scorer.plugin:
        return _by_plugin(scorer, _plugin_columns(columns), _plugin_scores(scorer, columns))
    return _by_sklearn(scorer, *_arrays(scorer, columns))


def span(scorer: Scorer, columns: Columns) -> tuple[float, float]:
    """The values that it may have had before the predictions were rounded for their file."""
    if scorer.plugin:
        return _plugin_span(scorer, columns)
    if scorer.family.reads == "classes":
        return (exact(scorer, columns),) * 2
    truth, guess = _arrays(scorer, columns)
    assert scorer.way
    names = [scorer.way.column] if scorer.way.column else columns.class_scores.values()
    half = np.max([rounding(columns.written[name]) for name in names], axis=0)
    if scorer.family.reads == "numbers":
        if not half.any() and guess.std() > _LARGE:
            half += 0.5
        error = np.abs(guess - truth)
        ends = truth + np.maximum(error - half, 0), truth + error + half
    else:
        if scorer.base == "log_loss":  # each library clips a probability near zero at another value, or at none
            half = half + _WIDEST_CLIP
        towards = np.where(truth, 1, -1) * half[:, None]
        ends = guess + towards, guess - towards
    low, high = sorted(_by_sklearn(scorer, truth, end) for end in ends)
    return low, math.inf if scorer.base == "log_loss" and (guess[truth] <= half).any() else high


def resampler(scorer: Scorer, columns: Columns) -> Callable[[NDArray[np.intp]], float]:
    if scorer.plugin:
        return _plugin_resampler(scorer, columns)
    assert scorer.way
    way, (truth, guess) = scorer.way, _arrays(scorer, columns)
    return lambda rows: _scaled(scorer, quick.value(scorer.base, way, truth[rows], guess[rows]))


def _arrays(scorer: Scorer, columns: Columns) -> tuple[Array, Array]:
    """Two arrays of class numbers, or of numbers; or which class each row has, and its score, class by class."""
    way = scorer.way
    assert way
    if scorer.family.reads == "numbers":
        if way.column not in columns.written:
            raise Unscorable("the predictions have no `prediction` column")
        return columns.targets, columns.numbers(way.column)
    if scorer.family.reads == "scores":
        classes = [way.positive] if way.positive is not None else columns.classes
        truth = np.column_stack([columns.labels == label for label in classes])
        guess = np.column_stack([_score_of(label, way, columns) for label in classes])
        if scorer.base == "log_loss" and not ((guess > -1e-6) & (guess < 1 + 1e-6)).all():
            raise Unscorable("the scores are not probabilities: some lie outside 0 to 1")
        return truth, guess
    both = np.concatenate([columns.labels, columns.predictions])
    if way.positive is not None:
        codes = (both == way.positive).astype(np.intp)
    else:
        codes = pd.factorize(each(way.fold, both) if way.fold else both)[0]
    return codes[: len(columns)], codes[len(columns) :]


def _score_of(label: str, way: Way, columns: Columns) -> Numbers:
    if not way.column:
        return columns.numbers(columns.class_scores[label])
    numbers = columns.numbers(way.column)
    theirs = columns.predictions == label if way.owner is None else way.owner == label
    # Taking a tiny probability from one would round it away, and make ties.
    ranked_only = way.positive is not None and way.owner is not None
    return np.where(theirs, numbers, -numbers if ranked_only else 1 - numbers)


def _by_sklearn(scorer: Scorer, truth: Array, guess: Array) -> float:
    if scorer.counts_matches:  # the commonest metric is not worth the second that the import takes
        return _scaled(scorer, np.mean(truth == guess))
    from sklearn import metrics

    way, base = scorer.way, scorer.base
    assert way
    options: dict[str, Any] = {}
    if base == "log_loss":  # it reads only the probability of each row's own label
        guess, options = guess[truth].clip(0, 1), {"labels": [0, 1]}
        truth = np.ones(len(guess))
    elif way.average == "ovo":
        truth, guess = truth.argmax(axis=1), guess.clip(1e-300)
        guess, options = guess / guess.sum(axis=1, keepdims=True), {"multi_class": "ovo"}
    elif scorer.family.reads == "scores":
        truth, guess = (truth, guess) if way.average else (truth[:, 0], guess[:, 0])
        options = {"average": way.average or None}
    elif scorer.family.averaged:
        labels = np.unique(truth) if way.labelled_only else None
        options = {"average": way.average or "binary", "labels": labels, "zero_division": way.undefined}
    with warnings.catch_warnings(action="ignore"):
        return _scaled(scorer, getattr(metrics, _SKLEARN.get(base, f"{base}_score"))(truth, guess, **options))


_SKLEARN = {
    "mcc": "matthews_corrcoef",
    "log_loss": "log_loss",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
}


def _scaled(scorer: Scorer, value: Any) -> float:
    if not math.isfinite(value):
        raise Unscorable(f"{scorer.name} is not defined on these rows")
    return float(value) * scorer.scale


def _by_plugin(scorer: Scorer, given: Iterable[Any], scores: dict[str, Any]) -> float:
    assert scorer.plugin
    try:
        value = float(scorer.plugin.function(*given, **scores))
    except Exception as error:
        said = f"{type(error).__name__}: {one_line(str(error), 300)}"
        raise HarnessError(f"the scorer `{scorer.base}` ({scorer.plugin.origin}) gave no number: {said}") from None
    return _scaled(scorer, value)


def _plugin_span(scorer: Scorer, columns: Columns) -> tuple[float, float]:
    """Nothing is known of its formula, so the numbers are moved about within their rounding, to see what that does."""
    value, random = exact(scorer, columns), np.random.default_rng(0)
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
            errors.append(
                exact(scorer, Columns(columns.label, columns.written | {n: nudged(n) for n in halves})) - value
            )
    reach = 10 * math.sqrt(np.mean(np.square(errors)))
    return value - reach, value + reach


def _plugin_columns(columns: Columns) -> tuple[pd.Series[str], pd.Series[str] | None]:
    predicted = "prediction" in columns.written
    return pd.Series(columns.labels), pd.Series(columns.predictions) if predicted else None


def _plugin_scores(scorer: Scorer, columns: Columns) -> dict[str, Any]:
    """`scores` is the `score` column, or else a frame with a column for each class."""
    assert scorer.plugin
    wanted = inspect.signature(scorer.plugin.function).parameters.get("scores")
    if wanted is None:
        if "prediction" not in columns.written:
            raise Unscorable("the predictions have no `prediction` column")
        return {}
    if "score" in columns.written:
        return {"scores": pd.Series(columns.numbers("score"))}
    if names := [name for name in columns.written if name.startswith("score_")]:
        return {"scores": pd.DataFrame({name.removeprefix("score_"): columns.numbers(name) for name in names})}
    if wanted.default is wanted.empty:
        raise Unscorable(NO_SCORES)
    return {}


def _plugin_resampler(scorer: Scorer, columns: Columns) -> Callable[[NDArray[np.intp]], float]:
    given, scores = _plugin_columns(columns), _plugin_scores(scorer, columns)

    def on(rows: NDArray[np.intp]) -> float:
        def take(column: Any) -> Any:
            return None if column is None else column.take(rows).reset_index(drop=True)

        try:
            return _by_plugin(scorer, map(take, given), {name: take(v) for name, v in scores.items()})
        except HarnessError as error:  # a resample may lack a class that the plugin counts on
            raise Unscorable(f"{scorer.name} is not defined on these rows: {error}") from None

    return on
