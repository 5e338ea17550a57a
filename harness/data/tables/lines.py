"""One item a line."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from harness.data.tables.files import File
from harness.data.tables.source import Cells, Changes, Source, text_frame

if TYPE_CHECKING:
    import pandas as pd


class Lines(Source):
    """A blank line between items is an empty item, or the rest would fall out of step. Those at the end are not."""

    def __init__(self, file: File, column: str, *, has_header: bool = False) -> None:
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

    def with_cells(self, columns: Cells) -> Changes:
        items = self.items[:]
        for position, value in columns[self.column].items():
            line = items[position]
            items[position] = (value or "") + (line[len(line.rstrip("\r\n")) :] or ("" if value else self.file.newline))
        return self._holding(items)

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        newline = self.file.newline
        return self._holding([source.items[at].rstrip("\r\n") + newline for source, some in rows for at in some])

    def _holding(self, items: list[str]) -> Changes:
        return self.file.holding("".join([*self.head, *items, *self.tail]))
