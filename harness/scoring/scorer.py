"""Which metric a name stands for. Finding one loads no numerical library; computing it does."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from harness.declaration.metric_names import folded as canonical
from harness.declaration.metric_table import AVERAGES
from harness.plugins.registry import ScorerPlugin
from harness.records.observation import within_rounding

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from harness.scoring.columns import Columns
    from harness.scoring.ways import Way


class Unscorable(Exception):
    """The metric cannot be computed on these rows. The message says what is lacking.

    A blind run shows the message to the agent, so labels are quoted only in `detail`.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = f"{message}: {detail}" if detail else message


class BadPredictions(Unscorable):
    """Nor could the command have computed it from them."""


@dataclass(frozen=True)
class Family:
    reads: Literal["classes", "scores", "numbers", "anything"]
    low: float = 0
    high: float = 1
    averaged: bool = False
    loss: bool = False  # lower is better


FAMILIES = {
    "accuracy": Family("classes"),
    "exact_match": Family("classes"),
    "balanced_accuracy": Family("classes"),
    "precision": Family("classes", averaged=True),
    "recall": Family("classes", averaged=True),
    "f1": Family("classes", averaged=True),
    "mcc": Family("classes", low=-1),
    "roc_auc": Family("scores", averaged=True),
    "average_precision": Family("scores", averaged=True),
    "log_loss": Family("scores", high=math.inf, loss=True),
    "mae": Family("numbers", high=math.inf, loss=True),
    "mse": Family("numbers", high=math.inf, loss=True),
    "rmse": Family("numbers", high=math.inf, loss=True),
    "r2": Family("numbers", low=-math.inf),
}
_PLUGIN = Family("anything", -math.inf, math.inf)


@dataclass(frozen=True)
class Scorer:
    """A metric. Its name may leave something open, such as the positive class: a variant has that settled.

    `scored` is a frame like `Attempt.scored`, or its `Columns`.
    """

    base: str
    average: str = ""
    positive: str | None = None
    plugin: ScorerPlugin | None = None
    scale: int = 1  # 100 for a script that prints a percentage without its sign
    way: Way | None = None

    @property
    def name(self) -> str:
        """As `scorer:` takes it."""
        if self.positive is not None:
            return f"{self.base}:{self.positive}"
        return f"{self.base}_{self.average}" if self.average else self.base

    @property
    def family(self) -> Family:
        return _PLUGIN if self.plugin else FAMILIES[self.base]

    @property
    def counts_matches(self) -> bool:
        return self.plugin is None and self.base in ("accuracy", "exact_match")

    @property
    def reads_scores(self) -> bool:
        if self.plugin:
            return "scores" in inspect.signature(self.plugin.function).parameters
        return self.family.reads == "scores"

    @property
    def proportion(self) -> bool:
        """Is it the share of the rows that are right?"""
        return self.counts_matches and self.scale == 1

    @property
    def percent_help(self) -> str:
        return f"print the fraction or a % sign; if the script must stay, declare `scorer: 100*{self.name}`"

    def variants(self, scored: pd.DataFrame | Columns) -> list[Scorer]:
        """Each way in which an honest script may compute it on these rows, the usual one first."""
        from harness.scoring.ways import ways

        return [self] if self.way else [replace(self, way=way) for way in ways(self, _columns(scored))]

    def score(self, scored: pd.DataFrame | Columns) -> float:
        """Raises Unscorable, also where the name leaves the value open."""
        from harness.scoring import compute

        columns = _columns(scored)
        return compute.exact(self._usual(columns), columns)

    def resampler(self, scored: pd.DataFrame | Columns) -> Callable[[NDArray[np.intp]], float]:
        """A quick function from row positions to the metric on those rows."""
        from harness.scoring import compute

        columns = _columns(scored)
        return compute.resampler(self._usual(columns), columns)

    def fitting(self, scored: pd.DataFrame | Columns, value: float, digits: int) -> Scorer | None:
        """The variant that best gives this value, as far as it and the predictions were written out."""
        from harness.scoring import compute

        columns = _columns(scored)
        misses = []
        for variant in self.variants(columns):
            if self.agree(exact := variant.score(columns), value, digits):
                return variant
            misses.append((abs(exact - value), variant))
        for _, variant in sorted(misses, key=lambda miss: miss[0]):
            low, high = compute.span(variant, columns)
            if self.agree(min(max(value, low), high), value, digits):
                return variant
        return None

    def agree(self, exact: float, written: float, digits: int) -> bool:
        """Allows for the rounding, for single precision, and for an epsilon that keeps a divisor from zero."""
        size = abs(exact) if self.family.loss else max(self.scale, abs(exact))
        noise = (2e-6 if self.counts_matches else 1e-5) * size
        return within_rounding(min(max(written, exact - noise), exact + noise), written, digits)

    def _usual(self, columns: Columns) -> Scorer:
        first = self.variants(columns)[0]
        if first.way and not first.way.usual and not self.way:
            raise Unscorable(f"`{self.name}` can mean several things on these rows; {first.way.settle}")
        return first


def find_scorer(name: str, plugins: Mapping[str, ScorerPlugin]) -> Scorer | None:
    """A plugin's name wins over a built-in one. `f1:spam` names the positive class, and `100*f1` a percentage."""
    if percent := re.fullmatch(r"100 *\* *(?!100)(.+)", name):
        found = find_scorer(percent[1], plugins)
        return found and replace(found, scale=100)
    folded = canonical(name)
    plugin = plugins.get(name) or next((p for title, p in plugins.items() if canonical(title) == folded), None)
    if plugin:
        return Scorer(plugin.name, plugin=plugin)
    metric, colon, positive = name.partition(":")
    base = canonical(metric)
    if colon:
        takes_one = base in FAMILIES and (FAMILIES[base].averaged or base == "log_loss")
        return Scorer(base, positive=positive.strip()) if takes_one and positive.strip() else None
    if base in FAMILIES:
        return Scorer(base)
    base, _, average = base.rpartition("_")
    return Scorer(base, average) if average in AVERAGES and base in FAMILIES and FAMILIES[base].averaged else None


def known_scorers(plugins: Mapping[str, ScorerPlugin] | None = None) -> list[str]:
    built_in = [
        Scorer(base, average).name
        for base, family in FAMILIES.items()
        for average in ("", *(AVERAGES if family.averaged else ()))
    ]
    return list(dict.fromkeys([*built_in, *(plugins or {})]))


def _columns(scored: pd.DataFrame | Columns) -> Columns:
    from harness.scoring.columns import Columns

    return scored if isinstance(scored, Columns) else Columns.of(scored)
