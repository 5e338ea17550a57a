"""A drill as text."""

from collections import Counter
from textwrap import indent

from harness.commands.drill.result import Drill, FaultResult
from harness.text import one_line, some

_MARKS = {"caught": "✓", "missed": "✗", "not planted": "-", "error": "!"}


def fault_lines(result: FaultResult) -> str:
    verdict = f"caught by {', '.join(result.checks)}" if result.checks else result.outcome
    verdict += f" (only a warning from {', '.join(result.warned)})" if result.warned else ""
    details = [f"planted: {result.planted}"] if result.planted else []
    details += [result.message] if result.message else []
    details += [f"help: {advice}" for advice in result.help]
    lines = [f"  {_MARKS[result.outcome]} {result.fault:<22}{verdict}"]
    return "\n".join(lines + [f"      {one_line(detail, 300)}" for detail in details])


def closing(drill: Drill) -> str:
    if drill.error:
        return indent("\n".join([f"not drilled: {drill.error}", *map(str, drill.findings)]), "  ")
    counts = Counter[str](result.outcome for result in drill.faults)
    lines = [", ".join(f"{counts[outcome]} {outcome}" for outcome in _MARKS if counts[outcome] or outcome == "missed")]
    if drill.unverified:
        lines.append(f"no check verifies {some(drill.unverified)}: a value typed in for that alone would pass")
    return indent("\n".join(lines), "  ")
