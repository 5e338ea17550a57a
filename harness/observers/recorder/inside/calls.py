"""One call of a watched function, and the wrapper that sees it."""

from __future__ import annotations

import functools
import inspect
import linecache
import os
import sys
import threading
import warnings

import numpy as np

from .journal import journal
from .watched import LIBRARIES, PASSING_ON

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import FrameType
    from typing import Any

    # A watcher runs up to its `yield` before the call, and on from there once `call.result` is set.
    Watching = Generator[None, None, None]
    Watcher = Callable[["Call"], Watching]

_INSTALLED = os.path.dirname(os.__file__) + os.sep
_IGNORE_ALL = ("ignore", None, Warning, None, 0)
_threads = threading.local()


class Call:
    def __init__(self, role: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.role, self.function, self.args, self.kwargs = role, function, args, kwargs
        self.name: str = function.__name__
        self.within: list[Call] = open_calls()[:]  # the watched calls that led to this one, the script's first
        self.result: Any = None
        self.site: dict[str, Any] | None = None  # None for a call that a library made
        self.watching: Watching | None = None
        # What calls within this one have left for its watcher:
        self.metrics: list[Call] = []
        self.folds: list[tuple[Any, Any]] | None = None
        self.check_fit: Callable[[Call], None] | None = None

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """Those that were given, by name and in the order of the signature."""
        return dict(_signature(self.function).bind_partial(*self.args, **self.kwargs).arguments)

    def argument(self, position: int, *names: str) -> Any:
        """The argument at this position, or else the one with one of these names, or else None."""
        if position < len(self.args):
            return self.args[position]
        return next(
            (self.kwargs[name] for name in (*names, *_names(self.function)[position:][:1]) if name in self.kwargs), None
        )

    def write(self, kind: str, **fields: Any) -> str:
        return journal.write(kind, site=self.site, **fields)

    def advance(self) -> None:
        """Run the watcher to its next stop. Neither its errors nor its warnings reach the script."""
        filters: Any = warnings.filters
        filters.insert(0, _IGNORE_ALL)  # `catch_warnings` would make the script's own warnings show again
        try:
            with np.errstate(all="ignore"):
                next(self.watching or iter(()), None)
        except Exception as error:
            journal.problem(self.name, error)
        finally:
            if _IGNORE_ALL in filters:
                filters.remove(_IGNORE_ALL)


class Watch:
    """How the calls of one function are seen."""

    def __init__(self, role: str, own: Watcher, nested: Watcher | None) -> None:
        self.role, self.own, self.nested = role, own, nested

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()  # a class of the script's own is pickled with its methods, which then watch nothing

    def begin(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(self.role, function, args, kwargs)
        open_calls().append(call)
        try:
            call.site = None if call.within else _site(sys._getframe(2))
            if watcher := self.own if call.site else self.nested:
                call.watching = watcher(call)
                call.advance()
        except Exception as error:
            journal.problem(call.name, error)
        except BaseException:
            self.leave(call)
            raise
        return call

    def end(self, call: Call, result: Any) -> Any:
        call.result = result
        try:
            if call.watching:
                call.advance()
        finally:
            self.leave(call)
        return call.result

    def leave(self, call: Call) -> None:
        del open_calls()[len(call.within) :]
        call.watching, call.check_fit, call.within = None, None, []  # no cycle keeps the script's arrays alive
        call.metrics = call.metrics if call.site is None else []


def wrap(function: Any, watch: Watch) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not watch:
            return function(*args, **kwargs)
        call = watch.begin(function, args, kwargs)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            watch.leave(call)
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # this frame is left out
            raise
        return watch.end(call, result)

    return wrapper


def open_calls() -> list[Call]:
    calls: list[Call] = vars(_threads).setdefault("calls", [])
    return calls


@functools.lru_cache(maxsize=512)
def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(function)


def _names(function: Any) -> list[str]:
    return list(_signature(function).parameters)


def _site(frame: FrameType | None) -> dict[str, Any] | None:
    """The script's line that made a call, or None if a library made it, as in a worker of a search."""
    own: list[FrameType] = []
    installed: list[FrameType] = []
    while frame:
        module, file = f"{frame.f_globals.get('__name__')}.", frame.f_code.co_filename
        if module.startswith(LIBRARIES):
            if not module.startswith(PASSING_ON):
                return None
        elif "importlib._bootstrap" not in file:
            is_installed = "-packages/" in file or file.startswith((_INSTALLED, "<frozen"))
            (installed if is_installed else own).append(frame)
        frame = frame.f_back
    if not (frames := own or installed):
        return None
    file, line = frames[0].f_code.co_filename, frames[0].f_lineno
    return {
        "place": f"{_cell(file) or journal.name_of(file)}:{line}",
        "source": linecache.getline(file, line).strip()[:200],
        "path": " ".join(f"{each.f_lineno}.{each.f_lasti}" for each in frames[:8]),  # the same for each turn of a loop
    }


def _cell(file: str) -> str:
    """`study.ipynb:cell 3`, if this is the file that a notebook's kernel made of a cell."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(file)
    return "" if number is None else f"{os.environ.get('HARNESS_NOTEBOOK', 'notebook')}:cell {number}"
