"""Read all the declared metrics from the results files that a command wrote, in one walk of each."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.declaration.metric import MetricOptions
from harness.errors import ReadError
from harness.observers.printed.choice import QUOTED
from harness.observers.printed.labels import Wanted, split_in
from harness.observers.printed.mention import Found, Mention
from harness.observers.printed.names import as_name
from harness.observers.printed.output import Output, counts_wanted
from harness.observers.printed.search import Search
from harness.observers.printed.tabulate import Results, tabulate
from harness.observers.printed.trees import Tree, row_mentions
from harness.observers.printed.values import count_of
from harness.observers.results_file import LIMIT, Document, open_results
from harness.records.key import Key
from harness.records.observation import Observation, Unread
from harness.text import nearest, one_line, some

__all__ = ["LIMIT", "mentions_in", "open_results", "read_files", "read_results"]


def read_files(files: Mapping[str, Path], metrics: Mapping[str, MetricOptions], split: str | None) -> Results:
    try:
        documents = open_results(files)
    except ReadError as error:
        return {Key(name): _unreadable(name, error) for name in metrics}
    wanted = {name: Wanted.of(name, split, options.by) for name, options in metrics.items()}
    # In plain text `n_key` is a printed name, and elsewhere it is a path.
    counts = counts_wanted(metrics, split) if any(document.text for document in documents) else {}
    search = Search([*wanted.values(), *dict.fromkeys(counts.values())], split)
    readers = [_Reader(document, search, alone=len(documents) == 1) for document in documents]
    source = _Files(documents)
    results: Results = {}
    for name, options in metrics.items():
        try:
            mentions = [mention for reader in readers for mention in reader.mentions(wanted[name], options)]
        except ReadError as error:
            results[Key(name)] = _unreadable(name, error)
            continue
        count = counts.get(name)
        printed = (count, [m for reader in readers for m in reader.mentions(count, MetricOptions())]) if count else None
        results |= tabulate(wanted[name], options, mentions, source, printed)
    return results


def read_results(
    files: Mapping[str, Path], name: str, options: MetricOptions, split: str | None
) -> Observation | Unread:
    """The result of one metric that has no `by`."""
    (result,) = read_files(files, {name: options}, split).values()
    return result


def mentions_in(files: Mapping[str, Path], wanted: Wanted) -> list[Mention]:
    """Every mention of one metric, before any is chosen."""
    search = Search([wanted], wanted.declared_split)
    readers = [_Reader(document, search, alone=len(files) == 1) for document in open_results(files)]
    return [mention for reader in readers for mention in reader.mentions(wanted, MetricOptions())]


def _unreadable(name: str, error: ReadError) -> Unread:
    return Unread(f"{name} could not be read: {error.message}", error.help)


class _Reader:
    """The mentions in one file."""

    def __init__(self, document: Document, search: Search, alone: bool) -> None:
        self._document, self._search = document, search
        self._tree = Tree(document.tree, search, rows=document.tabular)
        self._counts: dict[str, dict[str, list[int | None]]] = {}  # for each `n_key`, its values under each path
        path = Path(document.name)
        split = split_in(path.stem, search.split)
        self._split = None if split == "train" else split  # a training run reports on any
        # Among several files, `out/svm.json` and `svm/metrics.json` say whose results they hold.
        self._names = () if alone else tuple(filter(None, (as_name(p, search) for p in path.with_suffix("").parts)))

    def mentions(self, wanted: Wanted, options: MetricOptions) -> list[Mention]:
        found = list(self._at(options.key, wanted)) if options.key else self._by_name[wanted]
        if options.n_key and not self._document.text:
            found = [replace(mention, n=self._count(options.n_key, mention)) for mention in found]
        return [
            replace(m, file=self._document.name, split=m.split or self._split, names=m.names or self._names)
            for m in found
        ]

    @cached_property
    def _by_name(self) -> dict[Wanted, list[Mention]]:
        found = defaultdict(list)
        for wanted, mention in self._walk():
            found[wanted].append(mention)
        return found

    def _walk(self) -> Iterator[Found]:
        document, search = self._document, self._search
        if document.entries is not None:
            for entry in document.entries:
                for wanted in search.named_in(f"{entry.context} {entry.metric}"):
                    # A task's name may hold any word, so it counts only where the declared name needs it.
                    if label := wanted.label("", entry.metric) or wanted.label(entry.context, entry.metric):
                        yield wanted, replace(entry.mention(), fits=label.fits)
        elif document.tabular:
            for number, row in enumerate(document.tree):
                quote = f"row {number + 1}: " + ", ".join(f"{column}={cell}" for column, cell in row.items())
                for wanted, mention in row_mentions(row, search):
                    yield wanted, replace(mention, quote=quote, lead=f"{number}.{mention.lead}")
        elif document.text:
            for wanted, mentions in Output(document.text).mentions(search).items():
                yield from ((wanted, replace(mention, lead="")) for mention in mentions)
        else:
            yield from self._tree.mentions()

    def _at(self, key: str, wanted: Wanted) -> Iterator[Mention]:
        """The values that `key` leads to. It has settled their name and their split."""
        found = [entry.mention() for entry in self._document.entries or [] if f".{entry.key}".endswith(f".{key}")]
        for record, field in () if found else self._tree.follow(key):
            found += filter(None, [record.mention(field, wanted)])
        for mention in found:
            yield replace(mention, split=mention.split if "split" in wanted.by else wanted.split, aside=False)

    def _count(self, n_key: str, mention: Mention) -> int | None:
        """The n that `n_key` leads to. Of several, it is the one that shares most of its path with the value."""
        if n_key not in self._counts:
            self._counts[n_key] = defaultdict(list)
            for record, field in self._tree.follow(n_key):
                for above in _paths_above(".".join((*record.path, field))):
                    self._counts[n_key][above].append(count_of(record.fields[field]))
        under = self._counts[n_key]
        if not under:
            message = f"{self._document.name} has no `{n_key}`, which `n_key` names"
            raise ReadError(
                message, help=f"write the number of rows scored there; it has: {some(self._document.paths(), 20)}"
            )
        nearby = next(under[above] for above in _paths_above(mention.lead) if above in under)
        return nearby[0] if len(nearby) == 1 else None


def _paths_above(dotted: str) -> list[str]:
    """`a.b`, `a` and the empty path, for `a.b.c`."""
    parts = dotted.split(".")
    return [".".join(parts[:depth]) for depth in reversed(range(len(parts)))]


class _Files:
    """How a place in the results files is named, and what is said when none has the metric."""

    def __init__(self, documents: list[Document]) -> None:
        self._documents = documents

    def where(self, mention: Mention) -> str:
        return f"{mention.file}: {one_line(mention.quote, 200)}"

    def remedy(self, mention: Mention) -> str:
        return f"declare `key: {json.dumps(mention.lead, ensure_ascii=False)}`" if mention.lead else ""

    def missing(self, wanted: Wanted, options: MetricOptions, relatives: Sequence[Mention]) -> Unread:
        name, files = wanted.name, some((document.name for document in self._documents), 3)
        notes = [self.where(mention) for mention in relatives[-QUOTED:]] or [
            f"it has: {some(self._keys, 20) or 'no keys'}"
        ]
        if options.key:
            message = f"{files} has no number at `{options.key}`, the `key` of {name}"
            return Unread(message, "write it there", notes=notes, declare=nearest(options.key, self._keys))
        declare = self.remedy(relatives[-1]) if relatives else "if it is there under another name, declare its `key`"
        return Unread(f"no value for {name} was found in {files}", f"write `{name}` and `n` there", "", notes, declare)

    @cached_property
    def _keys(self) -> list[str]:
        return list(dict.fromkeys(key for document in self._documents for key in document.paths()))
