"""The same command, in copies where only the evaluated labels differ."""

from __future__ import annotations

import math
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from harness.errors import Blocked, Inconclusive, Objection, ReadError, Skipped
from harness.plugins.registry import check
from harness.records.observation import Observation
from harness.text import count, one_line, some

if TYPE_CHECKING:
    import pandas as pd

    from harness.checks.label_probe.decision import Run
    from harness.data.tables import Changes
    from harness.plugins.attempt import Attempt
    from harness.scoring.columns import Texts

MORE_TIME = "raise `checks: {label-probe: {seconds: ...}}`, or move slow work into a `prepare` stage"


@check("label-probe", when="last")
def label_probe(attempt: Attempt, seconds: Annotated[float, Field(gt=0)] = 300) -> Generator[Objection, None, str]:
    """Redraw the evaluated labels: the score must follow them, and the predictions must not.

    seconds: the time for all of the probe's runs together.
    """
    rows = _evaluated_rows(attempt)
    observations = {
        name: observation for name, observation in attempt.observations.items() if isinstance(observation, Observation)
    }
    about_these_rows = [name for name, observation in observations.items() if observation.n in (None, len(rows))]
    scorers = {name: scorer for name in about_these_rows if (scorer := attempt.scorer(name))}
    if not scorers and attempt.experiment.predictions is None:
        raise Skipped("no metric is known to depend on the labels; declare a `scorer`, or `predictions`")
    from harness.checks.label_probe.decision import Probe

    runner = _Runner(attempt, rows, list(scorers), seconds)
    true = runner.seen(attempt, rows[attempt.data.spec.label].to_numpy(object))
    verdict = Probe(true, scorers, runner.evaluate, attempt.data.split).decide()
    if verdict.stuck and not verdict.dependent and (twin := runner.twin_that_is_read(true)):
        raise Inconclusive(
            f"the score follows the column `{twin}`, which says the same as the label; declare that as `data.label`",
            help=f"score against `{attempt.data.spec.label}`",
        )
    yield from verdict.findings
    for name in verdict.probed:
        attempt.vouch(name, "probed")
    if verdict.doubt and not verdict.failed:
        raise verdict.doubt
    return verdict.note


def _evaluated_rows(attempt: Attempt) -> pd.DataFrame:
    data = attempt.data
    if data.spec.label is None:
        raise Skipped("declare `data.label`")
    if attempt.experiment.blind:
        raise Skipped("the labels are in no copy, so there is nothing to redraw")
    if attempt.secrets and not attempt.asked_for("label-probe"):
        raise Skipped(
            f"the command is given {some(attempt.secrets)}, so more runs may cost money; "
            "declare `checks: {label-probe: true}` to allow them"
        )
    rows = attempt.text_splits[data.split]
    if data.spec.in_code and len(rows) == len(data.whole):
        raise Skipped("every row is predicted, as in cross-validation, so the model may train on the redrawn labels")
    return rows


class _Runner:
    """Runs the command within the probe's time, and raises Inconclusive for a run that cannot be judged."""

    def __init__(self, attempt: Attempt, rows: pd.DataFrame, metrics: list[str], seconds: float) -> None:
        from harness.data.tables import is_folder

        assert attempt.outcome
        self.attempt, self.rows, self.metrics = attempt, rows, metrics
        declared = map(attempt.scorer, attempt.experiment.metrics)
        self.only_classes = all(scorer and scorer.family.reads == "classes" for scorer in declared)
        self.each, self.made = attempt.outcome.seconds, 0
        self.budget = min(seconds, 0.9 * attempt.seconds_left)  # the run must have time left to end in
        self.deadline = time.monotonic() + self.budget
        if 3 * self.each > self.budget:
            reason = f"three runs of {self.each:.3g} s do not fit its time budget of {self.budget:.3g} s"
            raise Skipped(f"{reason}; {MORE_TIME}", help="make the command quicker")
        data = attempt.data
        if (
            attempt.experiment.predictions
            and attempt.predicted_ids is None
            and is_folder(data.table(data.split), data.locate)
        ):
            reason = "another label moves a file, and the predictions have no ids to follow it by"
            raise Inconclusive(reason, help="write each file's name as its `id`")

    def evaluate(self, labels: Texts) -> Run:
        try:
            changes = self.attempt.data.relabelled(dict(zip(self.rows.index, labels, strict=True)))
        except ReadError as error:
            raise Inconclusive(f"the labels could not be rewritten: {error.message}") from None
        again = self._rerun(changes)
        self._follow_files(again, changes)
        return self.seen(again, labels)

    def seen(self, attempt: Attempt, labels: Texts) -> Run:
        from harness.checks.label_probe.decision import Run
        from harness.scoring.columns import Columns

        columns, order = Columns(labels), None
        if attempt.experiment.predictions:
            try:
                same_rows = attempt.scored.index.equals(self.rows.index)
            except Blocked:
                if attempt is self.attempt:
                    raise
                same_rows = False
            if not same_rows:
                raise Inconclusive(
                    "other rows were predicted once the labels were redrawn, as with a stratified or unseeded split",
                    help="choose the rows with a seed and without their labels, or save the split in a `prepare` stage",
                )
            scored = attempt.scored
            if "prediction" in scored and self.only_classes:
                scored = scored[["label", "prediction"]]  # a `score` that no metric reads often says if a row is right
            columns = Columns.of(scored).with_labels(labels)
            order = None if attempt.predicted_ids is None else list(attempt.predicted_ids)
        return Run({name: self._observation(attempt, name) for name in self.metrics}, columns, order)

    def twin_that_is_read(self, true: Run) -> str | None:
        """A column that says the same as the label, such as its name beside its number, and that the score follows."""
        from harness.data.tables import set_column

        data, classes = self.attempt.data, len(true.columns.classes)
        for name in () if true.columns.free_text else self.rows.columns.drop([data.spec.label]):
            cells = self.rows[name]
            if cells.nunique() == classes == len(set(zip(cells, true.columns.labels, strict=True))):
                shuffled = dict(zip(cells.index, cells.sample(frac=1, random_state=0), strict=True))
                try:
                    again = self._rerun(set_column(data.table(data.split), data.locate, name, shuffled))
                    run = self.seen(again, true.columns.label)
                except (Inconclusive, ReadError):
                    continue
                followed = any(
                    run.observations[metric].value != true.observations[metric].value for metric in self.metrics
                )
                if followed and run.columns.predicts_as(true.columns):
                    return str(name)
        return None

    def _follow_files(self, again: Attempt, changes: Changes) -> None:
        """In class folders, a file with another label has another path. Its prediction gets the old one back."""
        data = self.attempt.data
        if again.experiment.predictions and (folder := data.table(data.split).file):
            root, prefix = data.locate(folder), f"{folder.rstrip('/')}/"
            moved = {new: old for new, old in changes.items() if isinstance(old, Path)}
            paths = {new.removeprefix(prefix): old.relative_to(root).as_posix() for new, old in moved.items()}
            with suppress(Blocked):
                if paths and (ids := again.predicted_ids) is not None:
                    again.text_predictions[again.id_column] = [paths.get(new, new) for new in ids]

    def _rerun(self, changes: Changes) -> Attempt:
        left = self.deadline - time.monotonic()
        again = self.attempt.rerun(changes, seconds=left) if left > self.each else None
        if again is None or (not again.finished and time.monotonic() >= self.deadline):
            reason = f"its time budget of {self.budget:.3g} s ran out after {count(self.made, 'run')}"
            raise Inconclusive(f"{reason}; {MORE_TIME}", help="seed the command, and make it quicker")
        self.made += 1
        if not again.finished:
            assert again.outcome
            last = one_line(again.output.strip().rpartition("\n")[2])
            ended = again.outcome.stopped or (f"exited with {again.outcome.code}" if again.outcome.code else "")
            raise Inconclusive(
                f"with the labels redrawn, the command {ended or f'did not write {some(again.missing)}'}"
                + (f": {last}" if last else ""),
                help="let it run on any labels of the same classes",
            )
        return again

    def _observation(self, attempt: Attempt, name: str) -> Observation:
        observation, first = attempt.observations[name], self.attempt.observations[name]
        if not isinstance(observation, Observation) or not math.isfinite(observation.value):
            raise Inconclusive(f"with the labels redrawn, {name} could not be read", help="print it on every run")
        assert isinstance(first, Observation)
        if observation.n != first.n:
            reason = f"with the labels redrawn, {name} rested on n={observation.n}, not {first.n}"
            raise Inconclusive(reason, help="score every row, whatever its label")
        return observation
