"""Runs as a person watches them. Only a terminal has lines that are rewritten: those about a running command."""

import os
import re
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from harness.engine.watcher import Watcher
from harness.records.receipt import Finding, Receipt, Step
from harness.reports import terminal
from harness.reports.notices import on_stand_in
from harness.reports.view import ExperimentView
from harness.reports.wording import agent
from harness.text import one_line, plain

LIVE_AFTER = 2  # seconds that a command runs before a terminal shows it
LOGGED_AFTER = 8  # and before a CI log does
FIRST_PAUSE, LONGEST_PAUSE = 30, 300  # between such lines in a log; each pause is twice the last
MOST_ROWS = 4  # a run with more results leaves them to the closing table

# Every other note is shown each time. The probe's runs are quick if they will take less than 20 seconds.
_SAID_ONCE = re.compile(
    r"(?P<same>(?:no sandbox|`env` names|the code names).*)"
    r"|(?P<runs>label-probe: [^,]*), about 1?\d(\.\d+)? s\b(?P<why>.*)",
    re.S,
)
_COLOURS = {r"✗.*|\berror\[[\w-]+\]": "31", r"✓.*": "32", r"\bwarning\[[\w-]+\]": "33"}
_ERASE_TWO_LINES = "\r\x1b[K\x1b[A\x1b[K"
_UNWRAPPED = "\x1b[?7l{}\x1b[?7h"  # a line that wrapped could not be erased


class Progress(Watcher):
    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self.stream, self._clock, self._lock = stream, clock, threading.RLock()
        self._terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and not os.environ.get("NO_COLOR")
        self._labels: dict[str, str] = {}  # by run
        self._at_once, self._ended, self._width = False, 0, 0
        self._said: set[str] = set()  # what holds for many runs, and is said once
        self._section = ""  # what the latest lines were about; an empty line sets the next apart
        self._live: Path | None = None  # the log of the command that the terminal shows
        self._next_due, self._pause = 0.0, FIRST_PAUSE  # when a running command may next be shown

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        totals, seen = Counter(run.cell for run in runs), Counter[str]()
        for run in runs:
            seen[run.cell] += 1
            self._labels[run.id] = run.cell + (f" #{seen[run.cell]}" if totals[run.cell] > 1 else "")
        self._at_once = at_once and len(runs) > 1
        self._width = max(map(len, self._labels.values()))

    def began(self, run: Receipt) -> None:
        how = agent(run) + (": no model is called" if run.backend == "scripted" else "")
        how += "; every step but `sealed` is on stand-in rows" if on_stand_in(run) else ""
        section = run.experiment if _in_one_line(run) else self._labels[run.id]
        if self._at_once:
            self._write(run, "" if _in_one_line(run) else f"began ({how})")
        elif section != self._section:
            self._write(run, "\n" * bool(self._section) + f"{section}  ({how})")
            self._section = section

    def noted(self, run: Receipt, text: str) -> None:
        once = _SAID_ONCE.match(text)
        if once:
            self._write(run, f"  note: {once[0]}" if self._is_new(once["same"] or once["runs"] + once["why"]) else "")
        else:
            self._write(run, f"  {self._cell(run)}note: {text}")

    def running(self, run: Receipt, seconds: float, line: str, log: Path) -> None:
        if seconds < (LIVE_AFTER if self._terminal else LOGGED_AFTER):
            return
        status = f"  {self._cell(run)}running for {_duration(seconds)}" + (
            f": {one_line(line)}" if line.strip() else ""
        )
        place = f"  its output is in {os.path.relpath(log)}"
        with self._lock:
            if self._clock() < self._next_due and log != self._live:
                return
            if self._terminal:
                width = shutil.get_terminal_size().columns - 1
                self._emit(_UNWRAPPED.format(f"{plain(self._lead(run) + status)[:width]}\n{plain(place)[:width]}"), log)
                self._next_due = self._clock() + LIVE_AFTER  # of several commands, one keeps the lines until it ends
            else:
                self._write(run, f"{status}\n  {place}")
                self._next_due, self._pause = self._clock() + self._pause, min(2 * self._pause, LONGEST_PAUSE)

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        # With several runs under way, the findings of a run are shown at its end, in one piece.
        lines = terminal.step_lines(run, step, [] if self._at_once else findings)
        self._write(run, "" if _in_one_line(run) else "\n".join(lines))

    def ended(self, run: Receipt) -> None:
        self._ended += 1
        view, done = ExperimentView.of_run(run), f"{self._ended} of {len(self._labels)} done"
        rows, status = view.cells[0].rows, run.status + (f", but {view.reservations}" if view.reservations else "")
        results = [f"  {terminal.row_line(row)}" for row in rows] if len(rows) <= MOST_ROWS else []
        results += [] if run.checked else [f"  {run.status}: {one_line(run.reason, 200)}"]
        findings = run.warnings if run.checked else run.current
        if _in_one_line(run):
            mark = {"passed": "✓", "differs": "≠"}.get(run.status, "✗")
            outcome = f"{rows[0].key} {rows[0].value_and_warning}" if rows else one_line(run.reason)
            line = f"  {self._cell(run)}{mark} {status}  {outcome}" + (f"; {done}" if self._at_once else "")
            lines = [line, *terminal.step_lines(run, None, [f for f in findings if self._is_new(str(f))])]
        elif self._at_once:
            lines = [f"ended: {status} ({agent(run)}); {done}", *terminal.step_lines(run, None, findings), *results]
        else:
            lines = results
        self._write(run, "\n".join(lines))
        if self._ended == len(self._labels):
            self._emit("\n")

    def _is_new(self, text: str) -> bool:
        with self._lock:
            new = text not in self._said
            self._said.add(text)
        return new

    def _cell(self, run: Receipt) -> str:
        """The name of a cell that has no heading of its own."""
        return f"{self._labels[run.id]:<{self._width}}  " if _in_one_line(run) and not self._at_once else ""

    def _lead(self, run: Receipt) -> str:
        return f"{self._labels[run.id]:<{self._width}} | " if self._at_once else ""

    def _write(self, run: Receipt, text: str) -> None:
        text = "".join(f"{plain(self._lead(run))}{line}\n" for line in plain(text).splitlines())
        for pattern, code in _COLOURS.items() if self._colour else ():
            # A search's last step passes its checks also when the patch is worse, so it is not shown as a success.
            if not ("improve" in run.declaration and "✓ on the sealed data" in text and code == "32"):
                text = re.sub(pattern, f"\x1b[{code}m\\g<0>\x1b[0m", text)
        self._emit(text)

    def _emit(self, text: str, live: Path | None = None) -> None:
        with self._lock, suppress(OSError):  # if nobody is watching any more, that is no reason to lose the run
            erased, self._live = _ERASE_TWO_LINES if self._live else "", live
            self.stream.write(erased + text)
            self.stream.flush()


def _in_one_line(run: Receipt) -> bool:
    """A sweep without an agent has no steps to show."""
    return bool(run.settings) and run.backend == "none"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
