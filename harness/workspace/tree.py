"""What a copy is to hold: for each name, where its content comes from."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.text import MARK, decode_output
from harness.workspace.layout import CACHES, Layout, Patterns, inside, is_code, stem

Stamp = tuple[int, int, int, int, int]
_RUN_ID = "[0-9a-f]{32}"
_MLFLOW = ("*/meta.yaml", "*/" + "[0-9a-f]" * 32, "*/models/m-*")
_RUNS = {"wandb": ("run-[0-9]*", "offline-run-[0-9]*"), "mlruns": _MLFLOW, "mlartifacts": _MLFLOW}
_READING = re.compile(r"\bsearch_runs\b|\bmodels:/|\b(?:mlruns|mlartifacts)/[\w*{]|\bwandb/(?:\*|(?:\w+-)?run\b)")


def stamp(status: os.stat_result) -> Stamp:
    """Any write changes it, since no program can set ctime. It saves work, and never stands in for a digest."""
    return status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class File(NamedTuple):
    path: str
    stamp: Stamp

    @classmethod
    def at(cls, path: str | Path) -> "File":
        return cls(str(path), stamp(os.stat(path)))

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def executable(self) -> bool:
        return bool(self.stamp[1] & stat.S_IXUSR)

    @property
    def unchanged(self) -> bool:
        try:
            return stamp(os.stat(self.path)) == self.stamp
        except FileNotFoundError:
            return False

    def read(self) -> bytes:
        return Path(self.path).read_bytes()


class Blob(NamedTuple):
    data: bytes
    executable: bool = False

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self) -> bytes:
        return self.data


Content = File | Blob


class SourceChanged(HarnessError):
    """A file is no longer what it was when the run took note of it."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} changed in the project during the run",
            help="leave it alone until the run ends, or list it under `exclude` if the experiment does not need it",
        )


@dataclass(frozen=True)
class Tree:
    files: dict[str, Content] = field(default_factory=dict)
    folders: frozenset[str] = frozenset()  # a script may count on a folder that is empty
    environments: tuple[str, ...] = ()  # virtual environments and node_modules, which are never copied
    links: dict[str, str] = field(default_factory=dict)  # symbolic links that a command made, and where they point

    def changed(self, changes: Mapping[str, Content | None]) -> "Tree":
        files = {name: content for name, content in {**self.files, **changes}.items() if content is not None}
        removed = {os.path.dirname(name) for name, content in changes.items() if content is None}
        folders = self.folders - (removed - {os.path.dirname(name) for name in files} if removed else removed)
        for name in self.folders & files.keys():  # a folder that has become a file
            folders = frozenset(folder for folder in folders if not inside(folder, name))
            files = {file: content for file, content in files.items() if not file.startswith(f"{name}/")}
        return replace(self, files=files, folders=folders)

    def only(self, wanted: Patterns) -> "Tree":
        files = {name: content for name, content in self.files.items() if name in wanted}
        return replace(self, files=files, folders=frozenset(name for name in self.folders if name in wanted))


def is_environment(folder: str) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.endswith("/node_modules") or any(os.path.exists(f"{folder}/{mark}") for mark in marks)


def is_worktree(folder: str) -> bool:
    """Return whether this is another checkout of a repository, such as one in .claude/worktrees."""
    with suppress(OSError), open(f"{folder}/.git", "rb") as file:
        return os.path.basename(os.path.dirname(file.read(4096).strip())) == b"worktrees"
    return False


def walk(
    folder: str, name: str, enter: Callable[[str, str], bool], above: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each file, through links, in the folders that `enter(name, path)` allows."""
    real = os.path.realpath(folder)
    if any(inside(earlier, real) for earlier in above):  # a link back up
        return
    try:
        entries = list(os.scandir(folder))
    except PermissionError:
        raise HarnessError(f"cannot read the folder {name}: permission denied") from None
    prefix = "" if name == "." else f"{name}/"
    for entry in entries:
        if entry.name in CACHES or (entry.is_symlink() and not os.path.exists(entry.path)):
            continue
        if entry.is_file():
            yield prefix + entry.name, entry.path
        elif entry.is_dir() and enter(prefix + entry.name, entry.path):
            yield from walk(entry.path, prefix + entry.name, enter, (*above, real))


def find(layout: Layout, pattern: str) -> dict[str, str]:
    """Return the paths of the project's files that a file, folder or glob names."""
    start = pattern if layout.path(pattern).exists() else stem(pattern)
    path = str(layout.path(start))
    if not os.path.isdir(path):
        return {start: path} if os.path.isfile(path) and not layout.protected(start) else {}
    wanted, depth = Patterns([pattern]), pattern.count("/")

    def enter(name: str, folder: str) -> bool:
        reachable = "**" in pattern or name.count("/") < depth or name in wanted
        return reachable and not _private(layout, name, folder) and not is_environment(folder)

    found = walk(path, start, enter)
    if inside(layout.workdir, path):  # through `..`, the project's own files keep their own names
        found = ((layout.name(name), file) for name, file in found)
    return {name: file for name, file in found if (start == pattern or name in wanted) and not layout.protected(name)}


def scan(layout: Layout) -> Tree:
    """Return the project as it stands, less what no copy holds. Stages add what they make."""
    folders, environments, logs = set(), [], {}

    def wanted(name: str, path: str) -> bool:
        """A file that the user cannot read is left out, since their script could not read it either."""
        return not (_private(layout, name, path) or name in layout.excluded) and os.access(path, os.R_OK)

    def enter(name: str, path: str) -> bool:
        if is_environment(path):
            environments.append(name)
        elif wanted(name, path) and name not in layout.made and not is_worktree(path):
            if is_tracker_folder(path):
                logs[name] = path
            else:
                folders.add(name)
        return name in folders

    def files_in(path: str, name: str) -> dict[str, str]:
        return {name: path for name, path in walk(path, name, enter) if wanted(name, path) and not _is_report(path)}

    paths = files_in(str(layout.workdir), ".")
    sources = [path for name, path in paths.items() if is_code(name)] if logs else []
    for name, path in list(logs.items()):
        if _tracker_is_read(path, chain(layout.commands, map(read_start, sources))):
            folders.add(name)
            paths |= files_in(path, name)
    for pattern in [*layout.pins.patterns, *layout.needs.patterns]:
        paths |= find(layout, pattern)
    files: dict[str, Content] = {}
    for name, path in paths.items():
        if name not in layout.made and (name not in layout.outputs or name in layout.pins):
            with suppress(FileNotFoundError):  # an editor's temporary file
                files[name] = File.at(path)
    folders = {name for name in folders if name not in layout.outputs}
    folders |= {os.path.dirname(n) for n in layout.outside if n in layout.outputs and layout.path(n).parent.is_dir()}
    return Tree(files, frozenset(folders), tuple(environments))


def _private(layout: Layout, name: str, path: str) -> bool:
    return layout.protected(name) or (os.path.islink(path) and layout.protected(layout.name(os.path.realpath(path))))


def read_start(path: str | Path, size: int = 1 << 20) -> str:
    """Return the text that a file starts with, or nothing if there is no such file to read."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return decode_output(file.read(size))
    return ""


def _is_report(path: str) -> bool:
    """Reports and tables hold stored values, under any name. A table in CSV has the mark at the end of its header."""
    with suppress(OSError), open(path, "rb") as file:
        return not is_code(path) and MARK.encode() in file.read(300) + file.readline(8192)
    return False


def is_tracker_folder(path: str) -> bool:
    """Do wandb or MLflow keep earlier runs here? Such a folder grows without end, and an experiment seldom reads it.

    It is known by what it holds, since a package may be called `wandb` and MLflow's folder may have any name.
    """
    name = "mlruns" if os.path.isdir(f"{path}/.trash") else os.path.basename(path)
    return any(next(Path(path).glob(pattern), None) for pattern in _RUNS.get(name, ()))


def _tracker_is_read(path: str, sources: Iterable[str]) -> bool:
    """Return whether one of the texts reads from the folder: by a search, a path, a registered model or a run's id."""
    for text in sources:
        ids = set(re.findall(rf"\b{_RUN_ID}\b", text)) if "run" in text.lower() else ()
        if _READING.search(text) or any(next(Path(path).glob(f"*/{run}"), None) for run in ids):
            return True
    return False
