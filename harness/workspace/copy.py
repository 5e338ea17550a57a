"""A folder that is made to hold exactly a tree, by rewriting only what differs."""

import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace.digests import Digests, of_file
from harness.workspace.layout import CACHES, Layout, Patterns, escape_parents, inside, stem
from harness.workspace.scratch import remove
from harness.workspace.tree import Blob, Content, File, SourceChanged, Stamp, Tree, is_environment, stamp

LARGE = 16 << 20


class Copy:
    """Every file in it is a real one, so that a command behaves as it does by hand."""

    def __init__(self, root: Path, layout: Layout, digests: Digests | None = None) -> None:
        self.root, self.layout, self.digests = root, layout, digests or Digests()
        self.folder = root / layout.nest
        self.aside = root.with_name(f"{root.name}.aside")  # the temporary folder, import shims and the recording
        self.elsewhere = self.aside / "elsewhere"  # what a confined command wrote to /tmp or the home folder
        self.tree = Tree()
        self._placed: dict[str, tuple[Content, Stamp]] = {}

    def path(self, name: str) -> Path:
        return Path(os.path.normpath(f"{self.folder}/{name}"))

    def sync(self, tree: Tree) -> None:
        """Make the folder hold exactly this tree. Raises SourceChanged."""
        self.tree = tree
        present, folders = self.survey(everything=True)
        wanted = {""}
        for name in [*tree.folders, *map(os.path.dirname, tree.files)]:
            while name not in wanted:
                wanted.add(name)
                name = os.path.dirname(name)
        for name in present.keys() - tree.files.keys():
            os.unlink(self.path(name))
        for name in folders - wanted:
            if not inside(self.folder, self.path(name)):
                remove(self.path(name))
        for name in sorted(wanted - folders):
            self.path(name).mkdir(parents=True, exist_ok=True)
        for name, content in tree.files.items():
            if self._placed.get(name) != (content, present.get(name)):
                self._write(name, content)
        for name, target in tree.links.items():
            self.path(name).symlink_to(target)
        remove(self.aside / "tmp")
        remove(self.elsewhere)

    def survey(self, everything: bool = False, skip: Set[str] = CACHES) -> tuple[dict[str, Stamp], set[str]]:
        """Return the files and links that are there now, and the folders.

        Without `everything`, an environment counts as one file, and whatever has a name in `skip` is passed over.
        """
        files: dict[str, Stamp] = {}
        folders: set[str] = set()
        self.make_folder(self.root)
        own, pending = f"{self.folder}/", [str(self.root)]
        while pending:
            folder = pending.pop()
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o700)
            for entry in os.scandir(folder):
                path = entry.path
                name = path[len(own) :] if path.startswith(own) else os.path.relpath(path, self.folder)
                if not everything and entry.name in skip and name not in self.tree.files:
                    continue
                if entry.is_dir(follow_symlinks=False) and (everything or not is_environment(path)):
                    folders.add(name)
                    pending.append(path)
                else:
                    files[name] = stamp(entry.stat(follow_symlinks=False))
        return files, folders

    def untouched(self, name: str, now: Stamp | None) -> bool:
        return name in self._placed and self._placed[name][1] == now

    def trust(self, name: str, now: Stamp) -> None:
        """It was touched, and still has its bytes."""
        self._placed[name] = self.tree.files[name], now

    def place(self, files: Iterable[tuple[str, Content | None]]) -> None:
        """Write or remove some files, whatever now stands in their way."""
        for name, content in files:
            path = self.path(name)
            self.make_folder(path.parent)
            remove(path)
            if content is not None:
                self._write(name, content)

    def make_folder(self, folder: Path) -> None:
        """Make a real folder, even if a command has left a file or a link on the way to it."""
        for path in [*reversed(folder.parents), folder]:
            if inside(path, self.root) and (path.is_symlink() or not path.is_dir()):
                remove(path)
                path.mkdir()

    def regular(self, name: str) -> str | None:
        """Return where to read one of its files, or None if that is missing, is no file, or links out of it."""
        real = os.path.realpath(self.path(name))
        return real if inside(real, self.root) and os.path.isfile(real) else None

    def find(self, declared: str, present: Iterable[str], folders: bool = False) -> dict[str, str]:
        """Return the names of the files that a path or glob matches, each under its spelling in the declaration."""
        name = self.layout.name(declared)
        if self.regular(name):
            return {declared: name}
        wanted = Patterns([name] if folders or not self.path(name).is_dir() else [])
        found = [other for other in sorted(present) if other in wanted and self.regular(other)]
        return {os.path.normpath(f"{stem(declared)}/{os.path.relpath(other, stem(name))}"): other for other in found}

    def contents(self, move_to: Path | None = None) -> Tree:
        """Return what the folder holds now, as a tree that another copy can be made from.

        With `move_to`, what a command wrote is moved there, so the tree stays whole when this folder is used again.
        """
        (present, folders), files, links = self.survey(everything=True), dict[str, Content](), {}
        for number, (name, now) in enumerate(present.items()):
            if self.untouched(name, now):
                files[name] = self._placed[name][0]
            elif stat.S_ISLNK(now[1]):
                links[name] = os.readlink(self.path(name))
            elif stat.S_ISREG(now[1]):
                files[name] = File.at(
                    shutil.move(self.path(name), move_to / str(number)) if move_to else self.path(name)
                )
        below = frozenset(name for name in folders if not inside(self.folder, self.path(name)))
        return replace(self.tree, files=files, folders=below, links=links)

    def _write(self, name: str, content: Content) -> None:
        path = f"{self.folder}/{name}"
        if os.path.lexists(path):
            os.unlink(path)
        try:
            _put(content, path)
        except OSError as error:
            if isinstance(content, File) and not content.unchanged:
                raise SourceChanged(name) from None
            raise cannot_copy(name, error) from None
        if isinstance(content, File) and not content.unchanged and self.digests.known(content) != of_file(path):
            raise SourceChanged(name)
        self._placed[name] = content, stamp(os.lstat(path))


def cannot_copy(name: str, error: OSError) -> HarnessError:
    advice = "free some space or set TMPDIR, and list what is not needed under `exclude`"
    return HarnessError(f"cannot copy {name}: {error.strerror}", help=advice)


def duplicate(source: str, target: str, size: int) -> None:
    """Copy a file. For a large one `cp` is used, which shares blocks where the disk can, and keeps holes."""
    if size >= LARGE and sys.platform == "linux":
        cloned = subprocess.run(["cp", "--reflink=auto", source, target], stderr=subprocess.DEVNULL)
        if cloned.returncode == 0:
            return
        remove(Path(target))
    shutil.copyfile(source, target)


def take_out(source: Path, target: Path, link: bool) -> None:
    """Put a file of a copy at `target`, in place of whatever is there. With `link` that costs nothing on one disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(target)
    if link and source.resolve() == source:  # behind a symbolic link may lie an input
        with suppress(OSError):
            os.link(source, target)
    if not target.exists():
        duplicate(str(source), str(target), os.path.getsize(source))
        shutil.copystat(source, target)


def _put(content: Content, path: str) -> None:
    """Write a file with an mtime in the past, which shows even a later write within the same tick of the clock."""
    if isinstance(content, Blob):
        Path(path).write_bytes(content.data)
        modified = time.time_ns() - 10**9
    else:
        duplicate(content.path, path, content.size)
        modified = content.stamp[2]
    os.chmod(path, 0o755 if content.executable else 0o644)
    os.utime(path, ns=(modified, modified))


class CopyPool:
    """Its copies are the folders `NAME-1`, `NAME-2` and so on. The one that came back last is lent first."""

    def __init__(self, name: Path, layout: Layout, digests: Digests) -> None:
        self._name, self._layout, self._digests = name, layout, digests
        self._free: list[Copy] = []
        self._made, self._lock = 0, threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Copy]:
        with self._lock:
            if not self._free:
                self._made += 1
                self._free.append(Copy(Path(f"{self._name}-{self._made}"), self._layout, self._digests))
            copy = self._free.pop()
        try:
            yield copy
        finally:
            self._free.append(copy)


def snapshot(tree: Tree, folder: Path) -> Tree:
    """Return the same tree with its files in `folder`, less any that has vanished, such as an editor's swap file.

    A large file is only linked to, since it would be copied twice. A copy refuses one that has changed since.
    """
    files: dict[str, Content] = {}
    for name, content in tree.files.items():
        path = f"{folder}/{escape_parents(name)}"
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if isinstance(content, File) and content.size >= LARGE:
                os.symlink(content.path, path)
                files[name] = File(path, content.stamp)
            else:
                _put(content, path)
                files[name] = File.at(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise cannot_copy(name, error) from None
    return replace(tree, files=files)
