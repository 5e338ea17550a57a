import argparse
from pathlib import Path

from harness.cli import common
from harness.records.store import Store
from harness.reports import terminal


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    file, run = common.declaration_and_run(args)
    store = Store(Path(file).parent)  # a declaration that is broken today does not hide yesterday's runs
    receipt = store.find(run)
    if args.json:
        common.show_json(receipt.model_dump(mode="json"))
        return 0
    common.show(terminal.whole(receipt))
    if store.folder(receipt.id).is_dir():
        common.show(f"\nThe transcript and each attempt's output are in {store.folder(receipt.id)}/")
    return 0
