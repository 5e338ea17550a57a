"""Follow rows from matrix to matrix: by their recorded ids, through recorded calls, and else by their cells."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.recorder.graph import Derive, RowSet, Score, Site, Vector, positions_in
from harness.recorder.journals import Ints, Journals, Matrix, RecordedEvent
from harness.recorder.sources.digests import key_of

_MOST_SOURCES = 24  # matrices of one width in which the rows of a new one are looked for
_FEWEST = 5  # rows: fewer may well be found in an unrelated matrix


class Origins:
    """Which rows each matrix holds, as far as the events so far can tell. A method `on_KIND` reads one event."""

    def __init__(self, journals: Journals) -> None:
        self.journals = journals
        self.matrices = {event["key"]: Matrix(event, journals) for event in reversed(journals.of_kind("table"))}
        self.sketched: list[tuple[Matrix, Ints]] = []  # the matrices that can be looked for in the declared data
        self._vector_events = {event["name"]: event for event in journals.of_kind("vector")}
        self._vectors: dict[str, Vector] = {}
        self._known: dict[str, RowSet] = {}
        self._marked: dict[str, tuple[RowSet, set[str]]] = {}  # the first matrix with each mark, and all its marks
        self._sources: dict[int, deque[tuple[Matrix, RowSet]]] = defaultdict(lambda: deque(maxlen=_MOST_SOURCES))
        self._labelled: dict[str, RowSet | None] = {}  # by the key of one side's labels; None if two sides have those
        self._sides: tuple[dict[Any, Derive], dict[Any, Derive]] = ({}, {})  # train and test, by their rows' signature
        self._redrawn: deque[tuple[int, Derive]] = deque(maxlen=10)  # how many copies each call of `resample` made
        self._copied: deque[tuple[Ints, Derive]] = deque(maxlen=20)  # the rows that each line has copied in pandas
        self._origins = 0

    def vector(self, name: str | None) -> Vector | None:
        if name is not None and name not in self._vectors:
            event = self._vector_events[name]
            values = self.journals.array(event["values"])
            values = values if event["classes"] is None else np.array(event["classes"], object)[values]
            values = values[:, 0] if values.shape[1] == 1 else values
            self._vectors[name] = Vector(values, name, event["key"], event["marks"])
        return self._vectors[name] if name else None

    def rows(self, key: str, labels: Vector | None = None) -> RowSet:
        """The rows of a matrix. If only their labels are recognised, they are the rows of those labels."""
        if key not in self._known:
            self._infer_origin(self.matrices[key])
        rows = self._known[key]
        if labels is not None and len(labels) == len(rows):
            known = None if rows.linked else self.of_labels(labels)
            if known and known.ids[0] != rows.ids[0]:
                rows = self._relink(key, known)
            self._mark(labels.marks, replace(rows, history=()))
        return rows

    def of_labels(self, labels: Vector) -> RowSet | None:
        marked = (self._marked[mark][0] for mark in labels.marks if mark in self._marked)
        return next(marked, None) or self._labelled.get(labels.key)

    def with_cells(self, digests: NDArray[np.uint64]) -> RowSet | None:
        """The rows of a known matrix that has just these digests."""
        return self._known.get(key_of(digests))

    def made(self, key: str, rows: RowSet, source: bool = True) -> None:
        """A call has made this matrix from known rows. Later matrices are searched for in a `source`."""
        matrix = self.matrices[key]
        self._known[key] = rows = replace(rows, digests=matrix.digests, linked=True)
        self._mark(matrix.marks, rows)
        if source:
            self._sources[matrix.width].append((matrix, rows))

    def placed(self, score: Score) -> Score:
        """The score with the split that its rows are a side of."""
        rows, fit = score.rows, score.fit
        train, test = (sides.get(rows.signature) if rows else None for sides in self._sides)
        if train and rows and fit and fit.rows and fit.rows.signature == rows.signature:
            test = None  # of two folds, each is a test side and a training side
        side, members = test or train, tuple(map(self.placed, score.members))
        return replace(score, test_side=test, series=side.series if side else None, members=members)

    def on_source(self, event: RecordedEvent, site: Site) -> None:
        self.rows(event["rows"])

    def on_split(self, event: RecordedEvent, site: Site) -> None:
        """Matrices that were split in one call hold the same rows. A splitter makes none, and only gives indices."""
        wholes = [self.rows(key) for key in event["wholes"]]
        if not wholes:
            return
        first = next((rows for rows in wholes if rows.linked), wholes[0])
        for at, key in enumerate(event["wholes"]):
            if not np.array_equal(wholes[at].ids, first.ids):
                wholes[at] = self._relink(key, first)
        saved_train, saved_test = event["sides"]
        test = self.journals.array(saved_test)
        train = self.journals.array(saved_train) if saved_train else np.delete(np.arange(len(first)), test)
        split = Derive(name="split", how="split", site=site, rows=wholes[0], series=event.get("series"))
        for side, positions in enumerate((train, test)):
            for at in reversed(range(len(wholes))):  # so that the features win if the labels of two sides look alike
                rows = wholes[at].take(positions)
                self._note_side(rows, event["made"][side][at] if "made" in event else None)
            self._sides[side][rows.signature] = split

    def _note_side(self, rows: RowSet, key: str | None) -> None:
        if key is None:
            self._known[key_of(rows.digests)] = rows
            return
        self.made(key, rows, source=False)
        if self.matrices[key].width == 1:
            earlier = self._labelled.setdefault(key, replace(rows, history=()))
            if earlier is not None and not np.array_equal(earlier.ids, rows.ids):
                self._labelled[key] = None

    def on_resample(self, event: RecordedEvent, site: Site) -> None:
        """A resampler keeps or copies rows, and whatever else it returns is synthetic."""
        rows = self.rows(event["rows"], self.vector(event["labels"]))
        before, after = self.matrices[event["rows"]], self.matrices[event["made"]]
        if event["chosen"]:
            chosen = self.journals.array(event["chosen"])
            found = np.where(before.digests[chosen] == after.digests, chosen, -1)
        elif np.array_equal(after.digests[: len(rows)], before.digests):
            found = np.concatenate([np.arange(len(rows)), np.full(len(after.digests) - len(rows), -1)])
        else:
            found = before.find(after)
        kept, new = rows.take(found), found < 0
        rows = replace(kept, ids=np.where(new, self._new_ids(len(found)), kept.ids), synthetic=kept.synthetic | new)
        self.made(event["made"], rows.after(Derive(name=event["name"], how="resample", site=site)))

    def on_redraw(self, event: RecordedEvent, site: Site) -> None:
        """scikit-learn's `resample` is mostly given one class, whose copies the script then joins to the rest."""
        before, after = self.rows(event["rows"]).digests, self.matrices[event["made"]].digests
        copies = len(after) - len(np.unique(after))
        if copies and 10 * len(np.unique(before)) >= 9 * len(before):
            self._redrawn.append((copies, Derive(name=event["name"], how="resample", site=site)))

    def on_copy(self, event: RecordedEvent, site: Site) -> None:
        """The script has copied some rows. Every later matrix that holds one of them has passed through that step."""
        self._copied.append((self.journals.array(event["ids"]), Derive(name="pandas", how="resample", site=site)))

    def on_encode(self, event: RecordedEvent, site: Site) -> None:
        """An encoder has made a matrix. Every later one that has one of its columns has passed through that step."""
        codes = tuple((column, tuple(categories)) for column, *categories in event["codes"])
        step, before = Derive(name=event["name"], how="transform", site=site, codes=codes), self.rows(event["made"])
        self._known[event["made"]] = before.after(step)
        for mark in self.matrices[event["made"]].marks:
            first, marks = self._marked[mark]
            if first.digests is before.digests:  # otherwise the column was there before the encoder
                self._marked[mark] = (first.after(step), marks)

    def _infer_origin(self, matrix: Matrix) -> None:
        """Work out where a matrix came from when no recorded call made it."""
        size, ids = len(matrix.digests), matrix.array("ids") if matrix.event["ids"] else None
        new = RowSet(self._new_ids(size), matrix.digests, np.zeros(size, bool), linked=False)
        by_rows, by_columns = self._by_rows(matrix, new), self._by_columns(matrix, ids)
        rows = by_rows
        if by_columns is not None:
            rows = replace(by_columns, digests=matrix.digests, linked=True).after(*by_rows.history)
        rows = self._with_copies(rows if ids is None else replace(rows, ids=ids, linked=True))
        rows = rows.after(*(step for copied, step in self._copied if np.isin(copied, rows.ids).any()))
        self._known[matrix.key] = rows
        self._mark(matrix.marks, rows)
        if by_columns is not None or ids is not None or not rows.linked:
            self._sources[matrix.width].append((matrix, rows))
        if matrix.event["sketch"]:
            self.sketched.append((matrix, rows.ids))

    def _by_rows(self, matrix: Matrix, new: RowSet) -> RowSet:
        """Slices, shuffles and joins keep each row's cells."""
        rows = new
        for source, known in reversed(self._sources[matrix.width]) if len(new) >= _FEWEST else ():
            found = source.find(matrix)
            exact = source.exactly(matrix, found) if (found >= 0).all() else None
            if exact is not None and (exact >= 0).any():
                same = known.take(found)
                return replace(same, ids=np.where(exact >= 0, known.ids[exact], new.ids))
            if len(np.unique(found[found >= 0])) >= max(_FEWEST, 0.9 * len(known)):  # it is one part of a join
                synthetic = rows.synthetic | (known.synthetic[found] & (found >= 0))
                rows = replace(rows, synthetic=synthetic).after(*known.history)
        return rows

    def _by_columns(self, matrix: Matrix, ids: Ints | None) -> RowSet | None:
        """Choosing, adding and encoding columns keeps some column as it was."""
        marks = matrix.marks
        shared = [self._marked[mark] for mark in marks if mark in self._marked]
        if not shared:
            return None
        same = shared[0][0]
        steps = [
            _renumbered(step, rows.ids, same.ids if ids is None else ids)
            for rows, theirs in shared
            for step in rows.history
            # A selector leaves columns as they were, so having one of them does not mean having its choice.
            if theirs.issuperset(marks) or not any(learn.takes == "labels" for learn in step.learns)
        ]
        return replace(same, history=()).after(*steps)

    def _with_copies(self, rows: RowSet) -> RowSet:
        """If a matrix has about as many twins as `resample` has made copies, those are what they are."""
        if self._redrawn:
            _, first, inverse = np.unique(rows.digests, return_index=True, return_inverse=True)
            twins = len(rows) - len(first)
            for count in np.cumsum([copies for copies, _ in reversed(self._redrawn)]):
                if count <= twins <= 1.25 * count:
                    return replace(rows, ids=rows.ids[first[inverse]]).after(self._redrawn[-1][1])
        return rows

    def _relink(self, key: str, same: RowSet) -> RowSet:
        """A matrix has turned out to hold the `same` rows as another."""
        matrix, own = self.matrices[key], self._known[key]
        resampled = [step for step in same.history if step.how == "resample"]
        rows = self._known[key] = RowSet(same.ids, own.digests, same.synthetic, own.history).after(*resampled)
        for mark in matrix.marks:
            if mark in self._marked and self._marked[mark][0].ids is own.ids:
                self._marked[mark] = (rows, self._marked[mark][1])
        sources = self._sources[matrix.width]
        for at in [at for at, (source, _) in enumerate(sources) if source is matrix]:
            sources[at] = (matrix, rows)
        if matrix.event["sketch"]:
            self.sketched.append((matrix, rows.ids))
        return rows

    def _mark(self, marks: Sequence[str], rows: RowSet) -> None:
        entry = (rows, set(marks))
        for mark in marks:
            self._marked.setdefault(mark, entry)

    def _new_ids(self, count: int) -> Ints:
        self._origins += 1
        return np.arange(count, dtype=np.int64) + (self._origins << 32)


def _renumbered(step: Derive, old: Ints, new: Ints) -> Derive:
    """A step that was given only some columns knew the rows by other numbers than the whole matrix has."""
    if np.array_equal(old, new):
        return step

    def anew(rows: RowSet | None) -> RowSet | None:
        if rows is None:
            return None
        at = positions_in(old, rows.ids)
        return replace(rows, ids=np.where(at < 0, rows.ids, new[at]))

    learns = tuple(replace(learn, rows=anew(learn.rows)) for learn in step.learns)
    return replace(step, rows=anew(step.rows), uses=learns) if learns else step
