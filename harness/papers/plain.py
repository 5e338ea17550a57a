"""Read plain text: paragraphs between blank lines, and tables whose columns are parted by blanks, tabs or bars."""

import re
from pathlib import Path

from harness.papers.document import Document, Passage, Source

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)?")
_CELL = re.compile(r"[^\s|│]++(?: [^\s|│]++)*+")
_RULE = re.compile(r"[\W_]*+")


def read(path: Path) -> Document:
    source = Source.read(path)
    document: Document = []
    lines: list[re.Match[str]] = []
    for line in _LINE.finditer(source.text):  # the last match is empty
        if not line[0].strip():
            document += _blocks(lines, source)
            lines = []
        elif not _RULE.fullmatch(line[0]):
            lines.append(line)
    return document


def _blocks(lines: list[re.Match[str]], source: Source) -> Document:
    """Lines are a table if most have several cells. Two blanks after a full stop part no cells."""
    rows = [list(_CELL.finditer(source.text, *line.span())) for line in lines]
    parted = [row for row in rows if len(row) > 1 and not row[0][0].endswith(".")]
    if len(parted) > 1 and 2 * len(parted) > len(rows):
        table = [[Passage().add(cell[0], source, cell.start()) for cell in row] for row in rows]
        # Above the rows' names a header is often blank.
        if len(table[0]) == len(table[1]) - 1:
            table[0].insert(0, Passage())
        return [table]
    paragraph = Passage(
        is_heading=len(lines) == 1 and bool(re.fullmatch(r"[^.:,]{1,60}", lines[0][0].lstrip("0123456789.")))
    )
    for line in lines:
        paragraph.add(line[0], source, line.start())
    return [paragraph]
