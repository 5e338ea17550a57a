"""Execute commands: in copies, within the run's time, each with a log, and a submitted one with a record."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic
from typing import TypeVar
from uuid import uuid4

from harness.declaration.metric_names import keywords
from harness.declaration.settings import for_seed, put_in_command
from harness.engine.views import View
from harness.recorder.tape import NOT_ON_TAPE, Playback, Tally
from harness.records.attempt_record import AttemptRecord, Submission, folder_of
from harness.workspace import kept, pins
from harness.workspace.copy import Copy, CopyPool, take_out
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, escape_parents, inside
from harness.workspace.process import Log, Outcome, deferred
from harness.workspace.scratch import remove
from harness.workspace.secrets import Redactor
from harness.workspace.shell import Shell
from harness.workspace.stages import StageFailed, Stages
from harness.workspace.tree import SourceChanged, Tree

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Clock:
    """A run's time limit."""

    deadline: float  # on the clock of time.monotonic

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def within(self, seconds: float | None) -> "Clock":
        return self if seconds is None else Clock(min(self.deadline, time.monotonic() + seconds))


class Commands:
    """`running` is told, about once a second, a command's elapsed time, last line and log."""

    def __init__(
        self,
        layout: Layout,
        scratch: Path,
        logs: Path,
        stop: threading.Event,
        variables: Mapping[str, str | None],
        running: Callable[[float, str, Path], None],
    ) -> None:
        self.layout, self.scratch, self.digests = layout, scratch, Digests()
        self.shell = Shell(layout, scratch, stop, variables)
        self.redact = Redactor(self._places(), " ".join(layout.experiment.metrics))
        self.copies = CopyPool(scratch / "copy", layout, self.digests)
        self._stage_copies = CopyPool(scratch / "stage", layout, self.digests)
        self._logs, self._numbers, self._running = logs, count(1), running

    def run(self, copy: Copy, command: str, view: View | None, clock: Clock, kind: str, startup: str = "") -> Outcome:
        """`kind` names the log. That of an agent's own command is "bash"."""
        experiment = self.layout.experiment
        seconds = min(experiment.limits.command_seconds, clock.seconds_left)
        words = list(dict.fromkeys(word for name in experiment.metrics for word in keywords(name)))
        path = self._logs / f"{next(self._numbers):03}-{kind}.log"
        reach = view.reach if view else None
        calls = Tally(reach.tape if reach else None)

        is_a_checks = kind in ("rerun", "check") or (view is not None and view.name == "redrawn")

        def report(elapsed: float, line: str) -> str:
            line = "a check's rerun, whose output is no result" if is_a_checks else line
            self._running(elapsed, "; ".join(filter(None, [calls.update().progress, line.strip()])), path)
            return NOT_ON_TAPE * bool(calls.missing)  # the process that made it has ended, but others may wait for it

        with Log(path, self.redact.secrets, report) as log:
            outcome = self.shell.run(
                copy, command, seconds, words, reach=reach, startup=startup, log=log, strict=kind != "bash"
            )
        stopped = NOT_ON_TAPE if calls.update().missing else outcome.stopped
        papers = list(filter(self.layout.is_paper, outcome.absent))
        if papers and not stopped:  # no pin brings one into a copy, so the usual advice would mislead
            stopped = f"looked for {papers[0]}, which is one of the `papers`, and no copy holds those"
            outcome = replace(outcome, absent=[])
        return replace(outcome, text=self.redact.secrets(outcome.text), stopped=stopped)

    def stages(self, view: View | None, clock: Clock, cached: bool = True, kept: Path | None = None) -> Stages:
        """Return what runs the stages. Without `cached`, what they make lasts only as long as the run."""
        cache = self.layout.root / ".harness/stages"
        # What a stage makes without the network may be a fallback, which must never serve a real run.
        offline = cache / "offline" if view and view.reach.offline else None
        return Stages(
            self.layout,
            self._stage_copies,
            self.digests,
            execute=lambda copy, command: self.run(copy, command, view, clock, "stage"),
            stop=self.shell.interrupted,
            cache=cache,
            passing=offline if cached else self.scratch / "made",
            apart=view.name if view and view.reach.caches else "",  # a stage can read a cache that it does not need
            kept=kept,
        )

    def pins_in_copy(self, view: View) -> dict[str, str]:
        """Return the digests that the pinned files have in a copy that holds this view."""
        return self.digests(view.files.only(self.layout.pins).files)

    def temporary(self, name: str) -> Path:
        return Path(mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def at_once(self, work: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
        if jobs == 1 or len(items) == 1:
            return list(map(work, items))
        from concurrent.futures import ThreadPoolExecutor

        with deferred(self.shell.interrupted), ThreadPoolExecutor(jobs) as pool:  # a signal reaches this thread alone
            return list(pool.map(work, items))

    def _places(self) -> dict[str, str]:
        """Return how a receipt spells each absolute path of this machine."""
        layout = self.layout
        places = {str(Path.home()): "~", str(self.scratch): "(temporary)"}
        places |= {p: "(python)" for p in [*self.shell.python.prefixes, sys.prefix, sys.base_prefix] if p != "/usr"}
        places |= {str(layout.path(name)): spelling for name, spelling in layout.absolute.items()}
        elsewhere = [path for path in layout.caches if not inside(path, Path.home()) and not inside(path, layout.root)]
        places |= {str(folder): f"(outside)/{folder.name}" for folder in elsewhere}
        places |= {str(layout.root): layout.name(str(layout.root)), str(layout.workdir): "."}
        copies = [f"{kind}-{number}" for kind in ("copy", "stage") for number in range(1, 9)]
        return places | {str(self.scratch / copy / layout.nest): "." for copy in ("work", *copies)}


@dataclass(frozen=True)
class Execution:
    submission: Submission
    patched: Tree
    view: View
    seed: int | None
    clock: Clock
    folder: Path  # for the outputs that the record names
    spare: Path  # for all else that the command wrote. It is temporary, and on the copies' disk
    kept: Path | None = None  # where to save all that the command wrote, for the person
    rerun: bool = False  # a check's own run, whose pins are not looked at and whose stages are not cached
    changed: frozenset[str] = frozenset()  # the files that the check has replaced
    startup: str = ""  # Python source that each Python process executes first, after the recorder's
    replay: Path | None = None  # the recording whose split and random states it gets
    playback: Playback = field(default_factory=Playback)  # what answers its calls to a model

    @property
    def tape(self) -> Path:
        """Replies about the true rows must never answer a run on the stand-in, so that tape has another name."""
        return self.folder / ("stand-in-calls.jsonl" if self.view.name == "stand-in" else "calls.jsonl")

    def for_seed(self, seed: int) -> "Execution":
        own = self.kept and kept.folder_for(self.kept, seed)
        return replace(self, seed=seed, folder=folder_of(self.folder, seed), spare=self.spare / str(seed), kept=own)


@dataclass(frozen=True)
class Executed:
    execution: Execution
    record: AttemptRecord
    built: Tree  # what the command started from, with what the stages made
    left: Tree  # the copy as the command left it


def execute(commands: Commands, execution: Execution) -> Executed:
    view, began = execution.view, monotonic()
    record = AttemptRecord(execution.submission, seed=execution.seed, view=view.name)
    secrets = [] if view.reach.keyless else commands.shell.handed
    record = replace(record, secrets=secrets, confined=commands.shell.sandbox is not None)
    try:
        built = view.files if view.experiment.is_finished_job else _build(commands, execution)
        with commands.copies.borrow() as copy:
            copy.sync(built)
            if view.experiment.is_finished_job:
                record = replace(record, outcome=Outcome(0, ""))
            else:
                with kept.keeping(copy, execution.kept, commands.shell.interrupted):
                    record = _run(commands, copy, execution, record)
            if execution.rerun and record.outcome:  # a check with a time budget pays for the stages too
                record = replace(record, outcome=replace(record.outcome, seconds=monotonic() - began))
            record = _take_outputs(copy, execution, record)
            return Executed(execution, record, built, copy.contents(move_to=_made(execution.spare / "files")))
    except StageFailed as failure:
        outcome = failure.outcome
    except SourceChanged as error:
        outcome = Outcome(1, "", stopped=f"could not be run, since {error.message}")
    return Executed(execution, replace(record, outcome=outcome), execution.patched, execution.patched)


def _build(commands: Commands, execution: Execution) -> Tree:
    """Run the stages. One that needs a file which a check has replaced runs anew, since it may be unseeded."""
    view, tree = execution.view, execution.patched
    usual = commands.stages(view, execution.clock, cached=not execution.rerun, kept=execution.kept)
    for stage in for_seed(view.experiment, execution.seed).prepare:
        needs = commands.layout.patterns(stage.needs)
        stages = replace(usual, apart=uuid4().hex) if any(name in needs for name in execution.changed) else usual
        tree = stages.build([stage], tree, view.replaced, view.skipped)
    return usual.build([], tree, view.replaced)


def _run(commands: Commands, copy: Copy, execution: Execution, record: AttemptRecord) -> AttemptRecord:
    view, startup, recording = execution.view, execution.startup, copy.aside / "recording"
    remove(recording)
    if view.experiment.record:
        from harness.recorder.launch import choose_entropy, prepare, prepare_calls

        entropy = choose_entropy(_made(recording), execution.replay, execution.playback.entropy(execution.seed))
        startup = f"{prepare(recording, execution.replay, entropy, commands.shell.keys)}\n{startup}"
        prepare_calls(recording, execution.playback, execution.seed)
        _made(execution.folder)
        execution.tape.touch()  # in the run's own folder, so that not even a kill of the harness loses a reply
        view = replace(view, reach=replace(view.reach, tape=execution.tape, hash_seed=entropy))
    command = put_in_command(execution.submission.command, {} if execution.seed is None else {"seed": execution.seed})
    outcome = commands.run(copy, command, view, execution.clock, "rerun" if execution.rerun else "command", startup)
    changed = {} if execution.rerun else pins.in_copy(copy, commands.pins_in_copy(view), every_byte=True)
    for path in recording.glob("tape*"):
        remove(path)
    if view.experiment.record and not execution.tape.stat().st_size:
        execution.tape.unlink()
    return replace(
        record,
        outcome=outcome,
        tape=execution.tape if execution.tape.exists() else None,
        recording=Path(shutil.move(recording, _made(execution.folder))) if view.experiment.record else None,
        pins=pins.PinReport(in_copy=commands.layout.by_shown_name(changed)),
    )


def _take_outputs(copy: Copy, execution: Execution, record: AttemptRecord) -> AttemptRecord:
    """Save the declared outputs where no later command reaches them, and name them in the record."""
    from harness.claims.files import LIMIT

    experiment, (present, _) = for_seed(execution.view.experiment, execution.seed), copy.survey()
    given = {name for name, now in present.items() if copy.untouched(name, now)}
    found = {path: copy.find(path, present, folders=path == experiment.results) for path in experiment.outputs}
    keep = {path: copy.find(path, present, folders=True) for path in experiment.keep or [] if not execution.rerun}
    names = {key: name for matches in found.values() for key, name in matches.items()}

    def save(name: str, is_results: bool = False) -> Path:
        # A huge results file is refused, or is a log of which only a part is read, so the run's folder gets no copy.
        is_huge = is_results and copy.path(name).stat().st_size > LIMIT
        target = (execution.spare / "huge" if is_huge else execution.folder / "outputs") / escape_parents(name)
        take_out(copy.path(name), target, link=is_huge and name not in given)
        return target

    for pattern in experiment.beside_results:  # a suite's reader looks for its samples there
        for name in copy.find(pattern, present).values():
            if experiment.is_finished_job or name not in given:
                save(name)
    return replace(
        record,
        outputs={key: save(name, key in found.get(experiment.results or "", {})) for key, name in names.items()},
        missing=[path for path, matches in (found | keep).items() if not matches],
        given=[key for key, name in names.items() if name in given],
    )


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
