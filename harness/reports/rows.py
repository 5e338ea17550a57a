"""One checked result, in the words that every report uses for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from harness.records.receipt import Comparison, Metric, Receipt, key_of
from harness.reports import wording

if TYPE_CHECKING:
    from harness.compare.pairing import Change

_N_FROM = {"predictions": "counted", "recorded": "recorded", "samples": "samples", "requests": "asked"}


@dataclass(frozen=True)
class RowView:
    key: str
    metric: Metric  # over several runs, its `values` are theirs
    value: str
    over: str = ""  # what a mean and its sd are over: "5 seeds" or "3 runs"
    standing: str = ""  # against the stored receipt and `expect`
    tolerance: str = ""
    could_hide: float | None = None
    differs: bool = False
    allowed: tuple[str, ...] = ()  # the rules of `lineage` or `calls` that it breaks, with the person's leave
    against_baseline: Change | None = None

    @property
    def name(self) -> str:
        """The metric's name, without the dimensions."""
        return key_of(self.key, self.metric).metric

    @property
    def n(self) -> str:
        """With where it came from, unless it was printed."""
        origin = _N_FROM.get(self.metric.n_from)
        unit = " targets" * (self.metric.n_counts == "targets")
        return f"{self.metric.n}{unit}{f' ({origin})' if origin else ''}" if self.metric.n else "not printed"

    @property
    def warning(self) -> str:
        return wording.allowed(self.allowed)

    @property
    def value_and_warning(self) -> str:
        return f"{self.value} ({self.warning})" if self.allowed else self.value

    @property
    def interval(self) -> str:
        return wording.bounds(self.metric.interval)

    @property
    def gain(self) -> str:
        """The difference from the baseline, with its interval over seeds or its p."""
        found = self.against_baseline
        if found is None:
            return ""
        text = wording.change(found.difference, found.interval)
        return f"{text}, {wording.chance(found.test.p)}" if found.test and not found.interval else text

    @property
    def comparison(self) -> str:
        return "; ".join(filter(None, [self.standing, self.gain and f"vs baseline {self.gain}"]))


def rows_of(runs: Sequence[Receipt], changes: Sequence[Change] = ()) -> list[RowView]:
    """A row for each key. A number that failed its checks is no result, so it is in none."""
    from_baseline = {change.metric: change for change in changes}
    by_key: dict[str, list[RowView]] = {}
    for run in runs:
        moved = {(found.metric, str(found.against)) for found in (run.comparison or Comparison()).differences}
        for key in run.metrics if run.checked else ():
            by_key.setdefault(key, []).append(_of_run(run, key, moved, from_baseline.get(key)))
    return [rows[0] if len(rows) == 1 else _over_runs(rows) for rows in by_key.values()]


def allowed_rules(run: Receipt, key: str) -> tuple[str, ...]:
    """The rules that would have failed this result, had the run's declaration not allowed them."""
    declared = (run.declaration.get("checks", {}).get(check) for check in ("lineage", "calls"))
    allowed = [rule for options in declared if isinstance(options, dict) for rule in options.get("allow") or ()]
    warnings = (finding for finding in run.warnings if key in finding.results)
    return tuple(dict.fromkeys(finding.rule for finding in warnings if finding.rule in allowed))


def _of_run(run: Receipt, key: str, moved: set[tuple[str, str]], change: Change | None) -> RowView:
    """Only the run's own comparison is read, so a later `accept` or `expect` cannot change what is said of it."""
    metric, found = run.metrics[key], run.comparison or Comparison()
    stored, expected = found.against_stored.get(key), found.against_expect.get(key)
    left_stored = bool({(key, "stored"), ("", "stored")} & moved)
    missed = (key, "expect") in moved
    apart = next((each for each in (stored, expected) if each and not each.matches), None)
    standing = [_against_stored(run, key, left_stored), _against_expect(run, key, missed)]
    return RowView(
        key,
        metric,
        value=apart.shown[0] if apart and metric.sd is None else wording.value(metric),
        over=f"{len(metric.values)} seeds" if metric.sd is not None else "",
        standing=", ".join(filter(None, standing)),
        tolerance="; ".join(dict.fromkeys(each.tolerance for each in (stored, expected) if each)),
        could_hide=stored.could_hide if stored and stored.matches else None,
        differs=missed or (left_stored and not run.stored),
        allowed=allowed_rules(run, key),
        against_baseline=change,
    )


def _against_stored(run: Receipt, key: str, moved: bool) -> str:
    found = run.comparison
    if found is None:
        return ""
    if key not in found.values:
        return "new" if found.stored else "first receipt" if run.stored else "nothing stored"
    compared = found.against_stored.get(key)  # a receipt of the first release has only `values`
    if not moved and (compared is None or compared.shown[0] == compared.shown[1]):
        return "= stored receipt"
    sign = "≈ stored" if not moved else "accepted, was" if run.stored else "≠ stored"
    if compared is None:
        return f"{sign} {wording.number(found.values[key])}"
    if compared.shown[0] == compared.shown[1]:
        return f"{sign} {compared.shown[1]} (the same value)"
    difference = run.metrics[key].value - compared.reference
    by = wording.change(difference, compared.interval) if compared.interval else compared.change
    return f"{sign} {compared.shown[1]} ({by})"


def _against_expect(run: Receipt, key: str, missed: bool) -> str:
    if run.comparison is None:
        return ""
    compared = run.comparison.against_expect.get(key)
    if compared:
        expected = compared.shown[1]
        return f"reproduced {expected}" if compared.matches else f"≠ expected {expected} ({compared.change})"
    declared = run.declaration.get("metrics", {}).get(key, {}).get("expect")  # a receipt of the first release
    return "" if declared is None else f"{'≠ expected' if missed else 'reproduced'} {declared}"


def _over_runs(rows: list[RowView]) -> RowView:
    """The mean has only the evidence that every run has."""
    first, values = rows[0], [row.metric.value for row in rows]
    evidence = [word for word in first.metric.evidence if all(word in row.metric.evidence for row in rows)]
    mean, sd = fmean(values), stdev(values)
    fields = {"value": mean, "values": values, "sd": sd, "interval": None} if sd else {}
    return RowView(
        first.key,
        first.metric.model_copy(update={"evidence": evidence, **fields}),
        value=wording.mean_and_sd(mean, sd) if sd else first.value,
        over=f"{len(rows)} runs" if sd else first.over,
        standing=_standing_of_runs(rows) if sd else first.standing,
        tolerance=(rows[-1] if sd else first).tolerance,
        could_hide=rows[-1].could_hide,
        differs=any(row.differs for row in rows),
        allowed=tuple(dict.fromkeys(rule for row in rows for rule in row.allowed)),
        against_baseline=first.against_baseline,
    )


def _standing_of_runs(rows: list[RowView]) -> str:
    differing = sum(row.differs for row in rows)
    if differing:
        return f"≠ in {differing} of {len(rows)} runs"
    return rows[0].standing if len({row.standing for row in rows}) == 1 else f"none of {len(rows)} runs differs"
