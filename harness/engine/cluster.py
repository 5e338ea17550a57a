"""Runs on Dask. A worker carries out a request and hands back its receipt; it never compares or stores one."""

import os
import shutil
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from harness.engine.execution import Clock, Commands, Executed, Execution
from harness.engine.journal import Watcher
from harness.engine.run import Request
from harness.engine.runner import Runner
from harness.engine.views import View
from harness.errors import HarnessError, require_extra
from harness.loader import load
from harness.project import Project
from harness.records.attempt_record import AttemptRecord
from harness.records.receipt import Receipt
from harness.text import one_line
from harness.version import __version__
from harness.workspace import inputs
from harness.workspace.layout import inside
from harness.workspace.scratch import remove, scratch
from harness.workspace.tree import Content, File, Tree

_PATIENCE = 10  # seconds: to reach the scheduler, and for interrupted runs to hand back their receipts
_SHARED = "left"  # in a seed's folder, which all workers share: what its command wrote, until the run takes it back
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
        send = partial(client.submit, work, project.path, rules, perform)
        pending = {send(replace(each, variables=own), key=f"harness-{each.id}"): each for each in plan}
        wait = partial(dask.as_completed, loop=client.loop)
        try:
            for receipt in _results(wait, project, pending, None):
                yield receipt
                if stop.is_set():
                    break
        except KeyboardInterrupt:
            stop.set()
        if stop.is_set():
            client.run(_interrupt, [request.id for request in pending.values()], on_error="ignore")
            yield from _results(wait, project, pending, _PATIENCE)


def _results(
    wait: Callable[..., Any], project: Project, pending: dict[Any, Request], patience: float | None
) -> Generator[Receipt]:
    """Yield each receipt as it comes, and take its request out of `pending`."""
    with suppress(TimeoutError):
        for future in wait(list(pending), timeout=patience):
            request = pending[future]
            try:
                text = future.result()
            except Exception as error:
                reason = f"the cluster could not run it: {one_line(str(error) or repr(error), 300)}"
                text = request.receipt(project, "error", reason).model_dump_json()
            del pending[future]
            if text:
                yield Receipt.model_validate_json(text)


def _set_by_dask() -> list[str]:
    """Return the variables that a worker gets from its nanny. A command must have the person's values instead."""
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
        # A worker makes the trees again from the project, and the clock from the seconds that are left.
        bare = [replace(each, patched=Tree(), view=View("true", each.view.experiment, Tree())) for each in others]
        send = partial(client.submit, run_seed, self._opener, self._request, pure=False, priority=1)
        futures = [send(each, self.clock.seconds_left) for each in bare]
        executed = [self.execute(first)]
        dask.secede()  # while it waits, this worker is free for other tasks, its own seeds among them
        try:
            answers = client.gather(futures)
        finally:
            dask.rejoin()
        return executed + [self._take_back(each, *answer) for each, answer in zip(others, answers, strict=True)]

    def _take_back(
        self, execution: Execution, named: object, record: AttemptRecord, left: Tree, changes: dict[str, Content | None]
    ) -> Executed:
        """Adopt what `run_seed` returned. A seed that started from a project edited in between is run again here."""
        if named != _named(self, execution.patched):
            for folder in filter(None, [execution.folder, execution.kept]):
                remove(folder)
            return self.execute(execution)
        shared = execution.folder / _SHARED
        execution.spare.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(shared, execution.spare)
        for name, file in changes.items():
            if isinstance(file, File) and inside(file.path, shared):
                changes[name] = File.at(execution.spare / Path(file.path).relative_to(shared))
        left = replace(left, files=execution.patched.changed(changes).files)
        return Executed(execution, record, execution.patched, left)


def run_seed(
    opener: Opener, request: Request, execution: Execution, seconds: float
) -> tuple[object, AttemptRecord, Tree, dict[str, Content | None]]:
    """On a worker, run one seed in a copy of its own. No check is run, and no event is kept.

    Return the digests that it started from, its record, its folders and links, and how it changed the files.
    """
    project, stop = opener()
    layout, spare = project.layout(request.name), execution.folder / _SHARED
    with scratch(project.root, layout.workdir) as temporary:
        commands = Commands(layout, temporary, execution.folder / "logs", stop, request.variables, lambda *_: None)
        runner = Runner(commands, {}, Clock(monotonic() + seconds), 1, lambda text: None)
        view = runner.open()
        view = runner.views.hidden(view) if view.experiment.blind else view
        patched = runner.patched(execution.submission.patch, view)
        view = view.offline(keyless=True) if execution.playback.is_free else view
        spare.mkdir(parents=True, exist_ok=True)
        done = runner.execute(replace(execution, patched=patched, view=view, clock=runner.clock, spare=spare))
        before, after = patched.files, done.left.files
        changes = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
        return _named(runner, patched), done.record, replace(done.left, files={}), changes


def _named(runner: Runner, patched: Tree) -> object:
    """Return the digests that a receipt names: those of the code and of the pinned files."""
    return inputs.code(runner.layout, patched, runner.commands.digests), runner.pinned
