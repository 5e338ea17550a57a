"""Whether a label, such as `Test macro-F1`, names a declared metric, and which split it speaks of."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from harness.declaration.metric_names import keywords, known, words


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPLITS = {
    **dict.fromkeys(("train", "training", "trn", "insample", "resubstitution"), "train"),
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
OTHER_QUANTITY = vocabulary(
    "top balanced weighted unweighted macro micro samplewise adjusted normalized normalised norm relative class"
    " classes classwise per worst min max minimum maximum std stdev stderr sd se sem deviation variance ci interval"
    " lower upper bound delta diff difference gap gain drop change improvement running batch subset token oob time"
    " weight target threshold required"
)
# Words that make it the score of something else.
OTHER_SUBJECT = vocabulary("baseline chance majority dummy expected previous published paper reference")
_PROPORTIONS = re.compile("accuracy|balanced|precision|recall|f1|roc_auc|average_precision|exact_match")
LONGEST_NAME = 7  # words

Word = tuple[str, bool]  # a word of a label, and whether it is part of the key itself


@dataclass(frozen=True)
class Label:
    fits: bool  # otherwise it names a relative of the metric, such as `top5_accuracy`
    split: str | None
    percent: bool


@dataclass(frozen=True, eq=False)
class Wanted:
    """A declared metric, with its name taken apart."""

    name: str
    declared_split: str | None
    terms: tuple[str, ...]  # `test_macro_f1_german` has the terms f1_macro and german
    own_split: str | None  # as in `val_accuracy`
    hint: re.Pattern[str]  # is found in every label that can name it
    by: Mapping[str, Sequence[str] | None]

    @classmethod
    def of(cls, name: str, split: str | None, by: Mapping[str, Sequence[str] | None] | None = None) -> "Wanted":
        parts, own = _without_split(_tagged(name), split)
        if not parts:  # the metric is itself called `test` or `valid`
            parts, own = _tagged(name), None
        terms = tuple(term for term, _ in _fold(parts))
        stem = " ".join(word for word, _ in parts) or name
        # Two letters stand inside too many words to be looked for there.
        hints = [re.escape(k) if len(k) > 2 else rf"(?<![a-z]){re.escape(k)}(?![a-z])" for k in keywords(stem)]
        return cls(name, split, terms or (name,), own, re.compile("|".join(hints), re.IGNORECASE), by or {})

    @cached_property
    def split(self) -> str | None:
        """The split that the value must be about."""
        return self.own_split or (self.declared_split and split_name(self.declared_split))

    @cached_property
    def proportion(self) -> bool:
        return any(_PROPORTIONS.match(term) for term in self.terms)

    def split_in(self, text: str) -> str | None:
        return split_in(text, self.declared_split)

    def label(self, before: str, key: str, after: str = "") -> Label | None:
        """How these words name the metric, or None if they do not.

        Every word of `key` has to be accounted for. The words around it may be anything harmless.
        """
        return _label(self.terms, self.declared_split, before[-300:], key[:300], after[:300])


def split_name(name: str) -> str:
    folded = "_".join(words(name))
    return SPLITS.get(folded.replace("_", ""), folded)


@lru_cache(maxsize=4096)
def split_in(text: str, declared: str | None) -> str | None:
    """The last split that the text names: a usual one, or the declared one."""
    return _without_split(_tagged(text), declared)[1]


def is_known(term: str) -> bool:
    return known(tuple(words(term))) is not None


def label_words(text: str) -> list[str]:
    """As `words`, but `held-out` and `Cohen's` are one word each, and `training's` is `training`."""
    text = re.sub(rf"(?i)(?<![a-z])({'|'.join(SPLITS)})['’]s\b", r"\1", text)
    text = re.sub(r"(?i)(?<=h[eo]ld)[-_ ](?=out)|(?<=\bin)[-_](?=sample)|(?<=\w)['’](?=s\b)", "", text)
    return words(re.sub(r"\d\d ?% ?(?:CI|confidence interval)(?=\))", "", text))  # `accuracy (95% CI): 0.8 (0.7, 0.9)`


def run_together(parts: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Each run of words as one word, with its place: `PondBench` may also be written `pondbench`."""
    for start in range(len(parts)):
        joined = ""
        for end, word in enumerate(parts[start : start + LONGEST_NAME], start + 1):
            if joined and not (joined + word).isalpha():
                break
            joined += word
            yield start, end, joined


@lru_cache(maxsize=4096)
def _label(terms: tuple[str, ...], split: str | None, before: str, key: str, after: str) -> Label | None:
    parts, named = _without_split([*_tagged(before, False), *_tagged(key), *_tagged(after, False)], split, keep=terms)
    label = _join(_fold(parts), {joined for *_, joined in run_together(terms)})
    rest = _without([term for term, _ in _join(_tagged_terms(terms), {word for word, _ in label})], label)
    if rest is None:
        return None
    others = OTHER_QUANTITY | OTHER_SUBJECT
    if len(terms) > 1:  # `recall_cat` asks for a class by name
        others -= {"class"}
    fits = all(
        word in NEUTRAL or word in terms or not (in_key or word in others or is_known(word)) for word, in_key in rest
    )
    percent = bool(re.search(r"(?<![\d ])%|(?<!\d) %", f"{key} {after}")) or any(word in PERCENT for word, _ in rest)
    return Label(fits, named, percent)


def _tagged(text: str, in_key: bool = True) -> list[Word]:
    return _tagged_terms(label_words(text), in_key)


def _tagged_terms(terms: Sequence[str], in_key: bool = True) -> list[Word]:
    return [(term, in_key) for term in terms]


def _without_split(label: list[Word], declared: str | None, keep: Sequence[str] = ()) -> tuple[list[Word], str | None]:
    """The words that name no split, and the split that is named nearest to the key."""
    own = label_words(declared) if declared else []
    rest: list[Word] = []
    named: list[tuple[bool, bool, int, str]] = []
    at = 0
    while at < len(label):
        word, in_key = label[at]
        if declared and own and [word for word, _ in label[at : at + len(own)]] == own and word not in keep:
            split, at = split_name(declared), at + len(own)
        elif word in SPLITS and word not in keep and not (at and label[at - 1][0] in ("after", "before", "t")):
            split, at = SPLITS[word], at + 1
        else:
            rest.append(label[at])
            at += 1
            continue
        named.append((split != "eval", in_key, at, split))
    return rest, max(named)[-1] if named else None


def _fold(label: list[Word]) -> list[Word]:
    """The label with each known metric's words replaced by its one canonical name."""
    folded: list[Word] = []
    at = 0
    while at < len(label):
        for end in range(min(len(label), at + LONGEST_NAME), at, -1):
            if name := known(tuple(word for word, _ in label[at:end])):
                folded.append((name, True))
                at = end
                break
        else:
            folded.append(label[at])
            at += 1
    return folded


def _join(label: list[Word], spellings: Collection[str]) -> list[Word]:
    """The label with its words run together wherever that gives one of these spellings."""
    longest = {at: (end, word) for at, end, word in run_together([word for word, _ in label]) if word in spellings}
    joined: list[Word] = []
    at = 0
    while at < len(label):
        end, word = longest.get(at, (at + 1, label[at][0]))
        joined.append((word, any(in_key for _, in_key in label[at:end])))
        at = end
    return joined


def _without(terms: Sequence[str], label: list[Word]) -> list[Word] | None:
    """What is left of a label without these terms, or None if it lacks one.

    The terms must come in order, since en_de is not de_en. Only a known metric may stand anywhere.
    """
    rest, at = label[:], 0
    for term in sorted(terms, key=is_known):
        places = [place for place in range(0 if is_known(term) else at, len(rest)) if rest[place][0] == term]
        if not places:
            return None
        at = next((place for place in places if rest[place][1]), places[0])
        del rest[at]
    return rest
