"""A run as a story: each step, what the checks said of it, and what the agent did about that."""

from dataclasses import dataclass, field

from harness.records.receipt import Finding, Receipt, Step

_DIFF_KINDS = {"+++": "file", "---": "file", "dif": "file", "ind": "hunk", "@@ ": "hunk", "+": "added", "-": "removed"}


@dataclass(frozen=True)
class Objection:
    finding: Finding
    sequel: str = ""  # what became of an error
    repair: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Event:
    step: Step | None
    objections: list[Objection]
    title: str = ""  # where there is no step


def timeline(run: Receipt) -> list[Event]:
    submits = {step.attempt: step.number for step in run.steps if step.attempt}
    found: dict[int, list[Objection]] = {}
    for finding in run.findings:
        place = finding.step or submits.get(finding.attempt, 0)
        found.setdefault(place, []).append(_follow(run, finding, place))
    events = [Event(None, found.pop(0), "Before the first step")] if 0 in found else []
    events += [Event(step, found.pop(step.number, [])) for step in run.steps]
    return events + [Event(None, objections, "In a step that did not end") for objections in found.values()]


def _follow(run: Receipt, finding: Finding, place: int) -> Objection:
    if finding.severity != "error":
        return Objection(finding)
    later = [step for step in run.steps if step.number > place]
    submit = next((step for step in later if step.attempt), None)
    if submit is None or not place:
        return Objection(finding, "" if run.checked else "not repaired")
    repair = [step for step in later if step.number <= submit.number and step.tool not in ("reply", "read_file")]
    again = [f for f in run.findings if f.check == finding.check and f.severity == "error" and f.step > place]
    if again:
        return Objection(finding, f"{finding.check} objected again at step {again[0].step}", repair)
    # Silence is no repair: a check says nothing when the command crashes before it.
    state = run.checks.get(finding.check, "skipped")
    if state != "passed":
        return Objection(finding, f"{finding.check} was {state} at the last attempt", repair)
    return Objection(finding, "repaired", repair)


def diff_lines(patch: str) -> list[tuple[str, str]]:
    """A kind and a text for each line."""
    lines = patch.removesuffix("\n").split("\n")
    return [(_DIFF_KINDS.get(line[:3]) or _DIFF_KINDS.get(line[:1], ""), line.removesuffix("\r")) for line in lines]
