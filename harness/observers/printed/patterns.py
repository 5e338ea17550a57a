"""The `pattern` option: reading with one, and proposing one."""

import re
from collections import deque

from harness.observers.printed.labels import Wanted
from harness.observers.printed.lines import Line
from harness.observers.printed.mention import Mention
from harness.observers.printed.values import INTEGER, Value, count_of, value_of

_KEPT = 2000
_VALUE = r"(?P<value>[-+.\deE]+%?)"


def matches(pattern: str, text: str, wanted: Wanted) -> list[Mention]:
    """Each distinct match, last seen last. A dot crosses lines only where the pattern would otherwise find nothing."""
    for flags in (re.MULTILINE, re.MULTILINE | re.DOTALL):
        distinct: dict[tuple[str, str | None], re.Match[str]] = {}
        for match in re.finditer(pattern, text, flags):
            if match["value"] is not None:
                key = (match["value"], match.groupdict().get("n"))
                distinct.pop(key, None)
                distinct[key] = match
        if distinct:
            return [_mention(match, wanted) for match in deque(distinct.values(), _KEPT)]
    return []


def _mention(match: re.Match[str], wanted: Wanted) -> Mention:
    text, (at, end) = match.string, match.span("value")
    written = match["value"].strip().rstrip(".,;")
    if not re.fullmatch(INTEGER, written):
        written = re.sub(r"^([-+]?\d+),(\d+ ?%?)$", r"\1.\2", written)  # the pattern has settled what the comma is
    value = value_of(written) or Value(0, 0, repr(written[:40]), doubt="is not a number")
    if re.match(" ?%", text[end : end + 2]):
        value = value.as_percent()
    before, after = text[max(0, at - 400) : at].rpartition("\n")[2], text[at : end + 400].partition("\n")[0]
    line = Line(before + after, at - len(before), wanted)
    if "n" in match.re.groupindex:
        n = count_of((match["n"] or "").rstrip(".,;"))
    else:
        n = value.n or line.n_for(len(before), line.split_at(len(before)))
    return Mention(value, n, line.text, at, lead=before[-60:])


def suggest(mention: Mention, text: str) -> str | None:
    """The shortest pattern, made of the words before a value, that finds that value and no other."""
    if mention.value.doubt or mention.value.n:
        return None
    lead = mention.lead
    starts = [word.start() for word in re.finditer(r"(?<![\w.-])[^\W\d]", lead)]
    candidates = [rf"\b{literal(lead[start:])}" for start in reversed(starts)] + [rf"^ *{literal(lead.lstrip())}"]
    for candidate in candidates if starts else ():
        found = {match["value"].rstrip(".") for match in re.finditer(candidate + _VALUE, text, re.MULTILINE)}
        if found == {mention.value.text}:
            return candidate + _VALUE
    return None


def literal(text: str) -> str:
    """A pattern for this text that survives other decimals and other padding, and YAML's single quotes."""
    pieces = re.split(r"(\d+\.\d+|[ \t]+|')", text)
    general = {"'": ".", " ": " "}
    return "".join(
        general.get(piece, r"\s+" if piece.isspace() else r"[\d.]+") if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    )
