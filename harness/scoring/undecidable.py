"""Where the files lack what it takes to confirm a value or to refute it."""

from collections.abc import Set
from contextlib import suppress

import numpy as np

from harness.errors import Inconclusive
from harness.scoring.columns import as_numbers, words
from harness.scoring.diagnosis import Mismatch
from harness.scoring.errors import Unscorable
from harness.scoring.ranking import Ranking, usual_range

_FOLDS = (3, 5, 9, 10, 11)  # some of these leave folds of unequal size, whatever the number of rows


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
    for scorer in m.scorer.variants(m.columns) if ranking.tied else ():
        convention = scorer.variant and scorer.variant.ranking
        if convention and convention.ties == "worst":
            low, high = (end * scorer.scale for end in ranking.chance_of_ties(convention))
            if m.agrees(min(max(m.value, low), high)):
                return True
    return False
