"""Find what a number is called apart from its metric: a field such as `model=svm`, or a name such as `svm:`."""

import re
from dataclasses import dataclass
from functools import lru_cache

from harness.claims.labels import NEUTRAL, OTHER_QUANTITY, MetricIndex, is_known, vocabulary
from harness.declaration.metric_names import LONGEST_NAME, SPLITS, label_words, parse, words
from harness.declaration.metric_table import AVERAGES

COUNTERS = "epoch|step|iter|iteration|batch|fold|seed|run|trial|round|rank"
SPREADS = vocabulary("std stdev stderr sd se sem deviation variance ci interval lower upper min max")
UNDECLARED = MetricIndex()
# Words that alone name no model or task: they head a total, a spread, or a list of results.
_NO_NAME = (NEUTRAL | SPREADS | {*SPLITS, *AVERAGES, "best", "cv", "cross"}) - {"classification", "summary"}
_JOINING = vocabulary("with has had got gets gives achieved achieves reached reaches")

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
LOGGER = r"^.*?\b(?:DEBUG|INFO|WARNING)\b(?::[\w.]+(?=:\S))?"  # what a logger puts before its message
_PREAMBLE = rf"""(?x) {LOGGER} | \w+\.py:\d+
    | \d{{4}}-\d\d-\d\d\w? | \d\d:\d\d:\d\d[.,\d]*Z?             # a date, a time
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

    def cut(self, search: MetricIndex = UNDECLARED) -> str:
        """Return the text without the label at its end."""
        return _before_label(self.text, search) if self.ends_in_label else self.text

    def name(self, search: MetricIndex = UNDECLARED) -> str:
        return as_name(self.cut(search), search)


@lru_cache(maxsize=4096)
def dimension(name: str) -> str:
    """Return one spelling for a dimension's name: `Model`, `model_name` and `model` are the same."""
    parts = words(name)
    return "_".join(parts[:-1] if len(parts) > 1 and parts[-1] == "name" else parts)


def as_name(text: str, search: MetricIndex = UNDECLARED) -> str:
    """Return the text without a split at its end. It is empty for what names no model, as `std` and `test set`."""
    text = text.strip(" \"'`*").removeprefix("- ")
    if not text or text in search.required:
        return text
    is_total = re.match(r"(?i)overall\b|(?:average|avg|mean|total|all) (?:over|across|of|\w+s$)", text)
    if is_total or set(label_words(text)) <= _NO_NAME | set(label_words(search.split or "")):
        return ""
    split = re.search(rf"(?i) (?:on (?:the )?)?\(?(?:{'|'.join(SPLITS)})(?: set| split| data)?\)?$", text)
    return text[: split.start()] if split else text


def name_after_label(after: str, search: MetricIndex = UNDECLARED) -> str:
    """Return the name in `accuracy of svm: 0.8` and in `accuracy (svm): 0.8`."""
    found = re.match(r" ?(?:[(\[]|(?:of|for|with|using) (?:the )?)([^=%()\[\]]+?)(?= on |[)\]]|\s*$)", after)
    return as_name(found[1], search) if found else ""


def _before_label(text: str, search: MetricIndex) -> str:
    """Return what precedes the label that ends this text: `svm` in `svm test root mean squared error`."""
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


def fields_in(line: str) -> list[tuple[str, int, Caption]]:
    """Find each field of a line, such as `model=svm`: its name, where its value starts, and the value."""
    found = {field.start(): field for form in (_FIELD, _FIELD_WITHOUT_SIGN) for field in re.finditer(form, line)}
    fields = []
    for _, field in sorted(found.items()):
        label = re.compile(r" [^\s=:]+").match(line, field.end())
        if field["value"] is None:
            value = Caption(field["quoted"])
        elif label and " " in field["value"]:
            value = Caption(field["value"] + label[0], ends_in_label=True)
        else:
            value = Caption(field["value"].rstrip(":."))
        fields.append((dimension(field["name"]), field.start("value"), value))
    return fields


@lru_cache(maxsize=64)
def leading_captions(text: str, labelled: bool) -> tuple[Caption, ...]:
    """Find what stands in front of the first label that has a name. `labelled` says that the text ends in a label."""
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
    """Return what stands between the separators of a stretch of a line."""
    edges = [0, *(edge for found in re.finditer(_SEPARATOR, masked) for edge in found.span()), len(masked)]
    pieces = list(filter(None, (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))))
    return [Caption(piece, ends_in_label=labelled and at == len(pieces)) for at, piece in enumerate(pieces, 1)]
