"""`harness run`: plan the runs, and choose the route by which each reaches the engine."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from typing import get_args

from harness.declaration.agent import Agent, Backend
from harness.declaration.rules import MOST_RUNS
from harness.engine import tapes
from harness.engine.batch import carry_out
from harness.engine.journal import Watcher
from harness.engine.policy import run_once
from harness.engine.run import Attempted, Request, Run
from harness.engine.runner import Runner
from harness.errors import HarnessError
from harness.loader import load
from harness.project import Project
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.receipt import Receipt
from harness.text import nearest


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
    resume: bool = False,
    replay: bool = False,
    force: bool = False,
    preview: bool = False,
) -> list[Receipt]:
    """Do what `harness run` does. A bad declaration raises HarnessError; any other failure is in a receipt."""
    if accept and (locked or preview):
        raise HarnessError(f"--accept writes a stored receipt, and --{'locked' if locked else 'preview'} forbids that")
    project = file if isinstance(file, Project) else load(file)
    names = project.select([experiments] if isinstance(experiments, str) else experiments)
    if min(repeat, jobs) < 1 or repeat * len(names) > MOST_RUNS:
        raise HarnessError(f"--repeat and --jobs must be at least 1, and the limit is {MOST_RUNS:,} runs at a time")
    agent = {key: value for key, value in {"backend": backend, "model": model}.items() if value}
    if backend and backend not in get_args(Backend):
        raise HarnessError(f"there is no back end `{backend}`", help=nearest(backend, get_args(Backend)))
    if resume and (replay or repeat > 1):
        raise HarnessError("--resume goes on with one run's work, so it takes neither --repeat nor --replay")
    if not (locked or preview):
        tapes.require_tapes_writable(project, names, force)
    # Reading a finished job's files again would show a spread of zero that nobody measured.
    runs = [name for name in names for _ in range(1 if project.experiments[name].is_finished_job else repeat)]
    plan = [Request(name, no_agent, accept, locked, preview, agent=agent, force=force) for name in runs]
    if replay:
        plan = [_replayed(project, request) for request in plan]
    if resume:
        plan = _resumed(project, plan)
    return carry_out(project, plan, perform, watcher or Watcher(), jobs, cluster)


def perform(
    project: Project,
    request: Request,
    watcher: Watcher,
    stop: threading.Event,
    make_runner: Callable[..., Runner] = Runner,
) -> Receipt:
    """Carry out one run. It never raises: whatever goes wrong is in the receipt."""
    run = Run(project, request, watcher, stop, make_runner=make_runner)
    with run:
        _perform(run, _assign(run))
    return run.receipt


def replay(run: Run, stored: Receipt) -> Attempted | None:
    """Run a receipt's patch and command again, with no model."""
    from harness.workspace.patch import Conflict

    # A receipt holds no absolute path, and a command may.
    declared, redact = run.experiment.command or "", run.journal.redact
    command = declared if redact.everything(declared) == stored.command else redact.restore(stored.command)
    try:
        return run_once(run, Submission(command, stored.patch))
    except Conflict as conflict:
        run.end("failed", conflict.message)
        return None


def _replayed(project: Project, request: Request) -> Request:
    """No agent's model is called either, so its stored patch and command take its place."""
    by_agent = bool(project.experiments[request.name].task) and not request.no_agent
    if by_agent and request.accept:
        raise HarnessError(f"{request.name} has a `task`, and a replay of an agent's work is not stored in its place")
    return replace(request, from_tape="always", replay=by_agent)


def _resumed(project: Project, plan: list[Request]) -> list[Request]:
    """The requests for which there is a run to take over from."""
    from harness.engine.resume import resumable

    found = [replace(request, resumes=earlier) for request in plan if (earlier := resumable(project, request))]
    if not found:
        raise HarnessError(
            "there is none to resume: no agent's run was interrupted or killed, and no run failed after calling a model"
        )
    return found


def _assign(run: Run) -> Agent | None:
    """Return the agent that will do the work, if any."""
    declared, request = run.experiment.agent, run.request
    if not run.experiment.task or request.no_agent or request.replay:
        run.journal.add(events.Assigned())
        return None
    from harness.agents.backends import choose

    agent = declared.overridden(request.agent)
    try:
        agent = choose(agent)
    finally:  # also if it turns out to lack its key
        run.journal.add(events.Assigned(backend=agent.backend, model=agent.model or ""))
    return agent


def _perform(run: Run, agent: Agent | None) -> None:
    request, command = run.request, run.experiment.command
    stored = run.store.stored(request.name)
    if stored and (request.from_tape == "always" or (request.from_tape == "if-it-called" and stored.calls)):
        flag = "run without --replay" if request.from_tape == "always" else "add --network"
        advice = f"declare `tape` where the receipt was made, and commit that file; or {flag} to call the service"
        run.playback, run.replay_of = tapes.playback_of(run.project, stored, advice), stored.id
    if stored is None and (request.locked or request.replay or request.from_tape == "always"):
        advice = "run without --locked, and commit it" if request.locked else "run the experiment first"
        run.end("failed", f"there is no stored receipt, {run.store.stored_name(request.name)}: {advice}")
    elif run.experiment.task and not (agent or request.replay or command):
        raise HarnessError(
            f"{request.name} has no `command` to run without an agent", help="try `harness verify --rerun`"
        )
    elif not run.begin(stored):
        return
    elif agent:
        from harness.agents.agent_run import hand_over

        work = hand_over(run, agent)
        if work:
            work.drive()
    elif request.replay and stored and stored.command and not run.experiment.is_finished_job:
        replay(run, stored)
    else:
        run_once(run, Submission(command or ""))
