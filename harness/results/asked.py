"""Which evaluated rows a script asked a model about. A row is known by the text of one of its cells in a request."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import pandas as pd

from harness.data.dataset import Dataset
from harness.data.quoted_rows import words
from harness.data.tables import is_unnamed
from harness.recorder.tape import read_calls

_TEXT = r"[^\W\d_]|\d\s*[+*/=]\s*\d"  # a bare number turns up in other rows' requests by chance
_MOST_COLUMNS = 6
_STEP = 12  # words. Only the start of a cell is looked for, since a script may cut a long text short

Words = tuple[str, ...]


@dataclass
class Asked:
    """Rows go by their position in their table, and requests by their offset on the tape."""

    column: str = ""  # by which the rows were recognised
    rows: set[int] = field(default_factory=set)
    first: dict[int, int] = field(default_factory=dict)  # the first request about each row
    is_sure: bool = False  # or a request may be about a row that was not recognised in it

    @property
    def requests(self) -> int:
        """How many were the first about a row."""
        return len(set(self.first.values()))


def asked_about(data: Dataset, tape: Path | None, column: str = "") -> Asked:
    """Go by this column, or else by the longest of those that the first requests show. A judge's come later."""
    rows = data.evaluated
    columns = [_Column(name, rows[name]) for name in ([column] if column else _input_columns(data, rows))]
    # A question may be embedded, to look something up, before it is put to the model.
    for embeddings in (False, True) if columns else ():
        matches = [_Matches(each) for each in columns]
        for call in read_calls(tape):
            if call.is_embedding == embeddings:
                said = tuple(words(call.prompt))
                for each in matches:
                    each.add(said, call.offset)
        found = [each.asked(data.spec.in_code) for each in matches]
        most = max(each.requests for each in found)
        if most:
            return min((each for each in found if 2 * each.requests >= most), key=lambda each: min(each.first.values()))
    return Asked()


def _input_columns(data: Dataset, rows: pd.DataFrame) -> list[str]:
    """The columns of text that tell the rows apart, the longest first."""
    names = [name for name in rows.columns if name not in data.declared and not is_unnamed(name)]
    names = [name for name in names if 2 * rows[name].nunique() > len(rows)]
    names = [name for name in names if rows[name][:1000].str.contains(_TEXT).mean() > 0.5]
    return sorted(names, key=lambda name: -rows[name].str.len().mean())[:_MOST_COLUMNS]


class _Column:
    """Finds its cells in a text, in time that does not grow with the number of rows."""

    def __init__(self, name: str, cells: pd.Series[str]) -> None:
        self.name, self.size = name, len(cells)
        self.rows: dict[Words, list[int]] = defaultdict(list)  # that have a cell, by its start
        self._sizes: dict[str, set[int]] = defaultdict(set)  # of the starts, by their first word
        texts = [tuple(map(sys.intern, words(cell))) for cell in cells]
        starts = _distinct_starts(texts)
        for row, text in zip(cells.index, texts, strict=True):
            if text:
                self.rows[starts[text]].append(row)
                self._sizes[text[0]].add(len(starts[text]))

    def within(self, said: Words) -> Iterator[Words]:
        """Yield the longest cell that starts at each word, unless that word is part of the cell before."""
        free = 0
        for at, word in enumerate(said):
            if at >= free and word in self._sizes:
                starts = (said[at : at + size] for size in self._sizes[word])
                cell = max(filter(self.rows.__contains__, starts), key=len, default=())
                if cell:
                    free = at + len(cell)
                    yield cell


@dataclass
class _Matches:
    """The requests that show one column's cells. A cell goes by the first row that has it."""

    column: _Column
    first: dict[int, tuple[int, list[int]]] = field(default_factory=dict)  # its first request, and all its rows
    times: Counter[int] = field(default_factory=Counter)
    sizes: Counter[int] = field(default_factory=Counter)  # how many requests show so many cells

    def add(self, said: Words, offset: int) -> None:
        shown = [self.column.rows[cell] for cell in set(self.column.within(said))]
        self.sizes[len(shown)] += 1
        for rows in shown:
            self.times[rows[0]] += 1
            self.first.setdefault(rows[0], (offset, rows))

    def asked(self, in_code: bool) -> Asked:
        """Where examples and evaluated rows share a file, the examples are those that most requests show."""
        with_rows = self.sizes.total() - self.sizes[0]
        examples = {cell for cell, times in self.times.items() if in_code and 2 * times > with_rows > 2}
        found = Asked(self.column.name)
        for cell, (offset, rows) in self.first.items():
            if cell not in examples:
                found.rows.update(rows[: self.times[cell]])  # of rows with the same cell, one for each request
                found.first[cell] = offset
        is_all = len(found.rows) + len(examples) >= self.column.size
        may_hold_examples = in_code and max(self.sizes, default=0) > len(examples) + 1
        found.is_sure = (is_all or not self.sizes[0]) and not may_hold_examples
        return found


def _distinct_starts(cells: Iterable[Words]) -> dict[Words, Words]:
    """Of each cell, as many words as set it apart from the others, in whole steps."""
    ordered = sorted(set(cells))
    shared = [0, *(shared_start(*pair) for pair in pairwise(ordered)), 0]
    return {cell: cell[: (max(shared[at : at + 2]) // _STEP + 1) * _STEP] for at, cell in enumerate(ordered)}


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters, or words, two texts have in common at their start."""
    differing = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differing, min(len(one), len(other)))
