"""Does each reported value follow the labels?"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from harness.checks.label_probe.draws import Draw
from harness.checks.label_probe.part import SEED_IT, PartRun, PartVerdict, ProbedPart
from harness.errors import HarnessError, Inconclusive
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring import Scorer, Unscorable
from harness.scoring.chance import chance
from harness.scoring.columns import Columns
from harness.text import some

STILL_RUNS = 5  # uniform draws before a value that never moves is refused: on few rows it can hold by luck
NOISE_RUNS = 2  # under the true labels, before a movement is put down to the labels
HALF_RUNS = 2  # with the later half redrawn, before a value is said to ignore that half
WRITE_PREDICTIONS = "write predictions that the metric can be recomputed from"
FAR = 3  # standard errors


@dataclass
class Values:
    """The tests of one part's values. Each adds what it finds to the verdict."""

    part: ProbedPart
    scorers: Mapping[Key, Scorer | None]  # of the results that depend on labels; None where only the name says so
    verdict: PartVerdict

    def __post_init__(self) -> None:
        self.true, self.split = self.part.true.results, self.verdict.split
        self.recomputed = {key: variant for key in self.scorers if (variant := self._variant(key))}
        self.others = [key for key in self.scorers if key not in self.recomputed]

    @cached_property
    def typical(self) -> Columns:
        return self.part.draws.typical(self.part.rows)

    def compare_with_recomputed(self, run: PartRun) -> None:
        """Each value that the true predictions gave must be the one that this run's predictions and labels give."""
        for key, variant in self.recomputed.items():
            scorer, result = self.scorers[key], run.results[key]
            assert scorer
            try:
                if not scorer.fitting(run.columns, result.value, result.digits):
                    self._differs(key, variant, run)
                elif key not in self.verdict.followed and self._moved_by_labels(key, variant, run):
                    self.verdict.followed.append(key)
            except (Unscorable, HarnessError) as error:
                raise Inconclusive(f"{key} could not be computed on redrawn labels: {error}") from None

    def _differs(self, key: Key, variant: Scorer, run: PartRun) -> None:
        """Refuse a value, unless it went two thirds of the way to the recomputed one, as a lenient judge's does."""
        value, true = run.results[key].value, self.true[key].value
        if variant.tentative and value != true:  # two formulas of a loose name may agree on the true labels alone
            reason = f"{key} may have another definition, which shows only on redrawn labels"
            raise Inconclusive(reason, declare="declare its `scorer`, or define one with @scorer")
        exact = variant.score(run.columns)
        if 2 * abs(value - exact) < abs(value - true):
            seen = f"{key} follows the labels, but was {value:.6g} where {variant.name} is {exact:.6g}"
            help = "if it forgives some differences, write each row's score"
            raise Inconclusive(f"with the labels redrawn, {seen}", help=help, declare="declare those as `samples`")
        seen = (
            f"it {'stayed at' if value == true else 'was'} {value:.6g}, where that run's predictions give {exact:.6g}"
        )
        self.verdict.refuse_value(key, self.true[key], f"with the labels redrawn {seen}")

    def refuse_if_still(self, opening: Sequence[Draw]) -> None:
        """Of the values that cannot be recomputed, object to those that never move, or never come down to chance."""
        runs = list(self.part.runs(opening))
        for key in self.others:
            scorer = self._known_scorer(key)
            if self._still(key, runs):
                self._stood_still(key)
            # An F1 of free text counts shared words, and what chance gives there is not known.
            elif not (scorer and scorer.family.averaged and self.typical.free_text) and self._above_chance(key, runs):
                seen = f"stayed better than chance with the {self.split} labels drawn at random: {_listed(key, runs)}"
                self._warn(key, seen, "check that it is about this split, and that the labels do not reach the model")

    def credit_movement(self, opening: Sequence[Draw]) -> None:
        """Of the values that cannot be recomputed, credit those that the labels, and all of them, moved."""
        runs = list(self.part.runs(opening))
        for key in self.others:
            if self._still(key, list(self.part.seen.values())) or self._above_chance(key, runs):
                continue
            scorer = self._known_scorer(key)
            if scorer is None and self._ignores_later_half(key):
                help = "score every row; a list that is nested one level too deep is often read as one row"
                self._warn(key, f"did not move when the later half of the {self.split} labels was redrawn", help)
            elif self._moves_anyway(key, scorer, runs):
                reason = f"{key} moves from run to run anyway, so nothing shows that it reads the labels"
                self.verdict.doubts.append(Inconclusive(reason, help=f"{SEED_IT}, or {WRITE_PREDICTIONS}"))
            else:
                self.verdict.followed.append(key)

    def refuse_if_above_chance(self, runs: Sequence[PartRun]) -> None:
        """In cross-validation with every label drawn at random, there is nothing left to learn."""
        for key, scorer in self.scorers.items():
            still, above = self._still(key, runs), self._above_chance(key, runs)
            seen = f"{_listed(key, runs)}, each over three standard errors better than chance"
            if above and still:
                self.verdict.refuse_value(key, self.true[key], f"with every label drawn at random it was {seen}")
            elif above and scorer and not scorer.family.one_sided:  # a precision may rest on a handful of rows
                self.verdict.refuse_cross_validation(f"{key} was {seen}")
                return
            elif still and self._known_scorer(key) is None:
                self._stood_still(key)

    def _stood_still(self, key: Key) -> None:
        scorer, true, draws = self._known_scorer(key), self.true[key], self.part.draws
        named = self.scorers[key]
        # A useless model has a BLEU of 0, or a sensitivity of 1, on any labels.
        is_at_a_limit = true.value == 0 or (named and named.family.one_sided and true.value in (1, 100))
        if scorer is None and not is_at_a_limit:
            help = "check that it is computed on every run, from this split's labels, and is not typed in or cached"
            self._warn(key, f"stayed at {true.value:.6g} however the {self.split} labels were redrawn", help)
        elif scorer is None or may_stand_still(scorer, true, self.typical, self.part.true.columns):
            reason = f"{key} never moved, but neither would that of a model that is no better than chance"
            self.verdict.doubts.append(Inconclusive(reason, help=WRITE_PREDICTIONS))
        else:
            with suppress(Inconclusive):  # the runs so far are enough, if there can be no more
                more = [draws.uniform(number) for number in range(STILL_RUNS)]
                if not self._still(key, list(self.part.runs(more, f"since {key} did not move"))):
                    return
            seen = f"it stayed at {true.value:.6g} in {len(self.part.seen)} runs with the labels redrawn"
            self.verdict.refuse_value(key, true, seen)

    def _warn(self, key: Key, seen: str, help: str) -> None:
        """These are no errors: a value may be about another split, and a constant baseline's BLEU never moves."""
        self.verdict.warn(f"{key} {seen}", where=self.true[key].where, help=help)

    def _ignores_later_half(self, key: Key) -> bool:
        draws = self.part.draws
        halves = [draws.later_half(number) for number in range(HALF_RUNS)]
        halves = [half for half in halves if (half.labels != draws.unchanged.labels).any()]
        # One at a time, since the first nearly always settles it.
        return bool(halves) and all(self._still(key, self.part.runs([half])) for half in halves)

    def _moves_anyway(self, key: Key, scorer: Scorer | None, runs: Sequence[PartRun]) -> bool:
        if self.part.makes_predictions:  # they held, and so there is no sign of noise
            return False
        repeats = self.part.draws.repeats(self.part.draws.unchanged, NOISE_RUNS)
        # The fall is measured from a rerun, since the first run had more than the true labels: it had the network.
        (control,) = self.part.runs(repeats[:1], "as a control")
        if scorer and beats_chance(scorer, control.results[key], self.typical):
            before, *after = (_lead(scorer, run.results[key], self.typical) or 0 for run in (control, *runs))
            if before - max(after) > FAR:  # noise from run to run would not make it fall so far on every draw
                return False
        return not all(self._still(key, self.part.runs([each], "as a control")) for each in repeats)

    def _moved_by_labels(self, key: Key, variant: Scorer, run: PartRun) -> bool:
        """A value that is the same on any labels, such as a mean of scores, passes a test that it could not fail."""
        if run.results[key].value == self.true[key].value:
            return False
        true = self.part.true.columns
        return not variant.plugin or variant.score(true.with_labels(run.columns.label)) != variant.score(true)

    def _still(self, key: Key, runs: Iterable[PartRun]) -> bool:
        return all(run.results[key].value == self.true[key].value for run in runs)

    def _above_chance(self, key: Key, runs: Sequence[PartRun]) -> bool:
        scorer = self._known_scorer(key)
        return scorer is not None and all(beats_chance(scorer, run.results[key], self.typical) for run in runs)

    def _known_scorer(self, key: Key) -> Scorer | None:
        """Return no scorer for a name that other fields use otherwise, unless the predictions have confirmed it."""
        scorer = self.recomputed.get(key) or self.scorers[key]
        return None if scorer is None or (scorer.tentative and key not in self.recomputed) else scorer

    def _variant(self, key: Key) -> Scorer | None:
        """Return the way in which the true run's predictions give its value, if they do."""
        scorer, columns = self.scorers[key], self.part.true.columns
        with suppress(Unscorable):
            if scorer and columns.written and "aggregated" not in self.true[key].evidence:
                return scorer.fitting(columns, self.true[key].value, self.true[key].digits)
        return None


def _listed(key: Key, runs: Sequence[PartRun]) -> str:
    return some(f"{run.results[key].value:.4g}" for run in runs)


def beats_chance(scorer: Scorer, result: Result, labels: Columns) -> bool:
    return not _one_sided(scorer, result) and (_lead(scorer, result, labels) or 0) > FAR


def may_stand_still(scorer: Scorer, result: Result, drawn: Columns, true: Columns) -> bool:
    """Could an honest evaluation give this same value on any labels? `drawn` are spread as the draws are."""
    lead = _lead(scorer, result, drawn)
    if scorer.plugin or _one_sided(scorer, result):
        return True
    if lead is None or lead > FAR:
        return False
    # Some metrics have a floor where a constant model rests. These have none but 0: only rounding can hold them.
    has_no_floor = scorer.family.reads == "numbers" or (scorer.base == "f1" and not scorer.average)
    enough_digits = 10.0**-result.digits < abs(result.value) / math.sqrt(len(drawn)) / 2
    if result.value and (scorer.counts_matches or (has_no_floor and enough_digits)):
        return lead >= -FAR and not beats_chance(scorer, result, true)
    return True


def _one_sided(scorer: Scorer, result: Result) -> bool:
    """A model that always, or hardly ever, says yes gets these on any labels."""
    return scorer.family.one_sided and not scorer.average and result.value in (0, scorer.scale)


def _lead(scorer: Scorer, result: Result, labels: Columns) -> float | None:
    """Return by how many standard errors the value beats chance, at the least that its rounding allows."""
    level = chance(scorer, labels)
    if level is None:
        return None
    level, value = level / scorer.scale, result.value / scorer.scale
    root = math.sqrt(min(len(labels), result.n or len(labels)))  # n may count groups
    # The spread of one row's share in the value. R² is the square of a correlation, whose spread is one.
    if scorer.family.loss:
        spread = level
    elif scorer.family.low == -1:
        spread = 1
    else:
        spread = {"r2": FAR / root, "roc_auc": 3**-0.5}.get(scorer.base) or math.sqrt(level * (1 - level))
    lead = level - value if scorer.family.loss else value - level
    certain = max(abs(lead) - 0.5 * 10.0**-result.digits / scorer.scale, 0)
    return math.copysign(certain * root / (spread or 1), lead)
