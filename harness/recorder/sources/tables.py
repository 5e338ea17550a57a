"""Write a script's matrices and vectors to the journal, each one once."""

from __future__ import annotations

import weakref

import numpy as np

from ..runtime.journal import journal
from . import digests as digest
from .digests import as_matrix, cells, digest_cells, is_sparse, key_of, part, sampled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_WIDEST = 1000  # columns that are looked at one by one
_LARGE = 1 << 20  # cells: an object of this size is read again only if a sample of it has changed

_written: set[str] = set()
observers: list[Callable[[Any], None]] = []  # each is shown every table that is recorded


class ByIdentity:
    """Notes about objects. They keep no object alive, and unlike an attribute they change no pickle."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[Any, Any]] = {}

    def get(self, thing: Any) -> Any:
        reference, note = self._notes.get(id(thing), (None, None))
        return note if reference and reference() is thing else None

    def set(self, thing: Any, note: Any) -> None:
        notes, at = self._notes, id(thing)
        if type(thing).__weakrefoffset__:
            notes[at] = (weakref.ref(thing, lambda _: notes.pop(at, None)), note)


_large = ByIdentity()
row_ids = ByIdentity()  # for a frame or array that holds rows of a file, their numbers; see `graph.RowSet.ids`
contents = ByIdentity()  # for a library's own container, the features and the labels that it was made of


class ScriptTable:
    def __init__(self, data: Any, matrix: Any, digests: Any = None) -> None:
        self.matrix, (self.count, self.width) = matrix, matrix.shape
        self.ids = row_ids.get(data)
        self.sample: Any = None  # the cells of a few rows
        if not is_sparse(matrix) or self.width <= _WIDEST:
            self.sample = cells(part(matrix, sampled(self.count), slice(_WIDEST)))
        large = self.count * self.width >= _LARGE and self.sample is not None
        state = large and (matrix.shape, key_of(self.sample))
        if large and digests is None and (known := _large.get(data)) and known[0] == state:
            self.digests, self.key = known[1:]
            return
        whole = self.sample is not None and self.sample.shape == matrix.shape
        if digests is None:
            digests = digest_cells(self.sample) if whole else digest.row_digests(matrix)
        self.digests, self.key = digests, key_of(digests)
        if large:
            _large.set(data, (state, self.digests, self.key))

    def write(self, derived: bool = False) -> None:
        """The rows of a `derived` table are known from the call that made it, so it needs no sketch."""
        if self.key in _written:
            return
        marks = [] if self.sample is None else digest.column_marks(self.sample, self.count)
        sketched = None
        if not derived and self.sample is not None:
            sketched = journal.array(digest.sketch(cells(part(self.matrix, columns=digest.most_varied(self.sample)))))
        journal.write(
            "table",
            key=self.key,
            width=self.width,
            digests=journal.array(self.digests),
            ids=journal.array(self.ids) if self.ids is not None and len(self.ids) == self.count else None,
            marks=marks,
            sketch=sketched,
        )
        _written.add(self.key)


def table(data: Any, derived: bool = False, digests: Any = None) -> ScriptTable | None:
    """Record a matrix. None if `data` is none."""
    data = (contents.get(data) or [data])[0]
    matrix = as_matrix(data)
    if matrix is None:
        return None
    found = ScriptTable(data, matrix, digests)
    found.write(derived)
    for observer in observers:
        observer(data)
    return found


def column_digests(data: Any, watched: list[int], most_cells: int) -> dict[str, Any]:
    """A digest of each column of a frame, or of a whole array, and one of which rows it holds if that is known.

    Where the rows are known, their order does not count. `watched` narrows them to these positions in their file.
    """
    ids, rows = row_ids.get(data), np.arange(len(data))
    known = ids is not None and len(ids) == len(data)
    places = (ids & 0xFFFFFFFF) if known else rows
    which = key_of(np.sort(places)) if known else ""
    if watched:
        rows = np.flatnonzero(np.isin(places, watched) & known)
    rows = rows[np.argsort(places[rows], kind="stable")][:: 1 + len(rows) * data.shape[1] // most_cells]
    with np.errstate(all="ignore"):
        found = cells(part(data, rows))
    named = hasattr(data, "columns") and data.shape[1] <= _WIDEST
    columns = {str(name): key_of(found[:, at]) for at, name in enumerate(data.columns)} if named else {}
    count = len(np.unique(ids)) if known else len(data)  # a copy is no further row
    return {"count": count, "rows": which, "width": data.shape[1], "whole": key_of(found), "columns": columns}


def key(found: ScriptTable | ScriptVector | None) -> str | None:
    return found.key if found else None


class ScriptVector:
    """Labels or predictions. Their values are kept, since a metric is recomputed from them."""

    def __init__(self, matrix: Any) -> None:
        self.cells = cells(matrix)
        self.count, self.width = self.cells.shape
        self.key = key_of(digest_cells(self.cells))
        array = np.asarray(matrix)
        self.classes: list[str] | None = None
        if array.dtype.kind not in "biuf":
            texts = list(map(str, array.ravel().tolist()))
            self.classes = sorted(set(texts))
            codes = {text: code for code, text in enumerate(self.classes)}
            array = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)).reshape(array.shape)
        self.values = array

    def write(self) -> str:
        """Return the name under which it is saved. Unlike `key`, that tells `1` from `"1"` and from 1.00000001."""
        values = self.values.astype(np.float64 if self.values.dtype.kind == "f" else np.int64)
        name = f"{self.key}.{key_of(values)}"
        if name not in _written:
            marks = digest.column_marks(self.cells[sampled(self.count)], self.count) if self.width == 1 else []
            saved = journal.array(values)
            journal.write("vector", name=name, key=self.key, values=saved, classes=self.classes, marks=marks)
            _written.add(name)
        return name


def vector(data: Any) -> ScriptVector | None:
    matrix = as_matrix(data)
    return None if matrix is None or is_sparse(matrix) or matrix.shape[1] > _WIDEST else ScriptVector(matrix)


def written(found: ScriptVector | None) -> str | None:
    return found.write() if found else None
