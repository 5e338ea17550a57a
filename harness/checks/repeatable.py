"""The `repeatable` check: the same command gives the same values when it is run again."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace

from harness.claims import exact_digits, within_tolerance
from harness.claims.values import SIGNIFICANT
from harness.errors import CheckFailed, CheckWarning, Inconclusive, Objection, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.scoring import Unscorable
from harness.text import some

# Different predictions are often right equally often, so after one such run a few more are made.
MOST_RUNS = 4
SEED_IT = "seed every source of randomness, and put the model in evaluation mode"


@check("repeatable", when="last", applies=lambda experiment: experiment.asks_for("repeatable"))
def repeatable(attempt: Attempt) -> Generator[Objection, None, str]:
    """Run the command again, and refuse a value that moves by more than its rounding or its `tolerance`."""
    if not attempt.experiment.asks_for("repeatable"):
        raise Skipped("declare `checks: {repeatable: true}`; it costs another run")
    moved = False
    for _ in range(MOST_RUNS):
        again = attempt.rerun()  # with no replay, which would give an unseeded script the same random numbers
        if not again.rows.finished:
            if again.record.outcome and again.record.outcome.stopped:
                raise Inconclusive(f"a second run {again.record.outcome.stopped}")
            message = "the same command did not finish when it was run again"
            raise CheckFailed(message, notes=again.output.splitlines()[-5:], help=SEED_IT)
        if failures := list(_differences(attempt, again)):
            yield from failures
            return ""
        moved = moved or any(_predictions_moved(part, again) for part in attempt.parts)
        if not moved:
            return "the model's replies came from the tape both times" if again.calls.replayed else ""
    yield CheckWarning(f"the values held in {MOST_RUNS} more runs, but the predictions did not", help=SEED_IT)
    return ""


def _differences(attempt: Attempt, again: Attempt) -> Iterator[CheckFailed]:
    for key, first in attempt.results.items():
        second = again.results.get(key)
        if second is None:
            notes = [again.results.unread[key].message] if key in again.results.unread else []
            yield CheckFailed(f"{key} could not be read from a second run", notes=notes, help=SEED_IT)
            continue
        first, second = _in_full(attempt.part(key), key, first), _in_full(again.part(key), key, second)
        tolerance, digits = attempt.experiment.metrics[key.metric].tolerance, min(first.digits, second.digits)
        if first.n != second.n or not within_tolerance(tolerance, first.value, second.value, digits):
            yield CheckFailed(
                f"{key} was {first.value:.10g} (n={first.n}), and {second.value:.10g} (n={second.n}) when run again",
                where=first.where,
                help=SEED_IT,
                declare="for a value that varies by nature, declare a number as its `tolerance`",
            )
    if new := [key for key in again.results if key not in attempt.results]:
        yield CheckFailed(f"a second run also reported {some(new)}", help=SEED_IT)


def _in_full(part: Attempt, key: str, result: Result) -> Result:
    """Give the value four significant digits, so that printing fewer cannot hide a change in the predictions."""
    with suppress(Skipped, Unscorable):
        scorer = part.results.scorer(key)
        variant = scorer.fitting(part.scored, result.value, result.digits) if scorer else None
        if variant:
            value = variant.score(part.scored)
            digits = exact_digits(value) - SIGNIFICANT + 4
            if result.digits < digits:
                return replace(result, value=value, digits=digits)
    return result


def _predictions_moved(part: Attempt, again: Attempt) -> bool:
    key = next((key for key in part.results if key in again.results), None)
    with suppress(Skipped):
        if key is not None:
            before, after = part.scored, again.part(key).scored
            from harness.scoring.columns import Columns

            return not (before.index.equals(after.index) and Columns.of(before).predicts_as(Columns.of(after)))
    return False
