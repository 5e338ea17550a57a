"""A run so far, as its events tell it. The receipt is built here, and nowhere else."""

from collections.abc import Iterable
from typing import Any, TypeVar

from harness.records import events
from harness.records.receipt import KILLED, Finding, Receipt, State, Status, Step, Tokens

E = TypeVar("E", bound=events.Event)

# The fields of these events are the receipt's own. Of several events of one kind, the latest counts.
_FIELDS = (
    events.Started,
    events.Assigned,
    events.Prepared,
    events.Digested,
    events.Called,
    events.Found,
    events.Opened,
    events.Ended,
    events.Timed,
)


class History:
    def __init__(self, happened: Iterable[events.Event] = ()) -> None:
        self.events = list(happened)

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def latest(self, kind: type[E]) -> E | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    @property
    def attempts(self) -> int:
        return len(self.all(events.Submitted))

    @property
    def steps(self) -> list[Step]:
        return [event.step for event in self.all(events.Stepped) if event.in_receipt]

    @property
    def findings(self) -> list[Finding]:
        return [finding for event in self.all(events.Judged) for finding in event.findings]

    @property
    def states(self) -> dict[str, State]:
        return {check: state for event in self.all(events.Judged) for check, state in event.states.items()}

    @property
    def reasons(self) -> dict[str, str]:
        latest = {check: event.reasons.get(check) for event in self.all(events.Judged) for check in event.states}
        return {check: reason for check, reason in latest.items() if reason}

    @property
    def tokens(self) -> Tokens:
        spent = [event.tokens for event in self.all(events.Spent)]
        return Tokens(**{kind: sum(getattr(tokens, kind) for tokens in spent) for kind in Tokens.model_fields})

    @property
    def concerns(self) -> str:
        """The concerns of every submission, so that a doubt is not lost when the agent does not repeat it."""
        said = [event.concerns for event in self.all(events.Inherited)]
        said += [event.submission.concerns.strip() for event in self.all(events.Submitted)]
        return "\n".join(dict.fromkeys(filter(None, said)))

    @property
    def standing_verdicts(self) -> list[events.Judged]:
        """The verdicts that bind later ones: once sealed data is opened, those on the stand-in no longer do."""
        opened = next((at for at, event in enumerate(self.events) if isinstance(event, events.Opened)), 0)
        return [event for event in self.events[opened:] if isinstance(event, events.Judged)]

    @property
    def closing(self) -> tuple[Status, str] | None:
        """Why no more submissions are taken. The first reason stands."""
        first = next((event for event in self.events if isinstance(event, events.Closed | events.Ended)), None)
        return (first.status, first.reason) if first else None

    def receipt(self) -> Receipt:
        """Build the receipt. A run that has not ended, as after a kill, has the status `error`."""
        fields: dict[str, Any] = {"status": "error", "reason": KILLED}
        for event in self.events:
            if isinstance(event, _FIELDS):
                fields |= dict(event)
        if submitted := self.latest(events.Submitted):
            fields |= {name: getattr(submitted.submission, name) for name in ("command", "patch", "summary")}
        if fields["status"] == "passed":
            fields |= dict(self.all(events.Measured)[-1])
        return Receipt(
            **fields,
            concerns=self.concerns,
            attempts=self.attempts,
            steps=self.steps,
            tokens=self.tokens,
            checks=self.states,
            reasons=self.reasons,
            findings=self.findings,
        )
