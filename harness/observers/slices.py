"""The rows behind one key of a `by` metric: one model's predictions, or one subgroup of the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from harness.data.tables import find_column, normal_label, normal_labels
from harness.errors import Skipped
from harness.observers.rows import Rows

if TYPE_CHECKING:
    import pandas as pd


class Slicer:
    """Cuts one set of rows by the values of some dimensions. Each frame is grouped once, for all the keys."""

    def __init__(self, whole: Rows) -> None:
        self.whole = whole
        self._groups: dict[tuple[int, tuple[str, ...]], tuple[pd.DataFrame, dict[Any, Any]]] = {}

    def slice(self, by: Mapping[str, str], explained: bool) -> Rows:
        """`explained`: the predictions are this key's own, so a dimension that is no column needs no cutting."""
        whole = self.whole
        return _Slice(whole.experiment, whole.record, whole.dataset, slicer=self, by=by, explained=explained)

    def combinations(self, wanted: Mapping[str, list[str] | None]) -> list[dict[str, str]]:
        """Every key that the columns of the predictions and the data give."""
        values = [required or self._values(name) for name, required in wanted.items()]
        combined = [dict(zip(wanted, chosen, strict=True)) for chosen in product(*values)]
        return [by for by in combined if not by or any(wanted.values()) or len(self.slice(by, False).predictions)]

    def matching(self, frame: pd.DataFrame, by: Mapping[str, str]) -> pd.DataFrame:
        """The rows with these values, in those dimensions that are columns of the frame."""
        wanted = {column: normal_label(v) for name, v in by.items() if (column := find_column(frame.columns, name))}
        if not wanted:
            return frame
        if (key := (id(frame), tuple(wanted))) not in self._groups:
            groups = frame.groupby([normal_labels(frame[column]).to_numpy() for column in wanted], sort=False).indices
            self._groups[key] = frame, {k if isinstance(k, tuple) else (k,): at for k, at in groups.items()}
        return frame.take(self._groups[key][1].get(tuple(wanted.values()), []))

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """The table that holds the evaluated rows."""
        return self.whole.dataset.whole if self.whole.dataset else None

    @cached_property
    def evaluated(self) -> pd.DataFrame:
        return self.whole.splits[self.whole.data.split]

    def is_subgroup(self, dimension: str) -> bool:
        return self.table is not None and find_column(self.table.columns, dimension) is not None

    @cached_property
    def with_data_columns(self) -> pd.DataFrame:
        """The predictions, each with its row's cell in every dimension that only the data has."""
        whole, frame = self.whole, self.whole.predictions
        declared = dict.fromkeys(name for options in whole.experiment.metrics.values() for name in options.by)
        names = [name for name in declared if self.is_subgroup(name) and not find_column(frame.columns, name)]
        if not names:
            return frame
        import pandas as pd

        rows, ids = self.evaluated, whole.predicted_ids
        cells = pd.DataFrame({name: rows[find_column(rows.columns, name)].array for name in names})
        if ids is None:  # then they are in the split's order, once for each value of their own dimensions
            found = cells.iloc[[position % max(1, len(cells)) for position in range(len(frame))]]
        else:
            cells.index = whole.data.ids(rows)
            found = cells[~cells.index.duplicated()].reindex(ids).fillna("")
        return frame.assign(**{name: found[name].array for name in names})

    def _values(self, dimension: str) -> list[str]:
        frame = self.with_data_columns
        if (column := find_column(frame.columns, dimension)) is None:
            raise Skipped(f"`{dimension}` is a column of neither the predictions nor the data")
        return list(frame[column].unique())


@dataclass(frozen=True, eq=False)
class _Slice(Rows):
    _: KW_ONLY
    slicer: Slicer
    by: Mapping[str, str]
    explained: bool

    @cached_property
    def predictions(self) -> pd.DataFrame:
        frame = self.slicer.with_data_columns
        if not self.explained and (unknown := [name for name in self.by if not find_column(frame.columns, name)]):
            raise Skipped(f"the predictions have no column `{unknown[0]}` to tell the results apart")
        return self.slicer.matching(frame, self.by)[list(self.slicer.whole.predictions.columns)]

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        slicer, data = self.slicer, self.data
        subgroup = {name: value for name, value in self.by.items() if slicer.is_subgroup(name)}
        if data.spec.in_code and not subgroup:  # each model may have been scored on other rows
            return Rows(self.experiment, self.record, self.dataset, self.predictions).splits
        return slicer.whole.splits | {data.split: slicer.matching(slicer.evaluated, subgroup)}
