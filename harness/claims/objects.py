"""Read the claims in JSON, in a printed Python dict, or in a table's row. A value's n is a field of the same record."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any

from harness.claims.claim import Claim, Place
from harness.claims.counts import Count, names_n, usable
from harness.claims.labels import NEUTRAL, Label, MetricIndex, counts_tokens, split_in, split_name, vocabulary
from harness.claims.names import COUNTERS, Caption, dimension
from harness.claims.values import Written, count_of, no_number, value_of
from harness.declaration.metric_names import SPLITS, metrics_named, words

SPLIT_FIELDS = vocabulary("split subset partition")
WHOLE = vocabulary("macro micro weighted samples avg average mean all overall total")  # of all classes together
_CONTEXT_FIELDS = vocabulary("phase mode stage set dataset data average averaging")
_METRIC_FIELDS = vocabulary("metric name key measure statistic")
_CLASS_FIELDS = vocabulary("class label category")
_NO_VALUES = vocabulary("epoch model split set data dataset metric")
_NUMBER_TYPES = r"(?i)(?:float|int|str_|tensor|array|decimal)\d*$"  # as in `np.float64(0.75)`
_LONGEST_TEXT = 80
_MOST_CAPTIONS = 12

_Node = tuple[Any, "DataRecord | None", tuple[str, ...]]  # a node, its record, and the path from there


class DataRecord:
    """An object, or a table's row. In a row every text cell says what it is about; in an object only some do."""

    def __init__(
        self,
        fields: Mapping[str, Any],
        declared_split: str | None,
        parent: "DataRecord | None" = None,
        path: tuple[str, ...] = (),
        split: str | None = None,
        row: bool = False,
    ) -> None:
        """`path` leads from the parent to this record: a key, and the positions in any lists below it."""
        self.fields, self._declared, self._parent, self._row = fields, declared_split, parent, row
        self.path: tuple[str, ...] = (*parent.path, *path) if parent else path
        self._steps = path
        self._split: str | None = "train" if path == ("learn",) else parent._split if parent else split  # CatBoost
        self._context: list[str] = []  # what qualifies its metrics, such as `class cat` or `macro avg`
        self._naming: list[str] = []  # what may be the metric's name, as in {"metric": "accuracy", "value": 0.8}
        self._captions: list[Caption] = []  # what may say whose values it holds
        self._class = ""
        if parent:
            self._inherit(parent, path[0])
        for place, (field, cell) in enumerate(fields.items()):
            if isinstance(cell, str) and len(cell) <= _LONGEST_TEXT:
                self._note(field.strip().lower(), cell, first=place == 0)

    def claims(self, search: MetricIndex | None) -> Iterator[Claim]:
        about = " ".join([*self._context, *self._naming])
        every_field = search is None or search.named_in(about)
        for field, cell in self.fields.items():
            if not isinstance(cell, dict) and (every_field or (search and search.named_in(field))):
                yield from filter(None, [self.claim(field)])

    def claim(self, field: str) -> Claim | None:
        """Return the value in this field. Text in its place is a spoiled claim, so that no row goes missing."""
        cell, labels = self.fields[field], self._labels(field)
        label = next((label for label in labels if label.metrics), labels[0])
        value = value_of(cell, label.proportion)
        if value is None and all(isinstance(item, str) for item in (cell if isinstance(cell, list) else [cell])):
            value, labels = no_number(cell), labels[:1]
        if value is None:
            return None
        named = label.split(self._declared) or split_in(" ".join(self._cell_texts), self._declared)
        split = named if named not in (None, "eval") else self._split or named
        dotted = ".".join((*self.path, field))
        offset = getattr(cell[0] if isinstance(cell, list) and cell else cell, "offset", 0)
        return Claim.of(
            value.as_percent() if label.has_percent_sign else value,
            Place(offset=offset, quote=f"{dotted} = {value.text}", key=dotted),
            self._n_for(field, split),
            split,
            labels=tuple(sorted(labels, key=lambda each: each != label)),
            subject=partial(self._subject, field),
            nested_under=self._nested_under,
        )

    def _inherit(self, parent: "DataRecord", key: str) -> None:
        self._context, self._naming = parent._context[-_MOST_CAPTIONS:], parent._naming[-_MOST_CAPTIONS:]
        self._captions, self._class = parent._captions[-_MOST_CAPTIONS:], parent._class
        if "macro avg" in parent.fields and not set(words(key)) <= WHOLE:  # one class of a classification report
            self._class = key
            self._context.append(f"class {key}")
        else:
            self._context.append(key[:300])
            self._captions.append(Caption(key[:300], nested=True))

    def _note(self, field: str, cell: str, first: bool) -> None:
        if field in _CLASS_FIELDS:
            whole = words(cell) and set(words(cell)) <= WHOLE
            self._context.append(cell if whole else f"class {cell}")
        elif value_of(cell) or not cell.strip():  # a first column may call its rows `3-NN` or `2020`
            counts_rows = re.match(rf"$|index|unnamed|(?:{COUNTERS})$", field) or names_n(field) is not None
            if first and cell.strip() and self._row and not counts_rows and not metrics_named(field):
                self._captions.append(Caption(cell, field))
        elif field in SPLIT_FIELDS:
            self._split = split_in(cell, self._declared) or split_name(cell) or self._split
        elif (self._row or field in _METRIC_FIELDS) and len(self._naming) < 2 * _MOST_CAPTIONS:
            self._naming.append(cell)
            self._captions.append(Caption(cell, field or "index"))
        elif field in _CONTEXT_FIELDS:
            self._context.append(cell)

    def _labels(self, field: str) -> list[Label]:
        """The metric may be named by the field, by a cell beside it, or by a key above it."""
        context = " ".join([*self._context, *self._cell_texts])
        labels = [Label(context, field, head=field)]
        if self._may_be_value(field):
            for name in self._naming:
                others = " ".join([*self._context, *(text for text in self._cell_texts if text != name)])
                labels.append(Label(others, f"{name} {field}", head=name))
            labels += [Label(context, field, head=" ".join(self._context))] if self._context else []
        return labels

    def _may_be_value(self, field: str) -> bool:
        is_count = field.startswith("n ") or names_n(field[:80], self._declared) is not None
        return not is_count and field.lower() not in _NO_VALUES

    @property
    def _cell_texts(self) -> list[str]:
        """The text cells of a row qualify its metrics. An object's `name` does not."""
        return self._naming if self._row else []

    def _subject(self, field: str) -> tuple[Sequence[Caption], Mapping[str, Caption]]:
        """The field may itself be a name, as in {"accuracy": {"svm": 0.8}}."""
        is_name = not self._cells.keys() & {"value", "score"} and self._may_be_value(field)
        return [*self._captions, *[Caption(field, nested=True)] * is_name], self._named

    @cached_property
    def _named(self) -> dict[str, Caption]:
        """The fields that could be dimensions, here and in the records around this one."""
        named = dict(self._parent._named) if self._parent else {}
        named |= {"class": Caption(self._class)} if self._class else {}
        for name, cell in self._cells.items():
            if name == "class" and cell in self._context:  # all classes together, as `macro avg` is
                continue
            if isinstance(cell, bool) or (isinstance(cell, str) and cell.strip()):
                named[name] = Caption(json.dumps(cell) if isinstance(cell, bool) else cell.strip())
        return named

    @cached_property
    def _cells(self) -> dict[str, Any]:
        return {dimension(field): cell for field, cell in self.fields.items()}

    @cached_property
    def _nested_under(self) -> tuple[str, ...]:
        return tuple(key for key in self.path if not self._is_wrapper(key))

    def _n_for(self, field: str, split: str | None) -> int | None:
        name = "_".join(words(field))
        for own in f"{name}_n", f"{name}_count", f"{name}_support", f"n_{name}":  # as in `accuracy_n`
            if own in self._cells:
                return count_of(self._cells[own])
        near = usable(self._counts, split, self._declared) or usable(self._outer_counts, split, self._declared)
        if split_in(field, self._declared) == "eval":  # a Trainer's `predict_samples` are not its `eval_accuracy`'s
            near = [count for count in near if count.split != "test"]
        counts = {count.n for count in near if count.split == split} or {count.n for count in near}
        return counts.pop() if len(counts) == 1 else None

    @cached_property
    def _counts(self) -> list[Count]:
        counts = []
        report = self.fields.get("macro avg")  # classification_report(output_dict=True) has no n beside its accuracy
        support = count_of(report.get("support")) if isinstance(report, dict) else None
        if support:
            counts.append(Count(support, True))
        for field, cell in self.fields.items():
            sure = names_n(field[:80], self._declared)
            n = None if sure is None else count_of(cell)
            if sure is not None and n is not None and not counts_tokens("".join(self.path[-1:])):
                counts.append(Count(n, sure, split_in(field, self._declared)))
        return counts

    @cached_property
    def _outer_counts(self) -> list[Count]:
        """An n reaches into `metrics`, `test` or `accuracy`, but not into a part such as one class or one model."""
        parent, declared = self._parent, self._declared
        if parent is None or len(self._steps) != 1:
            return []
        if not (self._is_wrapper(self._steps[0]) or metrics_named(self._steps[0])):
            return []
        counts = parent._counts or parent._outer_counts
        split = split_in(self._steps[0], declared) if counts else None
        # Above several splits, a bare n may be that of all the data.
        several = split and len({split_in(other, declared) for other in islice(parent.fields, 50)} - {None}) > 1
        if several or split not in (None, "eval", parent._split, split_name(declared or "test")):
            return [count for count in counts if count.split]
        return counts

    def _is_wrapper(self, key: str) -> bool:
        plain = NEUTRAL | (WHOLE - {"samples"}) | {*SPLITS, *words(self._declared or "")}
        return key.isdigit() or set(words(key)) <= plain


class JsonTree:
    """Nested dicts and lists whose leaves are text, or the rows of a table."""

    def __init__(self, root: Any, declared_split: str | None, split: str | None = None, rows: bool = False) -> None:
        self._root, self._declared, self._split, self._rows = root, declared_split, split, rows
        self._followed: dict[int, DataRecord] = {}

    def claims(self, search: MetricIndex | None) -> Iterator[Claim]:
        """Yield the claims of each record, in the order written."""
        stack: list[_Node] = [(self._root, None, ())]
        while stack:
            node, parent, path = stack.pop()
            inner: list[_Node] = []
            if isinstance(node, list):
                inner = [(item, parent, (*path, str(at))) for at, item in enumerate(node)]
                yield from _elements(inner) if search is None and len(node) > 1 else ()
            elif isinstance(node, dict):
                record = DataRecord(node, self._declared, parent, path, self._split, self._rows)
                yield from record.claims(search)
                inner = [(item, record, (key,)) for key, item in node.items()]
            stack += [place for place in reversed(inner) if isinstance(place[0], dict | list)]

    def follow(self, dotted: str) -> Iterator[tuple[DataRecord, str]]:
        """Yield the records and fields that a dotted path leads to.

        A key may hold dots, `*` stands for every key, and a list without an index for every item.
        """
        stack: list[tuple[_Node, str]] = [((self._root, None, ()), dotted)]
        while stack:
            (node, parent, path), rest = stack.pop()
            head, dot, below = rest.partition(".")
            if isinstance(node, list):
                items = [(at, below if head == "*" else rest) for at in reversed(range(len(node)))]
                if re.fullmatch(r"-?[0-9]{1,9}", head) and -len(node) <= int(head) < len(node):
                    items = [(int(head) % len(node), below)]
                    if not dot:
                        yield DataRecord({head: node[int(head)]}, self._declared, parent, path), head
                stack += [((node[at], parent, (*path, str(at))), further) for at, further in items]
            elif isinstance(node, dict):
                if id(node) not in self._followed:
                    self._followed[id(node)] = DataRecord(node, self._declared, parent, path, self._split, self._rows)
                record = self._followed[id(node)]
                if rest in node:
                    yield record, rest
                steps = [(rest[: cut.start()], rest[cut.end() :]) for cut in re.finditer(r"\.", rest)]
                steps += [(key, below) for key in reversed(node)] if head == "*" else []
                stack += [((node[key], record, (key,)), further) for key, further in steps if key in node]


def _elements(items: list[_Node]) -> Iterator[Claim]:
    for cell, parent, path in items:
        value = value_of(cell) if isinstance(cell, str) else None
        if value:
            dotted = ".".join(parent.path + path if parent else path)
            place = Place(offset=getattr(cell, "offset", 0), quote=f"{dotted} = {value.text}", key=dotted)
            yield Claim.of(value, place, in_array=True)


def parse_printed(source: str, offset: int) -> Any:
    """Return a printed JSON object or Python dict, as dicts, lists and text that knows its offset, or else None."""
    import ast

    flat = source.replace("\n", " ").encode()
    reached = [0, offset]  # the parser counts bytes, and the output characters

    def written(node: ast.expr) -> str:
        return flat[node.col_offset : node.end_col_offset].decode()

    def plain(node: ast.expr) -> Any:
        match node:
            case ast.Dict(keys, values):
                return {str(plain(key)): plain(value) for key, value in zip(keys, values, strict=True) if key}
            case ast.List(items) | ast.Tuple(items):
                return [plain(item) for item in items]
            case ast.Call(function, [argument, *_]) if re.search(_NUMBER_TYPES, written(function)):
                return plain(argument)
            case ast.Constant(None) | ast.Name("null"):
                return None
        reached[:] = node.col_offset, reached[1] + len(flat[reached[0] : node.col_offset].decode())
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return Written.at(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), reached[1] + 1)
        return Written.at(written(node), reached[1])

    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return plain(ast.parse(flat, mode="eval").body)
    return None
