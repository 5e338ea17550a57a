"""Results that are possible, and seldom what they seem."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.errors import Blocked, CheckWarning, Skipped
from harness.plugins.registry import check
from harness.scoring import Scorer, Unscorable
from harness.text import one_line, some

if TYPE_CHECKING:
    from harness.plugins.attempt import Attempt
    from harness.scoring.columns import Columns

FEWEST_ROWS = 5  # of one predicted class, before its mistakes count as a pattern
UNANSWERED = 0.05  # the share of rows without an answer that is worth a warning


@check("degenerate")
def degenerate(attempt: Attempt) -> Iterator[CheckWarning]:
    """Warn of constant or missing predictions, exchanged classes, a perfect score, or one no better than chance."""
    metrics, columns = attempt.readable_metrics, _columns(attempt)
    scorers = {name: s for name in metrics if (s := attempt.scorer(name)) and not s.plugin}
    predicted = columns is not None and bool(columns.written)
    if not scorers and not predicted:
        raise Skipped("declare `predictions`, or a `scorer` for a metric") if metrics else Blocked("no metric was read")
    perfect = [name for name, s in scorers.items() if _is_perfect(s, metrics[name].value)]
    if perfect:
        help = "make sure that the labels, or these rows, did not reach the model"
        yield CheckWarning(f"the score is perfect: {some(perfect)}", help=help)
    if columns is None:
        return
    for name, scorer in scorers.items():
        if attempt.experiment.metrics[name].n in (None, len(columns)):
            yield from _at_chance(name, scorer, metrics[name].value, columns)
    if predicted:
        yield from _constant(columns)
    if any(s.family.reads == "scores" for s in scorers.values()):
        yield from _hard_scores(columns)
    if "prediction" in columns.written and any(s.family.reads == "classes" for s in scorers.values()):
        yield from _unanswered(attempt, columns)
        yield from _exchanged(columns)


def _columns(attempt: Attempt) -> Columns | None:
    """The evaluated labels, with the predictions if there are any that fit."""
    if attempt.dataset is None or (label := attempt.data.spec.label) is None:
        return None
    from harness.scoring.columns import Columns

    with suppress(Skipped):
        return Columns.of(attempt.scored)
    with suppress(Skipped):
        labels = attempt.text_splits[attempt.data.split][label].to_numpy(object)
        return Columns(labels) if len(labels) else None
    return None


def _is_perfect(scorer: Scorer, value: float) -> bool:
    # One class's precision or recall is often 1 in an ordinary model.
    one_sided = scorer.base in ("precision", "recall") and not scorer.average
    return not one_sided and value == (0 if scorer.family.loss else scorer.scale)


def _at_chance(name: str, scorer: Scorer, value: float, columns: Columns) -> Iterator[CheckWarning]:
    from harness.scoring.chance import chance

    with suppress(Unscorable):
        scorer = (scorer.fitting(columns, value, 12) if columns.written else None) or scorer
    blind = chance(scorer, columns)
    if blind is not None and (value >= blind - 1e-9 if scorer.family.loss else value <= blind + 1e-9):
        yield CheckWarning(
            f"{name}={value:.4g} is no better than chance: a guess that ignores the inputs gets {blind:.4g}",
            help="unless this is a baseline, check the checkpoint, the class numbers and the order of the rows",
        )


def _constant(columns: Columns) -> Iterator[CheckWarning]:
    name = "prediction" if "prediction" in columns.written else next(iter(columns.written))
    cells = columns.written[name]
    if len(cells) > 1 and (cells == cells[0]).all():
        yield CheckWarning(
            f"every {name} is `{one_line(cells[0], 40)}`", help="unless this is a baseline, check that a model ran"
        )


def _hard_scores(columns: Columns) -> Iterator[CheckWarning]:
    from harness.scoring.columns import as_numbers

    if "score" in columns.written and set(as_numbers(columns.written["score"])) == {0, 1}:
        yield CheckWarning("every score is 0 or 1", help="a metric of scores needs probabilities or decision values")


def _unanswered(attempt: Attempt, columns: Columns) -> Iterator[CheckWarning]:
    from collections import Counter

    from harness.scoring.columns import known_labels

    known = {label.casefold() for label in known_labels(attempt.text_splits.values(), attempt.data.spec.label)}
    others = Counter(cell for cell in columns.predictions if cell.casefold() not in known)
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
    from collections import Counter

    said, pairs = Counter(columns.predictions), Counter(zip(columns.predictions, columns.labels, strict=True))
    meant = {p: label for (p, label), rows in pairs.items() if p != label and rows >= max(FEWEST_ROWS, 0.7 * said[p])}
    if cycle := [
        f"`{one_line(p, 30)}` is mostly `{one_line(label, 30)}`" for p, label in meant.items() if label in meant
    ]:
        yield CheckWarning(
            f"classes look exchanged: a predicted {some(cycle, 3)}",
            help="check that the model and the data number the classes alike",
        )
