"""Sort the candidates of a metric with `by` into its results: one for each model, task or subgroup.

A value that names none of them is a warning, or a note if it is called a mean or a total, or is the rows' mean.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product, takewhile
from statistics import fmean
from unicodedata import normalize

from harness.claims.candidates import ASIDE, UNNAMED, Candidate
from harness.claims.claim import Claim, LeftOut, Unread
from harness.claims.labels import Wanted, vocabulary
from harness.claims.names import SPREADS
from harness.claims.objects import SPLIT_FIELDS, WHOLE
from harness.claims.values import NO_NUMBER, value_of, within_rounding
from harness.declaration.metric_names import label_words
from harness.records.key import Key
from harness.text import plain, some

MOST_RESULTS = 10_000  # of one metric
_STEPS = vocabulary("epoch step iter iteration batch fold round trial")
_TOTALS = SPREADS | vocabulary("overall total all mean avg average summary macro micro")


class ResultTable:
    """The results of one metric with `by`: each one's candidates, or why it is refused."""

    def __init__(self, wanted: Wanted, candidates: list[Candidate]) -> None:
        if "split" in wanted.by:  # `train accuracy` says what `split=train` does
            candidates = [replace(c, by={"split": c.split, **c.by}) if c.split else c for c in candidates]
        if SPLIT_FIELDS & wanted.by.keys():  # every split is then wanted
            candidates = [replace(each, split=wanted.split) for each in candidates]
        self._wanted, self.candidates = wanted, candidates
        self.rows: dict[Key, Sequence[Candidate] | Unread] = {}
        self.left_out: dict[str, LeftOut] = {}
        usable = [each for each in candidates if each.rank]
        rows = self._sorted(usable)
        if not rows:
            self.rows[Key(wanted.name)] = self._untold(usable)
        elif max(len(rows), math.prod(len(values) for values in wanted.by.values() if values)) > MOST_RESULTS:
            message = f"{wanted.name} has more than the limit of {MOST_RESULTS:,} results"
            help = f"report one for each {some(wanted.by)}, and none for each row or step"
            self.rows[Key(wanted.name)] = Unread(message, help)
        else:
            self.rows = {key: self._unexpected(key, own[-1].claim) or own for key, own in rows.items()}
            self.rows.update(self._absent(rows))
            self.left_out = self._left_out(rows)

    def _sorted(self, candidates: Sequence[Candidate]) -> dict[Key, list[Candidate]]:
        declared = self._wanted.by
        spell = {name: _as_declared(required or ()) for name, required in declared.items()}
        rows = defaultdict(list)
        for each, by in self._with_dimensions(candidates):
            values = {name: spell[name](normalize("NFC", plain(by[name]))) for name in declared}
            unlisted = [
                values[name] for name, required in declared.items() if required and values[name] not in required
            ]
            # Beside the required rows a table may have a total, and rows that this metric does not apply to.
            if not any(value.lower() in WHOLE or each.claim.doubt == NO_NUMBER for value in unlisted):
                rows[Key(self._wanted.name, values)].append(each)
        # A spreadsheet's `Total` row is about the others' rows together, so its n is half of all.
        half = sum(own[-1].claim.n or 0 for own in rows.values()) / 2
        totals = [key for key, own in rows.items() if len(rows) > 2 and own[-1].claim.n == half and self._is_sum(key)]
        return {key: _outermost(own) for key, own in rows.items() if key not in totals}

    def _is_sum(self, key: Key) -> bool:
        return any(value.lower() == "total" and not self._wanted.by[name] for name, value in key.by.items())

    def _with_dimensions(self, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, dict[str, str]]]:
        """Yield each candidate with the value of every dimension. One that lacks a value is left out.

        A dimension without a field, such as `model=svm`, is filled from the candidate's names, such as `svm:`, in the
        declared order.
        """
        declared, with_a_field = self._wanted.by, {name for each in candidates for name in each.by}
        # How many of its names a candidate can spare. Those that all share, such as a logger's, tell none apart.
        spare = {each: len(each.names) + len(each.by) - len(declared) for each in candidates}
        named = [each for each in candidates if spare[each] >= 0]
        levels = zip(*(each.names for each in named), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        shared = min([shared, *(spare[each] for each in named if each.by.keys() == with_a_field)])
        for each in candidates:
            # Where other records have the field, the key of one without it, such as `summary`, is no model.
            if spare[each] >= shared and not (each.depth and each.by.keys() < with_a_field):
                lacking = [name for name in declared if name not in each.by]
                yield each, {**each.by, **dict(zip(lacking, each.names[shared:], strict=False))}

    def _unexpected(self, key: Key, claim: Claim) -> Unread | None:
        for name, required in self._wanted.by.items():
            if required and key.by[name] not in required:
                return Unread(
                    f"{key} is reported, but the {name} must be one of: {some(required, 20)}",
                    f"report {key.metric} for exactly those",
                    str(claim.place),
                    declare=f"if it belongs in the table, add `{key.by[name]}` to `by`",
                )
        return None

    def _absent(self, rows: Mapping[Key, object]) -> Iterator[tuple[Key, Unread]]:
        """Yield the required results that were not reported. Each model that is there needs each required task."""
        declared = self._wanted.by
        required = {name: values for name, values in declared.items() if values}
        free = [name for name in declared if name not in required]
        others = dict.fromkeys(tuple(key.by[name] for name in free) for key in rows)
        notes = [f"reported: {some(rows, 10)}"]
        for other, values in islice(product(others, product(*required.values())), MOST_RESULTS):
            by = dict(zip([*free, *required], other + values, strict=True))
            key = Key(self._wanted.name, {name: by[name] for name in declared})
            if key not in rows:
                yield key, Unread(f"{key} is required, and was not reported", self._example(key.by), notes=notes)

    def _untold(self, candidates: Sequence[Candidate]) -> Unread:
        """The metric is there, but nothing says which result a value is."""
        wanted, claims = self._wanted, [each.claim for each in candidates]
        lacking = [name for name in wanted.by if not any(name in each.by for each in candidates)] or list(wanted.by)
        required = [f"the {name} must be each of: {some(values, 20)}" for name, values in wanted.by.items() if values]
        fields = [claim.fields for claim in claims[-200:]]
        given = dict.fromkeys(name for own in fields for name in own)
        others = [name for name in given if len({own.get(name) for own in fields}) > 1 and not wanted.is_named_by(name)]
        return Unread(
            f"{wanted.name} is reported without its {' and '.join(lacking)}",
            self._example({name: name.upper() for name in wanted.by}),
            notes=[*(str(claim.place) for claim in claims[-6:]), *required],
            declare=f"if one of these is meant, declare it as `by`: {some(others, 20)}"
            if others
            else f"if it is printed elsewhere, declare a `pattern` with the groups `value` and `{lacking[0]}`",
            rivals=tuple(each.claim for each in candidates if each.rank >= ASIDE),
        )

    def _example(self, by: Mapping[str, str]) -> str:
        return f"report each result on a line or in a record of its own, as in `{self._line(by)}`"

    def _line(self, by: Mapping[str, str]) -> str:
        return " ".join([*(f"{name}={value}" for name, value in by.items()), f"{self._wanted.name}=VALUE n=COUNT"])

    def _left_out(self, rows: Mapping[Key, list[Candidate]]) -> dict[str, LeftOut]:
        """Return the values that are in no row, but for those of other splits and of steps of training."""
        wanted, taken = self._wanted, {each.claim.place for own in rows.values() for each in own}
        under = defaultdict(list)  # the rows that have each value of a dimension; "" has all
        for key, own in rows.items():
            for name in ("", *key.by.values()):
                under[name].append(own[-1].claim)
        strays, totals = list[Claim](), list[Claim]()
        for each in self.candidates:
            if each.claim.place in taken or _STEPS.intersection(each.claim.subject()[1]) - wanted.by.keys():
                continue
            called = [*each.names, *each.by.values()]
            known = [name for name in called if name in under]
            # `svm top 5 accuracy` is another metric of a known model, but `kNN weighted accuracy` may be a model's own.
            if each.rank >= UNNAMED or (called and not known and not each.exact):
                (totals if _is_total(each.claim, under[known[0] if known else ""]) else strays).append(each.claim)
        message = f"{wanted.name} has values that name no {' and '.join(wanted.by)}, and so are in no result"
        help = f"if one is a result, report it as `{self._line({name: name.upper() for name in wanted.by})}`"
        return {wanted.name: LeftOut(message, help, tuple(strays), tuple(totals))} if strays or totals else {}


def _outermost(candidates: list[Candidate]) -> list[Candidate]:
    """A model's own score wins over those nested under it, such as one class's, and any number over a blank cell."""
    candidates = [each for each in candidates if each.claim.doubt != NO_NUMBER] or candidates[-1:]
    least = min(each.depth for each in candidates)
    return [replace(each, aside=True) if each.depth > least else each for each in candidates]


def _as_declared(required: Sequence[str]) -> Callable[[str], str]:
    """Return a function that spells a value as `by` requires it, such as `svm` for `SVM`."""
    exact, spelt = set(required), {_spelling(value): value for value in required}
    return lambda written: written if not exact or written in exact else spelt.get(_spelling(written), written)


def _spelling(text: str) -> str | float:
    value = value_of(text)
    return value.number if value and value.text == text and not math.isnan(value.number) else text.casefold()


def _is_total(claim: Claim, rows: Sequence[Claim]) -> bool:
    said = label_words(claim.place.quote.partition(claim.text)[0])
    values, sizes = [row.value for row in rows], [row.n or 0 for row in rows]
    if _TOTALS.intersection(said) or (len(rows) > 1 and claim.n == sum(sizes)):
        return True
    totals = values if "best" in said else [fmean(values), fmean(values, sizes if all(sizes) else None)]
    return any(within_rounding(total, claim.value, max(min(claim.digits, rows[0].digits), 2)) for total in totals)
