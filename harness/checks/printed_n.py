"""Every declared metric is there, once, finite, and with its n."""

from collections.abc import Iterator

from harness.errors import CheckFailed
from harness.plugins.attempt import Attempt
from harness.plugins.registry import check
from harness.records.observation import Observation, Unread


@check("printed-n", blind=True)
def printed_n(attempt: Attempt) -> Iterator[CheckFailed]:
    """Fail if a metric is missing, ambiguous, not finite, or has no n on its line or in its JSON object."""
    from harness.observers.printed.choice import OtherSplit

    for name, observation in attempt.observations.items():
        if isinstance(observation, Unread):
            yield CheckFailed(
                observation.message, help=observation.help, where=observation.where, notes=observation.notes
            )
            continue
        if isinstance(observation, OtherSplit):
            instead = f"for the {observation.wanted} split" if observation.wanted else "for held-out rows"
            yield CheckFailed(
                f"{name} is reported only for the {observation.split} split",
                where=observation.where,
                help=f"report it {instead}",
                declare=f"if this is the value meant, declare the metric as `{observation.split}_{name}`",
            )
        if observation.n == 0:
            yield CheckFailed(f"{name} rests on no rows: n is 0", where=observation.where, help="check what was loaded")
        elif observation.n is None:
            yield _no_n(attempt, name, observation)


def _no_n(attempt: Attempt, name: str, observation: Observation) -> CheckFailed:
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
    return CheckFailed(f"{name} has no n", where=observation.where, help=help, notes=notes)
