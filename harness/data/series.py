"""Which columns of a table are dates, and whether a split keeps to their order."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.times import known_times, read_times, time_steps
from harness.declaration.metric_names import words

Steps = NDArray[np.intp]  # each row's rank among the distinct times, or -1

_NAMES = frozenset({"date", "datetime", "time", "timestamp", "year", "month", "week", "day", "period"})
_FIRST = 5  # cells that a column is judged by before all of it is read
_FEWEST = 8  # distinct times


def time_columns(frame: pd.DataFrame, but: str | None = None) -> Iterator[tuple[str, Steps]]:
    """Yield each column of dates, and then each of numbers that is called a time, with its rows' steps."""
    numbers = []
    for name in frame.columns[:200]:
        first = known_times(frame[name][: 10 * _FIRST])[:_FIRST]
        readings = read_times(first) if name != but and len(first) and first.str.contains(r"\d").all() else {}
        if "numbers" in readings:
            numbers += [name] if _NAMES.intersection(words(name)) else []
        elif readings:
            yield from _with_steps(frame, name)
    for name in numbers:
        yield from _with_steps(frame, name)


def _with_steps(frame: pd.DataFrame, name: str) -> Iterator[tuple[str, Steps]]:
    steps = time_steps(frame[name])
    if steps is not None and steps.max() + 1 >= _FEWEST:
        yield name, steps


def follows(later: Steps, earlier: Steps) -> bool:
    """Is none of the later rows before one of the earlier? The two sides may share the time at which they meet."""
    later, earlier = later[later >= 0], earlier[earlier >= 0]
    return bool(len(later) and len(earlier) and later.min() >= earlier.max() and later.max() > earlier.max())
