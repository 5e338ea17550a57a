"""New labels for the evaluated rows, of the same kind as the true ones."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.tables import has_decimal_commas
from harness.scoring import Scorer
from harness.scoring.columns import Columns, Numbers, Texts, as_numbers

MOST_CLASSES = 20  # numeric labels with more values than this are targets, unless a metric treats them as classes
Codes = NDArray[np.intp]


class Draws:
    """A row without a label keeps none."""

    def __init__(self, true: Columns, scorers: Iterable[Scorer], seed: int) -> None:
        self.true, self.random = true, np.random.default_rng(seed)
        self.rows = np.flatnonzero(true.labels != "")
        self.labelled = true.take(self.rows)
        self.classes = np.array(self.labelled.classes, dtype=object)
        self.scorers = list(scorers)
        reads = {scorer.family.reads for scorer in self.scorers}
        self.numeric = (
            bool(np.isfinite(as_numbers(self.classes)).all())
            and not reads & {"classes", "scores"}
            and ("numbers" in reads or len(self.classes) > MOST_CLASSES)
        )

    def uniform(self) -> Texts:
        """Independent of the true labels, of the predictions and of every other draw."""
        if self.numeric:
            return self._placed(self._targets())
        if self.labelled.free_text:
            return self._placed(self.random.permutation(self.labelled.labels))
        return self._from_codes(self.random.integers(len(self.classes), size=len(self.rows)))

    def contrary(self) -> Texts:
        """As far from the predictions as can be, so that whatever was chosen with the labels is chosen anew."""
        written = self.labelled.written
        if not written or (self.labelled.free_text and not self.numeric):
            return self.uniform()
        if self.numeric:
            targets, guesses = self._targets(), as_numbers(written.get("prediction", next(iter(written.values()))))
            return self._placed(targets[np.argsort(-as_numbers(targets))][_ranks(guesses)])
        k, n, predicted = len(self.classes), len(self.rows), self._predicted()
        codes = np.where(
            predicted < 0, self.random.integers(k, size=n), (predicted + self.random.integers(1, k, size=n)) % k
        )
        if n >= 4 * k:  # with not one row right, a hand-written F1 divides by zero
            found, first = np.unique(predicted, return_index=True)
            codes[first[found >= 0]] = found[found >= 0]
        return self._from_codes(codes)

    def typical(self) -> Columns:
        """Labels spread as those of a uniform draw are, on average."""
        if self.numeric:
            return Columns(np.linspace(*self._range(), len(self.rows)).astype(str).astype(object))
        return self.labelled if self.labelled.free_text else Columns(np.resize(self.classes, len(self.rows)))

    def _predicted(self) -> Codes:
        """Each row's predicted class, or -1. For a metric of scores, the class that its scores favour."""
        columns = self.labelled
        by_score = "prediction" not in columns.written or any(s.family.reads == "scores" for s in self.scorers)
        if by_score and len(columns.class_scores) == len(self.classes) > 2:
            scores = [as_numbers(columns.written[name]) for name in columns.class_scores.values()]
            return np.asarray(np.argmax(scores, axis=0))
        single = next((name for name in (*columns.class_scores.values(), "score") if name in columns.written), None)
        if by_score and single and len(self.classes) == 2:
            high = _ranks(as_numbers(columns.written[single])) >= len(columns) / 2
            # Whichever class the high scores go with today, they get the other one.
            second = columns.labels == self.classes[1]
            return np.where(np.mean(high == second) >= 0.5, high, ~high).astype(np.intp)
        if "prediction" not in columns.written:
            return np.full(len(columns), -1)
        # Predictions in other words than the labels mostly stand for the true label.
        said = columns.labels if columns.foreign else columns.predictions
        return np.asarray(pd.Index(self.classes).get_indexer(pd.Index(said)))

    def _range(self) -> tuple[float, float]:
        return self.labelled.targets.min(), self.labelled.targets.max()

    def _targets(self) -> Texts:
        """Whole numbers stay whole, since a script or a Parquet column may take no others."""
        (low, high), n = self._range(), len(self.rows)
        if not (self.labelled.targets % 1).any():
            whole = np.floor(self.random.uniform(low, high + 1, size=n)).clip(low, high)
            return np.array([f"{value:.0f}" for value in whole], dtype=object)
        decimals = 6 - int(np.floor(np.log10(high - low)))
        point = "," if has_decimal_commas(self.labelled.label) else "."
        drawn = self.random.uniform(low, high, size=n)
        return np.array([f"{value:.{max(decimals, 1)}f}".replace(".", point) for value in drawn], dtype=object)

    def _from_codes(self, codes: Codes) -> Texts:
        """Every class stays present: a script may count them, or number them."""
        sizes = np.bincount(codes, minlength=len(self.classes))
        lacking = list(np.flatnonzero(sizes == 0))
        for row in self.random.permutation(len(codes)) if lacking else ():
            if sizes[codes[row]] > 1:
                sizes[codes[row]] -= 1
                codes[row] = lacking.pop()
            if not lacking:
                break
        return self._placed(self.classes[codes])

    def _placed(self, drawn: Texts) -> Texts:
        labels = self.true.label.copy()
        labels[self.rows] = drawn
        return labels


def _ranks(numbers: Numbers) -> Codes:
    return np.argsort(np.argsort(numbers, kind="stable"))
