"""Where attempts are made: the project plus a patch, in a clean copy."""

import re
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.data.dataset import Dataset
from harness.data.tables import Changes
from harness.declaration.metric_names import keywords
from harness.errors import Skipped
from harness.plugins.attempt import Attempt
from harness.project import Project
from harness.workspace import inputs, pins
from harness.workspace import patch as patches
from harness.workspace.copy import Copy, duplicate
from harness.workspace.digests import Digests
from harness.workspace.layout import Patterns, inside, stem
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.secrets import Redactor
from harness.workspace.shell import Shell
from harness.workspace.stages import StageFailed, Stages
from harness.workspace.tree import Content, Tree, scan


class Bench:
    def __init__(self, project: Project, name: str, scratch: Path, deadline: float, stop: threading.Event) -> None:
        self.project, self.experiment, self.layout = project, project.experiments[name], project.layout(name)
        self.scratch, self.deadline, self.stop = scratch, deadline, stop
        self.digests = Digests()
        self.commands = Shell(self.layout, scratch, stop)
        self.clean = self.commands.copy("clean")
        self.stages = Stages(self.commands.copy("stage"), project.root / ".harness/stages", self.digests, self._wait)
        self.redact = Redactor(self._places(), " ".join([name, *self.experiment.metrics]))
        self.base = Tree()  # what a patch applies to
        self.patched = Tree()  # that of the latest attempt
        self.built = Tree()  # and with what its stages made
        self.originals: dict[str, Content] = {}  # the pinned files
        self.pinned: dict[str, str] = {}  # their digests
        self.expected: dict[str, str] = {}  # those that they have in a copy, where labels may be hidden
        self.code: dict[str, str] = {}  # digests of what the latest attempt ran
        self.dataset: Dataset | None = None
        self.tamper: Callable[[Attempt], Attempt] | None = None  # how a drill spoils what each command produced
        self._aliases: dict[str, list[str]] = {}
        self._overrides: dict[str, Content | None] = {}  # hidden labels and planted faults win over what stages make
        self._reruns = 0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def open(self, planted: Changes | None = None) -> None:
        """Take the project as it now stands, or as if it had some changes. Raises StageFailed."""
        layout, tree = self.layout, scan(self.layout)
        self._aliases = inputs.aliases(layout, tree)
        if planted:
            changes = inputs.resolve(layout, tree, planted, self._aliases)
            tree = Copy(self.scratch / "planted", layout, linking=False).freeze(tree.changed(changes), everything=True)
            self._overrides = {name: tree.files.get(name) for name in changes if name in layout.made}
        self.base = self.patched = tree
        pinning = [n for n, stage in enumerate(self.experiment.prepare, 1) if layout.makes_a_pin(stage)]
        if pinning:
            tree = self.stages.build(tree, self._execute, self._overrides, keep=not planted, upto=pinning[-1])
        inputs.require_pins(layout, tree)
        self.originals = tree.only(layout.pins).files
        self.pinned = self.expected = self.digests(self.originals)
        if self.experiment.data:
            self.dataset = Dataset(
                self.experiment.data, self.experiment.evaluated, partial(inputs.locate, layout, tree)
            )
        if self.dataset and self.experiment.blind:
            self._blind(tree, self.dataset)

    def _blind(self, tree: Tree, dataset: Dataset) -> None:
        """Keep the evaluated labels out of every copy, and with them the data that a stage made them from."""
        layout, paths = self.layout, dataset.table(dataset.split).paths
        stages = self.stages.settled = layout.stages_behind(paths)
        needs = [need for stage in stages for need in stage.needs]
        sources = {n for n in tree.only(layout.patterns(needs)).files if not (n in layout.tables or inputs.is_code(n))}
        self._overrides |= tree.only(layout.patterns(path for stage in stages for path in stage.makes)).files
        self._overrides |= dict.fromkeys(sources) | inputs.resolve(layout, tree, dataset.blinded(), self._aliases)
        self.expected = self.digests(tree.changed(self._overrides).only(layout.pins).files)
        self.base = self.base.changed({n: new for n, new in self._overrides.items() if n not in layout.made})
        if self.commands.sandbox:
            self.commands.sandbox.mask(layout.path(stem(name)) for name in layout.patterns([*paths, *needs]).patterns)

    def rescan(self) -> None:
        """Follow the edits of an agent that works in the project itself. The pins stay what they were."""
        self.base = scan(self.layout)

    def workspace(self) -> Copy:
        """A copy for an agent. From here on, edits to the project reach neither it nor an attempt."""
        self.base = Copy(self.scratch / "base", self.layout, linking=False).freeze(self.base)
        copy = self.commands.copy("work")
        try:
            copy.sync(self.stages.build(self.base, self._execute, self._overrides, keep=True))
        except StageFailed:  # that may be what the agent is here to repair, and its first attempt will say so
            copy.sync(self.base)
        return copy

    def blank(self, folder: Path | None = None) -> Attempt:
        """What a check is given where no command has run."""
        return Attempt(
            self.experiment,
            folder or self.layout.workdir,
            secrets=self.commands.handed,
            dataset=self.dataset,
            scorers=self.project.registry.scorers,
            pins=pins.PinReport(count=len(self.pinned)),
        )

    def attempt(self, command: str, summary: str, patch: str, record: Path) -> Attempt:
        """Run a command on the patched project. What it prints and produces is saved in `record`."""
        self.patched = self.base.changed(patches.apply(patch, self.base.files.get))
        self.code = inputs.code(self.layout, self.patched, self.digests)  # now: the user may edit it during the run
        attempt = replace(self.blank(), command=command, summary=summary, touched=patches.touched(patch))
        attempt = self._run(attempt, {}, record / "outputs", self.deadline, keep=True)
        assert attempt.outcome
        record.mkdir(parents=True, exist_ok=True)
        (record / "output.txt").write_text(attempt.outcome.text, encoding="utf-8")
        if not attempt.outcome.stage:
            attempt.pins.in_copy = self.shown(pins.in_copy(self.clean, self.expected, every_byte=True))
        attempt.pins.in_project = self.shown(pins.in_project(self.originals, self.pinned))
        if self.experiment.edit is not None:
            allowed = self.layout.patterns(self.experiment.edit)
            attempt.pins.beyond_edit = [name for name in attempt.touched if name not in allowed]
        return attempt

    def rerun(self, attempt: Attempt, changes: Changes, seconds: float | None) -> Attempt:
        named = Tree(self.patched.files | self.originals)
        overrides = inputs.resolve(self.layout, named, changes, self._aliases)
        if not self.commands.sandbox and (where := inputs.rooted(self.layout, self.base, overrides)):
            raise Skipped(
                f"{where} names the data by an absolute path, which only the sandbox can redirect",
                help="declare it, and read it, by a path relative to `workdir`",
            )
        self._reruns += 1
        deadline = min(self.deadline, time.monotonic() + (self.seconds_left if seconds is None else seconds))
        return self._run(attempt, overrides, self.scratch / f"rerun-{self._reruns}", deadline, keep=False)

    def shell(self, command: str) -> Outcome:
        return self.command(self.clean, command)

    def command(self, copy: Copy, command: str, deadline: float | None = None) -> Outcome:
        seconds = min(self.experiment.limits.command_seconds, max(0, (deadline or self.deadline) - time.monotonic()))
        words = [word for name in self.experiment.metrics for word in keywords(name)]
        outcome = self.commands.run(copy, command, seconds, words)
        return replace(outcome, text=self.redact.secrets(outcome.text))

    def shown(self, by_name: Mapping[str, str]) -> dict[str, str]:
        return {self.layout.shown(name): value for name, value in by_name.items()}

    def _run(
        self, like: Attempt, overrides: Mapping[str, Content | None], saved: Path, deadline: float, keep: bool
    ) -> Attempt:
        attempt = replace(like, folder=self.clean.folder, bench=self, produced={}, missing=[])
        execute, began = partial(self._execute, deadline=deadline), time.monotonic()
        try:
            tree = self.stages.build(self.patched, execute, {**self._overrides, **overrides}, keep)
        except StageFailed as failure:
            return replace(attempt, outcome=failure.outcome)
        attempt.outcome = execute(self.clean, tree, attempt.command)
        if keep:
            self.built = tree
        else:  # a check with a time budget pays for the stages too
            attempt.outcome = replace(attempt.outcome, seconds=time.monotonic() - began)
        self._save_outputs(attempt, saved)
        return self.tamper(attempt) if self.tamper and attempt.finished else attempt

    def _execute(self, copy: Copy, tree: Tree, command: str, deadline: float | None = None) -> Outcome:
        copy.sync(tree)
        outcome = self.command(copy, command, deadline)
        free = [name for name in copy.links if name not in self.layout.pins]
        said = "\n".join(re.findall(r"(?im)^.*read-?only.*", outcome.text)) if free else ""
        named = [name for name in free if Path(name).name in said]
        if named or (said and outcome.code):
            # It wants to write to a large file, which was only mounted. Give it real ones.
            copy.writable.update(named or free)
            return self._execute(copy, tree, command, deadline)
        return outcome

    def _save_outputs(self, attempt: Attempt, saved: Path) -> None:
        remove(saved)
        present: list[str] | None = None
        for declared in self.experiment.outputs:
            name = self.layout.name(declared)
            found = {declared: name}
            if not self.clean.regular(name):
                present = present or sorted(self.clean.survey()[0])
                wanted = Patterns([name])
                is_glob = stem(name) != name or declared == self.experiment.results
                found = {other: other for other in present if is_glob and other in wanted}
            sources = {key: (n, path) for key, n in found.items() if (path := self.clean.regular(n))}
            attempt.missing += [] if sources else [declared]
            for key, (name, source) in sources.items():
                size = Path(source).stat().st_size
                if declared == self.experiment.results and _too_large_to_keep(size):
                    attempt.produced[key] = Path(source)
                    continue
                target = attempt.produced[key] = saved / name.replace("../", "")
                target.parent.mkdir(parents=True, exist_ok=True)
                duplicate(source, str(target), size)

    def _wait(self) -> None:
        if self.stop.is_set():
            raise KeyboardInterrupt

    def _places(self) -> dict[str, str]:
        layout = self.layout
        places = {str(Path.home()): "~", str(self.scratch): "(temporary)"}
        places |= {p: "(python)" for p in [*self.commands.python.prefixes, sys.prefix, sys.base_prefix] if p != "/usr"}
        places |= {str(layout.path(name)): spelling for name, spelling in layout.absolute.items()}
        places |= {
            str(folder): f"(outside)/{folder.name}"
            for folder in layout.caches
            if not inside(folder, Path.home()) and not inside(folder, layout.root)
        }
        places |= {str(layout.root): layout.name(str(layout.root)), str(layout.workdir): "."}
        return places | {str(self.scratch / slot / layout.nest): "." for slot in ("work", "clean", "stage")}


def _too_large_to_keep(size: int) -> bool:
    """Such a results file is refused, or is a log of which only the header is read."""
    from harness.observers.results import LIMIT

    return size > LIMIT
