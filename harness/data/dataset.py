"""The person's data as the harness sees it: the true files, whatever a copy holds."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.tables import Changes, find_column, hide_columns, is_folder, open_table, read_table, set_columns
from harness.data.tables.source import NewCells, Source
from harness.declaration.data import Data, Table
from harness.errors import ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

_REWRITING = threading.Lock()  # a table finds its cells on the first rewrite, which need not be done twice


class Dataset:
    """The declared tables. Every cell is text, and every frame's index is the row's position in its table.

    The id, label, group and time columns go by their declared names, in whatever case the header has them.
    """

    def __init__(self, spec: Data, split: str, locate: Callable[[str], Path]) -> None:
        self.spec, self.split, self.locate = spec, split, locate

    def table(self, split: str) -> Table:
        return self.spec.file or self.spec.splits[split]

    @property
    def declared(self) -> list[str]:
        """The columns that the declaration names."""
        spec = self.spec
        return [name for name in (spec.id, spec.label, spec.group, spec.time, spec.column) if name]

    @property
    def whole(self) -> pd.DataFrame:
        """The table that holds the evaluated rows. It is a copy, so that no check changes what another sees."""
        return self._whole.copy()

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        """A copy of each split's rows. There are none for a split made in code, which only predictions can name."""
        return {name: rows.copy() for name, rows in self._splits.items()}

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._with_declared_names(self._source.frame, self.table(self.split), self.declared)

    @cached_property
    def _splits(self) -> dict[str, pd.DataFrame]:
        spec = self.spec
        if spec.column:
            groups = self._whole.groupby(self._whole[spec.column].str.strip(), sort=False)
            found = {str(name): rows for name, rows in groups}
            if self.split not in found:
                message = f"no row of {spec.file} has `{self.split}` in its `{spec.column}` column"
                raise ReadError(message, help=nearest(self.split, found))
            return found
        return {name: self._whole if name == self.split else self._read(table) for name, table in spec.splits.items()}

    @property
    def stray_quotes(self) -> str:
        """A sentence that says where a reader that honours every quote numbers the rows of `whole` otherwise.

        It is empty for nearly every table. A script's positions cannot be trusted where it is not.
        """
        return self._source.stray_quotes

    def validate(self) -> None:
        """Raise ReadError now, before any token is spent, if the data is not as declared."""
        if self.splits.get(self.split, self.whole).empty:
            raise ReadError(f"the {self.split} split ({self.table(self.split)}) has no rows")

    def ids(self, rows: pd.DataFrame) -> pd.Index[str]:
        """Return the rows' ids. Without an id column, a row's id is its position in its table."""
        import pandas as pd

        return pd.Index(rows[self.spec.id].str.strip() if self.spec.id else rows.index.astype(str))

    def relabelled(
        self, labels: Mapping[int, str] | pd.Series[str], also: Mapping[str, Mapping[int, str]] | None = None
    ) -> Changes:
        """Return the files that give these rows of `whole`, by position, these labels. Any thread may call it.

        `also` has new cells for further columns, which are written together with the labels.
        """
        assert self.spec.label
        cells = labels if isinstance(labels, Mapping) else NewCells(labels, len(self._whole))
        with _REWRITING:
            import pyarrow

            pyarrow.default_memory_pool().release_unused()  # the new file comes on top of what the last draw has freed
            return set_columns(self._source, self.table(self.split), {self.spec.label: cells, **(also or {})})

    def blinded(self) -> Changes:
        """Return the files without the evaluated labels, also where another column spells them."""
        from harness.data.label_twins import find_twins

        assert self.spec.label
        rows_are_files = is_folder(self.table(self.split), self.locate)
        if rows_are_files and self.spec.id != "id":
            raise ReadError(
                "a file's path and place in a folder tell its class", help="for a blind run, declare `id: id`"
            )
        columns = [self.spec.label] if rows_are_files else [self.spec.label, *find_twins(self)]
        positions = list(self._splits[self.split].index)
        with _REWRITING:
            return hide_columns(self._source, self.table(self.split), columns, positions)

    @cached_property
    def _source(self) -> Source:
        """The evaluated table stays open, so that the probe's draws do not parse it again."""
        return open_table(self.table(self.split), self.locate, self.declared)

    def _read(self, table: Table) -> pd.DataFrame:
        needed = [name for name in self.declared if name != self.spec.label]  # only evaluated rows need labels
        return self._with_declared_names(read_table(table, self.locate, self.declared), table, needed)

    def _with_declared_names(self, frame: pd.DataFrame, table: Table, needed: list[str]) -> pd.DataFrame:
        for name in self.declared:
            if (actual := find_column(frame.columns, name)) is not None:
                frame = frame.rename(columns={actual: name})
            elif name in needed:
                raise ReadError(
                    f"{table} has no column `{name}`",
                    help=f"{nearest(name, frame.columns)} For a file with no header, declare {{file, columns}}.",
                )
        return frame
