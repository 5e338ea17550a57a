"""A 95% interval for a metric, where one is justified."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from harness.claims import within_rounding

if TYPE_CHECKING:
    from harness.records.receipt import Metric
    from harness.stats.result_rows import ResultRows

Bounds = tuple[float, float]

Z = 1.959963984540054  # the normal distribution's 97.5th percentile


def wilson(successes: float, n: int) -> Bounds:
    """Wilson's score interval. It is written out because the smallest run must not pay for importing SciPy."""
    if not 0 <= successes <= n or n < 1:
        raise ValueError(f"{successes} of {n} is not a proportion")
    centre = (successes + Z * Z / 2) / (n + Z * Z)
    half = Z * math.sqrt(successes * (n - successes) / n + Z * Z / 4) / (n + Z * Z)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == n else centre + half


def of_proportion(metric: Metric, scale: float) -> tuple[Bounds, str] | None:
    """Wilson's interval and its name, if the value is a whole number of rows out of n, times the scale."""
    if metric.n < 1 or not 0 <= metric.value <= scale:
        return None
    right = metric.value / scale * metric.n
    single_precision = 2e-6 * scale
    if not within_rounding(max(abs(round(right) - right) * scale / metric.n - single_precision, 0), 0, metric.digits):
        return None
    low, high = wilson(right, metric.n)
    return (low * scale, high * scale), "Wilson"


def over_rows(metric: Metric, rows: ResultRows) -> tuple[Bounds, str] | None:
    """The bounds and the name of the method, from the rows that give the value."""
    from harness.stats.bootstrap import bootstrap
    from harness.stats.result_rows import computed_alike

    groups = rows.groups
    if metric.n not in (len(rows), len(set(groups or ()))):
        return None
    try:
        (rows,) = computed_alike([(rows, metric)])
        # Rows of one patient tend to be right or wrong together, so Wilson's interval would be too narrow for them.
        if not groups and (scale := rows.proportion_scale) and (exact := of_proportion(metric, scale)):
            return exact
        found = bootstrap(rows.statistic(), len(rows), groups)
    except Exception:  # a plugin's scorer may raise anything, and `recompute` is the one to report that
        return None
    if found is None or rows.scorer is None:
        return found
    ((low, high), method), family, scale = found, rows.scorer.family, rows.scorer.scale
    return (max(low, family.low * scale), min(high, family.high * scale)), method
