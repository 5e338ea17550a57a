"""Which rows of some tables are the same, and how many a random split of them would share."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.ids import Ints, possible_repeats

SameColumn = Sequence["pd.Series[str]"]  # one column, in each of the tables

_DRAWS = 2000
_RARE = 0.005  # how seldom a random split must share as many rows, for that to count as a leak
_FAR = 4  # the same in standard deviations, where there are too many twins for many draws
_WORK = 5_000_000  # rows shuffled, over all draws


def twins(columns: Sequence[SameColumn], *, fold: bool) -> Ints:
    """Number the rows of the tables laid end to end. Equal rows get the same number; one with no equal gets -1.

    The cells themselves are compared, never a digest. A row that one column sets apart is not looked at again.
    """
    total = sum(map(len, columns[0]))
    rows, keys = np.arange(total), np.zeros(total, np.int64)
    for column in columns:
        if not len(rows):
            break
        cells = _joined(column)
        cells = _comparable(cells if len(rows) == total else cells.take(rows), fold)
        if cells.type == pa.large_string():  # most ids and sentences are unique, and need no table of codes
            suspects = possible_repeats(cells)
            rows, keys, cells = rows[suspects], keys[suspects], cells.take(suspects)
        codes = _codes(cells)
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


def _joined(column: SameColumn) -> pa.ChunkedArray:
    parts = [pa.table({"cells": cells})["cells"].cast(pa.large_string()) for cells in column]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.large_string())


def _comparable(cells: pa.ChunkedArray, fold: bool) -> pa.ChunkedArray:
    if not fold:
        return pc.utf8_trim_whitespace(cells)
    numbers = _numbers(cells)
    return pa.chunked_array(map(_folded, cells.chunks), pa.large_string()) if numbers is None else numbers


def _codes(cells: pa.ChunkedArray) -> Ints:
    return np.asarray(pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode").indices, np.int64)


def _numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return the cells as numbers, if all are. A copy that went through pandas has `5.0` for `5`."""
    with suppress(pa.ArrowInvalid):
        for part in (cells[:100], cells):  # a cast that fails is slow, so text is found out on a few cells
            part = pc.ascii_trim_whitespace(part)
            numbers = pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64())
        if (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:  # beyond that, different integers become one float
            return numbers
    return None


def _folded(cells: pa.Array) -> pa.Array:
    """Return NFKC, with case and spaces folded. Most cells need only the part of that which is quick."""
    cells = pc.ascii_trim_whitespace(pc.ascii_lower(cells))
    unusual = pc.match_substring_regex(cells, "[^ -~]|  ")
    if not pc.any(unusual).as_py():
        return cells
    texts = [unicodedata.normalize("NFKC", cell).casefold() for cell in cells.filter(unusual).to_pylist()]
    texts = [" ".join(text.split()) if "  " in text or not text.isprintable() else text.strip() for text in texts]
    return pc.replace_with_mask(cells, unusual, pa.array(texts, cells.type))
