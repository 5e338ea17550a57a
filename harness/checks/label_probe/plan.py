"""What the probe can ask of an attempt: which results it looks at, and which of them share a set of runs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.checks.label_probe.draws import Codes, Design, Draws
from harness.checks.label_probe.inputs import held_out_rows, recorded_score
from harness.checks.lineage.faults import allowed_faults
from harness.data.dataset import Dataset
from harness.data.ids import among, as_objects
from harness.data.tables import find_column, is_unnamed
from harness.data.times import Steps, follows, time_columns, time_steps
from harness.declaration.metric_names import depends_on_labels
from harness.errors import Inconclusive, Skipped, Undecided
from harness.records.key import Key
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.results.sampled import scorer_of, with_sample_predictions
from harness.scoring import Scorer
from harness.scoring.columns import Columns
from harness.text import some


@dataclass(frozen=True, eq=False)
class Subject:
    """One part of the attempt, as far as the probe is concerned with it."""

    part: Attempt
    rows: pd.DataFrame  # those that it was scored on
    left_alone: Collection[Key] = ()  # results with a fault that the person has allowed
    untraced: Inconclusive | None = None  # why only its model's inputs can be probed

    @cached_property
    def results(self) -> dict[Key, Result]:
        return {key: found for key, found in self.part.results.items() if key not in self.left_alone}

    @cached_property
    def scorers(self) -> dict[Key, Scorer | None]:
        """The results that depend on these rows' labels. None is for one of which only the name says so."""
        if self.untraced:
            return {}
        group = self.part.data.spec.group
        counts = (None, len(self.rows), self.rows[group].nunique() if group else None)
        about_these_rows = [key for key, found in self.results.items() if found.n in counts]
        return {key: scorer_of(self.part, key) for key in about_these_rows if _depends_on_labels(self.part, key)}

    @cached_property
    def scored(self) -> pd.DataFrame | None:
        return self.predictions_of(self.part) if self.part.rows.has_predictions else None

    @property
    def makes_predictions(self) -> bool:
        return self.scored is not None and not self.part.rows.pinned

    @cached_property
    def fitted(self) -> Sequence[int]:
        """The positions of the rows that its models were fitted on, as far as the recorder knows them."""
        if self.untraced:
            _, fitted = held_out_rows(self.part) or ((), None)
            return [] if fitted is None else fitted.tolist()
        distinct = {each.scored.fitted for each in self.results.values() if each.scored and each.scored.fitted}
        return [position for fitted in distinct for position in fitted]

    @property
    def is_recorded(self) -> bool:
        return bool((self.makes_predictions or self.untraced) and recorded_score(self.part))

    @property
    def has_folds(self) -> bool:
        return self.scored is not None and "fold" in self.scored and self.scored["fold"].nunique() > 1

    def predictions_of(self, part: Attempt) -> pd.DataFrame:
        """Return `part.scored` without a `score` that no metric reads, which often says whether a row is right."""
        scored, scorers = part.scored, map(self.part.results.scorer, self.part.experiment.metrics)
        if "prediction" in scored and all(scorer and scorer.family.reads == "classes" for scorer in scorers):
            return scored[[name for name in scored if not str(name).startswith("score")]]
        return scored

    def could_earn(self, key: Key) -> bool:
        """Would `probed` be true of this result, if it followed the labels and its predictions held?"""
        scorer, part = self.scorers[key], self.part
        evidence = self.results[key].evidence
        if scorer is None or part.rows.pinned:
            return False
        if "aggregated" in evidence:
            return self.scored is not None
        if self.scored is None:
            return not scorer.tentative
        return "recomputed" in evidence or part.experiment.checks.get("recompute") is False


@dataclass(frozen=True, eq=False)
class Plan:
    """The subjects that one set of runs serves, and the rows whose labels it redraws."""

    attempt: Attempt
    rows: pd.DataFrame
    subjects: list[Subject]

    @property
    def could_earn(self) -> bool:
        folds_unknown = self.design.every_row and self.design.folds is None
        return not folds_unknown and any(each.could_earn(key) for each in self.subjects for key in each.scorers)

    @property
    def has_predictions(self) -> bool:
        return any(subject.scored is not None for subject in self.subjects)

    @property
    def is_recorded(self) -> bool:
        return all(subject.is_recorded for subject in self.subjects)

    @cached_property
    def in_time(self) -> Draws | None:
        """Draws for a forecast: by the declared time, or else by a date or the file's order that the split keeps."""
        if self.design.steps is not None:
            return self.draws
        whole = self.attempt.data.whole
        orders = [*(steps for _, steps in time_columns(whole, self.attempt.data.spec.label)), np.arange(len(whole))]
        steps = next((steps[self.rows.index] for steps in orders if self._keeps_to(steps)), None)
        if steps is None:
            return None
        ranks = np.where(steps < 0, -1, np.searchsorted(np.unique(steps[steps >= 0]), steps))
        return replace(self.draws, design=replace(self.design, steps=ranks))

    def _keeps_to(self, steps: Steps) -> bool:
        """Do the evaluated rows follow the others, or does each fold lie in one piece?"""
        own, folds = steps[self.rows.index], self.design.folds
        if folds is not None:
            ordered = folds[np.argsort(own, kind="stable")]
            return int((ordered[1:] != ordered[:-1]).sum()) < 2 * len(set(folds))
        return not self.attempt.data.spec.in_code or follows(own, steps[self._fitted])

    @cached_property
    def _fitted(self) -> Codes:
        """The positions of the training rows in a split made in code. Where they are not known, all other rows."""
        if all(subject.fitted for subject in self.subjects):
            return np.unique(np.concatenate([np.asarray(subject.fitted) for subject in self.subjects]))
        return np.delete(np.arange(len(self.attempt.data.whole)), self.rows.index)

    @cached_property
    def duplicates(self) -> pd.Series[Any]:
        """For each row that the script dropped and that repeats an evaluated one, which that is among `rows`.

        It gets the same new label, so that the script drops it again.
        """
        data = self.attempt.data
        whole = data.whole if data.spec.in_code and self.is_recorded else self.rows
        used = [*self.rows.index, *(self._fitted if self.design.folds is None and whole is not self.rows else ())]
        dropped = whole.index.difference(used)
        if dropped.empty:
            return pd.Series([], dtype=int)
        groups = whole.groupby(content_columns(data, whole), sort=False).ngroup()
        places = pd.Series(np.arange(len(self.rows)), groups[self.rows.index].to_numpy())
        found = places[~places.index.duplicated()].reindex(groups[dropped]).set_axis(dropped)
        return found.dropna().astype(int)

    def positions(self, subject: Subject) -> Codes:
        return np.asarray(self.rows.index.get_indexer(subject.rows.index))

    @cached_property
    def draws(self) -> Draws:
        scorers = [scorer for subject in self.subjects for scorer in subject.scorers.values() if scorer]
        return Draws(Columns.of(self._scored), scorers, self.design, only_seen=bool(self.attempt.data.twins))

    @cached_property
    def design(self) -> Design:
        data, rows = self.attempt.data, self.rows
        spec = data.spec
        every_row = spec.in_code and (data.whole[spec.label].drop(rows.index).str.strip() == "").all()
        steps = time_steps(rows[spec.time]) if spec.time and not every_row else None
        named_folds = steps is None and self.subjects[0].has_folds
        ranks = any(s and s.family.reads == "rankings" for each in self.subjects for s in each.scorers.values())
        return Design(
            steps=steps,
            horizon=spec.horizon,
            folds=as_objects(self._scored["fold"]) if named_folds else None,
            every_row=bool(every_row),
            queries=as_objects(rows[spec.group]) if spec.group and ranks else None,
            subgroups=[self.positions(subject) for subject in self.subjects],
            untouched=self._uncertain_rows(),
        )

    @property
    def _scored(self) -> pd.DataFrame:
        """Each row's label, and its prediction from the first subject that has one."""
        frames = [subject.scored for subject in self.subjects if subject.scored is not None]
        scored = pd.concat(frames, join="inner") if frames else self.rows[[]]
        scored = scored[~scored.index.duplicated()].reindex(self.rows.index, fill_value="")
        return scored.assign(label=self.rows[self.attempt.data.spec.label])

    def _uncertain_rows(self) -> list[int]:
        """Return the rows that the recorder could not tell from an identical one, which may be a training row."""
        scored = [each.scored for subject in self.subjects for each in subject.results.values() if each.scored]
        ids = pd.Index([uncertain for rows in scored for uncertain in rows.uncertain], dtype=str)
        return [] if ids.empty else list(np.flatnonzero(among(self.attempt.data.ids(self.rows), ids)))


def make_plans(attempt: Attempt) -> tuple[list[Plan], list[Undecided]]:
    """Return the plans, and the reason for each part that none of them serves. With no plan, raise that reason.

    There is one plan, unless a split made in code gave the parts different rows. Then one part's evaluated rows may
    be another's training rows, and they cannot be redrawn together.
    """
    plans, left_out = dict[object, Plan](), dict[str, Undecided]()
    allowed = allowed_faults(attempt)
    for part in map(with_sample_predictions, attempt.parts):
        if not (part.rows.has_predictions or any(_depends_on_labels(part, key) for key in part.results)):
            continue
        try:
            if allowed and allowed.issuperset(part.results):
                raise Skipped("`lineage` has found a fault in it, which is allowed")
            subject = _subject(part, allowed)
            if not (subject.scorers or subject.makes_predictions or subject.untraced):
                continue
            rows = _redrawn_rows(attempt, subject)
        except Undecided as why:
            left_out[some(part.results, 3)] = why
            continue
        key = rows.index.to_numpy().tobytes(), subject.has_folds
        plans.setdefault(key, Plan(attempt, rows, [])).subjects.append(subject)
    if not plans:
        nothing = Skipped("no metric is known to depend on the labels", declare="declare a `scorer`, or `predictions`")
        raise next(iter(left_out.values()), nothing)
    reasons = [type(why)(f"{keys} was left out: {why.reason}", help=why.help) for keys, why in left_out.items()]
    return list(plans.values()), reasons


def _subject(part: Attempt, allowed: Collection[Key]) -> Subject:
    try:
        return Subject(part, part.rows.splits[part.data.split], allowed)
    except Inconclusive as why:
        found = held_out_rows(part)
        if found is None:
            raise
        return Subject(part, part.data.whole.iloc[found[0]], allowed, why)


def content_columns(data: Dataset, whole: pd.DataFrame) -> list[str]:
    """Return the columns in which one row repeats another, which are all but those that number the rows."""
    return [name for name in whole.columns if name != data.spec.id and not is_unnamed(name)]


def _depends_on_labels(part: Attempt, key: Key) -> bool:
    scorer = scorer_of(part, key)
    if scorer is None:
        return depends_on_labels(key.metric)
    # With no predictions, a correlation or a kappa is as likely to be between two other columns.
    return scorer.reads_labels and not (scorer.tentative and scorer.family.low == -1 and not part.rows.has_predictions)


def _redrawn_rows(attempt: Attempt, subject: Subject) -> pd.DataFrame:
    """Return the subject's rows or, if it is a subgroup, all those that were evaluated with it."""
    data = attempt.data
    columns = {find_column(data.whole.columns, dimension) for dimension in subject.part.rows.by} - {None}
    if columns & {data.spec.label, *data.twins}:
        raise Skipped("its rows are chosen by their label, so other labels would make it another subgroup")
    return attempt.rows.splits[data.split] if columns else subject.rows
