"""What a metric's name leaves open: the positive class, the average, and the class that `score` is about.

Nothing is guessed. A way is `usual` only if the name, the data or a convention settles it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.data.tables import normal_label
from harness.declaration.metric_table import AVERAGES
from harness.scoring.columns import Columns, as_numbers
from harness.scoring.scorer import Scorer, Unscorable
from harness.text import one_line, some

_NEGATIVE_POSITIVE = [
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("neg", "pos"),
    ("negative", "positive"),
]
_MOST_PAIRED = 30  # classes: the mean over their pairs takes seconds beyond this
NO_SCORES = "the predictions have no `score` column"


@dataclass(frozen=True)
class Way:
    usual: bool = True
    wording: str = ""  # completes "it is the value ..."
    settle: str = ""  # what to declare or write, so that this way is the usual one
    average: str = ""  # one of AVERAGES, or "ovo" for the mean over pairs of classes
    positive: str | None = None
    labelled_only: bool = False  # leave out of an average the classes that were only predicted
    undefined: int = 0  # a class's precision or recall where its divisor is zero
    fold: Callable[[str], str] | None = None  # applied to both sides before they are compared
    column: str = ""  # the one column of numbers to read; empty for a `score_CLASS` for each class
    owner: str | None = None  # the class that `column` is the score of; None: each row's predicted class


def ways(scorer: Scorer, columns: Columns) -> list[Way]:
    if scorer.positive is not None and normal_label(scorer.positive) not in columns.classes:
        raise Unscorable("no row has the declared positive class", f"the labels are {_listed(columns.classes)}")
    if scorer.counts_matches:
        return _of_matches(columns)
    if scorer.family.reads == "numbers":
        names = [name for name in ("prediction", "score") if name in columns.written] or ["prediction"]
        return [Way(column=names[0]), *(Way(False, "of the `score` column", column=name) for name in names[1:])]
    if scorer.family.reads == "scores":
        return _of_scores(scorer, columns)
    if not scorer.family.averaged:
        return [Way()]
    found = _of_classes(scorer, columns)
    if scorer.base != "f1" and set(columns.classes) != set(columns.predictions):
        found += [_lenient(way) for way in found]
    return found


def conventional_positive(classes: list[str]) -> str | None:
    folded = {label.casefold(): label for label in classes}
    return next((folded[pair[1]] for pair in _NEGATIVE_POSITIVE if set(pair) == set(folded)), None)


def _without_case(text: str) -> str:
    return " ".join(text.casefold().split())


def _bare_words(text: str) -> str:
    return " ".join(
        word for word in re.sub(r"[^\w\s]|_", "", text.casefold()).split() if word not in ("a", "an", "the")
    )


def _of_matches(columns: Columns) -> list[Way]:
    found = [Way(), Way(False, "with case and spaces ignored", fold=_without_case)]
    # Without their punctuation, the classes `-1` and `1` would be one, and every prediction right.
    if columns.free_text or len({*map(_bare_words, columns.classes)}) == len({*map(_without_case, columns.classes)}):
        found.append(Way(False, "with case, punctuation and articles ignored", fold=_bare_words))
    return found


def _lenient(way: Way) -> Way:
    wording = ", ".join(filter(None, [way.wording, "with 0/0 counted as 1"]))
    return replace(way, usual=False, wording=wording, settle="", undefined=1)


def _of_classes(scorer: Scorer, columns: Columns) -> list[Way]:
    if scorer.positive is not None:
        return [Way(positive=normal_label(scorer.positive))]
    averages = _averages(scorer)
    seen = sorted({*columns.classes, *columns.predictions})
    if len(seen) > len(columns.classes):
        only = ", over the classes that are some row's label"
        averages += [replace(way, usual=False, wording=way.wording + only, labelled_only=True) for way in averages]
    pair = columns.classes if len(columns.classes) == 2 else seen
    return averages if scorer.average or len(pair) > 2 else _positives(scorer, pair) + averages


def _averages(scorer: Scorer) -> list[Way]:
    return [
        Way(bool(scorer.average), f"as the {name} average", f"declare `scorer: {scorer.base}_{name}`", average=name)
        for name in ([scorer.average] if scorer.average else AVERAGES)
    ]


def _positives(scorer: Scorer, pair: list[str], usual: str | None = None) -> list[Way]:
    usual = usual or conventional_positive(pair)
    return [
        Way(
            label == usual,
            f"with `{one_line(label, 40)}` as the positive class",
            f'declare the positive class, as in `scorer: "{scorer.base}:CLASS"`',
            positive=label,
        )
        for label in sorted(pair, key=lambda label: label != usual)
    ]


def _of_scores(scorer: Scorer, columns: Columns) -> list[Way]:
    classes, named = columns.classes, columns.class_scores
    declared = None if scorer.positive is None else normal_label(scorer.positive)
    if len(classes) < 2:
        raise Unscorable("every row has the same label")
    sources = [Way()] if len(named) == len(classes) else _single_scores(columns, declared)
    if scorer.base == "log_loss":
        return sources
    if declared is not None:
        return [replace(source, positive=declared) for source in sources]
    averages = _averages(scorer)
    if len(classes) > 2:
        pairwise = scorer.base == "roc_auc" and scorer.average in ("", "macro") and len(classes) <= _MOST_PAIRED
        return averages + ([Way(False, "as the mean over pairs of classes", average="ovo")] if pairwise else [])
    if scorer.base == "roc_auc":  # it is the same for either class, as is its macro or weighted average
        targets = [Way(positive=classes[1]), *([] if scorer.average != "micro" else averages)]
        return [_both(target, source) for source in sources for target in targets]
    return [
        _both(target, source) for source in sources for target in _positives(scorer, classes, source.owner) + averages
    ]


def _both(target: Way, source: Way) -> Way:
    return replace(
        target,
        usual=target.usual and source.usual,
        wording=", ".join(filter(None, [target.wording, source.wording])),
        settle=target.settle if source.usual else source.settle,
        column=source.column,
        owner=source.owner,
    )


def _single_scores(columns: Columns, declared: str | None) -> list[Way]:
    """The meanings of one column of scores, which is enough for two classes."""
    classes, named = columns.classes, columns.class_scores
    if len(classes) > 2:
        lacking = [f"score_{label}" for label in classes if label not in named]
        raise Unscorable("it takes a `score_CLASS` column for each class", f"there is no {_listed(lacking)}")
    if named:
        return [Way(column=name, owner=label) for label, name in named.items()]
    if "score" in columns.written:
        column = "score"
    elif "prediction" in columns.written and columns.foreign and np.isfinite(as_numbers(columns.predictions)).all():
        column = "prediction"
    else:
        raise Unscorable(NO_SCORES)
    usual = declared or _owner_by_threshold(columns, column) or conventional_positive(classes)
    found = [
        Way(
            label == usual,
            f"with `{column}` as the score of `{one_line(label, 40)}`",
            "name the column after the class that it is the score of, as `score_CLASS`",
            column=column,
            owner=label,
        )
        for label in sorted(classes, key=lambda label: label != usual)
    ]
    numbers = columns.numbers(column)
    if column == "score" and "prediction" in columns.written and ((numbers >= 0.5) & (numbers <= 1)).all():
        wording = "with `score` as the confidence in the predicted class"
        found = [replace(way, usual=way.usual and declared is not None) for way in found]
        found.append(Way(False, wording, "write a `score_CLASS` column instead", column=column))
    return found


def _owner_by_threshold(columns: Columns, column: str) -> str | None:
    """The class that is predicted exactly where the score is high."""
    if column == "prediction" or "prediction" not in columns.written:
        return None
    numbers = columns.numbers(column)
    for label in columns.classes:
        chosen = columns.predictions == label
        if 0 < chosen.sum() < len(chosen) and numbers[chosen].min() >= numbers[~chosen].max() and np.ptp(numbers):
            return label
    return None


def _listed(names: list[str]) -> str:
    return some(f"`{one_line(name, 40)}`" for name in names)
