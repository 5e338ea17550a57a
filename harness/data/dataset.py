"""The person's data as the harness sees it: the true files, whatever a copy holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.tables import Changes, find_column, normal_label, normal_labels
from harness.declaration.data import Data, Table
from harness.errors import Inconclusive, ReadError
from harness.text import nearest

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.tables.reading import NewCells
    from harness.data.tables.source import Source

ROWS_A_CLASS = 4  # with fewer, an input such as a question is one to one with its answer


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

    @property
    def evaluated(self) -> pd.DataFrame:
        """A copy of the evaluated rows. Where the code makes the split, any row may be evaluated."""
        return self._splits.get(self.split, self._whole).copy()

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._read(self.split)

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
        return {name: self._whole if name == self.split else self._read(name) for name in spec.splits}

    @property
    def stray_quotes(self) -> str:
        """A sentence that says where a reader that honours every quote numbers the rows of `whole` otherwise.

        It is empty for nearly every table. A script's positions cannot be trusted where it is not.
        """
        return self._source.stray_quotes

    def validate(self) -> None:
        """Raise ReadError now, before any token is spent, if the data is not as declared."""
        if self.evaluated.empty:
            raise ReadError(f"the {self.split} split ({self.table(self.split)}) has no rows")

    def ids(self, rows: pd.DataFrame) -> pd.Index[str]:
        """Return the rows' ids. Without an id column, a row's id is its position in its table."""
        import pandas as pd

        return pd.Index(rows[self.spec.id].str.strip() if self.spec.id else rows.index.astype(str))

    def is_folder(self, split: str) -> bool:
        """Return whether each row of a split is a file."""
        from harness.data.tables.reading import is_folder

        return is_folder(self.table(split), self.locate)

    @cached_property
    def labels(self) -> frozenset[str]:
        """The labels of every split, since a small one may lack classes that a model rightly knows."""
        return frozenset(normal_label(cell) for rows in self._labelled for cell in rows[self.spec.label].unique())

    @property
    def _labelled(self) -> list[pd.DataFrame]:
        return [rows for rows in self._splits.values() or [self._whole] if self.spec.label in rows]

    @cached_property
    def twins(self) -> dict[str, dict[str, str]]:
        """The columns that spell the label one to one, as a class's name does its number, with each label's cell."""
        import pandas as pd

        twins = {}
        for column in self.lookalikes(self.evaluated):
            if column not in (self.spec.group, self.spec.time):
                pairs = pd.concat([self._pairs(rows, column) for rows in self._labelled if column in rows])
                if _one_to_one(pairs) and pairs["label"].value_counts().median() >= ROWS_A_CLASS:
                    first = pairs.drop_duplicates("label")
                    twins[column] = dict(zip(first["label"], first["written"], strict=True))
        return twins

    def lookalikes(self, rows: pd.DataFrame) -> list[str]:
        """Return the columns that are one to one with the label in these rows, whatever the other splits hold."""
        others = [name for name in rows.columns if name not in (self.spec.label, self.spec.id, self.spec.column)]
        # A few rows rule out nearly every column, so a wide or long table costs little.
        likely = [column for column in others if _one_to_one(self._pairs(rows[:200], column))]
        return [column for column in likely if _one_to_one(self._pairs(rows, column))]

    def _pairs(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        labels, cells = rows[self.spec.label], rows[column]
        pairs = rows[[]].assign(label=normal_labels(labels), cell=normal_labels(cells), written=cells)
        return pairs[pairs["label"] != ""]

    def relabelled(self, labels: pd.Series[str]) -> Changes:
        """Return the files that give these rows of `whole` these labels, also in the twins. Any thread may call it."""
        assert self.spec.label
        columns = {self.spec.label: labels}
        for column, cells in self.twins.items():
            columns[column] = normal_labels(labels).map(cells).dropna()
        try:
            return self._rewritten(columns)
        except ReadError as error:
            raise Inconclusive(f"the labels could not be rewritten: {error.message}") from None

    def blinded(self) -> Changes:
        """Return the files without the evaluated labels, also where a twin column spells them."""
        assert self.spec.label
        rows_are_files = self.is_folder(self.split)
        if rows_are_files and self.spec.id != "id":
            help = "for a blind run, declare `id: id`"
            raise ReadError("a file's path and place in a folder tell its class", help=help)
        self._refuse_telling_order(rows_are_files)
        hidden = [self.spec.label, *(() if rows_are_files else self.twins)]
        return self._rewritten(dict.fromkeys(hidden, dict.fromkeys(self.evaluated.index)))

    def _rewritten(self, columns: Mapping[str, NewCells]) -> Changes:
        from harness.data.tables.reading import set_columns

        return set_columns(self._source, self.table(self.split), columns)

    def _refuse_telling_order(self, rows_are_files: bool) -> None:
        """Raise ReadError if the rows or their ids are sorted by class, since a row's place then tells its label."""
        rows = self.evaluated
        labels = normal_labels(rows[self.spec.label])
        # Files are gathered in one folder, and in a time series one state may well follow another.
        orders = {} if rows_are_files or self.spec.time else {"rows": labels}
        if self.spec.id and not self.spec.time:
            ids = rows[self.spec.id].str.strip()
            orders["ids"] = labels[rows[[]].assign(size=ids.str.len(), id=ids).sort_values(["size", "id"]).index]
        for what, ordered in orders.items():
            if _is_sorted_by_class(ordered[ordered != ""]):
                raise ReadError(
                    f"the labels of {self.table(self.split)} cannot be hidden: its {what} are sorted by class",
                    help="shuffle the rows, and then give them new ids if they have any",
                )

    @cached_property
    def _source(self) -> Source:
        """The evaluated table stays open, so that the probe's draws do not parse it again."""
        return self.open(self.split)

    def open(self, split: str) -> Source:
        from harness.data.tables.reading import open_table

        return open_table(self.table(split), self.locate, self.declared)

    def _read(self, split: str) -> pd.DataFrame:
        frame = (self._source if split == self.split else self.open(split)).frame
        for name in self.declared:
            actual = find_column(frame.columns, name)
            if actual is not None:
                frame = frame.rename(columns={actual: name})
            elif split == self.split or name != self.spec.label:  # only evaluated rows need labels
                raise ReadError(
                    f"{self.table(split)} has no column `{name}`",
                    help=f"{nearest(name, frame.columns)} For a file with no header, declare {{file, columns}}.",
                )
        return frame


def _is_sorted_by_class(labels: pd.Series[str]) -> bool:
    """Does each class stand together, as it would in under one of a million shuffles?"""
    sizes = labels.value_counts()
    orders = math.lgamma(len(labels) + 1) - sum(math.lgamma(size + 1) for size in sizes)  # as logarithms
    sorted_orders = math.lgamma(len(sizes) + 1)
    return labels.ne(labels.shift()).sum() == len(sizes) and orders - sorted_orders > math.log(1e6)


def _one_to_one(pairs: pd.DataFrame) -> bool:
    return pairs["label"].nunique() == pairs["cell"].nunique() == len(pairs.drop_duplicates(["label", "cell"]))
