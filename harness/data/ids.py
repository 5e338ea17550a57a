"""Looking texts up among other texts. For a million ids, pandas' `isin` takes seconds, and Arrow's a tenth of one."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

    TextColumn = pd.Series[str] | pd.Index[str]

Ints = NDArray[np.int64]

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
    suspects = _arrow(ids).take(possible_repeats(_arrow(ids))).to_pylist()
    return [id for id, times in Counter(suspects).items() if times > 1]


def possible_repeats(texts: pa.Array | pa.ChunkedArray) -> NDArray[np.intp]:
    """Return the positions of texts whose hash comes again. That takes a tenth of the memory of a table of them."""
    slices = (texts[start : start + _SLICE].to_pylist() for start in range(0, len(texts), _SLICE))
    hashes = np.fromiter(map(hash, chain.from_iterable(slices)), np.int64, len(texts))
    ordered = np.sort(hashes)
    return np.flatnonzero(np.isin(hashes, np.unique(ordered[1:][ordered[1:] == ordered[:-1]])))


def _arrow(texts: TextColumn) -> pa.Array | pa.ChunkedArray:
    return pa.array(texts, pa.large_string(), from_pandas=True)
