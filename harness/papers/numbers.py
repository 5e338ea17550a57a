"""Find a paper's numbers, each with its place in a file and the words that may say which result it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from harness.claims.counts import names_n
from harness.claims.prose import Mention, mentions
from harness.papers.document import Document, Passage, Source, Table

_REFERENCES = re.compile(r"(?i)[\W\d]*(?:references|bibliography|works cited|literature cited)\W*")
_SECTION_NUMBER = re.compile(r"\s*(?:[A-Z]\.)?[\d.]+\s+(?=[^\W\d])")
_FIGURES_ONLY = re.compile(r"[^\w]*\d(?:[^a-zA-Z]|[eExX]\W?\d|\b(?:to|CI|[a-z]{1,2})\b)*+")
_COLUMN_NUMBER = re.compile(r"\s*\(\d\d?\)\s*")

_LEADING = 8  # cells of a row that may name it

Words = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Column:
    header: Words
    table: Table


@dataclass(frozen=True, eq=False)
class Number:
    """A number in a paper."""

    mention: Mention
    passage: Passage
    own: Words  # the words that call it something: its label, or its row and its column
    around: Words = ()  # in prose: wider and wider parts of its sentence
    titles: Words = ()  # what introduces it, the nearest first: the words before a colon, or a panel, and a heading
    settings: Words = ()  # the cells at its left, where a figure may be the value of a setting
    column: Column | None = None

    @cached_property
    def place(self) -> tuple[Source, int]:
        return self.passage.origin(self.mention.span[0])

    @property
    def line(self) -> int:
        return self.place[0].line(self.place[1])


def numbers_in(document: Document) -> Iterator[Number]:
    """Yield the numbers in reading order, but for those in a list of references and on ignored lines."""
    heading = lead = ""
    for block in document:
        text = block.text.strip() if isinstance(block, Passage) else ""
        if isinstance(block, Passage) and block.is_heading:
            heading, lead = text, ""
        elif text and not re.search(r"\d", text):
            lead = text if len(text) <= 60 else ""
        if not (_REFERENCES.fullmatch(heading) and re.search(r"\b(?:19|20)\d\d", text)):  # tables may follow the list
            found = _of_passage(block, lead, heading) if isinstance(block, Passage) else _of_table(block, heading)
            yield from (number for number in found if not number.place[0].ignores(number.place[1]))


def _of_passage(passage: Passage, lead: str, heading: str) -> Iterator[Number]:
    numbering = _SECTION_NUMBER.match(passage.text) if passage.is_heading else None
    for mention in mentions(passage.text):
        if not (numbering and mention.span[0] < numbering.end()):
            around = mention.phrase, mention.so_far, mention.sentence
            titles = mention.lead, lead * (not lead.endswith(".")), heading
            yield Number(mention, passage, (mention.label,), around, titles)


def _of_table(table: Table, heading: str) -> Iterator[Number]:
    """The rows above the first row of figures are the header. A blank cell at the left repeats the one above."""
    rows = [row for row in table if any(cell.text.strip() for cell in row)]
    first = next((at for at, row in enumerate(rows) if any(map(_holds_figures, row[1:] or row))), 1)
    # A header may itself have figures, such as the values of a setting.
    header = [row for row in rows[: max(first, len(rows) > 1)] if not _is_title(row)]
    width = max(map(len, rows), default=0)
    columns = [Column(tuple(_text(row[at]) for row in header if at < len(row)), table) for at in range(width)]
    panel, names = "", list[str]()
    for row in rows:
        cells = list(map(_text, row))
        blank = next(at for at, text in enumerate(cells) if text)
        cells[:blank] = [*names, *[""] * blank][:blank]
        names = [text if at == 0 or not _FIGURES_ONLY.fullmatch(text) else "" for at, text in enumerate(cells)]
        panel = cells[0] if _is_title(row) else panel
        settings = tuple(cells[:_LEADING])
        for at, cell in enumerate(row):
            own = [name for place, name in enumerate(names) if name and place != at][:_LEADING]
            own += () if row in header else columns[at].header
            for mention in () if cell in row[max(0, at - 1) : at] else _of_cell(cell.text):
                if mention.value.whole and any(names_n(text[:80]) is not None for text in own):
                    mention = replace(mention, is_n=True)
                yield Number(mention, cell, (mention.label, *own), (), (panel, heading), settings[:at], columns[at])


@lru_cache(maxsize=4096)
def _of_cell(text: str) -> list[Mention]:
    return list(mentions(text))


def _text(cell: Passage) -> str:
    return " ".join(cell.text.split())


def _holds_figures(cell: Passage) -> bool:
    return bool(_FIGURES_ONLY.fullmatch(cell.text)) and not _COLUMN_NUMBER.fullmatch(cell.text)


def _is_title(row: list[Passage]) -> bool:
    """Return whether a row only heads the rows below it, as `Panel A` does."""
    filled = {cell for cell in row if cell.text.strip()}
    return filled == {row[0]} and len(row) > 1
