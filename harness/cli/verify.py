import argparse
import sys
from dataclasses import asdict

from harness.cli import common
from harness.commands.verify import verify
from harness.loader import load
from harness.project import Project
from harness.records.store import Store
from harness.text import count, first

_SHOWN = 20


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("--rerun", action="store_true", help="also replay each patch and command, with no model")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    with common.stdout_aside(args.json):
        project = load(args.file)
        results, code = (_rerun if args.rerun else _files)(project, project.select(args.experiments))
    if args.json:
        common.show_json(results)
    return code


def _files(project: Project, names: list[str]) -> tuple[object, int]:
    results = [verify(project, name) for name in names]
    for found in results:
        fine = f"✓ {count(found.files, 'pinned file')} as in the stored receipt" if found.files else "no file to check"
        common.show(f"{found.experiment}: {fine if found.status == 'passed' else '✗ ' + found.status}")
        for lead, lines in ("", found.problems), ("note: ", found.notes):
            for line in first(lines, _SHOWN):
                common.show(f"  {lead}{line}")
    return list(map(asdict, results)), max({"passed": 0, "failed": 1, "error": 2}[found.status] for found in results)


def _rerun(project: Project, names: list[str]) -> tuple[object, int]:
    from harness.commands.run import perform
    from harness.engine.batch import carry_out
    from harness.engine.request import Request
    from harness.records.receipt import exit_code
    from harness.reports import terminal
    from harness.reports.progress import Progress
    from harness.reports.view import views_of

    receipts = carry_out(project, [Request(name, replay=True) for name in names], perform, Progress(sys.stderr))
    common.tell_kept(Store(project.root).kept(receipt.id) for receipt in receipts)
    common.show(terminal.table(views_of(project, receipts)))
    return [receipt.model_dump(mode="json") for receipt in receipts], exit_code(receipts)
