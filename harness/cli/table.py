"""Write the stored receipts as a paper's table, or check that a written one is up to date."""

import argparse
from collections import Counter
from difflib import unified_diff
from pathlib import Path

from harness.cli import common
from harness.compare.outdated import why_out_of_date
from harness.errors import HarnessError
from harness.loader import load
from harness.project import Project
from harness.records.key import brackets
from harness.records.store import Store
from harness.reports.paper import out_of_date_lines
from harness.reports.paper_table import FORMATS, stored_rows
from harness.text import count, first, read_text, some

_SUFFIXES = {".tex": "latex", ".csv": "csv"}


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    add = parser.add_argument
    add("--format", choices=FORMATS, help="default: as the name of --out says, and else markdown")
    add("-o", "--out", type=Path, metavar="PATH", help="write to this file, in place of standard output")
    add("--check", action="store_true", help="write nothing, and exit 3 if --out, or a receipt, is out of date")
    common.add_force(parser)


def main(args: argparse.Namespace) -> int:
    out: Path | None = args.out
    if args.check and out is None:
        raise HarnessError("--check needs the file to check", help="name it with --out")
    with common.stdout_aside():
        project = load(args.file)
    rows = stored_rows(project, project.select(args.experiments))
    empty = [row.experiment + brackets(row.labels) for row in rows if not row.receipt]
    if empty:
        common.warn(f"warning: the table has no values for {some(empty)}: no receipt is stored")
    _warn_of_repeats(project, {row.receipt for row in rows})
    text = FORMATS[args.format or _SUFFIXES.get(out.suffix.lower() if out else "", "markdown")](rows)
    reasons = why_out_of_date(project, project.select(args.experiments))
    for cell in () if args.check else reasons:
        common.warn(f"warning: the receipt of {cell} is out of date: {reasons[cell]}")
    if out is None:
        common.show(text.rstrip("\n"))
    elif args.check:
        code = _check(out, text)
        for line in out_of_date_lines(reasons):
            common.say(line)
        return 3 if reasons else code
    else:
        common.write_output(out, text.encode(), args.force)
        common.show(f"wrote {out}: {count(len(rows), 'row')}")
    return 0


def _warn_of_repeats(project: Project, stored: set[str]) -> None:
    """A table can be made again from `receipts/` alone, so it has one run where the other reports have a mean."""
    runs = Store(project.root).known(damaged=[])
    together = {(run.cell, run.batch) for run in runs if run.id in stored and run.batch}
    sizes = Counter(run.cell for run in runs if (run.cell, run.batch) in together)
    failed = Counter(run.cell for run in runs if (run.cell, run.batch) in together and not run.checked)
    repeated = [
        cell + f" ({failed[cell]} of {size} did not pass the checks)" * (cell in failed)
        for cell, size in sizes.items()
        if size > 1
    ]
    if repeated:
        only = f"of the repeats of {some(repeated)}, the table has only the stored run"
        common.warn(f"warning: {only}; for a mean, declare `seeds`")


def _check(path: Path, text: str) -> int:
    written = read_text(path).replace("\r\n", "\n") if path.exists() else None  # git may have changed its line ends
    if written == text:
        common.show(f"{path} is what the stored receipts give")
        return 0
    if written is None:
        lines = [f"{path} does not exist"]
    else:
        changes = unified_diff(written.split("\n"), text.split("\n"), str(path), "the receipts", lineterm="", n=0)
        lines = [f"{path} is not what the stored receipts give", *first(list(changes), 20)]
    common.show("\n".join([*lines, "  help: the same command without --check writes it"]))
    return 3
