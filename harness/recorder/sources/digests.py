"""Frames, arrays, sparse matrices and lists as rows of 32-bit cells, and the digests that are kept in their place.

A number's cell is its float32, so it is the same whether it came as an integer, a float or text. The harness reads the
declared data with these same functions.
"""

import hashlib
from binascii import crc32
from typing import Any

import numpy as np

FIRST_FILE = 1 << 30  # tables that were read from files are numbered from here
SAMPLE = 256  # rows
SKETCHED = 8  # columns
_BLOCK = 1 << 18  # cells at a time, so that no large copy is made
_RUN = 12  # cells in a row, when a column is searched for repeats
_NAN = float("nan")
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(("", "na", "n/a", "null", "none", "<na>", "nat"), _NAN)}


def as_matrix(data: Any) -> Any:
    """A frame, a two-dimensional array or a sparse matrix. None for anything else: a generator must not be read."""
    if hasattr(data, "iloc"):
        matrix = data.to_frame() if data.ndim == 1 else data
    elif hasattr(data, "tocsr"):
        matrix = data.tocsr()
    elif isinstance(data, (np.ndarray, list, tuple, range)) or hasattr(data, "to_numpy"):
        array = _array(data.to_numpy() if hasattr(data, "to_numpy") else data)
        matrix = array.reshape(len(array), -1) if array.ndim and array.size else array
    else:
        return None
    return matrix if len(matrix.shape) == 2 and all(matrix.shape) else None


def _array(rows: Any) -> Any:
    """A row that is a text, a dictionary or one of several lengths becomes a single cell."""
    if isinstance(rows, np.ndarray) or not len(rows):
        return np.asarray(rows)
    is_ragged = isinstance(rows[0], (list, tuple, np.ndarray)) and len(set(map(len, rows))) > 1
    if is_ragged or isinstance(rows[0], (str, dict)):
        return np.array([row if isinstance(row, str) else repr(row) for row in rows], dtype=object)
    return np.asarray(rows)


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
    floats[np.isnan(floats)] = _NAN  # there are many kinds of NaN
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


def key_of(digests: Any) -> str:
    """The name of these rows in this order."""
    return hashlib.sha1(np.ascontiguousarray(digests).data, usedforsecurity=False).hexdigest()[:20]


def file_number(name: str) -> int:
    """A number from FIRST_FILE on, which is the same for this name in every process."""
    return FIRST_FILE + crc32(name.encode()) % FIRST_FILE


def is_function_of(outputs: Any, inputs: Any) -> Any:
    """Do equal inputs always meet equal outputs? For a matrix of outputs, the answer is one for each column."""
    _, first, inverse = np.unique(inputs, return_index=True, return_inverse=True)
    return (outputs == outputs[first[inverse]]).all(axis=0)


def weights(count: int) -> Any:
    """Odd 64-bit numbers that look random (SplitMix64)."""
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed ^ (mixed >> np.uint64(31))) | np.uint64(1)


def _spread(found: Any) -> Any:
    """A round number's low bits are all zero, which would waste half of a digest. Zero stays zero."""
    return (found ^ (found >> np.uint32(16))).astype(np.uint64)


def digest_cells(found: Any) -> Any:
    return _spread(found) @ weights(found.shape[1])


def row_digests(matrix: Any) -> Any:
    """64 bits for each row: the same for the same cells, in a frame or an array, dense or sparse."""
    rows, width = matrix.shape
    if is_sparse(matrix):
        terms = _spread(bits(matrix.data)) * weights(width)[matrix.indices]
        return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[matrix.indptr])
    step = max(1, _BLOCK // width)
    return np.concatenate([digest_cells(cells(part(matrix, slice(at, at + step)))) for at in range(0, rows, step)])


def sampled(count: int) -> Any:
    """The positions of some rows, evenly spread."""
    return np.arange(count) if count <= SAMPLE else np.arange(SAMPLE) * (count - 1) // (SAMPLE - 1)


def column_marks(sample: Any, count: int) -> list[str]:
    """A digest of each column that says which rows these are, in which order: tables that share one hold the same rows.

    A column that counts, is sorted or repeats a pattern could stand in two tables by design, and has no mark.
    """
    if len(sample) < _RUN + 4:
        return []
    spread, starts = _spread(sample), len(sample) - _RUN + 1
    runs = np.sort(sum(spread[at : at + starts] * weight for at, weight in enumerate(weights(_RUN))), axis=0)
    varied = 2 * (runs[1:] != runs[:-1]).sum(axis=0) >= starts
    steps = np.diff(sample.astype(np.int64), axis=0)
    unsorted = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) >= 4
    return [f"{count}:{mark:x}" for mark in (weights(len(sample)) @ spread)[varied & unsorted].tolist()]


def most_varied(sample: Any) -> list[int]:
    ordered = np.sort(sample, axis=0)
    changes = (ordered[1:] != ordered[:-1]).sum(axis=0)
    return sorted(np.argsort(-changes, kind="stable")[:SKETCHED].tolist())


def sketch(found: Any) -> Any:
    """For each cell, 31 bits of digest and, in the last bit, whether it is above the cell before it.

    The digests find a row in the declared data. The last bit survives scaling, and so can confirm an order.
    """
    mixed = (_spread(found) * weights(1)[0] >> np.uint64(32)).astype(np.uint32) & np.uint32(0xFFFFFFFE)
    numbers = found.view(np.float32)
    mixed[1:] |= numbers[1:] > numbers[:-1]
    return mixed
