"""What the first lines of a text file say about its delimiter and its header."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from harness.data.tables.cells import NUMBER, column_key, with_decimal_point
from harness.data.tables.files import File
from harness.errors import ReadError

USUAL_DELIMITER = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_DELIMITERS = "\t;,|"  # a comma is the likeliest to be mere text, so it loses a tie
_SAMPLE = 50  # lines

csv.field_size_limit(2**31 - 1)  # the default refuses a cell that holds a long document


@dataclass(frozen=True)
class Layout:
    delimiter: str
    start: int  # the lines before the header, or before the first row if there is none
    first: list[str]  # the cells of that line
    known: int  # how many of them are names that were expected
    even: bool  # whether the sampled lines all have that many cells, and more than one

    @property
    def is_counting(self) -> bool:
        """Whether the first line is `0,1,2`, the header that pandas gives to an array."""
        return len(self.first) > 1 and self.first == [str(n) for n in range(len(self.first))]

    @property
    def is_numbers(self) -> bool:
        """Whether the first line is a row of numbers."""
        return not self.is_counting and all(NUMBER.fullmatch(cell.strip()) for cell in self.first)


def find_layout(file: File, expected: Sequence[str], width: int | None = None) -> Layout:
    """Return the reading that shows the most expected names or, for a file with no header, gives `width` columns."""
    lines = list(islice(file.lines(), _SAMPLE))
    usual = USUAL_DELIMITER.get(file.suffix, "")
    wanted = set(map(column_key, expected))
    if not any(line.strip() for line in lines):
        raise ReadError(f"{file.name} is empty" if len(lines) < _SAMPLE else f"{file.name} starts with no table")

    def merit(layout: Layout) -> tuple[int, ...]:
        cells = len(layout.first)
        return cells == width, layout.known, layout.even, cells > 1, layout.delimiter == usual, cells

    candidates = [_try(lines, delimiter, wanted) for delimiter in _DELIMITERS]
    best = max(candidates, key=merit)
    if len(best.first) > 1:
        return best
    spaced = _try(lines, " ", wanted)
    # Spaces also part the words of a sentence, so they need more evidence. NumPy saves numbers with them.
    fits = len(spaced.first) == width if width else spaced.known > 1 or spaced.is_numbers
    return spaced if spaced.even and fits and not best.known else best


def starts_with_a_row(file: File, layout: Layout) -> bool:
    """Guess that there is no header, if the first line holds a measurement, or a value that comes again below."""
    lines = islice(file.lines(), layout.start + 1, layout.start + 4 * _SAMPLE)
    rows = [next(csv.reader([line], delimiter=layout.delimiter), []) for line in lines]
    again = (sum(row[at : at + 1] == [cell] for row in rows) > 1 for at, cell in enumerate(layout.first) if cell)
    measured = ("." in (cell := with_decimal_point(first.strip())) and NUMBER.fullmatch(cell) for first in layout.first)
    return layout.is_numbers or any(measured) or (any(again) and not layout.is_counting)


def _try(lines: list[str], delimiter: str, wanted: set[str]) -> Layout:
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
    return Layout(delimiter, start, rows[start], known[start], even)
