"""Why a reported value is not the recomputed one: a usual mistake that reproduces it, or what the files lack."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from harness.declaration.metric_table import AVERAGES, FAMILIES
from harness.errors import HarnessError, Inconclusive, Unscorable
from harness.scoring.columns import Columns, as_numbers, words
from harness.scoring.ranking import Ranking, usual_range
from harness.scoring.scorer import Scorer

_BATCH_SIZES = (32, 64, 16, 128, 256, 8, 512, 1024, 4, 10, 20, 24, 25, 48, 50, 100, 200, 500, 1000)
_FOLDS = (3, 5, 9, 10, 11)  # some of these leave folds of unequal size, whatever the number of rows
_MOST_ROWS, _MOST_PAIRED_ROWS, _MOST_CLASSES = 50_000, 3000, 50  # beyond these, a search takes longer than it is worth

Candidates = Iterable[tuple[float, object]]  # values, each with what fills the `{}` in its mistake's text


@dataclass(frozen=True)
class Mistake:
    text: str
    help: str
    candidates: Callable[[Mismatch], Candidates]
    declare: str = ""
    slow: bool = False  # it is not tried on very many rows


@dataclass(frozen=True)
class Mismatch:
    """A reported value that no accepted meaning of its metric gives."""

    scorer: Scorer
    columns: Columns
    value: float
    digits: int
    in_file_order: Columns  # the predictions as they came, beside the labels in the split's order

    def values(self, columns: Columns, scorer: Scorer | None = None, detail: str = "") -> Candidates:
        """Yield the value of each variant on these columns. In `detail`, `{variant}` stands for its wording."""
        with suppress(Unscorable, HarnessError):  # a plugin was not written for swapped columns
            for each in (scorer or self.scorer).variants(columns):
                yield each.score(columns), detail.replace("{variant}", getattr(each.variant, "wording", "")).strip()

    def agrees(self, value: float) -> bool:
        return math.isfinite(value) and self.scorer.agree(value, self.value, self.digits)

    @property
    def usual(self) -> Scorer:
        return self.scorer.variants(self.columns)[0]

    @property
    def exact(self) -> float:
        return self.usual.score(self.columns)

    def explain(self, mistakes: Iterable[Mistake]) -> Mistake | None:
        """Return the first of these that reproduces the reported value, with its words filled in."""
        for row in mistakes:
            with suppress(Unscorable), np.errstate(all="ignore"):  # what cannot be computed explains nothing
                for value, detail in () if row.slow and len(self.columns) > _MOST_ROWS else row.candidates(self):
                    if self.agrees(value):
                        declare = row.declare.format(name=self.scorer.name)
                        return replace(row, text=row.text.format(detail), declare=declare)
        return None


def _hard_labels(m: Mismatch) -> Candidates:
    if m.scorer.family.reads == "scores":
        predicted, classes = m.columns.predictions, m.columns.classes[:_MOST_CLASSES]
        hard = {f"score_{label}": np.where(predicted == label, "1", "0").astype(object) for label in classes}
        yield from m.values(m.columns.with_written(hard))


def _ties_by_relevance(m: Mismatch) -> Candidates:
    for scorer in m.scorer.variants(m.columns):
        if scorer.variant and scorer.variant.ranking:
            variant = replace(scorer.variant, ranking=replace(scorer.variant.ranking, ties="best"))
            yield from m.values(m.columns, replace(scorer, variant=variant))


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
        errors = np.abs(m.columns.targets[:, None] - m.columns.numbers(m.columns.main))
        mse = np.square(errors).mean()
        yield m.scorer.scale * {"mae": errors.mean(), "mse": mse, "rmse": mse**0.5}[m.scorer.base], ""


def _batches(m: Mismatch) -> Candidates:
    # Within five of the last digit, some size would fit by accident.
    if not (m.scorer.plugin or m.scorer.reads_groups) and abs(m.value - m.exact) * 10**m.digits >= 5:
        rows, score = np.arange(len(m.columns)), m.usual.resampler(m.columns)
        for size in (size for size in _BATCH_SIZES if size < len(rows)):
            with suppress(Unscorable):
                yield float(np.mean([score(rows[at : at + size]) for at in range(0, len(rows), size)])), size


HARD_LABELS = Mistake(
    "it was computed from the predicted classes, not from scores",
    "compute it from probabilities or decision values, and write them as `score` or `score_CLASS`",
    _hard_labels,
)
MISTAKES = [
    Mistake(
        "it is a percentage, printed without its % sign",
        "print the fraction, or a % sign",
        lambda m: ((100 * value, "") for value, _ in m.values(m.columns)),
        declare="if the script must stay, declare `scorer: 100*{name}`",
    ),
    Mistake(
        "it is a hundredth of that: a fraction was printed as a percentage",
        "drop the % sign",
        lambda m: ((value / 100, "") for value, _ in m.values(m.columns) if m.digits > 2),
    ),
    Mistake("its sign is reversed, as in a `neg_` scorer", "print the value itself", lambda m: [(-m.exact, "")]),
    Mistake(
        "it is the sum over the rows, not their mean",
        "divide by the number of rows",
        lambda m: [(m.exact * len(m.columns), "")] if m.scorer.family.loss else [],
    ),
    Mistake(
        "the rows are out of step: it is the value of the predictions in their file's order, ids ignored",
        "keep each id, label and prediction together through any shuffling or sorting",
        lambda m: m.values(m.in_file_order),
    ),
    HARD_LABELS,
    Mistake(
        "rows with the same score were ranked by their labels",
        "sort by the score alone, or share each tie's gain",
        _ties_by_relevance,
    ),
    Mistake(
        "its digits were cut off, not rounded",
        "round it",
        lambda m: [(math.trunc(m.exact * 10**m.digits) / 10**m.digits, "")],
    ),
    Mistake(
        "it was rounded to fewer digits than it was printed with",
        "round it once, when printing",
        lambda m: ((round(m.exact, fewer), "") for fewer in range(2, m.digits)),
    ),
    Mistake("the arguments are swapped", "pass the labels first, and then the predictions", _swapped, slow=True),
    Mistake("it is the value of {}", "compute the metric that is declared", _other_metric, slow=True),
    Mistake(
        "every label was compared with every prediction, as when shape (n, 1) is broadcast against (n,)",
        "flatten both arrays before comparing them",
        _broadcast,
    ),
    Mistake(
        "it is the mean of the values of batches of {} rows",
        "gather all the predictions, and compute the metric once",
        _batches,
        slow=True,
    ),
]


def undecidable(mismatch: Mismatch, known: Set[str], cross_validated: bool) -> Inconclusive | None:
    """Say what the files lack, if that could account for the value. `known` has the labels of every split."""
    reads = mismatch.scorer.family.reads
    if reads == "classes" and _answers_in_text(mismatch, known):
        reason = "some labels and predictions hold one another without being equal"
        return Inconclusive(reason, help="write each `prediction` as the answer that was compared")
    if cross_validated and not mismatch.columns.count("fold") and _near_a_mean_over_folds(mismatch):
        return Inconclusive("it may be a mean over folds", help="write each prediction's fold in a `fold` column")
    if reads == "rankings" and _near_an_order_of_ties(mismatch):
        return Inconclusive("it depends on the order of rows with the same score", help="write scores without ties")
    return None


def _answers_in_text(m: Mismatch, known: Set[str]) -> bool:
    """Is it a whole reply beside a bare label, or a bare answer beside a worked solution or a list of right ones?"""

    def holds(one: str, other: str) -> bool:
        short, long = sorted((" ".join(words(one)), " ".join(words(other))), key=len)
        return bool(short) and f" {short} " in f" {long} "

    columns = m.columns
    same, pairs = columns.labels == columns.predictions, zip(columns.labels, columns.predictions, strict=True)
    texts = np.isnan(as_numbers(columns.labels)) | np.isnan(as_numbers(columns.predictions))  # 5.2 does not hold 5
    within = same | texts & [(columns.free_text or said not in known) and holds(real, said) for real, said in pairs]
    if not m.scorer.counts_matches:
        return not columns.free_text and bool((within & ~same).mean() > 0.25)
    right = round(m.value / m.scorer.scale * len(columns))
    return bool(same.sum() < right <= within.sum()) and m.agrees(m.scorer.scale * right / len(columns))


def _near_a_mean_over_folds(m: Mismatch) -> bool:
    """The folds are not known, but random ones show how far their mean can lie from the pooled value."""
    random, rows = np.random.default_rng(0), len(m.columns)
    for variant in m.scorer.variants(m.columns):
        for folds in (folds for folds in _FOLDS if folds <= rows):
            with suppress(Unscorable):
                score = variant.resampler(m.columns)
                means = [np.mean([*map(score, np.array_split(random.permutation(rows), folds))]) for _ in range(20)]
                ends = [score(np.arange(rows)), *usual_range(list(map(float, means)))]
                if m.agrees(min(max(m.value, min(ends)), max(ends))):
                    return True
    return False


def _near_an_order_of_ties(m: Mismatch) -> bool:
    ranking = Ranking.of(m.scorer.base, m.columns)
    for scorer in m.scorer.variants(m.columns):
        convention = scorer.variant and scorer.variant.ranking
        if convention and convention.ties == "worst":
            low, high = (end * scorer.scale for end in ranking.chance_of_ties(convention))
            if m.agrees(min(max(m.value, low), high)):
                return True
    return False
