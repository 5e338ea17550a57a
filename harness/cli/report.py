import argparse
import sys
from pathlib import Path

from harness.cli.common import add_experiments, add_file, show
from harness.errors import HarnessError
from harness.loader import load
from harness.reports.html import render
from harness.reports.html.contents import gather
from harness.text import count, plain
from harness.workspace.locks import write_whole


def arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_experiments(parser)
    parser.add_argument("-o", "--out", type=Path, default=Path("report.html"), help="default: report.html")


def main(args: argparse.Namespace) -> int:
    out: Path = args.out
    if out.suffix.lower() not in (".html", ".htm"):  # a slip of the hand must not overwrite the declaration
        raise HarnessError(f"the report is a web page, and {out} is not named like one", help="end --out in .html")
    project = load(Path(args.file))
    contents = gather(project, project.select(args.experiments))
    page = render(contents)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(out, page.encode())
    except OSError as error:
        raise HarnessError(f"cannot write {out}: {error.strerror}") from None
    for message in contents.damaged:
        print(plain(f"warning: {message}"), file=sys.stderr)
    show(f"wrote {out}: {count(len(contents.sections), 'experiment')}, {count(len(contents.runs), 'run')}")
    return 0
