"""Is a run still an answer to what the project asks today?"""

import json
import re
from collections.abc import Iterable, Mapping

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
        changed = self.redeclared(run, ("task", "command", "split", "seeds")) if run.declaration else []
        pins = Patterns(run.pins if run.files else [])
        files = [
            name
            for name, digest in self._files(run.cell).items()
            if digest != run.files.get(name) and (name in run.files or name in pins)
        ]
        return some([*(f"its `{key}`" for key in changed), *files], 3)

    def redeclared(self, run: Receipt, keys: Iterable[str]) -> list[str]:
        """Return those of these keys that now have another value. Declaring the run's own command is no change."""
        now = self._project.experiments[run.cell].model_dump(mode="json", exclude_defaults=True)
        then = [run.declaration, run.declaration | {"command": run.command}]
        return [key for key in keys if all(self._spelled(now, key) != self._spelled(each, key) for each in then)]

    def _spelled(self, declaration: Mapping[str, object], key: str) -> str:
        """A receipt spells this machine's folders in its own way, so of an absolute path only the last part counts."""
        text = self._redact(json.dumps(declaration.get(key), ensure_ascii=False))
        return re.sub(r"(?<![\w.])(?:\(\w+\)|~)?/(?:\S*/)?", "", text)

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
