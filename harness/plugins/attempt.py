"""What a check is given: one command's results, beside the data that the person pinned."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from harness.data.dataset import Dataset
from harness.data.predictions import Coverage, is_predicted, is_score, read_predictions
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, ReadError, Skipped
from harness.plugins.registry import Moment, ScorerPlugin
from harness.records.observation import Observation, Unread, exact_digits
from harness.records.receipt import Metric
from harness.workspace.pins import PinReport
from harness.workspace.process import Outcome

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.tables import Changes
    from harness.scoring import Scorer


class Bench(Protocol):
    """Runs further commands for a check."""

    @property
    def seconds_left(self) -> float: ...

    def rerun(self, attempt: Attempt, changes: Changes, seconds: float | None) -> Attempt: ...

    def shell(self, command: str) -> Outcome: ...


@dataclass(eq=False)
class Attempt:
    """Asking for something that this attempt lacks skips the check, so a check never has to test for holes."""

    experiment: Experiment
    folder: Path  # where the command ran; at a step, the agent's workspace
    when: Moment = "attempt"
    command: str = ""
    summary: str = ""
    touched: list[str] = field(default_factory=list)  # the files that the patch adds, changes or removes
    outcome: Outcome | None = None
    produced: dict[str, Path] = field(default_factory=dict)  # declared outputs, saved where no command reaches them
    missing: list[str] = field(default_factory=list)  # declared outputs that were not written
    pins: PinReport = field(default_factory=PinReport)
    secrets: list[str] = field(default_factory=list)  # names of the secret variables that `env` hands over
    dataset: Dataset | None = None
    scorers: Mapping[str, ScorerPlugin] = field(default_factory=dict)
    bench: Bench | None = None
    _evidence: dict[str, list[str]] = field(default_factory=dict, init=False)
    _exact: dict[str, float] = field(default_factory=dict, init=False)

    @property
    def output(self) -> str:
        """Both streams, line by line as they came."""
        if self.outcome is None:
            raise Blocked("no command has run")
        return self.outcome.text

    @property
    def finished(self) -> bool:
        """Did the command run to its end and leave every declared output?"""
        if self.outcome is None or self.missing or self.outcome.stopped:
            return False
        return self.outcome.code == 0 or self.experiment.checks.get("command") is False

    @property
    def metrics(self) -> dict[str, Metric]:
        """Every declared metric, each with its value and n."""
        readable = self.readable_metrics
        if lacking := [name for name in self.experiment.metrics if name not in readable]:
            raise Blocked(f"no value and n could be read for {', '.join(lacking)}")
        return readable

    @property
    def readable_metrics(self) -> dict[str, Metric]:
        """Those that could be read. An n is 0 only where it is missing and `printed-n` is off."""
        waived = self.experiment.checks.get("printed-n") is False
        return {
            name: Metric(
                value=self._exact.get(name, observation.value),
                n=observation.n or 0,
                digits=observation.digits,
                n_from=observation.n_from if observation.n else "nowhere",
                evidence=self._evidence.get(name, [])[:],
            )
            for name, observation in self.observations.items()
            if isinstance(observation, Observation) and (observation.n or waived)
        }

    @cached_property
    def observations(self) -> dict[str, Observation | Unread]:
        """Each declared metric as it was printed, or why it could not be read."""
        self._needs_command()
        return {name: self._read(name) for name in self.experiment.metrics}

    @property
    def data(self) -> Dataset:
        if self.dataset is None:
            raise Skipped("declare `data` and `split`")
        return self.dataset

    @property
    def splits(self) -> dict[str, pd.DataFrame]:
        """The pinned splits. Ids, labels and groups are text; other columns are numbers where they can be."""
        spec = self.data.spec
        text = {spec.id, spec.label, spec.group}
        return {name: _typed(rows, lambda column: column not in text) for name, rows in self.text_splits.items()}

    @property
    def predictions(self) -> pd.DataFrame:
        """In the file's order. The id and `prediction` are text, and scores are numbers."""
        return _typed(self.text_predictions, is_score)

    @cached_property
    def text_splits(self) -> dict[str, pd.DataFrame]:
        """The splits with every cell as text, indexed by position in their table."""
        data = self.data
        if not data.spec.in_code:
            return data.splits
        if self.experiment.predictions is None:
            raise Skipped("declare `predictions`: for a split made in code, only their ids say which rows it has")
        ids = self.predicted_ids
        if ids is None and len(self.text_predictions) != len(data.whole):
            raise Blocked("the predictions have no ids")
        named = data.ids(data.whole).isin(data.ids(data.whole) if ids is None else ids)
        return {"rest" if data.split == "train" else "train": data.whole[~named], data.split: data.whole[named]}

    @cached_property
    def text_predictions(self) -> pd.DataFrame:
        if self.experiment.predictions is None:
            raise Skipped("declare `predictions`")
        self._needs_command()
        if isinstance(self._predictions, ReadError):
            raise Blocked("the predictions could not be read")
        return self._predictions

    @property
    def unreadable_predictions(self) -> ReadError | None:
        found = self._predictions if self.experiment.predictions and self.finished else None
        return found if isinstance(found, ReadError) else None

    @property
    def id_column(self) -> str:
        return (self.experiment.data.id if self.experiment.data else None) or "id"

    @property
    def predicted_ids(self) -> pd.Index[str] | None:
        frame = self.text_predictions
        import pandas as pd

        return pd.Index(frame[self.id_column]) if self.id_column in frame else None

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The evaluated rows in the split's order, as text: `id`, `label`, and `prediction` and scores as written.

        The index is each row's position in its table.
        """
        data = self.data
        if data.spec.label is None:
            raise Skipped("declare `data.label`")
        import pandas as pd

        predicted, rows = self.text_predictions, self.text_splits[data.split]
        ids, named = data.ids(rows), self.predicted_ids
        if rows.empty or len(predicted) != len(rows) or (named is not None and not Coverage.of(named, ids).exact):
            raise Blocked(f"the predictions do not cover the {data.split} split exactly once")
        if named is not None:
            predicted = predicted.iloc[named.get_indexer(ids)]
        columns = {name: predicted[name].array for name in predicted if is_predicted(str(name))}
        return pd.DataFrame({"id": ids.array, "label": rows[data.spec.label].array, **columns}, index=rows.index)

    def scorer(self, metric: str) -> Scorer | None:
        """How a declared metric is computed, if that is known."""
        from harness.scoring import find_scorer

        return find_scorer(self.experiment.metrics[metric].scorer or metric, self.scorers)

    def asked_for(self, check: str) -> bool:
        """Does the declaration name this check, rather than leave it to its defaults?"""
        return self.experiment.checks.get(check, False) is not False

    def vouch(self, metric: str, evidence: str, exact: float | None = None) -> None:
        """Add to a metric's evidence, and perhaps replace its printed value by the unrounded one."""
        if evidence not in self._evidence.setdefault(metric, []):
            self._evidence[metric].append(evidence)
        if exact is not None:
            self._exact[metric] = exact

    def rerun(self, changes: Changes | None = None, *, seconds: float | None = None) -> Attempt:
        """Run the same command in a clean copy, perhaps with some files changed.

        The copy takes the place of `folder`, so only a check with `when="last"` may do this. The new attempt's
        `data` is still the true data.
        """
        if self.bench is None or self.when != "last":
            raise RuntimeError('only a check with when="last" can rerun the command')
        return self.bench.rerun(self, changes or {}, seconds)

    def shell(self, command: str) -> Outcome:
        """Run another command in `folder`, confined as the attempt's was."""
        if self.bench is None:
            raise Blocked("no command has run")
        return self.bench.shell(command)

    @property
    def seconds_left(self) -> float:
        """Of the run's own limit."""
        return self.bench.seconds_left if self.bench else float("inf")

    def _needs_command(self) -> None:
        if not self.finished:
            raise Blocked("the command did not finish" if self.outcome else "no command has run")

    @cached_property
    def _predictions(self) -> pd.DataFrame | ReadError:
        assert self.experiment.predictions
        label = self.experiment.data.label if self.experiment.data else None
        try:
            return read_predictions(self.experiment.predictions, self.produced.__getitem__, self.id_column, label)
        except ReadError as error:
            return error

    def _read(self, name: str) -> Observation | Unread:
        if self.experiment.blind and (scorer := self.scorer(name)):
            return self._score_blind(name, scorer)
        options = self.experiment.metrics[name]
        observation = self._printed(name)
        if isinstance(observation, Observation):
            self.vouch(name, "printed")
            if options.n_from and observation.n is None:
                with suppress(Skipped):
                    return replace(observation, n=len(self.text_predictions), n_from="predictions")
        return observation

    def _printed(self, name: str) -> Observation | Unread:
        experiment = self.experiment
        options, split = experiment.metrics[name], experiment.evaluated if experiment.data else experiment.split
        if experiment.results and not options.pattern:
            from harness.observers.results import read_results

            theirs = experiment.predictions.paths if experiment.predictions else []
            files = {path: saved for path, saved in self.produced.items() if path not in theirs}
            return read_results(files or self.produced, name, options, split)
        from harness.observers.printed import read_printed

        return read_printed(self.output, name, options, split)

    def _score_blind(self, name: str, scorer: Scorer) -> Observation | Unread:
        from harness.scoring import Unscorable

        try:
            value = scorer.score(self.scored)
        except Blocked as blocked:
            return Unread(f"{name} could not be scored: {blocked.reason}")
        except Unscorable as error:
            return Unread(f"{name} could not be scored: {error}", help=f"correct {self.experiment.predictions}")
        self.vouch(name, "recomputed")
        self.vouch(name, "blind")
        return Observation(
            value, exact_digits(value) - 6, len(self.scored), "scored by the harness", n_from="predictions"
        )


def _typed(frame: pd.DataFrame, numeric: Callable[[str], bool]) -> pd.DataFrame:
    """A copy, so that no check can change what the next one sees."""
    import pandas as pd

    typed: Any = frame.reset_index(drop=True)
    for column in filter(numeric, frame.columns):
        with suppress(ValueError):
            typed[column] = pd.to_numeric(typed[column])
    result: pd.DataFrame = typed
    return result
