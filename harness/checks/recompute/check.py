"""Hold each result to whatever lies behind it, and sum up what could not be decided."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

from harness.checks.recompute.common import NothingBehind, Said, shown
from harness.declaration.metric_names import family_of
from harness.errors import Blocked, CheckFailed, CheckWarning, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.marks import check
from harness.records.receipt import Evidence
from harness.results.result import Result
from harness.text import first, some

if TYPE_CHECKING:
    from harness.declaration.experiment import Experiment
    from harness.records.key import Key
    from harness.results.attempt import Attempt
    from harness.scoring import Scorer

MOST_REASONS = 8  # in the receipt, however many results there are
_NOISE = 1e-5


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
        from harness.checks.recompute.samples import against_samples

        if (notes := (yield from against_samples(attempt, key, result))) is not None:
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


def _out_of_range(key: Key, scorer: Scorer | None, result: Result) -> Iterator[Objection]:
    """Object to an impossible value, which is all that can be done for one that could not be recomputed."""
    family = scorer.family if scorer else family_of(key.metric)
    if family is None:
        return
    value, n, where = result.value, result.n, result.where
    certain, scale = scorer is not None and not scorer.tentative, scorer.scale if scorer else 1
    widest = 100 if family.loose or not certain else scale  # it may be a percentage
    low, high = min(family.low * scale, family.low * widest), family.high * widest
    if not low - _NOISE * scale <= value <= high + _NOISE * widest:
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
    """One state for all the results that were not confirmed. It is `skipped` only if no result was looked at."""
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
        if any((scorer := part.results.scorer(key)) and scorer.family.reads == "classes" for key in part.results):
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
