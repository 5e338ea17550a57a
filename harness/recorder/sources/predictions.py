"""Predictions: which call made those that a metric is given, and which labels the script has at hand for them."""

from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.calls import Call, variables
from .digests import digest_cells, is_function_of, key_of
from .tables import ByIdentity, ScriptVector, vector

FEWEST = 12  # rows: fewer could follow a prediction by chance
_MOST_KEPT = 1 << 22  # cells
_MOST_LOOKS = 8  # for labels, by one line with one model
_MOST_LABELS = 5  # vectors that are saved for one prediction

labels: set[str] = set()  # the keys of vectors that are known to be labels
networks: list[Callable[[Any, bool], str | None]] = []  # each finds the pass of a network that gave some predictions
_objects = ByIdentity()  # tells apart two models that predict the same
_contents: dict[str, str] = {}
_recent: deque[tuple[str, Any]] = deque(maxlen=4)
_looks: Counter[tuple[str, str | None]] = Counter()


def remember(result: Any, found: ScriptVector | None, event: str) -> None:
    if found:
        columns = [key_of(digest_cells(found.cells[:, [at]])) for at in range(found.width)] if found.width > 1 else []
        _contents.update(dict.fromkeys([found.key, *columns], event))
        _objects.set(result, (event, found.key))
        if found.cells.size <= _MOST_KEPT:
            _recent.append((event, found.values.astype(np.float32)))


def labels_at_hand(call: Call, count: int, fit: str | None, column: Any, classes: Any) -> list[str]:
    """Save the script's variables that could be the labels of `count` predicted rows, or of a table that holds them.

    A script that scores by hand, as `(predicted == y).mean()` does, passes its labels to no watched call. `column` is
    the name of the labels that the model was fitted on, and `classes` are its classes if it has any.
    """
    line = (call.site or {})["path"]
    _looks[line, fit] += 1
    if _looks[line, fit] > _MOST_LOOKS:
        return []
    columns = [(value, _as_labels(value, column, classes, count)) for value in variables(call.frames)]
    saved: dict[str, None] = {}
    for value, data in sorted((pair for pair in columns if pair[1] is not None), key=lambda pair: len(pair[1])):
        found = vector(data) if len(saved) < _MOST_LABELS else None
        if found and not is_prediction(value, found):
            saved[found.write()] = None
    return list(saved)


def _as_labels(value: Any, column: Any, classes: Any, fewest: int) -> Any:
    """The labels that a variable may hold: itself, or a frame's column of the right name."""
    if not (isinstance(value, (np.ndarray, list)) or type(value).__module__.startswith("pandas")):
        return None
    if hasattr(type(value), "columns") and column is not None and column in value.columns:
        value = value[column]
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    if not shape or shape[0] < fewest or shape[1:] not in ((), (1,)):
        return None
    first = value[:50] if isinstance(value, list) else np.asarray(getattr(value, "iloc", value)[:50]).ravel().tolist()
    if not all(isinstance(each, (int, float, str, np.generic)) for each in first):
        return None
    if classes is None:
        return None if any(isinstance(each, str) for each in first) else value
    return value if set(first) <= set(np.ravel(classes).tolist()) else None


def same_as(data: Any, found: ScriptVector) -> str | None:
    """The call that returned this very object, or else the latest that returned these values."""
    event, key = _objects.get(data) or (None, None)
    return str(event) if key == found.key else _contents.get(found.key)


def is_prediction(data: Any, found: ScriptVector) -> bool:
    """A perfect model predicts the labels themselves, which stay labels."""
    return bool(_objects.get(data)) or (found.key in _contents and found.key not in labels)


def network_behind(found: ScriptVector, exactly: bool = False) -> str | None:
    return next(filter(None, (find(found.values, exactly) for find in networks)), None)


def derived_from(found: ScriptVector) -> str | None:
    """A recent call whose result gives these values by a threshold, a rising function, `argmax` or a renaming."""
    if found.width > 1 or found.count < FEWEST or (found.values == found.values[0]).all():
        return None
    values = found.values[:, 0]
    for event, result in reversed(_recent):
        chances = result[:, -1] if result.shape[1] <= 2 else None
        if len(result) == found.count and (renames(guesses(result), values) or follows(values, chances)):
            return str(event)
    return None


def guesses(outputs: Any) -> Any:
    """One number a row: the likeliest class, or the only output."""
    if outputs is None or outputs.ndim == 1:
        return outputs
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs.argmax(axis=1)


def renames(old: Any, new: Any) -> bool:
    """Are the new values a few classes' other names?"""
    return 4 * len(np.unique(old)) <= len(old) and bool(is_function_of(new, old))


def follows(predicted: Any, own: Any) -> bool:
    """Are these predictions a model's own classes, or its own scores through a rising function such as a threshold?"""
    if own is None or predicted is None or predicted.shape != own.shape:
        return False
    if own.dtype.kind != "f":
        return bool((predicted == own).all())
    order = np.lexsort((predicted, own))
    steps, rounding = np.diff(predicted[order].astype(float)), 1e-6 * np.abs(predicted).max()
    return bool((steps >= -rounding).all() and (steps[np.diff(own[order]) == 0] <= 10 * rounding).all())
