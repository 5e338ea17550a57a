import signal
from collections.abc import Iterator

from harness.errors import CheckFailed
from harness.plugins.attempt import Attempt
from harness.plugins.registry import check
from harness.text import one_line, plain, some
from harness.workspace.process import Outcome


@check("command", blind=True)
def command(attempt: Attempt, fixed: bool = False) -> Iterator[CheckFailed]:
    """The command exits with 0, in time, and writes every declared output.

    fixed: it must also be the declared command.
    """
    outcome, declared = attempt.outcome, attempt.experiment.command
    assert outcome is not None
    if fixed and attempt.command.strip() != (declared or "").strip():
        yield CheckFailed(
            f"the command is fixed, and `{one_line(attempt.command)}` is not the declared one",
            help=f"submit exactly: {declared}",
        )
    what = f"the stage `{one_line(outcome.stage)}`" if outcome.stage else "the command"
    if not outcome.ok:
        yield CheckFailed(f"{what} {_ending(outcome)}", notes=_last_lines(outcome), help=_advice(attempt, outcome))
    elif attempt.missing:
        yield CheckFailed(
            f"the command did not write {some(attempt.missing)}",
            notes=_last_lines(outcome, 5),
            help="declared outputs are absent when an attempt starts, so the command itself must write them",
        )


def _ending(outcome: Outcome) -> str:
    number = -outcome.code if outcome.code < 0 else outcome.code - 128
    if not outcome.stopped and number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT):
        return f"was ended by {signal.Signals(number).name} (exit code {outcome.code})"
    return outcome.stopped or f"exited with code {outcome.code}"


def _last_lines(outcome: Outcome, most: int = 15) -> list[str]:
    lines = [line[:300] for line in plain(outcome.text[-20_000:]).splitlines() if line.strip()]
    return [f"| {line}" for line in lines[-most:]]


def _advice(attempt: Attempt, outcome: Outcome) -> str:
    end = outcome.text[-2000:]
    if outcome.stopped.startswith("ran out of time"):
        return "make it quicker; the person can raise `limits.command_seconds`, or move slow work to `prepare`"
    lacking = "No such file" in end or "matches no file" in outcome.stopped
    if lacking and attempt.experiment.blind and attempt.experiment.prepare:
        return "a stage sees only its `needs`, and a blind run withholds the data that the evaluated split is made from"
    if outcome.stage:
        return "a stage sees only its `needs`, and must write all that it `makes`"
    if "EOFError" in end:
        return "commands get no standard input"
    if "Read-only file system" in end:
        return "a command may write to its own copy, to $TMPDIR and to a declared `cache`, and not to pinned files"
    if lacking or "not found" in end:
        return "it runs in a clean copy of `workdir`; what lies elsewhere must be declared under `pin` or `cache`"
    if any(word in end for word in ("API_KEY", "_TOKEN", "api_key")):
        return "commands get no secret-looking variable unless `env` names it"
    return "repair what made it fail"
