"""After a run: compare it, store it if that is due, and write its receipt. Only the submitting process does this."""

import shlex
from typing import Literal

from harness.compare.stored import compare_as_declared
from harness.errors import HarnessError, explain
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store

Storing = Literal["never", "first", "always"]


def finalize(project: Project, receipt: Receipt, storing: Storing) -> Receipt:
    store, name = Store(project.root), receipt.cell
    try:
        if receipt.checked:
            _compare(project, receipt, store.stored(name))
            if _due(receipt, storing):
                with store.lock(name):
                    stored = store.stored(name)  # another run may have been first
                    _compare(project, receipt, stored)
                    if _due(receipt, storing):
                        _keep(store, receipt, stored)
    except (HarnessError, OSError) as error:
        receipt.status, receipt.reason, receipt.stored = "error", explain(error), False
    try:
        store.save(receipt)
    except (HarnessError, OSError) as error:
        if receipt.status != "error":
            receipt.status, receipt.reason = "error", f"the receipt could not be written: {explain(error)}"
    return receipt


def accept(project: Project, name: str) -> Receipt:
    """Store an experiment's latest run. Raises Unacceptable if it did not pass every check."""
    store = Store(project.root)
    receipt = store.latest(name)
    if receipt is None:
        raise HarnessError(f"{name} has no run to accept", help=f"harness run -e {shlex.quote(name)}")
    if not receipt.checked:
        repin = receipt.checks.get("file-hash") == "failed" and not receipt.attempts
        raise Unacceptable(
            f"the latest run of {name} did not pass its checks ({receipt.status}), so it cannot be stored",
            help=f"to take today's files: harness run -e {shlex.quote(name)} --accept"
            if repin
            else f"harness show {receipt.id}",
        )
    with store.lock(name):
        stored = store.stored(name)
        if stored and stored.id == receipt.id:
            return stored
        _compare(project, receipt, stored)
        _keep(store, receipt, stored)
        store.save(receipt)  # so that one id never names two different receipts
    return receipt


class Unacceptable(HarnessError):
    pass


def _compare(project: Project, receipt: Receipt, stored: Receipt | None) -> None:
    receipt.comparison = compare_as_declared(project, receipt, stored)
    receipt.status = receipt.comparison.status


def _due(receipt: Receipt, storing: Storing) -> bool:
    first = receipt.comparison is not None and receipt.comparison.stored is None and receipt.status == "passed"
    return storing == "always" or (storing == "first" and first and not receipt.needs_accept)


def _keep(store: Store, receipt: Receipt, replaced: Receipt | None) -> None:
    """Its comparison goes on to show what was accepted, but only a published value can still differ."""
    differences = receipt.comparison.differences if receipt.comparison else []
    receipt.status = "differs" if any(difference.against == "expect" for difference in differences) else "passed"
    receipt.stored = True
    if replaced and not receipt.sealed:  # a run without an agent must not wipe the count of looks
        receipt.sealed, receipt.looks = replaced.sealed, replaced.looks
    store.keep(receipt)
