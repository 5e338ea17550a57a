"""After a run: compare it, store it if that is due, and write its receipt. Only the submitting process does this."""

import shlex
from contextlib import suppress
from typing import Literal

from harness.compare.stored import compare_as_declared, with_comparison
from harness.engine import tapes
from harness.errors import HarnessError, explain
from harness.project import Project
from harness.records.receipt import Finding, Receipt
from harness.records.store import Store, with_digest

Storing = Literal["never", "first", "always"]


def finalize(
    project: Project, receipt: Receipt, storing: Storing, baseline: Receipt | None = None, force: bool = False
) -> Receipt:
    """Return the run's receipt as it was written, with its comparison. `baseline` is a run of the same batch.

    With `force`, the declared `tape` may replace a file that the harness did not write.
    """
    store, name = Store(project.root), receipt.cell
    try:
        if receipt.checked:
            receipt = _compared(project, _beside_baseline(project, receipt, baseline), store.stored(name))
            if _due(receipt, storing):
                with store.lock(name):
                    stored = store.stored(name)  # another run may have been first
                    receipt = _compared(project, receipt, stored)
                    if _due(receipt, storing):
                        receipt = _store(store, receipt, stored)
    except (HarnessError, OSError) as error:
        receipt = _as_error(receipt, explain(error))
    try:
        store.save(receipt)
    except (HarnessError, OSError) as error:
        if receipt.status != "error":
            receipt = _as_error(receipt, f"the receipt could not be written: {explain(error)}")
    try:
        if receipt.checked and storing != "never":
            tapes.keep_declared(project, name, force)
    except HarnessError as error:
        receipt = _as_error(receipt, str(error))
    return with_digest(receipt)


def accept(project: Project, name: str) -> Receipt:
    """Store an experiment's latest run. Raises Unacceptable if it failed a check, or its batch is unfinished."""
    store = Store(project.root)
    receipt = store.latest(name)
    if receipt is None:
        raise HarnessError(f"{name} has no run to accept", help=f"harness run -e {shlex.quote(name)}")
    since = (run for run in store.known(damaged=[]) if run.cell == name and run.id >= (receipt.batch or receipt.id))
    unfinished = next((run for run in since if not run.ended), None)
    if unfinished:
        raise Unacceptable(
            f"the latest `harness run` of {name} is unfinished ({unfinished.reason}), so nothing is stored",
            help="wait for it to end" if unfinished.status == "running" else f"harness run -e {shlex.quote(name)}",
        )
    if not receipt.checked:
        repin = receipt.checks.get("file-hash") == "failed" and not receipt.attempts
        raise Unacceptable(
            f"the latest run of {name} did not pass its checks ({receipt.status}), so it cannot be stored",
            help=f"run it with today's files first: harness run -e {shlex.quote(name)} --preview"
            if repin
            else f"harness show {receipt.id}",
        )
    with store.lock(name):
        stored = store.stored(name)
        if stored and stored.id == receipt.id:
            return stored
        receipt = _store(store, _compared(project, receipt, stored), stored)
        store.save(receipt)  # so that one id never names two different receipts
    return with_digest(receipt)


class Unacceptable(HarnessError):
    pass


def _beside_baseline(project: Project, receipt: Receipt, baseline: Receipt | None) -> Receipt:
    """Return the receipt with a warning if its predictions are its baseline's, row for row."""
    name = project.baseline_of(receipt.cell)
    if name is None or not receipt.predictions or receipt.checks.get("degenerate") == "off":
        return receipt
    if baseline is None or not baseline.checked:
        with suppress(HarnessError):  # the comparison with that baseline says what is wrong with its receipt
            baseline = Store(project.root).stored(name)
    if baseline is None or not receipt.predictions.items() <= baseline.predictions.items():
        return receipt
    warning = Finding(
        check="degenerate",
        severity="warning",
        attempt=receipt.attempts,
        message=f"the predictions equal those of the baseline, {name}, in every row",
        help="check that what sets the two apart reaches the model",
        results=list(receipt.predictions),
    )
    return receipt.model_copy(update={"findings": [*receipt.findings, warning]})


def _compared(project: Project, receipt: Receipt, stored: Receipt | None) -> Receipt:
    return with_comparison(receipt, compare_as_declared(project, receipt, stored))


def _as_error(receipt: Receipt, reason: str) -> Receipt:
    return receipt.model_copy(update={"status": "error", "reason": reason})


def _due(receipt: Receipt, storing: Storing) -> bool:
    first = receipt.comparison is not None and receipt.comparison.stored is None and receipt.status == "passed"
    return storing == "always" or (storing == "first" and first and not receipt.needs_accept)


def _store(store: Store, receipt: Receipt, replaced: Receipt | None) -> Receipt:
    """Return the receipt as stored. Its comparison shows what was accepted, but only `expect` can still differ."""
    differences = receipt.comparison.differences if receipt.comparison else []
    status = "differs" if any(difference.against == "expect" for difference in differences) else "passed"
    counted = receipt if receipt.sealed else replaced or receipt  # a run without an agent must not wipe the looks
    fields = {"status": status, "stored": True, "sealed": counted.sealed, "looks": counted.looks}
    stored = receipt.model_copy(update=fields | {"replaced": replaced.handed_on(receipt) if replaced else []})
    store.keep(stored)
    return stored
