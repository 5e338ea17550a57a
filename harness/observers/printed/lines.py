"""Find a metric's label and value in a line of text.

In `Test macro F1 score (%): 75.0`, the key is `F1`. `Test macro ` is before it, ` score` is more of it, ` (%)` is
after it, and `: ` is the sign.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.observers.printed.labels import SPLITS, Label, Wanted
from harness.observers.printed.mention import Found, Mention
from harness.observers.printed.names import dimension, name_after_label
from harness.observers.printed.search import Search
from harness.observers.printed.surroundings import NEAR, Surroundings
from harness.observers.printed.values import CORRECT, NUMBER, WRAPPER, Value, no_number, value_at, with_fraction

if TYPE_CHECKING:
    from harness.observers.printed.line_names import LineNames

MOST_ON_A_LINE = 1000  # values of one metric
OVERWRITTEN = " ␍"  # ends a line that a terminal would have drawn the next one over

# The key: one word, which may hold marks, as `eval/top-1`, `mAP@0.5:0.95` and `R**2` do.
_KEY_REST = re.compile(r"(?:@0\.\d+(?::0\.\d+)?|\w|[-/@^'’](?=\w)|\.(?=[^\W\d])){0,80}+(?:\*\*2)?")
_KEY_START = re.compile(r"(?:\w|[-/@.](?=\w)){0,80}+")  # is matched against the line read backwards

# Before the key: up to six words, or a heading that makes it the score of one class or of a baseline.
_BEFORE = re.compile(r"(?:(?<![\w=./-])(?:(?i:top|class|label) \d+|[\d-]*+[^\W\d][\w'’-]*+)(?: ?\(| )){1,6}$")
_HEADING_BEFORE = re.compile(r"(?i)\b(?:class[ =:]+[\w-]+|baseline|majority|chance)\W{1,4}$")

# From the key to the value. Any run of blanks parts two words, so that aligned columns read as a sentence does.
_MORE = r"(?P<more>(?:[ \t]{1,80}+(?:[^\W\d][\w-]{0,20}|%)){0,3}?)"
_SETTINGS = r"(?:[|+][^\s=]{1,200}+(?= = )|(?:[ @]{0,4}(?:\([^()]{1,60}\)|\[[^\[\]]{1,80}\])){0,2})"
_PHRASE = r" (?:on|of|for|over|with|using|after|at|in|across|from) [^:;,|]{1,80}?"
_SIGN = r"[ \t]{0,80}(?:[:=]>?|≈|->|→|\.{3,80}:?|[|│]|[-–—](?= ))[*]{0,2}[ \t]{0,80}(?:= )?"
_VERB = r" (?:is|was|of|equals|reached|reaches|came to|are):? (?:about |approximately |~)?"
_STARTS_VALUE = rf"(?={WRAPPER}[\"'`*$]{{0,2}}[-+−]?(?:\.?\d|(?i:nan|inf|infinity|none|null|n/a)\b))"
_TAILS = [
    re.compile(rf"{_MORE}(?P<after>{after})(?P<sign>{sign}){_STARTS_VALUE}")
    for after, sign in [
        (_SETTINGS + r"[\"'`*)]{0,3}", rf"{_SIGN}|{_VERB}|[ \t]{{1,80}}+"),
        (_SETTINGS + _PHRASE, r" ?:[ \t]{0,80}| (?:is|was):? |(?:(?<=set)|(?<=data)|(?<=split)|(?<=test)) ?= ?"),
    ]
]
# After a value that is itself part of a label, as `IoU=0.75` is in `AP [IoU=0.75] = 0.40` and `AP@IoU=0.75: 0.40`.
_STILL_A_LABEL = re.compile(r"(?:[^()\[\]]{0,80}[)\]] ?[:=]| ?:) {0,8}-?\d*\.\d")
_COUNTS_SOMETHING = re.compile(
    r" ?[:=](?! ?\d+/)|-[a-z]| (?:\w+ )?(?:epochs|samples|examples|rows|images|runs|folds|models)\b"
)

# The other two orders: `accuracy: train=0.9 test=0.8`, and `we reach 80% accuracy`.
_FOR_SPLIT = re.compile(r"[ :,;|(/-]{1,4}(?P<split>[a-zA-Z]{3,12})(?: ?[:=] ?| )")
_FOLLOWS_VALUE = re.compile(r"[\d%] (?:[a-z-]+ ?){0,2}$")
_VALUE_FIRST = re.compile(
    r"(?i)(?:^|[,(] ?|: |\b(?:achiev\w+|reach\w*|got|gets|gives|gave|scor\w+|with|has|had|at|and|an?) )"
    rf"({NUMBER} ?%?) $"
)
_NOT_A_RESULT = re.compile(r" ?[:=]| (?:gain|drop|improvement|increase|decrease|loss|threshold)")
_NO_VALUE = re.compile(r"(?:=|: (?=\[[\d ]))(\[[^\[\]]{0,40}\]?|[^\s,;={]{1,40}+(?!=))")
_LOGGED = re.compile(r"\b(?:DEBUG|INFO|WARNING)\b")


@dataclass(frozen=True)
class _Key:
    """A key that may name a metric, and the words that lead up to it."""

    before: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class _Reading:
    """A label that names a metric, and its value."""

    label: Label
    value: Value
    start: int  # of the value
    end: int
    label_at: int
    name: str = ""  # that the label ends with, as in `accuracy of svm`


class Line:
    def __init__(self, text: str, at: int, search: Search) -> None:
        self.text, self.at, self.search = text, at, search
        self.around = Surroundings(text, search.split)
        self._found: dict[Wanted, dict[int, Mention]] = defaultdict(dict)  # by the place of the value
        self._first: dict[Wanted, int] = {}  # where a metric is first labelled
        self._latest: dict[Wanted, tuple[int, tuple[str, ...]]] = {}  # where its last value ends, and that one's names

    def mentions(self) -> list[Found]:
        for key, tails in self._keys():
            label = self.text[key.start - len(key.before) : max([key.end, *(tail.end() for tail in tails)])]
            for wanted in self.search.named_in(label):
                if wanted.hint.search(key.text) and len(self._found[wanted]) <= MOST_ON_A_LINE:
                    self._read(wanted, key, tails)
        return [(wanted, mention) for wanted, found in self._found.items() for mention in _limited(found)]

    @cached_property
    def names(self) -> "LineNames":
        from harness.observers.printed.line_names import LineNames  # only `by` needs its slow expressions

        return LineNames(self.text, self.search)

    def _keys(self) -> Iterator[tuple[_Key, list[re.Match[str]]]]:
        """Each key that has a value near it, and the ways in which the line goes on from it to a value."""
        text, end = self.text, 0
        while hint := self.search.hint.search(text, end):
            rest = _KEY_REST.match(text, hint.end())
            assert rest
            end = rest.end()
            tails = [tail for pattern in _TAILS if (tail := pattern.match(text, end))]
            if (
                tails
                or _NO_VALUE.match(text, end)
                or _FOR_SPLIT.match(text, end)
                or _FOLLOWS_VALUE.search(text, max(0, hint.start() - 30), hint.start())
            ):
                head = _KEY_START.match(text[max(0, hint.start() - 80) : hint.start()][::-1])
                assert head
                start = hint.start() - len(head[0])
                left = text[max(0, start - 120) : start]
                before = _HEADING_BEFORE.search(left) or _BEFORE.search(left)
                yield _Key(before[0] if before else "", text[start:end], start), tails

    def _read(self, wanted: Wanted, key: _Key, tails: list[re.Match[str]]) -> None:
        by: dict[str, str] = {}
        names: tuple[str, ...] = ()
        if wanted.by:
            key, by, names = self._called(wanted, key, max([key.end, *(tail.end("more") for tail in tails)]))
        readings = list(self._for_each_split(wanted, key))
        if not readings:
            first = next(filter(None, (self._label_first(wanted, key, tail) for tail in tails)), None)
            readings = list(filter(None, [first or self._value_first(wanted, key) or self._spoiled(wanted, key)]))
        for reading in readings:
            earlier = self._found[wanted].get(reading.start)
            if earlier is None or not earlier.fits:
                called = (*names, reading.name) if reading.name else names
                values = (by.get(dimension(name), "") for name in wanted.by)
                mention = self._mention(wanted, reading, (*called, *values))
                self._found[wanted][reading.start] = replace(mention, by=by, names=called)
                self._latest[wanted] = reading.end, names

    def _called(self, wanted: Wanted, key: _Key, label_end: int) -> tuple[_Key, dict[str, str], tuple[str, ...]]:
        """What the line calls this result, and its key without those words: a model may be called `baseline`."""
        dimensions = list(map(dimension, wanted.by))
        fields = self.names.fields(dimensions, key.start, self._first.setdefault(wanted, key.start))
        since, earlier = self._latest.get(wanted, (0, ()))
        leading = [name for name in self.names.leading(since, label_end) if name.end <= key.start]
        ends = [name.end for name in [*leading, *(fields[name] for name in dimensions if name in fields)]]
        label_start = max([key.start - len(key.before), *(end for end in ends if end <= key.start)])
        by = {name: field.text for name, field in fields.items()}
        names = tuple(name.text for name in leading) or earlier
        return replace(key, before=self.text[label_start : key.start]), by, names

    def _for_each_split(self, wanted: Wanted, key: _Key) -> Iterator[_Reading]:
        """`accuracy: train=0.9 test=0.8`."""
        end = key.end
        while (named := _FOR_SPLIT.match(self.text, end)) and wanted.split_in(named["split"]):
            read = value_at(self.text, named.end(), wanted.proportion)
            label = wanted.label(key.before, f"{key.text} {named['split']}")
            if read is None or label is None or read[0].whole:
                return
            value, end = read
            yield _Reading(label, value, named.end(), end, named.start())

    def _label_first(self, wanted: Wanted, key: _Key, tail: re.Match[str]) -> _Reading | None:
        """`accuracy: 0.8`."""
        name = name_after_label(tail["after"], self.search) if wanted.by else ""
        read = value_at(self.text, tail.end(), wanted.proportion)
        label = wanted.label(key.before, key.text + tail["more"], tail["after"].replace(name, "", 1))
        if read is None or label is None:
            return None
        value, end = read
        in_prose = not tail["sign"].strip() or tail["sign"].strip()[0].isalpha()
        if value.whole and in_prose and (wanted.proportion or _COUNTS_SOMETHING.match(self.text, end)):
            return None
        if not label.fits and tail["more"]:  # `accuracy threshold 0.5` or `accuracy loss 0.3`: the value is another's
            return None
        if _STILL_A_LABEL.match(self.text, end) or self.text.endswith(("@", "@ "), 0, key.start):
            label = replace(label, fits=False)
        return _Reading(label, value, tail.end(), end, key.start, name)

    def _value_first(self, wanted: Wanted, key: _Key) -> _Reading | None:
        """`80% accuracy`."""
        label_start = key.start - len(key.before)
        origin = max(0, label_start - 40)
        found = _VALUE_FIRST.search(self.text[origin:label_start])
        label = wanted.label("", key.before + key.text) if found else None
        if not (found and label and label.fits) or _NOT_A_RESULT.match(self.text, key.end):
            return None
        read = value_at(found[1], 0)
        if read is None or read[0].whole:
            return None
        return _Reading(label, read[0], origin + found.start(1), key.end, key.start)

    def _spoiled(self, wanted: Wanted, key: _Key) -> _Reading | None:
        """`accuracy=failed`, or a list: a row of a table must not go missing for that."""
        found = _NO_VALUE.match(self.text, key.end) if wanted.by else None
        if not (found and (label := wanted.label(key.before, key.text)) and label.fits):
            return None
        return _Reading(label, no_number(found[1]), found.start(1), found.end(), key.start)

    def _mention(self, wanted: Wanted, reading: _Reading, names: tuple[str, ...]) -> Mention:
        text, label, start, end = self.text, reading.label, reading.start, reading.end
        remarked_split, anothers = self.around.remark(end, wanted)
        anothers = anothers or (not wanted.by and self.around.under_baseline(reading.label_at, wanted))
        split = label.split if label.split != "eval" or wanted.own_split == "eval" else None
        heading = self.around.split_at(reading.label_at)
        # `self-training:` heads no training score.
        is_a_name = heading in (wanted.split_in(name) for name in names if name.lower() not in SPLITS)
        split = split or self.around.split_after(end) or (None if is_a_name else heading)
        split = split or remarked_split or label.split
        value = reading.value.as_percent() if label.percent else reading.value
        for fraction in CORRECT.finditer(text, max(0, start - NEAR), end + NEAR) if value.n is None else ():
            if not (exact := with_fraction(value, fraction)).doubt and not value.doubt:
                value = exact
        n = self.around.n_for(reading.label_at, heading if is_a_name and heading else split, wanted)
        if (
            value.n is not None
            and n not in (None, value.n)
            and re.match(r"[)\],; ]{1,4}[nN] ?[=:]", text[end : end + 8])
        ):
            value = replace(value, doubt=f"disagrees with n={n} beside it")
        quote = text if len(text) <= 200 else "…" + text[max(0, min(start, reading.label_at) - 40) : end + 100]
        return Mention(
            value,
            n if value.n is None else value.n,
            quote,
            self.at + start,
            split,
            fits=label.fits and (bool(wanted.by) or not anothers),  # a baseline is a row of a table like any other
            aside=anothers or text.endswith(OVERWRITTEN),
            loosely=label.split is None and "split" not in quote and bool(_LOGGED.search(text, 0, NEAR)),
            lead=text[max(0, start - 60) : start],
        )


def _limited(found: dict[int, Mention]) -> list[Mention]:
    mentions = list(found.values())
    if len(mentions) <= MOST_ON_A_LINE:
        return mentions
    doubt = f"is one of more than {MOST_ON_A_LINE:,} on its line"
    return [replace(mentions[-1], value=replace(mentions[-1].value, doubt=doubt))]
