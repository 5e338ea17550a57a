"""Looking texts up among other texts. For a million ids, pandas' `isin` takes seconds, and Arrow's a tenth of one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

    Texts = pd.Series[str] | pd.Index[str]


def positions(ids: Texts, within: Texts) -> NDArray[np.int64]:
    """Return where each id first stands `within` the others, or -1."""
    found = pc.index_in(_arrow(ids), value_set=_arrow(within))
    return np.asarray(found.fill_null(-1), np.int64)


def among(ids: Texts, others: Texts) -> NDArray[np.bool_]:
    return positions(ids, others) >= 0


def repeats(ids: Texts) -> list[str]:
    """Return the ids that come more than once."""
    again = np.flatnonzero(positions(ids, ids) != np.arange(len(ids)))
    return list(dict.fromkeys(_arrow(ids).take(again).to_pylist()))


def _arrow(texts: Texts) -> pa.Array | pa.ChunkedArray:
    return pa.array(texts, pa.large_string(), from_pandas=True)
