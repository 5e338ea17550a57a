"""Did the script choose which rows to keep by their labels, before it split them?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from harness.checks.label_probe.command import Budget
from harness.checks.label_probe.draws import SEED, Mask
from harness.checks.label_probe.inputs import recorded_score
from harness.checks.label_probe.plan import Plan, content_columns
from harness.checks.label_probe.verdict import PartVerdict, point_at
from harness.data.dataset import Dataset, find_twins
from harness.errors import CheckWarning, Objection, ReadError
from harness.recorder import snapshots
from harness.recorder.graph import Trace
from harness.recorder.journals import Ints
from harness.recorder.reading import read_trace

if TYPE_CHECKING:
    from harness.data.tables import Changes
    from harness.results.attempt import Attempt

# What pandas reads as a missing value, and the mark that many public tables have for one.
_BLANK = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A"]


def filtered_by_label(attempt: Attempt, budget: Budget, plans: list[Plan]) -> Iterator[Objection]:
    """One run with the labels permuted, if rows are missing that have no blank and repeat no other row."""
    trace, data = attempt.results.trace, attempt.data
    if trace is None or not data.spec.in_code or not any(result.node for result in attempt.results.values()):
        return
    whole, arrived = data.whole, _arrived(trace)
    if not 0 < len(arrived) < len(whole) or budget.left <= budget.each:
        return
    blank = whole.isin(_BLANK)
    if len(whole) - len(arrived) in _explained(
        blank, whole.duplicated(content_columns(data, whole)).to_numpy(), data.spec.label
    ):
        return
    try:
        permuted = _permuted(data, whole, ~blank[data.spec.label].to_numpy())
    except ReadError:
        return
    budget.about_to_make(1, "since rows were dropped")
    (again,) = attempt.workspace.reruns([permuted], budget.left, replay=True)
    others = _arrived(again.results.trace or read_trace(again.record.recording))
    if np.array_equal(arrived, others):
        return
    budget.about_to_make(2, "to find the line")
    control, again = attempt.workspace.reruns([{}, permuted], None, True, snapshots.startup())
    if not np.array_equal(arrived, _arrived(control.results.trace or Trace())):
        return
    score, label = recorded_score(control), data.spec.label or ""
    prediction = score.prediction if score else None
    true = snapshots.read_snapshots(control.record.recording, prediction.at if prediction else math.inf)
    other = snapshots.read_snapshots(again.record.recording)
    site = snapshots.line_with_other_rows(true, other, len(arrived))
    if site is None:
        return
    # Other rows kept the probe from comparing the model's inputs. Up to this line they can still be compared.
    lines = snapshots.lines_with_other_values_before(true, other, label, site)
    if lines and prediction and prediction.reads_all_columns and plans and not any(plan.in_time for plan in plans):
        verdict = PartVerdict(data.split)
        verdict.refuse_inputs(0, [])
        point_at(verdict.findings[0], lines)
        yield from verdict.findings
    if "duplicate" not in site.source:  # a row stops repeating another when its label does
        yield CheckWarning(
            f"rows are kept or dropped by their `{label}` before the split: "
            f"{len(arrived):,} of {len(whole):,} reach the model, and other rows do when the labels are permuted",
            where=str(site),
            notes=[site.quoted("the rows are chosen")],
            help="new rows come without labels, so filter only the training rows by theirs",
        )


def _arrived(trace: Trace) -> Ints:
    """The positions, in the tables that they come from, of the rows that a model was fitted on or scored on."""
    nodes = [node for score in (*trace.scores, *trace.predictions) for node in (score, score.fit)]
    distinct = {rows.signature: rows for node in nodes if node and (rows := node.rows)}
    ids = np.unique(np.concatenate([np.zeros(0, np.int64), *(r.ids[~r.synthetic] for r in distinct.values())]))
    return np.sort(ids & 0xFFFFFFFF)


def _explained(blank: pd.DataFrame, repeats: Mask, label: str | None) -> set[int]:
    """How many rows a script drops that drops those with a blank, those that repeat another, or both."""
    none = np.zeros(len(blank), bool)
    blanks = [none, blank.any(axis=1).to_numpy(), blank[label].to_numpy()]
    return {int((each | repeated).sum()) for each in blanks for repeated in (none, repeats)}


def _permuted(data: Dataset, whole: pd.DataFrame, labelled: Mask) -> Changes:
    """Rows with the same inputs keep their labels, unless most have a twin, so that the same ones are duplicates."""
    spelled = [data.spec.label or "", *find_twins(data)]
    inputs = [name for name in content_columns(data, whole) if name not in spelled]
    twinned = whole.duplicated(inputs, keep=False).to_numpy() if inputs else ~labelled
    rows = np.flatnonzero(labelled & ~(twinned & (twinned.mean() < 0.5)))
    moved = whole[spelled].iloc[np.random.default_rng(SEED).permutation(rows)].set_axis(whole.index[rows])
    return data.relabelled(moved[spelled[0]].astype(object), {name: moved[name] for name in spelled[1:]})
