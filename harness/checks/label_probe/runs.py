"""The probe's runs: each is made once, however many results look at it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.checks.label_probe.inputs import Change, Inputs
from harness.errors import Inconclusive
from harness.recorder.snapshots import Snapshots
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
    inputs: Inputs | None = None  # of a recorded script
    snapshots: Snapshots = field(default_factory=dict)  # up to its prediction, if its draw asked for them

    def sharing(self, true: "PartRun") -> "PartRun":
        """The same run, but with the true run's arrays wherever they are equal, which saves memory."""
        ours, theirs = self.columns, true.columns
        written = {name: _same_or_own(cells, theirs.written.get(name)) for name, cells in ours.written.items()}
        # The rows are the same, so only their folds can differ.
        units = {name: cells if name == "fold" else theirs.units[name] for name, cells in ours.units.items()}
        order = true.order if self.order is not None and self.in_order_of(true) else self.order
        return replace(self, columns=Columns(ours.label, written, units), order=order)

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
    announce: Callable[[int, str], None] = lambda runs, why: None
    made: dict[Draw, T] = field(default_factory=dict)

    def each(self, draws: Sequence[Draw], why: str = "") -> Iterator[T]:
        """The run of each draw. A caller that has found a fault stops early, and saves the later runs."""
        self.announce(min(len(set(draws) - self.made.keys()), self.most - len(self.made)), why)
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
    evaluate: Callable[[Sequence[Draw], str], Iterator[PartRun]]  # raises Inconclusive if there is no run to judge
    pinned: bool = False  # the command did not make its predictions
    in_time: Callable[[], Draws | None] = lambda: None  # draws whose design has steps, if the rows may be a series
    seen: dict[Draw, PartRun] = field(default_factory=dict)

    @property
    def makes_predictions(self) -> bool:
        return bool(self.true.columns.written) and not self.pinned

    def runs(self, draws: Sequence[Draw], why: str = "") -> Iterator[PartRun]:
        """`why` tells the person what any new runs are for."""
        new = self.evaluate([draw for draw in draws if draw not in self.seen], why)
        for draw in draws:
            if draw not in self.seen:
                self.seen[draw] = next(new)
            yield self.seen[draw]

    def held(self, draw: Draw) -> Codes:
        """The positions, among this part's rows, of the predictions that must hold under this draw."""
        return np.flatnonzero(draw.held[self.rows])

    def change(self, draw: Draw, rows: Codes | None = None, why: str = "") -> Change:
        """How the model's inputs differ under this draw: for these rows, or else for those that must hold."""
        (run,) = self.runs([draw], why)
        if run.inputs is None or self.true.inputs is None:
            return "other"
        return run.inputs.change_from(self.true.inputs, self.held(draw) if rows is None else rows)

    def holds(self, draw: Draw, rows: Codes | None = None) -> bool:
        """Did the predictions hold in the run that was seen: of these rows, or else of those that must?"""
        before, after = self.true.columns, self.seen[draw].columns
        # Comparing the text first saves copying the rows and reading every number.
        if all(np.array_equal(cells, after.written.get(name, ())) for name, cells in before.written.items()):
            return True
        rows = self.held(draw) if rows is None else rows
        return after.take(rows).predicts_as(before.take(rows))

    def holding(self, draws: Sequence[Draw]) -> Iterator[bool]:
        """One run at a time, since the first that goes the other way settles it."""
        return (self.holds(draw) for draw in draws for _ in self.runs([draw], "to see what moves the predictions"))


def _same_or_own(own: TextArray, other: TextArray | None) -> TextArray:
    return other if other is not None and np.array_equal(own, other) else own
