"""Call a function that a project has marked with `@scorer`."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd

from harness.errors import NO_PREDICTIONS, NO_SCORES, HarnessError, Unscorable
from harness.plugins.marks import ScorerPlugin
from harness.scoring.columns import Columns, Positions, occurrence
from harness.text import one_line

Arguments = dict[int | str, Any]  # by position, or by name


def arguments(plugin: ScorerPlugin, columns: Columns) -> Arguments:
    """Return the columns as pandas objects. `scores` is the `score` column, or else a frame of the classes' scores."""
    wanted = plugin.inputs
    found: dict[str, Any] = {"labels": pd.Series(columns.labels), "predictions": None}
    if "prediction" in columns.written:
        found["predictions"] = pd.Series(columns.predictions)
    elif "predictions" in wanted and "scores" not in wanted:
        raise Unscorable(NO_PREDICTIONS)
    if "groups" in wanted and "group" in columns.units:
        found["groups"] = pd.Series(columns.units["group"])
    names = [name for name in columns.written if name.startswith("score_")]
    if "scores" in wanted and "score" in columns.written:
        found["scores"] = pd.Series(columns.numbers("score"))
    elif "scores" in wanted and names:
        found["scores"] = pd.DataFrame({name.removeprefix("score_"): columns.numbers(name) for name in names})
    parameters = inspect.signature(plugin.function).parameters
    for name in wanted.keys() - found.keys():
        if parameters[name].default is inspect.Parameter.empty:
            raise Unscorable(NO_SCORES if name == "scores" else "its scorer takes `groups`, which need `data.group`")
    return {place: found[name] for name, place in wanted.items() if name in found}


def run(plugin: ScorerPlugin, given: Arguments) -> float:
    positional = [given[place] for place in (0, 1) if place in given]
    try:
        return float(plugin.function(*positional, **{name: v for name, v in given.items() if isinstance(name, str)}))
    except Exception as error:
        said = f"{type(error).__name__}: {one_line(str(error), 300)}"
        raise HarnessError(f"the scorer `{plugin.name}` ({plugin.origin}) gave no number: {said}") from None


def resampler(plugin: ScorerPlugin, columns: Columns) -> Callable[[Positions], float]:
    given = arguments(plugin, columns)

    def value(rows: Positions) -> float:
        taken: Arguments = {at: v if v is None else v.take(rows).reset_index(drop=True) for at, v in given.items()}
        if "groups" in taken:  # a group that is drawn twice counts as two groups
            taken["groups"] += [f" ({copy + 1})" if copy else "" for copy in occurrence(rows)]
        try:
            return run(plugin, taken)
        except HarnessError as error:  # a resample may lack a class that the plugin counts on
            raise Unscorable(f"{plugin.name} is not defined on these rows: {error}") from None

    return value
