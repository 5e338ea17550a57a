"""Do predictions fit the labels that their run was given better than they fit other labels?

The draws are independent and alike. So if predictions owe nothing to the labels, every pairing of runs with draws
is as likely as the real one, however noisy the model is. That makes the permutation test exact for any measure of
fit. Several measures are used, for power, and the best of them is held against the best of each other pairing.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from harness.scoring import Scorer, Unscorable
from harness.scoring.columns import Columns, Numbers, TextArray, as_numbers, words

_PAIRINGS = 2000  # tried at a time
_ENOUGH = 10  # pairings as good as the real one, after which the p-value cannot come below the level
_SHUFFLES = 100
_MOST_ROWS = 2000  # for the measures of fit that are slow


def p_value(
    runs: Sequence[Columns],
    scorers: Sequence[Scorer],
    numeric: bool,
    random: Generator,
    level: float,
    unused: Sequence[TextArray] = (),
) -> float:
    """Return the share of pairings that fit as well as the real one, made precise enough to compare with `level`.

    Each run holds the labels that it was given, and what it predicted. A few runs have too few pairings among
    themselves, so `unused` may add draws of the same kind that no run was given.
    """
    if any(run.written.keys() != runs[0].written.keys() for run in runs):
        return 1.0
    draws = [*runs, *map(runs[0].with_labels, unused)]
    measured = [*_signed_fits(runs, draws, scorers, numeric), *_unsigned_fits(runs, draws, scorers, numeric)]
    fits = [fit for fit in map(_standardised, measured) if fit is not None]
    if not fits:
        return 1.0
    own = np.arange(len(runs))
    real, as_good, tried = max(fit[own, own].sum() for fit in fits), 1, 1
    while as_good <= _ENOUGH and tried < _ENOUGH / level:
        pairings = random.permuted(np.tile(np.arange(len(draws)), (_PAIRINGS, 1)), axis=1)[:, : len(runs)]
        best = np.max([fit[own, pairings].sum(axis=1) for fit in fits], axis=0)
        as_good, tried = as_good + int((best >= real - 1e-9).sum()), tried + _PAIRINGS
    return as_good / tried


def lead_over_shuffles(run: Columns, scorers: Sequence[Scorer], numeric: bool, random: Generator) -> float:
    """Return by how many standard errors one run's predictions fit its labels better than the same labels shuffled.

    Honest cross-validation tends to fit random labels worse than chance, so only a measure with a direction counts.
    """
    run = run.take(np.sort(random.permutation(len(run))[: 5 * _MOST_ROWS]))
    draws = [run, *(run.with_labels(random.permutation(run.label)) for _ in range(_SHUFFLES))]
    fits = [fit[0] for fit in _signed_fits([run], draws, [s for s in scorers if s.reads_scores], numeric)]
    varied = [fit for fit in fits if fit[1:].std() > 1e-12 * np.abs(fit).max()]
    return max((float((fit[0] - fit[1:].mean()) / fit[1:].std()) for fit in varied), default=0)


def _standardised(fit: Numbers) -> Numbers | None:
    """Return the fit without what belongs to a run alone or to a draw alone, which no pairing changes."""
    if not np.isfinite(fit).all():
        return None
    centred: Numbers = fit - fit.mean(axis=0) - fit.mean(axis=1, keepdims=True) + fit.mean()
    return centred / centred.std() if centred.std() > 1e-12 * np.abs(fit).max() else None


def _signed_fits(
    runs: Sequence[Columns], draws: Sequence[Columns], scorers: Sequence[Scorer], numeric: bool
) -> Iterator[Numbers]:
    """Yield matrices of run by draw, where more is a better fit."""
    column = runs[0].main
    if numeric:
        targets = np.array([np.nan_to_num(as_numbers(draw.label)) for draw in draws])
        guesses = np.array([np.nan_to_num(as_numbers(run.written[column])) for run in runs])
        yield guesses @ targets.T
        yield np.array([(guessed == targets).mean(axis=1) for guessed in guesses])  # a few labels that were copied
    elif _in_the_labels_words(runs):
        cells = [*(run.predictions for run in runs), *(draw.labels for draw in draws)]
        codes = pd.factorize(np.concatenate(cells))[0].reshape(len(cells), -1)
        yield np.array([(guessed == codes[len(runs) :]).mean(axis=1) for guessed in codes[: len(runs)]])
    if column == "prediction" and not numeric and (runs[0].free_text or any(run.foreign for run in runs)):
        yield _shared_words(runs, draws)
    # A setting that was selected on these labels shows most in the metric that it was selected by.
    for scorer in [s for s in scorers if not (s.plugin or s.counts_matches)][:3]:
        with suppress(Unscorable):
            yield _values(scorer, runs, draws) * (-1 if scorer.family.loss else 1)


def _unsigned_fits(
    runs: Sequence[Columns], draws: Sequence[Columns], scorers: Sequence[Scorer], numeric: bool
) -> Iterator[Numbers]:
    """Yield matrices of run by draw that do not tell right predictions from systematically wrong ones."""
    if not (numeric or _in_the_labels_words(runs) or runs[0].free_text):
        yield _purity(runs, draws)
    # A plugin may be slow, so it is asked only about scores, which nothing else looks at.
    for scorer in [s for s in scorers if s.plugin and s.reads_scores][:3]:
        with suppress(Unscorable):
            fit = _values(scorer, runs, draws)
            yield from (fit, -fit)


def _in_the_labels_words(runs: Sequence[Columns]) -> bool:
    return "prediction" in runs[0].written and not all(run.foreign for run in runs)


def _values(scorer: Scorer, runs: Sequence[Columns], draws: Sequence[Columns]) -> Numbers:
    rows = np.arange(len(runs[0]))[: _MOST_ROWS if scorer.plugin else None]
    return np.array([[scorer.resampler(run.with_labels(draw.label))(rows) for draw in draws] for run in runs])


def _shared_words(runs: Sequence[Columns], draws: Sequence[Columns]) -> Numbers:
    """Return the share of each label's words that its reply holds, for a label that is copied into a longer reply."""
    distinct = {cell for draw in draws for cell in draw.labels[:_MOST_ROWS]}
    split = {cell: set(words(cell)) for cell in distinct}
    labels = [[split[cell] for cell in draw.labels[:_MOST_ROWS]] for draw in draws]
    replies = [[set(words(cell)) for cell in run.predictions[:_MOST_ROWS]] for run in runs]
    return np.array([[sum(map(_share_within, real, said)) for real in labels] for said in replies])


def _share_within(label: set[str], reply: set[str]) -> float:
    return len(label & reply) / (len(label) or 1)


def _purity(runs: Sequence[Columns], draws: Sequence[Columns]) -> Numbers:
    """Count the rows that are right if each word of the predictions stands for its commonest label."""
    k, column = max(len(draw.classes) for draw in draws), runs[0].main
    labels = [pd.factorize(draw.labels)[0] for draw in draws]

    def kinds(run: Columns) -> NDArray[np.intp]:
        codes, distinct = pd.factorize(run.written[column])
        if len(distinct) <= 2 * k:
            return codes
        return np.argsort(np.argsort(as_numbers(run.written[column]))) * k // len(run)

    def right(said: NDArray[np.intp], real: NDArray[np.intp]) -> float:
        return float(np.bincount(said * k + real, minlength=2 * k * k).reshape(-1, k).max(axis=1).sum())

    return np.array([[right(said, real) for real in labels] for said in map(kinds, runs)])
