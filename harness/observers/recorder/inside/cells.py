"""Frames, arrays, sparse matrices and lists as one kind of thing: rows of cells, each of 32 bits.

A number's cell is its float32, so it is the same whether it came as an integer, a float or text. The harness reads the
declared data with these same functions.
"""

from __future__ import annotations

from binascii import crc32

import numpy as np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NAN = float("nan")
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(("", "na", "n/a", "null", "none", "<na>", "nat"), _NAN)}


def as_matrix(data: Any) -> Any:
    """A frame, a two-dimensional array or a sparse matrix. None for anything else: a generator must not be read."""
    if hasattr(data, "iloc"):
        matrix = data.to_frame() if data.ndim == 1 else data
    elif hasattr(data, "tocsr"):
        matrix = data.tocsr()
    elif isinstance(data, (np.ndarray, list, tuple, range)) or hasattr(data, "to_numpy"):
        matrix = _array(data)
    else:
        return None
    return matrix if matrix is not None and len(matrix.shape) == 2 and all(matrix.shape) else None


def _array(data: Any) -> Any:
    if hasattr(data, "to_numpy"):
        data = data.to_numpy()
    if isinstance(data, np.ndarray):
        array = np.asarray(data)
    elif len(data) and (isinstance(data[0], (str, dict)) or _is_ragged(data)):
        array = np.array([row if isinstance(row, str) else repr(row) for row in data], dtype=object)
    else:
        array = np.asarray(data)
    return array.reshape(len(array), -1) if array.ndim and array.size else None


def _is_ragged(rows: Any) -> bool:
    return isinstance(rows[0], (list, tuple, np.ndarray)) and len(set(map(len, rows))) > 1


def is_sparse(matrix: Any) -> bool:
    return not hasattr(matrix, "iloc") and hasattr(matrix, "tocsr")


def part(matrix: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    return matrix.iloc[rows].iloc[:, columns] if hasattr(matrix, "iloc") else matrix[rows][:, columns]


def cells(matrix: Any) -> Any:
    """An array of uint32 in the matrix's shape."""
    if not hasattr(matrix, "iloc"):
        array = matrix.toarray() if is_sparse(matrix) else matrix
        return bits(array) if array.dtype.kind in "biuf" else of_objects(array.ravel().tolist()).reshape(array.shape)
    numeric = [at for at, dtype in enumerate(matrix.dtypes) if isinstance(dtype, np.dtype) and dtype.kind in "biuf"]
    if len(numeric) == matrix.shape[1]:
        return bits(matrix.to_numpy(dtype=np.float32))
    found = np.empty(matrix.shape, np.uint32)
    found[:, numeric] = bits(matrix.iloc[:, numeric].to_numpy(dtype=np.float32))
    for at in set(range(matrix.shape[1])).difference(numeric):
        found[:, at] = of_objects(matrix.iloc[:, at].tolist())
    return found


def bits(numbers: Any) -> Any:
    floats = numbers.astype(np.float32)
    floats += np.float32(0)  # -0.0 becomes 0.0
    if (missing := np.isnan(floats)).any():
        floats[missing] = _NAN  # there are many kinds of NaN
    return floats.view(np.uint32)


def of_objects(values: list[Any]) -> Any:
    try:
        distinct = list(set(values))
    except TypeError:
        return of_objects(list(map(repr, values)))
    read = [_read(value) for value in distinct]
    found = bits(np.array([_NAN if isinstance(each, str) else each for each in read]))
    texts = [at for at, each in enumerate(read) if isinstance(each, str)]
    found[texts] = [crc32(str(read[at]).encode("utf-8", "replace")) for at in texts]
    places = {value: at for at, value in enumerate(distinct)}
    return found[np.fromiter(map(places.__getitem__, values), np.intp, len(values))]


def _read(value: Any) -> float | str:
    """Readers differ on quotes and on the spaces around a cell, so neither counts."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        text = str(value).replace('"', "").strip()
        return _WORDS.get(text.lower(), text) if len(text) < 6 else text
