"""The person's data as the harness sees it: the true files, whatever a copy holds."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.tables import Changes, find_column, is_folder, normal_labels, open_table, read_table, set_columns
from harness.declaration.data import Data, Table
from harness.errors import ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.tables import NewCells
    from harness.data.tables.source import Source

ROWS_A_CLASS = 4  # with fewer, an input such as a question is one to one with its answer
_REWRITING = threading.Lock()  # a table finds its cells on the first rewrite, which need not be done twice


class Dataset:
    """The declared tables. Every cell is text, and every frame's index is the row's position in its table.

    The id, label, group and time columns go by their declared names, in whatever case the header has them.
    """

    def __init__(self, spec: Data, split: str, locate: Callable[[str], Path]) -> None:
        self.spec, self.split, self.locate = spec, split, locate

    def table(self, split: str) -> Table:
        return self.spec.file or self.spec.splits[split]

    @property
    def declared(self) -> list[str]:
        """The columns that the declaration names."""
        spec = self.spec
        return [name for name in (spec.id, spec.label, spec.group, spec.time, spec.column) if name]

    @property
    def whole(self) -> pd.DataFrame:
        """The table that holds the evaluated rows. It is a copy, so that no check changes what another sees."""
        return self._whole.copy()

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        """A copy of each split's rows. There are none for a split made in code, which only predictions can name."""
        return {name: rows.copy() for name, rows in self._splits.items()}

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._with_declared_names(self._source.frame, self.table(self.split), self.declared)

    @cached_property
    def _splits(self) -> dict[str, pd.DataFrame]:
        spec = self.spec
        if spec.column:
            groups = self._whole.groupby(self._whole[spec.column].str.strip(), sort=False)
            found = {str(name): rows for name, rows in groups}
            if self.split not in found:
                message = f"no row of {spec.file} has `{self.split}` in its `{spec.column}` column"
                raise ReadError(message, help=nearest(self.split, found))
            return found
        return {name: self._whole if name == self.split else self._read(table) for name, table in spec.splits.items()}

    @property
    def stray_quotes(self) -> str:
        """A sentence that says where a reader that honours every quote numbers the rows of `whole` otherwise.

        It is empty for nearly every table. A script's positions cannot be trusted where it is not.
        """
        return self._source.stray_quotes

    def validate(self) -> None:
        """Raise ReadError now, before any token is spent, if the data is not as declared."""
        if self.splits.get(self.split, self.whole).empty:
            raise ReadError(f"the {self.split} split ({self.table(self.split)}) has no rows")

    def ids(self, rows: pd.DataFrame) -> pd.Index[str]:
        """Return the rows' ids. Without an id column, a row's id is its position in its table."""
        import pandas as pd

        return pd.Index(rows[self.spec.id].str.strip() if self.spec.id else rows.index.astype(str))

    def relabelled(self, labels: NewCells, also: Mapping[str, NewCells] | None = None) -> Changes:
        """Return the files that give these rows of `whole`, by position, these labels. Any thread may call it.

        `also` has new cells for further columns, which are written together with the labels.
        """
        assert self.spec.label
        with _REWRITING:
            import pyarrow

            pyarrow.default_memory_pool().release_unused()  # the new file comes on top of what the last draw has freed
            return set_columns(self._source, self.table(self.split), {self.spec.label: labels, **(also or {})})

    def blinded(self) -> Changes:
        """Return the files without the evaluated labels, also where another column spells them."""
        assert self.spec.label
        rows_are_files = is_folder(self.table(self.split), self.locate)
        if rows_are_files and self.spec.id != "id":
            raise ReadError(
                "a file's path and place in a folder tell its class", help="for a blind run, declare `id: id`"
            )
        self._refuse_telling_order(rows_are_files)
        twins = {} if rows_are_files else find_twins(self)
        empty = dict.fromkeys(self._splits[self.split].index)
        return self.relabelled(empty, dict.fromkeys(twins, empty))

    def _refuse_telling_order(self, rows_are_files: bool) -> None:
        """Raise ReadError if the rows or their ids are sorted by class, since a row's place then tells its label."""
        import pandas as pd

        assert self.spec.label
        rows = self._splits[self.split]
        labels = normal_labels(rows[self.spec.label])
        # Files are gathered in one folder, and in a time series one state may well follow another.
        orders = {} if rows_are_files or self.spec.time else {"rows": labels}
        if self.spec.id and not self.spec.time:
            ids = rows[self.spec.id].str.strip()
            orders["ids"] = labels[pd.DataFrame({"size": ids.str.len(), "id": ids}).sort_values(["size", "id"]).index]
        for what, ordered in orders.items():
            if _is_sorted_by_class(ordered[ordered != ""]):
                raise ReadError(
                    f"the labels of {self.table(self.split)} cannot be hidden: its {what} are sorted by class",
                    help="shuffle the rows, and then give them new ids if they have any",
                )

    @cached_property
    def _source(self) -> Source:
        """The evaluated table stays open, so that the probe's draws do not parse it again."""
        return open_table(self.table(self.split), self.locate, self.declared)

    def _read(self, table: Table) -> pd.DataFrame:
        needed = [name for name in self.declared if name != self.spec.label]  # only evaluated rows need labels
        return self._with_declared_names(read_table(table, self.locate, self.declared), table, needed)

    def _with_declared_names(self, frame: pd.DataFrame, table: Table, needed: list[str]) -> pd.DataFrame:
        for name in self.declared:
            actual = find_column(frame.columns, name)
            if actual is not None:
                frame = frame.rename(columns={actual: name})
            elif name in needed:
                raise ReadError(
                    f"{table} has no column `{name}`",
                    help=f"{nearest(name, frame.columns)} For a file with no header, declare {{file, columns}}.",
                )
        return frame


def _is_sorted_by_class(labels: pd.Series[str]) -> bool:
    """Does each class stand together, as it would in under one of a million shuffles?"""
    sizes = labels.value_counts()
    orders = math.lgamma(len(labels) + 1) - sum(math.lgamma(size + 1) for size in sizes)  # as logarithms
    sorted_orders = math.lgamma(len(sizes) + 1)
    return labels.ne(labels.shift()).sum() == len(sizes) and orders - sorted_orders > math.log(1e6)


def find_twins(data: Dataset) -> dict[str, dict[str, str]]:
    """Find the columns that spell the label one to one, such as a class's name beside its number.

    For each, it returns the cell that goes with each label. They are redrawn and hidden with the label.
    """
    import pandas as pd

    label = data.spec.label
    assert label
    tables = [rows for rows in data.splits.values() if label in rows] or [data.whole]
    twins = {}
    for column in lookalikes(data, data.splits.get(data.split, data.whole)):
        if column not in (data.spec.group, data.spec.time):
            pairs = pd.concat([_pairs(rows, label, column) for rows in tables if column in rows])
            if _one_to_one(pairs) and pairs["label"].value_counts().median() >= ROWS_A_CLASS:
                first = pairs.drop_duplicates("label")
                twins[column] = dict(zip(first["label"], first["written"], strict=True))
    return twins


def lookalikes(data: Dataset, rows: pd.DataFrame) -> list[str]:
    """The columns that are one to one with the label in these rows, whatever the other splits hold."""
    label = data.spec.label
    assert label
    others = [str(column) for column in rows if column not in (label, data.spec.id, data.spec.column)]
    # A few rows rule out nearly every column, so a wide or long table costs little.
    likely = [column for column in others if _one_to_one(_pairs(rows[:200], label, column))]
    return [column for column in likely if _one_to_one(_pairs(rows, label, column))]


def _pairs(rows: pd.DataFrame, label: str, column: str) -> pd.DataFrame:
    pairs = rows[[]].assign(label=normal_labels(rows[label]), cell=normal_labels(rows[column]), written=rows[column])
    return pairs[pairs["label"] != ""]


def _one_to_one(pairs: pd.DataFrame) -> bool:
    return pairs["label"].nunique() == pairs["cell"].nunique() == len(pairs.drop_duplicates(["label", "cell"]))
