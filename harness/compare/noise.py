"""`tolerance: noise` without seeds: could the sampling of a model's replies explain a change?"""

from __future__ import annotations

from dataclasses import dataclass
from math import hypot
from typing import TYPE_CHECKING

from harness.records.receipt import Metric

if TYPE_CHECKING:
    from harness.stats.paired import PairedTest

LEVEL = 0.05


@dataclass(frozen=True)
class RowNoise:
    explains: bool
    tolerance: str  # in words


def over_rows(new: Metric, old: Metric, paired: PairedTest | None) -> RowNoise | None:
    """The paired test decides. Without the rows, Newcombe's interval is built from those of the two values."""
    if paired:
        return RowNoise(paired.p >= LEVEL, f"p={paired.p:.2g} by the {paired.method}")
    if not (new.interval and old.interval):
        return None
    facing = new.interval[new.value < old.value] - new.value, old.interval[new.value >= old.value] - old.value
    margin = hypot(*facing)
    return RowNoise(abs(new.value - old.value) <= margin, f"the noise of {old.n:,} unpaired rows is ±{margin:.2g}")
