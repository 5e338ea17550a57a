"""The values of a metric with `by` that are in none of its results. None of them is dropped without a word."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from harness.observers.printed.choice import UNNAMED, Source, rank
from harness.observers.printed.labels import Wanted, label_words, vocabulary
from harness.observers.printed.mention import Mention
from harness.observers.printed.names import SPREADS, dimension
from harness.records.key import Key
from harness.records.observation import Unread, within_rounding

_STEPS = vocabulary("epoch step iter iteration batch fold round trial")
_TOTALS = SPREADS | vocabulary("overall total all mean avg average summary macro micro")


@dataclass(frozen=True)
class Stray:
    value: float
    where: str
    is_total: bool  # it is called one, it sums the results up, or it repeats the best


@dataclass(frozen=True)
class LeftOut(Unread):
    strays: list[Stray] = field(default_factory=list)


def left_out(
    wanted: Wanted, mentions: Sequence[Mention], rows: Mapping[Key, list[Mention]], source: Source
) -> LeftOut | None:
    """The values that are about the evaluated split, and about no step of training, and yet are in no row."""
    taken = {_place(mention) for own in rows.values() for mention in own}
    under: dict[str, list[Mention]] = defaultdict(list)  # the rows that have each value of a dimension; "" has all
    for key, own in rows.items():
        for name in ("", *key.by.values()):
            under[name].append(own[-1])
    strays = []
    for mention in mentions:
        if _place(mention) in taken or (_STEPS & mention.by.keys()) - wanted.by.keys():
            continue
        called = [*mention.names, *filter(None, (mention.by.get(dimension(name)) for name in wanted.by))]
        known = [name for name in called if name in under]
        # `svm top 5 accuracy` is another metric of a known model, but `kNN weighted accuracy` may be a model's own.
        if rank(mention, wanted) >= UNNAMED or (called and not known and not mention.fits):
            total = _is_total(mention, under[known[0] if known else ""])
            strays.append(Stray(mention.value.number, source.where(mention), total))
    fields = " ".join(f"{name}={name.upper()}" for name in wanted.by)
    message = f"{wanted.name} has values that name no {' and '.join(wanted.by)}, and so are in no result"
    return (
        LeftOut(message, f"if one is a result, report it as `{fields} {wanted.name}=VALUE n=COUNT`", strays=strays)
        if strays
        else None
    )


def _place(mention: Mention) -> tuple[object, ...]:
    return mention.file, mention.at, mention.lead, mention.quote


def _is_total(mention: Mention, rows: Sequence[Mention]) -> bool:
    said, value = label_words(mention.quote.partition(mention.value.text)[0]), mention.value
    values, sizes = [row.value.number for row in rows], [row.n or 0 for row in rows]
    if _TOTALS.intersection(said) or (len(rows) > 1 and mention.n == sum(sizes)):
        return True
    totals = values if "best" in said else [fmean(values), fmean(values, sizes if all(sizes) else None)]
    return any(
        within_rounding(total, value.number, max(min(value.digits, rows[0].value.digits), 2)) for total in totals
    )
