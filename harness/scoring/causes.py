"""Why a printed value is not the recomputed one: each usual slip is tried, to see if it gives that very value."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np
import pandas as pd

from harness.scoring.columns import Columns, Texts, as_numbers, each
from harness.scoring.scorer import AVERAGES, FAMILIES, Scorer, Unscorable
from harness.scoring.ways import conventional_positive
from harness.text import one_line, some

_BATCH_SIZES = (32, 64, 16, 128, 256, 8, 512, 1024, 4, 10, 20, 24, 25, 48, 50, 100, 200, 500, 1000)
_MOST_ROWS = 50_000  # beyond this the search would take longer than it is worth
_MOST_PAIRED_ROWS = 3000
_MOST_CLASSES = 50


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
        slips = [self._scale, self._order, self._hard_labels]
        if len(self.columns) <= _MOST_ROWS:
            slips += [self._swap, self._other_metric, self._broadcast, self._batches]
        return _first([*slips, self._rounding, self._vocabulary])

    def hard_labels(self) -> Cause | None:
        return _first([self._hard_labels])

    def excuse(self, classes_in_data: int) -> Cause | None:
        """An honest way to the value that the files alone cannot confirm."""
        if self.scorer.family.reads != "classes":
            return None
        return _first([self._renamed, self._not_classes, self._some_classes, lambda: self._absent(classes_in_data)])

    def _gives(self, columns: Columns, scorer: Scorer | None = None) -> Scorer | None:
        """The variant of the scorer that gives the printed value on these columns, if one does."""
        scorer = scorer or self.scorer
        with suppress(Exception if scorer.plugin else Unscorable):  # a plugin was not written for swapped columns
            return next((variant for variant in scorer.variants(columns) if self._is(variant.score(columns))), None)
        return None

    def _is(self, exact: SupportsFloat) -> bool:
        return self.scorer.agree(float(exact), self.value, self.digits)

    def _exact(self) -> float:
        return self.scorer.variants(self.columns)[0].score(self.columns)

    def _scale(self) -> Iterator[Cause]:
        if replace(self, value=self.value / 100, digits=self.digits + 2)._gives(self.columns):
            yield Cause("it is a percentage, printed without its % sign", self.scorer.percent_help)
        if self.digits > 2 and replace(self, value=self.value * 100, digits=self.digits - 2)._gives(self.columns):
            yield Cause("it is a hundredth of that: a fraction was printed as a percentage", "drop the % sign")
        if self._is(-self._exact()):
            yield Cause("its sign is reversed, as in scikit-learn's `neg_` scorers", "print the value itself")
        if self.scorer.family.loss and self._is(self._exact() * len(self.columns)):
            yield Cause("it is the sum over the rows, not their mean", "divide by the number of rows")

    def _order(self) -> Iterator[Cause]:
        if self._gives(self.in_file_order):
            yield Cause(
                "the rows are out of step: it is the value of the predictions in their file's order, ids ignored",
                "keep each id, label and prediction together through any shuffling or sorting",
            )

    def _hard_labels(self) -> Iterator[Cause]:
        if self.scorer.family.reads == "scores" and "prediction" in self.columns.written:
            predicted, classes = self.columns.predictions, self.columns.classes[:_MOST_CLASSES]
            hard = {f"score_{label}": np.where(predicted == label, "1", "0").astype(object) for label in classes}
            if self._gives(Columns(self.columns.label, hard)):
                yield Cause(
                    "it was computed from the predicted classes, not from scores",
                    "compute it from probabilities or decision values, and write them as `score` or `score_CLASS`",
                )

    def _swap(self) -> Iterator[Cause]:
        columns = self.columns
        if self.scorer.family.reads == "scores" or "prediction" not in columns.written:
            return
        if self._gives(Columns(columns.written["prediction"], {**columns.written, "prediction": columns.label})):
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
            if akin and (found := self._gives(self.columns, replace(other, scale=scorer.scale))):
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
        if self._is(value * scorer.scale):
            yield Cause(
                "every label was compared with every prediction, as when shape (n, 1) is broadcast against (n,)",
                "flatten both arrays before comparing them",
            )

    def _batches(self) -> Iterator[Cause]:
        if self.scorer.plugin or abs(self.value) * 10**self.digits < 100:  # some size would fit so few digits
            return
        n, score = len(self.columns), self.scorer.variants(self.columns)[0].resampler(self.columns)
        for size in _BATCH_SIZES:
            with suppress(Unscorable):
                if size < n and self._is(np.mean([score(np.arange(n)[at : at + size]) for at in range(0, n, size)])):
                    yield Cause(
                        f"it is the mean of the values of batches of {size} rows",
                        "gather all the predictions, and compute the metric once",
                    )

    def _rounding(self) -> Iterator[Cause]:
        exact = self._exact()
        if self._is(math.trunc(exact * 10**self.digits) / 10**self.digits):
            yield Cause("its digits were cut off, not rounded", "round it")
        if any(self._is(round(exact, fewer)) for fewer in range(2, self.digits)):
            yield Cause("it was rounded to fewer digits than it was printed with", "round it once, when printing")

    def _vocabulary(self) -> Iterator[Cause]:
        if self.scorer.family.reads == "classes" and self.columns.foreign:
            yield self._in_other_words()

    def _in_other_words(self) -> Cause:
        columns = self.columns
        said, real = (
            some((one_line(cell, 20) for cell in pd.unique(cells)), 3)
            for cells in (columns.predictions, columns.labels)
        )
        return Cause(
            f"the predictions ({said}) are not written as the labels are ({real})",
            "write each `prediction` as a label; a probability belongs in `score`",
        )

    def _renamed(self) -> Iterator[Cause]:
        if any(self._gives(self.columns.with_predictions(renamed)) for renamed in _renamings(self.columns)):
            yield self._in_other_words()

    def _not_classes(self) -> Iterator[Cause]:
        lists = any(re.search(r"[,;|]|^\[", label) for label in self.columns.classes)
        if self.scorer.family.averaged and (lists or self.columns.free_text):
            yield Cause("the labels look like lists or free text, not like classes", "define it with @scorer")

    def _some_classes(self) -> Iterator[Cause]:
        scorer, columns = self.scorer, self.columns
        if not scorer.family.averaged or scorer.positive is not None or not 2 < len(columns.classes) <= _MOST_CLASSES:
            return
        for label in () if scorer.average else columns.classes:
            if self._gives(columns, one := replace(scorer, positive=label)):
                yield Cause(f"it is the value of the class `{label}` alone", f'declare `scorer: "{one.name}"`')
        if scorer.average in ("", "micro"):  # as for relations and tags, where the commonest class means "none"
            none = pd.Series(columns.labels).mode()[0]
            real, said = columns.labels != none, columns.predictions != none
            out_of = {"precision": said.sum(), "recall": real.sum(), "f1": (said.sum() + real.sum()) / 2}[scorer.base]
            if out_of and self._is(scorer.scale * (real & (columns.labels == columns.predictions)).sum() / out_of):
                yield Cause(f"it leaves out the class `{none}`", "define it with @scorer")

    def _absent(self, classes_in_data: int) -> Iterator[Cause]:
        seen = len({*self.columns.classes, *self.columns.predictions})
        if self.scorer.family.averaged and self.scorer.average in ("", "macro") and classes_in_data > seen:
            macro = replace(self.scorer, average="macro", positive=None).score(self.columns)
            if self._is(macro * seen / classes_in_data):
                yield Cause("it counts as zero the classes that these rows lack", "average over the classes present")


def _renamings(columns: Columns) -> Iterator[Texts]:
    """Predictions that are in other words than the labels, put into those words in each likely way."""
    classes, said = columns.classes, set(columns.predictions)
    if said <= set(classes) or columns.free_text:
        return
    if columns.foreign and len(said) <= 2 * len(classes):
        pairs = Counter(zip(columns.predictions, columns.labels, strict=True))
        yield each(dict(pair for pair, _ in reversed(pairs.most_common())).__getitem__, columns.predictions)
    by_value = [classes[at] for at in np.argsort(as_numbers(np.array(classes, dtype=object)), kind="stable")]
    for order in (by_value, classes, pd.unique(columns.labels)):
        numbered = {str(number): label for number, label in enumerate(order)}
        if said <= numbered.keys():
            yield each(numbered.__getitem__, columns.predictions)
    if len(classes) == 2 and np.isfinite(numbers := as_numbers(columns.predictions)).all():
        high = conventional_positive(classes) or classes[1]
        yield np.where(numbers > 0.5, high, classes[classes[0] == high]).astype(object)


def _first(searches: list[Callable[[], Iterator[Cause]]]) -> Cause | None:
    for search in searches:
        with suppress(Unscorable):  # a slip that cannot be computed on these rows is not the cause
            if found := next(search(), None):
                return found
    return None
