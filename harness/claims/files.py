"""Read the results files that a command wrote: JSON, tables, suites' logs, or plain text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from harness.claims.claim import Claim
from harness.claims.counts import with_n_row
from harness.claims.labels import MetricIndex, split_in
from harness.claims.objects import JsonTree
from harness.claims.suites import suite_claims
from harness.claims.text import Block, PrintedText
from harness.claims.values import count_of, value_of
from harness.data.tables import may_part_thousands, with_decimal_point
from harness.declaration.data import Table
from harness.declaration.metric_names import KNOWN_METRICS
from harness.errors import ReadError
from harness.text import read_text, some

LIMIT = 32 << 20  # bytes in all the files together; of an Inspect `.eval` log only the header is read
MOST_FILES = 1000
_USUAL_COLUMNS = ("n", "support", "split", "metric", "value", *KNOWN_METRICS)  # tell a header from a title
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)  # keeps the digits as written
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
    """One results file."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self._tabular = name, name.lower().endswith((".csv", ".tsv"))
        self.tree: Any = None  # dicts and lists of text
        self.text: PrintedText | None = None  # for a file that is plain text
        if self._tabular:
            self.tree = _rows(name, path)
        elif not name.endswith(".eval"):
            text = read_text(path, name)
            if name.lower().endswith((".json", ".jsonl", ".ndjson")) or text.lstrip().startswith(('{"', "{\n")):
                self.tree = _json(name, text)
            else:
                self.text = PrintedText(text, name)
        self.suite = suite_claims(name, path, self.tree)  # for the tools that keep n in a place of their own
        self._walker = cache(lambda split: JsonTree(self.tree, split, rows=self._tabular))
        self._counts = cache(self._counts_by_path)

    def blocks(self, hint: re.Pattern[str], split: str | None) -> Iterator[Block]:
        """As `PrintedText.blocks`. A file that is not plain text is one block."""
        blocks = self.text.blocks(hint, split) if self.text else [Block(0, "", partial(self._walk, split))]
        return (replace(block, read=partial(self._read, block, split)) for block in blocks)

    def claims_at(self, key: str, split: str | None) -> list[Claim]:
        """Return the claims that the option `key` leads to."""
        found = [claim for claim in self.suite or [] if f".{claim.place.key}".endswith(f".{key}")]
        found = found or list(filter(None, (record.claim(field) for record, field in self._walker(split).follow(key))))
        return [self._placed(claim, split) for claim in found]

    def count_for(self, n_key: str, claim: Claim) -> int | None:
        """Return the n that `n_key` leads to. Of several, it is the one that shares most of its path with the claim."""
        under = self._counts(n_key)
        nearby = next(under[above] for above in _paths_above(claim.place.key) if above in under)
        return nearby[0] if len(nearby) == 1 else None

    def paths(self) -> list[str]:
        """Return some of the dotted paths that lead to a value, or in plain text the metrics that it names."""
        if self.text:
            blocks = islice(self.text.blocks(re.compile(r"\d"), None), 200)
            return list(dict.fromkeys(name for block in blocks for each in block.read(None) for name in each.metrics))
        claims = islice(self._walker(None).claims(None) if self.suite is None else self.suite, 200)
        return list(dict.fromkeys(re.sub(r"^\d+\.", "", claim.place.key) for claim in claims))

    def _walk(self, split: str | None, search: MetricIndex | None) -> list[Claim]:
        return list(self._walker(split).claims(search)) if self.suite is None else self.suite

    def _read(self, block: Block, split: str | None, search: MetricIndex | None) -> list[Claim]:
        return [self._placed(claim, split) for claim in block.read(search)]

    def _placed(self, claim: Claim, declared_split: str | None) -> Claim:
        """Return the claim with this file in its place, and with the split that the file's name says."""
        place = replace(claim.place, file=self.name)
        if self._tabular:
            number = int(place.key.partition(".")[0])
            cells = (f"{column}={cell}" for column, cell in islice(self.tree[number].items(), 50))
            place = replace(place, quote=f"row {number + 1}: {', '.join(cells)}")
        split = split_in(Path(self.name).stem, declared_split)
        if claim.split or claim.evaluated or split in (None, "train"):  # a training run reports on any split
            return replace(claim, place=place)
        return replace(claim, place=place, evaluated=split == "eval", split=None if split == "eval" else split)

    def _counts_by_path(self, n_key: str) -> Mapping[str, Sequence[int | None]]:
        under = defaultdict(list)
        for record, field in self._walker(None).follow(n_key):
            for above in _paths_above(".".join((*record.path, field))):
                under[above].append(count_of(record.fields[field]))
        if not under:
            help = f"write the number of rows scored there; it has: {some(self.paths(), 20)}"
            raise ReadError(f"{self.name} has no `{n_key}`, which `n_key` names", help=help)
        return under


def _paths_above(dotted: str) -> list[str]:
    """`a.b`, `a` and the empty path, for `a.b.c`."""
    parts = dotted.split(".")
    return [".".join(parts[:depth]) for depth in reversed(range(len(parts)))]


def _json(name: str, text: str) -> Any:
    """Return one JSON value, or a list of them for JSON Lines."""
    values, at = [], 0
    try:
        while start := _NEXT.search(text, at):
            value, at = _JSON.raw_decode(text, start.start())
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
    from harness.data.tables.reading import find_delimiter, read_table  # only now, since it loads pandas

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
