"""The ways in which a recorded score's rows may have reached its model."""

from __future__ import annotations

import numpy as np

from harness.observers.recorder.facts import Score, Step
from harness.observers.recorder.recording import Recording


def steps_that_saw(score: Score) -> list[Step]:
    """The transformers behind a score that were fitted on some of its rows."""
    if score.rows is None:
        return []
    found: dict[object, Step] = {}
    for step in (*score.rows.steps, *(score.fit.rows.steps if score.fit and score.fit.rows else ())):
        if step.fit is None or step.fit.rows is None or step.given is None:
            continue
        if step.kind == "labels" and step.fit.labels is None:
            continue
        # The rows are compared as the step was given them, since their cells have changed since.
        given = step.given.take(np.flatnonzero(np.isin(step.given.ids, score.rows.ids)))
        if np.isin(score.rows.ids, step.fit.rows.ids).any() or (len(given) and given.among(step.fit.rows).any()):
            found.setdefault((step.kind, step.site), step)
    return list(found.values())


def rivals(recording: Recording, score: Score) -> list[Score]:
    """The scores of other models or other predictions, by the same metric and on the same rows."""
    if score.rows is None:
        return []
    found = {
        _predictor(other): other
        for other in recording.scores
        if other.metric == score.metric and other.n == score.n and bool(other.members) == bool(score.members)
        if other.rows and other.rows.signature == score.rows.signature and not other.training
    }
    return [other for predictor, other in found.items() if predictor != _predictor(score)]


def _predictor(score: Score) -> object:
    return score.fit, None if score.unchanged and score.fit else score.predicted and score.predicted.name


def blame(recording: Recording, score: Score) -> tuple[str, list[str]]:
    causes = [
        (step.site, f"{step.name} is fitted with the scored rows' labels")
        for step in steps_that_saw(score)
        if step.kind == "labels"
    ]
    if earlier := [other for other in rivals(recording, score) if other.at <= score.at]:
        causes.append((earlier[0].site, "other predictions are scored on the same rows"))
    if score.fit:
        causes.append((score.fit.site, f"{score.fit.name} is fitted"))
    causes.append((score.site, "the score is computed"))
    return str(causes[0][0]), [site.quoted(what) for site, what in causes]
