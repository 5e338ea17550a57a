"""What happens in a run. The engine appends each event to the run's folder, and all else is read from them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from harness.records.attempt_record import Submission, ViewName
from harness.records.receipt import Calls, Evidence, Finding, Improvement, Metric, State, Status, Step, Tokens, Trial

FILE = "events.jsonl"


class Event(BaseModel):
    """Where a field has the name of one of the receipt's, it is that field."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def line(self) -> str:
        return json.dumps({"event": type(self).__name__, **self.model_dump(mode="json")}) + "\n"


class Started(Event):
    id: str
    experiment: str
    settings: dict[str, str | int | float]
    batch: str
    resumes: str
    started: str
    declaration: dict[str, Any]
    cache: list[str]
    plugins: dict[str, str]
    harness: str


class Assigned(Event):
    """It is known who does the work."""

    backend: str = "none"
    model: str = ""
    earlier_passes: int = 0


class Prepared(Event):
    """The project was set aside, and its files were pinned."""

    sandbox: str
    pins: list[str]
    files: dict[str, str]
    git: dict[str, Any] | None
    python: str
    packages: dict[str, str]


class Noted(Event):
    """Something that the person should know now, and that is no part of the result."""

    text: str


class Submitted(Event):
    """An attempt began."""

    submission: Submission
    view: ViewName = "true"


class Digested(Event):
    """The code that the latest attempt ran, or that the agent gave up on."""

    code: dict[str, str]
    python: str = ""
    packages: dict[str, str] = {}


class Called(Event):
    """What the latest attempt asked of a model's API."""

    calls: Calls | None


class Judged(Event):
    states: dict[str, State]
    reasons: dict[str, str]
    findings: list[Finding]
    binding: list[str] = []  # checks that have failed, and must therefore pass before the run can
    lasting: dict[str, str] = {}  # see CheckFailed.lasting


class Found(Event):
    """The declared command ran on the project's own files, before the agent changed any. No check stands behind it."""

    as_found: dict[str, Metric]


class Stepped(Event):
    step: Step
    in_receipt: bool = True  # the one command of a run without an agent is only shown


class Tried(Event):
    """A trial of a search passed the checks that need no rerun."""

    trial: Trial
    submission: Submission
    folder: str  # of its record, in the run's folder
    evidence: list[tuple[Evidence, ...]]  # of the result to improve, for each seed


class Inherited(Event):
    """What the agent said in the run that this one takes over from."""

    concerns: str


class Opened(Event):
    """The sealed data is about to be scored."""

    sealed: str
    looks: int


class Spent(Event):
    tokens: Tokens


class Closed(Event):
    """No more submissions are taken. The stop policy then decides how the run ends."""

    status: Status
    reason: str = ""


class Measured(Event):
    metrics: dict[str, Metric]
    rows: str
    kept: dict[str, str]
    needs_accept: bool
    predictions: dict[str, str] = {}
    unseeded: list[str] = []
    opened: list[str] | None = None
    improvement: Improvement | None = None


class Ended(Event):
    status: Status
    reason: str = ""


class Timed(Event):
    seconds: float


def read_events(folder: Path) -> Iterator[Event]:
    """A run's events, less a last line that a kill cut short."""
    kinds = {kind.__name__: kind for kind in Event.__subclasses__()}
    with suppress(FileNotFoundError), open(folder / FILE, "rb") as file:
        for line in file:
            with suppress(ValueError, KeyError, TypeError):
                fields = json.loads(line)
                yield kinds[fields["event"]].model_validate(fields)
