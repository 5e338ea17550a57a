"""Runs on Dask. A worker carries out a job and hands back its receipt; it never compares or stores one."""

import threading
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.engine.request import Job, perform
from harness.engine.watcher import Watcher
from harness.errors import HarnessError, require_extra
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt
from harness.text import one_line
from harness.version import __version__

_PATIENCE = 10  # seconds: to reach the scheduler, and for interrupted runs to hand back their receipts


def on_cluster(
    project: Project, plan: list[Job], address: str, stop: threading.Event, watcher: Watcher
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
            watcher.noted(Receipt(id=plan[0].id, experiment=plan[0].name, status="failed"), "waiting for a worker")
        # A job keeps its key and its id when Dask gives it to another worker, so it has one result.
        rules = _rules(project)
        pending = {client.submit(work, project.path, rules, job, key=f"harness-{job.id}"): job for job in plan}
        try:
            yield from _results(dask, pending, stop, None)
        except KeyboardInterrupt:
            stop.set()
        if stop.is_set():
            client.run(_interrupt, [job.id for job in pending.values()], on_error="ignore")
            yield from _results(dask, pending, threading.Event(), _PATIENCE)


def _results(dask: Any, pending: dict[Any, Job], stop: threading.Event, patience: float | None) -> Generator[Receipt]:
    with suppress(TimeoutError):
        for future in (
            dask.as_completed(list(pending), timeout=patience, loop=next(iter(pending)).client.loop) if pending else ()
        ):
            job = pending[future]
            try:
                text = future.result()
            except Exception as error:
                reason = f"the cluster could not run it: {one_line(str(error) or repr(error), 300)}"
                text = Receipt(id=job.id, experiment=job.name, status="error", reason=reason).model_dump_json()
            del pending[future]
            if text:
                yield Receipt.model_validate_json(text)
            if stop.is_set():
                return


def _rules(project: Project) -> object:
    return __version__, project.digest, project.registry.files


_stops: dict[str, threading.Event] = {}  # on a worker


def _interrupt(ids: list[str]) -> None:
    for run in ids:
        _stops.setdefault(run, threading.Event()).set()


def work(path: Path, rules: object, job: Job) -> str:
    stop = _stops.setdefault(job.id, threading.Event())
    try:
        if stop.is_set():
            return ""
        if not path.exists():
            raise RuntimeError("a worker does not see the project; they need a shared file system")
        if _rules(project := load(path)) != rules:
            raise RuntimeError("a worker has another version of harness, of the declaration or of checks/")
        return perform(project, job, Watcher(), stop).model_dump_json()
    finally:
        del _stops[job.id]
