"""Scores that a script computed by hand, such as `(predicted == y).mean()`, recomputed from its predictions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isclose, isfinite, nan

import numpy as np

from harness.declaration.metric_names import family_of, parse
from harness.recorder.graph import Predict, RowSet, Score, Trace, Vector, positions_in
from harness.recorder.means import mean_of_folds, with_means, with_run_means
from harness.recorder.origins import Origins

_MOST = 300  # predictions, the latest, for which a metric is recomputed


@dataclass(frozen=True)
class Unscored:
    """A prediction, with the script's variables that could be its labels."""

    prediction: Predict
    key: str | None  # of the matrix that it was given
    at_hand: list[Vector]


def with_labels(unscored: Sequence[Unscored], origins: Origins) -> list[Score]:
    """Each prediction whose labels are known, and each loop of predictions taken together, as a score to be."""
    found = []
    for loop in _loops(unscored):
        parts = [_unlabelled(each.prediction) for each in loop]
        at_hand = list(dict.fromkeys(vector for each in loop for vector in each.at_hand))
        whole = _pooled(parts, origins)
        truth = whole and _labels_of(whole, at_hand, origins)
        if whole and truth:
            edges = np.cumsum([0, *(part.n for part in parts)]).tolist()
            cuts = [Vector(truth.values[a:b], f"{truth.name} {a}") for a, b in pairwise(edges)]
            parts = [replace(part, truth=cut) for part, cut in zip(parts, cuts, strict=True)]
            found.append(replace(whole, truth=truth, members=tuple(parts) if whole.members else ()))
        else:
            parts = [_labelled(part, each, origins) for part, each in zip(parts, loop, strict=True)]
        found += [part for part in parts if part.truth and part.n > 1]
    return sorted(found, key=lambda score: score.at)[-_MOST:]


def recomputed(trace: Trace, metric: str) -> list[Score]:
    """The scores by one metric of the predictions that no recorded call has scored by it, with their means."""
    if metric not in trace.recomputed:
        scored = {score.prediction for score in trace.scores if score.name == metric}
        unscored = [score for score in trace.predictions if score.pooled or score.prediction not in scored]
        found = [
            replace(score, name=metric, value=value, meaning=meaning)
            for score in unscored
            for meaning, value in enumerate(_values(metric, score))
        ]
        of_networks = [score for score in found if score.network]
        trace.recomputed[metric] = [*with_means([s for s in found if not s.network]), *with_run_means(of_networks)]
    return trace.recomputed[metric]


def _values(metric: str, score: Score) -> list[float]:
    """The value under each accepted meaning of the name. A micro average is the accuracy, and must be named."""
    from harness.scoring import values_of

    family, name, prediction = family_of(metric), parse(metric), score.prediction
    assert score.truth and score.values and prediction
    if family is None or name is None or (family.reads == "classes" and not prediction.classifier):
        return []
    truth, predicted = score.truth.values, score.values.values
    values = values_of(metric, truth, predicted)
    if family.averaged and not name.average and len(values) > 1:
        micro = values_of(f"{name.base}_micro", truth, predicted)
        values = values[:1] + [value for value in values[1:] if not any(isclose(value, other) for other in micro)]
    return list(filter(isfinite, values))


def _loops(unscored: Sequence[Unscored]) -> Iterator[list[Unscored]]:
    """The turns of each loop of predictions, cut where it starts on the same rows again."""
    lines: dict[object, list[list[Unscored]]] = defaultdict(list)
    for each in unscored:
        prediction = each.prediction
        loops = lines[prediction.site, prediction.site.path, prediction.name, prediction.settings]
        if not loops or prediction.network or (loops[-1][0].key == each.key and len(prediction.values or ()) > 1):
            loops.append([])
        loops[-1].append(each)
    return (loop for loops in lines.values() for loop in loops)


def _unlabelled(prediction: Predict) -> Score:
    values, rows = prediction.values, prediction.rows
    assert values
    return Score(
        name="",
        site=prediction.site,
        at=prediction.at,
        rows=rows if rows and len(rows) == len(values) else None,
        values=values,
        uses=(prediction,),
        value=nan,
        n=len(values),
        recomputed=True,
        plain=True,
        fold=prediction.fold,
    )


def _pooled(parts: list[Score], origins: Origins) -> Score | None:
    """One model's batches as one prediction, or several models' folds as one. None if they predict a row twice."""
    if len(parts) < 2:
        return None
    whole = replace(mean_of_folds(parts, sum(part.n for part in parts)), pooled=True)
    if whole.values is None or whole.rows is None or len(np.unique(whole.rows.ids)) < whole.n:
        return None
    if len({part.fit for part in parts}) > 1:
        return whole
    return replace(whole, members=(), fold=None, rows=origins.with_cells(whole.rows.digests) or whole.rows)


def _labelled(score: Score, unscored: Unscored, origins: Origins) -> Score:
    truth, rows = _labels_of(score, unscored.at_hand, origins), score.rows
    if truth and rows and unscored.key and not rows.linked:
        rows = origins.rows(unscored.key, truth)
    return replace(score, truth=truth, rows=rows)


def _labels_of(score: Score, at_hand: list[Vector], origins: Origins) -> Vector | None:
    """The vector that is known to hold these rows' labels, or else the one that the predictions follow best."""
    rows = score.rows
    fitting = [vector for vector in at_hand if len(vector) == score.n]
    if rows:
        fitting = [vector for vector in fitting if _is_of(rows, origins.of_labels(vector))] or [
            *fitting,
            *(part for vector in at_hand for part in _parts_for(rows, vector, origins)),
        ]
    return max(fitting, key=lambda vector: _correlation(score, vector), default=None)


def _is_of(rows: RowSet, known: RowSet | None) -> bool:
    return known is not None and np.array_equal(known.ids, rows.ids)


def _parts_for(rows: RowSet, labels: Vector, origins: Origins) -> Iterator[Vector]:
    """The labels at these rows' positions in each matrix that holds them, and is as long as the labels."""
    for _, ids in [entry for entry in origins.sketched if len(entry[1]) == len(labels)][-3:]:
        at = positions_in(ids, rows.ids)
        if (at >= 0).all():
            yield Vector(labels.values[at], f"{labels.name} {rows.signature}")


def _correlation(score: Score, labels: Vector) -> float:
    assert score.values
    sides = [values.argmax(axis=1) if values.ndim > 1 else values for values in (score.values.values, labels.values)]
    numbers = [np.unique(side, return_inverse=True)[1] if side.dtype == object else side for side in sides]
    ours, theirs = (side.astype(float) - side.mean() for side in numbers)
    spread = np.sqrt((ours @ ours) * (theirs @ theirs))
    return float(ours @ theirs / spread) if spread > 0 else 0.0
