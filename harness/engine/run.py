"""One go at an experiment, from its first check to its receipt. Every route reaches this `attempt`."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from harness.declaration.settings import dropped_seed, dropped_setting, typed
from harness.engine import measure, tapes
from harness.engine.execution import Clock, Commands, Executed
from harness.engine.journal import Journal, Watcher
from harness.engine.judge import Judge, Judgement, Verdict
from harness.engine.runner import Runner, without_files
from harness.engine.views import View
from harness.errors import CheckWarning, HarnessError, Objection, explain
from harness.project import Project
from harness.recorder.tape import Playback
from harness.records import events
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.receipt import Improvement, Receipt, Status, Step
from harness.records.store import Store, new_id
from harness.results.attempt import Attempt
from harness.text import count, some
from harness.version import __version__
from harness.workspace import git, inputs, kept, pins, scratch
from harness.workspace.process import deferred
from harness.workspace.secrets import Redactor
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree

AS_FOUND_SECONDS = 60


@dataclass(frozen=True)
class Request:
    """One planned run, as a plain value that a thread or a worker can carry out."""

    name: str  # of the cell
    no_agent: bool = False
    accept: bool = False  # are today's pinned files to replace those of the stored receipt?
    locked: bool = False
    preview: bool = False  # today's pinned files are taken, and nothing is stored
    replay: bool = False  # the stored receipt's patch and command, with no model
    from_tape: Literal["never", "if-it-called", "always"] = "never"  # does the stored receipt's tape answer its calls?
    force: bool = False  # may the declared `tape` replace a file that the harness did not write?
    batch: str = ""  # the id of the first request of the same plan
    resumes: str = ""  # the id of the run to take over from
    agent: dict[str, Any] = field(default_factory=dict)  # what replaces the declared back end or model
    jobs: int = 1  # how many of its commands, such as its seeds, may run at once
    variables: dict[str, str | None] = field(default_factory=dict)  # what replaces a worker's own environment
    id: str = field(default_factory=new_id)

    def receipt(self, project: Project, status: Status, reason: str = "") -> Receipt:
        """All that is known of a run that has not begun."""
        cell = project.cell(self.name)
        settings = {name: typed(value) for name, value in cell.settings.items()}
        return Receipt(
            id=self.id, experiment=cell.experiment, settings=settings, batch=self.batch, status=status, reason=reason
        )


@dataclass(frozen=True)
class Attempted:
    """One submission, run for each seed and judged."""

    judgement: Judgement
    executed: Sequence[Executed] = ()

    @property
    def submission(self) -> Submission:
        return self.executed[0].record.submission


class Run:
    """Use it in a `with` block: `begin`, then make attempts, then `conclude` or `end`. Afterwards it has a `receipt`.

    An error or an interrupt inside the block ends the run, and does not leave the block. All that changes in a run is
    an event in its journal. The receipt is neither compared nor written here: see `finalize`.
    """

    receipt: Receipt
    runner: Runner  # once it has begun
    true: View  # likewise: the person's data
    view: View  # and what a copy holds of it, which in a blind run lacks the labels
    playback = Playback()  # to answer its calls to a model from another run's tape, set this before `begin`
    replay_of = ""  # and the id of that run

    def __init__(
        self,
        project: Project,
        request: Request,
        watcher: Watcher | None = None,
        stop: threading.Event | None = None,
        store: Store | None = None,
        make_runner: Callable[..., Runner] = Runner,
    ) -> None:
        self.project, self.request, self.experiment = project, request, project.experiments[request.name]
        self.stop, self.store, self._make_runner = stop or threading.Event(), store or Store(project.root), make_runner
        self.cell = project.cell(request.name)
        self.folder = self.store.folder(request.id)
        self._kept = None if self.experiment.keep is False else self.store.kept(request.id)
        self.journal = Journal(self.folder, watcher or Watcher(), Redactor({str(project.root): "."}))
        self.history, self._began = self.journal.history, time.monotonic()
        self.clock = Clock(self._began + self.experiment.limits.seconds)
        self._exits = ExitStack()
        self.earlier: list[Attempt] = []  # what the checks of a later attempt may look back on

    def __enter__(self) -> Self:
        planned = self.request.receipt(self.project, "failed")
        self.journal.add(
            events.Started(
                **planned.model_dump(include={"id", "experiment", "settings", "batch"}),
                resumes=self.request.resumes,
                started=datetime.now(UTC).isoformat(timespec="seconds"),
                declaration=self.experiment.model_dump(mode="json", exclude_defaults=True),
                cache=self.experiment.cache,
                plugins=self.project.registry.files,
                harness=__version__,
            )
        )
        self.note(self.judge().nothing_yet())
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        with deferred(self.stop), self._exits:
            self._merge_kept()
            self.journal.add(events.Timed(seconds=round(time.monotonic() - self._began, 3)))
            if isinstance(error, KeyboardInterrupt):
                self.stop.set()
                self.end("error", "interrupted")
            elif isinstance(error, Exception):  # which also overrules an earlier ending
                self.journal.add(events.Ended(status="error", reason=explain(error)))
            self.receipt = self.history.receipt().scrubbed(self.journal.redact.everything)
        return isinstance(error, Exception | KeyboardInterrupt)

    @property
    def closing(self) -> tuple[Status, str] | None:
        return self.history.closing

    @property
    def ended(self) -> bool:
        return self.history.latest(events.Ended) is not None

    @property
    def backend(self) -> str:
        """Who does the work: an agent's back end, "mcp", or "none"."""
        return (self.history.latest(events.Assigned) or events.Assigned()).backend

    def announce(self, text: str) -> None:
        self.journal.add(events.Noted(text=text))

    def tell_of_unsearched(self, view: View) -> None:
        if view.unsearched:
            self.announce(
                f"copies leave out {some(view.unsearched, 10)}: the harness cannot search such files for the evaluated "
                "rows. To keep one that is free of them, name it under `pin`"
            )

    def close(self, status: Status, reason: str = "") -> None:
        """Take no more submissions. The first reason stands."""
        if self.closing is None:
            self.journal.add(events.Closed(status=status, reason=reason))

    def end(self, status: Status, reason: str = "") -> None:
        """End without a result. The first ending stands."""
        if not self.ended:
            self.journal.add(events.Ended(status=status, reason=reason))

    def fail(self, judgement: Judgement, when: str = "") -> None:
        """End on a judgement that did not pass, and that no other attempt will follow."""
        objected = f"{', '.join(judgement.objectors)} objected{when}"
        self.end(*self.forced_ending(judgement.crash) or ("failed", objected))

    def forced_ending(self, crash: str = "") -> tuple[Status, str] | None:
        """Return how the run must end, if a check has crashed or the time is up."""
        if crash:
            return "error", crash
        late = f"all {self.experiment.limits.seconds:g} seconds were used (limits.seconds)"
        return None if self.clock.seconds_left else ("limit", late)

    def judge(self) -> Judge:
        binding = {check for event in self.history.standing_verdicts for check in event.binding}
        return Judge(self.experiment, self.project.registry.checks, binding)

    def note(self, judgement: Judgement, *, attempt: int | None = None, with_states: bool = True) -> None:
        """Put verdicts on the record, as those of the latest attempt and of the step that is under way."""
        history = self.history
        step = len(history.steps) + 1 if attempt != 0 and self.backend != "none" else 0
        self.journal.add(judgement.event(history.attempts if attempt is None else attempt, step, with_states))

    def begin(self, stored: Receipt | None) -> bool:
        """Pin the files and run the checks that come before the agent. False if the run is already over."""
        self.runner = runner = self._open_runner()
        runner.playback, runner.earlier_runs = self.playback, self._with_resumed_runs()
        try:
            self.view = self.true = runner.open(self._kept)
        except StageFailed as failure:
            self._prepared({})
            nothing = View("true", self.experiment, Tree())
            judgement = self.judge().attempt([runner.read(AttemptRecord(outcome=failure.outcome), nothing)])
        else:
            self._prepared(runner.pinned)
            self._tell_of_variables()
            judgement = self.judge().look([self._before(self.true, stored)], "before")
        self.note(judgement, attempt=0)
        self.journal.tell_findings()
        if not judgement.passed:
            self.fail(judgement, " before the first attempt")
        elif self.experiment.blind:
            self.view = runner.views.hidden(self.true)
            self.tell_of_unsearched(self.view)
        return not self.ended

    def attempt(self, submission: Submission, view: View) -> Attempted:
        """Make one attempt under every check, and put it on the record."""
        self.journal.add(events.Submitted(submission=submission, view=view.name))
        attempted = self.run_and_judge(submission, view, f"attempt-{self.history.attempts}", trial=False)
        python = self.runner.commands.shell.python_of(submission.command, submission.patch)
        code = attempted.executed[0].record.code if attempted.executed else {}
        self.journal.add(events.Digested(code=code, python=python.version, packages=python.packages()))
        self.journal.add(events.Called(calls=tapes.account(attempted.judgement.attempts, self.replay_of)))
        if self.is_as_found(submission, view):
            self.note_as_found(attempted.judgement.attempts)
        self.note(attempted.judgement)
        return attempted

    def is_as_found(self, submission: Submission, view: View) -> bool:
        """Return whether an agent runs the project as the person left it: their command and files, on the true data."""
        is_unchanged = submission.command.strip() == (self.experiment.command or "").strip() and not submission.patch
        return self.backend != "none" and view.name == "true" and is_unchanged and not submission.also_changed

    def note_as_found(self, attempts: Sequence[Attempt]) -> None:
        """Keep the values that the project gave before any repair, checked or not. The agent is not told."""
        values = measure.unchecked(attempts)
        if values:
            self.journal.add(events.Found(as_found=values))

    def run_and_judge(self, submission: Submission, view: View, folder: str, trial: bool = True) -> Attempted:
        """Run and judge a submission, with nothing put on the record but its own folder.

        A trial keeps no outputs, and meets only the checks that need no rerun.
        """
        cell, command = self.cell, submission.command
        objection = dropped_seed(self.experiment, command) or dropped_setting(cell.command, cell.settings, command)
        if objection:
            return Attempted(Judgement({"command": Verdict().objecting(objection)}))
        executed = self.runner.run(submission, view, self.folder / folder, None if trial else self._kept)
        attempts = [replace(self.runner.attempt(each), earlier=tuple(self.earlier)) for each in executed]
        for attempt, each in zip(attempts, executed, strict=True):
            attempt.results.save(each.execution.folder / "results.json", self.journal.redact.everything)
        judgement = self.judge().attempt(attempts, reruns=not trial)
        self.earlier += map(without_files, attempts)
        return Attempted(judgement, executed)

    def refuse(self, submission: Submission, check: str, objection: Objection) -> Attempted:
        """Count an attempt that is not even run."""
        self.journal.add(events.Submitted(submission=submission))
        judgement = Judgement({check: Verdict().objecting(objection)})
        self.note(judgement)
        return Attempted(judgement)

    def conclude(self, passed: Attempted, improvement: Improvement | None = None) -> None:
        """End with this attempt, the latest, as the result."""
        attempts, advice = passed.judgement.attempts, "read the patch, and then `harness accept` stores the run"
        lasting = {check: text for event in self.history.standing_verdicts for check, text in event.lasting.items()}
        warned = {check: Verdict(objections=(CheckWarning(text, help=advice),)) for check, text in lasting.items()}
        self.note(Judgement(warned), with_states=False)
        self.journal.tell_findings()
        measure.save_scored(attempts, self.folder)
        tape = tapes.save(attempts, self.folder)
        self.journal.add(events.Called(calls=tapes.account(attempts, self.replay_of, tape)))
        self._merge_kept()
        # Only the sandbox keeps an agent from the project's own files, and the MCP server's agent works among them.
        unearned = () if self.runner.commands.shell.sandbox and self.backend != "mcp" else ("sealed", "blind")
        self.journal.add(
            events.Measured(
                metrics=measure.measure(attempts, self.history.reasons, unearned),
                rows=measure.rows_digest(attempts),
                kept=kept.named_digests(self.store.kept(self.request.id), self.runner.layout),
                predictions=measure.prediction_digests(attempts),
                unseeded=measure.unseeded(attempts[0]),
                opened=measure.opened(attempts[0], self.runner.layout, self.runner.base),
                needs_accept=bool(lasting or self.history.concerns),
                improvement=improvement,
            )
        )
        self._run_as_found(passed)
        self.end("passed")

    def _run_as_found(self, passed: Attempted) -> None:
        """Run the person's own command once, if an agent has repaired it without ever doing so.

        That run has no network and no key, so an experiment that may need them is left out, as is a slow one.
        """
        experiment, records = self.experiment, [each.record for each in passed.executed]
        is_unknown = (
            experiment.command and self.backend not in ("none", "mcp") and not self.history.latest(events.Found)
        )
        is_hidden = experiment.blind or experiment.is_sealed or experiment.improve
        is_dear = experiment.env or any(record.tape for record in records)
        seconds = sum(record.outcome.seconds for record in records if record.outcome)
        if is_unknown and not (is_hidden or is_dear) and seconds < AS_FOUND_SECONDS:
            self.announce("running the declared command unchanged, for its value as found")
            folder, clock = self.runner.commands.temporary("as-found"), self.clock.within(2 * seconds + 10)
            with suppress(HarnessError):
                executed = self.runner.run(
                    Submission(experiment.command or ""), self.true.offline(), folder, None, clock
                )
                self.note_as_found([self.runner.attempt(each) for each in executed])

    def step_of(self, attempted: Attempted, step: Step) -> Step:
        """Return the step that made the latest attempt, with that attempt's outcome."""
        states, passed = Counter(self.history.states.values()), attempted.judgement.passed
        tally = [count(states.pop("passed", 0), "check") + " passed", *(f"{n} {state}" for state, n in states.items())]
        against = [name for name, state in self.history.states.items() if state in ("failed", "crashed")]
        outcome = ", ".join(tally if passed else against)
        return step.model_copy(update={"attempt": self.history.attempts, "ok": passed, "outcome": outcome})

    def _merge_kept(self) -> None:
        if self._kept:
            kept.merge_seeds(self._kept, self.experiment.seeds + self.experiment.search_seeds)

    def _with_resumed_runs(self) -> list[Path]:
        """Return the folders of this run, of the one that it takes over from, and so on."""
        folders, earlier = [self.folder], self.request.resumes
        while earlier:
            folders.append(self.store.folder(earlier))
            started = self.store.history(earlier).latest(events.Started)
            earlier = started.resumes if started else ""
        return folders

    def _open_runner(self) -> Runner:
        project, request = self.project, self.request
        self.store.create(request.id)
        self._exits.enter_context(scratch.hold(self.folder))
        self.journal.open()
        folder = self._exits.enter_context(scratch.scratch(project.root, project.workdir(request.name)))
        layout = project.layout(request.name)
        commands = Commands(layout, folder, self.folder / "logs", self.stop, request.variables, self.journal.running)
        self.journal.redact = commands.redact
        why = commands.shell.unconfined
        if why and not self.experiment.is_finished_job:
            self.announce(f"no sandbox, since {why}: commands run in plain copies")
        return self._make_runner(commands, project.registry.scorers, self.clock, request.jobs, self.announce)

    def _tell_of_variables(self) -> None:
        """A script that lacks its key may score 0 without a word, so the person is told which it lacks."""
        shell = self.runner.commands.shell
        unset = [name for name in self.experiment.env if not shell.env.get(name)]
        if unset and not self.playback.is_free:
            self.announce(f"`env` names {some(unset)}, which is not set")
        withheld = inputs.mentioned(self.runner.layout, self.runner.base, shell.withheld)
        if withheld:
            self.announce(f"the code names {some(withheld)}, which commands do not get unless `env` names it")

    def _prepared(self, pinned: dict[str, str]) -> None:
        layout, shell = self.runner.layout, self.runner.commands.shell
        python = shell.python_of(self.experiment.command or "")
        self.journal.add(
            events.Prepared(
                sandbox="bubblewrap" if shell.sandbox else "none",
                pins=pins.declared(layout),
                files=layout.by_shown_name(pinned),
                git=git.state(self.project.root),
                python=python.version,
                packages=python.packages(),
            )
        )

    def _before(self, true: View, stored: Receipt | None) -> Attempt:
        """Return what the first checks are given. Raises HarnessError, before any token is spent, for unusable data."""
        layout, pinned = self.runner.layout, self.runner.pinned
        report, accepting = pins.PinReport(count=len(pinned)), self.request.accept or self.request.preview
        if stored:
            locate = partial(inputs.locate, layout, true.tree)
            report = pins.against_stored(layout, pinned, stored.files, stored.pins, locate)
        record = AttemptRecord(pins=replace(report, accepting=accepting), secrets=self.runner.commands.shell.handed)
        try:
            if true.dataset:
                true.dataset.validate()
            if self.experiment.blind:
                measure.require_scorable(self.runner.read(record, true))
        except HarnessError:
            # A file that has changed explains whatever is now wrong with it, and `file-hash` says so.
            if accepting or not report.against_stored or self.experiment.checks.get("file-hash") is False:
                raise
            true = replace(true, dataset=None)
        return self.runner.read(record, true)
