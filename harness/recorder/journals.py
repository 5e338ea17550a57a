"""A recording's files: the events of all its processes, in the order in which they happened."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RecordedEvent = dict[str, Any]
Ints = NDArray[np.int64]


class Journals:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        journals = [path for path in folder.glob("*.jsonl") if path.is_file() and not path.is_symlink()]
        self.processes = len(journals)
        self.events = sorted((event for path in journals for event in _read(path)), key=lambda event: event["at"])

    def of_kind(self, kind: str) -> list[RecordedEvent]:
        return [event for event in self.events if event["kind"] == kind]

    def array(self, place: list[Any]) -> NDArray[Any]:
        """The array that `Journal.array` saved. Raises ValueError if the file does not hold it."""
        process, offset, dtype, shape = place
        path = self.folder / f"{int(process)}.bin"
        count = int(np.prod(shape))
        if count and (path.is_symlink() or offset + count * np.dtype(dtype).itemsize > path.stat().st_size):
            raise ValueError("an array is cut short")
        return np.fromfile(path, dtype, count, offset=offset).reshape(shape) if count else np.zeros(shape, dtype)


class Matrix:
    """A matrix as `sources.tables` wrote it. Its arrays are read when they are asked for."""

    def __init__(self, event: RecordedEvent, journals: Journals) -> None:
        self.event, self.journals = event, journals
        self.key, self.width, self.marks = event["key"], event["width"], event["marks"]

    @cached_property
    def digests(self) -> NDArray[np.uint64]:
        return self.array("digests")

    def array(self, name: str) -> NDArray[Any]:
        return self.journals.array(self.event[name])

    def find(self, other: Matrix) -> Ints:
        """For each row of `other`, the position here of a row with the same cells, or -1."""
        order, ordered = self._sorted
        at = np.searchsorted(ordered, other.digests).clip(max=len(order) - 1)
        return np.where(ordered[at] == other.digests, order[at], -1)

    def exactly(self, other: Matrix, found: Ints) -> Ints:
        """The same, but with -1 where the row could as well be a twin of that one."""
        size = len(found)
        starts = np.flatnonzero(self.digests[: max(0, len(self.digests) - size + 1)] == other.digests[0])
        slices = [at for at in starts[:2000] if np.array_equal(self.digests[at : at + size], other.digests)]
        if len(slices) == 1 and (other.digests != other.digests[0]).any():
            return np.arange(slices[0], slices[0] + size)
        ordered = self._sorted[1]
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        unsure = np.isin(other.digests, repeated) | (10 * len(repeated) > len(ordered))
        return np.where(unsure, -1, found)

    @cached_property
    def _sorted(self) -> tuple[Ints, NDArray[np.uint64]]:
        order = np.argsort(self.digests, kind="stable")
        return order, self.digests[order]


def process_of(event: RecordedEvent) -> str:
    return str(event["id"]).partition(".")[0]


def _read(path: Path) -> list[RecordedEvent]:
    events = []
    for line in path.read_bytes().split(b"\n"):
        with suppress(ValueError, RecursionError):  # a process that was killed leaves half a line
            event = json.loads(line)
            if isinstance(event, dict) and isinstance(event.get("at"), int) and {"kind", "id"} <= event.keys():
                events.append(event)
    return events
