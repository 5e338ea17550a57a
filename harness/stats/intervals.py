"""A 95% interval for a metric, where one is justified."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from harness.scoring import Scorer

Bounds = tuple[float, float]

Z = 1.959963984540054  # the normal distribution's 97.5th percentile


def wilson(successes: float, n: int) -> Bounds:
    """Wilson's score interval. It is written out because the smallest run must not pay for importing SciPy."""
    if not 0 <= successes <= n or n < 1:
        raise ValueError(f"{successes} of {n} is not a proportion")
    centre = (successes + Z * Z / 2) / (n + Z * Z)
    half = Z * math.sqrt(successes * (n - successes) / n + Z * Z / 4) / (n + Z * Z)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == n else centre + half


def interval(
    value: float,
    n: int,
    digits: int,
    scorer: Scorer | None,
    scored: Callable[[], pd.DataFrame | None],
    groups: Callable[[], Sequence[str] | None],
) -> tuple[Bounds, str] | None:
    """The bounds and the name of the method. `scored` and `groups` are called only if they are needed."""
    if scorer is None or n < 1 or not math.isfinite(value):
        return None
    members = groups()
    if members is not None and len(set(members)) == len(members):
        members = None
    # Rows of one patient tend to be right or wrong together, so Wilson's interval would be too narrow for them.
    if scorer.counts_matches and members is None:
        right = value / scorer.scale * n
        if not (0 <= right <= n and scorer.agree(round(right) / n * scorer.scale, value, digits)):
            return None
        low, high = wilson(right, n)
        return (low * scorer.scale, high * scorer.scale), "Wilson"
    rows = scored()
    if rows is None or len(rows) != n or (members is not None and len(members) != n):
        return None
    from harness.stats.bootstrap import bootstrap

    try:
        # A name may leave the average or the positive class open. If no reading of it gives the value, the
        # interval would be that of another number.
        settled = scorer.fitting(rows, value, digits)
        found = settled and bootstrap(settled.resampler(rows), n, members)
    except Exception:  # a plugin's scorer may raise anything, and `recompute` is the one to report that
        return None
    if not found:
        return None
    (low, high), method = found
    return (max(low, scorer.family.low * scorer.scale), min(high, scorer.family.high * scorer.scale)), method
