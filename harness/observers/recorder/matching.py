"""Which recorded call returned each printed number? A number that matches only by coincidence must not bind."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain

from harness.declaration.metric_names import direction, family_of, parse
from harness.observers.recorder.facts import Score
from harness.observers.recorder.printed_numbers import Number, printed_numbers
from harness.observers.recorder.recording import Recording

_NOISE = 2e-7  # of a value that was computed in single precision
_MOST_CELLS = 200  # in a row or column of results
_FEW = 3  # scores, among which an unrelated number of two digits seldom finds a match


@dataclass(frozen=True, eq=False)
class Reported:
    """A number, and the score that it is."""

    number: Number
    score: Score
    value: float  # as the metric has it: a fraction, and a loss without its minus
    digits: int
    where: str

    @property
    def line(self) -> int:
        return self.number.line

    @property
    def exact(self) -> bool:
        """Is the number the score itself, as Python prints `0.9`, and no rounding of it?"""
        return abs(self.value - self.score.value) <= _NOISE * abs(self.score.value)

    @property
    def says_little(self) -> bool:
        """Is the number an unnamed fraction of one digit, which a tenth of all scores round to?"""
        return self.digits < 2 and not self.number.names and abs(self.score.value) <= 1

    @property
    def called_training(self) -> bool:
        return self.number.split == "train" and self.score.fitted != 0

    @property
    def aside(self) -> str:
        """`train`, `cv` or `bootstrap` for a score that is its metric's result only if there is no other."""
        score = self.score
        if not score.statistic and (score.training or self.called_training):
            return "train"
        return "cv" if score.candidates else "bootstrap" if score.bootstrap else ""

    @property
    def name(self) -> str:
        """What to declare it as."""
        return "_".join(filter(None, [self.aside, self.score.metric]))


@lru_cache(maxsize=4)
def reported_scores(recording: Recording, output: str) -> list[Reported]:
    """Each score that the output reports, once. Folds that are all printed are reported as their mean."""
    found = [each for each in bound_numbers(recording, output) if each.score.metric]
    folded = {member for each in found for member in each.score.members}
    results: dict[object, Reported] = {}
    for each in (each for each in found if each.score not in folded):
        earlier = results.setdefault(identity := identity_of(each.score), each)
        if (each.number.split == "test", each.digits) > (earlier.number.split == "test", earlier.digits):
            results[identity] = each
    return list(results.values())


def identity_of(score: Score) -> object:
    """The same for two calls that scored the same model on the same rows, as `accuracy_score` and a report do."""
    model = score.fit or (score.predicted.name if score.predicted else score.model)
    return score.metric, model, score.rows.signature if score.rows else score.n, f"{score.value:.9g}"


@lru_cache(maxsize=4)
def bound_numbers(recording: Recording, output: str) -> list[Reported]:
    """Each printed number that binds, in the order printed."""
    matcher = Matcher(recording)
    numbers = list(printed_numbers(output, recording, matcher.is_near)) if recording.scores else []
    matches = {number: found for number in numbers if (found := matcher.matches(number))}
    matches |= {each.number: [each] for each in _in_tables(numbers, matcher)}
    means = _folds_in_full(recording, matches)
    return sorted([*means, *_in_turn(matches, matcher)], key=lambda each: each.number.ordinal)


@lru_cache(maxsize=4)
def too_short(recording: Recording, output: str) -> list[Reported]:
    """The numbers that would be a score which no other number reports, but have too few digits to tell."""
    matcher, bound = Matcher(recording), bound_numbers(recording, output)
    known = {each.number.ordinal for each in bound}
    reported = {identity_of(score) for each in bound for score in (each.score, *each.score.members)}
    others = [score for score in recording.scores if not score.training and identity_of(score) not in reported]
    sizes, open_scores = Counter(score.metric for score in others), set(others)
    return [
        each
        for number in printed_numbers(output, recording, matcher.is_near)
        if number.ordinal not in known and number.split != "train" and not number.in_brackets
        for each in [each for each in matcher.matches(number, late=True) if each.score in open_scores][-1:]
        if not each.says_little and (number.names or _names_model(each) or sizes[each.score.metric] <= _FEW)
    ]


class Matcher:
    def __init__(self, recording: Recording) -> None:
        self.scores = recording.scores
        self._order = {score: at for at, score in enumerate(self.scores)}
        self._times = [score.at for score in self.scores]
        # Each value as a script may print it: as it is, as a percentage, and a loss with scikit-learn's minus.
        self._forms = sorted(
            (score.value * factor, at, factor)
            for at, score in enumerate(self.scores)
            for factor in (1, *((100,) if _is_share(score) else ()), *((-1,) if _is_loss(score.metric) else ()))
        )
        self._values = [form[0] for form in self._forms]
        self.is_near = cache(self._is_near)

    def matches(self, number: Number, declared: bool = False, late: bool = False) -> list[Reported]:
        """The scores that a number may be, the likeliest last.

        A `declared` number was found by its metric's name. A `late` one may be short without being the latest call's.
        """
        found = [
            Reported(number, score, number.value / factor, number.digits + 2 * (factor == 100), number.where)
            for score, factor in self.near(number)
            if declared or (score.metric and _named_as(number.names, score))
        ]
        found = [each for each in found if self._is_no_coincidence(each, declared, late)]
        best = max(map(_agreement, found), default=None)
        return sorted((each for each in found if _agreement(each) == best), key=lambda each: self._order[each.score])

    def near(self, number: Number) -> list[tuple[Score, int]]:
        """The earlier scores that give this number when they are rounded as it is, each with its factor."""
        forms = self._within(number.value, number.digits)
        scores = [(self.scores[at], factor) for _, at, factor in forms if factor != 100 or "%" not in number.text]
        return [(score, factor) for score, factor in scores if score.at < number.at]

    def calls_before(self, number: Number) -> int:
        return bisect_left(self._times, number.at)

    def _is_no_coincidence(self, match: Reported, declared: bool, late: bool) -> bool:
        number = match.number
        named = declared or bool(number.names)
        is_short = number.significant < 3 and not match.exact
        if is_short and not late and ((match.says_little and not declared) or not self._is_latest(match, named)):
            return False
        if named or number.significant >= 6:
            return True
        # A table of data holds many numbers, and a few of them are bound to equal some score.
        if number.in_brackets or len(re.sub(r"\D", "", number.text).strip("0")) < 3:
            return 2 * sum(map(self.is_near, number.company[:200])) >= len(number.company[:200])
        return True

    def _is_latest(self, match: Reported, named: bool) -> bool:
        """Was no other score computed between the call and the number? A name leaves fewer that it could be."""
        score, by_model = match.score, _names_model(match)
        for at in range(bisect_right(self._times, score.at), self.calls_before(match.number)):
            later = self.scores[at]
            other_metric = named and not same_metric(later.metric, score.metric)
            other_split = match.number.split and later.training != (match.number.split == "train")
            if not (other_metric or other_split or (by_model and later.model != score.model)):
                return False
        return True

    def _is_near(self, text: str) -> bool:
        mantissa, _, exponent = text.rstrip("%").replace(",", "").lower().partition("e")
        shift = int(exponent or 0) - 2 * text.endswith("%")
        return abs(shift) < 300 and bool(
            self._within(float(mantissa) * 10.0**shift, min(len(mantissa.partition(".")[2]), 12) - shift)
        )

    def _within(self, value: float, digits: int) -> list[tuple[float, int, int]]:
        slack = 0.5 * 10.0**-digits + _NOISE * abs(value)
        return self._forms[bisect_left(self._values, value - slack) : bisect_right(self._values, value + slack)]


def same_metric(one: str, other: str) -> bool:
    """`f1` may be any average of it, and `sensitivity` is a recall."""
    first, second = parse(one), parse(other)
    if first is None or second is None:
        return one == other
    families = [family_of(name) for name in (one, other)]
    functions = {family.function if family else "" for family in families}
    same = first.base == second.base or functions == {"recall_score"} or functions == {"precision_score"}
    return same and (first.average == second.average or not (first.average and second.average))


def _named_as(names: tuple[str, ...], score: Score) -> bool:
    return not names or any(same_metric(name, score.metric) for name in names)


def _is_share(score: Score) -> bool:
    return not score.statistic and score.metric not in ("mae", "mse", "rmse", "log_loss") and abs(score.value) <= 1


@cache
def _is_loss(metric: str) -> bool:
    return direction(metric) == "min"


def _names_model(match: Reported) -> bool:
    stem = re.sub("Classifier|Regressor", "", match.score.model).lower()
    line = match.number.line_text.lower()
    return bool(re.search(rf"\b{stem}\b", line) if len(stem) < 6 else stem in re.sub(r"[\W_]", "", line)) and bool(stem)


def _agreement(match: Reported) -> tuple[bool, ...]:
    """How far the words on the line speak for this score."""
    number, score = match.number, match.score
    split = number.split is not None and score.training == (number.split == "train")
    return split, _names_model(match), score.metric in number.names, bool(score.metric)


def _folds_in_full(recording: Recording, matches: dict[Number, list[Reported]]) -> list[Reported]:
    """The means whose folds are all printed, in their order. Those numbers are taken out of `matches`."""
    showing: dict[Score, dict[int, Reported]] = defaultdict(dict)
    for number, found in matches.items():
        for each in found:
            showing[each.score][number.ordinal] = each
    means = []
    for mean in (score for score in reversed(recording.scores) if score.members and score.series):
        if shown := _in_order([showing[member] for member in mean.members], matches):
            for each in shown:
                del matches[each.number]
            digits = max(each.digits for each in shown)
            where = f"{shown[-1].where} (the mean of {len(shown)} folds)"
            value = sum(member.value for member in mean.members) / len(shown)
            if abs(value - mean.value) <= _NOISE * abs(value):
                means.append(Reported(shown[-1].number, mean, round(value, digits), digits, where))
            else:  # it is the root of the mean; the mean of the roots will take these numbers
                matches |= {each.number: [each] for each in shown}
    return means


def _in_order(folds: list[dict[int, Reported]], left: dict[Number, list[Reported]]) -> list[Reported]:
    """A number for each fold: side by side as in an array if there are such, and otherwise one after another."""
    for start in sorted(folds[0], reverse=True):
        run = [fold[start + at] for at, fold in enumerate(folds) if start + at in fold]
        if len(run) == len(folds) and all(each.number in left for each in run):
            return run
    run, after = [], -1
    for fold in folds:
        later = [ordinal for ordinal, each in fold.items() if ordinal > after and each.number in left]
        if not later:
            return []
        run.append(fold[after := min(later)])
    return run


def _in_tables(numbers: list[Number], matcher: Matcher) -> Iterator[Reported]:
    """A row or column of numbers that gives the latest scores of one kind, each once, is no coincidence."""
    folds = {member for score in matcher.scores if score.series for member in score.members}
    kinds: dict[object, dict[object, Score]] = defaultdict(dict)
    for score in matcher.scores:
        if score.metric and score not in folds:
            same = kinds[score.metric, score.n, score.training, bool(score.members)]
            same.setdefault(identity_of(score), score)
    maybe = {
        number: {identity_of(each.score): each for each in found}
        for number in numbers
        if (found := matcher.matches(number, late=True))
    }
    # Of two rows with the same number, a model's is the one whose other numbers are its scores too.
    company = Counter(
        (n.line, fit) for n, found in maybe.items() for fit in {each.score.fit for each in found.values()}
    )
    shown: set[object] = set()
    for cells in reversed(_rows_and_columns(list(maybe), matcher)):
        moment, best = matcher.calls_before(cells[0]), list[Reported]()
        for scores in sorted(kinds.values(), key=lambda scores: next(iter(scores.values())).at):
            left, taken = [number for number in cells if number not in shown], []
            for identity, score in reversed(scores.items()):
                if score.at < cells[0].at and (moment, identity) not in shown:
                    if not (fitting := [number for number in left if identity in maybe[number]]):
                        break
                    left.remove(number := max(fitting, key=lambda n: (company[n.line, score.fit], n.ordinal)))
                    taken.append(maybe[number][identity])
            best = max(taken, best, key=len)
        if sum(each.exact or not each.says_little for each in best) > 1:  # `round` prints 0.70 as 0.7
            shown.update(*((each.number, (moment, identity_of(each.score))) for each in best))
            yield from best


def _rows_and_columns(numbers: list[Number], matcher: Matcher) -> list[list[Number]]:
    """Numbers that were printed with no call between them: on one line, or at one place on lines that are alike."""
    rows: dict[object, list[Number]] = defaultdict(list)
    columns: dict[object, list[list[Number]]] = defaultdict(list)
    for number in numbers:
        kind = matcher.calls_before(number), number.names, number.split
        rows[kind, number.line].append(number)
        stretches = columns[kind, number.place_from_end]
        if not stretches or not (number.names or number.line - stretches[-1][-1].line <= 2):
            stretches.append([])
        stretches[-1].append(number)
    return [cells for cells in chain(rows.values(), *columns.values()) if 1 < len(cells) <= _MOST_CELLS]


def _in_turn(matches: dict[Number, list[Reported]], matcher: Matcher) -> list[Reported]:
    """The latest call binds. But a table that is printed at the end may hold one value twice, for two models."""
    alike: dict[object, list[Number]] = defaultdict(list)
    printed: Counter[object] = Counter()
    for number, found in matches.items():
        moment = matcher.calls_before(number)
        alike[moment, tuple(each.score for each in found)].append(number)
        printed[moment] += 1
    bound = []
    for numbers in alike.values():
        numbers.sort(key=lambda number: number.ordinal)
        found = matches[numbers[0]]
        distinct = {identity_of(each.score): at for at, each in enumerate(found) if len(numbers) > 1}
        turns = sorted(distinct.values())[-len(numbers) :] or [-1]
        first, last = found[turns[0]].score, found[-1].score
        between = (
            {score.at for score in matcher.scores if first.at <= score.at <= last.at and score.metric == last.metric}
            if len(turns) > 1
            else ()
        )
        if len(between) > printed[matcher.calls_before(numbers[0])] or last.members:
            turns = [-1]
        bound += [matches[number][turns[at % len(turns)]] for at, number in enumerate(numbers)]
    return bound
