"""Is a run still an answer to what the project asks today?"""

import re

from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.text import some
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, Patterns
from harness.workspace.tree import File, find


class Today:
    """The project's declaration and pinned files as they now are. It reads each file once."""

    def __init__(self, project: Project) -> None:
        self._project, self._digests, self._redact = project, Digests(), Store(project.root).redact
        self._pinned: dict[str, dict[str, str]] = {}  # by cell

    def changed_since(self, run: Receipt) -> str:
        """Name what has changed since this run, if anything has.

        A missing file is no change, since a fresh clone may lack the data.
        """
        declared, then = self._project.experiments[run.cell], run.declaration
        changed: list[str] = [key for key in ("split", "seeds") if key in then and then[key] != getattr(declared, key)]
        if then and not self._is_among(declared.task, then.get("task")):
            changed.append("task")
        if then and not self._is_among(declared.command, then.get("command"), run.command):
            changed.append("command")
        pins = Patterns(run.pins if run.files else [])
        files = [
            name
            for name, digest in self._files(run.cell).items()
            if digest != run.files.get(name) and (name in run.files or name in pins)
        ]
        return some([*(f"its `{key}`" for key in changed), *files], 3)

    def _is_among(self, text: str | None, *recorded: str | None) -> bool:
        """A receipt spells this machine's folders in its own way, so of an absolute path only the last part counts."""
        today, *earlier = (
            re.sub(r"(?<![\w.])(?:\(\w+\)|~)?/(?:\S*/)?", "", self._redact(each or "")).split()
            for each in (text, *recorded)
        )
        return today in earlier

    def _files(self, cell: str) -> dict[str, str]:
        if cell not in self._pinned:
            layout = self._project.layout(cell)
            files = {layout.shown(name): File.at(path) for name, path in pinned_paths(layout).items()}
            self._pinned[cell] = self._digests(files)
        return self._pinned[cell]


def pinned_paths(layout: Layout) -> dict[str, str]:
    """Return the path of each pinned file that is there, less those that a stage makes."""
    paths = {name: path for pattern in layout.pins.patterns for name, path in find(layout, pattern).items()}
    return {name: path for name, path in paths.items() if name not in layout.made} if layout.made.patterns else paths
