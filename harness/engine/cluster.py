"""Runs on Dask. A worker carries out a request and hands back its receipt; it never compares or stores one."""

import os
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.engine.cluster_seeds import ClusterRunner
from harness.engine.request import Request
from harness.engine.watcher import Watcher
from harness.errors import HarnessError, require_extra
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt
from harness.text import one_line
from harness.version import __version__

_PATIENCE = 10  # seconds: to reach the scheduler, and for interrupted runs to hand back their receipts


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
    if _rules(project := load(path)) != rules:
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
