"""The one judge. It calls every check that is due, and keeps nothing between calls."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

from harness.claims import Unread
from harness.declaration.experiment import Experiment
from harness.engine.verdict import Judgement, Verdict, examine
from harness.errors import Blocked, CheckFailed, Inconclusive, Objection, Skipped
from harness.plugins.marks import Check, Moment
from harness.results.attempt import Attempt
from harness.text import nearest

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
        """The verdicts of the checks of these moments. A check sees the evidence that built-in ones have earned."""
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
        later = [each for name, v in verdicts.items() if not self._built_in(name) for each in v.evidence]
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

    def _built_in(self, name: str) -> bool:
        return name not in self.checks or self.checks[name].built_in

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
    """The worst seed's verdict. An objection that not every seed draws names its seed."""
    worst = min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.state))
    drawn = [{each.message for each in verdict.objections} for verdict in verdicts]
    objections: dict[str, Objection] = {}
    for verdict, attempt in zip(verdicts, attempts, strict=True) if len(verdicts) > 1 else ():
        for each in verdict.objections:
            named = _with_seed(each, attempt) if any(each.message not in other for other in drawn) else each
            objections.setdefault(named.message, named)
    return replace(worst, objections=tuple(objections.values())) if len(verdicts) > 1 else worst


def _with_seed(objection: Objection, attempt: Attempt) -> Objection:
    named = copy(objection)
    named.message = f"with seed {attempt.record.seed}, {objection.message}"
    return named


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
