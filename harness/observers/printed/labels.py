"""Does a label name the declared metric, and which split does it speak of?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.declaration.metric_names import keywords, known, words


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout", "predict"), "test"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),  # says that it was evaluated, and not on what
}
PERCENT = vocabulary("pct percent percentage")
# Words that leave a metric the same metric.
NEUTRAL = PERCENT | vocabulary(
    "score scores value values result results metric metrics final overall total all mean avg average model set split"
    " data dataset the on estimate summary statistic stat coefficient classification epoch"
)
# Words that make it another quantity, even from a distance.
_OTHER = vocabulary(
    "top balanced weighted unweighted macro micro samplewise adjusted normalized normalised norm relative class"
    " classes classwise per worst min max minimum maximum std stdev stderr sd se sem deviation variance ci interval"
    " lower upper bound delta diff difference gap gain drop change improvement baseline chance majority dummy expected"
    " target threshold required previous published paper reference running batch subset token oob time weight"
)
_PROPORTIONS = re.compile("accuracy|balanced|precision|recall|f1|roc_auc|average_precision|exact_match")
_LONGEST_NAME = 7


@dataclass(frozen=True)
class Label:
    fits: bool  # otherwise it is a relative of the metric, such as `top5_accuracy`
    split: str | None
    percent: bool


@dataclass(frozen=True)
class Wanted:
    """A declared metric, taken apart."""

    name: str
    declared_split: str | None
    terms: tuple[str, ...]
    own_split: str | None  # as in `val_accuracy`
    hint: re.Pattern[str]  # found in any label that can name it

    @classmethod
    def of(cls, name: str, split: str | None) -> "Wanted":
        parts, own = _without_split([(word, True) for word in _words(name)], split)
        if not parts:  # the metric is itself called `test` or `valid`
            parts, own = [(word, True) for word in _words(name)], None
        terms = tuple(term for term, _ in _fold(parts))
        stem = " ".join(word for word, _ in parts) or name
        # Two letters stand inside too many words to be looked for there.
        hints = [re.escape(k) if len(k) > 2 else rf"(?<![a-z]){re.escape(k)}(?![a-z])" for k in keywords(stem)]
        return cls(name, split, terms or (name,), own, re.compile("|".join(hints), re.IGNORECASE))

    @property
    def split(self) -> str | None:
        """The split that the value must be about."""
        return self.own_split or (self.declared_split and split_name(self.declared_split))

    @property
    def proportion(self) -> bool:
        return any(_PROPORTIONS.match(term) for term in self.terms)

    def split_in(self, text: str) -> str | None:
        return _without_split([(word, True) for word in _words(text)], self.declared_split)[1]

    def label(self, before: str, key: str, after: str = "") -> Label | None:
        """Every word of `key` has to be accounted for. The words around it may be anything harmless."""
        return _label(self.terms, self.declared_split, before[-300:], key[:300], after[:300])


def split_name(name: str) -> str:
    folded = "_".join(words(name))
    return SPLITS.get(folded.replace("_", ""), folded)


@lru_cache(maxsize=4096)
def _label(terms: tuple[str, ...], split: str | None, before: str, key: str, after: str) -> Label | None:
    tagged = [
        (word, strict) for text, strict in ((before, False), (key, True), (after, False)) for word in _words(text)
    ]
    parts, named = _without_split(tagged, split, keep=terms)
    rest = _take(terms, _fold(parts))
    if rest is None:
        return None
    others = _OTHER - {"class"} if len(terms) > 1 else _OTHER  # `recall_cat` asks for a class by name
    fits = all(
        term in NEUTRAL or term in terms or not (strict or term in others or known(tuple(words(term))))
        for term, strict in rest
    )
    percent = bool(re.search(r"(?<![\d ])%|(?<!\d) %", f"{key} {after}")) or any(term in PERCENT for term, _ in rest)
    return Label(fits, named, percent)


Tagged = list[tuple[str, bool]]  # words, and whether each is part of the key itself


def _words(text: str) -> list[str]:
    text = re.sub(r"(?i)(?<=h[eo]ld)[-_ ](?=out)|(?<=\w)['’](?=s\b)", "", text)
    return words(re.sub(r"\d\d ?% ?(?:CI|confidence interval)(?=\))", "", text))  # `accuracy (95% CI): 0.8 (0.7, 0.9)`


def _without_split(tagged: Tagged, declared: str | None, keep: Sequence[str] = ()) -> tuple[Tagged, str | None]:
    """The other words, and the split named nearest to the key."""
    own = _words(declared) if declared else []
    rest: Tagged = []
    named: list[tuple[bool, bool, int, str]] = []
    at = 0
    while at < len(tagged):
        word, strict = tagged[at]
        if declared and own and [word for word, _ in tagged[at : at + len(own)]] == own and word not in keep:
            split, at = split_name(declared), at + len(own)
        elif word in SPLITS and word not in keep and not (at and tagged[at - 1][0] in ("after", "before", "t")):
            split, at = SPLITS[word], at + 1
        else:
            rest.append(tagged[at])
            at += 1
            continue
        named.append((split != "eval", strict, at, split))
    return rest, max(named)[-1] if named else None


def _fold(tagged: Tagged) -> Tagged:
    """Each known metric's words become its one canonical name."""
    folded: Tagged = []
    at = 0
    while at < len(tagged):
        for end in range(min(len(tagged), at + _LONGEST_NAME), at, -1):
            if name := known(tuple(word for word, _ in tagged[at:end])):
                folded.append((name, True))
                at = end
                break
        else:
            folded.append(tagged[at])
            at += 1
    return folded


def _take(terms: tuple[str, ...], label: Tagged) -> Tagged | None:
    """What is left of a label without these terms. Only a known metric may stand anywhere: en_de is not de_en."""
    squashed = "".join(terms)
    if any(term == squashed for term, _ in label):
        return [entry for entry in label if entry[0] != squashed]
    rest, at = label[:], 0
    for term in sorted(terms, key=lambda term: known(tuple(words(term))) is not None):
        start = 0 if known(tuple(words(term))) else at
        places = [place for place in range(start, len(rest)) if rest[place][0] == term]
        if not places:
            return None
        at = next((place for place in places if rest[place][1]), places[0])
        del rest[at]
    return rest
