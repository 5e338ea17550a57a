"""A command's output, kept in bounded memory however long the command runs."""

import string
from collections import deque
from collections.abc import Sequence

KEPT = 4 << 20  # of a flood: this much of the start, of the end, and of the lines between that name a metric
_LONGEST_LINE = 1 << 20
_OF_EACH_FORM = 20
# What changes from one step of a log, or one drawing of a progress bar, to the next.
_CHANGING = (string.digits + string.whitespace + "#=>+-.:?\b").encode() + bytes(range(128, 256))


class Capture:
    """Lines that hold one of `words` survive a flood."""

    def __init__(self, words: Sequence[str]) -> None:
        self.total = 0
        self.overflowed = False  # more lines name a metric than can be kept, and they are not repeats
        self._words = [word.lower().encode() for word in words]
        self._head, self._middle = bytearray(), bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = self._between = 0
        self._unfinished: dict[int, bytes] = {}

    def feed(self, stream: int, chunk: bytes) -> None:
        """Whole lines only, so that a progress bar on one stream does not land inside a line of the other."""
        self.total += len(chunk)
        held = self._unfinished.pop(stream, b"") + chunk
        end = held.rfind(b"\n") + 1
        if len(held) - end > _LONGEST_LINE:
            end = held.rfind(b"\r", end) + 1 or len(held)
        self._unfinished[stream] = held[end:]
        if end:
            self._add(held[:end])

    def text(self) -> str:
        for rest in filter(None, self._unfinished.values()):
            self._add(rest + b"\n")
        gap = f"\n[... {self._between - len(self._middle):,} bytes left out ...]\n".encode() if self._between else b""
        return b"".join([self._head, gap, self._middle, *self._tail]).decode(errors="replace")

    def _add(self, lines: bytes) -> None:
        if len(self._head) < KEPT:
            self._head += lines
            return
        self._tail.append(lines)
        self._tail_size += len(lines)
        while self._tail_size > KEPT:
            old = self._tail.popleft()
            self._tail_size -= len(old)
            self._between += len(old)
            if self._names_a_metric(old):
                self._middle += b"".join(line for line in old.splitlines(keepends=True) if self._names_a_metric(line))
        if len(self._middle) > KEPT and not self.overflowed:
            self._middle = _thinned(self._middle)
            self.overflowed = len(self._middle) > KEPT * 3 // 4

    def _names_a_metric(self, lines: bytes) -> bool:
        folded = lines.lower() if self._words else b""
        return any(word in folded for word in self._words)


def _thinned(text: bytearray) -> bytearray:
    """Of lines that differ only in their numbers, keep the first few and the last few.

    A reader then still sees each kind of line, that its value varies, and which value came last.
    """
    lines = bytes(text).splitlines(keepends=True)
    forms: dict[bytes, dict[bytes, int]] = {}
    for number, line in enumerate(lines):
        same_form = forms.setdefault(line.translate(None, _CHANGING), {})
        same_form.pop(line, None)  # of identical lines, the last stands for all
        same_form[line] = number
    groups = [list(same_form.values()) for same_form in forms.values()]
    kept = {number for group in groups for number in group[:_OF_EACH_FORM] + group[-_OF_EACH_FORM:]}
    return bytearray().join(lines[number] for number in sorted(kept))
