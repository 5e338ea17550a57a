"""The probe's runs: each is made once, however many results look at it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.errors import Inconclusive
from harness.recorder.snapshots import Snapshots
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring.columns import Columns

Digests = NDArray[np.uint64]
Change = Literal["none", "values", "other"]  # "other": rows, or another model


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each array has an entry for every evaluated row, so that a fold is compared with its own fit."""

    scored: Digests  # of the row's cells, as its model was given them
    fitted: Digests  # of the cells that its model was fitted on
    model: Digests  # of which rows those were, and of the model's class and settings
    all_read: bool = True  # otherwise a step of the model may drop some columns

    def change_from(self, true: Inputs, rows: Codes) -> Change:
        if not np.array_equal(self.model[rows], true.model[rows]):
            return "other"
        same = (self.scored[rows] == true.scored[rows]) & (self.fitted[rows] == true.fitted[rows])
        return "none" if same.all() else "values"


@dataclass(frozen=True)
class PartRun:
    """What one run of the command gave for one part, such as one model or one subgroup."""

    results: Mapping[Key, Result]
    columns: Columns  # the labels that it was given and what it predicted, if anything, in the split's order
    order: pd.Index[str] | None = None  # the ids as it wrote them
    inputs: Inputs | None = None  # of a recorded script
    snapshots: Snapshots = field(default_factory=dict)  # up to its prediction, if its draw asked for them

    def sharing(self, true: PartRun) -> PartRun:
        """Return the same run, but with the true run's arrays wherever they are equal, which saves memory."""
        ours, theirs = self.columns, true.columns
        same = {
            name: cells for name, cells in theirs.written.items() if np.array_equal(cells, ours.written.get(name, ()))
        }
        # The rows are the same, so only their folds can differ.
        units = {name: cells if name == "fold" else theirs.units[name] for name, cells in ours.units.items()}
        order = true.order if self.order is not None and self.in_order_of(true) else self.order
        return replace(self, columns=Columns(ours.label, ours.written | same, units), order=order)

    def repeats(self, other: PartRun | Inconclusive) -> bool:
        """Are its values and its predictions those of the other run?"""
        if isinstance(other, Inconclusive):
            return False
        values = ((own.value, other.results[key].value) for key, own in self.results.items())
        return all(math.isclose(*pair) for pair in values) and self.columns.predicts_as(other.columns)

    def in_order_of(self, other: PartRun) -> bool:
        return self.order is None or other.order is None or self.order.equals(other.order)


Run = Mapping[Hashable, PartRun | Inconclusive]  # what it gave for each part, or why that part cannot be judged


@dataclass
class RunCache:
    make: Callable[[list[Draw]], Sequence[Run]]  # runs these draws at the same time
    most: int
    at_once: int = 1
    announce: Callable[[int, str], None] = lambda runs, why: None
    made: dict[Draw, Run] = field(default_factory=dict)

    def each(self, draws: Sequence[Draw], why: str = "") -> Iterator[Run]:
        """Yield the run of each draw. A caller that has found a fault stops early, and saves the later runs."""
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
    cache: RunCache
    key: Hashable  # of this part in each run
    pinned: bool = False  # the command did not make its predictions
    in_time: Callable[[], Draws | None] = lambda: None  # draws whose design has steps, if the rows may be a series
    label: str = ""  # the name of the column that is redrawn
    seen: dict[Draw, PartRun] = field(default_factory=dict)

    @property
    def makes_predictions(self) -> bool:
        return bool(self.true.columns.written) and not self.pinned

    def runs(self, draws: Sequence[Draw], why: str = "") -> Iterator[PartRun]:
        """Yield this part of each draw's run. `why` tells the person what any new runs are for."""
        new = self.cache.each([draw for draw in draws if draw not in self.seen], why)
        for draw in draws:
            if draw not in self.seen:
                run = next(new)[self.key]
                if isinstance(run, Inconclusive):
                    raise Inconclusive(f"with the labels redrawn, {run.reason}", help=run.help, declare=run.declare)
                self.seen[draw] = run
            yield self.seen[draw]

    def held(self, draw: Draw) -> Codes:
        """Return the positions, among this part's rows, of the predictions that must hold under this draw."""
        return np.flatnonzero(draw.held[self.rows])

    def change(self, draw: Draw, rows: Codes | None = None, why: str = "") -> Change:
        """Say how the model's inputs differ under this draw: for these rows, or else for those that must hold."""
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
        """Yield `holds` one run at a time, since the first that goes the other way settles it."""
        return (self.holds(draw) for draw in draws for _ in self.runs([draw], "to see what moves the predictions"))
