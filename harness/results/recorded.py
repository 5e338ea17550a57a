"""What the trace adds to the chosen claims: an n and scored rows, a contradiction, or the name that a claim lacks."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.claims import Chosen, Claim, Claims, LeftOut, Unread, as_written, wanted_split, within_rounding
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import metric_of, parse, same_metric, split_of, words
from harness.errors import ReadError
from harness.recorder.confirm import Confirmation, Confirmer, distinct, has_a_model, significant_digits, why_unconfirmed
from harness.recorder.graph import Learn, Score, Trace
from harness.recorder.model_names import is_name_of, mentions_model
from harness.recorder.reading import read_trace
from harness.recorder.statistics import Statistic
from harness.records.key import Key
from harness.results.result import Contradiction, Entries, Result
from harness.results.rows import Rows
from harness.results.statistics import quantity_of, table_of
from harness.text import some

if TYPE_CHECKING:
    import pandas as pd


_QUOTED = 6
_OF_THE_NEGATIVE_CLASS = ("specificity", "negative_predictive_value")
_EXACT = 4  # decimals that are granted to a number such as `1.0` that is exact, so that it does not match 0.97


@dataclass(frozen=True)
class DeclaredMetric:
    """What a declared name and its `scorer` say that a score must be."""

    name: str
    metric: str
    kind: str  # "train", "val", "cv", "bootstrap", or nothing
    factor: int  # from the metric's own value to the declared one

    @classmethod
    def of(cls, name: str, options: MetricOptions) -> DeclaredMetric:
        said, parts = options.scorer or name, words(name)
        kind = parts[0] if parts[1:] and parts[0] in ("cv", "bootstrap") else split_of(name)
        factor = 100 if re.match(r"100 *\*", said) else -1 if "neg" in words(said)[:2] else 1
        return cls(name, metric_of(said), "" if kind in (None, "test") else str(kind), factor)


class Recorded:
    def __init__(self, source: Rows, output: Claims, trace: Trace | None) -> None:
        self.source, self.experiment = source, source.experiment
        self.trace = trace or read_trace(source.record.recording)
        self.declared = [DeclaredMetric.of(name, options) for name, options in self.experiment.metrics.items()]
        self.confirmer = Confirmer(self.trace, output, ["accuracy", *(each.metric for each in self.declared)])
        only_tables = all(quantity_of(name, options) for name, options in self.experiment.metrics.items())
        self.confirmations = [] if only_tables else self.confirmer.confirmations
        self._frames: dict[object, pd.DataFrame] = {}

    def resolve(self, chosen: Chosen) -> tuple[Entries, dict[str, LeftOut]]:
        """The results, and for each table the claims that are in none of its rows."""
        by_metric: dict[str, dict[Key, Claim | Unread]] = {name: {} for name in self.experiment.metrics}
        for key, choice in chosen.items():
            by_metric[key.metric][key] = choice
        entries, left_out = Entries(), dict(chosen.left_out)
        for declared in self.declared:
            own, name = by_metric[declared.name], declared.name
            named = self._statistics(name, own) or self._named_by_trace(declared, own, left_out.get(name))
            if named is None:
                entries |= {key: self._checked(key, choice, declared) for key, choice in own.items()}
                if name in left_out:
                    left_out[name] = self._name_strays(left_out[name], declared, entries)
                continue
            entries |= named[0]
            left_out.pop(name, None)
            if named[1]:
                message = f"{name} has values that no recorded call or prediction gives, so they are in no result"
                left_out[name] = LeftOut(message, "name each one's model, or print four digits", named[1], ())
        return entries, left_out

    def _name_strays(self, left_out: LeftOut, declared: DeclaredMetric, entries: Entries) -> LeftOut:
        """Add a value that names no model, as `Model RMSE` beside `Naive RMSE`, under its class. Return the rest."""
        taken = {entry.node.identity for entry in entries.values() if isinstance(entry, Result) and entry.node}
        found = [each for each in self.confirmations if each.score.model and self._may_be_named(each, declared)]
        unnamed = {each.claim.place: each for each in found if not each.kind and each.score.identity not in taken}
        strays = list(left_out.strays)
        for claim in left_out.strays if self.experiment.metrics[declared.name].by == {"model": None} else ():
            each = unnamed.get(claim.place)
            key = Key(declared.name, {"model": each.score.model if each else ""})
            if each and key not in entries:
                entries[key] = self._confirmed(key, each, declared)
                strays.remove(claim)
        return replace(left_out, strays=tuple(strays))

    def _statistics(self, name: str, own: dict[Key, Claim | Unread]) -> tuple[Entries, tuple[()]] | None:
        """The results of a table of statistics, unless the script itself names each one's model and term."""
        options = self.experiment.metrics[name]
        quantity = quantity_of(name, options)
        if quantity is None:
            return None
        named = {choice.place for choice in own.values() if isinstance(choice, Claim) and "term" in choice.fields}
        places = {claim.place for claim, statistic in self._reported.items() if statistic.quantity == quantity}
        if not places or (len(named) == len(own) and places <= named):
            return None
        return table_of(name, options, self._reported), ()

    @cached_property
    def _reported(self) -> dict[Claim, Statistic]:
        results = self.experiment.results
        with suppress(ReadError):  # the words' choice reports it
            source = Claims.of_files(self.source.files(results)) if results else self.confirmer.output
            return self.confirmer.statistics_in(source)
        return {}

    def _checked(self, key: Key, choice: Claim | Unread, declared: DeclaredMetric) -> Result | Unread:
        """A chosen claim stays the result, whatever the trace shows."""
        if isinstance(choice, Unread):
            return choice if choice.rivals else replace(choice, notes=[*choice.notes, why_unconfirmed(self.trace)])
        found = self.confirmer.confirm(choice, declared.metric, training=declared.kind == "train")
        if found:
            return self._confirmed(key, found, declared)
        other = self.confirmer.under_another_name(choice) if parse(declared.metric) else None
        if other and not same_metric(other.score.name, declared.metric):
            return self._unconfirmed(key, choice, Contradiction("metric", other.score))
        return self._unconfirmed(key, choice)

    def _named_by_trace(
        self, declared: DeclaredMetric, own: dict[Key, Claim | Unread], left_out: LeftOut | None
    ) -> tuple[Entries, tuple[Claim, ...]] | None:
        """Where the words chose no claim: the results that the trace can name, and the claims that it cannot.

        None if the words did choose, or if the trace does not settle it either.
        """
        options = self.experiment.metrics[declared.name]
        chosen = [choice for choice in own.values() if isinstance(choice, Claim) and not choice.other_split]
        if len(chosen) == len(own) or options.pattern or self.experiment.results or options.by.keys() - {"model"}:
            return None
        rivals = [claim for choice in own.values() if isinstance(choice, Unread) for claim in choice.rivals]
        named = {claim.place: claim for claim in [*chosen, *rivals, *(left_out.strays if left_out else ())]}
        confirmed = {claim.place for each in self.confirmations for claim in each.folds or [each.claim]}
        unconfirmed = tuple(claim for place, claim in named.items() if place not in confirmed)
        # A table may go without a number that is too short to be confirmed, with a warning, but without no other.
        too_short = all(significant_digits(claim) < 3 and not claim.n for claim in unconfirmed)
        if unconfirmed and not (options.by and too_short and len(unconfirmed) < len(named)):
            return None
        found = [
            each
            for each in self.confirmations
            if each.claim.place in named or ((options.by or not named) and self._may_be_named(each, declared))
        ]
        misnamed = self._misnamed(found, declared.name)
        found = self._plainest(distinct(found), declared, by_model=bool(options.by))
        has_another_metric = any(not same_metric(each.score.name, declared.metric) for each in found)
        if not found or (has_another_metric and parse(declared.metric)):
            return None
        if options.by:
            table = self._by_model(found, declared, options)
            return None if chosen and Key(declared.name) in table else (table | misnamed, unconfirmed)
        key = Key(declared.name)
        found = found[-1:] if options.take == "last" else found
        best = max(reversed(found), key=lambda each: each.digits)
        scores = [each.score for each in found]
        if all(score.n == best.score.n and within_rounding(score.value, best.score.value, 9) for score in scores):
            return {key: self._confirmed(key, best, declared)}, ()
        return {key: _ambiguous(key, found)}, ()

    def _misnamed(self, found: list[Confirmation], metric: str) -> Entries:
        """A score that is printed again under another model's name is not the same result twice."""
        entries = Entries()
        for each in found:
            named = self._other_model(Key(metric), each.claim, each.score)
            if named:
                key = Key(metric, {"model": named.name})
                entries[key] = self._unconfirmed(key, each.claim, Contradiction("model", each.score, named))
        return entries

    def _may_be_named(self, found: Confirmation, declared: DeclaredMetric) -> bool:
        """May a claim that does not name the declared metric take that name from its score?"""
        claim, score = found.claim, found.score
        # With no word to go by, a name has only its usual meaning, and a recall is not the other class's.
        other_class = declared.metric in _OF_THE_NEGATIVE_CLASS and score.name != declared.metric
        if score.meaning or other_class or not same_metric(declared.metric, score.name):
            return False
        if declared.kind == "cv":
            return found.kind == "cv" or score.fold is not None
        if declared.kind:
            return declared.kind == (claim.split if declared.kind == "val" else found.kind)
        split = self.experiment.evaluated if self.experiment.data else self.experiment.split
        wanted = wanted_split(declared.name, split)
        return claim.split != "train" and not (wanted and claim.split and claim.split != wanted)

    def _plainest(self, found: list[Confirmation], declared: DeclaredMetric, by_model: bool) -> list[Confirmation]:
        """Leave out training scores, a search's, a bootstrap's and a baseline's, where there are others."""
        exactly = [each for each in found if each.score.name == declared.metric]
        found = exactly or found
        if declared.kind:
            return found
        if by_model:
            plain = [each for each in found if each.kind in ("", "baseline")]
        else:
            has_model = has_a_model(self.trace)
            found = [each for each in found if not (each.kind == "baseline" and (has_model or each.claim.baseline))]
            plain = [each for each in found if not each.kind]
        found = plain or [each for each in found if each.kind != "train"] or found
        # A number that is called a test score outranks the others, or those of its own model.
        tested = {each.score.fit for each in found if each.claim.split == "test"}
        outranked = {each for each in found if (each.score.fit in tested if by_model else tested)}
        return [each for each in found if each.claim.split == "test" or each not in outranked]

    def _by_model(self, found: list[Confirmation], declared: DeclaredMetric, options: MetricOptions) -> Entries:
        """A result for each score, under its model's class. One that repeats is numbered, as in `SVC 2`."""
        last, seen, table = options.take == "last", Counter[str](), Entries()
        # A table may be sorted by its scores, so the calls number the models. But workers finish in any order.
        for each in sorted(found, key=lambda each: each.score.at) if self.trace.one_process and not last else found:
            model = each.score.model or "model"
            seen[model] += 1
            key = Key(declared.name, {"model": model if seen[model] == 1 or last else f"{model} {seen[model]}"})
            table[key] = self._confirmed(key, each, declared)
        required, models = options.by["model"], [key.by["model"] for key in table]
        if required is None or set(models) == set(required):
            return table
        message = f"{declared.name} is required for {some(required, 12)}, but was reported for {some(models, 12)}"
        return {Key(declared.name): Unread(message, "score and print exactly the required models")}

    def _confirmed(self, key: Key, found: Confirmation, declared: DeclaredMetric) -> Result:
        claim, score = found.claim, found.score
        # An n may count groups, or the cases of some classes. Nothing in the trace can be set against that.
        other_unit = self.experiment.metrics[key.metric].unit == "group" or not _counts_rows(score)
        if claim.n not in (None, score.n) and not other_unit:
            is_sure = found.significant >= 3 or bool(parse(declared.metric))
            return self._unconfirmed(key, claim, Contradiction("n", score) if is_sure else None)
        named = self._other_model(key, claim, score)
        if named:
            return self._unconfirmed(key, claim, Contradiction("model", score, named))
        result = Result(
            key,
            found.value * declared.factor,
            max(found.digits, _EXACT if found.exact else found.digits) - 2 * (declared.factor == 100),
            claim.n or score.n,
            claim,
            n_from="recorded" if claim.n in (None, score.n) else "printed",
            evidence=("printed", "recorded"),
            node=score,
        )
        return self._with_rows(result, score) if self._traces_rows else result

    def _other_model(self, key: Key, claim: Claim, score: Score) -> Learn | None:
        """The fit of the model that a claim names, if that model has no part in the score."""
        prediction = score.prediction
        if prediction is None or score.model.startswith("Dummy"):
            return None
        label = claim.place.quote.partition(claim.text)[0]
        nearby = f"{claim.heading} {claim.place.quote}"
        phrases = [*key.by.values(), *(name for name in claim.names if name in nearby), label]
        own = {score.model, *prediction.parts, *(node.name for node in score.ancestors())}
        if (mentions_model(claim, score) and not key.by) or any(is_name_of(phrases, name) for name in own):
            return None
        kind = "Classifier" if prediction.classifier else "Regressor"
        others = {fit.name: fit for fit in self.trace.fits if fit.model_kind == kind and fit.name not in own}
        return next((fit for name, fit in others.items() if is_name_of(phrases, name)), None)

    def _unconfirmed(self, key: Key, claim: Claim, contradiction: Contradiction | None = None) -> Result:
        why = "the trace contradicts its claim" if contradiction else why_unconfirmed(self.trace)
        if claim.n is None and not claim.partial:
            claim = replace(claim, partial=why)
        result = replace(Result.claimed(key, claim), contradiction=contradiction, untraced=why * self._traces_rows)
        return replace(result, n=contradiction.score.n, n_from="recorded") if contradiction and not claim.n else result

    @property
    def _traces_rows(self) -> bool:
        return self.source.dataset is not None and self.experiment.predictions is None

    def _with_rows(self, result: Result, score: Score) -> Result:
        from harness.recorder.scored_rows import Untraced, scored_rows

        try:
            if score.formula:
                raise Untraced("it is not computed over all the rows at once")
            rows = scored_rows(self.trace, score, self.source.data, redrawn=self.source.record.view == "redrawn")
        except Untraced as reason:
            return replace(result, untraced=f"the score at {score.site} gives no predictions to check: {reason}")
        # Scores of the same predictions share one frame, and so become one part of the attempt.
        frame = rows.predictions
        same = self._frames.setdefault((score.fit, score.values and score.values.name, tuple(frame)), frame)
        return replace(result, scored=replace(rows, predictions=same) if same.equals(frame) else rows)


def _counts_rows(score: Score) -> bool:
    """With weights, some of the classes or several labels a row, a report's support is not its rows."""
    if score.unit == "targets":
        return False
    return score.truth is None or (score.plain and score.truth.values.ndim == 1)


def _ambiguous(name: str, found: list[Confirmation]) -> Unread:
    values = some((as_written(each.value, each.digits) for each in found), _QUOTED)
    return Unread(
        f"{name} has several different values: {values}",
        "report it once, or say on its line which one is for the test rows",
        notes=[
            f"{each.claim.place} ({each.score.model or 'scored'} at {each.score.site}, n={each.score.n})"
            for each in found[-_QUOTED:]
        ],
        declare="declare `by: model` to keep them all, or `take: last` if the last is the result",
        rivals=tuple(each.claim for each in found),
    )
