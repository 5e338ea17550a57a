"""Every declared metric is there, once, finite, and with its n."""

from collections.abc import Iterator

from harness.attempt import Attempt
from harness.errors import CheckFailed
from harness.models.reading import Reading, Unread
from harness.plugins import check


@check("printed-n", blind=True)
def printed_n(attempt: Attempt) -> Iterator[CheckFailed]:
    """Fail if a metric is missing, ambiguous, not finite, or has no n on its line or in its JSON object."""
    from harness.readers.mentions.choice import OtherSplit

    for name, reading in attempt.readings.items():
        if isinstance(reading, Unread):
            yield CheckFailed(reading.message, help=reading.help, where=reading.where, notes=reading.notes)
            continue
        if isinstance(reading, OtherSplit):
            instead = f"for the {reading.wanted} split" if reading.wanted else "for held-out rows"
            yield CheckFailed(
                f"{name} is reported only for the {reading.split} split",
                where=reading.where,
                help=f"report it {instead}; if this is the value meant, declare the metric as `{reading.split}_{name}`",
            )
        if reading.n == 0:
            yield CheckFailed(f"{name} rests on no rows: n is 0", where=reading.where, help="check what was loaded")
        elif reading.n is None:
            yield _no_n(attempt, name, reading)


def _no_n(attempt: Attempt, name: str, reading: Reading) -> CheckFailed:
    experiment = attempt.experiment
    options = experiment.metrics[name]
    if experiment.results and not options.pattern and not experiment.results.endswith((".txt", ".log")):
        help = "write the number of rows scored as `n` in the same object, or declare `n_key`"
    else:
        help = (
            f"print the number of rows scored on the same line, as in `{name}=VALUE n=COUNT`; "
            "if it is printed elsewhere, declare a `pattern` with the groups `value` and `n`"
        )
    if not options.n_from:
        help += "; for a script that must stay as it is, declare `n_from: predictions`"
    notes = []
    if options.n:
        notes.append(f"the declared `n: {options.n}` says what must be printed, and does not stand in for it")
    return CheckFailed(f"{name} has no n", where=reading.where, help=help, notes=notes)
