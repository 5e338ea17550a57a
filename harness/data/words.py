"""Text as a sequence of words, in which cells are found whatever the quotes, brackets and delimiters around them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]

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
class Found:
    cells: Ints  # for each word of a text, the number of the cell that starts there, or -1
    lengths: Ints  # each cell's length in words

    @property
    def starts(self) -> Ints:
        return np.flatnonzero(self.cells >= 0)

    @property
    def ends(self) -> Ints:
        starts = self.starts
        return starts + self.lengths[self.cells[starts]]


class Cells:
    """Cells to look for. Those that start with the same words count as one."""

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

    def find(self, text: Ints) -> Found:
        """Find the cells in a text of hashed words. Of two that start at one word, the longer is taken."""
        cells, digests = np.full(len(text), -1), text
        for length in range(1, min(max(self._by_length, default=0), len(text)) + 1):
            if length > 1:
                digests = digests[:-1] * _MULTIPLIER + text[length - 1 :]
            if (known := self._by_length.get(length)) is not None:
                places = known.index.get_indexer(pd.Index(digests))
                at = np.flatnonzero(places >= 0)
                cells[at] = known.to_numpy()[places[at]]
        return Found(cells, self.lengths)
