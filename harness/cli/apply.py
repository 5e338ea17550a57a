"""Put a run's patch into the user's files, whole or not at all."""

import argparse
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.workspace import patch
from harness.workspace.layout import inside
from harness.workspace.locks import write_whole
from harness.workspace.patch import Conflict
from harness.workspace.tree import Blob, File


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
            common.warn(f"error: {conflict.message}; no file was changed")
            return 1
        lines = [f"{what} {name}" for name, what in done.items()]
        lines = lines or ["its patch is already in your files" if receipt.patch else "it has no patch"]
        if done and not receipt.checked:
            lines.append(f"warning: this run did not pass its checks ({receipt.status})")
        if done and receipt.ended_worse:
            lines.append("warning: this patch scored worse than the unpatched command")
        if receipt.command and receipt.command != project.experiments[receipt.cell].command:
            lines.append(f"to run it with --no-agent, declare its command: {receipt.command}")
        common.say("\n  ".join([f"{receipt.cell}: run {receipt.id}", *lines]))
    if args.json:
        common.show_json({"id": receipt.id, "experiment": receipt.experiment, "files": done})
    return 0


def apply(project: Project, receipt: Receipt) -> dict[str, str]:
    """Return what was done to each file, which is nothing if the patch is empty or already there."""
    layout = project.layout(project.select([receipt.cell])[0])
    for name in patch.touched(receipt.patch):  # a receipt may come from somebody else
        real = layout.name(os.path.realpath(layout.path(name)))
        if inside(real, "..") or any(layout.protected(n) or n in layout.pins for n in (layout.name(name), real)):
            raise HarnessError(f"the patch touches {name}, which is pinned, reserved, or outside `workdir`")
    changes = patch.apply(receipt.patch, lambda n: File.at(layout.path(n)) if layout.path(n).is_file() else None)
    done = {}
    with ExitStack() as undo:
        for name, new in sorted(changes.items(), key=lambda change: change[1] is not None):
            path = layout.path(name)
            done[name] = "removed" if new is None else "changed" if path.is_file() else "added"
            _put(path if new is None else path.resolve(), new, undo)
        undo.pop_all()
    return done


def _put(path: Path, new: Blob | None, undo: ExitStack) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
    for emptied, _, _ in os.walk(path, topdown=False):  # a folder that becomes a file; the patch has emptied it
        os.rmdir(emptied)
        undo.callback(os.mkdir, emptied)
    link = os.readlink(path) if path.is_symlink() else None
    old, mode = (path.read_bytes(), path.stat().st_mode & 0o7777) if path.exists() else (None, 0o644)
    if new is None:
        path.unlink()
    else:
        write_whole(path, new.data)
    undo.callback(_restore, path, link, old, mode)
    if new is not None:
        path.chmod(mode if new.executable == bool(mode & 0o100) else mode | 0o111 if new.executable else mode & ~0o111)


def _restore(path: Path, link: str | None, old: bytes | None, mode: int) -> None:
    with suppress(OSError):
        if link:
            path.symlink_to(link)
        elif old is None:
            path.unlink()
        else:
            write_whole(path, old)
            path.chmod(mode)
