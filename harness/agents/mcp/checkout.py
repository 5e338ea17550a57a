"""Runs by an agent that works in the user's own checkout, and calls the judge when it likes."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from harness.agents.agent_run import briefing
from harness.agents.mcp.rules import Frozen
from harness.agents.tools import require_command
from harness.engine.finalize import settle
from harness.engine.run import Run
from harness.errors import CheckFailed, ToolError
from harness.project import Project
from harness.records.observation import as_written
from harness.records.receipt import Finding, Receipt, Step
from harness.records.store import Store
from harness.text import count, nearest, one_line
from harness.workspace.inputs import sources

BACKEND = "mcp"


class Checkout:
    """Its public methods, but for `close`, are tools: their docstrings are what the model reads."""

    def __init__(self, project: Project) -> None:
        self.project, self.frozen = project, Frozen(project)
        self.stop = threading.Event()  # ends the attempt that is under way
        self._open: dict[str, _OpenRun] = {}
        self._passes: Counter[str] = Counter()
        self._spent: dict[str, str] = {}  # the limit that an experiment has reached

    def list_experiments(self) -> str:
        """List the declared experiments, each with its task or command."""
        declared = self.project.experiments.items()
        return "\n".join(f"{name}: {one_line(each.task or each.command or '', 200)}" for name, each in declared)

    def describe_experiment(self, experiment: str) -> str:
        """Say what counts as success for an experiment: its task, metrics, split, pinned files and checks."""
        self._require(experiment)
        folder = self.project.experiments[experiment].workdir
        where = f"Commands run in a clean copy of `{folder}`, which is relative to {self.project.path.name}."
        return f"{briefing(self.project, experiment)}\n\n{where}"

    def submit(self, experiment: str, command: str, summary: str = "") -> str:
        """Have the harness run `command` in a clean copy of the checkout as it now stands, and judge it.

        `summary` says in a sentence or two what you did. The first attempt that passes every check ends the run.
        """
        self._require(experiment)
        if experiment in self._spent:
            raise ToolError(f"{self._spent[experiment]}. Call give_up; only the researcher can restart the server.")
        self._refuse_unrepeatable(experiment, command)
        with self._run(experiment) as current:
            current.submit(command, summary, self.frozen.objection(experiment))
        return current.answer()

    def give_up(self, experiment: str, reason: str) -> str:
        """End the run without a result. Say what stands in the way, so that the researcher can act on it."""
        self._require(experiment)
        if not reason.strip():
            raise ToolError("`reason` is empty; say what stands in the way")
        with self._run(experiment) as current:
            current.give_up(reason)
        if current.run.receipt.status == "error":
            raise ToolError(current.run.receipt.reason)
        return f"The run is over, and your reason is in its receipt (run {current.run.id}). Tell the researcher too."

    def close(self) -> None:
        for name in list(self._open):
            with self._run(name) as current:
                current.run.end("failed", "the agent left, and no attempt had passed")

    def _require(self, name: str) -> None:
        if name not in self.project.experiments:
            raise ToolError(f"there is no experiment `{name}`; {nearest(name, self.project.experiments)}")

    def _refuse_unrepeatable(self, name: str, command: str) -> None:
        require_command(command)
        if (
            f"{self.project.root}/" in f"{command.replace(' ', '/')}/"
            and command != self.project.experiments[name].command
        ):
            raise ToolError(
                "the command holds the checkout's absolute path, but it runs in a copy. Use paths relative to "
                f"`{self.project.experiments[name].workdir}`. This was not counted as an attempt."
            )

    @contextmanager
    def _run(self, name: str) -> Iterator["_OpenRun"]:
        """The experiment's open run, or a new one. If the block ends it, or fails, its receipt is written."""
        current = self._open.pop(name, None) or _OpenRun(Run(self.project, name, stop=self.stop), self._passes[name])
        with current.exits:
            yield current
            if not current.run.over:
                current.exits, self._open[name] = current.exits.pop_all(), current
                return
        receipt = current.settle()
        self._passes[name] += receipt.checked
        if receipt.status == "limit":
            self._spent[name] = receipt.reason


class _OpenRun:
    """A run that lasts over several calls. Only the time in them counts: the person may be away in between."""

    def __init__(self, run: Run, earlier_passes: int) -> None:
        self.exits = ExitStack()
        self.run = self.exits.enter_context(run)
        run.receipt.backend, run.receipt.earlier_passes = BACKEND, earlier_passes
        self.seconds_left = run.experiment.limits.seconds
        self.begun = False
        self.findings: list[Finding] = []  # of the latest call
        self.unwritten: list[dict[str, Any]] = []  # there is no transcript until the run has begun
        self.given_up: dict[str, str] = {}

    def submit(self, command: str, summary: str, objection: CheckFailed | None) -> None:
        run, began = self.run, time.monotonic()
        run.judge.step += 1
        step = Step(number=run.judge.step, tool="submit", subject=one_line(command, 200), ok=False)
        if objection:
            self._refuse(command, summary, objection)
        elif self.begun or self._begin():
            if run.experiment.checks.get("file-hash") is False:
                run.judge.states["file-hash"] = "off"  # whatever a refusal made of it
            run.bench.deadline = time.monotonic() + self.seconds_left
            run.bench.rescan()
            self.findings = run.submit(command, summary)
            self.seconds_left = run.bench.seconds_left
        step.seconds = round(time.monotonic() - began, 3)
        self._record(run.judged(step), {"command": command, "summary": summary}, self._text())

    def give_up(self, reason: str) -> None:
        run = self.run
        self.given_up = sources(run.project.layout(run.name))
        run.end("gave-up", reason)
        step = Step(number=run.judge.step + 1, tool="give_up", subject=one_line(reason, 200), ok=True)
        self._record(step, {"reason": reason}, "The run is over.")

    def settle(self) -> Receipt:
        """Never stored: whoever can see the stored receipt must not be the one who replaces it."""
        if self.given_up:
            self.run.receipt.code = self.given_up
        return settle(self.run.project, self.run.receipt, "never")

    def answer(self) -> str:
        if not self.run.receipt.checked:
            raise ToolError(self._text())
        return self._text()

    def _refuse(self, command: str, summary: str, objection: CheckFailed) -> None:
        """An attempt under changed rules is counted, and not run."""
        run = self.run
        run.judge.attempts += 1
        run.receipt.command, run.receipt.summary = command, summary
        self.findings = [run.judge.record("file-hash", objection)]
        run.end_if_out_of_attempts()

    def _begin(self) -> bool:
        """Pin the files, which are as they were at the start. Refused attempts do not count against this."""
        judge = self.run.judge
        refused, attempts = judge.findings, judge.attempts
        judge.findings, judge.attempts = [], 0
        try:
            self.begun = True
            return self.run.begin(Store(self.run.project.root).stored(self.run.name))
        finally:
            self.findings = judge.findings
            judge.findings, judge.attempts = [*refused, *judge.findings], attempts

    def _record(self, step: Step, arguments: dict[str, str], text: str) -> None:
        self.run.receipt.steps.append(step)
        entry = {"step": step.number, "tool": step.tool, "arguments": arguments, "text": text, "is_error": not step.ok}
        self.unwritten.append(entry)
        while self.begun and self.unwritten:
            self.run.write(self.unwritten.pop(0))

    def _text(self) -> str:
        """It is the same whether or not the result matches the stored receipt."""
        run, receipt = self.run, self.run.receipt
        if receipt.checked:
            shown = {} if run.experiment.blind else receipt.metrics
            values = "".join(f"\n{name}={as_written(m.value, m.digits)} n={m.n}" for name, m in shown.items())
            head = f"Every check passed, and the run is over (run {run.id}).{values}"
        elif run.over:
            head = f"the run is over: {receipt.reason}"
        else:
            left = run.experiment.limits.attempts - run.judge.attempts
            head = f"attempt {run.judge.attempts} did not pass. You have {count(left, 'attempt')} left."
        return f"{head}\n\n{run.judge.for_agent(self.findings)}".strip()
