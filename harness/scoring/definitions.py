"""Other definitions of a metric, which honest scripts use. A value that one reproduces is left unconfirmed."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from harness.declaration.metric_table import AVERAGES
from harness.scoring.columns import Columns, Texts, as_numbers, conventional_positive, each, in_order, words
from harness.scoring.formulas import other_formulas
from harness.scoring.mismatch import Candidates, Explanation, Mismatch
from harness.scoring.numpy_metrics import rate
from harness.scoring.variants import Variant, bare_words
from harness.text import one_line, some

OWN_SCORER = "define it with @scorer"
AS_LABELS = "write each `prediction` as a label; a probability belongs in `score`"
_MOST_CLASSES = 50  # beyond this, a search takes longer than it is worth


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


def _two_sides(m: Mismatch) -> Candidates:
    """Any disease against none, or the grades from some cut upwards."""
    columns, classes = m.columns, in_order(m.columns.classes)
    if m.scorer.family.loose and m.scorer.family.averaged and 2 < len(classes) <= 10:
        sides = [[c for c in classes if c != left_out] for left_out in classes]
        for side in sides + [classes[cut:] for cut in range(2, len(classes) - 1)]:
            real, said = (_flags(np.isin(cells, side)) for cells in (columns.labels, columns.predictions))
            merged = columns.with_predictions(said).with_labels(real)
            yield from m.values(merged, replace(m.scorer, positive="1"), some(side))


def _best_threshold(m: Mismatch) -> Candidates:
    """Youden's: where sensitivity and specificity have their largest sum."""
    columns = m.columns
    if m.scorer.family.loose and m.scorer.family.reads == "classes" and len(columns.classes) == 2:
        from sklearn.metrics import roc_curve

        for name in (name for name in columns.written if name != "prediction"):
            for high, low in itertools.permutations(columns.classes):
                false, true, thresholds = roc_curve(columns.labels == high, columns.numbers(name))
                if np.mean(true - false) > 0:
                    above = columns.numbers(name) >= thresholds[np.argmax(true - false)]
                    yield from m.values(columns.with_predictions(np.where(above, high, low).astype(object)))


def _flags(mask: Any) -> Texts:
    return np.where(mask, "1", "0").astype(object)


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


def _shared_words(m: Mismatch) -> Candidates:
    """As in SQuAD. Each repeat of a word is numbered, so that it counts again."""

    def bag(simplify: Callable[[str], str], cell: str) -> list[object]:
        return [(word, at) for word, times in Counter(simplify(cell).split()).items() for at in range(times)]

    for simplify in (bare_words, str.casefold, str) if m.columns.free_text else ():
        yield from ((value, "") for value in _of_sets(m, partial(bag, simplify), ["samples"]))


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


def _lowest_first(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "rankings":
        scores = as_numbers(m.columns.written.get("score", next(iter(m.columns.written.values()))))
        yield from m.values(m.columns.with_written({"score": np.nan_to_num(-scores, nan=-np.inf).astype(str)}))


def _higher_grades(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "rankings":
        for grade in np.unique(m.columns.targets)[2:][-10:]:
            yield from m.values(m.columns.with_labels(_flags(m.columns.targets >= grade)), detail=f"{grade:g}")


def _one_ranking(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "rankings" and m.scorer.tentative:
        yield from m.values(replace(m.columns, units={"group": np.zeros(len(m.columns), dtype=object)}))


def _custom(text: str, candidates: Callable[[Mismatch], Candidates], warns: bool = False) -> Explanation:
    """A definition that only a plugin can declare."""
    return Explanation(text, "", candidates, OWN_SCORER, warns=warns)


DEFINITIONS = [
    Explanation("the predictions are not written as the labels are", AS_LABELS, _renamed),
    _custom("it takes each label for a list of classes", _lists),
    _custom("it counts the words that each answer shares with its label", _shared_words),
    _custom("it leaves out the class `{}`", _without_commonest),
    Explanation(
        "it counts as zero the classes that these rows lack",
        "average over the classes that are present",
        lambda m: ((value, "") for value in _of_sets(m, lambda cell: [cell], ["macro"])),
    ),
    _custom("it is the value of one vote, or one mean, for each group", _votes),
    _custom("it is {}", other_formulas),
    _custom("only labels from {} count as relevant", _higher_grades),
    _custom("the second rank is not discounted", lambda m: m.ranked("ndcg", discount="from the third")),
    _custom("every relevant row counts, and not only the first", lambda m: m.ranked("mrr", relevant="all")),
    _custom("its ideal holds only the rows that were ranked", lambda m: m.ranked("ndcg", divisor="found"), warns=True),
    _custom("it ranks the rows of all groups together", _one_ranking, warns=True),
    _custom("it takes the classes {} together as the positive one", _two_sides, warns=True),
    _custom("it is the value at the threshold that suits these labels best", _best_threshold, warns=True),
    Explanation(
        "it is the value of the class `{}` alone", "", _one_class, 'declare `scorer: "{name}:{0}"`', warns=True
    ),
    Explanation("it ranks the lowest scores first", "write higher scores for better rows", _lowest_first),
]
