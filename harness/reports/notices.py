"""All that a reader must be told of some runs beside their numbers."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Literal, get_args

from harness.compare.today import how_to_renew
from harness.project import Project
from harness.records.receipt import Calls, Comparison, Finding, Improvement, Receipt, Trial, checks_of, key_of
from harness.records.store import Store
from harness.reports.rows import Row, rows_of
from harness.reports.wording import chance, change, number, signed
from harness.stats.intervals import LEVEL
from harness.text import count, some

if TYPE_CHECKING:
    from harness.compare.pairing import Baseline, Change

Level = Literal["error", "warning", "note", "detail"]  # a note needs no attention, and a detail is told on request
LEVELS = get_args(Level)


@dataclass(frozen=True)
class Notice:
    level: Level
    label: str
    text: str
    finding: Finding | None = field(default=None, compare=False)  # with its place, notes and help
    place: str = ""  # keeps apart two findings that have the same words
    cells: str = ""  # those of a sweep that it is about, unless that is all of them
    beside_number: bool = False  # a report that sets its notices apart also shows this one at the result
    in_row: bool = False  # the result's row says as much, so a report that has them together leaves this out

    def __str__(self) -> str:
        return f"{self.cells} {self.finding or f'{self.label}: {self.text}'}".lstrip()


def of_runs(runs: Sequence[Receipt], trials: Sequence[Trial]) -> Iterator[Notice]:
    """Tell of a cell's runs that were made together. Beside their mean, one run's difference is only a detail."""
    yield from of_search(runs[0], trials) if len(runs) == 1 else _of_searches(runs)
    each = [list(differences(run)) for run in runs]
    if any(own != each[0] for own in each):
        moved = {f"#{place}": run.id for place, run in enumerate(runs, 1) if run.status == "differs"}
        if moved:
            command = f"`harness show {next(iter(moved.values()))}`"
            yield Notice("warning", "differs", f"{some(moved)} of the {len(runs)} runs; {command} has the first")
        each = [
            [
                replace(n, level="detail", label=f"run #{place} {n.label}", in_row=False) if n.label != "why" else n
                for n in own
            ]
            for place, own in enumerate(each, 1)
        ]
    latest_look = max(runs, key=lambda run: run.looks, default=None)
    for run, own in zip(runs, each, strict=True):
        yield from (notice for notice in (*own, *of_run(run)) if notice.label != "looks" or run is latest_look)
    for run in (run for run in runs if run.stored):
        path = Store.stored_name(run.cell)  # the cells of a matrix share a folder, and so share this notice
        yield Notice("note", "note", f"stored in {path.rpartition('/')[0]}/" if run.settings else f"stored as {path}")
    yield from accept_advice(runs[-1]) if runs else ()


def differences(run: Receipt) -> Iterator[Notice]:
    found = run.comparison or Comparison()
    for difference in found.differences:
        accepted = run.stored and difference.against == "stored"
        compared = found.against_stored.get(difference.metric)
        in_row = compared is not None and f", and was {compared.shown[1]} when stored" in difference.message
        label = "accepted" if accepted else "differs"
        yield Notice("note" if accepted else "warning", label, difference.message, in_row=in_row)
    yield from (Notice("note" if run.stored else "warning", "why", cause) for cause in found.causes)


def of_run(run: Receipt) -> Iterator[Notice]:
    """Tell of one run, less its differences and the findings of attempts that were replaced."""
    if not run.checked and run.reason != f"{', '.join(checks_of(run.current))} objected":  # as the findings will say
        yield Notice("note" if run.status == "running" else "error", run.status, run.reason or "no attempt passed")
    for found in run.warnings if run.checked else run.current:
        label, place = f"{found.severity}[{found.check}]", found.where.partition(": ")[0]
        yield Notice(found.severity, label, found.message, found, place)
    for check in run.checks_in("inconclusive"):
        yield Notice("warning", f"{check} is inconclusive", run.reasons.get(check, "it gave no reason"))
    if run.checks_in("off"):
        yield Notice("warning", "switched off", ", ".join(run.checks_in("off")))
    for warning in run.comparison.warnings if run.comparison else ():
        yield Notice("warning", "warning", warning)
    if run.concerns:
        label = "the agent's concerns, in its own words and unchecked"
        yield Notice("warning", label, run.concerns, beside_number=True)
    if run.calls:
        yield Notice("note", "calls", describe_calls(run.calls), beside_number=True)
    if run.earlier_passes:
        passed = count(run.earlier_passes, "run")
        yield Notice("note", "not the first", f"the same server had already passed {passed} of this experiment")
    if run.looks:
        times = "once, by this run" if run.looks == 1 else f"{run.looks} times; each look makes it a less fresh test"
        yield Notice("note", "looks", f"the sealed data has been opened {times}")
    if run.kept:
        yield Notice("detail", "kept", f"{some(run.kept)}, in the run's folder under kept/")
    further: dict[str, dict[str, None]] = {}
    for key, metric in run.metrics.items() if run.checked else ():
        further.setdefault(metric.further, {})[key_of(key, metric).metric] = None
    for text in filter(None, further):  # the advice is given once, with the receipt that is stored
        yield Notice("note" if run.stored else "detail", f"for more evidence on {some(further[text])}", text)


def describe_calls(calls: Calls) -> str:
    parts = [f"{calls.requests:,} request{'s' * (calls.requests != 1)}", f"{calls.replayed:,} replayed"]
    parts += [f"{calls.failed:,} failed"] if calls.failed else []
    parts += [f"{calls.tokens.total:,} tokens"] if calls.tokens.total else []
    return ", ".join(parts + ([f"served by {some(calls.models)}"] if calls.models else []))


def accept_advice(run: Receipt) -> Iterator[Notice]:
    """Say why a run that passed its checks was not stored, and give the command that stores it."""
    if run.stored or not run.checked or run.comparison is None:
        return
    command = f"`harness accept -e {shlex.quote(run.experiment)}`"
    against = {difference.against for difference in run.comparison.differences}
    if run.comparison.stored and "stored" not in against:
        return
    if run.needs_accept:
        why = "the agent has concerns" if run.concerns else "a check asks that a person read the patch"
        yield Notice("warning", "not stored", f"{why}; after reading that, {command} stores the run")
    elif run.comparison.stored:
        yield Notice("note", "if that is meant", command)
    else:
        why = "it missed an expected value; " if against else ""
        yield Notice("note", "not stored", f"{why}{command} stores the run")


def uncounted(status: str, runs: Sequence[Receipt], changed: str) -> Notice:
    """Say why these runs give no result of today's, and what they came to."""
    ended, why = [run for run in runs if run.ended], next((run.reason for run in runs if not run.ended), "")
    values = _values(ended) or "no checked value"
    if status == "out of date":
        text = f"{changed} changed since its last run, which gave {values}; {how_to_renew(runs[0].experiment)}"
    elif ended:
        passed = f"{sum(run.checked for run in ended)} of the {len(ended)} that had ended passed the checks"
        text = f"{why}, so the runs that were made with it are not counted; {passed}, with {values}"
    else:
        text = why
    return Notice("note" if status == "running" else "warning", status, text, beside_number=status == "running")


def superseded(stored: Receipt | None) -> Notice:
    """Tell of runs that were stored as, or compared with, a receipt that is no longer the stored one."""
    text = "no receipt is stored any more"
    if stored:
        text = f"the stored receipt is now run {stored.id}, with {_values([stored])}"
    return Notice("warning", "since this run", text, beside_number=True)


def _values(runs: Sequence[Receipt]) -> str:
    return some((f"{row.key} {row.value_and_warning}" for row in rows_of(runs)), 3)


def later_expectations(project: Project, run: Receipt) -> Iterator[Notice]:
    met = run.comparison.against_expect if run.comparison else {}
    compared = {key_of(key, run.metrics[key]).metric for key in met}
    compared |= {name for name, options in run.declaration.get("metrics", {}).items() if "expect" in options}
    declared = project.experiments[run.cell].metrics
    later = [name for name, options in declared.items() if options.expected and name not in compared]
    if later:
        text = f"`expect` for {some(later)} was declared after this run; `harness compare` sets them side by side"
        yield Notice("warning", "not compared", text)


def hidden_changes(rows: Sequence[Row]) -> Iterator[Notice]:
    hidden: dict[str, float] = {}
    for row in rows:
        if row.could_hide:
            hidden[row.name] = max(row.could_hide, hidden.get(row.name, 0))
    if hidden:
        sizes = some(f"{size:.2g} in {name}" for name, size in hidden.items())
        yield Notice("note", "noise", f"a change of about {sizes} could have hidden in the stored seeds' spread")


def of_baseline(baseline: Baseline, has_moved: bool) -> Notice:
    """Name the baseline's run and the tests against it, or say why no difference is given."""
    if not baseline.changes:
        return Notice("note", f"baseline {baseline.name}", f"not compared: {baseline.note}", beside_number=True)
    parts = [baseline.note, *dict.fromkeys(each.test.method for each in baseline.changes if each.test)]
    untested = dict.fromkeys(each.note for each in baseline.changes if each.note)
    parts += [f"no paired test: {some(untested, 2)}"] if untested else []
    if has_moved:
        parts[0] += "; the differences are from that, and not from its latest run, which has other values"
    return Notice("note", f"baseline {baseline.name}", "; ".join(parts), beside_number=has_moved)


def lead(rival: str, found: Change, goal: str, best_of: int = 1) -> str:
    """Say how a sweep's best cell stands against a rival.

    Against the baseline, each cell had its chance to win by luck, so Bonferroni's correction applies. Against the
    runner-up, the two-sided test needs none.
    """
    if not found.difference:
        return f"ties with {rival}"
    verb = "leads" if (found.difference > 0) == (goal == "max") else "trails"
    if found.test is None:
        return f"{verb} {rival} by {number(abs(found.difference))}, with no measure of the noise"
    p, corrected = min(1, found.test.p * best_of), f" as the best of {best_of}" * (best_of > 1)
    return f"{verb} {rival} {'beyond' if p < LEVEL else 'within'} noise ({chance(p)}{corrected})"


def _of_searches(runs: Sequence[Receipt]) -> Iterator[Notice]:
    found = [run.improvement for run in runs if run.checked and run.improvement]
    gains = [each.difference for each in found if each.difference is not None]
    if found:
        verdicts = Counter(each.verdict for each in found)
        text = ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common())
        text += f"; on the sealed data, the mean change is {signed(fmean(gains))}" if gains else ""
        yield Notice("warning" if verdicts["worse"] else "note", "verdicts", text, beside_number=True)


def of_search(run: Receipt, trials: Sequence[Trial]) -> Iterator[Notice]:
    found = run.improvement if run.checked else None
    if found:
        verdict = f"{found.verdict} ({found.basis})" if found.basis else found.verdict
        yield Notice("note", "on the sealed data", _outcome(found), beside_number=True)
        yield Notice("warning" if run.ended_worse else "note", "verdict", verdict, beside_number=True)
        yield Notice("note", "on the stand-in", _survival(found))
        if run.patch and not run.ended_worse:
            yield Notice("note", "next", f"`harness apply {shlex.quote(run.id)}` brings the patch into the project")
    elif trials:
        first, values = number(trials[0].value), [trial.value for trial in trials]
        span = f"from {number(min(values))} to {number(max(values))}; the project's own command scored {first}"
        yield Notice("note", "on the stand-in", f"{count(len(trials) - 1, 'trial')} and no verdict, {span}")


def _outcome(found: Improvement) -> str:
    if found.baseline is None or found.difference is None:
        return f"the unpatched command has no {found.metric}"
    return f"{found.metric} {change(found.difference, found.interval)} against {number(found.baseline)} unpatched"


def _survival(found: Improvement) -> str:
    """Say how much of the gain on the stand-in was still there on the sealed data."""
    chosen, gain = "the submission" if found.chosen is None else f"trial {found.chosen}", found.stand_in_difference
    text = f"{count(max(len(found.trials) - 1, 0), 'trial')}; {chosen} changed it by {signed(gain)}"
    if found.difference is None or (gain <= 0 if found.goal == "max" else gain >= 0):
        return text
    share = found.difference / gain
    return f"{text}, and {'all' if share >= 1 else 'none' if share <= 0 else f'{share:.0%}'} of that gain survived"
