"""The stored receipts as a paper's table: a row for each setting and value of `by`, a column for each metric."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Metric, Receipt, key_of
from harness.records.store import Store


@dataclass(frozen=True)
class Row:
    experiment: str
    labels: dict[str, str]  # its settings, and its values of `by`
    metrics: dict[str, Metric] = field(default_factory=dict)
    receipt: str = ""  # the id; empty for a cell that has no stored receipt


def stored_rows(project: Project, names: Sequence[str]) -> list[Row]:
    """A cell without a stored receipt keeps an empty row, so that no table is short of one in silence."""
    store, rows = Store(project.root), []
    for name in names:
        cell, receipt = project.cell(name), store.stored(name)
        rows += _rows_of(receipt, cell.experiment, cell.settings) if receipt else [Row(cell.experiment, cell.settings)]
    if not any(row.receipt for row in rows):
        command = f"harness run -e {shlex.quote(rows[0].experiment)}" if rows else "harness run"
        raise HarnessError("there is no stored receipt to make a table from", help=command)
    return rows


def _rows_of(receipt: Receipt, experiment: str, settings: dict[str, str]) -> list[Row]:
    rows: dict[frozenset[tuple[str, str]], Row] = {}
    for key, metric in receipt.metrics.items():
        by = {f"{name} (by)" if name in settings else name: value for name, value in metric.by.items()}
        row = rows.setdefault(frozenset(by.items()), Row(experiment, settings | by, {}, receipt.id))
        row.metrics[key_of(key, metric).metric] = metric
    return list(rows.values())
