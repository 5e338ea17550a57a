"""pandas: the files that it reads, and which of their rows each later frame holds.

pandas calls `__finalize__` on nearly every result, with the object that it came from. A frame that loses its rows'
numbers on the way is known by its cells instead, as a bare array is.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.calls import Call, Watch, Watching, is_installed, open_calls, script_frames, site_of, wrap
from ..runtime.journal import journal
from .digests import cells, file_number, sampled
from .tables import ids_of, row_ids, table, write_codes, write_source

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
    _after(pandas.core.generic.NDFrame, "__finalize__", _finalized)
    _after(pandas.core.generic.NDFrame, "_update_inplace", _updated)
    _after(pandas.core.groupby.ops.FrameSplitter, "_chop", _grouped)
    _after(pandas.Series.cat, "codes", _coded)
    for owner in pandas, pandas.Series:
        _after(owner, "factorize", _factorized)
    for owner in pandas.DataFrame, pandas.Series:
        _after(owner, "take", _taken)
        _after(owner, "_slice", _sliced)
        for name in "to_numpy", "__array__", "values":
            _after(owner, name, _converted)


def read(call: Call) -> Watching:
    yield
    path = call.argument(0)
    if isinstance(path, (str, os.PathLike)) and os.path.isfile(path) and getattr(call.result, "ndim", 0) == 2:
        name, status, count = journal.name_of(os.fsdecode(path)), os.stat(path), len(call.result)
        # The same file, read in the same way, is the same table in every process.
        how = (name, status.st_mtime_ns, status.st_size, call.args[1:], sorted(call.kwargs.items()))
        number = file_number(ascii(how))
        row_ids.set(call.result, np.arange(count, dtype=np.int64) + (number << 32))
        call.write("read", path=name, table=number, count=count)


def _after(owner: Any, name: str, note: Callable[..., None]) -> None:
    """Give `note` the result and the arguments of each call. It is far cheaper than a watch, as these calls need."""
    original = getattr(owner, name)
    method = getattr(original, "fget", original)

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
                note(result, *args, **kwargs)
            except Exception:  # these rows are then known by their cells
                row_ids.set(args[0], None)
            finally:
                open_calls.reset(token)
        return result

    setattr(owner, name, wrapper if method is original else property(wrapper))


def _may_follow(what: str) -> bool:
    _left[what] -= 1
    return _left[what] >= 0


def _finalized(_: Any, frame: Any, other: Any, method: str | None = None, **options: Any) -> None:
    sources = list(other.objs) if method == "concat" else [other.left] if method == "merge" else [other]
    known = [source for source in sources if ids_of(source) is not None]
    if not known or ids_of(frame) is not None:
        return
    source = known[0]
    if frame.index.is_(source.index):
        row_ids.set(frame, ids_of(source))
    elif method == "concat" and len(frame) == sum(map(len, known)) and frame.shape[1:] == source.shape[1:]:
        _hold(frame, np.concatenate([ids_of(each) for each in known]), known)
    elif method != "take" and len(frame) >= _FEWEST and frame.ndim == source.ndim and _may_follow("selections"):
        positions = _selected(frame, source)
        if positions is not None:
            _hold(frame, ids_of(source)[positions], [source])


def _updated(_: Any, frame: Any, result: Any, **options: Any) -> None:
    row_ids.set(frame, ids_of(result))


def _taken(frame: Any, source: Any, indices: Any = None, axis: Any = 0, **options: Any) -> None:
    """`take` is behind masks, `sample` and `iloc`. Its positions also tell rows apart that share a label."""
    if axis in (0, "index") and ids_of(source) is not None:
        _hold(frame, ids_of(source)[np.asarray(indices, np.intp)], [source])


def _sliced(frame: Any, source: Any, rows: slice, axis: int = 0) -> None:
    if axis == 0 and ids_of(source) is not None:
        row_ids.set(frame, ids_of(source)[rows])


def _grouped(group: Any, splitter: Any, source: Any, rows: slice, *_: Any, **options: Any) -> None:
    """`groupby` hands out each group as a slice of the sorted frame."""
    _sliced(group, source, rows)


def _hold(frame: Any, ids: Any, sources: list[Any]) -> None:
    """Note which rows a frame holds. Record those that it holds twice, unless it has them so from its sources."""
    row_ids.set(frame, ids)
    ordered = np.sort(ids)
    copies = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(copies) or _left["copies"] <= 0:
        return
    inherited = sum(len(source) - len(np.unique(ids_of(source))) for source in sources)
    frames = script_frames() if len(copies) > inherited else []
    if frames and _may_follow("copies"):
        journal.write("copy", site=site_of(frames), ids=journal.array(np.unique(copies)))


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


def _coded(codes: Any, accessor: Any) -> None:
    _note_codes("`.cat.codes`", accessor._name, codes, accessor.categories)


def _factorized(result: Any, values: Any, *_: Any, **options: Any) -> None:
    _note_codes("`factorize`", getattr(values, "name", None), *result)


def _note_codes(encoder: str, column: object, codes: Any, categories: Any) -> None:
    caller = sys._getframe(3)
    if not is_installed(caller.f_code.co_filename) and len(codes) >= _FEWEST and _may_follow("codes"):
        made = table(codes, derived=True)
        if made:
            write_codes(site_of([caller]), encoder, made, [(column, categories)])


def _converted(array: Any, frame: Any, *_: Any, **options: Any) -> None:
    """Record a frame that the script turns into an array."""
    by_script = not is_installed(sys._getframe(2).f_code.co_filename)
    if by_script and len(frame) >= _FEWEST and ids_of(frame) is not None and _may_follow("arrays"):
        with np.errstate(all="ignore"):
            write_source(frame)
