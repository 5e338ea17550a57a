"""Tables as people save them: read with every cell as text, and written back in the form that they had.

`locate` finds a declared path on disk. `expected` are the column names to look for, which settle the delimiter and
whether there is a header. pandas is loaded only when a table is opened.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.tables.cells import (
    find_column,
    has_decimal_commas,
    is_unnamed,
    normal_label,
    normal_labels,
)
from harness.data.tables.source import Changes, Source
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Changes",
    "append_rows",
    "find_column",
    "has_decimal_commas",
    "hide_column",
    "is_folder",
    "is_unnamed",
    "normal_label",
    "normal_labels",
    "read_table",
    "set_column",
]

Locate = Callable[[str], Path]


def read_table(table: Table, locate: Locate, expected: Sequence[str] = (), *, item: str | None = None) -> pd.DataFrame:
    """`item` names the column of a file that holds bare values."""
    return _open(table, locate, expected, item).frame


def is_folder(table: Table, locate: Locate) -> bool:
    """Is each row a file? Then a row with another label has another path, and another place in the order."""
    from harness.data.tables.forms import rows_are_files

    return table.file is not None and rows_are_files(table.file, locate(table.file))


def set_column(table: Table, locate: Locate, column: str, values: Mapping[int, str]) -> Changes:
    """A label that the column already holds is spelled as it is there: `1.0` for `1`."""
    source = _open(table, locate, [column])
    name = _column(source, table, column)
    held = dict.fromkeys(source.frame[name].unique())
    spelling = {normal_label(value): value for value in held} | {value: value for value in held}
    cells = {at: spelling.get(value, spelling.get(normal_label(value), value)) for at, value in values.items()}
    return source.with_cells(name, cells)


def hide_column(table: Table, locate: Locate, column: str, positions: Sequence[int]) -> Changes:
    """Cells are left empty, or null. The files of a folder move to its sub-folder `unlabelled`."""
    source = _open(table, locate, [column])
    return source.with_cells(_column(source, table, column), dict.fromkeys(positions))


def append_rows(
    table: Table, locate: Locate, other: Table, positions: Sequence[int], expected: Sequence[str] = ()
) -> Changes:
    """Copy rows of `other` to the end of `table`."""
    target, source = _open(table, locate, expected), _open(other, locate, expected)
    if target.form is not source.form:
        raise ReadError(f"{table} and {other} differ in form")
    return target.with_rows([*target.pieces(range(len(target.frame))), *source.pieces(positions)])


def _open(table: Table, locate: Locate, expected: Sequence[str], item: str | None = None) -> Source:
    from harness.data.tables.forms import open_table

    return open_table(table, locate, expected, item)


def _column(source: Source, table: Table, column: str) -> str:
    if (name := find_column(source.frame.columns, column)) is None:
        raise ReadError(f"{table} has no column `{column}`", help=nearest(column, source.frame.columns))
    return name
