"""Runs on Dask. A worker carries out a request and hands back its receipt; it never compares or stores one."""

import os
import shutil
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from harness.engine.commands import Clock, Commands
from harness.engine.execution import Executed, Execution
from harness.engine.request import Request
from harness.engine.runner import Runner
from harness.engine.watcher import Watcher
from harness.errors import HarnessError, require_extra
from harness.loader import load
from harness.project import Project
from harness.recorder.tape import Playback
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.receipt import Receipt
from harness.text import one_line
from harness.version import __version__
from harness.workspace import inputs
from harness.workspace.scratch import remove, scratch
from harness.workspace.tree import Content, File, Tree

_PATIENCE = 10  # seconds: to reach the scheduler, and for interrupted runs to hand back their receipts
Opener = Callable[[], tuple[Project, threading.Event]]  # on a worker: the project, and what interrupts the run


def on_cluster(
    project: Project,
    plan: list[Request],
    perform: Callable[..., Receipt],
    address: str,
    stop: threading.Event,
    watcher: Watcher,
) -> Generator[Receipt]:
    require_extra("dask", "distributed")
    import distributed

    dask: Any = distributed
    try:
        where = {"scheduler_file": address} if address.endswith(".json") else {"address": address}
        if address.endswith(".json") and not Path(address).is_file():
            raise FileNotFoundError("there is no such scheduler file")
        client = dask.Client(**where, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(f"cannot reach a Dask scheduler at {address}: {one_line(str(error), 200)}") from None
    with client:
        if not client.nthreads():
            watcher.noted(plan[0].receipt(project, "failed"), "waiting for a worker")
        # A request keeps its key and its id when Dask gives it to another worker, so it has one result.
        rules, own = _rules(project), {name: os.environ.get(name) for name in _set_by_dask()}
        pending = {
            client.submit(
                work, project.path, rules, perform, replace(request, variables=own), key=f"harness-{request.id}"
            ): request
            for request in plan
        }
        try:
            yield from _results(dask, project, pending, stop, None)
        except KeyboardInterrupt:
            stop.set()
        if stop.is_set():
            client.run(_interrupt, [request.id for request in pending.values()], on_error="ignore")
            yield from _results(dask, project, pending, threading.Event(), _PATIENCE)


def _results(
    dask: Any, project: Project, pending: dict[Any, Request], stop: threading.Event, patience: float | None
) -> Generator[Receipt]:
    with suppress(TimeoutError):
        for future in (
            dask.as_completed(list(pending), timeout=patience, loop=next(iter(pending)).client.loop) if pending else ()
        ):
            request = pending[future]
            try:
                text = future.result()
            except Exception as error:
                reason = f"the cluster could not run it: {one_line(str(error) or repr(error), 300)}"
                text = request.receipt(project, "error", reason).model_dump_json()
            del pending[future]
            if text:
                yield Receipt.model_validate_json(text)
            if stop.is_set():
                return


def _set_by_dask() -> list[str]:
    """The variables that a worker gets from its nanny. A command must have the person's values instead."""
    from dask import config

    nanny = config.get("distributed.nanny")
    return ["PYTHONHASHSEED", *nanny["pre-spawn-environ"], *nanny["environ"]]


def _rules(project: Project) -> object:
    return __version__, project.digest, project.registry.files


_stops: dict[str, threading.Event] = {}  # on a worker


def _interrupt(ids: list[str]) -> None:
    for run in ids:
        _stops.setdefault(run, threading.Event()).set()


def _open(path: Path, rules: object, run: str) -> tuple[Project, threading.Event]:
    if not path.exists():
        raise RuntimeError("a worker does not see the project; they need a shared file system")
    project = load(path)
    if _rules(project) != rules:
        raise RuntimeError("a worker has another version of harness, of the declaration or of checks/")
    return project, _stops.setdefault(run, threading.Event())


def work(path: Path, rules: object, perform: Callable[..., Receipt], request: Request) -> str:
    opener = partial(_open, path, rules, request.id)
    try:
        project, stop = opener()
        if stop.is_set():
            return ""
        return perform(project, request, Watcher(), stop, partial(ClusterRunner, opener, request)).model_dump_json()
    finally:
        _stops.pop(request.id, None)


@dataclass(frozen=True)
class Parcel:
    """What a seed left, with its files in the run's folder, which all workers share."""

    named: object  # the digests of what it started from
    record: AttemptRecord
    left: Tree  # only what is not the project's own
    removed: list[str]


class ClusterRunner(Runner):
    """Sends a run's seeds to other workers. The first seed stays with the run, which also does all the judging."""

    def __init__(self, opener: Opener, request: Request, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._opener, self._request = opener, request

    def execute_seeds(self, planned: list[Execution]) -> list[Executed]:
        first, *others = planned
        if not others or first.view.name == "stand-in":  # only this worker has made the stand-in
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
                each.kept,
                each.playback,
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
            for folder in filter(None, [execution.folder, execution.kept]):
                remove(folder)
            return self.execute(execution)
        own.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(shared, own)
        moved = {
            name: File.at(own / Path(file.path).relative_to(shared))
            for name, file in parcel.left.files.items()
            if isinstance(file, File)
        }
        left = replace(parcel.left, files=execution.patched.changed({**dict.fromkeys(parcel.removed), **moved}).files)
        return Executed(execution, parcel.record, execution.patched, left)


def run_seed(
    opener: Opener,
    request: Request,
    submission: Submission,
    seed: int,
    folder: Path,
    kept: Path | None,
    playback: Playback,
    seconds: float,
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
        spare = temporary / "spare"
        view = view.offline(keyless=True) if playback.is_free else view
        execution = Execution(submission, patched, view, seed, runner.clock, folder, spare, kept, playback=playback)
        done = runner.execute(execution)
        shared = folder / "parcel"
        shared.mkdir(parents=True)
        new = {name: file for name, file in done.left.files.items() if file != patched.files.get(name)}
        files: dict[str, Content] = {}
        for number, (name, file) in enumerate(new.items()):
            files[name] = File.at(shutil.copy2(file.path, shared / str(number))) if isinstance(file, File) else file
        removed = list(patched.files.keys() - done.left.files.keys())
        return Parcel(_named(runner, patched), done.record, replace(done.left, files=files), removed)


def _named(runner: Runner, patched: Tree) -> object:
    """What a receipt names: the code and the pinned files."""
    return inputs.code(runner.layout, patched, runner.commands.digests), runner.pinned
