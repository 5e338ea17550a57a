"""95% intervals: for a metric over its rows, and for a difference over seeds. SciPy is loaded only for the latter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev, variance
from typing import TYPE_CHECKING

from harness.claims import within_rounding

if TYPE_CHECKING:
    from harness.records.receipt import Metric
    from harness.stats.result_rows import ResultRows

Bounds = tuple[float, float]

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
LEVEL = 0.05  # of a test: a smaller p is beyond noise
FEWEST_FOR_NOISE = 3  # seeds: the spread of two values says next to nothing


def wilson(successes: float, n: int) -> Bounds:
    """Wilson's score interval. It is written out because the smallest run must not pay for importing SciPy."""
    if not 0 <= successes <= n or n < 1:
        raise ValueError(f"{successes} of {n} is not a proportion")
    centre = (successes + Z * Z / 2) / (n + Z * Z)
    half = Z * math.sqrt(successes * (n - successes) / n + Z * Z / 4) / (n + Z * Z)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == n else centre + half


def of_proportion(metric: Metric, scale: float) -> tuple[Bounds, str] | None:
    """Return Wilson's interval and its name, if the value is a whole number of rows out of n, times the scale."""
    if metric.n < 1 or not 0 <= metric.value <= scale:
        return None
    right = metric.value / scale * metric.n
    single_precision = 2e-6 * scale
    if not within_rounding(max(abs(round(right) - right) * scale / metric.n - single_precision, 0), 0, metric.digits):
        return None
    low, high = wilson(right, metric.n)
    return (low * scale, high * scale), "Wilson"


def over_rows(metric: Metric, rows: ResultRows) -> tuple[Bounds, str] | None:
    """Return the bounds and the name of the method, from the rows that give the value."""
    from harness.stats.bootstrap import bootstrap
    from harness.stats.result_rows import computed_alike

    groups = rows.groups
    if metric.n not in (len(rows), len(set(groups or ()))):
        return None
    try:
        (rows,) = computed_alike([(rows, metric)])
        # Rows of one patient tend to be right or wrong together, so Wilson's interval would be too narrow for them.
        scale = None if groups else rows.proportion_scale
        exact = of_proportion(metric, scale) if scale else None
        if exact:
            return exact
        found = bootstrap(rows.statistic(), len(rows), groups)
    except Exception:  # a plugin's scorer may raise anything, and `recompute` is the one to report that
        return None
    if found is None or rows.scorer is None:
        return found
    (low, high), method = found
    family, scale = rows.scorer.family, rows.scorer.scale
    return (max(low, family.low * scale), min(high, family.high * scale)), method


@dataclass(frozen=True)
class SeedDifference:
    interval: Bounds  # 95%, of the later mean minus the earlier
    p: float  # two-sided
    method: str


def seed_difference(
    before: Sequence[float], after: Sequence[float], *, paired: bool, rounding: float = 0, unit: str = "seeds"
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
        method = f"Welch's t over {len(before)} and {len(after)} {unit}"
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
