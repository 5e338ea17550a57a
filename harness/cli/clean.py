"""Free what can be made again. It touches only `.harness/` and the temporary folders of dead runs."""

import argparse
from collections import Counter
from itertools import chain
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.text import count, first, size
from harness.workspace import kept, scratch


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stored receipts, the runs that they came from, and runs under way are never removed."
    common.add_file(parser)
    parser.add_argument("--keep", type=int, default=1, metavar="N", help="latest runs to keep of each experiment (1)")
    parser.add_argument("--keep-stages", action="store_true", help="leave what `prepare` has made")
    parser.add_argument("--outputs", action="store_true", help="also remove the old runs' kept/ folders")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    if not Path(args.file).is_file():
        raise HarnessError(f"there is no {args.file}")
    if args.keep < 0:
        raise HarnessError("--keep cannot be negative")
    root = Path(args.file).parent.resolve()
    store = Store(root)
    known = {run.id: run for run in (*store.unfinished(), *store.runs(damaged=[]))}
    runs = {run: _parts_of(run, args.outputs) for run in _old_runs(store, known, args.keep)}
    runs = {run: parts for run, parts in runs.items() if parts}
    caches = [] if args.keep_stages else _caches(store)
    doomed = [*chain.from_iterable(runs.values()), *caches]
    freed, stages = sum(map(_bytes_in, doomed)), sum(map(Path.is_dir, caches))
    lost = [run / "kept" for run in runs if args.outputs]
    outputs = [str(path.relative_to(root)) for folder in lost for path in kept.files(folder).values()]
    left = [folder for folder in root.glob(".harness/runs/*/kept") if folder not in lost]
    if not args.dry_run:
        for run in (known[folder.name] for folder in runs if folder.name in known):
            store.retire(run)
        _remove(root, doomed)
    if args.json:
        summary = {"runs": len(runs), "stages": stages, "kept": outputs, "bytes": freed}
        common.show_json(summary | {"removed": not args.dry_run})
        return 0
    what = f"{count(len(runs), 'run')} and {count(stages, 'stage cache')} ({size(freed)})"
    common.show(f"{'would remove' if args.dry_run else 'removed'} {what}")
    for line in first([f"with the kept file {path}" for path in outputs], 20):
        common.show(f"  {line}")
    note = common.describe_kept(left)
    if note:
        why = "they belong to the stored and the latest runs" if args.outputs else "--outputs removes those of old runs"
        common.say(f"{note}; {why}")
    return 0


def _old_runs(store: Store, known: dict[str, Receipt], keep: int) -> list[Path]:
    """Return all runs but the latest `keep` of each cell, the stored ones and those under way."""
    # A stored run's predictions are what a paired test compares with, and its kept files are the result.
    stored = {run.id for run in store.read_all(store.all_stored(), damaged=[])}
    seen, old = Counter[str](), []
    for run in reversed(store.ids()):
        is_latest = False
        if run in known:  # also if it was killed, since `--resume` needs the latest
            seen[known[run].cell] += 1
            is_latest = seen[known[run].cell] <= keep or known[run].status == "running"
        if not (is_latest or run in stored or scratch.in_use(store.folder(run))):
            old.append(store.folder(run))
    return old


def _caches(store: Store) -> list[Path]:
    """Return the caches of stages and of sealed and blind copies, unless a run is under way."""
    if any(scratch.in_use(store.folder(run)) for run in store.ids()):
        return []
    stages = sorted((store.home / "stages").glob("*"), reverse=True)  # leftovers first
    return [*stages, *store.home.glob("stand-in-caches")]


def _parts_of(run: Path, outputs: bool) -> list[Path]:
    """Return what is to be removed of an old run. Without `outputs`, that is all but its `kept/` folder."""
    if outputs or not (run / "kept").exists():
        return [run]
    return [path for path in run.iterdir() if path.name != "kept"]


def _bytes_in(path: Path) -> int:
    return sum(file.lstat().st_size for file in (kept.files(path).values() if path.is_dir() else [path]))


def _remove(root: Path, paths: list[Path]) -> None:
    for path in paths:
        # Half a stage's folder would be taken for all of it.
        doomed = path.rename(path.with_name(f"{path.name}.removed")) if path.parent.name == "stages" else path
        scratch.remove(doomed)
    scratch.sweep(scratch.base(root))
