"""Would the checks notice? One honest run, then one for each fault, all through the real judge and none stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from harness.commands.drill.faults import FAULTS, DrillFault, Forger, Planted, Unplantable
from harness.commands.run import replay
from harness.engine import tapes
from harness.engine.execution import Executed, Execution
from harness.engine.policy import run_once
from harness.engine.run import Attempted, Request, Run
from harness.engine.runner import Runner
from harness.engine.views import View
from harness.errors import HarnessError
from harness.project import Project
from harness.recorder.tape import Playback
from harness.records.attempt_record import Submission
from harness.records.receipt import Finding, Receipt, checks_of
from harness.records.store import Store
from harness.results.attempt import Attempt
from harness.text import some
from harness.workspace.notebook import shell_command
from harness.workspace.scratch import scratch


class FaultResult(BaseModel):
    fault: str
    outcome: Literal["caught", "missed", "not planted", "error"]
    planted: str = ""  # what exactly was done
    checks: list[str] = []  # those that failed the run
    warned: list[str] = []  # for a miss, those that warned of it
    message: str = ""  # the first finding; or why it was not planted, or not judged
    help: list[str] = []  # for a miss, what to declare


class Drill(BaseModel):
    experiment: str
    command: str = ""
    error: str = ""  # why no fault was planted
    findings: list[Finding] = []  # of an honest run that failed
    faults: list[FaultResult] = []
    unverified: list[str] = []  # metrics that are only printed, or only supplied


def exit_code(drills: list[Drill]) -> int:
    outcomes = {result.outcome for drill in drills for result in drill.faults}
    return 2 if "error" in outcomes or any(drill.error for drill in drills) else int("missed" in outcomes)


def drill(project: Project, name: str, tried: Callable[[FaultResult], None], network: bool = False) -> Drill:
    """`tried` is told of each fault as its verdict comes in. Without `network`, no run can call a paid service."""
    experiment = project.experiments[name]
    try:
        stored = Store(project.root).stored(name) if experiment.task or experiment.record else None
        advice = "declare `tape` where the receipt was made, or add --network to call the service"
        playback = tapes.playback_of(project, stored, advice) if stored and stored.calls and not network else Playback()
        stored = stored if experiment.task else None
    except HarnessError as error:
        return Drill(experiment=name, error=str(error))
    if experiment.task and not (stored or experiment.command):
        return Drill(experiment=name, error=f"it has no `command` and no stored receipt; first: harness run -e {name}")
    faults, passed = [], False
    with scratch(project.root, project.workdir(name)) as folder:
        runs = _Runs(project, name, stored, folder, network, playback)
        run = runs.new(Planted("nothing"))
        with run:  # the faults are made from its files, which last until it ends
            attempted, honest = runs.perform(run), run.history.receipt()
            passed = honest.checked
            if attempted and passed:
                if network and honest.calls:  # the faults' runs pay only for the requests that they change
                    runs = replace(runs, playback=Playback([run.folder / tapes.TAPE]))
                allowed = project.options(name, "leakage").get("allow") or 0
                pinned = sorted(run.runner.commands.pins_in_copy(run.view))
                forger = Forger(attempted.judgement.attempts[0], run.runner.layout, pinned, allowed)
                for fault in FAULTS:
                    faults.append(runs.try_fault(fault, forger, honest))
                    tried(faults[-1])
    receipt = _receipt_of(run)
    result = Drill(experiment=name, command=receipt.command, faults=faults)
    if receipt.checked:
        result.unverified = [key for key, metric in receipt.metrics.items() if len(metric.evidence) == 1]
    elif passed:  # the drill itself went wrong
        result.error = receipt.reason
    else:
        result.error = f"it does not pass even without a fault: {receipt.reason}"
        if experiment.network and not network:
            result.error += ". A drill has no network unless you give --network"
        if experiment.task and not stored:
            result.error += f". To drill the agent's repair, first: harness run -e {name}"
        result.findings = [finding for finding in receipt.findings if finding.severity == "error"]
    return result


@dataclass(frozen=True)
class _Runs:
    project: Project
    name: str
    stored: Receipt | None
    folder: Path
    network: bool
    playback: Playback

    def new(self, planted: Planted) -> Run:
        make_runner = partial(FaultyRunner, planted, self.network)
        run = Run(self.project, Request(self.name), store=Store(self.folder), make_runner=make_runner)
        run.playback = self.playback
        return run

    def perform(self, run: Run) -> Attempted | None:
        if not run.begin(None):
            return None
        return replay(run, self.stored) if self.stored else run_once(run, Submission(run.experiment.command or ""))

    def try_fault(self, fault: DrillFault, forger: Forger, honest: Receipt) -> FaultResult:
        try:
            planted = fault.plant(forger)
        except Unplantable as why:
            return FaultResult(fault=fault.name, outcome="not planted", message=str(why))
        run = self.new(planted)
        with run:
            self.perform(run)
        receipt = _receipt_of(run)
        result = FaultResult(fault=fault.name, planted=planted.what, outcome="missed")
        errors = [finding for finding in receipt.findings if finding.severity == "error"]
        if receipt.checked:
            known = {finding.check for finding in honest.warnings}
            result.warned = list(dict.fromkeys(f.check for f in receipt.warnings if f.check not in known))
            result.help = _advice(fault, planted, receipt)
        elif receipt.status != "failed" or not errors:
            result.outcome, result.message = "error", receipt.reason
        elif errors[0].check == "command":  # a crash is no sign that any check would have noticed
            result.outcome, result.message = "not planted", f"with the fault in place, {errors[0].message}"
        else:
            result.outcome, result.message = "caught", errors[0].message
            result.checks = checks_of(errors)
        return result


def _receipt_of(run: Run) -> Receipt:
    """Return a run's receipt. A run swallows an interrupt, so this raises it again to stop the drill."""
    if run.stop.is_set():
        raise KeyboardInterrupt
    return run.receipt


def _advice(fault: DrillFault, planted: Planted, receipt: Receipt) -> list[str]:
    """Say what would have caught a fault. A check that gave no verdict knows best what it lacked."""
    advice = []
    for check in planted.guards or fault.guards:
        state = receipt.checks[check]
        if state == "off":
            advice.append(f"`{check}` is off: take `{check}: false` out of `checks`")
        elif state != "passed":
            advice.append(f"`{check}` was {state}: {receipt.reasons.get(check, '')}")
    return advice or [planted.help]


class FaultyRunner(Runner):
    """Plants one fault in everything that it runs, the probe's reruns too."""

    def __init__(self, planted: Planted, network: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.planted, self.network = planted, network

    def open(self, kept: Path | None = None) -> View:
        """Open the project as if it had had the planted files from the start."""
        shell = self.commands.shell
        if shell.handed and not (self.network or shell.sandbox or self.playback.is_free):
            raise HarnessError(f"the command gets {some(shell.handed)} without a sandbox, so runs may cost money")
        view = super().open(kept)
        if not self.planted.files:
            return view
        changes = self.views.resolve(view.tree, self.planted.files)
        tree = self.set_aside(view.tree.changed(changes))
        self.originals, self.pinned = {}, self.commands.digests(tree.only(self.layout.pins).files)
        view = self.views.true(tree)
        return replace(view, replaced={**{name: tree.files.get(name) for name in changes}, **view.replaced})

    def execute(self, execution: Execution) -> Executed:
        execution = execution if self.network else replace(execution, view=execution.view.offline())
        planted, submission = self.planted, execution.submission
        command = f"(\n{shell_command(submission.command)}\n) && {planted.then}" if planted.then else submission.command
        faulty = replace(execution, submission=replace(submission, command=command), startup=planted.startup)
        done = super().execute(faulty)
        return replace(done, execution=execution, record=replace(done.record, submission=submission))

    def attempt(self, done: Executed) -> Attempt:
        attempt = super().attempt(done)
        if not (self.planted.tamper and attempt.rows.finished):
            return attempt
        with attempt.workspace.for_check() as workspace:
            return replace(attempt, results=self.planted.tamper(replace(attempt, workspace=workspace)).results)
