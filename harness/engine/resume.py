"""Take over from a run that was interrupted or killed: its trials, and the agent's patch as it last stood."""

import shutil

from harness.engine import tapes
from harness.engine.run import Request, Run
from harness.errors import HarnessError
from harness.project import Project
from harness.records import events
from harness.records.attempt_record import records_in
from harness.records.receipt import Receipt, differing
from harness.records.store import Store
from harness.text import some
from harness.workspace import inputs, scratch
from harness.workspace.locks import write_whole

_PATCH = "workspace.patch"
_FREE_KEYS = ("limits", "agent", "improve")  # a person may well change these before going on


def resumable(project: Project, request: Request) -> str | None:
    """Return the id of the run that this request can take over from."""
    with_agent = project.experiments[request.name].task and not request.no_agent
    return (_left_by_agent if with_agent else _failed_after_calls)(project, request.name)


def _failed_after_calls(project: Project, name: str) -> str | None:
    """Return the cell's latest run that called a model without an agent, unless it or a later run has passed."""
    store = Store(project.root)
    for history in store.histories(project.cell(name).experiment):
        receipt = history.receipt()
        if receipt.cell != name or receipt.backend != "none" or (receipt.calls and receipt.calls.replay_of):
            continue
        if receipt.checked:
            return None
        if tapes.made_calls(store.folder(receipt.id)) and not scratch.in_use(store.folder(receipt.id)):
            return receipt.id
    return None


def _left_by_agent(project: Project, name: str) -> str | None:
    """Return the cell's latest run that an agent left unfinished, and that no other has taken over."""
    store, taken = Store(project.root), set()
    for history in store.histories(project.cell(name).experiment):
        receipt = history.receipt()
        if receipt.cell != name or not (store.folder(receipt.id) / _PATCH).exists():
            continue
        if receipt.status == "error" and receipt.id not in taken and not scratch.in_use(store.folder(receipt.id)):
            return receipt.id
        taken.add(receipt.resumes)
    return None


def save_patch(run: Run, patch: str) -> None:
    """A patch that holds a secret is not written."""
    if run.journal.redact.secrets(patch) == patch:
        write_whole(run.folder / _PATCH, patch.encode())


def take_over(run: Run) -> str:
    """Bring the earlier run's trials into this one. Returns its patch."""
    earlier, folder = run.store.history(run.request.resumes), run.store.folder(run.request.resumes)
    then, now, trials = earlier.receipt(), run.history.receipt(), earlier.all(events.Tried)
    changed = [key for key in differing(then.declaration, now.declaration) if key not in _FREE_KEYS]
    if _searched(then) != _searched(now):  # its trials rank another result, or its agent worked on the true rows
        changed.append("the result to `improve`")
    changed += differing(then.files, now.files)
    if trials:  # their values would not be those of today's code
        code = inputs.code(run.runner.layout, run.runner.base, run.runner.commands.digests)
        before = next(folder.glob(f"{trials[0].folder}/**/record.json")).parent
        changed += [name for name, digest in records_in(before, [])[0].code.items() if code.get(name) != digest]
    if changed:
        raise HarnessError(
            f"run {then.id} cannot be resumed, since this has changed: {some(changed)}",
            help="put that back, or start a new run without --resume",
        )
    # A doubt, or a mistake that no repair undoes, is not lost with the run in which it came up.
    lasting = {check: text for event in earlier.all(events.Judged) for check, text in event.lasting.items()}
    run.journal.add(events.Judged(states={}, reasons={}, findings=[], lasting=lasting))
    run.journal.add(events.Inherited(concerns=earlier.concerns))
    for tried in trials:
        shutil.copytree(folder / tried.folder, run.folder / tried.folder)
        run.journal.add(tried)
    return (folder / _PATCH).read_bytes().decode()


def _searched(run: Receipt) -> str | None:
    """Return the key of the result that the run was to improve, if it was a search."""
    improve = run.declaration.get("improve")
    return None if improve is None else str(improve.get("metric") or next(iter(run.declaration["metrics"])))
