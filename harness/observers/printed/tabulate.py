"""Turn a metric's mentions into its results: one, or with `by` one for each model, task or subgroup."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product, takewhile
from unicodedata import normalize

from harness.declaration.metric import MetricOptions
from harness.observers.printed.choice import QUOTED, OtherSplit, Source, choose, rank
from harness.observers.printed.labels import Wanted
from harness.observers.printed.left_out import left_out
from harness.observers.printed.mention import Mention
from harness.observers.printed.names import MOST_FIELDS, dimension
from harness.observers.printed.records import SPLIT_FIELDS, WHOLE
from harness.observers.printed.values import NO_NUMBER, count_of, value_of
from harness.records.key import Key
from harness.records.observation import Observation, Unread
from harness.text import plain, some

MOST_RESULTS = 10_000  # of one metric

Results = dict[Key, Observation | Unread]
Rows = dict[Key, list[Mention]]
Counts = tuple[Wanted, Sequence[Mention]]  # the name that `n_key` gives, and its mentions


def tabulate(
    wanted: Wanted, options: MetricOptions, mentions: Sequence[Mention], source: Source, counts: Counts | None = None
) -> Results:
    """An entry under the metric's bare name says why one with `by` has no results, or what they leave out."""
    whole, last = Key(wanted.name), options.take == "last"
    if "split" in wanted.by:  # `train accuracy` says what `split=train` does
        mentions = [replace(m, by={"split": m.split} | m.by) if m.split else m for m in mentions]
    if SPLIT_FIELDS & wanted.by.keys():  # every split is then wanted
        mentions = [replace(mention, split=wanted.split) for mention in mentions]
    usable = [mention for mention in mentions if rank(mention, wanted)]
    if not usable:
        return {whole: source.missing(wanted, options, mentions)}
    rows = _rows(wanted, usable) if wanted.by else {whole: usable}
    if not rows:
        return {whole: _untold(wanted, usable, source)}
    if max(len(rows), math.prod(len(values) for values in wanted.by.values() if values)) > MOST_RESULTS:
        message = f"{whole} has more than the limit of {MOST_RESULTS:,} results"
        return {whole: Unread(message, f"report one for each {some(wanted.by)}, and none for each row or step")}
    count_for = _PrintedCounts(counts, rows, last, source) if counts else None
    results: Results = {}
    for key, own in rows.items():
        result = _unexpected(key, wanted, source.where(own[-1])) or choose(key, own, wanted, last, source)
        assert result
        results[key] = count_for.added_to(key, result) if count_for and isinstance(result, Observation) else result
    if wanted.by and (lost := left_out(wanted, mentions, rows, source)):
        results[whole] = lost
    return results | dict(_absent(wanted, rows))


def _rows(wanted: Wanted, mentions: Sequence[Mention]) -> Rows:
    """The mentions of each result."""
    spell = {name: _as_declared(required or ()) for name, required in wanted.by.items()}
    rows: Rows = defaultdict(list)
    for mention, by in _with_dimensions(wanted, mentions):
        values = {name: spell[name](normalize("NFC", plain(by[name]))) for name in wanted.by}
        unlisted = [values[name] for name, required in wanted.by.items() if required and values[name] not in required]
        # Beside the required rows a table may have a total, and rows that this metric does not apply to.
        if not any(value.lower() in WHOLE or mention.value.doubt == NO_NUMBER for value in unlisted):
            rows[Key(wanted.name, values)].append(mention)
    return {key: _outermost(own) for key, own in rows.items()}


def _with_dimensions(wanted: Wanted, mentions: Sequence[Mention]) -> Iterator[tuple[Mention, dict[str, str]]]:
    """Each mention with the value of every dimension. One that lacks a value is left out.

    A dimension without a field, such as `model=svm`, is filled from the mention's names, such as `svm:`, in the
    declared order.
    """
    fields = [{name: m.by[dimension(name)] for name in wanted.by if dimension(name) in m.by} for m in mentions]
    with_a_field = {name for own in fields for name in own}
    # How many of its names a mention can spare. Those that all share, such as a logger's, tell none of them apart.
    spare = [len(m.names) + len(own) - len(wanted.by) for m, own in zip(mentions, fields, strict=True)]
    levels = zip(*(m.names for m, its in zip(mentions, spare, strict=True) if its >= 0), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    shared = min(
        [shared, *(its for own, its in zip(fields, spare, strict=True) if its >= 0 and own.keys() == with_a_field)]
    )
    for mention, own, its in zip(mentions, fields, spare, strict=True):
        # Where other records have the field, the key of one without it, such as `summary`, is no model.
        if its >= shared and not (mention.depth and own.keys() < with_a_field):
            lacking = [name for name in wanted.by if name not in own]
            yield mention, own | dict(zip(lacking, mention.names[shared:], strict=False))


def _outermost(mentions: list[Mention]) -> list[Mention]:
    """A model's own score wins over those nested under it, such as one class's, and any number over a blank cell."""
    mentions = [mention for mention in mentions if mention.value.doubt != NO_NUMBER] or mentions[-1:]
    least = min(mention.depth for mention in mentions)
    return [replace(mention, aside=True) if mention.depth > least else mention for mention in mentions]


def _as_declared(required: Sequence[str]) -> Callable[[str], str]:
    """A function that gives the required value which a written one spells, as `SVM` does `svm`; or else the same."""
    exact, spelt = set(required), {_spelling(value): value for value in required}
    return lambda written: written if not exact or written in exact else spelt.get(_spelling(written), written)


def _spelling(text: str) -> str | float:
    value = value_of(text)
    return value.number if value and value.text == text and not math.isnan(value.number) else text.casefold()


def _unexpected(key: Key, wanted: Wanted, where: str) -> Unread | None:
    for name, required in wanted.by.items():
        if required and key.by[name] not in required:
            return Unread(
                f"{key} is reported, but the {name} must be one of: {some(required, 20)}",
                f"report {key.metric} for exactly those",
                where,
                declare=f"if it belongs in the table, add `{key.by[name]}` to `by`",
            )
    return None


def _absent(wanted: Wanted, rows: Rows) -> Iterator[tuple[Key, Unread]]:
    """The required results that were not reported. Each model that is there needs each required task."""
    required = {name: values for name, values in wanted.by.items() if values}
    free = [name for name in wanted.by if name not in required]
    others = dict.fromkeys(tuple(key.by[name] for name in free) for key in rows)
    notes = [f"reported: {some(rows, 10)}"]
    for _, (other, values) in zip(range(MOST_RESULTS), product(others, product(*required.values())), strict=False):
        by = dict(zip([*free, *required], other + values, strict=True))
        key = Key(wanted.name, {name: by[name] for name in wanted.by})
        if key not in rows:
            yield key, Unread(f"{key} is required, and was not reported", _example(wanted, key.by), notes=notes)


def _untold(wanted: Wanted, mentions: Sequence[Mention], source: Source) -> Unread:
    """The metric is there, but nothing says which result a value is."""
    given = dict.fromkeys(name for mention in mentions for name in mention.by)
    lacking = [name for name in wanted.by if dimension(name) not in given] or list(wanted.by)
    required = [f"the {name} must be each of: {some(values, 20)}" for name, values in wanted.by.items() if values]
    others = [name for name in given if len({m.by.get(name) for m in mentions}) > 1 and not wanted.label("", name)]
    return Unread(
        f"{wanted.name} is reported without its {' and '.join(lacking)}",
        _example(wanted, {name: name.upper() for name in wanted.by}),
        notes=[*(source.where(mention) for mention in mentions[-QUOTED:]), *required],
        declare=f"if one of these is meant, declare it as `by`: {some(others, MOST_FIELDS)}"
        if others
        else f"if it is printed elsewhere, declare a `pattern` with the groups `value` and `{lacking[0]}`",
    )


def _example(wanted: Wanted, by: Mapping[str, str]) -> str:
    fields = " ".join(f"{name}={value}" for name, value in by.items())
    return f"report each result on a line or in a record of its own, as in `{fields} {wanted.name}=VALUE n=COUNT`"


class _PrintedCounts:
    """The n that `n_key` names, on lines of their own. One that says which result it is for serves only that one."""

    def __init__(self, counts: Counts, rows: Rows, last: bool, source: Source) -> None:
        self._wanted, self._last, self._source = counts[0], last, source
        self._chosen: dict[frozenset[str], Observation | Unread | None] = {}
        self._groups: dict[frozenset[str], list[Mention]] = defaultdict(list)
        values = {value for key in rows for value in key.by.values()}
        for mention in counts[1]:
            named = [mention.by[name] for name in map(dimension, self._wanted.by) if name in mention.by]
            if mention.fits:
                self._groups[frozenset([*named, *values.intersection(mention.names)])].append(mention)

    def added_to(self, key: Key, observation: Observation) -> Observation | Unread:
        name, values = self._wanted.name, list(key.by.values())
        subsets = (frozenset(part) for size in range(len(values), -1, -1) for part in combinations(values, size))
        group = next((subset for subset in subsets if subset in self._groups), frozenset())
        if group not in self._chosen:
            self._chosen[group] = choose(name, self._groups.get(group, []), self._wanted, self._last, self._source)
        count = self._chosen[group]
        if isinstance(count, Unread):
            return replace(count, message=f"{key} has no certain n, because {count.message}")
        if count is None or isinstance(count, OtherSplit):
            help = f"print the number of rows scored, as in `{name}=COUNT`"
            return Unread(f"{key} has no n: `{name}`, which `n_key` names, was not found", help, observation.where)
        if (n := count_of(repr(count.value))) is None:
            return Unread(f"{key} has no n: `{name}` is not a count", f"print `{name}` as a whole number", count.where)
        return replace(observation, n=n)
