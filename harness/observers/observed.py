"""The results that an attempt's record shows, from whichever observers the declaration calls for."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.errors import ReadError, Skipped, Undecided
from harness.observers.rows import Rows
from harness.records.key import Key
from harness.records.observation import Observation, Unread, exact_digits

if TYPE_CHECKING:
    from harness.observers.slices import Slicer
    from harness.plugins.marks import ScorerPlugin
    from harness.scoring import Scorer

Observations = dict[Key, Observation | Unread]


@dataclass(frozen=True, eq=False)
class Observed:
    """Everything is read on first use and then shared by all checks, so nothing that it holds may be changed."""

    source: Rows
    scorers: Mapping[str, ScorerPlugin] = field(default_factory=dict)
    given: Observations | None = None  # in place of those that the record shows
    by: Mapping[str, str] | None = None  # of a part: its dimensions' values

    def scorer(self, metric: str) -> Scorer | None:
        from harness.scoring import scorer_for

        return scorer_for(self.source.experiment, metric, self.scorers)

    @cached_property
    def reported(self) -> Observations:
        """What the output or the results files say, with the values that a table of results leaves out."""
        from harness.observers.reported import read_all

        experiment, source = self.source.experiment, self.source
        return {} if experiment.blind else read_all(experiment, source.record.output, source.files(experiment.results))

    @cached_property
    def observations(self) -> Observations:
        experiment, record = self.source.experiment, self.source.record
        self.source.require_command()
        if self.given is not None:
            return self.given
        if experiment.blind:
            return {key: found for metric in experiment.metrics for key, found in self._scored_blind(metric).items()}
        from harness.observers.reported import without_left_out

        found = without_left_out(self.reported)
        if experiment.record:
            from harness.observers.recorder import bind

            found = bind(found, experiment, record, self.source.dataset)
        return {key: self._counted(key, observation) for key, observation in found.items()}

    @cached_property
    def rows(self) -> Rows:
        """The declared predictions; or else the recorded ones, if all the results rest on one set."""
        if self.by is not None or not self.source.experiment.record or not self.source.finished:
            return self.source
        sources = {id(rows): rows for rows in map(self._rows_behind, self.observations.values())}
        return next(iter(sources.values())) if len(sources) == 1 else self.source

    @cached_property
    def parts(self) -> list[Observed]:
        """One for each group of results that rest on the same rows."""
        if self.by is not None:
            return [self]
        groups: dict[tuple[Rows, frozenset[tuple[str, str]]], Observations] = {}
        for key, found in self.observations.items():
            groups.setdefault((self._rows_behind(found), frozenset(key.by.items())), {})[key] = found
        parts = []
        for (rows, _), group in groups.items():
            by, own = next(iter(group)).by, rows is not self.source or len(groups) == 1
            parts.append(Observed(self._slicer(rows).slice(by, own) if by else rows, self.scorers, group, by))
        return parts

    @cached_property
    def part_of(self) -> dict[str, int]:
        """Where in `parts` each key is."""
        return {key: number for number, part in enumerate(self.parts) for key in part.observations}

    @cached_property
    def _recorded(self) -> dict[int | str, Rows]:
        return {}

    @cached_property
    def _slicers(self) -> dict[Rows, Slicer]:
        return {}

    def _rows_behind(self, found: Observation | Unread) -> Rows:
        source = self.source
        if isinstance(found, Unread) or source.experiment.predictions or source.given is not None:
            return source
        if found.rows is None and not found.untraced:
            return source
        key = found.untraced if found.rows is None else id(found.rows)
        return self._recorded.setdefault(key, replace(source, given=found.rows, untraced=found.untraced))

    def _slicer(self, rows: Rows) -> Slicer:
        slicer = self._slicers.get(rows)
        if slicer is None:
            from harness.observers.slices import Slicer

            slicer = self._slicers[rows] = Slicer(rows)
        return slicer

    def _counted(self, key: Key, found: Observation | Unread) -> Observation | Unread:
        """A value that came without an n gets that of its samples or, with `n_from`, of its predictions."""
        experiment = self.source.experiment
        if isinstance(found, Unread) or found.n is not None:
            return found
        with suppress(Undecided, ReadError):
            if experiment.metrics[key.metric].n_from:
                rows = self._slicer(self.source).slice(key.by, False) if key.by else self.source
                return replace(found, n=self._size(key.metric, rows), n_from="predictions")
            if experiment.samples:
                from harness.observers.samples import marks_of

                if marks := marks_of(self.source, key, found):
                    return replace(found, n=len(marks.by_id), n_from="samples")
        return found

    def _size(self, metric: str, rows: Rows) -> int:
        by_group = rows.experiment.metrics[metric].unit == "group"
        return int(rows.aligned["group"].nunique()) if by_group else len(rows.predictions)

    def _scored_blind(self, metric: str) -> Observations:
        """In a blind run the harness scores the predictions itself."""
        from harness.scoring import Unscorable

        experiment, scorer = self.source.experiment, self.scorer(metric)
        assert scorer, "a blind run is refused without its scorers"
        found: Observations = {}
        try:
            for by in self._slicer(self.source).combinations(experiment.metrics[metric].by):
                rows = self._slicer(self.source).slice(by, False) if by else self.source
                value = scorer.score(rows.aligned)
                found[Key(metric, by)] = Observation(
                    value,
                    exact_digits(value) - 6,
                    self._size(metric, rows),
                    "scored by the harness",
                    n_from="predictions",
                    evidence=("recomputed", "blind"),
                )
        except Skipped as why:
            return {Key(metric): Unread(f"{metric} could not be scored: {why.reason}")}
        except Unscorable as error:
            return {Key(metric): Unread(f"{metric} could not be scored: {error}", f"correct {experiment.predictions}")}
        return found
