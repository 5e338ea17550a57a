"""How an evaluation is laid out, which decides whose labels a prediction may rightly depend on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.times import read_times
from harness.scoring.columns import Texts

Codes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Design:
    """`steps`, `folds` and `queries` have an entry for every evaluated row. The default is a plain held-out split."""

    steps: Codes | None = None  # in a forecast, the rank of the row's time; -1 for a row without one
    horizon: int = 1
    folds: Texts | None = None  # in cross-validation, the fold in which the row was predicted
    every_row: bool = False  # no row was kept back for training, so the model may learn from the redrawn labels
    queries: Texts | None = None  # for a metric of rankings, the group within which the row is ranked
    subgroups: Sequence[Codes] = ()  # the positions of the rows behind each result, where those are not all
    untouched: Sequence[int] = ()  # the positions of rows that may as well be training rows, and so keep their labels

    def cuts(self) -> list[int]:
        """The steps from which a forecast's labels are redrawn: the middle one, the second, and a late one."""
        size = 0 if self.steps is None else int(self.steps.max()) + 1
        return [cut for cut in dict.fromkeys([size // 2, 1, 3 * size // 4]) if 0 < cut < size]


def time_steps(cells: pd.Series[str]) -> Codes | None:
    """Each row's rank among the distinct times, or None if the cells do not settle one order."""
    cells = cells.str.strip()
    dated = ~cells.isin(["", "NA", "NaT", "NaN", "nan"]).to_numpy()
    readings = read_times(cells[dated]).values() if dated.any() else ()
    orders = [np.unique(times.to_numpy(), return_inverse=True)[1] for times in readings]
    if not orders or any((order != orders[0]).any() for order in orders):
        return None
    steps = np.full(len(cells), -1, dtype=np.intp)
    steps[dated] = orders[0]
    return steps
