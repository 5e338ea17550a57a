"""Write a script's matrices and vectors to the journal, each one once."""

import weakref
from binascii import crc32
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..runtime.journal import journal
from . import digests as digest
from .digests import as_matrix, cells, digest_cells, is_sparse, key_of, part, sampled

_WIDEST = 1000  # columns that are looked at one by one
_LARGE = 1 << 20  # cells: an object of this size is read again only if a sample of it has changed
_MOST_CATEGORIES = 2000  # of one column, the first in the order of their codes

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


def ids_of(data: Any) -> Any:
    """The ids of its rows, or None if those are not known. A frame can grow in place, and then loses them."""
    ids = row_ids.get(data)
    return ids if ids is not None and len(ids) == len(data) else None


class ScriptTable:
    """A matrix of the script's. It is known by its `key`, which is made of the `digests` of its rows."""

    def __init__(self, data: Any, matrix: Any, digests: Any = None) -> None:
        self.matrix, (self.count, self.width) = matrix, matrix.shape
        self.sample: Any = None  # the cells of a few rows
        if not is_sparse(matrix) or self.width <= _WIDEST:
            self.sample = cells(part(matrix, sampled(self.count), slice(_WIDEST)))
        is_large = self.count * self.width >= _LARGE and self.sample is not None
        state = is_large and (matrix.shape, key_of(self.sample))
        known = _large.get(data)
        if digests is None and known and known[0] == state:
            self.digests, self.key = known[1:]
            return
        if digests is None:
            is_whole = np.shape(self.sample) == matrix.shape
            digests = digest_cells(self.sample) if is_whole else digest.row_digests(matrix)
        self.digests, self.key = digests, key_of(digests)
        if is_large:
            _large.set(data, (state, self.digests, self.key))

    def write(self, ids: Any, derived: bool) -> None:
        """The rows of a `derived` table are known from the call that made it, so it needs no sketch."""
        sketch = None
        if not derived and self.sample is not None:
            sketch = digest.sketch(cells(part(self.matrix, columns=digest.most_varied(self.sample))))
        marks = [] if self.sample is None else digest.column_marks(self.sample, self.count)
        arrays = {"digests": journal.array(self.digests), "ids": journal.array(ids), "sketch": journal.array(sketch)}
        journal.write("table", key=self.key, width=self.width, marks=marks, **arrays)
        _written.add(self.key)


def table(data: Any, derived: bool = False, digests: Any = None) -> ScriptTable | None:
    """Record a matrix. None if `data` is none."""
    data = (contents.get(data) or [data])[0]
    matrix = as_matrix(data)
    if matrix is None:
        return None
    found = ScriptTable(data, matrix, digests)
    if found.key not in _written:
        found.write(ids_of(data), derived)
    for observer in observers:
        observer(data)
    return found


def write_source(data: Any) -> None:
    """Record a matrix that no call was given, so that those which the script makes of it can be traced to it."""
    found = table(data)
    if found:
        journal.write("source", rows=found.key)


def write_codes(site: Any, encoder: str, made: ScriptTable, columns: Iterable[tuple[object, Iterable[Any]]]) -> None:
    """Record digests of each encoded column's name, and of its categories in the order of their codes."""
    named = [[name, *list(categories)[:_MOST_CATEGORIES]] for name, categories in columns]
    codes = [[crc32(str(each).removesuffix(".0").encode("utf-8", "replace")) for each in column] for column in named]
    if codes:
        journal.write("encode", site=site, name=encoder, made=made.key, codes=codes)


def column_digests(data: Any, watched: list[int], most_cells: int) -> dict[str, Any]:
    """A digest of each column of a frame, or of a whole array, and one of which rows it holds if that is known.

    Where the rows are known, their order does not count. `watched` narrows them to these positions in their file.
    """
    ids, rows = ids_of(data), np.arange(len(data))
    known = ids is not None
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


def key(found: ScriptTable | None) -> str | None:
    return found.key if found else None


class ScriptVector:
    """Labels or predictions. Their values are kept, since a metric is recomputed from them."""

    def __init__(self, matrix: Any) -> None:
        self.cells = cells(matrix)
        self.count, self.width = self.cells.shape
        self.key = key_of(digest_cells(self.cells))
        self.values = np.asarray(matrix)
        self.classes: list[str] | None = None  # if it holds text, whose positions here are then its `values`
        if self.values.dtype.kind not in "biuf":
            texts = list(map(str, self.values.ravel().tolist()))
            self.classes = sorted(set(texts))
            codes = {text: code for code, text in enumerate(self.classes)}
            self.values = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)).reshape(self.values.shape)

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
