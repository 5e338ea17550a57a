"""Two runs side by side, row by row. What is found here is shown, and never changes a run's status."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.data.predictions import is_predicted
from harness.data.tables import normal_labels
from harness.errors import HarnessError, Inconclusive
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.scoring import find_scorer
from harness.stats.paired import PairedTest, paired_test


@dataclass(frozen=True)
class Change:
    metric: str
    before: float
    after: float
    test: PairedTest | None = None
    note: str = ""  # why this metric has no test, where the others may


@dataclass(frozen=True)
class Paired:
    before: str  # run ids
    after: str
    changes: list[Change]
    note: str = ""  # why the rows could not be paired
    rows: int = 0
    changed: pd.DataFrame = field(default_factory=pd.DataFrame)  # id, label, before, after
    rescored: int = 0  # further rows, whose prediction stayed and whose scores moved


@dataclass(frozen=True)
class Baseline:
    name: str
    paired: Paired | None = None
    note: str = ""  # why there is nothing to compare with


def pair(project: Project | None, before: Receipt, after: Receipt) -> Paired | None:
    """None unless both runs passed their checks and they share a metric."""
    shared = [name for name in after.metrics if name in before.metrics]
    if not (before.checked and after.checked and shared):
        return None
    changes = [Change(name, before.metrics[name].value, after.metrics[name].value) for name in shared]
    try:
        for name in shared:
            if (was := before.metrics[name].n) != (now := after.metrics[name].n) and not _saved(project, after):
                raise Inconclusive(f"the runs did not score the same rows ({name} has n={was:,} and n={now:,})")
        old, new = _aligned(_scored(project, before), _scored(project, after))
    except Inconclusive as why:
        return Paired(before.id, after.id, changes, why.reason)
    assert project
    changes = [_tested(project, change, (before, old), (after, new)) for change in changes]
    return Paired(before.id, after.id, changes, "", len(new), *_changed(old, new))


def against_baseline(project: Project, receipt: Receipt, others: Sequence[Receipt] = ()) -> Baseline | None:
    """None if the experiment names no baseline, or the run has no result."""
    experiment = project.experiments.get(receipt.experiment)
    if experiment is None or (name := experiment.baseline) is None or not receipt.checked:
        return None
    try:
        base = next((run for run in others if run.experiment == name and run.checked), None) or _earlier(project, name)
    except HarnessError as error:
        return Baseline(name, note=error.message)
    if base is None:
        return Baseline(name, note=f"it has no run that passed its checks; run `harness run -e {name}`")
    paired = pair(project, base, receipt)
    return Baseline(name, paired, "" if paired else "the two experiments share no metric")


def _earlier(project: Project, name: str) -> Receipt | None:
    store = Store(project.root)
    stored = store.stored(name)
    if stored and _saved(project, stored):
        return stored
    runs = [run for run in reversed(store.runs(name, damaged=[])) if run.checked]
    if stored is None:
        return runs[0] if runs else None
    # A fresh clone has the stored receipt and not its predictions. A run here that matched it has some.
    matched = (run for run in runs if run.status == "passed" and run.comparison and run.comparison.stored == stored.id)
    return next(matched, stored)


def _saved(project: Project | None, receipt: Receipt) -> Path | None:
    with suppress(HarnessError, OSError):
        if project and (path := Store(project.root).folder(receipt.id) / "scored.csv").is_file():
            return path
    return None


def _scored(project: Project | None, receipt: Receipt) -> pd.DataFrame:
    path = _saved(project, receipt)
    if path is None:
        if receipt.declaration.get("predictions") and (receipt.declaration.get("data") or {}).get("label"):
            raise Inconclusive(f"the predictions of run {receipt.id} are not in this project's .harness folder")
        raise Inconclusive(f"run {receipt.id} has no labelled predictions; declare `predictions` and `data.label`")
    try:
        rows = pd.read_csv(path, dtype=str, na_filter=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise Inconclusive(f"the predictions of run {receipt.id} cannot be read: {error}") from None
    if rows.empty or not {"id", "label"} <= set(rows) or not any(map(is_predicted, rows.columns)):
        raise Inconclusive(f"the predictions of run {receipt.id} are damaged")
    return rows


def _aligned(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not old["id"].equals(new["id"]):
        ids = pd.Index(old["id"])
        if not (ids.is_unique and new["id"].is_unique and len(old) == len(new) and new["id"].isin(ids).all()):
            sizes = f"{len(old):,} and {len(new):,} rows, {new['id'].isin(ids).sum():,} in both"
            raise Inconclusive(f"the runs did not score the same rows ({sizes})")
        old = old.iloc[ids.get_indexer(pd.Index(new["id"]))].reset_index(drop=True)
    if relabelled := int(_other_text(old["label"], new["label"]).sum()):
        raise Inconclusive(f"the runs did not score the same rows ({relabelled:,} of {len(new):,} labels differ)")
    return old, new


def _tested(project: Project, change: Change, *runs: tuple[Receipt, pd.DataFrame]) -> Change:
    (_, old), (after, new) = runs
    options = (after.declaration.get("metrics") or {}).get(change.metric) or {}
    scorer = find_scorer(options.get("scorer") or change.metric, project.registry.scorers)
    if scorer is None:
        return replace(change, note="it is not known how to compute it; declare its `scorer`")
    groups = list(new["group"]) if "group" in new else None
    values = [(rows, receipt.metrics[change.metric]) for receipt, rows in runs]
    try:
        # Where the name leaves the average or the positive class open, one reading must give both values.
        for variant in scorer.variants(new):
            if all(variant.fitting(rows, metric.value, metric.digits) for rows, metric in values):
                return replace(change, test=paired_test(variant, old, new, groups))
    except Exception as why:  # a plugin's scorer may raise anything
        return replace(change, note=str(why) or repr(why))
    return replace(change, note="no one way to compute it gives both runs' values")


def _changed(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    shared = [name for name in new if name in old and is_predicted(str(name))]
    if not shared:
        return pd.DataFrame(), 0
    moved = {name: _moved(old[name], new[name]) for name in shared}
    shown = "prediction" if "prediction" in shared else shared[0]
    rows = pd.DataFrame({"id": new["id"], "label": new["label"], "before": old[shown], "after": new[shown]})
    return rows[moved[shown]], int((pd.DataFrame(moved).any(axis=1) & ~moved[shown]).sum())


def _moved(old: "pd.Series[str]", new: "pd.Series[str]") -> "pd.Series[bool]":
    """Float noise is no change."""
    was, now = (pd.to_numeric(column, errors="coerce").astype(float) for column in (old, new))
    noise = np.isclose(was, now, rtol=1e-9, atol=1e-12) & ((was % 1 != 0) | (now % 1 != 0))
    return _other_text(old, new) & ~noise


def _other_text(old: "pd.Series[str]", new: "pd.Series[str]") -> "pd.Series[bool]":
    return normal_labels(old) != normal_labels(new)
