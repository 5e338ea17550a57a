"""Read the claims in a line of text: each number, its label, and what the rest of the line says about it."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from harness.claims.claim import Claim, Place
from harness.claims.counts import Count, counts_in, usable
from harness.claims.labels import BASELINES, NEUTRAL, Label, MetricIndex, split_in, split_name, vocabulary
from harness.claims.names import LOGGER, Caption, fields_in, leading_captions
from harness.claims.values import ANY_NUMBER, CORRECT, DECORATION, NUMBER, Value, no_number, value_at, with_fraction
from harness.declaration.metric_names import SPLITS, label_words

OVERWRITTEN = " ␍"  # ends a line that a terminal would have drawn the next one over
NEAR = 400  # characters either side of a value in which anything is looked for

# A word, which may hold marks, as `eval/top-1`, `mAP@0.5:0.95` and `R**2` do.
_WORD = re.compile(r"\w(?:@0\.\d+(?::0\.\d+)?|\w|[-/@^'’](?=\w)|\.(?=[^\W\d]))*+(?:\*\*2)?")
_PLAIN_WORD = re.compile(r"(?<![\w=./-])[\d-]*+[^\W\d][\w'’-]*+")
# A heading that makes what follows it the score of one class or of a baseline.
_HEADING_BEFORE = re.compile(r"(?i)\b(?:class[ =:]+[\w-]+|baseline|majority|chance)\W{1,4}$")

# From a word to its value. Any run of blanks parts two words, so that aligned columns read as a sentence does.
_MORE = r"(?P<more>(?:[ \t]{1,80}+(?:[^\W\d][\w-]{0,20}|%)){0,3}?)"
_SETTINGS = r"(?:[|+][^\s=]{1,200}+(?= = )|(?:[ @]{0,4}(?:\([^()]{1,60}\)|\[[^\[\]]{1,80}\])){0,2})"
_PHRASE = r" (?:on|of|for|over|with|using|after|at|in|across|from) [^:;,|]{1,80}?"
_SIGN = r"[ \t]{0,80}(?:[:=]>?|≈|->|→|\.{3,80}:?|[|│]|[-–—](?= ))[*]{0,2}[ \t]{0,80}(?:= )?"
_VERB = r" (?:is|was|of|equals|reached|reaches|came to|are|were):? {1,160}+(?:about |approximately |~)?"
_STARTS_VALUE = rf"{DECORATION}(?=[-+−]?(?:\.?\d|(?i:nan|inf|infinity|none|null|n/a)\b))"
_TAILS = [
    re.compile(rf"{_MORE}(?P<after>{after})(?P<sign>{sign}){_STARTS_VALUE}")
    for after, sign in [
        (_SETTINGS + r"(?:(?<=[aA]cc)\.|\.(?= ?[:=]))?[\"'`*)]{0,3}", rf"{_SIGN}|{_VERB}|[ \t]{{1,80}}+"),
        (
            _SETTINGS + _PHRASE,
            r" ?:[ \t]{0,80}| (?:is|was):? {1,160}+|(?:(?<=set)|(?<=data)|(?<=split)|(?<=test)) ?= ?",
        ),
    ]
]
# After a value that is itself part of a label, as `IoU=0.75` is in `AP [IoU=0.75] = 0.40` and `AP@IoU=0.75: 0.40`.
_STILL_A_LABEL = re.compile(r"(?:[^()\[\]]{0,80}[)\]] ?[:=]| ?:) {0,8}-?\d*\.\d")
_FOR_SPLIT = re.compile(r"[ :,;|(/-]{1,4}(?P<split>[a-zA-Z]{3,12})(?: ?[:=] ?| )")  # `accuracy: train=0.9 test=0.8`
_NO_VALUE = re.compile(r"(?:=|: (?=\[[\d ]))(\[[^\[\]]{0,40}\]?|[^\s,;={]{1,40}+(?!=))")

# The rest is compiled when it is first used, since many lines need none of it.
_COUNTS_SOMETHING = r" ?[:=](?! ?\d+/)|-[a-z]| (?:\w+ )?(?:epochs|samples|examples|rows|images|runs|folds|models)\b"
_VALUE_FIRST = (  # `we reach 80% accuracy`
    r"(?i)(?:^|[,(] ?|: |\b(?:achiev\w+|reach\w*|got|gets|gives|gave|scor\w+|with|has|had|at|and|an?) )"
    rf"({NUMBER} ?%?) $"
)
_NOT_A_RESULT = r" ?[:=]| (?:gain|drop|improvement|increase|decrease|loss|threshold)"
# `split=val`, or a word that heads what follows it, as in `[test] acc=0.8` and `Test set: acc=0.8`.
_HEADING = (
    r"(?i)\b(?:split|subset|phase|partition)[\"']? ?[:=] ?[\"']?(?P<given>[\w-]{1,40})"
    r"|(?<![\w./-])(?<!after )(?<!before )(?P<word>[\w-]{2,40}+)"
    r"(?= (?:set|split|data|results|metrics|scores|performance|loss)\b"
    r"|[\"']? ?[:\]|)>](?! ?\d)| -|  |\t| (?!size|time|rows|samples)[\w-]{1,30} ?[:=])"
)
_ON_SPLIT = r" \(?on (?:the )?([\w-]{1,40})| [(\[]([\w-]{1,40})(?: set| split)?[,;)\]]"  # straight after a number
# Words that close a bracket or the line, and have no number of their own: `(random baseline)`, `# majority class`.
_REMARK = r"(?:[(\[#,;|]|<-+|[\d%)\]] | [-–—]+ ) *([^\W\d_][^\d=:()\[\],;|/]{0,80}+)(?=[)\]]|$)"
_OWN_NUMBER = rf"(?i)(?<![=:±(\[\d.])(?<![=:±,] )(?:\d*\.\d|\d+ ?%)|\b(?:{'|'.join(BASELINES)})\b"
_BASELINE = "baseline|chance|majority class|dummy (?:classifier|regressor|model)|random guess(?:ing)?"
_BASELINE_REMARK = rf"(?i)\b(?:{_BASELINE})\b|\b(?:{'|'.join(BASELINES)})$"
_BASELINE_HEADING = rf"(?i)\W*(?:[\w-]+ ){{0,2}}(?:{_BASELINE})(?: \([^()]*\))?[:\]] +(?=[^\W\d])"
_ABBREVIATIONS = vocabulary("adj avg bal dev eval max min norm prev rel std val")
_COMPARISON = vocabulary("above below over under than vs versus beats matches same as from to against not no within")


@dataclass(eq=False)
class _Number:
    """A value on the line, with each label that leads to it and where that label's key starts and ends."""

    value: Value
    start: int
    end: int
    labels: dict[Label, tuple[int, int]] = field(default_factory=dict)
    # Its neighbours on the line that have the same label, as in `svm: acc=0.8, tree: acc=0.7`.
    previous: "_Number | None" = None
    next: "_Number | None" = None
    captions: tuple[Caption, ...] | None = None

    @cached_property
    def label(self) -> Label:
        """The likeliest label: the first that names a known metric, or else the longest."""
        whole = [label for label in self.labels if not label.strict] or list(self.labels) or [Label("", "")]
        return next((label for label in [*whole, *self.labels] if label.metrics), whole[0])

    @property
    def label_at(self) -> int:
        return self.labels[self.label][0] if self.labels else self.start


class Line:
    def __init__(self, text: str, place: Place, declared_split: str | None, heading: str = "") -> None:
        """`place` is that of the line's start. `heading` is the line that introduces this one."""
        self._text, self._place, self._declared, self._heading = text, place, declared_split, heading
        self._numbers: dict[int, _Number] = {}  # those with a label, by their start, once the claims are read
        self._placed: dict[Count, Count] = {}

    def claims(self, search: MetricIndex | None = None) -> list[Claim]:
        """Return every number; or with a search, those that may be one of its metrics, even if spoiled."""
        numbers = self._numbers = self._labelled_numbers(spoiled=bool(search and search.has_table))
        if search is None:
            numbers = numbers | self._bare_numbers(numbers)
        else:
            numbers = {at: n for at, n in numbers.items() if any(search.named_in(each.text) for each in n.labels)}
        self._link(numbers[at] for at in sorted(numbers))
        return [self._claim(numbers[at]) for at in sorted(numbers)]

    def subject_at(self, at: int) -> tuple[Sequence[Caption], Mapping[str, Caption]]:
        """Return the captions and the fields of a number that a pattern or an object has at this place."""
        return leading_captions(self._text[: min(at, NEAR)], False), self._fields

    def n_for(self, start: int, split: str | None) -> int | None:
        """Return the next n after this place. Failing that the one before it, if that leaves no choice."""
        place = bisect_left(self._counts, start, key=lambda count: count.start)
        near = list(map(self._with_split, self._counts[max(0, place - 20) : place + 20]))
        near = usable(near, split, self._declared)
        after = [count for count in near if count.start >= start]
        if after:
            return after[0].n
        return near[0].n if len({count.n for count in near}) == 1 else None

    def split_at(self, place: int) -> str | None:
        """Return the split that the last heading before this place names, or else a `split=` after it."""
        near = self._headings[
            bisect_left(self._headings, (place - NEAR,)) : bisect_left(self._headings, (place + NEAR,))
        ]
        before = [split for at, split, _ in near if at < place]
        named = [split for split in before if split != "eval"]
        after = [split for at, split, is_field in near if at >= place and is_field]
        return next(iter([*named[-1:], *after, *before]), None)

    def _labelled_numbers(self, spoiled: bool) -> dict[int, _Number]:
        numbers: dict[int, _Number] = {}
        for before, word in self._words():
            found = list(self._for_each_split(before, word)) or list(self._label_first(before, word))
            if all(label.strict and not is_neutral(label.key[len(word[0]) :]) for label, _ in found):
                found += self._value_first(before, word)
            failed = _NO_VALUE.match(self._text, word.end()) if spoiled and not found else None
            if failed:  # `accuracy=failed`, or a list: a row of a table must not go missing for that
                found = [(Label(before, word[0], head=word[0]), _Number(no_number(failed[1]), *failed.span(1)))]
            for label, number in found:
                end = word.start() + len(label.key) if number.start > word.start() else word.end()
                numbers.setdefault(number.start, number).labels[label] = word.start(), min(end, number.end)
        return numbers

    def _words(self) -> Iterator[tuple[str, re.Match[str]]]:
        """Yield each word that could be a key, after the up to six words that lead up to it."""
        text, run, last = self._text, list[int](), None
        may_have_heading = re.search("class|baseline|majority|chance", text.lower())
        for word in _WORD.finditer(text):
            gap = text[last.end() : word.start()] if last else ""
            is_abbreviated = gap == ". " and last and last[0].lower() in _ABBREVIATIONS
            run = run[-6:] if gap in (" ", " (", "(") or is_abbreviated else []
            is_number = word[0].replace("/", "").isdigit()
            if not is_number and len(word[0]) <= 160:
                heading = may_have_heading and _HEADING_BEFORE.search(text, max(0, word.start() - 60), word.start())
                yield heading[0] if heading else text[run[0] : word.start()] if run else "", word
            numbered = is_number and run and last and last[0].lower() in ("top", "class", "label")
            if not numbered:
                run = [*run, word.start()] if _PLAIN_WORD.fullmatch(text, *word.span()) else []
            last = word

    def _for_each_split(self, before: str, word: re.Match[str]) -> Iterator[tuple[Label, _Number]]:
        """`accuracy: train=0.9 test=0.8`."""
        named = _FOR_SPLIT.match(self._text, word.end())
        while named and split_in(named["split"], self._declared):
            label = Label(before, f"{word[0]} {named['split']}", head=word[0])
            read = value_at(self._text, named.end(), label.proportion)
            if read is None or read[0].whole:
                return
            yield label, _Number(read[0], named.end(), read[1])
            named = _FOR_SPLIT.match(self._text, read[1])

    def _label_first(self, before: str, word: re.Match[str]) -> Iterator[tuple[Label, _Number]]:
        """`accuracy: 0.8`, and `accuracy of the forest: 0.8`."""
        text = self._text
        for tail in filter(None, (pattern.match(text, word.end()) for pattern in _TAILS)):
            label = Label(before, word[0] + tail["more"], tail["after"], word[0], strict=bool(tail["more"]))
            read = value_at(text, tail.end(), label.proportion)
            if read is None:
                continue
            value, end = read
            in_prose = not tail["sign"].strip() or tail["sign"].strip()[0].isalpha()
            if value.whole and in_prose and (label.proportion or re.match(_COUNTS_SOMETHING, text[end : end + 60])):
                continue
            if _STILL_A_LABEL.match(text, end) or text.endswith(("@", "@ "), 0, word.start()):
                label = replace(label, setting=True)
            yield label, _Number(value, tail.end(), end)
            if is_neutral(tail["more"]):
                return

    def _value_first(self, before: str, word: re.Match[str]) -> Iterator[tuple[Label, _Number]]:
        """`80% accuracy`."""
        start = word.start() - len(before)
        origin = max(0, start - 40)
        if not re.search(r"[\d%] $", self._text[origin:start]) or before.count(" ") > 2:
            return
        found = re.search(_VALUE_FIRST, self._text[origin:start])
        read = value_at(found[1], 0) if found else None
        if found and read and not read[0].whole and not re.compile(_NOT_A_RESULT).match(self._text, word.end()):
            label = Label("", before + word[0], head=word[0], strict=True)
            yield label, _Number(read[0], origin + found.start(1), word.end())

    def _bare_numbers(self, labelled: Mapping[int, _Number]) -> dict[int, _Number]:
        """Return the numbers that no label leads to. The parts of a fraction are not numbers of their own."""
        numbers, end = {}, 0
        for found in ANY_NUMBER.finditer(self._text):
            at, number = found.start(), labelled.get(found.start())
            read = None if number or at < end else value_at(self._text, at)
            if read:
                number = numbers[at] = _Number(read[0], at, read[1])
                sign = re.search(r"(?:±|\+/?-)[ (]*$", self._text[max(0, at - 6) : at + self._text.startswith("-", at)])
                number.labels = {Label("", "deviation"): (at, at)} if sign else {}
            if number and number.value.n:
                end = number.end
        return numbers

    def _link(self, numbers: Iterator[_Number]) -> None:
        latest: dict[tuple[str, ...], _Number] = {}
        for number in numbers:
            label = number.label
            kind = label.metrics or tuple(word for word in label_words(label.key) if word not in SPLITS)
            number.previous, latest[kind] = latest.get(kind), number
            if number.previous:
                number.previous.next = number

    def _claim(self, number: _Number) -> Claim:
        text, start, end, label = self._text, number.start, number.end, number.label
        labels = tuple(sorted(number.labels, key=lambda each: each != label))
        own_split = self._own_split(number, labels[:1] if label.metrics else [*reversed(number.labels)])
        remarked_split, is_baseline = self._remark(number)
        # In `0.9 (train) 0.8 (test)` each word belongs to the number before it.
        in_brackets = label.key.lower() in SPLITS and text.endswith("(", 0, number.label_at)
        split = None if own_split == "eval" or (in_brackets and self._split_after(end)) else own_split
        split = split or self._split_after(end) or self.split_at(number.label_at) or remarked_split or own_split
        value, n = self._value(number), self.n_for(number.label_at, split)
        if value.n and n not in (None, value.n) and re.match(r"[)\],; ]{1,4}[nN] ?[=:]", text[end : end + 8]):
            value = replace(value, doubt=f"disagrees with n={n} beside it")
        quote = text if len(text) <= 200 else "…" + text[max(0, min(start, number.label_at) - 40) : end + 100]
        before = text[max(0, start - NEAR) : start]
        return Claim.of(
            value,
            replace(self._place, offset=self._place.offset + start, quote=quote),
            n,
            split or self._heading_split(label),
            in_array=not labels and (before.rfind("[") > before.rfind("]") or self._is_row_of_numbers),
            heading=self._heading,
            labels=labels,
            subject=partial(self._subject, number),
            remarked=is_baseline or self._is_under_baseline(number),
            loose_split=split == "val" and "cross" in label_words(before),
            aside=text.endswith(OVERWRITTEN),
        )

    def _value(self, number: _Number) -> Value:
        """Return the value, or the fraction that it rounds: `90/120 correct, accuracy 0.75`."""
        value = number.value.as_percent() if number.label.has_percent_sign else number.value
        near = self._text[max(0, number.start - NEAR) : number.end + NEAR]
        for fraction in CORRECT.finditer(near) if value.n is None and "correct" in near.lower() else ():
            exact = with_fraction(value, fraction)
            value = value if exact.doubt or value.doubt else exact
        return value

    def _own_split(self, number: _Number, labels: Sequence[Label]) -> str | None:
        if labels:
            return next(filter(None, (label.split(self._declared) for label in labels)), None)
        # What stands before a bare number or an array, unless it names both sides, as in `train/test: 0.9 0.8`.
        lead = re.search(r"[^\W\d][^\d]*[^a-df-zA-Z]*$", self._text[max(0, number.start - 200) : number.start])
        named = {split_in(word, self._declared) for word in label_words(lead[0] if lead else "")} - {None}
        return split_in(lead[0], self._declared) if lead and len(named) == 1 else None

    def _heading_split(self, label: Label) -> str | None:
        """Return the split of a heading such as `Training set:`. For a number without a metric, any heading will do."""
        said = set(label_words(self._heading)) - NEUTRAL - {"performance"}
        is_title = re.search(r"(?i) (?:set|split)\W*$", self._heading) or said <= SPLITS.keys()
        return split_in(self._heading, self._declared) if is_title or not label.key else None

    def _subject(self, number: _Number) -> tuple[Sequence[Caption], Mapping[str, Caption]]:
        unnamed = [number]
        while unnamed[-1].previous and unnamed[-1].previous.captions is None:
            unnamed.append(unnamed[-1].previous)
        for each in reversed(unnamed):
            each.captions = self._captions(each)
        return number.captions or (), self._fields

    def _captions(self, number: _Number) -> tuple[Caption, ...]:
        """In `svm: train acc=0.9, test acc=0.8` the second number adds no name, and so has that of the first."""
        previous = number.previous
        ends = [end for label, (_, end) in number.labels.items() if label == number.label or not number.label.metrics]
        end = max(ends, default=number.start)
        start = previous.end if previous else 0
        captions = leading_captions(self._text[start : min(end, start + NEAR)], bool(number.label.head))
        if previous is None:
            return captions
        said = {word for caption in captions for word in label_words(caption.name())}
        repeated = said <= {*label_words(previous.label.text), *SPLITS}
        return previous.captions or captions if repeated else captions

    def _split_after(self, end: int) -> str | None:
        found = re.compile(_ON_SPLIT).match(self._text, end) if self._text.startswith(" ", end) else None
        return split_in(found[1] or found[2], self._declared) if found else None

    def _remark(self, number: _Number) -> tuple[str | None, bool]:
        """Return the split that a remark after this number names, and whether the remark calls the number a baseline's.

        A remark belongs to the last value before it, so it is not this one's once its label or a bare number recurs.
        """
        end, stop = number.end, min(number.end + NEAR, number.next.label_at if number.next else len(self._text))
        for at, remark in self._remarks[bisect_left(self._remarks, (end,)) : bisect_left(self._remarks, (stop,))]:
            if re.search(_OWN_NUMBER, self._text[end:at]):
                break
            said = set(label_words(remark))
            if re.search(_BASELINE_REMARK, remark.strip()) and not said & _COMPARISON:
                return None, True
            if said - NEUTRAL and said - NEUTRAL <= SPLITS.keys():
                return split_in(remark, self._declared), False
        return None, False

    def _is_under_baseline(self, number: _Number) -> bool:
        """Return whether the line opens as `Random baseline: loss=0.7 ...` does, and that heading still holds here."""
        at = number.label_at
        heading = re.match(_BASELINE_HEADING, self._text[: min(at, NEAR) + 1]) if at else None
        if heading is None or number.previous:
            return False
        return not re.search(r"[:\]] +[^\W\d]|\bvs\b", self._text[heading.end() : at])

    def _with_split(self, count: Count) -> Count:
        if count not in self._placed:
            split = count.split or self._split_after(count.end) or self.split_at(count.start)
            self._placed[count] = replace(count, split=count.split or (None if split == "eval" else split))
        return self._placed[count]

    @cached_property
    def _counts(self) -> list[Count]:
        return sorted(counts_in(self._text, self._declared), key=lambda count: count.start)

    @cached_property
    def _headings(self) -> list[tuple[int, str, bool]]:
        """Where a split is named, which one, and whether that is a field, which also holds for what precedes it."""
        headings, logger = [], re.match(LOGGER, self._text[:NEAR])  # it may be called `train`, after its script
        for found in re.finditer(_HEADING, self._text):
            if logger and found.start() < logger.end() and not found["given"]:
                continue
            split = None
            if found["given"]:
                split = split_in(found["given"], self._declared) or split_name(found["given"])
            elif "_" not in found["word"] or found["word"] == self._declared:
                split = split_in(found["word"], self._declared)
            if split and split[:1].isalpha():  # `split=3` numbers a fold
                headings.append((found.start(), split, bool(found["given"])))
        return headings

    @cached_property
    def _remarks(self) -> list[tuple[int, str]]:
        return [(found.start(1), found[1]) for found in re.finditer(_REMARK, self._text)]

    @cached_property
    def _is_row_of_numbers(self) -> bool:
        return not re.search(r"[^\s\d.,e+\-\]]", self._text[:NEAR]) and len(self._text[:NEAR].split()) > 1

    @cached_property
    def _fields(self) -> dict[str, Caption]:
        """The line's fields, but for its scores: in `Accuracy of the small model: 0.7` no model is called 0.7."""
        fields: dict[str, Caption] = {}
        scores = {at for at, number in self._numbers.items() if number.label.metrics}
        for name, start, value in fields_in(self._text):
            if value.text and start not in scores:
                fields.setdefault(name, value)
        return fields


def is_neutral(text: str) -> bool:
    return not text or all(word in NEUTRAL or word in SPLITS for word in label_words(text))
