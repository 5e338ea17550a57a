"""Free what can be made again. It touches only `.harness/` and the temporary folders of dead runs."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.records.events import Started
from harness.records.receipt_file import read_receipt
from harness.records.store import Store
from harness.workspace import scratch


def removable(root: Path, keep: int) -> dict[str, list[Path]]:
    """Runs but the latest `keep` of each experiment, and stage caches. What is in use or stored is left."""
    store, seen, runs = Store(root), Counter[str](), []
    stored = set()  # their predictions are what a paired test compares with, and their kept files are the result
    for path in store.all_stored():
        with suppress(HarnessError):
            stored.add(read_receipt(path).id)
    names = {receipt.id: receipt.cell for receipt in store.runs(damaged=[])}
    # A killed run has no receipt, and counts like any other, since `--resume` needs the latest.
    killed = (store.history(run) for run in store.ids() if not (store.folder(run) / "receipt.json").exists())
    names |= {receipt.id: receipt.cell for receipt in (each.receipt() for each in killed if each.latest(Started))}
    active = {run for run in store.ids() if scratch.in_use(store.folder(run))}
    for run in reversed(store.ids()):
        seen[names.get(run, "")] += 1
        if run not in stored | active and (run not in names or seen[names[run]] > keep):
            runs.append(store.folder(run))
    stages = [] if active else sorted((store.home / "stages").glob("*"), reverse=True)  # leftovers first
    stages += [] if active else store.home.glob("stand-in-caches")
    return {"runs": runs, "stages": stages}


def kept_files(runs: list[Path]) -> list[Path]:
    """The outputs that `keep` saved in these runs."""
    return [path for run in runs for path in sorted(run.glob("kept/**/*")) if path.is_file()]


def size(path: Path) -> int:
    return sum(os.lstat(f"{folder}/{name}").st_size for folder, _, names in os.walk(path) for name in names)


def remove(root: Path, paths: list[Path]) -> None:
    for path in paths:
        # Half a stage's folder would be taken for all of it.
        doomed = path.rename(path.with_name(f"{path.name}.removed")) if path.parent.name == "stages" else path
        scratch.remove(doomed)
    scratch.sweep(scratch.base(root))
