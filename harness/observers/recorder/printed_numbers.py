"""The numbers in a command's output, with what their lines say about them and when they were printed."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from harness.declaration.metric_names import parse, words
from harness.observers.printed.labels import SPLITS
from harness.observers.printed.output import Output
from harness.observers.printed.values import number as read_value
from harness.observers.recorder.recording import Recording
from harness.text import one_line

# A whole number counts only as a percentage.
_NUMBER = re.compile(
    r"(?<![\w.])(?P<number>-?(?:(?:\d{1,3}(?:,\d{3})+|\d{1,40})\.\d{0,40}|\.\d{1,40}|\d{1,3}(?= ?%|e-\d))"
    r"(?:[eE][-+]?\d{1,3})?)(?![\d_]|\.\d)(?P<percent> ?%)?"
)
# What stands right before a number that is some other quantity, as in `p = 0.03` or `± 0.02`.
_OTHER_QUANTITY = re.compile(
    r"(?:(?<![a-z])(?:(?P<p>p|p[-_ ]?val(?:ue)?)|threshold|cutoff|alpha|gamma|lambda|lr|rate|size|time|took"
    r"|std|stdev|sd|deviation)|±|\+/?-)[\s:=('\"]*(?:of |is |np\.float\d+\()?$",
    re.IGNORECASE,
)
_REPORT_HEADER = re.compile(r"\s*precision\s+recall\s+f1-score\s+support\s*")
_REPORT_ROW = re.compile(
    r"\s*(?:(?P<average>macro|micro|weighted|samples) avg|.+?)(?:\s+\d\.\d+){3}\s+\d+(?P<fraction>\.0+)?\s*"
)
Label = tuple[tuple[str, ...], str | None]  # the metrics and the split that are named for a number

_LONGEST_NAME = 6  # words
_MORE_SPLITS = {"unseen": "test", "held": "test", "heldout": "test", "predict": None, "eval": None, "evaluation": None}


@dataclass(frozen=True, eq=False)
class Number:
    value: float  # a percentage with its sign is a fraction here
    digits: int
    text: str
    where: str
    line: int = 0
    line_text: str = ""
    ordinal: int = 0  # among all the numbers of the output
    at: float = math.inf  # when it was printed, if that is known
    names: tuple[str, ...] = ()  # of the metrics that its line gives it
    split: str | None = None  # that its line gives it
    company: tuple[str, ...] = ()  # the numbers on its line
    in_brackets: bool = False
    place_from_end: int = 0  # among those numbers

    @property
    def significant(self) -> int:
        return len(re.sub(r"[eE].*|\D", "", self.text).lstrip("0"))


def printed_numbers(output: str, recording: Recording, of_interest: Callable[[str], bool]) -> Iterator[Number]:
    """Only lines on which some number is `of_interest` are read closely."""
    clock, ordinal = _Clock(recording), 0
    above, report = "", None  # the last line with text; and within a classification report, its caption
    for count, line in enumerate(Output(output).text.split("\n"), 1):
        found = list(_NUMBER.finditer(line))
        if _REPORT_HEADER.fullmatch(line):
            report = "" if _NUMBER.search(above) else above
        row = _REPORT_ROW.fullmatch(line) if report is not None and len(line) < 300 else None
        if found and not row and not line.lstrip().startswith("accuracy "):
            report = None
        texts = tuple(match["number"] + "%" * bool(match["percent"]) for match in found)
        times = [clock.next(match["number"]) for match in found]
        if any(map(of_interest, texts)):
            caption = report or (above if above.rstrip().endswith(":") and not _NUMBER.search(above) else "")
            labels = _report_labels(row, len(found), caption) if row else _labels(line, found, caption)
            where = f"output line {count}: {one_line(line, 200)}"
            for at, (match, (names, split)) in enumerate(zip(found, labels, strict=True)):
                value = read_value(match["number"], bool(match["percent"]))
                before = line[max(0, match.start() - 400) : match.start()]
                in_brackets = before.rfind("[") > before.rfind("]") or not re.search(r"[^\s\d.,e+\-\]]", line[:400])
                place = (where, count, line[:400], ordinal + at, times[at])
                beside = (texts, in_brackets, len(found) - at)
                yield Number(value.number, value.digits, texts[at], *place, names, split, *beside)
        ordinal += len(found)
        above = line if line.strip() else above


def _report_labels(row: re.Match[str], count: int, caption: str) -> list[Label]:
    """A row of a classification report ends in its precision, recall, F1 and support."""
    average = row["average"] or "of one class"
    names = [f"{name}_{average}" for name in ("precision", "recall", "f1")] + ["support"] * bool(row["fraction"])
    return [((name,), split_named(caption)) for name in (["a class"] * count + names)[-count:]]


def _labels(line: str, found: list[re.Match[str]], caption: str) -> list[Label]:
    """What the text beside each number of a line says."""
    edges = [0, *(edge for match in found for edge in match.span()), len(line)]
    between = [line[start:end][-200:] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    metrics, splits = [metrics_named(text) for text in between], [split_named(text) for text in between]
    on_line = tuple(name for names in metrics for name in names) or metrics_named(caption)
    # In `0.9 (train) 0.8 (test)`, each word belongs to the number before it.
    metrics = metrics[1:] if metrics[-1] and not metrics[0] else metrics
    splits = splits[1:] if splits[-1] and not splits[0] else splits
    labels: list[Label] = []
    split = split_named(caption)
    for at in range(len(found)):
        # `test accuracy 0.9, f1 0.8` is all about the test rows, but `train/test: 0.9 0.8` says nothing for sure.
        split = splits[at] or (split if at == 0 or metrics[at] else None)
        if (other := _OTHER_QUANTITY.search(between[at])) and not _ends_in_metric(between[at]):
            labels.append((("p_value" if other["p"] else "another quantity",), split))
        else:
            labels.append((metrics[at] or on_line, split))
    return labels


def _ends_in_metric(text: str) -> bool:
    """As `true positive rate` does."""
    parts = words(text)
    return any(parse(" ".join(parts[-size:])) for size in range(2, _LONGEST_NAME))


@lru_cache(maxsize=4096)
def metrics_named(text: str) -> tuple[str, ...]:
    """The known metrics that a text names. The longest name wins: `root mean squared error` is no `mse`."""
    parts, found, at = words(text), [], 0
    while at < len(parts):
        spans = ((end, parse(" ".join(parts[at:end]))) for end in range(min(len(parts), at + _LONGEST_NAME), at, -1))
        at, name = next(((end, name) for end, name in spans if name), (at + 1, None))
        found += [str(name)] if name else []
    return tuple(found)


def split_named(text: str) -> str | None:
    """ "train", "val" or "test", if a text names that split and no other."""
    parts = words(
        re.sub(r"(?i)\b(?:after|before|cross|t)[-_ ]?(?:training|validation|val|test)|test[-_ ]size", "", text)
    )
    named = {(SPLITS | _MORE_SPLITS).get(word) for word in parts} - {None}
    return named.pop() if len(named) == 1 else None


class _Clock:
    """When each number was printed: the third `0.95` of the output is the third that the recorder saw written."""

    def __init__(self, recording: Recording) -> None:
        self._seen: Counter[str] = Counter()
        # Another process may print the same text again, as a notebook's runner does. Those that scored come first.
        self._scoring: dict[str, list[int]] = defaultdict(list)
        self._others: dict[str, list[int]] = defaultdict(list)
        for event in recording.outputs:
            times = self._scoring if event["id"].partition(".")[0] in recording.scoring else self._others
            for match in _NUMBER.finditer(str(event.get("text"))):
                times[match["number"]].append(event["at"])

    def next(self, text: str) -> float:
        times = self._scoring.get(text) or self._others.get(text)
        if not times:
            return math.inf
        self._seen[text] += 1
        return times[self._seen[text] - 1] if self._seen[text] <= len(times) else math.inf
