"""What the keys of one experiment require of each other."""

import math
from collections.abc import Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import direction
from harness.declaration.settings import for_seed, put_in_command, uses
from harness.text import nearest

MOST_RUNS = 10_000
MATRIX_INSTEAD = "where the data depends on the seed, make the seed a setting under `matrix`"


class Problem(NamedTuple):
    place: tuple[str | int, ...]
    message: str
    help: str = ""


def problems(experiment: Experiment) -> Iterator[Problem]:
    if experiment.is_finished_job:
        yield from _finished_job(experiment)
    if experiment.agent.backend == "scripted" and experiment.task and not experiment.agent.script:
        yield Problem(("agent", "backend"), "the scripted back end needs `agent.script`")
    if not experiment.network and experiment.sandbox == "off":
        yield Problem(("network",), "`network: false` needs the sandbox, and `sandbox` is off")
    for name, options in experiment.metrics.items():
        if options.n_from and not experiment.predictions:
            yield Problem(("metrics", name, "n_from"), "`n_from: predictions` needs `predictions`")
        if options.key and not experiment.results:
            yield Problem(("metrics", name), "`key` is a path into `results`, which is not declared")
        if options.unit and not (experiment.data and experiment.data.group):
            yield Problem(("metrics", name, "unit"), "`unit: group` needs `data.group`")
        if options.tolerance == "noise" and 0 < len(experiment.seeds) < 3:
            yield Problem(("metrics", name, "tolerance"), "`tolerance: noise` needs three `seeds` or more, or none")
    if experiment.tape and not experiment.record:
        yield Problem(("tape",), "`tape` needs `record: true`")
    written = {"predictions": experiment.predictions.paths if experiment.predictions else []}
    written |= {"results": [experiment.results] if experiment.results else [], "prepare": experiment.made}
    written |= {"keep": experiment.keep or [], "samples": [experiment.samples.file] if experiment.samples else []}
    written |= {"tape": [experiment.tape] if experiment.tape else []}
    for key, paths in written.items():
        for path in paths:
            is_input = experiment.is_finished_job and path in experiment.outputs  # it may lie anywhere, as data may
            if (path.startswith(("/", "~")) and not is_input) or PurePath(path) == PurePath():
                yield Problem((key,), f"`{path}` must name something in the copy", "give a path relative to `workdir`")
    yield from _data(experiment)
    yield from _seeds(experiment)
    yield from _sealed(experiment)


def _finished_job(experiment: Experiment) -> Iterator[Problem]:
    if not experiment.outputs:
        advice = "or, to judge a finished job, name its `results`, `predictions` or `samples`"
        yield Problem((), "an experiment needs a `command`, a `task`, or both", advice)
        return
    about_a_command = {
        ("record",): experiment.record,
        ("keep",): experiment.keep,
        ("sealed",): experiment.sealed,
        ("data", "hide_labels"): experiment.blind,
    }
    for place, is_declared in about_a_command.items():
        if is_declared:
            key = ".".join(place)
            advice = f"declare the `command`; or, for a finished job, write `{place[-1]}: false`"
            yield Problem(place, f"`{key}` needs a command to run, and there is none", advice)


def _data(experiment: Experiment) -> Iterator[Problem]:
    data = experiment.data
    if data is None:
        return
    if data.splits and experiment.evaluated not in data.splits:
        what = f"there is no split `{experiment.split}`" if experiment.split else "`split` must say which is evaluated"
        yield Problem(("split",), what, nearest(experiment.evaluated, data.splits))
    if data.horizon != 1 and not data.time:
        yield Problem(("data", "horizon"), "`data.horizon` counts steps of `data.time`, which is not declared")
    for path in experiment.evaluated_paths:
        if PurePath(path) in map(PurePath, experiment.exclude):
            message = f"`exclude` names {path}, which holds the evaluated rows, so the command needs it"
            yield Problem(("exclude",), message, "to keep it from the agent, declare `sealed` or `data.hide_labels`")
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


def matrix_problems(experiment: Experiment) -> Iterator[Problem]:
    """Yield the problems that must be mended before a matrix can be expanded."""
    runs = math.prod(map(len, experiment.matrix.values())) * max(1, len(experiment.seeds))
    if runs > MOST_RUNS:
        yield Problem(("matrix",), f"`matrix` and `seeds` make {runs:,} runs, and the limit is {MOST_RUNS:,}")
        return
    for name, values in experiment.matrix.items():
        if not name.isidentifier() or (name == "seed" and experiment.seeds):
            yield Problem(
                ("matrix", name), f"`{name}` cannot name a setting", "use letters, digits and `_`, and not `seed`"
            )
        elif len(set(values)) < len(values):
            yield Problem(("matrix", name), f"`{name}` has the same value twice")
        elif not uses(experiment, name):
            yield Problem(("matrix", name), f"`{{{name}}}` stands in no command or path, so it would change nothing")


def _seeds(experiment: Experiment) -> Iterator[Problem]:
    if not experiment.seeds:
        return
    one = for_seed(experiment, experiment.seeds[0])
    commands = [experiment.command or "{seed}", *(stage.run for stage in experiment.prepare)]
    if len(set(experiment.seeds)) < len(experiment.seeds):
        yield Problem(("seeds",), "a seed is named twice")
    elif experiment.is_finished_job:
        if not all("{seed}" in path for path in experiment.outputs):
            yield Problem(("seeds",), "`{seed}` must stand in each path of a finished job, or seeds would share a file")
    elif not any(put_in_command(command, {"seed": 0}) != command for command in commands):
        yield Problem(("seeds",), "`{seed}` stands in no command, so the seeds would change nothing")
    for key in ("data", "pin", "workdir", "cache", "sealed", "tape"):
        if getattr(one, key) != getattr(experiment, key):
            yield Problem((key,), f"`{key}` must be the same for every seed", MATRIX_INSTEAD)


def _sealed(experiment: Experiment) -> Iterator[Problem]:
    data, sealed, improve = experiment.data, experiment.sealed, experiment.improve
    others = [name for name in data.splits if name != experiment.evaluated] if data else []
    if isinstance(sealed, str) and (sealed == experiment.evaluated or (data and data.splits and sealed not in others)):
        yield Problem(("sealed",), f"`{sealed}` is no other split that could stand in", nearest(sealed, others))
    if improve is None:
        return
    if sealed is False:
        yield Problem(
            ("sealed",), "`improve` needs a sealed split, or its result would be fitted to the evaluated rows"
        )
    if not (experiment.task and experiment.command):
        yield Problem(("improve",), "`improve` needs a `task`, and a `command` that gives the score to improve on")
    key = experiment.improved
    metric = key if key in experiment.metrics else key.partition("[")[0]
    if metric not in experiment.metrics or (improve.metric is None and len(experiment.metrics) > 1):
        yield Problem(
            ("improve", "metric"), "`improve.metric` must name a declared metric", nearest(key, experiment.metrics)
        )
    elif (by := experiment.metrics[metric].by) and metric == key:
        yield Problem(("improve", "metric"), f"{key} has several results", f"name one: {key}[{next(iter(by))}=...]")
    elif goal_of(experiment) is None:
        yield Problem(("improve",), f"it is not known whether a higher {metric} is better", "add `goal: min` or `max`")


def goal_of(experiment: Experiment) -> Literal["min", "max"] | None:
    """Return which way a search is to move its metric."""
    assert experiment.improve
    key = experiment.improved
    metric = key if key in experiment.metrics else key.partition("[")[0]
    return experiment.improve.goal or direction(experiment.metrics[metric].scorer or metric)
