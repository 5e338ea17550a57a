"""Runs the command on redrawn labels within the probe's time, and reads each run for the decision."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.checks.label_probe.draws import Draw
from harness.checks.label_probe.inputs import inputs_of, recorded_score, retraced
from harness.checks.label_probe.part import PartRun, ProbedPart, Run, RunCache
from harness.checks.label_probe.plan import Plan, Subject
from harness.data.tables import Changes
from harness.errors import Blocked, Inconclusive, Skipped
from harness.recorder import snapshots
from harness.results.attempt import Attempt
from harness.results.resolve import with_predictions
from harness.results.sampled import with_sample_predictions
from harness.scoring.columns import Columns, TextArray
from harness.text import count, one_line, some

ALLOW_NETWORK = "if it needs the network, and more runs may be paid for, declare `checks: {label-probe: true}`"
QUICKER = "make the command quicker"
PRINT_IT = "print it on every run"
WORTH_JOBS = 10  # seconds


class Budget:
    """The time for all of the probe's runs together."""

    def __init__(self, attempt: Attempt, seconds: float) -> None:
        assert attempt.record.outcome
        self.attempt, self.declared, self.each, self.runs_made = attempt, seconds, attempt.record.outcome.seconds, 0
        self.each -= min(attempt.calls.waited, self.each)  # a replay does not wait for a model's service
        self.seconds = min(seconds, 0.9 * attempt.workspace.seconds_left)  # the run must have time left to end in
        self.told = 0  # runs that were announced and are still to come
        self.deadline = time.monotonic() + self.seconds

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def time_for(self, runs: int) -> float:
        return math.ceil(runs / self.attempt.workspace.jobs) * self.each

    def announce(self, runs: int) -> None:
        """Tell the person of the runs that an honest evaluation takes. Raises Skipped if they do not fit."""
        if self.time_for(runs) > self.seconds:
            what = f"{count(runs, 'run')} of {_duration(self.each)} {'does' if runs == 1 else 'do'}"
            reason = f"{what} not fit its time budget of {_duration(self.seconds)}"
            raise Skipped(reason, help=QUICKER, declare=self._advice(runs))
        self._tell(runs, "")
        self.told = runs

    def about_to_make(self, runs: int, why: str) -> None:
        """Tell the person of those among these runs that go beyond what was announced."""
        if runs > self.told and self.left > self.each:
            self._tell(runs - self.told, why)
        self.told = max(0, self.told - runs)

    def _tell(self, runs: int, why: str) -> None:
        text = f"label-probe: {count(runs, 'more run')} of the command, about {_duration(self.time_for(runs))}"
        text += f", {why}" if why else ""
        if self.attempt.workspace.jobs == 1 and runs > 1 and self.time_for(runs) > WORTH_JOBS:
            text += " (`--jobs 2` makes two at a time)"
        self.attempt.workspace.announce(text)

    def spent(self, most: int) -> Inconclusive:
        reason = f"its time budget of {_duration(self.seconds)} ran out after {count(self.runs_made, 'run')}"
        return Inconclusive(reason, help=f"seed the command, and {QUICKER}", declare=self._advice(most))

    def _advice(self, runs: int) -> str:
        """Give the declaration under which so many runs would fit, with a margin for a slower one."""
        needed = math.ceil(1.5 * max(self.time_for(runs), min(self.seconds, self.declared)))
        keys = [f"`checks: {{label-probe: {{seconds: {needed}}}}}`"] if needed > self.declared else []
        lacking = needed / 0.9 - self.attempt.workspace.seconds_left
        if lacking > 0:
            keys.append(f"`limits: {{seconds: {math.ceil(self.attempt.experiment.limits.seconds + lacking)}}}`")
        return f"to let it run, declare {' and '.join(keys)}, or move slow work into a `prepare` stage"


class Command:
    """The runs of one plan. Each is read for every subject as soon as it ends, so that no attempt is kept in memory."""

    def __init__(self, plan: Plan, budget: Budget, most: int) -> None:
        self.plan, self.attempt, self.budget = plan, plan.attempt, budget
        self.cache = RunCache(self._run, most, plan.attempt.workspace.jobs, budget.about_to_make)
        self.crashed = False  # in any run
        self.positions = {subject: plan.positions(subject) for subject in plan.subjects}
        labels = plan.draws.unchanged.labels
        self.true = {subject: _read(subject, subject.part, labels[rows]) for subject, rows in self.positions.items()}

    def part(self, subject: Subject) -> ProbedPart:
        data, true = self.attempt.data, self.true[subject]
        if true.columns.written and true.order is None and data.is_folder(data.split):
            reason = "another label moves a file, and the predictions have no ids to follow it by"
            raise Inconclusive(reason, help="write each file's name as its `id`")

        plan, rows, pinned = self.plan, self.positions[subject], subject.part.rows.pinned
        return ProbedPart(
            true, plan.draws, rows, self.cache, subject, pinned, lambda: plan.in_time, data.spec.label or ""
        )

    @property
    def lost_rows(self) -> bool:
        """Did a run crash, or score other rows?"""
        return any(isinstance(run, Inconclusive) for runs in self.cache.made.values() for run in runs.values())

    def control(self, subject: Subject, number: int) -> PartRun | Inconclusive:
        """Return a run under the true labels. A verdict rests on it, so it may outlast the probe's time."""
        draw = self.plan.draws.repeats(self.plan.draws.unchanged, number + 1)[number]
        if draw not in self.cache.made:
            self.budget.about_to_make(1, "as a control")
            self.cache.made[draw] = self._run([draw], in_budget=False)[0]
            self.cache.most += 1
        return self.cache.made[draw][subject]

    def _run(self, draws: list[Draw], in_budget: bool = True) -> list[Run]:
        """Run these draws at the same time. `in_budget` holds them to the probe's time."""
        budget, changes = self.budget, [self._changes(draw) for draw in draws]
        if in_budget and budget.left <= budget.each:
            raise budget.spent(self.cache.most)
        watched = draws[0].watched  # the runs that take snapshots are asked for together
        startup = "" if watched is None else snapshots.startup(self.plan.rows.index[watched])
        runs = self.attempt.workspace.reruns(changes, budget.left if in_budget else None, True, startup)
        if in_budget and budget.left <= 0 and not all(again.rows.finished for again in runs):
            raise budget.spent(self.cache.most)
        budget.runs_made += len(runs)
        moved = [{new: old for new, old in own.items() if isinstance(old, Path)} for own in changes]
        del changes  # each holds a whole table
        return [
            {subject: self._seen(subject, again, draw) for subject in self.plan.subjects}
            for draw, again in zip(draws, map(self._with_true_paths, runs, moved), strict=True)
        ]

    def _seen(self, subject: Subject, again: Attempt, draw: Draw) -> PartRun | Inconclusive:
        """Return the run, or why it cannot be judged for this subject."""
        key, labels = next(iter(subject.scorers or subject.results)), draw.labels[self.positions[subject]]
        try:
            self._require_finished(again)
            if key not in again.results:
                raise Inconclusive(f"{key} could not be read", help=PRINT_IT)
            part = with_sample_predictions(again.part(key))
            if part.rows.untraced:
                part = retraced(subject.part, part, pd.Series(labels, self.attempt.data.ids(subject.rows), object))
            run = _read(subject, part, labels)
        except Inconclusive as doubt:
            return doubt
        score = None if draw.watched is None else recorded_score(part)
        if score and score.prediction:
            run = replace(run, snapshots=snapshots.read_snapshots(again.record.recording, score.prediction.at))
        return run.sharing(self.true[subject])

    def _changes(self, draw: Draw) -> Changes:
        duplicates = self.plan.duplicates
        rows, drawn = self.plan.rows.index.append(duplicates.index), np.append(draw.labels, draw.labels[duplicates])
        return self.attempt.data.relabelled(pd.Series(drawn, rows, dtype=object))

    def _with_true_paths(self, again: Attempt, moved: dict[str, Path]) -> Attempt:
        """In class folders, a file with another label has another path. Its prediction gets the old one back."""
        data, rows = self.attempt.data, again.rows
        folder = data.table(data.split).file
        if not (folder and moved and again.experiment.predictions):
            return again
        root, prefix = data.locate(folder), f"{folder.rstrip('/')}/"
        paths = {new.removeprefix(prefix): old.relative_to(root).as_posix() for new, old in moved.items()}
        with suppress(Blocked):
            if rows.predicted_ids is not None:
                true_ids = {rows.id_column: [paths.get(new, new) for new in rows.predicted_ids]}
                return replace(again, results=with_predictions(again.results, rows.predictions.assign(**true_ids)))
        return again

    def _require_finished(self, again: Attempt) -> None:
        if again.calls.new:
            reason = f"the command made {count(again.calls.new, 'request')} that its tape cannot answer"
            help = "compare the replies with the labels in code"
            raise Inconclusive(f"{reason}, as a judge's are", help=help, declare=ALLOW_NETWORK)
        outcome = again.record.outcome
        if outcome and not again.rows.finished:
            self.crashed = True
            ended = f"exited with {outcome.code}" if outcome.code else f"did not write {some(again.record.missing)}"
            last = one_line(again.output.strip().rpartition("\n")[2])
            reason = f"the command {outcome.stopped or ended}" + (f": {last}" if last else "")
            alone = "if two runs of it cannot share the machine, use `--jobs 1`" if self.cache.at_once > 1 else ""
            raise Inconclusive(reason, help="let it run on any labels of the same classes", declare=alone)


def _read(subject: Subject, part: Attempt, labels: TextArray) -> PartRun:
    columns, order = Columns(labels), None
    if subject.scored is not None:
        try:
            scored = subject.predictions_of(part)
        except Skipped:
            scored = None
        if scored is None or not scored.index.equals(subject.rows.index):
            raise Inconclusive(
                "other rows were predicted, as with a stratified or unseeded split",
                help="choose the rows with a seed and without their labels, or save the split in a `prepare` stage",
            )
        columns = Columns.of(scored).with_labels(labels)
        order = part.rows.predicted_ids
    inputs = inputs_of(part, subject.rows) if subject.is_recorded else None
    for key in subject.scorers:
        result, n = part.results.get(key), subject.results[key].n
        if result is None or not math.isfinite(result.value):
            raise Inconclusive(f"{key} could not be read", help=PRINT_IT)
        if result.n != n:
            raise Inconclusive(f"{key} rested on n={result.n}, not {n}", help="score every row, whatever its label")
    return PartRun({key: part.results[key] for key in subject.scorers}, columns, order, inputs)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
