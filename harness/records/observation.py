"""A metric as it was found in output or in a results file, before any check has looked at it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANT = 12  # beyond this many digits a float holds only the noise of the machine that computed it


@dataclass(frozen=True)
class Observation:
    value: float
    digits: int  # decimal places of `value` as written: 0.90 has 2, 95.6% has 3, 1.2e3 has -2; see `exact_digits`
    n: int | None = None
    where: str = ""  # "output line 3: accuracy=0.8 n=120", or "out/metrics.json: eval_accuracy"
    total: int | None = None  # the whole task's size, where a results file says that n is only part of it
    partial: str = ""  # and why: "the run had a limit", "3 samples raised errors"
    n_from: str = "printed"
    evidence: tuple[str, ...] = ("printed",)  # what its source alone has shown
    call: int | None = None  # the recorded call that returned it
    untraced: str = ""  # why that call's rows could not be traced to the data
    # The positions in the data of the rows that its model was fitted on, where they were traced.
    fitted: tuple[int, ...] | None = field(default=None, compare=False, repr=False)
    # The predictions behind it, where its source has them: text, with the columns of a predictions file.
    rows: pd.DataFrame | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Unread:
    """Why no value could be read. The fields are those of an objection."""

    message: str
    help: str = ""
    where: str = ""
    notes: list[str] = field(default_factory=list)
    declare: str = ""


@dataclass(frozen=True)
class Evidence:
    """A word that a check has earned for one result. A check yields it, as it yields an objection."""

    key: str
    word: str
    exact: float | None = None  # the unrounded value, which then stands for the printed one


def exact_digits(value: float) -> int:
    """The decimal places that count for a value that nobody rounded, such as 109/114."""
    return SIGNIFICANT - (math.floor(math.log10(abs(value))) + 1 if value and math.isfinite(value) else 0)


def within_rounding(a: float, b: float, digits: int) -> bool:
    """Could one value be the other, rounded to this many decimal places?"""
    return abs(a - b) <= 0.5 * 10.0**-digits + 10.0**-SIGNIFICANT * max(abs(a), abs(b))


def as_written(value: float, digits: int) -> str:
    """With the decimals that it was written with, up to six."""
    return f"{value:.{min(max(digits, 0), 6)}f}"
