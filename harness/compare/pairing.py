"""Two runs side by side, over their seeds or row by row. What is found here never changes a run's status."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.compare.difference import Difference, Side, difference
from harness.compare.saved_rows import SavedRows
from harness.compare.today import Today, how_to_renew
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
from harness.text import some


@dataclass(frozen=True)
class Change:
    metric: str  # the later run's key
    before: float
    after: float
    difference: float
    test: PairedTest | None = None
    note: str = ""  # why this result has no test, where the others may
    interval: Bounds | None = None  # 95%, of the difference, over seeds or runs
    spread: Bounds | None = None  # of the earlier value: the range of its seeds or runs, or else its interval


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
    note: str  # which run stands for it, or why there is nothing to compare with
    runs: Sequence[Receipt] = ()
    changes: Sequence[Change] = ()


def changes(
    project: Project | None, before: Sequence[Receipt], after: Sequence[Receipt], only: str | None = None
) -> list[Change]:
    """Compare each result, or `only` one, of two sets of runs. Where repeated runs vary, their means are compared."""
    old, new = ([_saved(project, run) for run in runs if run.checked] for runs in (before, after))
    found = []
    for key, earlier in _counterparts(before, after).items():
        if only not in (None, key):
            continue
        was, now = [each for each in old if earlier in each.metrics], [each for each in new if key in each.metrics]
        sides = [Side([each.metrics[name] for each in own], unit="runs") for name, own in ((earlier, was), (key, now))]
        if all(len(set(side.values)) == len(side.sizes) == 1 for side in sides):
            scorer = _scorer(project, now[0].receipt, key)
            sides = [was[0].side(earlier, scorer), now[0].side(key, scorer)]
        found.append(_change(key, difference(*sides)))
    return found


def pair(project: Project | None, before: Receipt, after: Receipt) -> Paired | None:
    """Compare two runs, also row by row. Returns None unless both passed their checks and they share a metric."""
    found = changes(project, [before], [after])
    if not found:
        return None
    notes = {change.note for change in found}
    tables = list(_tables(_saved(project, before), _saved(project, after), _counterparts([before], [after])))
    if len(notes) == 1 and not tables:
        return Paired(before.id, after.id, [replace(change, note="") for change in found], notes.pop())
    moved = {name: _changed(was, now) for name, was, now in tables}
    changed = pd.concat({name: rows for name, (rows, _) in moved.items()} or {"": pd.DataFrame()}, names=["result"])
    changed = changed.reset_index(level=0, drop=len(tables) < 2).fillna("")
    rows, rescored = sum(len(now) for *_, now in tables), sum(number for _, number in moved.values())
    return Paired(before.id, after.id, found, "", rows, changed, rescored)


def against_baseline(
    project: Project, runs: Sequence[Receipt], name: str, known: Sequence[Receipt], today: Today
) -> Baseline:
    """Set runs that were made together beside the stored receipt of the cell `name`, or say why that would mislead.

    The `known` runs of that cell come oldest first. If it has no stored receipt, the latest that passed serves.
    """
    try:
        stored = Store(project.root).stored(name)
    except HarnessError as error:
        return Baseline(name, error.message)
    base, option = stored or next((run for run in known[::-1] if run.checked), None), f"-e {shlex.quote(name)}"
    if base is None:
        return Baseline(name, f"it has no run that passed its checks; run `harness run {option}`")
    figures = {key: (metric.value, metric.n) for key, metric in base.metrics.items()}
    equal = [run for run in known[::-1] if {key: (m.value, m.n) for key, m in run.metrics.items()} == figures]
    # A run of today's that gave the same values vouches for them. In a fresh clone it also lends its predictions.
    usable = [run for run in (base, *equal) if run.checked and not today.changed_since(run)]
    if not usable:
        return Baseline(name, f"it is out of date, since {today.changed_since(base)} changed; {how_to_renew(name)}")
    lender = next((run for run in usable if _saved(project, run).files), usable[0])
    standing = ", the stored receipt" if lender.id == base.id else ", equal to the stored receipt"
    which = f"its run {lender.id}{standing if stored else ', not stored'}"
    found, other_n = [], {}
    counterparts = _counterparts([lender], runs)
    for change in changes(project, [lender], runs):
        n = lender.metrics[counterparts[change.metric]].n
        sizes = sorted({run.metrics[change.metric].n for run in runs if change.metric in run.metrics})
        if n and sizes[0] and not sizes[0] <= n <= sizes[-1]:
            other_n[change.metric] = f"its {change.metric} has n={n}, against {some(sizes)} here"
        else:
            found.append(change)
    if not found:
        return Baseline(name, some(other_n.values(), 2) or "the two experiments share no metric")
    return Baseline(name, which + f"; not compared: {some(other_n.values(), 2)}" * bool(other_n), [lender], found)


def _counterparts(before: Sequence[Receipt], after: Sequence[Receipt]) -> dict[str, str]:
    """Give each later key its earlier one: the same, or a single result on as many rows, as a baseline's for models."""
    old, new = ({k: m for run in runs if run.checked for k, m in run.metrics.items()} for runs in (before, after))
    found = {}
    for key, metric in new.items():
        whole = key_of(key, metric).metric
        if key in old or (whole in old and old[whole].n == metric.n):
            found[key] = key if key in old else whole
    return found


def _change(key: str, found: Difference) -> Change:
    first, *others = found.before.metrics
    values = found.before.values if others else first.values
    spread = (min(values), max(values)) if len(values) > 1 else first.interval
    change = Change(key, found.baseline, found.value, found.difference, spread=spread)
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
