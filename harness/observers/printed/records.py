"""Find metrics in a JSON object, a Python dict or a table's row. A value's n is a field of the same record."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from harness.declaration.metric_names import words
from harness.observers.printed.counts import Count, names_n, usable
from harness.observers.printed.labels import NEUTRAL, SPLITS, Wanted, split_in, split_name, vocabulary
from harness.observers.printed.mention import Found, Mention
from harness.observers.printed.names import COUNTERS, MOST_FIELDS, as_name, dimension
from harness.observers.printed.search import Search
from harness.observers.printed.values import count_of, no_number, value_of

SPLIT_FIELDS = vocabulary("split subset partition")
_CONTEXT_FIELDS = vocabulary("phase mode stage set dataset data average averaging")
_METRIC_FIELDS = vocabulary("metric name key measure statistic")
_CLASS_FIELDS = vocabulary("class label category")
_NO_VALUES = vocabulary("epoch model split set data dataset metric")
WHOLE = vocabulary("macro micro weighted samples avg average mean all overall total")  # of all classes together
_LONGEST_TEXT = 80


class Written(str):
    """A JSON number, with its digits as they were written."""


JSON = json.JSONDecoder(parse_float=Written, parse_int=Written, parse_constant=Written)


@dataclass(frozen=True)
class _Caption:
    """A piece of text that says what a record is about: a cell of it, or a key that it is nested under."""

    text: str
    field: str = ""  # its column; empty for a key
    may_name_metric: bool = False  # as in {"metric": "accuracy", "value": 0.8}
    may_name_result: bool = False  # as a table's first column does
    only_if_name: bool = False  # it qualifies no metric


class Record:
    """An object, or a table's row. In a row every text cell says what it is about; in an object only some do."""

    def __init__(
        self,
        fields: Mapping[str, Any],
        search: Search,
        parent: "Record | None" = None,
        path: tuple[str, ...] = (),
        split: str | None = None,
        row: bool = False,
    ) -> None:
        """`path` leads from the parent to this record: a key, and the positions in any lists below it."""
        self.fields, self.search, self.parent, self._row = fields, search, parent, row
        self.path: tuple[str, ...] = (*parent.path, *path) if parent else path
        self.split: str | None = "train" if path == ("learn",) else parent.split if parent else split  # CatBoost's key
        self.captions: list[_Caption] = parent._captions_inside(path[0]) if parent else []
        self._outer_counts: list[Count] = parent._counts_inside(path[0]) if parent and len(path) == 1 else []
        for place, (field, cell) in enumerate(fields.items()):
            if isinstance(cell, str) and len(cell) <= _LONGEST_TEXT:
                self._note(field.strip().lower(), cell, first=place == 0)

    def mentions(self) -> Iterator[Found]:
        about = self.search.named_in(" ".join(caption.text for caption in self.captions))
        for field, cell in self.fields.items():
            if not isinstance(cell, dict):
                for wanted in dict.fromkeys([*about, *self.search.named_in(field)]):
                    if mention := self._labelled(field, wanted):
                        yield wanted, mention

    def mention(self, field: str, wanted: Wanted, labelled_split: str | None = None) -> Mention | None:
        """The value in this field, taken to be the metric's."""
        cell = self.fields[field]
        value = value_of(cell, wanted.proportion)
        if value is None and wanted.by and wanted.hint.search(field) and _is_text(cell):
            value = no_number(cell)  # or else its row would go missing unnoticed
        if value is None:
            return None
        context = " ".join(caption.text for caption in self._undeclared_captions(wanted))
        named = labelled_split or wanted.split_in(f"{context[-300:]} {field}")
        split = named if named not in (None, "eval") else self.split or named
        dotted = ".".join((*self.path, field))
        n = value.n or self._n_for(field, split, wanted)
        mention = Mention(value, n, f"{dotted} = {value.text}", split=split, lead=dotted)
        if not wanted.by:
            return mention
        names = self._names(wanted)
        depth = sum(not caption.field for caption in names)
        return replace(mention, by=self._named(wanted), names=tuple(names.values()), depth=depth)

    def _note(self, field: str, cell: str, first: bool) -> None:
        if field in _CLASS_FIELDS:
            whole = words(cell) and set(words(cell)) <= WHOLE
            self.captions.append(_Caption(cell, "average") if whole else _Caption(f"class {cell}", field))
        elif value_of(cell) or not cell.strip():  # a first column may call its rows `3-NN` or `2020`
            if first and cell.strip() and self._row and not re.match(rf"$|index|unnamed|(?:{COUNTERS})$", field):
                named = not (self.search.named_in(field) or names_n(field) is not None)
                self.captions += [_Caption(cell, field, may_name_result=True, only_if_name=True)] * named
        elif field in SPLIT_FIELDS:
            self.split = split_in(cell, self.search.split) or split_name(cell) or self.split
        elif self._row or field in _METRIC_FIELDS:
            self.captions.append(_Caption(cell, field or "index", True, True, only_if_name=not self._row))
        elif field in _CONTEXT_FIELDS:
            self.captions.append(_Caption(cell, field))

    def _labelled(self, field: str, wanted: Wanted) -> Mention | None:
        """The value in this field, if the field's name and the captions together name the metric."""
        names = self._names(wanted) if wanted.by else {}
        captions = [caption for caption in self._undeclared_captions(wanted) if caption not in names]
        naming = [caption for caption in captions if caption.may_name_metric and wanted.hint.search(caption.text)]
        context = " ".join(c.text for c in captions if c not in naming and not c.only_if_name)
        key, name = field, ""
        if not wanted.hint.search(field):
            holds_no_value = (
                field.lower() in _NO_VALUES or field.startswith("n ") or names_n(field, self.search.split) is not None
            )
            if holds_no_value or not (naming or wanted.hint.search(context)) or _is_dimension(field, wanted):
                return None
            if wanted.by and not self._cells.keys() & {"value", "score"}:  # as in {"accuracy": {"svm": 0.8}}
                name = as_name(field, self.search)
            key = " ".join([*(caption.text for caption in naming), field.replace(name, "", 1)])
        label = wanted.label(context, key)
        if not (label and (mention := self.mention(field, wanted, label.split))):
            return None
        mention = replace(
            mention, value=mention.value.as_percent() if label.percent else mention.value, fits=label.fits
        )
        if wanted.by:
            return replace(mention, names=(*mention.names, name), depth=mention.depth + 1) if name else mention
        return replace(mention, aside=not all(self._is_wrapper(key) or wanted.hint.search(key) for key in self.path))

    def _undeclared_captions(self, wanted: Wanted) -> list[_Caption]:
        return [caption for caption in self.captions if not _is_dimension(caption.field, wanted)]

    def _names(self, wanted: Wanted) -> dict[_Caption, str]:
        """The captions that could say which of the metric's results this record holds."""
        names = {
            caption: as_name(caption.text, self.search)
            for caption in self._undeclared_captions(wanted)
            if caption.may_name_result
            and not (wanted.hint.search(caption.field) or _is_dimension(caption.text, wanted, loosely=True))
        }
        return {c: name for c, name in names.items() if name and not wanted.label("", c.text)}

    def _named(self, wanted: Wanted) -> dict[str, str]:
        """The fields that could be dimensions, here and in the records around this one."""
        named = self.parent._named(wanted) if self.parent else {}
        named |= {dimension(c.field): c.text.removeprefix("class ") for c in self.captions if c.field == "class"}
        for name in [*map(dimension, wanted.by), *islice(self._cells, MOST_FIELDS)]:
            cell = self._cells.get(name)
            if isinstance(cell, bool) or (isinstance(cell, str) and cell.strip()):
                named[name] = json.dumps(cell) if isinstance(cell, bool) else cell.strip()
        return named

    @cached_property
    def _cells(self) -> dict[str, Any]:
        return {dimension(field): cell for field, cell in self.fields.items()}

    def _n_for(self, field: str, split: str | None, wanted: Wanted) -> int | None:
        name = "_".join(words(field))
        for own in f"{name}_n", f"{name}_count", f"{name}_support", f"n_{name}":  # as in `accuracy_n`
            if own in self._cells:
                return count_of(self._cells[own])
        near = usable(self._counts, split, wanted) or usable(self._outer_counts, split, wanted)
        if wanted.split_in(field) == "eval":  # a Trainer's `predict_samples` are not its `eval_accuracy`'s
            near = [count for count in near if count.split != "test"]
        counts = {count.n for count in near if count.split == split} or {count.n for count in near}
        return counts.pop() if len(counts) == 1 else None

    @cached_property
    def _counts(self) -> list[Count]:
        counts = []
        report = self.fields.get("macro avg")  # classification_report(output_dict=True) has no n beside its accuracy
        if isinstance(report, dict) and (support := count_of(report.get("support"))):
            counts.append(Count(support, True))
        for field, cell in self.fields.items():
            sure = names_n(field[:80], self.search.split)
            if sure is not None and (n := count_of(cell)) is not None:
                counts.append(Count(n, sure, split_in(field, self.search.split)))
        return counts

    def _captions_inside(self, key: str) -> list[_Caption]:
        one_class = "macro avg" in self.fields and not set(words(key)) <= WHOLE
        own = _Caption(f"class {key}", "class") if one_class else _Caption(key[:300], may_name_result=True)
        return [*self.captions[-12:], own]

    def _counts_inside(self, key: str) -> list[Count]:
        """An n reaches into `metrics` or `test`, but not into a part such as one class or one model."""
        counts = self._counts or self._outer_counts
        if not counts or not (self._is_wrapper(key) or any(m.hint.search(key) for m in self.search.named_in(key))):
            return []
        declared, split = self.search.split, split_in(key, self.search.split)
        # Above several splits, a bare n may be that of all the data.
        several = split and len({split_in(other, declared) for other in islice(self.fields, 50)} - {None}) > 1
        if several or split not in (None, "eval", self.split, split_name(declared or "test")):
            return [count for count in counts if count.split]
        return counts

    def _is_wrapper(self, key: str) -> bool:
        plain = NEUTRAL | (WHOLE - {"samples"}) | {*SPLITS, *words(self.search.split or "")}
        return key.isdigit() or set(words(key)) <= plain


def _is_dimension(text: str, wanted: Wanted, loosely: bool = False) -> bool:
    """Whether this is the name of one of the metric's dimensions. Loosely, `models` and `per_model` are too."""
    if not wanted.by:
        return False
    name = re.sub(r"^(?:by|per)_|s$", "", dimension(text)) if loosely else dimension(text)
    return any(name == dimension(declared) for declared in wanted.by)


def _is_text(cell: Any) -> bool:
    return all(isinstance(item, str) for item in (cell if isinstance(cell, list) else [cell]))
