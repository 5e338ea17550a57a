"""NDCG, MAP and MRR: the rows of each group are ranked by their scores, and the groups' values are averaged.

The tests hold them equal to scikit-learn's wherever it has them.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import NO_SCORES, Unscorable
from harness.scoring.columns import Columns, Numbers, Positions, as_numbers, conventional_positive

_SHUFFLES = 30


@dataclass(frozen=True)
class Convention:
    """The choices in which libraries differ. `_WORDING` has those that are tried unasked."""

    cutoff: int | None = None
    ties: str = "shared"
    gain: str = "linear"
    relevant: str = "any"
    divisor: str = "relevant"
    empty: str = "zero"

    @property
    def wording(self) -> str:
        return ", ".join(filter(None, (_WORDING.get(choice) for choice in vars(self).values())))


_WORDING: dict[Any, str] = {
    "by id": "with ties in descending order of id",
    "first": "with ties in the split's order",
    "last": "with ties in the reverse of the split's order",
    "worst": "with ties broken against relevance",
    "exponential": "with a gain of 2^label - 1",
    "two": "with labels from 2 as relevant",
    "cutoff": "divided by no more than the cut-off",
    "found": "divided by the relevant rows that were ranked",
    "left out": "without the groups that have no relevant row",
    "one": "with 1 for a group that has no relevant row",
}


@dataclass(frozen=True)
class Ranking:
    base: str
    groups: Positions
    grades: Numbers
    scores: Numbers  # minus infinity for a row that was not retrieved
    ids: Positions  # each id's place among the sorted ids

    @classmethod
    def of(cls, base: str, columns: Columns) -> Ranking:
        if "group" not in columns.units:
            raise Unscorable("a ranking metric needs `data.group`, such as the query")
        cells = columns.written.get("score", columns.written.get("prediction"))
        scores = None if cells is None else as_numbers(np.where(cells == "", "-inf", cells))
        if scores is None or np.isnan(scores).any():
            raise Unscorable(NO_SCORES if "score" not in columns.written else "a `score` is not a number")
        positive = conventional_positive(columns.classes)
        grades = (columns.labels == positive) * 1.0 if positive else columns.targets.clip(0)
        ids = pd.factorize(columns.units.get("id", np.arange(len(columns))), sort=True)[0]
        return cls(base, pd.factorize(columns.units["group"])[0], grades, scores, ids)

    def take(self, rows: Positions, groups: Positions) -> Ranking:
        return Ranking(self.base, groups, self.grades[rows], self.scores[rows], self.ids[rows])

    @property
    def tied(self) -> bool:
        """Do rows with different labels have the same score in one group?"""
        rows = pd.DataFrame({"group": self.groups, "score": self.scores, "grade": self.grades}).drop_duplicates()
        return bool(rows[np.isfinite(rows["score"])].duplicated(["group", "score"]).any())

    def conventions(self, cutoff: int | None) -> list[Convention]:
        """Return those that can make a difference on these rows, the usual one first."""
        ndcg, graded, tied = self.base == "ndcg", self.grades.max() > 1, self.tied
        empty = not np.bincount(self.groups, self.grades).all()
        cut_short = self.base == "map" and (cutoff or np.isinf(self.scores).any())
        choices = itertools.product(
            ["shared"] * (self.base != "mrr" or not tied) + ["by id", "first", "last", "worst"] * tied,
            ["linear"] + ["exponential"] * bool(ndcg and graded),
            ["any"] + ["two"] * bool(graded and not ndcg),
            ["relevant"] + ["cutoff", "found"] * bool(cut_short),
            ["zero"] + ["left out"] * empty + ["one"] * (empty and ndcg),
        )
        # A table that lists relevant rows first, or numbers them last, must not make its order a fair one.
        unfair = {
            ties
            for ties in ("by id", "first", "last")
            if tied and self.value(Convention(cutoff, ties)) > self.chance_of_ties(Convention(cutoff))[1] + 1e-9
        }
        return [Convention(cutoff, *chosen) for chosen in choices if chosen[0] not in unfair]

    def chance_of_ties(self, convention: Convention) -> tuple[float, float]:
        """Return the lowest and highest value that an order of the ties can give, if it owes nothing to the labels."""
        random, by_id = np.random.default_rng(0), replace(convention, ties="by id")
        values = [replace(self, ids=random.permutation(len(self.ids))).value(by_id) for _ in range(_SHUFFLES)]
        return usual_range(values)

    def value(self, convention: Convention) -> float:
        places = np.arange(len(self.groups))
        among_ties: dict[str, Any] = {"by id": -self.ids, "last": -places, "worst": self.grades, "best": -self.grades}
        order = np.lexsort((among_ties.get(convention.ties, places), -self.scores, self.groups))
        groups, grades, scores = self.groups[order], self.grades[order], self.scores[order]
        starts = np.searchsorted(groups, groups)
        ranks = places - starts + 1
        within = ranks <= (convention.cutoff or math.inf)
        counted = within & (scores > -math.inf)
        apart = (ranks[1:] == 1) | (scores[1:] != scores[:-1]) | (convention.ties != "shared")
        ties = np.append(0, np.cumsum(apart))  # the rows that share a place have one number
        if self.base == "ndcg":
            gains = 2**grades - 1 if convention.gain == "exponential" else grades
            discounts = within / np.log2(ranks + 1)
            shared = (np.bincount(ties, gains) / np.bincount(ties))[ties]
            earned, possible = shared * discounts * counted, gains[np.lexsort((-gains, groups))] * discounts
        else:
            possible = grades >= 2 if convention.relevant == "two" else grades > 0
            found: Positions = np.cumsum(possible) - (np.cumsum(possible) - possible)[starts]
            precision = (found / ranks)[np.searchsorted(ties, ties, side="right") - 1]
            if self.base == "mrr":
                possible, precision = possible & (found == 1), 1 / ranks
            earned = possible * counted * precision
        divisors = np.bincount(groups, possible)
        answerable = divisors > 0
        if convention.divisor == "found":
            divisors = np.bincount(groups, possible * counted)
        elif convention.divisor == "cutoff":
            divisors = divisors.clip(max=convention.cutoff or math.inf)
        values = np.bincount(groups, earned) / np.where(divisors, divisors, 1)
        if convention.empty == "left out":
            return float(values[answerable].mean()) if answerable.any() else math.nan
        return float(np.where(answerable, values, convention.empty == "one").mean())


def usual_range(values: list[float]) -> tuple[float, float]:
    """Return the range in which one more such random value would nearly always lie."""
    mean, reach = float(np.mean(values)), 4 * float(np.std(values))
    return min(mean - reach, *values), max(mean + reach, *values)
