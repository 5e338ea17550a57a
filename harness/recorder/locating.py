"""Find the rows of a script's matrix in a file by their cells, where their ids were not recorded."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.recorder.graph import Mask
from harness.recorder.journals import Ints, Matrix
from harness.recorder.sources.digests import bits, of_objects, sketch, weights

Cells = NDArray[np.uint32]

ENOUGH = 16  # changes from one row to the next, on which two columns must agree before chance is ruled out
_FIRST = 400  # rows on which a pair of columns is tried before it is compared in full
MOST_LOST = 0.05  # of the rows: readers differ on stray quotes and on encodings


@dataclass(frozen=True)
class Placement:
    positions: Ints  # in the file, for each row of the matrix; -1 for one that was not found
    confirmed: bool  # by the features. Otherwise only the labels can confirm it.
    twins: Ints | None = None  # for a row that could as well be its twin, a number that the twins share; else -1
    file_twins: Ints | None = None  # that number for each row of the file


class DataFile:
    """A declared table, read as the recorder reads a script's. It has a `path` if it is one whole file."""

    def __init__(self, frame: pd.DataFrame, label: str | None = None, path: str | None = None) -> None:
        self.frame, self.path = frame, path
        self.in_order = Placement(np.arange(len(frame)), True)
        self.inputs = [name for name in frame.columns if name != label]
        self._cells: dict[str, Cells] = {}
        self._placements: dict[object, list[Placement]] = {}

    def cells(self, column: str) -> Cells:
        if column not in self._cells:
            self._cells[column] = cells_of(self.frame[column])
        return self._cells[column]

    def placements(self, matrix: Matrix) -> list[Placement]:
        """Where the matrix's rows may lie. A rerun has the same matrix, which is then not looked for again."""
        key = matrix.event["key"]
        if key not in self._placements:
            self._placements[key] = _MatrixSearch(self, matrix).placements()
        return self._placements[key]

    @cached_property
    def opens_a_quote(self) -> Mask:
        """The rows with a cell that starts with a quote, to which a reader that honours it may join later lines."""
        found: Mask = np.any(
            [self.frame[name].str.startswith('"').to_numpy(bool) for name in self.frame.columns], axis=0
        )
        return found


def cells_of(column: pd.Series[str]) -> Cells:
    with np.errstate(all="ignore"):
        try:
            found: Cells = bits(column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan))
        except (ValueError, TypeError):
            found = of_objects(column.tolist())
    return found


def mapping_support(ours: NDArray[Any], theirs: NDArray[Any]) -> int:
    """If equal cells of `theirs` always meet equal cells of `ours`: on how many changes of `ours` that was tested."""
    _, first, inverse = np.unique(theirs, return_index=True, return_inverse=True)
    if (ours != ours[first[inverse]]).any():
        return -1
    repeats = np.delete(ours, first)
    return int((repeats[1:] != repeats[:-1]).sum())


class _MatrixSearch:
    def __init__(self, file: DataFile, matrix: Matrix) -> None:
        found = matrix.sketch
        assert found is not None
        self.file, self.sketch, self.size = file, found, len(found)

    def placements(self) -> list[Placement]:
        guesses = []
        for positions in self._guesses():
            evidence = [self._best_evidence(column, positions) for column in self.sketch.T]
            confirmed = sum(max(each, 0) for each in evidence) >= ENOUGH
            if confirmed and min(evidence) >= 0:
                return [Placement(positions, True)]
            guesses.append(Placement(positions, confirmed))
        keys = self._keys()
        if keys is None:
            return guesses
        ours, theirs = keys
        kept = [guess for guess in guesses if (theirs[guess.positions] == ours).mean() >= 1 - MOST_LOST / 2]
        kept = [guess for guess in kept if ((theirs[guess.positions] == ours) | ~np.isin(ours, theirs)).all()]
        joined = _joined(ours, theirs, self.file.opens_a_quote)
        # A few classes may be found in any file, so a join that tells no rows apart speaks against no guess.
        telling = joined.twins is not None and (joined.twins < 0).mean() > 0.5 and (joined.positions >= 0).mean() > 0.5
        return [*kept, joined] if telling else [*kept, *guesses, joined]

    def _guesses(self) -> list[Ints]:
        """The file's own order, or that of its first or its last rows."""
        spare = len(self.file.frame) - self.size
        return [np.arange(self.size) + start for start in dict.fromkeys([0, spare]) if spare >= 0]

    def _best_evidence(self, column: Cells, positions: Ints) -> int:
        """How far some column of the file, at these positions, shows itself to be this one. -1 if none agrees."""
        first = self.file.frame.iloc[positions[:_FIRST]]
        tried = {name: _evidence(column[:_FIRST], cells_of(first[name])) for name in self.file.inputs}
        best = sorted((name for name in tried if tried[name] >= 0), key=tried.__getitem__, reverse=True)[:3]
        found = (_evidence(column, self.file.cells(name)[positions]) for name in best)
        return next((each for each in found if each > 0), 0 if len(np.unique(column[:_FIRST] >> 1)) == 1 else -1)

    def _keys(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]] | None:
        """For both sides, a digest of each row over the columns that the script has left as they were."""
        ours, theirs = np.zeros(self.size, np.uint64), np.zeros(len(self.file.frame), np.uint64)
        columns = {name: sketch(self.file.cells(name)) >> 1 for name in self.file.inputs}
        counted = {name: np.unique(cells, return_counts=True) for name, cells in columns.items()}
        pairs = []
        for at, column in enumerate(self.sketch.T >> 1):
            own = np.unique(column, return_counts=True)
            for name in columns:
                if len(own[0]) > 1 and (found := _contained(own, counted[name])) >= (1 - MOST_LOST) * self.size:
                    pairs.append((found < self.size, -len(own[0]), len(counted[name][0]), at, name))
        matched, used = self.size, set[object]()
        for weight, (_, minus_distinct, _, at, name) in zip(weights(len(pairs)), sorted(pairs), strict=True):
            if used & {at, name}:
                continue
            both = ours + weight * (self.sketch[:, at] >> 1), theirs + weight * columns[name]
            found = _contained(*(np.unique(side, return_counts=True) for side in both))
            may_lose = -minus_distinct > 20 and len(np.unique(ours)) < 0.9 * self.size
            if found >= ((1 - MOST_LOST) * self.size if may_lose else matched):
                (ours, theirs), matched, used = both, found, used | {at, name}
        return (ours, theirs) if used else None


def _evidence(ours: Cells, theirs: Cells) -> int:
    """A script's column may be the file's as it is, scaled, encoded, or with its gaps filled."""
    present = ~np.isnan(theirs.view(np.float32))
    expected, digests = sketch(theirs), ours >> 1
    if not present.any():
        return -1
    if (digests == expected >> 1)[present].all():
        return int((digests[present][1:] != digests[present][:-1]).sum())
    pairs = present[1:] & present[:-1]
    rises = (ours & 1)[1:][pairs]
    if (rises == (expected & 1)[1:][pairs]).all():
        return max(min(int(rises.sum()), int((1 - rises).sum())), mapping_support(digests[present], theirs[present]))
    return mapping_support(digests[present], theirs[present])


def _contained(ours: tuple[NDArray[Any], ...], theirs: tuple[NDArray[Any], ...]) -> int:
    """How many of our rows can each be given a row of theirs with the same value. Both are values and counts."""
    at = np.searchsorted(theirs[0], ours[0]).clip(max=len(theirs[0]) - 1)
    return int(np.minimum(ours[1], theirs[1][at])[theirs[0][at] == ours[0]].sum())


def _joined(ours: NDArray[np.uint64], theirs: NDArray[np.uint64], quoted: Mask) -> Placement:
    order = np.argsort(theirs, kind="stable")
    low, high = np.searchsorted(theirs[order], ours), np.searchsorted(theirs[order], ours, side="right")
    positions = np.where(high - low == 1, order[low.clip(max=len(order) - 1)], -1)
    file_twins = np.searchsorted(theirs[order], theirs)
    open_rows, unsure = np.flatnonzero(high - low > 1), high - low > 1
    if (np.diff(positions[positions >= 0]) > 0).all():  # rows were dropped, but not shuffled
        twins = {
            int(start): order[start:end].tolist()
            for start, end in set(zip(low[open_rows], high[open_rows], strict=True))
        }
        earliest, latest = (_in_file_order(positions, open_rows, low, twins, step) for step in (1, -1))
        if earliest is not None and latest is not None:
            positions, unsure = _with_gaps_filled(earliest, quoted), earliest != latest
            return Placement(positions, True, np.where(unsure, low, -1), file_twins)
    turn = pd.Series(low[open_rows]).groupby(low[open_rows]).cumcount().to_numpy()
    positions[open_rows] = order[low[open_rows] + turn % (high - low)[open_rows]]
    return Placement(positions, True, np.where(unsure, low, -1), file_twins)


def _in_file_order(known: Ints, open_rows: Ints, group: Ints, twins: dict[int, list[int]], step: int) -> Ints | None:
    """Give each open row the first twin after its predecessor. With a `step` of -1, the same from the end."""
    positions = known.copy()
    for row in open_rows[::step].tolist():
        beside = row - step
        while 0 <= beside < len(known) and positions[beside] < 0:
            beside -= step
        choices = twins[int(group[row])]
        if not 0 <= beside < len(known):
            at = 0 if step == 1 else len(choices) - 1
        else:
            at = bisect_right(choices, positions[beside]) if step == 1 else bisect_left(choices, positions[beside]) - 1
        if not 0 <= at < len(choices):
            return None
        positions[row] = choices[at]
    return positions if (np.diff(positions[positions >= 0]) > 0).all() else None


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
