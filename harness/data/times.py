"""A column of times, as numbers that sort alike."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

_TRIED = 20  # cells from which a format is guessed


def known_times(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Return the cells that are not missing, trimmed."""
    cells = cells.str.strip()
    return cells[~cells.isin(["", "NA", "NaT", "NaN", "nan"])]


def read_times(cells: "pd.Series[str]") -> "dict[str, pd.Series[float]]":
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


def time_steps(cells: "pd.Series[str]") -> NDArray[np.intp] | None:
    """Return each row's rank among the distinct times, or -1 if it has none. None says that there is no one order."""
    known = known_times(cells)
    readings = read_times(known).values() if len(known) else []
    ranks = [times.rank(method="dense") - 1 for times in readings]
    if not ranks or not all(other.equals(ranks[0]) for other in ranks):
        return None
    return np.asarray(ranks[0].reindex(cells.index).fillna(-1), np.intp)


def _parse(cells: "pd.Series[str]", form: str) -> "pd.Series[float]":
    times = pd.to_datetime(cells, format=form, utc=True)
    return (times - times.min()).dt.total_seconds()
