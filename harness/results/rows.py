"""The rows behind some results: their predictions, how those line up with the data, and one model's or subgroup's."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from harness.data.dataset import Dataset
from harness.data.predictions import Coverage, is_predicted, read_predictions
from harness.data.tables import find_column, normal_label, normal_labels
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, Inconclusive, ReadError, Skipped, Undecided
from harness.records.attempt_record import AttemptRecord
from harness.records.key import Key
from harness.workspace.layout import Patterns

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd


@dataclass(frozen=True, eq=False)
class Rows:
    """Everything is read on first use, and then shared by all checks, so nothing here may be changed.

    Asking for what the record lacks raises Skipped or Blocked.
    """

    experiment: Experiment
    record: AttemptRecord
    dataset: Dataset | None = None
    given: pd.DataFrame | None = None  # predictions that take the place of the declared file's
    untraced: str = ""  # why a recorded script has none
    shares_rows_with: str | None = None  # the split that a stand-in was copied from
    by: Mapping[str, str] = field(default_factory=dict)  # of one model's or subgroup's rows: its dimensions' values

    @property
    def finished(self) -> bool:
        """Did the command run to its end and leave every declared output?"""
        outcome = self.record.outcome
        if outcome is None or self.record.missing or outcome.stopped:
            return False
        return outcome.code == 0 or self.experiment.checks.get("command") is False

    @property
    def data(self) -> Dataset:
        if self.dataset is None:
            raise Skipped("declare `data` and `split`")
        return self.dataset

    @property
    def id_column(self) -> str:
        return (self.experiment.data.id if self.experiment.data else None) or "id"

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """As text, in the order written."""
        if self.given is not None:
            return self.given
        if self.experiment.predictions is None:
            raise Inconclusive(self.untraced) if self.untraced else Skipped(self._why_no_predictions())
        self.require_command()
        if isinstance(self.predictions_file, ReadError):
            raise Blocked("the predictions could not be read")
        return self.predictions_file

    @property
    def has_predictions(self) -> bool:
        """Are there any, declared or recorded? They may still be unreadable."""
        try:
            return self.predictions is not None
        except Undecided as why:
            return isinstance(why, Blocked)

    @property
    def pinned(self) -> bool:
        """Were the predictions there before the command ran?"""
        declared = self.experiment.predictions
        return declared is not None and any(name in self.record.given for name in self.files(*declared.paths))

    @cached_property
    def predictions_file(self) -> pd.DataFrame | ReadError:
        experiment = self.experiment
        assert experiment.predictions
        label = experiment.data.label if experiment.data else None
        dimensions = [name for options in experiment.metrics.values() for name in options.by]
        try:
            files = self.files(*experiment.predictions.paths)
            return read_predictions(experiment.predictions, files, self.id_column, label, dimensions)
        except ReadError as error:
            return error

    @property
    def predicted_ids(self) -> pd.Index[str] | None:
        frame = self.predictions
        import pandas as pd

        return pd.Index(frame[self.id_column]) if self.id_column in frame else None

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        """With every cell as text, and indexed by position in their table."""
        data = self.data
        if not data.spec.in_code:
            return data.splits
        if self.experiment.predictions is None and self.given is None and not self.experiment.record:
            raise Skipped("declare `predictions`: for a split made in code, only their ids say which rows it has")
        ids, whole = self.predicted_ids, data.whole
        if ids is None and len(self.predictions) != len(whole):
            raise Blocked("the predictions have no ids")
        from harness.data.ids import among

        named = among(data.ids(whole), data.ids(whole) if ids is None else ids)
        return {"rest" if data.split == "train" else "train": whole[~named], data.split: whole[named]}

    @cached_property
    def aligned(self) -> pd.DataFrame:
        """The evaluated rows beside their predictions, with `label`, `fold` and `group` where there are such."""
        data = self.data
        predicted, rows = self.predictions, self.splits[data.split]
        import pandas as pd

        from harness.data.ids import positions

        ids, named = data.ids(rows), self.predicted_ids
        if rows.empty or len(predicted) != len(rows) or (named is not None and not Coverage.of(named, ids).exact):
            raise Blocked(f"the predictions do not cover the {data.split} split exactly once")
        if named is not None and not named.equals(ids):
            predicted = predicted.iloc[positions(ids, named)]
        label: dict[str, Any] = {"label": rows[data.spec.label].array} if data.spec.label else {}
        columns = {str(name): predicted[name].array for name in predicted if is_predicted(str(name)) or name == "fold"}
        group = {"group": rows[data.spec.group].array} if data.spec.group else {}
        return pd.DataFrame({"id": ids.array, **label, **columns, **group}, index=rows.index)

    def files(self, *declared: str | None) -> dict[str, Path]:
        """The saved outputs that these paths or globs matched."""
        paths = list(filter(None, declared))
        wanted = Patterns(map(posixpath.normpath, paths))
        others = set(self.experiment.outputs) - set(paths)
        return {n: p for n, p in self.record.outputs.items() if n in paths or (n in wanted and n not in others)}

    def require_command(self) -> None:
        if not self.finished:
            raise Blocked("the command did not finish" if self.record.outcome else "no command has run")

    def _why_no_predictions(self) -> str:
        if not self.experiment.record:
            return "declare `predictions`"
        if not self.experiment.data:
            return "declare `data`, so that the scored rows can be traced to it"
        return "no one set of scored rows could be traced to the data; declare `predictions`"


class NoRows(Rows):
    """What is behind a regression's or a test's numbers. The declared split and predictions are not about them."""

    @property
    def data(self) -> Dataset:
        raise Skipped("a statistic rests on its own model's rows")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        raise Skipped("a statistic makes no predictions")


class Slicer:
    """Cuts one set of rows by the values of some dimensions. Each frame is grouped once, for all the keys."""

    def __init__(self, whole: Rows) -> None:
        self.whole = whole
        self._groups: dict[tuple[int, tuple[str, ...]], tuple[pd.DataFrame, dict[Any, Any]]] = {}

    def slice(self, by: Mapping[str, str], explained: bool) -> Rows:
        """`explained`: the predictions are this key's own, so a dimension that is no column needs no cutting."""
        shared: dict[str, Any] = {each.name: getattr(self.whole, each.name) for each in fields(Rows)} | {"by": by}
        return _Slice(**shared, slicer=self, explained=explained) if by else self.whole

    def keys(self, metric: str) -> list[Key]:
        """Return every key of a metric that the columns of the predictions and the data give."""
        wanted = self.whole.experiment.metrics[metric].by
        values = [required or self._values(name) for name, required in wanted.items()]
        combined = [dict(zip(wanted, chosen, strict=True)) for chosen in product(*values)]
        are_required = not wanted or any(wanted.values())
        return [Key(metric, by) for by in combined if are_required or len(self.slice(by, False).predictions)]

    def matching(self, frame: pd.DataFrame, by: Mapping[str, str]) -> pd.DataFrame:
        """The rows with these values, in those dimensions that are columns of the frame."""
        columns = {find_column(frame.columns, name): value for name, value in by.items()}
        wanted = {column: normal_label(value) for column, value in columns.items() if column}
        key = id(frame), tuple(wanted)
        if not wanted:
            return frame
        if key not in self._groups:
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
        column = find_column(frame.columns, dimension)
        if column is None:
            raise Skipped(f"`{dimension}` is a column of neither the predictions nor the data")
        return list(frame[column].unique())


@dataclass(frozen=True, eq=False, kw_only=True)
class _Slice(Rows):
    slicer: Slicer
    explained: bool

    @cached_property
    def predictions(self) -> pd.DataFrame:
        frame = self.slicer.with_data_columns
        unknown = [name for name in self.by if not find_column(frame.columns, name)]
        if unknown and not self.explained:
            raise Skipped(f"the predictions have no column `{unknown[0]}` to tell the results apart")
        return self.slicer.matching(frame, self.by)[list(self.slicer.whole.predictions.columns)]

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        slicer, data = self.slicer, self.data
        subgroup = {name: value for name, value in self.by.items() if slicer.is_subgroup(name)}
        if data.spec.in_code and not subgroup:  # each model may have been scored on other rows
            return Rows(self.experiment, self.record, self.dataset, self.predictions).splits
        return slicer.whole.splits | {data.split: slicer.matching(slicer.evaluated, subgroup)}
