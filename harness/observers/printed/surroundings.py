"""What the rest of a line says about a value on it: its n, its split, and whose score it is."""

import re
from bisect import bisect_left
from dataclasses import replace
from functools import cached_property

from harness.observers.printed.counts import Count, counts_in, usable
from harness.observers.printed.labels import (
    NEUTRAL,
    OTHER_SUBJECT,
    SPLITS,
    Wanted,
    label_words,
    split_in,
    split_name,
    vocabulary,
)
from harness.observers.printed.values import value_at

_BASELINE = "baseline|chance|majority class|dummy (?:classifier|regressor|model)|random guess(?:ing)?"
NEAR = 400  # characters either side of a value in which anything is looked for

# `split=val`, or a word that heads what follows it, as in `[test] acc=0.8` and `Test set: acc=0.8`.
_HEADING = re.compile(
    r"(?i)\b(?:split|subset|phase|partition)[\"']? ?[:=] ?[\"']?(?P<given>[\w-]{1,40})"
    r"|(?<![\w./-])(?<!after )(?<!before )(?P<word>[\w-]{2,40}+)"
    r"(?= (?:set|split|data|results|metrics|scores|performance|loss)\b"
    r"|[\"']? ?[:\]|)>](?! ?\d)| -|  |\t| (?!size|time|rows|samples)[\w-]{1,30} ?[:=])"
)
# Straight after a number: `on the test set`, `(val)`.
_ON_SPLIT = re.compile(r" \(?on (?:the )?([\w-]{1,40})| [(\[]([\w-]{1,40})(?: set| split)?[,;)\]]")
_ACCURACY = re.compile(r"(?i)(?<![\w-])acc(?:uracy)?[ :=]{1,4}")
# Words that close a bracket or the line, and have no number of their own: `(random baseline)`, `# majority class`.
_REMARK = re.compile(r"(?:[(\[#,;|]|<-+|[\d%)\]] | [-–—]+ ) *([^\W\d_][^\d=:()\[\],;|/]{0,80}+)(?=[)\]]|$)")
_OWN_NUMBER = re.compile(rf"(?i)(?<![=:±(\[\d.])(?<![=:±,] )(?:\d*\.\d|\d+ ?%)|\b(?:{'|'.join(OTHER_SUBJECT)})\b")
_ANOTHERS = re.compile(rf"(?i)\b(?:{_BASELINE})\b|\b(?:{'|'.join(OTHER_SUBJECT)})$")
_BASELINE_HEADING = re.compile(rf"(?i)\W*(?:[\w-]+ ){{0,2}}(?:{_BASELINE})(?: \([^()]*\))?[:\]] +(?=[^\W\d])")
_COMPARISON = vocabulary("above below over under than vs versus beats matches same as from to against not no within")


class Surroundings:
    def __init__(self, text: str, declared_split: str | None) -> None:
        self.text, self._declared = text, declared_split
        self._placed: dict[Count, Count] = {}

    def n_for(self, start: int, split: str | None, wanted: Wanted) -> int | None:
        """The next n after this place. Failing that the one before it, if that leaves no choice."""
        place = bisect_left(self._counts, start, key=lambda count: count.start)
        near = usable(list(map(self._with_split, self._counts[max(0, place - 20) : place + 20])), split, wanted)
        if after := [count for count in near if count.start >= start]:
            return after[0].n
        return near[0].n if len({count.n for count in near}) == 1 else None

    def split_at(self, place: int) -> str | None:
        """The split that the last heading before this place names, or else a `split=` after it."""
        before = after = None
        split: str | None
        for found in _HEADING.finditer(self.text, max(0, place - NEAR), place + NEAR):
            if found["given"]:
                split = split_in(found["given"], self._declared) or split_name(found["given"])
                split = split if split[:1].isalpha() else None  # `split=3` numbers a fold
            elif found.start() < place and ("_" not in found["word"] or found["word"] == self._declared):
                split = split_in(found["word"], self._declared)
            else:
                continue
            if found.start() >= place:
                after = after or split
            elif split and (split != "eval" or not before):
                before = split
        return after or before if before in (None, "eval") else before

    def split_after(self, end: int) -> str | None:
        found = _ON_SPLIT.match(self.text, end)
        return split_in(found[1] or found[2], self._declared) if found else None

    def remark(self, end: int, wanted: Wanted) -> tuple[str | None, bool]:
        """The split that a remark after this value names, and whether it calls the value another's score.

        A remark belongs to the last value before it, so it is not this one's once the metric or a bare number recurs.
        """
        for found in _REMARK.finditer(self.text, max(0, end - 1), end + NEAR):
            between = self.text[end : found.start(1)]
            if wanted.hint.search(between) or _OWN_NUMBER.search(between):
                break
            said = set(label_words(found[1]))
            if _ANOTHERS.search(found[1].strip()) and not said & _COMPARISON:
                return None, True
            if said - NEUTRAL and said - NEUTRAL <= SPLITS.keys():
                return split_in(found[1], self._declared), False
        return None, False

    def under_baseline(self, place: int, wanted: Wanted) -> bool:
        """Whether the line opens as `Random baseline: loss=0.7 ...` does, and that heading still holds here."""
        heading = _BASELINE_HEADING.match(self.text, 0, min(place, NEAR) + 1)
        between = self.text[heading.end() : place] if heading else ""
        return bool(heading) and not (wanted.hint.search(between) or re.search(r"[:\]] +[^\W\d]|\bvs\b", between))

    @cached_property
    def _counts(self) -> list[Count]:
        counts = list(counts_in(self.text, self._declared))
        for label in _ACCURACY.finditer(self.text) if "/" in self.text else ():
            # Accuracy is a share of all the rows, so its denominator serves the line's other metrics.
            if (read := value_at(self.text, label.end())) and read[0].n:
                counts.append(Count(read[0].n, False, None, label.end(), read[1]))
        return sorted(counts, key=lambda count: count.start)

    def _with_split(self, count: Count) -> Count:
        if count not in self._placed:
            split = count.split or self.split_after(count.end) or self.split_at(count.start)
            self._placed[count] = replace(count, split=count.split or (None if split == "eval" else split))
        return self._placed[count]
