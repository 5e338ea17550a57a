"""Whether two sets of predictions for the same rows score differently by more than chance.

Both tests ask the same thing: if it did not matter which run made which prediction for a row, how often would
the two scores lie this far apart? For a proportion over independent rows the answer has a closed form.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from harness.data.predictions import is_predicted, is_score
from harness.errors import Inconclusive
from harness.scoring import Scorer, Unscorable
from harness.stats.bootstrap import measure
from harness.text import count

MOST_SWAPS, FEWEST_SWAPS = 1999, 199
MOST_SCORED_ROWS = 20_000_000  # over all swaps, while that leaves the fewest
SECONDS = 30


@dataclass(frozen=True)
class PairedTest:
    p: float  # two-sided
    method: str
    detail: str


def paired_test(
    scorer: Scorer, before: pd.DataFrame, after: pd.DataFrame, groups: Sequence[str] | None = None
) -> PairedTest:
    """The frames are as `Attempt.scored`, with the same rows in the same order. Raises Inconclusive."""
    grouped = groups is not None and len(set(groups)) < len(groups)
    try:
        before, after = _comparable(scorer, before, after)
        if scorer.counts_matches and not grouped:
            return _mcnemar(scorer, before, after)
        units = pd.factorize(pd.Series(groups))[0] if grouped else np.arange(len(before))
        return _permutation(scorer, before, after, units, "group" if grouped else "row")
    except Unscorable as error:
        raise Inconclusive(str(error)) from None


def _mcnemar(scorer: Scorer, before: pd.DataFrame, after: pd.DataFrame) -> PairedTest:
    n, score = len(before), scorer.resampler(pd.concat([before, after], ignore_index=True))
    # Rows with the same label and predictions count alike, so one of each kind is scored.
    both = pd.concat([before, after], axis=1, ignore_index=True)
    kinds = both[_differ(before, after)]
    numbers = kinds.groupby(list(kinds.columns), sort=False).ngroup().to_numpy()
    _, first, sizes = np.unique(numbers, return_index=True, return_counts=True)
    moves = np.array([score(np.array([row + n])) - score(np.array([row])) for row in kinds.index[first]])
    up, down = int(sizes[moves > 0].sum()), int(sizes[moves < 0].sum())
    p = float(stats.binomtest(up, up + down).pvalue) if up + down else 1.0
    return PairedTest(p, "exact McNemar test", f"{count(up, 'row')} raised it, {down} lowered it")


def _permutation(
    scorer: Scorer, before: pd.DataFrame, after: pd.DataFrame, units: NDArray[np.intp], noun: str
) -> PairedTest:
    n, score = len(before), scorer.resampler(pd.concat([before, after], ignore_index=True))
    movable, rows = np.unique(units[_differ(before, after)]), np.arange(n)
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
    return frame[["label", *filter(is_predicted, frame.columns)]].reset_index(drop=True)


def _rescaled(frame: pd.DataFrame, scale: Callable[["pd.Series[float]"], "pd.Series[float]"]) -> pd.DataFrame:
    outputs = frame.columns.difference(["label"])
    return frame.assign(**{name: scale(frame[name].astype(float)).astype(str) for name in outputs})


def _differ(before: pd.DataFrame, after: pd.DataFrame) -> NDArray[np.bool_]:
    outputs = before.columns.difference(["label"])
    return (before[outputs] != after[outputs]).any(axis=1).to_numpy()
