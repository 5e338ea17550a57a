"""What a check is given: one command's results, beside the data that the person pinned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from harness.data.predictions import is_score
from harness.errors import Blocked, Skipped

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from harness.data.dataset import Dataset
    from harness.data.tables import Changes
    from harness.declaration.experiment import Experiment
    from harness.plugins.marks import Moment
    from harness.records.attempt_record import AttemptRecord
    from harness.records.key import Key
    from harness.records.receipt import Evidence, Metric
    from harness.results.result import Results
    from harness.results.rows import Rows
    from harness.workspace.process import Outcome


class Workspace(Protocol):
    """The files that an attempt left, and further commands on them."""

    @property
    def jobs(self) -> int: ...
    @property
    def seconds_left(self) -> float: ...
    @property
    def folder(self) -> Path: ...
    @property
    def announce(self) -> Callable[[str], None]: ...
    def shell(self, command: str) -> Outcome: ...
    def reruns(self, changes: Sequence[Changes], seconds: float | None, replay: bool) -> list[Attempt]: ...
    def for_check(self) -> AbstractContextManager[Workspace]: ...


@dataclass(frozen=True, eq=False)
class Attempt:
    """Each check gets its own, with its own `splits`, `predictions`, `scored` and `folder`.

    Asking for something that the attempt lacks skips the check, so a check never has to test for holes.
    """

    experiment: Experiment
    results: Results
    workspace: Workspace
    when: Moment = "attempt"
    earlier: tuple[Attempt, ...] = ()  # the run's earlier attempts and trials
    seeds: tuple[Attempt, ...] = ()  # with several seeds, the same submission's attempt for each

    @property
    def record(self) -> AttemptRecord:
        """All that was submitted, and what the command did."""
        return self.rows.record

    @property
    def command(self) -> str:
        return self.record.submission.command

    @property
    def summary(self) -> str:
        return self.record.submission.summary

    @property
    def touched(self) -> list[str]:
        """The files that the patch adds, changes or removes."""
        return list(self.record.touched)

    @property
    def output(self) -> str:
        """Both streams, line by line as they came."""
        if self.record.outcome is None:
            raise Blocked("no command has run")
        return self.record.output

    @property
    def metrics(self) -> dict[Key, Metric]:
        """Every result, each with its value and n."""
        return self.results.metrics

    @cached_property
    def parts(self) -> list[Attempt]:
        """This attempt, narrowed to each group of results that rest on the same rows, such as one model's."""
        return [replace(self, results=part) for part in self.results.parts]

    def part(self, key: str) -> Attempt:
        """The part that holds a result."""
        return self._parts_by_key[key]

    @cached_property
    def _parts_by_key(self) -> dict[str, Attempt]:
        return {key: part for part in self.parts for key in part.results.entries}

    def with_evidence(self, earned: Sequence[Evidence]) -> Attempt:
        return replace(self, results=self.results.with_evidence(earned)) if earned else self

    @property
    def rows(self) -> Rows:
        """The data and the predictions with every cell as text. All checks share these frames."""
        return self.results.rows

    @property
    def data(self) -> Dataset:
        return self.rows.data

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        """The pinned splits. Ids, labels and groups are text; other columns are numbers where they can be."""
        text = {self.data.spec.id, self.data.spec.label, self.data.spec.group}
        return {name: _typed(rows, lambda column: column not in text) for name, rows in self.rows.splits.items()}

    @property
    def predictions(self) -> pd.DataFrame:
        """In the file's order. The id and `prediction` are text, and scores are numbers."""
        return _typed(self.rows.predictions, is_score)

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The evaluated rows in the split's order, as text: `id`, `label`, and `prediction` and scores as written.

        It has `fold` and `group` where there are such. The index is each row's position in its table.
        """
        if self.data.spec.label is None:
            raise Skipped("declare `data.label`")
        return self.rows.aligned.copy()

    @property
    def folder(self) -> Path:
        """The files as the command left them; at a step, as the agent has them."""
        return self.workspace.folder

    def shell(self, command: str) -> Outcome:
        """Run another command in `folder`, confined as the attempt's was."""
        return self.workspace.shell(command)

    def rerun(self, changes: Changes | None = None, *, seconds: float | None = None, replay: bool = False) -> Attempt:
        """Run the same command in a clean copy, perhaps with some files changed. Its `data` is still the true data.

        With `replay`, a recorded script gets this attempt's split and random states again.
        """
        if self.when != "last":
            raise RuntimeError('only a check with when="last" can rerun the command')
        (again,) = self.workspace.reruns([changes or {}], seconds, replay)
        return replace(again, when="last")


def _typed(frame: pd.DataFrame, numeric: Callable[[str], bool]) -> pd.DataFrame:
    """A copy with these columns as numbers, where they can be."""
    import pandas as pd

    typed: Any = frame.reset_index(drop=True).copy()
    for column in filter(numeric, frame.columns):
        with suppress(ValueError):
            typed[column] = pd.to_numeric(typed[column])
    result: pd.DataFrame = typed
    return result
