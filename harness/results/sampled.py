"""What `samples` lend to the checks that look at predictions. A result itself stays the mean of its samples' scores."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from harness.errors import Undecided
from harness.results.rows import Slicer

if TYPE_CHECKING:
    from harness.records.key import Key
    from harness.results.attempt import Attempt
    from harness.scoring import Scorer


def with_sample_predictions(part: Attempt) -> Attempt:
    """The part with its samples' `prediction` column, if it has no other predictions and they cover its rows."""
    results = part.results
    if not part.experiment.samples or part.rows.dataset is None or part.rows.has_predictions:
        return part
    frame = next(map(results.samples.predictions, results), None)
    if frame is None:
        return part
    rows = Slicer(replace(results.source, given=frame)).slice(part.rows.by, explained=True)
    try:
        rows.aligned  # noqa: B018 - it raises if they do not line up, which `recompute` reports
    except Undecided:
        return part
    return replace(part, results=replace(results, rows=rows, groups=[(rows, list(results.entries))]))


def scorer_of(part: Attempt, key: Key) -> Scorer | None:
    """A result's scorer. A mean of samples has none, but if it is called a share of right answers, chance is known."""
    from harness.scoring import find_scorer

    scorer = part.results.scorer(key)
    named = find_scorer(key.metric, {}) if scorer is None and part.experiment.samples else None
    return replace(named, tentative=named.family.loose) if named and named.counts_matches else scorer
