"""A run's steps on the page: what the checks said of each, what the agent did about that, and all that it sent."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.records import events
from harness.records.attempt_record import records_in
from harness.records.history import History
from harness.records.receipt import Finding, Receipt, State, Step
from harness.records.store import Store
from harness.text import cut

States = Mapping[int, Mapping[str, State]]  # of the checks, by attempt
PART_LIMIT = 20_000  # characters of one command, reply, edit or output
EXPERIMENT_LIMIT = 1_000_000  # and of all those of one experiment


@dataclass(frozen=True)
class FollowedFinding:
    finding: Finding
    sequel: str = ""  # what became of an error
    repair: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class TimelineEntry:
    step: Step | None
    findings: list[FollowedFinding]
    title: str = ""  # where there is no step


def timeline(run: Receipt, history: History) -> list[TimelineEntry]:
    steps = run.steps
    if not steps and run.attempts:  # the one command of a run without an agent
        steps = [
            Step(number=1, tool="command" if run.command else "files", subject=run.command, ok=run.checked, attempt=1)
        ]
    submits = {step.attempt: step.number for step in steps if step.attempt}
    states, found = _states(run, history), dict[int, list[FollowedFinding]]()
    for finding in run.findings:
        place = finding.step or submits.get(finding.attempt, 0)
        found.setdefault(place, []).append(_follow(run, finding, place, states))
    moments = [TimelineEntry(None, found.pop(0), "Before the first step")] if 0 in found else []
    moments += [TimelineEntry(step, found.pop(step.number, [])) for step in steps]
    return moments + [TimelineEntry(None, findings, "In a step that did not end") for findings in found.values()]


def _states(run: Receipt, history: History) -> States:
    """A receipt without its events knows only those of the last attempt."""
    states: dict[int, dict[str, State]] = {}
    attempt = 0
    for event in history.events:
        attempt += isinstance(event, events.Submitted)
        if isinstance(event, events.Judged):
            states.setdefault(attempt, {}).update(event.states)
    return states or {run.attempts: run.checks}


def _follow(run: Receipt, finding: Finding, place: int, states: States) -> FollowedFinding:
    """A finding is repaired at the first attempt that passes its check. After a crash, a check's silence is no pass."""
    if finding.severity != "error" or not run.steps:
        return FollowedFinding(finding)
    again = {other.step for other in run.findings if (other.check, other.severity) == (finding.check, "error")}
    repair: list[Step] = []
    for step in (step for step in run.steps if place and step.number > place):
        repair += [] if step.tool in ("reply", "read_file") else [step]
        if step.number in again:
            return FollowedFinding(finding, f"{finding.check} objected again at step {step.number}", repair)
        if step.attempt and states.get(step.attempt, {}).get(finding.check) == "passed":
            return FollowedFinding(finding, "repaired", repair)
    if any(step.attempt for step in repair):
        state = run.checks.get(finding.check, "skipped")
        return FollowedFinding(finding, f"{finding.check} was {state} at the last attempt", repair)
    return FollowedFinding(finding, "" if run.checked else "not repaired")


class StepText(NamedTuple):
    title: str
    text: str


class StepTexts:
    """Those of one experiment's runs, which share one allowance."""

    def __init__(self, store: Store) -> None:
        self._store, self._left = store, EXPERIMENT_LIMIT

    def of(self, run: Receipt) -> dict[int, list[StepText]]:
        """Give what each step sent and got back, by its number. An attempt also has its command's output."""
        found = dict(self._transcribed(run))
        attempts = {step.number: step.attempt for step in run.steps} or {1: run.attempts}
        for number, attempt in attempts.items():
            if attempt:
                # A step that the harness made is in no transcript.
                command = [StepText("command", run.command)] if run.command and attempt == run.attempts else []
                found[number] = found.get(number, command) + self._outputs(run, attempt)
        return {number: list(self._fitted(parts)) for number, parts in found.items()}

    def _fitted(self, parts: list[StepText]) -> Iterator[StepText]:
        for title, text in parts:
            if self._left <= 0:
                yield StepText("left out", "The page has no room for more. The run's folder has it all.")
                return
            shown = cut(self._store.redact(text), PART_LIMIT)
            self._left -= len(shown)
            yield StepText(title, shown)

    def _transcribed(self, run: Receipt) -> Iterator[tuple[int, list[StepText]]]:
        parts: list[StepText] = []
        for entry in self._entries(run):
            parts += [StepText("the agent said", str(entry["said"]))] if entry.get("said") else []
            if isinstance(number := entry.get("step"), int):
                sent = entry.get("arguments", {})
                for name, value in sent.items() if isinstance(sent, dict) else [("arguments", sent)]:
                    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                    parts.append(StepText(name, text))
                parts.append(StepText("the agent was told", str(entry.get("text") or entry.get("result") or "")))
                yield number, [part for part in parts if part.text or part.title == "new"]
                parts = []

    def _entries(self, run: Receipt) -> Iterator[dict[str, Any]]:
        """A fresh clone has no transcript, and a kill may have cut its last line short."""
        with suppress(OSError), open(self._store.folder(run.id) / "transcript.jsonl", "rb") as file:
            for line in file:
                with suppress(ValueError, RecursionError):
                    if isinstance(entry := json.loads(line), dict):
                        yield entry

    def _outputs(self, run: Receipt, attempt: int) -> list[StepText]:
        try:
            records = records_in(self._store.folder(run.id) / f"attempt-{attempt}", run.declaration.get("seeds", []))
        except (OSError, ValueError, HarnessError):
            return []
        titles = ("the command's output" + ("" if each.seed is None else f", seed {each.seed}") for each in records)
        return [StepText(title, each.output) for title, each in zip(titles, records, strict=True) if each.output]
