"""Find which recorded statistic each reported number is.

A regression table holds short numbers, such as 0.05 and 0.000, and a script may compute thousands of statistics. So no
number is judged alone. Each reading of the whole text is weighed, and the likeliest is taken: a number's digits speak
for a statistic, and against it speaks each choice of a model, a term and a quantity that neither the number's words nor
the number before it lead one to expect. Weights are logarithms to base ten, so that 1 is as much as one digit.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from heapq import nlargest
from itertools import groupby
from math import log10

from harness.claims import Claim, within_rounding
from harness.declaration.metric_names import words
from harness.recorder.statistics import Statistic
from harness.records.key import OVERALL

_BOUND = "ci interval conf lower upper low high"
# Each quantity that is a result, in the order of a draft, and the words that may call a number so.
QUANTITIES = {
    "coef": "coef coefs coefficient coefficients estimate effect slope intercept beta β b params",
    "difference": "difference diff meandiff",
    "se": "se std err error errors stderr bse",
    **{letter: f"{letter.lower()} statistic stat" for letter in "tzFUWHD"},
    "chi2": "chi χ statistic stat",
    "p": "p pval pvalue pvalues prob pr",
    "p_adjusted": "p adj corr corrected q fdr holm bonferroni",
    "ci_low": _BOUND,
    "ci_high": _BOUND,
    **{
        f"{kind}_ratio{bound}": _BOUND if bound else f"{kind} ratio {short}"
        for kind, short in {"odds": "or", "rate": "irr rr", "hazard": "hr"}.items()
        for bound in ("", "_ci_low", "_ci_high")
    },
    "r": "r correlation corr pearson statistic",
    "rho": "rho ρ r correlation corr spearman statistic",
    "tau": "tau τ correlation kendall statistic",
    "cohen_d": "cohen d size",
    "hedges_g": "hedges g size",
    **dict.fromkeys(("eta_squared", "partial_eta_squared", "generalized_eta_squared"), "eta η np ng size"),
    "cramer_v": "cramer cramér v phi size",
    "rank_biserial": "rbc biserial size",
    "cles": "cles",
    "icc": "icc",
    **dict.fromkeys(("r_squared", "adj_r_squared", "pseudo_r_squared"), "r squared rsquared"),
    "log_likelihood": "likelihood llf ll",
    "aic": "aic",
    "bic": "bic",
    "sum_sq": "ss sum",
    "mean_sq": "ms sq",
    "bf10": "bf bayes",
    "power": "power",
}
_WORDS = {quantity: frozenset(text.split()) for quantity, text in QUANTITIES.items()}
_ANY_QUANTITY = frozenset().union(*_WORDS.values())
_QUALIFIERS = frozenset({"adj", "pseudo", "partial", "generalized"})
_READINGS = 12  # that are followed at a time
_MOST_CANDIDATES = 40  # a number that more statistics give is looked for only in models near the last
_WIDEST = 32  # numbers in a printed row
_REPEATED = 1  # the weight against reading one statistic twice
_AMONG_DATA = 2  # the weight against a statistic on a line whose other numbers are none
_UNANNOUNCED = 1.2  # the weight against a statistic where neither words nor another statistic lead up to it


@dataclass(frozen=True, eq=False)
class _Number:
    """A claim, and what stands around it."""

    claim: Claim
    candidates: Mapping[int, Sequence[Statistic]]  # the earlier statistics that round to it, by their call
    latest: int  # the last call before it was printed
    row: int  # of its line or record, among those that hold numbers
    indent: int  # how many characters stand before it on its line
    label: frozenset[str]  # the words just before it, or of its column
    line: frozenset[str]
    above: frozenset[str]  # those of the few lines that lead up to it
    is_labelled: bool  # it follows `=` or `:`
    strangers: float = 0  # the share of the numbers on its line that no statistic gives

    def is_called(self, statistic: Statistic) -> bool:
        return not _WORDS[statistic.quantity].isdisjoint(self.label)

    def names_term(self, statistic: Statistic) -> bool:
        return self.line >= _words(statistic.term)


@dataclass(frozen=True, eq=False)
class _Reading:
    """A way to read the numbers so far. It ends in the last that it takes for a statistic."""

    weight: float = 0
    number: _Number | None = None
    statistic: Statistic | None = None
    before: _Reading | None = None
    taken: int = 0  # a bit for each statistic that it has read

    @property
    def call(self) -> int:
        return self.statistic.call if self.statistic else -1

    def call_above(self, number: _Number) -> int:
        """Return the call whose statistic stands straight above a number, where models are printed side by side."""
        reading, line = self, number.claim.place.line
        for _ in range(_WIDEST):
            if not (reading.number and reading.before) or reading.number.claim.place.line < line - 1:
                break
            if reading.number.claim.place.line < line and abs(reading.number.indent - number.indent) <= 2:
                return reading.call
            reading = reading.before
        return -1

    def then(self, number: _Number, statistic: Statistic, place: int) -> _Reading:
        """Return this reading with one more statistic, whose bit is at this place."""
        claim, bit = number.claim, 1 << place
        against = self._against_model(number, statistic) + self._against_term(number, statistic)
        against += _REPEATED if self.taken & bit else 0
        if number.is_called(statistic):  # `R²` calls the adjusted one too, but less so
            against += 0.05 * len((_words(statistic.quantity) ^ number.label) & _QUALIFIERS)
        else:
            against += self._against_quantity(number, statistic) + _AMONG_DATA * number.strangers
            against += 0 if number.names_term(statistic) or self._goes_on(number, statistic) else _UNANNOUNCED
        # About one in three times so many statistics would round to these digits by chance.
        digits = log10(3) + (max(0, log10(abs(claim.value)) + claim.digits) if claim.value else 0)
        return _Reading(self.weight + digits - against, number, statistic, self, self.taken | bit)

    def _goes_on(self, number: _Number, statistic: Statistic) -> bool:
        """Return whether this would go on with a table: on the same line or the next, with its model or its term."""
        if not (self.number and self.statistic) or number.row - self.number.row > 1 or number.is_labelled:
            return False
        return statistic.call - self.call in (0, 1) or statistic.term == self.statistic.term

    def _against_model(self, number: _Number, statistic: Statistic) -> float:
        """Models are mostly printed in the order of their calls, or as soon as they are fitted."""
        call, last = statistic.call, self.number
        is_new = last is None or last.latest < number.latest  # a model was fitted since the last number
        if call == self.call:
            return 0.4 if is_new else 0
        weights = [0.3 if call == self.call + 1 else 1.2 + log10(abs(call - self.call)), 0.4 + log10(number.latest + 1)]
        weights += [0.1 if is_new else 0.4] if call == number.latest else []
        weights += [0.2] if call == self.call_above(number) else []
        weights += [0.3] if statistic.details and number.line >= _words(statistic.details) else []
        if not (last and self.statistic and last.row == number.row):
            return min(weights)
        # Within a line, another model repeats the last quantity, or starts its own row.
        return min(weights) + (0.2 if statistic.column in (0, self.statistic.column) else 1)

    def _against_term(self, number: _Number, statistic: Statistic) -> float:
        """A term is expected if the line or the column names it, if it goes on, or if its turn has come."""
        last, said = self.statistic, number.line | number.label
        if statistic.terms == 1 or said >= _words(statistic.term):
            return 0
        if last and self.number and last.term == statistic.term:  # unless its column named it, and this one does not
            return 1 if number.label and self.number.label >= _words(last.term) else 0
        if statistic.term == OVERALL and number.is_called(statistic):
            return 0.3
        if last and said >= _words(last.term):  # the words still name the last term
            return 2.5 + log10(statistic.terms)
        is_next = statistic.row == 0 or (last and (last.call, last.row + 1) == (statistic.call, statistic.row))
        return (0.3 if statistic.call == self.call else 0.6) if is_next else 1.5 + log10(statistic.terms)

    def _against_quantity(self, number: _Number, statistic: Statistic) -> float:
        """A row mostly runs in the library's order, and a column holds one quantity."""
        last = self.statistic
        same_term = last is not None and last.term == statistic.term
        if last and same_term and statistic.column == last.column + 1:
            return 0.1
        if number.label & _ANY_QUANTITY and not number.names_term(statistic):  # it is called something else
            return 2
        if statistic.column == 0 or (last and last.quantity == statistic.quantity):
            return 0.3
        is_in_its_row = same_term and self.number and self.number.row == number.row
        return 0.4 if is_in_its_row or _WORDS[statistic.quantity] & number.above else 1.3


def reported(claims: Mapping[Claim, float], text: str, statistics: Sequence[Statistic]) -> dict[Claim, Statistic]:
    """Return the claims that are statistics. Each comes with when it was printed, and `text` is what they stand in."""
    readings, places = [_Reading()], dict[Statistic, int]()
    for number in _with_strangers(_numbers(claims, text, statistics)):
        best: dict[Statistic, _Reading] = {}
        for reading in readings:
            for statistic in _worth_trying(number, reading):
                longer = reading.then(number, statistic, places.setdefault(statistic, len(places)))
                if statistic not in best or longer.weight > best[statistic].weight:
                    best[statistic] = longer
        readings = nlargest(_READINGS, [*readings, *best.values()], key=lambda each: each.weight)
    found, last = [], readings[0]
    while last.number and last.statistic and last.before:
        found.append((last.number.claim, last.statistic))
        last = last.before
    return dict(reversed(found))


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(words(text))


def is_named(claim: Claim, statistic: Statistic) -> bool:
    """Return whether a claim's line names the statistic's term or its quantity."""
    said = _words(claim.place.quote)
    return said >= _words(statistic.term) or not said.isdisjoint(_WORDS[statistic.quantity])


def record_of(claim: Claim) -> tuple[str, int, str]:
    """Return what is the same for the claims of one line, of one row of a file, or of one object there."""
    return claim.place.file, claim.place.line, claim.place.key.rpartition(".")[0]


def _worth_trying(number: _Number, reading: _Reading) -> list[Statistic]:
    is_common = len(number.candidates) > _MOST_CANDIDATES
    calls = {*range(reading.call - 2, reading.call + 4), number.latest} if is_common else number.candidates
    found = [statistic for call in calls for statistic in number.candidates.get(call, ())]
    if number.claim.whole:  # it may count anything
        return [each for each in found if number.is_called(each) or (number.names_term(each) and abs(each.value) > 10)]
    return found


def _with_strangers(numbers: Iterable[_Number]) -> Iterator[_Number]:
    for _, on_a_line in groupby(numbers, key=lambda number: number.row):
        row = list(on_a_line)
        share = sum(not number.candidates for number in row) / len(row)
        yield from (replace(number, strangers=share) for number in row if number.candidates)


def _numbers(claims: Mapping[Claim, float], text: str, statistics: Sequence[Statistic]) -> Iterator[_Number]:
    ordered = sorted(statistics, key=lambda each: each.value)
    values = [each.value for each in ordered]
    calls = sorted({each.call: each.at for each in reversed(statistics)}.values())
    # A short number is written many times, so a line's time is that of its longest.
    times = {claim.place.line: claims[claim] for claim in sorted(claims, key=lambda claim: len(claim.text))}
    rows = {record: row for row, record in enumerate(dict.fromkeys(map(record_of, claims)))}
    column = ""
    for claim in claims:
        above = text[max(0, claim.place.offset - 300) : claim.place.offset]
        lead = re.split(r"\n|\d\.\d+", above)[-1][-40:]
        if re.search(r"(?<![-=])[<>≤≥]=? *$", lead):  # `p < 0.001` states no value
            continue
        time, reach = times[claim.place.line], 10.0**-claim.digits
        candidates: dict[int, list[Statistic]] = {}
        for each in ordered[bisect_left(values, claim.value - reach) : bisect_right(values, claim.value + reach)]:
            if each.at < time and within_rounding(each.value, claim.value, claim.digits):
                candidates.setdefault(each.call, []).append(each)
        if candidates or not claim.whole:
            is_in_the_same_cell = claim.in_table and re.fullmatch(r"[*)\]]* ?[(\[]", lead)  # as in `2.30 (1.20)`
            column = column if is_in_the_same_cell else claim.label.key if claim.in_table or not text else ""
            is_labelled = lead.rstrip().endswith(("=", ":"))
            said = [word for word in words(lead)[-4:] if is_labelled or len(word) > 1]  # a lone `b` may be a cell
            label = frozenset(word.replace("adjusted", "adj") for word in [*said, *words(column)])
            line = _words(claim.place.quote)
            latest = bisect_left(calls, time) - 1
            row, indent = rows[record_of(claim)], len(above.rpartition("\n")[2])
            yield _Number(claim, candidates, latest, row, indent, label, line, _words(above), is_labelled)
