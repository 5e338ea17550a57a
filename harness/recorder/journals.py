"""A recording's files: the events of all its processes, in the order in which they happened."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

Event = dict[str, Any]


class Journals:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        journals = [path for path in folder.glob("*.jsonl") if path.is_file() and not path.is_symlink()]
        self.processes = len(journals)
        self.events = sorted((event for path in journals for event in _read(path)), key=lambda event: event["at"])

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind]

    def array(self, place: list[Any]) -> NDArray[Any]:
        """The array that `Journal.array` saved. Raises ValueError if the file does not hold it."""
        import numpy as np

        process, offset, dtype, shape = place
        path = self.folder / f"{int(process)}.bin"
        count = int(np.prod(shape))
        if count and (path.is_symlink() or offset + count * np.dtype(dtype).itemsize > path.stat().st_size):
            raise ValueError("an array is cut short")
        return np.fromfile(path, dtype, count, offset=offset).reshape(shape) if count else np.zeros(shape, dtype)


def _read(path: Path) -> list[Event]:
    events = []
    for line in path.read_bytes().split(b"\n"):
        with suppress(ValueError, RecursionError):  # a process that was killed leaves half a line
            event = json.loads(line)
            if isinstance(event, dict) and isinstance(event.get("at"), int) and {"kind", "id"} <= event.keys():
                events.append(event)
    return events
