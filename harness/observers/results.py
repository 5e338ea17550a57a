"""Read a metric from the results files that a command wrote."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.declaration.data import Table
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import KNOWN_METRICS
from harness.errors import ReadError
from harness.observers import suites
from harness.observers.printed.choice import QUOTED, choose
from harness.observers.printed.labels import Wanted
from harness.observers.printed.mention import Mention
from harness.observers.printed.output import Output
from harness.observers.printed.records import JSON, follow, row_mentions, tree_mentions, with_n_row
from harness.observers.printed.values import count_of, value_of
from harness.records.observation import Observation, Unread
from harness.text import nearest, one_line, some

LIMIT = 32 << 20  # bytes in all the files together; of an Inspect `.eval` log only the header is read
MOST_FILES = 1000
_USUAL_COLUMNS = ("n", "support", "split", "metric", "value", *KNOWN_METRICS)  # tell a header from a title
_NEXT = re.compile(r"\S")


def read_results(
    files: Mapping[str, Path], name: str, options: MetricOptions, split: str | None
) -> Observation | Unread:
    wanted = Wanted.of(name, split)
    try:
        documents = open_results(files)
        mentions = [m for document in documents for m in document.mentions(wanted, options)]
    except ReadError as error:
        return Unread(f"{name} could not be read: {error.message}", error.help)
    if options.key:  # the key has said which one is meant
        mentions = [replace(mention, split=wanted.split, fits=True, aside=False) for mention in mentions]
    return choose(mentions, wanted, options.take == "last", _Files()) or _missing(documents, mentions, name, options)


def open_results(files: Mapping[str, Path]) -> list["Document"]:
    if len(files) > MOST_FILES:
        raise ReadError(f"`results` matches more than the limit of {MOST_FILES:,} files", help="narrow it")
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

    def mentions(self, wanted: Wanted, options: MetricOptions) -> list[Mention]:
        found = list(self._keyed(wanted, options.key) if options.key else self._named(wanted))
        if options.n_key:
            found = [replace(mention, n=self._count(options.n_key, mention)) for mention in found]
        if (split := wanted.split_in(Path(self.name).stem)) not in (None, "train"):  # a training run reports on any
            found = [replace(mention, split=mention.split or split) for mention in found]
        return [replace(mention, file=self.name) for mention in found]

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

    def _named(self, wanted: Wanted) -> Iterator[Mention]:
        if self.entries is not None:
            for entry in self.entries:
                # A task's name may hold any word, so it counts only where the declared name needs it.
                if label := wanted.label("", entry.metric) or wanted.label(entry.context, entry.metric):
                    yield replace(entry.mention(), fits=label.fits)
        elif self.tabular:
            for number, row in enumerate(self.tree):
                cells = ", ".join(f"{column}={cell}" for column, cell in row.items())
                for mention in row_mentions(row, wanted):
                    yield replace(mention, quote=f"row {number + 1}: {cells}", lead=f"{number}.{mention.lead}")
        elif self.text:
            yield from (replace(mention, lead="") for mention in Output(self.text).mentions(wanted))
        else:
            yield from tree_mentions(self.tree, wanted)

    def _keyed(self, wanted: Wanted, key: str) -> Iterator[Mention]:
        entries = [entry for entry in self.entries or [] if f".{entry.key}".endswith(f".{key}")]
        yield from (entry.mention() for entry in entries)
        for record, field in () if entries else follow(self.tree, key, wanted):
            if mention := record.mention(field):
                yield mention

    def _count(self, n_key: str, mention: Mention) -> int | None:
        """In a file of many records, the n of the record that the value is in."""
        found = list(follow(self.tree, n_key, Wanted.of("n", None)))
        if not found:
            raise ReadError(f"{self.name} has no `{n_key}`, which `n_key` names", help=nearest(n_key, self.paths()))
        own = [(record, field) for record, field in found if record.place.path[:1] == (mention.lead.split(".")[0],)]
        record, field = (own or found)[0]
        return count_of(record.fields[field]) if own or len(found) == 1 else None


class _Files:
    def where(self, mention: Mention) -> str:
        return f"{mention.file}: {one_line(mention.quote, 200)}"

    def remedy(self, mention: Mention) -> str:
        return f"declare `key: {json.dumps(mention.lead, ensure_ascii=False)}`" if mention.lead else "write it as JSON"


def _missing(documents: list[Document], relatives: list[Mention], name: str, options: MetricOptions) -> Unread:
    files = some((document.name for document in documents), 3)
    keys = list(dict.fromkeys(key for document in documents for key in document.paths()))
    if options.key:
        return Unread(f"{files} has no number at `{options.key}`, the `key` of {name}", nearest(options.key, keys))
    notes = [_Files().where(mention) for mention in relatives[-QUOTED:]] or [f"it has: {some(keys, 20) or 'no keys'}"]
    other = _Files().remedy(relatives[-1]) if relatives else "declare its `key`"
    return Unread(f"no value for {name} was found in {files}", f"write `{name}` and `n` there, or {other}", notes=notes)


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
    from harness.data.tables import read_table

    frame = read_table(Table(file=name), lambda _: path, _USUAL_COLUMNS)
    columns, rows = list(frame.columns), frame.to_numpy().tolist()
    if b";" in path.read_bytes()[:4096].partition(b"\n")[0]:
        rows = [[_with_decimal_point(name, cell) for cell in row] for row in rows]
    if len(columns) == 2 and value_of(columns[1]):  # a name and a value on each line, or a pandas Series
        columns, rows = ["metric", "value"], [columns, *rows]
    return with_n_row([dict(zip(columns, row, strict=True)) for row in rows])


def _with_decimal_point(name: str, cell: str) -> str:
    """Semicolons part the cells where the comma is the decimal mark."""
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise ReadError(f"{name}: the comma in {cell} may mark decimals or thousands", help="write a decimal point")
    return re.sub(r"^(-?\d+),(\d+(?:[eE][-+]?\d+)? ?%?)$", r"\1.\2", cell)
