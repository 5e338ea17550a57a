"""A metric in a JSON object, a Python dict or a table's row. Its n is a field of the same record."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.declaration.metric_names import words
from harness.observers.printed.counts import Count, names_n, usable
from harness.observers.printed.labels import NEUTRAL, SPLITS, Wanted, split_name, vocabulary
from harness.observers.printed.mention import Mention
from harness.observers.printed.values import count_of, value_of

_SPLIT_FIELDS = vocabulary("split subset partition")
_CONTEXT_FIELDS = vocabulary("phase mode stage set dataset data average averaging")
_METRIC_FIELDS = vocabulary("metric name key measure statistic")
_CLASS_FIELDS = vocabulary("class label category")
_NO_VALUES = vocabulary("epoch model split set data dataset metric")
_WHOLE = vocabulary("macro micro weighted samples avg average mean all overall total")


class Written(str):
    """A JSON number, with its digits as they were written."""


JSON = json.JSONDecoder(parse_float=Written, parse_int=Written, parse_constant=Written)


@dataclass(frozen=True)
class _Place:
    """What the records around a record say about it."""

    path: tuple[str, ...] = ()
    context: str = ""
    split: str | None = None
    counts: tuple[Count, ...] = ()


def tree_mentions(tree: Any, wanted: Wanted, split: str | None = None) -> Iterator[Mention]:
    """In the order written. `lead` is each one's dotted path."""
    stack = [(tree, _Place(split=split))]
    while stack:
        node, place = stack.pop()
        if isinstance(node, list):
            inner = [(str(index), item) for index, item in enumerate(node) if isinstance(item, dict | list)]
            stack += [(item, replace(place, path=(*place.path, key), counts=())) for key, item in reversed(inner)]
        elif isinstance(node, dict):
            record = Record(node, wanted, place)
            yield from record.mentions()
            stack += reversed(
                [(item, record.inside(key)) for key, item in node.items() if isinstance(item, dict | list)]
            )


class Record:
    def __init__(
        self, fields: Mapping[str, Any], wanted: Wanted, place: _Place | None = None, row: bool = False
    ) -> None:
        """In a table's `row` every text cell says what the row is about. In an object only some fields do."""
        self.fields, self.wanted, self.place = fields, wanted, place or _Place()
        self.split, self.names, self.context = self.place.split, "", self.place.context
        self.counts = list(self._counts())
        for key, cell in fields.items():
            kind = key.strip().lower()
            if kind in _CLASS_FIELDS and isinstance(cell, str) and len(cell) <= 80:
                whole = words(cell) and set(words(cell)) <= _WHOLE
                self.context += f" {cell}" if whole else f" class {cell}"
            elif not isinstance(cell, str) or len(cell) > 80 or value_of(cell):
                continue
            elif kind in _SPLIT_FIELDS:
                self.split = wanted.split_in(cell) or split_name(cell) or self.split
            elif (row or kind in _METRIC_FIELDS) and wanted.hint.search(cell):
                self.names += f" {cell}"
            elif row or kind in _CONTEXT_FIELDS:
                self.context += f" {cell}"

    def mentions(self) -> Iterator[Mention]:
        wanted = self.wanted
        about_it = wanted.hint.search(f"{self.names} {self.context}")
        for key in self.fields:
            named = wanted.hint.search(key)
            if not named and (
                not about_it or key.lower() in _NO_VALUES or names_n(key, wanted.declared_split) is not None
            ):
                continue
            label = wanted.label(self.context, key if named else f"{self.names} {key}")
            if label and (mention := self.mention(key, label.split)):
                value = mention.value.as_percent() if label.percent else mention.value
                aside = not all(map(self._transparent, self.place.path))
                yield replace(mention, value=value, fits=label.fits, aside=aside)

    def mention(self, key: str, named: str | None = None) -> Mention | None:
        value = value_of(self.fields[key], self.wanted.proportion)
        if value is None:
            return None
        named = named or self.wanted.split_in(f"{self.context} {key}")
        split = named if named not in (None, "eval") else self.split or named
        dotted = ".".join((*self.place.path, key))
        return Mention(value, value.n or self._n_for(key, split), f"{dotted} = {value.text}", split=split, lead=dotted)

    def _n_for(self, key: str, split: str | None) -> int | None:
        own = (words(key) + suffix for suffix in (["n"], ["count"], ["support"]))
        names = [*own, ["n", *words(key)]]
        for other, cell in self.fields.items() if len(self.fields) < 200 else ():
            if other != key and key.lower() in other.lower() and words(other) in names:  # as in `accuracy_n`
                return count_of(cell)
        near = usable(self.counts, split, self.wanted) or usable(self.place.counts, split, self.wanted)
        if self.wanted.split_in(key) == "eval":  # a Trainer's `predict_samples` are not its `eval_accuracy`'s
            near = [count for count in near if count.split != "test"]
        counts = {count.n for count in near if count.split == split} or {count.n for count in near}
        return counts.pop() if len(counts) == 1 else None

    def inside(self, key: str) -> _Place:
        """An n reaches into `metrics` or `test`, but not into a part such as one class or one model."""
        counts = (tuple(self.counts) or self.place.counts) if self._transparent(key) else ()
        split = self.wanted.split_in(key)
        # Above several splits, a bare n may be that of all the data.
        several = split and len({self.wanted.split_in(other) for other in list(self.fields)[:50]} - {None}) > 1
        if several or split not in (None, "eval", self.split, self.wanted.split or "test"):
            counts = tuple(count for count in counts if count.split)
        one_class = "macro avg" in self.fields and not set(words(key)) <= _WHOLE
        context = f"{self.context} {'class ' * one_class}{key}"[-300:]
        return _Place((*self.place.path, key), context, self.split, counts)

    def _transparent(self, key: str) -> bool:
        plain = NEUTRAL | (_WHOLE - {"samples"}) | {*SPLITS, *words(self.wanted.declared_split or "")}
        return key.isdigit() or bool(self.wanted.hint.search(key)) or set(words(key)) <= plain

    def _counts(self) -> Iterator[Count]:
        report = self.fields.get("macro avg")  # classification_report(output_dict=True) has no n beside its accuracy
        if isinstance(report, dict) and (support := count_of(report.get("support"))):
            yield Count(support, True)
        for key, cell in self.fields.items():
            sure = names_n(key[:80], self.wanted.declared_split)
            if sure is not None and (n := count_of(cell)) is not None:
                yield Count(n, sure, self.wanted.split_in(key))


def row_mentions(cells: Mapping[str, str], wanted: Wanted, split: str | None = None) -> list[Mention]:
    return list(Record(cells, wanted, _Place(split=split), row=True).mentions())


def with_n_row(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """In a table with a row for each metric, a row for n serves the others in its column."""
    counts = [list(row.items()) for row in rows if row and names_n(next(iter(row.values()))[:80]) is not None]
    if len(counts) != 1 or any(names_n(column) is not None for column in rows[0]):
        return rows
    cells = counts[0][1:]
    return [row | {"n" if len(cells) == 1 else f"n {column}": cell for column, cell in cells} for row in rows]


def follow(tree: Any, dotted: str, wanted: Wanted) -> Iterator[tuple[Record, str]]:
    """The records and fields that a dotted path leads to. A key may hold dots, and no index means every item."""
    stack = [(tree, dotted, _Place())]
    while stack:
        node, rest, place = stack.pop()
        if isinstance(node, list):
            index, dot, below = rest.partition(".")
            if re.fullmatch(r"-?[0-9]{1,9}", index) and -len(node) <= int(index) < len(node):
                items = [(int(index) % len(node), below)]
                if not dot:
                    yield Record({index: node[int(index)]}, wanted, place), index
            else:
                items = [(at, rest) for at in reversed(range(len(node)))]
            stack += [(node[at], path, replace(place, path=(*place.path, str(at)), counts=())) for at, path in items]
        elif isinstance(node, dict):
            record = Record(node, wanted, place)
            if rest in node:
                yield record, rest
            stack += [(node[k], rest[len(k) + 1 :], record.inside(k)) for k in node if rest.startswith(f"{k}.")]
