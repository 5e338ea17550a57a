"""The declared metrics, as a command reported them in its output or its results files."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from harness.declaration.experiment import Experiment
from harness.declaration.metric import MetricOptions
from harness.records.key import Key
from harness.records.observation import Observation, Unread

# What papers compare. The first is also what a bare name, as in `svm:`, is taken for.
_USUAL_DIMENSIONS = ("model", "task", "dataset", "method", "classifier", "algorithm", "language", "group", "site")


def read_reported(experiment: Experiment, output: str, files: Mapping[str, Path]) -> dict[Key, Observation | Unread]:
    """An entry for each result, in the declared order. `files` are those that `results` matched, by name.

    An entry under a metric's bare name says why one with `by` could not be read at all.
    """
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
    """The results of those metrics that are reported as a table, under the fewest dimensions that tell them apart."""
    tables = {}
    for name in names:
        named = _named_dimensions(name, split, output, files)
        candidates = [*combinations(named, 1), ("model",), *combinations(named, 2), *combinations(named, 3)]
        candidates += [("model", other) for other in [*named, "task"] if other != "model"]
        for by in dict.fromkeys(candidates):
            results = _read({name: MetricOptions(by=dict.fromkeys(by))}, split, output, files or None)
            table = {key: result for key, result in results.items() if type(result) is Observation}
            if len(table) == len(results) > 1:
                tables[name] = table
                break
    return tables


def _named_dimensions(name: str, split: str | None, output: str, files: Mapping[str, Path] | None) -> list[str]:
    """The fields beside a metric that differ from value to value and are neither scores nor steps of training."""
    from harness.observers.printed.counts import names_n
    from harness.observers.printed.labels import Wanted
    from harness.observers.printed.output import Output
    from harness.observers.printed.search import Search
    from harness.observers.printed.values import value_of
    from harness.observers.results import mentions_in

    wanted = Wanted.of(name, split, dict.fromkeys(_USUAL_DIMENSIONS))
    search = Search([wanted], split)
    mentions = mentions_in(files, wanted) if files else Output(output).mentions(search)[wanted]
    values: dict[str, set[str]] = {}
    for mention in mentions:
        for field, value in mention.by.items() if mention.fits else ():
            values.setdefault(field, set()).add(value)

    def measured(field: str) -> bool:
        fractional = any((value := value_of(text)) and not value.whole for text in values[field])
        return fractional or names_n(field) is not None or bool(wanted.hint.search(field))

    steps = ("epoch", "step", "iter", "iteration", "batch", "round", "split", "time", "timestamp")
    fields = [
        field for field in values if field and len(values[field]) > 1 and field not in steps and not measured(field)
    ]
    return sorted(fields, key=lambda field: field not in _USUAL_DIMENSIONS)[:4]


def _read(
    metrics: Mapping[str, MetricOptions], split: str | None, output: str, files: Mapping[str, Path] | None
) -> dict[Key, Observation | Unread]:
    if not metrics:
        return {}
    if files is not None:
        from harness.observers.results import read_files

        return read_files(files, metrics, split)
    from harness.observers.printed import read_output

    return read_output(output, metrics, split)
