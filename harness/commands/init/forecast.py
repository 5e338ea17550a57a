"""Write a draft that `harness run` accepts, and judge the first run under it."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.commands.init.data_files import DataFiles
from harness.commands.init.draft import Draft
from harness.compare.stored import compare, with_comparison
from harness.engine.policy import end_with
from harness.engine.request import Request
from harness.engine.run import Attempted, Run
from harness.errors import HarnessError, ReadError
from harness.loader import load
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.workspace.scratch import scratch


@dataclass(frozen=True)
class Forecast:
    text: str  # the declaration, as it was written
    receipt: Receipt  # of the first run, under every check that needs no further run. It is not saved


def write_draft(declaration: Path, draft: Draft) -> Forecast:
    """Data that cannot be used as it was drafted is only pinned. If that is refused too, nothing is written."""
    try:
        return _try(declaration, draft)
    except HarnessError as error:
        if not (draft.data.paths or draft.data.predictions):
            raise
        why = ReadError(error.message.partition("\n")[0], help=error.message.partition("help: ")[2] or error.help)
        return _try(declaration, replace(draft, data=DataFiles(split=draft.metrics.split, unusable=[why])))


def _try(declaration: Path, draft: Draft) -> Forecast:
    """The draft is loaded from its real place, so that it meets the project's plugins as a run would."""
    text = draft.text()
    with declaration.open("x", encoding="utf-8") as file:
        file.write(text)
    try:
        return Forecast(text, _judge(declaration, draft))
    except BaseException:
        declaration.unlink()
        raise


def _judge(declaration: Path, draft: Draft) -> Receipt:
    project = load(declaration)
    with scratch(project.root) as folder, (run := Run(project, Request(draft.name), store=Store(folder))):
        if run.begin(None):
            record = draft.run.record_for(run.experiment)
            record = replace(record, pins=replace(record.pins, count=len(run.runner.pinned)))
            judgement = run.judge().attempt([run.runner.read(record, run.view)], reruns=False)
            run.note(judgement, attempt=0)
            end_with(run, Attempted(judgement))
    if run.stop.is_set():
        raise KeyboardInterrupt
    if run.receipt.status == "error":
        raise HarnessError(run.receipt.reason)
    if run.receipt.checked:
        return with_comparison(run.receipt, compare(run.receipt, None, run.experiment.metrics))
    return run.receipt
