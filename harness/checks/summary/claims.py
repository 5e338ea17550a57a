"""The results that a piece of prose states. Versions, settings and shares of the data are not results."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.declaration.metric_names import KNOWN_METRICS, words
from harness.observers.printed.labels import NEUTRAL, SPLITS, Wanted, vocabulary
from harness.observers.printed.lines import key_around
from harness.observers.printed.values import CORRECT, INTEGER, Value, integer, value_at

_AVERAGED = [f"{name}_{kind}" for name in ("precision", "recall", "f1") for kind in ("macro", "micro", "weighted")]
_USUAL = [*KNOWN_METRICS, *_AVERAGED, "bleu", "perplexity"]

_SENTENCE = re.compile(r"(?:[^.!?;\n]|(?<=\bvs)\.|[.!?](?=\S)){1,1000}")
_NUMBER_START = re.compile(r"(?<![\w.,/@^-])[-−]?\.?\d")
_ROUGHLY = r"about|around|roughly|approximately|approx|nearly|almost|close to|[~≈]"
_ABOVE, _BELOW = r"above|over|exceed\w*|at least|(?:more|better|higher) than|>=?|≥", r"below|under|less than|<=?|≤"
_LINK = re.compile(
    rf"(?i)(?:^|[:=(|→>—–]|\b(?:is|was|are|were|be|of|to|at|from|now|hit|hits|reach\w*|equals?|remains?|stays?|only|just"
    rf"|exactly|an? \w+|{_ROUGHLY}|{_ABOVE}|{_BELOW})|[~≈<≥≤])[\s*`\"']*$"
)
# Words that may stand between a metric and its value without bringing in another subject.
_BETWEEN = (NEUTRAL | set(SPLITS)) | vocabulary(
    "is was are were be been has have of to at from now then hit hits reach reaches reached equals came comes out held"
    " remains stays only just exactly about around roughly approximately nearly almost close above over below under"
    " improved improves rose rises increased went up down fell dropped decreased measured reported achieved obtained a"
    " an for in it that i we got get as ends ended still respectively least exceeds more less than"
)
# Any other word before the name narrows it, as in "CV accuracy".
_LEADING = _BETWEEN | vocabulary(
    "and but so with its our my s gives gave giving yields shows prints reports achieves achieving reaching gets"
    " resulting new correct true actual macro micro weighted balanced"
)
_NEW_SUBJECT = re.compile(
    r"(?i)\b(?:and|but|while|where|which|whose|because|since|so|if|by|within)\b|,|\b(?:rate|size|thresholds?|cut-?off"
    r"|seed|version|python|alpha|lambda|gamma|decay|dropout|temperature|tolerance|weight|fraction|ratio|share|level|std"
    r"|deviation|error|interval|ci|margin|gap|gain|drop|difference|improvement|loss|time|p)\b[^\d]*$"
)
_NOT_A_RESULT = re.compile(
    r"(?i) ?(?:of (?:the |all )?(?:data|rows|samples|examples|train)|(?:percentage )?points?|pp|higher|lower|better"
    r"|worse|more|less|above|below|(?:\w+ )?(?:split|hold-?out|threshold|gain|improvement|drop)|s|seconds|epochs|x)\b"
)
_REPORTED = re.compile(
    r"(?i)\b(?:before|previous\w*|earlier|original\w*|initial\w*|first (?:attempt|run|try)|used to|old|buggy|stale"
    r"|wrong\w*|hard-?coded|typed|paper|published|readme|claim\w*|(?<!as )expect\w*|target|goal|chance|guess\w*|would"
    r"|(?<!beats the )(?<!beat the )baseline|majority|instead of|rather than)\b|\b(?:not|from) $"
    r"|\b(?:script|code|it) (?:\w+ed|was \w+ing)\b.*\b(?:val|validation|dev|train|training) (?:split|set|rows|data)\b"
)
_ABOUT_IT = re.compile(r"(?i)\b(?:tolerance|error|deviation|std|threshold|interval|change|gain|drop) \w+ (?:the )?$")
_CLAUSE = re.compile(r"(?i)\b(?:but|now|after|whereas|and|to)\b")
_FEAT = re.compile(
    rf"(?i)\b(?:achiev\w+|scor(?:e[sd]?|ing)|attain\w+|result|performance)(?: is| was| of|:)? (?:(?:{_ROUGHLY}) ?)?$"
)
_RIGHT = re.compile(r"(?i) (?!.{0,12}\b(?:ids|files|hashes)\b)(?:\w+ ){0,6}?(?:correct(?:ly)?|right|accurate)\b")
_N = re.compile(
    rf"(?<![\w-])(?<!rained on )(?<!train )[nN] ?= ?({INTEGER})(?![\w%]|\.\d| (?:seeds|runs|folds|neighb|trees|train))"
)


@dataclass(frozen=True)
class Claim:
    value: Value
    sentence: str
    metric: Wanted | None = None  # None in "the model scores 91%"
    split: str | None = None
    plain: bool = True  # otherwise it is about a relative of the metric, such as one class's, or one of a list
    reported: bool = False  # it is said of an earlier state, a paper or chance, and not of this attempt
    sense: Literal["is", "roughly", "above", "below"] = "is"
    n: int | None = None


def claims(text: str, declared: Sequence[str], split: str | None) -> list[Claim]:
    """`declared` metrics come first, so that a value is theirs rather than a known metric's of the same name."""
    metrics = [Wanted.of(name, split) for name in [*declared, *_USUAL]]
    found: list[Claim] = []
    for sentence in (match[0].strip() for match in _SENTENCE.finditer(text)):
        here: dict[int, Claim] = {}
        for metric in metrics:
            for at, claim in _named(sentence, metric, metrics):
                if at not in here or (claim.plain and not here[at].plain):
                    here[at] = claim
        for at, claim in _unnamed(sentence):
            here.setdefault(at, claim)
        counts = {integer(n) for n in _N.findall(sentence)}
        n = counts.pop() if len(counts) == 1 else None
        found += [replace(here[at], n=n) for at in sorted(here)]
    return found


def _values(sentence: str, start: int, proportion: bool) -> Iterator[tuple[int, Value, int]]:
    while found := _NUMBER_START.search(sentence, start):
        read = value_at(sentence, found.start(), proportion)
        start = read[1] if read else found.end()
        if read and "plain number" not in read[0].doubt:  # 3.11.2, or 1e
            yield found.start(), *read


def _named(sentence: str, metric: Wanted, metrics: list[Wanted]) -> Iterator[tuple[int, Claim]]:
    end = 0
    while hint := metric.hint.search(sentence, end):
        before, start, end = key_around(sentence, hint)
        # "mean absolute error" and "F1 (macro)" go on after the word that was found.
        endings = [end + word.end() for word in re.finditer(r"[a-zA-Z]+\)?", sentence[end : end + 25])][:2]
        labels = [(stop, metric.label(before, sentence[start:stop])) for stop in [*reversed(endings), end]]
        stop, label = next(((stop, label) for stop, label in labels if label and label.fits), labels[-1])
        if label is None or _ABOUT_IT.search(sentence, 0, start):
            continue
        stop = end if labels[-1][1] == label else stop
        leading = " ".join(word for word in words(before)[-1:] if word not in _LEADING)
        qualified = (tight := metric.label(before, f"{leading} {sentence[start:stop]}")) and not tight.fits
        plain = label.fits and not qualified and not re.search(r"(?i)\b(?:are|were|respectively)\b", sentence)
        template = Claim(Value(0, 0, ""), sentence, metric, label.split, plain)
        whole = metric.label("", before + sentence[start:stop])
        found = list(_value_before(template, start - len(before))) if whole and whole.fits else []
        for at, claim in found or _values_after(template, stop, metrics):
            yield at, replace(claim, value=claim.value.as_percent() if label.percent else claim.value)


def _value_before(claim: Claim, name: int) -> Iterator[tuple[int, Claim]]:
    """As in "91% accuracy", unless the number is the value of what precedes it, as in "loss 0.3 accuracy 0.9"."""
    sentence = claim.sentence
    for at, value, end in _values(sentence, max(0, name - 20), True):
        ends_here = end <= name and not sentence[end:name].strip(" *")
        own_value = re.match(r"[\w@-]+(?: \w+)?[ :=]+[-\d.]", sentence[name:]) and "%" not in value.text
        if ends_here and not (
            value.whole or own_value or re.search(r"(?i)(?:=|\b(?:by|python|version)) ?$", sentence[:at])
        ):
            yield at, _finished(claim, value, at, end)


def _values_after(claim: Claim, start: int, metrics: list[Wanted]) -> Iterator[tuple[int, Claim]]:
    sentence, metric = claim.sentence, claim.metric
    assert metric
    for at, value, end in _values(sentence, start, metric.proportion):
        gap = re.sub(r"^, \w+ed [^,]*,|\([^()]*\)|\b\w+ ?= ?[\w.-]+,?|[\d.]+%?", " ", sentence[start:at])
        direct = all(word in _BETWEEN or metric.split_in(word) for word in words(gap))
        if not direct and (len(gap) > 80 or any(m.hint.search(gap) and m.label("", gap) for m in metrics)):
            return
        linked = _LINK.search(gap) and (
            direct or not (_NEW_SUBJECT.search(gap) or re.search(r"(?:[=(]|of|at)\s*$", gap))
        )
        is_bits = metric.terms == ("precision",) and (value.whole or "e-" in value.text)  # of floats, or of a solver
        counts_something = is_bits or (value.whole and not (direct and re.match(r"$|[,.)]| \(", sentence[end:])))
        if linked and not counts_something and not _NOT_A_RESULT.match(sentence, end):
            split = metric.split_in(gap) or claim.split
            about_a_part = bool(re.search(r"(?i)\b(?:class|for|among|when|without)\b", gap))
            yield at, _finished(replace(claim, split=split, plain=claim.plain and not about_a_part), value, at, end)
            if not re.match(r"\s*(?:to|->|→)", sentence[end:]):
                return


def _unnamed(sentence: str) -> Iterator[tuple[int, Claim]]:
    fractions = {found.start("part") for found in CORRECT.finditer(sentence)}
    for at, value, end in _values(sentence, 0, True):
        share = (value.n or "%" in value.text) and _RIGHT.match(sentence, end)
        feat = _FEAT.search(sentence, 0, at) and not _NOT_A_RESULT.match(sentence, end)
        if not value.whole and (share or feat or at in fractions):
            yield at, _finished(Claim(value, sentence), value, at, end)


def _finished(claim: Claim, value: Value, at: int, end: int) -> Claim:
    """With what the words around the value say of it."""
    before, after = claim.sentence[:at], claim.sentence[end:]
    senses: dict[Literal["roughly", "above", "below"], str] = {"roughly": _ROUGHLY, "above": _ABOVE, "below": _BELOW}
    for sense, signs in senses.items():
        if re.search(rf"(?i)(?<![-=])(?:{signs})[ *]*$", before):
            claim = replace(claim, sense=sense)
    superseded = re.match(
        r"(?i) ?(?:->|→|to \d|(?:\w+ ){0,3}(?:before|previously|earlier|originally|in the paper))", after
    )
    reported = bool(superseded or _REPORTED.search(_CLAUSE.split(before)[-1]))
    place = re.match(r"(?:\w*| \w+) (?:on|for|in) (?:the )?([\w-]+)|\s*\((\w+)\)", after)
    split = claim.metric.split_in(place[1] or place[2]) if place and claim.metric else None
    return replace(claim, value=value, reported=reported, split=split or claim.split)
