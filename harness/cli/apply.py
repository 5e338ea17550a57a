import argparse
import sys

from harness.cli import common
from harness.commands.apply import apply
from harness.loader import load
from harness.records.store import Store
from harness.reports.view.search import ended_worse
from harness.text import plain
from harness.workspace.patch import Conflict


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    file, run = common.declaration_and_run(args)
    with common.stdout_aside(args.json):
        project = load(file)
        receipt = Store(project.root).find(run)
        try:
            done = apply(project, receipt)
        except Conflict as conflict:
            print(f"error: {plain(conflict.message)}; no file was changed", file=sys.stderr)
            return 1
        lines = [f"{what} {name}" for name, what in done.items()]
        lines = lines or ["its patch is already in your files" if receipt.patch else "it has no patch"]
        if done and not receipt.checked:
            lines.append(f"warning: this run did not pass its checks ({receipt.status})")
        if done and ended_worse(receipt):
            lines.append("warning: this patch scored worse than the unpatched command")
        if receipt.command and receipt.command != project.experiments[receipt.cell].command:
            lines.append(f"to run it with --no-agent, declare its command: {receipt.command}")
        common.show("\n  ".join([f"{receipt.cell}: run {receipt.id}", *lines]))
    if args.json:
        common.show_json({"id": receipt.id, "experiment": receipt.experiment, "files": done})
    return 0
