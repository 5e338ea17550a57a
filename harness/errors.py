"""Every way to object. Some are for the person, some for the agent."""

from collections.abc import Iterable
from importlib.util import find_spec


class HarnessError(Exception):
    """The harness cannot judge. For the person: exit code 2, and no traceback."""

    def __init__(self, message: str, *, help: str = "") -> None:
        super().__init__(message)
        self.message, self.help = message, help

    def __str__(self) -> str:
        return f"{self.message}\n  help: {self.help}" if self.help else self.message


class ReadError(HarnessError):
    """A file cannot be read as what it was declared to be."""


class ServiceError(HarnessError):
    """The model service failed. That is never the agent's failure."""


class ToolError(Exception):
    """A tool could not do what the agent asked. The message goes to the agent."""


class Objection(Exception):
    """What a check has to say. Raise one, or yield several.

    `help` is what the author of the code can do. `declare` is advice about the declaration, which only the person
    may change, so an agent is never shown it. A check with several rules names the `rule`, and `results` has the keys
    of those that it is about.
    """

    def __init__(
        self,
        message: str,
        *,
        help: str = "",
        where: str = "",
        notes: Iterable[str] = (),
        declare: str = "",
        rule: str = "",
        results: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.message, self.help, self.where, self.notes = str(message), help, where, list(notes)
        self.declare, self.rule, self.results = declare, rule, list(results)


class CheckFailed(Objection):
    """Fails the attempt.

    `lasting` is for a mistake that a repair cannot undo, such as having seen test labels. If a later attempt
    passes, the receipt keeps that text as a warning, and only `accept` stores it.

    Without `binding`, the check may still be skipped later in the run. That is for a failure that it found
    without having what it needs for a pass.
    """

    def __init__(
        self,
        message: str,
        *,
        help: str = "",
        where: str = "",
        notes: Iterable[str] = (),
        declare: str = "",
        rule: str = "",
        results: Iterable[str] = (),
        lasting: str = "",
        binding: bool = True,
    ) -> None:
        super().__init__(message, help=help, where=where, notes=notes, declare=declare, rule=rule, results=results)
        self.lasting, self.binding = lasting, binding


class CheckWarning(Objection):
    """Is recorded and shown, and does not fail the attempt."""


class Undecided(Exception):
    """A check gives no verdict. `help` says how to get one, should the check be required.

    `declare` is advice about the declaration, which is added to the reason for the person alone.
    """

    def __init__(self, reason: str, *, help: str = "", declare: str = "") -> None:
        super().__init__(reason)
        self.reason, self.help, self.declare = reason, help, declare


class Skipped(Undecided):
    """The check does not apply. The reason says what to declare."""


class Blocked(Skipped):
    """The attempt lacks something that the check needs, which another check reports."""


class Inconclusive(Undecided):
    """The check ran and could not decide."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise HarnessError(f"the `{extra}` extra is not installed", help=f"pip install 'experiment-harness[{extra}]'")


def explain(error: Exception) -> str:
    """For the person, without a traceback."""
    if isinstance(error, HarnessError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"the harness failed: {type(error).__name__}: {error} ({frame.filename.rpartition('/')[2]}:{frame.lineno})"


NO_SCORES = "the predictions have no `score` column"
NO_PREDICTIONS = "the predictions have no `prediction` column"


class Unscorable(Exception):
    """The metric cannot be computed on these rows. The message says what is lacking.

    A blind run shows the message to the agent, so labels are quoted only in `detail`.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = f"{message}: {detail}" if detail else message


class BadPredictions(Unscorable):
    """The predictions are at fault, so the command cannot have computed the metric from them either."""
