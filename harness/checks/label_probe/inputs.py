"""What a recorded script gave to its model, which no evaluated label may change."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from harness.checks.label_probe.draws import Codes
from harness.data.ids import positions
from harness.recorder.graph import Score, positions_in
from harness.recorder.journals import Ints
from harness.recorder.scored_rows import Untraced, data_file, rows_in, scored_again, scored_label, scored_rows
from harness.results.resolve import with_entries

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.attempt import Attempt

Digests = NDArray[np.uint64]
Change = Literal["none", "values", "other"]  # "other": rows, or another model


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each array has an entry for every evaluated row, so that a fold is compared with its own fit."""

    scored: Digests  # of the row's cells, as its model was given them
    fitted: Digests  # of the cells that its model was fitted on
    model: Digests  # of which rows those were, and of the model's class and settings
    all_read: bool = True  # otherwise a step of the model may drop some columns

    def change_from(self, true: Inputs, rows: Codes) -> Change:
        if not np.array_equal(self.model[rows], true.model[rows]):
            return "other"
        same = (self.scored[rows] == true.scored[rows]) & (self.fitted[rows] == true.fitted[rows])
        return "none" if same.all() else "values"


def recorded_score(part: Attempt) -> Score | None:
    """The score behind a part's results, if the recorder saw what its model was fitted on and was given."""
    scores = (result.node for result in part.results.values() if result.node and result.node.rows)
    return next((score for score in scores if all(map(_is_seen, score.evaluations))), None)


def _is_seen(score: Score) -> bool:
    return bool(score.rows and score.fit and score.fit.rows and (score.crossed or _was_given_rows(score)))


def _was_given_rows(score: Score) -> bool:
    return score.prediction is not None and score.prediction.rows is not None


def held_out_rows(part: Attempt) -> tuple[Ints, Ints | None] | None:
    """The positions of a part's scored rows and of its fitted rows, if what it scored is a recoding of their label.

    So the inputs can be probed where the predictions cannot, as with the logarithm of a price.
    """
    score, trace, file = recorded_score(part), part.results.trace, data_file(part.data)
    if score is None or trace is None or score.members or score.crossed or score.fitted or not score.fit:
        return None
    scored = rows_in(trace, score.rows, file)
    if (
        scored is None
        or len(np.unique(scored)) < len(scored)
        or scored_label(trace, score, file) != part.data.spec.label
    ):
        return None
    return np.sort(scored), rows_in(trace, score.fit.rows, file)


def retraced(true: Attempt, again: Attempt, labels: pd.Series[str]) -> Attempt:
    """The part of a rerun, with its rows known by their new `labels`, by id, where their cells did not tell."""
    key = next((key for key, result in true.results.items() if result.scored and key in again.results), None)
    before, score = (true.results[key].scored, again.results[key].node) if key else (None, None)
    if not (again.rows.untraced and before and score):
        return again
    try:
        scored = scored_again(before, score, labels.reindex(before.predictions[true.rows.id_column]).to_numpy(object))
    except Untraced:
        return again
    entries = {key: replace(result, scored=scored, untraced="") for key, result in again.results.items()}
    return replace(again, results=with_entries(again.results, entries)).parts[0]


def inputs_of(part: Attempt, rows: pd.DataFrame) -> Inputs | None:
    """The inputs of these evaluated rows, in their order. None if they were not recorded."""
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
    """Neither depends on the order of the rows. A library's cross-validation is given only the scored rows."""
    assert score.fit and score.fit.rows and score.prediction
    rows, model = score.fit.rows, crc32(f"{score.model} {score.prediction.settings}".encode())
    if score.crossed:
        return 0, model
    return int(rows.digests.sum()), crc32(np.sort(rows.positions).tobytes(), model)
