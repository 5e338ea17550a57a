"""Two runs side by side, over their seeds or row by row. What is found here never changes a run's status."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.compare.saved_rows import SavedRows
from harness.data.predictions import is_predicted
from harness.data.tables import normal_labels
from harness.errors import HarnessError, Inconclusive
from harness.project import Project
from harness.records.receipt import Metric, Receipt, key_of
from harness.records.store import Store
from harness.scoring import find_scorer
from harness.stats.intervals import Bounds
from harness.stats.paired import PairedTest, paired_test
from harness.stats.result_rows import SAMPLE, ResultRows, computed_alike
from harness.stats.seeds import between_runs


@dataclass(frozen=True)
class Change:
    metric: str  # the later run's key
    before: float
    after: float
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
    pairing = _Pairing(project, before, after)
    changes = [pairing.change(earlier, key) for key, earlier in keys.items()]
    notes = {change.note for change in changes}
    if len(notes) == 1 and not pairing.tables:
        return Paired(before.id, after.id, [replace(change, note="") for change in changes], notes.pop())
    tables = pairing.tables.values()
    found = {name: _changed(old, new) for name, old, new in tables}
    changed = pd.concat({name: rows for name, (rows, _) in found.items()} or {"": pd.DataFrame()}, names=["result"])
    changed = changed.reset_index(level=0, drop=len(tables) < 2).fillna("")
    rows, rescored = sum(len(new) for *_, new in tables), sum(number for _, number in found.values())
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
        if key in before.metrics:
            yield key, key
        elif (whole := key_of(key, metric).metric) in before.metrics and before.metrics[whole].n == metric.n:
            yield key, whole


class _Pairing:
    """Tests one key at a time, and lines up each two tables only once."""

    def __init__(self, project: Project | None, before: Receipt, after: Receipt) -> None:
        self.before, self.after, self.plugins = before, after, project.registry.scorers if project else {}
        self.old, self.new = _saved(project, before), _saved(project, after)
        self.seeded = [run for run in (before, after) if _has_seeds(run)]
        self.tables: dict[tuple[str | None, str | None], tuple[str, pd.DataFrame, pd.DataFrame]] = {}

    def change(self, earlier: str, key: str) -> Change:
        old, new = self.before.metrics[earlier], self.after.metrics[key]
        change = Change(key, old.value, new.value)
        try:
            if old.n != new.n and key not in self.new.files:
                raise Inconclusive(f"the runs did not score the same rows ({key} has n={old.n:,} and n={new.n:,})")
            if self.seeded:
                return self._over_seeds(change, old, new)
            return replace(change, test=self._over_rows(earlier, key))
        except Inconclusive as why:
            return replace(change, note=why.reason)

    def _over_seeds(self, change: Change, old: Metric, new: Metric) -> Change:
        if len(self.seeded) == 1:
            raise Inconclusive(f"only run {self.seeded[0].id} has several `seeds`; declare them for both")
        if (found := between_runs(self.before, old, self.after, new)) is None:
            raise Inconclusive("the seeds change nothing in either run")
        detail = f"95% interval [{found.interval[0]:+.3g}, {found.interval[1]:+.3g}], on these rows"
        return replace(change, test=PairedTest(found.p, found.method, detail), interval=found.interval)

    def _over_rows(self, earlier: str, key: str) -> PairedTest:
        metrics = self.before.metrics[earlier], self.after.metrics[key]
        if (files := (self.old.files.get(earlier), self.new.files.get(key))) not in self.tables:
            self.tables[files] = str(key), *_aligned(self.old.read(earlier), self.new.read(key))
        name = key_of(key, metrics[1]).metric
        options = (self.after.declaration.get("metrics") or {}).get(name) or {}
        scorer, frames = find_scorer(options.get("scorer") or name, self.plugins), self.tables[files][1:]
        if scorer is None and SAMPLE not in frames[1]:
            raise Inconclusive("it is not known how to compute it; declare its `scorer`")
        sides = [ResultRows(frame, None if SAMPLE in frame else scorer) for frame in frames]
        before, after = computed_alike(list(zip(sides, metrics, strict=True)))
        try:
            return paired_test(before, after)
        except HarnessError as error:  # a plugin's scorer that gave no number
            raise Inconclusive(error.message) from None


def _has_seeds(run: Receipt) -> bool:
    return any(len(metric.values) > 1 for metric in run.metrics.values())


def _saved(project: Project | None, receipt: Receipt) -> SavedRows:
    return SavedRows(receipt, Store(project.root).folder(receipt.id) if project else None)


def _aligned(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not old["id"].equals(new["id"]):
        ids = pd.Index(old["id"])
        if not (ids.is_unique and new["id"].is_unique and len(old) == len(new) and new["id"].isin(ids).all()):
            sizes = f"{len(old):,} and {len(new):,} rows, {new['id'].isin(ids).sum():,} in both"
            raise Inconclusive(f"the runs did not score the same rows ({sizes})")
        old = old.iloc[ids.get_indexer(pd.Index(new["id"]))].reset_index(drop=True)
    if "label" in old and "label" in new and (relabelled := int(_other_text(old["label"], new["label"]).sum())):
        raise Inconclusive(f"the runs did not score the same rows ({relabelled:,} of {len(new):,} labels differ)")
    return old, new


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
    return _other_text(old, new) & ~noise


def _other_text(old: "pd.Series[str]", new: "pd.Series[str]") -> "pd.Series[bool]":
    return normal_labels(old) != normal_labels(new)
