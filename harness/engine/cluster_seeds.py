"""A run's seeds on other Dask workers. The first seed stays with the run, which also does all the judging."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from harness.engine.commands import Clock, Commands
from harness.engine.execution import Executed, Execution
from harness.engine.request import Request
from harness.engine.runner import Runner
from harness.project import Project
from harness.records.attempt_record import AttemptRecord, Submission
from harness.workspace import inputs
from harness.workspace.scratch import scratch
from harness.workspace.tree import Content, File, Tree

Opener = Callable[[], tuple[Project, threading.Event]]  # on a worker: the project, and what interrupts the run


@dataclass(frozen=True)
class Parcel:
    """What a seed left, with its files in the run's folder, which all workers share."""

    named: object  # the digests of what it started from
    record: AttemptRecord
    left: Tree  # only what is not the project's own
    removed: list[str]
    kept: dict[str, Path]


class ClusterRunner(Runner):
    def __init__(self, opener: Opener, request: Request, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._opener, self._request = opener, request

    def execute_seeds(self, planned: list[Execution]) -> list[Executed]:
        first, *others = planned
        if not others or first.view.name == "stand-in":
            return super().execute_seeds(planned)
        import distributed

        dask: Any = distributed
        client = dask.get_client()
        futures = [
            client.submit(
                run_seed,
                self._opener,
                self._request,
                each.submission,
                each.seed,
                each.folder,
                self.clock.seconds_left,
                pure=False,
                priority=1,
            )
            for each in others
        ]
        executed = [self.execute(first)]
        dask.secede()  # while it waits, this worker is free for other tasks, its own seeds among them
        try:
            parcels = client.gather(futures)
        finally:
            dask.rejoin()
        return executed + [self._unpack(each, parcel) for each, parcel in zip(others, parcels, strict=True)]

    def _unpack(self, execution: Execution, parcel: Parcel) -> Executed:
        """A seed that started from other bytes, since the project was edited in between, is run again here."""
        shared, own = execution.folder / "parcel", execution.spare
        if parcel.named != _named(self, execution.patched):
            shutil.rmtree(execution.folder)
            return self.execute(execution)
        own.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(shared, own)
        moved = {
            name: File.at(own / Path(file.path).relative_to(shared))
            for name, file in parcel.left.files.items()
            if isinstance(file, File)
        }
        left = replace(parcel.left, files=execution.patched.changed({**dict.fromkeys(parcel.removed), **moved}).files)
        kept = {name: own / path.relative_to(shared) for name, path in parcel.kept.items()}
        return Executed(execution, parcel.record, execution.patched, left, kept)


def run_seed(
    opener: Opener, request: Request, submission: Submission, seed: int, folder: Path, seconds: float
) -> Parcel:
    """On a worker: run one seed in a copy of its own. No check is run, and no event is kept."""
    project, stop = opener()
    layout = project.layout(request.name)
    with scratch(project.root, layout.workdir) as temporary:
        commands = Commands(layout, temporary, folder / "logs", stop, request.variables, lambda *_: None)
        runner = Runner(commands, {}, Clock(monotonic() + seconds), 1, lambda text: None)
        view = runner.open()
        view = runner.views.hidden(view) if view.experiment.blind else view
        patched = runner.patched(submission.patch, view)
        done = runner.execute(Execution(submission, patched, view, seed, runner.clock, folder, temporary / "spare"))
        (shared := folder / "parcel").mkdir(parents=True)
        new = {name: file for name, file in done.left.files.items() if file != patched.files.get(name)}
        files: dict[str, Content] = {}
        for number, (name, file) in enumerate(new.items()):
            files[name] = File.at(shutil.copy2(file.path, shared / str(number))) if isinstance(file, File) else file
        kept = {name: Path(shutil.move(path, shared / f"kept-{n}")) for n, (name, path) in enumerate(done.kept.items())}
        removed = list(patched.files.keys() - done.left.files.keys())
        return Parcel(_named(runner, patched), done.record, replace(done.left, files=files), removed, kept)


def _named(runner: Runner, patched: Tree) -> object:
    """What a receipt names: the code and the pinned files."""
    return inputs.code(runner.layout, patched, runner.commands.digests), runner.pinned
