"""Find the rows behind each result of an attempt."""

from contextlib import suppress

import pandas as pd

from harness.errors import Skipped, Undecided
from harness.plugins.attempt import Attempt
from harness.records.receipt import Metric
from harness.stats.result_rows import SAMPLE, ResultRows


def rows_behind(attempt: Attempt, key: str, metric: Metric) -> ResultRows:
    """Raises Skipped, with what to declare, where the result rests on no rows that the harness has."""
    part = attempt.part(key)
    if "aggregated" in metric.evidence:
        return ResultRows(_samples(part, key))
    scorer = attempt.scorer(key)
    if not part.has_predictions or attempt.dataset is None:
        raise Skipped("declare `data` with `predictions` or `record`, or declare `samples`")
    if scorer is None:
        raise Skipped("declare the metric's `scorer`")
    return ResultRows(part.scored, scorer)


def _samples(part: Attempt, key: str) -> pd.DataFrame:
    from harness.observers.samples import scores_by_id

    scores = scores_by_id(part.experiment, part.record, next(own for own in part.observations if own == key))
    if scores is None:
        raise Skipped("declare `samples`")
    frame = pd.DataFrame({"id": scores.index.astype(str), SAMPLE: scores.to_numpy(float)})
    if (data := part.dataset) and data.spec.group:
        with suppress(Undecided):
            rows = part.observed.rows.splits[data.split]
            groups = dict(zip(data.ids(rows), rows[data.spec.group], strict=True))
            frame["group"] = frame["id"].map(groups).fillna(frame["id"])
    return frame
