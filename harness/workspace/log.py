"""A command's output, written to a file as it comes, so that it can be followed and outlives an interrupt."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

LIMIT = 64 << 20  # of one file; a longer log goes on in a new one, and the one before it is kept as NAME.old
_LONGEST_LINE = 1 << 20


class Log:
    """`report` is told the elapsed seconds and the last line, about once a second."""

    def __init__(self, path: Path, redact: Callable[[str], str], report: Callable[[float, str], None]) -> None:
        self._path, self._redact, self._report = path, redact, report
        self._unfinished: dict[int, bytes] = {}  # a secret is only found in a whole line
        self._last, self._size = "", 0
        self._began = self._reported = time.monotonic()

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        return self

    def __exit__(self, *error: object) -> None:
        for rest in filter(None, self._unfinished.values()):
            self._append(rest + b"\n")

    def write(self, stream: int, chunk: bytes) -> None:
        held = self._unfinished.get(stream, b"") + chunk
        end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1 or (len(held) if len(held) > _LONGEST_LINE else 0)
        self._unfinished[stream] = held[end:]
        if end:
            self._append(held[:end])

    def tick(self) -> None:
        if (now := time.monotonic()) - self._reported >= 1:
            self._reported = now
            self._report(now - self._began, self._last)

    def _append(self, lines: bytes) -> None:
        text = self._redact(lines.decode(errors="replace"))
        self._last = "".join(text[-1000:].strip().splitlines()[-1:]) or self._last
        with suppress(OSError):  # a full disk is no reason to end hours of work
            if self._size > LIMIT:
                self._path.replace(self._path.with_suffix(".old"))
                self._size = 0
            with open(self._path, "ab") as file:
                self._size += file.write(text.encode())
