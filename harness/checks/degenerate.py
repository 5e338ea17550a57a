"""The `degenerate` check: results that are possible, and seldom what they seem."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.claims import within_rounding
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import direction, parse, split_of
from harness.errors import Blocked, CheckWarning, Skipped, Undecided
from harness.plugins.marks import check
from harness.records.key import brackets
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.results.sampled import scorer_of, with_sample_predictions
from harness.scoring import Scorer, Unscorable
from harness.text import count, first, one_line, some

if TYPE_CHECKING:
    from harness.scoring.columns import Columns


FEWEST_ROWS = 5  # of one predicted class, before its mistakes count as a pattern
MANY_VALUES = 10  # printed before a result, of which it is seldom the best by chance
MOST_WARNINGS = 10  # a table of results could draw one for each of a thousand keys
UNANSWERED = 0.05  # the share of rows without an answer that is worth a warning


def _applies(experiment: Experiment) -> bool:
    named = any(options.scorer or parse(name) for name, options in experiment.metrics.items())
    return bool(named or experiment.predictions or experiment.samples or experiment.record)


@check("degenerate", applies=_applies)
def degenerate(attempt: Attempt) -> Iterator[CheckWarning]:
    """Warn of constant or missing predictions, exchanged classes, or a score that is perfect, at chance or picked."""
    if not attempt.results.counted:
        raise Blocked("no metric was read")
    perfect: list[str] = []
    warnings = [warning for result in attempt.results.values() for warning in _best_of_many(result)]
    looked = bool(warnings)
    for part in map(with_sample_predictions, attempt.parts):
        metrics, columns = part.results.counted, _columns(part)
        # A loose name may stand for another quantity, unless the predictions have given its value.
        scorers = {
            key: scorer.scaled_for(metric.value)
            for key, metric in metrics.items()
            if (scorer := scorer_of(part, key)) and not scorer.plugin
            if not scorer.tentative or "recomputed" in metric.evidence
        }
        looked |= bool(scorers or (columns is not None and columns.written))
        perfect += [key for key, scorer in scorers.items() if _is_perfect(scorer, metrics[key].value)]
        if columns is None:
            continue
        for key, scorer in scorers.items():
            has_other_rows = part.experiment.metrics[key.metric].n and metrics[key].n != len(columns)
            if not has_other_rows or "recomputed" in metrics[key].evidence:
                warnings += _at_chance(key, scorer, metrics[key].value, columns)
        for warning in _of_predictions(part, columns, {scorer.family.reads for scorer in scorers.values()}):
            warning.where = brackets(part.rows.by)
            warnings.append(warning)
    if not looked:
        raise Skipped("declare `predictions`, or a `scorer` for a metric")
    if perfect:
        help = "make sure that the labels, or these rows, did not reach the model"
        yield CheckWarning(f"the score is perfect: {some(perfect)}", help=help)
    warnings = list({(warning.message, warning.where): warning for warning in warnings}.values())
    yield from warnings[:MOST_WARNINGS]
    if more := warnings[MOST_WARNINGS:]:
        notes = first([f"{warning.where} {warning.message}".strip() for warning in more], MOST_WARNINGS)
        yield CheckWarning(f"there are {count(len(more), 'more such warning')}", notes=notes)


def _columns(part: Attempt) -> Columns | None:
    """Return the evaluated labels, with the predictions if there are any that fit."""
    label = part.rows.dataset.spec.label if part.rows.dataset else None
    if label is None:
        return None
    from harness.scoring.columns import Columns

    with suppress(Undecided):
        return Columns.of(part.scored)
    with suppress(Undecided):
        labels = part.rows.splits[part.data.split][label].to_numpy(object)
        return Columns(labels) if len(labels) else None
    return None


def _is_perfect(scorer: Scorer, value: float) -> bool:
    # One class's precision or recall is often 1 in an ordinary model.
    ordinary = scorer.family.one_sided and not scorer.average
    return not ordinary and value == (0 if scorer.family.loss else scorer.scale)


def _at_chance(key: str, scorer: Scorer, value: float, columns: Columns) -> Iterator[CheckWarning]:
    from harness.scoring.chance import chance

    if scorer.family.reads == "rankings" or (len(columns.classes) < 2 and scorer.family.reads != "numbers"):
        return  # a subgroup of one class has nothing to guess
    with suppress(Unscorable):
        scorer = (scorer.fitting(columns, value, 12) if columns.written else None) or scorer
    blind = chance(scorer, columns)
    if blind is not None and (value >= blind - 1e-9 if scorer.family.loss else value <= blind + 1e-9):
        yield CheckWarning(
            f"{key}={value:.4g} is no better than chance: a guess that ignores the inputs gets {blind:.4g}",
            help="unless this is a baseline, check the checkpoint, the class numbers and the order of the rows",
        )


def _best_of_many(result: Result) -> Iterator[CheckWarning]:
    """A recorded score is left to `lineage`, which knows the rows. So is one that is called a validation score."""
    claim, goal = result.claim, direction(result.key.metric)
    if claim is None or goal is None or result.node or {claim.split, split_of(result.key.metric)} & {"train", "val"}:
        return
    series: dict[str | None, list[float]] = defaultdict(list)  # by the split that their words name
    for other in claim.earlier:
        if other.split != "train" and other.place.line != claim.place.line:
            series[other.split].append(other.value)
    best = max if goal == "max" else min
    digits = min([claim.digits, *(other.digits for other in claim.earlier if other.digits > 1)])
    for values in series.values():
        at = [place for place, value in enumerate(values) if value == best(values)]
        if len(values) < MANY_VALUES or len(values) - 1 in at or not within_rounding(claim.value, best(values), digits):
            continue
        others = (other for other in series.values() if other is not values and len(other) == len(values))
        if not any(other[place] == best(other) for other in others for place in at):  # else other rows chose it
            yield CheckWarning(
                f"{result.key} is the best of {len(values)} values that were printed before it, and not the last",
                where=result.where,
                help="if those are scores of the same rows, it is too good: choose on other rows, and score once",
                results=[result.key],
            )
            return


def _of_predictions(part: Attempt, columns: Columns, reads: Set[str]) -> Iterator[CheckWarning]:
    from harness.scoring.columns import as_numbers

    cells = list(columns.written[columns.main]) if columns.written else []
    if len(cells) > 1 and len(set(cells)) == 1:
        help = "unless this is a baseline, check that a model ran"
        yield CheckWarning(f"every {columns.main} is `{one_line(cells[0], 40)}`", help=help)
    if "scores" in reads and "score" in columns.written and set(as_numbers(columns.written["score"])) == {0, 1}:
        yield CheckWarning("every score is 0 or 1", help="a metric of scores needs probabilities or decision values")
    if "classes" in reads and "prediction" in columns.written:
        yield from _unanswered(part.data.labels, columns)
        yield from _exchanged(columns)


def _unanswered(known: Set[str], columns: Columns) -> Iterator[CheckWarning]:
    folded = {label.casefold() for label in known}
    others = Counter(cell for cell in columns.predictions if cell not in known and cell.casefold() not in folded)
    if columns.free_text or columns.foreign:  # a wrong answer is no label either; one that keeps coming is suspect
        others = Counter(dict(others.most_common(1)) if columns.free_text else {"": others[""]})
    if others.total() >= max(3, UNANSWERED * len(columns)):
        commonest = one_line(others.most_common(1)[0][0], 40)
        yield CheckWarning(
            f"{others.total():,} of {len(columns):,} predictions are no label; the commonest is "
            + (f"`{commonest}`" if commonest else "empty"),
            help="if those rows met an error or an outage, the score measures that, and not the model",
        )


def _exchanged(columns: Columns) -> Iterator[CheckWarning]:
    said, pairs = Counter(columns.predictions), Counter(zip(columns.predictions, columns.labels, strict=True))
    meant = {p: label for (p, label), rows in pairs.items() if p != label and rows >= max(FEWEST_ROWS, 0.7 * said[p])}
    cycle = [f"`{one_line(p, 30)}` is mostly `{one_line(label, 30)}`" for p, label in meant.items() if label in meant]
    if cycle:
        yield CheckWarning(
            f"classes look exchanged: a predicted {some(cycle, 3)}",
            help="check that the model and the data number the classes alike",
        )
