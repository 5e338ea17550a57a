"""`@check`, `@scorer` and `@tool`, and what they mark a function with."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, create_model

from harness.declaration.experiment import Experiment
from harness.errors import HarnessError
from harness.text import nearest

Moment = Literal["before", "step", "attempt", "last"]
When = Moment | tuple[Moment, ...] | Callable[[Experiment], Moment]
Applies = Callable[[Experiment], object]
F = TypeVar("F", bound=Callable[..., Any])

_FIRST, _NAMED = ("labels", "predictions"), ("scores", "groups")  # what a scorer may take
_MARK = "__harness_plugin__"
# What the file that is being loaded has marked. Its names would miss a function whose own name was used again.
being_loaded: ContextVar[list["Plugin"]] = ContextVar("marked")


@dataclass
class Plugin:
    name: str
    function: Callable[..., Any]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def origin(self) -> str:
        module = self.function.__module__
        if module.startswith("_harness_plugin_"):
            return f"checks/{Path(sys.modules[module].__file__ or '').name}"
        return "built in" if self.built_in else module

    @property
    def built_in(self) -> bool:
        return self.function.__module__.startswith("harness.")

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The parameters that can be given by name. A check's first is the attempt, and so is not among them."""
        given = list(inspect.signature(self.function).parameters.values())[1 if isinstance(self, Check) else 0 :]
        return [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]

    @cached_property
    def options(self) -> type[BaseModel]:
        """A pydantic model of those parameters."""
        # Only their hints are resolved: that of `attempt` may be imported for type checkers alone.
        annotations = {p.name: Any if p.annotation is p.empty else p.annotation for p in self.parameters}
        holder, names = type("Hints", (), {"__annotations__": annotations}), inspect.unwrap(self.function).__globals__
        try:
            hints = get_type_hints(holder, dict(names), include_extras=True)
            fields: Any = {p.name: (hints[p.name], ... if p.default is p.empty else p.default) for p in self.parameters}
            return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        except Exception as error:
            raise HarnessError(f"{self.origin}: cannot use the annotations of `{self.name}`: {error}") from None


@dataclass
class Check(Plugin):
    when: When = "attempt"
    blind: bool = False
    pins: str | None = None
    applies: Applies | None = None

    def lacks(self, given: Iterable[str]) -> list[str]:
        """Return the options that have no default, and are not among these."""
        return [p.name for p in self.parameters if p.default is p.empty and p.name not in given]

    def will_judge(self, experiment: Experiment) -> bool:
        """Is it on, can it judge this experiment, and does it look at anything that an agent does?"""
        declared = experiment.checks.get(self.name, True)
        if declared is False or self.lacks(declared if isinstance(declared, dict) else ()):
            return False
        return self.moments(experiment) != ("before",) and (self.applies is None or bool(self.applies(experiment)))

    def moments(self, experiment: Experiment) -> tuple[Moment, ...]:
        when = self.when(experiment) if callable(self.when) else self.when
        return (when,) if isinstance(when, str) else when

    def arguments(self, declared: bool | Mapping[str, Any]) -> dict[str, Any]:
        """Return the keyword arguments for what was declared. Raises pydantic's ValidationError."""
        given = {} if isinstance(declared, bool) else {k: v for k, v in declared.items() if k != "required"}
        options = self.options.model_validate(given) if given else None  # making the model takes time
        return {name: getattr(options, name) for name in given}


@dataclass
class ScorerPlugin(Plugin):
    @cached_property
    def inputs(self) -> dict[str, int | str]:
        """Each input that the function takes, with the position or the name under which it takes it.

        Two leading parameters are the labels and the predictions, whatever they are called. All else goes by name.
        """
        parameters = inspect.signature(self.function).parameters
        leading: list[str] = []
        for name, parameter in parameters.items():
            if name in _NAMED or parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
                break
            leading += _FIRST if parameter.kind is parameter.VAR_POSITIONAL else [name]
        first = ("predictions",) if leading == ["predictions"] else _FIRST[: len(leading)]
        by_name: dict[str, int | str] = {name: name for name in (*_FIRST, *_NAMED) if name in parameters}
        return by_name | {name: position for position, name in enumerate(first)}


@dataclass
class ToolPlugin(Plugin):
    experiments: tuple[str, ...] | None = None


def _marker(name: Any, separator: str, make: Callable[[str, Callable[..., Any]], Plugin]) -> Any:
    def mark(function: F) -> F:
        title = name if isinstance(name, str) else function.__name__.replace("_", separator)
        setattr(function, _MARK, [*getattr(function, _MARK, []), plugin := make(title, function)])
        being_loaded.get([]).append(plugin)
        return function

    return mark(name) if callable(name) else mark


@overload
def check(name: F, /) -> F: ...
@overload
def check(
    name: str | None = None,
    *,
    when: When = "attempt",
    blind: bool = False,
    pins: str | None = None,
    applies: Applies | None = None,
) -> Callable[[F], F]: ...
def check(
    name: Any = None,
    *,
    when: When = "attempt",
    blind: bool = False,
    pins: str | None = None,
    applies: Applies | None = None,
) -> Any:
    """Mark a function as a check. It takes an `Attempt`, and then its YAML options.

    when: "before" the agent starts; after each "step" (a submit is one); on each "attempt"; or "last", once the
        others have passed, which is the place for a check that calls `attempt.rerun`.
    blind: its findings never quote a label or a score, so that the agent may read them in a blind run.
    pins: the name of an option whose paths are pinned.
    applies: whether it can judge an experiment at all. An agent is told only of the checks that can.
    """
    for moment in () if callable(when) else (when,) if isinstance(when, str) else when:
        if moment not in get_args(Moment):
            raise ValueError(f"when={moment!r} is not known; {nearest(moment, get_args(Moment))}")
    return _marker(name, "-", lambda title, function: Check(title, function, when, blind, pins, applies))


@overload
def scorer(name: F, /) -> F: ...
@overload
def scorer(name: str | None = None) -> Callable[[F], F]: ...
def scorer(name: Any = None) -> Any:
    """Mark `function(labels, predictions)` as the way to compute a metric. It may also take `scores`."""
    return _marker(name, "_", ScorerPlugin)


@overload
def tool(name: F, /) -> F: ...
@overload
def tool(name: str | None = None, *, experiments: Iterable[str] | None = None) -> Callable[[F], F]: ...
def tool(name: Any = None, *, experiments: Iterable[str] | None = None) -> Any:
    """Mark a function as a tool for the agent, in every experiment or in those named."""
    only = None if experiments is None else tuple(experiments)
    return _marker(name, "_", lambda title, function: ToolPlugin(title, function, only))


def marks(source: object) -> list[Plugin]:
    """Return the plugins that a function was marked as, or those of all the functions of a module."""
    members = list(vars(source).values()) if inspect.ismodule(source) else [source]
    return [plugin for each in members if inspect.isfunction(each) for plugin in vars(each).get(_MARK, [])]
