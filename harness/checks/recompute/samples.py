"""One result against the scores that the command gave to each sample."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.checks.recompute.common import shown
from harness.declaration.metric_names import family_of
from harness.errors import CheckFailed, Inconclusive, Objection, ReadError, Undecided
from harness.records.receipt import Evidence
from harness.results.result import Result
from harness.text import count, some

if TYPE_CHECKING:
    from harness.records.key import Key
    from harness.results.attempt import Attempt
    from harness.results.samples import SampleScores


def against_samples(
    attempt: Attempt, key: Key, result: Result
) -> Generator[Objection | Evidence, None, list[str] | None]:
    """Returns notes, or None if the result has no samples."""
    try:
        scores = attempt.results.samples.behind(result)
    except ReadError as error:  # it ends the check, since the other results would say the same
        raise CheckFailed(f"{key} could not be held to its samples: {error.message}", help=error.help) from None
    if scores is None:
        return None
    where = result.where
    if problems := [*scores.problems, *_coverage(attempt, key, scores)]:
        help = f"give every id {count(scores.per_id, 'score')}; a sample that failed counts, with the lowest score"
        yield CheckFailed(f"{scores.source} does not score every sample of {key}", notes=problems, help=help)
        return []
    scale = scores.scale_for(result)
    if scale:
        ids = len(scores.by_id)
        # `split` holds n to the ids of a declared table. A suite's n comes from its results file.
        if attempt.experiment.samples or result.n in (None, ids) or (result.claim and result.claim.total):
            yield Evidence(key, "aggregated", scale * scores.mean)
        else:
            message = f"{key} has n={result.n}, but {scores.source} has {count(ids, 'id')}"
            yield CheckFailed(message, where=where, help="keep the suite's files as it wrote them")
        return []
    if scores.doubt:
        raise Inconclusive(f"{key} could not be confirmed: {scores.doubt}")
    if _explained_by_another(attempt, key, scores):
        raise Inconclusive(f"{key} is not the mean of `{scores.column}`", help=f"write a column `{key.metric}`")
    yield CheckFailed(
        f"{key} was given as {shown(result.value, result, 0)}, but the {count(len(scores.by_id), 'id')} in "
        f"{scores.source} give {shown(scores.mean, result)}",
        where=where,
        help="use the unbiased estimate, 1 - C(n-c, k) / C(n, k), for every id"
        if scores.k > 1
        else f"report the mean of `{scores.column}` over every id",
        declare="if it is to be computed from `predictions`, declare its `scorer`"
        if attempt.rows.has_predictions
        else "",
    )
    return []


def _coverage(attempt: Attempt, key: Key, scores: SampleScores) -> Iterator[str]:
    """How the scored ids miss the evaluated rows. A suite numbers its samples in its own way."""
    if attempt.rows.dataset is None or attempt.experiment.samples is None:
        return
    from harness.data.predictions import Coverage

    data, rows = attempt.data, None
    with suppress(Undecided):  # a split made in code is whichever rows are named
        rows = attempt.part(key).rows.splits[data.split]
    coverage = Coverage.of(scores.by_id.index, data.ids(data.whole if rows is None else rows))
    if coverage.missing and rows is not None:
        yield f"ids of the {data.split} split that have no score ({len(coverage.missing)}): {some(coverage.missing)}"
    if coverage.unknown:
        yield f"ids that are not in the {data.split} split ({len(coverage.unknown)}): {some(coverage.unknown)}"


def _explained_by_another(attempt: Attempt, key: Key, scores: SampleScores) -> bool:
    """Is the column another metric's, so that this one, a latency perhaps, need not be about the samples at all?"""
    if not scores.by_default or family_of(key.metric):
        return False
    for other, result in attempt.part(key).results.items():
        if attempt.results.scorer(other) is None:
            with suppress(ReadError):
                theirs = attempt.results.samples.behind(result)
                if theirs and theirs.column == scores.column and theirs.scale_for(result):
                    return True
    return False
