"""The usual mistakes in computing a metric. One explains a reported value only if it reproduces that value."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.declaration.metric_table import AVERAGES, FAMILIES
from harness.scoring.errors import Unscorable
from harness.scoring.mismatch import Candidates, Explanation, Mismatch
from harness.scoring.scorer import Scorer

_BATCH_SIZES = (32, 64, 16, 128, 256, 8, 512, 1024, 4, 10, 20, 24, 25, 48, 50, 100, 200, 500, 1000)
_MOST_PAIRED_ROWS, _MOST_CLASSES = 3000, 50  # beyond these, a search takes longer than it is worth


def _hard_labels(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "scores":
        predicted, classes = m.columns.predictions, m.columns.classes[:_MOST_CLASSES]
        hard = {f"score_{label}": np.where(predicted == label, "1", "0").astype(object) for label in classes}
        yield from m.values(m.columns.with_written(hard))


def _swapped(m: Mismatch) -> Candidates:
    if not m.scorer.reads_scores and "prediction" in m.columns.written:
        yield from m.values(m.columns.with_predictions(m.columns.label).with_labels(m.columns.written["prediction"]))


def _other_metric(m: Mismatch) -> Candidates:
    scorer, family = m.scorer, m.scorer.family
    others = [Scorer(scorer.base, average) for average in (*AVERAGES, "") if family.averaged]
    if family.reads == "rankings" or scorer.cutoff:
        others += [Scorer(scorer.base, cutoff=cutoff) for cutoff in (None, 1, 2, 3, 5, 10, 20, 100)]
    akin = {base: row for base, row in FAMILIES.items() if row.reads == family.reads}
    others += [Scorer(base, scorer.average * row.averaged) for base, row in akin.items()]
    for other in others:
        if other.name != scorer.name:
            name = other.name if other.average else other.name + " {variant}"
            yield from m.values(m.columns, replace(other, scale=scorer.scale), name)


def _broadcast(m: Mismatch) -> Candidates:
    n = len(m.columns)
    if n <= _MOST_PAIRED_ROWS and m.scorer.counts_matches:
        yield m.scorer.scale * np.mean(m.columns.labels[:, None] == m.columns.predictions), ""
    elif n <= _MOST_PAIRED_ROWS and m.scorer.name in ("mae", "mse", "rmse") and not m.scorer.plugin:
        errors = np.abs(m.columns.targets[:, None] - m.columns.numbers("prediction"))
        mse = np.square(errors).mean()
        yield m.scorer.scale * {"mae": errors.mean(), "mse": mse, "rmse": mse**0.5}[m.scorer.base], ""


def _batches(m: Mismatch) -> Candidates:
    # Within five of the last digit, some size would fit by accident.
    if not (m.scorer.plugin or m.scorer.reads_groups) and abs(m.value - m.exact) * 10**m.digits >= 5:
        rows, score = np.arange(len(m.columns)), m.usual.resampler(m.columns)
        for size in (size for size in _BATCH_SIZES if size < len(rows)):
            with suppress(Unscorable):
                yield float(np.mean([score(rows[at : at + size]) for at in range(0, len(rows), size)])), size


HARD_LABELS = Explanation(
    "it was computed from the predicted classes, not from scores",
    "compute it from probabilities or decision values, and write them as `score` or `score_CLASS`",
    _hard_labels,
)
MISTAKES = [
    Explanation(
        "it is a percentage, printed without its % sign",
        "print the fraction, or a % sign",
        lambda m: ((100 * value, "") for value, _ in m.values(m.columns)),
        declare="if the script must stay, declare `scorer: 100*{name}`",
    ),
    Explanation(
        "it is a hundredth of that: a fraction was printed as a percentage",
        "drop the % sign",
        lambda m: ((value / 100, "") for value, _ in m.values(m.columns) if m.digits > 2),
    ),
    Explanation("its sign is reversed, as in a `neg_` scorer", "print the value itself", lambda m: [(-m.exact, "")]),
    Explanation(
        "it is the sum over the rows, not their mean",
        "divide by the number of rows",
        lambda m: [(m.exact * len(m.columns), "")] if m.scorer.family.loss else [],
    ),
    Explanation(
        "the rows are out of step: it is the value of the predictions in their file's order, ids ignored",
        "keep each id, label and prediction together through any shuffling or sorting",
        lambda m: m.values(m.in_file_order),
    ),
    HARD_LABELS,
    Explanation(
        "rows with the same score were ranked by their labels",
        "sort by the score alone, or share each tie's gain",
        lambda m: m.ranked(ties="best"),
    ),
    Explanation(
        "its digits were cut off, not rounded",
        "round it",
        lambda m: [(math.trunc(m.exact * 10**m.digits) / 10**m.digits, "")],
    ),
    Explanation(
        "it was rounded to fewer digits than it was printed with",
        "round it once, when printing",
        lambda m: ((round(m.exact, fewer), "") for fewer in range(2, m.digits)),
    ),
    Explanation("the arguments are swapped", "pass the labels first, and then the predictions", _swapped, slow=True),
    Explanation("it is the value of {}", "compute the metric that is declared", _other_metric, slow=True),
    Explanation(
        "every label was compared with every prediction, as when shape (n, 1) is broadcast against (n,)",
        "flatten both arrays before comparing them",
        _broadcast,
    ),
    Explanation(
        "it is the mean of the values of batches of {} rows",
        "gather all the predictions, and compute the metric once",
        _batches,
        slow=True,
    ),
]
