"""Write one HTML page about every run."""

import argparse
import sys
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.loader import load
from harness.reports.html import render
from harness.reports.html.contents import gather
from harness.text import count, plain
from harness.workspace.outputs import require_writable


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("-o", "--out", type=Path, default=Path("report.html"), help="default: report.html")
    common.add_force(parser)


def main(args: argparse.Namespace) -> int:
    out: Path = args.out
    if out.suffix.lower() not in (".html", ".htm"):
        raise HarnessError(f"the report is a web page, and {out} is not named like one", help="end --out in .html")
    require_writable(out, args.force)
    project = load(Path(args.file))
    contents = gather(project, project.select(args.experiments))
    common.write_output(out, render(contents).encode(), args.force)
    for message in contents.damaged:
        print(plain(f"warning: {message}"), file=sys.stderr)
    common.show(f"wrote {out}: {count(len(contents.sections), 'experiment')}, {count(len(contents.runs), 'run')}")
    return 0
