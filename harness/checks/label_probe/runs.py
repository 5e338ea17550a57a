"""The probe's runs: each is made once, however many results look at it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.errors import Inconclusive
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring.columns import Columns, TextArray

T = TypeVar("T")


@dataclass(frozen=True)
class PartRun:
    """What one run of the command gave for one part, such as one model or one subgroup."""

    results: Mapping[Key, Result]
    columns: Columns  # the labels that it was given and what it predicted, if anything, in the split's order
    order: "pd.Index[str] | None" = None  # the ids as it wrote them

    def sharing(self, true: "PartRun") -> "PartRun":
        """The same run, but with the true run's arrays wherever they are equal, which saves memory."""
        ours, theirs = self.columns, true.columns
        written = {name: _same_or_own(cells, theirs.written.get(name)) for name, cells in ours.written.items()}
        # The rows are the same, so only their folds can differ.
        units = {name: cells if name == "fold" else theirs.units[name] for name, cells in ours.units.items()}
        order = true.order if self.order is not None and self.in_order_of(true) else self.order
        return PartRun(self.results, Columns(ours.label, written, units), order)

    def repeats(self, other: "PartRun | Inconclusive") -> bool:
        """Are its values and its predictions those of the other run?"""
        if isinstance(other, Inconclusive):
            return False
        values = ((own.value, other.results[key].value) for key, own in self.results.items())
        return all(math.isclose(*pair) for pair in values) and self.columns.predicts_as(other.columns)

    def in_order_of(self, other: "PartRun") -> bool:
        return self.order is None or other.order is None or self.order.equals(other.order)


@dataclass
class RunCache(Generic[T]):
    make: Callable[[list[Draw]], Sequence[T]]  # runs these draws at the same time
    most: int
    at_once: int = 1
    made: dict[Draw, T] = field(default_factory=dict)

    def each(self, draws: Sequence[Draw]) -> Iterator[T]:
        """The run of each draw. A caller that stops early saves the later runs."""
        for draw in draws:
            if draw not in self.made:
                room = min(self.at_once, self.most - len(self.made))
                batch = [wanted for wanted in draws if wanted not in self.made][:room]
                if not batch:
                    raise Inconclusive(f"it had not decided after the {self.most} runs that it may make")
                self.made.update(zip(batch, self.make(batch), strict=True))
            yield self.made[draw]


@dataclass
class ProbedPart:
    """The results that rest on the same predictions, and the runs that the probe has seen of them."""

    true: PartRun
    draws: Draws
    rows: Codes  # the positions of its rows in a draw
    evaluate: Callable[[Sequence[Draw]], Iterator[PartRun]]  # raises Inconclusive if there is no run to judge
    pinned: bool = False  # the command did not make its predictions
    seen: dict[Draw, PartRun] = field(default_factory=dict)

    @property
    def makes_predictions(self) -> bool:
        return bool(self.true.columns.written) and not self.pinned

    def runs(self, draws: Sequence[Draw]) -> Iterator[PartRun]:
        new = self.evaluate([draw for draw in draws if draw not in self.seen])
        for draw in draws:
            if draw not in self.seen:
                self.seen[draw] = next(new)
            yield self.seen[draw]

    def held(self, draw: Draw) -> Codes:
        """The positions, among this part's rows, of the predictions that must hold under this draw."""
        return np.flatnonzero(draw.held[self.rows])

    def holds(self, draw: Draw) -> bool:
        """Did the predictions that must hold under this draw hold, in the run that was seen?"""
        before, after = self.true.columns, self.seen[draw].columns
        # Comparing the text first saves copying the rows and reading every number.
        if all(np.array_equal(cells, after.written.get(name, ())) for name, cells in before.written.items()):
            return True
        rows = self.held(draw)
        return after.take(rows).predicts_as(before.take(rows))

    def holding(self, draws: Sequence[Draw]) -> Iterator[bool]:
        return (self.holds(draw) for draw, _ in zip(draws, self.runs(draws), strict=True))


def _same_or_own(own: TextArray, other: TextArray | None) -> TextArray:
    return other if other is not None and np.array_equal(own, other) else own
