"""Runs by an agent that works in the user's own checkout, and calls the judge when it likes."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from harness.agents import prompt
from harness.agents.mcp.start import Rules, Start
from harness.agents.tools import require_repeatable
from harness.claims import as_written
from harness.engine.finalize import finalize
from harness.engine.journal import Watcher
from harness.engine.policy import FirstPass
from harness.engine.run import Attempted, Request, Run
from harness.errors import CheckFailed, ToolError
from harness.project import Project
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.receipt import Step
from harness.text import nearest, one_line, some
from harness.workspace import inputs
from harness.workspace.git import root_in_worktree, worktrees
from harness.workspace.tree import Blob, Content, Tree

BACKEND = "mcp"


class Checkout:
    """Its public methods, but for `close`, are tools: their docstrings are what the model reads."""

    def __init__(self, project: Project, watcher: Watcher | None = None) -> None:
        self.project, self.rules, self._watcher = project, Rules(project), watcher
        texts: dict[Content, Blob | None] = {}
        self._starts = {name: Start(project.layout(name), texts) for name in project.experiments}
        self.stop = threading.Event()  # ends the attempt that is under way
        self._open: dict[str, _OpenRun] = {}
        self._passes: Counter[str] = Counter()
        self._spent: dict[str, str] = {}  # the limit that an experiment has reached

    def list_experiments(self) -> str:
        """List the declared experiments, each with its task or command."""
        declared = self.project.experiments.items()
        return "\n".join(
            f"{name}: {one_line(each.task or each.command or 'a finished job', 200)}" for name, each in declared
        )

    def describe_experiment(self, experiment: str) -> str:
        """Say what counts as success for an experiment: its task, metrics, split, pinned files and checks."""
        self._require_open_to_agents(experiment)
        folder = self.project.experiments[experiment].workdir
        where = f"Commands run in a clean copy of `{folder}`, which is relative to {self.project.path.name}."
        return f"{prompt.briefing(self.project.experiments[experiment], self.project.registry.checks)}\n\n{where}"

    def submit(self, experiment: str, command: str, summary: str = "", concerns: str = "", worktree: str = "") -> str:
        """Have the harness run `command` in a clean copy of the checkout as it now stands, and judge it.

        `summary` says in a sentence or two what you did. `concerns` is for any doubt about the result, and for side
        measurements: it is not checked, and the researcher reads it beside the number. If you work in a git worktree,
        give its path as `worktree`. The first attempt that passes ends the run.
        """
        self._require_open_to_agents(experiment)
        if experiment in self._spent:
            raise ToolError(f"{self._spent[experiment]}. Call give_up; only the researcher can restart the server.")
        files = self._files(experiment, worktree)
        patch, others = self._starts[experiment].changes(files)
        require_repeatable(command, patch, self._starts[experiment].layout)
        submission = Submission(self.project.cell(experiment).put_in(command), patch, summary, concerns, others)
        with self._run(experiment) as current:
            current.submit(submission, files, self.rules.objection(experiment, files))
        receipt = current.run.receipt if current.run.ended else None
        if receipt and receipt.status == "error":
            raise ToolError(f"the run is over: {receipt.reason}")
        text, elsewhere = current.text, "" if worktree else some(worktrees(self.project.root))
        if elsewhere:
            text += f"\n\nThis judged the main checkout. If you work in {elsewhere}, submit with that `worktree`."
        if not (receipt and receipt.checked):
            raise ToolError(text)
        return text

    def give_up(self, experiment: str, reason: str, worktree: str = "") -> str:
        """End the run without a result. Say what stands in the way, so that the researcher can act on it."""
        self._require(experiment)
        if not reason.strip():
            raise ToolError("`reason` is empty; say what stands in the way")
        code = inputs.sources(self._project_in(worktree).layout(experiment))
        with self._run(experiment) as current:
            current.give_up(reason, code)
        receipt = current.run.receipt
        if receipt.status == "error":
            raise ToolError(receipt.reason)
        return f"The run is over, and your reason is in its receipt (run {receipt.id}). Tell the researcher too."

    def close(self) -> None:
        for name in list(self._open):
            with self._run(name) as current:
                current.run.end("failed", "the agent left, and no attempt had passed")

    def _project_in(self, worktree: str) -> Project:
        """Return the project with its paths leading into another worktree."""
        root, folder = self.project.root, self.project.root / worktree
        other = root_in_worktree(root, folder) if worktree else None
        if other:
            return replace(self.project, path=other / self.project.path.name)
        if not (folder.resolve().is_relative_to(root) or root.is_relative_to(folder.resolve())) or not folder.is_dir():
            raise ToolError(f"{worktree} is no worktree of this repository. It has: {some(worktrees(root)) or 'none'}")
        return self.project

    def _files(self, name: str, worktree: str) -> Tree:
        """Return the agent's files. The pinned ones are the main checkout's, since a worktree often lacks them."""
        layout, project = self.project.layout(name), self._project_in(worktree)
        main = inputs.project_files(layout)
        if project is self.project:
            return main
        theirs = inputs.project_files(project.layout(name))
        pinned = {**dict.fromkeys(theirs.only(layout.pins).files), **main.only(layout.pins).files}
        return replace(theirs.changed(pinned), environments=main.environments)

    def _require(self, name: str) -> None:
        if name not in self.project.experiments:
            raise ToolError(f"there is no experiment `{name}`; {nearest(name, self.project.experiments)}")

    def _require_open_to_agents(self, name: str) -> None:
        self._require(name)
        if self.project.experiments[name].is_finished_job:
            raise ToolError(
                f"{name} is a finished job, so there is nothing to run or to submit. "
                "Leave its files as they are: the researcher judges them with `harness run`."
            )
        if self.project.experiments[name].is_sealed:
            raise ToolError(
                f"{name} is sealed, and nothing can be sealed from an agent that reads the checkout. "
                "Do not open its data. Tell the researcher to use `harness run`."
            )

    @contextmanager
    def _run(self, name: str) -> Iterator["_OpenRun"]:
        """Lend the experiment's open run, or a new one. If the block ends it, or fails, its receipt is written."""
        request = Request(name)
        current = self._open.pop(name, None) or _OpenRun(
            Run(self.project, request, self._watcher, self.stop), self._passes[name]
        )
        with current.exits:
            yield current
            if not current.run.ended:
                current.exits, self._open[name] = current.exits.pop_all(), current
                return
        # Never stored: whoever can see the stored receipt must not be the one who replaces it.
        receipt = finalize(self.project, current.run.receipt, "never")
        self._passes[name] += receipt.checked
        if receipt.status == "limit":
            self._spent[name] = receipt.reason


class _OpenRun:
    """A run that lasts over several calls. Only the time in them counts: the person may be away in between."""

    def __init__(self, run: Run, earlier_passes: int) -> None:
        self.exits = ExitStack()
        self.run = self.exits.enter_context(run)
        run.journal.add(events.Assigned(backend=BACKEND, earlier_passes=earlier_passes))
        self.seconds_left = run.experiment.limits.seconds
        self.text = ""  # the answer to the latest call

    def submit(self, submission: Submission, files: Tree, objection: CheckFailed | None) -> None:
        run, began = self.run, time.monotonic()
        run.clock.allow(self.seconds_left)
        step = Step(
            number=len(run.history.steps) + 1, tool="submit", subject=one_line(submission.command, 200), ok=False
        )
        attempted = self._attempt(submission, files, objection)
        if attempted:
            policy = FirstPass(run)
            policy.take(attempted)
            step, self.text = run.step_of(attempted, step), prompt.answer(run, attempted)
            if run.closing:
                policy.finish()
        self.text, self.seconds_left = self.text + self._ending(), run.clock.seconds_left
        step = step.model_copy(update={"seconds": round(time.monotonic() - began, 3)})
        self._record(step, {"command": submission.command, "summary": submission.summary}, self.text)

    def give_up(self, reason: str, code: dict[str, str]) -> None:
        run = self.run
        run.journal.add(events.Digested(code=code))
        run.end("gave-up", reason)
        step = Step(number=len(run.history.steps) + 1, tool="give_up", subject=one_line(reason, 200), ok=True)
        self._record(step, {"reason": reason}, "The run is over.")

    def _attempt(self, submission: Submission, files: Tree, objection: CheckFailed | None) -> Attempted | None:
        """An attempt under changed rules is counted, and not run. Pins are taken at the first one that is run."""
        run = self.run
        if objection:
            return run.refuse(submission, "file-hash", objection)
        if not run.history.latest(events.Prepared) and not run.begin(run.store.stored(run.request.name)):
            self.text = "\n\n".join(str(finding) for finding in run.history.all(events.Judged)[-1].findings)
            return None
        if run.experiment.checks.get("file-hash") is False:  # whatever a refusal made of it
            run.journal.add(events.Judged(states={"file-hash": "off"}, reasons={}, findings=[]))
        run.runner.base = run.runner.set_aside(files)
        return run.attempt(submission, run.view)

    def _ending(self) -> str:
        """It is the same whether or not the result matches the stored receipt."""
        run, receipt = self.run, self.run.history.receipt()
        if not receipt.checked:
            return f"\n\nthe run is over: {receipt.reason}" if run.ended else ""
        shown = {} if run.experiment.blind else receipt.metrics
        values = "".join(f"\n{key}={as_written(m.value, m.digits)} n={m.n}" for key, m in shown.items())
        return f"\n\nThis was run {receipt.id}.{values}"

    def _record(self, step: Step, arguments: dict[str, str], text: str) -> None:
        self.run.journal.add(events.Stepped(step=step))
        entry = {"step": step.number, "tool": step.tool, "arguments": arguments, "text": text, "is_error": not step.ok}
        self.run.journal.transcribe(entry)
