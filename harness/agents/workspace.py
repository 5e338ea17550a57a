"""The copy that an agent works in."""

import re
from contextlib import suppress

from harness.agents.tools import require_command
from harness.declaration.settings import for_seed
from harness.engine.run import Attempted, Run
from harness.engine.views import View
from harness.errors import ToolError
from harness.workspace import edits, pins
from harness.workspace import patch as patches
from harness.workspace.copy import Copy
from harness.workspace.process import Outcome
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree


class AgentWorkspace:
    def __init__(self, run: Run, view: View, patch: str) -> None:
        self._run, self._view, self._commands = run, view, run.runner.commands
        self.copy = Copy(self._commands.scratch / "work", self._commands.layout, self._commands.digests)
        self.reset(patch)

    def reset(self, patch: str) -> None:
        """Make it hold the project with this patch, and what the stages make of that."""
        run, view, copy = self._run, self._view, self.copy
        copy.sync(base := run.runner.patched("", view))
        for name, new in sorted(patches.apply(patch, base.files.get).items(), key=lambda change: change[1] is not None):
            copy.place([(name, None)])
            if new is not None:  # written as the agent would, so that it counts as the agent's change
                copy.path(name).write_bytes(new.data)
                copy.path(name).chmod(0o755 if new.executable else 0o644)
        stages = for_seed(view.experiment, next(iter(view.experiment.seeds), None)).prepare
        with suppress(StageFailed):  # that may be what the agent is here to repair, and its first attempt will say so
            patched = run.runner.patched(patch, view)
            self._place_made(self._commands.stages(view, run.clock).build(stages, patched, view.replaced, view.skipped))

    def bash(self, command: str) -> Outcome:
        return self._commands.run(self.copy, command, self._view, self._run.clock, "bash")

    def patch(self) -> str:
        return edits.collect(self.copy).patch

    def changes(self, command: str) -> edits.Edits:
        """What the agent has changed. Raises ToolError if that, with this command, could not go into a receipt."""
        require_command(command)
        commands, changes = self._commands, edits.collect(self.copy)
        text = command + changes.patch
        if commands.redact.secrets(text) != text:
            raise ToolError("the command or a changed file holds a secret; read it from the environment instead")
        project = re.compile(rf"(?<![\w.~-]){re.escape(str(commands.layout.workdir))}(?![\w.-])")
        rooted = project.search(command) and not project.search(self._run.experiment.command or "")
        if rooted or str(commands.scratch) in text:
            raise ToolError(
                "the command or a changed file holds the project's absolute path, so nobody could rerun it. "
                "Use paths relative to the workspace. This was not counted as an attempt."
            )
        return changes

    def follow_stages(self, attempted: Attempted) -> None:
        """Bring in what an attempt's stages made. A pinned file stays as it is."""
        for executed in attempted.executed[:1]:
            pinned = executed.built.only(self._commands.layout.pins).files
            self._place_made(executed.built.changed(dict.fromkeys(pinned)))

    def undo_changes_to_pins(self) -> dict[str, str]:
        """Returns how each had been changed."""
        expected = self._commands.pins_in_copy(self._view)
        changed = pins.in_copy(self.copy, expected, every_byte=False) if expected else {}
        self.copy.place((name, self.copy.tree.files.get(name)) for name in changed)
        return self._commands.layout.by_shown_name(changed)

    def _place_made(self, built: Tree) -> None:
        copy, made = self.copy, built.only(self._commands.layout.made).files
        copy.place((name, file) for name, file in made.items() if copy.tree.files.get(name) != file)
        copy.tree = copy.tree.changed(made)
