"""List the figures that receipts give, now and formerly: each result's value, n, sd, interval and difference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from harness.records.key import Key, brackets
from harness.records.receipt import Improvement, Metric, Receipt, key_of
from harness.stats.intervals import seed_difference

Kind = Literal["value", "n", "spread", "difference"]
# Each part of a result: which kind of number it is, and what it is called.
PARTS: dict[str, tuple[Kind, str]] = {
    "value": ("value", "{}"),
    "n": ("n", "n of {}"),
    "sd": ("spread", "sd of {}"),
    "low": ("spread", "lower bound of {}"),
    "high": ("spread", "upper bound of {}"),
    "margin": ("spread", "half the interval of {}"),
    "unpatched": ("value", "{} before the search"),
    "difference": ("difference", "difference in {}"),
    "difference-low": ("spread", "lower bound of the difference in {}"),
    "difference-high": ("spread", "upper bound of the difference in {}"),
    "difference-margin": ("spread", "half the interval of the difference in {}"),
}


@dataclass(frozen=True, eq=False)
class Figure:
    """One number that a paper may quote."""

    receipt: Receipt  # the stored one
    key: Key
    part: str
    baseline: Receipt | None = None  # of a difference
    value: float | None = None  # None if no stored receipt gives it any more
    former: list[float] = field(default_factory=list)

    @property
    def kind(self) -> Kind:
        return PARTS[self.part][0]

    @property
    def is_percentage(self) -> bool:
        """Whether its result may have been printed as a percentage without the sign."""
        metric = self.receipt.metrics.get(self.key)
        return metric is not None and 1 < abs(metric.value) <= 100

    @cached_property
    def cells(self) -> frozenset[str]:
        """The cells whose receipts it rests on."""
        return frozenset(receipt.cell for receipt in (self.receipt, self.baseline) if receipt)

    def name(self, with_experiment: bool) -> str:
        result = f"{self.key} of {self.receipt.cell}" if with_experiment else self.key + brackets(self.receipt.settings)
        return PARTS[self.part][1].format(result) + (f" from {self.baseline.cell}" if self.baseline else "")


def figures_of(receipt: Receipt, baseline: Receipt | None) -> Iterator[Figure]:
    """Yield the figures of a stored receipt, with its differences from its baseline's."""
    seen: dict[tuple[Key, str, bool], list[float]] = {}
    ends = sorted({each.until for side in (receipt, baseline) if side for each in side.replaced}, reverse=True)
    present: dict[tuple[Key, str, bool], float] = {}
    for end, (metrics, search), (theirs, _) in zip(
        ["", *ends], _history(receipt, ends), _history(baseline, ends), strict=True
    ):
        for place, value in _values(receipt, metrics, search, baseline, theirs):
            seen.setdefault(place, []).append(value)
            present |= {} if end else {place: value}
    for place, values in seen.items():
        key, part, is_against_baseline = place
        former = [value for value in dict.fromkeys(values) if value != present.get(place)]
        yield Figure(receipt, key, part, baseline if is_against_baseline else None, present.get(place), former)


def _history(receipt: Receipt | None, ends: list[str]) -> Iterator[tuple[dict[str, Metric], Improvement | None]]:
    """Yield what a receipt holds, and then what it held until each of these runs was stored, going back in time."""
    metrics, search = (receipt.metrics, receipt.improvement) if receipt else ({}, None)
    replaced = {each.until: each for each in receipt.replaced} if receipt else {}
    yield metrics, search
    for end in ends:
        if end in replaced:
            metrics, search = metrics | replaced[end].metrics, replaced[end].improvement
        yield metrics, search


def _values(
    receipt: Receipt,
    metrics: Mapping[str, Metric],
    search: Improvement | None,
    baseline: Receipt | None,
    theirs: Mapping[str, Metric],
) -> Iterator[tuple[tuple[Key, str, bool], float]]:
    for name, metric in metrics.items():
        key = key_of(name, metric)
        own = {"value": metric.value, "n": metric.n or None, "sd": metric.sd, **_interval("", metric.interval)}
        if search and search.metric == name:
            own |= {"unpatched": search.baseline, "difference": search.difference}
            own |= _interval("difference-", search.interval)
        yield from (((key, part, False), value) for part, value in own.items() if value is not None)
        if baseline and name in theirs:
            paired = receipt.declaration.get("seeds") == baseline.declaration.get("seeds")
            paired = paired and len(metric.values) == len(theirs[name].values)
            seeds = seed_difference(theirs[name].values, metric.values, paired=paired)
            apart = {"difference": metric.value - theirs[name].value}
            apart |= _interval("difference-", seeds.interval if seeds else None)
            yield from (((key, part, True), value) for part, value in apart.items())


def _interval(prefix: str, bounds: tuple[float, float] | None) -> dict[str, float]:
    if bounds is None:
        return {}
    return {f"{prefix}low": bounds[0], f"{prefix}high": bounds[1], f"{prefix}margin": (bounds[1] - bounds[0]) / 2}
