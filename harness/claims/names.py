"""Find what a number is called apart from its metric: a field such as `model=svm`, or a name such as `svm:`."""

import re
from bisect import bisect_left
from collections import ChainMap, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from harness.claims.labels import NEUTRAL, OTHER_QUANTITY, Search, is_known, vocabulary
from harness.declaration.metric_names import LONGEST_NAME, SPLITS, label_words, parse, words

COUNTERS = "epoch|step|iter|iteration|batch|fold|seed|run|trial|round|rank"
SPREADS = vocabulary("std stdev stderr sd se sem deviation variance ci interval lower upper min max")
UNDECLARED = Search()
# Words that alone name no model or task: they head a total, a spread, or a list of results.
_NO_NAME = {*NEUTRAL, *SPLITS, *SPREADS, "macro", "micro", "weighted", "best"} - {"classification", "summary"}
_JOINING = vocabulary("with has had got gets gives achieved achieves reached reaches")
_LONGEST_LEAD = 400  # characters
_MOST_REPEATED = 20  # fields that stand on a line more than once

_BRACKETED = r"[(\[][-\d.inf]{1,20},\ ?[-\d.inf]{1,20}[)\]]|\([^()]{0,200}\)"  # an interval, or anything in ( )
_WORD = rf"(?:{_BRACKETED}|(?<!\w)[<>]=|[^\s,;|│()\[\]{{}}=]){{1,80}}+"  # `SVC(C=1, gamma=2)` is one word
_LABEL = rf"{_WORD}(?:\ ?=|(?<=:)\ +[-.\d]|\ +-?\d*\.\d)"  # a word with a value after it
# These are compiled when they are first used, which most runs never do.
_FIELD = rf"""(?x) (?<![\w.-]) (?P<name>[^\W\d][\w-]{{0,40}}+) (?:\ name)?
    (?:\ ?=\ ? | :\ +(?!{_WORD}(?:=|(?<=:))))                             # `svm: accuracy=0.8` is no field `svm`
    (?: (?P<quote>["'])(?P<quoted>.{{1,80}}?)(?P=quote)
      | (?P<value>{_WORD} (?:(?<!:)\ (?=\w)(?!{_LABEL}){_WORD}){{0,8}}))  # words, up to the next label
    """
_FIELD_WITHOUT_SIGN = (  # `fold 3`, `Epoch 2/5`, `class cat`
    rf"(?i)\b(?P<name>{COUNTERS}|(?<!majority )class):? (?P<value>\d+\b|(?<=class )[\w-]++(?!=))(?:/\d+)?"
)
_PREAMBLE = r"""(?x) ^.*?\b(?:DEBUG|INFO|WARNING)\b(?::[\w.]+(?=:\S))? | \w+\.py:\d+  # a logger's
    | \d{4}-\d\d-\d\d\w? | \d\d:\d\d:\d\d[.,\d]*Z?             # a date, a time
    | (?<![\w.])\d+/\d+\b                                      # a loop's count
    """
_SIGN_AND_VALUE = r" ?= ?\S+|: *-?\d*\.?\d++(?![\w-])|(?P<spaced>[ \t]+-?\d*\.\d+)"
_SEPARATOR = r"[,;|│\t\[\]]|:(?!\d+[a-zA-Z])|  +| [-–—] |-+>|=+>|→|^(?:[ *#=-]|>(?!\d))+|[ *=-]+$|\*\*"


@dataclass(frozen=True)
class Caption:
    """A piece of text that may say whose number this is."""

    text: str
    column: str = ""  # of a table, where it is a cell
    nested: bool = False  # it is a key of an object
    ends_in_label: bool = False  # as `svm test accuracy` does; only the metric's name tells where the label starts

    def cut(self, search: Search = UNDECLARED) -> str:
        """The text without the label at its end."""
        return _before_label(self.text, search) if self.ends_in_label else self.text

    def name(self, search: Search = UNDECLARED) -> str:
        return as_name(self.cut(search), search)


@lru_cache(maxsize=4096)
def dimension(name: str) -> str:
    """One spelling for a dimension's name: `Model`, `model_name` and `model` are the same."""
    parts = words(name)
    return "_".join(parts[:-1] if len(parts) > 1 and parts[-1] == "name" else parts)


def as_name(text: str, search: Search = UNDECLARED) -> str:
    """The text without a split at its end. Empty if it names no model or task, as `std` and `test set` do not."""
    text = text.strip(" \"'`*").removeprefix("- ")
    if not text or text in search.required:
        return text
    is_total = re.match(r"(?i)overall\b|(?:average|avg|mean|total|all) (?:over|across|of|\w+s$)", text)
    if is_total or set(label_words(text)) <= _NO_NAME | set(label_words(search.split or "")):
        return ""
    split = re.search(rf"(?i) (?:on (?:the )?)?\(?(?:{'|'.join(SPLITS)})(?: set| split| data)?\)?$", text)
    return text[: split.start()] if split else text


def name_after_label(after: str, search: Search = UNDECLARED) -> str:
    """The name in `accuracy of svm: 0.8` and in `accuracy (svm): 0.8`."""
    found = re.match(r" ?(?:[(\[]|(?:of|for|with|using) (?:the )?)([^=%()\[\]]+?)(?= on |[)\]]|\s*$)", after)
    return as_name(found[1], search) if found else ""


def _before_label(text: str, search: Search) -> str:
    """What precedes the label that ends this text: `svm` in `svm test root mean squared error`."""
    for labelled in re.finditer(r"(\S+)[ \t]+-?\d*\.\d", text):  # as in `svm reward 0.3 accuracy`
        if search.named_in(labelled[1]):
            text = text[: labelled.end(1)]
            break
    starts = [word.start() for word in re.finditer(r"\S+", text)][-LONGEST_NAME:] or [0]
    of_known = (at for at in starts if parse(text[at:]))
    # A label may go on after the metric's name, as in `accuracy of the forest`.
    first_words = ((at, text[at:].partition(" ")[0]) for at in starts)
    of_named = (at for at, word in first_words if is_known(word) or search.named_in(word))
    text = text[: next(of_known, next(of_named, starts[-1]))].rstrip()
    kinds = (NEUTRAL, OTHER_QUANTITY, SPLITS, _JOINING, search.terms)
    while text and text not in search.required:
        last = re.search(r"(?i)(?:^|\s)(?:top \d+|\S+)$", text)
        assert last
        said = [word for word in label_words(last[0]) if not word.isdigit()]
        qualifies = said and all(any(word in kind for kind in kinds) for word in said)
        if not qualifies or re.search(r"(?i)(?:\w model|model_?\d+|majority class)$", text):
            break
        text = text[: last.start()].rstrip()
    return text


class LineNames:
    """The fields and the leading names on one line."""

    def __init__(self, text: str) -> None:
        self._text = text
        places: dict[str, list[tuple[int, Caption]]] = defaultdict(list)
        fields = {found.start(): found for form in (_FIELD, _FIELD_WITHOUT_SIGN) for found in re.finditer(form, text)}
        for start, found in sorted(fields.items()):
            value = self._value(found)
            if value.text:
                places[dimension(found["name"])].append((start, value))
        self._fields = {name: values[0][1] for name, values in places.items()}
        self._repeated = list(islice((each for each in places.items() if len(each[1]) > 1), _MOST_REPEATED))

    def fields(self, at: int, first: int) -> Mapping[str, Caption]:
        """The fields of the number whose label is at `at`. `first` is where the line's first such label is.

        Of a field that is repeated, each number takes the one before it, unless the line starts with a number.
        """
        own = {}
        for name, values in self._repeated:
            before = bisect_left(values, at, key=lambda value: value[0])
            own[name] = values[before - 1 if values[0][0] < first else min(before, len(values) - 1)][1]
        return ChainMap(own, self._fields) if own else self._fields

    def leading(self, start: int, end: int, labelled: bool = True) -> tuple[Caption, ...]:
        """What stands in front of the first label that has a name, from `start` on. `labelled`: one ends at `end`."""
        return _leading(self._text[start : min(end, start + _LONGEST_LEAD)], labelled)

    def _value(self, field: re.Match[str]) -> Caption:
        if field.groupdict().get("quoted"):
            return Caption(field["quoted"])
        label = re.compile(r" [^\s=:]+").match(self._text, field.end())
        if label and " " in field["value"]:
            return Caption(field["value"] + label[0], ends_in_label=True)
        return Caption(field["value"].rstrip(":."))


@lru_cache(maxsize=64)
def _leading(text: str, labelled: bool) -> tuple[Caption, ...]:
    # Every place keeps its offset: brackets become part of a word, and what is no name becomes separators.
    masked = re.sub(_BRACKETED, lambda found: "_" * len(found[0]), text)
    for no_name in _FIELD_WITHOUT_SIGN, _PREAMBLE:
        masked = re.sub(no_name, lambda found: "|" * len(found[0]), masked)
    captions: list[Caption] = []
    at = 0
    for value in re.finditer(_SIGN_AND_VALUE, masked):
        last = "".join(text[at : value.start()].split()[-1:])
        if value["spaced"] and not is_known(last) and (NEUTRAL | {"loss"}).isdisjoint(words(last)):
            continue  # `llama 3.1` is a name
        pieces = _pieces(text[at : value.start()], masked[at : value.start()], labelled=True)
        captions += pieces
        if any(piece.name() for piece in pieces):
            return tuple(captions)
        at = value.end()
    return (*captions, *_pieces(text[at:], masked[at:], labelled))


def _pieces(text: str, masked: str, labelled: bool) -> list[Caption]:
    """What stands between the separators of a stretch of a line."""
    edges = [0, *(edge for found in re.finditer(_SEPARATOR, masked) for edge in found.span()), len(masked)]
    pieces = list(filter(None, (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))))
    return [Caption(piece, ends_in_label=labelled and at == len(pieces)) for at, piece in enumerate(pieces, 1)]
