"""The results of a finished job. Where no `results` file states them, they are computed from its rows."""

from dataclasses import replace

from harness.claims import Unread, exact_digits
from harness.errors import ReadError, Undecided, Unscorable
from harness.records.key import Key
from harness.results.attempt import Results
from harness.results.resolve import scored, with_entries
from harness.results.result import Entries, Result
from harness.results.rows import Slicer


def as_supplied(results: Results) -> Results:
    """Return the results with the evidence `supplied` in place of `printed`."""
    experiment, entries = results.source.experiment, results.entries
    if results.source.finished and not experiment.results:
        entries = {key: entry for metric in experiment.metrics for key, entry in _computed(results, metric).items()}
    supplied = {key: replace(each, evidence=("supplied",)) for key, each in entries.items() if isinstance(each, Result)}
    return with_entries(results, {**entries, **supplied})


def _computed(results: Results, metric: str) -> Entries:
    slicer, experiment = Slicer(results.source), results.source.experiment
    dimensions = experiment.metrics[metric].by
    try:
        if not (experiment.predictions or all(dimensions.values())):
            raise Unscorable("list the values of each dimension, as in `by: {model: [small, large]}`")
        return {key: _from_rows(results, key, slicer) for key in slicer.keys(metric)}
    except (ReadError, Undecided, Unscorable) as why:
        advice = "or declare the file that states its value as `results`"
        return {Key(metric): Unread(f"{metric} could not be computed from the job's files: {why}", declare=advice)}


def _from_rows(results: Results, key: Key, slicer: Slicer) -> Result:
    experiment, scorer = results.source.experiment, results.scorer(key.metric)
    if scorer and experiment.predictions:
        if not (experiment.data and experiment.data.label):
            raise Unscorable("declare `data` and its `label`")
        return scored(key, scorer, slicer)
    scores = results.samples.behind(Result(key, 0, 0))
    if scores is None or scores.problems:
        raise Unscorable(scores.problems[0] if scores else "declare its `scorer`")
    return Result(key, scores.mean, exact_digits(scores.mean) - 6, len(scores.by_id), n_from="samples")
