"""Which form a declared table has: by its ending, and by what its first lines say of a delimiter and a header."""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from harness.data.tables.cells import NUMBER, Changes, column_key, with_decimal_point
from harness.data.tables.delimited import Delimited, Dialect
from harness.data.tables.folder import Folder, Shards, list_files
from harness.data.tables.json_rows import JsonRows
from harness.data.tables.parquet import Parquet
from harness.data.tables.parts import LineItems, Parts
from harness.data.tables.source import Source, TableFile
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import one_line

USUAL_DELIMITER = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_DELIMITERS = "\t;,|"  # a comma is the likeliest to be mere text, so it loses a tie
_SAMPLE = 50  # lines
_PARQUET = (".parquet", ".pq", ".parq")
_JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (*USUAL_DELIMITER, *_PARQUET, *_JSON_LINES, ".json")
_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_OTHERS = (".xlsx", ".xls", ".ods", ".npy", ".npz", ".pkl", ".pickle", ".pt", ".h5", ".arrow", ".feather", ".tar")


def find_form(
    table: Table,
    locate: Callable[[str], Path],
    expected: Sequence[str] = (),
    item: str | None = None,
    changes: Changes | None = None,
) -> Source:
    """Return the reader for a declared table. A text file's rows are not parsed yet."""
    changes = changes or {}
    if table.file:
        return _open(_file(table.file, locate(table.file), changes), table.columns, expected, item, changes)
    files = {column: _file(name, locate(name), changes) for column, name in table.parts.items()}
    return Parts(table.parts, {column: _open_part(file, column, changes) for column, file in files.items()})


def _file(name: str, path: Path, changes: Changes) -> TableFile:
    new = changes.get(name)
    return TableFile(name, path, new if isinstance(new, bytes) else None)


def guess_columns(name: str, path: Path) -> tuple[list[str], bool]:
    """Return the columns of a delimited file, if it is one, and whether its first line names them."""
    file = TableFile(name, path)
    names_its_columns = (*_PARQUET, *_JSON_LINES, *_OTHERS, ".json")
    if not path.is_file() or file.suffix in names_its_columns or _JSON_OBJECT.match(file.utf8):
        return [], True
    dialect = find_dialect(file, ())
    if not dialect.even and file.suffix not in USUAL_DELIMITER:
        return [], True
    if not dialect.row_names and _starts_with_a_row(file, dialect):
        return [f"column{number + 1}" for number in range(len(dialect.first))], False
    return dialect.first, True


def rows_are_files(name: str, path: Path) -> bool:
    return path.is_dir() and not _are_shards(path, list_files(name, path))


def _are_shards(root: Path, paths: list[str]) -> bool:
    suffixes = (TableFile(path, root / path).suffix if not path.endswith(".zip") else "" for path in paths)
    return bool(paths) and all(suffix in _PARQUET + _JSON_LINES for suffix in suffixes) and "/" not in "".join(paths)


def _open_part(file: TableFile, column: str, changes: Changes) -> Source:
    if file.path.is_file() and file.suffix not in (*TABLE_SUFFIXES, *_OTHERS):
        return LineItems(file, column)
    return _open(file, None, [column], column, changes)


def _open(
    file: TableFile, columns: Sequence[str] | None, expected: Sequence[str], item: str | None, changes: Changes
) -> Source:
    if file.given is None and file.path.is_dir():
        paths = list_files(file.name, file.path)
        if not _are_shards(file.path, paths):
            return Folder(file.name, file.path, paths)
        names = {f"{file.name.rstrip('/')}/{path}": file.path / path for path in paths}
        shards = [_file(name, path, changes) for name, path in names.items() if changes.get(name, b"") is not None]
        return Shards({shard.name: _open(shard, columns, expected, item, {}) for shard in shards})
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
