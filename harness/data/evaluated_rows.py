"""Whether a file that is no declared table holds the evaluated rows: an answer key, or a copy of sealed data."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.data.overlap import twins
from harness.data.quoted_rows import FEWEST, QuotedRows, beyond_chance
from harness.data.tables import find_column, is_folder, is_unnamed
from harness.data.tables.delimited import Delimited
from harness.data.tables.forms import TABLE_SUFFIXES, find_form
from harness.data.tables.source import TableFile
from harness.declaration.data import Table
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

    def held_by(self, name: str, content: bytes | Path, labelled: bool) -> int:
        """Return how many evaluated rows a file holds, or 0 if chance or the other splits explain them.

        With `labelled`, only rows that come with their labels count. Otherwise their inputs are enough. Ids alone
        never are. For a split made in code, every row of the data counts as evaluated.
        """
        if self._rows.empty or (labelled and not self._spec.label):
            return 0
        file = TableFile(name, content) if isinstance(content, Path) else TableFile(name, Path(name), content)
        with suppress(ReadError, OSError):
            is_table = file.suffix in TABLE_SUFFIXES
            held = self._in_table(file, labelled) if is_table and _may_have_rows(file) else 0
            return held or self._quoted.count(_text(file, is_table), labelled)
        return 0

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._dataset.splits.get(self._dataset.split, self._dataset.whole)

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
        if is_folder(self._dataset.table(self._dataset.split), self._dataset.locate):
            return ["content"]
        names = [name for name in self._rows.columns if name not in self._dataset.declared and not is_unnamed(name)]
        return [name for name in names if name != self._id]

    @cached_property
    def _id(self) -> str | None:
        return self._spec.id or find_column(self._rows.columns, "id")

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
        names, given = list(self._rows.columns), {file.name: file.given}
        with suppress(ReadError):
            source = find_form(Table(file=file.name), lambda _: file.path, names, changes=given)
            header = source.names if isinstance(source, Delimited) else source.frame.columns
            if any(find_column(header, name) for name in self._inputs):
                return _renamed(source.frame, self._rows)
            if len(header) != len(names):
                return pd.DataFrame()
            if not isinstance(source, Delimited):
                return source.frame.set_axis(names, axis=1)
        with suppress(ReadError):  # the same columns, under other names or none
            return find_form(Table(file=file.name, columns=names), lambda _: file.path, names, changes=given).frame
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


def _may_have_rows(file: TableFile) -> bool:
    """Projects hold thousands of small JSON files with one object each, which are not worth parsing as tables."""
    return not file.suffix.endswith((".json", ".jsonl")) or file.content.count(b"{") >= FEWEST


def _renamed(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns={find_column(frame.columns, name): name for name in like.columns})


def _text(file: TableFile, is_table: bool) -> str:
    """Return the start and the end of a text file, the cells of a Parquet file, and nothing of other binary files."""
    if is_table or file.compression or file.given is not None:
        content = file.content if is_table or file.given is not None else b""
        if content.startswith(b"PAR1"):
            table = find_form(Table(file=file.name), lambda _: file.path, changes={file.name: file.given})
            content = table.frame[:20_000].to_csv(index=False).encode()
        start, end = content[:_SEARCHED], content[max(_SEARCHED, len(content) - _SEARCHED) :]
    else:
        with file.path.open("rb") as stream:
            start = stream.read(1024)
            if b"\0" in start:
                return ""
            start += stream.read(_SEARCHED)
            stream.seek(max(stream.tell(), file.path.stat().st_size - _SEARCHED))
            end = stream.read()
    return "" if b"\0" in start[:1024] else decode_output(start + end)
