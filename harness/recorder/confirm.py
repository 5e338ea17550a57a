"""Find the score in the trace that a claim states. A match by coincidence must confirm nothing.

A number of under three significant digits is confirmed only by a call that returned exactly that, or by the latest
evaluation that fits its words. What is printed while a call runs, as by a verbose search, is progress and is never
confirmed. Nor is a training score confirmed by held-out rows.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate

from harness.claims import Claim, Claims, within_rounding
from harness.claims.values import value_of
from harness.declaration.metric_names import direction, parse, same_metric, words
from harness.recorder.by_hand import recomputed
from harness.recorder.graph import Score, Trace
from harness.recorder.model_names import mentions_model
from harness.recorder.reported import reported
from harness.recorder.statistics import Statistic

_NOISE = 2e-7  # of a value that was computed in single precision
_NOISE_OF_BATCHES = 2e-5  # of one that was summed up so
_NO_SHARES = ("mae", "mse", "rmse", "log_loss", "loss", "bpc")
_NETWORK_LOSSES = ("loss", "log_loss", "mse", "mae")
_LOSSES = frozenset({"loss", "nll", "entropy"})
_MOST_ON_A_LINE = 200  # numbers that are looked at


@dataclass(frozen=True, eq=False)
class Confirmation:
    """A claim, and the score that it is."""

    claim: Claim
    score: Score
    factor: int  # the claim is the score times this: 100 for a percentage without its sign, -1 for a negated loss
    printed_at: float
    folds: tuple[Claim, ...] = ()  # if no text states this mean, the claims of all its folds

    @property
    def value(self) -> float:
        return self.claim.value / self.factor

    @property
    def digits(self) -> int:
        return self.claim.digits + 2 * (self.factor == 100)

    @property
    def exact(self) -> bool:
        """Is the claim the score itself, as Python prints `0.9`, and no rounding of it?"""
        return abs(self.value - self.score.value) <= _NOISE * abs(self.score.value)

    @property
    def significant(self) -> int:
        return significant_digits(self.claim)

    @property
    def kind(self) -> str:
        """`train`, `cv`, `bootstrap` or `baseline` for a score that is no plain result of its metric."""
        score = self.score
        if not score.statistic and (score.training or self.claim.split == "train"):
            return "train"
        if self.claim.baseline or score.model.startswith("Dummy"):
            return "baseline"
        return "cv" if score.candidates else "bootstrap" if score.bootstrap else ""


class Confirmer:
    """`metrics` are those that are recomputed from the trace's predictions, besides the scores that calls returned."""

    def __init__(self, trace: Trace, output: Claims, metrics: Iterable[str]) -> None:
        self.trace, self.output = trace, output
        recorded = defaultdict(set)  # the names under which calls returned each model's value on some rows
        for score in trace.scores:
            recorded[score.identity[1:]].add(score.name)
        by_hand = [score for metric in dict.fromkeys(metrics) for score in recomputed(trace, metric)]
        by_hand = [
            score
            for score in by_hand
            if not any(_one_formula(score.name, name) for name in recorded[score.identity[1:]])
        ]
        self.scores = sorted([*by_hand, *trace.scores], key=lambda score: (score.at, bool(score.members)))
        self._order = {score: place for place, score in enumerate(self.scores)}
        self._times = [score.at for score in self.scores]
        self._noise = [_NOISE_OF_BATCHES if score.network else _NOISE for score in self.scores]
        self._forms = sorted(
            (score.value * factor, place, factor) for score, place in self._order.items() for factor in _factors(score)
        )
        self._values = [form[0] for form in self._forms]
        self._is_near = cache(self._is_near_a_score)

    @cached_property
    def confirmations(self) -> list[Confirmation]:
        """Each number of the output that its own words and a score confirm, in the order printed."""
        matches = {claim: self._matches(claim) for claim in self._printed_at}
        means = self._means_of_printed_folds(matches)
        for mean in means:
            matches |= {fold: [] for fold in mean.folds}
        found = self._assign_tied_numbers_to_calls([each for each in matches.values() if each])
        return sorted([*means, *found], key=lambda each: each.claim.place.offset)

    def statistics_in(self, source: Claims) -> dict[Claim, Statistic]:
        """The claims of the output, or of results files, that are numbers of a regression or a test."""
        statistics = [score for score in self.scores if isinstance(score, Statistic)]
        if statistics and source.text is None:
            return reported(dict.fromkeys(source, math.inf), "", statistics)
        return reported(self._printed_at, source.text.text, statistics) if statistics and source.text else {}

    def confirm(self, claim: Claim, metric: str, training: bool = False) -> Confirmation | None:
        """The score of a claim that was chosen as this metric, and perhaps as its `training` score."""
        matches = self._matches(replace(claim, split="train") if training else claim, metric)
        assigned = None if claim.place.file else self._assigned.get(claim.place.offset)
        found = next((each for each in matches if each.score is assigned), matches[-1] if matches else None)
        return found and replace(found, claim=claim)

    def under_another_name(self, claim: Claim) -> Confirmation | None:
        """The score by a known metric that surely is a number, whatever the claim calls it."""
        # Where the script has probabilities, it may have made predictions of its own that give the claim.
        all_known = all(score.prediction and score.prediction.gives_classes for score in self.trace.predictions)
        sure = [
            each
            for each in self._near(claim)
            if parse(each.score.name) and not each.score.formula and (all_known or not each.score.recomputed)
            if each.significant >= 4 or (each.digits >= 2 and self._is_last_call(each) and not each.score.recomputed)
        ]
        return max(sure, key=lambda each: self._order[each.score], default=None)

    @cached_property
    def _assigned(self) -> dict[int, Score]:
        return {each.claim.place.offset: each.score for each in self.confirmations if not each.folds}

    @cached_property
    def _printed_at(self) -> dict[Claim, float]:
        """When each claim near a score was printed: the last `0.95` of the output is the last that was written."""
        claims = self.output.on_lines_with(self._is_near) if self.scores else []
        streams = [_Stream(writes) for writes in self.trace.writes]
        left = Counter(claim.text for claim in claims)
        times = {}
        for claim in claims:
            written = next(filter(None, (stream.times(claim.text) for stream in streams)), [])
            times[claim] = written[-left[claim.text]] if left[claim.text] <= len(written) else math.inf
            left[claim.text] -= 1
        return times

    @cached_property
    def _time_at_offset(self) -> dict[int, float]:
        return {claim.place.offset: time for claim, time in self._printed_at.items()}

    @cached_property
    def _lines(self) -> dict[int, list[Claim]]:
        lines = defaultdict(list)
        for claim in self._printed_at:
            lines[claim.place.line].append(claim)
        return lines

    @cached_property
    def _models(self) -> list[Score]:
        """One score for each class of model."""
        return list({score.model: score for score in self.scores if score.prediction}.values())

    @cached_property
    def _stated(self) -> set[tuple[int, object]]:
        """For each moment between calls, the scores that a number printed then could be."""
        return {(self._moment(each), each.score.identity) for claim in self._printed_at for each in self._near(claim)}

    def _moment(self, match: Confirmation) -> int:
        return bisect_left(self._times, match.printed_at)

    def _matches(self, claim: Claim, metric: str = "") -> list[Confirmation]:
        """The scores that a claim may be, the latest last. Without a `metric`, its own words must say which."""
        # A heading names no digit that stands among other words, as in the path of a warning.
        is_stray = claim.whole and significant_digits(claim) < 2 and not (metric or claim.metrics or claim.in_array)
        found = [] if is_stray else [each for each in self._near(claim) if _fits_words(each, metric)]
        named = bool(metric or claim.nearby_metrics) or (is_called_loss(claim) and any(e.score.network for e in found))
        found = [each for each in found if self._is_no_coincidence(each, named)]
        found = _likeliest_of_each_pass(found)
        support = {each: (*_support(each), not self._is_bygone_epoch(each)) for each in found}
        best = max(support.values(), default=None)
        return sorted((each for each in found if support[each] == best), key=lambda each: self._order[each.score])

    def _is_bygone_epoch(self, match: Confirmation) -> bool:
        """Is it of an epoch that was neither late nor the best, and that was over before the number was written?"""
        score = match.score
        if not (score.network and score.unit == "rows") or score.values:
            return False
        since = range(bisect_right(self._times, score.at), self._moment(match))
        return any((self.scores[at].site, self.scores[at].n) == (score.site, score.n) for at in since)

    def _near(self, claim: Claim) -> list[Confirmation]:
        """The earlier scores that give this number when they are rounded as it is."""
        time = math.inf if claim.place.file else self._time_at_offset.get(claim.place.offset, math.inf)
        # NumPy drops trailing zeros, so a number in a row has as many digits as the longest there.
        row = self._lines[claim.place.line][:_MOST_ON_A_LINE] if claim.in_array and not claim.place.file else []
        digits = max(each.digits for each in [claim, *row] if each is claim or each.in_array)
        forms = [(self.scores[place], factor) for _, place, factor in self._within(claim.value, digits)]
        forms = [(score, factor) for score, factor in forms if factor != 100 or "%" not in claim.text]
        return [Confirmation(claim, score, factor, time) for score, factor in forms if score.at < time]

    def _within(self, value: float, digits: int) -> list[tuple[float, int, int]]:
        reach = 10.0**-digits + _NOISE_OF_BATCHES * abs(value)
        forms = self._forms[bisect_left(self._values, value - reach) : bisect_right(self._values, value + reach)]
        return [form for form in forms if within_rounding(form[0], value, digits, self._noise[form[1]] * abs(value))]

    def _is_near_a_score(self, text: str) -> bool:
        value = value_of(text)
        return value is not None and bool(self._within(value.number, value.digits))

    def _is_no_coincidence(self, match: Confirmation, named: bool) -> bool:
        claim, score = match.claim, match.score
        far_fetched = score.recomputed and (score.meaning or (score.name != "accuracy" and match.significant < 4))
        if not named and (claim.whole or far_fetched):
            return False
        if score.network and not self._stands_out(match, named):
            return False
        if match.significant < 3 and (score.recomputed or not match.exact):
            says_little = not (named or match.exact or claim.in_array) and match.digits < 2 and abs(score.value) <= 1
            if says_little or not self._is_latest(match, named):
                return False
        # A table of data holds many numbers, and a few of them are bound to equal some score.
        may_be_data = claim.in_array or len(re.sub(r"\D", "", claim.text).strip("0")) < 3
        if not named and match.significant < 6 and may_be_data:
            beside = [each for each in self._lines[claim.place.line][:_MOST_ON_A_LINE] if not each.whole]
            return 2 * sum(self._is_near(each.text) for each in beside) >= len(beside)
        return True

    def _stands_out(self, match: Confirmation, named: bool) -> bool:
        """A training has many passes, and a pass has many wrong formulas. So a short number matches one by chance."""
        claim, score = match.claim, match.score
        if (score.formula and (match.significant < 3 or not named)) or (match.significant < 2 and not match.exact):
            return False
        if match.significant >= 4 or (named and not score.formula and not score.training):
            return True
        is_training_log = claim.split in ("val", "test") and score.training and score.formula
        return not is_training_log and self._is_latest(match, named)

    def _is_latest(self, match: Confirmation, named: bool) -> bool:
        """Is it the latest evaluation that fits the claim's words, and that no number printed with it states?"""
        claim, score, moment = match.claim, match.score, self._moment(match)
        of_model = mentions_model(claim, score)
        # In a table of short numbers, a later score may be another row's. But a row is no other model's or search's.
        may_be_a_row = not score.candidates and (of_model or not any(mentions_model(claim, s) for s in self._models))
        for later in self.scores[bisect_right(self._times, score.at) : moment]:
            other_metric = named and (bool(later.formula) or not same_metric(later.name, score.name))
            other_split = claim.split and later.training != (claim.split == "train")
            other_model = of_model and later.model != score.model
            unseen = later.recomputed and not score.recomputed  # the script may never have scored that prediction
            stated = may_be_a_row and (moment, later.identity) in self._stated
            if not (other_metric or other_split or other_model or unseen or stated):
                return False
        return True

    def _is_last_call(self, match: Confirmation) -> bool:
        later = self.scores[bisect_right(self._times, match.score.at) : self._moment(match)]
        return all(score.recomputed for score in later)

    def _means_of_printed_folds(self, matches: dict[Claim, list[Confirmation]]) -> list[Confirmation]:
        """A mean whose folds are all printed, in their order, stands for them."""
        showing: dict[Score, dict[int, Confirmation]] = defaultdict(dict)
        for place, found in enumerate(matches.values()):
            for each in found:
                showing[each.score][place] = each
        means, taken = [], set[int]()
        for mean in (score for score in reversed(self.scores) if score.members and score.series and not score.pooled):
            if not math.isclose(math.fsum(member.value for member in mean.members) / len(mean.members), mean.value):
                continue  # it is the root of the mean, and the mean of the roots takes these numbers
            places = _in_order([showing[member].keys() - taken for member in mean.members])
            if places:
                taken.update(places)
                shown = [showing[member][place] for member, place in zip(mean.members, places, strict=True)]
                last, digits = shown[-1], max(each.digits for each in shown)
                claim = replace(last.claim, value=round(mean.value, digits), digits=digits, n=None)
                means.append(Confirmation(claim, mean, 1, last.printed_at, tuple(each.claim for each in shown)))
        return means

    def _assign_tied_numbers_to_calls(self, matches: list[list[Confirmation]]) -> list[Confirmation]:
        """The latest call confirms. But a table that is printed at the end may hold one value twice, for two models."""
        printed = Counter(self._moment(found[0]) for found in matches)
        ties: dict[object, list[list[Confirmation]]] = defaultdict(list)
        for found in matches:
            ties[self._moment(found[0]), tuple(each.score for each in found)].append(found)
        assigned = []
        for tied in ties.values():
            scores = [each.score for each in tied[0]]
            turns = sorted({score.identity: place for place, score in enumerate(scores)}.values())[-len(tied) :]
            span = self.scores[self._order[scores[turns[0]]] : self._order[scores[-1]] + 1]
            calls = {score.at for score in span if score.name == scores[-1].name and not score.recomputed}
            if len(calls) > printed[self._moment(tied[0][0])] or scores[-1].members:
                turns = [-1]  # too few numbers were printed for a table of those calls
            assigned += [found[turns[place % len(turns)]] for place, found in enumerate(tied)]
        return assigned


def significant_digits(claim: Claim) -> int:
    return len(re.sub(r"[eE].*|\D", "", claim.text).lstrip("0"))


def distinct(confirmations: Iterable[Confirmation]) -> list[Confirmation]:
    """Each score once, by its fullest claim. The folds of a mean that is among them are left out."""
    found = list(confirmations)
    folds = {member.identity for each in found for member in each.score.members}
    kept: dict[object, Confirmation] = {}
    for each in found:
        if each.score.members or each.score.identity not in folds:
            earlier = kept.setdefault(each.score.identity, each)
            if (each.claim.split == "test", each.digits) > (earlier.claim.split == "test", earlier.digits):
                kept[each.score.identity] = each
    return list(kept.values())


def has_a_model(trace: Trace) -> bool:
    """Return whether the script fitted any model but a dummy."""
    return any(fit.model_kind and not fit.name.startswith("Dummy") for fit in trace.fits)


def why_unconfirmed(trace: Trace) -> str:
    if not trace.started:
        return "the recorder was loaded into no process: the command runs no Python, or runs it with -I, -E or -S"
    if trace.problems:
        return f"the recorder missed some calls ({'; '.join(trace.problems[:2])})"
    if not trace.scores and not trace.predictions:
        return "the command called no metric, `score` or test that the recorder watches"
    latest = [score for score in trace.scores if score.name][-3:]
    if latest and latest[-1].network and latest[-1].prediction:
        last_pass = f"the last was at {latest[-1].prediction.site}"
        return f"no pass of a network gives it by a known formula ({last_pass}), or it has too few digits"
    calls = ", ".join(f"{score.name} at {score.site}" for score in latest)
    last = f" (the last calls were {calls})" if calls else ""
    return f"no earlier call or prediction gives it as this metric{last}; a score needs three digits"


class _Stream:
    """What some processes wrote, and when."""

    def __init__(self, writes: Sequence[tuple[int, str]]) -> None:
        self._text = "\n".join(text for _, text in writes)
        self._ends = list(accumulate(len(text) + 1 for _, text in writes))
        self._written = [time for time, _ in writes]

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        times = defaultdict(list)
        for number in re.finditer(r"\d*[.,]?\d+(?:[.,]\d+)*", self._text):
            times[number[0]].append(self._written[bisect_right(self._ends, number.start())])
        return times

    def times(self, number: str) -> list[int]:
        """Each time that these digits were written."""
        return self._numbers.get(re.sub(r"^[^\d.]+|[eE].*|\D+$", "", number), [])


def _one_formula(one: str, other: str) -> bool:
    """Are these one metric, as `sensitivity` and `recall` are? Two averages of a metric may agree by chance."""
    first, second = parse(one), parse(other)
    return one == other or bool(first and second and first.average == second.average and same_metric(one, other))


def _factors(score: Score) -> list[int]:
    """How a script may print a score: as it is, as a percentage, and a loss with scikit-learn's minus."""
    is_share = not score.statistic and score.name not in _NO_SHARES and abs(score.value) <= 1
    return [1, *[100] * is_share, *[-1] * _is_loss(score.name)]


@cache
def _is_loss(metric: str) -> bool:
    return direction(metric) == "min"


def _is_called_loss(name: str) -> bool:
    return not _LOSSES.isdisjoint(words(name)) and not parse(name)


def is_called_loss(claim: Claim) -> bool:
    """Do its words call it a loss, and not say which?"""
    return not claim.metrics and any(_is_called_loss(label.key) for label in claim.labels)


def _fits_words(match: Confirmation, metric: str) -> bool:
    claim, score = match.claim, match.score
    if claim.split == "train" and score.fitted == 0:
        return False
    if score.network and metric and _is_called_loss(metric):
        return score.name in _NETWORK_LOSSES
    if metric:  # a name of the person's own may be any score, and a nameless statistic may have any name
        return same_metric(metric, score.name) if parse(metric) and score.name else True
    if score.network and is_called_loss(claim):
        return score.name in _NETWORK_LOSSES
    if score.network and not claim.nearby_metrics and (score.name != "accuracy" or claim.n not in (None, score.n)):
        return False  # a pass gives many scores, and a training log holds many numbers
    names = claim.nearby_metrics or [score.name]
    is_name = match.significant >= 4 and re.search(r"\w +[A-Z] *$", claim.label.text)  # `Model C` is no setting
    return bool(score.name and (is_name or not claim.other)) and any(same_metric(name, score.name) for name in names)


def _likeliest_of_each_pass(found: list[Confirmation]) -> list[Confirmation]:
    """Of one pass's scores that round alike, it is the one by the right formula, and that the script asked for."""

    def doubts(score: Score) -> tuple[bool, bool]:
        return bool(score.formula), score.recomputed

    fewest: dict[int, tuple[bool, bool]] = {}
    for score in (each.score for each in found if each.score.network):
        fewest[score.at] = min(doubts(score), fewest.get(score.at, (True, True)))
    return [each for each in found if not each.score.network or doubts(each.score) == fewest[each.score.at]]


def _support(match: Confirmation) -> tuple[bool, ...]:
    """How far the claim's words speak for this score."""
    claim, score = match.claim, match.score
    split = claim.split is not None and score.training == (claim.split == "train")
    exactly_named = any(name == score.name or score.recomputed or score.network for name in claim.nearby_metrics)
    unrounded = match.exact and claim.digits < 2  # as Python prints 0.7
    by_words = claim.n == score.n, split, mentions_model(claim, score), exactly_named
    return *by_words, bool(score.name), unrounded


def _in_order(folds: list[set[int]]) -> list[int]:
    """A place for each fold: side by side as in an array if there are such, and otherwise one after another."""
    for start in sorted(folds[0], reverse=True):
        if all(start + step in places for step, places in enumerate(folds)):
            return list(range(start, start + len(folds)))
    run = [-1]
    for places in folds:
        later = [place for place in places if place > run[-1]]
        if not later:
            return []
        run.append(min(later))
    return run[1:]
