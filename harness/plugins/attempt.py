"""What a check is given: one command's results, beside the data that the person pinned."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from harness.data.predictions import is_score
from harness.errors import Blocked, ReadError, Skipped, Undecided
from harness.observers.observed import Observations, Observed
from harness.records.observation import Evidence, Observation
from harness.records.receipt import Metric

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from harness.data.dataset import Dataset
    from harness.data.tables import Changes
    from harness.declaration.experiment import Experiment
    from harness.declaration.metric import MetricOptions
    from harness.plugins.marks import Moment
    from harness.records.attempt_record import AttemptRecord
    from harness.records.key import Key
    from harness.scoring import Scorer
    from harness.workspace.pins import PinReport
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
    """Each check gets its own, and every frame or folder in it is that check's own copy.

    Asking for something that the attempt lacks skips the check, so a check never has to test for holes.
    """

    experiment: Experiment
    observed: Observed
    workspace: Workspace
    when: Moment = "attempt"
    evidence: Mapping[str, tuple[Evidence, ...]] = field(default_factory=dict)  # from earlier verdicts, by key
    earlier: tuple[Attempt, ...] = ()  # the run's earlier attempts and trials
    siblings: tuple[Attempt, ...] = ()  # see `seeds`
    shares_rows_with: str | None = None  # the split that a stand-in was copied from
    vouched: list[Evidence] = field(default_factory=list)

    # What was declared, submitted and run

    @property
    def record(self) -> AttemptRecord:
        return self.observed.source.record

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
    def outcome(self) -> Outcome | None:
        return self.record.outcome

    @property
    def output(self) -> str:
        """Both streams, line by line as they came."""
        if self.outcome is None:
            raise Blocked("no command has run")
        return self.outcome.text

    @property
    def finished(self) -> bool:
        """Did the command run to its end and leave every declared output?"""
        return self.observed.source.finished

    @property
    def produced(self) -> dict[str, Path]:
        return dict(self.record.outputs)

    @property
    def missing(self) -> list[str]:
        return list(self.record.missing)

    @property
    def pins(self) -> PinReport:
        return deepcopy(self.record.pins)

    @property
    def secrets(self) -> list[str]:
        return list(self.record.secrets)

    @property
    def seeds(self) -> list[Attempt]:
        """The same submission's attempt for each seed. The run's result is their mean."""
        return [replace(sibling) for sibling in self.siblings] or [self]

    def asked_for(self, check: str) -> bool:
        """Does the declaration name this check, rather than leave it to its defaults?"""
        return self.experiment.checks.get(check, False) is not False

    # Its results

    @cached_property
    def observations(self) -> Observations:
        """Each result as it was reported, or why it could not be read."""
        return dict(self.observed.observations)

    @property
    def readings(self) -> Observations:
        """The name under which `observations` was first released."""
        return self.observations

    @property
    def metrics(self) -> dict[str, Metric]:
        """Every result, each with its value and n."""
        readable = self.readable_metrics
        if lacking := [key for key in self.observations if key not in readable]:
            raise Blocked(f"no value and n could be read for {', '.join(lacking)}")
        return readable

    @property
    def readable_metrics(self) -> dict[str, Metric]:
        """The results that could be read. An n is 0 only where it is missing and `printed-n` is off."""
        waived = self.experiment.checks.get("printed-n") is False
        found = {key: each for key, each in self.observations.items() if isinstance(each, Observation)}
        return {key: self._metric(key, each) for key, each in found.items() if each.n or waived}

    def options(self, key: str) -> MetricOptions:
        """What is declared for a result's metric."""
        return self.experiment.metrics[self._metric_name(key)]

    def scorer(self, key: str) -> Scorer | None:
        """How a result is computed, if that is known."""
        return self.observed.scorer(self._metric_name(key))

    @cached_property
    def parts(self) -> list[Attempt]:
        """This attempt, narrowed to each group of results that rest on the same rows, such as one model's."""
        return [replace(self, observed=part) for part in self.observed.parts]

    def part(self, key: str) -> Attempt:
        return self.parts[self.observed.part_of[key]]

    @property
    def by(self) -> dict[str, str]:
        """Of a part, the values of its dimensions."""
        return dict(self.observed.by or {})

    # Its rows

    @property
    def dataset(self) -> Dataset | None:
        return self.observed.source.dataset

    @property
    def data(self) -> Dataset:
        return self.observed.source.data

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        """The pinned splits. Ids, labels and groups are text; other columns are numbers where they can be."""
        text = {self.data.spec.id, self.data.spec.label, self.data.spec.group}
        return {name: _typed(rows, lambda column: column not in text) for name, rows in self.text_splits.items()}

    @property
    def predictions(self) -> pd.DataFrame:
        """In the file's order. The id and `prediction` are text, and scores are numbers."""
        return _typed(self.text_predictions, is_score)

    @cached_property
    def text_splits(self) -> dict[str, pd.DataFrame]:
        """The splits with every cell as text, indexed by position in their table."""
        return {name: rows.copy() for name, rows in self.observed.rows.splits.items()}

    @cached_property
    def text_predictions(self) -> pd.DataFrame:
        return self.observed.rows.predictions.copy()

    @property
    def has_predictions(self) -> bool:
        """Are there any for these results, declared or recorded? They may still be unreadable."""
        try:
            return self.observed.rows.predictions is not None
        except Undecided as why:
            return isinstance(why, Blocked)

    @property
    def pinned_predictions(self) -> bool:
        """Were the predictions there before the command ran?"""
        declared = self.experiment.predictions
        return declared is not None and any(
            name in self.record.given for name in self.observed.source.files(*declared.paths)
        )

    @property
    def unreadable_predictions(self) -> ReadError | None:
        found = self.observed.source.predictions_file if self.experiment.predictions and self.finished else None
        return found if isinstance(found, ReadError) else None

    @property
    def id_column(self) -> str:
        return self.observed.source.id_column

    @property
    def predicted_ids(self) -> pd.Index[str] | None:
        return self.observed.rows.predicted_ids

    @cached_property
    def aligned(self) -> pd.DataFrame:
        """As `scored`, but without `label` where none is declared."""
        return self.observed.rows.aligned.copy()

    @property
    def scored(self) -> pd.DataFrame:
        """The evaluated rows in the split's order, as text: `id`, `label`, and `prediction` and scores as written.

        It has `fold` and `group` where there are such. The index is each row's position in its table.
        """
        if self.data.spec.label is None:
            raise Skipped("declare `data.label`")
        return self.aligned

    # Further commands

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
        return self.reruns([changes or {}], seconds=seconds, replay=replay)[0]

    def reruns(
        self, changes: Sequence[Changes], *, seconds: float | None = None, replay: bool = False
    ) -> list[Attempt]:
        """As `rerun`, for each of the changes, `jobs` at a time. `seconds` is for all of them together."""
        if self.when != "last":
            raise RuntimeError('only a check with when="last" can rerun the command')
        return [replace(again, when="last") for again in self.workspace.reruns(changes, seconds, replay)]

    @property
    def jobs(self) -> int:
        return self.workspace.jobs

    @property
    def seconds_left(self) -> float:
        """Seconds left before the run's time limit."""
        return self.workspace.seconds_left

    def announce(self, text: str) -> None:
        """Tell the person something now, such as how long more runs will take."""
        self.workspace.announce(text)

    # New values from this one

    def replacing(
        self, *, predictions: pd.DataFrame | None = None, observations: Observations | None = None
    ) -> Attempt:
        """The same attempt, as if it had produced these."""
        source = self.observed.source if predictions is None else replace(self.observed.source, given=predictions)
        given = self.observed.given if observations is None else observations
        return replace(self, observed=replace(self.observed, source=source, given=given))

    def with_evidence(self, evidence: Sequence[Evidence]) -> Attempt:
        found = dict(self.evidence)
        for each in evidence:
            found[each.key] = (*found.get(each.key, ()), each)
        return replace(self, evidence=found)

    def vouch(self, metric: str, evidence: str, exact: float | None = None) -> None:
        """Add to this check's verdict what `yield Evidence(...)` would."""
        self.vouched.append(Evidence(metric, evidence, exact))

    @contextmanager
    def for_check(self, when: Moment) -> Iterator[Attempt]:
        """An attempt whose declaration, frames and folder no other check sees."""
        with self.workspace.for_check() as workspace:
            experiment = self.experiment.model_copy(deep=True)
            yield replace(self, experiment=experiment, workspace=workspace, when=when, vouched=[])

    def _metric_name(self, key: str) -> str:
        if key in self.experiment.metrics:
            return key
        return getattr(key, "metric", None) or next(own.metric for own in self.observations if own == key)

    def _metric(self, key: Key, observation: Observation) -> Metric:
        earned = self.evidence.get(key, ())
        return Metric(
            value=next((each.exact for each in reversed(earned) if each.exact is not None), observation.value),
            n=observation.n or 0,
            digits=observation.digits,
            n_from=observation.n_from if observation.n else "nowhere",
            evidence=list(dict.fromkeys([*observation.evidence, *(each.word for each in earned)])),
            by=key.by,
        )


def _typed(frame: pd.DataFrame, numeric: Callable[[str], bool]) -> pd.DataFrame:
    """A copy with these columns as numbers, where they can be."""
    import pandas as pd

    typed: Any = frame.reset_index(drop=True)
    for column in filter(numeric, frame.columns):
        with suppress(ValueError):
            typed[column] = pd.to_numeric(typed[column])
    result: pd.DataFrame = typed
    return result
