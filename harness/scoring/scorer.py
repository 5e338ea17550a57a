"""The scorer that a name stands for. Finding one loads no numerical library; computing it does."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from harness.claims.values import SINGLE_PRECISION, within_rounding
from harness.declaration.metric_names import MetricName, folded, parse
from harness.declaration.metric_table import AVERAGES, FAMILIES, Family
from harness.errors import Unscorable

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

    from harness.declaration.experiment import Experiment
    from harness.plugins.marks import ScorerPlugin
    from harness.scoring.columns import Columns, Positions
    from harness.scoring.variants import Variant


NOISE = 1e-5  # the share by which two honest computations of a metric may differ
_PLUGIN = Family("anything", low=-math.inf, high=math.inf)


@dataclass(frozen=True)
class Scorer:
    """A way to compute a metric. Its name may leave choices open, such as the positive class: `variant` makes them.

    `scored` is a frame like `Attempt.scored`, or its `Columns`.
    """

    base: str
    average: str = ""
    positive: str | None = None
    cutoff: int | None = None
    plugin: ScorerPlugin | None = None
    scale: int = 1  # 100 for a percentage that is printed without its sign
    tentative: bool = False  # only a loose name says that this is the metric, so it may be another quantity
    variant: Variant | None = None

    @property
    def name(self) -> str:
        """The name as `scorer:` takes it."""
        name = MetricName(self.base, self.average, self.cutoff)
        return str(name) if self.positive is None else f"{name}:{self.positive}"

    @property
    def family(self) -> Family:
        return _PLUGIN if self.plugin else FAMILIES[self.base]

    @property
    def counts_matches(self) -> bool:
        return self.plugin is None and self.base in ("accuracy", "exact_match")

    @property
    def reads_labels(self) -> bool:
        return self.plugin is None or "labels" in self.plugin.inputs

    @property
    def reads_scores(self) -> bool:
        return "scores" in self.plugin.inputs if self.plugin else self.family.reads in ("scores", "rankings")

    @property
    def reads_groups(self) -> bool:
        return "groups" in self.plugin.inputs if self.plugin else self.family.reads == "rankings"

    def scaled_for(self, value: float) -> Scorer:
        """Return this scorer as a percentage, if that is usual for it and the value is too large for a fraction."""
        return replace(self, scale=100) if self.family.loose and abs(value) > min(self.family.high, 2) else self

    def variants(self, scored: pd.DataFrame | Columns) -> list[Scorer]:
        """Return each way in which an honest script may compute it on these rows, the usual one first."""
        from harness.scoring.variants import Variant, variants, with_means

        if self.variant:
            return [self]
        name, columns = MetricName(self.base, self.average, self.cutoff), _columns(scored)
        pooled = [Variant()] if self.plugin else variants(name, self.positive, columns)
        found = with_means(pooled, columns, ["fold"] if self.reads_groups else ["fold", "group"], self.base == "rmse")
        scales = dict.fromkeys([self.scale, 100] if self.family.loose else [self.scale])
        return [replace(self, variant=variant, scale=scale) for scale in scales for variant in found]

    def score(self, scored: pd.DataFrame | Columns) -> float:
        """Return the metric's value. Raises Unscorable, also where the name leaves the value open."""
        import numpy as np

        from harness.scoring import compute

        columns = _columns(scored)
        if self.plugin and not (self.variant and self.variant.mean_over):
            return self._scaled(compute.plugin_value(self.plugin, columns))
        with np.errstate(all="ignore"):
            return self.resampler(columns)(np.arange(len(columns)))

    def resampler(self, scored: pd.DataFrame | Columns) -> Callable[[Positions], float]:
        """Return a quick function from row positions to the metric on those rows."""
        from harness.scoring import compute

        columns = _columns(scored)
        if self.plugin:
            value = compute.plugin_resampler(self.plugin, columns)
        else:
            value = compute.resampler(self.base, self._usual(columns), columns)
        if self.variant:
            value = compute.mean_of_parts(value, self.variant, columns)
        return lambda rows: self._scaled(value(rows))

    def fitting(self, scored: pd.DataFrame | Columns, value: float, digits: int) -> Scorer | None:
        """Return the variant that gives this value, or else the nearest that did before any rounding."""
        columns = _columns(scored)
        misses: list[tuple[float, Scorer]] = []
        for scorer in self.variants(columns):
            try:
                exact = scorer.score(columns)
            except Unscorable:
                if misses:  # a mean over folds is undefined where one fold lacks a class, but the first variant is not
                    continue
                raise
            if scorer.agree(exact, value, digits):
                return scorer
            misses.append((abs(exact - value), scorer))
        for _, scorer in sorted(misses, key=lambda miss: miss[0]):
            low, high = scorer._before_rounding(columns)
            if low < high and scorer.agree(min(max(value, low), high), value, digits):
                return scorer
        return None

    def agree(self, exact: float, written: float, digits: int) -> bool:
        """Do these agree, but for rounding, single precision, and an epsilon that keeps a divisor from zero?"""
        size = abs(exact) if self.family.loss else max(self.scale, abs(exact))
        return within_rounding(exact, written, digits, (SINGLE_PRECISION if self.counts_matches else NOISE) * size)

    def _before_rounding(self, columns: Columns) -> tuple[float, float]:
        from harness.scoring import compute

        if self.plugin or self.base in ("pearson", "spearman"):
            return compute.nudged_span(self.score, columns)
        low, high = compute.span(self.base, self._usual(columns), columns)
        return low * self.scale, high * self.scale

    def _usual(self, columns: Columns) -> Variant:
        first = self.variants(columns)[0].variant
        assert first
        if not (first.usual or self.variant):
            raise Unscorable(f"`{self.name}` can mean several things on these rows; {first.advice}")
        return first

    def _scaled(self, value: float) -> float:
        if not math.isfinite(value):
            raise Unscorable(f"{self.name} is not defined on these rows")
        return value * self.scale


def scorer_for(experiment: Experiment, metric: str, plugins: Mapping[str, ScorerPlugin]) -> Scorer | None:
    """Return how a declared metric is computed from predictions, if that is known."""
    declared = experiment.metrics[metric].scorer
    scorer = find_scorer(declared or metric, plugins)
    if scorer is None or declared or scorer.plugin:
        return scorer
    if experiment.samples and not experiment.blind:  # the metric is a mean of the samples
        return None
    if scorer.reads_groups and not (experiment.data and experiment.data.group):  # detection's mAP is spelled alike
        return None
    return replace(scorer, tentative=scorer.family.loose)


def find_scorer(name: str, plugins: Mapping[str, ScorerPlugin]) -> Scorer | None:
    """A plugin's name wins over a built-in one. `f1:spam` names the positive class, and `100*f1` a percentage."""
    percent = re.fullmatch(r"100 *\* *(?!100)(.+)", name)
    if percent:
        found = find_scorer(percent[1], plugins)
        return found and replace(found, scale=100)
    plugin = plugins.get(name) or next((each for title, each in plugins.items() if folded(title) == folded(name)), None)
    if plugin:
        return Scorer(plugin.name, plugin=plugin)
    metric, colon, positive = (part.strip() for part in name.partition(":"))
    parsed = parse(metric)
    if parsed is None or not FAMILIES[parsed.base].reads:
        return None
    if not colon:
        return Scorer(parsed.base, parsed.average, cutoff=parsed.cutoff)
    takes_a_class = FAMILIES[parsed.base].averaged or parsed.base in ("log_loss", "brier")
    return Scorer(parsed.base, positive=positive) if takes_a_class and positive and not parsed.average else None


def known_scorers(plugins: Mapping[str, ScorerPlugin] | None = None) -> list[str]:
    computed = [base for base, family in FAMILIES.items() if family.reads]
    averaged = [f"{base}_{average}" for base in computed if FAMILIES[base].averaged for average in AVERAGES]
    return list(dict.fromkeys([*(plugins or {}), *computed, *averaged]))


def _columns(scored: pd.DataFrame | Columns) -> Columns:
    from harness.scoring.columns import Columns

    return scored if isinstance(scored, Columns) else Columns.of(scored)


def values_of(metric: str, truth: NDArray[Any], predicted: NDArray[Any]) -> list[float]:
    """Compute a metric under each accepted meaning of its name, the usual one first. A share is a fraction.

    `truth` has a label for each row. `predicted` has a class, a number or a score for each row, or a column of scores
    for each class in sorted order. The list is empty if the metric is unknown or these arrays do not give it.
    """
    from harness.scoring.columns import Columns

    scorer, values = find_scorer(metric, {}), []
    if scorer is None:
        return []
    with suppress(Unscorable):
        columns = Columns.of_arrays(truth, predicted, scorer.family.reads)
        for variant in scorer.variants(columns):
            if variant.scale == scorer.scale:
                with suppress(Unscorable):
                    values.append(variant.score(columns))
    return list(dict.fromkeys(values))
