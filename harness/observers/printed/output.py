"""Read a metric from what a command printed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from harness.declaration.metric import MetricOptions
from harness.observers.printed import grids, objects
from harness.observers.printed.choice import NAMED, QUOTED, UNNAMED, choose, rank
from harness.observers.printed.labels import SPLITS, Wanted
from harness.observers.printed.lines import OVERWRITTEN, Line
from harness.observers.printed.mention import Mention
from harness.observers.printed.patterns import matches, suggest
from harness.observers.printed.records import row_mentions, tree_mentions
from harness.records.observation import Observation, Unread
from harness.text import one_line, plain

_ENOUGH = 2000  # with this many mentions in hand, only lines that name the split are still read
# A tqdm bar, with the running values in its brackets: they are never the result.
_BAR = re.compile(r"\d{1,3}%\|[^|\n]{0,400}\| ?[\w./]{1,40}(?: \[[^\]\n]{0,400}\])?|\d+it \[\d\d:[^\]\n]{0,400}\]")

Block = tuple[int, int, Callable[[], list[Mention]]]  # where it starts and ends, and how to read it


def read_printed(text: str, name: str, options: MetricOptions, split: str | None) -> Observation | Unread:
    output, wanted, last = Output(text), Wanted.of(name, split), options.take == "last"
    if options.pattern:
        found = [replace(m, split=wanted.split) for m in matches(options.pattern, output.text, wanted)]
        return choose(found, wanted, last, output) or output.missing(wanted, [], options.pattern)
    mentions = output.mentions(wanted)
    return choose(mentions, wanted, last, output) or output.missing(wanted, mentions)


@lru_cache(maxsize=1)
def _shown(text: str) -> str:
    text = plain(re.sub(r"(?<=[^\r\n])\r(?=[^\r\n])", f"{OVERWRITTEN}\n", text))
    return _BAR.sub(" ; ", text) if "%|" in text or "it [" in text else text


class Output:
    def __init__(self, text: str) -> None:
        self.text = _shown(text)

    def mentions(self, wanted: Wanted) -> list[Mention]:
        """Those of one rank are in the order printed. Of a flood, only the last of each rank are kept."""
        spellings = [word for word, split in SPLITS.items() if split == wanted.split] + [wanted.declared_split or "\0"]
        names_split = re.compile("|".join(map(re.escape, spellings)), re.IGNORECASE)
        top = NAMED if wanted.split else UNNAMED
        ranked: dict[int, list[Mention]] = defaultdict(list)
        seen = best = 0
        for start, end, read in reversed(list(self._blocks(wanted))):
            flooded = seen >= _ENOUGH and best >= UNNAMED
            if flooded and len(ranked[top]) >= _ENOUGH:
                break
            if flooded and wanted.split and not names_split.search(self.text, start, end):
                continue
            for mention in reversed(read()):
                seen, its = seen + 1, rank(mention, wanted)
                best = max(best, its)
                if len(ranked[its]) < _ENOUGH:
                    ranked[its].append(mention)
        return [mention for kept in ranked.values() for mention in reversed(kept)]

    def where(self, mention: Mention) -> str:
        return self._quote(mention.at, mention.quote)

    def remedy(self, mention: Mention) -> str:
        pattern = suggest(mention, self.text)
        return f"declare `pattern: '{pattern}'`" if pattern else "declare a `pattern` with the groups `value` and `n`"

    def missing(self, wanted: Wanted, relatives: list[Mention], pattern: str | None = None) -> Unread:
        name = wanted.name
        notes = [self.where(mention) for mention in relatives[-QUOTED:]] or self._lines_naming(wanted)
        if pattern:
            message = f"the `pattern` of {name} matches nothing in the output"
            return Unread(message, f"print a line that matches {pattern}", notes=notes)
        help = f"print a line such as `{name}=VALUE n=COUNT`"
        if relatives:
            help += f"; if one of these is meant, declare it under the name it has, or {self.remedy(relatives[-1])}"
        elif notes:
            help += ", or declare a `pattern` with the groups `value` and `n`"
        elif lines := self.text[-2000:].strip().splitlines():
            notes = [f"the output ends: {one_line(lines[-1])}"]
        else:
            notes = ["the command printed nothing"]
        return Unread(f"no value for {name} was found in the output", help, notes=list(dict.fromkeys(notes)))

    def _lines_naming(self, wanted: Wanted) -> list[str]:
        notes: list[str] = []
        end = 0
        while len(notes) < QUOTED and (hint := wanted.hint.search(self.text, end)):
            start, end = self._line_around(hint.start(), end)
            notes.append(self._quote(start, self.text[max(start, hint.start() - 60) : end]))
        return notes

    def _quote(self, at: int, text: str) -> str:
        number = self.text.count("\n", 0, at) + 1
        return f"output line {number}: {one_line(text, 200)}"

    def _line_around(self, at: int, floor: int) -> tuple[int, int]:
        end = self.text.find("\n", at)
        return max(floor, self.text.rfind("\n", floor, at) + 1), len(self.text) if end < 0 else end

    def _blocks(self, wanted: Wanted) -> Iterator[Block]:
        """Lines, objects and rows that may hold the metric. No part of the text is walked more than a few times."""
        text = self.text
        trigger = re.compile(f"(?i:{wanted.hint.pattern}|{grids.HINT})|{objects.OPENING.pattern}", re.MULTILINE)
        at = unclosed = 0
        while hit := trigger.search(text, at):
            start, at = self._line_around(hit.start(), at)
            opening = objects.OPENING.search(text, max(start, unclosed), at + 200)
            if opening and opening.start() < at:
                close, closed = objects.extent(text, opening.start())
                if closed:
                    at = self._line_around(close, close)[1]
                    if wanted.hint.search(text, start, at):
                        yield start, at, partial(self._object, start, opening.start(), close, at, wanted)
                    continue
                unclosed = close
            if rows := grids.rows_under(text, start, at, wanted):
                caption, split = self._caption(start, wanted)
                yield from (
                    (caption, row.start + len(row.text), partial(self._row, row, split, wanted)) for row in rows
                )
                at = rows[-1].start + len(rows[-1].text)
            elif wanted.hint.search(text, start, at):
                yield start, at, partial(self._lines, start, at, wanted)

    def _caption(self, header: int, wanted: Wanted) -> tuple[int, str | None]:
        """Where a title such as `Test set:` starts above a table, and the split that it names."""
        above = self.text[max(0, header - 300) : header].rstrip().rpartition("\n")[2]
        is_title = len(above) < 80 and not re.search(r"\d|\.\.\.|(?i:done|finished|complete)", above)
        return max(0, header - 300), wanted.split_in(above) if is_title else None

    def _lines(self, start: int, end: int, wanted: Wanted) -> list[Mention]:
        found = []
        for line in self.text[start:end].split("\n"):
            found += Line(line, start, wanted).mentions()
            start += len(line) + 1
        return found

    def _row(self, row: grids.Row, split: str | None, wanted: Wanted) -> list[Mention]:
        found = [
            replace(m, quote=row.text, at=row.start, lead=row.text.partition(m.value.text)[0])
            for m in row_mentions(row.cells, wanted, split)
        ]
        return found or Line(row.text, row.start, wanted).mentions()

    def _object(self, start: int, opening: int, close: int, end: int, wanted: Wanted) -> list[Mention]:
        text = self.text
        around = Line(f"{text[start:opening]} ; {text[close:end]}", start, wanted)
        last_word = "".join(text[max(start, opening - 40) : opening].split()[-1:])
        split = around.split_at(opening - start) or wanted.split_in(last_word)
        found = list(tree_mentions(objects.parse(text[opening:close]), wanted, split))
        if not found or objects.OPENING.search(text, close, end):
            return self._lines(start, end, wanted)
        inside = [
            replace(m, at=opening, lead="", n=m.n if m.n is not None else around.n_for(opening - start, m.split))
            for m in found
        ]
        return inside + around.mentions()
