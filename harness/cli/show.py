"""Show one run's steps, findings and patch."""

import argparse
from contextlib import suppress
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.loader import load
from harness.records.receipt import Receipt, made_with
from harness.records.store import Store
from harness.reports import terminal
from harness.reports.account import Account, account_of_batch, receipts_as_json


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    file, wanted = common.declaration_and_run(args)
    store = Store(Path(file).parent)
    run = _find(store, wanted)
    account, alone = _account_with(file, store, run), Account.of_run(run, store.trials(run))
    if args.json:
        common.show_json(*receipts_as_json([run], [account or alone]))
        return 0
    common.say(terminal.whole(run, account if account and account.cells[0].counted == [run] else alone))
    if run.patch:
        common.show(f"\npatch\n{run.patch.rstrip()}")
    if account and account.cells[0].counted != [run]:
        place = f"This is run #{account.runs.index(run) + 1} of {len(account.runs)} that were made together:\n"
        news = [notice for notice in account.notices if notice not in alone.notices and notice.level != "detail"]
        heading = place * (len(account.runs) > 1) + terminal.heading(account)
        common.say("\n".join(["", heading, *terminal.result_lines(account, news)]))
    if store.folder(run.id).is_dir():
        common.say(f"\nThe transcript and each attempt's output are in {store.folder(run.id)}/")
    kept = common.describe_kept([store.kept(run.id)])
    if kept:
        common.say(f"It {kept}")
    return 0


def _find(store: Store, wanted: str | None) -> Receipt:
    """The latest run may be one that was killed, and an earlier pass must not be taken for it."""
    unfinished = store.unfinished()
    found = [run for run in unfinished if wanted in (None, run.experiment, run.cell)]
    try:
        found.append(store.find(wanted))
    except HarnessError:
        found = found or [run for run in store.known(damaged=[]) if wanted and wanted in run.id]
        if not found:
            raise
    return max(found, key=lambda run: run.id)


def _account_with(file: str, store: Store, run: Receipt) -> Account | None:
    """Give the account of this run's batch. A declaration that is broken today does not hide yesterday's runs."""
    with suppress(HarnessError), common.stdout_aside():
        project, known = load(file), store.known(damaged=[])
        if run.cell in project.experiments and run in known and run.ended:
            return account_of_batch(project, made_with(run, known), known)
    return None
