"""Tables in printed output: Markdown, box drawing, aligned columns, and scikit-learn's classification report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.observers.printed.counts import names_n
from harness.observers.printed.trees import with_n_row
from harness.observers.printed.values import value_of

# Is found in the header of a table whose rows, and not whose columns, name the metrics.
HINT = r"\b(?:support|metrics?|value)\b|[|│┃\t ][nN] {0,20}[|│┃]?$"
_WIDEST = 1 << 16  # characters in a row
_BARS = re.compile("[|│┃║]")
_SPACES = (re.compile(" {2,}"), re.compile(" +"))
_SEPARATORS = [_BARS, re.compile("\t"), _SPACES[0], re.compile(","), _SPACES[1]]
_PLACEHOLDER = re.compile(r"(?i)\W*|failed|error|skipped|timeout|oom")
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*")
_LINE = re.compile(r"\n(.*)")
_REPORT = re.compile(r"precision +recall +f1-score +support *$")
_REPORT_ROW = re.compile(r" *(\S.*?)((?: +(?:\d[\d.]*|nan)){2,4}) *")


@dataclass(frozen=True)
class Row:
    start: int
    text: str
    cells: dict[str, str]


def rows_under(text: str, start: int, end: int, declared_split: str | None) -> list[Row]:
    """The rows of the table whose header is text[start:end]; none if that line is no header."""
    header = text[start:end]
    if len(header) > _WIDEST:
        return []
    if "f1-score" in header and _REPORT.search(header):
        return list(_report(text, end))
    if re.search(r"=|: |(?<![\w@.-])\d+\.\d", header):
        return []
    for separator in _SEPARATORS:
        names = _cells(header, separator)
        counted = any(names_n(name, declared_split) is not None for name in names)
        # Prose has commas and spaces too, so only a column for n makes such a line a header.
        plausible = len(names) > 1 and (counted or separator in _SEPARATORS[:3])
        if plausible and not any(map(value_of, names)) and (rows := list(_rows(text, end, names, separator))):
            filled = with_n_row([row.cells for row in rows])
            return [replace(row, cells=cells) for row, cells in zip(rows, filled, strict=True)]
    return []


def _lines(text: str, at: int) -> Iterator[tuple[int, str]]:
    while (line := _LINE.match(text, at, at + _WIDEST)) and line.end() - at < _WIDEST:
        yield at + 1, line[1]
        at = line.end()


def _cells(line: str, separator: re.Pattern[str]) -> list[str]:
    cells = [cell.strip(" *`") for cell in separator.split(line.strip(" "))]
    if separator is _BARS:
        return cells[not cells[0] : len(cells) - (not cells[-1])]
    return cells


def _rows(text: str, at: int, names: list[str], separator: re.Pattern[str]) -> Iterator[Row]:
    if len(names) == 2 and "metric" in names[0].lower() and names_n(names[1]) is None:
        names = ["metric", "value"]  # whatever the one column of values is called
    first = {name: place for place, name in reversed(list(enumerate(names)))}
    names = [name if first[name] == place else f"{name} {place}" for place, name in enumerate(names)]
    above: list[str] = []
    for start, line in _lines(text, at):
        if line.strip() and _RULE.fullmatch(line):
            continue
        cells = _cells(line, separator)
        if separator in _SPACES and len(cells) != len(names):
            cells = _name_and_values(line, len(names) - 1) or cells
        if len(cells) == len(names) + 1 and separator is not _BARS:  # pandas gives the index no header
            columns = ["index", *names]
        elif len(cells) == len(names):
            columns = names
        else:
            return
        if not (_continues(above, cells, separator) if above else any(map(value_of, cells))):
            return
        cells[0] = cells[0] or "".join(above[:1])  # a first column names a run of rows once
        above = cells
        yield Row(start, line, dict(zip(columns, cells, strict=True)))


def _continues(above: list[str], cells: list[str], separator: re.Pattern[str]) -> bool:
    """Whether these cells are another row, if only a failed one, and not a new header or prose with as many words."""
    if all(_PLACEHOLDER.fullmatch(cell) for cell in cells[1:]):
        return separator not in _SPACES or not _PLACEHOLDER.fullmatch(cells[0])
    pairs = zip(above[1:], cells[1:], strict=False)
    words_under_numbers = any(
        value_of(up) and not (value_of(cell) or _PLACEHOLDER.fullmatch(cell)) for up, cell in pairs
    )
    return any(map(value_of, cells)) and not (words_under_numbers and separator is _SPACES[1])


def _name_and_values(line: str, values: int) -> list[str]:
    """The cells of a row whose name has spaces in it or overflows its column. One value alone could be prose."""
    cells = line.strip().rsplit(maxsplit=values)
    plain_name = cells and not re.search(r"[:=]|  |^\d+ | [\d.]+$", cells[0]) and not value_of(cells[0])
    return cells if plain_name and 1 < values == len(cells) - 1 and all(map(value_of, cells[1:])) else []


def _report(text: str, at: int) -> Iterator[Row]:
    """The rows of a classification report, which has blank lines in it and a short row for accuracy."""
    blanks = 0
    for start, line in _lines(text, at):
        blanks = 0 if line.strip() else blanks + 1
        if blanks == 1:
            continue
        found = _REPORT_ROW.fullmatch(" ".join(line.split()))
        if found is None:
            return
        name, numbers = found[1], found[2].split()
        if name == "accuracy" and len(numbers) == 2:
            yield Row(start, line, {"accuracy": numbers[0], "support": numbers[1]})
        elif len(numbers) == 4:
            columns = ("class", "precision", "recall", "f1", "support")
            yield Row(start, line, dict(zip(columns, [name, *numbers], strict=True)))
        else:
            return
