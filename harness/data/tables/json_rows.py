"""JSON Lines, or one JSON array of rows. A changed file is written anew, and every other value in it stays equal."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Self

import pandas as pd

from harness.data.tables import Changes
from harness.data.tables.source import NewColumns, Source, TableFile, text_frame
from harness.errors import ReadError
from harness.text import decode_file

JsonRow = dict[str, Any]

_NOT_SPACE = re.compile(r"\S")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_HELP = "write one JSON object on each line"


class JsonRows(Source):
    """A row is an object; or a list, if `columns` names its items; or a bare value, whose column is `item`."""

    def __init__(self, file: TableFile, columns: Sequence[str] | None, item: str) -> None:
        self.file, self.text, self.columns = file, decode_file(file.content, file.name), columns or [item]
        first, *others = list(islice(self._outermost_values(), 2)) or [None]
        self.is_array = isinstance(first, list) and not others and (file.suffix == ".json" or not columns)
        self.has_objects = isinstance(first[0] if self.is_array and first else first, dict)

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns: dict[str, list[str]] = {}
        rows = 0
        for row in self._rows():
            for name in row:
                if name not in columns:
                    columns[name] = [""] * rows
            for name, cells in columns.items():
                cells.append(_as_text(row.get(name)))
            rows += 1
        if not rows:
            raise ReadError(f"{self.file.name} is empty")
        if rows == 1 and self.file.suffix == ".json" and all(isinstance(v, list | dict) for v in row.values()):
            raise ReadError(f"{self.file.name} holds one object of lists or objects, not rows", help=_HELP)
        return text_frame(columns)

    def with_cells(self, columns: NewColumns) -> Changes:
        values = {name: self._typed(name, cells) for name, cells in columns.items()}
        return self._holding(
            row | {name: new[position] for name, new in values.items() if position in new}
            for position, row in enumerate(self._rows())
        )

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        chosen: list[JsonRow] = []
        for source, positions in rows:
            theirs = list(source._rows())
            chosen += [theirs[position] for position in positions]
        return self._holding(chosen)

    def _typed(self, name: str, cells: "pd.Series[Any]") -> dict[Any, Any]:
        """Return the JSON value of each new cell. A text that the column already holds keeps its type there."""
        known: dict[str | None, Any] = {_as_text(row[name]): row[name] for row in self._rows() if name in row}
        numeric = any(isinstance(value, int | float) for value in known.values())
        for text in set(cells.dropna()) - known.keys():
            known[text] = json.loads(text) if numeric and _JSON_NUMBER.fullmatch(text) else text
        return {position: known.get(text) for position, text in cells.items()}

    def _holding(self, rows: Iterable[JsonRow]) -> Changes:
        encode, newline = json.JSONEncoder(ensure_ascii=self.text.isascii()).encode, self.file.newline
        lines = (encode(self._as_written(row)) for row in rows)
        text = "[" + f",{newline}".join(lines) + "]" if self.is_array else newline.join(lines)
        return self.file.holding(_storable(text + newline))

    def _as_written(self, row: JsonRow) -> Any:
        if self.has_objects:
            return row
        cells = [row.get(name) for name in self.columns]
        return cells if len(cells) > 1 else cells[0]

    def _rows(self) -> Iterator[JsonRow]:
        values = self._outermost_values()
        for number, value in enumerate(next(values) if self.is_array else values, 1):
            if isinstance(value, dict) != self.has_objects:
                raise self._error(f"row {number}", "only some of the rows are objects")
            if self.has_objects:
                yield value
            elif len(self.columns) == 1:
                yield {self.columns[0]: value}
            elif isinstance(value, list) and len(value) == len(self.columns):
                yield dict(zip(self.columns, value, strict=True))
            else:
                raise self._error(f"row {number}", f"not an object, nor a list of the {len(self.columns)} `columns`")

    def _outermost_values(self) -> Iterator[Any]:
        """Yield the values that follow each other in the text. One may take several lines."""
        decode, end = json.JSONDecoder().raw_decode, 0
        while found := _NOT_SPACE.search(self.text, end):
            try:
                value, end = decode(self.text, found.start())
            except json.JSONDecodeError as error:
                # A line that was cut short is only noticed on the next one.
                line = error.lineno if self.file.suffix == ".json" else self.text.count("\n", 0, found.start()) + 1
                raise self._error(f"line {line}", f"not JSON: {error.msg}") from None
            except (RecursionError, ValueError):
                line = self.text.count("\n", 0, found.start()) + 1
                raise self._error(f"line {line}", "a value is nested too deeply, or has too many digits") from None
            yield value

    def _error(self, place: str, cause: str) -> ReadError:
        return ReadError(f"{self.file.name}, {place}: {cause}", help=_HELP)


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return "" if value is None or value != value else _storable(str(value))


def _storable(text: str) -> str:
    """An emoji that was cut in half is valid JSON, and can be stored as UTF-8 only as an escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
