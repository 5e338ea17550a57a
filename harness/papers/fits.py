"""Find the stored figures that a number in a paper can be, by its value and by the words around it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from harness.claims.counts import OTHER_THINGS
from harness.claims.values import rounds_to
from harness.declaration.metric_names import family_of
from harness.papers.figures import Figure
from harness.papers.names import METRIC, SPLIT, Name, Names, Naming
from harness.papers.numbers import Number

ENOUGH_DIGITS = 3  # with fewer, a number equals some result by chance so often that its words must name that result

_WORDS_OF_A_ROW = 6
_EITHER_WAY = ("t", "z", "cohen_d", "hedges_g", "difference")  # their sign says only which group came first
_SPREAD = re.compile(r"(?i)±|\b(?:s\.?d|std|stdev|deviations?|ci|intervals?|lower|upper|bounds?|margin|between)\b")
_DIFFERENCE = re.compile(r"(?i)[Δ∆]|\b(?:delta|diff\w*|gains?|improv\w+|changes?|drops?|gap|vs)\b")
_BY_HOW_MUCH = re.compile(r"\s*(?:points?|pp|percentage|higher|lower|better|worse|more|less|above|below)\b")
_COMPARES = re.compile(r"(?i)\b(?:than|vs|versus|compar\w+|unlike|against|over|beat\w*|outperform\w*|from)\b")
_NEXT_STATISTIC = re.compile(r"[\d)%*]\s*[,;(]\s*[^\s,;]+(?: ?\([\d., ]+\))?\s*[=:]\s*$")
_COUNTED = re.compile(r"(?i)\s+(?:[a-z-]+\s+)??(\w{3,}s)\b")
_SETTINGS = OTHER_THINGS | {"units", "neurons", "dimensions", "hours", "minutes", "days", "years", "times", "lines"}


@dataclass(frozen=True)
class Fit:
    """One way in which a number can be a figure."""

    figure: Figure
    is_present: bool  # otherwise it is what the figure was
    scale: int  # the power of ten by which the number is the larger: 2 for a percentage without its sign
    naming: Naming
    unsigned: bool = False  # it is the size of a difference or a statistic that was negative

    @property
    def rank(self) -> tuple[object, ...]:
        return self.by_names, self.naming.in_clause, self.by_value

    @property
    def by_names(self) -> tuple[int, int]:
        return -len(self.naming.conflicts), len(self.naming.agreed)

    @property
    def by_value(self) -> tuple[bool, ...]:
        return self.is_present, self.figure.kind == "value", self.scale == 0, not self.unsigned


def _without(names: frozenset[Name], *dimensions: str) -> frozenset[Name]:
    return frozenset(name for name in names if name[0] not in dimensions)


def _metrics(names: frozenset[Name]) -> frozenset[Name]:
    return names - _without(names, METRIC)


class FigureIndex:
    """The figures by their values and by their names, so that a number is compared with few of them."""

    def __init__(self, figures: Sequence[Figure]) -> None:
        self.names = Names(figures)
        entries = [(value, each) for each in figures for value in (each.value, *each.former) if value is not None]
        self._by_name: dict[Name | None, list[tuple[float, Figure]]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry[0]):
            for name in (None, *self.names.of(entry[1])):
                self._by_name[name].append(entry)

    def between(self, low: float, high: float, name: Name | None) -> list[tuple[float, Figure]]:
        entries = self._by_name.get(name, [])
        first = bisect_left(entries, low, key=lambda entry: entry[0])
        return entries[first : bisect_right(entries, high, key=lambda entry: entry[0])]

    def rarest(self, names: Iterable[Name]) -> Name | None:
        borne = (name for name in names if name in self._by_name)
        return min(borne, key=lambda name: (len(self._by_name[name]), name), default=None)


class Reading:
    """What the words around one number allow it to be."""

    def __init__(self, number: Number, index: FigureIndex, previous: tuple[Number, Fit] | None) -> None:
        self.number, self.mention, self.value, self.index = number, number.mention, number.mention.value, index
        found_in = index.names.found_in
        self.own = found_in(number.own) | {name for name in found_in(number.settings) if name[1][:1].isdigit()}
        if self.mention.relation:  # any statistic is within some bound, so `the t-test gave p < .05` must not name t
            words = re.findall(r"[^\s<>≤≥=]+", self.mention.before)
            last, nearby = (_metrics(found_in((" ".join(words[-many:]),))) for many in (1, 3))
            self.own = _without(self.own, METRIC) | (last & nearby or nearby) if last else self.own
        # A sentence speaks of training whatever its numbers are, so only a number's own words give it a split.
        around = [_without(found_in((text,)), SPLIT) for text in number.around or [""]]
        titles = [_without(found_in((text,)), SPLIT, METRIC) for text in number.titles]
        self.scopes, self.near = [self.own, *around, *titles], self.own.union(*around)
        self.clause = _without(found_in((self.mention.clause,)), SPLIT)
        # In `precision and recall were both 0.9` neither name rules the other out.
        named = Counter(dimension for dimension, _ in self.own | self.scopes[1])
        self.rarest = index.rarest(name for name in self.own | self.clause if named[name[0]] < 2)
        self.partner = previous[1] if previous and self._is_of_same_result(*previous) else None
        if self.partner:
            self.scopes.insert(2, _without(index.names.of(self.partner.figure), METRIC, SPLIT))
        # A line with little but a metric and its value is a row, and the title above it says whose.
        if number.around and len(self.mention.sentence.split()) <= _WORDS_OF_A_ROW and not _without(self.near, METRIC):
            self.own |= next(filter(None, titles), frozenset())

    def _is_of_same_result(self, before: Number, fit: Fit) -> bool:
        """Whether it goes on from the number before it, as in `1.70 (0.08)` and in `t = 2.1, p = .04`."""
        mention, names = self.mention, self.index.names
        if before.passage is not self.number.passage or before.mention.sentence != mention.sentence:
            return False
        if mention.is_attached:
            return True
        is_next = _metrics(self.own) - names.of(fit.figure) and _NEXT_STATISTIC.search(mention.before)
        said = _without(self.own | self.clause, METRIC, SPLIT)
        return bool(is_next or mention.relation) and not names.compare(fit.figure, [said]).conflicts

    def best_fits(self, among_stale: bool) -> list[Fit]:
        """Return the figures that fit best, of which there may be several or none.

        If the numbers before it are stale, it is not backed by a result that has only just come to its value.
        """
        # A result that bears the rarest of the number's names, and conflicts with none, leaves no need to try others.
        fits = [fit for fit in self._fits(self.rarest) if not fit.naming.conflicts] if self.rarest else []
        fits = fits or list(self._fits(None))
        best_named = max((fit.by_names for fit in fits), default=None)
        fits = [fit for fit in fits if fit.by_names == best_named]
        were = {fit.figure for fit in fits if not fit.is_present}
        if among_stale and were:
            fits = [fit for fit in fits if fit.figure in were or not fit.figure.former]
        fits.sort(key=lambda fit: fit.rank, reverse=True)
        # A stale number may stand for every result that its sentence names, and not only for that of its clause.
        alike = (fit for fit in fits if fit.by_value == fits[0].by_value)
        return [fit for fit in alike if fit.rank == fits[0].rank or not fit.is_present]

    def given_as(self) -> tuple[str, Figure | None]:
        """Return the declared metric that its words call it, and the result that they name if that is only one."""
        declared = self.own & self.index.names.metrics if self.is_given or self.mention.relation else ()
        if not declared:
            return "", None
        stored = (each for _, each in self.index.between(-inf, inf, self.rarest) if each.part == "value")
        meant = {each for each in stored if not self.index.names.compare(each, self.scopes).conflicts}
        one = meant.pop() if len(meant) == 1 else None
        # A bound may be a level of significance or a goal, unless it is said of one result.
        if self.mention.relation and not (
            one and (self.partner or _without(self.near, METRIC) & self.index.names.of(one))
        ):
            return "", None
        return min(declared)[1], one

    @cached_property
    def is_beside(self) -> bool:
        """Whether it goes with another number, as a spread does. In a table that may stand in the cell above."""
        return self.mention.is_beside or (self.number.column is not None and self.mention.before.strip() in ("(", "["))

    @cached_property
    def may_be_spread(self) -> bool:
        words = " ".join([*self.number.own, self.mention.phrase])
        return self.is_beside or bool(_SPREAD.search(words)) or (self.mention.opens_pair and not self.is_given)

    @cached_property
    def may_be_difference(self) -> bool:
        mention, words = self.mention, " ".join([*self.number.own, self.mention.phrase])
        is_by = _BY_HOW_MUCH.match(mention.after) or re.search(r"\bby\s+(?:\w+ )?$", mention.before)
        return bool(mention.sign or self.is_beside or is_by or _DIFFERENCE.search(words))

    @cached_property
    def is_given(self) -> bool:
        """Whether its words call it a metric's value, and nothing else."""
        words, mention = " ".join(self.number.own), self.mention
        is_other = _SPREAD.search(words.replace("±", "")) or _DIFFERENCE.search(words) or mention.sign == "+"
        is_no_value = self.is_beside or mention.is_n or mention.relation or self.counts_other_things
        return not (is_other or is_no_value or _BY_HOW_MUCH.match(mention.after)) and bool(_metrics(self.own))

    @cached_property
    def is_of_other_thing(self) -> bool:
        """Whether it measures something that is no result, as in `83% of the labels`."""
        return self.mention.measures_other_thing and not self.own

    @cached_property
    def counts_other_things(self) -> bool:
        """Whether it is a setting, as in `500 epochs`."""
        words = re.findall(r"[a-z]+", self.mention.after.lower()[:40])[:2] if _COUNTED.match(self.mention.after) else []
        return self.value.whole and not _SETTINGS.isdisjoint(word for word in words if word.endswith("s"))

    def _fits(self, name: Name | None) -> Iterator[Fit]:
        if self.mention.relation:
            yield from self._as_bound(name)
            return
        written, reach = self.value, 0.51 * 10.0**-self.value.digits
        for scale in (0, 2, -2):
            for sign in (1,) if self.mention.sign else (1, -1):
                ends = sorted(sign * (written.number + side) / 10**scale for side in (-reach, reach))
                for value, figure in self.index.between(ends[0], ends[1], name):
                    is_size = figure.kind == "difference" or (
                        figure.key.metric in _EITHER_WAY and figure.kind == "value"
                    )
                    is_possible = (sign > 0 or is_size) and self._may_be(figure, value, scale)
                    is_equal = rounds_to(sign * value * 10**scale, written.number, written.digits, written.whole)
                    naming = is_possible and is_equal and self._naming(figure)
                    if naming:
                        yield Fit(figure, value == figure.value, scale, naming, sign < 0)

    def _as_bound(self, name: Name | None) -> Iterator[Fit]:
        """`p < .001` is true of many results, so it fits only one that its words name in full."""
        bound = self.value.number
        ends = (-inf, bound) if self.mention.relation == "<" else (bound, inf)
        for value, figure in self.index.between(*ends, name) if name else ():
            naming = figure.part == "value" and self._naming(figure)
            is_identified = not figure.key.by or self.partner or any(name[0] in figure.key.by for name in self.near)
            is_labelled = _metrics(self.own or self.scopes[1]) & self.index.names.of(figure)
            if naming and is_labelled and not naming.conflicts and is_identified:
                yield Fit(figure, value == figure.value, 0, naming)

    def _may_be(self, figure: Figure, value: float, scale: int) -> bool:
        """Return whether a number that is written so, among these words, can be this kind of figure at this scale."""
        mention, written, kind = self.mention, self.value, figure.kind
        if kind == "n":
            is_counted = mention.is_n or not mention.is_year or _COUNTED.match(mention.after)
            is_setting = self.is_given or self.counts_other_things or mention.is_setting
            return written.whole and scale == 0 and bool(is_counted) and not is_setting
        if (kind != "value" and self.is_given) or (kind == "spread" and not self.may_be_spread):
            return False
        if figure.part.endswith(("low", "high")) and mention.before.rstrip().endswith("±"):
            return False
        # An integer counts something, or is a setting, unless its words call it the metric.
        goes_with_result = self.is_beside and (self.partner or self.number.column or not written.whole)
        if (mention.is_n or mention.is_setting or written.whole) and not (self.is_given or goes_with_result):
            is_long = mention.significant >= ENOUGH_DIGITS and scale == 0 and not mention.is_year
            return is_long and not (mention.is_n or mention.is_setting or self.counts_other_things)
        if self.partner and _SPREAD.search(mention.before) and figure.cells != self.partner.figure.cells:
            return False
        family = family_of(figure.key.metric) if scale else None
        if scale > 0:
            is_unbounded = "loss" in figure.key.metric or (family is not None and family.high == inf)
            return abs(value) <= 1 and not (mention.is_percentage or is_unbounded) and mention.exponent is None
        is_share = mention.is_percentage or (family is not None and family.high == 1)
        return scale == 0 or (is_share and figure.is_percentage)

    def _naming(self, figure: Figure) -> Naming | None:
        """Return how the words name a figure's result, or None if they rule it out."""
        names = self.index.names
        naming = names.compare(figure, self.scopes)
        # A standard error is a metric of its own, and stands beside its coefficient.
        if figure.kind == "value" and self.is_beside:
            naming = replace(naming, conflicts=naming.conflicts - {METRIC})
        if naming.conflicts:
            # In `precision and recall were 0.8 and 0.9` the label of the first number is the second's.
            near = names.compare(figure, [self.own | self.scopes[1]])
            if naming.conflicts & names.compare(figure, [self.own]).conflicts - near.agreed:
                return None
            naming = Naming(naming.agreed | near.agreed, naming.conflicts - near.agreed)
        in_clause = _without(self.clause, METRIC)
        compares = _COMPARES.search(self.mention.clause if in_clause else self.mention.so_far)
        is_plain = self.is_given and not compares
        if is_plain and self.number.around and naming.conflicts & names.compare(figure, self.scopes[:3]).conflicts:
            return None  # the sentence gives it to another result
        naming = replace(naming, in_clause=len(in_clause & names.of(figure)))
        named = frozenset(name[0] for name in self.near & names.of(figure)) - {SPLIT}
        if self.partner and self.partner.figure.key.by == figure.key.by:
            named |= self.partner.naming.named
        named = frozenset() if self.is_of_other_thing else named
        digits = self.mention.significant
        if figure.kind == "n":
            is_named = self.mention.is_n
        elif figure.kind == "difference":  # a sentence about the model need not compare it with anything
            is_named = bool(named) and (METRIC in named or self.may_be_difference)
        elif digits < 2 and self.number.column is None and figure.kind == "value" and not self.is_beside:
            is_named = self.is_given or bool(self.mention.relation)  # any sentence about a model may have a 0.5 in it
        else:
            is_named = bool(named)
        return replace(naming, named=named) if digits >= ENOUGH_DIGITS or (is_named and not naming.conflicts) else None
