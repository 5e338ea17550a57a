"""One place that gives a metric a value."""

from dataclasses import dataclass, field

from harness.observers.printed.labels import Wanted
from harness.observers.printed.values import Value


@dataclass(frozen=True)
class Mention:
    value: Value
    n: int | None
    quote: str  # the line, or the key and its value
    at: int = 0  # its offset in the output
    split: str | None = None
    fits: bool = True  # otherwise it is about a relative of the metric, and is only ever quoted
    aside: bool = False  # nested under some name, or overwritten: it yields to one that is not
    loosely: bool = False  # what names its split may be only a logger's name, as in `INFO:train:`
    lead: str = ""  # what would single it out: the text before the value, or its key in a results file
    file: str = ""
    total: int | None = None  # these two are as in an Observation
    partial: str = ""
    # The rest serves a metric with `by`.
    by: dict[str, str] = field(default_factory=dict)  # what is named beside it, as in `model=svm`
    names: tuple[str, ...] = ()  # what it is called without saying what that is, as in `svm:`; the outermost first
    depth: int = 0  # how many of these are keys that it is nested under


Found = tuple[Wanted, Mention]
