"""Follow rows from table to table: through recorded calls, and through what a script does in pandas or NumPy."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.observers.recorder.events import Event, Events
from harness.observers.recorder.facts import Ints, Rows, Step, Vector, positions_in
from harness.observers.recorder.inside.digests import key_of

_MOST_SOURCES = 24  # tables of one width in which the rows of a new one are looked for
_FEWEST = 5  # rows: fewer may well be found in an unrelated table


@dataclass(frozen=True, eq=False)
class Table:
    """A matrix as `inside.tables` wrote it."""

    event: Event
    events: Events

    @cached_property
    def digests(self) -> NDArray[np.uint64]:
        return self.events.array(self.event["digests"])

    @cached_property
    def index(self) -> Ints | None:
        """A frame's index, if it is one of integers."""
        return self.events.array(self.event["index"]) if self.event["index"] else None

    @property
    def sketch(self) -> NDArray[np.uint32] | None:
        return self.events.array(self.event["sketch"]) if self.event["sketch"] else None

    def find(self, other: Table) -> Ints:
        """For each row of `other`, the position here of a row with the same cells, or -1."""
        order, ordered = self._sorted
        at = np.searchsorted(ordered, other.digests).clip(max=len(order) - 1)
        return np.where(ordered[at] == other.digests, order[at], -1)

    def exactly(self, other: Table, found: Ints) -> Ints:
        """The same, but with -1 where the row could as well be a twin of that one."""
        if self.index is not None and other.index is not None:
            at = positions_in(self.index, other.index)
            if (at >= 0).all() and (self.digests[at] == other.digests).all():
                return at
        size = len(found)
        starts = np.flatnonzero(self.digests[: max(0, len(self.digests) - size + 1)] == other.digests[0])
        slices = [at for at in starts[:2000] if np.array_equal(self.digests[at : at + size], other.digests)]
        if len(slices) == 1 and (other.digests != other.digests[0]).any():
            return np.arange(slices[0], slices[0] + size)
        ordered = self._sorted[1]
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        unsure = np.isin(other.digests, repeated) | (10 * len(repeated) > len(ordered))
        return np.where(unsure, -1, found)

    @cached_property
    def _sorted(self) -> tuple[Ints, NDArray[np.uint64]]:
        order = np.argsort(self.digests, kind="stable")
        return order, self.digests[order]


class Origins:
    """Which rows each table holds, as far as the events that have been read so far can tell."""

    def __init__(self, events: Events) -> None:
        self.tables: dict[str, Table] = {}
        for event in events.of_kind("table"):
            self.tables.setdefault(event["key"], Table(event, events))
        self.sketched: list[tuple[Table, Ints]] = []  # the tables that can be looked for in the declared data
        self._known: dict[str, Rows] = {}
        self._marked: dict[str, tuple[Rows, set[str]]] = {}  # the first table with each mark, and all its marks
        self._sources: dict[int, deque[tuple[Table, Rows]]] = defaultdict(lambda: deque(maxlen=_MOST_SOURCES))
        self._labelled: dict[str, Rows | None] = {}  # by the key of one side's labels; None if two sides have those
        self._copies: list[tuple[int, Step]] = []  # how many copies each call of `resample` made
        self._origins = 0

    def rows(self, key: str, labels: Vector | None = None) -> Rows:
        """The rows of a table. If only their labels are recognised, they are the rows of those labels."""
        if key not in self._known:
            self._meet(self.tables[key])
        rows = self._known[key]
        if labels is not None and len(labels) == len(rows):
            if not rows.linked and (known := self.of_labels(labels)) and known.ids[0] != rows.ids[0]:
                rows = self._relink(key, known)
            self._mark(labels.marks, replace(rows, steps=()))
        return rows

    def of_labels(self, labels: Vector) -> Rows | None:
        marked = (self._marked[mark][0] for mark in labels.marks if mark in self._marked)
        return next(marked, None) or self._labelled.get(labels.key)

    def together(self, keys: list[str]) -> list[Rows]:
        """Tables that were split in one call hold the same rows."""
        found = [self.rows(key) for key in keys]
        first = next((rows for rows in found if rows.linked), found[0])
        pairs = zip(keys, found, strict=True)
        return [
            rows if rows is first or np.array_equal(rows.ids, first.ids) else self._relink(key, first)
            for key, rows in pairs
        ]

    def made(self, key: str, rows: Rows, source: bool = True) -> None:
        """A call has made this table from known rows. Later tables are searched for in a `source`."""
        table = self.tables[key]
        self._known[key] = rows = replace(rows, digests=table.digests, linked=True)
        self._mark(table.event["marks"], rows)
        if source:
            self._sources[table.event["width"]].append((table, rows))

    def side(self, whole: Rows, positions: NDArray[Any], key: str | None) -> Rows:
        """One side of a split. Without a `key`, the script takes it by its indices."""
        rows = whole.take(positions)
        if key is None:
            self._known[key_of(rows.digests)] = rows
            return rows
        self.made(key, rows, source=False)
        if self.tables[key].event["width"] == 1:
            earlier = self._labelled.setdefault(key, replace(rows, steps=()))
            if earlier is not None and not np.array_equal(earlier.ids, rows.ids):
                self._labelled[key] = None
        return rows

    def resampled(self, given: str, made: str, chosen: NDArray[Any] | None, step: Step) -> None:
        """A resampler keeps or copies rows, and whatever else it returns is synthetic."""
        rows, before, after = self.rows(given), self.tables[given], self.tables[made]
        if chosen is not None:
            found = np.where(before.digests[chosen] == after.digests, chosen, -1)
        elif np.array_equal(after.digests[: len(rows)], before.digests):
            found = np.concatenate([np.arange(len(rows)), np.full(len(after.digests) - len(rows), -1)])
        else:
            found = before.find(after)
        kept, new = rows.take(found), found < 0
        ids = np.where(new, self._new_ids(len(found)), kept.ids)
        self.made(made, replace(kept, ids=ids, synthetic=kept.synthetic | new).after(step))

    def redrawn(self, given: str, made: str, step: Step) -> None:
        """scikit-learn's `resample` is mostly given one class, whose copies the script then joins to the rest."""
        self.rows(given)
        before, after = self.tables[given].digests, self.tables[made].digests
        copies = len(after) - len(np.unique(after))
        if copies and 10 * len(np.unique(before)) >= 9 * len(before):
            self._copies = [*self._copies[-9:], (copies, step)]

    def _meet(self, table: Table) -> None:
        """A table that no recorded call made."""
        size = len(table.digests)
        new = Rows(self._new_ids(size), table.digests, np.zeros(size, bool), linked=False)
        by_rows, by_columns = self._by_rows(table, new), self._by_columns(table)
        rows = by_rows
        if by_columns is not None:
            rows = replace(by_columns, digests=table.digests, linked=True).after(*by_rows.steps)
        rows = self._with_copies(rows)
        self._known[table.event["key"]] = rows
        self._mark(table.event["marks"], rows)
        if by_columns is not None or not rows.linked:
            self._sources[table.event["width"]].append((table, rows))
        if table.event["sketch"]:
            self.sketched.append((table, rows.ids))

    def _by_rows(self, table: Table, new: Rows) -> Rows:
        """Slices, shuffles and joins keep each row's cells."""
        rows = new
        for source, known in reversed(self._sources[table.event["width"]]) if len(new) >= _FEWEST else ():
            found = source.find(table)
            if (found >= 0).all() and ((exact := source.exactly(table, found)) >= 0).any():
                same = known.take(found)
                return replace(same, ids=np.where(exact >= 0, known.ids[exact], new.ids))
            if len(np.unique(found[found >= 0])) >= max(_FEWEST, 0.9 * len(known)):  # it is one part of a join
                synthetic = rows.synthetic | (known.synthetic[found] & (found >= 0))
                rows = replace(rows, synthetic=synthetic).after(*known.steps)
        return rows

    def _by_columns(self, table: Table) -> Rows | None:
        """Choosing, adding and encoding columns keeps the index, or some column as it was."""
        marks = table.event["marks"]
        columns = {mark for mark in marks if not mark.startswith("index")}
        shared = [(mark, *self._marked[mark]) for mark in marks if mark in self._marked]
        if not shared:
            return None
        same = shared[0][1]
        steps = [
            _renumbered(step, rows.ids, same.ids)
            for mark, rows, theirs in shared
            for step in rows.steps
            # A selector leaves columns as they were, so having one of them does not mean having its choice.
            if step.kind == "resample" or (mark in columns and (step.kind == "inputs" or columns <= theirs))
        ]
        return replace(same, steps=()).after(*steps)

    def _with_copies(self, rows: Rows) -> Rows:
        """If a table has about as many twins as `resample` has made copies, those are what they are."""
        if self._copies:
            _, first, inverse = np.unique(rows.digests, return_index=True, return_inverse=True)
            twins = len(rows) - len(first)
            for count in np.cumsum([copies for copies, _ in reversed(self._copies)]):
                if count <= twins <= 1.25 * count:
                    return replace(rows, ids=rows.ids[first[inverse]]).after(self._copies[-1][1])
        return rows

    def _relink(self, key: str, same: Rows) -> Rows:
        table, own = self.tables[key], self._known[key]
        rows = Rows(same.ids, own.digests, same.synthetic, own.steps).after(
            *(s for s in same.steps if s.kind == "resample")
        )
        self._known[key] = rows
        for mark in table.event["marks"]:
            if mark in self._marked and self._marked[mark][0].ids is own.ids:
                self._marked[mark] = (rows, self._marked[mark][1])
        sources = self._sources[table.event["width"]]
        for at in [at for at, (source, _) in enumerate(sources) if source is table]:
            sources[at] = (table, rows)
        if table.event["sketch"]:
            self.sketched.append((table, rows.ids))
        return rows

    def _mark(self, marks: list[str], rows: Rows) -> None:
        entry = (rows, set(marks))
        for mark in marks:
            self._marked.setdefault(mark, entry)

    def _new_ids(self, count: int) -> Ints:
        self._origins += 1
        return np.arange(count, dtype=np.int64) + (self._origins << 32)


def _renumbered(step: Step, old: Ints, new: Ints) -> Step:
    """A step that was given only some columns knew the rows by other numbers than the whole table has."""
    if step.fit is None or step.fit.rows is None or step.given is None or np.array_equal(old, new):
        return step

    def anew(rows: Rows) -> Rows:
        at = positions_in(old, rows.ids)
        return replace(rows, ids=np.where(at < 0, rows.ids, new[at]))

    return replace(step, fit=replace(step.fit, rows=anew(step.fit.rows)), given=anew(step.given))
