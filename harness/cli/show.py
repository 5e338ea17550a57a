"""Show one run's steps, findings and patch."""

import argparse
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.reports import terminal
from harness.reports.notices import trials_of
from harness.reports.view import unfinished_runs


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    file, run = common.declaration_and_run(args)
    store = Store(Path(file).parent)  # a declaration that is broken today does not hide yesterday's runs
    receipt = _find(store, run)
    if args.json:
        common.show_json(receipt.model_dump(mode="json"))
        return 0
    common.show(terminal.whole(receipt, trials_of(receipt, store)))
    if store.folder(receipt.id).is_dir():
        common.show(f"\nThe transcript and each attempt's output are in {store.folder(receipt.id)}/")
    note = common.describe_kept([store.kept(receipt.id)])
    if note:
        common.show(f"It {note}")
    return 0


def _find(store: Store, wanted: str | None) -> Receipt:
    """The latest run may be one that was killed, and an earlier pass must not be taken for it."""
    unfinished = list(unfinished_runs(store))
    found = [run for run in unfinished if wanted in (None, run.experiment, run.cell)]
    try:
        found.append(store.find(wanted))
    except HarnessError:
        found = found or [run for run in unfinished if wanted and wanted in run.id]
        if not found:
            raise
    return max(found, key=lambda run: run.id)
