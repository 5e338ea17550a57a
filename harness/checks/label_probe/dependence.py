"""Do runs fit the labels that they were given better than the labels that other runs were given?

The draws are independent and alike. So if predictions owe nothing to the labels, every pairing of runs with draws
is as likely as the real one, however noisy the model is. That makes the permutation test exact for any measure of
fit. Several measures are used, for power, and the best of them is held against the best of each other pairing.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.scoring import Scorer, Unscorable
from harness.scoring.columns import Columns, Numbers, as_numbers, words

PAIRINGS = 19_999
_MOST_ROWS = 2000  # for the measures of fit that are slow


def p_value(runs: Sequence[Columns], scorers: Sequence[Scorer], numeric: bool, random: np.random.Generator) -> float:
    """Each run holds the labels that it was given, and what it predicted."""
    size = len(runs)
    fits = [fit for fit in map(_standardised, _fits(runs, scorers, numeric)) if fit is not None]
    if not fits:
        return 1.0
    own = np.arange(size)
    pairings = np.vstack([own, random.permuted(np.tile(own, (PAIRINGS, 1)), axis=1)])
    best = np.max([fit[own, pairings].sum(axis=1) for fit in fits], axis=0)
    return float(np.mean(best >= best[0] - 1e-9))


def _standardised(fit: Numbers) -> Numbers | None:
    """Without what belongs to a run alone or to a draw alone, which no pairing changes."""
    if not np.isfinite(fit).all():
        return None
    centred: Numbers = fit - fit.mean(axis=0) - fit.mean(axis=1, keepdims=True) + fit.mean()
    return centred / centred.std() if centred.std() > 1e-12 * np.abs(fit).max() else None


def _fits(runs: Sequence[Columns], scorers: Sequence[Scorer], numeric: bool) -> Iterator[Numbers]:
    """Matrices of run by draw, where more is a better fit."""
    column = "prediction" if "prediction" in runs[0].written else next(iter(runs[0].written))
    if any(run.written.keys() != runs[0].written.keys() for run in runs):
        return
    if numeric:
        targets = np.array([np.nan_to_num(as_numbers(run.label)) for run in runs])
        yield np.array([np.nan_to_num(as_numbers(run.written[column])) for run in runs]) @ targets.T
    elif column == "prediction" and not all(run.foreign for run in runs):
        codes = pd.factorize(np.concatenate([cells for run in runs for cells in (run.labels, run.predictions)]))[0]
        labels, predictions = codes.reshape(len(runs), 2, -1).transpose(1, 0, 2)
        yield np.array([(guesses == labels).mean(axis=1) for guesses in predictions])
    elif not runs[0].free_text:
        yield _purity(runs, column)
    if column == "prediction" and not numeric and (runs[0].free_text or any(run.foreign for run in runs)):
        yield _shared_words(runs)
    # A setting that was selected on these labels shows most in the metric that it was selected by.
    # A plugin may be slow, so it is asked only about scores, which nothing above looks at.
    for scorer in [s for s in scorers if s.reads_scores or not (s.plugin or s.counts_matches)][:3]:
        with suppress(Unscorable):
            rows = np.arange(len(runs[0]))[: _MOST_ROWS if scorer.plugin else None]
            fit = np.array([[scorer.resampler(a.with_labels(b.label))(rows) for b in runs] for a in runs])
            yield from (fit, -fit) if scorer.plugin else (-fit if scorer.family.loss else fit,)


def _shared_words(runs: Sequence[Columns]) -> Numbers:
    """For a label that is copied into a longer reply."""
    labels = [[set(words(cell)) for cell in run.labels[:_MOST_ROWS]] for run in runs]
    replies = [[set(words(cell)) for cell in run.predictions[:_MOST_ROWS]] for run in runs]
    return np.array(
        [
            [sum(len(a & b) / (len(a) or 1) for a, b in zip(real, said, strict=True)) for real in labels]
            for said in replies
        ]
    )


def _purity(runs: Sequence[Columns], column: str) -> Numbers:
    """For predictions in other words than the labels: the rows right if each word means its commonest label."""
    k = len(runs[0].classes)
    labels = [pd.factorize(run.labels)[0] for run in runs]

    def kinds(run: Columns) -> NDArray[np.intp]:
        codes, distinct = pd.factorize(run.written[column])
        if len(distinct) <= 2 * k:
            return codes
        return np.argsort(np.argsort(as_numbers(run.written[column]))) * k // len(run)

    return np.array(
        [
            [np.bincount(said * k + real, minlength=2 * k * k).reshape(-1, k).max(axis=1).sum() for real in labels]
            for said in map(kinds, runs)
        ],
        dtype=float,
    )
