"""A metric in a line of text: a label, a value, and an n somewhere on the line."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from harness.observers.printed.counts import Count, counts_in, usable
from harness.observers.printed.labels import Label, Wanted, split_name
from harness.observers.printed.mention import Mention
from harness.observers.printed.values import CORRECT, NUMBER, WRAPPER, Value, value_at, with_fraction

MOST_ON_A_LINE = 1000
OVERWRITTEN = " ␍"  # ends a line that a terminal would have drawn the next one over
_NEAR = 400  # characters either side of a value in which a heading or a fraction is looked for

_KEY_REST = re.compile(r"(?:@0\.\d+(?::0\.\d+)?|\w|[-/@^'’](?=\w)|\.(?=[^\W\d])){0,80}+(?:\*\*2)?")
_KEY_START = re.compile(r"(?:\w|[-/@.](?=\w)){0,80}+")  # is matched against the line read backwards
_BEFORE = re.compile(r"(?:(?<![\w=./-])(?:(?i:top|class|label) \d+|[\d-]*+[^\W\d][\w'’-]*+)(?: ?\(| )){1,6}$")
_CLASS_BEFORE = re.compile(r"(?i)\b(?:class[ =:]+[\w-]+|baseline|majority|chance)\W{1,4}$")
_BRACKETS = r"(?: ?\([^()]{1,60}\)| ?\[[^\[\]]{1,60}\]){0,2}"
_MARKS = r"[\"'`*)]{0,3}"
_SIGN = r"[ \t]{0,80}(?:[:=]>?|≈|->|→|\.{3,80}:?|[|│]|[-–—](?= ))[*]{0,2}[ \t]{0,80}(?:= )?"
_VERB = r" (?:is|was|of|equals|reached|reaches|came to|are):? (?:about |approximately |~)?"
_MORE = r"(?P<more>(?: (?:[^\W\d][\w-]{0,20}|%)){0,3}?)"
_PHRASE = r" (?:on|of|for|over|with|using|after|at|in|across|from) [^:;,|]{1,80}?"
_STARTS_VALUE = rf"(?={WRAPPER}[\"'`*$]{{0,2}}[-+−]?(?:\.?\d|(?i:nan|inf|infinity|none|null|n/a)\b))"
_TAILS = [
    re.compile(rf"{_MORE}(?P<after>{after})(?P<sign>{sign}){_STARTS_VALUE}")
    for after, sign in [
        (_BRACKETS + _MARKS, rf"{_SIGN}|{_VERB}|[ \t]{{1,80}}+"),
        (_BRACKETS + _PHRASE, r" ?:[ \t]{0,80}| (?:is|was):? |(?:(?<=set)|(?<=data)|(?<=split)|(?<=test)) ?= ?"),
    ]
]
_FOLLOWS_VALUE = re.compile(r"[\d%] (?:[a-z-]+ ?){0,2}$")
_NOT_A_RESULT = re.compile(r" ?[:=]| (?:gain|drop|improvement|increase|decrease|loss|threshold)")
_VALUE_FIRST = re.compile(
    r"(?i)(?:^|[,(] ?|: |\b(?:achiev\w+|reach\w*|got|gets|gives|gave|scor\w+|with|has|had|at|and|an?) )"
    rf"({NUMBER} ?%?) $"
)
_NOT_A_VALUE = re.compile(
    r" ?[:=](?! ?\d+/)|-[a-z]| (?:\w+ )?(?:epochs|samples|examples|rows|images|runs|folds|models)\b"
)
_HEADING = re.compile(
    r"(?i)\b(?:split|subset|phase|partition)[\"']? ?[:=] ?[\"']?(?P<given>[\w-]{1,40})"
    r"|(?<![\w./-])(?<!after )(?<!before )(?P<word>[\w-]{2,40}+)"
    r"(?= (?:set|split|data|results|metrics|scores|performance|loss)\b"
    r"|[\"']? ?[:\]|)>](?! ?\d)| -|  |\t| (?!size|time|rows|samples)[\w-]{1,30} ?[:=])"
)
_LOGGED = re.compile(r"\b(?:DEBUG|INFO|WARNING)\b")
_FOR_SPLIT = re.compile(r"[ :,;|(/-]{1,4}(?P<split>[a-zA-Z]{3,12})(?: ?[:=] ?| )")
_ACCURACY = re.compile(r"(?i)(?<![\w-])acc(?:uracy)?[ :=]{1,4}")
_ON_SPLIT = re.compile(r" \(?on (?:the )?([\w-]{1,40})| [(\[]([\w-]{1,40})(?: set| split)?[,;)\]]")


def key_around(text: str, hint: re.Match[str]) -> tuple[str, int, int]:
    """The words that lead up to the key in which a hint was found, and where that key starts and ends."""
    head, rest = (
        _KEY_START.match(text[max(0, hint.start() - 80) : hint.start()][::-1]),
        _KEY_REST.match(text, hint.end()),
    )
    assert head and rest
    start = hint.start() - len(head[0])
    left = text[max(0, start - 120) : start]
    spoken = _CLASS_BEFORE.search(left) or _BEFORE.search(left)
    return spoken[0] if spoken else "", start, rest.end()


class Line:
    def __init__(self, text: str, at: int, wanted: Wanted) -> None:
        self.text, self.at, self.wanted = text, at, wanted

    def mentions(self) -> list[Mention]:
        found: dict[int, Mention] = {}
        for mention in self._mentions():
            if mention.at not in found or not found[mention.at].fits:
                found[mention.at] = mention
            if len(found) > MOST_ON_A_LINE:
                doubt = f"is one of more than {MOST_ON_A_LINE:,} on its line"
                return [replace(mention, value=replace(mention.value, doubt=doubt))]
        return list(found.values())

    def n_for(self, start: int, split: str | None) -> int | None:
        """The next n after this place. Failing that the one before it, if that leaves no choice."""
        place = bisect_left(self._counts, start, key=lambda count: count.start)
        near = usable(self._counts[max(0, place - 20) : place + 20], split, self.wanted)
        if after := [count for count in near if count.start >= start]:
            return after[0].n
        return near[0].n if len({count.n for count in near}) == 1 else None

    def split_at(self, place: int) -> str | None:
        """The split that the last heading before this place names, as in `[test] acc=0.8` or `split=val`."""
        start = max(0, place - _NEAR)
        before = after = None
        split: str | None
        for found in _HEADING.finditer(self.text, start, place + _NEAR):
            if found["given"]:
                split = self.wanted.split_in(found["given"]) or split_name(found["given"])
                split = split if split[:1].isalpha() else None  # `split=3` numbers a fold
            elif found.start() < place and ("_" not in found["word"] or found["word"] == self.wanted.declared_split):
                split = self.wanted.split_in(found["word"])
            else:
                continue
            if found.start() >= place:
                after = after or split
            elif split and (split != "eval" or not before):
                before = split
        return after or before if before in (None, "eval") else before

    @cached_property
    def _counts(self) -> list[Count]:
        counts = list(counts_in(self.text, self.wanted))
        for label in _ACCURACY.finditer(self.text) if "/" in self.text else ():
            # Accuracy is a share of all the rows, so its denominator serves the line's other metrics.
            if (read := value_at(self.text, label.end())) and read[0].n:
                counts.append(Count(read[0].n, False, None, label.end(), read[1]))
        counts.sort(key=lambda count: count.start)
        if len(counts) > MOST_ON_A_LINE:
            return []
        return [count if count.split else replace(count, split=self._heading_of(count)) for count in counts]

    def _heading_of(self, count: Count) -> str | None:
        split = self._split_after(count.end) or self.split_at(count.start)
        return None if split == "eval" else split

    def _split_after(self, end: int) -> str | None:
        found = _ON_SPLIT.match(self.text, end)
        return self.wanted.split_in(found[1] or found[2]) if found else None

    def _mentions(self) -> Iterator[Mention]:
        text, end = self.text, 0
        while hint := self.wanted.hint.search(text, end):
            rest = _KEY_REST.match(text, hint.end())
            assert rest
            end = rest.end()
            if _FOR_SPLIT.match(text, end) and (each := list(self._for_each_split(hint))):
                yield from each
                continue
            tails = [tail for pattern in _TAILS if (tail := pattern.match(text, end))]
            if not tails and not _FOLLOWS_VALUE.search(text, max(0, hint.start() - 30), hint.start()):
                continue
            before, start, end = key_around(text, hint)
            key = text[start:end]
            mention = next(filter(None, (self._label_first(before, key, start, tail) for tail in tails)), None)
            if mention := mention or self._value_first(before, key, start, end):
                yield mention

    def _for_each_split(self, hint: re.Match[str]) -> Iterator[Mention]:
        """`accuracy: train=0.9 test=0.8`."""
        before, start, end = key_around(self.text, hint)
        key = self.text[start:end]
        while (named := _FOR_SPLIT.match(self.text, end)) and self.wanted.split_in(named["split"]):
            read = value_at(self.text, named.end(), self.wanted.proportion)
            label = self.wanted.label(before, f"{key} {named['split']}")
            if read is None or label is None or read[0].whole:
                return
            value, end = read
            yield self._mention(label, value, start, named.start(), named.end(), end)

    def _label_first(self, before: str, key: str, start: int, tail: re.Match[str]) -> Mention | None:
        read = value_at(self.text, tail.end(), self.wanted.proportion)
        label = self.wanted.label(before, key + tail["more"], tail["after"])
        if read is None or label is None:
            return None
        value, end = read
        in_prose = not tail["sign"].strip() or tail["sign"].strip()[0].isalpha()
        if value.whole and (in_prose and (self.wanted.proportion or _NOT_A_VALUE.match(self.text, end))):
            return None
        if not label.fits and tail["more"]:  # `accuracy threshold 0.5` or `accuracy loss 0.3`: the value is another's
            return None
        return self._mention(label, value, start - len(before), start, tail.end(), end)

    def _value_first(self, before: str, key: str, start: int, end: int) -> Mention | None:
        """`80% accuracy`."""
        origin = max(0, start - len(before) - 40)
        found = _VALUE_FIRST.search(self.text[origin : start - len(before)])
        label = self.wanted.label("", before + key) if found else None
        if not (found and label and label.fits) or _NOT_A_RESULT.match(self.text, end):
            return None
        read = value_at(found[1], 0)
        if read is None or read[0].whole:
            return None
        at = origin + found.start(1)
        return self._mention(label, read[0], at, start, at, end)

    def _mention(self, label: Label, value: Value, first: int, key: int, at: int, end: int) -> Mention:
        text = self.text
        split = label.split if label.split not in (None, "eval") else None
        split = split or self._split_after(end) or self.split_at(key) or label.split
        if label.split == "eval" == self.wanted.own_split:
            split = "eval"
        value = value.as_percent() if label.percent else value
        for fraction in CORRECT.finditer(text, max(0, at - _NEAR), end + _NEAR) if value.n is None else ():
            if not (exact := with_fraction(value, fraction)).doubt and not value.doubt:
                value = exact
        n = self.n_for(key, split)
        if value.n is not None:
            stated = re.match(r"[)\],; ]{1,4}[nN] ?[=:]", text[end : end + 8])
            if stated and n not in (None, value.n):
                value = replace(value, doubt=f"disagrees with n={n} beside it")
            n = value.n
        quote = text if len(text) <= 200 else "…" + text[max(0, first - 20) : end + 100]
        return Mention(
            value,
            n,
            quote,
            self.at + at,
            split,
            label.fits,
            aside=text.endswith(OVERWRITTEN),
            loosely=label.split is None and "split" not in quote and bool(_LOGGED.search(text, 0, _NEAR)),
            lead=text[max(0, at - 60) : at],
        )
