"""CSV and TSV. Arrow reads them in bulk; the `csv` module finds where each row stands, to name it or rewrite it."""

from __future__ import annotations

import csv
import heapq
import io
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from harness.data.tables import NUMBER, Changes, column_names, find_column, is_unnamed
from harness.data.tables.source import NewColumns, Source, TableFile
from harness.errors import ReadError
from harness.text import count, one_line

_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}

csv.field_size_limit(2**31 - 1)  # the default refuses a cell that holds a long document


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    start: int  # the lines before the header, or before the first row if there is none
    first: list[str]  # the cells of that line
    known: int  # how many of them are names that were expected
    even: bool  # whether the sampled lines all have that many cells, and more than one
    row_names: bool  # whether each row starts with a name that the header has no cell for, as R writes it

    @property
    def is_counting(self) -> bool:
        """Whether the first line is `0,1,2`, the header that pandas gives to an array."""
        return len(self.first) > 1 and self.first == [str(n) for n in range(len(self.first))]

    @property
    def is_numbers(self) -> bool:
        """Whether the first line is a row of numbers."""
        return not self.is_counting and all(NUMBER.fullmatch(cell.strip()) for cell in self.first)


class CsvRecord(NamedTuple):
    line: int
    text: str  # as written, with its line end
    cells: list[str]


class Delimited(Source):
    def __init__(
        self, file: TableFile, dialect: Dialect, expected: Sequence[str], columns: Sequence[str] | None
    ) -> None:
        """Give `columns` for a file with no header."""
        self.file, self.delimiter, self.start = file, dialect.delimiter, dialect.start
        self.named_by = "`columns` names" if columns else "the first row has" if dialect.row_names else "the header has"
        if columns is None:
            reader = csv.reader(self._lines(), delimiter=self.delimiter)
            columns = [""] * dialect.row_names + next(reader)
            self.start += reader.line_num
        self.head = "".join(islice(file.lines(), self.start))  # all above the rows: any title, and the header
        self.offset = len(file.mark) + len(self.head.encode())
        self.names = column_names(columns, expected, file.name)
        self._known_spans: dict[str, tuple[array[int], array[int]]] = {}

    @cached_property
    def frame(self) -> pd.DataFrame:
        try:
            table = self._parse(self.file.content, self.offset, block=2**22)
        except pa.ArrowInvalid:  # a ragged row, which `_records` names, or only a line of spaces
            rows = "\n" + "".join(self._rows())
            table = self._parse(rows.encode(), 0, block=min(len(self.file.content) + 2, 2**31 - 1))
        if len(self.names) > 1:
            table = _without_blank_rows(table)
        # A delimiter at the end of every line makes a column with no name and nothing in it.
        padding = [name for name in self.names if is_unnamed(name) and pc.all(_blank(table[name])).as_py()]
        frame: pd.DataFrame = table.drop_columns(padding).to_pandas()
        return frame

    @cached_property
    def quoted(self) -> bool:
        """Whether a quote at the start of a cell encloses it. Otherwise it is part of the text."""
        if b'"' not in self.file.content:
            return True
        reader = csv.reader(self._lines(), delimiter=self.delimiter, strict=True)
        try:
            if self.delimiter != "\t":
                deque(reader, maxlen=0)
                return True
            regular = sum(1 for _ in reader) == reader.line_num
        except csv.Error:
            regular = False
        # In a TSV, two stray quotes can enclose whole rows. If every line is a row by itself, no line is given up.
        tabs = len(self.names) - 1
        if not regular and all(line.count(self.delimiter) == tabs or not line.strip() for line in self._lines()):
            return False
        if not regular:
            deque(self._records(True), maxlen=0)  # raises, unless these are cells of several lines
        return True

    @cached_property
    def stray_quotes(self) -> str:
        if self.quoted:
            return ""
        reader = csv.reader(self._lines(), delimiter=self.delimiter)
        line = next((number for number, _ in enumerate(reader, 1) if reader.line_num > number), None)
        if line is None:
            return ""
        return (
            f"a stray quote on line {self.start + line} of {self.file.name} makes readers such as pandas join lines, "
            "so they give later rows other positions than the file does"
        )

    def with_cells(self, columns: NewColumns) -> Changes:
        content, spell = self.file.content, cache(lambda value, enclosed: self._spell(value, enclosed).encode())

        def edits(column: str) -> Iterator[tuple[int, int, bytes]]:
            starts, ends = self._spans(column)
            for row, value in zip(columns[column].index, columns[column], strict=True):
                # Whether a hidden cell was quoted would tell something of what it held.
                enclosed = value is not None and content.startswith(b'"', starts[row])
                yield starts[row], ends[row], spell(value or "", enclosed)

        new, at = io.BytesIO(), 0
        for start, end, cell in heapq.merge(*map(edits, columns)):
            new.write(content[at:start] + cell)
            at = end
        new.write(memoryview(content)[at:])
        return self.file.holding(new.getvalue())

    def _spans(self, column: str) -> tuple[array[int], array[int]]:
        """Return the bytes at which a column's cells start and end. They are found once, for all draws of the probe."""
        if column not in self._known_spans:
            index, starts, ends = self.names.index(column), array("q"), array("q")
            at = self.offset
            for record in self._records(self.quoted):
                if self._is_row(record):
                    written = self._as_written(record)
                    ends.append(at + len(self.delimiter.join(written[: index + 1]).encode()))
                    starts.append(ends[-1] - len(written[index].encode()))
                at += len(record.text.encode())
            self._known_spans[column] = starts, ends
        return self._known_spans[column]

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        head = [self.head] if self.head else []
        texts = [*head, *(text for source, positions in rows for text in self._rows_of(source, positions))]
        return self.file.holding("".join(text.rstrip("\r\n") + self.file.newline for text in texts))

    def _rows_of(self, source: Self, positions: Sequence[int]) -> list[str]:
        """Return rows of a table, spelled for this one. Where both are written alike, the text is copied."""
        if (source.names, source.delimiter, source.quoted) == (self.names, self.delimiter, self.quoted):
            texts = source._rows()
            return [texts[position] for position in positions]
        theirs = [find_column(source.frame.columns, name) for name in self.names]
        records = source.frame.iloc[list(positions)].to_dict("records")
        return [self.delimiter.join(self._spell(record.get(name, "")) for name in theirs) for record in records]

    def _parse(self, content: bytes, offset: int, block: int) -> pa.Table:
        """On one thread: after a ragged row, Arrow's other threads can keep the process from ever exiting."""
        quote = '"' if self.quoted else False
        return arrow_csv.read_csv(
            pa.BufferReader(memoryview(content)[offset:]),
            arrow_csv.ReadOptions(column_names=self.names, block_size=block, use_threads=False),
            arrow_csv.ParseOptions(delimiter=self.delimiter, quote_char=quote, newlines_in_values=b'"' in content),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.large_string())),
        )

    def _lines(self) -> Iterator[str]:
        return islice(self.file.lines(), self.start, None)

    def _records(self, quoted: bool) -> Iterator[CsvRecord]:
        """Yield the rows, and the blank lines among them."""
        reader = csv.reader(self._lines(), delimiter=self.delimiter, strict=True, quotechar='"' if quoted else None)
        lines, done = self._lines(), 0
        try:
            for cells in reader:
                record = CsvRecord(self.start + done + 1, "".join(islice(lines, reader.line_num - done)), cells)
                if len(cells) != len(self.names) and self._is_row(record):
                    raise self._ragged(record)
                yield record
                done = reader.line_num
        except csv.Error:
            raise ReadError(
                f"{self.file.name}, line {self.start + done + 1}: a quote opens a cell, and does not close at its end: "
                + one_line(next(lines), 60),
                help='enclose the whole cell in quotes, and write a quote inside it as ""',
            ) from None

    def _is_row(self, record: CsvRecord) -> bool:
        if len(self.names) == len(record.cells) == 1:
            return True
        return any(cell.strip(" \t\r\n\v\f") for cell in record.cells)

    def _rows(self) -> list[str]:
        return [record.text for record in self._records(self.quoted) if self._is_row(record)]

    def _as_written(self, record: CsvRecord) -> list[str]:
        if not self.quoted or '"' not in record.text:
            return record.cells
        written, at = [], 0
        for cell in record.cells:
            written.append(_enclose(cell) if record.text.startswith('"', at) else cell)
            at += len(written[-1]) + 1
        return written

    def _spell(self, value: str, enclosed: bool = False) -> str:
        needs_quotes = value.startswith('"') or any(mark in value for mark in (self.delimiter, "\r", "\n"))
        alone = not value and len(self.names) == 1  # an empty line would be no row
        return _enclose(value) if self.quoted and (enclosed or needs_quotes or alone) else value

    def _ragged(self, record: CsvRecord) -> ReadError:
        return ReadError(
            f"{self.file.name}, line {record.line}: {count(len(record.cells), 'cell')} between "
            f"{_NAMES[self.delimiter]}, but {self.named_by} {len(self.names)}: {one_line(record.text, 60)}",
            help="give every row a cell for each column, and put quotes around a cell that holds the delimiter",
        )


def _enclose(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """A spreadsheet saves a row that was emptied as `,,,`."""
    blank = pa.scalar(True)
    for column in table.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))
