"""Run experiments under the checks, and report on them."""

import argparse
import shlex
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

from harness.cli import common
from harness.commands.run import run
from harness.declaration.agent import Backend
from harness.engine.batch import Interrupted
from harness.loader import load
from harness.records.receipt import exit_code
from harness.records.store import Store
from harness.reports import terminal
from harness.reports.account import accounts_of, receipts_as_json
from harness.reports.progress import Progress
from harness.workspace.outputs import require_writable


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    add = parser.add_argument
    add("--no-agent", action="store_true", help="make one attempt with the declared command, and call no model")
    add("--accept", action="store_true", help="store this run, with today's files, if it passes every check")
    add("--preview", action="store_true", help="run with today's pinned files, show what moved, and store nothing")
    add("--locked", action="store_true", help="for CI: a missing stored receipt fails, and receipts/ is not written")
    add("--resume", action="store_true", help="take over from the latest unfinished run, with the replies it paid for")
    add("--replay", action="store_true", help="answer model calls from the stored tape, with no key and no network")
    add("--repeat", type=int, default=1, metavar="K", help="make K independent runs of each experiment")
    add("--jobs", "-j", type=int, default=1, metavar="N", help="run N cells, seeds or draws at once")
    add("--cluster", metavar="ADDRESS", help="run on a Dask scheduler")
    add("--backend", choices=get_args(Backend), help="in place of agent.backend")
    add("--model", help="in place of agent.model")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add("--markdown", type=Path, metavar="FILE", help="also write a Markdown summary")
    common.add_verbose(parser)
    common.add_force(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    files = {"junit": args.junit, "markdown": args.markdown}
    for path in filter(None, files.values()):  # now, and not after an hour's run
        require_writable(path, args.force)
        path.parent.mkdir(parents=True, exist_ok=True)
    flags = ("no_agent", "accept", "preview", "locked", "resume", "replay", "force")
    options = {key: getattr(args, key) for key in (*flags, "repeat", "jobs", "cluster", "backend", "model")}
    with common.stdout_aside(args.json):
        project, interrupted = load(args.file), False
        try:
            receipts = run(project, args.experiments, watcher=Progress(sys.stderr, verbose=args.verbose), **options)
        except Interrupted as interrupt:
            receipts, interrupted = interrupt.receipts, True
        accounts = accounts_of(project, receipts)
        for kind, path in files.items():  # first, in case the output cannot be written
            if path:
                report = import_module(f"harness.reports.{kind}").render(accounts)
                common.write_output(path, report.encode(), args.force)
        kept = common.describe_kept(Store(project.root).kept(receipt.id) for receipt in receipts)
        if interrupted and kept:  # the interrupt may also have ended whatever reads standard output
            common.warn(kept)
        common.say(terminal.table(accounts, args.verbose, "" if interrupted else kept))
        named = args.experiments or ()
        passed = [each.cell if each.cell in named else each.experiment for each in receipts if each.checked]
        if args.preview and passed:
            which = shlex.join(word for name in dict.fromkeys(passed) for word in ("-e", name))
            common.say(f"this was a preview, and nothing is stored. To store it: harness accept {which}")
    if args.json:
        common.show_json(receipts_as_json(receipts, accounts))
    return 130 if interrupted else exit_code(receipts)
