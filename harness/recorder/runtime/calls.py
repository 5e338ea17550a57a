"""One call of a watched function, and the wrapper that sees it. The calls that a library makes are not the script's."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import linecache
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType, TracebackType
from typing import Any

from .journal import journal

# A watcher is a generator. It runs up to its `yield` before the call, and on from there once `call.result` is set.
Watching = Iterator[None]

# A call that a module with one of these prefixes makes is the library's business, unless the module is one that only
# passes on a call of the script's. Each source adds its own.
libraries: list[str] = []
passing_on: list[str] = []
# The watched calls that have not returned yet, the script's own first.
open_calls: contextvars.ContextVar[tuple[Call, ...]] = contextvars.ContextVar("open_calls", default=())
journal.open_calls = open_calls.get

_INSTALLED = os.path.dirname(os.__file__) + os.sep
_IGNORE_ALL = ("ignore", None, Warning, None, 0)
_patched: weakref.WeakSet[type] = weakref.WeakSet()
signature = functools.lru_cache(maxsize=512)(inspect.signature)


class Call:
    """A call is open for the length of a `with` block, and the calls that are made meanwhile are `within` it."""

    def __init__(self, role: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.role, self.function, self.args, self.kwargs = role, function, args, kwargs
        self.name: str = function.__name__
        self.within: tuple[Call, ...] = ()
        self.result: Any = None
        self.site: dict[str, Any] | None = None  # None for a call that a library made
        self.frames: list[FrameType] = []  # the script's own that led here, the innermost first
        self.watching: Watching = iter(())
        self.notes: dict[str, Any] = {}  # what the calls within this one have left for its watcher

    def __enter__(self) -> Call:
        self.within = open_calls.get()
        open_calls.set((*self.within, self))
        return self

    def __exit__(self, kind: object, error: Any, traceback: TracebackType | None) -> None:
        open_calls.set(self.within)
        self.watching, self.within, self.frames = iter(()), (), []  # no cycle keeps the script's arrays alive
        if traceback:
            error.__traceback__ = traceback.tb_next  # the recorder's frame is left out

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments that were given, by name and in the order of the signature."""
        return dict(signature(self.function).bind_partial(*self.args, **self.kwargs).arguments)

    def argument(self, position: int, *names: str) -> Any:
        """The argument at this position, or else the one with one of these names, or else None."""
        if position < len(self.args):
            return self.args[position]
        own_name = list(signature(self.function).parameters)[position:][:1]
        return next((self.kwargs[name] for name in (*names, *own_name) if name in self.kwargs), None)

    def write(self, kind: str, **fields: Any) -> str:
        return journal.write(kind, site=self.site, **fields)

    def advance(self) -> None:
        """Run the watcher to its next stop. Neither its errors nor its warnings reach the script."""
        filters: Any = warnings.filters
        filters.insert(0, _IGNORE_ALL)  # `catch_warnings` would make the script's own warnings show again
        errstate = getattr(sys.modules.get("numpy"), "errstate", None)
        try:
            with errstate(all="ignore") if errstate else contextlib.nullcontext():
                next(self.watching, None)
        except Exception as error:
            journal.problem(self.name, error)
        finally:
            if _IGNORE_ALL in filters:
                filters.remove(_IGNORE_ALL)


class Watch:
    """The watchers of one function: one for the script's own calls, and one for those that a library makes."""

    def __init__(self, own: Callable[[Call], Watching], nested: Callable[[Call], Watching] | None = None) -> None:
        self.own, self.nested = own, nested

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()  # a class of the script's own is pickled with its methods, which then watch nothing

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(self.own.__name__, function, args, kwargs)
        call.watching = self._watching(call)
        return call

    def _watching(self, call: Call) -> Watching:
        call.frames = [] if call.within else script_frames()
        if call.frames:
            call.site = site_of(call.frames)
            yield from self.own(call)
        elif self.nested:
            yield from self.nested(call)


def wrap(function: Any, watch: Watch) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not watch:
            return function(*args, **kwargs)
        with watch.call(function, args, kwargs) as call:
            call.advance()
            call.result = function(*args, **kwargs)
            call.advance()
        return call.result

    return wrapper


def watch_functions(module: Any, watches: dict[str, Watch]) -> None:
    """Wrap each of these functions that the module defines. That is where `pickle` looks for it."""
    for name, watch in watches.items():
        function = vars(module).get(name)
        if isinstance(function, FunctionType) and function.__module__ == module.__name__:
            setattr(module, name, wrap(function, watch))


def watch_methods(base: Any, watches: dict[str, Watch]) -> None:
    """Wrap these methods in a class, in its subclasses, and in those that will be defined later."""
    own = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: Any, /, **options: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**options)
        try:
            _watch_class(cls, watches)
        except Exception as error:
            journal.problem(f"defining {cls.__name__}", error)

    base.__init_subclass__ = classmethod(__init_subclass__)
    family = [base]
    for cls in family:
        family += cls.__subclasses__()
        _watch_class(cls, watches)


def _watch_class(cls: type, watches: dict[str, Watch]) -> None:
    for owner in [owner for owner in cls.__mro__ if owner not in _patched]:  # `score` often comes from a mixin
        _patched.add(owner)
        for name, watch in watches.items():
            method: Any = vars(owner).get(name)
            if isinstance(method, FunctionType):
                setattr(owner, name, wrap(method, watch))
            elif isinstance(getattr(method, "fn", None), FunctionType):  # made by scikit-learn's `available_if`
                method.fn = wrap(method.fn, watch)


def is_installed(file: str) -> bool:
    """Is this the file of a package, of Python itself or of the recorder, and so not the script's own?"""
    return "-packages/" in file or file.startswith((_INSTALLED, "<frozen", "<harness recorder"))


def script_frames() -> list[FrameType]:
    """The script's frames that led here. There are none if a library made the call, as in a worker of a search."""
    own: list[FrameType] = []
    installed: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module, file = f"{frame.f_globals.get('__name__')}.", frame.f_code.co_filename
        if module.startswith(tuple(libraries)):
            if not module.startswith(tuple(passing_on)):
                return []
        elif "importlib._bootstrap" not in file:
            (installed if is_installed(file) else own).append(frame)
        frame = frame.f_back
    return own or installed


def variables(frames: list[FrameType]) -> list[Any]:
    """The values of the script's variables: in its innermost frames, and in its module."""
    scopes = [*(frame.f_locals for frame in frames[:3]), frames[0].f_globals]
    found = {id(value): value for scope in scopes for name, value in list(scope.items()) if name[:1] != "_"}
    return list(found.values())


def site_of(frames: list[FrameType]) -> dict[str, Any]:
    """The fields of a `graph.Site`. A notebook's kernel makes a file of each cell, which is named by its number."""
    file, line = frames[0].f_code.co_filename, frames[0].f_lineno
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    cell = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(file)
    name = journal.name_of(file) if cell is None else f"{os.environ.get('HARNESS_NOTEBOOK', 'notebook')}:cell {cell}"
    return {
        "place": f"{name}:{line}",
        "source": linecache.getline(file, line).strip()[:200],
        "path": " ".join(f"{each.f_lineno}.{each.f_lasti}" for each in frames[:8]),  # the same for each turn of a loop
    }
