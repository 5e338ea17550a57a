"""Honest ways to a value that is not the recomputed one, which the files alone cannot confirm."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.scoring.causes import MOST_CLASSES, Cause, Mismatch, first
from harness.scoring.columns import Columns, Texts, as_numbers, each, words
from harness.scoring.scorer import Unscorable
from harness.scoring.ways import conventional_positive

_OWN_SCORER = "define it with @scorer"
_MOST_PERMUTED = 4  # classes
_FOLDS = (3, 5, 9, 10, 11)  # some of these leave folds of unequal size, whatever the number of rows


@dataclass(frozen=True)
class Excuses:
    mismatch: Mismatch
    known: Set[str]  # the labels of every split
    cross_validated: bool = False

    def find(self) -> Cause | None:
        searches = [self._mean_of_folds] if self.cross_validated else []
        if self.mismatch.scorer.family.reads == "classes":
            searches += [self._renamed, self._extracted, self._not_classes, self._some_classes, self._absent]
        return first(searches)

    def _mean_of_folds(self) -> Iterator[Cause]:
        """The folds are not known, but random ones show how far their mean can lie from the pooled value."""
        seen, random = self.mismatch, np.random.default_rng(0)
        rows = len(seen.columns)
        for variant in seen.scorer.variants(seen.columns):
            pooled, score = variant.score(seen.columns), variant.resampler(seen.columns)
            for folds in (folds for folds in _FOLDS if folds <= rows):
                with suppress(Unscorable):
                    means = [np.mean([*map(score, np.array_split(random.permutation(rows), folds))]) for _ in range(20)]
                    ends = [pooled, np.mean(means) - 4 * np.std(means), np.mean(means) + 4 * np.std(means)]
                    if seen.agrees(np.clip(seen.value, min(ends), max(ends))):
                        yield Cause(
                            f"it may be a mean over folds; all the predictions together give {pooled:.6g}",
                            "compute it once, from the predictions of all the folds",
                        )

    def _renamed(self) -> Iterator[Cause]:
        seen = self.mismatch
        if any(seen.gives(seen.columns.with_predictions(renamed)) for renamed in _renamings(seen.columns)):
            yield seen.in_other_words()

    def _extracted(self) -> Iterator[Cause]:
        """A whole reply beside a bare label, or a bare answer beside a worked solution or a list of right ones."""
        seen, columns = self.mismatch, self.mismatch.columns
        same, pairs = columns.labels == columns.predictions, zip(columns.labels, columns.predictions, strict=True)
        within = same | [(columns.free_text or said not in self.known) and _holds(real, said) for real, said in pairs]
        if seen.scorer.counts_matches:
            right = round(seen.value / seen.scorer.scale * len(columns))
            plausible = same.sum() < right <= within.sum() and seen.agrees(seen.scorer.scale * right / len(columns))
        else:
            plausible = (within & ~same).mean() > 0.25
        if plausible:
            yield Cause(
                "some labels and predictions hold one another without being equal",
                f"write each `prediction` as the answer that was compared, or {_OWN_SCORER}",
            )

    def _not_classes(self) -> Iterator[Cause]:
        scorer, columns = self.mismatch.scorer, self.mismatch.columns
        # A class may have a comma in its name, but the items of lists come again in other lists.
        items = Counter(item for label in self.known for item in set(map(words, re.split("[,;|]", label))))
        lists = any(label.startswith("[") for label in columns.classes) or (
            max(items.values()) > 1 and items.total() > len(self.known)
        )
        by_words = not scorer.average or any(" " in label for label in columns.classes)  # answers, or rows of tags
        answers = by_words and columns.free_text and not set(columns.predictions) <= self.known
        if scorer.family.averaged and (lists or answers):
            yield Cause("the labels look like lists or free text, not like classes", _OWN_SCORER)

    def _some_classes(self) -> Iterator[Cause]:
        seen = self.mismatch
        scorer, columns = seen.scorer, seen.columns
        if not scorer.family.averaged or scorer.positive is not None or not 2 < len(columns.classes) <= MOST_CLASSES:
            return
        for label in () if scorer.average else columns.classes:
            if seen.gives(columns, one := replace(scorer, positive=label)):
                yield Cause(f"it is the value of the class `{label}` alone", f'declare `scorer: "{one.name}"`')
        if scorer.average in ("", "micro"):  # as for relations and tags, where the commonest class means "none"
            none = pd.Series(columns.labels).mode()[0]
            real, said = columns.labels != none, columns.predictions != none
            out_of = {"precision": said.sum(), "recall": real.sum(), "f1": (said.sum() + real.sum()) / 2}[scorer.base]
            if out_of and seen.agrees(scorer.scale * (real & (columns.labels == columns.predictions)).sum() / out_of):
                yield Cause(f"it leaves out the class `{none}`", _OWN_SCORER)

    def _absent(self) -> Iterator[Cause]:
        scorer, columns = self.mismatch.scorer, self.mismatch.columns
        present = len({*columns.classes, *columns.predictions})
        if scorer.family.averaged and scorer.average in ("", "macro") and len(self.known) > present:
            macro = replace(scorer, average="macro", positive=None).score(columns)
            if self.mismatch.agrees(macro * present / len(self.known)):
                yield Cause("it counts as zero the classes that these rows lack", "average over the classes present")


def _holds(one: str, other: str) -> bool:
    short, long = sorted((" ".join(words(one)), " ".join(words(other))), key=len)
    return bool(short) and f" {short} " in f" {long} "


def _renamings(columns: Columns) -> Iterator[Texts]:
    """Predictions that are in other words than the labels, put into those words in each likely way."""
    classes, said = columns.classes, sorted(set(columns.predictions))
    if set(said) <= set(classes):
        return
    by_value = [classes[at] for at in np.argsort(as_numbers(np.array(classes, dtype=object)), kind="stable")]
    numberings = (by_value, classes, list(pd.unique(columns.labels)))
    keys = [{str(number): label for number, label in enumerate(order)} for order in numberings]
    if columns.foreign and 1 < len(said) <= 2 * len(classes) and not columns.free_text:
        pairs = Counter(zip(columns.predictions, columns.labels, strict=True))
        keys.append(dict(pair for pair, _ in reversed(pairs.most_common())))
        few = len(said) <= len(classes) <= _MOST_PERMUTED
        orders = itertools.permutations(classes) if few else [by_value]
        keys += [dict(zip(said, order, strict=False)) for order in orders]
    yield from (each(key.__getitem__, columns.predictions) for key in keys if set(said) <= key.keys())
    if len(classes) == 2 and np.isfinite(numbers := as_numbers(columns.predictions)).all():
        high = conventional_positive(classes) or classes[1]
        yield np.where(numbers > 0.5, high, classes[classes[0] == high]).astype(object)
