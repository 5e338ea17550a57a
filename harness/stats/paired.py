"""Whether two sets of predictions or samples for the same rows score differently by more than chance.

Both tests ask the same thing: if it did not matter which run made which prediction for a row, how often would
the two scores lie this far apart? For a proportion over independent rows the answer has a closed form.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from harness.data.predictions import is_predicted, is_score
from harness.errors import Inconclusive
from harness.scoring import Scorer, Unscorable
from harness.stats.bootstrap import Statistic, measure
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
    """Both have the same rows in the same order, and the same scorer. Raises Inconclusive."""
    groups, scorer = after.groups, after.scorer
    try:
        old, new = _comparable(scorer, before.frame, after.frame) if scorer else (before.frame, after.frame)
        both = ResultRows(pd.concat([old, new], ignore_index=True), scorer)
        differ = (old[both.outputs].to_numpy() != new[both.outputs].to_numpy()).any(axis=1)
        if both.proportion_scale and not groups:
            return _mcnemar(both, differ)
        units = pd.factorize(pd.Series(groups))[0] if groups else np.arange(len(after))
        return _permutation(both.statistic(), units, differ, "group" if groups else "row")
    except Unscorable as error:
        raise Inconclusive(str(error)) from None


def _mcnemar(both: ResultRows, differ: NDArray[np.bool_]) -> PairedTest:
    """`both` has the earlier run's rows, and then the later's."""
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
