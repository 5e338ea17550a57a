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

    def _model(self, parameters: Iterable[inspect.Parameter]) -> type[BaseModel]:
        """A pydantic model of some of the function's parameters."""
        wanted = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        try:
            # Only these hints are resolved: that of `attempt` may be imported for type checkers alone.
            holder = type("Hints", (), {"__annotations__": {p.name: _annotation(p) for p in wanted}})
            hints = get_type_hints(holder, dict(inspect.unwrap(self.function).__globals__), include_extras=True)
            fields: dict[str, Any] = {
                p.name: (hints[p.name], ... if p.default is p.empty else p.default) for p in wanted
            }
            return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        except Exception as error:
            raise HarnessError(f"{self.origin}: cannot use the annotations of `{self.name}`: {error}") from None


def _annotation(parameter: inspect.Parameter) -> Any:
    return Any if parameter.annotation is parameter.empty else parameter.annotation


@dataclass
class Check(Plugin):
    when: When = "attempt"
    blind: bool = False
    pins: str | None = None
    applies: Applies | None = None

    @property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    def lacks(self, given: Iterable[str]) -> list[str]:
        """The options that have no default, and are not among these."""
        named = [p for p in self.parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return [p.name for p in named if p.default is p.empty and p.name not in given]

    @cached_property
    def options(self) -> type[BaseModel]:
        return self._model(self.parameters)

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
        """The keyword arguments for what was declared. Raises pydantic's ValidationError."""
        given = {} if isinstance(declared, bool) else {k: v for k, v in declared.items() if k != "required"}
        if not given:
            return {}
        options = self.options.model_validate(given)
        return {name: getattr(options, name) for name in given}


@dataclass
class ScorerPlugin(Plugin):
    pass


@dataclass
class ToolPlugin(Plugin):
    experiments: tuple[str, ...] | None = None

    @cached_property
    def arguments(self) -> type[BaseModel]:
        return self._model(inspect.signature(self.function).parameters.values())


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


def marks(function: object) -> list[Plugin]:
    return vars(function).get(_MARK, []) if inspect.isfunction(function) else []
