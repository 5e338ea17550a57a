"""Put a run's patch into the user's files, whole or not at all."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt
from harness.workspace import patch
from harness.workspace.layout import inside
from harness.workspace.locks import write_whole
from harness.workspace.tree import Blob, File


def apply(project: Project, receipt: Receipt) -> dict[str, str]:
    """What was done to each file. Nothing, if the patch is empty or already there."""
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
