"""Whether a file that is no declared table holds the evaluated rows: an answer key, or a copy of sealed data."""

from __future__ import annotations

import io
import math
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.data.ids import twins
from harness.data.quoted_rows import FEWEST, QuotedRows, beyond_chance
from harness.data.tables import find_column, is_unnamed
from harness.data.tables.delimited import Delimited
from harness.data.tables.reading import TABLE_SUFFIXES, open_file
from harness.data.tables.source import TableFile
from harness.errors import ReadError
from harness.text import decode_output

_VARIED = 16  # distinct rows, from which two samples do not hold each equally often by chance
_SEARCHED = 8 << 20  # bytes at each end of a text that are searched word by word; a table is compared in full
_CONTROL_BYTES = re.compile(rb"[\0-\x06\x0e-\x19\x1c-\x1f]")


def is_searchable(name: str, content: bytes | Path) -> bool:
    """Is this text, and short enough for `held_by` to search all of it?"""
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    if size > 2 * _SEARCHED or name.endswith((".pkl", ".pickle")):  # a pickle of the oldest kind is ASCII
        return False
    if isinstance(content, bytes):
        return not _CONTROL_BYTES.search(content)
    with content.open("rb") as file:
        return not (_CONTROL_BYTES.search(file.read(1024)) or _CONTROL_BYTES.search(file.read()))


class EvaluatedRows:
    """Make one, and ask it about many files. A file is compared as a table if it is one, and else as text."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._spec = dataset, dataset.spec

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._dataset.evaluated

    @cached_property
    def _id(self) -> str | None:
        return self._spec.id or find_column(self._rows.columns, "id")

    def held_by(self, name: str, content: bytes | Path, labelled: bool) -> int:
        """Return how many evaluated rows a file holds, or 0 if chance or the other splits explain them.

        With `labelled`, only rows that come with their labels count. Otherwise their inputs are enough. Ids alone
        never are. For a split made in code, every row of the data counts as evaluated.
        """
        if self._rows.empty or (labelled and not self._spec.label):
            return 0
        file = TableFile(name, content) if isinstance(content, Path) else TableFile(name, Path(name), {name: content})
        with suppress(ReadError, OSError):
            # Projects hold thousands of small JSON files with one object each, which are not worth parsing as tables.
            has_few_rows = file.suffix in (".json", ".jsonl") and file.content.count(b"{") < FEWEST
            held = self._in_table(file, labelled) if file.suffix in TABLE_SUFFIXES and not has_few_rows else 0
            return held or self._quoted.count(_text(file), labelled)
        return 0

    @cached_property
    def _others(self) -> pd.DataFrame:
        """The rows of the other splits, with the columns of the evaluated one."""
        frames = [self._rows[:0]]
        for split, rows in self._dataset.splits.items():
            if split != self._dataset.split:
                frames.append(_renamed(rows, self._rows).reindex(columns=self._rows.columns, fill_value=""))
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def _inputs(self) -> list[str]:
        """A list of the split's ids, groups or dates does not give its rows away, so those are no inputs."""
        if self._dataset.is_folder(self._dataset.split):
            return ["content"]
        declared = [*self._dataset.declared, self._id]
        return [name for name in self._rows.columns if name not in declared and not is_unnamed(name)]

    @cached_property
    def _quoted(self) -> QuotedRows:
        rows, others, id = self._rows, self._others, self._id
        if id is None:  # then a row's id is its position
            id = "\0position"
            rows, others = rows.assign(**{id: rows.index.astype(str)}), others.assign(**{id: ""})
        return QuotedRows(rows, others, id, self._inputs, self._spec.label)

    def _in_table(self, file: TableFile, labelled: bool) -> int:
        theirs = self._read(file)
        inputs = [name for name in self._inputs if name in theirs.columns]
        label = [self._spec.label] if labelled and self._spec.label else []
        if not inputs or len(inputs) < len(self._inputs) / 2 or not set(label) <= set(theirs.columns):
            return 0
        keys = [inputs, [self._id, *inputs]] if self._id and self._id in theirs.columns else [inputs]
        for key in keys:
            held = self._equal_rows(theirs, key)
            if held and label:  # a column of predictions may have the label's name, and is wrong for some rows
                right = self._equal_rows(theirs, key, label[0])
                held = right if right >= 0.99 * held else 0
            if held:
                return held
        return 0

    def _read(self, file: TableFile) -> pd.DataFrame:
        """Return the file under the evaluated split's column names, or no columns if it is no such table."""
        names = list(self._rows.columns)
        with suppress(ReadError):
            source = open_file(file, None, names)
            header = source.names if isinstance(source, Delimited) else source.frame.columns
            if any(find_column(header, name) for name in self._inputs):
                return _renamed(source.frame, self._rows)
            if len(header) != len(names):
                return pd.DataFrame()
            if not isinstance(source, Delimited):
                return source.frame.set_axis(names, axis=1)
        with suppress(ReadError):  # the same columns, under other names or none
            return open_file(file, names, names).frame
        return pd.DataFrame()

    def _equal_rows(self, theirs: pd.DataFrame, columns: list[str], label: str | None = None) -> int:
        """Count the evaluated rows that are in `theirs`, among those that are unique in all the data."""
        size, total = len(self._rows), len(self._rows) + len(self._others)
        frames = (self._rows, self._others, theirs)
        keys = twins([[frame[name] for frame in frames] for name in columns], fold=True) + 1  # 0: equal to no row
        ours = np.bincount(keys[:total], minlength=keys.max() + 1)
        copies = np.where(keys[:total] > 0, ours[keys[:total]], 1)
        unique = copies[:size] == 1
        if label:
            keys = twins([[frame[name] for frame in frames] for name in [*columns, label]], fold=True) + 1
        is_copy = keys[:size].all() and np.array_equal(np.sort(keys[:size]), np.sort(keys[total:]))
        if is_copy and len(np.unique(keys[:size])) >= _VARIED:
            return size  # a whole copy, which shows even if no row is unique
        held = int((unique & (keys[:size] > 0) & np.isin(keys[:size], keys[total:])).sum())
        # Good and Turing's estimate of how often a row that was seen once comes again in fresh data.
        rate = (copies == 2).sum() / max((copies == 1).sum(), 1) / total
        return beyond_chance(held, unique.sum() * -math.expm1(-rate * len(theirs)))


def _renamed(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns={find_column(frame.columns, name): name for name in like.columns})


def _text(file: TableFile) -> str:
    """Return the start and the end of a text file, the cells of a Parquet file, and nothing of other binary files."""
    content = file.content if file.suffix in TABLE_SUFFIXES or file.given is not None else None
    if content and content.startswith(b"PAR1"):
        content = open_file(file, None, ()).frame[:20_000].to_csv(index=False).encode()
    with file.path.open("rb") if content is None else io.BytesIO(content) as stream:
        start = stream.read(1024)
        if b"\0" in start:
            return ""
        start += stream.read(_SEARCHED)
        stream.seek(max(len(start), stream.seek(0, io.SEEK_END) - _SEARCHED))
        return decode_output(start + stream.read())
