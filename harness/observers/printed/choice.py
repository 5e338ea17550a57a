"""Choose one observation from the mentions of a result, or refuse and quote them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.declaration.metric import MetricOptions
from harness.observers.printed.labels import Wanted
from harness.observers.printed.mention import Mention
from harness.records.observation import Observation, Unread, within_rounding
from harness.text import some

QUOTED = 6
# The ranks of a mention: it names another split, it yields to others, it names no split, it names the wanted one.
FOREIGN, ASIDE, UNNAMED, NAMED = range(1, 5)


@dataclass(frozen=True)
class OtherSplit(Observation):
    """A value that says it is about another split. It is kept so that `split` can tell which rows it fits."""

    split: str = ""
    wanted: str = ""


class Source(Protocol):
    """Printed output and results files differ in how a place is named, and in what singles one out."""

    def where(self, mention: Mention) -> str: ...

    def remedy(self, mention: Mention) -> str:
        """The option that would single this mention out."""

    def missing(self, wanted: Wanted, options: MetricOptions, relatives: Sequence[Mention]) -> Unread:
        """Why nothing was read, when there are at most mentions of the metric's relatives."""


def rank(mention: Mention, wanted: Wanted) -> int:
    """Only the mentions of the highest rank count, and never those of rank 0."""
    split, declared = mention.split, wanted.split
    if not mention.fits:
        return 0
    if declared and split == declared:
        return NAMED if not mention.aside else UNNAMED
    if wanted.own_split and wanted.own_split not in ("eval", wanted.split_in(wanted.declared_split or "test")):
        return 0  # `val_accuracy` asks for more than `accuracy` says
    if split not in (None, "eval") and (declared or split == "train"):
        return FOREIGN
    return ASIDE if mention.aside else UNNAMED


def choose(
    name: str, mentions: Sequence[Mention], wanted: Wanted, last: bool, source: Source
) -> Observation | Unread | None:
    """The result of this name, or None if no mention is of it. Mentions of one rank come in the order written."""
    ranks = [rank(mention, wanted) for mention in mentions]
    best = max(ranks, default=0)
    if not best:
        return None
    rivals = [mention for mention, its in zip(mentions, ranks, strict=True) if its == best]
    rivals = rivals[-1:] if last else rivals
    chosen = max(reversed(rivals), key=lambda mention: (mention.value.digits, mention.n is not None))
    if len({mention.n for mention in rivals} - {None}) > 1 or not all(_agree(chosen, other) for other in rivals):
        return _ambiguous(name, rivals, wanted, source)
    value = chosen.value
    if value.doubt:
        message = f"{name} cannot be read with certainty: {value.text} {value.doubt}"
        return Unread(message, "write it as one plain number", source.where(chosen), declare=source.remedy(chosen))
    if not math.isfinite(value.number):
        help = "look for an empty set of rows, a division by zero or a missing value"
        return Unread(f"{name} is {value.text}, which is not a finite number", help, source.where(chosen))
    # `Accuracy: 0.9561` above a report that gives 0.96 on 114 rows is one result, printed twice.
    alike = [m for m, its in zip(mentions, ranks, strict=True) if its >= min(best, UNNAMED) and _agree(chosen, m)]
    counts = {mention.n for mention in rivals} - {None} or {mention.n for mention in alike} - {None}
    n = counts.pop() if len(counts) == 1 else None
    fields = (value.number, value.digits, n, source.where(chosen), chosen.total, chosen.partial)
    if best == FOREIGN and not chosen.loosely:
        return OtherSplit(*fields, split=chosen.split or "", wanted=wanted.split or "")
    return Observation(*fields)


def _agree(one: Mention, other: Mention) -> bool:
    a, b = one.value, other.value
    if a.text == b.text or a.number == b.number:
        return True
    digits = min(a.digits, b.digits)
    # Python prints an exact 0.8 with one digit, so that is no rounding of 0.81.
    return digits >= 2 and a.digits != b.digits and within_rounding(a.number, b.number, digits)


def _ambiguous(name: str, rivals: Sequence[Mention], wanted: Wanted, source: Source) -> Unread:
    distinct = list({(mention.value.text, mention.n): mention for mention in rivals}.values())[-QUOTED:]
    same_value = len({mention.value.text for mention in distinct}) == 1
    shown = [f"{m.value.text} (n={m.n})" if same_value else m.value.text for m in distinct]
    ways = ["declare `take: last` if the last is the result", source.remedy(rivals[-1])]
    splits = [mention.split for mention in distinct if mention.split not in (None, "train", "eval")]
    if wanted.split is None and splits:
        ways.insert(0, f"declare `split: {splits[-1]}`")
    ways.append("declare `by`, with all that tells them apart, if each is a result")
    return Unread(
        f"{name} has several different values: {some(shown, QUOTED)}",
        "report it once, or give the others names of their own",
        notes=[source.where(mention) for mention in distinct],
        declare=", or ".join(filter(None, ways)),
    )
