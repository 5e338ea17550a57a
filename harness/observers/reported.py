"""The declared metrics, as a command reported them in its output or its results files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from harness.declaration.experiment import Experiment
from harness.declaration.metric import MetricOptions
from harness.observers.printed.counts import names_n
from harness.observers.printed.labels import Wanted
from harness.observers.printed.left_out import LeftOut
from harness.observers.printed.output import Output, read_output
from harness.observers.printed.search import Search
from harness.observers.printed.tabulate import Results
from harness.observers.printed.values import value_of
from harness.records.key import Key
from harness.records.observation import Observation

# What papers compare, and what only counts the steps of one run.
_USUAL_DIMENSIONS = ("model", "task", "dataset", "method", "classifier", "algorithm", "language", "group", "site")
_NO_DIMENSIONS = ("epoch", "step", "iter", "iteration", "batch", "round", "split", "time", "timestamp")


def read_reported(experiment: Experiment, output: str, files: Mapping[str, Path]) -> Results:
    """An entry for each result, in the declared order. `files` are those that `results` matched, by name.

    An entry under a metric's bare name says why one with `by` could not be read at all.
    """
    return without_left_out(read_all(experiment, output, files))


def without_left_out(results: Results) -> Results:
    return {key: result for key, result in results.items() if not isinstance(result, LeftOut)}


def read_all(experiment: Experiment, output: str, files: Mapping[str, Path]) -> Results:
    """As `read_reported`, and under a metric's bare name also what its results leave out."""
    split = experiment.evaluated if experiment.data else experiment.split
    printed = {
        name: options for name, options in experiment.metrics.items() if options.pattern or not experiment.results
    }
    written = {name: options for name, options in experiment.metrics.items() if name not in printed}
    results = _read(printed, split, output, None) | _read(written, split, "", files)
    order = {name: place for place, name in enumerate(experiment.metrics)}
    return dict(sorted(results.items(), key=lambda entry: order[entry[0].metric]))


def tables_of(
    names: Sequence[str], split: str | None, output: str = "", files: Mapping[str, Path] | None = None
) -> dict[str, dict[Key, Observation]]:
    """The results of those metrics that are reported as a table, under the fewest dimensions that tell them apart.

    A bare name, as in `svm:`, is taken for a model's.
    """
    tables = {}
    for name in names:
        named = _named_dimensions(name, split, output, files)
        candidates = [*combinations(named, 1), ("model",), *combinations(named, 2), *combinations(named, 3)]
        candidates += [("model", other) for other in [*named, "task"] if other != "model"]
        for by in dict.fromkeys(candidates):
            results = without_left_out(_read({name: MetricOptions(by=dict.fromkeys(by))}, split, output, files or None))
            table = {key: result for key, result in results.items() if type(result) is Observation}
            if len(table) == len(results) > 1:
                tables[name] = table
                break
    return tables


def _named_dimensions(name: str, split: str | None, output: str, files: Mapping[str, Path] | None) -> list[str]:
    """The fields beside a metric that differ from value to value and are neither scores nor steps of training."""
    from harness.observers.results import mentions_in

    wanted = Wanted.of(name, split, dict.fromkeys(_USUAL_DIMENSIONS))
    mentions = mentions_in(files, wanted) if files else Output(output).mentions(Search([wanted], split))[wanted]
    values: dict[str, set[str]] = defaultdict(set)
    for mention in mentions:
        for field, text in mention.by.items() if mention.fits else ():
            values[field].add(text)
    fields = []
    for field, texts in values.items():
        measured = names_n(field) is not None or any((value := value_of(text)) and not value.whole for text in texts)
        if field and len(texts) > 1 and not (measured or field in _NO_DIMENSIONS or wanted.hint.search(field)):
            fields.append(field)
    return sorted(fields, key=lambda field: field not in _USUAL_DIMENSIONS)[:4]


def _read(
    metrics: Mapping[str, MetricOptions], split: str | None, output: str, files: Mapping[str, Path] | None
) -> Results:
    """The results of these metrics in the files, or without files in the output."""
    if not metrics:
        return {}
    if files is None:
        return read_output(output, metrics, split)
    from harness.observers.results import read_files

    return read_files(files, metrics, split)
