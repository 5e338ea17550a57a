"""Is one of a model's features its label?"""

import math
from typing import Any

import numpy as np

from .digests import cells, is_function_of, part, sampled
from .tables import ScriptTable, ScriptVector

_BY_CHANCE = 1e-6  # on a handful of rows, some honest column may well agree with the labels
_MOST_TRIED = 50  # columns that agree on the sample, and are then read in full


def label_feature(rows: ScriptTable | None, labels: ScriptVector | None) -> int | None:
    """The position of a column that is the label: recoded, scaled, or as one of its indicator columns."""
    if not rows or not labels or rows.sample is None or labels.width != 1 or labels.count != rows.count:
        return None
    _, codes, sizes = np.unique(labels.cells[:, 0], return_inverse=True, return_counts=True)
    orders = math.lgamma(rows.count + 1) - sum(math.lgamma(size + 1) for size in sizes[sizes > 1].tolist())
    if orders - math.log(rows.width) < -math.log(_BY_CHANCE):
        return None
    some = sampled(rows.count)
    if 4 * len(sizes) > rows.count:  # these are targets rather than classes
        targets = labels.cells[:, 0]
        tried = np.flatnonzero(_is_target(rows.sample, targets[some], rows.width))[:_MOST_TRIED].tolist()
        return next((at for at in tried if _is_target(_column(rows, at), targets, rows.width)[0]), None)
    indicators: dict[int, int] = {}
    for at in np.flatnonzero(_follows(rows.sample, codes[some]))[:_MOST_TRIED].tolist():
        column = _column(rows, at)
        if _follows(column, codes)[0]:
            of_class = np.zeros(len(sizes), np.uint32)
            of_class[codes] = column[:, 0]
            _, first, shared_by = np.unique(of_class, return_index=True, return_counts=True)
            if len(first) == len(sizes):
                return int(at)
            if len(first) == 2 and shared_by.min() == 1:
                indicators[int(first[shared_by.argmin()])] = at
    # One indicator is an honest feature: only birds have feathers. `get_dummies` makes all, or all but one.
    return min(indicators.values()) if indicators and len(indicators) >= len(sizes) - 1 else None


def _column(rows: ScriptTable, at: int) -> Any:
    return cells(part(rows.matrix, columns=[at]))


def _follows(found: Any, codes: Any) -> Any:
    """For each column, whether it has one value for each class, and varies if the classes do."""
    return is_function_of(found, codes) & ((found != found[0]).any(axis=0) | (codes == codes[0]).all())


def _is_target(found: Any, targets: Any, width: int) -> Any:
    """A scaled copy counts only among other features: with one alone, it is a lesson in fitting a line."""
    same = (found == targets[:, None]).all(axis=0)
    x, y = found.view(np.float32).astype(float), np.ascontiguousarray(targets).view(np.float32).astype(float)
    x, y = x - x.mean(axis=0), y - y.mean()
    correlation = np.abs(y @ x) / np.sqrt((x * x).sum(axis=0) * (y @ y))
    return same | ((correlation > 1 - 1e-10) & (width > 1))
