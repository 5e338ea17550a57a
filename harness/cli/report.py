"""Write one HTML page about every run."""

import argparse
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.loader import load
from harness.reports.html import render
from harness.reports.html.contents import gather
from harness.text import count


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("-o", "--out", type=Path, default=Path("report.html"), help="default: report.html")
    common.add_force(parser)
    parser.add_argument("--json", action="store_true", help="print the results as JSON, and write no page")


def main(args: argparse.Namespace) -> int:
    out: Path = args.out
    if out.suffix.lower() not in (".html", ".htm"):
        raise HarnessError(f"the report is a web page, and {out} is not named like one", help="end --out in .html")
    with common.stdout_aside(args.json):
        project = load(Path(args.file))
        contents = gather(project, project.select(args.experiments))
    for message in contents.damaged:
        common.warn(f"warning: {message}")
    if args.json:
        common.show_json([section.account.as_json() for section in contents.sections])
        return 0
    common.write_output(out, render(contents).encode(), args.force)
    common.show(f"wrote {out}: {count(len(contents.sections), 'experiment')}, {count(len(contents.runs), 'run')}")
    return 0
