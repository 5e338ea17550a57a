"""What one process has recorded: events in `N.jsonl`, and the arrays that they refer to in `N.bin`."""

from __future__ import annotations

import _thread
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_BYTES = 2 << 30  # for each process
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class Journal:
    """No file is held open: a script may close every descriptor, and the next file that it opens would get ours."""

    folder = ""
    workdir = ""  # files are named from here
    entropy: int | None = None  # takes the place of the system's, so that a tape need keep only this number
    secrets: dict[str, str] = {}  # the values of the secret variables, by name
    number = 0  # processes are numbered in the order in which they start
    # Set by `calls`, which is loaded only with a library, since the script could see the modules that it imports.
    open_calls: Callable[[], tuple[Any, ...]] = tuple
    _pid = 0

    def begin(self) -> None:
        """Claim the next free number. A forked process comes here again, with its first event."""
        self._pid, self._lock = os.getpid(), _thread.RLock()
        self._events = self._bytes = self._offset = self._problems = 0
        while True:
            try:
                os.close(os.open(self._path("jsonl"), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
                return
            except FileExistsError:
                self.number += 1

    def write(self, kind: str, **fields: Any) -> str:
        """Append an event, and return the name by which later events refer to it."""
        if self._pid != os.getpid():
            self.begin()
        with self._lock:
            self._events += 1
            name = f"{self.number}.{self._events}"
            event = {"kind": kind, "id": name, "at": time.monotonic_ns(), **fields}
            self._append("jsonl", f"{_json(event)}\n".encode("utf-8", "replace"))
        return name

    def array(self, array: Any) -> list[Any] | None:
        """Save a NumPy array, if there is one, and return where it lies."""
        if array is None:
            return None
        if self._pid != os.getpid():
            self.begin()
        with self._lock:
            start = self._offset
            self._append("bin", array.tobytes())
            self._offset += array.nbytes
        return [self.number, start, array.dtype.str, list(array.shape)]

    def problem(self, where: str, error: BaseException) -> None:
        """Note that something went unrecorded. The error's text could quote the data, so only its type is kept."""
        self._problems += 1
        if self._problems <= 20:
            what = "the recording grew too large" if self._bytes > MOST_BYTES else type(error).__name__
            line = _json({"kind": "problem", "id": "", "at": time.monotonic_ns(), "text": f"{where}: {what}"})
            try:
                append_to(self._path("jsonl"), f"{line}\n".encode())
            except Exception:  # the script goes on, even on a full disk
                return

    def name_of(self, path: str) -> str:
        """A path from the command's folder, unless it is absolute and lies elsewhere."""
        elsewhere = os.path.isabs(path) and not path.startswith(self.workdir + os.sep)
        return path if elsewhere else os.path.relpath(path, self.workdir)

    def _append(self, suffix: str, content: bytes) -> None:
        self._bytes += len(content)
        if self._bytes > MOST_BYTES:
            raise OverflowError
        append_to(self._path(suffix), content)

    def _path(self, suffix: str) -> str:
        return f"{self.folder}/{self.number}.{suffix}"


def append_to(path: str, content: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _json(value: Any) -> str:
    """As `json.dumps`, which the script may not have imported."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPED)}"'
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(key)}:{_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_json, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    text = str(value) if isinstance(value, int) else repr(float(value))
    return _NOT_FINITE.get(text, text)


journal = Journal()
