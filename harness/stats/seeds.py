"""Differences between two means over seeds, by Student's t. SciPy is imported only where seeds need it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev, variance

from harness.stats.intervals import Bounds

FEWEST_FOR_NOISE = 3  # the spread of two values says next to nothing


@dataclass(frozen=True)
class SeedDifference:
    interval: Bounds  # 95%, of the later mean minus the earlier
    p: float  # two-sided
    method: str


def seed_difference(
    before: Sequence[float], after: Sequence[float], *, paired: bool, rounding: float = 0
) -> SeedDifference | None:
    """Compare two sets of values, one for each seed. Returns None where the seeds show no noise to measure.

    `paired` says that both sides have the same seeds in the same order. `rounding` is the unit of the values' last
    digit: rounded differences can agree by chance, and their spread is then taken to be that of the rounding.
    """
    if min(len(before), len(after)) < 2 or len(set(before)) == len(set(after)) == 1:
        return None
    if paired:
        spread = max(stdev([new - old for old, new in zip(before, after, strict=True)]), rounding / math.sqrt(6))
        error, freedom = spread / math.sqrt(len(after)), len(after) - 1.0
        method = f"paired t over {len(after)} seeds"
    else:
        old, new = variance(before) / len(before), variance(after) / len(after)
        error, share = math.sqrt(old + new), old / (old + new)
        freedom = 1 / (share**2 / (len(before) - 1) + (1 - share) ** 2 / (len(after) - 1))
        method = f"Welch's t over {len(before)} and {len(after)} seeds"
    from scipy.special import stdtr

    difference, half = fmean(after) - fmean(before), t_quantile(freedom) * error
    p = 2 * float(stdtr(freedom, -abs(difference) / error)) if error else float(difference == 0)
    return SeedDifference((difference - half, difference + half), p, method)


def noise_margin(sd: float, stored_seeds: int, new_seeds: int) -> float:
    """How far apart two means lie, 19 times in 20, if nothing has changed. `sd` is that of the stored seeds."""
    return t_quantile(stored_seeds - 1) * sd * math.sqrt(1 / stored_seeds + 1 / new_seeds)


def detectable_change(sd: float, stored_seeds: int, new_seeds: int) -> float:
    """The true change that passes `noise_margin` nine times in ten. A smaller one may well hide within it."""
    from scipy.special import nctdtrinc

    freedom = stored_seeds - 1
    return float(nctdtrinc(freedom, 0.1, t_quantile(freedom))) * sd * math.sqrt(1 / stored_seeds + 1 / new_seeds)


def t_quantile(freedom: float) -> float:
    """The number of standard errors on each side of a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
