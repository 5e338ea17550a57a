"""The numbers that a script's regressions and tests returned, each with its model, its term and its n."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite

from harness.recorder.graph import Score, Site
from harness.recorder.journals import RecordedEvent
from harness.records.key import OVERALL

# The metric that a quantity is. One without a metric confirms only a claim that has the declared name.
_OF_ANY_CALL = {"r": "pearson", "r_squared": "r2", "adj_r_squared": "adjusted_r2"}
_OF_A_TEST = {
    "p": "p_value",
    "rho": "spearman",
    "tau": "kendall_tau",
    "chi2": "chi2",
    "odds_ratio": "odds_ratio",
    **{letter: f"{letter.lower()}_statistic" for letter in "tzFUWH"},
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Statistic(Score):
    """One cell of the table that a fit or a test returned. `statistic` is the name of its model."""

    details: str  # the part of that name that sets it apart from others of its kind
    term: str
    quantity: str  # `coef`, `se`, `p`
    call: int  # the number of its table, in the order of the calls
    row: int
    column: int
    terms: int  # how many rows its table has
    sizes: frozenset[int]  # what else a script may rightly print as its n: a group's size, or the number of groups


def statistics_of(events: Sequence[RecordedEvent]) -> list[Statistic]:
    """Read the recorded calls. The same call made twice, as for `[0]` and then `[1]`, is one model."""
    calls: dict[str, RecordedEvent] = {}
    for event in events:
        if event["kind"] == "statistic":
            context = [value for name, value in event["details"].items() if not name.startswith("=")]
            calls.setdefault(repr([event["name"], event["about"], event["rows"], context]), event)
    alike = defaultdict(list)
    for call in calls.values():
        alike[call["name"], call["about"]].append(call)
    details = {call["id"]: told for own in alike.values() for call, told in _told_apart(own)}
    found = [each for place, call in enumerate(calls.values()) for each in _cells(call, place, details[call["id"]])]
    by_value = {each.value: each for each in found if each.quantity == "p"}
    for event in events:
        for raw, adjusted in event["pairs"] if event["kind"] == "adjustment" else ():
            if raw in by_value:
                p = by_value[raw]
                found.append(replace(p, quantity="p_adjusted", value=adjusted, at=event["at"], column=p.column + 1))
    return found


def _told_apart(calls: list[RecordedEvent]) -> Iterator[tuple[RecordedEvent, list[str]]]:
    """Yield each of some calls of one name with what sets it apart, which must not change with the data.

    That is its kind of standard errors, then whichever detail has most values, and at last its number.
    """
    if len(calls) == 1:
        yield calls[0], []
        return
    names = dict.fromkeys(name for call in calls for name in call["details"])
    variety = {name: len({call["details"].get(name, "") for call in calls}) for name in names}
    best = "errors" if variety.get("errors", 1) > 1 else max(names, key=variety.__getitem__)
    if variety[best] == 1:
        yield from ((call, [str(number)] * (number > 1)) for number, call in enumerate(calls, 1))
        return
    groups = defaultdict(list)
    for call in calls:
        groups[call["details"].get(best, "")].append(call)
    for detail, own in groups.items():
        yield from ((call, [detail, *rest]) for call, rest in _told_apart(own))


def _cells(call: RecordedEvent, place: int, details: list[str]) -> Iterator[Statistic]:
    told = "; ".join(filter(None, details))
    site, sizes = Site(**call["site"]), frozenset(call["sizes"])
    for row, (term, n, values) in enumerate(call["rows"]):
        finite = [(quantity, value) for quantity, value in values if isfinite(value)]
        for column, (quantity, value) in enumerate(finite):
            yield Statistic(
                name=_OF_ANY_CALL.get(quantity) or (_OF_A_TEST.get(quantity, "") if len(call["rows"]) == 1 else ""),
                site=site,
                at=call["at"],
                value=value,
                n=n,
                statistic=f"{call['name']} ({told})" if told else call["name"],
                details=told,
                term=term or call["about"] or OVERALL,
                quantity=quantity,
                call=place,
                row=row,
                column=column,
                terms=len(call["rows"]),
                sizes=sizes,
            )
