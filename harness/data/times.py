"""Columns of times: how they are read, which columns hold them, and whether a split keeps to their order."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from harness.declaration.metric_names import words

Steps = NDArray[np.intp]  # each row's rank among the distinct times, or -1

_NAMES = frozenset({"date", "datetime", "time", "timestamp", "year", "month", "week", "day", "period"})
_FIRST = 5  # cells that a column is judged by before all of it is read
_FEWEST = 8  # distinct times
_TRIED = 20  # cells from which a format is guessed


def known_times(cells: pd.Series[str]) -> pd.Series[str]:
    """Return the cells that are not missing, trimmed."""
    cells = cells.str.strip()
    return cells[~cells.isin(["", "NA", "NaT", "NaN", "nan"])]


def read_times(cells: pd.Series[str]) -> dict[str, pd.Series[float]]:
    """Return every reading that fits all the cells, by its format: `01/02/2024` has two, and `soon` has none."""
    with suppress(ValueError):
        return {"numbers": pd.to_numeric(cells)}
    with suppress(ValueError):
        return {"ISO 8601": _parse(cells, "ISO8601")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a cell does not fit the order that was asked for
        guesses = [guess_datetime_format(cell, dayfirst=first) for cell in cells[:_TRIED] for first in (False, True)]
    # pandas guesses no format with a year of two digits, which is what a spreadsheet writes.
    short = [mark.join(order) for mark in "/.-" for order in (("%m", "%d", "%y"), ("%d", "%m", "%y"))]
    readings = {}
    for form in dict.fromkeys([*guesses, *short]):
        if form and not form.startswith(("%Y/%d", "%Y-%d", "%Y.%d")):  # nobody writes year, day, month
            with suppress(ValueError):
                readings[form] = _parse(cells, form)
    return readings


def time_steps(cells: pd.Series[str]) -> Steps | None:
    """Return each row's rank among the distinct times, or -1 if it has none. None says that there is no one order."""
    known = known_times(cells)
    readings = read_times(known).values() if len(known) else []
    ranks = [times.rank(method="dense") - 1 for times in readings]
    if not ranks or not all(other.equals(ranks[0]) for other in ranks):
        return None
    return np.asarray(ranks[0].reindex(cells.index).fillna(-1), np.intp)


def _parse(cells: pd.Series[str], form: str) -> pd.Series[float]:
    times = pd.to_datetime(cells, format=form, utc=True)
    return (times - times.min()).dt.total_seconds()


def time_columns(frame: pd.DataFrame, but: str | None = None) -> Iterator[tuple[str, Steps]]:
    """Yield each column of dates, and then each of numbers that is called a time, with its rows' steps."""
    dates, numbers = [], []
    for name in frame.columns[:200]:
        first = known_times(frame[name][: 10 * _FIRST])[:_FIRST]
        readings = read_times(first) if name != but and len(first) and first.str.contains(r"\d").all() else {}
        if readings and "numbers" not in readings:
            dates.append(name)
        elif readings and _NAMES.intersection(words(name)):
            numbers.append(name)
    for name in dates + numbers:
        steps = time_steps(frame[name])
        if steps is not None and steps.max() + 1 >= _FEWEST:
            yield name, steps


def follows(later: Steps, earlier: Steps) -> bool:
    """Is none of the later rows before one of the earlier? The two sides may share the time at which they meet."""
    later, earlier = later[later >= 0], earlier[earlier >= 0]
    return bool(len(later) and len(earlier) and later.min() >= earlier.max() and later.max() > earlier.max())
