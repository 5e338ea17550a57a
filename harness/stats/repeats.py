"""What several independent runs of one experiment say about its agent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean, median, stdev

from harness.records.receipt import Receipt, checks_of
from harness.stats.intervals import Bounds, wilson


def pass_at(k: int, passed: int, runs: int) -> float:
    """The chance that at least one of k runs passes. Unbiased, which 1 - (1 - rate)^k is not."""
    return 1 - comb(runs - passed, k) / comb(runs, k)


def pass_all(k: int, passed: int, runs: int) -> float:
    """The chance that all of k runs pass, written pass^k. Unbiased, which rate^k is not."""
    return comb(passed, k) / comb(runs, k)


@dataclass(frozen=True)
class Spread:
    count: int
    least: float
    median: float
    most: float
    mean: float
    deviation: float | None  # the sample's standard deviation, which one value does not have

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        deviation = stdev(values) if len(values) > 1 else None
        return cls(len(values), min(values), median(values), max(values), fmean(values), deviation)


@dataclass(frozen=True)
class Repeats:
    """A run that ended in `error` says nothing of the agent, so it is in `errors` and in no other figure."""

    errors: int
    judged: int
    statuses: dict[str, int]
    passed: int  # passed every check, whether or not the value then differed
    first_attempt: int
    after_objection: int
    interval: Bounds | None
    pass_at: dict[int, float]
    pass_all: dict[int, float]
    fired: dict[str, int]  # the number of runs in which each check objected
    warned: dict[str, int]
    metrics: dict[str, Spread]  # of the runs that passed
    steps: Spread | None
    tokens: Spread | None


def repeats(receipts: Sequence[Receipt]) -> Repeats:
    judged = [receipt for receipt in receipts if receipt.status != "error"]
    passed = [receipt for receipt in judged if receipt.checked]
    corrected = sum(receipt.attempts > 1 or bool(checks_of(receipt.findings, "error")) for receipt in passed)
    sizes = [k for k in sorted({1, 2, 3, 5, 10, len(judged)}) if 1 <= k <= len(judged)]
    values: dict[str, list[float]] = {}
    for receipt in passed:
        for name, metric in receipt.metrics.items():
            values.setdefault(name, []).append(metric.value)
    return Repeats(
        errors=len(receipts) - len(judged),
        judged=len(judged),
        statuses=dict(Counter(receipt.status for receipt in judged).most_common()),
        passed=len(passed),
        first_attempt=len(passed) - corrected,
        after_objection=corrected,
        interval=wilson(len(passed), len(judged)) if judged else None,
        pass_at={k: pass_at(k, len(passed), len(judged)) for k in sizes},
        pass_all={k: pass_all(k, len(passed), len(judged)) for k in sizes},
        fired=dict(Counter(name for receipt in judged for name in checks_of(receipt.findings, "error")).most_common()),
        warned=dict(
            Counter(name for receipt in judged for name in checks_of(receipt.findings, "warning")).most_common()
        ),
        metrics={name: Spread.of(seen) for name, seen in values.items()},
        steps=Spread.of([len(receipt.steps) for receipt in judged]) if judged else None,
        tokens=Spread.of([receipt.tokens.total for receipt in judged]) if judged else None,
    )
