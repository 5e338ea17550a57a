"""The one judge. It calls every check that is due, takes its verdict, and keeps nothing between calls."""

import inspect
import linecache
import math
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from harness.claims import Unread
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.marks import Check, Moment
from harness.records.events import Judged
from harness.records.receipt import Evidence, Finding, State
from harness.results.attempt import Attempt
from harness.text import cut, nearest, one_line, plain

_MOST_FINDINGS = 20  # of one check at one time


@dataclass(frozen=True)
class Verdict:
    """What one check made of one attempt."""

    state: State = "passed"
    reason: str = ""  # why there is no verdict, or how far it goes
    objections: tuple[Objection, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    undecided: Undecided | None = None

    def objecting(self, objection: Objection) -> "Verdict":
        verdict = replace(self, objections=(*self.objections, objection))
        return replace(verdict, state="failed", reason="") if is_error(objection) else verdict


def is_error(objection: Objection) -> bool:
    return not isinstance(objection, CheckWarning)


def examine(check: Check, attempt: Attempt, when: Moment, options: dict[str, Any]) -> Verdict:
    """Call one check, on an attempt of its own, so that no other check sees what it changes."""
    said: list[Objection | Evidence] = []
    with attempt.workspace.for_check() as workspace:
        own = replace(attempt, experiment=attempt.experiment.model_copy(deep=True), workspace=workspace, when=when)
        verdict = _call(check, own, options, said.append)
    objections = tuple(each for each in said if isinstance(each, Objection))
    evidence = tuple(each for each in said if isinstance(each, Evidence))
    if verdict.state != "crashed" and any(map(is_error, objections)):
        verdict = replace(verdict, state="failed", reason="")
    return replace(verdict, objections=objections, evidence=evidence)


def _call(check: Check, attempt: Attempt, options: dict[str, Any], say: Callable[[Any], None]) -> Verdict:
    try:
        lacking = check.lacks(options)
        if lacking:
            raise Skipped(f"declare `checks: {{{check.name}: {{{', '.join(f'{name}: ...' for name in lacking)}}}}}`")
        returned = check.function(attempt, **options)
        if inspect.isgenerator(returned):
            returned = _drain(returned, say)
        if not isinstance(returned, str | None):  # `return False` would otherwise pass in silence
            raise TypeError(f"it returned {one_line(repr(returned), 60)}; a check raises CheckFailed to fail")
        return Verdict(reason=returned or "")
    except Objection as objection:
        say(objection)
    except AssertionError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        source = linecache.getline(frame.filename, frame.lineno or 0).strip()
        say(CheckFailed(str(error) or f"this does not hold: {source or 'an assertion'}"))
    except Undecided as why:
        reason = "; ".join(filter(None, [why.reason, why.declare]))
        return Verdict("inconclusive" if isinstance(why, Inconclusive) else "skipped", reason, undecided=why)
    except HarnessError as error:
        return Verdict("crashed", str(error))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit and pytest.fail too
        own = inspect.unwrap(check.function).__code__.co_filename
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
        where = f" ({check.origin}, line {lines[-1]})" if lines else f" ({check.origin})"
        return Verdict("crashed", f"{type(error).__name__}: {one_line(str(error), 500)}{where}")
    return Verdict()


def _drain(generator: Any, say: Callable[[Any], None]) -> object:
    while True:
        try:
            said = next(generator)
        except StopIteration as end:
            return end.value
        if not isinstance(said, Objection | Evidence):
            raise TypeError(f"it yielded {one_line(repr(said), 60)}, not a CheckFailed or a CheckWarning")
        say(said)


@dataclass(frozen=True)
class Judgement:
    verdicts: Mapping[str, Verdict]
    attempts: list[Attempt] = field(default_factory=list)  # one for each seed, with the evidence that they earned

    @property
    def objectors(self) -> list[str]:
        return [check for check, verdict in self.verdicts.items() if verdict.state == "failed"]

    @property
    def crash(self) -> str:
        crashed = {check: verdict.reason for check, verdict in self.verdicts.items() if verdict.state == "crashed"}
        return "\n".join(f"the check `{check}` crashed: {_tidy(reason)}" for check, reason in crashed.items())

    @property
    def passed(self) -> bool:
        return not (self.objectors or self.crash)

    def findings(self, attempt: int = 0, step: int = 0, for_agent: bool = False) -> list[Finding]:
        """Return the objections as a receipt keeps them. An agent gets no advice that only the person can follow."""
        return [
            Finding(
                check=check,
                severity="error" if is_error(each) else "warning",
                attempt=attempt,
                step=step,
                message=_tidy(each.message) or "the check gave no message",
                help=_tidy(each.help if for_agent else "; ".join(filter(None, [each.help, each.declare]))),
                where=_tidy(each.where),
                notes=[_tidy(note) for note in each.notes[:40]],
                rule=each.rule,
                results=list(map(str, each.results)),
            )
            for check, each in self._objections()
        ]

    def event(self, attempt: int, step: int, with_states: bool = True) -> Judged:
        """Return the verdicts as an event. Without `with_states`, only a crash changes a check's state."""
        shown = {c: verdict for c, verdict in self.verdicts.items() if with_states or verdict.state == "crashed"}
        errors = [(check, each) for check, each in self._objections() if is_error(each)]
        return Judged(
            states={check: verdict.state for check, verdict in shown.items()},
            reasons={check: _tidy(verdict.reason) for check, verdict in shown.items() if verdict.reason},
            findings=self.findings(attempt, step),
            binding=[check for check, each in errors if not isinstance(each, CheckFailed) or each.binding],
            lasting={check: each.lasting for check, each in errors if isinstance(each, CheckFailed) and each.lasting},
        )

    def _objections(self) -> Iterator[tuple[str, Objection]]:
        """Yield the objections that are shown, each with the name of its check."""
        for check, verdict in self.verdicts.items():
            shown = list(verdict.objections[:_MOST_FINDINGS])
            if not any(map(is_error, shown)):  # many warnings must not push an error out
                shown += [each for each in verdict.objections if is_error(each)][:1]
            yield from ((check, each) for each in shown)


def _tidy(text: object) -> str:
    return cut(plain(str(text)), 4000)


NO_COMMAND = "it needs a command, and a finished job has none"
_NEED_A_COMMAND = ("command", "lineage", "calls", "tests", "repeatable", "label-probe")
_WORST_FIRST = ("crashed", "failed", "inconclusive", "skipped", "passed")


@dataclass(frozen=True)
class Judge:
    experiment: Experiment
    checks: Mapping[str, Check]
    binding: Collection[str] = ()  # checks that failed earlier in this run, and may therefore not stay undecided

    def nothing_yet(self) -> Judgement:
        waiting = Verdict("skipped", "no attempt was made")
        return Judgement({name: waiting if self._on(name) else Verdict("off") for name in self.checks})

    def look(self, attempts: Sequence[Attempt], when: Moment, *also: Moment) -> Judgement:
        """Call the checks of these moments. A check sees the evidence that built-in ones have earned."""
        verdicts, seen = {}, list(attempts)
        for name in self._due(when, *also):
            check = self.checks[name]
            if self.experiment.is_finished_job and name in _NEED_A_COMMAND:
                verdicts[name] = Verdict("skipped", NO_COMMAND, undecided=Skipped(NO_COMMAND))
                continue
            options = check.arguments(self.experiment.checks.get(name, True))
            family = seen[0].seeds or tuple(seen)
            each = [examine(check, replace(attempt, seeds=family), when, options) for attempt in seen]
            if check.built_in:
                seen = [attempt.with_evidence(own.evidence) for attempt, own in zip(seen, each, strict=True)]
            verdicts[name] = _over_seeds(each, attempts)
        explained = not Judgement(verdicts).passed
        for name, verdict in verdicts.items():
            excused = when == "step" or (explained and isinstance(verdict.undecided, Blocked))
            if not excused and (objection := self._must_decide(name, verdict)):
                verdicts[name] = verdict.objecting(objection)
        return Judgement(verdicts, seen)

    def attempt(self, attempts: Sequence[Attempt], reruns: bool = True) -> Judgement:
        """Judge one submission, which has an attempt for each seed. The last checks take the first seed."""
        first = self.look(attempts, "attempt", "step")
        verdicts = dict(first.verdicts)
        for name, objection in _lacking(first.attempts) if first.passed else ():
            verdicts[name] = verdicts.get(name, Verdict()).objecting(objection)
        lead, *others = first.attempts
        plugins = [name for name, check in self.checks.items() if not check.built_in]  # whose evidence waits until now
        later = [each for name, v in verdicts.items() if name in plugins for each in v.evidence]
        if reruns and Judgement(verdicts).passed:
            last = self.look([replace(lead, seeds=tuple(first.attempts))], "last")
            for name, verdict in last.verdicts.items():
                later += verdict.evidence
                verdicts[name] = replace(
                    verdict, objections=verdicts.get(name, Verdict()).objections + verdict.objections
                )
        else:
            waiting = Verdict("skipped", "it runs once the other checks pass")
            verdicts |= {name: waiting for name in self._due("last") if name not in verdicts}
        later = [replace(each, exact=None) for each in later] if others else later  # an exact value is one seed's
        return Judgement(verdicts, [attempt.with_evidence(later) for attempt in first.attempts])

    def _on(self, name: str) -> bool:
        return self.experiment.checks.get(name) is not False

    def _due(self, *moments: Moment) -> list[str]:
        return [n for n, c in self.checks.items() if self._on(n) and set(c.moments(self.experiment)) & set(moments)]

    def _must_decide(self, name: str, verdict: Verdict) -> CheckFailed | None:
        declared, why = self.experiment.checks.get(name), verdict.undecided
        if why is None or not (name in self.binding or (isinstance(declared, dict) and declared.get("required"))):
            return None
        because = "it failed earlier in this run" if name in self.binding else "it is declared `required`"
        state = "is inconclusive" if isinstance(why, Inconclusive) else "was skipped"
        return CheckFailed(
            f"this check must pass, since {because}, but it {state}: {why.reason}",
            help=why.help or "remove what keeps it from deciding; a fixed seed usually does",
            declare=why.declare,
        )


def _over_seeds(verdicts: list[Verdict], attempts: Sequence[Attempt]) -> Verdict:
    """Return the worst seed's verdict, with every seed's objections. One that not every seed draws names its seed."""
    if len(verdicts) == 1:
        return verdicts[0]
    shared = set.intersection(*({each.message for each in verdict.objections} for verdict in verdicts))
    objections: dict[str, Objection] = {}
    for verdict, attempt in zip(verdicts, attempts, strict=True):
        for each in map(copy, verdict.objections):
            if each.message not in shared:
                each.message = f"with seed {attempt.record.seed}, {each.message}"
            objections.setdefault(each.message, each)
    worst = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.state))
    return replace(worst, objections=tuple(objections.values()))


def _lacking(attempts: Sequence[Attempt]) -> Iterator[tuple[str, CheckFailed]]:
    """Whichever checks are off, a run without its numbers has no result."""
    for attempt in attempts:
        if not attempt.rows.finished:
            yield "command", CheckFailed("the command did not finish, so it has no result")
            return
        readable = attempt.results.counted
        for key, found in attempt.results.entries.items():
            if isinstance(found, Unread):
                yield "printed-n", CheckFailed(found.message, help=found.help, notes=found.notes, declare=found.declare)
            elif key not in readable or not math.isfinite(found.value):
                yield "printed-n", CheckFailed(f"{key} has no finite value with an n", where=found.where)
        odd = sorted(attempt.results.entries.keys() ^ attempts[0].results.entries.keys())
        if odd:
            yield "printed-n", CheckFailed(f"not every seed reports {odd[0]}", help="report the same results for each")
            return
    wanted = attempts[0].experiment.improved
    if attempts[0].experiment.improve and wanted not in attempts[0].results:
        advice = f"report it; {nearest(wanted, attempts[0].results)}"
        yield "printed-n", CheckFailed(f"{wanted}, the result to improve, was not reported", help=advice)
