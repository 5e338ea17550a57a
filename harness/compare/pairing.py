"""Two runs side by side, over their seeds or row by row. What is found here never changes a run's status."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.compare.difference import Difference, difference
from harness.compare.saved_rows import SavedRows
from harness.data.predictions import is_predicted
from harness.data.tables import normal_labels
from harness.errors import HarnessError, Inconclusive, Undecided
from harness.project import Project
from harness.records.receipt import Receipt, key_of
from harness.records.store import Store
from harness.scoring import Scorer, find_scorer
from harness.stats.intervals import Bounds
from harness.stats.paired import PairedTest, in_order_of
from harness.stats.result_rows import SAMPLE


@dataclass(frozen=True)
class Change:
    metric: str  # the later run's key
    before: float
    after: float
    difference: float
    test: PairedTest | None = None
    note: str = ""  # why this result has no test, where the others may
    interval: Bounds | None = None  # 95%, of the difference, over seeds


@dataclass(frozen=True)
class Paired:
    before: str  # run ids
    after: str
    changes: list[Change]
    note: str = ""  # why no result has a test
    rows: int = 0  # how many were compared
    changed: pd.DataFrame = field(default_factory=pd.DataFrame)  # result (if several tables), id, label, before, after
    rescored: int = 0  # further rows, whose prediction stayed and whose scores moved


@dataclass(frozen=True)
class Baseline:
    name: str
    paired: Paired | None = None
    note: str = ""  # why there is nothing to compare with


def pair(project: Project | None, before: Receipt, after: Receipt) -> Paired | None:
    """Returns None unless both runs passed their checks and they share a metric."""
    keys = dict(_counterparts(before, after))
    if not (before.checked and after.checked and keys):
        return None
    old, new, changes = _saved(project, before), _saved(project, after), []
    for key, earlier in keys.items():
        scorer = _scorer(project, after, key)
        changes.append(_change(key, difference(old.side(earlier, scorer), new.side(key, scorer))))
    notes, tables = {change.note for change in changes}, list(_tables(old, new, keys))
    if len(notes) == 1 and not tables:
        return Paired(before.id, after.id, [replace(change, note="") for change in changes], notes.pop())
    found = {name: _changed(was, now) for name, was, now in tables}
    changed = pd.concat({name: rows for name, (rows, _) in found.items()} or {"": pd.DataFrame()}, names=["result"])
    changed = changed.reset_index(level=0, drop=len(tables) < 2).fillna("")
    rows, rescored = sum(len(now) for *_, now in tables), sum(number for _, number in found.values())
    return Paired(before.id, after.id, changes, "", rows, changed, rescored)


def against_baseline(project: Project, receipt: Receipt, others: Sequence[Receipt] = ()) -> Baseline | None:
    """Returns None if the experiment names no baseline, or the run has no result."""
    name = project.baseline_of(receipt.cell) if receipt.cell in project.experiments else None
    if name is None or not receipt.checked:
        return None
    try:
        base = next((run for run in others if run.cell == name and run.checked), None) or _earlier(project, name)
    except HarnessError as error:
        return Baseline(name, note=error.message)
    if base is None:
        return Baseline(name, note=f"it has no run that passed its checks; run `harness run -e {shlex.quote(name)}`")
    paired = pair(project, base, receipt)
    return Baseline(name, paired, "" if paired else "the two experiments share no metric")


def _earlier(project: Project, name: str) -> Receipt | None:
    store = Store(project.root)
    stored = store.stored(name)
    if stored and (_saved(project, stored).files or _has_seeds(stored)):
        return stored
    runs = [run for run in reversed(store.runs(name, damaged=[])) if run.checked]
    if stored is None:
        return runs[0] if runs else None
    # A fresh clone has the stored receipt and not its predictions. A run here that matched it has some.
    matched = (run for run in runs if run.status == "passed" and run.comparison and run.comparison.stored == stored.id)
    return next((run for run in matched if _saved(project, run).files), stored)


def _counterparts(before: Receipt, after: Receipt) -> Iterator[tuple[str, str]]:
    """Each later key with the earlier one: the same, or a single result on as many rows, as a baseline's for models."""
    for key, metric in after.metrics.items():
        whole = key_of(key, metric).metric
        if key in before.metrics:
            yield key, key
        elif whole in before.metrics and before.metrics[whole].n == metric.n:
            yield key, whole


def _change(key: str, found: Difference) -> Change:
    change = Change(key, found.baseline, found.value, found.difference)
    try:
        return replace(change, test=found.test(), interval=found.over_seeds.interval if found.over_seeds else None)
    except Undecided as why:
        return replace(change, note=why.reason)


def _scorer(project: Project | None, run: Receipt, key: str) -> Scorer | None:
    name = key_of(key, run.metrics[key]).metric
    options = (run.declaration.get("metrics") or {}).get(name) or {}
    return find_scorer(options.get("scorer") or name, project.registry.scorers if project else {})


def _tables(
    old: SavedRows, new: SavedRows, keys: Mapping[str, str]
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Yield each two tables that have the same rows, once, with the first key that rests on them."""
    seen = set()
    for key, earlier in keys.items():
        files = old.files.get(earlier), new.files.get(key)
        if files not in seen:
            seen.add(files)
            with suppress(Inconclusive):  # the note of that key's change says why
                yield str(key), in_order_of(new.read(key), old.read(earlier)), new.read(key)


def _has_seeds(run: Receipt) -> bool:
    return any(len(metric.values) > 1 for metric in run.metrics.values())


def _saved(project: Project | None, receipt: Receipt) -> SavedRows:
    return SavedRows(receipt, Store(project.root).folder(receipt.id) if project else None)


def _changed(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The rows whose prediction changed, and the number of others in which only a score did."""
    shared = [name for name in new if name in old and (name == SAMPLE or is_predicted(str(name)))]
    if not shared:
        return pd.DataFrame(), 0
    moved = {name: _moved(old[name].astype(str), new[name].astype(str)) for name in shared}
    shown = "prediction" if "prediction" in shared else shared[0]
    rows = new.filter(["id", "label"]).assign(before=old[shown], after=new[shown]).astype(str)
    return rows[moved[shown]], int((pd.DataFrame(moved).any(axis=1) & ~moved[shown]).sum())


def _moved(old: "pd.Series[str]", new: "pd.Series[str]") -> "pd.Series[bool]":
    """Float noise is no change."""
    was, now = (pd.to_numeric(column, errors="coerce").astype(float) for column in (old, new))
    noise = np.isclose(was, now, rtol=1e-9, atol=1e-12) & ((was % 1 != 0) | (now % 1 != 0))
    return (normal_labels(old) != normal_labels(new)) & ~noise
