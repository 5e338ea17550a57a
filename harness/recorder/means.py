"""The numbers that scripts make of their scores: the mean over folds, and the root of a squared error."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import fsum, isclose, sqrt

import numpy as np

from harness.recorder.graph import RowSet, Score, Vector

_ROOTS = {"mse": "rmse", "msle": "rmsle"}
_FEWEST_DRAWS = 10  # of a bootstrap


def with_means_and_roots(scores: list[Score], predicted_sizes: set[int]) -> list[Score]:
    """Recorded scores in the order of their calls, with a mean after its members. A bootstrap leaves only its mean."""
    found = [score for score in scores if _stands_alone(score)]
    for loop in _loops(scores):
        if _is_bootstrap(loop):
            mean = replace(loop[-1], value=_mean(loop), bootstrap=True, plain=False, rows=None, test_side=None)
            found += [mean] if mean.n in predicted_sizes else []
        else:
            found += [*loop, *_means(loop)]
    return sorted([*found, *_roots(found)], key=lambda score: (score.at, bool(score.members)))


def with_means(scores: list[Score]) -> list[Score]:
    """Recomputed scores, and the mean of each loop of them."""
    return [*scores, *(mean for loop in _loops(scores) for mean in _means(loop))]


def with_run_means(scores: list[Score]) -> list[Score]:
    """A network's scores, and their mean over its seeds or folds. Of the epochs of one training, the last counts."""
    means = []
    for loop in _loops(scores):
        loop = [score for score in loop if score.network and not score.network.origin] or loop  # not before training
        last = list({_run_of(score): score for score in loop}.values())
        # Folds without a reset are one training, which goes on to learn the rows that it was scored on.
        first, fit = loop[0].rows, loop[-1].fit
        if len(last) == 1 and not loop[0].fitted and first and fit and fit.rows and first.among(fit.rows).all():
            last = list({score.rows and score.rows.signature: score for score in loop}.values())
        means += _means(last)
    return [*scores, *means]


def _run_of(score: Score) -> object:
    return score.network and score.network.run


def _stands_alone(score: Score) -> bool:
    """Is it no turn of the script's own loop? A pool of predictions is all the turns of one."""
    return bool(score.statistic or (score.crossed and score.series) or score.pooled)


def _loops(scores: list[Score]) -> list[list[Score]]:
    loops: dict[object, list[Score]] = defaultdict(list)
    for score in scores:
        if not _stands_alone(score):
            settings = score.prediction.settings if score.prediction else ""
            kind = score.name, score.meaning, score.formula
            loops[score.site, score.site.path, kind, score.model, settings].append(score)
    return list(loops.values())


def _means(loop: list[Score]) -> list[Score]:
    sized = [(run, _size(run)) for run in _runs(loop) if len(run) > 1]
    return [mean for mean in (mean_of_folds(run, n) for run, n in sized if n) if not _is_a_member(mean)]


def mean_of_folds(folds: list[Score], n: int) -> Score:
    """It has predictions only if each of its `n` rows was predicted once."""
    rows = RowSet.joined([fold.rows for fold in folds if fold.rows]) if all(fold.rows for fold in folds) else None
    once = sum(fold.n for fold in folds) == n
    return replace(
        folds[-1],
        value=_mean(folds),
        n=n,
        rows=rows,
        test_side=None,
        series=folds[0].series if len({fold.series for fold in folds}) == 1 else None,
        truth=Vector.joined([fold.truth for fold in folds]) if once else None,
        values=Vector.joined([fold.values for fold in folds]) if once else None,
        plain=all(fold.plain for fold in folds),
        fold=np.repeat(np.arange(len(folds)), [fold.n for fold in folds]),
        members=tuple(folds),
    )


def _mean(scores: list[Score]) -> float:
    return fsum(score.value for score in scores) / len(scores)


def _is_a_member(mean: Score) -> bool:
    """Two models that score alike on the same rows are two results, and the second is not their mean."""
    return any(member.n == mean.n and isclose(member.value, mean.value) for member in mean.members)


def _is_bootstrap(loop: list[Score]) -> bool:
    """One model, or predictions that the script drew itself, scored again and again on draws of one size."""
    if len(loop) < _FEWEST_DRAWS or len({(score.fit, score.n) for score in loop}) > 1:
        return False
    draws = {score.truth.name for score in loop if score.truth}
    return 2 * len(draws) > len(loop) and _distinct_rows(loop) != sum(score.n for score in loop)


def _runs(loop: list[Score]) -> Iterator[list[Score]]:
    """The turns of a loop, cut where an outer loop starts the same folds again."""
    run: list[Score] = []
    seen: set[object] = set()
    for score in loop:
        rows = score.rows and score.rows.signature
        if run and ((rows in seen and len(seen) > 1) or score.series != run[0].series):
            yield run
            run, seen = [], set()
        run.append(score)
        seen.add(rows)
    yield run


def _size(scores: list[Score]) -> int | None:
    """The n of a mean of these scores."""
    rows, targets = _distinct_rows(scores), sum(score.n for score in scores)
    return rows and rows * targets // sum(score.size for score in scores)


def _distinct_rows(scores: list[Score]) -> int | None:
    """How many rows these scores rest on together, or None if that cannot be told."""
    if not all(score.rows for score in scores):
        return None
    rows = RowSet.joined([score.rows for score in scores if score.rows])
    ids = np.unique(rows.ids)
    if len(rows.tables) == 1:
        return len(ids)
    # Rows of unrelated tables could be the same rows under other numbers. Then their cells would repeat.
    return len(ids) if len(ids) == len(rows) and len(np.unique(rows.digests)) >= 0.95 * len(rows) else None


def _roots(scores: list[Score]) -> Iterator[Score]:
    roots: dict[Score, Score] = {}
    for score in scores:
        if score.name in _ROOTS and score.value >= 0:
            root = replace(score, name=_ROOTS[score.name], value=sqrt(score.value), in_order=None)
            members = [roots[member] for member in score.members if member in roots]
            if members:
                yield replace(root, members=tuple(members), plain=False)  # the root of the mean
                root = replace(root, members=tuple(members), value=_mean(members))  # the mean of the roots
            roots[score] = root
            yield root
