import argparse
from pathlib import Path

from harness.cli import common
from harness.commands import clean
from harness.errors import HarnessError
from harness.text import count, first


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stored receipts, the runs that they came from, and runs under way are never removed."
    common.add_file(parser)
    parser.add_argument("--keep", type=int, default=1, metavar="N", help="latest runs to keep of each experiment (1)")
    parser.add_argument("--keep-stages", action="store_true", help="leave what `prepare` has made")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    if not Path(args.file).is_file():
        raise HarnessError(f"there is no {args.file}")
    if args.keep < 0:
        raise HarnessError("--keep cannot be negative")
    root = Path(args.file).parent.resolve()
    found = clean.removable(root, args.keep)
    runs, stages = found["runs"], [] if args.keep_stages else found["stages"]
    freed, caches = sum(map(clean.size, runs + stages)), sum(map(Path.is_dir, stages))
    kept = [str(path.relative_to(root)) for path in clean.kept_files(runs)]
    if not args.dry_run:
        clean.remove(root, runs + stages)
    if args.json:
        common.show_json(
            {"runs": len(runs), "stages": caches, "kept": kept, "bytes": freed, "removed": not args.dry_run}
        )
    else:
        what = f"{count(len(runs), 'run')} and {count(caches, 'stage cache')} ({freed / 2**20:,.1f} MiB)"
        common.show(f"{'would remove' if args.dry_run else 'removed'} {what}")
        for line in first(kept, 20):
            common.show(f"  with the kept file {line}" if line in kept else f"  {line}")
    return 0
