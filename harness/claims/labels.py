"""Decide what a label such as `Test macro-F1` says: which metric, which split, and whether it is a baseline's."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from harness.declaration.metric_names import (
    LONGEST_NAME,
    NO_SPLIT_AFTER,
    SPLITS,
    find_names,
    keywords,
    known,
    label_words,
    metrics_named,
    words,
)


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


PERCENT = vocabulary("pct percent percentage")
# Words that leave a metric the same metric.
NEUTRAL = PERCENT | vocabulary(
    "score scores value values result results metric metrics final overall total all mean avg average model set split"
    " data dataset the on estimate summary statistic stat coefficient classification epoch"
)
# Words that make a number something other than a score, and words that make it a score of another kind.
_NO_SCORE = vocabulary(
    "class classes classwise std stdev stderr sd se sem deviation ci interval lower upper bound delta diff"
    " difference gap gain drop change improvement time threshold required"
)
OTHER_QUANTITY = _NO_SCORE | vocabulary(
    "top balanced weighted unweighted macro micro samplewise adj adjusted normalized normalised norm relative per"
    " worst min max minimum maximum running batch subset token oob weight target variance"
)
BASELINES = vocabulary("baseline chance majority dummy expected previous published paper reference null")
# The last word of a label whose number was set, counted or timed, and not scored.
SETTINGS = vocabulary(
    "epoch epochs step steps iter iteration seed cutoff alpha gamma lambda runtime seconds elapsed took size batch"
    " version id index k c n support python"
)
FEW = 30  # up to this many metrics, trying each one's hint is quicker than cutting a text into words
_PROPORTIONS = re.compile("accuracy|balanced|precision|recall|f1|roc_auc|average_precision|exact_match")

Word = tuple[str, bool]  # a word of a label, and whether it is part of the key itself


@dataclass(frozen=True)
class Label:
    """The words that call a number something.

    In `svm test F1 score (macro): 0.7` the key is `F1 score`, whose head is `F1`. A metric's name has to account for
    every word of the key. The words before and after it may be anything harmless.
    """

    before: str
    key: str
    after: str = ""
    head: str = ""  # where the metric's name must stand
    strict: bool = False  # it names a metric exactly or not at all: `accuracy loss 0.3` is no kind of accuracy
    setting: bool = False  # the number is part of another label, as in `AP [IoU=0.75] = 0.4`

    @property
    def text(self) -> str:
        return f"{self.before} {self.key} {self.after}"

    @property
    def metrics(self) -> tuple[str, ...]:
        """The known metrics that it names. Those of the words around the key count only if the key has its own."""
        return metrics_named(self.text) if metrics_named(f"{self.before} {self.key}") else ()

    @property
    def proportion(self) -> bool:
        return any(map(_PROPORTIONS.match, self.metrics))

    @property
    def has_percent_sign(self) -> bool:
        return "%" in self.text and bool(re.search(r"(?<![\d ])%|(?<!\d) %", f"{self.key} {self.after}"))

    @property
    def names_no_score(self) -> bool:
        """Whether the number is a deviation, a threshold, a setting or one class's score."""
        said = label_words(f"{self.before} {self.key}")
        is_setting = not SETTINGS.isdisjoint(said[-1:]) or said[-2:] == ["learning", "rate"] or self.key == "lr"
        is_setting = is_setting or counts_tokens(self.before)
        return self.setting or is_setting or not _NO_SCORE.isdisjoint(said) or "class " in self.after

    def split(self, declared: str | None) -> str | None:
        return _split_in(self.before, self.key, self.after, declared)

    def without(self, fields: Mapping[str, str], names: Iterable[str]) -> "Label":
        """Return the label without the names of its result, which may be `baseline` or `weighted kNN`."""
        before, key, after = self.before, self.key, self.after
        for field, value in fields.items():
            before, after = (
                text.replace(f"{field} {value}", "").replace(f"{field}={value}", "") for text in (before, after)
            )
        for name in [*fields.values(), *names]:
            # The label's words may start in the middle of a long name.
            rest = _without_words(before, name)
            before = "" if rest == before and name.endswith(before.strip()) else rest
            after = _without_words(after, name)
            key = key.removesuffix(name) if key.endswith(f" {name}") or key == name else key
        return replace(self, before=before, key=key, after=after)


@dataclass(frozen=True)
class Fit:
    """How a label names a declared metric."""

    exact: bool  # otherwise it names a relative of the metric, such as `top5_accuracy`
    percent: bool  # a word of the label says that the number is a percentage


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

    def fit(self, label: Label) -> Fit | None:
        """Say how the label names this metric, or None if it does not."""
        if not self.hint.search(label.head):
            return None
        fit = _fit(self.terms, self.declared_split, label.before[-300:], label.key[:300], label.after[:300])
        if fit is None or (label.strict and not fit.exact):
            return None
        return Fit(fit.exact and not label.setting, fit.percent and not label.has_percent_sign)

    def is_named_by(self, text: str) -> bool:
        return self.fit(Label("", text, head=text)) is not None


class MetricIndex:
    """The metrics that are looked for together, with an index from a text to the few that it may name."""

    def __init__(self, metrics: Iterable[Wanted] = (), split: str | None = None) -> None:
        self.metrics, self.split = list(metrics), split
        self.terms = Counter(term for metric in self.metrics for term in metric.terms)
        self.has_table = any(metric.by for metric in self.metrics)
        self.required = {value for metric in self.metrics for values in metric.by.values() for value in values or ()}
        self._by_hint: dict[re.Pattern[str], list[Wanted]] = defaultdict(list)
        self._by_word: dict[str, list[Wanted]] = defaultdict(list)
        for metric in self.metrics:
            self._file(metric)
        hints = [hint.pattern for hint in self._by_hint] + [r"\w"] * bool(self._by_word)
        self.hint = re.compile("|".join(hints) or "(?!)", re.IGNORECASE)  # is found in every label of any of them
        self.named_in = lru_cache(maxsize=256)(self._named_in)

    def _named_in(self, text: str) -> list[Wanted]:
        """Return every metric whose label this text could hold, and perhaps a few more."""
        found = [metric for hint, metrics in self._by_hint.items() if hint.search(text) for metric in metrics]
        if self._by_word:
            spellings = dict.fromkeys(joined for *_, joined in _run_together(label_words(text)))
            found += dict.fromkeys(metric for word in spellings for metric in self._by_word.get(word, ()))
        return found

    def _file(self, metric: Wanted) -> None:
        """File a metric under the word of its name that the fewest others share, in each spelling of that word."""
        terms = metric.terms
        own = [place for place, term in enumerate(terms) if term.isalnum() and not is_known(term)]
        if len(self.metrics) <= FEW or not own:
            self._by_hint[metric.hint].append(metric)
            return
        rarest = min(own, key=lambda place: self.terms[terms[place]])
        for start, end, joined in _run_together(terms):
            if start <= rarest < end:
                self._by_word[joined].append(metric)


@cache
def split_name(name: str) -> str:
    """Return one spelling for a split's name: `dev` and `Validation` are `val`."""
    folded = "_".join(words(name))
    return SPLITS.get(folded.replace("_", ""), folded)


def split_in(text: str, declared: str | None) -> str | None:
    """Return the last split that the text names: a usual one, or the declared one."""
    return _split_in("", text, "", declared)


def counts_tokens(heading: str) -> bool:
    """Return whether a key such as `tokenUsage` or `tokens_used` heads the numbers of tokens that a model took."""
    return not {"tokens", "usage"}.isdisjoint(words(heading)[-2:])


def is_known(term: str) -> bool:
    return known(tuple(words(term))) is not None


@lru_cache(maxsize=4096)
def _split_in(before: str, key: str, after: str, declared: str | None) -> str | None:
    return _without_split([*_tagged(before, False), *_tagged(key), *_tagged(after, False)], declared)[1]


@lru_cache(maxsize=4096)
def _fit(terms: tuple[str, ...], split: str | None, before: str, key: str, after: str) -> Fit | None:
    after = re.sub(r"\d\d ?% ?(?:CI|confidence interval)(?=\))", "", after)  # `accuracy (95% CI): 0.8 (0.7, 0.9)`
    parts, _ = _without_split([*_tagged(before, False), *_tagged(key), *_tagged(after, False)], split, keep=terms)
    label = _join(_fold(parts), {joined for *_, joined in _run_together(terms)})
    rest = _without([term for term, _ in _join([(term, True) for term in terms], {word for word, _ in label})], label)
    if rest is None:
        return None
    others = OTHER_QUANTITY | BASELINES
    if len(terms) > 1:  # `recall_cat` asks for a class by name
        others -= {"class"}
    exact = all(
        word in NEUTRAL or word in terms or not (in_key or word in others or is_known(word)) for word, in_key in rest
    )
    return Fit(exact, any(word in PERCENT for word, _ in rest))


def _without_words(text: str, phrase: str) -> str:
    """Remove a phrase where it stands as whole words: a model `a` is no part of `class 1`."""
    return re.sub(rf"(?<![^\W_]){re.escape(phrase)}(?![^\W_])", "", text, count=1) if phrase in text else text


def _tagged(text: str, in_key: bool = True) -> list[Word]:
    return [(word, in_key) for word in label_words(text)] if text else []


def _run_together(parts: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield each run of words as one word, with its place: `PondBench` may also be written `pondbench`."""
    for start in range(len(parts)):
        joined = ""
        for end, word in enumerate(parts[start : start + LONGEST_NAME], start + 1):
            if joined and not (joined + word).isalpha():
                break
            joined += word
            yield start, end, joined


def _without_split(label: list[Word], declared: str | None, keep: Sequence[str] = ()) -> tuple[list[Word], str | None]:
    """Return the words that name no split, and the split that is named nearest to the key."""
    own = label_words(declared) if declared else []
    rest: list[Word] = []
    named: list[tuple[bool, bool, int, str]] = []
    at = 0
    while at < len(label):
        word, in_key = label[at]
        if declared and own and [word for word, _ in label[at : at + len(own)]] == own and word not in keep:
            split, at = split_name(declared), at + len(own)
        elif word in SPLITS and word not in keep and not (at and label[at - 1][0] in NO_SPLIT_AFTER):
            split, at = SPLITS[word], at + 1
        else:
            rest.append(label[at])
            at += 1
            continue
        named.append((split != "eval", in_key, at, split))
    return rest, max(named)[-1] if named else None


def _fold(label: list[Word]) -> list[Word]:
    """Return the label with each known metric's words replaced by its one canonical name."""
    names = find_names([word for word, _ in label], known)
    return [(name, True) if name else label[at] for at, name in names]


def _join(label: list[Word], spellings: Collection[str]) -> list[Word]:
    """Return the label with its words run together wherever that gives one of these spellings."""
    longest = {at: (end, word) for at, end, word in _run_together([word for word, _ in label]) if word in spellings}
    joined: list[Word] = []
    at = 0
    while at < len(label):
        end, word = longest.get(at, (at + 1, label[at][0]))
        joined.append((word, any(in_key for _, in_key in label[at:end])))
        at = end
    return joined


def _without(terms: Sequence[str], label: list[Word]) -> list[Word] | None:
    """Return what is left of a label without these terms, or None if it lacks one.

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
