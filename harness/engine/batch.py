"""Run a declaration's experiments: one after another, several at once, or on a cluster."""

import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from os import PathLike
from typing import get_args

from harness.declaration.agent import Backend
from harness.engine.finalize import Storing, settle
from harness.engine.interrupts import deferred
from harness.engine.request import Job, perform
from harness.engine.watcher import Watcher
from harness.errors import HarnessError
from harness.loader import load
from harness.project import Project
from harness.records.receipt import Receipt
from harness.text import nearest

MOST_RUNS = 10_000


class Interrupted(KeyboardInterrupt):
    """Has the receipts of the runs that had begun."""

    def __init__(self, receipts: list[Receipt]) -> None:
        self.receipts = receipts


def run(
    file: str | PathLike[str] | Project = "experiments.yaml",
    experiments: str | Iterable[str] | None = None,
    *,
    no_agent: bool = False,
    accept: bool = False,
    locked: bool = False,
    repeat: int = 1,
    jobs: int = 1,
    cluster: str | None = None,
    backend: str | None = None,
    model: str | None = None,
    watcher: Watcher | None = None,
) -> list[Receipt]:
    """What `harness run` does. Raises HarnessError for a bad declaration; any other failure is in its receipt."""
    if accept and locked:
        raise HarnessError("--accept writes a stored receipt, and --locked forbids that")
    project = file if isinstance(file, Project) else load(file)
    names = project.select([experiments] if isinstance(experiments, str) else experiments)
    if min(repeat, jobs) < 1 or repeat * len(names) > MOST_RUNS:
        raise HarnessError(f"--repeat and --jobs must be at least 1, and the limit is {MOST_RUNS:,} runs at a time")
    agent = {key: value for key, value in {"backend": backend, "model": model}.items() if value}
    if backend and backend not in get_args(Backend):
        raise HarnessError(f"there is no back end `{backend}`", help=nearest(backend, get_args(Backend)))
    plan = [Job(name, no_agent, accept, locked, agent=agent) for name in names for _ in range(repeat)]
    return carry_out(project, plan, watcher or Watcher(), jobs, cluster)


def carry_out(
    project: Project, plan: list[Job], watcher: Watcher, jobs: int = 1, cluster: str | None = None
) -> list[Receipt]:
    stop, ledger = threading.Event(), _Ledger(project, plan, watcher)
    watcher.planned(
        [Receipt(id=job.id, experiment=job.name, status="failed") for job in plan], jobs > 1 or bool(cluster)
    )
    if cluster:
        from harness.engine.cluster import on_cluster

        finished = on_cluster(project, plan, cluster, stop, watcher)
    elif jobs > 1:
        finished = _at_once(project, plan, watcher, stop, jobs)
    else:
        finished = (perform(project, job, watcher, stop) for job in plan if not stop.is_set())
    try:
        with closing(finished):
            for receipt in finished:
                with deferred(stop):
                    ledger.add(receipt)
    except KeyboardInterrupt:
        stop.set()
    with deferred(stop):
        receipts = ledger.close()
    if stop.is_set():
        raise Interrupted(receipts)
    return receipts


class _Ledger:
    """Settles an experiment's runs in the planned order, so neither score nor speed decides which is stored."""

    def __init__(self, project: Project, plan: list[Job], watcher: Watcher) -> None:
        self.project, self.plan, self.watcher = project, plan, watcher
        self.waiting: dict[str, list[Job]] = {}
        self.finished: dict[str, Receipt] = {}
        self.accepted: set[str] = set()
        for job in reversed(plan):
            self.waiting.setdefault(job.name, []).append(job)

    def add(self, receipt: Receipt) -> None:
        self.finished[receipt.id], queue = receipt, self.waiting[receipt.experiment]
        while queue and queue[-1].id in self.finished:
            self._settle(queue[-1])
            queue.pop()

    def close(self) -> list[Receipt]:
        for job in (job for queue in self.waiting.values() for job in reversed(queue) if job.id in self.finished):
            self._settle(job, "never")
        return [self.finished[job.id] for job in self.plan if job.id in self.finished]

    def _settle(self, job: Job, storing: Storing = "first") -> None:
        if job.locked or job.replay:
            storing = "never"
        elif job.accept and storing != "never" and job.name not in self.accepted:
            storing = "always"
        receipt = settle(self.project, self.finished[job.id], storing)
        if receipt.stored:
            self.accepted.add(job.name)
        self.watcher.ended(receipt)


def _at_once(
    project: Project, plan: list[Job], watcher: Watcher, stop: threading.Event, jobs: int
) -> Generator[Receipt]:
    """Threads are enough, since the work is done by the commands and by the model service."""
    from concurrent.futures import ThreadPoolExecutor
    from queue import SimpleQueue

    done: SimpleQueue[Receipt | None] = SimpleQueue()

    def work(job: Job) -> None:
        receipt = None
        try:
            receipt = None if stop.is_set() else perform(project, job, watcher, stop)
        finally:
            done.put(receipt)

    def results() -> Iterator[Receipt | None]:
        left = len(plan)
        while left:
            try:
                result = done.get()
            except KeyboardInterrupt:
                stop.set()
            else:
                left -= 1
                yield result

    with ThreadPoolExecutor(jobs) as pool:
        futures = [pool.submit(work, job) for job in plan]
        try:
            yield from filter(None, results())
        except GeneratorExit:
            stop.set()
            raise
    for future in futures:
        future.result()
