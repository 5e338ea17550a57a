"""Digests of the tables that each line of the script leaves behind, from which the probe finds the line of a leak.

Only the runs that look for such a line call `start`, since following every line is slow.
"""

from __future__ import annotations

import linecache
import re
import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..runtime.calls import Call, is_installed, open_calls, site_of
from ..runtime.journal import journal

_MOST_VISITS = 30  # of one line. A longer loop is looked at again when it ends
_MOST_HELD = 12  # tables in one list or dictionary
_MOST_CELLS = 1 << 20  # of one table. Of a larger one, evenly spread rows are read

_visits: Counter[tuple[str, int]] = Counter()
_sites: dict[tuple[str, int], dict[str, Any]] = {}
_watched: list[int] = []


def start(watched: list[int]) -> None:
    """If `watched` holds positions in a file, only those rows are digested."""
    _watched.extend(watched)
    sys.settrace(_enter)


def _enter(frame: FrameType, event: str, argument: Any) -> Any:
    code = frame.f_code
    is_inline = code.co_name.startswith("<") and code.co_name != "<module>"  # a lambda is part of its line
    return None if is_inline or is_installed(code.co_filename) or open_calls.get() else _Follower()


class _Follower:
    """The trace function of one frame. Python calls it before each line, which is after the line before."""

    def __init__(self) -> None:
        self.line = ("", 0)

    def __call__(self, frame: FrameType, event: str, argument: Any) -> _Follower:
        if event in ("line", "return"):
            line = (frame.f_code.co_filename, frame.f_lineno or 0)
            _visits[line] += 1
            if line not in _sites:
                _sites[line] = site_of([frame])
            if self.line[1] and min(_visits[line], _visits[self.line]) <= _MOST_VISITS and "numpy" in sys.modules:
                self._look(frame, argument)
            self.line = line
        return self

    def _look(self, frame: FrameType, returned: Any) -> None:
        try:
            from .tables import observers  # only now, since it imports NumPy

            observers[:] = [_write]
            for name, value in [*_named_on(linecache.getline(*self.line), frame), ("return", returned)]:
                _write(value, _sites[self.line], name)
        except Exception as error:
            journal.problem("following a line", error)


def _named_on(line: str, frame: FrameType) -> Iterator[tuple[str, Any]]:
    """The variables and attributes that a line names, and what the small containers among them hold."""
    words = dict.fromkeys(re.findall(r"[^\W\d]\w*", line))
    scope = {**frame.f_globals, **frame.f_locals}
    for name in filter(scope.__contains__, words):
        value = scope[name]
        yield name, value
        attributes = getattr(value, "__dict__", {})
        yield from ((f"{name}.{word}", attributes[word]) for word in words if word in attributes)
        if type(value) in (dict, list, tuple) and len(value) <= _MOST_HELD:
            held = value.values() if isinstance(value, dict) else value
            yield from ((f"{name}[{at}]", item) for at, item in enumerate(held))


def _write(data: Any, site: dict[str, Any] | None = None, variable: str = "") -> None:
    """A table that is handed to a library has a snapshot without a line."""
    from .tables import column_digests

    if type(data).__name__ in ("DataFrame", "ndarray") and data.ndim == 2 and data.size:
        with Call("taking a snapshot", len, (), {}):  # so that the frames which this makes are not followed
            journal.write("snapshot", site=site, variable=variable, **column_digests(data, _watched, _MOST_CELLS))
