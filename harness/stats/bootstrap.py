"""A seeded percentile bootstrap, over rows or whole groups, whose cost does not grow with the data."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.scoring import Unscorable

Positions = NDArray[np.intp]
Statistic = Callable[[Positions], float]

RESAMPLES = 1000
MOST_ROWS = 20_000  # in one resample
FEWEST_UNITS = 10  # of rows or groups: below this a percentile interval covers far less than it claims
FEWEST_RESAMPLES = 200
SECONDS = 10  # only a slow plugin's scorer comes near this


@dataclass(frozen=True)
class Resampled:
    """A statistic's values over resamples of its units, which are rows or whole groups."""

    values: NDArray[np.float64]
    units: int
    size: int  # the units in one resample

    @property
    def scale(self) -> float:
        """A spread shrinks with the root of the sample's size, which is how the m-out-of-n bootstrap works."""
        return math.sqrt(self.size / self.units)

    @property
    def standard_error(self) -> float:
        return float(self.values.std(ddof=1)) * self.scale * math.sqrt(self.units / (self.units - 1))


def resample(statistic: Statistic, n: int, groups: Sequence[str] | None = None) -> Resampled | None:
    """Draw resamples. Returns None for too few units, a statistic that is often undefined, or a very slow one."""
    units, rows_of = (n, lambda drawn: drawn) if groups is None else _members(groups)
    if units < FEWEST_UNITS:
        return None
    size = min(units, max(FEWEST_UNITS, units * MOST_ROWS // n))
    random, deadline = np.random.default_rng(0), time.monotonic() + SECONDS
    drawn: list[float] = []
    while len(drawn) < RESAMPLES and time.monotonic() < deadline:
        drawn.append(measure(statistic, rows_of(random.integers(units, size=size))))
    values = np.array([value for value in drawn if math.isfinite(value)])
    # A resample may lack a class. If many do, the others are no fair sample.
    return Resampled(values, units, size) if len(values) >= max(FEWEST_RESAMPLES, 0.9 * len(drawn)) else None


def bootstrap(
    statistic: Statistic, n: int, groups: Sequence[str] | None = None
) -> tuple[tuple[float, float], str] | None:
    """Returns 95% bounds and the method's name, or None if resampling says nothing about this statistic."""
    found = resample(statistic, n, groups)
    if found is None:
        return None
    low, middle, high = map(float, np.quantile(found.values, [0.025, 0.5, 0.975]))
    if math.isclose(low, high):  # a perfect score is not known without error
        return None
    noun = "rows" if groups is None else "groups"
    if found.size == found.units:
        return (low, high), f"bootstrap over {found.units:,} {noun}"
    value = statistic(np.arange(n))
    bounds = value + (low - middle) * found.scale, value + (high - middle) * found.scale
    return bounds, f"bootstrap of {found.size:,} out of {found.units:,} {noun}, rescaled"


def measure(statistic: Statistic, rows: Positions) -> float:
    """NaN where the metric is not defined on these rows."""
    try:
        return statistic(rows)
    except Unscorable:
        return math.nan


def _members(groups: Sequence[str]) -> tuple[int, Callable[[Positions], Positions]]:
    """The number of groups, and a function from group numbers to all their rows."""
    codes, _ = pd.factorize(pd.Series(groups))
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = np.cumsum(sizes)

    def rows_of(drawn: Positions) -> Positions:
        shifts = np.repeat(ends[drawn] - np.cumsum(sizes[drawn]), sizes[drawn])
        rows: Positions = order[np.arange(len(shifts)) + shifts]
        return rows

    return len(sizes), rows_of
