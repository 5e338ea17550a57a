"""One part of an attempt as the decision sees it: its runs, each made once, and the words of the verdict on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.errors import CheckFailed, CheckWarning, Inconclusive, Objection
from harness.recorder.graph import Site
from harness.recorder.snapshots import Snapshots
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring.columns import Columns
from harness.text import count, first

SEED_IT = "seed every source of randomness"
MOST_LINES = 8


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


@dataclass
class PartVerdict:
    split: str = "test"
    findings: list[Objection] = field(default_factory=list)
    followed: list[Key] = field(default_factory=list)  # the results that were seen to follow the labels
    doubts: list[Inconclusive] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    predictions_leak: bool = False  # the predictions were refused, and not only a value
    lines: Mapping[Site, str] | None = None  # if the inputs were refused: the lines that made them, and their columns

    @property
    def failed(self) -> bool:
        return any(isinstance(finding, CheckFailed) for finding in self.findings)

    def warn(self, message: str, *, help: str, where: str = "", note: str = "") -> None:
        """A warning leaves the question open, so the check is then inconclusive."""
        self.findings.append(CheckWarning(message, where=where, notes=[note] if note else [], help=help))
        self.doubts.append(Inconclusive(note or message, help=help))

    def refuse_value(self, key: Key, result: Result, seen: str) -> None:
        cause = "it may be typed in, cached, computed on another file, or right only because the labels leak"
        help = f"compute it on every run, from the model's predictions and the labels of the {self.split} split"
        message = f"{key} does not follow the {self.split} labels: {seen}"
        self.findings.append(CheckFailed(message, where=result.where, notes=[cause], help=help))

    def refuse_dependence(self, runs: int, p: float) -> None:
        self._refuse_predictions(
            f"the predictions depend on the {self.split} labels",
            f"in {runs} runs with the labels drawn at random, predictions fitted their own run's labels "
            f"better than other such labels (p = {p:.1g})",
            "the labels may be copied, among the features, trained on, or used to select a model or a threshold",
            help=f"fit and select on other rows, and read the {self.split} labels only to score",
        )

    def refuse_inputs(self, horizon: int, lines: Mapping[Site, str]) -> None:
        """Refuse a feature, and quote the lines that make it. `horizon` is 0 unless the rows may be a time series."""
        self.lines = lines
        # A name that its line does not spell could be a cell of the data.
        quotes = [
            site.quoted(f"`{name}` is made" if name and name in site.source else "it is made")
            for site, name in lines.items()
        ]
        self._refuse_predictions(
            f"a feature is made from {self.split} labels" + " that were not yet known" * bool(horizon),
            *first(quotes, MOST_LINES),
            "with those labels redrawn, the model was given other values; under the true labels it was not",
            help=f"make it only from labels that are at least {count(horizon, 'step')} older, as `shift` does"
            if horizon
            else "make it from the training rows' labels alone, after the split, or leave it out",
        )
        self.findings[-1].where = str(next(iter(lines), ""))

    def refuse_look_ahead(self, cut: int, horizon: int, repeats: int) -> None:
        self._refuse_predictions(
            f"the forecasts depend on {self.split} labels that were not yet known",
            f"with only the labels after the first {count(cut, 'time step')} redrawn, the forecasts for the first "
            f"{count(cut + horizon, 'step')} changed in each of {repeats + 1} runs; under the true labels they "
            f"repeated {repeats} times",
            "a scaler, a filter, an imputer or the model may be fitted on the whole series, or a window may be centred",
            help=f"forecast each row only from labels that are at least {count(horizon, 'step')} older",
        )

    def refuse_cross_validation(self, seen: str) -> None:
        self._refuse_predictions(
            "the predictions depend on the labels of the rows that they predict",
            f"with every label drawn at random, {seen}",
            "features, settings or encodings may be chosen on all the rows, or a model may predict its training rows",
            help="do every step that reads labels inside each fold, on that fold's training rows alone",
        )

    def _refuse_predictions(self, message: str, *notes: str, help: str) -> None:
        lasting = (
            f"an earlier attempt's predictions depended on the {self.split} labels, "
            "and a setting that was chosen on them may have been kept"
        )
        self.predictions_leak = True
        self.findings.append(CheckFailed(message, notes=notes, help=help, lasting=lasting))
