"""From a submission to its attempts: the project plus the patch, run in a clean copy that holds one view."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from harness.data.tables import Changes
from harness.declaration.settings import for_seed
from harness.engine.commands import Clock, Commands
from harness.engine.execution import Executed, Execution, execute
from harness.engine.judge import NO_COMMAND
from harness.engine.tapes import earlier_tapes
from harness.engine.views import View, Views
from harness.errors import Blocked, Skipped
from harness.plugins.marks import ScorerPlugin
from harness.recorder.tape import Playback
from harness.records.attempt_record import AttemptRecord, Submission
from harness.results.attempt import Attempt, Workspace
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

Rerun = Callable[[Sequence[Changes], float | None, bool, Path, str, bool], list[Attempt]]


@dataclass(frozen=True, eq=False)
class CheckWorkspace:
    """The copy is only made if the check asks for it, and goes back to the pool when the check returns."""

    commands: Commands
    view: View
    clock: Clock
    jobs: int
    announce: Callable[[str], None]
    files: Callable[[], Tree] | None = None  # None before the first attempt, when `folder` is the project itself
    rerun: Rerun | None = None
    borrowed: ExitStack = field(default_factory=ExitStack)

    @property
    def seconds_left(self) -> float:
        return self.clock.seconds_left

    @property
    def folder(self) -> Path:
        return self._copy.folder if self.files else self.commands.layout.workdir

    def shell(self, command: str) -> Outcome:
        if self.rerun is None:
            raise Blocked("no command has run")
        return self.commands.run(self._copy, command, self.view, self.clock, "check")

    def reruns(
        self, changes: Sequence[Changes], seconds: float | None, replay: bool, startup: str = "", free: bool = False
    ) -> list[Attempt]:
        if self.rerun is None:
            raise Blocked("no command has run")
        if self.view.experiment.is_finished_job:
            raise Skipped(NO_COMMAND)
        folder = self.commands.temporary("reruns")
        self.borrowed.callback(remove, folder)
        attempts = self.rerun(changes, seconds, replay, folder, startup, free)
        # Whatever they borrow goes back with this check's own. Nothing else of them is held, since a view can be large.
        return [replace(each, workspace=replace(_own(each.workspace), borrowed=self.borrowed)) for each in attempts]

    @contextmanager
    def for_check(self) -> Iterator["CheckWorkspace"]:
        with ExitStack() as borrowed:
            yield replace(self, borrowed=borrowed)

    @cached_property
    def _copy(self) -> Copy:
        assert self.files
        copy = self.borrowed.enter_context(self.commands.copies.borrow())
        copy.sync(self.files())
        return copy


def _own(workspace: Workspace) -> CheckWorkspace:
    assert isinstance(workspace, CheckWorkspace)
    return workspace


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
        layout, commands, found = self.layout, self.commands, self.project_files()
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

    def project_files(self) -> Tree:
        return inputs.project_files(self.layout)

    def set_aside(self, tree: Tree) -> Tree:
        return snapshot(tree, self.commands.temporary("project"))

    def follow(self, files: Tree) -> None:
        """From now on, start from these files: those of an agent that works in the project itself."""
        self.base = self.set_aside(files)

    def patched(self, patch: str, view: View) -> Tree:
        """Raises Conflict."""
        base = self.base.changed({name: new for name, new in view.replaced.items() if name not in self.layout.made})
        return base.changed(patches.apply(patch, base.files.get))

    def run(self, submission: Submission, view: View, folder: Path, kept: Path | None = None) -> list[Executed]:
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
        like = Execution(submission, patched, view, None, self.clock, folder, spare, kept)
        planned = [like.for_seed(seed) for seed in view.experiment.seeds] or [like]
        source = of_bytes(repr([submission.command, sorted(code.items()), sorted(self.pinned.items())]).encode())
        planned = [replace(each, playback=self._playback(each.tape.relative_to(folder), source)) for each in planned]
        executed = []
        for done in self.execute_seeds(planned):
            in_project = self.layout.by_shown_name(pins.in_project(self.originals, self.pinned))
            report = replace(shared, in_copy=done.record.pins.in_copy, in_project=in_project)
            record = replace(done.record, touched=touched, pins=report, code=code)
            record.save(done.execution.folder)
            executed.append(replace(done, record=record))
        return executed

    def _playback(self, below_attempt: Path, code: str) -> Playback:
        """Earlier attempts answer a later one with the same seed, so a repair pays only for what it has changed."""
        earlier = earlier_tapes(self.earlier_runs, below_attempt)
        return replace(self.playback, tapes=[*self.playback.tapes, *earlier], code=code)

    def execute_seeds(self, planned: list[Execution]) -> list[Executed]:
        return self.commands.at_once(self.execute, planned, self.jobs)

    def execute(self, execution: Execution) -> Executed:
        return execute(self.commands, execution)

    def attempt(self, done: Executed) -> Attempt:
        """What a check is given for this execution."""
        view = done.execution.view
        return self.read(done.record, view, self.workspace(view, lambda: done.left, partial(self._reruns, done)))

    def read(self, record: AttemptRecord, view: View, workspace: Workspace | None = None) -> Attempt:
        """A record is enough to judge an attempt again, under every check that runs no command."""
        experiment = for_seed(view.experiment, record.seed)
        results = resolve(Rows(experiment, record, view.dataset, shares_rows_with=view.shares_rows_with), self.scorers)
        results = as_supplied(results) if experiment.is_finished_job else results
        workspace = workspace or self.workspace(view, _files_are_gone if record.outcome else None)
        return Attempt(experiment, results, workspace)

    def without_files(self, attempt: Attempt, view: View) -> Attempt:
        """An attempt as later ones may look back on it."""
        return replace(attempt, workspace=self.workspace(view, _files_are_gone), earlier=())

    def workspace(self, view: View, files: Callable[[], Tree] | None = None, rerun: Rerun | None = None) -> Workspace:
        return CheckWorkspace(self.commands, view, self.clock, self.jobs, self.announce, files, rerun)

    def _reruns(
        self,
        done: Executed,
        changes: Sequence[Changes],
        seconds: float | None,
        replay: bool,
        folder: Path,
        startup: str,
        free: bool,
    ) -> list[Attempt]:
        first, commands = done.execution, self.commands
        changes = [_on_disk(each, folder / f"{number}-changes") for number, each in enumerate(changes)]
        views = [self.views.redrawn(first.view, each) for each in changes]
        online = (self.network or first.view.experiment.probe_has_network) and not first.playback.is_free
        if replay and not online:
            views = [view.offline(keyless=bool(done.record.tape)) for view in views]
        playback = first.playback if first.playback.is_free else Playback()
        if replay and done.record.tape:
            playback = Playback([done.record.tape], "send" if online and not free else "empty", first.playback.code)
        changed = [frozenset(self.views.resolve(first.view.files, each)) for each in changes]
        if not commands.shell.sandbox and (where := inputs.rooted(self.layout, self.base, frozenset().union(*changed))):
            raise Skipped(
                f"{where} names the data by an absolute path, which only the sandbox can redirect",
                help="read it by a path relative to the workspace",
                declare="declare it, and read it, by a path relative to `workdir`",
            )
        like = replace(first, clock=self.clock.within(seconds), kept=None, rerun=True)
        like = replace(like, replay=done.record.recording if replay else None, playback=playback)
        like = replace(like, startup=f"{like.startup}\n{startup}" if startup else like.startup)
        executions = [
            replace(
                like, view=view, changed=changed[number], folder=folder / str(number), spare=folder / f"{number}-left"
            )
            for number, view in enumerate(views)
        ]
        touched, code = done.record.touched, done.record.code
        return [
            self.attempt(replace(again, record=replace(again.record, touched=touched, code=code)))
            for again in commands.at_once(self.execute, executions, self.jobs)
        ]


def _on_disk(changes: Changes, folder: Path) -> Changes:
    """The same changes with large contents in files, since a copy remembers what it was last given."""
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
    """The changed files that have gained evaluated rows with their labels, which no redrawn label would reach."""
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
