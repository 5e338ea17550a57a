"""A check of papers, as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from harness.compare.today import how_to_renew
from harness.text import count

if TYPE_CHECKING:
    from harness.commands.paper import PaperCheck


def describe(checked: PaperCheck) -> str:
    """Return a line for each number, and then their count."""
    rows = [("fixed", each, f"{each.result} is now {each.now}") for each in checked.fixed]
    rows += [(each.state, each, each.remark) for each in checked.entries]
    places = [f"{entry.path}:{entry.line}" for _, entry, _ in rows]
    place_width = max(map(len, places), default=0)
    text_width = min(max((len(entry.text) for _, entry, _ in rows), default=0), 12)
    lines = [
        f"{state:8}  {place:{place_width}}  {entry.text:>{text_width}}  {remark}".rstrip()
        for place, (state, entry, remark) in zip(places, rows, strict=True)
    ]
    fixable = sum(bool(each.now and not each.obstacle) for each in checked.entries)
    total = f"{count(len(checked.entries), 'number')}: {checked.total}"
    if checked.fixed:
        total += f"; {len(checked.fixed)} fixed, so reread their sentences"
    if fixable:
        total += f"; --fix rewrites {fixable}"
    return "\n".join([*lines, *out_of_date_lines(checked.out_of_date), total])


def out_of_date_lines(reasons: Mapping[str, str]) -> Iterator[str]:
    for cell, reason in reasons.items():
        yield f"error: the receipt of {cell} is out of date: {reason}"
    if reasons:
        experiments = dict.fromkeys(cell.partition("[")[0] for cell in reasons)
        yield f"  help: {how_to_renew(*experiments)}"
