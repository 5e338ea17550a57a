"""What the keys of one experiment require of each other."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from harness.declaration.experiment import Experiment
from harness.text import nearest


class Problem(NamedTuple):
    place: tuple[str | int, ...]
    message: str
    help: str = ""


def problems(experiment: Experiment) -> Iterator[Problem]:
    if not (experiment.task or experiment.command):
        yield Problem((), "an experiment needs a `command`, a `task`, or both")
    if experiment.agent.backend == "scripted" and experiment.task and not experiment.agent.script:
        yield Problem(("agent", "backend"), "the scripted back end needs `agent.script`")
    if not experiment.network and experiment.sandbox == "off":
        yield Problem(("network",), "`network: false` needs the sandbox, and `sandbox` is off")
    for name, options in experiment.metrics.items():
        if options.n_from and not experiment.predictions:
            yield Problem(("metrics", name, "n_from"), "`n_from: predictions` needs `predictions`")
        if (options.key or options.n_key) and not experiment.results:
            yield Problem(("metrics", name), "`key` and `n_key` are paths into `results`, which is not declared")
    written = {"predictions": experiment.predictions.paths if experiment.predictions else []}
    written |= {"results": [experiment.results] if experiment.results else [], "prepare": experiment.made}
    for key, paths in written.items():
        for path in paths:
            if path.startswith(("/", "~")) or PurePath(path) == PurePath():
                yield Problem((key,), f"`{path}` must name something in the copy", "give a path relative to `workdir`")
    yield from _data(experiment)


def _data(experiment: Experiment) -> Iterator[Problem]:
    data = experiment.data
    if data is None:
        return
    if data.splits and experiment.evaluated not in data.splits:
        what = f"there is no split `{experiment.split}`" if experiment.split else "`split` must say which is evaluated"
        yield Problem(("split",), what, nearest(experiment.evaluated, data.splits))
    if data.hide_labels and not (data.label and experiment.predictions):
        yield Problem(("data", "hide_labels"), "a blind run needs `data.label` and `predictions`")
    if data.hide_labels and data.in_code:
        yield Problem(("data", "hide_labels"), "labels cannot be hidden from a split that the code makes")
    if data.in_code and experiment.task and not any(options.n for options in experiment.metrics.values()):
        yield Problem(
            ("metrics",),
            "a split made in code needs a declared `n`, or the agent could choose its own test set",
            f"write `metrics: {{{next(iter(experiment.metrics))}: {{n: ROWS}}}}`",
        )
