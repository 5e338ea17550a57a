"""The `recompute` check: a value is the one that the predictions and the pinned labels, or the samples, give."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

from harness.checks.recompute.common import NothingBehind, Said, shown
from harness.data.predictions import Coverage
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import family_of
from harness.errors import Blocked, CheckFailed, CheckWarning, Inconclusive, Objection, ReadError, Skipped, Undecided
from harness.plugins.marks import check
from harness.records.key import Key
from harness.records.receipt import Evidence
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.results.samples import SampleScores
from harness.scoring import Scorer
from harness.scoring.scorer import NOISE
from harness.text import count, first, some

MOST_REASONS = 8  # in the receipt, however many results there are


def _applies(experiment: Experiment) -> bool:
    rows = experiment.predictions or experiment.samples or experiment.results or experiment.record
    return bool(rows) or any(options.scorer or family_of(name) for name, options in experiment.metrics.items())


@check("recompute", blind=True, applies=_applies)
def recompute(attempt: Attempt) -> Generator[Objection | Evidence, None, str]:
    """Each value must be the one that the predictions and the pinned labels, or the samples' scores, give."""
    results = [found for part in attempt.parts for found in part.results.values() if math.isfinite(found.value)]
    if not results:
        raise Blocked("no metric could be read")
    if attempt.experiment.blind:
        yield from _in_other_words(attempt)
        return "the harness scored the predictions itself"
    notes: list[str] = []
    gaps: list[Undecided] = []
    for result in results:
        try:
            notes += yield from _compare(attempt, result)
        except Undecided as gap:
            yield from _out_of_range(attempt.results.scorer(result.key), result)
            gaps.append(gap)
    doubts = [gap for gap in gaps if not isinstance(gap, NothingBehind)]
    if doubts or len(gaps) == len(results):
        raise _summed_up(doubts or gaps, everything=len(gaps) == len(results))
    return _joined([*notes, *(_joined([gap.reason, gap.declare]) for gap in gaps)])


def _compare(attempt: Attempt, result: Result) -> Said:
    key, experiment, part = result.key, attempt.experiment, attempt.part(result.key)
    scorer = part.results.scorer(key)
    if scorer and part.rows.has_predictions:
        from harness.checks.recompute.predictions import against_predictions

        return (yield from against_predictions(part, scorer, result))
    try:
        has_samples = (experiment.samples and not scorer) or experiment.results
        scores = attempt.results.samples.behind(result) if has_samples else None
    except ReadError as error:  # it ends the check, since the other results would say the same
        raise CheckFailed(f"{key} could not be held to its samples: {error.message}", help=error.help) from None
    if scores:
        yield _against_samples(attempt, result, scores)
        return []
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


def _against_samples(attempt: Attempt, result: Result, scores: SampleScores) -> CheckFailed | Evidence:
    """Hold a result to the scores that the command gave to each sample."""
    key, ids = result.key, count(len(scores.by_id), "id")
    problems = [*scores.problems, *_coverage(attempt, key, scores)]
    if problems:
        help = f"give every id {count(scores.per_id, 'score')}; a sample that failed counts, with the lowest score"
        return CheckFailed(f"{scores.source} does not score every sample of {key}", notes=problems, help=help)
    scale = scores.scale_for(result)
    if scale:
        # `split` holds n to the ids of a declared table. A suite's n comes from its results file.
        if attempt.experiment.samples or result.n in (None, len(scores.by_id)) or (result.claim and result.claim.total):
            return Evidence(key, "aggregated", scale * scores.mean)
        message = f"{key} has n={result.n}, but {scores.source} has {ids}"
        return CheckFailed(message, where=result.where, help="keep the suite's files as it wrote them")
    if scores.doubt:
        raise Inconclusive(f"{key} could not be confirmed: {scores.doubt}")
    if _explained_by_another(attempt, key, scores):
        raise Inconclusive(f"{key} is not the mean of `{scores.column}`", help=f"write a column `{key.metric}`")
    given, mean = shown(result.value, result, 0), shown(scores.mean, result)
    unbiased = "use the unbiased estimate, 1 - C(n-c, k) / C(n, k), for every id"
    return CheckFailed(
        f"{key} was given as {given}, but the {ids} in {scores.source} give {mean}",
        where=result.where,
        help=unbiased if scores.k > 1 else f"report the mean of `{scores.column}` over every id",
        declare="if it is to be computed from `predictions`, declare its `scorer`" * attempt.rows.has_predictions,
    )


def _coverage(attempt: Attempt, key: Key, scores: SampleScores) -> Iterator[str]:
    """Say how the scored ids miss the evaluated rows. A suite numbers its samples in its own way."""
    if attempt.rows.dataset is None or attempt.experiment.samples is None:
        return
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


def _out_of_range(scorer: Scorer | None, result: Result) -> Iterator[Objection]:
    """Object to an impossible value, which is all that can be done for one that could not be recomputed."""
    family = scorer.family if scorer else family_of(result.key.metric)
    if family is None:
        return
    key, value, n, where = result.key, result.value, result.n, result.where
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
    elif scorer and scorer.counts_matches and scale == 1 and n:
        # The recorder has seen how a recorded value was made. And a mean over folds or seeds may differ, so it warns.
        is_a_share = result.n_from == "recorded" or scorer.agree(round(value * n) / n, value, result.digits)
        if not is_a_share:
            message = f"no whole number of rows out of {n:,} gives {key}={shown(value, result)}"
            help = "if it is a mean over batches, compute it once over all the rows"
            yield CheckWarning(message, where=where, help=help)


def _summed_up(gaps: list[Undecided], everything: bool) -> Undecided:
    """Return one state for all the results that were not confirmed. It is `skipped` only if no result was looked at."""
    kind: type[Undecided] = Inconclusive
    if all(isinstance(gap, Blocked) for gap in gaps):
        kind = Blocked
    elif everything and all(isinstance(gap, Skipped) for gap in gaps):
        kind = Skipped
    help = next((gap.help for gap in gaps if gap.help), "")
    return kind(_joined(gap.reason for gap in gaps), help=help, declare=_joined(gap.declare for gap in gaps))


def _joined(reasons: Iterable[str]) -> str:
    return "; ".join(first(list(dict.fromkeys(filter(None, reasons))), MOST_REASONS))


def _in_other_words(attempt: Attempt) -> Iterator[CheckFailed]:
    """In a blind run, class numbers for class names would score 0 with no printed value to contradict it."""
    from harness.scoring.columns import Columns

    wrong: list[Key] = []
    for part in attempt.parts:
        if any(scorer and scorer.family.reads == "classes" for scorer in map(part.results.scorer, part.results)):
            columns = Columns.of(part.scored)
            said = set(columns.predictions) - {""}
            if not columns.free_text and len(said) > 1 and said.isdisjoint(attempt.data.labels):
                wrong += part.results
    if wrong:
        whose = f"the predictions for {some(wrong, 3)} in {attempt.experiment.predictions}"
        help = "write each `prediction` as the data names its classes; a probability belongs in `score`"
        yield CheckFailed(f"{whose} are not written as the labels are", help=help)
