"""Open the results files that a command wrote: JSON, tables, suites' logs, or plain text."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.data.tables import find_delimiter, may_part_thousands, read_table, with_decimal_point
from harness.declaration.data import Table
from harness.declaration.metric_names import KNOWN_METRICS
from harness.errors import ReadError
from harness.observers import suites
from harness.observers.printed.records import JSON
from harness.observers.printed.trees import with_n_row
from harness.observers.printed.values import value_of
from harness.text import some

LIMIT = 32 << 20  # bytes in all the files together; of an Inspect `.eval` log only the header is read
MOST_FILES = 1000
_USUAL_COLUMNS = ("n", "support", "split", "metric", "value", *KNOWN_METRICS)  # tell a header from a title
_NEXT = re.compile(r"\S")


def open_results(files: Mapping[str, Path]) -> list["Document"]:
    if len(files) > MOST_FILES:
        raise ReadError(
            f"`results` matches more than the limit of {MOST_FILES:,} files", help="write the metrics to fewer files"
        )
    if sum(path.stat().st_size for name, path in files.items() if not name.endswith(".eval")) > LIMIT:
        raise ReadError(
            f"{some(files, 3)}: more than the limit of {LIMIT >> 20} MiB for results",
            help="write the metrics to a file of their own, apart from the rows",
        )
    return [Document(name, files[name]) for name in sorted(files)]


class Document:
    """One results file, as dicts and lists of text."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.tabular = name, name.lower().endswith((".csv", ".tsv"))
        self.tree: Any = None
        self.entries: list[suites.Entry] | None = None  # for the tools that keep n in a place of their own
        self.text = ""  # for a file that is plain text
        if self.tabular:
            self.tree = _rows(name, path)
        elif not name.endswith(".eval"):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            if name.lower().endswith((".json", ".jsonl", ".ndjson")) or text.lstrip().startswith(('{"', "{\n")):
                self.tree = _json(name, text)
            else:
                self.text = text
        if name.endswith(".eval") or suites.is_inspect(self.tree):
            self.entries = suites.inspect_entries(name, path)
        elif suites.is_lm_eval(self.tree):
            self.entries = suites.lm_eval_entries(self.tree)

    def paths(self) -> list[str]:
        """Some of the dotted paths that lead to a value."""
        if self.entries is not None:
            return [entry.key for entry in self.entries]
        paths: list[str] = []
        level = [("", self.tree[0] if isinstance(self.tree, list) and self.tree else self.tree)]
        while level and len(paths) < 200:
            inner = [(f"{above}{k}", v) for above, node in level if isinstance(node, dict) for k, v in node.items()]
            paths += [path for path, value in inner if isinstance(value, str)]
            level = [(f"{path}.", value) for path, value in inner]
        return paths[:200]


def _json(name: str, text: str) -> Any:
    """One JSON value, or a list of them for JSON Lines."""
    values, at = [], 0
    try:
        while start := _NEXT.search(text, at):
            value, at = JSON.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise ReadError(
            f"{name} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}",
            help="write it in UTF-8 with json.dump, and close the file",
        ) from None
    except RecursionError:
        raise ReadError(f"{name} is nested too deeply to be a results file") from None
    if not values:
        raise ReadError(f"{name} is empty", help="write the metrics to it, and close the file")
    return values[0] if len(values) == 1 else values


def _rows(name: str, path: Path) -> list[dict[str, str]]:
    frame = read_table(Table(file=name), lambda _: path, _USUAL_COLUMNS)
    columns, rows = list(frame.columns), frame.to_numpy().tolist()
    if find_delimiter(name, path, _USUAL_COLUMNS) == ";":
        rows = _with_decimal_points(name, rows)
    if len(columns) == 2 and value_of(columns[1]):  # a name and a value on each line, or a pandas Series
        columns, rows = ["metric", "value"], [columns, *rows]
    return with_n_row([dict(zip(columns, row, strict=True)) for row in rows])


def _with_decimal_points(name: str, rows: list[list[str]]) -> list[list[str]]:
    """Semicolons part the cells where the comma is the decimal mark. A point may then part the thousands."""
    pointed = [[with_decimal_point(cell) for cell in row] for row in rows]
    has_decimal_commas = pointed != rows
    for cell in (cell for row in rows for cell in row):
        if may_part_thousands(cell.replace(".", ",") if has_decimal_commas else cell):
            message = f"{name}: the mark in {cell} may part decimals or thousands"
            raise ReadError(message, help="write a decimal point, and no mark between thousands")
    return pointed
