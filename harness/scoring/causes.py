"""Why a printed value is not the recomputed one: each usual slip is tried, to see if it gives that very value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np
import pandas as pd

from harness.declaration.metric_table import AVERAGES
from harness.errors import HarnessError
from harness.scoring.columns import Columns
from harness.scoring.scorer import FAMILIES, Scorer, Unscorable
from harness.text import one_line, some

_BATCH_SIZES = (32, 64, 16, 128, 256, 8, 512, 1024, 4, 10, 20, 24, 25, 48, 50, 100, 200, 500, 1000)
_MOST_ROWS = 50_000  # beyond this the search would take longer than it is worth
_MOST_PAIRED_ROWS = 3000
MOST_CLASSES = 50


@dataclass(frozen=True)
class Cause:
    text: str
    help: str


@dataclass(frozen=True)
class Mismatch:
    """`in_file_order` holds the same predictions as they came, beside the labels in the split's order."""

    scorer: Scorer
    columns: Columns
    in_file_order: Columns
    value: float
    digits: int

    def cause(self) -> Cause | None:
        slips = [self._scale, self._order, self._hard_labels, self._rounding]
        if len(self.columns) <= _MOST_ROWS:
            slips += [self._swap, self._other_metric, self._broadcast, self._batches]
        return first([*slips, self._vocabulary])

    def hard_labels(self) -> Cause | None:
        return first([self._hard_labels])

    def gives(self, columns: Columns, scorer: Scorer | None = None) -> Scorer | None:
        """The variant of the scorer that gives the printed value on these columns, if one does."""
        scorer = scorer or self.scorer
        with suppress(Unscorable, HarnessError):  # a plugin was not written for swapped columns
            return next((variant for variant in scorer.variants(columns) if self.agrees(variant.score(columns))), None)
        return None

    def agrees(self, exact: SupportsFloat) -> bool:
        return self.scorer.agree(float(exact), self.value, self.digits)

    def exact(self) -> float:
        return self.scorer.variants(self.columns)[0].score(self.columns)

    def _scale(self) -> Iterator[Cause]:
        if replace(self, value=self.value / 100, digits=self.digits + 2).gives(self.columns):
            yield Cause("it is a percentage, printed without its % sign", self.scorer.percent_help)
        if self.digits > 2 and replace(self, value=self.value * 100, digits=self.digits - 2).gives(self.columns):
            yield Cause("it is a hundredth of that: a fraction was printed as a percentage", "drop the % sign")
        if self.agrees(-self.exact()):
            yield Cause("its sign is reversed, as in scikit-learn's `neg_` scorers", "print the value itself")
        if self.scorer.family.loss and self.agrees(self.exact() * len(self.columns)):
            yield Cause("it is the sum over the rows, not their mean", "divide by the number of rows")

    def _order(self) -> Iterator[Cause]:
        if self.gives(self.in_file_order):
            yield Cause(
                "the rows are out of step: it is the value of the predictions in their file's order, ids ignored",
                "keep each id, label and prediction together through any shuffling or sorting",
            )

    def _hard_labels(self) -> Iterator[Cause]:
        if self.scorer.family.reads == "scores" and "prediction" in self.columns.written:
            predicted, classes = self.columns.predictions, self.columns.classes[:MOST_CLASSES]
            hard = {f"score_{label}": np.where(predicted == label, "1", "0").astype(object) for label in classes}
            if self.gives(Columns(self.columns.label, hard)):
                yield Cause(
                    "it was computed from the predicted classes, not from scores",
                    "compute it from probabilities or decision values, and write them as `score` or `score_CLASS`",
                )

    def _swap(self) -> Iterator[Cause]:
        columns = self.columns
        if self.scorer.family.reads == "scores" or "prediction" not in columns.written:
            return
        if self.gives(Columns(columns.written["prediction"], {**columns.written, "prediction": columns.label})):
            yield Cause("the arguments are swapped", "pass the labels first, and then the predictions")

    def _other_metric(self) -> Iterator[Cause]:
        scorer = self.scorer
        if scorer.plugin:
            return
        averages = AVERAGES if scorer.family.averaged else ()
        others = [Scorer(scorer.base, average) for average in (*averages, "")]
        others += [Scorer(base, scorer.average * family.averaged) for base, family in FAMILIES.items()]
        for other in others:
            akin = other.family.reads == scorer.family.reads and other.name != scorer.name
            if akin and (found := self.gives(self.columns, replace(other, scale=scorer.scale))):
                wording = f" {found.way.wording}" if found.way and not other.average else ""
                yield Cause(f"it is the value of {other.name}{wording}".strip(), f"compute {scorer.name}")

    def _broadcast(self) -> Iterator[Cause]:
        scorer, columns = self.scorer, self.columns
        if len(columns) > _MOST_PAIRED_ROWS or "prediction" not in columns.written:
            return
        if scorer.counts_matches:
            value = float(np.mean(columns.labels[:, None] == columns.predictions))
        elif scorer.family.reads == "numbers" and scorer.family.loss:
            errors = np.abs(columns.targets[:, None] - columns.numbers("prediction"))
            mse = np.square(errors).mean()
            value = {"mae": errors.mean(), "mse": mse, "rmse": mse**0.5}[scorer.base]
        else:
            return
        if self.agrees(value * scorer.scale):
            yield Cause(
                "every label was compared with every prediction, as when shape (n, 1) is broadcast against (n,)",
                "flatten both arrays before comparing them",
            )

    def _batches(self) -> Iterator[Cause]:
        if self.scorer.plugin or abs(self.value - self.exact()) * 10**self.digits < 5:  # so near, some size would fit
            return
        n, score = len(self.columns), self.scorer.variants(self.columns)[0].resampler(self.columns)
        for size in _BATCH_SIZES:
            with suppress(Unscorable):
                if size < n and self.agrees(np.mean([score(np.arange(n)[at : at + size]) for at in range(0, n, size)])):
                    yield Cause(
                        f"it is the mean of the values of batches of {size} rows",
                        "gather all the predictions, and compute the metric once",
                    )

    def _rounding(self) -> Iterator[Cause]:
        exact = self.exact()
        if self.agrees(math.trunc(exact * 10**self.digits) / 10**self.digits):
            yield Cause("its digits were cut off, not rounded", "round it")
        if any(self.agrees(round(exact, fewer)) for fewer in range(2, self.digits)):
            yield Cause("it was rounded to fewer digits than it was printed with", "round it once, when printing")

    def _vocabulary(self) -> Iterator[Cause]:
        if self.scorer.family.reads == "classes" and self.columns.foreign:
            yield self.in_other_words()

    def in_other_words(self) -> Cause:
        columns = self.columns
        said, real = (
            some((one_line(cell, 20) or "empty" for cell in pd.unique(cells)), 3)
            for cells in (columns.predictions, columns.labels)
        )
        return Cause(
            f"the predictions ({said}) are not written as the labels are ({real})",
            "write each `prediction` as a label; a probability belongs in `score`",
        )


def first(searches: list[Callable[[], Iterator[Cause]]]) -> Cause | None:
    for search in searches:
        with suppress(Unscorable):  # a slip that cannot be computed on these rows is not the cause
            if found := next(search(), None):
                return found
    return None
