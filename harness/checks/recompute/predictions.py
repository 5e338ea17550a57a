"""One result against its predictions and the pinned labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from harness.checks.recompute.common import NothingBehind, Said, shown
from harness.errors import CheckFailed, CheckWarning, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.attempt import Attempt
from harness.records.key import Key
from harness.records.observation import Evidence, Observation
from harness.scoring import BadPredictions, Scorer, Unscorable
from harness.scoring.columns import Columns, Texts, known_labels
from harness.scoring.definitions import AS_LABELS, DEFINITIONS, OWN_SCORER
from harness.scoring.diagnosis import HARD_LABELS, MISTAKES
from harness.scoring.mismatch import Explanation, Mismatch
from harness.scoring.undecidable import of_another_kind, undecidable
from harness.text import one_line, some

NEAR = 0.01  # the share by which a value may differ without comment, where the files leave room for it


def against_predictions(part: Attempt, key: Key, scorer: Scorer, observation: Observation) -> Said:
    rows = part.scored if scorer.reads_labels else part.aligned if part.dataset else part.text_predictions
    columns = Columns.of(rows)
    # A value whose n counts the rows is about the rows, and is no mean over groups.
    if not (scorer.reads_groups or scorer.tentative or observation.n == columns.count("group")):
        columns = replace(columns, units={name: cells for name, cells in columns.units.items() if name != "group"})
    return _Result(part, key, scorer, observation, columns).judge()


@dataclass(frozen=True)
class _Result:
    part: Attempt
    key: Key
    scorer: Scorer
    observation: Observation
    columns: Columns

    def judge(self) -> Said:
        key, seen, columns = self.key, self.observation, self.columns
        try:
            fitting = self.scorer.fitting(columns, seen.value, seen.digits)
        except Unscorable as error:
            yield self._unscorable(error)
            return []
        if fitting is None:
            yield from self._refusal()
            return []
        exact = fitting.score(columns)
        if fitting.agree(exact, seen.value, seen.digits):
            yield Evidence(key, "recomputed", exact)
            return (yield from self._meaning(fitting))
        # Coarse scores leave much room for rounding, and the value of the predicted classes may lie within it.
        if self._hard_labels():
            yield from self._refusal()
            return []
        if self._far_from(exact):
            help = f"write the numbers in {self._file} with more digits"
            message = f"{key} is {shown(seen.value, seen, 0)}, where the predictions give {shown(exact, seen)}"
            yield CheckWarning(message, where=seen.where, notes=["only coarse rounding could explain that"], help=help)
            raise Inconclusive(f"the predictions have too few digits to confirm {key}", help=help)
        yield Evidence(key, "recomputed")
        return [*(yield from self._meaning(fitting)), f"{key} agrees as far as the rounded predictions can show"]

    def _meaning(self, fitting: Scorer) -> Said:
        """Say which variant gave the value, and warn if another is the usual one."""
        first = self.scorer.variants(self.columns)[0]
        variant, key = fitting.variant, self.key
        assert variant and first.variant
        if first.variant.usual and not variant.usual:
            usual = shown(replace(first, scale=fitting.scale).score(self.columns), self.observation)
            yield CheckWarning(
                f"{key} is the value {variant.wording}; in the usual way it is {usual}",
                where=self.observation.where,
                declare=f"if that is meant, {variant.advice}" if variant.advice else "",
            )
        plain = variant.usual and variant == first.variant
        return [] if plain or not variant.wording else [f"{key} is the value {variant.wording}"]

    def _unscorable(self, error: Unscorable) -> CheckFailed:
        key, where = self.key, self.observation.where
        certain = not (self.scorer.tentative or self._about_other_rows)  # that it was computed from these columns
        if certain and isinstance(error, BadPredictions):
            help = "predict every row: a mean that skips the missing ones is about fewer rows than n"
            return CheckFailed(f"{key} cannot come from these predictions: {error}", where=where, help=help)
        if certain and (cause := self._hard_labels()):
            return CheckFailed(f"{key} has no scores behind it", where=where, notes=[cause.text], help=cause.help)
        raise (Skipped if certain else NothingBehind)(f"{key}: {error.detail}", help=f"correct {self._file}")

    def _refusal(self) -> Iterator[Objection]:
        """Fail the value, unless the files leave room for it to be right."""
        key, seen, mismatch = self.key, self.observation, self._mismatch
        data = self.part.dataset
        whole_table = bool(data and data.spec.in_code and len(self.columns) == len(data.whole))
        definition = mismatch.explain(DEFINITIONS)
        if definition and not definition.warns:
            raise self._unconfirmed(Inconclusive(definition.text, help=definition.help, declare=definition.declare))
        lack = undecidable(mismatch, cross_validated=whole_table)
        if lack and (of_another_kind(mismatch) or not self._far_from(self._expected_scorer.score(self.columns))):
            raise self._unconfirmed(lack)
        labels = f" and the {data.split} labels" if data and self.scorer.reads_labels else ""
        message = f"{key} was given as {shown(seen.value, seen, 0)}, but the {len(self.columns):,} predictions"
        message += f"{labels} give {self._expected()}"
        if definition:
            lack = Inconclusive(definition.text, help=definition.help, declare=definition.declare)
        cause = mismatch.explain(MISTAKES)
        notes = [cause.text] if cause else []
        if doubt := lack or self._other_rows(cause):
            notes = [doubt.reason, *(f"or {note}" for note in notes)]
            yield CheckWarning(message, where=seen.where, notes=notes, help=doubt.help, declare=doubt.declare)
            raise self._unconfirmed(doubt)
        help = cause.help if cause else f"compute it once, from the very rows written to {self._file}"
        declare = cause.declare if cause else f"if it is another quantity, {OWN_SCORER}" * self.scorer.tentative
        if not cause and self.scorer.family.reads == "classes" and self.columns.foreign:
            said, real = (_examples(cells) for cells in (self.columns.predictions, self.columns.labels))
            notes, help = [f"the predictions ({said}) are not written as the labels are ({real})"], AS_LABELS
        yield CheckFailed(message, where=seen.where, notes=notes, help=help, declare=declare)

    def _far_from(self, exact: float) -> bool:
        return bool(abs(exact - self.observation.value) > NEAR * abs(exact) + 10.0**-self.observation.digits)

    def _other_rows(self, cause: Explanation | None) -> Undecided | None:
        """Why the script may rightly have scored other rows than those that the harness lined up."""
        data, scorer = self.part.dataset, self.scorer
        if data and data.spec.id is None and self.observation.rows is None and data.stray_quotes:
            return Inconclusive(data.stray_quotes, help="read the file with quoting off, as with `csv.QUOTE_NONE`")
        if self._about_other_rows:
            reason = f"its declared n is {self.part.options(self.key).n}, so it may be about other rows"
            return NothingBehind(reason, declare="a function marked with @scorer can compute it from them")
        needs_all_relevant = scorer.tentative and scorer.base in ("map", "ndcg")
        if needs_all_relevant and not cause and self.observation.value < self._expected_scorer.score(self.columns):
            reason = "it may count relevant items that are not rows of the data"
            return Inconclusive(reason, declare="add those rows, whose `score` is then left empty")
        return None

    @property
    def _about_other_rows(self) -> bool:
        own = (None, len(self.columns), self.columns.count("group") if self.scorer.reads_groups else None)
        return self.part.options(self.key).n is not None and self.observation.n not in own

    def _unconfirmed(self, why: Undecided) -> Undecided:
        said = "; ".join(filter(None, [f"{self.key} could not be confirmed: {why.reason}", why.help]))
        return type(why)(said, help=why.help, declare=why.declare)

    @property
    def _expected_scorer(self) -> Scorer:
        return self.scorer.scaled_for(self.observation.value).variants(self.columns)[0]

    def _expected(self) -> str:
        """The usual value, or else those of the first few variants."""
        variants = self.scorer.scaled_for(self.observation.value).variants(self.columns)
        pooled = [(each, each.variant) for each in variants if each.variant and not each.variant.mean_over]
        if pooled[0][1].usual:
            return shown(pooled[0][0].score(self.columns), self.observation)
        return some((f"{shown(s.score(self.columns), self.observation)} {v.wording}".strip() for s, v in pooled), 3)

    def _hard_labels(self) -> Explanation | None:
        # A perfect or a constant model has the same AUC either way, and two digits may agree by accident.
        seen, scale = self.observation, self.scorer.scale
        telling = self.scorer.family.reads == "scores" and scale / 2 < seen.value < scale and seen.digits > 2
        return self._mismatch.explain([HARD_LABELS]) if telling else None

    @cached_property
    def _mismatch(self) -> Mismatch:
        seen, data = self.observation, self.part.dataset
        in_file_order = self.columns.with_written(Columns.of(self.part.text_predictions).written)
        known = known_labels(data) if data else frozenset()
        return Mismatch(self.scorer, self.columns, seen.value, seen.digits, in_file_order, known)

    @property
    def _file(self) -> str:
        return str(self.part.experiment.predictions or "the predictions")


def _examples(cells: Texts) -> str:
    return some((one_line(cell, 20) or "empty" for cell in pd.unique(cells)), 3)
