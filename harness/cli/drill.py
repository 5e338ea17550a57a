"""Plant faults in copies of an experiment, and say whether its checks notice."""

import argparse
from collections import Counter
from textwrap import indent

from harness.cli import common
from harness.commands.drill.run import Drill, FaultResult, drill, exit_code
from harness.loader import load
from harness.text import one_line, some

_MARKS = {"caught": "✓", "missed": "✗", "not planted": "-", "error": "!"}


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("--network", action="store_true", help="let its runs use the network, which may cost money")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    drills: list[Drill] = []
    with common.stdout_aside(args.json):
        project = load(args.file)
        for name in project.select(args.experiments):
            common.show(f"\n{name}" if drills else name)
            drills.append(drill(project, name, lambda result: common.show(fault_lines(result)), args.network))
            common.show(closing(drills[-1]))
    if args.json:
        common.show_json([found.model_dump(mode="json") for found in drills])
    return exit_code(drills)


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
