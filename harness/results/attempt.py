"""What a check is given: one command's results, beside the data that the person pinned."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from harness.claims import LeftOut, Unread
from harness.data.predictions import is_score
from harness.errors import Blocked, Skipped
from harness.recorder.tape import Tally
from harness.results.result import Result

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from harness.data.dataset import Dataset
    from harness.data.tables import Changes
    from harness.declaration.experiment import Experiment
    from harness.plugins.marks import Moment, ScorerPlugin
    from harness.recorder.confirm import Confirmation
    from harness.recorder.graph import Trace
    from harness.records.attempt_record import AttemptRecord
    from harness.records.key import Key
    from harness.records.receipt import Evidence, Metric
    from harness.results.rows import Rows
    from harness.results.samples import SampleFiles
    from harness.scoring import Scorer
    from harness.workspace.process import Outcome


@dataclass(frozen=True, eq=False)
class Results(Mapping["Key", Result]):
    """The results that could be read, by key. Looking at them raises Blocked if the command did not finish."""

    source: Rows  # the declared predictions and data
    rows: Rows  # those, or the recorded ones if all these results rest on one set
    samples: SampleFiles
    entries: Mapping[Key, Result | Unread] = field(default_factory=dict)
    groups: Sequence[tuple[Rows, Sequence[Key]]] = ()  # the keys that rest on the same rows
    scorers: Mapping[str, ScorerPlugin] = field(default_factory=dict)
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)  # by metric: the claims in no row of its table
    trace: Trace | None = None
    confirmations: Sequence[Confirmation] = ()  # of all the output's numbers, results or not
    calls: Tally = field(default_factory=Tally)  # to a model's API

    def __getitem__(self, key: str) -> Result:
        return self._read[key]  # type: ignore[index]  # a Key is its text

    def __iter__(self) -> Iterator[Key]:
        return iter(self._read)

    def __len__(self) -> int:
        return len(self._read)

    @cached_property
    def _read(self) -> dict[Key, Result]:
        self.source.require_command()
        return {key: entry for key, entry in self.entries.items() if isinstance(entry, Result)}

    @property
    def unread(self) -> dict[Key, Unread]:
        """Why each of the others could not be read."""
        self.source.require_command()
        return {key: entry for key, entry in self.entries.items() if isinstance(entry, Unread)}

    @property
    def counted(self) -> dict[Key, Metric]:
        """The results that have an n. With `printed-n` off, a missing n is 0."""
        waived = self.source.experiment.checks.get("printed-n") is False
        return {key: result.as_metric() for key, result in self.items() if result.n or waived}

    @property
    def metrics(self) -> dict[Key, Metric]:
        counted = self.counted
        lacking = [key for key in self.entries if key not in counted]
        if lacking:
            raise Blocked(f"no value and n could be read for {', '.join(lacking)}")
        return counted

    @cached_property
    def parts(self) -> list[Results]:
        """These results, narrowed to each group that rests on the same rows."""
        self.source.require_command()
        return [
            replace(self, rows=rows, entries={key: self.entries[key] for key in keys}, groups=[(rows, keys)])
            for rows, keys in self.groups
        ]

    def scorer(self, key: str) -> Scorer | None:
        """How a result or a declared metric is computed, if that is known."""
        from harness.scoring import find_scorer, scorer_for

        experiment, result = self.source.experiment, self.entries[self._keys[key]] if key in self._keys else None
        if isinstance(result, Result) and result.is_statistic:
            return None
        found = scorer_for(experiment, key if key in experiment.metrics else self._keys[key].metric, self.scorers)
        # The trace shows which metric a network's `loss` is.
        node = result.node if isinstance(result, Result) and result.scored else None
        return found or (find_scorer(node.name, {}) if node and node.network else None)

    @cached_property
    def _keys(self) -> dict[str, Key]:
        return {key: key for key in self.entries}

    def with_evidence(self, earned: Iterable[Evidence]) -> Results:
        entries = dict(self.entries)
        for each in earned:
            key = self._keys.get(each.key)
            result = entries[key] if key else None
            if key and isinstance(result, Result):
                words = tuple(dict.fromkeys([*result.evidence, each.word]))
                entries[key] = replace(result, evidence=words, exact=result.exact if each.exact is None else each.exact)
        return replace(self, entries=entries)

    def save(self, path: Path, redact: Callable[[str], str]) -> None:
        """Write what was resolved, so that a person can see it also for an attempt that failed."""
        saved = {
            key: {"unread": entry.message}
            if isinstance(entry, Unread)
            else entry.as_metric().model_dump(exclude_defaults=True)
            | {"claim": entry.where, "confirmed_at": entry.node and entry.node.site.place}
            for key, entry in self.entries.items()
        }
        path.write_text(redact(json.dumps(saved, indent=1)))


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
    def reruns(
        self, changes: Sequence[Changes], seconds: float | None, replay: bool, startup: str = "", free: bool = False
    ) -> list[Attempt]:
        """With `free`, a replay pays for no call to a model, even where the probe may."""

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

    @property
    def calls(self) -> Tally:
        """What the command asked of a model's API. `calls.requests` is 0 if nothing was recorded."""
        return self.results.calls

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

        With `replay`, a recorded script gets this attempt's split, random states and model replies again.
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
