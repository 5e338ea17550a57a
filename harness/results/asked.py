"""Which evaluated rows a script asked a model about. A row is known by the text of its inputs in a request."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import pandas as pd

from harness.data.dataset import Dataset
from harness.data.quoted_rows import words
from harness.data.tables import is_unnamed
from harness.recorder.tape import read_calls

_LONG = 16  # characters, from which a column's cells do not turn up in other rows' requests by chance
_STEP = 12  # words. Only the start of a cell is looked for, since a script may cut a long text short

Words = tuple[str, ...]


@dataclass(frozen=True)
class Request:
    key: str
    offset: int  # on its tape
    is_embedding: bool


@dataclass
class Asked:
    """Rows go by their position in their table."""

    rows: set[int] = field(default_factory=set)
    first: dict[int, Request] = field(default_factory=dict)  # about each row
    is_sure: bool = True  # false if a request may be about a row that was not recognised in it


def evaluated_rows(data: Dataset) -> pd.DataFrame:
    """Where the script makes the split, any row may be evaluated."""
    return data.splits.get(data.split, data.whole)


def input_columns(data: Dataset) -> list[str]:
    """The columns of text that tell the rows apart, the longest first."""
    rows, lengths = evaluated_rows(data), {}
    for name in rows.columns:
        cells = rows[name]
        if name in data.declared or is_unnamed(name) or 2 * cells.nunique() <= len(cells):
            continue
        if cells[:1000].str.contains(r"[^\W\d_]|\d\s*[-+*/]\s*\d").mean() > 0.5:
            lengths[name] = cells.str.len().mean()
    names = sorted(lengths, key=lambda name: -lengths[name])
    return [name for name in names if lengths[name] >= _LONG] or names[:1]


class Cells:
    """Finds the rows' cells in a text, in time that does not grow with the number of rows."""

    def __init__(self, data: Dataset) -> None:
        self.in_code, rows = data.spec.in_code, evaluated_rows(data)
        self.size = len(rows)
        self.rows: dict[int, list[int]] = defaultdict(list)  # that have a cell, by the hash of its start
        self._sizes: dict[str, set[int]] = defaultdict(set)  # of the starts, by their first word
        for name in input_columns(data):
            cells = [tuple(words(cell)) for cell in rows[name]]
            starts = _distinct_starts(cells)
            for row, cell in zip(rows.index, cells, strict=True):
                if cell:
                    self.rows[hash(starts[cell])].append(row)
                    self._sizes[cell[0]].add(len(starts[cell]))

    def within(self, text: str) -> Iterator[int]:
        """Yield the longest cell that starts at each word, unless that word is part of the cell before."""
        said, free = tuple(words(text)), 0
        for at, word in enumerate(said):
            for size in sorted(self._sizes[word], reverse=True) if at >= free and word in self._sizes else ():
                if hash(said[at : at + size]) in self.rows:
                    yield hash(said[at : at + size])
                    free = at + size
                    break

    def asked(self, tape: Path | None) -> Asked:
        requests, firsts, most = defaultdict[int, int](int), dict[int, Request](), 0
        with_rows = without_rows = 0
        for call in read_calls(tape):
            cells = set(self.within(call.prompt))
            with_rows, without_rows = with_rows + bool(cells), without_rows + (not cells)
            most = max(most, len({self.rows[cell][0] for cell in cells}))
            for cell in cells:
                requests[cell] += 1
                # A question may be embedded, to look something up, before it is put to the model.
                if cell not in firsts or (firsts[cell].is_embedding and not call.is_embedding):
                    firsts[cell] = Request(call.key, call.offset, call.is_embedding)
        # Where examples and evaluated rows share a file, the examples are those that most requests show.
        examples = {cell for cell, times in requests.items() if self.in_code and 2 * times > with_rows > 2}
        found = Asked()
        for cell, request in firsts.items():
            if cell not in examples:
                found.rows.update(self.rows[cell][: requests[cell]])  # of rows with the same cell, one for each request
                found.first.setdefault(self.rows[cell][0], request)
        shown = len({self.rows[cell][0] for cell in examples})
        is_all = len(found.rows) + shown >= self.size
        found.is_sure = (is_all or not without_rows) and not (self.in_code and most > shown + 1)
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
