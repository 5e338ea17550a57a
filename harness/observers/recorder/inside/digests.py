"""What is kept of a matrix in place of its cells."""

from __future__ import annotations

import hashlib

import numpy as np

from .cells import bits, cells, is_sparse, part

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SAMPLE = 256  # rows
SKETCHED = 8  # columns
_BLOCK = 1 << 18  # cells at a time, so that no large copy is made
_RUN = 12  # cells in a row, when a column is searched for repeats


def key_of(digests: Any) -> str:
    """The name of these rows in this order."""
    return hashlib.sha1(np.ascontiguousarray(digests).data, usedforsecurity=False).hexdigest()[:20]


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
