"""Hand a run to an agent: its workspace, the two tools that end it, and the checks after each step."""

import re

from harness.agents import prompt
from harness.agents.backends import backend
from harness.agents.session import Session
from harness.agents.tools import Workbench, require_command, toolbox
from harness.declaration.agent import Agent
from harness.engine.run import Run
from harness.errors import HarnessError, ToolError
from harness.project import Project
from harness.records.receipt import Step
from harness.text import count, some
from harness.workspace import edits, pins


def briefing(project: Project, name: str) -> str:
    experiment = project.experiments[name]
    on = {n: check for n, check in project.registry.checks.items() if experiment.checks.get(n) is not False}
    return prompt.describe(experiment, {n: " ".join(c.description.split("\n\n")[0].split()) for n, c in on.items()})


class Delegation:
    def __init__(self, run: Run, agent: Agent) -> None:
        self.run, self.bench = run, run.bench
        self.copy = self.bench.workspace()
        self._attempted = False
        desk = Workbench(self.copy, lambda command: self.bench.command(self.copy, command))
        plugins = [t for t in run.project.registry.tools.values() if t.experiments is None or run.name in t.experiments]
        (scratch := self.bench.scratch / "agent").mkdir()
        self.session = Session(
            agent=agent,
            limits=run.experiment.limits,
            system=prompt.SYSTEM,
            prompt=briefing(run.project, run.name),
            tools=toolbox(
                plugins, desk.bash, desk.read_file, desk.write_file, desk.edit_file, self.submit, self.give_up
            ),
            folder=self.bench.layout.workdir,
            scratch=scratch,
            deadline=self.bench.deadline,
            after_step=self._after_step,
            on_step=self._on_step,
            record=run.write,
            redact=self.bench.redact.secrets,
            interrupted=run.stop,
            tokens=run.receipt.tokens,
        )

    def drive(self) -> None:
        session, run = self.session, self.run
        run.write({"system": session.system, "prompt": session.prompt})
        run.judge.step = 1
        backend(session.agent).drive(session)
        if run.stop.is_set():
            raise KeyboardInterrupt
        run.end(*(session.ending if session.over and session.ending else ("failed", "the agent stopped")))

    def submit(self, command: str, summary: str = "") -> str:
        """Have the harness run `command` in a clean copy with your changes, and judge it.

        `summary` says in a sentence or two what you did. The first attempt that passes every check ends the run.
        """
        run, changes = self.run, edits.collect(self.copy)
        self._refuse_unrepeatable(command, changes.patch)
        self._attempted = True
        findings = run.submit(command, summary, changes.patch)
        if run.over:
            self.session.end(run.receipt.status, run.receipt.reason)
        self._refresh_made()
        left_out = some((f"{name} ({why})" for name, why in sorted(changes.left_out.items())), 10)
        parts = [run.judge.for_agent(findings), f"Left out of your patch: {left_out}." if left_out else ""]
        details = self.bench.redact.everything("".join(f"\n\n{part}" for part in parts if part))
        if run.receipt.checked:
            return f"Every check passed, and the run is over.{details}"
        left = run.experiment.limits.attempts - run.judge.attempts
        rest = "The run is over." if run.over else f"You have {count(left, 'attempt')} left."
        raise ToolError(f"attempt {run.judge.attempts} did not pass. {rest}{details}")

    def give_up(self, reason: str) -> str:
        """End the run without a result. Say what stands in the way, so that the researcher can act on it."""
        if not reason.strip():
            raise ToolError("`reason` is empty; say what stands in the way")
        self.session.end("gave-up", reason)
        return "The run is over, and your reason goes to the researcher."

    def _refuse_unrepeatable(self, command: str, patch: str) -> None:
        redact = self.bench.redact
        require_command(command)
        if redact.secrets(command + patch) != command + patch:
            raise ToolError("the command or a changed file holds a secret; read it from the environment instead")
        project = re.compile(rf"(?<![\w.~-]){re.escape(str(self.bench.layout.workdir))}(?![\w.-])")
        rooted = project.search(command) and not project.search(self.run.experiment.command or "")
        if rooted or str(self.bench.scratch) in command + patch:
            raise ToolError(
                "the command or a changed file holds the project's absolute path, so nobody could rerun it. "
                "Use paths relative to the workspace. This was not counted as an attempt."
            )

    def _refresh_made(self) -> None:
        """The workspace follows the stages of the latest attempt."""
        layout, now = self.bench.layout, self.bench.built
        made = {name: file for name, file in now.files.items() if name in layout.made and name not in layout.pins}
        self.copy.place((name, file) for name, file in made.items() if self.copy.tree.files.get(name) != file)
        self.copy.tree = self.copy.tree.changed(made)

    def _after_step(self, tool: str) -> str:
        if tool == "submit":
            return ""
        judge, attempt = self.run.judge, self.bench.blank(self.copy.folder)
        if tool != "read_file" and self.bench.expected:
            changed = pins.in_copy(self.copy, self.bench.expected, every_byte=False)
            self.copy.place((name, self.copy.tree.files.get(name)) for name in changed)
            attempt.pins.in_copy = self.bench.shown(changed)
        findings = judge.after_step(attempt)
        if judge.crash:
            raise HarnessError(judge.crash)
        return judge.for_agent(findings) if any(finding.severity == "error" for finding in findings) else ""

    def _on_step(self, step: Step) -> None:
        if self._attempted:
            step, self._attempted = self.run.judged(step), False
        self.run.receipt.steps.append(step)
        self.run.judge.step = step.number + 1
        self.run.tell(step)
