"""Which metrics the first run reported, where, and with which options `harness run` reads them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.commands.init.first_run import FirstRun
from harness.commands.init.metric_names import HEADLINE, USUAL, is_source, own_names, printed_labels
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import canonical, words
from harness.errors import ReadError
from harness.observers.observed import Observations, Observed
from harness.observers.printed.choice import OtherSplit
from harness.observers.printed.labels import Wanted
from harness.observers.printed.mention import Mention
from harness.observers.printed.output import Output
from harness.observers.printed.patterns import suggest
from harness.observers.printed.search import Search
from harness.observers.reported import tables_of
from harness.observers.results import mentions_in, open_results
from harness.records.key import Key
from harness.records.observation import Observation, within_rounding
from harness.results.rows import Rows

MOST = 12  # further metrics are only named
_LARGEST_TABLE = 64 << 10  # a larger one holds rows, not results
_MOST_ROWS = 50
_WHOLE = frozenset({"overall", "total", "all", "mean", "average", "avg"})

Options = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    name: str
    options: Options
    results: dict[Key, Observation]

    @property
    def counted(self) -> bool:
        return all(result.n for result in self.results.values())

    @property
    def recorded(self) -> bool:
        return any(result.call is not None for result in self.results.values())


@dataclass(frozen=True)
class Metrics:
    drafted: list[Metric] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # where each other number stands that may be a result
    results: str | None = None  # the file that they are in
    split: str = "test"

    @property
    def recorded(self) -> bool:
        return any(metric.recorded for metric in self.drafted)

    @property
    def n(self) -> int | None:
        return next((result.n for metric in self.drafted for result in metric.results.values() if result.n), None)


def find_metrics(run: FirstRun) -> Metrics:
    """Take them from the one place, the output or a file, that gives most. Those of other places are named."""
    places = [_Place(run, printed_labels(run.outcome.text, run.scripts)), *_results_files(run)]
    found = [place.metrics() for place in places]
    best = max(found, key=_worth)
    values = [result for metric in best.drafted for result in metric.results.values()]
    elsewhere = [
        result.where
        for other in found
        for metric in other.drafted
        for result in metric.results.values()
        if not any(_same_value(result.value, result.digits, drafted) for drafted in values)
    ]
    return replace(best, left_out=list(dict.fromkeys([*best.left_out, *elsewhere])))


def _worth(metrics: Metrics) -> tuple[bool, bool, int, int]:
    usual = [metric for metric in metrics.drafted if canonical(metric.name) in USUAL]
    counted = sum(len(metric.results) for metric in usual or metrics.drafted if metric.counted)
    return metrics.recorded, bool(usual), counted, len(metrics.drafted)


def _results_files(run: FirstRun) -> Iterator["_Place"]:
    names = [name for name in run.written if name.endswith((".json", ".jsonl", ".eval", ".csv", ".tsv", ".txt"))]
    for name in sorted(names, key=lambda name: not re.search("result|metric|score|eval", name))[:20]:
        path = run.written[name]
        if name.endswith((".json", ".eval")) or path.stat().st_size <= _LARGEST_TABLE:
            with suppress(ReadError):
                (document,) = open_results({name: path})
                rows = document.tree if isinstance(document.tree, list) else []
                if len(rows) <= _MOST_ROWS and not re.match("samples_|pred", path.name):
                    keys = [key.rpartition(".")[2].partition(",")[0] for key in document.paths()]
                    yield _Place(run, [*keys, *printed_labels(document.text, run.scripts)], {name: path})


@dataclass(frozen=True)
class _Place:
    """The output, or one file that the command wrote."""

    run: FirstRun
    labels: list[str]  # what stands before its numbers
    files: Mapping[str, Path] = field(default_factory=dict)
    split: str = "test"

    def metrics(self) -> Metrics:
        own = own_names(self.labels)
        latest = self._read({name: {"take": "last"} for name in [*self._recorded, *USUAL, *own]})
        read = {key.metric: result for key, result in latest.items() if isinstance(result, Observation)}
        read = {name: result for name, result in read.items() if not is_source(result.where, self.run.scripts)}
        other_splits = {name: result.split for name, result in read.items() if isinstance(result, OtherSplit)}
        names = dict.fromkeys([*self._recorded, *(name for name in read if name not in other_splits)])
        found = list(filter(None, map(self._metric, names)))
        usual = [metric for metric in found if metric.recorded or metric.name in USUAL]
        if not usual and self.split == "test" and "val" in other_splits.values():
            return replace(self, split="val").metrics()
        chosen = [metric for metric in usual if metric.name in (*self._recorded, *HEADLINE)] or usual
        # Beside a usual metric, another number counts as a result only if it has an n and is no relative of one.
        chosen += [m for m in found if m not in usual and (not usual or (m.counted and not own[m.name]))]
        chosen = _distinct([metric for metric in chosen if metric.counted] or chosen)[:MOST]
        results = _undated(next(iter(self.files))) if self.files else None
        return Metrics(chosen, self._left_out(chosen, found), results, self.split)

    @cached_property
    def _recorded(self) -> list[str]:
        """A score on training rows, or a search's own, is a result only where its metric has no other."""
        return [] if self.files else list(dict.fromkeys(_plain_name(score.name) for score in self.run.scores))

    def _read(self, metrics: Mapping[str, Options]) -> Observations:
        keys = {"metrics": metrics, "split": self.split, "results": next(iter(self.files), None)}
        experiment = Experiment.model_validate(keys | {"record": bool(self.run.recording.scores)})
        return Observed(
            Rows(experiment, replace(self.run.record_for(experiment), outputs=dict(self.files)))
        ).observations

    def _metric(self, name: str) -> Metric | None:
        readable = (
            Metric(name, options, results)
            for options in self._ways_to_read(name)
            for found in [self._read({name: options})]
            if (results := {key: each for key, each in found.items() if isinstance(each, Observation)}) == found
        )
        if name in self._recorded:  # the recording knows how many results there are
            return max(readable, key=lambda metric: sum(bool(r.n) for r in metric.results.values()), default=None)
        return next(readable, None)

    def _ways_to_read(self, name: str) -> Iterator[Options]:
        """The options to try, the plainest first."""
        table = tables_of([name], self.split, self.run.outcome.text, self.files).get(name, {})
        by = [list(key.by) if len(key.by) > 1 else next(iter(key.by)) for key in list(table)[:1]]
        if len({result.value for result in table.values()}) != 1:  # equal values would be read as one result
            yield {}
        mentions = [] if self.files else [mention for mention in self._mentions(name) if mention.fits]
        if name not in self._recorded and (whole := _over_the_whole(mentions, name)):
            yield {"pattern": suggest(whole, self._output.text) or _pattern_with_n(whole)}
        yield from ({"by": dimensions} for dimensions in by)
        if name in self._recorded:
            yield {"by": "model"}
        yield {"take": "last"}

    @cached_property
    def _output(self) -> Output:
        return Output(self.run.outcome.text)

    def _mentions(self, name: str) -> list[Mention]:
        wanted = Wanted.of(name, self.split)
        if self.files:
            return mentions_in(self.files, wanted)
        mentions = self._output.mentions(Search([wanted], self.split))[wanted]
        return [mention for mention in mentions if not is_source(self._where(mention), self.run.scripts)]

    def _where(self, mention: Mention) -> str:
        return f"{mention.file}: {mention.quote}" if self.files else self._output.where(mention)

    def _left_out(self, chosen: list[Metric], found: list[Metric]) -> list[str]:
        """Where each value stands that was found and is not drafted. A log's earlier values are not listed."""
        others = [(r.value, r.digits, r.where) for metric in found for r in metric.results.values()]
        others += [] if self.files else [(score.value, score.digits, score.where) for score in self.run.scores]
        for metric in found:
            mentions = [] if metric.options.get("take") else self._mentions(metric.name)
            others += [(m.value.number, m.value.digits, self._where(m)) for m in mentions]
        drafted = [result for metric in chosen for result in metric.results.values()]
        return [
            where
            for value, digits, where in others
            if not any(where == result.where or _same_value(value, digits, result) for result in drafted)
        ]


def _plain_name(name: str) -> str:
    return name.removeprefix("train_").removeprefix("cv_")


def _same_value(value: float, digits: int, result: Observation) -> bool:
    return within_rounding(abs(value), abs(result.value), max(min(digits, result.digits), 2))


def _distinct(metrics: list[Metric]) -> list[Metric]:
    """Drop a second name for the same results, as `f1` beside `f1_macro`, or `svm_loss` beside `loss[model=svm]`."""
    kept: list[Metric] = []
    taken: set[object] = set()
    for metric in metrics:
        own = {(each.where, each.value) if each.call is None else each.call for each in metric.results.values()}
        if not own <= taken or (metric.name in USUAL and not metric.recorded):  # a line may hold one value twice
            kept.append(metric)
            taken |= own
    return kept


def _over_the_whole(mentions: list[Mention], name: str) -> Mention | None:
    """The one value that is about all the rows, where the others are about parts of them, such as classes."""
    counts = [mention.n or 0 for mention in mentions]
    if len(mentions) < 3:
        return None
    if all(counts):
        wholes = [mention for mention in mentions if 2 * (mention.n or 0) == sum(counts)]
    else:
        extra = [{word for word in words(m.quote) if not word.isdigit()} - {"n", *words(name)} for m in mentions]
        wholes = [m for m, said in zip(mentions, extra, strict=True) if said & _WHOLE or not said]
    return wholes[0] if len(wholes) == 1 else None


def _pattern_with_n(mention: Mention) -> str:
    """For a line that only its n tells from the others."""
    return rf"{re.escape(mention.lead.lstrip())}(?P<value>[-+.\deE]+%?)\D+(?P<n>{mention.n})\b"


def _undated(name: str) -> str:
    """A file whose name holds the time is found again by a glob."""
    return re.sub(r"\d{4}-\d\d-\d\d[^/]*(?=\.\w+$)|\d{4}-\d\d-\d\d[^/]*(?=/)", "*", name)
