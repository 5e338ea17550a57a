"""Arguments and output that several commands share."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.text import count, fit, plain, size
from harness.workspace.outputs import require_writable


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=_declaration, default="experiments.yaml", metavar="FILE", help="default: %(default)s"
    )


def _declaration(path: str) -> str:
    return os.path.join(path, "experiments.yaml") if os.path.isdir(path) else path


def add_experiments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-e", "--experiment", dest="experiments", action="append", metavar="NAME", help="only this one; may be repeated"
    )


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help="a run's id, an experiment or a receipt; default: the latest"
    )
    parser.add_argument("-f", "--file", type=_declaration, default="experiments.yaml", help="default: %(default)s")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone on standard output")


def add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", "-v", action="store_true", help="also show each check, rerun and piece of advice")


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="also replace a file that the harness did not write")


def write_output(path: Path, content: bytes, force: bool) -> None:
    require_writable(path, force)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise HarnessError(f"cannot write {path}: {error.strerror}") from None


def describe_kept(folders: Iterable[Path]) -> str:
    """Say how much these `kept/` folders hold, and where. Returns nothing if they hold nothing."""
    from harness.workspace import kept

    filled = [folder for folder in folders if folder.is_dir()]
    sizes = [path.stat().st_size for folder in filled for path in kept.files(folder).values()]
    if not sizes:
        return ""
    place = os.path.relpath(filled[0] if len(filled) == 1 else filled[0].parent.parent / "*/kept")
    return f"kept {count(len(sizes), 'output')} ({size(sum(sizes))}) in {place}/"


def tell_kept(folders: Iterable[Path]) -> None:
    with suppress(OSError):  # as with progress, nobody may be watching
        note = describe_kept(folders)
        if note:
            warn(note)


def show(text: str) -> None:
    try:
        print(plain(text))
    except BrokenPipeError:  # as under `| head`: the work goes on, and the exit code is still its own
        discard(1)


def say(text: str) -> None:
    """Show prose, whose lines are broken to fit the terminal."""
    show(fit(plain(text), sys.stdout))


def warn(text: str) -> None:
    print(fit(plain(text), sys.stderr), file=sys.stderr)


def show_json(value: object) -> None:
    show(json.dumps(value, indent=2))


def discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


@contextmanager
def stdout_aside(active: bool = True) -> Iterator[None]:
    """Whatever a plugin, or a program that it starts, prints goes to standard error."""
    if not active:
        yield
        return
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def declaration_and_run(args: argparse.Namespace) -> tuple[str, str | None]:
    """Other commands take the declaration first, so it is understood there too."""
    return (args.run, None) if args.run and args.run.endswith((".yaml", ".yml")) else (args.file, args.run)
