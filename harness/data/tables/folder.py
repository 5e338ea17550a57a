"""A folder as a table: each file is a row, labelled by its sub-folder, or else a shard that holds many rows."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Self

import pandas as pd

from harness.data.tables.source import Cells, Changes, Source, text_frame
from harness.errors import ReadError
from harness.text import read_text
from harness.workspace.digests import of_file

UNLABELLED = "unlabelled"
_LITTER = {"Thumbs.db", "desktop.ini", "__pycache__", "__MACOSX", "_SUCCESS"}
_LONGEST_TEXT = 2**16  # bytes; a longer text is compared by its digest, as any other file is


def list_files(name: str, root: Path) -> list[str]:
    """Return the paths inside the folder, sorted by sub-folder and then by name, without hidden files."""

    def refuse(error: OSError) -> None:
        raise ReadError(f"{name} cannot be read: {error.strerror}")

    found: list[PurePosixPath] = []
    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        if here.is_symlink() and any(here.samefile(above) for above in here.parents):
            raise ReadError(f"{name}/{here.relative_to(root)} is a link to a folder that holds it")
        folders[:] = filter(_counts, folders)
        inside = PurePosixPath(here.relative_to(root))
        found += [inside / file for file in filter(_counts, files)]
    return [str(path) for path in sorted(found, key=lambda path: path.parts)]


def _counts(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


class Folder(Source):
    """The columns are `id` (the file's name, or its path if names repeat), `path`, `label` and `content`."""

    def __init__(self, name: str, root: Path, paths: list[str]) -> None:
        self.name, self.root, self.paths = name.rstrip("/"), root, paths
        self.labelled = any("/" in path for path in paths)
        if self.labelled and (loose := [path for path in paths if "/" not in path]):
            # A README or a list of labels beside the class folders is no row.
            self.labelled = len(loose) * 2 < len(paths)
            self.paths = [path for path in paths if "/" in path] if self.labelled else paths

    @cached_property
    def frame(self) -> pd.DataFrame:
        paths = [os.fsencode(path).decode(errors="backslashreplace") for path in self.paths]
        names = [path.rpartition("/")[2] for path in paths]
        labels = {"label": [path.partition("/")[0] for path in paths]} if self.labelled else {}
        ids = names if len(set(names)) == len(names) else paths
        return text_frame({"id": ids, "path": paths, **labels, "content": [self._content(p) for p in self.paths]})

    def with_cells(self, columns: Cells) -> Changes:
        if others := sorted(columns.keys() - {"label"}):
            raise ReadError(f"{self.name} is a folder: its `label` can be changed, and its `{others[0]}` cannot")
        cells = columns["label"]
        if None in cells.values():
            return self._unlabelled()
        moves = {self.paths[at]: f"{label}/{self.paths[at].partition('/')[2]}" for at, label in cells.items()}
        moves = {old: new for old, new in moves.items() if old != new}
        taken = set(self.paths) - moves.keys()
        placed = {f"{self.name}/{_free(new, taken)}": self.root / old for old, new in moves.items()}
        return {**{f"{self.name}/{old}": None for old in moves}, **placed}

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        kept = {self.paths[at] for source, positions in rows if source is self for at in positions}
        # With the last row goes the whole folder, since a list of labels may lie beside the class folders.
        gone = [f"{self.name}/{path}" for path in self.paths if path not in kept] if kept else [self.name]
        added = [(source, source.paths[at]) for source, positions in rows if source is not self for at in positions]
        placed = {f"{self.name}/{_free(path, kept)}": source.root / path for source, path in added}
        return {**dict.fromkeys(gone), **placed}

    def _unlabelled(self) -> Changes:
        """Move every file to one sub-folder, so that a loader of class folders still finds them."""
        files: dict[str, Path] = {}
        for path in self.paths:
            label, name = path.partition("/")[0], path.rpartition("/")[2]
            place = f"{self.name}/{UNLABELLED}/{name}"
            if place in files:
                raise self._telling(f"two of them are named {name}")
            files[place] = self.root / path
            if not label.isdigit() and re.search(rf"(?<![a-z]){re.escape(label)}(?![a-z])", Path(name).stem, re.I):
                raise self._telling("their names hold their labels")
        return {**{f"{self.name}/{path.partition('/')[0]}": None for path in self.paths}, **files}

    def _telling(self, cause: str) -> ReadError:
        return ReadError(
            f"the labels of the files in {self.name} cannot be hidden: {cause}",
            help="give each file a name of its own that says nothing of its class",
        )

    def _content(self, path: str) -> str:
        file = self.root / path
        if not file.is_file():
            raise ReadError(f"{self.name}/{path} is a broken link, or no ordinary file")
        try:
            if path.lower().endswith(".txt") and file.stat().st_size <= _LONGEST_TEXT:
                with suppress(ReadError):  # a folder may hold any file, and one that is not UTF-8 counts as binary
                    return read_text(file).replace("\r\n", "\n").replace("\r", "\n")
            return of_file(str(file))
        except OSError as error:
            raise ReadError(f"{self.name}/{path} cannot be read: {error.strerror}") from None


def _free(path: str, taken: set[str]) -> str:
    """Claim this path, or one like it: `cat/1.png` may move to a folder that has its own `1.png`."""
    place = PurePosixPath(path)
    while str(place) in taken:
        place = place.with_stem(f"{place.stem}_")
    taken.add(str(place))
    return str(place)


class Shards(Source):
    def __init__(self, shards: Mapping[str, Source]) -> None:
        self.names, self.shards = list(shards), list(shards.values())
        first = next(iter(shards))
        for name, shard in shards.items():
            if set(shard.frame.columns) != set(shards[first].frame.columns):
                raise ReadError(f"{first} and {name} are shards of one table, and their columns differ")

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.concat([shard.frame for shard in self.shards], ignore_index=True)

    def with_cells(self, columns: Cells) -> Changes:
        by_shard: dict[Source, dict[str, Mapping[int, str | None]]] = {}
        for column, cells in columns.items():
            for shard, start, inside in self._spread(list(cells)):
                by_shard.setdefault(shard, {})[column] = {at - start: cells[at] for at in inside}
        return {path: new for shard, cells in by_shard.items() for path, new in shard.with_cells(cells).items()}

    @property
    def form(self) -> type[Source]:
        return self.shards[0].form

    def pieces(self, positions: Sequence[int]) -> Sequence[tuple[Source, Sequence[int]]]:
        return [(shard, [at - start for at in inside]) for shard, start, inside in self._spread(positions)]

    def with_rows(self, rows: Sequence[tuple[Source, Sequence[int]]]) -> Changes:
        """Its own rows stay in their shards. Others follow in the last, or fill every shard if none stays."""
        held = [[piece for piece in rows if piece[0] is shard] for shard in self.shards]
        others = [piece for piece in rows if piece[0] not in self.shards]
        if any(held):
            held[-1] += others
        else:
            for number, pieces in enumerate(held):
                for source, at in others:
                    pieces.append((source, at[len(at) * number // len(held) : len(at) * (number + 1) // len(held)]))
        changes: dict[str, bytes | Path | None] = {}
        for name, shard, pieces in zip(self.names, self.shards, held, strict=True):
            changes |= shard.with_rows(pieces) if any(len(at) for _, at in pieces) else {name: None}
        return changes

    def _spread(self, positions: Sequence[int]) -> Iterator[tuple[Source, int, list[int]]]:
        """Yield each shard that holds some of these rows, with the position of its first row."""
        start = 0
        for shard in self.shards:
            end = start + len(shard.frame)
            if inside := [at for at in positions if start <= at < end]:
                yield shard, start, inside
            start = end
