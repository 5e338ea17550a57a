"""Which form a declared table has."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from harness.data.tables.cells import column_key
from harness.data.tables.delimited import Delimited
from harness.data.tables.files import File
from harness.data.tables.folder import Folder, list_files
from harness.data.tables.joined import Parts, Shards
from harness.data.tables.json_rows import JsonRows
from harness.data.tables.layout import USUAL_DELIMITER, find_layout, starts_with_a_row
from harness.data.tables.lines import Lines
from harness.data.tables.parquet import Parquet
from harness.data.tables.source import Changes, Source
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import one_line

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


def _file(name: str, path: Path, changes: Changes) -> File:
    new = changes.get(name)
    return File(name, path, new if isinstance(new, bytes) else None)


def guess_columns(name: str, path: Path) -> tuple[list[str], bool]:
    """Return the columns of a delimited file, if it is one, and whether its first line names them."""
    file = File(name, path)
    if (
        not path.is_file()
        or file.suffix in (*_PARQUET, *_JSON_LINES, *_OTHERS, ".json")
        or _JSON_OBJECT.match(file.utf8)
    ):
        return [], True
    layout = find_layout(file, ())
    if not layout.even and file.suffix not in USUAL_DELIMITER:
        return [], True
    if starts_with_a_row(file, layout):
        return [f"column{number + 1}" for number in range(len(layout.first))], False
    return layout.first, True


def rows_are_files(name: str, path: Path) -> bool:
    return path.is_dir() and not _are_shards(path, list_files(name, path))


def _are_shards(root: Path, paths: list[str]) -> bool:
    suffixes = (File(path, root / path).suffix if not path.endswith(".zip") else "" for path in paths)
    return bool(paths) and all(suffix in _PARQUET + _JSON_LINES for suffix in suffixes) and "/" not in "".join(paths)


def _open_part(file: File, column: str, changes: Changes) -> Source:
    if file.path.is_file() and file.suffix not in (*TABLE_SUFFIXES, *_OTHERS):
        return Lines(file, column)
    return _open(file, None, [column], column, changes)


def _open(
    file: File, columns: Sequence[str] | None, expected: Sequence[str], item: str | None, changes: Changes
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


def _with_columns(file: File, columns: Sequence[str], expected: Sequence[str]) -> Source:
    if len(columns) == 1 and file.suffix != ".csv":
        return Lines(file, columns[0])
    layout = find_layout(file, columns, len(columns))
    has_header = list(map(column_key, layout.first)) == list(map(column_key, columns))
    return Delimited(file, layout, expected, None if has_header else columns)


def _with_header(file: File, expected: Sequence[str], item: str | None) -> Source:
    """Open a text file with a header, which is optional where `item` names the column of bare values."""
    layout = find_layout(file, expected)
    single = len(layout.first) == 1
    if file.suffix not in USUAL_DELIMITER:
        bare_name = item or (expected[0] if len(expected) == 1 else "text")
        if layout.known and single:
            headed = Lines(file, layout.first[0].strip(), has_header=True)
            is_value = layout.start or headed.head[0] in headed.items  # `id` is also the code for Indonesian
            return Lines(file, bare_name) if is_value else headed
        # Sentences hold commas too, so without a known name it takes some lines that agree to make a table.
        several = layout.delimiter == "\t" or len(list(islice(file.lines(), 5))) == 5
        if not layout.known and not (expected and layout.even and several):
            return Lines(file, bare_name)
    if layout.known:
        return Delimited(file, layout, expected, None)
    if item and single:
        bare = Delimited(file, layout, expected, [item])
        values = bare.frame[item]
        if layout.is_numbers or (values == values[0]).sum() > 1:  # a header is no number, and does not come again
            return bare
    elif layout.is_numbers:
        if item:
            return Delimited(file, layout, expected, [str(n) for n in range(len(layout.first))])
        raise ReadError(
            f"{file.name}, line {layout.start + 1}: numbers where the header should be: "
            + one_line(layout.delimiter.join(layout.first), 60),
            help=f"for a file with no header, declare {{file: {file.name}, columns: [...]}}",
        )
    return Delimited(file, layout, expected, None)
