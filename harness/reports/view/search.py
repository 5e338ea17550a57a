"""What a search for a better score came to."""

import shlex
from collections.abc import Iterator, Sequence

from harness.records import events
from harness.records.receipt import Improvement, Receipt, Trial
from harness.records.store import Store
from harness.reports.view.notices import Notice
from harness.reports.wording import change, number, signed
from harness.text import count


def on_stand_in(run: Receipt) -> bool:
    """Did the agent work on a stand-in? Then only the step `sealed` ran on the true data."""
    return run.backend != "none" and bool(run.declaration.get("sealed") or "improve" in run.declaration)


def ended_worse(run: Receipt) -> bool:
    """Did a search pass its checks with a result that is worse than the unpatched command's?"""
    return run.checked and run.improvement is not None and run.improvement.verdict == "worse"


def trials_of(run: Receipt, store: Store) -> list[Trial]:
    """A search that failed or was killed has its trials only in its events."""
    if run.improvement or "improve" not in run.declaration:
        return run.improvement.trials if run.improvement else []
    return [tried.trial for tried in store.history(run.id).all(events.Tried)]


def search_notices(run: Receipt, trials: Sequence[Trial]) -> Iterator[Notice]:
    if found := run.improvement if run.checked else None:
        yield Notice("note", "on the sealed data", _outcome(found), beside_number=True)
        verdict = f"{found.verdict} ({found.basis})" if found.basis else found.verdict
        yield Notice("warning" if ended_worse(run) else "note", "verdict", verdict, beside_number=True)
        yield Notice("note", "on the stand-in", _survival(found))
        if run.patch and not ended_worse(run):
            command = f"harness apply {shlex.quote(run.id)}"
            yield Notice("note", "next", f"`{command}` brings the patch into the project")
    elif trials:
        first, values = number(trials[0].value), [trial.value for trial in trials]
        span = f"from {number(min(values))} to {number(max(values))}; the project's own command scored {first}"
        yield Notice("note", "on the stand-in", f"{count(len(trials) - 1, 'trial')} and no verdict, {span}")


def _outcome(found: Improvement) -> str:
    result = f"{found.metric} {number(found.value)}"
    if found.baseline is None or found.difference is None:
        return f"{result}, and the unpatched command has no score"
    return (
        f"{result} against {number(found.baseline)} unpatched, a change of {change(found.difference, found.interval)}"
    )


def _survival(found: Improvement) -> str:
    """How much of the gain on the stand-in was still there on the sealed data."""
    chosen = "the submission" if found.chosen is None else f"trial {found.chosen}"
    text = (
        f"{count(max(len(found.trials) - 1, 0), 'trial')}; {chosen} changed it by {signed(found.stand_in_difference)}"
    )
    gained = found.stand_in_difference > 0 if found.goal == "max" else found.stand_in_difference < 0
    if not gained or found.difference is None:
        return text
    share = found.difference / found.stand_in_difference
    return f"{text}, and {'all' if share >= 1 else 'none' if share <= 0 else f'{share:.0%}'} of that gain survived"
