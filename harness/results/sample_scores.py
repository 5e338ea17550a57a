"""The scores that a command gave to the samples behind one result, gathered by id."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.claims import within_rounding
from harness.errors import ReadError
from harness.text import count, some

_NOISE = 2e-6  # of a mean in single precision


@dataclass(frozen=True, eq=False)
class SampleScores:
    source: str  # the files that they were read from
    column: str
    by_id: pd.Series[float]  # each id's contribution, so that the result is their mean
    problems: list[str]  # the ids that lack a score, or have too many
    per_id: int = 1
    k: int = 0  # of pass@k
    by_default: bool = False  # nothing but the lack of a column of its own name ties the metric to this one

    @classmethod
    def of(
        cls, source: str, column: str, scores: pd.Series[float], per_id: int = 1, k: int = 0, by_default: bool = False
    ) -> SampleScores:
        """`scores` has an entry for each sample, under its id. NaN is a missing score."""
        scores = scores.where(np.isfinite(scores))
        ids = scores.groupby(level=0, sort=False)
        sizes, by_id, problems = ids.size(), ids.mean(), []
        if scores.empty:
            problems.append("it has no samples")
        if len(unscored := scores.index[scores.isna()].unique()):
            problems.append(f"ids with a sample whose `{column}` is missing ({len(unscored)}): {some(unscored)}")
        if len(odd := sizes[sizes != per_id]):
            listed = some(f"{name} has {size}" for name, size in odd.items())
            problems.append(f"ids that do not have {count(per_id, 'sample')} ({len(odd)}): {listed}")
        if k > per_id:
            raise ReadError(f"pass@{k} takes {k} samples for each id, and `per_id` is {per_id}")
        if k and not scores.dropna().isin([0, 1]).all():
            raise ReadError(f"pass@{k} takes passes and failures", help=f"write `{column}` as 1 or 0, or true or false")
        if k and not problems:
            by_id = ids.sum().map(lambda passed: pass_at_k(per_id, int(passed), k))
        return cls(source, column, by_id, problems, per_id, k, by_default)

    @property
    def mean(self) -> float:
        return float(self.by_id.mean())

    def scale_for(self, value: float, digits: int) -> int | None:
        """1 if the reported value is their mean, 100 if it is that as a percentage, and otherwise None."""
        shares = value > 1 and self.by_id.between(0, 1).all()
        exact = (scale := 100 if shares else 1) * self.mean
        noise = _NOISE * max(abs(exact), scale * self.by_id.abs().mean())
        nearest = min(max(value, exact - noise), exact + noise)
        return scale if within_rounding(nearest, value, digits) else None


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The chance that some of k samples passes, when they are drawn from these without replacement."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)
