"""A claim is a number that some text states."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.claims.labels import BASELINES, Label
from harness.claims.names import Caption, as_name, name_after_label
from harness.claims.values import Value
from harness.declaration.metric_names import metrics_named, words
from harness.text import one_line


@dataclass(frozen=True)
class Place:
    """Where a number stands. Two places are equal if they are those of the same number."""

    file: str = ""  # empty for the command's output
    line: int = field(default=0, compare=False)  # from 1; 0 where there is none
    offset: int = 0  # of the number in a text, so that claims sort in printed order
    quote: str = field(default="", compare=False)  # the line, or the key and its value
    key: str = ""  # the dotted path to it in a results file

    def __str__(self) -> str:
        source = self.file or (self.line and f"output line {self.line}")
        return f"{source}: {one_line(self.quote, 200)}" if source else self.quote


@dataclass(frozen=True)
class SuiteScores:
    """The scores that a suite saved for single samples, and whose mean a claim is."""

    source: str  # the files that they were read from
    column: str
    scores: list[tuple[str, float]]  # each sample's id and score
    doubt: str = ""  # what the files lack that could make the mean another


def _nobody() -> tuple[Sequence[Caption], Mapping[str, Caption]]:
    return (), {}


@dataclass(frozen=True, eq=False)
class Claim:
    """A number and the words around it, read without knowing which metrics are declared."""

    value: float  # a number that is written with % is a fraction here
    digits: int  # decimal places of `value` as written: 0.90 has 2, 95.6% has 3, 1.2e3 has -2; see `exact_digits`
    text: str  # the number as written, with its % sign
    place: Place
    n: int | None = None
    split: str | None = None  # that its words or its heading name: "train", "val", "test", or a name of its own
    in_array: bool = False  # it stands in brackets, or in a row of bare numbers
    in_table: bool = False  # it stands in a row of a printed table
    total: int | None = None  # the whole task's size, where a results file says that n is only part of it
    partial: str = ""  # and why, or why there is no n: "the run had a limit"
    samples: Callable[[], SuiteScores | None] | None = None  # reads them, or raises a ReadError
    doubt: str = ""  # why it must not be taken as it stands: "is one of several numbers"
    other_split: bool = False  # it was chosen only because no claim is about the wanted split
    heading: str = ""  # the line above, where that introduces it
    earlier: tuple["Claim", ...] = ()  # once it is chosen: the values of its metric that were stated before it

    # The rest serves `choose`.
    labels: tuple[Label, ...] = ()  # each way to read the words that call it something, the likeliest first
    subject: Callable[[], tuple[Sequence[Caption], Mapping[str, Caption]]] = _nobody  # reads its captions and fields
    remarked: bool = False  # a remark or a heading on its line calls it a baseline's
    evaluated: bool = False  # it is called `eval`, which names no split
    loose_split: bool = False  # it is called a cross-validation's, which may serve as the score of any split
    aside: bool = False  # it was overwritten, or is a task's within a group, so it yields to any other
    nested_under: tuple[str, ...] = ()  # the keys above it, but for wrappers such as `metrics`

    @classmethod
    def of(cls, value: Value, place: Place, n: int | None = None, split: str | None = None, **rest: Any) -> "Claim":
        """A fraction's denominator is its n."""
        rest |= {"doubt": value.doubt, "evaluated": split == "eval", "split": None if split == "eval" else split}
        return cls(value.number, value.digits, value.text, place, n if value.n is None else value.n, **rest)

    @property
    def label(self) -> Label:
        return self.labels[0] if self.labels else Label("", "")

    @property
    def metrics(self) -> tuple[str, ...]:
        """The canonical names of the known metrics that its label calls it. Empty for `SVM: 0.93`."""
        return self.label.metrics

    @property
    def nearby_metrics(self) -> tuple[str, ...]:
        """Those that its line or its heading names anywhere, as `F1 of each fold: [0.8 0.7]` does."""
        return self.metrics or metrics_named(self.place.quote) or metrics_named(self.heading)

    @property
    def other(self) -> bool:
        """Whether its words call it another quantity: a threshold, a deviation, a time, one class's score."""
        return self.label.names_no_score

    @property
    def baseline(self) -> bool:
        """Whether its words call it a baseline's, chance, a dummy's or a published value."""
        return self.remarked or not BASELINES.isdisjoint(words(self.label.text))

    @property
    def whole(self) -> bool:
        """Whether it is a bare integer, which may count anything."""
        return self.digits == 0 and "/" not in self.text and math.isfinite(self.value)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What it is called without saying what that is: `svm:`, a table's row, a key above it, a heading."""
        label = self.label
        names = [
            # Where its label names no metric, as in `Random Forest: 0.93`, that label is the name.
            as_name(caption.text) if caption.text.endswith(label.key) and not self.metrics else caption.name()
            for caption in self.subject()[0]
        ]
        names += [name_after_label(label.after)] if self.metrics else []
        names = [name for name in names if name and not metrics_named(name)]
        heading = Caption(self.heading.strip(" :=-#*"), ends_in_label=bool(metrics_named(self.heading)))
        return tuple(dict.fromkeys(names or filter(None, [heading.name()])))

    @cached_property
    def fields(self) -> dict[str, str]:
        """What is named beside it, as in `model=svm`."""
        return {name: caption.cut() for name, caption in self.subject()[1].items()}


@dataclass(frozen=True)
class Unread:
    """Why no value could be read. The first five fields are those of an objection."""

    message: str
    help: str = ""
    where: str = ""
    notes: list[str] = field(default_factory=list)
    declare: str = ""
    # The claims that name the metric on the right split, in printed order, where they are why none was chosen.
    rivals: tuple[Claim, ...] = ()


@dataclass(frozen=True)
class LeftOut:
    """The values of a metric with `by` that are in none of its results. None is dropped without a word."""

    message: str
    help: str
    strays: tuple[Claim, ...]  # that may be results
    totals: tuple[Claim, ...]  # that are called totals, sum the results up, or repeat the best
