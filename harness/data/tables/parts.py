"""Files of one item a line, and tables that have a file for each column."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from harness.data.tables import Changes, find_column, is_unnamed
from harness.data.tables.source import NewColumns, Source, TableFile, text_frame
from harness.errors import ReadError
from harness.text import count, some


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
