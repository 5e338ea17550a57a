"""What every form of table can do: be read as text, and be written again with a change."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd

# From a path, as declared, to its new content: the bytes, a file to take them from, or None to remove it.
Changes = Mapping[str, bytes | Path | None]
# For each column, the new values by position. None leaves a cell empty.
Cells = Mapping[str, Mapping[int, str | None]]

TOO_LARGE = "`pin` it instead, and declare a table of its ids and labels"  # for a table that does not fit in memory


class NewCells(Mapping[int, str]):
    """Cells by position, in an eighth of the memory that a dict of a million takes."""

    def __init__(self, cells: pd.Series[str], rows: int) -> None:
        import numpy as np

        dense = np.full(rows, None)
        dense[cells.index] = cells.to_numpy(object)
        self._cells: list[str | None] = dense.tolist()
        self._size = len(cells)

    def __getitem__(self, position: int) -> str:
        if (cell := self._cells[position]) is None:
            raise KeyError(position)
        return cell

    def __iter__(self) -> Iterator[int]:
        return (position for position, cell in enumerate(self._cells) if cell is not None)

    def __len__(self) -> int:
        return self._size


class Source(ABC):
    """An opened table, whose rows are named by position. No method writes to disk."""

    @property
    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """The table with every cell as text. A missing value is the empty text."""

    @abstractmethod
    def with_cells(self, columns: Cells) -> Changes:
        """Return this table's files with other values in some cells. What it finds out is kept for the next call."""

    @abstractmethod
    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        """Return this table's files with exactly these rows: its own, or those of other tables of the same form."""

    @property
    def form(self) -> type[Source]:
        """Tables of one form can take each other's rows."""
        return type(self)

    @property
    def stray_quotes(self) -> str:
        """Where a reader that honours every quote would join rows that are read apart here, if anywhere."""
        return ""

    def pieces(self, positions: Sequence[int]) -> Sequence[tuple[Source, Sequence[int]]]:
        """Return these rows as `with_rows` takes them. A table of shards names the shard that holds each."""
        return [(self, positions)]


def text_frame(columns: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame({name: pd.Series(cells, dtype=str) for name, cells in columns.items()})
