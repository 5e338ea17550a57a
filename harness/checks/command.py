"""The check that the command ran to its end, with the likeliest cause where it did not."""

import os
import re
import signal
from collections.abc import Iterator
from typing import NamedTuple

from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import one_line, plain, some
from harness.workspace.absent import NOT_FOUND
from harness.workspace.process import Outcome

_GIT = re.compile(r"^fatal: |\[.git., |\bgit\.exc\.|\.git/", re.MULTILINE)


class Advice(NamedTuple):
    help: str  # for the author of the code
    declare: str = ""  # for the person alone


_OUT_OF_MEMORY = Advice(
    "the kernel or a scheduler does that when memory runs out: use smaller batches or fewer workers",
    "give the job more memory (`dmesg` or `sacct` shows the cause), lower `--jobs`, "
    "and keep TMPDIR, which holds the copies, on a disk and not in memory",
)
_ENDED = Advice("the harness did not send it: look for a scheduler's time limit, `ulimit -t` or `timeout`")
_CRASHED = Advice("native code crashed: `python -X faulthandler` shows where")
_BY_SIGNAL = {"SIGKILL": _OUT_OF_MEMORY, "SIGTERM": _ENDED, "SIGXCPU": _ENDED}
_BY_SIGNAL |= dict.fromkeys(["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL"], _CRASHED)
_NO_SECRET = Advice("commands get no variable that looks secret", "name the one that it needs under `env`")
# What the confinement causes, by a pattern in the end of the output.
_BY_OUTPUT = {
    "EOFError": Advice("commands get no standard input"),
    "Read-only file system": Advice(
        "a command may write only to its own copy, to $TMPDIR and to a `cache`", "declare a `cache`"
    ),
    "API_KEY|_TOKEN|api_key": _NO_SECRET,
    "(?i)munge": Advice("Slurm is out of reach, since its jobs would not be confined", "declare `sandbox: off`"),
}


@check("command", blind=True)
def command(attempt: Attempt, fixed: bool = False) -> Iterator[CheckFailed]:
    """The command exits with 0, in time, and writes every declared output.

    fixed: it must also be the declared command.
    """
    outcome, declared = attempt.record.outcome, attempt.experiment.command
    assert outcome is not None
    if fixed and attempt.command.strip() != (declared or "").strip():
        message = f"the command is fixed, and `{one_line(attempt.command)}` is not the declared one"
        yield CheckFailed(message, help=f"submit exactly: {declared}")
    what = f"the stage `{one_line(outcome.stage)}`" if outcome.stage else "the command"
    if attempt.calls.missing:  # `calls` says which request it was
        yield CheckFailed(f"{what} {outcome.stopped}")
    elif not outcome.ok:
        advice = _advice(attempt.experiment, outcome, outcome.stage or attempt.command)
        message = f"{what} {_ending(attempt.experiment, outcome)}"
        yield CheckFailed(message, notes=last_lines(outcome, 15), help=advice.help, declare=advice.declare)
    elif attempt.record.missing:
        yield CheckFailed(
            f"the command did not write {some(attempt.record.missing)}",
            notes=last_lines(outcome, 5),
            help="declared outputs are absent when an attempt starts, so the command itself must write them",
        )


def _ending(experiment: Experiment, outcome: Outcome) -> str:
    if limit := _time_limit(experiment, outcome):
        return f"{outcome.stopped} ({limit})"
    if sent := _signal(outcome):
        return f"was ended by {sent} (exit code {outcome.code})"
    return outcome.stopped or f"exited with code {outcome.code}"


def _time_limit(experiment: Experiment, outcome: Outcome) -> str:
    """Return the limit that ended the command, if one did. It gets no more than is left of the run's time."""
    if not outcome.stopped.startswith("ran out of time"):
        return ""
    return "limits.command_seconds" if outcome.seconds > experiment.limits.command_seconds else "limits.seconds"


def _signal(outcome: Outcome) -> str:
    """Return the name of the signal that ended it. A shell reports that as 128 more than its number."""
    number = -outcome.code if outcome.code < 0 else outcome.code - 128
    return next((name for name in _BY_SIGNAL if signal.Signals[name] == number and not outcome.stopped), "")


def last_lines(outcome: Outcome, most: int) -> list[str]:
    lines = [line[:300] for line in plain(outcome.text[-30_000:]).splitlines() if line.strip()]
    return [f"| {line}" for line in lines[-most:]]


def _advice(experiment: Experiment, outcome: Outcome, command: str) -> Advice:
    advice = _if_stopped(experiment, outcome) or _if_lacking(experiment, outcome) or _if_confined(outcome, command)
    unset = [name for name in experiment.env if not os.environ.get(name)]
    lacking = f"`env` names {some(unset)}, which is not set: export it" if unset else ""
    if unset and advice is _NO_SECRET:
        return Advice("it lacks a key", f"{lacking}, or run with --replay if its calls to a model are stored")
    return advice._replace(declare="; ".join(filter(None, [lacking, advice.declare])))


def _if_stopped(experiment: Experiment, outcome: Outcome) -> Advice | None:
    limit = _time_limit(experiment, outcome)
    whole_run = f"`limits.seconds`, which gives the whole run {experiment.limits.seconds:g} s"
    if limit == "limits.seconds":
        return Advice("the whole run's time is up, so the command must be quicker", f"raise {whole_run}")
    if limit:
        stage = "" if outcome.stage else "; or move slow work to `prepare`, so that it is done once"
        return Advice("make it quicker", f"raise `limits.command_seconds`, and if need be {whole_run}{stage}")
    if outcome.stopped.startswith("printed more"):
        return Advice("print less, or write the details to a file")
    return _BY_SIGNAL.get(_signal(outcome))


def _if_lacking(experiment: Experiment, outcome: Outcome) -> Advice | None:
    end = outcome.text[-2000:]
    not_found = NOT_FOUND.search(end) or "matches no file" in outcome.stopped
    if _GIT.search("\n".join(end.strip().splitlines()[-3:])):
        return Advice("git knows only the commit, branch and nearest tag here: a copy has no history, index or remote")
    if not_found and experiment.blind and experiment.prepare:
        return Advice(
            "a stage sees only its `needs`, and a blind run withholds the data that the evaluated split is made from"
        )
    if outcome.stage:
        needed = f"the project has {some(outcome.absent)}: add it to the stage's `needs`" if outcome.absent else ""
        return Advice("a stage sees only its `needs`, and must write all that it `makes`", needed)
    if not not_found:
        return None
    help = "it runs in a clean copy of `workdir`, without the folders beside it, and finds only installed packages"
    if any(name.rpartition("/")[2].startswith(".env") for name in outcome.absent):
        return Advice("no copy holds a `.env` file", "set its variables yourself, and name the secret ones under `env`")
    what = f"{some(outcome.absent)} exists, but not in the copy: declare it" if outcome.absent else ""
    return Advice(help, f"{what or 'declare what lies elsewhere'} under `pin`, or under `cache` if it may change")


def _if_confined(outcome: Outcome, command: str) -> Advice:
    end = outcome.text[-2000:]
    for pattern, advice in _BY_OUTPUT.items():
        if re.search(pattern, end):
            return advice
    if re.search(r"(?<!\|)\|(?!\|)", command):
        return Advice("repair what made it fail. If a program before a pipe may fail, write `{ PROGRAM || true; } |`")
    if "CalledProcessError" in end and command.endswith(".ipynb"):
        return Advice("repair what made it fail. A `!` line counts: if it may fail, end it with `|| true`")
    return Advice("repair what made it fail")
