"""A drill as text."""

from collections import Counter
from textwrap import indent

from harness.commands.drill.result import Drill, Trial
from harness.text import one_line, some

_MARKS = {"caught": "✓", "missed": "✗", "not planted": "-", "error": "!"}


def trial_lines(trial: Trial) -> str:
    verdict = f"caught by {', '.join(trial.checks)}" if trial.checks else trial.outcome
    verdict += f" (only a warning from {', '.join(trial.warned)})" if trial.warned else ""
    details = [f"planted: {trial.planted}"] if trial.planted else []
    details += [trial.message] if trial.message else []
    details += [f"help: {advice}" for advice in trial.help]
    lines = [f"  {_MARKS[trial.outcome]} {trial.fault:<22}{verdict}"]
    return "\n".join(lines + [f"      {one_line(detail, 300)}" for detail in details])


def closing(drill: Drill) -> str:
    if drill.error:
        return indent("\n".join([f"not drilled: {drill.error}", *map(str, drill.findings)]), "  ")
    counts = Counter[str](trial.outcome for trial in drill.faults)
    lines = [", ".join(f"{counts[outcome]} {outcome}" for outcome in _MARKS if counts[outcome] or outcome == "missed")]
    if drill.unverified:
        lines.append(f"no check verifies {some(drill.unverified)}: a value typed in for that alone would pass")
    return indent("\n".join(lines), "  ")
