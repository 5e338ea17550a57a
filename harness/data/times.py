"""A column of times, as numbers that sort alike."""

import warnings
from contextlib import suppress

import pandas as pd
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


def _parse(cells: "pd.Series[str]", form: str) -> "pd.Series[float]":
    times = pd.to_datetime(cells, format=form, utc=True)
    return (times - times.min()).dt.total_seconds()
