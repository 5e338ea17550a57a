"""The rows behind some results: their predictions, and how those line up with the pinned data."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.data.dataset import Dataset
from harness.data.predictions import Coverage, is_predicted, read_predictions
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, Inconclusive, ReadError, Skipped
from harness.records.attempt_record import AttemptRecord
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

    @property
    def finished(self) -> bool:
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
        if self.experiment.predictions is None and not self.experiment.record:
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
