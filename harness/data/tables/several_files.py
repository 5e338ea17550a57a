"""Tables that several files make up: a file for each row, for each shard of rows, or for each column."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from pathlib import Path, PurePosixPath
from typing import Self

import pandas as pd

from harness.data.tables import Changes, find_column, is_unnamed
from harness.data.tables.source import NewColumns, Source, TableFile, text_frame
from harness.errors import ReadError
from harness.text import count, read_text, some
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
        self.name, self.root = name.rstrip("/"), root
        in_classes = [path for path in paths if "/" in path]
        self.labelled = len(in_classes) * 2 > len(paths)
        self.paths = in_classes if self.labelled else paths  # a README beside the class folders is no row

    @cached_property
    def frame(self) -> pd.DataFrame:
        paths = [os.fsencode(path).decode(errors="backslashreplace") for path in self.paths]
        names = [path.rpartition("/")[2] for path in paths]
        labels = {"label": [path.partition("/")[0] for path in paths]} if self.labelled else {}
        ids = names if len(set(names)) == len(names) else paths
        return text_frame({"id": ids, "path": paths, **labels, "content": [self._content(p) for p in self.paths]})

    def with_cells(self, columns: NewColumns) -> Changes:
        if others := sorted(columns.keys() - {"label"}):
            raise ReadError(f"{self.name} is a folder: its `label` can be changed, and its `{others[0]}` cannot")
        cells = columns["label"]
        if cells.hasnans:
            return self._unlabelled()
        labels = {self.paths[at]: label for at, label in zip(cells.index, cells, strict=True)}
        moves = {old: f"{label}/{old.partition('/')[2]}" for old, label in labels.items()}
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
    """Files of one form, whose rows follow each other."""

    def __init__(self, shards: Mapping[str, Source]) -> None:
        (first_name, self.first), self.shards = next(iter(shards.items())), shards
        for name, shard in shards.items():
            if set(shard.frame.columns) != set(self.first.frame.columns):
                raise ReadError(f"{first_name} and {name} are shards of one table, and their columns differ")
        self.ranges = list(pairwise([0, *accumulate(len(shard.frame) for shard in shards.values())]))

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.concat([shard.frame for shard in self.shards.values()], ignore_index=True)

    @property
    def form(self) -> type[Source]:
        return self.first.form

    def with_cells(self, columns: NewColumns) -> Changes:
        changes: dict[str, bytes | Path | None] = {}
        for shard, (start, end) in zip(self.shards.values(), self.ranges, strict=True):
            inside = {name: cells.loc[start : end - 1] for name, cells in columns.items()}
            inside = {name: cells.set_axis(cells.index - start) for name, cells in inside.items() if len(cells)}
            changes |= shard.with_cells(inside) if inside else {}
        return changes

    def pieces(self, positions: Sequence[int]) -> Sequence[tuple[Source, Sequence[int]]]:
        ranges = zip(self.shards.values(), self.ranges, strict=True)
        return [(shard, [at - start for at in positions if start <= at < end]) for shard, (start, end) in ranges]

    def with_rows(self, rows: Sequence[tuple[Source, Sequence[int]]]) -> Changes:
        """The rows keep their order, and each shard gets as many. One that gets none is removed."""
        ordered = [(source, at) for source, positions in rows for at in positions]
        bounds = [len(ordered) * number // len(self.shards) for number in range(len(self.shards) + 1)]
        changes: dict[str, bytes | Path | None] = {}
        for (name, shard), (start, end) in zip(self.shards.items(), pairwise(bounds), strict=True):
            own = groupby(ordered[start:end], key=lambda row: row[0])
            pieces = [(source, [at for _, at in run]) for source, run in own]
            changes |= shard.with_rows(pieces) if pieces else {name: None}
        return changes


class LineItems(Source):
    """A blank line between items is an empty item, or the rest would fall out of step. Those at the end are not."""

    def __init__(self, file: TableFile, column: str, *, has_header: bool = False) -> None:
        self.file, self.column = file, column
        # A lone carriage return inside a sentence must not make two of it.
        lines = list(file.lines(breaks="\n" if b"\n" in file.content else "\r"))
        end = len(lines)
        while end > has_header and not lines[end - 1].strip():
            end -= 1
        self.head, self.items, self.tail = lines[:has_header], lines[has_header:end], lines[end:]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return text_frame({self.column: [line.rstrip("\r\n") for line in self.items]})

    def extend_to(self, rows: int) -> None:
        """Count blank last lines as items, where the file beside this one shows that they are."""
        lacking = rows - len(self.items)
        self.items, self.tail = self.items + self.tail[:lacking], self.tail[lacking:]

    def with_cells(self, columns: NewColumns) -> Changes:
        items, cells = self.items[:], columns[self.column]
        for position, value in zip(cells.index, cells, strict=True):
            line = items[position]
            items[position] = (value or "") + (line[len(line.rstrip("\r\n")) :] or ("" if value else self.file.newline))
        return self._holding(items)

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        newline = self.file.newline
        return self._holding([source.items[at].rstrip("\r\n") + newline for source, some in rows for at in some])

    def _holding(self, items: list[str]) -> Changes:
        return self.file.holding("".join([*self.head, *items, *self.tail]))


class Parts(Source):
    def __init__(self, files: Mapping[str, str], parts: Mapping[str, Source]) -> None:
        self.files, self.parts = files, parts
        sizes = [len(part.items) if isinstance(part, LineItems) else len(part.frame) for part in parts.values()]
        for part in parts.values():
            if isinstance(part, LineItems):
                part.extend_to(max(sizes))
        if len({len(part.frame) for part in parts.values()}) > 1:
            raise ReadError(
                "the files of one table differ in length: "
                + ", ".join(f"{files[name]} has {count(len(part.frame), 'row')}" for name, part in parts.items()),
                help="each needs one line for every row; look for a header, or a line break inside an item",
            )

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = {}
        for name, part in self.parts.items():
            first, *others = self._columns(name)
            columns[name] = part.frame[first].str.cat(part.frame[others], sep=",") if others else part.frame[first]
        return pd.DataFrame(columns)

    @property
    def stray_quotes(self) -> str:
        return next(filter(None, (part.stray_quotes for part in self.parts.values())), "")

    def with_cells(self, columns: NewColumns) -> Changes:
        by_file: dict[str, tuple[Source, dict[str, pd.Series[str]]]] = {}  # two columns may share a file
        for column, cells in columns.items():
            inner = self._columns(column)
            if len(inner) > 1:
                raise ReadError(
                    f"{self.files[column]} has several columns, and none is named `{column}`: {some(inner)}",
                    help="in the map from column to file, use the name that its header has",
                )
            by_file.setdefault(self.files[column], (self.parts[column], {}))[1][inner[0]] = cells
        return {path: new for part, cells in by_file.values() for path, new in part.with_cells(cells).items()}

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        changes: dict[str, bytes | Path | None] = {}
        for name, part in self.parts.items():
            for source, _ in rows:
                if name not in source.parts or source.parts[name].form is not part.form:
                    raise ReadError(f"{some(self.files.values())} and {some(source.files.values())} differ in form")
            changes |= part.with_rows([piece for source, at in rows for piece in source.parts[name].pieces(at)])
        return changes

    def _columns(self, name: str) -> list[str]:
        """Return the column of that name, if the file has one. Otherwise the whole row is the item."""
        columns = list(self.parts[name].frame.columns)
        named = find_column(columns, name)
        return [named] if named else [column for column in columns if not is_unnamed(column)] or columns
