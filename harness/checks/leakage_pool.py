"""The splits that `leakage` compares, and the columns by which it compares them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from harness.data.dataset import Dataset
from harness.data.tables import find_column, is_folder, is_unnamed
from harness.errors import HarnessError
from harness.text import nearest, one_line

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.overlap import Ints


@dataclass
class Pool:
    """The splits laid end to end, the evaluated one first."""

    data: Dataset
    splits: dict[str, pd.DataFrame]
    secret: bool = False  # the evaluated rows, or their labels, are kept from the agent

    @property
    def evaluated(self) -> pd.DataFrame:
        return self.splits[self.data.split]

    @cached_property
    def folders(self) -> bool:
        return any(is_folder(table, self.data.locate) for table in self.data.spec.tables)

    def cells(self, column: str) -> list[pd.Series[str]]:
        return [rows[find_column(rows.columns, column)] for rows in self.splits.values()]

    def compared(self, inputs: list[str] | None) -> dict[str, list[str]]:
        """Return, for each kind of sharing, the columns that show it."""
        spec = self.data.spec
        common = [
            c for c in self.evaluated.columns if all(find_column(rows.columns, c) for rows in self.splits.values())
        ]
        if lacking := [name for name in inputs or [] if not find_column(common, name)]:
            message = f"`leakage.inputs` names `{lacking[0]}`, which not every split has"
            raise HarnessError(message, help=nearest(lacking[0], common))
        inputs = [find_column(common, name) or name for name in inputs or []] or [
            name for name in common if (name == "content" if self.folders else not self._is_bookkeeping(name))
        ]
        inputs = [name for name in inputs if name not in (spec.id, spec.label, spec.column)]
        # Like positions, row numbers that start again in each file and names in different folders identify nothing.
        local = self.folders or (spec.id and inputs and all(map(_counts_rows, self.cells(spec.id)[:2])))
        kinds = {"id": [spec.id] if spec.id and not local else [], "group": [spec.group] if spec.group else []}
        return {kind: columns for kind, columns in {**kinds, "inputs": inputs}.items() if columns}

    def _is_bookkeeping(self, column: str) -> bool:
        """A column that numbers the rows, or names their split, would set apart even a copy of a row."""
        from harness.data.ids import repeats

        cells = self.evaluated[column]
        if column.casefold() in ("id", "idx", "index"):
            return not repeats(cells)
        return is_unnamed(column) or (cells.iloc[0].casefold() == self.data.split.casefold() and cells.nunique() == 1)

    def place(self, position: int) -> str:
        """Name a row of the pool as a person finds it. A path could tell a label, so a file goes by its name."""
        for name, rows in self.splits.items():
            if position < len(rows):
                row, key = rows.iloc[position], self.data.spec.id
                if self.secret:
                    return f"{name} row {rows.index[position] + 1:,}"
                if self.folders and "path" in rows:
                    return f"{name} file {one_line(row['path'].rpartition('/')[2], 60)}"
                return f"{name} row {rows.index[position] + 1:,}" + (f" (id {one_line(row[key], 40)})" if key else "")
            position -= len(rows)
        raise IndexError(position)

    def split_of(self, positions: Ints) -> list[str]:
        """Return the splits in which these rows of the pool lie."""
        names, start = [], 0
        for name, rows in self.splits.items():
            names += [name] if ((positions >= start) & (positions < start + len(rows))).any() else []
            start += len(rows)
        return names


def _counts_rows(ids: pd.Series[str]) -> bool:
    """Return whether the ids merely number the rows, from 0 or 1."""
    first = ids.iloc[0]
    if first not in ("0", "1") or ids.iloc[-1] != str(int(first) + len(ids) - 1):
        return False
    return bool((ids.to_numpy() == [str(number) for number in range(int(first), int(first) + len(ids))]).all())
