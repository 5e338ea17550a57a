"""The runs in a project's folder, with those that have not ended."""

from collections.abc import Iterator
from pathlib import Path

from harness.engine.provenance import scrubbed
from harness.records import events
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.workspace.scratch import in_use
from harness.workspace.secrets import Redactor


def redactor(store: Store) -> Redactor:
    """Events and transcripts hold this machine's paths, which a receipt and a report do not."""
    return Redactor({str(store.root.resolve()): ".", str(Path.home()): "~"})


def unfinished_runs(store: Store) -> Iterator[Receipt]:
    """A run that was killed, or is under way, has events and no receipt. Nothing in it is a result."""
    for run in store.ids():
        if (store.folder(run) / "receipt.json").exists() or not (history := store.history(run)).latest(events.Started):
            continue
        reason = "the run is still under way" if in_use(store.folder(run)) else "the run was killed before it ended"
        receipt = history.receipt().model_copy(update={"status": "error", "reason": reason, "metrics": {}})
        yield scrubbed(receipt, redactor(store).everything)
