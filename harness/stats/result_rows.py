"""The rows behind one result, in one shape for predictions and for samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.predictions import is_predicted, is_score
from harness.errors import Inconclusive
from harness.records.receipt import Metric
from harness.scoring import Scorer
from harness.scoring.columns import Columns, class_mappings, each
from harness.stats.bootstrap import Statistic

SAMPLE = "sample_score"  # the column of each id's score, where the result is their mean


@dataclass(frozen=True, eq=False)
class ResultRows:
    """`frame` is like `Attempt.scored`. For samples it has `id`, SAMPLE and perhaps `group`, and there is no scorer."""

    frame: pd.DataFrame
    scorer: Scorer | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def groups(self) -> list[str] | None:
        """Each row's group, or None where the rows are independent."""
        return list(self.frame["group"]) if "group" in self.frame and not self.frame["group"].is_unique else None

    @property
    def proportion_scale(self) -> int | None:
        """If each row is simply right or wrong: 1, or 100 for a percentage."""
        if self.scorer:
            return self.scorer.scale if self.scorer.counts_matches else None
        scores = set(self.frame[SAMPLE].astype(float))
        return next((scale for scale in (1, 100) if scores <= {0, scale}), None)

    @property
    def outputs(self) -> list[str]:
        """The columns that the command made and the metric reads."""
        if self.scorer is None:
            return [SAMPLE]
        return [name for name in self.frame.columns if is_predicted(name) and self._reads(name)]

    def statistic(self) -> Statistic:
        """A quick function from row positions to the result on those rows."""
        if self.scorer:
            return self.scorer.resampler(self.frame)
        scores = self.frame[SAMPLE].to_numpy(float)
        return lambda rows: float(np.mean(scores[rows]))

    def _reads(self, column: str) -> bool:
        assert self.scorer
        return not is_score(column) or self.scorer.reads_scores or "prediction" not in self.frame


def computed_alike(results: Sequence[tuple[ResultRows, Metric]]) -> list[ResultRows]:
    """Give all the rows the one variant of their scorer that yields every value. Raises Inconclusive.

    A name may leave the average or the positive class open. Under another variant than the command's, an interval
    would be that of another number, and two values from different variants cannot be compared.
    """
    scorer = results[-1][0].scorer
    if len({rows.scorer is None for rows, _ in results}) > 1:
        raise Inconclusive("one result rests on samples and the other on predictions")
    if scorer is None:
        return [rows for rows, _ in results]
    try:
        results = [(_with_classes_named(rows, metric), metric) for rows, metric in results]
        for variant in scorer.variants(results[-1][0].frame):
            if all(variant.fitting(rows.frame, metric.value, metric.digits) for rows, metric in results):
                return [replace(rows, scorer=variant) for rows, _ in results]
    except Exception as error:  # a plugin's scorer may raise anything, and `recompute` is the one to report that
        raise Inconclusive(str(error) or repr(error)) from None
    raise Inconclusive("no one way to compute it gives both runs' values")


def _with_classes_named(rows: ResultRows, metric: Metric) -> ResultRows:
    """Replace predicted class numbers by the labels under which they give the value."""
    if rows.scorer and rows.scorer.family.reads == "classes":
        columns = Columns.of(rows.frame)
        for mapping in class_mappings(columns, set(columns.classes)):
            frame = rows.frame.assign(prediction=each(mapping.__getitem__, columns.predictions))
            if rows.scorer.fitting(frame, metric.value, metric.digits):
                return replace(rows, frame=frame)
    return rows
