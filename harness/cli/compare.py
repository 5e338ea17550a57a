"""Set the latest run beside the stored receipt, or two receipts beside each other."""

import argparse
import shlex
from pathlib import Path

from harness.cli import common
from harness.compare.pairing import pair
from harness.compare.stored import compare, compare_as_declared, with_comparison
from harness.declaration.metric import MetricOptions
from harness.errors import HarnessError
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt, exit_code
from harness.records.store import Store, read_receipt
from harness.reports import paired, terminal
from harness.reports.account import Account
from harness.reports.notices import accept_advice

_FIELDS = {"id", "experiment", "settings", "status", "metrics", "comparison"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the declaration; or two receipts, the earlier first")
    common.add_experiments(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    with common.stdout_aside(args.json):
        project, pairs = _two_files(*args.files) if len(args.files) == 2 else _latest(args.files, args.experiments)
        declared = project if len(args.files) < 2 else None
        pairs, results = [(before, _compared_anew(declared, before, after)) for before, after in pairs], []
        for before, after in pairs:
            tested = pair(project, before, after) if before and before.id != after.id else None
            lines = [f"{after.cell}: run {after.id} against {before.id if before else 'nothing'}"]
            account, advice = Account.of_run(after), [] if declared else list(accept_advice(after))
            lines += terminal.result_lines(
                account, [n for n in account.notices if n.level != "detail" and n not in advice]
            )
            common.say("\n".join(lines + ([paired.describe(tested)] if tested else [])))
            fields = after.model_dump(mode="json", include=_FIELDS)
            results.append(fields | {"paired": paired.as_json(tested) if tested else None})
    if args.json:
        common.show_json(results)
    return exit_code([after for _, after in pairs])


def _compared_anew(project: Project | None, before: Receipt | None, after: Receipt) -> Receipt:
    """Without a project, the tolerances are those that the later run recorded."""
    if not after.checked:
        return after
    recorded = after.declaration.get("metrics", {})
    tolerances = {name: MetricOptions(tolerance=options.get("tolerance")) for name, options in recorded.items()}
    comparison = compare_as_declared(project, after, before) if project else compare(after, before, tolerances)
    return with_comparison(after, comparison).model_copy(update={"stored": False})


def _two_files(first: str, second: str) -> tuple[Project | None, list[tuple[Receipt | None, Receipt]]]:
    paths = [path / "receipt.json" if path.is_dir() else path for path in map(Path, (first, second))]
    before, after = map(read_receipt, paths)
    if not before.checked:
        raise HarnessError(f"{first} did not pass its checks ({before.status}), so it has no result to compare with")
    # The runs' predictions, for the paired test, lie beside the declaration.
    places = [folder / "experiments.yaml" for folder in (*paths[1].resolve().parents[:4], Path.cwd())]
    found = next(filter(Path.exists, places), None)
    return load(found) if found else None, [(before, after)]


def _latest(files: list[str], names: list[str] | None) -> tuple[Project, list[tuple[Receipt | None, Receipt]]]:
    if len(files) > 2 or (files and files[0].endswith(".json")):
        raise HarnessError("give the declaration, or two receipts", help="harness compare EARLIER.json LATER.json")
    project = load(*files)
    store, pairs = Store(project.root), []
    latest = {receipt.cell: receipt for receipt in store.runs()}
    for name in project.select(names):
        run = latest.get(name)
        if run is None and names:
            raise HarnessError(f"{name} has no run to compare", help=f"harness run -e {shlex.quote(name)}")
        if run is None:
            common.show(f"{name}: no run yet")
            continue
        stored = store.stored(name)
        if stored is None and run.status == "passed":
            reason = f"there is no stored receipt; to store this run: harness accept -e {shlex.quote(name)}"
            run = run.model_copy(update={"status": "failed", "reason": reason})
        pairs.append((stored, run))
    if not pairs:
        raise HarnessError("there is no run to compare", help="harness run")
    return project, pairs
