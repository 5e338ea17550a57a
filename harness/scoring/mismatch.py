"""A reported value that no variant of its metric gives, and the search for what does give it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.errors import HarnessError
from harness.scoring.columns import Columns
from harness.scoring.errors import Unscorable
from harness.scoring.scorer import Scorer

_MOST_ROWS = 50_000  # beyond this, the slow explanations take longer than they are worth

Candidates = Iterable[tuple[float, object]]  # values, each with what fills the `{}` in its explanation


@dataclass(frozen=True)
class Explanation:
    text: str
    help: str
    candidates: Callable[[Mismatch], Candidates]
    declare: str = ""
    slow: bool = False
    warns: bool = False  # of a definition: it may flatter a model, or it has so many values that one fits by chance


@dataclass(frozen=True)
class Mismatch:
    scorer: Scorer
    columns: Columns
    value: float
    digits: int
    in_file_order: Columns  # the predictions as they came, beside the labels in the split's order
    known: Set[str]  # the labels of every split

    def values(self, columns: Columns, scorer: Scorer | None = None, detail: str = "") -> Candidates:
        """The value of each variant on these columns. In `detail`, `{variant}` stands for the variant's wording."""
        with suppress(Unscorable, HarnessError):  # a plugin was not written for swapped columns
            for each in (scorer or self.scorer).variants(columns):
                yield each.score(columns), detail.replace("{variant}", getattr(each.variant, "wording", "")).strip()

    def ranked(self, base: str = "", **choices: Any) -> Candidates:
        """The values of a ranking metric, or only of this one, with these choices in each of its conventions."""
        for scorer in self.scorer.variants(self.columns) if base in ("", self.scorer.base) else ():
            if (variant := scorer.variant) and variant.ranking:
                variant = replace(variant, ranking=replace(variant.ranking, **choices))
                yield from self.values(self.columns, replace(scorer, variant=variant))

    def agrees(self, value: float) -> bool:
        return math.isfinite(value) and self.scorer.agree(value, self.value, self.digits)

    @property
    def usual(self) -> Scorer:
        return self.scorer.variants(self.columns)[0]

    @property
    def exact(self) -> float:
        return self.usual.score(self.columns)

    def explain(self, explanations: Iterable[Explanation]) -> Explanation | None:
        """The first of these that reproduces the reported value, with its words filled in."""
        for row in explanations:
            with suppress(Unscorable), np.errstate(all="ignore"):  # what cannot be computed explains nothing
                for value, detail in () if row.slow and len(self.columns) > _MOST_ROWS else row.candidates(self):
                    if self.agrees(value):
                        declare = row.declare.format(detail, name=self.scorer.name)
                        return replace(row, text=row.text.format(detail), declare=declare)
        return None
