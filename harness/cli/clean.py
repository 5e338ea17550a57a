import argparse
from itertools import chain
from pathlib import Path

from harness.cli import common
from harness.commands import clean
from harness.errors import HarnessError
from harness.text import count, first, size
from harness.workspace import kept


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
    runs = {run: parts for run in clean.old_runs(root, args.keep) if (parts := clean.parts_of(run, args.outputs))}
    caches = [] if args.keep_stages else clean.caches(root)
    doomed = [*chain.from_iterable(runs.values()), *caches]
    freed, stages = sum(map(clean.size, doomed)), sum(map(Path.is_dir, caches))
    lost = [run / "kept" for run in runs if args.outputs]
    outputs = [str(path.relative_to(root)) for folder in lost for path in kept.files(folder).values()]
    left = [folder for folder in root.glob(".harness/runs/*/kept") if folder not in lost]
    if not args.dry_run:
        clean.remove(root, doomed)
    if args.json:
        summary = {"runs": len(runs), "stages": stages, "kept": outputs, "bytes": freed}
        common.show_json(summary | {"removed": not args.dry_run})
        return 0
    what = f"{count(len(runs), 'run')} and {count(stages, 'stage cache')} ({size(freed)})"
    common.show(f"{'would remove' if args.dry_run else 'removed'} {what}")
    for line in first([f"with the kept file {path}" for path in outputs], 20):
        common.show(f"  {line}")
    if note := common.describe_kept(left):
        why = "they belong to the stored and the latest runs" if args.outputs else "--outputs removes those of old runs"
        common.show(f"{note}; {why}")
    return 0
