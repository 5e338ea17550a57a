"""JSON Lines, or one JSON array of rows. A change replaces a value's own characters and nothing else."""

import heapq
import io
import json
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from harness.data.tables.files import File
from harness.data.tables.source import Cells, Changes, Source, text_frame
from harness.errors import ReadError
from harness.text import decode_file

Span = tuple[int, int]

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"\s*")
_MARK = re.compile(r"\s*([,:\]}]?)\s*")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_HELP = "write one JSON object on each line"


def as_text(value: Any) -> str:
    if isinstance(value, str):
        # An emoji that was cut in half is valid JSON, and cannot be stored as UTF-8.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list | dict):
        return as_text(json.dumps(value, ensure_ascii=False, sort_keys=True))
    return "" if value is None or value != value else str(value)


class _Column:
    """Where one key's values stand in the text. A row may have none, or several if it repeats the key."""

    def __init__(self) -> None:
        self.starts, self.ends, self.row_ends = array("q"), array("q"), array("q")
        self.firsts = array("q", [0])  # for each row, the index of its first value in `starts`
        self.spelled: dict[str, str] = {}
        self.numeric = False

    def spell(self, value: str) -> str:
        """A value that the column already holds is written as it is there, which keeps its JSON type."""
        if value in self.spelled:
            return self.spelled[value]
        return value if self.numeric and _JSON_NUMBER.fullmatch(value) else json.dumps(value)


class JsonRows(Source):
    """A row is an object; or a list, if `columns` names its items; or a bare value, whose column is `item`."""

    def __init__(self, file: File, columns: Sequence[str] | None, item: str) -> None:
        self.file, self.text = file, decode_file(file.content, file.name)
        self._known_columns: dict[str, _Column] = {}
        self.columns = columns or [item]
        first = _skip(self.text, 0)
        may_be_array = file.suffix == ".json" or not columns
        self.is_array = may_be_array and self.text.startswith("[", first) and self._is_all(first)

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns: dict[str, list[str]] = {}
        rows = 0
        for _, row in self._rows():
            for name, value in row.items():
                if name not in columns:
                    columns[name] = [""] * rows
                columns[name].append(as_text(value))
            rows += 1
            if len(row) < len(columns):
                for name in columns.keys() - row.keys():
                    columns[name].append("")
        if not rows:
            raise ReadError(f"{self.file.name} is empty")
        if rows == 1 and self.file.suffix == ".json" and all(isinstance(v, list | dict) for v in row.values()):
            raise ReadError(f"{self.file.name} holds one object of lists or objects, not rows", help=_HELP)
        return text_frame(columns)

    def with_cells(self, columns: Cells) -> Changes:
        pieces, at = io.StringIO(newline=""), 0
        for start, end, new in heapq.merge(*(self._edits(column, cells) for column, cells in columns.items())):
            pieces.write(self.text[at:start] + new)
            at = end
        return self.file.holding(pieces.getvalue() + self.text[at:])

    def _edits(self, name: str, cells: Mapping[int, str | None]) -> Iterator[tuple[int, int, str]]:
        column = self._column(name)
        for position in filter(cells.__contains__, range(len(column.row_ends))):
            value, end = cells[position], column.row_ends[position]
            new = "null" if value is None else column.spell(value)
            first, last = column.firsts[position], column.firsts[position + 1]
            yield from ((column.starts[span], column.ends[span], new) for span in range(first, last))
            if first == last and value is not None:  # the row lacks the key
                is_empty = self.text[self.text.rindex("{", 0, end) + 1 : end - 1].strip() == ""
                yield end - 1, end - 1, f"{'' if is_empty else ', '}{json.dumps(name)}: {new}"

    def _column(self, name: str) -> _Column:
        """Find where a column's values stand. That is done once, for all draws of the probe."""
        if name not in self._known_columns:
            column = _Column()
            for span, row in self._rows():
                for start, end in self._cell_spans(span, name):
                    column.starts.append(start)
                    column.ends.append(end)
                if name in row:
                    column.spelled[as_text(row[name])] = self.text[column.starts[-1] : column.ends[-1]]
                    column.numeric |= isinstance(row[name], int | float)
                column.firsts.append(len(column.starts))
                column.row_ends.append(span[1])
            self._known_columns[name] = column
        return self._known_columns[name]

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        texts = []
        for source, positions in rows:
            written = [source.text[start:end] for (start, end), _ in source._rows()]
            texts += [written[at] if source is self else re.sub(r"[\r\n]\s*", " ", written[at]) for at in positions]
        newline = self.file.newline
        text = "[" + f",{newline}".join(texts) + "]" if self.is_array else newline.join(texts)
        return self.file.holding(text + newline)

    def _is_all(self, start: int) -> bool:
        return _skip(self.text, self._value(start)[1]) == len(self.text)

    def _rows(self) -> Iterator[tuple[Span, dict[str, Any]]]:
        kinds = set()
        for span, value in self._members(_skip(self.text, 0)) if self.is_array else self._lines():
            kinds.add(isinstance(value, dict))
            if len(kinds) > 1:
                raise self._error(span[0], "only some of the rows are objects")
            if isinstance(value, dict):
                yield span, value
            elif len(self.columns) == 1:
                yield span, {self.columns[0]: value}
            elif isinstance(value, list) and len(value) == len(self.columns):
                yield span, dict(zip(self.columns, value, strict=True))
            else:
                raise self._error(span[0], f"not an object, nor a list of the {len(self.columns)} `columns`")

    def _lines(self) -> Iterator[tuple[Span, Any]]:
        at = _skip(self.text, 0)
        while at < len(self.text):
            value, end = self._value(at)
            yield (at, end), value
            at = _skip(self.text, end)

    def _members(self, start: int) -> Iterator[tuple[Span, Any]]:
        """Yield the items of the valid array that starts here, or the keys and values of an object in turn."""
        at = _skip(self.text, start + 1)
        more = self.text[at] not in "]}"
        while more:
            value, end = self._value(at)
            yield (at, end), value
            mark = _MARK.match(self.text, end)
            assert mark
            at, more = mark.end(), mark.group(1) in ",:"

    def _cell_spans(self, row: Span, column: str) -> list[Span]:
        """Return where a row has its value for a column. There are two where an object repeats a key."""
        if self.text[row[0]] == "{":
            members = list(self._members(row[0]))
            return [span for (_, key), (span, _) in zip(members[::2], members[1::2], strict=True) if key == column]
        return [row] if len(self.columns) == 1 else [list(self._members(row[0]))[self.columns.index(column)][0]]

    def _value(self, at: int) -> tuple[Any, int]:
        try:
            return _decode(self.text, at)
        except json.JSONDecodeError as error:
            # A line that was cut short is only noticed on the next one.
            raise self._error(error.pos if self.file.suffix == ".json" else at, f"not JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise self._error(at, "a value is nested too deeply, or is a number of too many digits") from None

    def _error(self, at: int, cause: str) -> ReadError:
        line = self.text.count("\n", 0, at) + 1
        return ReadError(f"{self.file.name}, line {line}: {cause}", help=_HELP)


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()
