"""A script's classes and predictions, in the words of the declared data."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.declaration.metric_names import family_of
from harness.observers.recorder.facts import Score
from harness.observers.recorder.inside.cells import bits, of_objects
from harness.observers.recorder.locating import Cells, agreement

Spelling = dict[Any, str]  # the file's label for each of the script's codes; empty if the script uses the file's


class Untraced(Exception):
    """Why a score gives no predictions. The message quotes no cell."""


def spelling_of(codes: NDArray[Any], labels: pd.Series[str]) -> Spelling | None:
    """None if the codes and the labels are not one to one."""
    if not len(codes):
        return None
    ours, theirs = label_cells(codes), label_cells(labels.to_numpy())
    if (ours == theirs).all():
        return {}
    if min(agreement(ours, theirs), agreement(theirs, ours)) < 0:
        return None
    distinct, first = np.unique(codes, return_index=True)
    return dict(zip(distinct.tolist(), labels.iloc[first], strict=True)) if 2 * len(distinct) <= len(codes) else None


def label_cells(values: NDArray[Any]) -> Cells:
    found: Cells = of_objects(values.tolist()) if values.dtype == object else bits(values)
    return found


def predicted_columns(score: Score, spelling: Spelling) -> dict[str, Any]:
    """`prediction`, or a `score_CLASS` for each class."""
    assert score.truth and score.predicted
    values, family = score.predicted.values, family_of(score.metric)
    reads = family.reads if family else ""

    def spelled(codes: NDArray[Any]) -> list[str]:
        distinct = np.unique(codes).tolist()
        if spelling and not set(distinct) <= spelling.keys():
            raise Untraced("the predictions are not in the classes of the label")
        words = spelling or {
            code: str(code).removesuffix(".0") if isinstance(code, float) else str(code) for code in distinct
        }
        return [words[code] for code in codes.tolist()]

    if reads == "scores" or values.ndim > 1:
        labels = score.fit.labels if score.fit and score.unchanged and values.ndim > 1 else None
        classes = np.unique((labels or score.truth).values)
        names = [f"score_{name}" for name in spelled(classes)]
        if values.ndim > 1 and values.shape[1] == len(names):
            return dict(zip(names, values.T, strict=True))
        if values.ndim > 1 or len(names) != 2:
            raise Untraced("its scores are not one for each class of the scored rows")
        first = score.positive is not None and label_cells(classes)[0] == of_objects([score.positive])[0]
        return {names[0 if first else 1]: values}
    if reads == "numbers" and spelling:
        raise Untraced("the label was recoded, so its errors are not in the file's units")
    return {"prediction": values if reads == "numbers" else spelled(values)}
