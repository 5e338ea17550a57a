"""What a metric's name leaves open, such as the positive class, the average, and the class that `score` is about.

Nothing is guessed. A variant is `usual` only if the name, the data or a convention says that it is meant.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.data.tables import normal_label
from harness.declaration.metric_names import MetricName
from harness.declaration.metric_table import AVERAGES, FAMILIES
from harness.errors import NO_SCORES, Unscorable
from harness.scoring.columns import Columns, as_numbers, conventional_positive
from harness.scoring.ranking import Convention, Ranking
from harness.text import one_line, some

_MOST_PAIRED = 30  # classes: the mean over their pairs is slow beyond this
_HEALTHY = {"healthy", "benign", "normal", "control", "absent"}  # never what a sensitivity is about


@dataclass(frozen=True)
class Variant:
    usual: bool = True
    wording: str = ""  # completes "it is the value ..."
    advice: str = ""  # what to declare or write, so that this variant is the usual one
    average: str = ""  # one of AVERAGES, or "ovo" for the mean over pairs of classes
    positive: str | None = None
    labelled_only: bool = False  # leave out of an average the classes that were only predicted
    undefined: int = 0  # a class's precision or recall where its divisor is zero
    simplify: Callable[[str], str] | None = None  # applied to both sides before they are compared
    column: str = ""  # the one column of numbers to read; empty for a `score_CLASS` for each class
    owner: str | None = None  # the class that `column` is the score of; None: each row's predicted class
    weights: str = ""  # of kappa: "linear" or "quadratic"
    summed: bool = False  # the Brier score is the sum over the classes, and not their mean
    top: int = 1  # the k of top-k accuracy
    ranking: Convention | None = None
    mean_over: str = ""  # "fold" or "group": it is computed within each, and averaged
    power: int = 1  # 2 where that is the root of the mean of their squares

    def also(self, wording: str, **changes: Any) -> Variant:
        """Return this variant with one more choice made, which `wording` names."""
        return replace(self, wording=", ".join(filter(None, [self.wording, wording])), **changes)


def variants(name: MetricName, positive: str | None, columns: Columns) -> list[Variant]:
    """Return every honest meaning of a name on all these rows together. If one is usual, it comes first."""
    positive = None if positive is None else normal_label(positive)
    if positive is not None and positive not in columns.classes:
        raise Unscorable("no row has the declared positive class", f"the labels are {_listed(columns.classes)}")
    family = FAMILIES[name.base]
    if family.reads == "rankings":
        return [Variant(True, c.wording, ranking=c) for c in Ranking.of(name.base, columns).conventions(name.cutoff)]
    if name.base in ("accuracy", "exact_match"):
        return _of_matches(columns)
    if family.reads == "numbers":
        first, *others = [column for column in ("prediction", "score") if column in columns.written] or ["prediction"]
        return [Variant(column=first), *(Variant(False, "of the `score` column", column=other) for other in others)]
    if family.reads == "scores":
        return _of_scores(name, positive, columns)
    if name.base == "cohen_kappa" and len(columns.classes) > 2 and not columns.free_text:
        return [Variant(), *(Variant(True, f"with {kind} weights", weights=kind) for kind in ("quadratic", "linear"))]
    if not family.averaged:
        return [Variant()]
    found = _of_classes(name, positive, columns)
    if name.base != "f1" and set(columns.classes) != set(columns.predictions):
        found += [v.also("with 0/0 counted as 1", usual=False, advice="", undefined=1) for v in found]
    return found


def with_means(pooled: list[Variant], columns: Columns, units: Iterable[str], root: bool) -> list[Variant]:
    """Return these variants, and then each as a mean over the folds or groups. `root` is for RMSE."""
    found, means = list(pooled), {1: "as the mean"} | ({2: "as the root of the mean square"} if root else {})
    for unit in units:
        if columns.count(unit) > 1 and (unit == "fold" or columns.count(unit) < len(columns)):
            for power, how in means.items():
                found += [v.also(f"{how} over the {unit}s", mean_over=unit, power=power) for v in pooled]
    return found


def _without_case(text: str) -> str:
    return " ".join(text.casefold().split())


def _bare_words(text: str) -> str:
    words = re.sub(r"[^\w\s]|_", "", text.casefold()).split()
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def _of_matches(columns: Columns) -> list[Variant]:
    found = [Variant(), Variant(False, "with case and spaces ignored", simplify=_without_case)]
    # Without their punctuation, the classes `-1` and `1` would be one, and every prediction right.
    if columns.free_text or len({*map(_bare_words, columns.classes)}) == len({*map(_without_case, columns.classes)}):
        found.append(Variant(False, "with case, punctuation and articles ignored", simplify=_bare_words))
    return found


def _of_classes(name: MetricName, positive: str | None, columns: Columns) -> list[Variant]:
    if positive is not None:
        return [Variant(positive=positive)]
    averages = _averages(name)
    seen = sorted({*columns.classes, *columns.predictions})
    if len(seen) > len(columns.classes):
        only = "over the classes that are some row's label"
        averages += [v.also(only, usual=False, labelled_only=True) for v in averages]
    pair = columns.classes if len(columns.classes) == 2 else seen
    if name.average or len(pair) > 2:
        return averages
    ill = [label for label in pair if label.casefold() not in _HEALTHY]
    return _positives(name, pair, ill[0] if FAMILIES[name.base].loose and len(ill) == 1 else None) + averages


def _averages(name: MetricName) -> list[Variant]:
    return [
        Variant(bool(name.average), f"as the {kind} average", f"declare `scorer: {name.base}_{kind}`", average=kind)
        for kind in ([name.average] if name.average else AVERAGES)
    ]


def _positives(name: MetricName, pair: list[str], usual: str | None) -> list[Variant]:
    advice = f'declare the positive class, as in `scorer: "{name.base}:CLASS"`'
    return _either(pair, usual, "with `{}` as the positive class", "positive", advice=advice)


def _either(pair: list[str], usual: str | None, wording: str, role: str, **choices: Any) -> list[Variant]:
    """Return a variant with each class in this role, the usual one first. A convention may say which that is."""
    usual = usual or conventional_positive(pair)
    roles: list[dict[str, Any]] = [{role: label} for label in sorted(pair, key=lambda label: label != usual)]
    return [Variant(own[role] == usual, wording.format(one_line(own[role], 40)), **choices, **own) for own in roles]


def _of_scores(name: MetricName, positive: str | None, columns: Columns) -> list[Variant]:
    classes, binary = columns.classes, len(columns.classes) == 2
    if len(classes) < 2:
        raise Unscorable("every row has the same label")
    if name.base == "top_k_accuracy" and binary:
        raise Unscorable("it takes three classes or more")
    sources = [Variant()] if len(columns.class_scores) == len(classes) else _single_scores(columns, positive)
    if name.base == "log_loss":
        return sources
    if name.base == "top_k_accuracy":
        tops = [name.cutoff] if name.cutoff else [2, 3, 4, 5, 10, 20]
        advice = "declare k, as in `scorer: top_5_accuracy`"
        return [Variant(bool(name.cutoff), f"of the top {top}", advice, top=top) for top in tops]
    if name.base == "brier":
        kinds = [("", False), ("summed over the classes", True)][:: 1 if binary else -1]
        return [v.also(how, summed=summed) for v in sources for how, summed in kinds]
    if positive is not None:
        return [replace(source, positive=positive) for source in sources]
    averages = _averages(name)
    if not binary:
        pairwise = name.base == "roc_auc" and name.average in ("", "macro") and len(classes) <= _MOST_PAIRED
        return averages + ([Variant(False, "as the mean over pairs of classes", average="ovo")] if pairwise else [])
    if name.base == "roc_auc":  # it is the same for either class, as is its macro or weighted average
        targets = [Variant(positive=classes[1]), *(averages if name.average == "micro" else [])]
        return [_read_from(source, target) for source in sources for target in targets]
    return [_read_from(s, target) for s in sources for target in _positives(name, classes, s.owner) + averages]


def _read_from(source: Variant, target: Variant) -> Variant:
    usual, advice = target.usual and source.usual, target.advice if source.usual else source.advice
    return target.also(source.wording, usual=usual, advice=advice, column=source.column, owner=source.owner)


def _single_scores(columns: Columns, declared: str | None) -> list[Variant]:
    """Return the meanings of one column of scores, which is enough for two classes."""
    classes, named = columns.classes, columns.class_scores
    if len(classes) > 2:
        lacking = [f"score_{label}" for label in classes if label not in named]
        raise Unscorable("it takes a `score_CLASS` column for each class", f"there is no {_listed(lacking)}")
    if named:
        return [Variant(column=name, owner=label) for label, name in named.items()]
    if "score" in columns.written:
        column = "score"
    elif "prediction" in columns.written and columns.foreign and np.isfinite(as_numbers(columns.predictions)).all():
        column = "prediction"
    else:
        raise Unscorable(NO_SCORES)
    usual = declared or _owner_by_threshold(columns, column)
    advice = "name the column after the class that it is the score of, as `score_CLASS`"
    found = _either(classes, usual, f"with `{column}` as the score of `{{}}`", "owner", advice=advice, column=column)
    numbers = columns.numbers(column)
    if column == "score" and "prediction" in columns.written and ((numbers >= 0.5) & (numbers <= 1)).all():
        wording = "with `score` as the confidence in the predicted class"
        found = [replace(v, usual=v.usual and declared is not None) for v in found]
        found.append(Variant(False, wording, "write a `score_CLASS` column instead", column=column))
    return found


def _owner_by_threshold(columns: Columns, column: str) -> str | None:
    """Return the class that is predicted exactly where the score is high."""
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
