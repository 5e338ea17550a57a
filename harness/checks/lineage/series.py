"""A shuffled split of a time series, where a row's neighbours in time tell its label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.checks.lineage.fault import Fault
from harness.data.dataset import Dataset
from harness.data.times import Steps, read_times, time_columns
from harness.recorder.graph import Score, Trace
from harness.recorder.scored_rows import data_file, rows_in

_NEARLY = 0.75  # of the model's skill, which the previous label must have
_LEAST_SKILL = 0.25
_FEWEST = 30  # scored rows with a previous label
_SHUFFLED = 0.3  # of the scored rows: in a shuffled split, more have a fitted row before them
_MOST_SERIES = 20  # columns that are tried as the name of a row's own series, such as its shop


def shuffled_series(trace: Trace, score: Score, data: Dataset) -> Iterator[Fault]:
    """Nothing says that the model is meant to forecast, so this only warns."""
    each = score.evaluations[0]
    fit, prediction, file = each.fit, each.prediction, data_file(data)
    if not (data.spec.in_code and not data.spec.time and fit and fit.values and prediction):
        return
    if not (each.truth and each.values) or {v.values.ndim for v in (each.truth, each.values, fit.values)} != {1}:
        return
    columns = [] if prediction.classifier and not _are_classes(each) else _dates(file.frame, data.spec.label)
    scored, fitted = (rows_in(trace, rows, file) if columns else None for rows in (each.rows, fit.rows))
    if scored is None or fitted is None or len(fitted) != len(fit.values):
        return
    labels, side = np.full(len(file.frame), None, object), np.full(len(file.frame), -2)
    labels[fitted[fitted >= 0]], side[fitted[fitted >= 0]] = fit.values.values[fitted >= 0], -1
    labels[scored], side[scored] = each.truth.values, 0 if each.fold is None else each.fold
    for name, steps in columns:
        for previous in _previous_rows(file.frame, np.where(side > -2, steps, -1)):
            before = previous[scored]
            known = before >= 0
            if known.sum() < _FEWEST or (side[before] != side[scored])[known].mean() < _SHUFFLED:
                continue
            truth = each.truth.values[known]
            skill = _skill(labels[before[known]], truth, prediction.classifier)
            if skill >= max(_LEAST_SKILL, _NEARLY * _skill(each.values.values[known], truth, prediction.classifier)):
                split = each.test_side.site if each.test_side else fit.site
                yield Fault(
                    "shuffled-series",
                    f"is scored on a shuffled split of dated rows, where the label of the previous `{name}` "
                    "predicts about as well as the model",
                    score.site,
                    ((split, "the rows are split"),),
                    "if the model is to forecast, fit it on the earlier rows and score the later ones",
                    f"then declare `time: {name}` under `data`",
                    is_error=False,
                )
                return


def _are_classes(score: Score) -> bool:
    assert score.truth and score.values
    return len(np.unique(score.values.values)) <= len(np.unique(score.truth.values))


def _dates(frame: pd.DataFrame, label: str | None) -> list[tuple[str, Steps]]:
    """A column of numbers that repeat, such as a car's year, is more often a feature than the time of a series."""
    found = time_columns(frame, but=label)
    return [(name, steps) for name, steps in found if frame[name].is_unique or not _is_numeric(frame[name])]


def _is_numeric(cells: pd.Series[str]) -> bool:
    return "numbers" in read_times(cells[:50])


def _previous_rows(frame: pd.DataFrame, steps: Steps) -> Iterator[NDArray[np.intp]]:
    """For each row, the one before it in time, or -1.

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
    """From 0 at chance to 1: Cohen's kappa for classes, and the share of the variance for numbers."""
    if not classes:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(np.corrcoef(said.astype(float), truth.astype(float))[0, 1]).clip(0) ** 2)
    ours, theirs = pd.factorize(np.concatenate([said.astype(object), truth.astype(object)]))[0].reshape(2, -1)
    chance = sum((ours == code).mean() * (theirs == code).mean() for code in np.unique(theirs))
    return float(((ours == theirs).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
