"""Which call of `predict` made the predictions that a metric is given?"""

from __future__ import annotations

from collections import deque

import numpy as np

from .digests import digest_cells, key_of
from .tables import ByIdentity, vector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .tables import Vector

_FEWEST = 12  # rows: fewer could follow a prediction by chance
_MOST_KEPT = 1 << 22  # cells

labels: set[str] = set()  # the keys of vectors that are known to be labels
_objects = ByIdentity()  # tells apart two models that predict the same
_contents: dict[str, str] = {}
_recent: deque[tuple[str, Any]] = deque(maxlen=4)


def remember(result: Any, event: str) -> None:
    if found := vector(result):
        columns = [key_of(digest_cells(found.cells[:, [at]])) for at in range(found.width)] if found.width > 1 else []
        _contents.update(dict.fromkeys([found.key, *columns], event))
        _objects.set(result, (event, found.key))
        if found.cells.size <= _MOST_KEPT:
            _recent.append((event, found.values.astype(np.float32)))


def same_as(data: Any, found: Vector) -> str | None:
    """The call that returned this very object, or else the latest that returned these values."""
    event, key = _objects.get(data) or (None, None)
    return str(event) if key == found.key else _contents.get(found.key)


def is_prediction(data: Any, found: Vector) -> bool:
    """A perfect model predicts the labels themselves, which stay labels."""
    return bool(_objects.get(data)) or (found.key in _contents and found.key not in labels)


def derived_from(found: Vector) -> str | None:
    """A recent call whose result gives these values by a threshold, a rising function, `argmax` or a renaming."""
    if found.width > 1 or found.count < _FEWEST or (found.values == found.values[0]).all():
        return None
    values = found.values[:, 0].astype(float)
    for event, result in reversed(_recent):
        if len(result) == found.count:
            classes = result.argmax(axis=1) if result.shape[1] > 1 else result[:, 0]
            if _renames(classes, values) or (result.shape[1] <= 2 and _rises_with(result[:, -1], values)):
                return str(event)
    return None


def _renames(old: Any, new: Any) -> bool:
    _, first, inverse = np.unique(old, return_index=True, return_inverse=True)
    return 4 * len(first) <= len(old) and bool((new == new[first[inverse]]).all())


def _rises_with(old: Any, new: Any) -> bool:
    order = np.lexsort((new, old))
    tied, steps = np.diff(old[order]) == 0, np.diff(new[order])
    return bool((steps >= 0).all() and (np.abs(steps[tied]) <= 1e-5 * np.abs(new).max()).all())
