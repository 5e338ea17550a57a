"""Did the script choose which rows to keep by their labels, before it split them?

A score on rows that were kept for their labels does not hold for new rows.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.checks.label_probe.command import Budget
from harness.checks.label_probe.draws import SEED, Mask
from harness.checks.label_probe.inputs import recorded_score
from harness.checks.label_probe.part import PartVerdict
from harness.checks.label_probe.plan import Plan, content_columns
from harness.data.dataset import Dataset
from harness.data.tables import Changes
from harness.errors import CheckWarning, Inconclusive, Objection
from harness.recorder import snapshots
from harness.recorder.graph import Node
from harness.recorder.journals import Ints
from harness.recorder.reading import read_trace
from harness.results.attempt import Attempt

# What pandas reads as a missing value, and the mark that many public tables have for one.
_BLANK = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A"]
_DEDUPLICATES = re.compile(r"\.(?:drop_duplicates|duplicated)\(")  # a row stops repeating another when its label does


class _Rows(NamedTuple):
    arrived: Ints  # the positions of those that a model was fitted on or scored
    held_out: Ints


def rows_by_label(attempt: Attempt, budget: Budget, plans: list[Plan], lost_rows: bool) -> Iterator[Objection]:
    """Run the script with all its labels permuted, if rows are missing that have no blank and repeat no other.

    With `lost_rows`, the probe's own runs crashed or scored other rows, so it could not compare the model's inputs.
    Line by line they can still be compared, up to where the rows part.
    """
    data, score = attempt.data, recorded_score(attempt)
    if score is None or score.network or not data.spec.in_code or budget.left <= 3 * budget.each:
        return
    whole, label, true = data.whole, data.spec.label or "", _rows_of(attempt)
    kept = max(len(true.arrived), len(score.test_side.rows or ()) if score.test_side else 0)
    repeats = whole.duplicated(content_columns(data, whole)).to_numpy() if kept < len(whole) else None
    dropped = repeats is not None and len(whole) - kept not in _explained(whole.isin(_BLANK), repeats, label)
    if not (dropped or lost_rows):
        return
    try:
        permuted = _permuted(data, whole, label)
    except Inconclusive:
        return
    if not lost_rows:
        budget.about_to_make(1, "since rows were dropped")
        if not _are_other_rows(true, *attempt.workspace.reruns([permuted], budget.left, replay=True)):
            return
    budget.about_to_make(2, "to find the line that chooses rows")
    control, again = attempt.workspace.reruns([{}, permuted], budget.left, True, snapshots.startup())
    score = recorded_score(control) if control.rows.finished else None
    if score is None or score.prediction is None or not all(map(np.array_equal, true, _rows_of(control))):
        return
    ours = snapshots.read_snapshots(control.record.recording, score.prediction.at)
    theirs = snapshots.read_snapshots(again.record.recording)
    is_filtered = dropped and _are_other_rows(true, again)
    site = snapshots.line_with_other_rows(ours, theirs, kept) if is_filtered else None
    end = site or snapshots.line_with_other_rows(ours, theirs, 1)
    lines = snapshots.lines_with_other_values_before(ours, theirs, label, end) if end else {}
    if lines and score.prediction.reads_all_columns and plans and not any(plan.in_time for plan in plans):
        verdict = PartVerdict(data.split)
        verdict.refuse_inputs(0, lines)
        yield from verdict.findings
    if site and not _DEDUPLICATES.search(site.source):
        yield CheckWarning(
            f"rows are kept or dropped by their `{label}` before the split: "
            f"{kept:,} of {len(whole):,} are kept, and other rows are when the labels are permuted",
            where=str(site),
            notes=[site.quoted("the rows are chosen")],
            help="new rows come without labels, so filter only the training rows by theirs",
        )


def _rows_of(run: Attempt) -> _Rows:
    """Return the rows that a run got to, even if it then crashed."""
    trace = run.results.trace or read_trace(run.record.recording)
    scores = [*trace.scores, *trace.predictions]
    held_out = [score for score in scores if not score.training]
    return _Rows(_positions([*scores, *(score.fit for score in scores)]), _positions(held_out))


def _positions(nodes: Iterable[Node | None]) -> Ints:
    distinct = {node.rows.signature: node.rows for node in nodes if node and node.rows}
    real = [rows.positions[~rows.synthetic] for rows in distinct.values()]
    return np.unique(np.concatenate(real)) if real else np.zeros(0, int)


def _are_other_rows(true: _Rows, run: Attempt) -> bool:
    """A stratified split changes only the scored rows, and a filter of the training rows only the others."""
    return not any(map(np.array_equal, true, _rows_of(run)))


def _explained(blank: pd.DataFrame, repeats: Mask, label: str | None) -> set[int]:
    """Count the rows that a script loses if it drops those with a blank, those that repeat another, or both."""
    none = np.zeros(len(blank), bool)
    blanks = [none, blank.any(axis=1).to_numpy(), blank[label].to_numpy()]
    return {int((each | repeated).sum()) for each in blanks for repeated in (none, repeats)}


def _permuted(data: Dataset, whole: pd.DataFrame, label: str) -> Changes:
    """Rows with the same inputs keep their labels, unless most have a twin, so that the same ones are duplicates."""
    labelled = ~whole[label].isin(_BLANK).to_numpy()
    inputs = [name for name in content_columns(data, whole) if name != label and name not in data.twins]
    twinned = whole.duplicated(inputs, keep=False).to_numpy() if inputs else ~labelled
    rows = np.flatnonzero(labelled & ~(twinned & (twinned.mean() < 0.5)))
    return data.relabelled(whole[label].iloc[np.random.default_rng(SEED).permutation(rows)].set_axis(whole.index[rows]))
