"""Tables as people save them: read with every cell as text, and written back in the form that they had.

`locate` finds a declared path on disk. `expected` are the column names to look for, which settle the delimiter and
whether there is a header. pandas is loaded only when a table is opened.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from harness.data.tables.cells import (
    Changes,
    find_column,
    has_decimal_commas,
    is_totals,
    is_unnamed,
    may_part_thousands,
    normal_label,
    normal_labels,
    with_decimal_point,
)
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.tables.source import Source

__all__ = [
    "Changes",
    "append_rows",
    "find_column",
    "find_delimiter",
    "guess_table",
    "has_decimal_commas",
    "is_folder",
    "is_totals",
    "is_unnamed",
    "may_part_thousands",
    "normal_label",
    "normal_labels",
    "open_table",
    "read_table",
    "set_column",
    "set_columns",
    "with_decimal_point",
]

Locate = Callable[[str], Path]
NewCells: TypeAlias = "Mapping[int, str | None] | pd.Series[str]"  # by position. None empties a cell


def open_table(
    table: Table, locate: Locate, expected: Sequence[str] = (), item: str | None = None, changes: Changes | None = None
) -> Source:
    """Open a table and read its rows. With `changes`, open it as it would be once its files had that content.

    `item` names the column of a file that holds bare values.
    """
    from harness.data.tables.forms import find_form
    from harness.data.tables.source import TOO_LARGE

    try:
        source = find_form(table, locate, expected, item, changes)
        _ = source.frame
    except MemoryError:
        raise ReadError(f"{table} does not fit in memory", help=TOO_LARGE) from None
    return source


def read_table(table: Table, locate: Locate, expected: Sequence[str] = (), *, item: str | None = None) -> pd.DataFrame:
    return open_table(table, locate, expected, item).frame


def guess_table(name: str, path: Path) -> tuple[Table, pd.DataFrame]:
    """Read a file of which no column is declared yet. One without a header gets `column1` and so on."""
    from harness.data.tables.forms import guess_columns

    names, has_header = guess_columns(name, path)
    table = Table(file=name, columns=None if has_header else names)
    return table, read_table(table, lambda _: path, names)


def find_delimiter(name: str, path: Path, expected: Sequence[str] = ()) -> str:
    """Return what `read_table` takes to part the cells of a text file."""
    from harness.data.tables.forms import find_dialect
    from harness.data.tables.source import TableFile

    return find_dialect(TableFile(name, path), expected).delimiter


def is_folder(table: Table, locate: Locate) -> bool:
    """Return whether each row is a file. Then a row with another label has another path, and another position."""
    from harness.data.tables.forms import rows_are_files

    return table.file is not None and rows_are_files(table.file, locate(table.file))


def set_columns(source: Source, table: Table, columns: Mapping[str, NewCells]) -> Changes:
    """Return the files with new cells. A value that its column already holds is spelled as there: `1.0` for `1`."""
    import pandas as pd

    changed = {}
    for column, new in columns.items():
        name = find_column(source.frame.columns, column)
        if name is None:
            raise ReadError(f"{table} has no column `{column}`", help=nearest(column, source.frame.columns))
        cells, held = pd.Series(new, dtype=object).sort_index(), source.frame[name].unique().tolist()
        if unheld := set(cells.dropna()).difference(held):
            spelling = {normal_label(value): value for value in held}
            respelled = {value: spelling.get(normal_label(value), value) for value in unheld}
            cells = pd.Series([respelled.get(value, value) for value in cells], cells.index, dtype=object)
        changed[name] = cells
    return source.with_cells(changed)


def set_column(table: Table, locate: Locate, column: str, values: NewCells) -> Changes:
    return set_columns(open_table(table, locate, [column]), table, {column: values})


def append_rows(
    table: Table, locate: Locate, other: Table, positions: Sequence[int], expected: Sequence[str] = ()
) -> Changes:
    """Return the files of `table` with some rows of `other` at its end."""
    target, source = open_table(table, locate, expected), open_table(other, locate, expected)
    if target.form is not source.form:
        raise ReadError(f"{table} and {other} differ in form")
    return target.with_rows([*target.pieces(range(len(target.frame))), *source.pieces(positions)])
