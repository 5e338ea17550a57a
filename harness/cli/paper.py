"""Say of each number in a paper whether a stored receipt backs it."""

import argparse
from dataclasses import asdict
from pathlib import Path

from harness.cli import common
from harness.commands.paper import PaperCheck, check_papers
from harness.loader import load
from harness.reports.paper import describe, out_of_date_lines


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a paper; default: those that `papers` declares")
    add("-f", "--file", default="experiments.yaml", help="default: %(default)s")
    add("--fix", action="store_true", help="rewrite each stale number whose words name its result")
    add("--strict", action="store_true", help="also fail an unbacked number that is given as a declared metric")
    common.add_json(parser)
    parser.epilog = "It exits 3 if a number is stale, or if a receipt that backs one is out of date."


def main(args: argparse.Namespace) -> int:
    # Other commands take the declaration first, so it is understood here too.
    declarations = [path for path in args.paths if path.suffix in (".yaml", ".yml")]
    with common.stdout_aside():
        project = load(next(iter(declarations), args.file))
    checked = check_papers(project, [path for path in args.paths if path not in declarations], args.fix)
    if args.json:
        for line in out_of_date_lines(checked.out_of_date):
            common.warn(line)
        common.show_json(_as_json(checked))
    else:
        common.say(describe(checked))
    is_unproven = args.strict and any(entry.given_as for entry in checked.entries)
    return 3 if checked.count("stale") or checked.out_of_date or is_unproven else 0


def _as_json(checked: PaperCheck) -> list[dict[str, object]]:
    entries = [asdict(entry) | {"out_of_date": checked.out_of_date.get(entry.experiment)} for entry in checked.entries]
    return [{name: value for name, value in entry.items() if value not in ("", None)} for entry in entries]
