"""One declared number, and all those of an attempt."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.claims import Claim, LeftOut, Unread
from harness.errors import Blocked
from harness.records.receipt import Evidence, Metric

if TYPE_CHECKING:
    from pathlib import Path

    from harness.plugins.marks import ScorerPlugin
    from harness.recorder.confirm import Confirmation
    from harness.recorder.graph import Learn, Score, Trace
    from harness.recorder.scored_rows import ScoredRows
    from harness.records.key import Key
    from harness.results.rows import Rows
    from harness.results.samples import SampleFiles
    from harness.scoring import Scorer


@dataclass(frozen=True)
class Contradiction:
    """The trace shows that a claim's value is that of this score, and that its n, metric or model is not."""

    about: str  # "n", "metric" or "model"
    score: Score
    named: Learn | None = None  # the fit of the model that the claim names


@dataclass(frozen=True, eq=False)
class Result:
    key: Key
    value: float
    digits: int  # its decimal places as it was written
    n: int | None = None
    claim: Claim | None = None  # there is none in a blind run, which the harness scores itself
    n_from: str = "printed"
    evidence: tuple[str, ...] = ("printed",)
    exact: float | None = None  # the unrounded value, once a check has found it
    node: Score | None = None  # that confirms it
    contradiction: Contradiction | None = None
    scored: ScoredRows | None = None  # the node's rows in the declared data
    untraced: str = ""  # or why it has none

    @classmethod
    def claimed(cls, key: Key, claim: Claim) -> Result:
        return cls(key, claim.value, claim.digits, claim.n, claim)

    @property
    def where(self) -> str:
        return str(self.claim.place) if self.claim else "scored by the harness"

    def as_metric(self) -> Metric:
        """The result as a plugin and a receipt have it."""
        return Metric(
            value=self.value if self.exact is None else self.exact,
            n=self.n or 0,
            digits=self.digits,
            n_from=self.n_from if self.n else "nowhere",
            evidence=list(self.evidence),
            by=self.key.by,
        )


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
        from harness.scoring import scorer_for

        experiment = self.source.experiment
        return scorer_for(experiment, key if key in experiment.metrics else self._keys[key].metric, self.scorers)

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
