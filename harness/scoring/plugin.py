"""Calling a function that a project has marked with `@scorer`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from harness.errors import NO_PREDICTIONS, NO_SCORES, HarnessError, Unscorable
from harness.text import one_line

if TYPE_CHECKING:
    from harness.scoring.columns import Columns, Positions

_FIRST, _NAMED = ("labels", "predictions"), ("scores", "groups")
Arguments = Mapping[int | str, Any]  # by position, or by name


class UserScorer(Protocol):
    """What is needed of a registered scorer."""

    @property
    def name(self) -> str: ...
    @property
    def function(self) -> Callable[..., Any]: ...
    @property
    def origin(self) -> str: ...


def inputs(plugin: UserScorer) -> dict[str, int | str]:
    """Return each input that the function takes, with the position or the name under which it takes it.

    Two leading parameters are the labels and the predictions, whatever they are called. All else goes by its name.
    """
    parameters = inspect.signature(plugin.function).parameters
    leading: list[str] = []
    for name, parameter in parameters.items():
        if name in _NAMED or parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            break
        leading += _FIRST if parameter.kind is parameter.VAR_POSITIONAL else [name]
    first = ("predictions",) if leading == ["predictions"] else _FIRST[: len(leading)]
    by_name: dict[str, int | str] = {name: name for name in (*_FIRST, *_NAMED) if name in parameters}
    return by_name | {name: position for position, name in enumerate(first)}


def arguments(plugin: UserScorer, columns: Columns) -> Arguments:
    """Return the columns as pandas objects. `scores` is the `score` column, or else a frame of the classes' scores."""
    import pandas as pd

    wanted = inputs(plugin)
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


def run(plugin: UserScorer, given: Arguments) -> float:
    positional = [given[place] for place in (0, 1) if place in given]
    try:
        return float(plugin.function(*positional, **{name: v for name, v in given.items() if isinstance(name, str)}))
    except Exception as error:
        said = f"{type(error).__name__}: {one_line(str(error), 300)}"
        raise HarnessError(f"the scorer `{plugin.name}` ({plugin.origin}) gave no number: {said}") from None


def resampler(plugin: UserScorer, columns: Columns) -> Callable[[Positions], float]:
    from harness.scoring.columns import repeats

    given = arguments(plugin, columns)

    def value(rows: Positions) -> float:
        taken: dict[int | str, Any] = {
            place: v if v is None else v.take(rows).reset_index(drop=True) for place, v in given.items()
        }
        if "groups" in taken:  # a group that is drawn twice counts as two groups
            taken["groups"] += [f" ({copy + 1})" if copy else "" for copy in repeats(rows)]
        try:
            return run(plugin, taken)
        except HarnessError as error:  # a resample may lack a class that the plugin counts on
            raise Unscorable(f"{plugin.name} is not defined on these rows: {error}") from None

    return value
