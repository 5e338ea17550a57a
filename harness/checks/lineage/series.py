"""A shuffled split of a time series, where a row's neighbours in time tell its label."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.data.times import Steps, read_times, time_columns
from harness.recorder.graph import Score, Trace
from harness.recorder.scored_rows import data_file, rows_in

_NEARLY = 0.75  # of the model's skill, which the previous label must have
_LEAST_SKILL = 0.25
_FEWEST = 30  # scored rows with a previous label
_SHUFFLED = 0.3  # of the scored rows: in a shuffled split, more have a fitted row before them
_MOST_SERIES = 20  # columns that are tried as the name of a row's own series, such as its shop


def telling_date(trace: Trace, score: Score, data: Dataset) -> str | None:
    """Return a column of dates by which the previous row's label predicts about as well as the model does."""
    fit, prediction, truth, said = score.fit, score.prediction, score.truth, score.values
    if not (data.spec.in_code and not data.spec.time and fit and fit.values and prediction and truth and said):
        return None
    if any(vector.values.ndim != 1 for vector in (truth, said, fit.values)):
        return None
    are_probabilities = prediction.classifier and len(np.unique(said.values)) > len(np.unique(truth.values))
    columns, file = [] if are_probabilities else _dates(data), data_file(data)
    scored, fitted = (rows_in(trace, rows, file) if columns else None for rows in (score.rows, fit.rows))
    if scored is None or fitted is None or len(fitted) != len(fit.values):
        return None
    # A row's side is its fold if it was scored, -1 if it was fitted on, and -2 if it was not used.
    labels, side = np.full(len(file.frame), None, object), np.full(len(file.frame), -2)
    labels[fitted[fitted >= 0]], side[fitted[fitted >= 0]] = fit.values.values[fitted >= 0], -1
    labels[scored], side[scored] = truth.values, 0 if score.fold is None else score.fold
    for name, steps in columns:
        for previous in _previous_rows(file.frame, np.where(side > -2, steps, -1)):
            before = previous[scored]
            known = before >= 0
            if known.sum() >= _FEWEST and (side[before] != side[scored])[known].mean() >= _SHUFFLED:
                skill = partial(_skill, truth=truth.values[known], classes=prediction.classifier)
                if skill(labels[before[known]]) >= max(_LEAST_SKILL, _NEARLY * skill(said.values[known])):
                    return name
    return None


@lru_cache(maxsize=1)  # every result of an attempt asks
def _dates(data: Dataset) -> list[tuple[str, Steps]]:
    """A column of numbers that repeat, such as a car's year, is more often a feature than the time of a series."""
    frame = data_file(data).frame
    found = ((name, steps, frame[name]) for name, steps in time_columns(frame, but=data.spec.label))
    return [(name, steps) for name, steps, cells in found if cells.is_unique or "numbers" not in read_times(cells[:50])]


def _previous_rows(frame: pd.DataFrame, steps: Steps) -> Iterator[NDArray[np.intp]]:
    """Yield, for each row, the one before it in time, or -1.

    Where times repeat, that is within a column that parts them, or else in the order of a file that is sorted by them.
    """
    timed = np.flatnonzero(steps >= 0)
    rows = pd.DataFrame({"step": steps[timed], "row": timed}).sort_values("step", kind="stable")
    series: list[Any] = [np.zeros(len(rows))]
    if rows["step"].duplicated().any():
        few = [name for name in frame.columns[:200] if 4 * frame[name].nunique() <= len(rows)]
        series += [frame[name].to_numpy()[rows["row"]] for name in few[:_MOST_SERIES]]
    for names in series:
        is_in_order = names is series[0] and rows["row"].is_monotonic_increasing
        if is_in_order or rows.assign(series=names).duplicated(["series", "step"]).mean() <= 0.1:
            previous = np.full(len(steps), -1)
            previous[rows["row"]] = rows["row"].groupby(names).shift(fill_value=-1)
            yield previous


def _skill(said: NDArray[Any], truth: NDArray[Any], classes: bool) -> float:
    """Return a skill from 0 at chance to 1: Cohen's kappa for classes, and the share of the variance for numbers."""
    if not classes:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.corrcoef(said.astype(float), truth.astype(float))[0, 1]).clip(0) ** 2)
    ours, theirs = pd.factorize(np.concatenate([said.astype(object), truth.astype(object)]))[0].reshape(2, -1)
    chance = sum((ours == code).mean() * (theirs == code).mean() for code in np.unique(theirs))
    return float(((ours == theirs).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
