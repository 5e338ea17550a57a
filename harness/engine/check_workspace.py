"""A check's own copy of the files that it judges, and the commands that it may run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.data.tables import Changes
from harness.engine.commands import Clock, Commands
from harness.engine.views import View
from harness.errors import Blocked
from harness.plugins.attempt import Attempt, Workspace
from harness.workspace.copy import Copy
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.tree import Tree

Rerun = Callable[[Sequence[Changes], float | None, bool, Path], list[Attempt]]


@dataclass(frozen=True, eq=False)
class CheckWorkspace:
    """The copy is only made if the check asks for it, and goes back to the pool when the check returns."""

    commands: Commands
    view: View
    clock: Clock
    jobs: int
    announce: Callable[[str], None]
    files: Callable[[], Tree] | None = None  # None before the first attempt, when `folder` is the project itself
    rerun: Rerun | None = None
    borrowed: ExitStack = field(default_factory=ExitStack)

    @property
    def seconds_left(self) -> float:
        return self.clock.seconds_left

    @property
    def folder(self) -> Path:
        return self._copy.folder if self.files else self.commands.layout.workdir

    def shell(self, command: str) -> Outcome:
        if self.rerun is None:
            raise Blocked("no command has run")
        return self.commands.run(self._copy, command, self.view, self.clock, "check")

    def reruns(self, changes: Sequence[Changes], seconds: float | None, replay: bool) -> list[Attempt]:
        if self.rerun is None:
            raise Blocked("no command has run")
        self.borrowed.callback(remove, folder := self.commands.temporary("reruns"))
        attempts = self.rerun(changes, seconds, replay, folder)
        # Whatever they borrow goes back with this check's own. Nothing else of them is held, since a view can be large.
        return [replace(each, workspace=replace(_own(each.workspace), borrowed=self.borrowed)) for each in attempts]

    @contextmanager
    def for_check(self) -> Iterator["CheckWorkspace"]:
        with ExitStack() as borrowed:
            yield replace(self, borrowed=borrowed)

    @cached_property
    def _copy(self) -> Copy:
        assert self.files
        copy = self.borrowed.enter_context(self.commands.copies.borrow())
        copy.sync(self.files())
        return copy


def _own(workspace: Workspace) -> CheckWorkspace:
    assert isinstance(workspace, CheckWorkspace)
    return workspace
