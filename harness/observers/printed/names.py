"""Whether a piece of text names a model or a task, and where such a name ends and a metric's label begins."""

import re

from harness.declaration.metric_names import known, words
from harness.observers.printed.labels import LONGEST_NAME, NEUTRAL, OTHER_QUANTITY, SPLITS, label_words, vocabulary
from harness.observers.printed.search import Search

MOST_FIELDS = 20  # that are kept beside the declared dimensions, for advice on which to declare
COUNTERS = "epoch|step|iter|iteration|batch|fold|seed|run|trial|round|rank"

SPREADS = vocabulary("std stdev stderr sd se sem deviation variance ci interval lower upper min max")
# Words that alone name no model or task: they head a total, a spread, or a list of results.
_NO_NAME = {*NEUTRAL, *SPLITS, *SPREADS, "macro", "micro", "weighted", "best"} - {"classification", "summary"}
_JOINING = vocabulary("with has had got gets gives achieved achieves reached reaches")


def dimension(name: str) -> str:
    """One spelling for a dimension's name: `Model`, `model_name` and `model` are the same."""
    parts = words(name)
    return "_".join(parts[:-1] if len(parts) > 1 and parts[-1] == "name" else parts)


def as_name(text: str, search: Search) -> str:
    """The text without a split at its end. Empty if it names no model or task, as `std` and `test set` do not."""
    text = text.strip(" \"'`*").removeprefix("- ")
    if text in search.required:
        return text
    is_total = re.match(r"(?i)overall\b|(?:average|avg|mean|total|all) (?:over|across|of|\w+s$)", text)
    if is_total or set(label_words(text)) <= _NO_NAME | set(label_words(search.split or "")):
        return ""
    split = re.search(rf"(?i) (?:on (?:the )?)?\(?(?:{'|'.join(SPLITS)})(?: set| split| data)?\)?$", text)
    return text[: split.start()] if split else text


def name_before_label(text: str, search: Search) -> str:
    """What precedes the label that ends this text: `svm` in `svm test root mean squared error`."""
    starts = [word.start() for word in re.finditer(r"\S+", text)][-LONGEST_NAME:] or [0]
    of_known = (at for at in starts if known(tuple(words(text[at:]))))
    # A label may go on after the metric's name, as in `accuracy of the forest`.
    of_declared = (at for at in starts if search.named_in(text[at:].partition(" ")[0]))
    text = text[: next(of_known, next(of_declared, starts[-1]))].rstrip()
    while text not in search.required and (last := re.search(r"(?i)(?:^|\s)(?:top \d+|\S+)$", text)):
        said = [word for word in label_words(last[0]) if not word.isdigit()]
        qualifies = (
            any(word in kind for kind in (NEUTRAL, OTHER_QUANTITY, SPLITS, _JOINING, search.terms)) for word in said
        )
        if not said or not all(qualifies) or re.search(r"(?i)(?:\w model|model_?\d+|majority class)$", text):
            break
        text = text[: last.start()].rstrip()
    return text


def name_after_label(after: str, search: Search) -> str:
    """The name in `accuracy of svm: 0.8` and in `accuracy (svm): 0.8`."""
    found = re.match(r" ?(?:[(\[]|(?:of|for|with|using) (?:the )?)([^=%()\[\]]+?)(?= on |[)\]]|\s*$)", after)
    return as_name(found[1], search) if found else ""
