"""The names under which an output's numbers may be results."""

import re
from collections.abc import Iterable, Mapping

from harness.declaration.metric_names import KNOWN_METRICS, canonical, words
from harness.observers.printed.counts import names_n
from harness.observers.printed.labels import SPLITS, vocabulary
from harness.observers.printed.values import NUMBER
from harness.text import one_line, plain

HEADLINE = (*KNOWN_METRICS, "f1_macro")
_AVERAGED = [f"{name}_{kind}" for kind in ("macro", "weighted", "micro") for name in ("f1", "precision", "recall")]
USUAL = tuple(dict.fromkeys([*HEADLINE, *_AVERAGED]))
_SETTINGS = vocabulary(
    "epoch epochs step steps seed lr rate time runtime seconds elapsed size batch version alpha threshold stderr std"
    " id index fold k c n info debug python usage"
)
# Up to four words before `=` or `:`, and the number after it: `mean reward: 0.4`.
_PAIR = re.compile(rf"(?<![\w./-])([^\W\d][\w@/-]{{0,30}}(?: [^\W\d][\w@-]{{0,20}}){{0,3}})[\"']? ?[=:] ?({NUMBER}%?)")
_PROMPT = re.compile(r"(?:>|>>>|\++|julia>) ")  # before a line that an interpreter echoes
_CALL = re.compile(r"\w\((?=[^()]*=)[^()]*\)?")  # arguments, as in `SVC(gamma=0.5)`
_MOST_NAMES = 50


def printed_labels(text: str, scripts: Mapping[str, str]) -> list[str]:
    """What stands before each fraction. The last come first, since a script ends with its results."""
    code = _lines_of(scripts)
    lines = [_CALL.sub(" ", line) for line in plain(text[-20_000:]).splitlines() if not _is_code(line, code)]
    return [label for label, number in reversed(_PAIR.findall("\n".join(lines))) if not number.isdigit()]


def is_source(where: str, scripts: Mapping[str, str]) -> bool:
    """Does this place in the output only echo a line of code?"""
    return _is_code(where.partition(": ")[2], _lines_of(scripts))


def own_names(labels: Iterable[str]) -> dict[str, bool]:
    """Names for the labels that are neither usual metrics nor settings, each with whether it ends in a usual one."""
    names = {}
    for label in labels:
        name = "_".join(word for word in re.split(r"[\s_/]+", label.lower()) if word not in (*SPLITS, "the"))
        if words(name) and canonical(name) not in USUAL and names_n(name) is None and _SETTINGS.isdisjoint(words(name)):
            names[name] = canonical(words(name)[-1]) in KNOWN_METRICS
    return dict(list(names.items())[:_MOST_NAMES])


def _is_code(line: str, code: set[str]) -> bool:
    return bool(_PROMPT.match(line)) or one_line(line, 200) in code


def _lines_of(scripts: Mapping[str, str]) -> set[str]:
    """A shell script is left out, since its here-documents are output. So are a notebook's saved outputs."""
    texts = [text for name, text in scripts.items() if not name.endswith((".sh", ".ipynb"))]
    return {one_line(line, 200) for text in texts for line in text.splitlines()}
