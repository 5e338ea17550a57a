"""Run a declaration's experiments: one after another, several at once, or on a cluster."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

from harness.engine.finalize import Storing, finalize
from harness.engine.journal import Watcher
from harness.engine.run import Request, Run
from harness.project import Project
from harness.records.receipt import Receipt
from harness.workspace.process import deferred

Perform = Callable[[Project, Request, Watcher, threading.Event], Receipt]  # it never raises


class Interrupted(KeyboardInterrupt):
    """Has the receipts of the runs that had begun."""

    def __init__(self, receipts: list[Receipt]) -> None:
        self.receipts = receipts


def carry_out(
    project: Project, plan: list[Request], perform: Perform, watcher: Watcher, jobs: int = 1, cluster: str | None = None
) -> list[Receipt]:
    """Jobs that are not needed for runs go to the commands within each run: its seeds, and the probe's draws."""
    plan = [replace(request, batch=plan[0].id, jobs=max(1, jobs // len(plan))) for request in plan]
    stop, in_order = threading.Event(), _InOrder(project, plan, watcher)
    watcher.planned([request.receipt(project, "failed") for request in plan], jobs > 1 or bool(cluster))
    if cluster:
        from harness.engine.cluster import on_cluster

        finished = on_cluster(project, plan, perform, cluster, stop, watcher)
    elif jobs > 1 and len(plan) > 1:
        finished = _at_once(project, plan, perform, watcher, stop, jobs)
    else:
        finished = (perform(project, request, watcher, stop) for request in plan if not stop.is_set())
    try:
        with closing(finished):
            for receipt in finished:
                with deferred(stop):
                    in_order.add(receipt)
    except KeyboardInterrupt:
        stop.set()
    with deferred(stop):
        receipts = in_order.close()
    if stop.is_set():
        raise Interrupted(receipts)
    return receipts


class _InOrder:
    """Finalizes an experiment's runs in the planned order, so neither score nor speed decides which is stored."""

    def __init__(self, project: Project, plan: list[Request], watcher: Watcher) -> None:
        self.project, self.plan, self.watcher = project, plan, watcher
        self.waiting: dict[str, list[Request]] = {}
        self.finished: dict[str, Receipt] = {}
        self.accepted: set[str] = set()
        for request in reversed(plan):
            self.waiting.setdefault(request.name, []).append(request)
        self.variants: dict[str, list[str]] = {}  # by their baseline
        self.baselines: dict[str, str | None] = dict.fromkeys(self.waiting)  # the id of each baseline's first run
        for name in self.waiting:
            baseline = project.baseline_of(name)
            if baseline in self.waiting:
                self.variants.setdefault(baseline, []).append(name)
                self.baselines[name] = self.waiting[baseline][-1].id

    def add(self, receipt: Receipt) -> None:
        """Take a finished run. A variant waits for its baseline's first run, which it is compared with."""
        self.finished[receipt.id] = receipt
        for name in [receipt.cell, *self.variants.get(receipt.cell, ())]:
            queue, baseline = self.waiting[name], self.baselines[name]
            while queue and queue[-1].id in self.finished and (baseline is None or baseline in self.finished):
                self._finalize(queue[-1])
                queue.pop()

    def close(self) -> list[Receipt]:
        """A batch that was stopped between two runs gets the next as interrupted, or it would look complete."""
        left = [request for request in self.plan if request.id not in self.finished]
        if left and self.finished and all(receipt.ended for receipt in self.finished.values()):
            with Run(self.project, left[0]) as run:
                run.end("error", "interrupted")
            self.finished[left[0].id] = run.receipt
        for queue in self.waiting.values():
            for request in reversed(queue):
                if request.id in self.finished:
                    self._finalize(request, "never")
        return [self.finished[request.id] for request in self.plan if request.id in self.finished]

    def _finalize(self, request: Request, storing: Storing = "first") -> None:
        if request.locked or request.preview or request.replay:
            storing = "never"
        elif request.accept and storing != "never" and request.name not in self.accepted:
            storing = "always"
        baseline = self.finished.get(self.baselines[request.name] or "")
        receipt = finalize(self.project, self.finished[request.id], storing, baseline, request.force)
        self.finished[request.id] = receipt
        if receipt.stored:
            self.accepted.add(request.name)
        self.watcher.ended(receipt)


def _at_once(
    project: Project, plan: list[Request], perform: Perform, watcher: Watcher, stop: threading.Event, jobs: int
) -> Generator[Receipt]:
    """Threads are enough, since the work is done by the commands and by the model service."""
    from concurrent.futures import ThreadPoolExecutor, as_completed

    def work(request: Request) -> Receipt | None:
        return None if stop.is_set() else perform(project, request, watcher, stop)

    with deferred(stop), ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(work, request) for request in plan]
            yield from filter(None, (future.result() for future in as_completed(futures)))
        except BaseException:
            stop.set()
            raise
