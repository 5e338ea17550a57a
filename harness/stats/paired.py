"""Two sets of predictions or samples for the same rows: a test of their difference, and its 95% interval.

Both tests ask the same thing: if it did not matter which run made which prediction for a row, how often would
the two scores lie this far apart? For a proportion over independent rows the answer has a closed form.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.predictions import is_predicted, is_score
from harness.data.tables import normal_labels
from harness.errors import HarnessError, Inconclusive
from harness.scoring import Scorer, Unscorable
from harness.stats.bootstrap import FEWEST_UNITS, Positions, Statistic, measure, resample
from harness.stats.intervals import t_quantile
from harness.stats.result_rows import ResultRows
from harness.text import count

MOST_SWAPS, FEWEST_SWAPS = 1999, 199
MOST_SCORED_ROWS = 20_000_000  # over all swaps, while that leaves the fewest
SECONDS = 30


@dataclass(frozen=True)
class PairedTest:
    p: float  # two-sided
    method: str
    detail: str


def paired_test(before: ResultRows, after: ResultRows) -> PairedTest:
    """Test two results that have the same scorer. Raises Inconclusive."""
    groups, scorer, earlier = after.groups, after.scorer, in_order_of(after.frame, before.frame)
    try:
        old, new = _comparable(scorer, earlier, after.frame) if scorer else (earlier, after.frame)
        both = ResultRows(pd.concat([old, new], ignore_index=True), scorer)
        differ = (old[both.outputs].to_numpy() != new[both.outputs].to_numpy()).any(axis=1)
        if both.proportion_scale and not groups:
            return _mcnemar(both, differ)
        units = pd.factorize(pd.Series(groups))[0] if groups else np.arange(len(after))
        return _permutation(both.statistic(), units, differ, "group" if groups else "row")
    except Unscorable as error:
        raise Inconclusive(str(error)) from None
    except HarnessError as error:  # a plugin's scorer that gave no number
        raise Inconclusive(error.message) from None


def in_order_of(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """Return the old rows in the order of the new ones. Raises Inconclusive unless the ids and labels are the same."""
    if not old["id"].equals(new["id"]):
        ids = pd.Index(old["id"])
        if not (ids.is_unique and new["id"].is_unique and len(old) == len(new) and new["id"].isin(ids).all()):
            sizes = f"{len(old):,} and {len(new):,} rows, {new['id'].isin(ids).sum():,} in both"
            raise Inconclusive(f"the runs did not score the same rows ({sizes})")
        old = old.iloc[ids.get_indexer(pd.Index(new["id"]))].reset_index(drop=True)
    if "label" in old and "label" in new:
        relabelled = int((normal_labels(old["label"]) != normal_labels(new["label"])).sum())
        if relabelled:
            raise Inconclusive(f"the runs did not score the same rows ({relabelled:,} of {len(new):,} labels differ)")
    return old


def _mcnemar(both: ResultRows, differ: NDArray[np.bool_]) -> PairedTest:
    """`both` has the earlier run's rows, and then the later's."""
    from scipy import stats

    n, score, rows = len(differ), both.statistic(), np.flatnonzero(differ)
    # Rows with the same label and predictions count alike, so one of each kind is scored.
    cells = both.frame.filter(["label", *both.outputs]).to_numpy()
    kinds = pd.DataFrame(np.hstack([cells[rows], cells[rows + n]]))
    numbers = kinds.groupby(list(kinds.columns), sort=False).ngroup().to_numpy()
    _, first, sizes = np.unique(numbers, return_index=True, return_counts=True)
    moves = np.array([score(np.array([row + n])) - score(np.array([row])) for row in rows[first]])
    up, down = int(sizes[moves > 0].sum()), int(sizes[moves < 0].sum())
    p = float(stats.binomtest(up, up + down).pvalue) if up + down else 1.0
    return PairedTest(p, "exact McNemar test", f"{count(up, 'row')} raised it, {down} lowered it")


def _permutation(score: Statistic, units: NDArray[np.intp], differ: NDArray[np.bool_], noun: str) -> PairedTest:
    """`score` takes positions among the earlier run's rows, followed by the later's."""
    from scipy import stats

    n = len(units)
    movable, rows = np.unique(units[differ]), np.arange(n)
    method = "paired permutation test"
    if len(movable) < 2:  # swapping the only one mirrors the difference
        return PairedTest(1.0, method, f"the runs differ in {count(len(movable), noun)}")

    def distance(swapped: NDArray[np.float64], _: object = None) -> float:
        shift = np.zeros(n, dtype=np.intp)
        shift[movable] = swapped * n
        shift = shift[units]
        apart = abs(measure(score, rows + n - shift) - measure(score, rows + shift))
        return math.inf if math.isnan(apart) else apart  # an unscorable swap counts against a difference

    kept = np.zeros(len(movable))
    distance(kept)  # the first call may pay for an import
    began = time.monotonic()
    distance(kept)
    swaps = min(MOST_SWAPS, max(FEWEST_SWAPS, MOST_SCORED_ROWS // n))
    every = 2 ** min(len(movable), 32)
    if (time.monotonic() - began) * min(swaps, every) > SECONDS:
        raise Inconclusive(f"scoring {swaps:,} swaps of {n:,} rows would take over {SECONDS} seconds")
    if every <= swaps:
        result = stats.permutation_test((kept, 1 - kept), distance, permutation_type="samples", alternative="greater")
        tried = f"all {every:,} swaps"
    else:  # permutation_test can sample too, but it loops over the rows in Python
        random = np.random.default_rng(0)
        result = stats.monte_carlo_test(
            kept,
            lambda size: random.integers(2, size=size),
            distance,
            n_resamples=swaps,
            batch=8,
            alternative="greater",
        )
        tried = f"{swaps:,} seeded swaps"
    return PairedTest(float(result.pvalue), method, f"{tried} of {len(movable):,} {noun}s")


def _comparable(scorer: Scorer, before: pd.DataFrame, after: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Take away what the metric ignores.

    One model's logits and another's probabilities may have the same AUC, and a mixture of them would not.
    """
    frames = _bare(before), _bare(after)
    rows = np.arange(len(before))
    values = [scorer.resampler(frame)(rows) for frame in frames]
    simpler: list[Callable[[pd.DataFrame], pd.DataFrame]] = [
        lambda frame: frame.drop(columns=[name for name in frame.columns if is_score(name)]),
        lambda frame: frame.drop(columns="prediction", errors="ignore"),
    ]
    if not scorer.counts_matches:
        simpler += [
            lambda frame: _rescaled(frame, lambda numbers: (numbers - numbers.mean()) / (numbers.std() or 1)),
            lambda frame: _rescaled(frame, lambda numbers: numbers.rank() / len(numbers)),
        ]
    for simplify in simpler:
        with suppress(Unscorable, ValueError, KeyError):
            tried = simplify(frames[0]), simplify(frames[1])
            scores = [scorer.resampler(frame)(rows) for frame in tried]
            # Two scores of zero say nothing of what the metric reads: nonsense scores zero too.
            if any(values) and np.allclose(scores, values, rtol=1e-9, atol=0):
                frames = tried
    if set(frames[0].columns) != set(frames[1].columns):
        raise Inconclusive("the two runs' predictions have different columns")
    return frames[0], frames[1][list(frames[0].columns)]


def _bare(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.filter(["label", "fold", "group", *filter(is_predicted, frame.columns)]).reset_index(drop=True)


def _rescaled(frame: pd.DataFrame, scale: Callable[["pd.Series[float]"], "pd.Series[float]"]) -> pd.DataFrame:
    outputs = filter(is_predicted, frame.columns)
    return frame.assign(**{name: scale(frame[name].astype(float)).astype(str) for name in outputs})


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

    def mean(drawn: Positions) -> float:
        found = [(statistic, positions[drawn]) for statistic, positions in seeds]
        return fmean(statistic(own[own >= 0]) if own.max() >= 0 else np.nan for statistic, own in found)

    return mean


def _changed(before: Sequence[ResultRows], after: Sequence[ResultRows], ids: "pd.Index[str]") -> Positions:
    """The positions of the ids whose outputs differ between the sides, for any seed."""
    old, new = (
        pd.concat([rows.frame.set_index("id")[rows.outputs].reindex(ids) for rows in side], axis=1).fillna("")
        for side in (before, after)
    )
    return np.flatnonzero((old.to_numpy() != new.to_numpy()).any(axis=1) if old.shape == new.shape else ids.notna())
