"""The declared metrics, as a command reported them in its output or its results files."""

from collections.abc import Mapping
from pathlib import Path

from harness.declaration.experiment import Experiment
from harness.records.key import Key
from harness.records.observation import Observation, Unread


def read_reported(experiment: Experiment, output: str, files: Mapping[str, Path]) -> dict[Key, Observation | Unread]:
    """An entry for each result. `files` are those that `results` matched, by name."""
    return {Key(name): _read(experiment, name, output, files) for name in experiment.metrics}


def _read(experiment: Experiment, name: str, output: str, files: Mapping[str, Path]) -> Observation | Unread:
    options, split = experiment.metrics[name], experiment.evaluated if experiment.data else experiment.split
    if experiment.results and not options.pattern:
        from harness.observers.results import read_results

        return read_results(files, name, options, split)
    from harness.observers.printed import read_printed

    return read_printed(output, name, options, split)
