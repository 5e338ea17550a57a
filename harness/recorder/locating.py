"""Find the rows of a script's matrix in a file by their cells, where their ids were not recorded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.tables import normal_labels
from harness.recorder.graph import Mask
from harness.recorder.journals import Ints, Matrix
from harness.recorder.sources.digests import bits, of_objects, sketch, weights

Cells = NDArray[np.uint32]

ENOUGH = 16  # changes from one row to the next, on which two columns must agree before chance is ruled out
_FIRST = 400  # rows on which a pair of columns is tried before it is compared in full
MOST_LOST = 0.05  # of the rows: readers differ on stray quotes and on encodings


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the rows of a script's matrix lie in a file."""

    file: DataFile
    positions: Ints  # in the file, for each row; -1 for one that was not found
    confirmed: bool  # by the features. Otherwise only the labels can confirm it.
    twins: Ints  # for a row that could as well be its twin, a number that the twins share; else -1
    file_twins: Ints | None = None  # that number for each row of the file
    whole: Placement | None = None  # of the matrix, if these are only some of its rows

    def take(self, at: Ints) -> Placement:
        return replace(self, positions=np.where(at < 0, -1, self.positions[at]), twins=self.twins[at], whole=self)

    def is_by_class_alone(self, classes: int) -> bool:
        """Were the rows joined on a column that may be their label? Any file of the same classes has such rows."""
        if self.whole:
            return self.whole.is_by_class_alone(classes)
        kinds = len(np.unique(self.file_twins)) if self.file_twins is not None else len(self.file.frame)
        return kinds <= classes and 2 * kinds < len(self.file.frame)

    def labels(self, column: str) -> pd.Series[str]:
        return normal_labels(self.file.frame[column].iloc[self.positions])


class DataFile:
    """A declared table, read as the recorder reads a script's. It has a `path` if it is one whole file."""

    def __init__(self, frame: pd.DataFrame, label: str | None = None, path: str | None = None) -> None:
        self.frame, self.path = frame, path
        self.names: NDArray[Any] = np.arange(len(frame))  # of its rows, where the data has no ids
        self.in_order = Placement(self, np.arange(len(frame)), True, np.full(len(frame), -1))
        self.inputs = [name for name in frame.columns if name != label]
        self._cells: dict[str, Cells] = {}
        self._placements: dict[object, list[Placement]] = {}

    def cells(self, column: str) -> Cells:
        if column not in self._cells:
            self._cells[column] = cells_of(self.frame[column])
        return self._cells[column]

    def placements(self, matrix: Matrix) -> list[Placement]:
        """Where the matrix's rows may lie. A rerun has the same matrix, which is then not looked for again."""
        if matrix.key not in self._placements:
            self._placements[matrix.key] = self._find(matrix.array("sketch"))
        return self._placements[matrix.key]

    def _find(self, sketched: Cells) -> list[Placement]:
        """First try the file's own order, or that of its first or its last rows. Then join the two by their cells."""
        guesses, spare = [], len(self.frame) - len(sketched)
        for start in sorted({0, spare}) if spare >= 0 else ():
            positions = np.arange(len(sketched)) + start
            evidence = [self._best_evidence(column, positions) for column in sketched.T]
            confirmed = sum(max(each, 0) for each in evidence) >= ENOUGH
            guesses.append(Placement(self, positions, confirmed, np.full(len(positions), -1)))
            if confirmed and min(evidence) >= 0:
                return guesses[-1:]
        keys = self._keys(sketched)
        if keys is None:
            return guesses
        ours, theirs = keys
        kept = [guess for guess in guesses if (theirs[guess.positions] == ours).mean() >= 1 - MOST_LOST / 2]
        kept = [guess for guess in kept if ((theirs[guess.positions] == ours) | ~np.isin(ours, theirs)).all()]
        joined = _joined(self, ours, theirs)
        # A few classes may be found in any file, so a join that tells no rows apart speaks against no guess.
        telling = (joined.twins < 0).mean() > 0.5 and (joined.positions >= 0).mean() > 0.5
        return [*kept, joined] if telling else [*kept, *guesses, joined]

    def _best_evidence(self, column: Cells, positions: Ints) -> int:
        """How far some column of the file, at these positions, shows itself to be this one. -1 if none agrees."""
        first = self.frame.iloc[positions[:_FIRST]]
        tried = {name: _evidence(column[:_FIRST], cells_of(first[name])) for name in self.inputs}
        best = sorted((name for name in tried if tried[name] >= 0), key=tried.__getitem__, reverse=True)[:3]
        found = (_evidence(column, self.cells(name)[positions]) for name in best)
        return next((each for each in found if each > 0), 0 if len(np.unique(column[:_FIRST] >> 1)) == 1 else -1)

    def _keys(self, sketched: Cells) -> tuple[NDArray[np.uint64], NDArray[np.uint64]] | None:
        """For both sides, a digest of each row over the columns that the script has left as they were."""
        size, pairs = len(sketched), []
        columns = {name: sketch(self.cells(name)) >> 1 for name in self.inputs}
        counted = {name: np.unique(cells, return_counts=True) for name, cells in columns.items()}
        for at, column in enumerate(sketched.T >> 1):
            own = np.unique(column, return_counts=True)
            for name in columns if len(own[0]) > 1 else ():
                found = _contained(own, counted[name])
                if found >= (1 - MOST_LOST) * size:
                    pairs.append((found < size, -len(own[0]), len(counted[name][0]), at, name))
        ours, theirs = np.zeros(size, np.uint64), np.zeros(len(self.frame), np.uint64)
        matched, used = size, set[object]()
        for weight, (_, minus_distinct, _, at, name) in zip(weights(len(pairs)), sorted(pairs), strict=True):
            if used & {at, name}:
                continue
            both = ours + weight * (sketched[:, at] >> 1), theirs + weight * columns[name]
            found = _contained(*(np.unique(side, return_counts=True) for side in both))
            may_lose = -minus_distinct > 20 and len(np.unique(ours)) < 0.9 * size
            if found >= ((1 - MOST_LOST) * size if may_lose else matched):
                (ours, theirs), matched, used = both, found, used | {at, name}
        return (ours, theirs) if used else None

    @cached_property
    def opens_a_quote(self) -> Mask:
        """The rows with a cell that starts with a quote, to which a reader that honours it may join later lines."""
        return np.asarray(self.frame.apply(lambda column: column.str.startswith('"')).any(axis=1), bool)


def cells_of(column: pd.Series[str]) -> Cells:
    with np.errstate(all="ignore"):
        try:
            found: Cells = bits(column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan))
        except (ValueError, TypeError):
            found = of_objects(column.tolist())
    return found


def changes(cells: NDArray[Any]) -> int:
    return int((cells[1:] != cells[:-1]).sum())


def mapping_support(ours: NDArray[Any], theirs: NDArray[Any]) -> int:
    """If equal cells of `theirs` always meet equal cells of `ours`: on how many changes of `ours` that was tested."""
    _, first, inverse = np.unique(theirs, return_index=True, return_inverse=True)
    return changes(np.delete(ours, first)) if (ours == ours[first[inverse]]).all() else -1


def _evidence(ours: Cells, theirs: Cells) -> int:
    """A script's column may be the file's as it is, scaled, encoded, or with its gaps filled."""
    present = ~np.isnan(theirs.view(np.float32))
    expected, digests = sketch(theirs), ours >> 1
    if not present.any():
        return -1
    if (digests == expected >> 1)[present].all():
        return changes(digests[present])
    pairs, support = present[1:] & present[:-1], mapping_support(digests[present], theirs[present])
    rises = (ours & 1)[1:][pairs]
    rises_alike = (rises == (expected & 1)[1:][pairs]).all()
    return max(support, min(int(rises.sum()), int((1 - rises).sum()))) if rises_alike else support


def _contained(ours: tuple[NDArray[Any], ...], theirs: tuple[NDArray[Any], ...]) -> int:
    """How many of our rows can each be given a row of theirs with the same value. Both are values and counts."""
    at = np.searchsorted(theirs[0], ours[0]).clip(max=len(theirs[0]) - 1)
    return int(np.minimum(ours[1], theirs[1][at])[theirs[0][at] == ours[0]].sum())


def _joined(file: DataFile, ours: NDArray[np.uint64], theirs: NDArray[np.uint64]) -> Placement:
    """Place each row at one with its key. Twins are taken in turn, unless the rows have kept the file's order."""
    order = np.argsort(theirs, kind="stable")
    file_twins, twins = np.searchsorted(theirs[order], theirs), np.searchsorted(theirs[order], ours)
    choices = np.searchsorted(theirs[order], ours, side="right") - twins
    found, positions, unsure = choices > 0, np.full(len(ours), -1), choices > 1
    try:
        positions[found] = _in_order(twins[found], file_twins)
        unsure[found] = positions[found] != len(theirs) - 1 - _in_order(twins[found][::-1], file_twins[::-1])[::-1]
        positions = _with_gaps_filled(positions, file.opens_a_quote)
    except ValueError:  # they were shuffled
        turn = pd.Series(ours).groupby(ours).cumcount().to_numpy()
        positions[found] = order[twins[found] + turn[found] % choices[found]]
    return Placement(file, positions, True, np.where(unsure, twins, -1), file_twins)


def _in_order(ours: Ints, theirs: Ints) -> Ints:
    """For each of our values, the first place after its predecessor's where they have it. Raises ValueError if none."""
    places = theirs.tolist()
    found = accumulate(ours.tolist(), lambda before, value: places.index(value, before + 1), initial=-1)
    return np.fromiter(found, np.int64)[1:]


def _with_gaps_filled(positions: Ints, quoted: Mask) -> Ints:
    """Rows that were read otherwise lie between their neighbours, if the file has just as many rows there.

    Where it has more, a single row is the first of them if that opens a quote: the others were joined to it.
    """
    padded = np.concatenate([[-1], positions, [len(quoted)]])
    known: Mask = padded >= 0
    known[0] = True
    rows = np.arange(len(padded))
    before = np.maximum.accumulate(np.where(known, rows, 0))
    after = np.minimum.accumulate(np.where(known, rows, len(rows))[::-1])[::-1]
    fits = padded[after] - padded[before] == after - before
    more = (after - before == 2) & (padded[after] - padded[before] > 2)
    fits |= more & quoted[(padded[before] + 1).clip(max=len(quoted) - 1)]
    filled: Ints = np.where(fits, padded[before] + rows - before, padded)[1:-1]
    return filled
