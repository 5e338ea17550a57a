"""Runs as a person watches them. Results are left to the closing account, so that each is shown once."""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from harness.engine.journal import Watcher
from harness.records.receipt import Finding, Receipt, Step
from harness.reports import terminal
from harness.reports.account import Account
from harness.reports.wording import agent
from harness.text import clip, columns_of, fit, one_line, pad, plain, width_of

LIVE_AFTER = 2  # seconds that a command runs before a terminal shows it
LOGGED_AFTER = 8  # and before a CI log does
FIRST_PAUSE, LONGEST_PAUSE = 30, 300  # between such lines in a log; each pause is twice the last
LONG_RUN = 300  # seconds. Nobody should wait for the rest of a batch of such runs to see a first result
WIDEST_LABEL = 40  # columns. A longer name does not push the other runs' lines aside

_SAID_ONCE = re.compile(r"no sandbox|`env` names|the code names")  # these notes hold for every run
_QUICK_PROBE = re.compile(r"label-probe: [^,]*, about 1?\d(\.\d+)? s\b")  # less than 20 seconds
# A search's last step passes its checks also when the patch is worse, so it is not shown as a success.
_COLOURS = {r"✗.*|\berror\[[\w-]+\]": "31", r"✓(?! on the sealed data).*": "32", r"\bwarning\[[\w-]+\]": "33"}
_ERASE_TWO_LINES = "\r\x1b[K\x1b[A\x1b[K"
_UNWRAPPED = "\x1b[?7l{}\x1b[?7h"  # a line that wrapped could not be erased


class Progress(Watcher):
    """Shows an agent's steps, and a line for each of several runs. A terminal also has two lines that are rewritten."""

    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic, verbose: bool = False) -> None:
        self.stream, self._clock, self._verbose, self._lock = stream, clock, verbose, threading.RLock()
        self._terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")
        self._labels: dict[str, str] = {}  # by run
        self._at_once, self._ended, self._width, self._has_written = False, 0, 0, False
        self._said: set[str] = set()  # what holds for many runs, and is said once
        self._live: Path | None = None  # the log of the command that the terminal shows
        self._next_due, self._pause = 0.0, FIRST_PAUSE  # when a running command may next be shown

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        totals, seen = Counter(run.cell for run in runs), Counter[str]()
        for run in runs:
            seen[run.cell] += 1
            self._labels[run.id] = run.cell + (f" #{seen[run.cell]}" if totals[run.cell] > 1 else "")
        self._at_once = at_once and len(runs) > 1
        self._width = max((n for n in map(columns_of, self._labels.values()) if n <= WIDEST_LABEL), default=0)

    def began(self, run: Receipt) -> None:
        how = agent(run) + (": no model is called" if run.backend == "scripted" else "")
        how += "; every step but `sealed` is on stand-in rows" if run.on_stand_in else ""
        if self._shows_steps(run):
            self._write(run, f"began ({how})" if self._at_once else f"{self._labels[run.id]}  ({how})")

    def noted(self, run: Receipt, text: str) -> None:
        if _SAID_ONCE.match(text):
            self._write(None, f"note: {text}" if self._is_new(text) else "")
        elif self._verbose or not _QUICK_PROBE.match(text):
            self._write(run, f"  note: {text}")

    def running(self, run: Receipt, seconds: float, line: str, log: Path) -> None:
        if seconds < (LIVE_AFTER if self._terminal else LOGGED_AFTER):
            return
        status = f"  running for {_duration(seconds)}" + (f": {one_line(line)}" if line.strip() else "")
        place = f"    its output is in {os.path.relpath(log)}"
        with self._lock:
            if self._clock() < self._next_due and log != self._live:
                return
            if self._terminal:
                width = (width_of(self.stream) or 80) - 1
                lines = (clip(plain(each), width) for each in (self._led(run, status), place))
                self._emit(_UNWRAPPED.format("\n".join(lines)), log)
                self._next_due = self._clock() + LIVE_AFTER  # of several commands, one keeps the lines until it ends
            else:
                self._write(run, f"{status}\n{place}")
                self._next_due, self._pause = self._clock() + self._pause, min(2 * self._pause, LONGEST_PAUSE)

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        if self._shows_steps(run):
            shown = [finding for finding in findings if self._verbose or finding.severity == "error"]
            lines = [terminal.step_line(run, step, findings)] if step else []
            self._write(run, "\n".join(lines + terminal.finding_lines(shown, whole=self._verbose)))

    def ended(self, run: Receipt) -> None:
        self._ended += 1
        is_last, account = self._ended == len(self._labels), Account.of_run(run)
        if len(self._labels) > 1 and (self._at_once or not self._shows_steps(run) or not run.checked):
            mark = {"passed": "✓", "differs": "≠", "worse": "≠"}.get(account.status, "✗")
            parts = [f"  {mark} {run.status}{account.but}"]
            parts += [] if run.checked else [one_line(run.reason)]
            parts += [f"{self._ended} of {len(self._labels)} done"] * self._at_once
            # The closing account has the errors too, so they are told here only where it may be long in coming.
            is_early = run.seconds * (len(self._labels) - self._ended) > FIRST_PAUSE and not self._shows_steps(run)
            errors = [f for f in run.current if f.severity == "error" and is_early]
            news = terminal.finding_lines([f for f in errors if self._is_new(f.message)], whole=False)
            self._write(run, "; ".join(parts))
            self._write(None, "\n".join(news))
        elif run.status == "error":  # standard output may be a file, or a pipe that the same interrupt has closed
            self._write(run, f"error: {one_line(run.reason, 200)}")
        if run.seconds > LONG_RUN and not is_last:
            self._write(run, "\n".join(f"  {row.key} {row.value_and_warning}" for row in account.rows[:4]))
        self._emit("\n" if is_last and self._has_written else "")

    def _shows_steps(self, run: Receipt) -> bool:
        return self._verbose or run.backend != "none"

    def _is_new(self, text: str) -> bool:
        with self._lock:
            new = text not in self._said
            self._said.add(text)
        return new

    def _led(self, run: Receipt | None, line: str) -> str:
        """Put the run's name before a line, unless it stands under that run's own heading."""
        if run and self._at_once:
            return f"{pad(self._labels[run.id], self._width)} | {line.removeprefix('  ')}"
        if run and len(self._labels) > 1 and not self._shows_steps(run):
            return f"{pad(self._labels[run.id], self._width)}{line}"
        return line

    def _write(self, run: Receipt | None, text: str) -> None:
        text = fit("".join(f"{plain(self._led(run, line))}\n" for line in plain(text).splitlines()), self.stream)
        for pattern, code in _COLOURS.items() if self._colour else ():
            text = re.sub(pattern, f"\x1b[{code}m\\g<0>\x1b[0m", text)
        self._has_written |= bool(text)
        self._emit(text)

    def _emit(self, text: str, live: Path | None = None) -> None:
        with self._lock, suppress(OSError):  # if nobody is watching any more, that is no reason to lose the run
            erased, self._live = _ERASE_TWO_LINES if self._live else "", live
            self.stream.write(erased + text)
            self.stream.flush()


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
