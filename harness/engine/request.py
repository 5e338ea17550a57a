"""One planned run, as a plain value that a thread or a worker can carry out."""

import threading
from dataclasses import dataclass, field
from typing import Any

from harness.engine.run import Run
from harness.engine.watcher import Watcher
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store, new_id


@dataclass(frozen=True)
class Job:
    name: str
    no_agent: bool = False
    accept: bool = False
    locked: bool = False
    replay: bool = False  # the stored receipt's patch and command, with no model
    agent: dict[str, Any] = field(default_factory=dict)  # what replaces the declared back end or model
    id: str = field(default_factory=new_id)


def perform(project: Project, job: Job, watcher: Watcher, stop: threading.Event) -> Receipt:
    """It never raises: whatever goes wrong is in the receipt."""
    run = Run(project, job.name, job.id, job.accept, watcher, stop)
    with run:
        _perform(run, job)
    return run.receipt


def _perform(run: Run, job: Job) -> None:
    experiment, agent = run.experiment, None
    try:
        if experiment.task and not (job.no_agent or job.replay):
            from harness.agents.backends import choose

            other = job.agent.get("backend", experiment.agent.backend) != experiment.agent.backend
            wanted = experiment.agent.model_copy(update=({"model": None} if other else {}) | job.agent)
            run.receipt.backend = wanted.backend  # also if it turns out to lack its key
            agent = choose(wanted)
            run.receipt.backend, run.receipt.model = agent.backend, agent.model or ""
    finally:
        run.watcher.began(run.receipt)
    stored = Store(run.project.root).stored(job.name)
    if stored is None and (job.locked or job.replay):
        advice = "run without --locked, and commit it" if job.locked else "run the experiment first"
        run.end("failed", f"there is no stored receipt, receipts/{job.name}.json: {advice}")
    elif not (agent or job.replay or experiment.command):
        raise HarnessError(f"{job.name} has no `command` to run without an agent", help="try `harness verify --rerun`")
    elif not run.begin(stored):
        return
    elif agent:
        from harness.agents.agent_run import Delegation

        Delegation(run, agent).drive()
    elif job.replay and stored:
        replay(run, stored)
    else:
        run.submit_once(experiment.command or "")


def replay(run: Run, stored: Receipt) -> None:
    from harness.workspace.patch import Conflict

    # A receipt holds no absolute path, and a command may.
    declared, redact = run.experiment.command or "", run.bench.redact
    command = declared if redact.everything(declared) == stored.command else redact.restore(stored.command)
    try:
        run.submit_once(command, stored.patch)
    except Conflict as conflict:
        run.end("failed", conflict.message)
