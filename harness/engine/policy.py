"""When a run ends. A policy takes submissions until the run is closed, and then finishes it."""

import time
from collections.abc import Callable
from functools import cached_property

from harness.engine.run import Attempted, Run
from harness.engine.views import View
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.receipt import Step
from harness.text import count, one_line


class FirstPass:
    """The first attempt that passes every check is the result."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.passed: Attempted | None = None

    @cached_property
    def view(self) -> View:
        """What the agent works on, and its submissions are judged on."""
        return self.run.view

    def submit(self, submission: Submission) -> Attempted:
        return self.take(self.run.attempt(submission, self.view))

    def take(self, attempted: Attempted) -> Attempted:
        """Close the run if this attempt, the latest, is to be its last."""
        run, most = self.run, self.run.experiment.limits.attempts
        forced = run.forced_ending(attempted.judgement.crash)
        if attempted.judgement.passed:
            self.passed = attempted
            run.close("passed")
        elif forced:
            run.close(*forced)
        elif run.history.attempts >= most:
            run.close("limit", f"no attempt passed, and {count(most, 'attempt')} is the limit (limits.attempts)")
        return attempted

    def finish(self) -> None:
        if self.passed:
            self.run.conclude(self.passed)
        else:
            self.run.end(*self.run.closing or ("failed", "the agent stopped"))


def run_once(run: Run, submission: Submission) -> Attempted:
    """All there is to a run without an agent: one attempt, which is the result or the end."""
    name = "files" if run.experiment.is_finished_job else "command"
    attempted = harness_step(run, name, submission, lambda: run.attempt(submission, run.view), in_receipt=False)
    end_with(run, attempted)
    return attempted


def harness_step(
    run: Run, name: str, submission: Submission, attempt: Callable[[], Attempted], in_receipt: bool = True
) -> Attempted:
    """Make an attempt on the harness's own account, and show it as a step."""
    began, attempted = time.monotonic(), attempt()
    number, seconds = len(run.history.steps) + 1, round(time.monotonic() - began, 3)
    subject = one_line(submission.command or ", ".join(run.experiment.outputs), 200)
    step = Step(number=number, tool=name, subject=subject, ok=True, seconds=seconds)
    run.journal.add(events.Stepped(step=run.step_of(attempted, step), in_receipt=in_receipt))
    return attempted


def end_with(run: Run, last: Attempted, where: str = "") -> None:
    """End the run on an attempt that no other will follow."""
    if last.judgement.passed:
        run.conclude(last)
    else:
        run.fail(last.judgement, where)
