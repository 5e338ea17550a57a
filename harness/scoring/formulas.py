"""The formulas that go by a loose name, beside the one that scikit-learn or SciPy has."""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

from harness.scoring.columns import Columns, Numbers, as_numbers, in_order
from harness.scoring.mismatch import Candidates, Mismatch

_MOST_ORDERED = 4  # classes; with more, some order of them would give any kappa


def other_formulas(m: Mismatch) -> Candidates:
    formulas = None if m.scorer.plugin else _FORMULAS.get(m.scorer.base)
    for value, wording in formulas(m.columns) if formulas else ():
        yield from ((value * scale, wording) for scale in (1, 100))


def _mape(columns: Columns) -> Candidates:
    real, said = columns.targets, columns.numbers(_guesses(columns))
    errors = np.abs(real - said)
    yield errors.sum() / np.abs(real).sum(), "the sum of the errors over the sum of the labels"
    yield np.mean(2 * errors / (np.abs(real) + np.abs(said))), "the symmetric MAPE"
    yield np.mean(errors / np.abs(real).clip(1)), "the MAPE with no divisor below 1"


def _spearman(columns: Columns) -> Candidates:
    pair, n = pd.DataFrame({"real": columns.targets, "said": columns.numbers(_guesses(columns))}), len(columns)
    rankings = [pair.rank(method=method).to_numpy() for method in ("average", "first", "min", "dense")]
    for real, said in (ranks.T for ranks in [*rankings, pair.to_numpy().argsort(axis=0).argsort(axis=0)]):
        yield np.corrcoef(real, said)[0, 1], "the correlation with ties ranked in another way"
        yield 1 - 6 * np.square(real - said).sum() / (n**3 - n), "the value of the short formula, which ignores ties"


def _kappa(columns: Columns) -> Candidates:
    classes = pd.Index(in_order({*columns.classes, *columns.predictions}))
    if columns.free_text or len(classes) > len(columns) / 2:
        return
    table = np.zeros((len(classes), len(classes)))
    np.add.at(table, tuple(classes.get_indexer(pd.Index(c)) for c in (columns.labels, columns.predictions)), 1)
    real, said = table.sum(axis=1), table.sum(axis=0)

    def kappa(weights: Numbers, by_chance: Numbers) -> float:
        return float(1 - len(columns) * (weights * table).sum() / (weights * by_chance).sum())

    yield kappa(1 - np.eye(len(classes)), np.outer(real + said, real + said) / 4), "Fleiss' kappa"
    scales = [as_numbers(classes.to_numpy(object))]
    if np.isnan(scales[0]).any():
        scales = [*map(np.array, itertools.permutations(range(len(classes))))] if len(classes) <= _MOST_ORDERED else []
    for places, power in itertools.product(scales, (2, 1)):
        weights = np.abs(places[:, None] - places) ** power
        yield kappa(weights, np.outer(real, said)), "a kappa weighted by other distances between the classes"


def _brier(columns: Columns) -> Candidates:
    if len(columns.class_scores) == len(columns.classes) > 2:
        scores = np.column_stack([*map(columns.numbers, columns.class_scores.values())])
        real = np.column_stack([columns.labels == label for label in columns.classes])
        errors = np.square(scores - real)
        yield errors.sum(axis=1).mean() / 2, "half the sum over the classes"
        yield errors[real].mean(), "the score of each row's own class"
        yield errors[np.arange(len(columns)), scores.argmax(axis=1)].mean(), "the score of each row's likeliest class"


def _guesses(columns: Columns) -> str:
    return "prediction" if "prediction" in columns.written else "score"


_FORMULAS: dict[str, Callable[[Columns], Candidates]] = {
    "mape": _mape,
    "spearman": _spearman,
    "cohen_kappa": _kappa,
    "brier": _brier,
}
