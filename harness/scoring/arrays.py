"""A known metric's values for bare arrays, such as those that a script was seen to predict."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness.scoring.errors import Unscorable
from harness.scoring.scorer import find_scorer

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from harness.scoring.columns import Columns, Texts


def values_of(metric: str, truth: NDArray[Any], predicted: NDArray[Any]) -> list[float]:
    """Compute a metric under each accepted meaning of its name, the usual one first. A share is a fraction.

    `truth` has a label for each row. `predicted` has a class, a number or a score for each row, or a column of scores
    for each class in sorted order. The list is empty if the metric is unknown or these arrays do not give it.
    """
    import numpy as np

    scorer, values = find_scorer(metric, {}), []
    if scorer is None:
        return []
    with suppress(Unscorable), np.errstate(all="ignore"):
        columns = _as_columns(truth, predicted, scorer.family.reads)
        for variant in scorer.variants(columns):
            if variant.scale == scorer.scale:
                with suppress(Unscorable):
                    values.append(variant.resampler(columns)(np.arange(len(columns))))
    return list(dict.fromkeys(values))


def _as_columns(truth: NDArray[Any], predicted: NDArray[Any], reads: str) -> Columns:
    from harness.scoring.columns import Columns, in_order

    labels, outputs = _as_text(truth), _as_text(predicted)
    if labels.ndim != 1 or outputs.ndim not in (1, 2) or not 0 < len(labels) == len(outputs):
        raise Unscorable("there is not one label for each prediction")
    if outputs.ndim == 1:
        columns = Columns(labels, {"score" if reads == "scores" else "prediction": outputs})
        if reads == "classes" and columns.foreign:
            raise Unscorable("the predictions are not classes")
        return columns
    classes, numbered = in_order(Columns(labels).classes), [str(number) for number in range(outputs.shape[1])]
    if set(classes) <= set(numbered):  # a model may know classes that these rows lack
        classes = numbered
    if reads == "numbers" or predicted.dtype.kind not in "fiu" or len(classes) != outputs.shape[1]:
        raise Unscorable("there is not one column of scores for each class")
    written = {f"score_{name}": outputs[:, place] for place, name in enumerate(classes)}
    return Columns(labels, written | {"prediction": _as_text(classes)[predicted.argmax(axis=1)]})


def _as_text(values: NDArray[Any] | list[str]) -> Texts:
    """Write each value as a predictions file would. A single column counts as a flat array."""
    import numpy as np

    cells = np.asarray(values).astype(str).astype(object)
    return cells[:, 0] if cells.ndim == 2 and cells.shape[1] == 1 else cells
