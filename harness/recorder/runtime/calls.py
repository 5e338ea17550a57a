"""One call of a watched function, and the wrapper that sees it."""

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
from types import FunctionType

from .journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from types import FrameType
    from typing import Any

    # A watcher runs up to its `yield` before the call, and on from there once `call.result` is set.
    Watching = Generator[None, None, None]
    Watcher = Callable[["Call"], Watching]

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


class Call:
    def __init__(self, role: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.role, self.function, self.args, self.kwargs = role, function, args, kwargs
        self.name: str = function.__name__
        self.within = open_calls.get()
        self.result: Any = None
        self.answered = False
        self.site: dict[str, Any] | None = None  # None for a call that a library made
        self.frames: list[FrameType] = []  # the script's own that led here, the innermost first
        self.watching: Watching | None = None
        self.notes: dict[str, Any] = {}  # what the calls within this one have left for its watcher

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments that were given, by name and in the order of the signature."""
        return dict(_signature(self.function).bind_partial(*self.args, **self.kwargs).arguments)

    def argument(self, position: int, *names: str) -> Any:
        """The argument at this position, or else the one with one of these names, or else None."""
        if position < len(self.args):
            return self.args[position]
        own_name = list(_signature(self.function).parameters)[position:][:1]
        return next((self.kwargs[name] for name in (*names, *own_name) if name in self.kwargs), None)

    def answer(self, result: Any) -> None:
        """Give the caller this result in place of making the call. A watcher may do so before its `yield`."""
        self.result, self.answered = result, True

    def write(self, kind: str, **fields: Any) -> str:
        return journal.write(kind, site=self.site, **fields)

    def advance(self) -> None:
        """Run the watcher to its next stop. Neither its errors nor its warnings reach the script."""
        filters: Any = warnings.filters
        filters.insert(0, _IGNORE_ALL)  # `catch_warnings` would make the script's own warnings show again
        errstate = getattr(sys.modules.get("numpy"), "errstate", None)
        try:
            with errstate(all="ignore") if errstate else contextlib.nullcontext():
                next(self.watching or iter(()), None)
        except Exception as error:
            journal.problem(self.name, error)
        finally:
            if _IGNORE_ALL in filters:
                filters.remove(_IGNORE_ALL)


class Watch:
    """The watchers of one function: one for the script's own calls, and one for those that a library makes."""

    def __init__(self, own: Watcher, nested: Watcher | None = None) -> None:
        self.own, self.nested = own, nested

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, ()  # a class of the script's own is pickled with its methods, which then watch nothing

    def begin(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = Call(self.own.__name__, function, args, kwargs)
        open_calls.set((*call.within, call))
        try:
            call.frames = [] if call.within else _script_frames(sys._getframe(2))
            call.site = _site(call.frames) if call.frames else None
            watcher = self.own if call.site else self.nested
            if watcher:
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

    def leave(self, call: Call, error: BaseException | None = None) -> None:
        open_calls.set(call.within)
        call.watching, call.within, call.frames = None, (), []  # no cycle keeps the script's arrays alive
        if error and error.__traceback__:
            error.__traceback__ = error.__traceback__.tb_next  # the wrapper's frame is left out


def wrap(function: Any, watch: Watch) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not watch:
            return function(*args, **kwargs)
        call = watch.begin(function, args, kwargs)
        try:
            result = call.result if call.answered else function(*args, **kwargs)
        except BaseException as error:
            watch.leave(call, error)
            raise
        return watch.end(call, result)

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        if not watch:
            return await function(*args, **kwargs)
        call = watch.begin(function, args, kwargs)
        try:
            result = call.result if call.answered else await function(*args, **kwargs)
        except BaseException as error:
            watch.leave(call, error)
            raise
        return watch.end(call, result)

    return functools.wraps(function)(async_wrapper if inspect.iscoroutinefunction(function) else wrapper)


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
    for owner in cls.__mro__:  # `score` and `predict` often come from a mixin
        if owner in _patched:
            continue
        _patched.add(owner)
        for name, watch in watches.items():
            method: Any = vars(owner).get(name)
            if isinstance(method, FunctionType):
                setattr(owner, name, wrap(method, watch))
            elif isinstance(getattr(method, "fn", None), FunctionType):  # made by scikit-learn's `available_if`
                method.fn = wrap(method.fn, watch)


@functools.lru_cache(maxsize=512)
def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(function)


def is_installed(file: str) -> bool:
    """Is this the file of a package, of Python itself or of the recorder, and so not the script's own?"""
    return "-packages/" in file or file.startswith((_INSTALLED, "<frozen", "<harness recorder"))


def _script_frames(frame: FrameType | None) -> list[FrameType]:
    """The script's frames that led to a call. There are none if a library made it, as in a worker of a search."""
    own: list[FrameType] = []
    installed: list[FrameType] = []
    while frame:
        module, file = f"{frame.f_globals.get('__name__')}.", frame.f_code.co_filename
        if module.startswith(tuple(libraries)):
            if not module.startswith(tuple(passing_on)):
                return []
        elif "importlib._bootstrap" not in file:
            (installed if is_installed(file) else own).append(frame)
        frame = frame.f_back
    return own or installed


def _site(frames: list[FrameType]) -> dict[str, Any]:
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
