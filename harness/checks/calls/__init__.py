"""The `calls` check, which judges the script's calls to a model's API."""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Annotated, Literal

from pydantic import Field

from harness.errors import CheckFailed, CheckWarning, Objection, Skipped
from harness.plugins.marks import check
from harness.recorder.tape import Tally
from harness.results.attempt import Attempt
from harness.text import count, first

Rule = Literal["unanswered", "truncated", "label-in-prompt"]
ONE_IN = 20  # replies, of which no more may be cut off


@check("calls", when=("attempt", "last"), blind=True, applies=lambda experiment: experiment.record)
def calls(
    attempt: Attempt, allow: list[Rule] | None = None, seconds: Annotated[float, Field(gt=0)] = 300
) -> Generator[Objection, None, str]:
    """If the script calls a model, every request is answered in full, and no row's first prompt shows its label.

    allow: the rules whose errors become warnings.
    seconds: the time for each of the replayed runs that look for labels in the prompts.
    """
    if not attempt.experiment.record:
        raise Skipped("declare `record: true`")
    tally, allowed = attempt.calls, allow or []
    if tally.missing:
        raise CheckFailed(
            f"after {count(tally.replayed, 'replayed request')}, the script made one that is not on the tape",
            notes=[tally.missing],
            help="a replay needs the same prompts, model and settings as the stored run",
            declare="to call the service and store that run: harness run --accept",
            rule="not-on-tape",
        )
    if not tally.requests:
        raise Skipped("no call to a model's API was recorded; docs/model-api.md lists the libraries that are")
    if attempt.when != "last":
        yield from (_as_allowed(attempt, fault, allowed) for fault in (*_unanswered(tally), *_truncated(tally)))
        return ""
    data = attempt.experiment.data
    if attempt.experiment.blind:
        return ""
    if data is None or data.label is None:
        return "declare `data.label` to have the prompts searched for the labels"
    from harness.checks.calls.label_in_prompt import LabelSearch  # only now, since it loads pandas

    try:
        found = LabelSearch(attempt, seconds).result()
    except Skipped as why:
        return f"the prompts were not searched for the labels: {why.reason}"
    if isinstance(found, str):
        return found
    yield _as_allowed(attempt, found, allowed)
    return ""


def _as_allowed(attempt: Attempt, fault: Objection, allowed: list[Rule]) -> Objection:
    if isinstance(fault, CheckWarning):
        return fault
    if fault.rule in allowed:
        keys = attempt.results.entries  # so that the rule stands beside each number
        return CheckWarning(fault.message, notes=fault.notes, help=fault.help, rule=fault.rule, results=keys)
    waiver = f"to accept it, declare `checks: {{calls: {{allow: [{fault.rule}]}}}}`"
    fault.declare = "; ".join(filter(None, [fault.declare, waiver]))
    return fault


def _unanswered(tally: Tally) -> Iterator[Objection]:
    failures = tally.failures
    if failures:
        reasons = Counter(failure.reason for failure in failures)
        refused = all(reason.startswith(("HTTP 400", "HTTP 413", "HTTP 422")) for reason in reasons)
        notes = first([f"{number:,} × {reason}" for reason, number in reasons.most_common()], 3)
        yield CheckFailed(
            f"{len(failures):,} of {tally.requests:,} requests went unanswered, so the score is not the model's",
            notes=[*notes, f"the first was {failures[0].prompt}"],
            help="mend the requests that the service refuses" if refused else "try them again, or wait for the service",
            declare="`harness run --resume` pays only for what was not answered, or has changed",
            rule="unanswered",
            binding=False,
        )


def _truncated(tally: Tally) -> Iterator[Objection]:
    cut_off = sum(each.replies for each in tally.cut_off)
    message = f"{cut_off:,} of {tally.replies:,} replies were truncated by their token limit"
    notes = [f"at {each.limit} tokens: " * (each.limit < math.inf) + each.prompt for each in tally.cut_off[:3]]
    help = "raise the limit, which also counts a model's reasoning"
    if ONE_IN * cut_off > tally.replies:
        yield CheckFailed(message, notes=notes, help=help, rule="truncated", binding=False)
    elif cut_off:
        yield CheckWarning(message, notes=notes, help=help, rule="truncated")
