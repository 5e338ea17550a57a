"""All that a reader must be told of a run beside its numbers, and what a search for a better score came to."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.records import events
from harness.records.receipt import Calls, Comparison, Finding, Improvement, Receipt, Trial
from harness.records.store import Store
from harness.reports.wording import change, number, signed
from harness.text import count, some

Level = Literal["error", "warning", "note"]  # a note needs no attention


@dataclass(frozen=True)
class Notice:
    level: Level
    label: str
    text: str
    finding: Finding | None = field(default=None, compare=False)  # with its place, notes and help
    beside_number: bool = False  # a report that sets its notices apart also shows this one at the result

    def __str__(self) -> str:
        return f"{self.label}: {self.text}"

    @property
    def whole(self) -> str:
        return str(self.finding or self)


def notices_of(run: Receipt) -> Iterator[Notice]:
    """The worst first. The findings of attempts that were replaced are left out."""
    if not run.checked:
        yield Notice("error", run.status, run.reason or "no attempt passed")
    yield from _differences(run)
    for finding in run.warnings if run.checked else run.current:
        yield Notice(finding.severity, f"{finding.severity}[{finding.check}]", finding.message, finding)
    for check in in_state(run, "inconclusive"):
        yield Notice("warning", f"{check} is inconclusive", run.reasons.get(check, "it gave no reason"))
    off = in_state(run, "off")
    if off:
        yield Notice("warning", "switched off", ", ".join(off))
    for warning in run.comparison.warnings if run.comparison else ():
        yield Notice("warning", "warning", warning)
    if run.concerns:
        yield Notice(
            "warning", "the agent's concerns, in its own words and unchecked", run.concerns, beside_number=True
        )
    if run.calls:
        yield Notice("note", "calls", describe_calls(run.calls), beside_number=True)
    if run.earlier_passes:
        passed = count(run.earlier_passes, "run")
        yield Notice("note", "not the first", f"the same server had already passed {passed} of this experiment")
    if run.looks:
        times = "once" if run.looks == 1 else f"{run.looks} times"
        text = f"the sealed data has been opened {times}, this run included"
        more = "; each further look makes it a less fresh test" if run.looks > 1 else ""
        yield Notice("note", "looks", text + more)
    if run.kept:
        yield Notice("note", "kept", f"{some(run.kept)}, in the run's folder under kept/")
    further: dict[str, dict[str, None]] = {}
    for key, metric in run.metrics.items() if run.checked else ():
        further.setdefault(metric.further, {})[key.partition("[")[0] if metric.by else key] = None
    yield from (Notice("note", f"for more evidence on {some(keys)}", text) for text, keys in further.items() if text)


def describe_calls(calls: Calls) -> str:
    parts = [f"{calls.requests:,} request{'s' * (calls.requests != 1)}", f"{calls.replayed:,} replayed"]
    parts += [f"{calls.failed:,} failed"] if calls.failed else []
    parts += [f"{calls.tokens.total:,} tokens"] if calls.tokens.total else []
    return ", ".join(parts + ([f"served by {some(calls.models)}"] if calls.models else []))


def in_state(run: Receipt, state: str) -> list[str]:
    return [check for check, own in run.checks.items() if own == state]


def _differences(run: Receipt) -> Iterator[Notice]:
    found = run.comparison or Comparison()
    for difference in found.differences:
        accepted = run.stored and difference.against == "stored"
        yield Notice("note" if accepted else "warning", "accepted" if accepted else "differs", difference.message)
    yield from (Notice("note" if run.stored else "warning", "why", cause) for cause in found.causes)


def stored_as(run: Receipt) -> Notice:
    """The cells of a matrix share a folder, and so share this notice."""
    path = Store.stored_name(run.cell)
    return Notice("note", "note", f"stored in {path.rpartition('/')[0]}/" if run.settings else f"stored as {path}")


def accept_advice(run: Receipt) -> Iterator[Notice]:
    """Why a run that passed its checks was not stored, and the command that stores it."""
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


def on_stand_in(run: Receipt) -> bool:
    """Did the agent work on a stand-in? Then only the step `sealed` ran on the true data."""
    return run.backend != "none" and bool(run.declaration.get("sealed") or "improve" in run.declaration)


def ended_worse(run: Receipt) -> bool:
    """Did a search pass its checks with a result that is worse than the unpatched command's?"""
    return run.checked and run.improvement is not None and run.improvement.verdict == "worse"


def trials_of(run: Receipt, store: Store) -> list[Trial]:
    """A search that failed or was killed has its trials only in its events."""
    if run.improvement or "improve" not in run.declaration:
        return run.improvement.trials if run.improvement else []
    return [tried.trial for tried in store.history(run.id).all(events.Tried)]


def search_notices(run: Receipt, trials: Sequence[Trial]) -> Iterator[Notice]:
    found = run.improvement if run.checked else None
    if found:
        yield Notice("note", "on the sealed data", _outcome(found), beside_number=True)
        verdict = f"{found.verdict} ({found.basis})" if found.basis else found.verdict
        yield Notice("warning" if ended_worse(run) else "note", "verdict", verdict, beside_number=True)
        yield Notice("note", "on the stand-in", _survival(found))
        if run.patch and not ended_worse(run):
            command = f"harness apply {shlex.quote(run.id)}"
            yield Notice("note", "next", f"`{command}` brings the patch into the project")
    elif trials:
        first, values = number(trials[0].value), [trial.value for trial in trials]
        span = f"from {number(min(values))} to {number(max(values))}; the project's own command scored {first}"
        yield Notice("note", "on the stand-in", f"{count(len(trials) - 1, 'trial')} and no verdict, {span}")


def _outcome(found: Improvement) -> str:
    result = f"{found.metric} {number(found.value)}"
    if found.baseline is None or found.difference is None:
        return f"{result}, and the unpatched command has no score"
    return (
        f"{result} against {number(found.baseline)} unpatched, a change of {change(found.difference, found.interval)}"
    )


def _survival(found: Improvement) -> str:
    """How much of the gain on the stand-in was still there on the sealed data."""
    chosen = "the submission" if found.chosen is None else f"trial {found.chosen}"
    text = (
        f"{count(max(len(found.trials) - 1, 0), 'trial')}; {chosen} changed it by {signed(found.stand_in_difference)}"
    )
    gained = found.stand_in_difference > 0 if found.goal == "max" else found.stand_in_difference < 0
    if not gained or found.difference is None:
        return text
    share = found.difference / found.stand_in_difference
    return f"{text}, and {'all' if share >= 1 else 'none' if share <= 0 else f'{share:.0%}'} of that gain survived"
