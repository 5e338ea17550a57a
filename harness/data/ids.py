"""Find texts among other texts, and rows among other rows.

For a million ids, pandas' `isin` takes seconds, and Arrow's a tenth of one.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TextColumn: TypeAlias = "pd.Series[str] | pd.Index[str]"
Ints = NDArray[np.int64]

_DRAWS = 2000
_RARE = 0.005  # how seldom a random split must share as many rows, for that to count as a leak
_FAR = 4  # the same in standard deviations, where there are too many twins for many draws
_WORK = 5_000_000  # rows shuffled, over all draws
_SLICE = 2**16  # texts that are Python objects at one time


def positions(ids: TextColumn, within: TextColumn) -> Ints:
    """Return where each id first stands `within` the others, or -1."""
    found = pc.index_in(_arrow(ids), value_set=_arrow(within))
    pa.default_memory_pool().release_unused()  # the hash table is several times the size of the ids
    return np.asarray(found.fill_null(-1), np.int64)


def among(ids: TextColumn, others: TextColumn) -> NDArray[np.bool_]:
    return positions(ids, others) >= 0


def as_objects(texts: TextColumn) -> NDArray[np.object_]:
    """Return the texts as an array in which equal ones are one object. `to_numpy` makes an object for every row."""
    codes, distinct = texts.factorize()
    return np.asarray(distinct, object).take(codes)


def repeats(ids: TextColumn) -> list[str]:
    """Return the ids that come more than once."""
    suspects = _arrow(ids).take(_possible_repeats(_arrow(ids))).to_pylist()
    return [id for id, times in Counter(suspects).items() if times > 1]


def _possible_repeats(texts: pa.ChunkedArray) -> NDArray[np.intp]:
    """Return the positions of texts whose hash comes again. That takes a tenth of the memory of a table of them."""
    slices = (texts[start : start + _SLICE].to_pylist() for start in range(0, len(texts), _SLICE))
    hashes = np.fromiter(map(hash, chain.from_iterable(slices)), np.int64, len(texts))
    ordered = np.sort(hashes)
    return np.flatnonzero(np.isin(hashes, np.unique(ordered[1:][ordered[1:] == ordered[:-1]])))


def _arrow(texts: TextColumn) -> pa.ChunkedArray:
    cells = pa.array(texts, pa.large_string(), from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def twins(columns: Sequence[Sequence[TextColumn]], *, fold: bool) -> Ints:
    """Number the rows of the tables laid end to end. Equal rows get the same number; one with no equal gets -1.

    Each of the `columns` has its cells in every table. The cells themselves are compared, never a digest. A row that
    one column sets apart is not looked at again.
    """
    total = sum(map(len, columns[0]))
    rows, keys = np.arange(total), np.zeros(total, np.int64)
    for column in columns:
        if not len(rows):
            break
        cells = pa.chunked_array([chunk for part in column for chunk in _arrow(part).chunks], pa.large_string())
        cells = cells if len(rows) == total else cells.take(rows)
        cells = _numbers_or_folded(cells) if fold else pc.utf8_trim_whitespace(cells)
        if cells.type == pa.large_string():  # most ids and sentences are unique, and need no table of codes
            suspects = _possible_repeats(cells)
            rows, keys, cells = rows[suspects], keys[suspects], cells.take(suspects)
        codes = np.asarray(pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode").indices, np.int64)
        keys = pd.factorize(keys * (codes.max() + 1) + codes)[0] if keys.any() else codes
        repeated = np.bincount(keys)[keys] > 1
        rows, keys = rows[repeated], keys[repeated]
    pa.default_memory_pool().release_unused()
    found = np.full(total, -1)
    found[rows] = keys
    return found


def partners(keys: Ints, evaluated: int) -> Ints:
    """Return, for each of the first `evaluated` rows, the first later row that equals it, or -1."""
    later = np.flatnonzero(keys[evaluated:] >= 0)[::-1] + evaluated
    first = np.full(keys.max(initial=0) + 2, -1)  # the last place is the one that the key -1 finds
    first[keys[later]] = later
    return first[keys[:evaluated]]


def by_chance(keys: Ints, evaluated: int, shared: int) -> tuple[float, bool]:
    """Return how many rows a random split of these sizes shares on average, and whether `shared` is plausible."""
    groups = pd.factorize(keys[keys >= 0])[0]
    sizes = np.bincount(groups)
    random = np.random.default_rng(0)
    draws = int(np.clip(_WORK // len(groups), 20, _DRAWS))
    counts = np.empty(draws)
    for draw, taken in enumerate(random.hypergeometric(len(groups), len(keys) - len(groups), evaluated, draws)):
        inside = np.bincount(random.choice(groups, taken, replace=False, shuffle=False), minlength=len(sizes))
        counts[draw] = inside[inside < sizes].sum()
    if draws == _DRAWS:
        return float(counts.mean()), bool((counts >= shared).mean() >= _RARE)
    return float(counts.mean()), bool(shared <= max(counts.max(), counts.mean() + _FAR * counts.std()))


def _numbers_or_folded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells as numbers, if all are. A copy that went through pandas has `5.0` for `5`."""
    with suppress(pa.ArrowInvalid):
        for part in (cells[:100], cells):  # a cast that fails is slow, so text is found out on a few cells
            part = pc.ascii_trim_whitespace(part)
            numbers = pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64())
        if (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:  # beyond that, different integers become one float
            return numbers
    return pa.chunked_array(map(_folded, cells.chunks), pa.large_string())


def _folded(cells: pa.Array) -> pa.Array:
    """Return NFKC, with case and spaces folded. Most cells need only the part of that which is quick."""
    cells = pc.ascii_trim_whitespace(pc.ascii_lower(cells))
    unusual = pc.match_substring_regex(cells, "[^ -~]|  ")
    if not pc.any(unusual).as_py():
        return cells
    texts = [unicodedata.normalize("NFKC", cell).casefold() for cell in cells.filter(unusual).to_pylist()]
    texts = [" ".join(text.split()) if "  " in text or not text.isprintable() else text.strip() for text in texts]
    return pc.replace_with_mask(cells, unusual, pa.array(texts, cells.type))
