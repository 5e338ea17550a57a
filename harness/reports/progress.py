"""A run as a person watches it: whole lines that are never rewritten, so a pipe or a CI log reads the same."""

import os
import re
import threading
from collections import Counter
from typing import TextIO

from harness.engine.watcher import Watcher
from harness.records.receipt import Finding, Receipt, Step
from harness.reports import terminal
from harness.reports.wording import agent
from harness.text import plain

_COLOURS = {r"✗.*|\berror\[[\w-]+\]": "31", r"✓.*": "32", r"\bwarning\[[\w-]+\]": "33"}


class Progress(Watcher):
    def __init__(self, stream: TextIO) -> None:
        self.stream, self._lock = stream, threading.Lock()
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._labels: dict[str, str] = {}
        self._notes: set[str] = set()
        self._at_once, self._ended = False, 0

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        totals, seen = Counter(run.experiment for run in runs), Counter[str]()
        for run in runs:
            seen[run.experiment] += 1
            self._labels[run.id] = run.experiment + (f" #{seen[run.experiment]}" if totals[run.experiment] > 1 else "")
        self._at_once = at_once and len(runs) > 1
        self._width = max(map(len, self._labels.values()))

    def began(self, run: Receipt) -> None:
        how = agent(run) + (": no model is called" if run.backend == "scripted" else "")
        self._write(run, f"began ({how})" if self._at_once else f"{self._labels[run.id]}  ({how})")

    def noted(self, run: Receipt, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._write(run, f"  note: {text}")

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        # With several runs under way, the findings of a run that fails are shown at its end, in one piece.
        self._write(run, "\n".join(terminal.step_lines(step, [] if self._at_once else findings)))

    def ended(self, run: Receipt) -> None:
        self._ended += 1
        if not self._at_once:
            self._write(run, "\n".join([*terminal.result_lines(run), "", ""]))
            return
        last = run.warnings if run.checked else [f for f in run.findings if f.attempt == run.attempts]
        done = f"ended: {run.status} ({agent(run)}); {self._ended} of {len(self._labels)} done"
        self._write(run, "\n".join([done, *terminal.step_lines(None, last), *terminal.result_lines(run)]))

    def _write(self, run: Receipt, text: str) -> None:
        lead = f"{self._labels[run.id]:<{self._width}} | " if self._at_once else ""
        text = "".join(f"{lead}{line}\n" for line in plain(text).splitlines())
        for pattern, code in _COLOURS.items() if self._colour else ():
            text = re.sub(pattern, f"\x1b[{code}m\\g<0>\x1b[0m", text)
        with self._lock:
            try:
                self.stream.write(text)
                self.stream.flush()
            except OSError:  # nobody is watching any more, which is no reason to lose the run
                return
