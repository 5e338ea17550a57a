"""From a submission to its attempts: the project plus the patch, run in a clean copy that holds one view."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from harness.data.tables import Changes
from harness.declaration.settings import for_seed
from harness.engine.execution import Clock, Commands, Executed, Execution, execute
from harness.engine.judge import NO_COMMAND
from harness.engine.tapes import earlier_tapes
from harness.engine.views import View, Views
from harness.errors import Blocked, Skipped
from harness.plugins.marks import ScorerPlugin
from harness.recorder.tape import Playback
from harness.records.attempt_record import AttemptRecord, Submission
from harness.results.attempt import Attempt
from harness.results.resolve import resolve
from harness.results.rows import Rows
from harness.results.supplied import as_supplied
from harness.workspace import inputs, pins
from harness.workspace import patch as patches
from harness.workspace.copy import LARGE, Copy, snapshot
from harness.workspace.digests import of_bytes
from harness.workspace.layout import Layout
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.tree import Tree


class Runner:
    """Call `open` first. It holds no result: each call returns what it made."""

    network = False  # may the probe's reruns use the network, whatever is declared?
    playback = Playback()  # another run's tape, to answer the calls to a model
    earlier_runs: Sequence[Path] = ()  # the folders of the runs whose replies are not paid for again

    def __init__(
        self,
        commands: Commands,
        scorers: Mapping[str, ScorerPlugin],
        clock: Clock,
        jobs: int,
        announce: Callable[[str], None],
    ) -> None:
        self.commands, self.layout, self.scorers = commands, commands.layout, scorers
        self.clock, self.jobs, self.announce = clock, jobs, announce

    def open(self, kept: Path | None = None) -> View:
        """Set the project aside as it now stands, and return the view of its true data.

        Raises StageFailed, once it has saved what that stage wrote in `kept`.
        """
        layout, commands, found = self.layout, self.commands, inputs.project_files(self.layout)
        self.originals = found.only(layout.pins).files
        self.views = Views(layout, commands.digests, inputs.aliases(layout, found))
        self.base = tree = self.set_aside(found)
        if layout.experiment.prepare:
            with commands.copies.borrow() as copy:
                copy.sync(tree)  # large files too are taken now, and not after hours of training
            tree = commands.stages(None, self.clock, kept=kept).build(layout.pinning_stages, tree, {})
        inputs.require_pins(layout, tree)
        self.pinned = commands.digests(tree.only(layout.pins).files)
        return self.views.true(tree)

    def set_aside(self, tree: Tree) -> Tree:
        return snapshot(tree, self.commands.temporary("project"))

    def patched(self, patch: str, view: View) -> Tree:
        """Return the project as this view has it, with the patch applied. Raises Conflict."""
        base = self.base.changed({name: new for name, new in view.replaced.items() if name not in self.layout.made})
        return base.changed(patches.apply(patch, base.files.get))

    def run(
        self, submission: Submission, view: View, folder: Path, kept: Path | None = None, clock: Clock | None = None
    ) -> list[Executed]:
        """Run it once for each seed, or just once. Save each record in `folder`, and what it wrote in `kept`."""
        patched, touched = self.patched(submission.patch, view), patches.touched(submission.patch)
        allowed = self.layout.patterns(view.experiment.edit) if view.experiment.edit is not None else touched
        # On the true data such a stage would run again, patched, and change the split that was sealed.
        fixed = self.layout.patterns(need for stage in view.skipped for need in stage.needs if view.name == "stand-in")
        shared = pins.PinReport(
            count=len(self.pinned),
            beyond_edit=[name for name in touched if name not in allowed],
            fixed=[name for name in touched if name in fixed],
            answer_keys=_answer_keys(self.layout, view, patched, [*touched, *submission.also_changed]),
        )
        code = inputs.code(self.layout, patched, self.commands.digests)

        spare = self.commands.scratch / "left"
        remove(spare)  # of the attempt before
        if kept:
            remove(kept)
        view = view.offline(keyless=True) if self.playback.is_free else view
        like = Execution(submission, patched, view, None, clock or self.clock, folder, spare, kept)
        planned = [like.for_seed(seed) for seed in view.experiment.seeds] or [like]
        source = of_bytes(repr([submission.command, sorted(code.items()), sorted(self.pinned.items())]).encode())
        planned = [self._with_earlier_tapes(each, folder, source) for each in planned]
        executed = []
        for done in self.execute_seeds(planned):
            in_project = self.layout.by_shown_name(pins.in_project(self.originals, self.pinned))
            report = replace(shared, in_copy=done.record.pins.in_copy, in_project=in_project)
            record = replace(done.record, touched=touched, pins=report, code=code)
            record.save(done.execution.folder)
            executed.append(replace(done, record=record))
        return executed

    def _with_earlier_tapes(self, execution: Execution, attempt: Path, code: str) -> Execution:
        """Let earlier attempts with the same seed answer it, so that a repair pays only for what it has changed."""
        earlier = earlier_tapes(self.earlier_runs, execution.tape.relative_to(attempt))
        return replace(execution, playback=replace(self.playback, tapes=[*self.playback.tapes, *earlier], code=code))

    def execute_seeds(self, planned: list[Execution]) -> list[Executed]:
        return self.commands.at_once(self.execute, planned, self.jobs)

    def execute(self, execution: Execution) -> Executed:
        return execute(self.commands, execution)

    def attempt(self, done: Executed) -> Attempt:
        """Return what a check is given for this execution."""
        return self.read(done.record, done.execution.view, lambda: done.left, done)

    def read(
        self, record: AttemptRecord, view: View, files: Callable[[], Tree] | None = None, done: Executed | None = None
    ) -> Attempt:
        """Make an attempt of a record. Without `files`, that serves every check that needs no file and no command."""
        experiment = for_seed(view.experiment, record.seed)
        results = resolve(Rows(experiment, record, view.dataset, shares_rows_with=view.shares_rows_with), self.scorers)
        results = as_supplied(results) if experiment.is_finished_job else results
        files = files or (_files_are_gone if record.outcome else None)
        return Attempt(experiment, results, CheckWorkspace(self, view, self.jobs, self.announce, files, done))


def without_files(attempt: Attempt) -> Attempt:
    """Return an attempt as later ones may look back on it."""
    workspace = replace(cast(CheckWorkspace, attempt.workspace), files=_files_are_gone, done=None)
    return replace(attempt, workspace=workspace, earlier=())


@dataclass(frozen=True, eq=False)
class CheckWorkspace:
    """Its copy is only made if the check asks for it, and goes back to the pool when the check returns."""

    runner: Runner
    view: View
    jobs: int
    announce: Callable[[str], None]
    files: Callable[[], Tree] | None = None  # None before the first attempt, when `folder` is the project itself
    done: Executed | None = None
    borrowed: ExitStack = field(default_factory=ExitStack)

    @property
    def seconds_left(self) -> float:
        return self.runner.clock.seconds_left

    @property
    def folder(self) -> Path:
        return self._copy.folder if self.files else self.runner.layout.workdir

    def shell(self, command: str) -> Outcome:
        if self.done is None:
            raise Blocked("no command has run")
        return self.runner.commands.run(self._copy, command, self.view, self.runner.clock, "check")

    def reruns(
        self, changes: Sequence[Changes], seconds: float | None, replay: bool, startup: str = "", free: bool = False
    ) -> list[Attempt]:
        """Run the command again, once for each set of changes."""
        runner, commands, done = self.runner, self.runner.commands, self.done
        if done is None:
            raise Blocked("no command has run")
        if self.view.experiment.is_finished_job:
            raise Skipped(NO_COMMAND)
        like, folder = self._like(done, replay, free), commands.temporary("reruns")
        like = replace(like, clock=runner.clock.within(seconds), startup=f"{like.startup}\n{startup}".strip("\n"))
        self.borrowed.callback(remove, folder)
        planned = []
        for number, each in enumerate(changes):
            replaced = runner.views.resolve(self.view.files, _on_disk(each, folder / f"{number}-changes"))
            name = "redrawn" if each else self.view.name
            view = replace(like.view, name=name, replaced={**self.view.replaced, **replaced})
            own, spare = folder / str(number), folder / f"{number}-left"
            planned.append(replace(like, view=view, changed=frozenset(replaced), folder=own, spare=spare))
        changed = {name for each in planned for name in each.changed}
        where = "" if commands.shell.sandbox else inputs.rooted(runner.layout, runner.base, changed)
        if where:
            raise Skipped(
                f"{where} names the data by an absolute path, which only the sandbox can redirect",
                help="read it by a path relative to the workspace",
                declare="declare it, and read it, by a path relative to `workdir`",
            )
        attempts = []
        for again in commands.at_once(runner.execute, planned, self.jobs):
            record = replace(again.record, touched=done.record.touched, code=done.record.code)
            attempt = runner.attempt(replace(again, record=record))
            # Whatever it borrows goes back with this check's own. Nothing else is held, since a view can be large.
            shared = replace(cast(CheckWorkspace, attempt.workspace), borrowed=self.borrowed)
            attempts.append(replace(attempt, workspace=shared))
        return attempts

    def _like(self, done: Executed, replay: bool, free: bool) -> Execution:
        """Return the execution as a check repeats it. A replay has no network unless that was allowed."""
        first, tape = done.execution, done.record.tape
        online = (self.runner.network or first.view.experiment.probe_has_network) and not first.playback.is_free
        view = first.view.offline(keyless=bool(tape)) if replay and not online else first.view
        playback = first.playback if first.playback.is_free else Playback()
        if replay and tape:
            playback = Playback([tape], "send" if online and not free else "empty", first.playback.code)
        recording = done.record.recording if replay else None
        return replace(first, view=view, kept=None, rerun=True, replay=recording, playback=playback)

    @contextmanager
    def for_check(self) -> Iterator["CheckWorkspace"]:
        with ExitStack() as borrowed:
            yield replace(self, borrowed=borrowed)

    @cached_property
    def _copy(self) -> Copy:
        assert self.files
        copy = self.borrowed.enter_context(self.runner.commands.copies.borrow())
        copy.sync(self.files())
        return copy


def _on_disk(changes: Changes, folder: Path) -> Changes:
    """Return the same changes with large contents in files, since a copy remembers what it was last given."""
    folder.mkdir(parents=True)
    saved = dict(changes)
    for number, (path, new) in enumerate(changes.items()):
        if isinstance(new, bytes) and len(new) >= LARGE:
            file = folder / str(number)
            file.write_bytes(new)
            saved[path] = file
    return saved


def _files_are_gone() -> Tree:
    raise Blocked("only the record of that attempt was kept, and not its files")


def _answer_keys(layout: Layout, view: View, tree: Tree, names: Iterable[str]) -> dict[str, int]:
    """Return the changed files that have gained evaluated rows with their labels, which the probe cannot redraw."""
    files = {name: tree.files[name] for name in names if name in tree.files and name not in layout.tables}
    if not files or view.dataset is None or not view.dataset.spec.label or view.experiment.blind:
        return {}
    from harness.data.evaluated_rows import EvaluatedRows

    rows, found = EvaluatedRows(view.dataset), {}
    for name, new in files.items():
        held = rows.held_by(name, inputs.source_of(new), labelled=True)
        if held:
            old = view.tree.files.get(name)
            if old is None or old.read() == new.read() or rows.held_by(name, inputs.source_of(old), True) < held:
                found[name] = held
    return found
