"""Walk parsed JSON, or the rows of a table, record by record."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from harness.observers.printed.counts import names_n
from harness.observers.printed.mention import Found
from harness.observers.printed.records import Record
from harness.observers.printed.search import Search

Place = tuple[Any, Record | None, tuple[str, ...]]  # a node, the record that holds it, and the path from that record


class Tree:
    """Nested dicts and lists, whose leaves are text."""

    def __init__(self, root: Any, search: Search, split: str | None = None, rows: bool = False) -> None:
        self._root, self._search, self._split, self._rows = root, search, split, rows
        self._followed: dict[int, Record] = {}

    def mentions(self) -> Iterator[Found]:
        """Every mention, in the order written. Its `lead` is its dotted path."""
        stack: list[Place] = [(self._root, None, ())]
        while stack:
            node, parent, path = stack.pop()
            inner: list[Place] = []
            if isinstance(node, list):
                inner = [(item, parent, (*path, str(at))) for at, item in enumerate(node)]
            elif isinstance(node, dict):
                record = Record(node, self._search, parent, path, self._split)
                yield from record.mentions()
                inner = [(item, record, (key,)) for key, item in node.items()]
            stack += [place for place in reversed(inner) if isinstance(place[0], dict | list)]

    def follow(self, dotted: str) -> Iterator[tuple[Record, str]]:
        """The records and fields that a dotted path leads to.

        A key may hold dots, `*` stands for every key, and a list without an index for every item.
        """
        stack: list[tuple[Place, str]] = [((self._root, None, ()), dotted)]
        while stack:
            (node, parent, path), rest = stack.pop()
            head, dot, below = rest.partition(".")
            if isinstance(node, list):
                items = [(at, below if head == "*" else rest) for at in reversed(range(len(node)))]
                if re.fullmatch(r"-?[0-9]{1,9}", head) and -len(node) <= int(head) < len(node):
                    items = [(int(head) % len(node), below)]
                    if not dot:
                        yield Record({head: node[int(head)]}, self._search, parent, path), head
                stack += [((node[at], parent, (*path, str(at))), further) for at, further in items]
            elif isinstance(node, dict):
                if id(node) not in self._followed:
                    self._followed[id(node)] = Record(node, self._search, parent, path, row=self._rows)
                record = self._followed[id(node)]
                if rest in node:
                    yield record, rest
                steps = [(rest[: cut.start()], rest[cut.end() :]) for cut in re.finditer(r"\.", rest)]
                steps += [(key, below) for key in reversed(node)] if head == "*" else []
                stack += [((node[key], record, (key,)), further) for key, further in steps if key in node]


def row_mentions(cells: Mapping[str, str], search: Search, split: str | None = None) -> list[Found]:
    return list(Record(cells, search, split=split, row=True).mentions())


def with_n_row(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """In a table with a row for each metric, a row for n serves the others in its column."""
    counts = [list(row.items()) for row in rows if row and names_n(next(iter(row.values()))[:80]) is not None]
    if len(counts) != 1 or any(names_n(column) is not None for column in rows[0]):
        return rows
    cells = counts[0][1:]
    return [row | {"n" if len(cells) == 1 else f"n {column}": cell for column, cell in cells} for row in rows]
