"""The stored receipts as a paper's table: a row for each setting and value of `by`, a column for each metric."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Metric, Receipt, key_of
from harness.records.store import Store
from harness.workspace.locks import write_whole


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


def write_table(project: Project, path: Path, text: str) -> None:
    """A slip of the hand must not overwrite the declaration, a receipt or the data."""
    target = path.resolve()
    pinned = (
        layout.name(str(target)) in layout.pins for layout in map(project.layout, project.experiments) if path.exists()
    )
    if target == project.path.resolve() or target in Store(project.root.resolve()).all_stored() or any(pinned):
        raise HarnessError(f"{path} is the declaration, a receipt or a pinned file", help="give another path to --out")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, text.encode())
    except OSError as error:
        raise HarnessError(f"cannot write {path}: {error.strerror}") from None


def read_table(path: Path) -> str | None:
    """Returns None if there is no such file. Git may have changed its line ends, which is no change to the table."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None
