"""The probe of a recorded script: one run shows whether redrawn labels change what its model is given.

Only the result's ancestors count: not a final fit after scoring, nor a column that a pipeline drops.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.checks.label_probe.part import Inputs, PartRun, PartVerdict, ProbedPart
from harness.checks.label_probe.values import Values
from harness.data.ids import positions
from harness.errors import Inconclusive
from harness.recorder.graph import Score, positions_in
from harness.recorder.journals import Ints
from harness.recorder.scored_rows import Untraced, data_file, rows_in, scored_again, scored_label, scored_rows
from harness.recorder.snapshots import lines_with_other_values
from harness.results.attempt import Attempt
from harness.results.resolve import with_entries
from harness.text import count

REPEATS = 2  # more of each kind of run: a script that falls into one of a few states by chance can imitate a leak
MOST_RUNS = 9 + 2 * REPEATS  # beyond the first: five for a forecast, one with one label, a control, and the line's two


@dataclass
class InputTest:
    part: ProbedPart
    values: Values
    verdict: PartVerdict

    def settles(self, first: Draw) -> bool:
        """Return whether the inputs decide. If not, the predictions must. `first` is the probe's first draw."""
        true = self.part.true.inputs
        if true is None:
            return False
        change = self.part.change(first)
        if change == "none":
            return self._values_follow([first])
        if change != "values" or (self.part.holds(first) and not true.all_read):
            return False
        timed = self.part.in_time()
        if timed:
            return self._forecast(first, timed)
        # Lags never reach a training row or their own, whatever orders the rows.
        return self._reaches_its_own_row_or_a_fit(first) and self._refuse(first, self.part.held(first))

    def _reaches_its_own_row_or_a_fit(self, first: Draw) -> bool:
        """Is a redrawn label in a training row's inputs, or in those of its own row? The second takes one more run."""
        true, run, held = self.part.true, self.part.seen[first], self.part.held(first)
        assert true.inputs and run.inputs
        if (true.inputs.fitted != run.inputs.fitted)[held].any():
            return True
        moved = held[((true.inputs.scored != run.inputs.scored) & (true.columns.labels != run.columns.labels))[held]]
        if not len(moved):
            return False
        alone = self.part.draws.one_of(first, int(self.part.rows[moved[0]]))
        return self.part.change(alone, None, "with one label redrawn") == "values"

    def _values_follow(self, draws: list[Draw]) -> bool:
        if not all(self.part.holding(draws)):
            return False
        for run in self.part.runs(draws):
            if not self.verdict.failed:
                self.values.compare_with_recomputed(run)
        return self.verdict.failed or set(self.verdict.followed) == set(self.values.scorers)

    def _forecast(self, first: Draw, timed: Draws) -> bool:
        """Earlier labels may be inputs. So only the rows up to a redrawn label, and within the horizon, must hold."""
        design, held = timed.design, self.part.held(first)
        assert design.steps is not None
        steps = design.steps[self.part.rows][held]
        earliest = held[(steps >= 0) & (steps < steps[steps >= 0].min(initial=len(design.steps)) + design.horizon)]
        if self.part.change(first, earliest) != "none":
            return self._refuse(first, earliest, design.horizon)
        # The first draw mirrors the forecasts, so what was chosen by the labels may be chosen again. Noise is not.
        noise = [timed.uniform(0), timed.uniform(1)] if design.folds is None else []
        cuts = [timed.from_cut(cut) for cut in design.cuts()]
        list(self.part.runs([*noise, *cuts], "since earlier labels may be inputs"))
        for draw, rows in [*((each, earliest) for each in noise), *((cut, self.part.held(cut)) for cut in cuts)]:
            if self.part.change(draw, rows) != "none":
                return self._refuse(draw, rows, design.horizon)
        if timed is not self.part.draws:
            if design.folds is None and self._reaches_its_own_row_or_a_fit(first):
                return self._refuse(first, held)
            raise Inconclusive(
                "the model's inputs are made from the labels of earlier rows, as a forecast's may be",
                help="if it is no forecast, make no feature from the labels",
                declare="if it is one, declare the column that orders the rows as `data.time`",
            )
        earliest_held = all(self.part.holds(each, earliest) for each in [first, *noise])
        if not (cuts and earliest_held and self._values_follow(cuts)):
            return False
        self.verdict.notes.append(f"the model reads labels that are at least {count(design.horizon, 'step')} older")
        return True

    def _refuse(self, draw: Draw, rows: Codes, horizon: int = 0) -> bool:
        """These rows' inputs moved. The labels did that if it happens again, and never under the true ones."""
        draws = self.part.draws
        (control,) = draws.repeats(draws.unchanged, 1)
        if self.part.change(draw, rows) != "values" or self.part.change(control, None, "as a control") != "none":
            return False
        watched = self.part.rows[rows] if horizon else np.zeros(0, np.intp)
        pair = [draws.followed(each, watched) for each in (draws.unchanged, draw)]
        again = [*draws.repeats(draws.unchanged, REPEATS + 1)[1:], *draws.repeats(draw, REPEATS)]
        with suppress(Inconclusive):  # if time runs out, the runs so far decide
            list(self.part.runs(pair, "to find the line"))
            list(self.part.runs(again, "to rule out chance"))
        seen = self.part.seen
        for each in seen.keys() & {*pair, *again}:
            if _state(seen[each]) != _state(self.part.true if each.labels is draws.unchanged.labels else seen[draw]):
                return False
        ours, theirs = map(seen.get, pair)
        lines = lines_with_other_values(ours.snapshots, theirs.snapshots, self.part.label) if ours and theirs else {}
        self.verdict.refuse_inputs(horizon, lines)
        return True


def _state(run: PartRun) -> bytes:
    return run.inputs.scored.tobytes() + run.inputs.fitted.tobytes() if run.inputs else b""


def recorded_score(part: Attempt) -> Score | None:
    """Return the score behind a part's results, if the recorder saw what its model was fitted on and was given."""

    def is_seen(score: Score) -> bool:
        was_given_rows = score.prediction is not None and score.prediction.rows is not None
        return bool(score.rows and score.fit and score.fit.rows and (score.crossed or was_given_rows))

    scores = (result.node for result in part.results.values() if result.node and result.node.rows)
    return next((score for score in scores if all(map(is_seen, score.evaluations))), None)


def held_out_rows(part: Attempt) -> tuple[Ints, Ints | None] | None:
    """Return the positions of a part's scored and fitted rows, if what it scored is a recoding of their label.

    So the inputs can be probed where the predictions cannot, as with the logarithm of a price.
    """
    score, trace, file = recorded_score(part), part.results.trace, data_file(part.data)
    if score is None or trace is None or score.members or score.crossed or score.fitted or not score.fit:
        return None
    scored, label = rows_in(trace, score.rows, file), part.data.spec.label
    if scored is None or len(np.unique(scored)) < len(scored) or scored_label(trace, score, file) != label:
        return None
    return np.sort(scored), rows_in(trace, score.fit.rows, file)


def retraced(true: Attempt, again: Attempt, labels: pd.Series[str]) -> Attempt:
    """Return the part of a rerun, with its rows known by their new `labels`, by id, where their cells did not tell."""
    key = next((key for key, result in true.results.items() if result.scored and key in again.results), None)
    before, score = (true.results[key].scored, again.results[key].node) if key else (None, None)
    if not (before and score):
        return again
    try:
        scored = scored_again(before, score, labels.reindex(before.predictions[true.rows.id_column]).to_numpy(object))
    except Untraced:
        return again
    entries = {key: replace(result, scored=scored, untraced="") for key, result in again.results.items()}
    return replace(again, results=with_entries(again.results, entries)).parts[0]


def inputs_of(part: Attempt, rows: pd.DataFrame) -> Inputs | None:
    """Return the inputs of these evaluated rows, in their order, or None if they were not recorded."""
    score, trace = recorded_score(part), part.results.trace
    if score is None or trace is None:
        return None
    traced = next(result.scored for result in part.results.values() if result.node is score)
    with suppress(Untraced):
        traced = traced or scored_rows(trace, score, part.data, redrawn=part.record.view == "redrawn")
    at: Ints | None
    if traced:
        at = positions(part.data.ids(rows), traced.predictions[part.rows.id_column])
    else:
        found = rows_in(trace, score.rows, data_file(part.data))
        at = None if found is None else positions_in(found, rows.index.to_numpy())
    if at is None or (at < 0).any():
        return None
    assert score.rows and score.prediction
    fits = np.array([_fit_digests(each) for each in score.evaluations], np.uint64)
    fits = np.repeat(fits, [each.size for each in score.evaluations], axis=0)
    return Inputs(score.rows.digests[at], fits[at, 0], fits[at, 1], score.prediction.reads_all_columns)


def _fit_digests(score: Score) -> tuple[int, int]:
    """Digest the fitted cells and the model, in any order of rows. A library's cross-validation shows no such cells."""
    assert score.fit and score.fit.rows and score.prediction
    rows, model = score.fit.rows, crc32(f"{score.model} {score.prediction.settings}".encode())
    if score.crossed:
        return 0, model
    return int(rows.digests.sum()), crc32(np.sort(rows.positions).tobytes(), model)
