"""Give each declared metric the recorded score that was reported as it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.data.dataset import Dataset
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import canonical, parse, words
from harness.observers.printed.labels import SPLITS
from harness.observers.recorder.facts import Score
from harness.observers.recorder.matching import (
    Matcher,
    Reported,
    bound_numbers,
    identity_of,
    reported_scores,
    same_metric,
    too_short,
)
from harness.observers.recorder.printed_numbers import Number, printed_numbers, split_named
from harness.observers.recorder.recording import Recording
from harness.records.key import Key
from harness.records.observation import Observation, Unread, as_written, within_rounding
from harness.text import some

if TYPE_CHECKING:
    import pandas as pd

Results = dict[Key, Observation | Unread]

_QUOTED = 6
_EXACT = 4  # decimals that are granted to a number such as `1.0` that is exact, so that it does not match 0.97
_ASIDES = ("train", "cv", "bootstrap")


@dataclass(frozen=True)
class Declared:
    """A declared name, taken apart: `train_accuracy`, `neg_mse`, or a name of the person's own with a `scorer`."""

    metric: str
    prefix: str  # one of _ASIDES, a split, or nothing
    factor: int  # from the metric's own value to the declared one

    @classmethod
    def of(cls, name: str, scorer: str | None) -> Declared:
        first, *rest = words(name) or [name]
        prefix = SPLITS.get(first, first) if rest and SPLITS.get(first, first) in (*_ASIDES, "val", "test") else ""
        text = (scorer or (re.sub(rf"(?i)^\W*{first}[\W_]*", "", name) if prefix else name)).partition(":")[0]
        percent, negated = re.match(r"100 *\* *", text), text.startswith("neg_")
        metric = canonical(text[percent.end() :] if percent else text.removeprefix("neg_"))
        return cls(
            {"p": "p_value", "pvalue": "p_value"}.get(metric, metric), prefix, 100 if percent else -1 if negated else 1
        )


@dataclass
class Binder:
    experiment: Experiment
    recording: Recording
    output: str
    dataset: Dataset | None
    redrawn: bool

    def __post_init__(self) -> None:
        self._frames: dict[object, pd.DataFrame] = {}
        self._calls = {score: at for at, score in enumerate(self.recording.scores)}

    def bind(self, reported: Mapping[Key, Observation | Unread]) -> Results:
        results: Results = {}
        for name in self.experiment.metrics:
            results |= self._metric(name, {key: found for key, found in reported.items() if key.metric == name})
        return results

    def _metric(self, name: str, read: Results) -> Results:
        """`read` is what the output or the results files say under this name."""
        options = self.experiment.metrics[name]
        declared = Declared.of(name, options.scorer)
        named = {key: self._find(found, declared) for key, found in read.items() if isinstance(found, Observation)}
        as_read = {key: self._observed(named.get(key), declared, found) for key, found in read.items()}
        # The declaration may say exactly where the number stands, and a number with its own n needs no recorder.
        if options.pattern or self.experiment.results or options.by.keys() - {"model"}:
            return as_read
        if any(isinstance(found, Observation) and found.n and not named[key] for key, found in read.items()):
            return as_read
        if not (found := self._candidates(declared, by_model=bool(options.by))):
            return as_read
        if options.by:
            if options.by["model"] is None and not found[0].aside:
                as_read = {key: each for key, each in as_read.items() if not ((own := named.get(key)) and own.aside)}
            shown = {identity_of(each.score) for key in as_read if (each := named.get(key))}
            covered = shown >= {identity_of(each.score) for each in found}
            complete = covered and all(isinstance(each, Observation) for each in read.values())
            return as_read if complete else self._by_model(name, declared, found, as_read)
        found = found[-1:] if options.take == "last" else [*self._too_rounded(declared, found), *found]
        best = max(reversed(found), key=lambda each: each.digits)
        if all(_same_result(best, each) for each in found):
            return {Key(name): self._observed(best, declared)}
        return {Key(name): _ambiguous(name, found)}

    def _candidates(self, declared: Declared, by_model: bool) -> list[Reported]:
        found = [
            each
            for each in reported_scores(self.recording, self.output)
            if same_metric(declared.metric, each.score.metric)
        ]
        exact = [each for each in found if each.score.metric == declared.metric]
        found = exact if exact or (name := parse(declared.metric)) is None or name.average else found
        if declared.prefix in _ASIDES:
            folds = declared.prefix == "cv"
            return [each for each in found if each.aside == declared.prefix or (folds and each.score.fold is not None)]
        if declared.prefix == "val":
            return [each for each in found if each.number.split == "val"]
        found = [each for each in found if not each.aside] or [each for each in found if each.aside != "train"] or found
        # A number that is said to be about the evaluated split outranks the others, or those of its own model.
        split = SPLITS.get(self.experiment.evaluated, self.experiment.evaluated)
        outranking = {each.score.fit if by_model else None for each in found if each.number.split == split}
        return [
            each
            for each in found
            if each.number.split == split or (each.score.fit if by_model else None) not in outranking
        ]

    def _too_rounded(self, declared: Declared, found: list[Reported]) -> list[Reported]:
        """Numbers under this name that are too short to bind, and that some other score may be. They are rivals."""
        if declared.prefix or any(each.number.split for each in found):
            return []
        short = too_short(self.recording, self.output)
        return [each for each in short if each.number.names == (declared.metric,) and not each.score.series]

    def _by_model(self, name: str, declared: Declared, found: list[Reported], as_read: Results) -> Results:
        results: Results = {}
        seen: Counter[str] = Counter()
        last = self.experiment.metrics[name].take == "last"
        # A table may be sorted by its scores, so the calls number the models. But workers finish in any order.
        if len(self.recording.scoring) == 1 and not last:
            found = sorted(found, key=lambda each: self._calls[each.score])
        for each in found:
            model = each.score.model or "model"
            seen[model] += 1
            key = Key(name, {"model": model if seen[model] == 1 or last else f"{model} {seen[model]}"})
            results[key] = self._observed(each, declared)
        required = self.experiment.metrics[name].by["model"]
        if required is None or {key.by["model"] for key in results} == set(required):
            return results
        if any(isinstance(each, Observation) for each in as_read.values()):
            return as_read
        models = some((key.by["model"] for key in results), 12)
        message = f"{name} is required for {some(required, 12)}, but was reported for {models}"
        return {Key(name): Unread(message, "score and print exactly the required models")}

    def _find(self, read: Observation, declared: Declared) -> Reported | None:
        """The score of a number that was found by its name."""
        place = re.match(r"output line (\d+):", read.where)
        line = int(place[1]) if place else None

        def is_it(number: Number) -> bool:
            return number.line == line and any(
                within_rounding(number.value, read.value * scale, 12) for scale in (1, 100)
            )

        def serves(each: Reported) -> bool:
            metric = each.score.metric
            return same_metric(declared.metric, metric) if parse(declared.metric) and metric else True

        for each in bound_numbers(self.recording, self.output):
            if is_it(each.number) and serves(each):
                return each
        text = as_written(read.value, read.digits) if read.digits <= 6 else repr(read.value)
        unplaced = Number(read.value, read.digits, text, read.where, split=split_named(read.where.rpartition(": ")[2]))
        number = next(filter(is_it, self._numbers), unplaced)
        return next(filter(serves, reversed(self._matcher.matches(number, declared=True))), None)

    def _observed(
        self, found: Reported | None, declared: Declared, read: Observation | Unread | None = None
    ) -> Observation | Unread:
        if found is None:
            assert read is not None
            return self._unbound(read)
        observation = Observation(
            found.value * declared.factor,
            max(found.digits, _EXACT if found.exact else found.digits) - 2 * (declared.factor == 100),
            found.score.n,
            read.where if read else found.where,
            n_from="recorded",
            evidence=("printed", "recorded"),
            call=self._calls[found.score],
        )
        return self._with_rows(observation, found.score) if self._traces else observation

    def _unbound(self, read: Observation | Unread) -> Observation | Unread:
        why = why_nothing_binds(self.recording)
        if isinstance(read, Unread):
            return replace(read, notes=[*read.notes, why])
        return replace(read, untraced=why) if self._traces else read

    @property
    def _traces(self) -> bool:
        return self.dataset is not None and self.experiment.predictions is None

    def _with_rows(self, observation: Observation, score: Score) -> Observation:
        """Scores of the same predictions share one frame."""
        from harness.observers.recorder.spelling import Untraced
        from harness.observers.recorder.tracing import predictions_of

        assert self.dataset
        try:
            traced = predictions_of(score, self.dataset, self.redrawn)
        except Untraced as reason:
            return replace(observation, untraced=f"the score at {score.site} gives no predictions to check: {reason}")
        frame = traced.predictions
        same = self._frames.setdefault((score.fit, score.predicted and score.predicted.name, tuple(frame)), frame)
        return replace(observation, rows=same if same.equals(frame) else frame, fitted=traced.fitted)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.recording)

    @cached_property
    def _numbers(self) -> list[Number]:
        return list(printed_numbers(self.output, self.recording, self._matcher.is_near))


def why_nothing_binds(recording: Recording) -> str:
    if not recording.started:
        return "the recorder was loaded into no process: the command runs no Python, or runs it with -I, -E or -S"
    if recording.problems:
        return f"the recorder missed some calls ({some(recording.problems, 2)})"
    if not recording.scores:
        return "the command called no metric, `score` or test that the recorder watches"
    latest = [score for score in recording.scores if score.metric][-3:]
    calls = some(f"{score.metric} at {score.site}" for score in latest)
    return f"no earlier recorded call returned it as this metric (the last were {calls}); a score needs three digits"


def _same_result(one: Reported, other: Reported) -> bool:
    return one.score.n == other.score.n and within_rounding(one.score.value, other.score.value, 9)


def _ambiguous(name: str, found: list[Reported]) -> Unread:
    values = some((as_written(each.value, each.digits) for each in found), _QUOTED)
    return Unread(
        f"{name} has several different values: {values}",
        "report it once, or say on its line which one is for the test rows",
        notes=[
            f"{each.where} ({each.score.model or 'scored'} at {each.score.site}, n={each.score.n})"
            for each in found[-_QUOTED:]
        ],
        declare="declare `by: model` to keep them all, or `take: last` if the last is the result",
    )
