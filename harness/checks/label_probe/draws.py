"""New labels for the evaluated rows, of the same kind as the true ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from harness.data.tables import has_decimal_commas
from harness.scoring import Scorer
from harness.scoring.columns import Columns, Numbers, TextArray, as_numbers

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

MOST_CLASSES = 20  # numeric labels with more values than this are targets, unless a metric treats them as classes
SEED = 20_260_417  # any number but the usual ones, with which a script might draw the same labels


@dataclass(frozen=True, eq=False)
class Design:
    """`steps`, `folds` and `queries` have an entry for every evaluated row. The default is a plain held-out split."""

    steps: Codes | None = None  # in a forecast, the rank of the row's time; -1 for a row without one
    horizon: int = 1
    folds: TextArray | None = None  # in cross-validation, the fold in which the row was predicted
    every_row: bool = False  # no row was kept back for training, so the model may learn from the redrawn labels
    queries: TextArray | None = None  # for a metric of rankings, the group within which the row is ranked
    subgroups: Sequence[Codes] = ()  # the positions of the rows behind each result, where those are not all
    untouched: Sequence[int] = ()  # the positions of rows that may as well be training rows, and so keep their labels

    def cuts(self) -> list[int]:
        """Return the steps from which a forecast's labels are redrawn: the middle one, the second, and a late one."""
        size = 0 if self.steps is None else int(self.steps.max()) + 1
        return [cut for cut in dict.fromkeys([size // 2, 1, 3 * size // 4]) if 0 < cut < size]


@dataclass(frozen=True, eq=False)
class Draw:
    """The labels for one run of the command."""

    labels: TextArray
    held: Mask  # the rows whose predictions an honest evaluation keeps
    watched: Codes | None = None  # the run takes snapshots after each line: of these rows or, if it is empty, of all


@dataclass
class Draws:
    """Draws new labels. A row without a label never gets one.

    Asked twice for the same draw, it returns the same object, so several results can share one run.
    """

    true: Columns
    scorers: Sequence[Scorer]
    design: Design = field(default_factory=Design)
    only_seen: bool = False  # draw no number that is not some row's label, since another column spells each of them
    seed: int = SEED

    def __post_init__(self) -> None:
        self.redrawn: Mask = (self.true.labels != "") & ~np.isin(np.arange(len(self.true)), self.design.untouched)
        self.labelled = self.true if self.redrawn.all() else self.true.take(np.flatnonzero(self.redrawn))
        self.classes = np.array(self.labelled.classes, dtype=object)
        reads = {scorer.family.reads for scorer in self.scorers}
        self.numeric = (
            bool(np.isfinite(as_numbers(self.classes)).all())
            and not reads & {"classes", "scores"}
            and ("numbers" in reads or len(self.classes) > MOST_CLASSES)
        )
        self._all = np.ones(len(self.true), dtype=bool)
        self.unchanged = Draw(self.true.label, self._all)
        self._made: dict[str, Draw] = {}
        self._repeats: dict[Draw, list[Draw]] = {}

    def uniform(self, number: int) -> Draw:
        """Draw every label anew, independently of the predictions and of every other draw."""
        return self._draw(f"uniform {number}", self._all, self._uniform)

    def contrary(self) -> Draw:
        """Draw labels as far from the predictions as can be, so that whatever the labels chose is chosen anew."""
        return self._draw("contrary", self._all, self._contrary)

    def repeats(self, draw: Draw, times: int) -> list[Draw]:
        """Return the same labels for further runs, which show what moves from run to run anyway."""
        made = self._repeats.setdefault(draw, [])
        made += [replace(draw) for _ in range(times - len(made))]
        return made[:times]

    def one_of(self, draw: Draw, row: int) -> Draw:
        """Give one row its label from this draw, and leave the others true."""
        only = np.arange(len(self.true)) == row
        return self._draw(f"row {row} of {id(draw)}", only, lambda rows, _: draw.labels[rows], held=only)

    def followed(self, draw: Draw, watched: Codes) -> Draw:
        """Return the same labels for a run that takes snapshots."""
        return self._made.setdefault(f"followed {id(draw)} {watched.tobytes()!r}", replace(draw, watched=watched))

    def within_fold(self, fold: str, number: int) -> Draw:
        """Shuffle one fold's labels among its rows."""
        rows = np.asarray(self.design.folds == fold)
        return self._draw(f"fold {fold} {number}", rows, self._shuffled, held=rows)

    def from_cut(self, cut: int) -> Draw:
        """Draw other labels from this step on. Predictions must hold up to it, and for the horizon from it."""
        steps = self.design.steps
        assert steps is not None
        return self._draw(f"cut {cut}", steps >= cut, self._other, (steps >= 0) & (steps < cut + self.design.horizon))

    def later_half(self, number: int) -> Draw:
        """Draw new labels for the later half of each subgroup's rows only."""
        half = ~self._all
        for rows in self.design.subgroups or [np.arange(len(half))]:
            half[rows[len(rows) // 2 :]] = True
        return self._draw(f"half {number}", half, self._uniform)

    def mixed_folds(self) -> list[str]:
        """Return the folds that hold more than one label, which are those that a shuffle can change."""
        if self.design.folds is None:
            return []
        distinct = pd.Series(self.labelled.labels).groupby(self.design.folds[self.redrawn], sort=False).nunique()
        return [str(fold) for fold in distinct.index[distinct > 1] if fold]

    def typical(self, rows: Codes) -> Columns:
        """Return labels for these rows, spread as those of a uniform draw are on average."""
        rows = rows[self.redrawn[rows]]
        if self.numeric and not self.only_seen:
            return Columns(np.linspace(*self._range(), len(rows)).astype(str).astype(object))
        return self.true.take(rows) if self.labelled.free_text else Columns(np.resize(self.classes, len(rows)))

    def _draw(
        self, name: str, rows: Mask, make: Callable[[Codes, Generator], TextArray], held: Mask | None = None
    ) -> Draw:
        if name not in self._made:
            chosen, labels = np.flatnonzero(rows & self.redrawn), self.true.label.copy()
            labels[chosen] = make(chosen, np.random.default_rng([self.seed, crc32(name.encode())]))
            self._made[name] = Draw(labels, self._all if held is None else held)
        return self._made[name]

    def _uniform(self, rows: Codes, random: Generator) -> TextArray:
        if self.numeric and self.design.queries is None:
            return self._targets(len(rows), random)
        if self.labelled.free_text or self.design.queries is not None:
            return self._shuffled(rows, random)
        return self._with_every_class(rows, random.integers(len(self.classes), size=len(rows)), random)

    def _shuffled(self, rows: Codes, random: Generator) -> TextArray:
        """A query keeps its own labels: scripts differ on what a query with nothing relevant scores."""
        queries = np.zeros(len(rows)) if self.design.queries is None else pd.factorize(self.design.queries[rows])[0]
        shuffled: TextArray = self.true.label[rows][np.lexsort((random.random(len(rows)), queries))]
        return shuffled[_ranks(queries)]

    def _other(self, rows: Codes, random: Generator) -> TextArray:
        """Draw a class that is not the true one, since a forecast may rest on the label of a single row."""
        if not self._has_classes():
            return self._uniform(rows, random)
        return self._with_every_class(rows, self._other_codes(self._codes(self.true.labels[rows]), random), random)

    def _contrary(self, rows: Codes, random: Generator) -> TextArray:
        written = self.labelled.written
        if written and self.numeric and self.design.queries is None:
            targets = self._targets(len(rows), random)
            guesses = as_numbers(written[self.labelled.main])
            return targets[np.argsort(-as_numbers(targets))][_ranks(guesses)]
        if not written or not self._has_classes():
            return self._uniform(rows, random)
        predicted = self._predicted()
        codes = self._other_codes(predicted, random)
        if len(rows) >= 4 * len(self.classes):  # with not one row right, a hand-written F1 divides by zero
            found, first = np.unique(predicted, return_index=True)
            codes[first[found >= 0]] = found[found >= 0]
        return self._with_every_class(rows, codes, random)

    def _has_classes(self) -> bool:
        """Can each row be given any class, whatever the other rows get?"""
        return not (self.numeric or self.labelled.free_text) and self.design.queries is None

    def _codes(self, labels: Iterable[str]) -> Codes:
        return np.asarray(pd.Index(self.classes).get_indexer(pd.Index(labels)))

    def _other_codes(self, codes: Codes, random: Generator) -> Codes:
        k, n = len(self.classes), len(codes)
        return np.where(codes < 0, random.integers(k, size=n), (codes + random.integers(1, k, size=n)) % k)

    def _predicted(self) -> Codes:
        """Return each row's predicted class, or -1. For a metric of scores, that is the class that they favour."""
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
        return self._codes(columns.labels if columns.foreign else columns.predictions)

    def _range(self) -> tuple[float, float]:
        return self.labelled.targets.min(), self.labelled.targets.max()

    def _targets(self, size: int, random: Generator) -> TextArray:
        """Whole numbers stay whole, since a script or a Parquet column may take no others."""
        if self.only_seen:
            return random.choice(self.classes, size)
        low, high = self._range()
        if not (self.labelled.targets % 1).any():
            whole = np.floor(random.uniform(low, high + 1, size=size)).clip(low, high)
            return np.array([f"{value:.0f}" for value in whole], dtype=object)
        decimals = 6 - int(np.floor(np.log10(high - low)))
        point = "," if has_decimal_commas(self.labelled.label) else "."
        drawn = random.uniform(low, high, size=size)
        return np.array([f"{value:.{max(decimals, 1)}f}".replace(".", point) for value in drawn], dtype=object)

    def _with_every_class(self, rows: Codes, codes: Codes, random: Generator) -> TextArray:
        """Return the classes with these codes, altered so that none is lost: a script may count or number them."""
        kept = self._codes(np.delete(self.true.labels, rows))
        sizes = np.bincount(np.concatenate([codes, kept[kept >= 0]]), minlength=len(self.classes))
        lacking = list(np.flatnonzero(sizes == 0))
        for row in random.permutation(len(codes)) if lacking else ():
            if sizes[codes[row]] > 1:
                sizes[codes[row]] -= 1
                codes[row] = lacking.pop()
            if not lacking:
                break
        return self.classes[codes]


def _ranks(numbers: Numbers | Codes) -> Codes:
    return np.argsort(np.argsort(numbers, kind="stable"))
