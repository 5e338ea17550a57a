"""A run's temporary folder, outside the project. What a killed run leaves is tidied up by the next."""

import fcntl
import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from harness.workspace.layout import TOOL_CACHES, escape_parents, inside

RESCUE_NOTE = "keep.json"  # beside a copy, while a command whose outputs are to be kept runs there
_PREFIX, _LOCK = "harness-run-", "in-use"
_SHORT_PREFIX = "harness-tmp-"
_LONGEST_TMPDIR = 48  # a socket's path has about 100 bytes, and `multiprocessing` makes its sockets in TMPDIR


def remove(path: Path) -> None:
    """Remove a file, link or folder, also one that a command made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def base(*projects: Path) -> Path:
    folder = Path(tempfile.gettempdir()).resolve()
    return Path("/tmp").resolve() if any(inside(folder, project) for project in projects) else folder


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """Show that a folder is in use for as long as this process lives."""
    with open(path / _LOCK, "w") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    (path / _LOCK).unlink(missing_ok=True)


def in_use(path: Path) -> bool:
    try:
        with open(path / _LOCK) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


@contextmanager
def scratch(*projects: Path) -> Iterator[Path]:
    sweep(base(*projects))
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=base(*projects)))
    try:
        with hold(folder):
            yield folder
    finally:
        with suppress(OSError):
            remove(folder)


def short_name(folder: Path) -> Path:
    """Return a folder's name for TMPDIR: its own path, or if that is too long, one for a link or mount."""
    if len(os.fsencode(folder)) <= _LONGEST_TMPDIR or not os.access("/tmp", os.W_OK):
        return folder
    return Path("/tmp").resolve() / (_SHORT_PREFIX + sha256(os.fsencode(folder)).hexdigest()[:12])


@contextmanager
def linked(link: Path, target: Path) -> Iterator[bool]:
    """Make a symbolic link for as long as the block lasts. Yield False if something else has that name."""
    try:
        link.symlink_to(target)
    except OSError:
        yield False
        return
    try:
        yield True
    finally:
        with suppress(OSError):
            if link.readlink() == target:
                link.unlink()


def sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError, ValueError):  # a folder whose outputs cannot be rescued stays
            status = (folder / _LOCK).lstat()
            # A folder that was made a moment ago may not be locked yet.
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > 5 and not in_use(folder):
                for note in folder.glob(f"*.aside/{RESCUE_NOTE}"):
                    _rescue(note)
                remove(folder)
    for link in Path("/tmp").glob(f"{_SHORT_PREFIX}*"):
        with suppress(OSError):
            if link.lstat().st_uid == os.getuid() and not link.exists():
                link.unlink()


def _rescue(note: Path) -> None:
    """Move what a killed run's command wrote, which is whatever is newer than the note, to that run's `kept/`."""
    root, workdir, project, kept = json.loads(note.read_bytes())
    began = note.stat().st_mtime_ns
    for parent, folders, names in os.walk(root) if os.path.isdir(project) else ():
        folders[:] = [name for name in folders if name not in TOOL_CACHES]
        for path in (Path(parent, name) for name in names):
            status = path.lstat()
            target = Path(kept, escape_parents(os.path.relpath(path, workdir)))
            # On a cluster, another worker may since have made the same run, whose file then stays.
            newest = max(began, target.stat().st_mtime_ns if target.exists() else 0)
            if stat.S_ISREG(status.st_mode) and status.st_mtime_ns >= newest:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
