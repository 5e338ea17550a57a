"""One result against its predictions and the pinned labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from harness.checks.recompute.common import NothingBehind, Said, shown
from harness.errors import CheckFailed, CheckWarning, Objection, Skipped, Undecided
from harness.records.key import Key
from harness.records.receipt import Evidence
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.scoring import BadPredictions, Scorer, Unscorable
from harness.scoring.columns import Columns, TextArray, class_mappings, each
from harness.scoring.diagnosis import HARD_LABELS, MISTAKES, Mismatch, Mistake, undecidable
from harness.text import one_line, some

NEAR = 0.01  # the share by which a value may differ without comment, where the files leave room for it
AS_LABELS = "write each `prediction` as a label; a probability belongs in `score`"


def against_predictions(part: Attempt, scorer: Scorer, result: Result) -> Said:
    rows = part.scored if scorer.reads_labels else part.rows.aligned if part.rows.dataset else part.rows.predictions
    columns = Columns.of(rows)
    # A value whose n counts the rows is about the rows, and is no mean over groups.
    if not (scorer.reads_groups or scorer.tentative or result.n == columns.count("group")):
        columns = replace(columns, units={name: cells for name, cells in columns.units.items() if name != "group"})
    return _Recomputation(part, result.key, scorer, result, columns).judge()


@dataclass(frozen=True)
class _Recomputation:
    part: Attempt
    key: Key
    scorer: Scorer
    result: Result
    columns: Columns
    mapping: str = ""  # in words, if class numbers in `columns` were replaced by labels

    def judge(self) -> Said:
        try:
            for tried in self._with_class_mappings():
                fitting = self.scorer.fitting(tried.columns, self.result.value, self.result.digits)
                if fitting:
                    return (yield from tried._confirm(fitting))
        except Unscorable as error:
            yield self._unscorable(error)
        else:
            yield from tried._refuse()
        return []

    def _with_class_mappings(self) -> Iterator[_Recomputation]:
        """Yield this recomputation, and then one for each way to read its predictions as class numbers."""
        yield self
        for mapping in class_mappings(self.columns, self._known) if self.scorer.family.reads == "classes" else ():
            columns = self.columns.with_predictions(each(mapping.__getitem__, self.columns.predictions))
            pairs = (f"`{one_line(code, 20)}` as `{one_line(label, 20)}`" for code, label in mapping.items())
            yield replace(self, columns=columns, mapping=f"the predictions were read as classes: {some(pairs, 3)}")

    def _confirm(self, fitting: Scorer) -> Said:
        key, seen, exact = self.key, self.result, fitting.score(self.columns)
        if fitting.agree(exact, seen.value, seen.digits):
            yield Evidence(key, "recomputed", exact)
            return [*(yield from self._meaning(fitting)), self.mapping]
        # It agrees only with numbers that the predictions may have been rounded from, and coarse ones leave much room.
        if self._hard_labels():
            yield from self._refuse()
        elif self._far_from(exact):
            message = f"{key} is {shown(seen.value, seen, 0)}, where the predictions give {shown(exact, seen)}"
            help = f"write the numbers in {self._file} with more digits"
            yield CheckFailed(message, where=seen.where, notes=["only coarse rounding could explain that"], help=help)
        else:
            yield Evidence(key, "recomputed")
            return [*(yield from self._meaning(fitting)), f"{key} agrees as far as the rounded predictions can show"]
        return []

    def _meaning(self, fitting: Scorer) -> Said:
        """Say which variant gave the value, and warn if another is the usual one."""
        first = self.scorer.variants(self.columns)[0]
        variant, key = fitting.variant, self.key
        assert variant and first.variant
        if first.variant.usual and not variant.usual:
            usual = shown(replace(first, scale=fitting.scale).score(self.columns), self.result)
            message = f"{key} is the value {variant.wording}; in the usual way it is {usual}"
            declare = f"if that is meant, {variant.advice}" if variant.advice else ""
            yield CheckWarning(message, where=self.result.where, declare=declare)
        plain = variant.usual and variant == first.variant
        return [] if plain or not variant.wording else [f"{key} is the value {variant.wording}"]

    def _unscorable(self, error: Unscorable) -> CheckFailed:
        key, where = self.key, self.result.where
        certain = not (self.scorer.tentative or self._about_other_rows)  # that it was computed from these columns
        if certain and isinstance(error, BadPredictions):
            help = "predict every row: a mean that skips the missing ones is about fewer rows than n"
            return CheckFailed(f"{key} cannot come from these predictions: {error}", where=where, help=help)
        cause = self._hard_labels() if certain else None
        if cause:
            return CheckFailed(f"{key} has no scores behind it", where=where, notes=[cause.text], help=cause.help)
        raise (Skipped if certain else NothingBehind)(f"{key}: {error.detail}", help=f"correct {self._file}")

    def _refuse(self) -> Iterator[Objection]:
        """Fail the value, unless the files lack what it takes to decide."""
        key, seen, data = self.key, self.result, self.part.rows.dataset
        labels = f" and the {data.split} labels" if data and self.scorer.reads_labels else ""
        message = f"{key} was given as {shown(seen.value, seen, 0)}, but the {len(self.columns):,} predictions"
        message += f"{labels} give {self._expected()}"
        doubt = self._doubt()
        if doubt is None:
            notes, help, declare = self._advice()
            yield CheckFailed(message, where=seen.where, notes=notes, help=help, declare=declare)
            return
        expected = self.scorer.scaled_for(seen.value).variants(self.columns)[0].score(self.columns)
        if self._far_from(expected) and not self._not_classes:  # what whole replies give, as they stand, says nothing
            yield CheckWarning(message, where=seen.where, notes=[doubt.reason], help=doubt.help, declare=doubt.declare)
        reason = "; ".join(filter(None, [f"{key} could not be confirmed: {doubt.reason}", doubt.help]))
        raise type(doubt)(reason, help=doubt.help, declare=doubt.declare)

    def _doubt(self) -> Undecided | None:
        if self._about_other_rows:
            n = self.part.experiment.metrics[self.key.metric].n
            reason = f"its declared n is {n}, so it may be about other rows"
            return NothingBehind(reason, declare="a function marked with @scorer can compute it from them")
        data = self.part.rows.dataset
        whole_table = bool(data and data.spec.in_code and len(self.columns) == len(data.whole))
        return undecidable(self._mismatch, self._known, cross_validated=whole_table)

    def _advice(self) -> tuple[list[str], str, str]:
        """Return the notes, the help and what to declare, for a value that is refused."""
        data, scorer, columns = self.part.rows.dataset, self.scorer, self.columns
        declare = "if it is another quantity, declare its `scorer`, or define one with @scorer"
        if self.mapping:
            return [self.mapping], AS_LABELS, declare
        cause = self._mismatch.explain(MISTAKES)
        if cause:
            return [cause.text], cause.help, cause.declare or declare
        if data and data.spec.id is None and self.result.scored is None and data.stray_quotes:
            return [data.stray_quotes], "read the file with quoting off, as with `csv.QUOTE_NONE`", ""
        if self._not_classes:
            said, real = _examples(columns.predictions), _examples(columns.labels)
            return [f"the predictions ({said}) are not written as the labels are ({real})"], AS_LABELS, declare
        if scorer.family.reads == "rankings":
            help = "write a `score` for each row that was retrieved, higher for a better one"
            return [], help, f"every relevant item must be a row of the data; {declare}"
        if scorer.family.averaged and scorer.name == scorer.base and not columns.free_text:
            declare = f'if it is about one class, declare `scorer: "{scorer.base}:CLASS"`; {declare}'
        return [], f"compute it once, from the very rows written to {self._file}", declare

    def _far_from(self, exact: float) -> bool:
        return bool(abs(exact - self.result.value) > NEAR * abs(exact) + 10.0**-self.result.digits)

    @property
    def _not_classes(self) -> bool:
        """Does the metric read classes, where most of the predictions are something else?"""
        if self.scorer.family.reads != "classes":
            return False
        labels = sum(prediction in self._known for prediction in self.columns.predictions)
        return self.columns.foreign or (not self.columns.free_text and 2 * labels <= len(self.columns))

    @property
    def _about_other_rows(self) -> bool:
        own = (None, len(self.columns), self.columns.count("group") if self.scorer.reads_groups else None)
        return self.part.experiment.metrics[self.key.metric].n is not None and self.result.n not in own

    def _expected(self) -> str:
        """Return the usual value, or else those of the first few variants."""
        variants = self.scorer.scaled_for(self.result.value).variants(self.columns)
        pooled = [(s, s.variant) for s in variants if s.variant and not s.variant.mean_over]
        if pooled[0][1].usual:
            return shown(pooled[0][0].score(self.columns), self.result)
        return some((f"{shown(s.score(self.columns), self.result)} {v.wording}".strip() for s, v in pooled), 3)

    def _hard_labels(self) -> Mistake | None:
        # A perfect or a constant model has the same AUC either way, and two digits may agree by accident.
        seen, scale = self.result, self.scorer.scale
        telling = self.scorer.family.reads == "scores" and scale / 2 < seen.value < scale and seen.digits > 2
        return self._mismatch.explain([HARD_LABELS]) if telling else None

    @cached_property
    def _mismatch(self) -> Mismatch:
        in_file_order = self.columns.with_written(Columns.of(self.part.rows.predictions).written)
        return Mismatch(self.scorer, self.columns, self.result.value, self.result.digits, in_file_order)

    @property
    def _known(self) -> frozenset[str]:
        return self.part.data.labels if self.part.rows.dataset else frozenset()

    @property
    def _file(self) -> str:
        return str(self.part.experiment.predictions or "the predictions")


def _examples(cells: TextArray) -> str:
    return some((one_line(cell, 20) or "empty" for cell in pd.unique(cells)), 3)
