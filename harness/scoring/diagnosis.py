"""Why a reported value is not the recomputed one: a table of explanations, each of which must reproduce the value."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.declaration.metric_table import AVERAGES, FAMILIES
from harness.scoring.columns import Columns, as_numbers, conventional_positive, each, in_order, words
from harness.scoring.errors import Unscorable
from harness.scoring.mismatch import Candidates, Explanation, Mismatch
from harness.scoring.numpy_metrics import rate
from harness.scoring.scorer import Scorer
from harness.scoring.variants import Variant
from harness.text import one_line

OWN_SCORER = "define it with @scorer"
AS_LABELS = "write each `prediction` as a label; a probability belongs in `score`"
_BATCH_SIZES = (32, 64, 16, 128, 256, 8, 512, 1024, 4, 10, 20, 24, 25, 48, 50, 100, 200, 500, 1000)
_MOST_PAIRED_ROWS, _MOST_CLASSES = 3000, 50  # beyond these, a search takes longer than it is worth


def _renamed(m: Mismatch) -> Candidates:
    columns, classes, said = m.columns, m.columns.classes, sorted(set(m.columns.predictions))
    if m.scorer.family.reads != "classes" or set(said) <= set(classes):
        return
    numberings = (in_order(classes), classes, list(pd.unique(columns.labels)))
    keys = [{str(number): label for number, label in enumerate(order)} for order in numberings]
    if columns.foreign and 1 < len(said) <= 2 * len(classes) and not columns.free_text:
        pairs = Counter(zip(columns.predictions, columns.labels, strict=True))
        keys.append(dict(pair for pair, _ in reversed(pairs.most_common())))
        orders = itertools.permutations(classes) if len(said) <= len(classes) <= 4 else numberings[:1]
        keys += [dict(zip(said, order, strict=False)) for order in orders]
    if len(classes) == 2:  # probabilities
        high = conventional_positive(classes) or classes[1]
        numbers = zip(said, as_numbers(np.array(said, dtype=object)), strict=True)
        keys.append({cell: high if p > 0.5 else classes[classes[0] == high] for cell, p in numbers if np.isfinite(p)})
    for key in keys:
        if set(said) <= key.keys():
            yield from m.values(columns.with_predictions(each(key.__getitem__, columns.predictions)))


def _one_class(m: Mismatch) -> Candidates:
    scorer, classes = m.scorer, m.columns.classes
    if scorer.family.averaged and scorer.name == scorer.base and 2 < len(classes) <= _MOST_CLASSES:
        for label in classes:
            yield from m.values(m.columns, replace(scorer, positive=label), one_line(label, 40))


def _of_sets(m: Mismatch, items: Callable[[str], Iterable[object]], averages: Iterable[str]) -> Iterator[float]:
    """A rate where each label and prediction stands for a set of classes, which may be empty."""
    scorer = m.scorer
    if not (scorer.family.reads == "classes" and scorer.family.averaged and scorer.positive is None):
        return
    real, said = (each(lambda cell: set(items(cell)), cells) for cells in (m.columns.labels, m.columns.predictions))
    errors, present = (said - real, real - said, real & said), set().union(*real, *said)
    by_class = [Counter(itertools.chain(*sets)) for sets in errors]
    for average in (average for average in averages if scorer.average in ("", average)):
        for classes in (present, present.union(*map(items, m.known))):
            fp, fn, tp = (np.array([counts[name] for name in classes]) for counts in by_class)
            if average == "samples":
                fp, fn, tp = (np.array([*map(len, sets)]) for sets in errors)
            tn = (len(classes) if average == "samples" else len(real)) - fp - fn - tp
            if (tp + fn).any():
                yield scorer.scale * rate(scorer.base, Variant(average=average), tn, fp, fn, tp)


def _lists(m: Mismatch) -> Candidates:
    def items(cell: str) -> list[object]:
        parts = [words(part) for part in re.split("[,;|]", cell)]
        flags = set(parts) <= {("0",), ("1",)}  # as in `0,1,1`, where each place is a class
        return [place if flags else part for place, part in enumerate(parts) if part and not (flags and part == ("0",))]

    if any(re.search("[,;|]", label) for label in m.known):
        yield from ((value, "") for value in _of_sets(m, items, (*AVERAGES, "samples")))


def _without_commonest(m: Mismatch) -> Candidates:
    none = pd.Series(m.columns.labels).mode()[0]  # as for relations and tags, where that class means "none"
    if len(m.columns.classes) > 2:
        yield from ((value, one_line(none, 40)) for value in _of_sets(m, lambda cell: {cell} - {none}, ["micro"]))


def _votes(m: Mismatch) -> Candidates:
    columns = m.columns
    if 1 < columns.count("group") < len(columns) and not m.scorer.reads_groups:

        def merged(cells: Iterable[object], vote: bool) -> pd.Series[str]:
            groups = pd.Series(list(cells)).groupby(columns.units["group"])
            return groups.agg(lambda group: Counter(group).most_common(1)[0][0]) if vote else groups.mean().astype(str)

        votes = ("label", "prediction") if m.scorer.family.reads != "numbers" else ()
        cells = {"label": columns.label, **columns.written}
        frame = {name: merged(c if name in votes else as_numbers(c), name in votes) for name, c in cells.items()}
        yield from m.values(Columns.of(pd.DataFrame(frame)))


def _ties_by_label(m: Mismatch) -> Candidates:
    for scorer in m.scorer.variants(m.columns):
        if scorer.variant and scorer.variant.ranking:
            ranking = replace(scorer.variant.ranking, ties="best")
            yield from m.values(m.columns, replace(scorer, variant=replace(scorer.variant, ranking=ranking)))


def _lowest_first(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "rankings":
        scores = as_numbers(m.columns.written.get("score", next(iter(m.columns.written.values()))))
        yield from m.values(m.columns.with_written({"score": np.nan_to_num(-scores, nan=-np.inf).astype(str)}))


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
EXPLANATIONS = [
    Explanation("the predictions are not written as the labels are", AS_LABELS, _renamed, honest=True),
    Explanation("it is the value of the class `{}` alone", "", _one_class, True, 'declare `scorer: "{name}:{0}"`'),
    Explanation("it takes each label for a list of classes", "", _lists, True, OWN_SCORER),
    Explanation("it leaves out the class `{}`", "", _without_commonest, True, OWN_SCORER),
    Explanation(
        "it counts as zero the classes that these rows lack",
        "average over the classes that are present",
        lambda m: ((value, "") for value in _of_sets(m, lambda cell: [cell], ["macro"])),
        honest=True,
    ),
    Explanation("it is the value of one vote, or one mean, for each group", "", _votes, True, OWN_SCORER),
    Explanation("it ranks the lowest scores first", "write higher scores for better rows", _lowest_first, honest=True),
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
        _ties_by_label,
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
