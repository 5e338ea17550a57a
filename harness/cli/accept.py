"""Store the latest run as the receipt that later runs are compared with."""

import argparse

from harness.cli import common
from harness.engine.finalize import Unacceptable, accept
from harness.engine.tapes import keep_declared, require_tapes_writable
from harness.errors import HarnessError
from harness.loader import load
from harness.records.receipt import made_with
from harness.records.store import Store
from harness.reports import terminal
from harness.reports.account import account_of_batch, receipts_as_json
from harness.reports.rows import rows_of
from harness.text import some


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    common.add_force(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    accepted, code = [], 0
    with common.stdout_aside(args.json):
        project = load(args.file)
        if not args.experiments and len(project.names) > 1:
            raise HarnessError("say which experiment to accept", help=f"-e takes {some(sorted(project.names), 20)}")
        for name in project.select(args.experiments):
            try:
                require_tapes_writable(project, [name], args.force)
                receipt = accept(project, name)
                keep_declared(project, name, args.force)
            except Unacceptable as error:
                common.warn(f"error: {error}")
                code = 1
            else:
                known = Store(project.root).known(damaged=[])
                account = account_of_batch(project, made_with(receipt, known), known)
                accepted += receipts_as_json([receipt], [account])
                values = some((f"{row.key} {row.value}" for row in rows_of([receipt])), 3)
                alone = f", the last of the repeats, with {values}; their mean is not stored" * (len(account.runs) > 1)
                what = f"all the same, it is now stored with {values}:" if account.status == "out of date" else "it is"
                common.say(f"{terminal.table([account])}\n  {what} run {receipt.id}{alone}")
    if args.json:
        common.show_json(accepted)
    return code
