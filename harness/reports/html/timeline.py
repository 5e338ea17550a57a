"""A run as a story: each step, what the checks said of it, and what the agent did about that."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.records import events
from harness.records.history import History
from harness.records.receipt import Finding, Receipt, State, Step

States = Mapping[int, Mapping[str, State]]  # of the checks, by attempt


@dataclass(frozen=True)
class FollowedFinding:
    finding: Finding
    sequel: str = ""  # what became of an error
    repair: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Moment:
    step: Step | None
    findings: list[FollowedFinding]
    title: str = ""  # where there is no step


def timeline(run: Receipt, history: History) -> list[Moment]:
    steps = run.steps
    if not steps and run.attempts:  # the one command of a run without an agent
        steps = [Step(number=1, tool="command", subject=run.command, ok=run.checked, attempt=1)]
    submits = {step.attempt: step.number for step in steps if step.attempt}
    states, found = _states(run, history), dict[int, list[FollowedFinding]]()
    for finding in run.findings:
        place = finding.step or submits.get(finding.attempt, 0)
        found.setdefault(place, []).append(_follow(run, finding, place, states))
    moments = [Moment(None, found.pop(0), "Before the first step")] if 0 in found else []
    moments += [Moment(step, found.pop(step.number, [])) for step in steps]
    return moments + [Moment(None, findings, "In a step that did not end") for findings in found.values()]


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
    """Silence is no repair: a check says nothing when the command crashes before it."""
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
