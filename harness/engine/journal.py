"""The only writer of a run's folder. It appends each event as it happens, and tells whoever is watching."""

import json
import threading
from pathlib import Path
from typing import Any

from harness.records import events
from harness.records.history import History
from harness.records.receipt import Finding, Receipt, Step
from harness.workspace.secrets import Redactor


class Watcher:
    """A run reports its progress here, perhaps from several threads at once. This base class tells nobody."""

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        """These runs are to come. Only their ids, experiments and settings are known."""

    def began(self, run: Receipt) -> None:
        """A run has begun, and its back end is known."""

    def noted(self, run: Receipt, text: str) -> None:
        """There is something that the person should know now."""

    def running(self, run: Receipt, seconds: float, line: str, log: Path) -> None:
        """A command has run for this long, and printed this line last."""

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        """A step has ended. Without a step, the findings are those from before the first."""

    def ended(self, run: Receipt) -> None:
        """A run has been compared, and its receipt is written."""


class Journal:
    """What is added before `open` is written then, since only a run that has begun has a folder."""

    def __init__(self, folder: Path, watcher: Watcher, redact: Redactor) -> None:
        self.folder, self.history, self.redact = folder, History(), redact
        self._watcher, self._lock = watcher, threading.RLock()
        self._unwritten: list[tuple[str, str]] | None = []
        self._untold: list[Finding] = []
        self._heading: Receipt | None = None  # all that a watcher knows of a run that is under way

    def open(self) -> None:
        unwritten, self._unwritten = self._unwritten or [], None
        for file, line in unwritten:
            self._append(file, line)

    def add(self, event: events.Event) -> None:
        with self._lock:
            self.history.events.append(event)
            self._tell(event)
            self._append(events.FILE, event.line())

    def transcribe(self, entry: dict[str, Any]) -> None:
        """Add to the transcript, which has all that the agent said and was told."""
        self._append("transcript.jsonl", json.dumps(entry, ensure_ascii=False, default=str) + "\n")

    def running(self, seconds: float, line: str, log: Path) -> None:
        if self._heading:
            self._watcher.running(self._heading, seconds, self.redact.everything(line), log)

    def tell_findings(self, step: Step | None = None) -> None:
        """Show the watcher a step, with the findings that it has not seen."""
        findings, self._untold = self._untold, []
        if self._heading and (step or findings):
            shown = self._heading.model_copy(update={"findings": findings}).scrubbed(self.redact.everything)
            self._watcher.stepped(self._heading, step, shown.findings)

    def _tell(self, event: events.Event) -> None:
        if isinstance(event, events.Assigned):
            self._heading = self.history.receipt()
            self._watcher.began(self._heading)
        elif isinstance(event, events.Judged):
            self._untold += event.findings
        elif isinstance(event, events.Stepped):
            self.tell_findings(event.step)
        elif isinstance(event, events.Noted) and self._heading:
            self._watcher.noted(self._heading, event.text)

    def _append(self, file: str, line: str) -> None:
        with self._lock:
            if self._unwritten is not None:
                self._unwritten.append((file, line))
                return
            try:
                with open(self.folder / file, "a", encoding="utf-8", errors="replace") as stream:
                    stream.write(self.redact.secrets(line))
            except OSError as error:
                # The run goes on, since its receipt is built from the events in memory.
                self._tell(events.Noted(text=f"{file} cannot be written ({error.strerror}), so it will have gaps"))
