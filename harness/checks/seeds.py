"""The `seeds` check."""

from collections.abc import Sequence
from contextlib import suppress

from harness.errors import CheckFailed, CheckWarning, Skipped, Undecided
from harness.plugins.marks import check
from harness.results.attempt import Attempt


@check("seeds", blind=True, applies=lambda experiment: experiment.seeds)
def seeds(attempt: Attempt) -> str | None:
    """Every seed scores as many rows, and another seed gives another result."""
    experiment, each = attempt.experiment, attempt.seeds
    if not experiment.seeds:
        raise Skipped("declare `seeds`")
    first = each[0].metrics
    for key, metric in attempt.metrics.items():
        if key in first and metric.n != first[key].n:
            message = f"{key} has n={metric.n}, and n={first[key].n} with the first seed"
            chooses_rows = experiment.data.in_code if experiment.data else experiment.record
            raise (CheckWarning if chooses_rows else CheckFailed)(message, help="score as many rows with every seed")
    if len(each) < 2 or not _all_alike(each):
        return None
    message = f"all {len(each)} seeds gave the same results"
    help = "seed every source of randomness with the given seed, and with nothing else"
    unpatched = attempt.earlier[: len(each)]  # in a search, that is trial 0
    if experiment.improve and attempt.record.view == "stand-in" and unpatched and not _all_alike(unpatched):
        raise CheckFailed(f"{message}, and without your changes they do not", help=help)
    raise CheckWarning(f"{message}, so their spread says nothing", help=help)


def _all_alike(attempts: Sequence[Attempt]) -> bool:
    """Two seeds may well score the same with other predictions."""
    first, *others = attempts
    if any(_values(other) != _values(first) for other in others):
        return False
    with suppress(Undecided):
        pairs = (pair for other in others for pair in zip(first.parts, other.parts, strict=False))
        return all(a.rows.predictions.equals(b.rows.predictions) for a, b in pairs)
    return True


def _values(attempt: Attempt) -> dict[str, float]:
    return {key: metric.value for key, metric in attempt.metrics.items()}
