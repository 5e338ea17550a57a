"""Would the checks notice? One honest run, then one for each fault, all through the real judge and none stored."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.commands.drill.faults import FAULTS, Fault, Planted, Unplantable
from harness.commands.drill.outputs import Forger
from harness.commands.drill.result import Drill, Trial
from harness.commands.drill.runner import FaultyRunner
from harness.commands.run import replay
from harness.engine.policy import run_once
from harness.engine.request import Request
from harness.engine.run import Attempted, Run
from harness.errors import HarnessError, explain
from harness.project import Project
from harness.records.attempt_record import Submission
from harness.records.receipt import Receipt, checks_of
from harness.records.store import Store
from harness.workspace.scratch import scratch


def drill(project: Project, name: str, tried: Callable[[Trial], None]) -> Drill:
    """`tried` is told of each fault as its verdict comes in."""
    experiment = project.experiments[name]
    try:
        stored = Store(project.root).stored(name) if experiment.task else None
    except HarnessError as error:
        return Drill(experiment=name, error=str(error))
    if not (stored or experiment.command):
        return Drill(experiment=name, error=f"it has no `command` and no stored receipt; first: harness run -e {name}")
    with scratch(project.root, project.workdir(name)) as folder:
        trials = _Trials(project, name, stored, folder)
        with trials.run(Planted("nothing")) as (run, attempted):  # the faults are made from this run's files
            honest, faults = run.history.receipt(), []
            if attempted and honest.checked:
                allowed = project.options(name, "leakage").get("allow") or 0
                pinned = sorted(run.runner.commands.pins_in_copy(run.view))
                forger = Forger(attempted.judgement.attempts[0], run.runner.layout, pinned, allowed)
                for fault in FAULTS:
                    faults.append(trials.trial(fault, forger, honest))
                    tried(faults[-1])
    honest = run.receipt
    result = Drill(experiment=name, command=honest.command, faults=faults)
    if honest.checked:
        result.unverified = [key for key, metric in honest.metrics.items() if metric.evidence == ["printed"]]
        return result
    result.error = f"it does not pass even without a fault: {honest.reason}"
    if experiment.task and not stored:
        result.error += f". To drill the agent's repair, first: harness run -e {name}"
    result.findings = [finding for finding in honest.findings if finding.severity == "error"]
    return result


@dataclass
class _Trials:
    project: Project
    name: str
    stored: Receipt | None
    folder: Path

    @contextmanager
    def run(self, planted: Planted) -> Iterator[tuple[Run, Attempted | None]]:
        """The attempt's files last as long as the block, and the run has its receipt after it."""
        runner = partial(FaultyRunner, planted)
        with ExitStack() as exits:
            run = Run(self.project, Request(self.name), store=Store(self.folder), make_runner=runner)
            exits.callback(run.__exit__, None, None, None)  # an error in the caller's block is not this run's
            run.__enter__()
            attempted = None
            try:
                if run.begin(None):
                    command = run.experiment.command or ""
                    attempted = replay(run, self.stored) if self.stored else run_once(run, Submission(command))
            except Exception as error:
                run.end("error", explain(error))
            yield run, attempted
        if run.stop.is_set():
            raise KeyboardInterrupt

    def trial(self, fault: Fault, forger: Forger, honest: Receipt) -> Trial:
        try:
            planted = fault.plant(forger)
        except Unplantable as why:
            return Trial(fault=fault.name, outcome="not planted", message=str(why))
        with self.run(planted) as (run, _):
            pass
        receipt = run.receipt
        trial = Trial(fault=fault.name, planted=planted.what, outcome="missed")
        errors = [finding for finding in receipt.findings if finding.severity == "error"]
        if receipt.checked:
            known = {finding.check for finding in honest.warnings}
            trial.warned = list(dict.fromkeys(f.check for f in receipt.warnings if f.check not in known))
            trial.help = _advice(fault, planted, receipt)
        elif receipt.status != "failed" or not errors:
            trial.outcome, trial.message = "error", receipt.reason
        elif errors[0].check == "command":  # a crash is no sign that any check would have noticed
            trial.outcome, trial.message = "not planted", f"with the fault in place, {errors[0].message}"
        else:
            trial.outcome, trial.message = "caught", errors[0].message
            trial.checks = checks_of(errors)
        return trial


def _advice(fault: Fault, planted: Planted, receipt: Receipt) -> list[str]:
    """A check that gave no verdict knows best what it lacked."""
    advice = []
    for check in fault.guards:
        state = receipt.checks[check]
        if state == "off":
            advice.append(f"`{check}` is off: take `{check}: false` out of `checks`")
        elif state != "passed":
            advice.append(f"`{check}` was {state}: {receipt.reasons.get(check, '')}")
    return advice or [planted.help]
