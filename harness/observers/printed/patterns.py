"""The `pattern` option: reading with one, and proposing one."""

import re
from collections import deque
from dataclasses import replace

from harness.data.tables import with_decimal_point
from harness.observers.printed.labels import Wanted
from harness.observers.printed.mention import Mention
from harness.observers.printed.names import dimension
from harness.observers.printed.search import Search
from harness.observers.printed.surroundings import NEAR, Surroundings
from harness.observers.printed.values import INTEGER, count_of, no_number, value_of

_KEPT = 2000
_VALUE = r"(?P<value>[-+.\deE]+%?)"


def matches(pattern: str, text: str, wanted: Wanted) -> list[Mention]:
    """The pattern's matches, in order. A dot crosses lines only where the pattern would otherwise find nothing."""
    search = Search([wanted], wanted.declared_split)
    for flags in (re.MULTILINE, re.MULTILINE | re.DOTALL):
        distinct: dict[object, re.Match[str]] = {}
        for match in re.finditer(pattern, text, flags):
            if match["value"] is not None:
                key = match.start() if wanted.by else (match["value"], match.groupdict().get("n"))
                distinct.pop(key, None)
                distinct[key] = match
        if distinct:
            return [_mention(match, wanted, search) for match in deque(distinct.values(), None if wanted.by else _KEPT)]
    return []


def _mention(match: re.Match[str], wanted: Wanted, search: Search) -> Mention:
    text, (at, end) = match.string, match.span("value")
    written = match["value"].strip().rstrip(".,;")
    if not re.fullmatch(INTEGER, written):
        written = with_decimal_point(written)  # the pattern has settled what the comma is
    value = value_of(written) or no_number(written)
    if re.match(" ?%", text[end : end + 2]):
        value = value.as_percent()
    before, after = text[max(0, at - NEAR) : at].rpartition("\n")[2], text[at : end + NEAR].partition("\n")[0]
    line, place = before + after, len(before)
    if "n" in match.re.groupindex:
        n = count_of((match["n"] or "").rstrip(".,;"))
    else:
        around = Surroundings(line, wanted.declared_split)
        n = value.n or around.n_for(place, around.split_at(place), wanted)
    mention = Mention(value, n, line, at, wanted.split, lead=before[-60:])  # the pattern has settled the split too
    if not wanted.by:
        return mention
    from harness.observers.printed.line_names import LineNames

    by, names = LineNames(line, search).of_result(place, wanted)
    by |= {dimension(name): group.strip() for name, group in match.groupdict().items() if group and group.strip()}
    return replace(mention, by=by, names=names)


def suggest(mention: Mention, text: str) -> str | None:
    """The shortest pattern, made of the words before a value, that finds that value and no other."""
    if mention.value.doubt or mention.value.n:
        return None
    lead = mention.lead
    starts = [word.start() for word in re.finditer(r"(?<![\w.-])[^\W\d]", lead)]
    candidates = [rf"\b{_literal(lead[start:])}" for start in reversed(starts)] + [rf"^ *{_literal(lead.lstrip())}"]
    for candidate in candidates if starts else ():
        found = {match["value"].rstrip(".") for match in re.finditer(candidate + _VALUE, text, re.MULTILINE)}
        if found == {mention.value.text}:
            return candidate + _VALUE
    return None


def _literal(text: str) -> str:
    """A pattern for this text that survives other decimals and other padding, and YAML's single quotes."""
    pieces = re.split(r"(\d+\.\d+|[ \t]+|')", text)
    general = {"'": ".", " ": " "}
    return "".join(
        general.get(piece, r"\s+" if piece.isspace() else r"[\d.]+") if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    )
