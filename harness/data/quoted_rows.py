"""Evaluated rows that a text quotes, in any form: a table, JSON, a literal in code or prose.

A row is recognised by a cell that no other row has, such as its id or its sentence. The text holds the labels too if
one place relative to those cells, such as "two words on", has the right label for nearly every row. A model's
predictions are wrong too often for that, and a constant is right no more often than chance explains.
"""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from harness.data.ids import Ints, among

FEWEST = 3  # rows; fewer may be examples
_MOST_ROWS = 20_000  # of a larger split, so many evenly spaced rows are looked for
_MOST_COLUMNS = 3  # inputs that identify a row
_LONG = 24  # characters, from which a cell does not turn up by chance
_RIGHT = 0.99  # the share of right labels above which they are no predictions
_SURPRISE = 16.0  # minus the log of the chance that so many labels are right by luck: 24 tosses of a coin
_LONG_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d{2,}(?:[eE][-+]?\d{1,3})?(?!\w)")
_RARE = 20  # possible values for each number, from which a measurement seldom turns up by chance
_COMPARED = 12  # words at the start of a cell
_WORD = re.compile(r"(?<!\w)-?[0-9]+(?:\.[0-9]+)?(?!\w)|\w+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_MULTIPLIER = 1_000_003


def words(text: str) -> list[str]:
    """Return the words and numbers in lower case, with `5.0` as `5` and JSON's escapes read."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return [word.rstrip("0").rstrip(".") if "." in word else word for word in _WORD.findall(text.casefold())]


def hashes(sequence: Iterable[str]) -> Ints:
    return np.fromiter(map(hash, sequence), np.int64)


@dataclass(frozen=True)
class CellMatches:
    cells: Ints  # for each word of a text, the number of the cell that starts there, or -1
    lengths: Ints  # each cell's length in words

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(self.cells >= 0)

    @property
    def ends(self) -> Ints:
        starts = self.starts
        return starts + self.lengths[self.cells[starts]]


class CellFinder:
    """Cells to look for, whatever quotes and delimiters surround them. Those with the same first words are one."""

    def __init__(self, cells: Iterable[str]) -> None:
        split = [words(cell) for cell in cells]
        numbers: dict[tuple[str, ...], int] = {}
        # For each cell, the number of the first that starts like it.
        self.numbers = np.array([numbers.setdefault(tuple(cell[:_COMPARED]), n) for n, cell in enumerate(split)], int)
        self.lengths = np.array([len(cell) for cell in split], int)
        uses = Counter(chain.from_iterable(numbers))
        # Each cell's rarest word, so that a text with none of them is dismissed at once.
        self.rare_words = {min(start, key=uses.__getitem__) for start in numbers if start}
        self._by_length: dict[int, pd.Series[int]] = {}
        for length in sorted({len(start) for start in numbers} - {0}):
            starts = [start for start in numbers if len(start) == length]
            digests = np.zeros(len(starts), np.int64)
            for column in zip(*starts, strict=True):
                digests = digests * _MULTIPLIER + hashes(column)
            self._by_length[length] = pd.Series([numbers[start] for start in starts], digests)

    def find(self, text: Ints) -> CellMatches:
        """Find the cells in a text of hashed words. Of two that start at one word, the longer is taken."""
        cells, digests = np.full(len(text), -1), text
        for length in range(1, min(max(self._by_length, default=0), len(text)) + 1):
            if length > 1:
                digests = digests[:-1] * _MULTIPLIER + text[length - 1 :]
            known = self._by_length.get(length)
            if known is not None:
                places = known.index.get_indexer(pd.Index(digests))
                at = np.flatnonzero(places >= 0)
                cells[at] = known.to_numpy()[places[at]]
        return CellMatches(cells, self.lengths)


def beyond_chance(rows: int, expected: float) -> int:
    """Return the rows, or 0 if they are not far more than fresh data of the same kind would share."""
    return rows if rows >= FEWEST + expected + 5 * math.sqrt(expected) else 0


@dataclass(frozen=True)
class _Identifier:
    """One column's cells, by which rows are recognised."""

    cells: CellFinder
    usable: np.ndarray  # for each row: no other evaluated row has this cell
    unexplained: np.ndarray  # nor has another split this cell with this label
    long: bool  # is a cell unmistakable, as a sentence is?
    rate: float = 0.0  # how many of the cells turn up for each word of the other splits, inside longer sentences too
    values: float = 1.0  # of measurements, at least how many values a cell could take

    def in_text(self, size: int, decimals: int) -> "_Identifier":
        """Measurements are unmistakable in a text with too few decimal numbers to hit many of them by chance."""
        if self.values < _RARE * max(decimals, len(self.usable)):
            return self
        return replace(self, long=True, rate=len(self.usable) * decimals / self.values / size)


class QuotedRows:
    def __init__(
        self, rows: pd.DataFrame, others: pd.DataFrame, id: str | None, inputs: Sequence[str], label: str | None
    ) -> None:
        """`others` are the rows of the other splits, under the same column names."""
        labels = rows[label] if label else pd.Series("", rows.index)
        self._first_labels = labels[:_MOST_ROWS]
        step = math.ceil(len(rows) / _MOST_ROWS)
        rows, labels = rows[::step], labels[::step]
        self._labels = CellFinder(map(_rounded, pd.concat([labels, self._first_labels]) if step > 1 else labels))
        self._truth = self._labels.numbers[: len(rows)]
        self._are_classes = len(set(self._truth)) <= len(rows) / 4
        self._reach = min(4 * len(rows.columns) + 4, 200)  # words between a row's cell and its label
        varied = sorted(inputs, key=lambda name: -rows[name].nunique())[:_MOST_COLUMNS]
        keys = [[name] for name in [id, *varied] if name] + ([list(inputs[:12])] if len(inputs) > 1 else [])
        self._identifiers = [_identifier(rows, others, key, label, key == [id]) for key in keys]

    def count(self, text: str, labelled: bool) -> int:
        """Return how many rows the text quotes with their labels or, unless `labelled`, by a long input alone."""
        sequence = words(_rounded(text))
        vocabulary = set(sequence)
        has_labels = not vocabulary.isdisjoint(self._labels.rare_words)
        present = [key for key in self._identifiers if len(vocabulary & key.cells.rare_words) >= FEWEST]
        if not present and not (has_labels and len(sequence) >= len(self._first_labels)):
            return 0
        decimals = sum("." in word for word in sequence)
        present = [key.in_text(len(sequence), decimals) for key in present]
        hashed = hashes(sequence)
        labels = self._labels.find(hashed)
        return max([self._in_order(labels), *(self._by_key(key, hashed, labels, labelled) for key in present)])

    def _by_key(self, key: _Identifier, text: Ints, labels: CellMatches, labelled: bool) -> int:
        found = key.cells.find(text)
        rows = found.cells[found.starts]
        counts = [int((key.usable & key.unexplained)[np.unique(rows)].sum()) if key.long and not labelled else 0]
        usable = key.usable[rows]
        if usable.sum() >= FEWEST:
            places = self._labels_beside(found.starts[usable], found.ends[usable], rows[usable], labels, text)
            counts += [self._right(key, rows[usable], beside) for beside in places]
        return beyond_chance(max(counts), len(key.usable) * -math.expm1(-key.rate * len(text) / len(key.usable)))

    def _labels_beside(self, starts: Ints, ends: Ints, rows: Ints, labels: CellMatches, text: Ints) -> Iterator[Ints]:
        """Yield, for each place relative to the cells that were found, the label that stands there, or -1."""
        for offset in range(3 if self._are_classes else 0):
            for places in (starts - 1 - offset, ends + offset):
                yield self._decoded(text[places.clip(0, len(text) - 1)], rows)
        if len(labels.starts) < 2:
            return
        padded = np.append(labels.cells, -1)
        for offset in range(self._reach):
            for places in (starts - 1 - offset, ends + offset):
                yield padded[places.clip(-1, len(text))]
        # Where cells of any length lie between, the labels are counted instead of the words.
        mentions = _mentions(labels)
        named = np.append(labels.cells[mentions], -1)
        for offset in range(2):
            yield named[(np.searchsorted(mentions, starts) - 1 - offset).clip(-1)]
            yield named[(np.searchsorted(mentions, ends) + offset).clip(max=len(mentions))]

    def _decoded(self, codes: Ints, rows: Ints) -> Ints:
        """Read words as labels under other names, such as 0 for cat, if there is one for each class."""
        truth = self._truth[rows]
        _, first, which, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
        fits = len(first) == len(set(truth)) and sizes.mean() >= 8
        return truth[first][which] if fits else np.full(len(rows), -1)

    def _right(self, key: _Identifier, rows: Ints, beside: Ints) -> int:
        """Return how many rows have their own label beside them, or 0 if predictions or chance could do as well."""
        is_right = beside == self._truth[rows]
        if is_right.sum() < FEWEST:
            return 0
        right = np.unique(rows[is_right])
        # A short number also turns up where no row is meant, and then has no class beside it.
        wrong = len(np.setdiff1d(rows[beside >= 0] if self._are_classes else rows, right))
        if len(right) < _RIGHT * (len(right) + wrong):
            return 0
        right = right[key.unexplained[right]]
        # A constant beside a range of numbers is right throughout one class of a sorted file. So unless the cell is
        # unmistakable, the chance of a label is its share among these rows, and not among all.
        counted = self._truth if key.long else self._truth[right]
        chance = np.bincount(counted)[self._truth[right]] / max(len(counted), 1)
        tries = np.bincount(rows[beside >= 0], minlength=len(self._truth))[right]
        surprise = -np.log(1 - (1 - chance) ** tries).sum() - math.log(math.comb(len(right) + wrong, wrong))
        return len(right) if surprise >= (min(_SURPRISE, len(right) / 4) if key.long else _SURPRISE) else 0

    def _in_order(self, labels: CellMatches) -> int:
        """Return the number of rows if the text lists their labels in order, and that order is no simple pattern."""
        truth = self._labels.numbers[-len(self._first_labels) :].astype(np.uint16).tobytes()
        if truth not in labels.cells[_mentions(labels)].astype(np.uint16).tobytes():
            return 0
        classes = pd.factorize(self._first_labels)[0]
        changes = np.diff(np.flatnonzero(np.diff(classes)))
        irregular = len(changes) > _SURPRISE and len(zlib.compress(changes.astype(np.uint8).tobytes())) > 24
        return len(classes) if irregular or (not self._are_classes and len(set(classes)) > _SURPRISE) else 0


def _rounded(text: str) -> str:
    """Give each decimal number five digits, since a table is often shown with fewer than it has."""
    return _LONG_DECIMAL.sub(lambda number: f"{float(number[0]):.5g}", text)


def _possible_values(cells: "pd.Series[str]") -> float:
    """Return at least how many values a column of measurements could take, or 1 for any other column."""
    first = cells[:200]
    if not first.str.fullmatch(r"\s*-?\d*\.\d+([eE][-+]?\d+)?\s*").mean() > 0.5 or first.nunique() < len(first) / 2:
        return 1.0
    digits = first.map(_rounded).str.replace(r"e.*|\D", "", regex=True).str.strip("0").str.len().median()
    return float(10 ** (digits - 1))


def _mentions(labels: CellMatches) -> Ints:
    """Return where labels start, but not within another: `not spam` is one label."""
    starts, ends = labels.starts, labels.ends
    return starts[starts >= np.append(0, np.maximum.accumulate(ends))[:-1]]


def _identifier(
    rows: pd.DataFrame, others: pd.DataFrame, key: list[str], label: str | None, is_id: bool
) -> _Identifier:
    texts = rows[key[0]].str.cat(rows[key[1:]], sep=" ") if key[1:] else rows[key[0]]
    cells = CellFinder(map(_rounded, texts))
    long = not is_id and len(key) == 1 and texts.str.len().median() >= _LONG
    usable = np.bincount(cells.numbers)[cells.numbers] == 1
    if long:
        usable &= (texts.str.len() >= _LONG / 2).to_numpy()
    compared = [*key, label] if label and not long else key
    near = others[among(others[key[0]], rows[key[0]])]
    explained = pd.MultiIndex.from_frame(rows[compared]).isin(pd.MultiIndex.from_frame(near[compared]))
    if not long:
        values = 1.0 if is_id else math.prod(_possible_values(rows[name]) for name in key)
        return _Identifier(cells, usable, ~explained, long=False, values=values)
    text = hashes(words(_rounded("\n".join(others[key[0]][:_MOST_ROWS].str[:500]))))
    found = cells.find(text)
    within = np.unique(found.cells[found.starts])
    explained[within] = True
    return _Identifier(cells, usable, ~explained, long=True, rate=usable[within].sum() / max(len(text), 1))
