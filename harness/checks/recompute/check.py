"""Hold each result to whatever lies behind it, and sum up what could not be decided."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.checks.recompute.common import NothingBehind, Said, shown
from harness.declaration.metric_names import family_of
from harness.errors import Blocked, CheckFailed, CheckWarning, Inconclusive, Objection, ReadError, Skipped, Undecided
from harness.plugins.marks import check
from harness.records.receipt import Evidence
from harness.results.result import Result
from harness.scoring.scorer import NOISE
from harness.text import count, first, some

if TYPE_CHECKING:
    from harness.declaration.experiment import Experiment
    from harness.records.key import Key
    from harness.results.attempt import Attempt
    from harness.results.samples import SampleScores
    from harness.scoring import Scorer

MOST_REASONS = 8  # in the receipt, however many results there are


def _applies(experiment: Experiment) -> bool:
    rows = experiment.predictions or experiment.samples or experiment.results or experiment.record
    return bool(rows) or any(options.scorer or family_of(name) for name, options in experiment.metrics.items())


@check("recompute", blind=True, applies=_applies)
def recompute(attempt: Attempt) -> Generator[Objection | Evidence, None, str]:
    """Each value must be the one that the predictions and the pinned labels, or the samples' scores, give."""
    results = [
        (part, key, found)
        for part in attempt.parts
        for key, found in part.results.items()
        if math.isfinite(found.value)
    ]
    if not results:
        raise Blocked("no metric could be read")
    if attempt.experiment.blind:
        yield from _in_other_words(attempt)
        return "the harness scored the predictions itself"
    notes: list[str] = []
    gaps: list[Undecided] = []
    for part, key, result in results:
        try:
            notes += yield from _compare(attempt, part, key, result)
        except Undecided as gap:
            yield from _out_of_range(key, part.results.scorer(key), result)
            gaps.append(gap)
    doubts = [gap for gap in gaps if not isinstance(gap, NothingBehind)]
    if doubts or len(gaps) == len(results):
        raise _summed_up(doubts or gaps, everything=len(gaps) == len(results))
    return _joined([*notes, *(_joined([gap.reason, gap.declare]) for gap in gaps)])


def _compare(attempt: Attempt, part: Attempt, key: Key, result: Result) -> Said:
    experiment, scorer = attempt.experiment, part.results.scorer(key)
    if scorer and part.rows.has_predictions:
        from harness.checks.recompute.predictions import against_predictions

        return (yield from against_predictions(part, key, scorer, result))
    if (experiment.samples and not scorer) or experiment.results:
        notes = yield from _against_samples(attempt, key, result)
        if notes is not None:
            return notes
    if scorer is None:
        family = family_of(key.metric)
        ranks = family and family.reads == "rankings"
        advice = "for a ranking, declare `data.group`" if ranks else "declare its `scorer`, or add one with @scorer"
        raise NothingBehind(f"no scorer is known for {key.metric}", declare=advice)
    try:
        part.scored  # noqa: B018 - it raises the reason why there are no predictions
    except Skipped as why:
        raise NothingBehind(why.reason, help=why.help, declare=why.declare) from None
    raise NothingBehind(f"{key} has no predictions")


def _against_samples(
    attempt: Attempt, key: Key, result: Result
) -> Generator[Objection | Evidence, None, list[str] | None]:
    """Hold a result to the scores that the command gave to each sample. Return notes, or None if it has none."""
    try:
        scores = attempt.results.samples.behind(result)
    except ReadError as error:  # it ends the check, since the other results would say the same
        raise CheckFailed(f"{key} could not be held to its samples: {error.message}", help=error.help) from None
    if scores is None:
        return None
    where = result.where
    problems = [*scores.problems, *_coverage(attempt, key, scores)]
    if problems:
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
    """Say how the scored ids miss the evaluated rows. A suite numbers its samples in its own way."""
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


def _out_of_range(key: Key, scorer: Scorer | None, result: Result) -> Iterator[Objection]:
    """Object to an impossible value, which is all that can be done for one that could not be recomputed."""
    family = scorer.family if scorer else family_of(key.metric)
    if family is None:
        return
    value, n, where = result.value, result.n, result.where
    certain, scale = scorer is not None and not scorer.tentative, scorer.scale if scorer else 1
    widest = 100 if family.loose or not certain else scale  # it may be a percentage
    low, high = min(family.low * scale, family.low * widest), family.high * widest
    if not low - NOISE * scale <= value <= high + NOISE * widest:
        message = f"{key} cannot be {value:g}: it is never {f'above {high:g}' if value > high else f'below {low:g}'}"
        percent = scorer if high < value <= 100 * high and widest == 1 else None
        help = "print the fraction, or a % sign" if percent else "check its sign and its formula"
        help = "some tools give -1 where nothing was scored: check the labels and the ids" if value == -1 else help
        if certain:
            declare = f"if the script must stay, declare `scorer: 100*{percent.name}`" if percent else ""
            # It does not bind, since the repair cannot be held to a comparison that there are no predictions for.
            yield CheckFailed(message, where=where, help=help, declare=declare, binding=False)
        else:  # the name may stand for another quantity
            yield CheckWarning(message, where=where, help=help)
    # Only a warning: a mean over folds or seeds need not be a whole number of rows.
    elif scorer and scorer.counts_matches and scale == 1 and n and not _is_a_share(scorer, result, n):
        yield CheckWarning(
            f"no whole number of rows out of {n:,} gives {key}={shown(value, result)}",
            where=where,
            help="if it is a mean over batches, compute it once over all the rows",
        )


def _is_a_share(scorer: Scorer, seen: Result, n: int) -> bool:
    """Is it some number of rows out of n? The recorder has seen how a recorded value was made."""
    return seen.n_from == "recorded" or scorer.agree(round(seen.value * n) / n, seen.value, seen.digits)


def _summed_up(gaps: list[Undecided], everything: bool) -> Undecided:
    """Return one state for all the results that were not confirmed. It is `skipped` only if no result was looked at."""
    kind: type[Undecided] = Inconclusive
    if all(isinstance(gap, Blocked) for gap in gaps):
        kind = Blocked
    elif everything and all(isinstance(gap, Skipped) for gap in gaps):
        kind = Skipped
    return kind(
        _joined([gap.reason for gap in gaps]),
        help=next((gap.help for gap in gaps if gap.help), ""),
        declare=_joined([gap.declare for gap in gaps]),
    )


def _joined(reasons: list[str]) -> str:
    return "; ".join(first(list(dict.fromkeys(filter(None, reasons))), MOST_REASONS))


def _in_other_words(attempt: Attempt) -> Iterator[CheckFailed]:
    """In a blind run, class numbers for class names would score 0 with no printed value to contradict it."""
    from harness.scoring.columns import Columns, known_labels

    known = known_labels(attempt.data)
    wrong: list[Key] = []
    for part in attempt.parts:
        if any(scorer and scorer.family.reads == "classes" for scorer in map(part.results.scorer, part.results)):
            columns = Columns.of(part.scored)
            said = set(columns.predictions) - {""}
            if not columns.free_text and len(said) > 1 and said.isdisjoint(known):
                wrong += part.results
    if wrong:
        yield CheckFailed(
            f"the predictions for {some(wrong, 3)} in {attempt.experiment.predictions} "
            "are not written as the labels are",
            help="write each `prediction` as the data names its classes; a probability belongs in `score`",
        )
