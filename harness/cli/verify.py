"""Do the files still match a stored receipt? Every byte is read, and only `--rerun` runs anything."""

import argparse
import sys
from dataclasses import asdict, dataclass, field

from harness.cli import common
from harness.compare.today import pinned_paths
from harness.engine.tapes import stored_tape
from harness.errors import HarnessError, ReadError
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt, exit_code
from harness.records.store import Store
from harness.text import count, first, some
from harness.workspace import digests, notebook, patch, pins
from harness.workspace.layout import Layout
from harness.workspace.tree import File, Tree

_SHOWN = 20


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("--rerun", action="store_true", help="also replay each patch and command, with no model")
    parser.add_argument("--network", action="store_true", help="with --rerun, call a model's API in place of its tape")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.network and not args.rerun:
        raise HarnessError("--network is for --rerun, without which nothing is run")
    with common.stdout_aside(args.json):
        project = load(args.file)
        names = project.select(args.experiments)
        results, code = _rerun(project, names, args.network) if args.rerun else _files(project, names)
    if args.json:
        common.show_json(results)
    return code


def _files(project: Project, names: list[str]) -> tuple[object, int]:
    results = [verify(project, name) for name in names]
    for found in results:
        fine = f"✓ {count(found.files, 'pinned file')} as in the stored receipt" if found.files else "no file to check"
        common.say(f"{found.experiment}: {fine if found.status == 'passed' else '✗ ' + found.status}")
        for lead, lines in ("", found.problems), ("note: ", found.notes):
            for line in first(lines, _SHOWN):
                common.say(f"  {lead}{line}")
    return list(map(asdict, results)), max({"passed": 0, "failed": 1, "error": 2}[found.status] for found in results)


def _rerun(project: Project, names: list[str], network: bool) -> tuple[object, int]:
    from harness.commands.run import perform
    from harness.engine.batch import carry_out
    from harness.engine.run import Request
    from harness.reports import terminal
    from harness.reports.account import accounts_of
    from harness.reports.progress import Progress

    plan = [Request(name, replay=True, from_tape="never" if network else "if-it-called") for name in names]
    receipts = carry_out(project, plan, perform, Progress(sys.stderr))
    kept = common.describe_kept(Store(project.root).kept(receipt.id) for receipt in receipts)
    common.say(terminal.table(accounts_of(project, receipts), kept=kept))
    return [receipt.model_dump(mode="json") for receipt in receipts], exit_code(receipts)


@dataclass
class Verification:
    experiment: str
    status: str = "passed"  # or "failed", or "error" for a damaged receipt
    files: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(project: Project, name: str) -> Verification:
    try:
        stored = Store(project.root).stored(name)
    except HarnessError as error:
        return Verification(name, "error", problems=[str(error)])
    if stored is None:
        return Verification(name, "failed", problems=[f"there is no stored receipt; `harness run -e {name}` makes one"])
    layout = project.layout(name)
    paths, made = pinned_paths(layout), [file for file in stored.files if file in layout.made]
    files = {file: digest for file, digest in stored.files.items() if file not in layout.made}
    report = pins.against_stored(layout, digests.of_files(paths), files, stored.pins, paths.__getitem__)
    found = Verification(name, "failed" if report.against_stored else "passed", len(paths))
    found.problems = [f"{file} {how}" for file, how in report.against_stored.items()]
    found.notes = [f"{file} {how}" for file, how in report.redeclared.items()]
    if made:
        found.notes.append(f"a stage makes {some(made)}, which only --rerun can check")
    try:
        if stored.calls and not stored_tape(project, stored):
            found.notes.append("the tape of its calls to a model is not here, so it cannot be replayed")
    except ReadError as error:
        found.status, found.problems = "failed", [*found.problems, error.message]
    changed = _changed_code(layout, stored)
    if changed:
        found.notes.append(f"code has changed since ({some(changed)}); --rerun shows whether the result has")
    return found


def _changed_code(layout: Layout, stored: Receipt) -> list[str]:
    patched = patch.touched(stored.patch)
    paths = {name: layout.path(name) for name in stored.code if name not in patched and _is_path(name)}
    tree = Tree({name: File.at(path) for name, path in paths.items() if path.is_file()})
    now = digests.Digests()(notebook.cleared(layout, tree).files)
    return [name for name in paths if now.get(name) != stored.code[name]]


def _is_path(shown: str) -> bool:
    """Can the file be found again from how a receipt spells it?"""
    return not shown.startswith(("(outside)/", "~/")) and "\\x" not in shown
