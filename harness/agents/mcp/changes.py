"""The checkout against its state when the server started: that is an MCP submission's patch."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.workspace import edits, inputs, patch
from harness.workspace.layout import Layout, is_code
from harness.workspace.tree import Blob, Content, Tree

_REMEMBERED = 64 << 20  # bytes of files that are not code. A change to any other is named, and is in no patch


class Start:
    """One experiment's files when the server started. `texts` is shared by all experiments."""

    def __init__(self, layout: Layout, texts: dict[Content, Blob | None]) -> None:
        self.layout, self._texts = layout, texts
        self.files = _free(layout, inputs.project_files(layout))
        room = _REMEMBERED - sum(text.size for text in texts.values() if text)
        for name, file in self.files.items():
            if file not in texts and (is_code(name) or (room := room - file.size) > 0):
                texts[file] = edits.text_of(file)

    def changes(self, now: Tree) -> tuple[str, tuple[str, ...]]:
        """The patch, and the changed files that it does not hold. Those outside `edit` are a trial run's leavings."""
        layout, files, parts, others = self.layout, _free(self.layout, now), [], []
        allowed = layout.patterns(["."] if layout.experiment.edit is None else layout.experiment.edit)
        room = edits.PATCH_LIMIT
        for name in sorted(self.files.keys() | files.keys(), key=lambda name: (not is_code(name), name)):
            before, after = self.files.get(name), files.get(name)
            if before == after:
                continue
            old, new = before and self._texts.get(before), after and edits.text_of(after)
            if (before and not old) or (after and not new) or not name.isprintable():
                others.append(name)
            elif old != new:
                part = patch.diff(name, old, new) if name in allowed else ""
                if part and (room := room - len(part)) > 0:
                    parts.append(part)
                else:
                    others.append(name)
        return "".join(parts), tuple(others)


def worktrees(root: Path) -> dict[Path, Path]:
    """The repository's other git worktrees, each with the place in it that matches `root`."""
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(["git", "worktree", "list", "--porcelain"], cwd=root, capture_output=True, check=True)
        lines = os.fsdecode(listed.stdout).splitlines()
        tops = [Path(line.removeprefix("worktree ")).resolve() for line in lines if line.startswith("worktree ")]
        if own := max((top for top in tops if root.is_relative_to(top)), key=lambda top: len(top.parts), default=None):
            return {top: top / root.relative_to(own) for top in tops if top != own and top.is_dir()}
    return {}


def root_in_worktree(root: Path, folder: Path) -> Path | None:
    """Where the project is in the other worktree that holds this folder, if one does."""
    others = {top: place for top, place in worktrees(root).items() if folder.resolve().is_relative_to(top)}
    top = max(others, key=lambda top: len(top.parts), default=None)
    if top is None or (root.is_relative_to(top) and folder.resolve().is_relative_to(root)):
        return None
    return others[top]


def _free(layout: Layout, tree: Tree) -> dict[str, Content]:
    return {name: file for name, file in tree.files.items() if name not in layout.pins}
