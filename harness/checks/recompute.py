"""The printed value against the one that the predictions and the pinned labels give."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING

from harness.errors import Blocked, CheckFailed, CheckWarning, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.registry import check
from harness.records.observation import Observation
from harness.scoring import BadPredictions, Scorer, Unscorable
from harness.text import some

if TYPE_CHECKING:
    from harness.plugins.attempt import Attempt
    from harness.scoring.causes import Cause, Mismatch
    from harness.scoring.columns import Columns

NEAR = 0.01  # the share of a value that the rounding of the predictions may explain, without comment


@check("recompute", blind=True)
def recompute(attempt: Attempt) -> Generator[Objection, None, str]:
    """Compute each metric from the predictions and the pinned labels, and refuse another or an impossible value."""
    observations = {
        name: r for name, r in attempt.observations.items() if isinstance(r, Observation) and math.isfinite(r.value)
    }
    if not observations:
        raise Blocked("no metric could be read")
    scorers = {name: scorer for name in observations if (scorer := attempt.scorer(name))}
    unknown = some(name for name in observations if name not in scorers)
    notes = [f"no scorer is known for {unknown}: declare its `scorer`, or add one with @scorer"] if unknown else []
    if not scorers:
        raise Skipped(notes[0])
    if attempt.experiment.blind:
        yield from _in_other_words(attempt, scorers.values())
        return "the harness scored the predictions itself"
    try:
        columns = _columns(attempt)
    except Skipped:
        found = [objection for name in scorers for objection in _implausible(name, scorers[name], observations[name])]
        yield from found
        if not any(isinstance(objection, CheckFailed) for objection in found):
            raise
        return ""
    gaps: list[Undecided] = []
    for name, scorer in scorers.items():
        if attempt.experiment.metrics[name].n not in (None, len(columns)):
            yield from _implausible(name, scorer, observations[name])
            notes.append(f"{name} is declared to be about other rows than the predictions")
            continue
        try:
            notes += yield from _compare(attempt, name, scorer, observations[name], columns)
        except Undecided as gap:
            yield from _implausible(name, scorer, observations[name])
            gaps.append(gap)
    if gaps:
        skipped = len(gaps) == len(scorers) and all(isinstance(gap, Skipped) for gap in gaps)
        raise (Skipped if skipped else Inconclusive)("; ".join(gap.reason for gap in gaps), help=gaps[0].help)
    if all(attempt.experiment.metrics[name].n not in (None, len(columns)) for name in scorers):
        raise Skipped("; ".join(notes))
    return "; ".join(notes)


def _columns(attempt: Attempt) -> Columns:
    scored = attempt.scored  # first, so that a run with no predictions does not load pandas
    from harness.scoring.columns import Columns

    return Columns.of(scored)


def _in_other_words(attempt: Attempt, scorers: Iterable[Scorer]) -> Iterator[CheckFailed]:
    """In a blind run, class numbers for class names would score 0 with no printed value to contradict it."""
    from harness.scoring.columns import known_labels

    columns = _columns(attempt)
    if any(scorer.family.reads == "classes" for scorer in scorers) and not columns.free_text and columns.foreign:
        said = set(columns.predictions) - {""}
        if len(said) > 1 and said.isdisjoint(known_labels(attempt.text_splits.values(), attempt.data.spec.label)):
            yield CheckFailed(
                f"the predictions in {attempt.experiment.predictions} are not written as the labels are",
                help="write each `prediction` as the data names its classes; a probability belongs in `score`",
            )


def _implausible(name: str, scorer: Scorer, observation: Observation) -> Iterator[Objection]:
    """What can be said of a value with no predictions to compare it with."""
    value, n, low, high = (
        observation.value,
        observation.n,
        scorer.family.low * scorer.scale,
        scorer.family.high * scorer.scale,
    )
    if not scorer.agree(min(max(value, low), high), value, max(observation.digits, 6)):
        yield CheckFailed(
            f"{name} cannot be {value:g}: it is never {f'above {high:g}' if value > high else f'below {low:g}'}",
            where=observation.where,
            help=scorer.percent_help if high < value <= 100 * high else "check its sign and its formula",
            binding=False,  # the repair cannot be held to a comparison that there are no predictions for
        )
    # Only a warning: a mean over folds or seeds need not be a whole number of rows.
    elif scorer.proportion and n and not scorer.agree(round(value * n) / n, value, observation.digits):
        yield CheckWarning(
            f"no whole number of rows out of {n:,} gives {name}={_shown(value, observation)}",
            where=observation.where,
            help="if it is a mean over batches, compute it once over all the rows",
        )


def _compare(
    attempt: Attempt, name: str, scorer: Scorer, observation: Observation, columns: Columns
) -> Generator[Objection, None, list[str]]:
    """Returns notes on how far the agreement goes."""
    try:
        fitting = scorer.fitting(columns, observation.value, observation.digits)
    except BadPredictions as error:
        help = "predict every row: a mean that skips the missing ones is about fewer rows than n"
        yield CheckFailed(f"{name} cannot come from these predictions: {error}", where=observation.where, help=help)
        return []
    except Unscorable as error:
        if cause := _hard_labels(attempt, scorer, observation, columns):
            yield CheckFailed(
                f"{name} has no scores behind it", where=observation.where, notes=[cause.text], help=cause.help
            )
            return []
        raise Skipped(f"{name}: {error.detail}", help=f"correct {attempt.experiment.predictions}") from None
    exact = fitting.score(columns) if fitting else math.nan
    unrounded = fitting is not None and scorer.agree(exact, observation.value, observation.digits)
    # Coarse scores leave much room for rounding, and the value of the predicted classes may lie within it.
    if fitting is None or (not unrounded and _hard_labels(attempt, scorer, observation, columns)):
        yield _refusal(attempt, name, _mismatch(attempt, scorer, observation, columns), observation)
        return []
    if not unrounded and abs(exact - observation.value) > NEAR * abs(exact) + 10.0**-observation.digits:
        given = _shown(observation.value, observation, 0)
        seen = f"{name} is {given}, where the predictions give {_shown(exact, observation)}"
        help = f"write the numbers in {attempt.experiment.predictions} with more digits"
        yield CheckWarning(seen, where=observation.where, notes=["only coarse rounding could explain that"], help=help)
        raise Inconclusive(f"the predictions have too few digits to confirm {name}", help=help)
    way = fitting.way
    assert way
    attempt.vouch(name, "recomputed", exact if unrounded else None)
    if not way.usual and (usual := scorer.variants(columns)[0]).way and usual.way and usual.way.usual:
        yield CheckWarning(
            f"{name} is the value {way.wording}; in the usual way it is {_shown(usual.score(columns), observation)}",
            where=observation.where,
            help=f"if that is meant, {way.settle}" if way.settle else "",
        )
    notes = [] if way.usual else [f"{name} is the value {way.wording}"]
    return notes if unrounded else [*notes, f"{name} agrees as far as the rounded predictions can show"]


def _hard_labels(attempt: Attempt, scorer: Scorer, observation: Observation, columns: Columns) -> Cause | None:
    # A perfect or a constant model has the same AUC either way, and two digits may agree by accident.
    telling = scorer.scale / 2 < observation.value < scorer.scale and observation.digits > 2
    return _mismatch(attempt, scorer, observation, columns).hard_labels() if telling else None


def _mismatch(attempt: Attempt, scorer: Scorer, observation: Observation, columns: Columns) -> Mismatch:
    from harness.scoring.causes import Mismatch
    from harness.scoring.columns import Columns

    in_file_order = Columns.of(attempt.text_predictions.assign(label=columns.label))
    return Mismatch(scorer, columns, in_file_order, observation.value, observation.digits)


def _refusal(attempt: Attempt, name: str, mismatch: Mismatch, observation: Observation) -> CheckFailed:
    from harness.scoring.columns import known_labels
    from harness.scoring.excuses import Excuses

    columns, data = mismatch.columns, attempt.data
    cross_validated = data.spec.in_code and len(columns) == len(data.whole)
    if excuse := Excuses(
        mismatch, known_labels(attempt.text_splits.values(), attempt.data.spec.label), cross_validated
    ).find():
        raise Inconclusive(f"{name} could not be confirmed: {excuse.text}; {excuse.help}", help=excuse.help)
    variants, cause = mismatch.scorer.variants(columns), mismatch.cause()
    values = [f"{_shown(v.score(columns), observation)} {v.way.wording}".strip() for v in variants if v.way]
    settled = variants[0].way and variants[0].way.usual
    expected = _shown(variants[0].score(columns), observation) if settled else some(values, 3)
    return CheckFailed(
        f"{name} was given as {_shown(observation.value, observation, 0)}, but the {len(columns):,} predictions and "
        f"the {attempt.data.split} labels give {expected}",
        where=observation.where,
        notes=[cause.text] if cause else [],
        help=cause.help
        if cause
        else f"compute it once, from the very rows written to {attempt.experiment.predictions}",
    )


def _shown(value: float, observation: Observation, at_least: int = 4) -> str:
    return f"{value:.{min(max(observation.digits, at_least), 8)}f}"
