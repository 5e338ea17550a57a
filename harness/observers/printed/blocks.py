"""Cut an output into the pieces that are read apart: lines, objects, and the rows of tables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from harness.observers.printed import grids, objects
from harness.observers.printed.labels import Wanted, split_in
from harness.observers.printed.lines import Line
from harness.observers.printed.mention import Found
from harness.observers.printed.search import Search
from harness.observers.printed.trees import Tree, row_mentions

_HEADING = re.compile(r"(?im)^([^\s:=][^\n:=]{0,40} (?:set|split)):[ \t]*+\n(?:[ \t].*+\n)*+\Z")


@dataclass(frozen=True)
class Block:
    start: int
    text: str
    metrics: list[Wanted]  # that it may name
    read: Callable[[], list[Found]]
    heading: str = ""  # of a row, its table's title and header; of a line, what it is indented under


def blocks(text: str, search: Search) -> Iterator[Block]:
    """The blocks that may name a metric, in order and still unread. No part of the text is walked twice."""
    trigger = re.compile(f"(?i:{search.hint.pattern}|{grids.HINT})|{objects.OPENING.pattern}", re.MULTILINE)
    end = unclosed = 0
    coming: list[Block] = []  # a table's rows, the next one last; what stands between them is read as ever
    while (hit := trigger.search(text, end, stop := coming[-1].start if coming else len(text))) or coming:
        if not hit:
            row = coming.pop()
            yield row
            end = max(end, row.start + len(row.text))
            continue
        start, end = max(end, text.rfind("\n", end, hit.start()) + 1), _line_end(text, hit.start())
        read = partial(_lines, text, start, end, search)
        opening = objects.OPENING.search(text, max(start, unclosed), end + 200)
        closed = False
        if opening and opening.start() < end:
            close, closed = objects.extent(text, opening.start())
            if closed:
                end = _line_end(text, close)
                read = partial(_object, text, start, opening.start(), close, end, search)
            else:
                unclosed = close
        if not closed and (rows := grids.rows_under(text, start, end, stop, search.split)):
            coming += _row_blocks(rows[::-1], _title(text, start), text[start:end], search)
            end = rows[0].start
        elif metrics := search.named_in(text[start:end]):
            heading = _heading(text, start)
            split = split_in(heading, search.split) if heading else None
            yield Block(start, text[start:end], metrics, partial(_under, split, read) if split else read, heading)


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end


def _title(text: str, header: int) -> str:
    """The line above a table, if it reads as a title does, such as `Test set:`."""
    above = text[max(0, header - 300) : header].rstrip().rpartition("\n")[2]
    return above if len(above) < 80 and not re.search(r"\d|\.\.\.|(?i:done|finished|complete)", above) else ""


def _heading(text: str, start: int) -> str:
    """The heading, such as `Training set:`, that this line is indented under."""
    found = _HEADING.search(text, max(0, start - 1000), start) if text.startswith((" ", "\t"), start) else None
    return found[1] if found else ""


def _under(split: str, read: Callable[[], list[Found]]) -> list[Found]:
    return [(wanted, replace(mention, split=mention.split or split)) for wanted, mention in read()]


def _row_blocks(rows: list[grids.Row], title: str, header: str, search: Search) -> Iterator[Block]:
    in_header, split, heading = search.named_in(header), split_in(title, search.split), f"{title}\n{header}"
    for row in rows:
        metrics = in_header + search.named_in(row.text)
        yield Block(row.start, row.text, metrics, partial(_row, row, split, search), heading)


def _lines(text: str, start: int, end: int, search: Search) -> list[Found]:
    found = []
    for line in text[start:end].split("\n"):
        found += Line(line, start, search).mentions()
        start += len(line) + 1
    return found


def _row(row: grids.Row, split: str | None, search: Search) -> list[Found]:
    found = [
        (wanted, replace(mention, quote=row.text, at=row.start, lead=row.text.partition(mention.value.text)[0][-60:]))
        for wanted, mention in row_mentions(row.cells, search, split)
    ]
    return found + _others(found, row.text, search, Line(row.text, row.start, search).mentions)


def _object(text: str, start: int, opening: int, close: int, end: int, search: Search) -> list[Found]:
    """An object's values, with the split, the n and the names that its line gives outside it."""
    as_lines = partial(_lines, text, start, end, search)
    if objects.OPENING.search(text, close, end):
        return as_lines()
    outside, place = Line(f"{text[start:opening]} ; {text[close:end]}", start, search), opening - start
    last_word = "".join(text[max(start, opening - 40) : opening].split()[-1:])
    split = outside.around.split_at(place) or split_in(last_word, search.split)
    found = []
    for wanted, mention in Tree(objects.parse(text[opening:close]), search, split).mentions():
        n = outside.around.n_for(place, mention.split, wanted) if mention.n is None else mention.n
        if wanted.by:
            by, names = outside.names.of_result(place, wanted)
            mention = replace(mention, by=by | mention.by, names=names + mention.names)
        found.append((wanted, replace(mention, at=opening, lead="", n=n)))
    inside = {wanted for wanted, _ in found}
    beside = [(wanted, mention) for wanted, mention in outside.mentions() if wanted in inside]
    return found + beside + _others(found, text[start:end], search, as_lines)


def _others(found: list[Found], text: str, search: Search, as_lines: Callable[[], list[Found]]) -> list[Found]:
    """A metric that is no field of a row or an object may still stand in its text, as in a logged message."""
    unread = set(search.named_in(text)) - {wanted for wanted, _ in found}
    return [(wanted, mention) for wanted, mention in as_lines() if wanted in unread] if unread else []
