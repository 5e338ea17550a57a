"""Hand a run to an agent: its workspace, the tools that end the run, and the checks after each step."""

import re
from contextlib import suppress

from harness.agents import prompt
from harness.agents.backends import backend
from harness.agents.session import Session
from harness.agents.tools import Workbench, require_command, toolbox
from harness.declaration.agent import Agent
from harness.declaration.settings import for_seed
from harness.engine.policy import FirstPass
from harness.engine.run import Attempted, Run
from harness.errors import HarnessError, ToolError
from harness.records import events
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.receipt import Step
from harness.text import some
from harness.workspace import edits, pins
from harness.workspace.copy import Copy
from harness.workspace.process import Outcome
from harness.workspace.stages import StageFailed


class AgentRun:
    def __init__(self, run: Run, agent: Agent) -> None:
        self.run, self.commands, self.policy = run, run.runner.commands, FirstPass(run)
        self.copy = self._workspace()
        self._attempted: Attempted | None = None  # by the step that is under way
        desk, name = Workbench(self.copy, self._bash), run.request.name
        plugins = [t for t in run.project.registry.tools.values() if t.experiments is None or name in t.experiments]
        tools = toolbox(plugins, desk.bash, desk.read_file, desk.write_file, desk.edit_file, self.submit, self.give_up)
        briefing = prompt.briefing(self.policy.view.experiment, run.project.registry.checks, self.copy.tree)
        self.session = Session(
            run,
            agent,
            system=prompt.SYSTEM,
            prompt=briefing,
            tools=tools,
            scratch=self.commands.temporary("agent"),
            after_step=self._after_step,
            on_step=self._on_step,
            reopening=lambda: prompt.reopening(briefing, edits.collect(self.copy).patch, run),
        )

    def drive(self) -> None:
        session = self.session
        session.record({"system": session.system, "prompt": session.prompt})
        backend(session.agent).drive(session)
        if self.run.stop.is_set():
            raise KeyboardInterrupt
        if not session.over:
            session.end("failed", "the agent stopped")
        self.policy.finish()

    def submit(self, command: str, summary: str = "", concerns: str = "") -> str:
        """Have the harness run `command` in a clean copy with your changes, and judge it.

        `summary` says in a sentence or two what you did. `concerns` is for any doubt about the result, and for side
        measurements: it is not checked, and the researcher reads it beside the number. The first attempt that passes
        ends the run.
        """
        run, changes = self.run, edits.collect(self.copy)
        self._refuse_unrepeatable(command, changes.patch)
        attempted = self._attempted = self.policy.submit(Submission(command, changes.patch, summary, concerns))
        self._follow_stages(attempted)
        left_out = some((f"{name} ({why})" for name, why in sorted(changes.left_out.items())), 10)
        text = prompt.answer(run, attempted, f"Left out of your patch: {left_out}." if left_out else "")
        if not attempted.judgement.passed:
            raise ToolError(text)
        return text

    def give_up(self, reason: str) -> str:
        """End the run without a result. Say what stands in the way, so that the researcher can act on it."""
        if not reason.strip():
            raise ToolError("`reason` is empty; say what stands in the way")
        self.session.end("gave-up", reason)
        return "The run is over, and your reason goes to the researcher."

    def _workspace(self) -> Copy:
        run, view = self.run, self.policy.view
        tree, copy = run.runner.patched("", view), Copy(self.commands.scratch / "work", self.commands.layout)
        stages = for_seed(view.experiment, next(iter(view.experiment.seeds), None)).prepare
        with suppress(StageFailed):  # that may be what the agent is here to repair, and its first attempt will say so
            tree = self.commands.stages(view, run.clock).build(stages, tree, view.replaced, view.skipped)
        copy.sync(tree)
        return copy

    def _bash(self, command: str) -> Outcome:
        return self.commands.run(self.copy, command, self.policy.view, self.run.clock, "bash")

    def _refuse_unrepeatable(self, command: str, patch: str) -> None:
        require_command(command)
        if self.commands.redact.secrets(command + patch) != command + patch:
            raise ToolError("the command or a changed file holds a secret; read it from the environment instead")
        project = re.compile(rf"(?<![\w.~-]){re.escape(str(self.commands.layout.workdir))}(?![\w.-])")
        rooted = project.search(command) and not project.search(self.run.experiment.command or "")
        if rooted or str(self.commands.scratch) in command + patch:
            raise ToolError(
                "the command or a changed file holds the project's absolute path, so nobody could rerun it. "
                "Use paths relative to the workspace. This was not counted as an attempt."
            )

    def _follow_stages(self, attempted: Attempted) -> None:
        """Bring what the attempt's stages made into the workspace."""
        layout, built = self.commands.layout, attempted.executed[0].built
        made = {name: file for name, file in built.files.items() if name in layout.made and name not in layout.pins}
        self.copy.place((name, file) for name, file in made.items() if self.copy.tree.files.get(name) != file)
        self.copy.tree = self.copy.tree.changed(made)

    def _after_step(self, tool: str) -> str:
        """Undo any change to a pinned file, and ask the checks that look at each step."""
        if self._attempted:
            return ""
        run, view, expected = self.run, self.policy.view, self.commands.pins_in_copy(self.policy.view)
        changed = pins.in_copy(self.copy, expected, every_byte=False) if expected and tool != "read_file" else {}
        self.copy.place((name, self.copy.tree.files.get(name)) for name in changed)
        report = pins.PinReport(count=len(run.runner.pinned), in_copy=self.commands.layout.by_shown_name(changed))
        record = AttemptRecord(view=view.name, pins=report, secrets=self.commands.shell.handed)
        attempt = run.runner.read(record, view, run.runner.workspace(view, self.copy.contents))
        judgement = run.judge().look([attempt], "step")
        run.note(judgement, with_states=not run.history.attempts)  # later, a state is that of the last attempt
        if judgement.crash:
            raise HarnessError(judgement.crash)
        return "" if judgement.passed else judgement.for_agent(run.experiment, run.project.registry.checks)

    def _on_step(self, step: Step) -> None:
        if self._attempted:
            step, self._attempted = self.run.step_of(self._attempted, step), None
        self.run.journal.add(events.Stepped(step=step))
