"""Which metrics the first run reported, where, and with which options `harness run` reads them.

Nothing is parsed here. The reader's claims and the trace suggest names and options, and each suggestion is tried with
`resolve`, as a run would read it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from harness.claims import Claim, Claims, Place, choose, choose_many, within_rounding
from harness.claims.candidates import pattern_for
from harness.claims.counts import names_n
from harness.claims.labels import SETTINGS, vocabulary
from harness.claims.values import value_of
from harness.commands.init.first_run import FirstRun
from harness.declaration.experiment import Experiment
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import KNOWN_METRICS, SPLITS, canonical, metric_of, parse, same_metric, words
from harness.errors import ReadError
from harness.recorder.confirm import Confirmation, Confirmer, distinct, has_a_model, is_called_loss
from harness.recorder.graph import Score, Trace
from harness.recorder.reported import QUANTITIES, record_of
from harness.recorder.statistics import Statistic
from harness.records.key import Key
from harness.results.resolve import resolve
from harness.results.result import Result
from harness.results.rows import Rows
from harness.results.statistics import BY, table_of
from harness.text import first

_HEADLINE = (*KNOWN_METRICS, "f1_macro")
_AVERAGED = [f"{name}_{kind}" for kind in ("macro", "weighted", "micro") for name in ("f1", "precision", "recall")]
_USUAL = tuple(dict.fromkeys([*_HEADLINE, *_AVERAGED]))
_WHOLE = vocabulary("overall total all mean average avg")
# What papers compare, and what only measures the progress or the cost of one run.
_USUAL_DIMENSIONS = vocabulary("model task dataset method classifier algorithm language group site")
_STEPS = vocabulary("epoch step iter iteration batch round")
_PROGRESS = _STEPS | vocabulary("time timestamp runtime second seconds elapsed took counter flos flops mfu")
_OF_TRAINING = ("loss", "perplexity", "ppl")  # which a log states with no sign, as in `val loss 3.28`
# A network's size and settings, and what its optimizer logs.
_SETUP = re.compile(r"(?:^|_)(?:param(?:eter)?s?|decay|momentum|beta\d?|eps|warmup|smoothing|grad|lr)(?:_|$)|dropout$")

_DESCRIBED = re.compile(r"(?:count|mean|std|min|max|\d\d%) ")  # the rows of pandas' `describe`
_MOST_DRAFTED = 12  # further metrics are only listed
_MOST_NAMES = 50
_MOST_OTHERS = 12  # listed numbers that nothing calls a score
_MOST_BLOCKS = 2000  # lines or objects at the end of a text, in which names are looked for
_LARGEST_TABLE = 64 << 10  # a larger one holds rows, not results
_MOST_ROWS = 50

Options = dict[str, Any]


@dataclass(frozen=True)
class DraftedMetric:
    name: str
    options: Options
    results: dict[Key, Result]

    @property
    def counted(self) -> bool:
        return all(result.n for result in self.results.values())

    @property
    def is_statistics(self) -> bool:
        """Whether it is a table of what regressions and tests returned."""
        return self.options.get("by") == BY and bool(self.scores)

    @property
    def scores(self) -> list[Score]:
        """The scores of the trace that confirm or contradict its results."""
        found = (each.contradiction.score if each.contradiction else each.node for each in self.results.values())
        return list(filter(None, found))


@dataclass(frozen=True)
class Metrics:
    drafted: list[DraftedMetric] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # where each other number stands that may be a result
    results_file: str | None = None
    split: str = "test"

    @property
    def results(self) -> list[Result]:
        return [result for metric in self.drafted for result in metric.results.values()]

    @property
    def scores(self) -> list[Score]:
        return [score for metric in self.drafted for score in metric.scores]

    @property
    def recorded(self) -> bool:
        return bool(self.scores)

    @property
    def only_statistics(self) -> bool:
        """Whether nothing was predicted, so that no split, label or predictions need be declared."""
        return self.recorded and all(score.statistic for score in self.scores)

    def with_calls(self, asked: int) -> "Metrics":
        """A model's replies vary from run to run, and a score without an n is of the rows `asked` about."""
        drafted = []
        for metric in self.drafted:
            results = {key: replace(result, n=result.n or asked or None) for key, result in metric.results.items()}
            drafted.append(replace(metric, options=metric.options | {"tolerance": "noise"}, results=results))
        return replace(self, drafted=drafted)


def find_metrics(run: FirstRun) -> Metrics:
    """Take the metrics from the one source, the output or a file, that gives most. Those of the others are listed."""
    found = [source.metrics() for source in [_Source(run), *_results_files(run)]]
    best = max(found, key=_worth)
    nodes = {result.node for result in best.results if result.is_statistic}
    elsewhere = [r.claim for other in found for r in other.results if r.claim and r.node not in nodes]
    elsewhere = [claim for claim in elsewhere if not _is_among(claim, best.results)]
    if nodes:  # a script that saves its tables saves many rows
        elsewhere = list({claim.place.file: claim for claim in elsewhere}.values())
    return replace(best, left_out=list(dict.fromkeys([*best.left_out, *_lines(elsewhere, 20)])))


def _worth(metrics: Metrics) -> tuple[bool, bool, int, int]:
    usual = [metric for metric in metrics.drafted if metric_of(metric.name) in _USUAL and not metric.is_statistics]
    counted = sum(len(metric.results) for metric in usual or metrics.drafted if metric.counted)
    return metrics.recorded, bool(usual), counted, len(metrics.drafted)


def _results_files(run: FirstRun) -> Iterator["_Source"]:
    names = [name for name in run.written if name.endswith((".json", ".jsonl", ".eval", ".csv", ".tsv", ".txt"))]
    for name in sorted(names, key=lambda name: not re.search("result|metric|score|eval", name))[:20]:
        path = run.written[name]
        if name.endswith((".json", ".eval")) or path.stat().st_size <= _LARGEST_TABLE:
            with suppress(ReadError):
                source = _Source(run, {name: path})
                (document,) = source.reader.documents
                holds_rows = isinstance(document.tree, list) and len(document.tree) > _MOST_ROWS
                if not holds_rows and not re.match("samples_|pred", path.name):
                    yield source


@dataclass(frozen=True)
class _Source:
    """The output, or one file that the command wrote."""

    run: FirstRun
    files: Mapping[str, Path] = field(default_factory=dict)
    split: str = "test"

    def metrics(self) -> Metrics:
        readable = {name: claim for name, claim in self._latest.items() if not claim.other_split}
        found = list(filter(None, map(self._metric, dict.fromkeys([*self._traced_names, *readable]))))
        usual = [metric for metric in found if metric.name in (*self._traced_names, *_USUAL)]
        usual = usual or [metric for metric in found if metric.name in _OF_TRAINING]
        other_splits = {name: claim.split for name, claim in self._latest.items() if claim.other_split}
        # Without a split, a log's loss is that of its training.
        held_out = [metric for metric in usual if metric.counted or metric.name not in _OF_TRAINING]
        if not held_out and self.split == "test" and self._has_validation(other_splits):
            return replace(self, split="val").metrics()
        if not usual:
            trained = [f"train_{name}" for name, split in other_splits.items() if split == "train" and name in _USUAL]
            usual = list(filter(None, map(self._metric, trained)))
        chosen = [metric for metric in usual if metric.name in (*self._traced_names, *_HEADLINE)] or usual
        chosen += [metric for metric in found if metric not in usual and (not usual or _stands_alone(metric))]
        sound = [metric for metric in chosen if (metric.scores or metric.counted) and not self._is_a_note(metric)]
        chosen = _without_second_names(_without_progress(sound if sound or self._statistics else chosen))
        chosen = chosen[:_MOST_DRAFTED]
        tables = [table for table in self._tables() if all(table.name != metric.name for metric in chosen)]
        file = _undated(next(iter(self.files))) if self.files else None
        metrics = Metrics([*chosen, *tables], [], file, self.split)
        return replace(metrics, left_out=self._left_out(metrics.results, found))

    def _tables(self) -> Iterator[DraftedMetric]:
        """Yield a metric for each quantity that is reported of a regression or a test."""
        for name in QUANTITIES:
            table = table_of(name, MetricOptions(by=dict.fromkeys(BY)), self._statistics)
            results = {key: entry for key, entry in table.items() if isinstance(entry, Result)}
            yield from [DraftedMetric(name, {"by": BY}, results)] if results else []

    def _is_a_note(self, metric: DraftedMetric) -> bool:
        """Whether it only stands beside a statistic and borrows its n, as a published value in the same row does."""
        records = {record_of(result.claim) for result in metric.results.values() if result.claim}
        return not metric.scores and bool(records & self._rows_of_statistics)

    def _has_validation(self, other_splits: Mapping[str, str | None]) -> bool:
        losses = [claim.split for claim in self._claims if is_called_loss(claim)]
        return "val" in other_splits.values() or ("val" in losses and "test" not in losses)

    @cached_property
    def reader(self) -> Claims:
        if self.files:
            return Claims.of_files(self.files, self.split)
        return Claims.of_text(self.run.record.output, self.split)

    @cached_property
    def _statistics(self) -> dict[Claim, Statistic]:
        return Confirmer(self.run.trace, self.reader, []).statistics_in(self.reader)

    @cached_property
    def _trace(self) -> Trace:
        """The trace without its statistics, once their tables are drafted."""
        trace = self.run.trace
        return replace(trace, scores=[s for s in trace.scores if not s.statistic]) if self._statistics else trace

    @cached_property
    def _in_tables(self) -> set[Place]:
        return {claim.place for claim in self._statistics}

    @cached_property
    def _rows_of_statistics(self) -> set[object]:
        return set(map(record_of, self._statistics))

    def _is_open(self, claim: Claim) -> bool:
        """Whether a number may still need a name: it is in no table of statistics, and in no echo of the code."""
        return claim.place not in self._in_tables and not self.run.echoes_code(claim.place.quote)

    @cached_property
    def _claims(self) -> list[Claim]:
        blocks = list(self.reader.blocks(re.compile(r"\d"), self.split))[-_MOST_BLOCKS:]
        claims = (claim for block in blocks for claim in block.read(None) if not _describes_data(claim))
        return list(filter(self._is_open, claims))

    @cached_property
    def _latest(self) -> dict[str, Claim]:
        """The last claim under each name that the words suggest. The last come first: a script ends with results."""
        confirmed = {each.claim.place for each in self._confirmations}
        own = (_own_name(claim) for claim in reversed(self._claims) if claim.place not in confirmed)
        names = [*_USUAL, *_OF_TRAINING, *list(dict.fromkeys(filter(None, own)))[:_MOST_NAMES][::-1]]
        chosen = choose_many(self.reader, dict.fromkeys(names, MetricOptions(take="last")), self.split)
        claims = {key.metric: claim for key, claim in chosen.items() if isinstance(claim, Claim)}
        return {name: claim for name, claim in claims.items() if self._is_open(claim) and not self._counts(name, claim)}

    def _counts(self, name: str, last: Claim) -> bool:
        """A loop's counter, such as a search's `CV 1/5`, ends at the whole, unless workers finish out of order."""
        if "/" not in last.text or parse(name):
            return False
        written = {claim.text for claim in self._claims if "/" in claim.text and _own_name(claim) == name}
        return last.value == 1 or {f"1/{last.n}", f"{last.n}/{last.n}"} <= written

    @cached_property
    def _confirmer(self) -> Confirmer:
        named = [name for claim in self._claims for name in claim.metrics]
        return Confirmer(self._trace, self.reader, ["accuracy", *named])

    @cached_property
    def _confirmations(self) -> list[Confirmation]:
        return [] if self.files else self._confirmer.confirmations

    @cached_property
    def _traced_names(self) -> list[str]:
        """The metrics of the printed scores. One that was scored only on training rows is called so."""
        scores: dict[str, list[Confirmation]] = defaultdict(list)
        for each in distinct(self._confirmations):
            if each.kind != "baseline" or not has_a_model(self._trace):
                scores["loss" if each.score.network and is_called_loss(each.claim) else each.score.name].append(each)
        # A training score that calls itself a test score keeps its name, so that `lineage` objects.
        return [
            f"train_{name}" if all(c.kind == "train" and c.claim.split in (None, "train") for c in own) else name
            for name, own in scores.items()
        ]

    def _metric(self, name: str) -> DraftedMetric | None:
        """The metric under the plainest options that read it. Where the trace knows it, under those that read most."""
        readable = filter(None, (self._read(name, options) for options in self._ways_to_read(name)))
        if name not in self._traced_names and f"train_{name}" not in self._traced_names:
            return next((metric for metric in readable if self._proper_results(metric)), None)
        proper = [metric for metric in readable if self._proper_results(metric) and not _are_epochs(metric)]
        return max(proper, key=lambda metric: sum(bool(r.n) for r in self._proper_results(metric)), default=None)

    def _proper_results(self, metric: DraftedMetric) -> list[Result]:
        """The results but for a dummy's beside a real model, and for a training score under a plain name."""
        if metric.name.startswith("train_"):
            return list(metric.results.values())

        def is_proper(result: Result) -> bool:
            if not (result.node and result.claim):
                return True
            is_training = result.node.training and not result.node.statistic and result.claim.split in (None, "train")
            return not is_training and not (has_a_model(self._trace) and result.node.model.startswith("Dummy"))

        return list(filter(is_proper, metric.results.values()))

    def _read(self, name: str, options: Options) -> DraftedMetric | None:
        """What a run would read under this declaration, with the true `scorer` if the trace shows another metric."""
        trace = self._trace
        keys = {"metrics": {name: options}, "split": self.split, "results": next(iter(self.files), None)}
        experiment = Experiment.model_validate(keys | {"record": bool(trace.scores or trace.predictions)})
        results = resolve(Rows(experiment, replace(self.run.record, outputs=dict(self.files))), {}, trace)
        if results.unread or any(result.claim and result.claim.other_split for result in results.values()):
            return None
        true = {r.contradiction.score.name for r in results.values() if r.contradiction and not r.contradiction.named}
        true = {metric for metric in true if not same_metric(metric, metric_of(name))}
        if len(true) == 1 and "scorer" not in options and not any(result.node for result in results.values()):
            return self._read(name, options | {"scorer": true.pop()})
        return DraftedMetric(name, options, dict(results))

    def _ways_to_read(self, name: str) -> Iterator[Options]:
        """The options to try, the plainest first."""
        own = [claim for claim in self._claims if _may_be(claim, name, self.split)]
        # Each try at a table reads the whole text, which is slow for a long log, whose steps are no table anyway.
        is_log = len(self._claims) > _MOST_BLOCKS and sum(_STEPS.isdisjoint(claim.fields) for claim in own) < 2
        table = {} if is_log else self._table(name, own)
        if len({claim.value for claim in table.values()}) != 1:  # equal values would be read as one result
            yield {}
        whole = _over_the_whole(own, name)
        if whole and self.reader.text and name not in self._traced_names:
            yield {"pattern": pattern_for(whole, self.reader.text) or _pattern_with_n(whole)}
        if table:
            by = list(next(iter(table)).by)
            yield {"by": by if len(by) > 1 else by[0]}
        elif name in self._traced_names:
            yield {"by": "model"}
        yield {"take": "last"}

    def _table(self, name: str, claims: list[Claim]) -> dict[Key, Claim]:
        """The metric's claims under the fewest dimensions that tell them apart. A bare `svm:` names a model."""
        named = _dimensions(claims)
        tries = [*combinations(named, 1), ("model",), *combinations(named, 2), *combinations(named, 3)]
        tries += [("model", other) for other in [*named, "task"] if other != "model"]
        for by in sorted(dict.fromkeys(tries), key=lambda by: "index" in by):  # a frame's row numbers say least
            chosen = choose(self.reader, name, MetricOptions(by=dict.fromkeys(by)), self.split)
            table = {key: claim for key, claim in chosen.items() if isinstance(claim, Claim) and not claim.other_split}
            if len(table) == len(chosen) > 1:
                return table
        return {}

    def _left_out(self, drafted: list[Result], found: list[DraftedMetric]) -> list[str]:
        """The lines of the scores that are not drafted, and then the last few that hold other fractions."""
        scores = [result.claim for metric in found for result in metric.results.values() if result.claim]
        scores += [each.claim for each in distinct(self._confirmations)]
        nodes, others = {result.node.identity for result in drafted if result.node}, list[Claim]()
        repeated = {each.claim.place for each in self._confirmations if each.score.identity in nodes}
        for claim in (claim for claim in self._claims if claim.place not in repeated):
            is_count = claim.whole or names_n(claim.label.key) is not None
            if not (is_count or claim.in_array or claim.doubt or _STEPS & claim.fields.keys()):
                is_named = _own_name(claim) or (claim.metrics and not claim.other)
                (scores if is_named or self._confirmer.under_another_name(claim) else others).append(claim)
        progress = () if self.files else self.run.progress_lines
        scores, others = ([claim for claim in each if claim.place.line not in progress] for each in (scores, others))
        scores.sort(key=lambda claim: claim.place.offset)
        is_training_log = any(result.node and result.node.network for result in drafted)
        if is_training_log or self._statistics:  # each epoch repeats its scores, and each summary its diagnostics
            scores, others = (_last_of_each(each, by_subject=not is_training_log) for each in (scores, others))
        lines = _lines((claim for claim in scores if not _is_among(claim, drafted)), 40)
        taken = {result.where for result in drafted}  # a setting on a result's line only tells which result it is
        start = min((result.claim.place.line for result in drafted if result.claim), default=0)
        others = [claim for claim in others if not (claim.in_table and claim.place.line < start)]  # a look at the data
        others = [claim for claim in others if record_of(claim) not in self._rows_of_statistics]
        others = [claim for claim in others if claim.labels and not (claim.other and str(claim.place) in taken)]
        others = [claim for claim in others if str(claim.place) not in lines and not _is_among(claim, drafted)]
        return lines + _lines(others[-_MOST_OTHERS:], _MOST_OTHERS)


def _last_of_each(claims: list[Claim], by_subject: bool) -> list[Claim]:
    """Keep the last value under each name. With `by_subject`, lines that open with other words are kept apart."""
    last = {}
    for claim in claims:
        opening = re.sub(r"[\W\d]+", " ", claim.place.quote).split()[:2] if by_subject else []
        last[claim.label.key, claim.split, *opening] = claim
    return list(last.values())


def _describes_data(claim: Claim) -> bool:
    """Is it a cell in a summary of the data's columns? Its `count` would pass for an n."""
    return claim.in_table and not claim.metrics and bool(_DESCRIBED.match(claim.place.quote))


def _own_name(claim: Claim) -> str | None:
    """The name under which a number that is no usual metric, setting or count could be declared."""
    label = claim.label
    text = label.key if parse(label.key) else f"{label.before} {label.key}"
    name = "_".join(word for word in re.findall(r"[^\s_/]+", text.lower()) if word not in (*SPLITS, "the"))
    if claim.other or not words(name) or _SETUP.search(name) or canonical(name) in _USUAL or names_n(name) is not None:
        return None
    if claim.metrics:
        return name
    # A printed table of data, or a sentence, holds many numbers after some word. So do a call's arguments.
    lead = claim.place.quote.partition(claim.text)[0].rstrip()
    is_stated = claim.n or claim.place.key or (lead.endswith(("=", ":")) and not re.search(r"\w\([^()]*$", lead))
    return name if is_stated and not claim.whole and _PROGRESS.isdisjoint(words(name)) else None


def _are_epochs(metric: DraftedMetric) -> bool:
    """Would it give one network a result for each of its epochs?"""
    fits = {(score.network.run, score.fit) for score in metric.scores if score.network}
    return len(fits) > len({run for run, _ in fits})


def _without_progress(metrics: list[DraftedMetric]) -> list[DraftedMetric]:
    """What only an epoch's line states is no result, if the network is scored again after its training."""
    claims = {metric.name: [each.claim for each in metric.results.values() if each.claim] for metric in metrics}
    logged = {name for name, own in claims.items() if all(_STEPS & claim.fields.keys() for claim in own)}
    final = [metric for metric in metrics if metric.name not in logged]
    return final if any(score.network for metric in final for score in metric.scores) else metrics


def _stands_alone(metric: DraftedMetric) -> bool:
    """Is this a result even beside a usual metric? It needs an n, and is no part of one, as `cat_accuracy` is."""
    return metric.counted and (bool(parse(metric.name)) or canonical(words(metric.name)[-1]) not in KNOWN_METRICS)


def _may_be(claim: Claim, name: str, split: str) -> bool:
    wanted = "train" if name.startswith("train_") else split
    return claim.split in (None, wanted) and (metric_of(name) in claim.metrics or _own_name(claim) == name)


def _dimensions(claims: list[Claim]) -> list[str]:
    """The fields beside some claims that differ from one to the next, and hold neither scores nor progress."""
    values: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        for name, text in claim.fields.items():
            values[name].add(text)

    def is_dimension(name: str) -> bool:
        numbers = filter(None, map(value_of, values[name]))
        is_measured = name not in (*SETTINGS, "lr") and not all(number.whole for number in numbers)
        return not (is_measured or name in (*_PROGRESS, "split") or parse(name) or names_n(name) is not None)

    varying = [name for name in values if name and len(values[name]) > 1 and is_dimension(name)]
    return sorted(varying, key=lambda name: name not in _USUAL_DIMENSIONS)[:4]


def _over_the_whole(claims: list[Claim], name: str) -> Claim | None:
    """The one value that is about all the rows, where the others are about parts of them, such as classes."""
    counts = [claim.n or 0 for claim in claims]
    if len(claims) < 3:
        return None
    if all(counts):
        wholes = [claim for claim in claims if 2 * (claim.n or 0) == sum(counts)]
    else:
        extra = [{word for word in words(c.place.quote) if not word.isdigit()} - {"n", *words(name)} for c in claims]
        wholes = [claim for claim, said in zip(claims, extra, strict=True) if said & _WHOLE or not said]
    return wholes[0] if len(wholes) == 1 else None


def _pattern_with_n(claim: Claim) -> str:
    """A pattern for a line that only its n tells from the others."""
    lead = claim.place.quote.partition(claim.text)[0].lstrip()
    return rf"{re.escape(lead)}(?P<value>[-+.\deE]+%?)\D+(?P<n>{claim.n})\b"


def _without_second_names(metrics: list[DraftedMetric]) -> list[DraftedMetric]:
    """Drop a second name for the same results, as `f1` beside `f1_macro`, or `svm_loss` beside `loss[model=svm]`."""
    kept, taken = [], set[object]()
    for metric in metrics:
        results = metric.results.values()
        own = {each.node.identity if each.node else each.claim and each.claim.place for each in results}
        if not own <= taken:
            kept.append(metric)
            taken |= own | {each.claim.place for each in results if each.claim}
    return kept


def _is_among(claim: Claim, results: list[Result]) -> bool:
    """Is the claim one of these results, or one of them printed again?"""
    for result in results:
        other = result.claim
        assert other
        same_value = within_rounding(abs(claim.value), abs(other.value), max(min(claim.digits, other.digits), 2))
        if claim.place == other.place:
            return True
        if not same_value:
            continue
        same_name = not claim.metrics or any(same_metric(name, metric_of(result.key.metric)) for name in claim.metrics)
        same_subject = set(claim.names) <= set(other.names) and (claim.split == "train") == (other.split == "train")
        if same_name and same_subject:
            return True
    return False


def _lines(claims: Iterable[Claim], most: int) -> list[str]:
    return first(list(dict.fromkeys(str(claim.place) for claim in claims)), most)


def _undated(name: str) -> str:
    """A file whose name holds the time is found again by a glob."""
    return re.sub(r"\d{4}-\d\d-\d\d[^/]*(?=\.\w+$)|\d{4}-\d\d-\d\d[^/]*(?=/)", "*", name)
