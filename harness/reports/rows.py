"""One checked result, in the words that every report uses for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from harness.records.receipt import Comparison, Metric, Receipt, key_of
from harness.reports import wording

if TYPE_CHECKING:
    from harness.compare.pairing import Baseline, Change

_N_FROM = {"predictions": "counted", "recorded": "recorded", "samples": "samples", "requests": "asked"}


@dataclass(frozen=True)
class Row:
    key: str
    metric: Metric  # over several runs, its `values` are theirs
    value: str
    n: str  # with where it came from, unless it was printed
    over: str  # what a mean and its sd are over: "5 seeds" or "3 runs"
    standing: str  # against the stored receipt and `expect`
    tolerance: str
    could_hide: float | None
    differs: bool
    allowed: tuple[str, ...]  # the rules of `lineage` or `calls` that it breaks, with the person's leave
    as_found: str  # what the project reported before an agent repaired it, if that was something else
    change: Change | None = None  # from the baseline
    baseline: str = ""  # the name of that experiment

    @property
    def name(self) -> str:
        """The metric's name, without the dimensions."""
        return key_of(self.key, self.metric).metric

    @property
    def evidence(self) -> str:
        """`printed` is the least, so it is named only where there is no more."""
        return ", ".join(word for word in self.metric.evidence if word != "printed") or ", ".join(self.metric.evidence)

    @property
    def warning(self) -> str:
        return f"warning: {', '.join(self.allowed)}" if self.allowed else ""

    @property
    def value_and_warning(self) -> str:
        return f"{self.value} ({self.warning})" if self.allowed else self.value

    @property
    def interval(self) -> str:
        return wording.bounds(self.metric.interval)

    @property
    def gain(self) -> str:
        """The difference from the baseline, with its interval over seeds or runs, or else with its p."""
        if self.change is None:
            return ""
        text = wording.change(self.change.difference, self.change.interval)
        if self.change.interval:
            return text
        text = text if self.change.difference else wording.padded(0, self.change.before)
        return f"{text}, {wording.chance(self.change.test.p)}" if self.change.test else text

    @property
    def comparison(self) -> str:
        gain, as_found = self.gain and f"vs {self.baseline} {self.gain}", self.as_found and f"as found {self.as_found}"
        return "; ".join(filter(None, [self.standing, gain, as_found]))


def rows_of(runs: Sequence[Receipt], baseline: Baseline | None = None) -> list[Row]:
    """Return a row for each key. A number that failed its checks is no result, so it is in none."""
    by_key: dict[str, list[Row]] = {}
    for run in runs:
        found = run.comparison or Comparison()
        moved = {(difference.metric, str(difference.against)) for difference in found.differences}
        for key in run.metrics if run.checked else ():
            by_key.setdefault(key, []).append(_of_run(run, key, found, moved))
    results = {key: _over_runs(rows) for key, rows in by_key.items()}
    if baseline:
        name = baseline.name.partition("[")[0]
        results |= {each.metric: replace(results[each.metric], change=each, baseline=name) for each in baseline.changes}
    return list(results.values())


def _allowed_rules(run: Receipt, key: str) -> tuple[str, ...]:
    """Return the rules that would have failed this result, had the run's declaration not allowed them."""
    declared = (run.declaration.get("checks", {}).get(check) for check in ("lineage", "calls"))
    allowed = [rule for options in declared if isinstance(options, dict) for rule in options.get("allow") or ()]
    warnings = (finding for finding in run.warnings if key in finding.results)
    return tuple(dict.fromkeys(finding.rule for finding in warnings if finding.rule in allowed))


def _of_run(run: Receipt, key: str, found: Comparison, moved: set[tuple[str, str]]) -> Row:
    """Only the run's own comparison is read, so a later `accept` or `expect` cannot change what is said of it."""
    metric, stored, expected = run.metrics[key], found.against_stored.get(key), found.against_expect.get(key)
    left_stored, missed = bool({(key, "stored"), ("", "stored")} & moved), (key, "expect") in moved
    apart = next((each for each in (stored, expected) if each and not each.matches), None)
    standing = _against_stored(run, key, found, left_stored), _against_expect(run, key, found, missed)
    return Row(
        key,
        metric,
        value=apart.shown[0] if apart and metric.sd is None else wording.value(metric),
        n=_size([metric]),
        over=f"{len(metric.values)} seeds" if metric.sd is not None else "",
        standing=", ".join(filter(None, standing)) if run.comparison else "",
        tolerance="; ".join(dict.fromkeys(each.tolerance for each in (stored, expected) if each)),
        could_hide=stored.could_hide if stored and stored.matches else None,
        differs=missed or (left_stored and not run.stored),
        allowed=_allowed_rules(run, key),
        as_found=_as_found(run, key),
    )


def _size(metrics: Sequence[Metric]) -> str:
    least, most = min(metric.n for metric in metrics), max(metric.n for metric in metrics)
    unit, origin = " targets" * (metrics[0].n_counts == "targets"), _N_FROM.get(metrics[0].n_from)
    size = str(most) if least == most else f"{least} to {most}"
    return size + unit + (f" ({origin})" if origin else "") if most else "not printed"


def _as_found(run: Receipt, key: str) -> str:
    """A search is left out, since its verdict already sets the result beside the unpatched command's."""
    before, after = run.as_found.get(key), run.metrics[key]
    if before is None or run.improvement or (not run.patch and run.command == run.declaration.get("command")):
        return ""
    if before.n not in (0, after.n):
        return f"{wording.value(before)} (n={before.n})"
    digits = min(before.digits, after.digits)
    return wording.value(before) if round(before.value, digits) != round(after.value, digits) else ""


def _against_stored(run: Receipt, key: str, found: Comparison, moved: bool) -> str:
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


def _against_expect(run: Receipt, key: str, found: Comparison, missed: bool) -> str:
    compared = found.against_expect.get(key)
    if compared:
        expected = compared.shown[1]
        return f"reproduced {expected}" if compared.matches else f"≠ expected {expected} ({compared.change})"
    declared = run.declaration.get("metrics", {}).get(key, {}).get("expect")  # a receipt of the first release
    return "" if declared is None else f"{'≠ expected' if missed else 'reproduced'} {declared}"


def _over_runs(rows: list[Row]) -> Row:
    """Return the row of the runs' mean, which has only the evidence that every run has."""
    if len(rows) == 1:
        return rows[0]
    first, values, differing = rows[0], [row.metric.value for row in rows], sum(row.differs for row in rows)
    evidence = [word for word in first.metric.evidence if all(word in row.metric.evidence for row in rows)]
    row = replace(
        first,
        metric=first.metric.model_copy(update={"evidence": evidence}),
        n=_size([row.metric for row in rows]),
        could_hide=rows[-1].could_hide,
        differs=bool(differing),
        allowed=tuple(dict.fromkeys(rule for row in rows for rule in row.allowed)),
        as_found=first.as_found if len({row.as_found for row in rows}) == 1 else "",
    )
    if len({(row.metric.value, row.metric.n) for row in rows}) == 1:
        return row
    mean, sd = fmean(values), stdev(values)
    n = first.metric.n if row.n == first.n else 0
    return replace(
        row,
        metric=row.metric.model_copy(update={"value": mean, "n": n, "values": values, "sd": sd, "interval": None}),
        value=wording.mean_and_sd(mean, sd),
        over=f"{len(rows)} runs",
        standing=f"≠ in {differing} of {len(rows)} runs" if differing else f"none of {len(rows)} runs differs",
        tolerance=rows[-1].tolerance,
    )
