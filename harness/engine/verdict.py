"""Call a check and take its verdict; and put all the verdicts of one moment to the person and to the agent."""

import inspect
import linecache
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.marks import Check, Moment
from harness.records.events import Judged
from harness.records.receipt import Evidence, Finding, State
from harness.results.attempt import Attempt
from harness.text import cut, one_line, plain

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
    said: list[Objection | Evidence] = []
    with attempt.workspace.for_check() as workspace:  # so that no other check sees what this one changes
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

    def findings(self, attempt: int = 0, step: int = 0) -> list[Finding]:
        return [
            _finding(check, each, "; ".join(filter(None, [each.help, each.declare])), attempt, step)
            for check, each in self._objections()
        ]

    def event(self, attempt: int, step: int, with_states: bool = True) -> Judged:
        """Without `with_states`, only a crash changes a check's state."""
        shown = {c: verdict for c, verdict in self.verdicts.items() if with_states or verdict.state == "crashed"}
        errors = [(check, each) for check, each in self._objections() if is_error(each)]
        return Judged(
            states={check: verdict.state for check, verdict in shown.items()},
            reasons={check: _tidy(verdict.reason) for check, verdict in shown.items() if verdict.reason},
            findings=self.findings(attempt, step),
            binding=[check for check, each in errors if not isinstance(each, CheckFailed) or each.binding],
            lasting={check: each.lasting for check, each in errors if isinstance(each, CheckFailed) and each.lasting},
        )

    def left_out(self, experiment: Experiment, checks: Mapping[str, Check]) -> list[str]:
        """The checks that the agent was told would judge it, and that were skipped, as the probe is without time."""
        skipped = {name: v.undecided for name, v in self.verdicts.items() if v.state == "skipped" and name != "summary"}
        return [name for name, why in skipped.items() if why and checks[name].will_judge(experiment)]

    def for_agent(self, experiment: Experiment, checks: Mapping[str, Check]) -> str:
        """Errors, warnings and what was left undecided, without advice that only the person can follow.

        In a blind run, only the checks that promise to quote no label or score are read out.
        """
        texts = []
        for check, each in sorted(self._objections(), key=lambda found: not is_error(found[1])):
            if not experiment.blind or checks[check].blind:
                texts.append(str(_finding(check, each, each.help)))
            elif is_error(each):
                rule = checks[check].description.partition("\n")[0]
                texts.append(f"error[{check}]: a blind run withholds the details. The check: {rule}")
        left_out = self.left_out(experiment, checks) if self.passed else []
        for check, verdict in self.verdicts.items():
            if verdict.undecided and (verdict.state == "inconclusive" or check in left_out):
                why = f": {_tidy(verdict.undecided.reason)}" if not experiment.blind or checks[check].blind else ""
                texts.append(f"{verdict.state}[{check}]{why}")
        unique = list(dict.fromkeys(texts))
        return "\n\n".join(cut(text, max(800, 7500 // len(unique))) for text in unique)

    def _objections(self) -> Iterator[tuple[str, Objection]]:
        for check, verdict in self.verdicts.items():
            shown = list(verdict.objections[:_MOST_FINDINGS])
            if not any(map(is_error, shown)):  # many warnings must not push an error out
                shown += [each for each in verdict.objections if is_error(each)][:1]
            yield from ((check, each) for each in shown)


def _finding(check: str, objection: Objection, help: str, attempt: int = 0, step: int = 0) -> Finding:
    return Finding(
        check=check,
        severity="error" if is_error(objection) else "warning",
        attempt=attempt,
        step=step,
        message=_tidy(objection.message) or "the check gave no message",
        help=_tidy(help),
        where=_tidy(objection.where),
        notes=[_tidy(note) for note in objection.notes[:40]],
        rule=objection.rule,
        results=list(map(str, objection.results)),
    )


def _tidy(text: object) -> str:
    return cut(plain(str(text)), 4000)
