"""Tables of several files: side by side, with a file for each column, or end to end as shards."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from harness.data.tables.cells import find_column, is_unnamed
from harness.data.tables.lines import Lines
from harness.data.tables.source import Cells, Changes, Source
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

    @property
    def stray_quotes(self) -> str:
        return next(filter(None, (part.stray_quotes for part in self.parts.values())), "")

    def with_cells(self, columns: Cells) -> Changes:
        by_file: dict[str, tuple[Source, dict[str, Mapping[int, str | None]]]] = {}  # two columns may share a file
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
