"""Give each number of a paper its state: backed by a stored result, stale, or neither."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.papers.figures import Figure
from harness.papers.fits import FigureIndex, Fit, Reading
from harness.papers.numbers import Number

State = Literal["stale", "unbacked", "backed"]


@dataclass(frozen=True)
class Verdict:
    number: Number
    state: State
    fits: Sequence[Fit] = ()  # those that fit equally well
    given_as: str = ""  # the declared metric that an unbacked number's words call it
    meant: Figure | None = None  # and the result that they name, if that is only one
    is_also_setting: bool = False  # it is a macro's, and one use of that macro is for something else


def judge(numbers: Iterable[Number], figures: Sequence[Figure]) -> list[Verdict]:
    """Return a verdict for each place in a file. A macro's number has one, though it is read wherever it is used."""
    index, by_place = FigureIndex(figures), dict[object, Verdict]()
    previous, settings = None, set[object]()
    lately_stale: dict[object, bool] = {}  # in each table or paragraph: was the last number that has moved stale?
    for number in numbers:
        reading, (source, offset) = Reading(number, index, previous), number.place
        block = id(number.column.table) if number.column else number.passage
        verdict = _verdict(reading, lately_stale.get(block, False))
        if verdict.fits and verdict.fits[0].figure.former:
            lately_stale[block] = verdict.state == "stale"
        place = (source.path, offset) if source.editable else number
        previous = (number, verdict.fits[0]) if verdict.fits else None
        settings |= {place} if reading.counts_other_things or number.mention.is_setting else set()
        if not number.mention.is_year or verdict.fits or number.mention.is_n:
            by_place[place] = max(by_place.get(place, verdict), verdict, key=_weight)
    return [replace(each, is_also_setting=place in settings) for place, each in by_place.items()]


def _verdict(reading: Reading, among_stale: bool) -> Verdict:
    fits = reading.best_fits(among_stale)
    if fits:
        return Verdict(reading.number, "backed" if fits[0].is_present else "stale", fits)
    return Verdict(reading.number, "unbacked", (), *reading.given_as())


def _weight(verdict: Verdict) -> tuple[object, ...]:
    return bool(verdict.fits), verdict.fits[0].rank if verdict.fits else (), bool(verdict.given_as)
