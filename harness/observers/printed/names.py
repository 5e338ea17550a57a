"""What a line calls a result, for a metric with `by`: `model=svm accuracy=0.8`, or `svm: accuracy=0.8`."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from harness.declaration.metric_names import known, words
from harness.observers.printed.labels import (
    LONGEST_NAME,
    NEUTRAL,
    OTHER_QUANTITY,
    SPLITS,
    Wanted,
    is_known,
    label_words,
    vocabulary,
)
from harness.observers.printed.search import Search

MOST_FIELDS = 20  # that are kept beside the declared dimensions, for advice on which to declare
COUNTERS = "epoch|step|iter|iteration|batch|fold|seed|run|trial|round|rank"
_LONGEST_LEAD = 400
# Words that alone name no model or task: they head a total, a spread, or a list of results.
_SPREADS = vocabulary("std stdev stderr sd se sem deviation variance ci interval lower upper min max")
_NO_NAME = {*NEUTRAL, *SPLITS, *_SPREADS, "macro", "micro", "weighted"} - {"classification", "summary"}

_WORD = r"(?:\([^()]{0,200}\)|[^\s,;|│()\[\]{}=]){1,80}+"  # `SVC(C=1, gamma=2)` is one word
# `model=svm`, `Model: Random Forest`, `model="a, b"`. A value ends where the next label starts.
_FIELD = re.compile(
    r"(?<![\w.-])(?P<name>[^\W\d][\w-]{0,40}+)(?: name)?"
    rf"(?: ?= ?|: +(?!{_WORD}(?:=|(?<=:))))(?:(?P<quote>[\"'])(?P<quoted>.{{1,80}}?)(?P=quote)|"
    rf"(?P<value>{_WORD}(?:(?<!:) (?=\w)(?!{_WORD}(?: ?=|(?<=:) +[-.\d]| +-?\d*\.\d)){_WORD}){{0,8}}))"
)
# `fold 3`, `Epoch 2/5`, `class cat`.
_SIGNLESS = re.compile(
    rf"(?i)\b(?P<name>{COUNTERS}|(?<!majority )class):? (?P<value>\d+\b|(?<=class )[\w-]++(?!=))(?:/\d+)?"
)
_NEXT_LABEL = re.compile(r" [^\s=:]+")
# What a logger or a loop puts in front of a line.
_PREAMBLE = re.compile(
    r"^.*?\b(?:DEBUG|INFO|WARNING)\b|\d{4}-\d\d-\d\d\w?|\d\d:\d\d:\d\d[.,\d]*Z?|\w+\.py:\d+|(?<![\w.])\d+/\d+\b"
)
_BRACKETED = re.compile(r"\([^()]{0,200}\)")
_SIGN_AND_VALUE = re.compile(r" ?= ?\S+|: *-?\d*\.?\d++(?![\w-])|(?P<spaced>[ \t]+-?\d*\.\d+)")
_SEPARATOR = re.compile(r"[,;|│\t\[\]]|:(?!\d+[a-zA-Z])|  +| [-–—] |-+>|=+>|→|^[ *#>=-]+|[ *=-]+$|\*\*")
_SPLIT_AT_END = re.compile(rf"(?i) (?:on (?:the )?)?\(?(?:{'|'.join(SPLITS)})(?: set| split| data)?\)?$")
_LAST_WORD = re.compile(r"(?i)(?:^| )(?:top \d+|\S+)$")
_ENDS_A_NAME = re.compile(r"(?i)(?:\w model|model_?\d+|majority class)$")  # and so is no part of the label after it
_AFTER_LABEL = re.compile(r" ?(?:[(\[]|(?:of|for|with|using) (?:the )?)(?P<name>[^=()\[\]]+?)(?= on |[)\]]|\s*$)")


@dataclass(frozen=True)
class Name:
    text: str
    start: int
    end: int


def dimension(name: str) -> str:
    """One spelling for a dimension's name: `Model`, `model_name` and `model` are the same."""
    parts = words(name)
    return "_".join(parts[:-1] if len(parts) > 1 and parts[-1] == "name" else parts)


def as_name(text: str, search: Search) -> str:
    """The text without a split at its end. Empty if it names no model or task, as `std` and `test set` do not."""
    text = text.strip(" \"'`*").removeprefix("- ")
    if text in search.required:
        return text
    if set(label_words(text)) <= _NO_NAME | set(label_words(search.split or "")):
        return ""
    split = _SPLIT_AT_END.search(text)
    return text[: split.start()] if split else text


def name_after_label(after: str, search: Search) -> str:
    """The name in `accuracy of svm: 0.8` and in `accuracy (svm): 0.8`."""
    found = _AFTER_LABEL.match(after)
    return as_name(found["name"], search) if found and "%" not in after else ""


class LineNames:
    """The fields of one line, and the names that lead it."""

    def __init__(self, text: str, search: Search) -> None:
        self.text, self.search = text, search
        self._fields: dict[str, list[Name]] = defaultdict(list)
        fields = {found.start(): found for pattern in (_FIELD, _SIGNLESS) for found in pattern.finditer(text)}
        for _, found in sorted(fields.items()):
            self._fields[dimension(found["name"])].append(self._field(found))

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
        # Every place keeps its offset: brackets become part of a word, and a preamble becomes separators.
        masked = _BRACKETED.sub(lambda found: "_" * len(found[0]), text)
        for pattern in _SIGNLESS, _PREAMBLE:
            masked = pattern.sub(lambda found: "|" * len(found[0]), masked)
        at = 0
        for value in _SIGN_AND_VALUE.finditer(masked):
            if not value["spaced"] or self._is_label(text[at : value.start()]):  # `llama 3.1` is a name
                if names := self._names(masked[at : value.start()], start + at, labelled=True):
                    return names
                at = value.end()
        return self._names(masked[at:], start + at, labelled)

    def before(self, place: int, wanted: Wanted) -> tuple[dict[str, str], tuple[str, ...]]:
        """The fields and the leading names of a result that was found at this place by other means."""
        fields = self.fields(list(map(dimension, wanted.by)), place, place)
        names = tuple(name.text for name in self.leading(0, place, labelled=False))
        return {name: field.text for name, field in fields.items()}, names

    def _field(self, found: re.Match[str]) -> Name:
        value = found.groupdict().get("quoted") or found["value"].rstrip(":.")
        if found["value"] and " " in value and (label := _NEXT_LABEL.match(self.text, found.end())):
            value = " ".join(self._before_label([*value.split(" "), label[0].strip()])) or value
        return Name(value, found.start(), self.text.index(value, found.end("name")) + len(value))

    def _names(self, masked: str, offset: int, labelled: bool) -> list[Name]:
        """The names between the separators of a stretch of the line."""
        cuts = [edge for found in _SEPARATOR.finditer(masked) for edge in found.span()]
        edges = [offset + edge for edge in (0, *cuts, len(masked))]
        pieces = [(start, self.text[start:end].strip()) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        pieces = [(start, piece) for start, piece in pieces if piece]
        if labelled and pieces:
            pieces[-1] = pieces[-1][0], " ".join(self._before_label(pieces[-1][1].split(" ")))
        names = [(start, name) for start, piece in pieces if (name := as_name(piece, self.search))]
        return [Name(name, start, self.text.index(name, start) + len(name)) for start, name in names]

    def _is_label(self, text: str) -> bool:
        last = "".join(text.split()[-1:])
        return is_known(last) or any(word in (*NEUTRAL, "loss") or word in self.search.terms for word in words(last))

    def _before_label(self, parts: list[str]) -> list[str]:
        """The words in front of the label that ends them: `svm` in `svm test root mean squared error`."""
        starts = range(max(0, len(parts) - LONGEST_NAME), len(parts))
        start = next((at for at in starts if known(tuple(words(" ".join(parts[at:]))))), None)
        if start is None:  # a label may go on after the metric's name, as in `accuracy of svm`
            start = next((at for at in starts if self.search.named_in(parts[at])), len(parts) - 1)
        return _without_label_words(parts[:start], self.search)


def _without_label_words(parts: list[str], search: Search) -> list[str]:
    """These words, without those at the end that belong to the label after them."""
    text = " ".join(parts)
    qualifiers = (NEUTRAL, OTHER_QUANTITY, SPLITS, search.terms)
    while text not in search.required and not _ENDS_A_NAME.search(text) and (last := _LAST_WORD.search(text)):
        said = [word for word in label_words(last[0]) if not word.isdigit()]
        if not said or not all(any(word in kind for kind in qualifiers) for word in said):
            break
        text = text[: last.start()]
    return text.split()
