"""Every declared result is there, once, finite, and with its n."""

from collections.abc import Generator, Iterator

from harness.claims import Unread, wanted_split
from harness.errors import CheckFailed, CheckWarning, Objection
from harness.plugins.marks import check
from harness.records.key import Key
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.text import first, some


@check("printed-n", blind=True)
def printed_n(attempt: Attempt) -> Generator[Objection, None, str]:
    """Fail if a result is missing, ambiguous, not finite, or has no n on its line or in its JSON object."""
    attempt.rows.require_command()
    for key, found in attempt.results.entries.items():
        yield from _faults(attempt, key, found)
    totals = []
    for left_out in attempt.results.left_out.values():
        totals += [str(claim.place) for claim in left_out.totals]
        if left_out.strays:
            places = [str(claim.place) for claim in left_out.strays]
            yield CheckWarning(left_out.message, notes=first(places, 6), help=left_out.help)
    return f"taken for totals, and not checked: {some(totals, 3)}" if totals else ""


def _faults(attempt: Attempt, key: Key, found: Result | Unread) -> Iterator[CheckFailed]:
    if isinstance(found, Unread):
        yield CheckFailed(found.message, help=found.help, where=found.where, notes=found.notes, declare=found.declare)
        return
    if found.claim and found.claim.other_split:
        experiment, split = attempt.experiment, found.claim.split
        wanted = wanted_split(key.metric, experiment.evaluated if experiment.data else experiment.split)
        yield CheckFailed(
            f"{key} is reported only for the {split} split",
            where=found.where,
            help=f"report it for the {wanted} split" if wanted else "report it for held-out rows",
            declare=f"if this is the value meant, declare the metric as `{split}_{key.metric}`",
        )
    if found.n == 0:
        yield CheckFailed(f"{key} rests on no rows: n is 0", where=found.where, help="check what was loaded")
    elif found.n is None:
        yield _no_n(attempt, key, found)


def _no_n(attempt: Attempt, key: Key, found: Result) -> CheckFailed:
    results, options = attempt.experiment.results, attempt.experiment.metrics[key.metric]
    if results and not options.pattern and not results.endswith((".txt", ".log")):
        help = "write the number of rows scored as `n` in the same object or row"
        declare = "if it is elsewhere in the file, declare its path as `n_key`"
    else:
        help = f"print the number of rows scored on the same line, as in `{key.metric}=VALUE n=COUNT`"
        declare = "if it is printed on a line of its own, declare its name as `n_key`"
    if not options.n_from:
        declare += "; for a script that must stay as it is, declare `n_from: predictions`"
        declare += "" if attempt.experiment.record else " or `record: true`"
    notes = [found.claim.partial] if found.claim and found.claim.partial else []
    if options.n:
        notes.append(f"the declared `n: {options.n}` says what must be printed, and does not stand in for it")
    return CheckFailed(f"{key} has no n", where=found.where, help=help, notes=notes, declare=declare)
