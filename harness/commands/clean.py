"""Free what can be made again. It touches only `.harness/` and the temporary folders of dead runs."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.records.events import Started
from harness.records.receipt_file import read_receipt
from harness.records.store import Store
from harness.workspace import kept, scratch


def old_runs(root: Path, keep: int) -> list[Path]:
    """Return all runs but the latest `keep` of each experiment, the stored ones and those under way."""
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
    return runs


def caches(root: Path) -> list[Path]:
    """Return the caches of stages and of sealed and blind copies, unless a run is under way."""
    store = Store(root)
    if any(scratch.in_use(store.folder(run)) for run in store.ids()):
        return []
    stages = sorted((store.home / "stages").glob("*"), reverse=True)  # leftovers first
    return [*stages, *store.home.glob("stand-in-caches")]


def parts_of(run: Path, outputs: bool) -> list[Path]:
    """Return what is to be removed of an old run. Without `outputs`, that is all but its `kept/` folder."""
    if outputs or not (run / "kept").exists():
        return [run]
    return [path for path in run.iterdir() if path.name != "kept"]


def size(path: Path) -> int:
    return sum(file.lstat().st_size for file in (kept.files(path).values() if path.is_dir() else [path]))


def remove(root: Path, paths: list[Path]) -> None:
    for path in paths:
        # Half a stage's folder would be taken for all of it.
        doomed = path.rename(path.with_name(f"{path.name}.removed")) if path.parent.name == "stages" else path
        scratch.remove(doomed)
    scratch.sweep(scratch.base(root))
