"""Cut printed tables into cells: Markdown, box drawing, aligned columns, and scikit-learn's classification report."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise, takewhile

from harness.claims.counts import names_n, with_n_row
from harness.claims.values import Written, value_of

_WIDEST = 1 << 16  # characters in a row
_LONGEST_BREAK = 2000  # lines between two rows; a model that does not converge warns in every fold
_BARS = re.compile("[|│┃║┆]")
_SPACES = (re.compile(" {2,}"), re.compile(" +"))
_SEPARATORS = [_BARS, re.compile("\t"), _SPACES[0], re.compile(","), _SPACES[1]]
_PLACEHOLDER = re.compile(r"(?i)\W*|failed|error|skipped|timeout|oom")
_TYPE = re.compile(r"<\w+>|str|cat|bool|[fiu]\d\d?")  # R and Polars print a row of these
_DECIMAL = re.compile(r"-?\d*\.\d")
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*")
_LINE = re.compile(r"\n(.*)")
_REPORT = re.compile(r"precision +recall +f1-score +support *$")
_REPORT_ROW = re.compile(r" *(\S.*?)((?: +(?:\d[\d.]*|nan)){2,4}) *")

Lines = Iterator[tuple[int, str]]  # each with its offset


@dataclass(frozen=True)
class PrintedRow:
    start: int
    text: str
    cells: dict[str, str]

    @classmethod
    def of(cls, start: int, text: str, columns: Sequence[str], cells: Sequence[str]) -> "PrintedRow":
        """Return a row whose cells know their offsets."""
        located: list[str] = []
        at = 0
        for cell in cells:
            found = text.find(cell, at)
            located.append(cell if found < 0 else Written.at(cell, start + found))
            at = at if found < 0 else found + len(cell)
        return cls(start, text, dict(zip(columns, located, strict=False)))


def rows_under(text: str, start: int, end: int, stop: int, declared_split: str | None) -> list[PrintedRow]:
    """Return the rows before `stop` of the table whose header is text[start:end]; none if that line is no header."""
    lines = partial(_lines, text, end, stop)
    header = text[start:end].removesuffix("  \\")  # where pandas wraps a wide table
    if len(header) > _WIDEST:
        return []
    if "f1-score" in header and _REPORT.search(header):
        return list(_report(lines()))
    if re.search(r"=|: |(?<![\w@.-])\d+\.\d", header):
        return []
    for separator in _SEPARATORS:
        names = _cells(header, separator)
        counted = any(names_n(name, declared_split) is not None for name in names)
        # Prose has commas and spaces too, so only a column for n makes such a line a header.
        plausible = len(names) > 1 and (counted or separator in _SEPARATORS[:3])
        if not plausible or any(map(value_of, names)):
            continue
        rows = list(_Table(header, names, separator).rows(lines))
        if rows:
            filled = with_n_row([row.cells for row in rows])
            return [replace(row, cells=cells) for row, cells in zip(rows, filled, strict=True)]
    return []


def _lines(text: str, at: int, stop: int) -> Lines:
    while at + 1 < stop and (line := _LINE.match(text, at, at + _WIDEST)) and line.end() - at < _WIDEST:
        yield at + 1, line[1]
        at = line.end()


def _cells(line: str, separator: re.Pattern[str]) -> list[str]:
    cells = [cell.strip(" *`") for cell in separator.split(line.strip(" "))]
    if separator is _BARS:
        return cells[not cells[0] : len(cells) - (not cells[-1])]
    return cells


class _Table:
    """The rows under one header, which other lines may interrupt: a loop prints them, and its libraries warn."""

    def __init__(self, header: str, names: list[str], separator: re.Pattern[str]) -> None:
        if len(names) == 2 and "metric" in names[0].lower() and names_n(names[1]) is None:
            names = ["metric", "value"]  # whatever the one column of values is called
        first = {name: place for place, name in reversed(list(enumerate(names)))}
        self.names = [name if first[name] == place else f"{name} {place}" for place, name in enumerate(names)]
        self.separator, self.indent = separator, len(header) - len(header.lstrip(" "))
        self.ends = [gap.start() for gap in separator.finditer(header.rstrip() + "  ") if gap.start()]
        self.index: dict[int, str] = {}  # pandas names its index on a line of its own: each level, by where it starts
        self.seen: set[tuple[str, ...]] = set()

    def rows(self, lines: Callable[[], Lines]) -> Iterator[PrintedRow]:
        above: list[str] = []
        last, skipped = "", 0
        for start, line in lines():
            if line.strip() and (_RULE.fullmatch(line) or (not above and self._is_subheading(line, lines))):
                continue
            cells = self._cells(line)
            fits = len(cells) - len(self.names) in ((0,) if self.separator is _BARS else (0, len(self.index) or 1))
            lined_up = self._lines_up(line, last)
            if skipped:
                fits = lined_up and len(cells) == len(above) and _shape(cells) == _shape(above)
            if not (fits and (self._continues(cells, above, lined_up) if above else any(map(value_of, cells)))):
                skipped += 1
                if not above or skipped > _LONGEST_BREAK or self._heads_another(line, cells, len(above)):
                    return
                continue
            for place in range(len(self.index) or 1):  # a first column names a run of rows once
                cells[place] = cells[place] or "".join(above[place : place + 1])
            subject = tuple(cell for cell in cells if not _DECIMAL.match(cell))
            if skipped and subject in self.seen:  # the same models again, under another title
                return
            self.seen.add(subject)
            above, last, skipped = cells, line, 0
            index = list(self.index.values()) or ["index"] * (len(cells) - len(self.names))
            yield PrintedRow.of(start, line, [*index, *self.names], cells)

    def _is_subheading(self, line: str, lines: Callable[[], Lines]) -> bool:
        if len(line.rstrip()) < self.indent and line[0] != " " and not self.index and not value_of(line.split()[-1]):
            # A blank parts two levels only if every row has one there. Otherwise it stands within a name.
            following = (row for _, row in islice(lines(), 1, None))
            rows = list(takewhile(lambda row: len(row.rstrip()) == self.ends[-1], following))
            words = (word.start() for word in re.finditer(r"(?<= )\S", line))
            starts = [0, *(at for at in words if all(row[at - 1] == " " for row in rows))]
            self.index = {left: line[left:right].strip() for left, right in pairwise([*starts, len(line)])}
            return True
        return all(map(_TYPE.fullmatch, _cells(line, self.separator)))

    def _cells(self, line: str) -> list[str]:
        if self.index:
            starts = list(self.index)
            outer = [line[left:right].strip() for left, right in pairwise(starts)]
            return outer + _SPACES[0].split(line[starts[-1] :].rstrip())
        cells = _cells(line, self.separator)
        if self.separator not in _SPACES:
            return cells
        if self.separator is _SPACES[0] and re.fullmatch(r"[\d.]+( [\d.]+)+", cells[-1]):
            return [line]  # single blanks part its cells
        # Alignment comes first: a minus sign takes one of the two blanks that would part its cell from the last.
        aligned = self._right_aligned(line)
        if aligned or len(cells) == len(self.names):
            return aligned or cells
        return _name_and_values(line, len(self.names) - 1) or cells

    def _right_aligned(self, line: str) -> list[str]:
        """Return the cells of a row in which a word ends under the end of each column's name."""
        word_ends = {word.end() for word in re.finditer(r"\S+", line)}
        if not word_ends.issuperset(self.ends) or line[self.ends[-1] :].strip():
            return []
        first, *others = (line[left:right].strip() for left, right in pairwise([0, *self.ends]))
        return [*_SPACES[0].split(first), *others] if any(map(value_of, others)) else []

    def _lines_up(self, line: str, last: str) -> bool:
        """Do the last cells of two rows start or end in one column, where only blanks part the cells?"""
        ours, theirs = ({len(row.rstrip()), -row.rstrip().rfind(" ")} for row in (line, last))
        return self.separator not in _SPACES or bool(ours & theirs) or "  " not in last

    def _heads_another(self, line: str, cells: list[str], width: int) -> bool:
        least = max(2, width - line.startswith((" ", "\t")))
        is_prose = self.separator is _SPACES[1] and len(cells) > width
        return len(cells) >= least and not is_prose and not any(map(value_of, cells))

    def _continues(self, cells: list[str], above: list[str], lined_up: bool) -> bool:
        """Return whether these cells are another row, if only a failed one, and no new header or prose."""
        if all(_PLACEHOLDER.fullmatch(cell) for cell in cells[1:]):
            return self.separator not in _SPACES or not _PLACEHOLDER.fullmatch(cells[0]) or "..." in cells
        pairs = zip(above[1:], cells[1:], strict=False)
        under_numbers = [cell for upper, cell in pairs if value_of(upper)]
        keeps_numbers = all(value_of(cell) or _PLACEHOLDER.fullmatch(cell) for cell in under_numbers)
        return any(map(value_of, cells)) and (keeps_numbers or (lined_up and self.separator is not _SPACES[1]))


def _shape(cells: list[str]) -> list[bool]:
    return [value_of(cell) is None for cell in cells]


def _name_and_values(line: str, values: int) -> list[str]:
    """Return the cells of a row whose name has spaces in it or overflows its column. One value alone could be prose."""
    cells = line.strip().rsplit(maxsplit=values)
    plain_name = cells and not re.search(r"[:=]|  |^\d+ | [\d.]+$", cells[0]) and not value_of(cells[0])
    return cells if plain_name and 1 < values == len(cells) - 1 and all(map(value_of, cells[1:])) else []


def _report(lines: Lines) -> Iterator[PrintedRow]:
    """Yield the rows of a classification report, which has blank lines in it and a short row for accuracy."""
    blanks = 0
    for start, line in lines:
        blanks = 0 if line.strip() else blanks + 1
        if blanks == 1:
            continue
        found = _REPORT_ROW.fullmatch(" ".join(line.split()))
        if found is None:
            return
        name, numbers = found[1], found[2].split()
        if name == "accuracy" and len(numbers) == 2:
            yield PrintedRow.of(start, line, ("accuracy", "support"), numbers)
        elif len(numbers) == 4:
            yield PrintedRow.of(start, line, ("class", "precision", "recall", "f1", "support"), [name, *numbers])
        else:
            return
