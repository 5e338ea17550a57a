"""Where a run's commands are executed: in copies, within its time, each with a log."""

import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from harness.declaration.metric_names import keywords
from harness.engine.views import View
from harness.recorder.tape import NOT_ON_TAPE, Tally
from harness.workspace.copy import Copy, CopyPool
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, inside
from harness.workspace.process import Log, Outcome
from harness.workspace.secrets import Redactor
from harness.workspace.shell import Shell
from harness.workspace.stages import Stages

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Clock:
    """A run's time limit."""

    deadline: float  # on the clock of time.monotonic

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def within(self, seconds: float | None) -> "Clock":
        return self if seconds is None else Clock(min(self.deadline, time.monotonic() + seconds))


class Commands:
    """`running` is told, about once a second, a command's elapsed time, last line and log."""

    def __init__(
        self,
        layout: Layout,
        scratch: Path,
        logs: Path,
        stop: threading.Event,
        variables: Mapping[str, str | None],
        running: Callable[[float, str, Path], None],
    ) -> None:
        self.layout, self.scratch, self.digests = layout, scratch, Digests()
        self.shell = Shell(layout, scratch, stop, variables)
        self.redact = Redactor(self._places(), " ".join(layout.experiment.metrics))
        self.copies = CopyPool(scratch / "copy", layout, self.digests)
        self._stage_copies = CopyPool(scratch / "stage", layout, self.digests)
        self._logs, self._numbers, self._running = logs, count(1), running

    def run(self, copy: Copy, command: str, view: View | None, clock: Clock, kind: str, startup: str = "") -> Outcome:
        """`kind` names the log. That of an agent's own command is "bash"."""
        experiment = self.layout.experiment
        seconds = min(experiment.limits.command_seconds, clock.seconds_left)
        words = list(dict.fromkeys(word for name in experiment.metrics for word in keywords(name)))
        path = self._logs / f"{next(self._numbers):03}-{kind}.log"
        reach = view.reach if view else None
        calls = Tally(reach.tape if reach else None)

        is_a_checks = kind in ("rerun", "check") or (view is not None and view.name == "redrawn")

        def report(elapsed: float, line: str) -> str:
            line = "a check's rerun, whose output is no result" if is_a_checks else line
            self._running(elapsed, "; ".join(filter(None, [calls.update().progress, line.strip()])), path)
            return NOT_ON_TAPE * bool(calls.missing)  # the process that made it has ended, but others may wait for it

        with Log(path, self.redact.secrets, report) as log:
            outcome = self.shell.run(
                copy, command, seconds, words, reach=reach, startup=startup, log=log, strict=kind != "bash"
            )
        stopped = NOT_ON_TAPE if calls.update().missing else outcome.stopped
        papers = list(filter(self.layout.is_paper, outcome.absent))
        if papers and not stopped:  # no pin brings one into a copy, so the usual advice would mislead
            stopped = f"looked for {papers[0]}, which is one of the `papers`, and no copy holds those"
            outcome = replace(outcome, absent=[])
        return replace(outcome, text=self.redact.secrets(outcome.text), stopped=stopped)

    def stages(self, view: View | None, clock: Clock, cached: bool = True, kept: Path | None = None) -> Stages:
        """Without `cached`, what they make anew lasts only as long as the run."""
        cache = self.layout.root / ".harness/stages"
        # What a stage makes without the network may be a fallback, which must never serve a real run.
        offline = cache / "offline" if view and view.reach.offline else None
        return Stages(
            self.layout,
            self._stage_copies,
            self.digests,
            execute=lambda copy, command: self.run(copy, command, view, clock, "stage"),
            stop=self.shell.interrupted,
            cache=cache,
            passing=offline if cached else self.scratch / "made",
            apart=view.name if view and view.reach.caches else "",  # a stage can read a cache that it does not need
            kept=kept,
        )

    def pins_in_copy(self, view: View) -> dict[str, str]:
        """The digests that the pinned files have in a copy that holds this view."""
        return self.digests(view.files.only(self.layout.pins).files)

    def temporary(self, name: str) -> Path:
        return Path(mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def at_once(self, work: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
        if jobs == 1 or len(items) == 1:
            return list(map(work, items))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(jobs) as pool:
            try:
                return list(pool.map(work, items))
            except KeyboardInterrupt:  # it reaches this thread alone
                self.shell.interrupted.set()
                raise

    def _places(self) -> dict[str, str]:
        """How a receipt spells each absolute path of this machine."""
        layout = self.layout
        places = {str(Path.home()): "~", str(self.scratch): "(temporary)"}
        places |= {p: "(python)" for p in [*self.shell.python.prefixes, sys.prefix, sys.base_prefix] if p != "/usr"}
        places |= {str(layout.path(name)): spelling for name, spelling in layout.absolute.items()}
        elsewhere = [path for path in layout.caches if not inside(path, Path.home()) and not inside(path, layout.root)]
        places |= {str(folder): f"(outside)/{folder.name}" for folder in elsewhere}
        places |= {str(layout.root): layout.name(str(layout.root)), str(layout.workdir): "."}
        copies = [f"{kind}-{number}" for kind in ("copy", "stage") for number in range(1, 9)]
        return places | {str(self.scratch / copy / layout.nest): "." for copy in ("work", *copies)}
