"""Read the numbers in prose, such as a paper or an agent's summary.

Unlike a script's output, prose also has numbers that are no quantity: years, references, and parts of names.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from unicodedata import normalize

from harness.claims.claim import Claim, Place
from harness.claims.counts import counts_in
from harness.claims.labels import SETTINGS, split_in
from harness.claims.lines import Line, is_neutral
from harness.claims.values import INTEGER, UNIT, Value, half_width, number
from harness.declaration.metric_names import metrics_named
from harness.text import RUN_ID

# The ways in which prose says "is": `is now 0.8`, `came out at 0.8`, `rose from 0.7 to 0.8`, `, as measured, was 0.8`.
_IS = re.compile(
    r"(?:, [^,]{1,80},)? (?:(?:is|was)(?: now| still| only| just| exactly)?|now|"
    r"(?:\w+ed|\w+s|rose|fell|went|came)(?: up| down| out)?(?: from \S+)? (?:to|at)) (?=(?:about |~)?[-−.\d])"
)
_SENTENCE_END = re.compile(r"(?<!\bal)(?<!\bvs)(?<!\.[eg])(?<!\bFig)(?<!\bEq)[.!?][)\"”’]?\s+(?![a-z\d\s])|\n\s*\n")
_READ_AT_ONCE = re.compile(r"(?s).{1,1000}\S{0,200}")  # a longer sentence is a list, and is read in pieces
_LEAD = re.compile(r"\s*([^:\n]{1,60}):\s")
_CLAUSE_END = re.compile(r"[;,]\s|\s(?:and|but|while|whereas|vs\.?|versus|against|compared|than)\s|(?<=[\d)%])\s*\n")
# A dash is a minus sign where it opens a value, and not where it joins two.
_MINUS = re.compile(
    r"(?:(?<=[(\[=,;:])|(?<=[^\d%\s] )|^ *)(?P<dash>[–‐‑])(?=\.?\d)|"
    r"(?:(?:^|[(\[=]) *|(?<=[^\d%\s] )(?=.\u2009))(?P<apart>[-–−][ \u2009])(?=\.?\d)"
)

_PLACES = "sec|section|subsection|tab|table|fig|figure|eq|eqn|equation|appendix|chapter|page|pp?|theorem|lemma|vol"
_PLACES += "|definition|proposition|corollary|assumption|version|python|cuda|ubuntu"
_NUMBERED = "algorithm|line|step|part|panel|column|model|study|experiment|hypothesis"  # which may also precede a result
_ADDRESS = r"\b(?:https?://|www\.|(?i:doi|arxiv): ?)\S+|(?<![\w.+-])[\w.+-]++@[^\W\d]\S*|\b10\.\d{4,}/\S+"
_VERSION_OR_DATE = r"(?<![\d.])\d++(?:\.\d+){2,}|\b\d{4}-\d\d-\d\d|\b\d\d?/\d\d?/\d{4}\b|\b\d\d?:\d\d\b"
_ORDINAL = r"[1-9]\d?(?:\.\d)?\b(?! ?%|\.\d)"
_REFERENCE = (  # `Tables 2 and 3`
    rf"(?:(?:\b(?!p )(?i:{_PLACES})(?:s?[ \n]|s?\. ?)|§ ?)\(?(?:[1-9]\.\d\d?|[1-9]\d{{0,2}})"
    rf"|\b(?i:{_NUMBERED})s? [1-9])\b(?! ?%|[.,]\d)"
    rf"(?:(?: ?[,–-] ?| and | to ){_ORDINAL})*"
)
_CITATION = r"(?<!CI )(?<!interval )\[\^?\d+(?: ?[,;–-] ?\d+)*\]|(?<![\d%] )\([1-9]\)|<\d+-?\d*>"
_DEGREES_OF_FREEDOM = r"(?<=\b[FtH]\()[\d., ]+\)|(?<=[χ^][2²]\()\d+"
_LENGTH = r"\b(?:\d+\.)?\d{1,4} ?(?:pt|[cm]m|px|e[mx])\b"
_CONFIDENCE = r"(?<![\w.])\d\d(?:\.\d)? ?% ?(?:\w+[ -]){0,2}?(?:CIs?|HDI|(?i:intervals?|level))\b"
_NO_QUANTITY = re.compile(
    "|".join([_ADDRESS, RUN_ID, _VERSION_OR_DATE, _REFERENCE, _CITATION, _DEGREES_OF_FREEDOM, _LENGTH, _CONFIDENCE])
)
_RAISED = "[⁻⁰¹²³⁴-⁹]"
_DECIMAL_COMMA = r"(?<!\d,)\d+,(?!\d{3}(?!\d))\d{1,60}+(?![.,]\d)|0,\d{1,60}"
_NUMBER = re.compile(
    rf"""(?x) (?<![\w@^\#]) (?<!\w\.) (?<![^\W\d][-‐‑]) (?<!\^[-−])  # no part of a name, and no power
    (?P<sign>(?<![%)\]+/])[-+−])?
    (?P<digits>(?>{_DECIMAL_COMMA} | {INTEGER}(?:[.·]\d{{1,60}})? | \.\d{{1,60}}))
    (?:(?:[eE]|\s*[×x·]\s*10(?:\^|(?={_RAISED})))(?P<exponent>[-+−]?[0-2]?\d?\d(?!\d)|{_RAISED}{{1,3}}))?
    (?:(?P<percent>\s?(?:%|per\ ?cent\b)) | (?={UNIT}|{_RAISED}) | (?<=\.\d\d)(?=[A-Z]\b)
      | (?![^\W_]) (?!(?<!\d[\d.,]\d)(?<!\d[.,]\d\d)-[^\W\d]))  # `5-fold` is a word, and `3.8-point` is not
    """
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_SET = "|".join(SETTINGS - {"n", "support", "size", "runtime", "seconds", "elapsed", "took"})
_AFTER_SETTING = re.compile(
    rf"(?i)(?:\b(?:(?:{_SET})s?|threshold|learning rate|lr|dropout|decay|momentum|temperature|batch size)|[αλγε])"
    r"(?:\s+(?:of|to|is|was|at|value|level))*[\s=:]*$|\b(?:set|fixed)\s+(?:to|at)\s*$"
)
_BESIDE = re.compile(r"(?:±|\+/?-)[\s(]*$|[\d%*^]\s*[(\[][^()]*$|[\d%]\s*(?:[,;–-]|to)\s*$")
_ON_SPLIT = re.compile(r" (?:on (?:the )?|\()[\w-]+")
_METRIC_AFTER = re.compile(
    r"\s+(?:(?:test|val\w*|train\w*) )?[^\W\d][\w@-]*+(?!\s*[\d:=(]| (?:is|was|of|gain|drop|\w+ment)\b)"
)
_ASIDE = re.compile(r"(\w+)(?:, | \()$")
_OTHER_THING = re.compile(r"\s*(?:of (?!.*\b(?:right|correct))|(?:seconds?|minutes?|hours?|m?s|[MG]i?B|times|x)\b)")
_OPENS_PAIR = re.compile(r"\s*(?:[,;–-]|to\b|and\b)\s*[-−+]?\.?\d")


@dataclass(frozen=True)
class Mention:
    """A number in prose, with the words around it."""

    value: Value
    span: tuple[int, int]  # of its digits, without sign, exponent or percent sign
    exponent: int | None = None  # of ten, where it is written with one
    label: str = ""  # the words that call it something, as `test accuracy` in `the test accuracy was 0.9`
    clause: str = ""
    phrase: str = ""  # its clause, with those before it that have no number
    so_far: str = ""  # its sentence, up to the end of its clause
    sentence: str = ""
    before: str = ""  # a few words on either side
    after: str = ""
    is_n: bool = False
    lead: str = ""  # the words before a colon that open its paragraph

    @property
    def significant(self) -> int:
        """How many significant digits it is written with."""
        return len(re.sub(r"\D", "", re.split("[eE×x]", self.value.text)[0]).lstrip("0"))

    @property
    def sign(self) -> str:
        return self.value.text[0] if self.value.text[0] in "+-−" else ""

    @property
    def is_percentage(self) -> bool:
        return not self.value.text[-1].isdigit()

    @property
    def is_year(self) -> bool:
        return bool(_YEAR.fullmatch(self.value.text))

    @property
    def is_setting(self) -> bool:
        return bool(_AFTER_SETTING.search(self.before))

    @property
    def measures_other_thing(self) -> bool:
        """Whether it is a share of something, has a unit, or numbers a name, as in `PyTorch 1.3`."""
        is_version = (
            not self.is_percentage and self.significant < 3 and re.search(r"\w\W+(?:[A-Z]\w*[a-z]|see) $", self.before)
        )
        return bool(is_version or _OTHER_THING.match(self.after))

    @property
    def is_beside(self) -> bool:
        """Whether it goes with the number before it, as a spread or an interval does."""
        return bool(_BESIDE.search(self.before)) and not re.search(r"from \S+ to $", self.before)

    @property
    def is_attached(self) -> bool:
        """Whether it is beside the number before it, and is not merely the next of a list."""
        return self.is_beside and not self.before.endswith(", ")

    @property
    def opens_pair(self) -> bool:
        return bool(_OPENS_PAIR.match(self.after))

    @property
    def relation(self) -> str:
        """`<` or `>` if it is a bound, as in `p < .001`."""
        sign = self.before.rstrip(" =")[-1:] if not self.before.rstrip().endswith(("->", "=>")) else ""
        return {"<": "<", "≤": "<", ">": ">", "≥": ">"}.get(sign, "")


def in_plain_words(text: str) -> str:
    """Return the text with `is` for each of the other ways to say that. Every number keeps its place."""
    return _IS.sub(lambda verb: " is ".ljust(len(verb[0])), text)


def mentions(text: str) -> Iterator[Mention]:
    """Yield each number that may be a quantity."""
    text = half_width(text).replace("\u00a0", " ")
    lead, start, opens_paragraph = "", 0, True
    for stop in [*_SENTENCE_END.finditer(text), None]:
        if opens_paragraph:
            opening = _LEAD.match(text, start)
            lead = opening[1] if opening else ""
        for sentence in _READ_AT_ONCE.finditer(text, start, stop.end() if stop else len(text)):
            yield from _of_sentence(sentence[0], sentence.start(), lead) if re.search(r"\d", sentence[0]) else ()
        if stop:
            start, opens_paragraph = stop.end(), stop[0].count("\n") > 1


def _of_sentence(sentence: str, origin: int, lead: str) -> Iterator[Mention]:
    sentence = _MINUS.sub(
        lambda dash: dash[0][: -len(dash[dash.lastgroup or 0])].ljust(len(dash[0]) - 1) + "−", sentence
    )
    masked = _NO_QUANTITY.sub(lambda found: "_" * len(found[0]), sentence)
    numbers = list(_NUMBER.finditer(masked))
    line = in_plain_words(sentence.replace("\n", " ")) if numbers and re.search(r"[^\W\d]", sentence) else ""
    claims = {claim.place.offset: claim for claim in Line(line, Place(), None).claims()} if line else {}
    counts = [range(count.start, count.end) for count in counts_in(line, None)] if line else []
    counted = {at for count in counts for at in count}
    edges = [0, *(end.end() for end in _CLAUSE_END.finditer(sentence)), len(sentence)]
    is_listed = "respectively" in sentence  # then no name belongs to the number beside it
    first = previous = 0  # the clause in which the phrase starts, and the one after that of the last number
    for found in numbers:
        start, end = found.span()
        place = bisect_left(edges, start + 1) - 1
        first, previous = (previous, place + 1) if place >= previous else (first, previous)
        exponent = int(normalize("NFKC", found["exponent"]).replace("−", "-")) if found["exponent"] else None
        value, before, after = (
            _value(found, exponent, sentence),
            sentence[max(0, start - 60) : start],
            sentence[end : end + 60],
        )
        label = _label(claims.get(start), after)
        yield Mention(
            value,
            (origin + found.start("digits"), origin + found.end("digits")),
            exponent,
            label if metrics_named(label) or value.whole else f"{label} {_label_beside(before, after)}",
            sentence[edges[place] : edges[place + 1]],
            sentence if is_listed else sentence[edges[first] : edges[place + 1]],
            sentence[: edges[place + 1]],
            sentence,
            before,
            after,
            start in counted,
            lead,
        )


def _value(found: re.Match[str], exponent: int | None, sentence: str) -> Value:
    digits = found["digits"].replace("·", ".")
    if "." not in digits and not re.fullmatch(INTEGER, digits):
        digits = digits.replace(",", ".")
    digits += "" if exponent is None else f"e{exponent}"
    value = number(f"{found['sign'] or ''}{digits}", bool(found["percent"]))
    return replace(value, text=" ".join(sentence[found.start() : found.end()].split()))


def _label(claim: Claim | None, after: str) -> str:
    """Return the words that lead straight to a number, and not those that merely stand before it."""
    labels = claim.labels if claim else ()
    direct = [each for each in labels if each.key.endswith(each.head) or is_neutral(each.key[len(each.head) :])]
    near = [" ".join([*re.split(r" (?:set|split) $| ", each.before)[-2:], each.key, each.after]) for each in direct]
    on_split = _ON_SPLIT.match(after)
    split = split_in(" ".join([*near, on_split[0] if on_split else ""]), None)
    return " ".join([split or "", *(each.key for each in direct)]).strip()


def _label_beside(before: str, after: str) -> str:
    """Return the word in `we obtain 0.9 accuracy`, and in `the accuracy, 0.9, is high`."""
    aside, following = _ASIDE.search(before), _METRIC_AFTER.match(after)
    if aside and after.startswith((",", ")")):
        return aside[1]
    return following[0] if following and not re.search(r"\b(?:by|an?)\s+$", before) else ""
