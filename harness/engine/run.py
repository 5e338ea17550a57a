"""One go at an experiment, from its first check to its receipt. Every route reaches this `submit`."""

import json
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

from harness.data.tables import Changes
from harness.engine import measure, provenance
from harness.engine.interrupts import deferred
from harness.engine.judge import Judge
from harness.engine.runner import Bench
from harness.engine.watcher import Watcher
from harness.errors import CheckWarning, HarnessError, explain
from harness.plugins.attempt import Attempt
from harness.project import Project
from harness.records.receipt import Finding, Receipt, Status, Step, checks_of
from harness.records.store import Store, new_id
from harness.text import count, one_line
from harness.version import __version__
from harness.workspace import inputs, pins, scratch
from harness.workspace.secrets import Redactor
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree


@dataclass
class Run:
    """Use it in a `with` block: `begin`, then `submit` until it is `over`. Afterwards `receipt` is complete.

    An error or an interrupt inside the block ends the run, and does not leave the block. The receipt is neither
    compared nor written here: see `settle`.
    """

    project: Project
    name: str
    id: str = field(default_factory=new_id)
    accepting: bool = False  # are today's pinned files to replace those of the stored receipt?
    watcher: Watcher = field(default_factory=Watcher)
    stop: threading.Event = field(default_factory=threading.Event)
    store: Store | None = None  # where the run's folder goes, if not beside the declaration

    def __post_init__(self) -> None:
        self.experiment = self.project.experiments[self.name]
        self.judge = Judge(self.experiment, self.project.registry)
        self.receipt = Receipt(id=self.id, experiment=self.name, status="failed", harness=__version__)
        self.folder = (self.store or Store(self.project.root)).folder(self.id)
        self.over = False
        self.last: Attempt | None = None
        self._bench: Bench | None = None
        self._stack, self._told = ExitStack(), 0

    @property
    def bench(self) -> Bench:
        assert self._bench, "the run has not begun"
        return self._bench

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self.receipt.started = datetime.now(UTC).isoformat(timespec="seconds")
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        with deferred(self.stop), self._stack:
            if isinstance(error, KeyboardInterrupt):
                self.stop.set()
                self.end("error", "interrupted")
            elif isinstance(error, Exception):
                self.receipt.status, self.receipt.reason, self.receipt.metrics = "error", explain(error), {}
            self._complete()
        return isinstance(error, Exception | KeyboardInterrupt)

    def end(self, status: Status, reason: str = "") -> None:
        """The first ending stands."""
        if not self.over:
            self.over, self.receipt.status, self.receipt.reason = True, status, reason

    def begin(self, stored: Receipt | None, planted: Changes | None = None) -> bool:
        """Pin the files and run the checks that come before the agent. False if the run is already over."""
        project = self.project
        (self.store or Store(project.root)).create(self.id)
        self._stack.enter_context(scratch.hold(self.folder))
        folder = self._stack.enter_context(scratch.scratch(project.root, project.workdir(self.name)))
        bench = self._bench = Bench(project, self.name, folder, self._began + self.experiment.limits.seconds, self.stop)
        if why := bench.commands.unconfined:
            self.watcher.noted(self.receipt, f"no sandbox, since {why}: commands run in plain copies")
        try:
            bench.open(planted)
        except StageFailed as failure:
            self.judge.attempt(replace(bench.blank(), outcome=failure.outcome))
        else:
            attempt = bench.blank()
            if stored:
                attempt.pins = pins.against_stored(bench.layout, bench.pinned, stored, self._original)
            attempt.pins.accepting = self.accepting
            # A file that has changed explains whatever is now wrong with it.
            if bench.dataset and (self.accepting or not attempt.pins.against_stored):
                bench.dataset.validate()
                if self.experiment.blind:
                    measure.require_scorable(attempt)
            elif bench.dataset:
                attempt.dataset = _if_readable(attempt)
            self.judge.before(attempt)
        self.tell(None)
        if self.judge.crash:
            self.end("error", self.judge.crash)
        elif objections := _objectors(self.judge.findings):
            self.end("failed", f"{objections} objected before the first attempt")
        return not self.over

    def submit(self, command: str, summary: str = "", patch: str = "") -> list[Finding]:
        """Make one attempt, and return its findings."""
        judge, receipt = self.judge, self.receipt
        judge.attempts += 1
        receipt.command, receipt.summary, receipt.patch = command, summary, patch
        attempt = self.last = self.bench.attempt(command, summary, patch, self.folder / f"attempt-{judge.attempts}")
        findings = judge.attempt(attempt)
        if judge.crash:
            self.end("error", judge.crash)
        elif not _objectors(findings):
            self._pass(attempt)
        elif not self.bench.seconds_left:
            self.end("limit", f"all {self.experiment.limits.seconds:g} seconds were used (limits.seconds)")
        elif judge.step:
            self.end_if_out_of_attempts()
        return findings

    def end_if_out_of_attempts(self) -> None:
        if self.judge.attempts >= (limit := self.experiment.limits.attempts):
            self.end("limit", f"no attempt passed, and {count(limit, 'attempt')} is the limit (limits.attempts)")

    def submit_once(self, command: str, patch: str = "") -> None:
        """All there is to a run without an agent."""
        began = time.monotonic()
        self.submit(command, patch=patch)
        step = Step(number=1, tool="command", subject=one_line(command, 200), ok=True)
        self.tell(self.judged(step).model_copy(update={"seconds": time.monotonic() - began}))
        self.end("failed", f"{_objectors(self.judge.findings)} objected")

    def judged(self, step: Step) -> Step:
        """The step that made the latest attempt, with that attempt's outcome."""
        states = Counter(self.judge.states.values())
        passed = [count(states.pop("passed", 0), "check") + " passed", *(f"{n} {state}" for state, n in states.items())]
        against = ", ".join(name for name, state in self.judge.states.items() if state in ("failed", "crashed"))
        outcome = ", ".join(passed) if self.receipt.checked else against
        return step.model_copy(update={"attempt": self.judge.attempts, "ok": self.receipt.checked, "outcome": outcome})

    def tell(self, step: Step | None) -> None:
        """Show the watcher a step, with the findings that it has not seen."""
        findings, self._told = self.judge.findings[self._told :], len(self.judge.findings)
        if step or findings:
            shown = Receipt(id=self.id, experiment=self.name, status="failed", findings=findings)
            self.watcher.stepped(self.receipt, step, provenance.scrubbed(shown, self.bench.redact.everything).findings)

    def write(self, entry: dict[str, Any]) -> None:
        """Add to the transcript."""
        line = json.dumps(entry, ensure_ascii=False, default=str)
        with open(self.folder / "transcript.jsonl", "a", encoding="utf-8", errors="replace") as file:
            file.write(self.bench.redact.secrets(line) + "\n")

    def _original(self, name: str) -> str:
        return str(inputs.locate(self.bench.layout, Tree(self.bench.originals), name))

    def _pass(self, attempt: Attempt) -> None:
        for check, text in self.judge.lasting.items():
            self.judge.record(
                check, CheckWarning(text, help="read the patch, and then `harness accept` stores the run")
            )
        self.receipt.needs_accept = bool(self.judge.lasting)
        self.receipt.metrics = measure.measure(attempt, self.judge.reasons)
        self.receipt.rows = measure.rows_digest(attempt)
        measure.save_scored(attempt, self.folder / "scored.csv")
        self.end("passed")

    def _complete(self) -> None:
        receipt, judge, bench = self.receipt, self.judge, self._bench
        receipt.checks, receipt.reasons, receipt.findings = judge.states, judge.reasons, judge.findings
        receipt.attempts, receipt.cache = judge.attempts, self.experiment.cache
        receipt.declaration = self.experiment.model_dump(mode="json", exclude_defaults=True)
        if bench:
            receipt.sandbox = "bubblewrap" if bench.commands.sandbox else "none"
            receipt.pins, receipt.files = pins.declared(bench.layout), bench.shown(bench.pinned)
            receipt.python, receipt.packages = bench.commands.python.version, bench.commands.python.packages()
            receipt.code = bench.code
        receipt.plugins, receipt.git = self.project.registry.files, provenance.git(self.project.root)
        receipt.seconds = round(time.monotonic() - self._began, 3)
        redact = bench.redact if bench else Redactor({str(self.project.root): "."})
        self.receipt = provenance.scrubbed(receipt, redact.everything)


def _objectors(findings: list[Finding]) -> str:
    return ", ".join(checks_of(findings))


def _if_readable(attempt: Attempt) -> Any:
    try:
        attempt.data.validate()
    except HarnessError:
        if attempt.experiment.checks.get("file-hash") is False:
            raise
        return None
    return attempt.dataset
