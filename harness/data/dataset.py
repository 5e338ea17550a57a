"""The person's data as the harness sees it: the true files, whatever a copy holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.declaration.data import Data, Table
from harness.errors import ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.tables import Changes


class Dataset:
    """Every cell is text, and every frame's index is the row's position in its table.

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

    @cached_property
    def whole(self) -> pd.DataFrame:
        """The table that holds the evaluated rows."""
        spec = self.spec
        return self._read(self.table(self.split), [spec.id, spec.label, spec.group, spec.time, spec.column])

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        """Empty for a split made in code, which only an attempt's predictions can name."""
        spec = self.spec
        if spec.column:
            groups = self.whole.groupby(self.whole[spec.column].str.strip(), sort=False)
            found = {str(name): rows for name, rows in groups}
            if self.split not in found:
                message = f"no row of {spec.file} has `{self.split}` in its `{spec.column}` column"
                raise ReadError(message, help=nearest(self.split, found))
            return found
        needed = [spec.id, spec.group, spec.time]  # a split that is not evaluated may come without labels
        return {n: self.whole if n == self.split else self._read(table, needed) for n, table in spec.splits.items()}

    def validate(self) -> None:
        """Raise ReadError now, before any token is spent, if the data is not as declared."""
        if self.splits.get(self.split, self.whole).empty:
            raise ReadError(f"the {self.split} split ({self.table(self.split)}) has no rows")

    def ids(self, rows: pd.DataFrame) -> pd.Index[str]:
        """Without an id column, a row's id is its position in its table."""
        import pandas as pd

        return pd.Index(rows[self.spec.id].str.strip() if self.spec.id else rows.index.astype(str))

    def relabelled(self, labels: Mapping[int, str]) -> Changes:
        """The files that give these rows of `whole`, by position, these labels."""
        from harness.data.tables import set_column

        assert self.spec.label
        return set_column(self.table(self.split), self.locate, self.spec.label, labels)

    def blinded(self) -> Changes:
        """The files without the evaluated labels."""
        from harness.data.tables import hide_column, is_folder

        assert self.spec.label
        if is_folder(self.table(self.split), self.locate) and self.spec.id != "id":
            raise ReadError(
                "a file's path and place in a folder tell its class", help="for a blind run, declare `id: id`"
            )
        return hide_column(self.table(self.split), self.locate, self.spec.label, list(self.splits[self.split].index))

    def _read(self, table: Table, needed: list[str | None]) -> pd.DataFrame:
        from harness.data.tables import find_column, read_table

        frame = read_table(table, self.locate, self.declared)
        for name in self.declared:
            if (actual := find_column(frame.columns, name)) is not None:
                frame = frame.rename(columns={actual: name})
            elif name in needed:
                raise ReadError(
                    f"{table} has no column `{name}`",
                    help=f"{nearest(name, frame.columns)} For a file with no header, declare {{file, columns}}.",
                )
        return frame
