"""One execution of a submitted command: its stages, the command itself, and the record of what it did."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import normpath, relpath
from pathlib import Path
from time import monotonic
from uuid import uuid4

from harness.declaration.settings import for_seed, put_in_command
from harness.engine.commands import Clock, Commands
from harness.engine.views import View
from harness.recorder.tape import Playback
from harness.records.attempt_record import AttemptRecord, Submission, folder_of
from harness.workspace import kept, pins
from harness.workspace.copy import Copy, take_out
from harness.workspace.layout import Patterns, escape_parents, stem
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.stages import StageFailed
from harness.workspace.tree import SourceChanged, Stamp, Tree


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
    """A stage that needs a file which a check has replaced runs anew, even on the same bytes: it may be unseeded."""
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
    experiment, outputs = for_seed(execution.view.experiment, execution.seed), Outputs(copy)
    found = {path: outputs.find(path, folders=path == experiment.results) for path in experiment.outputs}
    keep = {path: outputs.find(path, folders=True) for path in experiment.keep or [] if not execution.rerun}
    names, folder = _joined(found.values()), execution.folder / "outputs"
    beside = _joined(map(outputs.find, experiment.beside_results))  # a suite's reader looks for them there
    outputs.save({k: n for k, n in beside.items() if experiment.is_finished_job or not outputs.was_there(n)}, folder)
    huge = {key: name for key, name in found.get(experiment.results or "", {}).items() if _is_huge(copy.path(name))}
    saved = outputs.save({key: name for key, name in names.items() if key not in huge}, folder)
    return replace(
        record,
        outputs=saved | outputs.save(huge, execution.spare / "huge", link=True),
        missing=[path for path, matches in (found | keep).items() if not matches],
        given=[key for key, name in names.items() if outputs.was_there(name)],
    )


def _is_huge(results: Path) -> bool:
    """Such a results file is refused, or is a log of which only a part is read. The record needs no copy of it."""
    from harness.claims.files import LIMIT

    return results.stat().st_size > LIMIT


def _joined(maps: Iterable[dict[str, str]]) -> dict[str, str]:
    return {key: name for each in maps for key, name in each.items()}


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@dataclass(frozen=True)
class Outputs:
    """Takes a command's declared outputs out of its copy, to where no later command reaches them."""

    copy: Copy

    def find(self, declared: str, folders: bool = False) -> dict[str, str]:
        """The name in the copy of each file that a path or glob matches, by the name that a record gives it."""
        name = self.copy.layout.name(declared)
        if self.copy.regular(name):
            return {declared: name}
        if self.copy.path(name).is_dir() and not folders:
            return {}
        wanted = Patterns([name])
        found = [other for other in self._present if other in wanted and self.copy.regular(other)]
        return {normpath(f"{stem(declared)}/{relpath(other, stem(name))}"): other for other in found}

    def was_there(self, name: str) -> bool:
        """Is it as the harness placed it, before the command ran?"""
        return self.copy.untouched(name, self._present.get(name))

    def save(self, names: dict[str, str], folder: Path, link: bool = False) -> dict[str, Path]:
        """With `link`, a file that the command wrote is not copied."""
        saved = {}
        for key, name in names.items():
            source, target = str(self.copy.regular(name)), folder / escape_parents(name)
            take_out(source, target, link and source == str(self.copy.path(name)) and not self.was_there(name))
            saved[key] = target
        return saved

    @cached_property
    def _present(self) -> dict[str, Stamp]:
        return dict(sorted(self.copy.survey()[0].items()))
