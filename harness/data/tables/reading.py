"""Open a declared table in whichever form it has, and write it again with other cells or rows.

`locate` finds a declared path on disk. `expected` are the column names to look for, which settle the delimiter and
whether there is a header. `item` names the column of a file that holds bare values.
"""

import csv
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow

from harness.data.tables import NUMBER, Changes, column_key, find_column, normal_label, with_decimal_point
from harness.data.tables.delimited import Delimited, Dialect
from harness.data.tables.json_rows import JsonRows
from harness.data.tables.parquet import Parquet
from harness.data.tables.several_files import Folder, LineItems, Parts, Shards, list_files
from harness.data.tables.source import TOO_LARGE, Source, TableFile
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import nearest, one_line

Locate = Callable[[str], Path]
NewCells: TypeAlias = "Mapping[int, str | None] | pd.Series[Any]"  # by position. None empties a cell

_REWRITING = threading.Lock()  # a table finds its cells on the first rewrite, which need not be done twice
USUAL_DELIMITER = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_DELIMITERS = "\t;,|"  # a comma is the likeliest to be mere text, so it loses a tie
_SAMPLE = 50  # lines
_PARQUET = (".parquet", ".pq", ".parq")
_JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (*USUAL_DELIMITER, *_PARQUET, *_JSON_LINES, ".json")
_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_OTHERS = (".xlsx", ".xls", ".ods", ".npy", ".npz", ".pkl", ".pickle", ".pt", ".h5", ".arrow", ".feather", ".tar")


def open_table(
    table: Table, locate: Locate, expected: Sequence[str] = (), item: str | None = None, changes: Changes | None = None
) -> Source:
    """Open a table and read its rows. With `changes`, open it as it would be once its files had that content."""

    def file(name: str) -> TableFile:
        return TableFile(name, locate(name), changes or {})

    try:
        if table.file:
            source = open_file(file(table.file), table.columns, expected, item)
        else:
            parts = {column: _open_part(file(name), column) for column, name in table.parts.items()}
            source = Parts(table.parts, parts)
        _ = source.frame
    except MemoryError:
        raise ReadError(f"{table} does not fit in memory", help=TOO_LARGE) from None
    return source


def read_table(table: Table, locate: Locate, expected: Sequence[str] = (), *, item: str | None = None) -> pd.DataFrame:
    return open_table(table, locate, expected, item).frame


def set_columns(source: Source, table: Table, columns: Mapping[str, NewCells]) -> Changes:
    """Return the files with new cells. A value that its column already holds is spelled as there: `1.0` for `1`."""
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
    with _REWRITING:
        pyarrow.default_memory_pool().release_unused()  # the new file comes on top of what the last draw has freed
        return source.with_cells(changed)


def append_rows(
    table: Table, locate: Locate, other: Table, positions: Sequence[int], expected: Sequence[str] = ()
) -> Changes:
    """Return the files of `table` with some rows of `other` at its end."""
    target, source = open_table(table, locate, expected), open_table(other, locate, expected)
    if target.form is not source.form:
        raise ReadError(f"{table} and {other} differ in form")
    return target.with_rows([*target.pieces(range(len(target.frame))), *source.pieces(positions)])


def set_column(table: Table, locate: Locate, column: str, cells: NewCells, after: Changes | None = None) -> Changes:
    """Return the files with new cells in one column, on top of the changes in `after`."""
    source = open_table(table, locate, [column], changes=after)
    return {**(after or {}), **set_columns(source, table, {column: cells})}


def guess_table(name: str, path: Path) -> tuple[Table, pd.DataFrame]:
    """Read a file of which no column is declared yet. One without a header gets `column1` and so on."""
    file, table, names = TableFile(name, path), Table(file=name), []
    names_its_columns = (*_PARQUET, *_JSON_LINES, *_OTHERS, ".json")
    if path.is_file() and file.suffix not in names_its_columns and not _JSON_OBJECT.match(file.utf8):
        dialect = find_dialect(file, ())
        names = dialect.first if dialect.even or file.suffix in USUAL_DELIMITER else []
        if names and not dialect.row_names and _starts_with_a_row(file, dialect):
            names = [f"column{number + 1}" for number in range(len(names))]
            table = Table(file=name, columns=names)
    return table, read_table(table, lambda _: path, names)


def find_delimiter(name: str, path: Path, expected: Sequence[str] = ()) -> str:
    """Return what `read_table` takes to part the cells of a text file."""
    return find_dialect(TableFile(name, path), expected).delimiter


def is_folder(table: Table, locate: Locate) -> bool:
    """Return whether each row is a file. Then a row with another label has another path, and another position."""
    if table.file is None or not locate(table.file).is_dir():
        return False
    return not _are_shards(list_files(table.file, locate(table.file)))


def _are_shards(paths: list[str]) -> bool:
    suffixes = (TableFile(path, Path(path)).suffix if not path.endswith(".zip") else "" for path in paths)
    return bool(paths) and all(suffix in _PARQUET + _JSON_LINES for suffix in suffixes) and "/" not in "".join(paths)


def _open_part(file: TableFile, column: str) -> Source:
    if file.path.is_file() and file.suffix not in (*TABLE_SUFFIXES, *_OTHERS):
        return LineItems(file, column)
    return open_file(file, None, [column], column)


def open_file(
    file: TableFile, columns: Sequence[str] | None, expected: Sequence[str], item: str | None = None
) -> Source:
    """Return the reader for a file or a folder, by its ending and its first lines. A text's rows are not parsed yet."""
    if file.given is None and file.path.is_dir():
        paths = list_files(file.name, file.path)
        if not _are_shards(paths):
            return Folder(file.name, file.path, paths)
        shards = [TableFile(f"{file.name.rstrip('/')}/{path}", file.path / path, file.changes) for path in paths]
        kept = [shard for shard in shards if file.changes.get(shard.name, b"") is not None]
        return Shards({shard.name: open_file(shard, columns, expected, item) for shard in kept})
    if file.given is None and not file.path.is_file():
        raise ReadError(f"{file.name} {'is no ordinary file' if file.path.exists() else 'does not exist'}")
    if file.suffix in _OTHERS:
        raise ReadError(
            f"{file.name}: a {file.suffix} file is not read as a table",
            help="save it as CSV, TSV, JSON Lines or Parquet; a `prepare` stage can do that",
        )
    if file.suffix in _PARQUET or (file.content.startswith(b"PAR1") and file.content.endswith(b"PAR1")):
        return Parquet(file, expected)
    if file.suffix in (*_JSON_LINES, ".json") or (not columns and _JSON_OBJECT.match(file.utf8)):
        return JsonRows(file, columns, item or "text")
    return _with_columns(file, columns, expected) if columns else _with_header(file, expected, item)


def _with_columns(file: TableFile, columns: Sequence[str], expected: Sequence[str]) -> Source:
    if len(columns) == 1 and file.suffix != ".csv":
        return LineItems(file, columns[0])
    dialect = find_dialect(file, columns, len(columns))
    has_header = list(map(column_key, dialect.first)) == list(map(column_key, columns))
    return Delimited(file, dialect, expected, None if has_header else columns)


def _with_header(file: TableFile, expected: Sequence[str], item: str | None) -> Source:
    """Open a text file with a header, which is optional where `item` names the column of bare values."""
    dialect = find_dialect(file, expected)
    single = len(dialect.first) == 1
    if file.suffix not in USUAL_DELIMITER:
        bare_name = item or (expected[0] if len(expected) == 1 else "text")
        if dialect.known and single:
            headed = LineItems(file, dialect.first[0].strip(), has_header=True)
            is_value = dialect.start or headed.head[0] in headed.items  # `id` is also the code for Indonesian
            return LineItems(file, bare_name) if is_value else headed
        # Sentences hold commas too, so without a known name it takes some lines that agree to make a table.
        several = dialect.delimiter == "\t" or len(list(islice(file.lines(), 5))) == 5
        if not dialect.known and not (expected and dialect.even and several):
            return LineItems(file, bare_name)
    if dialect.known:
        return Delimited(file, dialect, expected, None)
    if item and single:
        bare = Delimited(file, dialect, expected, [item])
        values = bare.frame[item]
        if dialect.is_numbers or (values == values[0]).sum() > 1:  # a header is no number, and does not come again
            return bare
    elif dialect.is_numbers:
        if item:
            return Delimited(file, dialect, expected, [str(n) for n in range(len(dialect.first))])
        raise ReadError(
            f"{file.name}, line {dialect.start + 1}: numbers where the header should be: "
            + one_line(dialect.delimiter.join(dialect.first), 60),
            help=f"for a file with no header, declare {{file: {file.name}, columns: [...]}}",
        )
    return Delimited(file, dialect, expected, None)


def find_dialect(file: TableFile, expected: Sequence[str], width: int | None = None) -> Dialect:
    """Return the reading that shows the most expected names or, for a file with no header, gives `width` columns."""
    lines = list(islice(file.lines(), _SAMPLE))
    usual = USUAL_DELIMITER.get(file.suffix, "")
    wanted = set(map(column_key, expected))
    if not any(line.strip() for line in lines):
        raise ReadError(f"{file.name} is empty" if len(lines) < _SAMPLE else f"{file.name} starts with no table")

    def merit(dialect: Dialect) -> tuple[int, ...]:
        cells = len(dialect.first)
        return cells == width, dialect.known, dialect.even, cells > 1, dialect.delimiter == usual, cells

    candidates = [_try(lines, delimiter, wanted) for delimiter in _DELIMITERS]
    best = max(candidates, key=merit)
    if len(best.first) > 1:
        return best
    spaced = _try(lines, " ", wanted)
    # Spaces also part the words of a sentence, so they need more evidence. NumPy saves numbers with them.
    from_r = spaced.row_names and (spaced.known or lines[spaced.start].startswith('"'))
    fits = len(spaced.first) == width if width else spaced.known > 1 or spaced.is_numbers or from_r
    return spaced if spaced.even and fits and not best.known else best


def _starts_with_a_row(file: TableFile, dialect: Dialect) -> bool:
    """Guess that there is no header, if the first line holds a measurement, or a value that comes again below."""
    lines = islice(file.lines(), dialect.start + 1, dialect.start + 4 * _SAMPLE)
    rows = [next(csv.reader([line], delimiter=dialect.delimiter), []) for line in lines]
    again = (sum(row[at : at + 1] == [cell] for row in rows) > 1 for at, cell in enumerate(dialect.first) if cell)
    cells = [with_decimal_point(cell.strip()) for cell in dialect.first]
    measured = ("." in cell and NUMBER.fullmatch(cell) for cell in cells)
    return dialect.is_numbers or any(measured) or (any(again) and not dialect.is_counting)


def _try(lines: list[str], delimiter: str, wanted: set[str]) -> Dialect:
    # Line by line, so that a stray quote cannot swallow the sample.
    rows = {n: next(csv.reader([line], delimiter=delimiter)) for n, line in enumerate(lines) if line.strip()}
    filled = {n: [cell for cell in cells if cell.strip()] for n, cells in rows.items()}
    known = {n: len(wanted.intersection(map(column_key, cells))) for n, cells in filled.items()}
    start = next((n for n in rows if filled[n]), next(iter(rows)))
    header = next((n for n in rows if known[n]), start)
    if all(len(filled[n]) < len(filled[header]) or lines[n].startswith("#") for n in rows if n < header):
        start = header  # what stands above it is a title or a comment
    width = len(rows[start])
    below = [n for n in rows if n >= start and filled[n]]
    even = width > 1 and all(width in (len(rows[n]), lines[n].count(delimiter) + 1) for n in below)
    row_names = width > 1 and _have_row_names(lines, start, delimiter, width)
    return Dialect(delimiter, start, rows[start], known[start], even or row_names, row_names)


def _have_row_names(lines: list[str], header: int, delimiter: str, width: int) -> bool:
    """Whether each row has one cell more than the header, and not because a delimiter closes every line."""
    rows = [row for row in csv.reader(lines[header + 1 :], delimiter=delimiter) if "".join(row).strip()]
    if len(lines) == _SAMPLE:
        rows = rows[:-1]  # the sample may end inside a cell of several lines
    return all(len(row) == width + 1 for row in rows) and any(row[-1].strip() for row in rows)
