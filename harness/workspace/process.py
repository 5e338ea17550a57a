"""Run one command with bounded time and memory, and leave nothing of it running."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.workspace.capture import KEPT, Capture, Log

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
                    if log:
                        log.tick()
                    late = time.monotonic() - began > seconds
                    stopped = _overflow(capture) or (f"ran out of time after {seconds:.4g} s" if late else "")
                grace = time.monotonic() + 0.2  # for a `tee` that is still passing on the last lines
                while not stopped and streams.get_map() and time.monotonic() < grace:
                    _pump(streams, capture, log, 0.05)
            finally:
                _end_all(process.pid, tag)
            while not _overflow(capture) and _pump(streams, capture, log, 0):
                pass
    finally:
        os.close(watched)
        os.close(alive)
    return Outcome(process.returncode, capture.text(), time.monotonic() - began, stopped or _overflow(capture))


def _overflow(capture: Capture) -> str:
    if capture.total > OUTPUT_LIMIT:
        return f"printed more than the limit of {OUTPUT_LIMIT >> 20} MiB"
    return f"printed more than the limit of {3 * KEPT >> 20} MiB around its metrics" if capture.overflowed else ""


def _pump(streams: selectors.BaseSelector, capture: Capture, log: Log | None, wait: float) -> bool:
    ready = streams.select(wait) if streams.get_map() else []
    for key, _ in ready:
        if chunk := os.read(key.fd, 1 << 16):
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
