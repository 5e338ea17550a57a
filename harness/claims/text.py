"""Cut a text into the blocks that are read apart: lines, objects, and the rows of tables.

Blocks are found by regular expressions, and read only when they are asked for, so a long log costs little.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from harness.claims.claim import Claim, Place
from harness.claims.labels import MetricIndex, split_in
from harness.claims.lines import OVERWRITTEN, Line
from harness.claims.names import Caption
from harness.claims.values import ANY_NUMBER, NO_NUMBER, half_width
from harness.declaration.metric_names import metrics_named
from harness.text import plain

_LARGEST_OBJECT = 1 << 20
# A tqdm bar, with the running values in its brackets: they are never the result.
_BAR = r"\d{1,3}%\|[^|\n]{0,400}\| ?[\w./]{1,40}(?: \[[^\]\n]{0,400}\])?|\d+it \[\d\d:[^\]\n]{0,400}\]"
_OPENING = r"\{\s{0,200}(?:[\"']|\d+:)"
_TOKEN = r"""[{}]|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\n(?![ \t"'\]}])"""
# A line that may head a table. It gives no value, and has columns, or else no number and a word that may name n.
_HEADER = r"""(?mx) f1-score\ +support | ^(?!.*?(?:=|:\ |\ \d+\.\d|\{))
    (?: (?=.*?(?:[|│┃║┆\t]|\S\ \ +\S)) (?![\s|│]*[-\d.]+\s)
      | (?!.*?(?<![^\s,])\d) (?i:.*?(?:(?<![a-z])n|\#|count|total|size|len|support|s\b)) )"""
_KNOWN_COLUMNS = r"(?i)\b(?:support|metrics?|value|n)\b"
# `Results:`, `=== SVM ===`, `## SVM`, or a split's name. `Training...` only says what the script is doing.
_TITLE = r"(?i).*:|\s*(?:[=*-]{2,}|#+ ).*\w.*|\W*(?:train|val|validation|test|(?:train|test)(?:ing)? (?:set|split))]?"
_RULE = r"\s*[=*_-]{3,}"
_INDENTED_UNDER = r"(?im)^([^\s:=][^\n:=]{0,40} (?:set|split):)[ \t]*+\n(?:[ \t].*+\n)*+\Z"

# Given an index, a reader may leave out the claims that name none of its metrics.
Reader = Callable[[MetricIndex | None], list[Claim]]


@dataclass(frozen=True)
class Block:
    """A piece of a text or a whole results file, still unread."""

    start: int
    text: str
    read: Reader
    header: str = ""  # of a row: its table's title and header

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class PrintedText:
    """Printed text as a terminal shows it, without colours and progress bars."""

    def __init__(self, text: str, file: str = "") -> None:
        text = re.sub(r"(?<=[^\r\n])\r(?=[^\r\n])", f"{OVERWRITTEN}\n", text) if "\r" in text else text
        text = half_width(plain(text))
        self.text, self.file = re.sub(_BAR, " ; ", text) if "%|" in text or "it [" in text else text, file
        self._structures = cache(self._find_structures)

    def blocks(self, hint: re.Pattern[str], split: str | None) -> Iterator[Block]:
        """Yield the blocks in which, or in whose header, the hint is found, in order. `split` is the declared one."""
        at = 0
        for block in [*self._structures(split), None]:
            stop = block.start if block else len(self.text)
            hit = hint.search(self.text, at, stop)
            while hit:
                start, at = self._line_around(hit.start())
                yield Block(start, self.text[start:at], partial(self._lines, start, at, split))
                hit = hint.search(self.text, at, stop)
            if block and (hint.search(block.text) or hint.search(block.header)):
                yield block
            at = block.end if block else at

    def blocks_with(self, wanted: Callable[[str], bool], split: str | None) -> Iterator[Block]:
        """Yield the blocks that hold a number whose text is wanted."""
        is_wanted = cache(wanted)
        for block in self.blocks(re.compile(r"\d"), split):
            if any(is_wanted(digits + percent.strip()) for digits, percent in ANY_NUMBER.findall(block.text)):
                yield block

    def place(self, offset: int, quote: str = "") -> Place:
        return Place(self.file, bisect_right(self._line_starts, offset), offset, quote)

    def line_at(self, offset: int, split: str | None, before: int = 400) -> tuple[Line, Place]:
        """Return the line around an offset, cut to a length that is quick to read, and the place of its start."""
        start = max(offset - before, self.text.rfind("\n", max(0, offset - before), offset) + 1)
        place = self.place(start, self.text[start : offset + 400].partition("\n")[0])
        return Line(place.quote, place, split), place

    def heading(self, start: int) -> str:
        """Return the heading, such as `Training set:`, that this line is indented under or right below."""
        if self.text.startswith((" ", "\t"), start):
            found = re.compile(_INDENTED_UNDER).search(self.text, max(0, start - 1000), start)
            if found:
                return found[1]
        above = self._line_above(start)
        is_underlined = re.fullmatch(_RULE, above)
        if is_underlined:
            above = self._line_above(self.text.rfind(above, 0, start))
        is_plain = len(above) < 80 and not re.search(r"\d\.\d", above)
        is_title = (is_underlined and not re.search(r"[:=] *\d", above)) or re.fullmatch(_TITLE, above)
        return above if is_plain and is_title else ""

    def _find_structures(self, split: str | None) -> list[Block]:
        """Return the objects and the rows of tables, in order. What stands between two rows is looked at as ever."""
        text, trigger = self.text, re.compile(f"{_HEADER} | {_OPENING}")
        found: list[Block] = []
        coming: list[Block] = []  # a table's rows, the next one last
        end = -1
        unclosed = 0
        while end < len(text):
            stop = coming[-1].start if coming else len(text)
            hit = trigger.search(text, end + 1, stop) if end + 1 < stop else None
            if hit is None:
                if not coming:
                    break
                found.append(coming.pop())
                end = max(end, found[-1].end)
                continue
            start, end = self._line_around(hit.start())
            if not hit[0].startswith("{"):
                coming += self._rows(start, end, stop, split)[::-1]
            elif hit.start() >= unclosed:
                close, closed = _extent(text, hit.start(), stop)
                unclosed = 0 if closed else close
                end = self._line_around(close)[1] if closed else end
                if closed and not re.search(_OPENING, text[close:end]):
                    read = partial(self._object, start, hit.start(), close, end, split)
                    found.append(Block(start, text[start:end], read))
        return found

    def _rows(self, start: int, end: int, stop: int, split: str | None) -> list[Block]:
        from harness.claims.tables import rows_under

        rows, header = rows_under(self.text, start, end, stop, split), self.text[start:end]
        if not rows:
            return []
        title = self._line_above(start)
        if len(title) >= 80 or re.search(r"\d|\.\.\.|(?i:done|finished|complete)", title):
            title = ""
        # Under a header that names no metric and no n, a row may as well be a line that stands by itself.
        doubtful = not (re.search(_KNOWN_COLUMNS, header) or metrics_named(header[:400]))
        blocks = []
        for row in rows:
            read = partial(self._row, row.start, row.text, row.cells, title, doubtful, split)
            blocks.append(Block(row.start, row.text, read, f"{title}\n{header}"))
        return blocks

    def _lines(self, start: int, end: int, split: str | None, search: MetricIndex | None) -> list[Claim]:
        claims = []
        for line in self.text[start:end].split("\n"):
            if search is None or search.hint.search(line):
                claims += Line(line, self.place(start), split, self.heading(start)).claims(search)
            start += len(line) + 1
        return claims

    def _row(
        self,
        start: int,
        text: str,
        cells: Mapping[str, str],
        title: str,
        doubtful: bool,
        split: str | None,
        search: MetricIndex | None,
    ) -> list[Claim]:
        from harness.claims.objects import DataRecord

        record = DataRecord(cells, split, split=split_in(title, split), row=True)
        claims = [
            replace(claim, place=self.place(claim.place.offset, text), heading=title, in_table=True)
            for claim in record.claims(search)
            if start <= claim.place.offset <= start + len(text)  # or else it was copied from another row
        ]
        lines = [replace(claim, in_table=True) for claim in self._lines(start, start + len(text), split, search)]
        return [*claims, *lines] if doubtful and search else _merged(claims, lines)

    def _object(
        self, start: int, opening: int, close: int, end: int, split: str | None, search: MetricIndex | None
    ) -> list[Claim]:
        """Return an object's claims, with the split, the n and the names that its line gives outside it."""
        from harness.claims.objects import JsonTree, parse_printed

        text, at = self.text, opening - start
        outside = Line(f"{text[start:opening]} ; {text[close:end]}", Place(), split)
        last_word = "".join(text[max(start, opening - 40) : opening].split()[-1:])
        tree = JsonTree(
            parse_printed(text[opening:close], opening), split, outside.split_at(at) or split_in(last_word, split)
        )

        def subject(claim: Claim) -> tuple[Sequence[Caption], Mapping[str, Caption]]:
            (captions, fields), (own_captions, own_fields) = outside.subject_at(at), claim.subject()
            return [*captions, *own_captions], {**fields, **own_fields} if fields else own_fields

        claims = [
            replace(
                claim,
                place=self.place(claim.place.offset or opening, claim.place.quote),
                n=outside.n_for(at, claim.split) if claim.n is None else claim.n,
                subject=partial(subject, claim),
            )
            for claim in tree.claims(search)
        ]
        key = re.compile(r"\d+[\"']?: ")  # as a classification report's `'1': {...}`
        in_text = [each for each in self._lines(start, end, split, search) if not key.match(text, each.place.offset)]
        return _merged(claims, in_text)

    def _line_around(self, at: int) -> tuple[int, int]:
        end = self.text.find("\n", at)
        return self.text.rfind("\n", 0, at) + 1, len(self.text) if end < 0 else end

    def _line_above(self, start: int) -> str:
        return self.text[max(0, start - 300) : start].rstrip().rpartition("\n")[2]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]


def _merged(fields: list[Claim], lines: list[Claim]) -> list[Claim]:
    """A number that is no field of a row or an object may still stand in its text, as in a logged message."""
    taken = {claim.place.offset for claim in fields if claim.doubt != NO_NUMBER}
    others = [claim for claim in lines if claim.place.offset not in taken and claim.doubt != NO_NUMBER]
    return sorted([*fields, *others], key=lambda claim: claim.place.offset)


def _extent(text: str, start: int, stop: int) -> tuple[int, bool]:
    """Return where the object that opens here ends, or a list of them does, and whether it was closed."""
    depth, stop, another = 0, min(stop, start + _LARGEST_OBJECT), re.compile(r",\s{0,200}\{")
    for token in re.compile(_TOKEN).finditer(text, start, stop):
        if token[0] == "\n":
            return token.start(), False
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and not another.match(text, token.end()):
            return token.end(), True
    return stop, False
