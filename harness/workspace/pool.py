"""Copies that are lent out, so that commands can run at once and a large file is seldom copied again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.workspace.copy import Copy
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout


class CopyPool:
    """Its copies are the folders `NAME-1`, `NAME-2` and so on. The one that came back last is lent first."""

    def __init__(self, name: Path, layout: Layout, digests: Digests) -> None:
        self._name, self._layout, self._digests = name, layout, digests
        self._free: list[Copy] = []
        self._made, self._lock = 0, threading.Lock()

    @contextmanager
    def borrow(self) -> Iterator[Copy]:
        with self._lock:
            if not self._free:
                self._made += 1
                self._free.append(Copy(Path(f"{self._name}-{self._made}"), self._layout, self._digests))
            copy = self._free.pop()
        try:
            yield copy
        finally:
            self._free.append(copy)
