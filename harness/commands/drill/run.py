"""Would the checks notice? One honest run, then one for each fault, all through the real judge and none stored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.commands.drill.faults import FAULTS, Fault, Planted, Unplantable
from harness.commands.drill.outputs import Forger
from harness.commands.drill.result import Drill, Trial
from harness.engine.request import replay
from harness.engine.run import Run
from harness.errors import HarnessError
from harness.project import Project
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
        honest = trials.run(Planted("nothing"))
        result = Drill(experiment=name, command=honest.receipt.command)
        if not honest.receipt.checked:
            result.error = f"it does not pass even without a fault: {honest.receipt.reason}"
            if experiment.task and not stored:
                result.error += f". To drill the agent's repair, first: harness run -e {name}"
            result.findings = [finding for finding in honest.receipt.findings if finding.severity == "error"]
            return result
        assert honest.last
        allowed = project.options(name, "leakage").get("allow") or 0
        forger = Forger(honest.last, honest.bench.layout, sorted(honest.bench.expected), allowed)
        for fault in FAULTS:
            result.faults.append(trials.trial(fault, forger, honest.receipt))
            tried(result.faults[-1])
        result.unverified = [name for name, metric in honest.receipt.metrics.items() if metric.evidence == ["printed"]]
    return result


@dataclass
class _Trials:
    project: Project
    name: str
    stored: Receipt | None
    folder: Path

    def run(self, planted: Planted) -> Run:
        with (run := Run(self.project, self.name, store=Store(self.folder))):
            if run.begin(None, planted.files):
                run.bench.tamper = planted.tamper
                if self.stored:
                    replay(run, self.stored)
                else:
                    run.submit_once(run.experiment.command or "")
        if run.stop.is_set():
            raise KeyboardInterrupt
        return run

    def trial(self, fault: Fault, forger: Forger, honest: Receipt) -> Trial:
        try:
            planted = fault.plant(forger)
        except Unplantable as why:
            return Trial(fault=fault.name, outcome="not planted", message=str(why))
        receipt = self.run(planted).receipt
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
