"""The 95% interval of a difference between two results, over the rows that both were scored on."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from harness.errors import Inconclusive
from harness.stats.bootstrap import FEWEST_UNITS, Rows, Statistic, resample
from harness.stats.result_rows import ResultRows
from harness.stats.seeds import t_quantile
from harness.text import count


def row_margin(before: Sequence[ResultRows], after: Sequence[ResultRows]) -> tuple[float, str]:
    """Return the interval's half-width, and what it is over. Each side has its seeds' rows. Raises Inconclusive.

    The standard error is a paired bootstrap's. Only the units that differ between the sides carry information, so
    they set the degrees of freedom: four rows that all went right are no more a finding than four heads in a row.
    """
    sides = [pd.concat([rows.frame.filter(["id", "group"]) for rows in side]) for side in (before, after)]
    if set(sides[0]["id"]) != set(sides[1]["id"]):
        raise Inconclusive("the two runs did not score the same rows")
    if not all(rows.frame["id"].is_unique for rows in (*before, *after)):
        raise Inconclusive("some rows share an id")
    everything = ResultRows(sides[1].drop_duplicates("id"))
    ids, groups = pd.Index(everything.frame["id"]), everything.groups
    units, noun = (np.array(groups), "group") if groups else (np.arange(len(ids)), "row")
    over = count(len(np.unique(units)), f"paired {noun}")
    if len(np.unique(units)) < FEWEST_UNITS:
        raise Inconclusive(f"an interval needs {FEWEST_UNITS} {noun}s, and there are only {over}")
    changed = len(np.unique(units[_changed(before, after, ids)]))
    if not changed:
        return 0.0, over
    old, new = _mean_over_seeds(before, ids), _mean_over_seeds(after, ids)
    resampled = resample(lambda rows: new(rows) - old(rows), len(ids), groups)
    if resampled is None:
        raise Inconclusive(f"the metric could not be computed on enough resamples of the {noun}s")
    return t_quantile(max(changed - 1, 1)) * resampled.standard_error, over


def _mean_over_seeds(side: Sequence[ResultRows], ids: "pd.Index[str]") -> Statistic:
    """A seed may choose the split, so each is scored on those of the drawn rows that it has."""
    seeds = [(rows.statistic(), pd.Index(rows.frame["id"]).get_indexer(ids)) for rows in side]

    def mean(drawn: Rows) -> float:
        found = [(statistic, positions[drawn]) for statistic, positions in seeds]
        return fmean(statistic(own[own >= 0]) if own.max() >= 0 else np.nan for statistic, own in found)

    return mean


def _changed(before: Sequence[ResultRows], after: Sequence[ResultRows], ids: "pd.Index[str]") -> Rows:
    """The positions of the ids whose outputs differ between the sides, for any seed."""
    old, new = (
        pd.concat([rows.frame.set_index("id")[rows.outputs].reindex(ids) for rows in side], axis=1).fillna("")
        for side in (before, after)
    )
    return np.flatnonzero((old.to_numpy() != new.to_numpy()).any(axis=1) if old.shape == new.shape else ids.notna())
