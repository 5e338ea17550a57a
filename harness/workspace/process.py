"""Run one command with bounded time and memory, log its output as it comes, and leave nothing of it running."""

import os
import selectors
import signal
import string
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.text import decode_output

OUTPUT_LIMIT = 1 << 30
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# The subshell waits on a pipe that only the harness holds open. If the harness is killed, it acts as `_end_all`.
# It is an orphan, or a script that waits for all its children would wait for it too.
_WATCHDOG = """
({
    read -r _ <&"$1"
    for file in $(grep -lsxz "HARNESS_PROCESS=$HARNESS_PROCESS" /proc/[0-9]*/environ); do
        [ "${file//[!0-9]}" = $BASHPID ] || kill -KILL "${file//[!0-9]}"
    done
    kill -KILL 0
} >/dev/null 2>&1 &)
fd=$1; shift; eval "exec $fd<&-"; exec "$@"
"""
KEPT = 4 << 20  # of a flood: this much of the start, of the end, and of the lines between that name a metric
LOG_LIMIT = 64 << 20  # of one file; a longer log goes on in a new one, and the one before it is kept as NAME.old
_LONGEST_LINE = 1 << 20
_OF_EACH_FORM = 20
# What changes from one step of a log, or one drawing of a progress bar, to the next.
_CHANGING = (string.digits + string.whitespace + "#=>+-.:?\b").encode() + bytes(range(128, 256))


@dataclass(frozen=True)
class Outcome:
    code: int
    text: str
    seconds: float = 0
    stopped: str = ""  # why the harness ended it: "ran out of time after 600 s"
    stage: str = ""  # the `prepare` stage that this is the outcome of, if one failed
    absent: list[str] = field(default_factory=list)  # what it failed to find, and would have found by hand

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped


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

    @property
    def excess(self) -> str:
        """Why the command must be stopped for what it has printed, if it must."""
        if self.total > OUTPUT_LIMIT:
            return f"printed more than the limit of {OUTPUT_LIMIT >> 20} MiB"
        return f"printed more than the limit of {3 * KEPT >> 20} MiB around its metrics" if self.overflowed else ""

    def feed(self, stream: int, chunk: bytes) -> None:
        """Take output in whole lines, so that a progress bar on one stream lands in no line of the other."""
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
        return decode_output(b"".join([self._head, gap, self._middle, *self._tail]))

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


class Log:
    """`report` is told the elapsed seconds and the last line, about once a second.

    If it returns a reason, the command is stopped.
    """

    def __init__(self, path: Path, redact: Callable[[str], str], report: Callable[[float, str], str | None]) -> None:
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

    def tick(self) -> str:
        now = time.monotonic()
        if now - self._reported < 1:
            return ""
        self._reported = now
        return self._report(now - self._began, self._last) or ""

    def _append(self, lines: bytes) -> None:
        text = self._redact(decode_output(lines))
        self._last = "".join(text[-1000:].strip().splitlines()[-1:]) or self._last
        with suppress(OSError):  # a full disk is no reason to end hours of work
            if self._size > LOG_LIMIT:
                self._path.replace(self._path.with_suffix(".old"))
                self._size = 0
            with open(self._path, "ab") as file:
                self._size += file.write(text.encode())


def execute(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
    interrupted: threading.Event,
    words: Sequence[str] = (),
    log: Log | None = None,
) -> Outcome:
    """Lines that hold one of `words` survive a flood of output. `log` is given the output as it comes."""
    began, tag = time.monotonic(), os.urandom(8).hex()
    capture, stopped = Capture(words), ""
    watched, alive = os.pipe()
    try:
        process = subprocess.Popen(
            ["bash", "-c", _WATCHDOG, "bash", str(watched), *argv],
            cwd=folder,
            env={**env, "HARNESS_PROCESS": tag},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[watched],
            start_new_session=True,
        )
        with process, selectors.DefaultSelector() as streams:
            try:
                for stream in (process.stdout, process.stderr):
                    assert stream
                    streams.register(stream, selectors.EVENT_READ)
                while process.poll() is None and not stopped:
                    if interrupted.is_set():
                        raise KeyboardInterrupt
                    if not streams.get_map():
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(0.1)
                    _pump(streams, capture, log, 0.1)
                    late = time.monotonic() - began > seconds
                    stopped = capture.excess or (f"ran out of time after {seconds:.4g} s" if late else "")
                    stopped = stopped or (log.tick() if log else "")
                grace = time.monotonic() + 0.2  # for a `tee` that is still passing on the last lines
                while not stopped and streams.get_map() and time.monotonic() < grace:
                    _pump(streams, capture, log, 0.05)
            finally:
                _end_all(process.pid, tag)
            while not capture.excess and _pump(streams, capture, log, 0):
                pass
    finally:
        os.close(watched)
        os.close(alive)
    return Outcome(process.returncode, capture.text(), time.monotonic() - began, stopped or capture.excess)


def _pump(streams: selectors.BaseSelector, capture: Capture, log: Log | None, wait: float) -> bool:
    ready = streams.select(wait) if streams.get_map() else []
    for key, _ in ready:
        chunk = os.read(key.fd, 1 << 16)
        if chunk:
            capture.feed(key.fd, chunk)
            if log:
                log.write(key.fd, chunk)
        else:
            streams.unregister(key.fileobj)
    return bool(ready)


def _end_all(group: int, tag: str) -> None:
    """End the process group, and any child that left it: those still carry the command's tag."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    mark = f"HARNESS_PROCESS={tag}".encode()
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            if mark in file.read():
                os.kill(int(pid), signal.SIGKILL)


@contextmanager
def deferred(stop: threading.Event) -> Iterator[None]:
    """Within the block, a signal that would raise KeyboardInterrupt only sets `stop`, so it costs no receipt."""
    main = threading.current_thread() is threading.main_thread()
    raising = [number for number in SIGNALS if main and signal.getsignal(number) is signal.default_int_handler]
    for number in raising:
        signal.signal(number, lambda *_: stop.set())
    try:
        yield
    finally:
        for number in raising:
            signal.signal(number, signal.default_int_handler)
