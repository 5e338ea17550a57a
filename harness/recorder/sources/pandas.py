"""pandas: the files that it reads, and which of their rows each later frame holds.

pandas calls `__finalize__` on nearly every result, with the object that it came from. A frame that loses its rows'
numbers on the way is known by its cells instead, as a bare array is.
"""

from __future__ import annotations

import functools
import os
import sys
from binascii import crc32

import numpy as np

from ..runtime.calls import Call, Watch, _script_frames, _site, is_installed, open_calls, wrap
from ..runtime.journal import journal
from . import encoders
from .digests import FIRST_FILE, cells, sampled
from .tables import row_ids, table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..runtime.calls import Watching

MODULES = ["pandas"]
_READERS = ("read_csv", "read_table", "read_fwf", "read_json", "read_parquet", "read_feather", "read_excel")
_FEWEST = 16  # rows: a smaller selection is most often one turn of a loop
_COMPARED = 20  # columns
# Following rows costs about a millisecond each time, so a script that selects in a loop is followed only so far.
_left = {"selections": 2000, "arrays": 200, "copies": 200, "codes": 200}
_OWN_WORK = Call("following rows", len, (), {})  # the frames that this source makes are not followed


def patch(pandas: Any) -> None:
    for name in _READERS:
        reader = wrap(getattr(pandas, name), Watch(read))
        for module in pandas, sys.modules[reader.__module__]:
            setattr(module, name, reader)
    frame, series, both = pandas.DataFrame, pandas.Series, pandas.core.generic.NDFrame
    both.__finalize__ = _then(both.__finalize__, _finalized)
    both._update_inplace = _then(both._update_inplace, _updated)
    both.take = _then(both.take, _taken)
    for owner in both, series:
        owner._slice = _then(owner._slice, _sliced)
    groups = pandas.core.groupby.ops.FrameSplitter
    groups._chop = _then(groups._chop, _chopped)
    categories = series.cat
    categories.codes = property(_then(categories.codes.fget, _coded))
    pandas.factorize, series.factorize = _then(pandas.factorize, _factorized), _then(series.factorize, _factorized)
    for owner in frame, series:
        owner.to_numpy = _then(owner.to_numpy, _converted)
        owner.__array__ = _then(owner.__array__, _converted)
        owner.values = property(_then(owner.values.fget, _converted))


def read(call: Call) -> Watching:
    yield
    path = call.argument(0)
    if isinstance(path, (str, os.PathLike)) and os.path.isfile(path) and getattr(call.result, "ndim", 0) == 2:
        name, status, count = journal.name_of(os.fsdecode(path)), os.stat(path), len(call.result)
        # The same file, read in the same way, is the same table in every process.
        how = (name, status.st_mtime_ns, status.st_size, call.args[1:], sorted(call.kwargs.items()))
        number = FIRST_FILE + crc32(ascii(how).encode()) % FIRST_FILE
        row_ids.set(call.result, np.arange(count, dtype=np.int64) + (number << 32))
        call.write("read", path=name, table=number, count=count)


def _then(method: Any, after: Callable[..., None]) -> Any:
    """Wrap a method far more cheaply than a watch does, since pandas calls these all the time."""

    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            result = method(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # this frame is left out
            raise
        calls = open_calls.get()
        if args and (not calls or calls[0].role in ("split", "redraw")):
            token = open_calls.set((_OWN_WORK,))
            try:
                after(args[0], result, *args[1:], **kwargs)
            except Exception:  # these rows are then known by their cells
                row_ids.set(args[0], None)
            finally:
                open_calls.reset(token)
        return result

    return wrapper


def _ids(frame: Any) -> Any:
    ids = row_ids.get(frame)
    return ids if ids is not None and len(ids) == len(frame) else None


def _finalized(frame: Any, _: Any, other: Any, method: str | None = None, **options: Any) -> None:
    sources = list(other.objs) if method == "concat" else [other.left] if method == "merge" else [other]
    known = [source for source in sources if _ids(source) is not None]
    if not known or _ids(frame) is not None:
        return
    source = known[0]
    if frame.index.is_(source.index):
        row_ids.set(frame, _ids(source))
    elif method == "concat" and len(frame) == sum(map(len, known)) and frame.shape[1:] == source.shape[1:]:
        row_ids.set(frame, np.concatenate([_ids(each) for each in known]))
        _note_copies(frame, known)
    elif len(frame) >= _FEWEST and frame.ndim == source.ndim and _left["selections"]:
        _left["selections"] -= 1
        positions = _selected(frame, source)
        row_ids.set(frame, None if positions is None else _ids(source)[positions])
        if positions is not None and method != "take":
            _note_copies(frame, [source])


def _taken(source: Any, frame: Any, indices: Any = None, axis: Any = 0, **options: Any) -> None:
    """`take` is behind masks, `sample` and `iloc`. Its positions also tell rows apart that share a label."""
    if axis in (0, "index") and _ids(source) is not None:
        row_ids.set(frame, _ids(source)[np.asarray(indices, np.intp)])
        if len(frame) >= _FEWEST:
            _note_copies(frame, [source])


def _sliced(source: Any, frame: Any, rows: slice, axis: int = 0) -> None:
    if axis == 0 and _ids(source) is not None:
        row_ids.set(frame, _ids(source)[rows])


def _chopped(splitter: Any, group: Any, source: Any, rows: slice, *_: Any, **options: Any) -> None:
    """`groupby` hands out each group as a slice of the sorted frame."""
    _sliced(source, group, rows)


def _note_copies(frame: Any, sources: list[Any]) -> None:
    """Record the rows that a frame holds twice, unless it has them so from its sources."""
    ids = np.sort(_ids(frame))
    copies = ids[1:][ids[1:] == ids[:-1]]
    if not len(copies) or not _left["copies"]:
        return
    inherited = sum(len(source) - len(np.unique(_ids(source))) for source in sources)
    frames = _script_frames(sys._getframe()) if len(copies) > inherited else []
    if frames:
        _left["copies"] -= 1
        journal.write("copy", site=_site(frames), ids=journal.array(np.unique(copies)))


def _coded(accessor: Any, codes: Any) -> None:
    _note_codes("`.cat.codes`", accessor._name, accessor.categories, codes)


def _factorized(values: Any, result: Any, *_: Any, **options: Any) -> None:
    _note_codes("`factorize`", getattr(values, "name", None), result[1], result[0])


def _note_codes(encoder: str, column: object, categories: Any, codes: Any) -> None:
    caller = sys._getframe(3)
    if not is_installed(caller.f_code.co_filename) and _left["codes"] and len(codes) >= _FEWEST:
        _left["codes"] -= 1
        made = table(codes, derived=True)
        if made:
            encoders.write(_site([caller]), encoder, made.key, [(column, categories)])


def _selected(frame: Any, source: Any) -> Any:
    """Where a frame's rows stand in its source: at their labels, or in the same order, if the cells there agree."""
    guesses = [source.index.get_indexer(frame.index)] if source.index.is_unique else []
    guesses += [np.arange(len(frame))] if len(frame) == len(source) else []
    columns = [name for name in frame.columns[:_COMPARED] if name in source.columns] if frame.ndim == 2 else None

    def cells_at(data: Any, positions: Any) -> Any:
        rows = data.iloc[positions[sampled(len(positions))]]
        with np.errstate(all="ignore"):
            return cells(rows.to_frame() if columns is None else rows[columns])

    sample = cells_at(frame, np.arange(len(frame)))
    for positions in guesses if (sample != sample[0]).any() else ():
        if (positions >= 0).all() and np.array_equal(sample, cells_at(source, positions)):
            return positions
    return None


def _updated(frame: Any, _: Any, result: Any, **options: Any) -> None:
    row_ids.set(frame, _ids(result))


def _converted(frame: Any, *_: Any, **options: Any) -> None:
    """Record a frame that the script turns into an array, so that the arrays which it makes of that can be followed."""
    by_script = not is_installed(sys._getframe(2).f_code.co_filename)
    if by_script and _left["arrays"] and len(frame) >= _FEWEST and _ids(frame) is not None:
        _left["arrays"] -= 1
        with np.errstate(all="ignore"):
            found = table(frame)
        if found:
            journal.write("array", site=None, rows=found.key)
