"""Read plain text: paragraphs between blank lines, and tables whose columns are parted by blanks, tabs or bars."""

import re
from pathlib import Path

from harness.papers.document import Document, Passage, Source

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)?")
_CELL = re.compile(r"[^\s|│]++(?: [^\s|│]++)*+")
_CODE = re.compile(r"(?:code(?:-block)?::.*|::)\r?\n(?:[ \t].*\n?|\r?\n)+")  # of reStructuredText
_RULE = re.compile(r"[\W_]*+")


def read(path: Path) -> Document:
    source = Source.read(path)
    document: Document = []
    lines: list[re.Match[str]] = []
    code = [range(*block.span()) for block in _CODE.finditer(source.text)] if path.suffix == ".rst" else []
    for line in _LINE.finditer(source.text):  # the last match is empty
        if not line[0].strip():
            document += _blocks(lines, source)
            lines = []
        elif not _RULE.fullmatch(line[0]) and not any(line.start() in block for block in code):
            lines.append(line)
    return document


def _blocks(lines: list[re.Match[str]], source: Source) -> Document:
    """Lines are a table if most have several cells. Two blanks after a full stop part no cells."""
    rows = [list(_CELL.finditer(source.text, *line.span())) for line in lines]
    parted = [row for row in rows if len(row) > 1 and not row[0][0].endswith(".")]
    if len(parted) > 1 and 2 * len(parted) > len(rows):
        widest = max(rows, key=len)
        return [[_aligned(row, widest, source) for row in rows]]
    paragraph = Passage(
        is_heading=len(lines) == 1 and bool(re.fullmatch(r"[^.:,]{1,60}", lines[0][0].lstrip("0123456789.")))
    )
    for line in lines:
        paragraph.add(line[0], source, line.start())
    return [paragraph]


def _aligned(row: list[re.Match[str]], widest: list[re.Match[str]], source: Source) -> list[Passage]:
    """A row that lacks some cells has each of its own in the column that it stands nearest to."""
    cells = [Passage() for _ in widest]
    middles = [sum(cell.span()) / 2 - cell.pos for cell in widest]
    for at, cell in enumerate(row):
        middle = sum(cell.span()) / 2 - cell.pos
        column = at if len(row) == len(widest) else min(range(len(widest)), key=lambda to: abs(middles[to] - middle))
        cells[column].add(cell[0], source, cell.start()).add(" ", source, cell.end())
    return cells
