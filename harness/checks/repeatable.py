"""The same command, run again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.errors import CheckFailed, CheckWarning, Inconclusive, Objection, Skipped
from harness.plugins.registry import check
from harness.records.observation import SIGNIFICANT, Observation, exact_digits, within_rounding
from harness.scoring import Unscorable

if TYPE_CHECKING:
    from harness.plugins.attempt import Attempt

# Different predictions are often right equally often, so after one such run a few more are made.
MOST_RUNS = 4
SEED = "seed every source of randomness, and put the model in evaluation mode"


@check("repeatable", when="last")
def repeatable(attempt: Attempt) -> Iterator[Objection]:
    """Run the command again, and refuse a value that moves by more than its rounding or its `tolerance`."""
    if not attempt.asked_for("repeatable"):
        raise Skipped("declare `checks: {repeatable: true}`; it costs another run")
    moved = False
    for _ in range(MOST_RUNS):
        again = attempt.rerun()
        if not again.finished:
            assert again.outcome
            if again.outcome.stopped:
                raise Inconclusive(f"a second run {again.outcome.stopped}")
            raise CheckFailed(
                "the same command did not finish when it was run again", notes=again.output.splitlines()[-5:], help=SEED
            )
        if failures := list(_differences(attempt, again)):
            yield from failures
            return
        moved = moved or _predictions_moved(attempt, again)
        if not moved:
            return
    yield CheckWarning(f"the values held in {MOST_RUNS} more runs, but the predictions did not", help=SEED)


def _differences(attempt: Attempt, again: Attempt) -> Iterator[CheckFailed]:
    for name, first in attempt.observations.items():
        second, tolerance = again.observations[name], attempt.experiment.metrics[name].tolerance
        if not isinstance(first, Observation):
            continue
        if not isinstance(second, Observation):
            yield CheckFailed(f"{name} could not be read from a second run", notes=[second.message], help=SEED)
            continue
        first, second = _in_full(attempt, name, first), _in_full(again, name, second)
        if tolerance is None:
            same = within_rounding(first.value, second.value, min(first.digits, second.digits))
        else:
            same = round(abs(first.value - second.value), 12) <= tolerance
        if not same or first.n != second.n:
            yield CheckFailed(
                f"{name} was {first.value:.10g} (n={first.n}), and {second.value:.10g} (n={second.n}) when run again",
                where=first.where,
                help=f"{SEED}; for a value that varies by nature, the person can declare a `tolerance`",
            )


def _in_full(attempt: Attempt, name: str, observation: Observation) -> Observation:
    """Printing fewer digits must not hide a change that the predictions show: four significant ones count."""
    with suppress(Skipped, Unscorable):
        if (scorer := attempt.scorer(name)) and (
            found := scorer.fitting(attempt.scored, observation.value, observation.digits)
        ):
            value = found.score(attempt.scored)
            if observation.digits < (digits := exact_digits(value) - SIGNIFICANT + 4):
                return replace(observation, value=value, digits=digits)
    return observation


def _predictions_moved(attempt: Attempt, again: Attempt) -> bool:
    with suppress(Skipped):
        before, after = attempt.scored, again.scored
        from harness.scoring.columns import Columns

        return not (before.index.equals(after.index) and Columns.of(before).predicts_as(Columns.of(after)))
    return False
