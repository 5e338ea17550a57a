"""Hand a run to an agent: the copy that it works in, the tools that end the run, and the checks after each step."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.agents import prompt
from harness.agents.backends import backend
from harness.agents.session import Session
from harness.agents.tools import FileTools, require_repeatable, toolbox
from harness.declaration.agent import Agent
from harness.declaration.settings import for_seed
from harness.engine import resume
from harness.engine.policy import FirstPass
from harness.engine.run import Attempted, Run
from harness.engine.sealed import Sealed
from harness.engine.search import Search
from harness.engine.views import View
from harness.errors import HarnessError, ToolError
from harness.records import events
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.receipt import Step
from harness.workspace import edits, pins, sandbox
from harness.workspace import patch as patches
from harness.workspace.copy import Copy
from harness.workspace.process import Outcome
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree


def hand_over(run: Run, agent: Agent) -> "AgentRun | None":
    """Choose the stop policy, and prepare the agent's work. None if the run has already ended."""
    experiment, obstacle = run.experiment, run.runner.commands.shell.unconfined
    if obstacle and (experiment.is_sealed or experiment.blind) and agent.backend != "scripted":
        word = "sealed" if experiment.is_sealed else "blind"
        raise HarnessError(
            f"a {word} run needs the sandbox to keep a model from the data, but {obstacle}",
            help=f"{sandbox.remedy(obstacle)}; or declare `sandbox: off`, and the result is not called {word}",
        )
    policy = Search(run) if experiment.improve else Sealed(run) if experiment.is_sealed else FirstPass(run)
    patch = resume.take_over(run) if run.request.resumes else ""
    if isinstance(policy, Search):
        policy.start()
    return None if run.ended else AgentRun(run, agent, policy, patch)


class AgentRun:
    def __init__(self, run: Run, agent: Agent, policy: FirstPass, patch: str = "") -> None:
        """`patch` is the work of a run that this one takes over from."""
        self.run, self.commands, self.policy = run, run.runner.commands, policy
        self.workspace = AgentWorkspace(run, policy.view, patch)
        self._with_outcome: Callable[[Step], Step] | None = None  # set by a step that makes an attempt or a trial
        files = FileTools(self.workspace.copy, self.workspace.bash)
        own: list[Callable[..., str]] = [files.bash, files.read_file, files.write_file, files.edit_file]
        own += [self.trial, self.restore] if isinstance(policy, Search) else []
        tools = toolbox(run.project.registry, {run.cell.experiment}, *own, self.submit, self.give_up)
        self._briefing = prompt.briefing(
            policy.view.experiment, run.project.registry.checks, self.workspace.copy.tree, policy.view.skipped
        )
        opening = "\n\n".join(filter(None, [self._briefing, self._trials()]))
        self.session = Session(
            run,
            agent,
            system=prompt.system(run.experiment),
            prompt=self._reopening() if run.request.resumes else opening,
            tools=tools,
            scratch=self.commands.temporary("agent"),
            after_step=self._after_step,
            on_step=self._on_step,
            reopening=self._reopening,
        )

    def drive(self) -> None:
        session = self.session
        session.record({"system": session.system, "prompt": session.prompt})
        resume.save_patch(self.run, self.workspace.patch())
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
        changes = self.workspace.changes(command)
        attempted = self.policy.submit(Submission(self.run.cell.put_in(command), changes.patch, summary, concerns))
        self._with_outcome = partial(self.run.step_of, attempted)
        return self._reply(attempted, prompt.answer(self.run, attempted, prompt.left_out(changes.left_out)))

    def trial(self, command: str, note: str = "") -> str:
        """Score your workspace as it stands: the harness runs `command` on the stand-in, in a clean copy.

        `note` says in a few words what you changed. A trial that a check objects to is not counted.
        """
        search = self._search
        if search.trials_left <= 0:
            raise ToolError(
                f"no trial is left. The best is trial {search.ranked[0].trial.number}: restore it, and submit."
            )
        changes = self.workspace.changes(command)
        result = search.trial(Submission(self.run.cell.put_in(command), changes.patch), note)
        self._with_outcome = partial(search.step_of, result)
        return self._reply(result.attempted, prompt.trial_answer(search, result, prompt.left_out(changes.left_out)))

    def restore(self, trial: int) -> str:
        """Put the workspace back as it was for that trial. Trial 0 is the project as you found it."""
        trials = self._search.trials
        if not 0 <= trial < len(trials):
            raise ToolError(f"there is no trial {trial}; the latest is {len(trials) - 1}")
        self.workspace.reset(trials[trial].submission.patch)
        return f"The workspace is as it was for trial {trial}, whose command was: {trials[trial].submission.command}"

    def give_up(self, reason: str) -> str:
        """End the run without a result. Say what stands in the way, so that the researcher can act on it."""
        if not reason.strip():
            raise ToolError("`reason` is empty; say what stands in the way")
        self.session.end("gave-up", reason)
        return "The run is over, and your reason goes to the researcher."

    @property
    def _search(self) -> Search:
        assert isinstance(self.policy, Search)
        return self.policy

    def _reply(self, attempted: Attempted, text: str) -> str:
        """Bring what its stages made into the workspace, and answer. A failed check is a tool error."""
        self.workspace.follow_stages(attempted)
        if not attempted.judgement.passed:
            raise ToolError(text)
        return text

    def _trials(self) -> str:
        return prompt.trials(self.policy) if isinstance(self.policy, Search) else ""

    def _reopening(self) -> str:
        return prompt.reopening(self.run, self._briefing, self.workspace.patch(), self._trials())

    def _after_step(self, tool: str) -> str:
        """Undo any change to a pinned file, and ask the checks that look at each step."""
        if self._with_outcome:
            return ""
        run, view, may_have_written = self.run, self.policy.view, tool != "read_file"
        changed = self.workspace.undo_changes_to_pins() if may_have_written else {}
        if may_have_written:
            resume.save_patch(run, self.workspace.patch())
        report = pins.PinReport(count=len(run.runner.pinned), in_copy=changed)
        record = AttemptRecord(view=view.name, pins=report, secrets=self.commands.shell.handed)
        attempt = run.runner.read(record, view, self.workspace.copy.contents)
        judgement = run.judge().look([attempt], "step")
        run.note(judgement, with_states=not run.history.attempts)  # later, a state is that of the last attempt
        if judgement.crash:
            raise HarnessError(judgement.crash)
        return "" if judgement.passed else prompt.findings(run, judgement)

    def _on_step(self, step: Step) -> None:
        with_outcome, self._with_outcome = self._with_outcome, None
        self.run.journal.add(events.Stepped(step=with_outcome(step) if with_outcome else step))


class AgentWorkspace:
    def __init__(self, run: Run, view: View, patch: str) -> None:
        self._run, self._view, self._commands = run, view, run.runner.commands
        self.copy = Copy(self._commands.scratch / "work", self._commands.layout, self._commands.digests)
        self.reset(patch)

    def reset(self, patch: str) -> None:
        """Make it hold the project with this patch, and what the stages make of that."""
        run, view, copy = self._run, self._view, self.copy
        base = run.runner.patched("", view)
        copy.sync(base)
        for name, new in sorted(patches.apply(patch, base.files.get).items(), key=lambda change: change[1] is not None):
            copy.place([(name, None)])
            if new is not None:  # written as the agent would, so that it counts as the agent's change
                copy.path(name).write_bytes(new.data)
                copy.path(name).chmod(0o755 if new.executable else 0o644)
        stages = for_seed(view.experiment, next(iter(view.experiment.seeds), None)).prepare
        with suppress(StageFailed):  # that may be what the agent is here to repair, and its first attempt will say so
            patched = run.runner.patched(patch, view)
            self._place_made(self._commands.stages(view, run.clock).build(stages, patched, view.replaced, view.skipped))

    def bash(self, command: str) -> Outcome:
        """Run one of the agent's own commands. A model usually tries the project's command before it repairs it."""
        run, view = self._run, self._view
        is_as_found = run.is_as_found(Submission(command), view) and not any(edits.collect(self.copy))
        outcome = self._commands.run(self.copy, command, view, run.clock, "bash")
        if is_as_found and outcome.ok and not view.experiment.seeds:
            unrecorded = view.experiment.model_copy(update={"record": False, "predictions": None, "samples": None})
            found = self.copy.find(unrecorded.results, self.copy.survey()[0], True) if unrecorded.results else {}
            record = AttemptRecord(outcome=outcome, outputs={key: self.copy.path(name) for key, name in found.items()})
            run.note_as_found([run.runner.read(record, replace(view, experiment=unrecorded))])
        return outcome

    def patch(self) -> str:
        return edits.collect(self.copy).patch

    def changes(self, command: str) -> edits.Edits:
        """Return what the agent has changed. Raises ToolError if that or the command cannot go into a receipt."""
        changes = edits.collect(self.copy)
        require_repeatable(command, changes.patch, self._commands.layout, self._commands.scratch)
        return changes

    def follow_stages(self, attempted: Attempted) -> None:
        """Bring in what an attempt's stages made. A pinned file stays as it is."""
        for executed in attempted.executed[:1]:
            pinned = executed.built.only(self._commands.layout.pins).files
            self._place_made(executed.built.changed(dict.fromkeys(pinned)))

    def undo_changes_to_pins(self) -> dict[str, str]:
        """Put back the pinned files that the agent has changed, and return how each had been changed."""
        expected = self._commands.pins_in_copy(self._view)
        changed = pins.in_copy(self.copy, expected, every_byte=False) if expected else {}
        self.copy.place((name, self.copy.tree.files.get(name)) for name in changed)
        return self._commands.layout.by_shown_name(changed)

    def _place_made(self, built: Tree) -> None:
        copy, made = self.copy, built.only(self._commands.layout.made).files
        copy.place((name, file) for name, file in made.items() if copy.tree.files.get(name) != file)
        copy.tree = copy.tree.changed(made)
