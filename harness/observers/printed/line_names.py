"""What a line calls a result, for a metric with `by`: a field such as `model=svm`, or a leading name such as `svm:`."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from harness.declaration.metric_names import words
from harness.observers.printed.labels import NEUTRAL, Wanted, is_known
from harness.observers.printed.names import COUNTERS, MOST_FIELDS, as_name, dimension, name_before_label
from harness.observers.printed.search import Search

_LONGEST_LEAD = 400  # characters

_BRACKETED = r"[(\[][-\d.inf]{1,20},\ ?[-\d.inf]{1,20}[)\]]|\([^()]{0,200}\)"  # an interval, or anything in ( )
_WORD = rf"(?:{_BRACKETED}|(?<!\w)[<>]=|[^\s,;|│()\[\]{{}}=]){{1,80}}+"  # `SVC(C=1, gamma=2)` is one word
_LABEL = rf"{_WORD}(?:\ ?=|(?<=:)\ +[-.\d]|\ +-?\d*\.\d)"  # a word with a value after it
_FIELD = re.compile(
    rf"""(?<![\w.-]) (?P<name>[^\W\d][\w-]{{0,40}}+) (?:\ name)?
    (?:\ ?=\ ? | :\ +(?!{_WORD}(?:=|(?<=:))))                             # `svm: accuracy=0.8` is no field `svm`
    (?: (?P<quote>["'])(?P<quoted>.{{1,80}}?)(?P=quote)
      | (?P<value>{_WORD} (?:(?<!:)\ (?=\w)(?!{_LABEL}){_WORD}){{0,8}}))  # words, up to the next label
    """,
    re.VERBOSE,
)
_FIELD_WITHOUT_SIGN = re.compile(  # `fold 3`, `Epoch 2/5`, `class cat`
    rf"(?i)\b(?P<name>{COUNTERS}|(?<!majority )class):? (?P<value>\d+\b|(?<=class )[\w-]++(?!=))(?:/\d+)?"
)
_PREAMBLE = re.compile(
    r"""^.*?\b(?:DEBUG|INFO|WARNING)\b(?::[\w.]+(?=:\S))? | \w+\.py:\d+  # a logger's
    | \d{4}-\d\d-\d\d\w? | \d\d:\d\d:\d\d[.,\d]*Z?             # a date, a time
    | (?<![\w.])\d+/\d+\b                                      # a loop's count
    """,
    re.VERBOSE,
)
_SIGN_AND_VALUE = re.compile(r" ?= ?\S+|: *-?\d*\.?\d++(?![\w-])|(?P<spaced>[ \t]+-?\d*\.\d+)")
_SEPARATOR = re.compile(r"[,;|│\t\[\]]|:(?!\d+[a-zA-Z])|  +| [-–—] |-+>|=+>|→|^(?:[ *#=-]|>(?!\d))+|[ *=-]+$|\*\*")


@dataclass(frozen=True)
class Name:
    text: str
    start: int
    end: int


class LineNames:
    def __init__(self, text: str, search: Search) -> None:
        self.text, self.search = text, search
        self._fields: dict[str, list[Name]] = defaultdict(list)
        fields = {found.start(): found for form in (_FIELD, _FIELD_WITHOUT_SIGN) for found in form.finditer(text)}
        for _, found in sorted(fields.items()):
            if (value := self._value(found)).text:
                self._fields[dimension(found["name"])].append(value)

    def fields(self, dimensions: list[str], at: int, first: int) -> dict[str, Name]:
        """The fields of the result whose label is at `at`. `first` is where the line's first such label is.

        Of a field that is repeated, each result takes the one before it, unless the line starts with a result.
        """
        chosen = {}
        for name in [*dimensions, *islice(self._fields, MOST_FIELDS)]:
            if values := self._fields.get(name):
                before = bisect_left(values, at, key=lambda value: value.start)
                chosen[name] = values[before - 1 if values[0].start < first else min(before, len(values) - 1)]
        return chosen

    def leading(self, start: int, end: int, labelled: bool = True) -> list[Name]:
        """The names in front of the first label that has any, from `start` on. `labelled`: a label ends at `end`."""
        text = self.text[start : min(end, start + _LONGEST_LEAD)]
        # Every place keeps its offset: brackets become part of a word, and what is no name becomes separators.
        masked = re.sub(_BRACKETED, lambda found: "_" * len(found[0]), text)
        for no_name in _FIELD_WITHOUT_SIGN, _PREAMBLE:
            masked = no_name.sub(lambda found: "|" * len(found[0]), masked)
        at = 0
        for value in _SIGN_AND_VALUE.finditer(masked):
            if not value["spaced"] or self._ends_in_label(text[at : value.start()]):  # `llama 3.1` is a name
                if names := self._names(masked[at : value.start()], start + at, labelled=True):
                    return names
                at = value.end()
        return self._names(masked[at:], start + at, labelled)

    def of_result(self, place: int, wanted: Wanted) -> tuple[dict[str, str], tuple[str, ...]]:
        """The fields and the leading names of a result that a pattern or an object has at this place."""
        fields = self.fields(list(map(dimension, wanted.by)), place, place)
        names = tuple(name.text for name in self.leading(0, place, labelled=False))
        return {name: field.text for name, field in fields.items()}, names

    def _value(self, field: re.Match[str]) -> Name:
        if quoted := field.groupdict().get("quoted"):
            return Name(quoted, field.start(), field.end())
        value = field["value"].rstrip(":.")
        if " " in value and (label := re.compile(r" [^\s=:]+").match(self.text, field.end())):
            value = name_before_label(field["value"] + label[0], self.search).rstrip(":.") or value
        return Name(value, field.start(), field.start("value") + len(value))

    def _names(self, masked: str, offset: int, labelled: bool) -> list[Name]:
        """The names between the separators of a stretch of the line."""
        cuts = [edge for found in _SEPARATOR.finditer(masked) for edge in found.span()]
        edges = [offset + edge for edge in (0, *cuts, len(masked))]
        pieces = [(start, self.text[start:end].strip()) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        pieces = [(start, piece) for start, piece in pieces if piece]
        if labelled and pieces:
            pieces[-1] = pieces[-1][0], name_before_label(pieces[-1][1], self.search)
        names = [(start, name) for start, piece in pieces if (name := as_name(piece, self.search))]
        return [Name(name, start, self.text.index(name, start) + len(name)) for start, name in names]

    def _ends_in_label(self, text: str) -> bool:
        last = "".join(text.split()[-1:])
        return is_known(last) or any(word in (*NEUTRAL, "loss") or word in self.search.terms for word in words(last))
