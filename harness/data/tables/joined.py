"""Tables of several files: side by side, with a file for each column, or end to end as shards."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

import pandas as pd

from harness.data.tables.cells import find_column, is_unnamed
from harness.data.tables.lines import Lines
from harness.data.tables.source import Changes, Source
from harness.errors import ReadError
from harness.text import count, some


class Parts(Source):
    def __init__(self, files: Mapping[str, str], parts: Mapping[str, Source]) -> None:
        self.files, self.parts = files, parts
        sizes = [len(part.items) if isinstance(part, Lines) else len(part.frame) for part in parts.values()]
        for part in parts.values():
            if isinstance(part, Lines):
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

    def with_cells(self, column: str, cells: Mapping[int, str | None]) -> Changes:
        inner = self._columns(column)
        if len(inner) > 1:
            raise ReadError(
                f"{self.files[column]} has several columns, and none is named `{column}`: {some(inner)}",
                help="in the map from column to file, use the name that its header has",
            )
        return self.parts[column].with_cells(inner[0], cells)

    def with_rows(self, other: Self, positions: Sequence[int]) -> Changes:
        if any(type(part) is not type(other.parts.get(name)) for name, part in self.parts.items()):
            raise ReadError(f"{some(self.files.values())} and {some(other.files.values())} differ in form")
        changed = [part.with_rows(other.parts[name], positions) for name, part in self.parts.items()]
        return {path: new for changes in changed for path, new in changes.items()}

    def _columns(self, name: str) -> list[str]:
        """The column of that name, if the file has one. Otherwise the whole row is the item."""
        columns = list(self.parts[name].frame.columns)
        named = find_column(columns, name)
        return [named] if named else [column for column in columns if not is_unnamed(column)] or columns


class Shards(Source):
    def __init__(self, shards: Mapping[str, Source]) -> None:
        self.shards = list(shards.values())
        first = next(iter(shards))
        for name, shard in shards.items():
            if set(shard.frame.columns) != set(shards[first].frame.columns):
                raise ReadError(f"{first} and {name} are shards of one table, and their columns differ")

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.concat([shard.frame for shard in self.shards], ignore_index=True)

    def with_cells(self, column: str, cells: Mapping[int, str | None]) -> Changes:
        changed = [
            shard.with_cells(column, {at - start: cells[at] for at in inside})
            for shard, start, inside in self._spread(list(cells))
        ]
        return {path: new for changes in changed for path, new in changes.items()}

    def with_rows(self, other: Self, positions: Sequence[int]) -> Changes:
        shard, start, inside = next(other._spread(positions))
        if len(inside) < len(positions) or type(shard) is not type(self.shards[-1]):
            raise ReadError("rows can be added to a folder of shards only from one shard of the same form")
        return self.shards[-1].with_rows(shard, [at - start for at in inside])

    def _spread(self, positions: Sequence[int]) -> Iterator[tuple[Source, int, list[int]]]:
        """Each shard that holds some of these rows, with the position of its first row."""
        start = 0
        for shard in self.shards:
            end = start + len(shard.frame)
            if inside := [at for at in positions if start <= at < end]:
                yield shard, start, inside
            start = end
