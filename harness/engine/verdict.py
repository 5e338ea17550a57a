"""Call one check, and turn whatever it does into a verdict."""

import inspect
import linecache
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.marks import Check, Moment
from harness.records.receipt import Evidence, State
from harness.results.attempt import Attempt
from harness.text import one_line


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
        if lacking := check.lacks(options):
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
