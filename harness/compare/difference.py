"""How far one result lies from another, and whether noise could explain that.

Each measure of the noise is computed only when it is asked for, so a comparison of two plain values loads no
numerical library.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean
from typing import TYPE_CHECKING, Literal

from harness.claims import exact_digits, within_rounding
from harness.errors import Inconclusive, Skipped, Undecided
from harness.records.receipt import Metric, Receipt
from harness.stats.intervals import Bounds, SeedDifference, seed_difference
from harness.text import some

if TYPE_CHECKING:
    from harness.stats.paired import PairedTest
    from harness.stats.result_rows import ResultRows


@dataclass(frozen=True)
class Side:
    """One result of one run. Each sequence has an item for each seed, or a single one."""

    metrics: Sequence[Metric]
    seeds: Sequence[int | None] = ()
    rows: Callable[[], Sequence[ResultRows]] | None = None  # raises Undecided, with the reason why there are none
    unit: str = "seeds"  # or "runs", where the items are repeated runs

    @classmethod
    def of(cls, run: Receipt, key: str, rows: Callable[[], Sequence[ResultRows]] | None = None) -> Side:
        metric = run.metrics[key]
        by_seed = [metric.model_copy(update={"value": value}) for value in metric.values]
        return cls(by_seed or [metric], run.declaration.get("seeds") or (), rows)

    @property
    def values(self) -> list[float]:
        return [metric.value for metric in self.metrics]

    @property
    def sizes(self) -> list[int]:
        return sorted({metric.n for metric in self.metrics})


def difference(before: Side, after: Side) -> Difference:
    """Compare two results. The stored receipt, a baseline and a search are all compared by this."""
    baseline, value = mean(before.values), mean(after.values)
    same = within_rounding(value, baseline, exact_digits(baseline or value))
    return Difference(before, after, baseline, value, 0.0 if same else value - baseline)


@dataclass(frozen=True)
class Difference:
    before: Side
    after: Side
    baseline: float
    value: float
    difference: float  # value - baseline, without the noise of the subtraction

    @cached_property
    def over_seeds(self) -> SeedDifference | None:
        """Student's t, paired if both sides have the same seeds. It is None where the seeds show no noise."""
        before, after = self.before, self.after
        by_seed = dict(zip(before.seeds, before.values, strict=False))
        paired = by_seed.keys() == set(after.seeds) and len(by_seed) == len(after.values)
        earlier = [by_seed[seed] for seed in after.seeds] if paired else before.values
        rounding = max(0 if is_exact(metric) else 10.0**-metric.digits for metric in (*before.metrics, *after.metrics))
        return seed_difference(earlier, after.values, paired=paired, rounding=rounding, unit=after.unit)

    def test(self) -> PairedTest:
        """Test it over the seeds if both sides have several, and otherwise row by row. Raises Undecided."""
        from harness.stats.paired import PairedTest, paired_test

        if len(self.before.metrics) == len(self.after.metrics) == 1:
            (before,), (after,) = self._rows()
            return paired_test(before, after)
        self._require_same_n()
        if len(self.before.metrics) == 1 or len(self.after.metrics) == 1:
            if self.after.unit == "runs":
                raise Inconclusive("one side is a single run; declare `seeds` for both, in place of `--repeat`")
            raise Inconclusive("only one of the runs has several `seeds`; declare them for both")
        seeds = self.over_seeds
        if seeds is None:
            raise Inconclusive("the seeds change nothing in either run")
        low, high = seeds.interval
        return PairedTest(seeds.p, seeds.method, f"95% interval [{low:+.3g}, {high:+.3g}], on these rows")

    @property
    def interval(self) -> Bounds | None:
        """The wider of the 95% intervals over rows and over seeds, which leaves out zero only if both do."""
        margin = self._margin[0]
        return None if margin is None else (self.difference - margin, self.difference + margin)

    @property
    def basis(self) -> str:
        """What `interval` is over and what the verdict is about, or why there is no interval."""
        return self._margin[1]

    def verdict(self, goal: Literal["min", "max"]) -> Literal["better", "worse", "unclear"]:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "unclear"
        return "better" if (self.difference > 0) == (goal == "max") else "worse"

    @cached_property
    def _margin(self) -> tuple[float | None, str]:
        from harness.stats.paired import row_margin

        seeds, over_seeds = self.over_seeds, f"{len(self.after.metrics)} seeds"
        seed_margin = (seeds.interval[1] - seeds.interval[0]) / 2 if seeds else 0
        try:
            margin, over_rows = row_margin(*self._rows())
        except Skipped as lacking:
            if seeds is None:
                advice = f"{lacking.reason}; or declare two or more `seeds` that change the result"
                return None, f"neither rows nor seeds measure the noise; {advice}"
            basis = f"over {over_seeds} alone, so the verdict is about these very rows and may not hold on others"
            return seed_margin, f"{basis}; for an interval over rows, {lacking.reason}"
        except Undecided as why:
            return None, f"the noise over rows cannot be measured: {why.reason}"
        if seeds is None:
            caveat = "without seeds, the verdict is about these two fitted models and not the method"
            return margin, f"over {over_rows}; {caveat}"
        return max(margin, seed_margin), f"the wider of the intervals over {over_rows} and over {over_seeds}"

    def _rows(self) -> tuple[list[ResultRows], list[ResultRows]]:
        """Return the rows of each side, all with the one meaning of the metric that gives every value."""
        from harness.stats.result_rows import computed_alike

        before, after = self.before, self.after
        self._require_same_n()
        if before.rows is None or after.rows is None:
            raise Skipped("the scored rows were not kept")
        rows = computed_alike([*zip([*before.rows(), *after.rows()], [*before.metrics, *after.metrics], strict=True)])
        return rows[: len(before.metrics)], rows[len(before.metrics) :]

    def _require_same_n(self) -> None:
        old, new = self.before.sizes, self.after.sizes
        if old != new:
            raise Inconclusive(f"the runs did not score the same rows (n was {some(old)}, and is {some(new)})")


def is_exact(metric: Metric) -> bool:
    """Did the harness compute this value itself, so that it is known beyond its printed digits?"""
    return "recomputed" in metric.evidence or "aggregated" in metric.evidence
