"""Whether one submission scores better than another by more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Literal

from harness.errors import Skipped, Undecided
from harness.plugins.attempt import Attempt
from harness.records.receipt import Metric
from harness.stats.intervals import Bounds
from harness.stats.seeds import rounding_of, seed_difference
from harness.text import some


@dataclass(frozen=True)
class Gain:
    baseline: float
    value: float
    difference: float  # value - baseline
    interval: Bounds | None  # 95%, of the difference
    basis: str  # what the interval is over and what the verdict is about, or why there is none

    def verdict(self, goal: Literal["min", "max"]) -> Literal["better", "worse", "unclear"]:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "unclear"
        return "better" if (self.difference > 0) == (goal == "max") else "worse"


def difference(before: Sequence[Attempt], after: Sequence[Attempt], key: str) -> Gain:
    """Compare one result of two submissions. Each has one judged attempt for each seed.

    Rows and seeds are both noise. With both, the interval is the wider, so it leaves out zero only if each one does.
    """
    old, new = ([attempt.part(key).readable_metrics[key] for attempt in side] for side in (before, after))
    old_values, new_values = [metric.value for metric in old], [metric.value for metric in new]
    baseline, value = mean(old_values), mean(new_values)
    change = 0.0 if abs(value - baseline) <= 1e-12 * abs(baseline) else value - baseline

    def gain(margin: float | None, basis: str, declare: str = "") -> Gain:
        interval = None if margin is None else (change - margin, change + margin)
        return Gain(baseline, value, change, interval, f"{basis}; {declare}" if declare else basis)

    old_sizes, new_sizes = (sorted({metric.n for metric in side}) for side in (old, new))
    if old_sizes != new_sizes:
        return gain(None, f"they did not score the same rows: n was {some(old_sizes)}, and is {some(new_sizes)}")
    same_seeds = [attempt.record.seed for attempt in before] == [attempt.record.seed for attempt in after]
    rounding = max(map(rounding_of, (*old, *new)))
    seeds = seed_difference(old_values, new_values, paired=same_seeds, rounding=rounding)
    seed_margin, over_seeds = (seeds.interval[1] - seeds.interval[0]) / 2 if seeds else 0, f"{len(after)} seeds"
    seed_advice = "declare two or more `seeds` that change the result"
    try:
        row_margin, over_rows = _over_rows([*before, *after], [*old, *new], key, len(before))
    except Skipped as lacking:
        if seeds is None:
            return gain(None, "neither rows nor seeds measure the noise", f"{lacking.reason}; or {seed_advice}")
        basis = f"over {over_seeds} alone, so the verdict is about these very rows and may not hold on others"
        return gain(seed_margin, basis, f"for an interval over rows, {lacking.reason}")
    except Undecided as why:
        return gain(None, f"the noise over rows cannot be measured: {why.reason}")
    if seeds is None:
        basis = f"over {over_rows}; without seeds, the verdict is about these two fitted models and not the method"
        return gain(row_margin, basis)
    return gain(max(row_margin, seed_margin), f"the wider of the intervals over {over_rows} and over {over_seeds}")


def _over_rows(attempts: list[Attempt], metrics: list[Metric], key: str, earlier: int) -> tuple[float, str]:
    """The first `earlier` attempts are the baseline's."""
    from harness.compare.saved_rows import rows_behind
    from harness.stats.result_rows import computed_alike
    from harness.stats.row_difference import row_margin

    found = [(rows_behind(attempt, key, metric), metric) for attempt, metric in zip(attempts, metrics, strict=True)]
    rows = computed_alike(found)
    return row_margin(rows[:earlier], rows[earlier:])
