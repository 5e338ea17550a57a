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
from harness.records.receipt import Receipt, exit_code, made_with
from harness.records.store import Store, read_receipt
from harness.reports import paired, terminal
from harness.reports.account import Account, account_of_batch
from harness.reports.notices import accept_advice

_FIELDS = {"id", "experiment", "settings", "status", "metrics", "comparison"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the declaration; or two receipts, the earlier first")
    common.add_experiments(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    results, judged = [], []
    with common.stdout_aside(args.json):
        project, sides = _two_files(*args.files) if len(args.files) == 2 else _latest(args.files, args.experiments)
        for before, account in sides:
            after, is_single = account.runs[-1], len(account.cells[0].counted) == 1
            tested = pair(project, before, after) if is_single and before and before.id != after.id else None
            which = f"run {after.id}" if len(account.runs) == 1 else f"{len(account.runs)} runs up to {after.id}"
            heading = f"{after.cell}: {which} against {before.id if before else 'nothing'}"
            advice = list(accept_advice(after)) if len(args.files) == 2 else []
            notices = [n for n in account.notices if n.level != "detail" and n not in advice]
            lines = [heading, *([] if is_single else [f"  {account.cells[0].headline}"])]
            lines += terminal.result_lines(account, notices) + ([paired.describe(tested)] if tested else [])
            if before is None and after.status == "passed":
                after = after.model_copy(update={"status": "failed"})
                lines.append("  failed: there is no stored receipt")
            common.say("\n".join(lines))
            judged += [*account.runs[:-1], after]
            added = {"paired": paired.as_json(tested) if tested else None, "account": account.cells[0].as_json()}
            results.append(after.model_dump(mode="json", include=_FIELDS) | added)
    if args.json:
        common.show_json(results)
    return exit_code(judged)


def _compared_anew(project: Project | None, before: Receipt | None, after: Receipt) -> Receipt:
    """Without a project, the tolerances are those that the later run recorded."""
    if not after.checked:
        return after
    recorded = after.declaration.get("metrics", {})
    tolerances = {name: MetricOptions(tolerance=options.get("tolerance")) for name, options in recorded.items()}
    comparison = compare_as_declared(project, after, before) if project else compare(after, before, tolerances)
    return with_comparison(after, comparison).model_copy(update={"stored": False})


def _two_files(first: str, second: str) -> tuple[Project | None, list[tuple[Receipt | None, Account]]]:
    paths = [path / "receipt.json" if path.is_dir() else path for path in map(Path, (first, second))]
    before, after = map(read_receipt, paths)
    if not before.checked:
        raise HarnessError(f"{first} did not pass its checks ({before.status}), so it has no result to compare with")
    # The runs' predictions, for the paired test, lie beside the declaration.
    places = [folder / "experiments.yaml" for folder in (*paths[1].resolve().parents[:4], Path.cwd())]
    found = next(filter(Path.exists, places), None)
    return load(found) if found else None, [(before, Account.of_run(_compared_anew(None, before, after)))]


def _latest(files: list[str], names: list[str] | None) -> tuple[Project, list[tuple[Receipt | None, Account]]]:
    if len(files) > 2 or (files and files[0].endswith(".json")):
        raise HarnessError("give the declaration, or two receipts", help="harness compare EARLIER.json LATER.json")
    project = load(*files)
    store, pairs = Store(project.root), []
    latest = {run.cell: run for run in sorted([*store.runs(), *store.unfinished()], key=lambda run: run.id)}
    known = store.known(damaged=[])
    for name in project.select(names):
        run = latest.get(name)
        if run is None and names:
            raise HarnessError(f"{name} has no run to compare", help=f"harness run -e {shlex.quote(name)}")
        if run is None:
            common.show(f"{name}: no run yet")
            continue
        stored = store.stored(name)
        batch = [_compared_anew(project, stored, each) for each in made_with(run, known)]
        pairs.append((stored, account_of_batch(project, batch, known)))
    if not pairs:
        raise HarnessError("there is no run to compare", help="harness run")
    return project, pairs
