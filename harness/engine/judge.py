"""The one judge: it calls every registered check, and keeps what each of them said."""

import inspect
import linecache
import math
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.attempt import Attempt
from harness.plugins.registry import Check, Moment, Registry
from harness.records.observation import Unread
from harness.records.receipt import Finding, State
from harness.text import cut, one_line, plain

_MOST_FINDINGS = 20  # of one check at one time


@dataclass
class Verdict:
    """What one check made of one attempt."""

    state: State = "passed"
    reason: str = ""
    objections: list[Objection] = field(default_factory=list)
    undecided: Undecided | None = None


def examine(check: Check, attempt: Attempt, options: dict[str, Any]) -> Verdict:
    verdict = Verdict()
    try:
        if lacking := check.lacks(options):
            raise Skipped(f"declare `checks: {{{check.name}: {{{', '.join(f'{name}: ...' for name in lacking)}}}}}`")
        returned = check.function(attempt, **options)
        if inspect.isgenerator(returned):
            returned = _drain(returned, verdict.objections.append)
        if not isinstance(returned, str | None):  # `return False` would otherwise pass in silence
            raise TypeError(f"it returned {one_line(repr(returned), 60)}; a check raises CheckFailed to fail")
        verdict.reason = returned or ""
    except Objection as objection:
        verdict.objections.append(objection)
    except AssertionError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        source = linecache.getline(frame.filename, frame.lineno or 0).strip()
        verdict.objections.append(CheckFailed(str(error) or f"this does not hold: {source or 'an assertion'}"))
    except Undecided as undecided:
        verdict.state = "inconclusive" if isinstance(undecided, Inconclusive) else "skipped"
        verdict.reason, verdict.undecided = undecided.reason, undecided
    except HarnessError as error:
        return Verdict("crashed", str(error), verdict.objections)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit and pytest.fail too
        own = inspect.unwrap(check.function).__code__.co_filename
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        where = f" ({check.origin}, line {lines[-1]})" if lines else f" ({check.origin})"
        return Verdict("crashed", f"{type(error).__name__}: {one_line(str(error), 500)}{where}", verdict.objections)
    if any(not isinstance(objection, CheckWarning) for objection in verdict.objections):
        verdict.state, verdict.reason = "failed", ""
    return verdict


def _drain(generator: Any, keep: Callable[[Objection], None]) -> object:
    while True:
        try:
            objection = next(generator)
        except StopIteration as end:
            return end.value
        if not isinstance(objection, Objection):
            raise TypeError(f"it yielded {one_line(repr(objection), 60)}, not a CheckFailed or a CheckWarning")
        keep(objection)


class Judge:
    """Its state is that of one run. `attempts` and `step` say where the run is."""

    def __init__(self, experiment: Experiment, registry: Registry) -> None:
        self.experiment, self.checks = experiment, registry.checks
        self.states: dict[str, State] = {}
        self.reasons: dict[str, str] = {}
        self.findings: list[Finding] = []
        self.lasting: dict[str, str] = {}
        self.attempts = self.step = 0
        self._failed: set[str] = set()
        for name in self.checks:
            self._set(name, *(("skipped", "no attempt was made") if self._on(name) else ("off", "")))

    @property
    def crash(self) -> str:
        crashed = [name for name, state in self.states.items() if state == "crashed"]
        return "\n".join(f"the check `{name}` crashed: {self.reasons[name]}" for name in crashed)

    def before(self, attempt: Attempt) -> list[Finding]:
        return self.look(attempt, "before", ["before"])

    def after_step(self, attempt: Attempt) -> list[Finding]:
        return self.look(attempt, "step", ["step"])

    def attempt(self, attempt: Attempt) -> list[Finding]:
        """All the findings of one attempt. It passes if none is an error and no check crashed."""
        start = len(self.findings)
        self.look(attempt, "attempt", ["attempt", "step"])
        if not self._objected(start):
            self._insist_on_values(attempt)
        if not self._objected(start):
            self.look(attempt, "last", ["last"])
        else:
            for name in self._due(["last"]):
                if name not in self._due(["attempt", "step"]):
                    self._set(name, "skipped", "it runs once the other checks pass")
        return self.findings[start:]

    def record(self, check: str, objection: Objection) -> Finding:
        """Also for an objection that the run itself makes in a check's name."""
        severity: Literal["error", "warning"] = "warning" if isinstance(objection, CheckWarning) else "error"
        finding = Finding(
            check=check,
            severity=severity,
            attempt=self.attempts,
            step=self.step,
            message=_tidy(objection.message) or "the check gave no message",
            help=_tidy("; ".join(filter(None, [objection.help, objection.declare]))),
            where=_tidy(objection.where),
            notes=[_tidy(note) for note in objection.notes[:40]],
        )
        self.findings.append(finding)
        if severity == "error":
            self._set(check, "failed", "")
            if not isinstance(objection, CheckFailed) or objection.binding:
                self._failed.add(check)
        if isinstance(objection, CheckFailed) and objection.lasting:
            self.lasting[check] = objection.lasting
        return finding

    def for_agent(self, findings: list[Finding]) -> str:
        """In a blind run, only the checks that promise to quote no label or score are read out."""
        texts = []
        for finding in sorted(findings, key=lambda finding: finding.severity):
            if not self.experiment.blind or self.checks[finding.check].blind:
                texts.append(str(finding))
            elif finding.severity == "error":
                rule = self.checks[finding.check].description.partition("\n")[0]
                texts.append(f"error[{finding.check}]: a blind run withholds the details. The check: {rule}")
        unique = list(dict.fromkeys(texts))
        return "\n\n".join(cut(text, max(800, 7500 // len(unique))) for text in unique)

    def _on(self, name: str) -> bool:
        return self.experiment.checks.get(name) is not False

    def _due(self, moments: list[Moment]) -> list[str]:
        return [n for n, c in self.checks.items() if self._on(n) and set(c.moments(self.experiment)) & set(moments)]

    def _objected(self, start: int) -> bool:
        return bool(self.crash) or any(finding.severity == "error" for finding in self.findings[start:])

    def look(self, attempt: Attempt, now: Moment, moments: list[Moment]) -> list[Finding]:
        start, attempt.when = len(self.findings), now
        undecided: dict[str, Undecided] = {}
        for name in self._due(moments):
            check, kept = self.checks[name], (self.states[name], self.reasons.get(name, ""))
            verdict = examine(check, attempt, check.arguments(self.experiment.checks.get(name, True)))
            for objection in verdict.objections[:_MOST_FINDINGS]:
                self.record(name, objection)
            if verdict.state == "failed" and not any(
                f.check == name and f.severity == "error" for f in self.findings[start:]
            ):
                self.record(name, next(o for o in verdict.objections if not isinstance(o, CheckWarning)))
            if now == "step" and self.attempts and verdict.state != "crashed":
                self._set(name, *kept)  # a state is that of the last attempt
            else:
                self._set(name, verdict.state, verdict.reason)
            if verdict.undecided and now != "step" and self._required(name):
                undecided[name] = verdict.undecided
        explained = self._objected(start)
        for name, why in undecided.items():
            if not (explained and isinstance(why, Blocked)):
                self._insist(name, why)
        return self.findings[start:]

    def _required(self, name: str) -> bool:
        declared = self.experiment.checks.get(name)
        return name in self._failed or (isinstance(declared, dict) and bool(declared.get("required")))

    def _insist(self, name: str, why: Undecided) -> None:
        because = "it failed earlier in this run" if name in self._failed else "it is declared `required`"
        state = "is inconclusive" if isinstance(why, Inconclusive) else "was skipped"
        advice = why.help or "remove what keeps it from deciding; a fixed seed usually does"
        self.record(
            name, CheckFailed(f"this check must pass, since {because}, but it {state}: {why.reason}", help=advice)
        )

    def _insist_on_values(self, attempt: Attempt) -> None:
        """Whichever checks are off, a run without its numbers has no result."""
        if not attempt.finished:
            self.record("command", CheckFailed("the command did not finish, so it has no result"))
            return
        for name, observation in attempt.observations.items():
            if isinstance(observation, Unread):
                self.record(
                    "printed-n", CheckFailed(observation.message, help=observation.help, notes=observation.notes)
                )
            elif name not in attempt.readable_metrics or not math.isfinite(observation.value):
                self.record("printed-n", CheckFailed(f"{name} has no finite value with an n", where=observation.where))

    def _set(self, name: str, state: State, reason: str) -> None:
        self.states[name] = state
        self.reasons.pop(name, None)
        if reason:
            self.reasons[name] = _tidy(reason)


def _tidy(text: object) -> str:
    return cut(plain(str(text)), 4000)
