"""Store the latest run as the receipt that later runs are compared with."""

import argparse
import sys

from harness.cli import common
from harness.engine.finalize import Unacceptable, accept
from harness.engine.tapes import keep_declared, require_tapes_writable
from harness.errors import HarnessError
from harness.loader import load
from harness.reports import terminal
from harness.reports.account import accounts_of
from harness.text import plain, some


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
                print(f"error: {plain(str(error))}", file=sys.stderr)
                code = 1
            else:
                accepted.append(receipt)
                common.say(f"{terminal.table(accounts_of(project, [receipt]))}\n  it is run {receipt.id}")
    if args.json:
        common.show_json([receipt.model_dump(mode="json") for receipt in accepted])
    return code
