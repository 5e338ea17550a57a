"""What a recording shows: scores, the fits behind them, and the rows of both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import sqrt
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from harness.observers.recorder.origins import Table

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_SURE = 5  # standard errors by which twins must outnumber those of chance


@dataclass(frozen=True)
class Site:
    """A line of the script."""

    place: str  # `study.py:16`, or `study.ipynb:cell 3:2`
    source: str
    path: str = field(compare=False)  # the calls that led there

    def __str__(self) -> str:
        return self.place

    def quoted(self, what: str) -> str:
        """A note for a finding."""
        return f"{what} at {self.place}" + (f": {self.source}" if self.source else "")


@dataclass(frozen=True, eq=False)
class Vector:
    """Labels or predictions, with a column for each class if they are probabilities."""

    name: str
    key: str
    marks: list[str]
    values: NDArray[Any]  # numbers, or else text

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Step:
    """A transformer or resampler that rows have passed through."""

    kind: Literal["labels", "inputs", "resample"]  # what a transformer learned from
    name: str
    site: Site
    fit: Fit | None = None
    given: Rows | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    # The same number stands for the same row through every split and transform. Its high half counts the tables
    # that came from nowhere, its low half is the position in that table.
    ids: Ints
    digests: NDArray[np.uint64]
    synthetic: Mask
    steps: tuple[Step, ...] = ()
    linked: bool = True  # false for a table that is not known to come from any other

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: NDArray[Any]) -> Rows:
        return Rows(self.ids[positions], self.digests[positions], self.synthetic[positions], self.steps)

    def after(self, *steps: Step) -> Rows:
        return replace(self, steps=tuple(dict.fromkeys((*self.steps, *steps))))

    @staticmethod
    def joined(parts: list[Rows]) -> Rows:
        return Rows(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.digests for part in parts]),
            np.concatenate([part.synthetic for part in parts]),
        ).after(*(step for part in parts for step in part.steps))

    @cached_property
    def signature(self) -> tuple[int, int]:
        """The same for the same rows in any order."""
        mixed = self.ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return len(self), int(((mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)).sum())

    def among(self, other: Rows) -> Mask:
        """Which of these rows are also rows of `other`.

        Where the two tables have no recorded origin in common, only their cells can tell. Data with few distinct rows
        has twins everywhere, so those count only if there are far more of them than `other` has within itself.
        """
        same: Mask = np.isin(self.ids, other.ids)
        foreign = ~np.isin(self.ids >> 32, np.unique(other.ids >> 32))
        unknown = foreign if _one_origin(other) else ~same
        if not unknown.any():
            return same
        distinct, counts = np.unique(other.digests, return_counts=True)
        twins = unknown & np.isin(self.digests, distinct)
        chance = (len(other) - (counts == 1).sum() + 2) / (len(other) + 4)
        excess = (same | twins).sum() - chance * len(self)
        return same | twins if excess > _SURE * sqrt(len(self) * chance * (1 - chance)) + 1 else same


def positions_in(within: Ints, ids: Ints) -> Ints:
    """Where each id first stands, or -1."""
    order = np.argsort(within, kind="stable")
    at = order[np.searchsorted(within[order], ids).clip(max=len(within) - 1)]
    return np.where(within[at] == ids, at, -1)


def _one_origin(rows: Rows) -> bool:
    return bool(rows.ids.min() >> 32 == rows.ids.max() >> 32)


@dataclass(frozen=True, eq=False)
class Fit:
    name: str
    site: Site
    rows: Rows | None
    labels: Vector | None
    label_feature: dict[str, Any] | None = None  # its `column`, and its `name` if that is the label's


@dataclass(frozen=True)
class Side:
    """One side of a split."""

    site: Site
    series: str | None  # the same for the folds of one splitter


@dataclass(frozen=True, eq=False)
class Score:
    """One number that a call returned, or the mean or root of such numbers."""

    metric: str  # empty for a number that binds only under a name that the output gives it
    value: float
    n: int
    site: Site
    at: int  # when the call returned
    model: str = ""
    settings: str = ""
    statistic: bool = False  # of a test or a regression, which holds out no rows
    rows: Rows | None = None
    fit: Fit | None = None
    test_side: Side | None = None  # the split whose test side the rows are
    series: str | None = None  # the splitter that made the rows, on either side
    truth: Vector | None = None
    predicted: Vector | None = None
    unchanged: bool = True  # are the predictions as the model gave them?
    from_classes: bool = False  # or were they probabilities?
    positive: str | None = None
    plain: bool = False  # does the metric's name say how to get the value from `truth` and `predicted`?
    in_order: float | None = None  # if truth and prediction were swapped, the value with each in its place
    crossed: bool = False  # each row was predicted by a model fitted on the other folds of `fit.rows`
    fold: Ints | None = None  # of each row
    members: tuple[Score, ...] = ()  # if it is a mean
    candidates: int = 0  # of the search whose best score it is
    bootstrap: bool = False
    # All the script's tables that can be looked for in a file, each with the ids of its rows.
    tables: Sequence[tuple[Table, Ints]] = field(default=(), repr=False)

    @cached_property
    def fitted(self) -> int | None:
        """How many of the scored rows its model was fitted on. None if that is not known."""
        if self.crossed:
            return 0
        if self.members:
            counts = [member.fitted for member in self.members]
            return None if None in counts else min(self.n, sum(filter(None, counts)))
        if self.rows is None or self.fit is None or self.fit.rows is None:
            return None
        return int(self.rows.among(self.fit.rows).sum())

    @property
    def training(self) -> bool:
        """Is it a score on the model's own training rows? On a test side, that would be a leak and not this."""
        if self.members:
            return all(member.training for member in self.members)
        return self.fitted == self.n and not self.test_side
