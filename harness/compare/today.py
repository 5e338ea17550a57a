"""Is a run still an answer to what the project asks today?"""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.project import Project
from harness.records.receipt import Receipt
from harness.text import some
from harness.workspace import notebook, patch, pins
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, Patterns
from harness.workspace.secrets import Redactor
from harness.workspace.tree import File, Tree, find

# The keys of a declaration that say what is measured.
ASKED = ("task", "command", "workdir", "data", "split", "seeds", "prepare", "predictions", "results", "samples")
# A receipt has these words in place of the folders that differ from machine to machine.
_FOLDER_WORDS = re.compile(r"\((?:python|outside|temporary)\)|~(?=/)")


class Today:
    """The project's declaration and pinned files as they now are. It reads each file once."""

    def __init__(self, project: Project) -> None:
        self._project, self.digests = project, Digests()
        self._cells: dict[str, tuple[Layout, dict[str, str]]] = {}  # with the digests of the pinned files

    def changed_since(self, run: Receipt) -> str:
        """Name what has changed since this run, if anything has.

        A missing file is no change, since a fresh clone may lack the data. Nor is an added pin or metric.
        """
        keys = [*self.redeclared(run, ASKED), *self._remeasured(run)] if run.declaration else []
        layout, now = self._cell(run.cell)
        were, are = Patterns(run.pins if run.files else []), Patterns(pins.declared(layout))
        if not keys and any(name not in are and not layout.is_paper(name) for name in run.files):
            keys = ["pin"]
        files = [name for name in now if now[name] != run.files.get(name) and (name in run.files or name in were)]
        return some([*(f"its `{key}`" for key in keys), *files, *self._changed_needs(run)], 3)

    def redeclared(self, run: Receipt, keys: Iterable[str]) -> list[str]:
        """Return those of these keys that now have another value. Declaring the run's own command is no change."""
        now = self._project.experiments[run.cell].model_dump(mode="json", exclude_defaults=True)
        then = [run.declaration, run.declaration | {"command": run.command}]
        return [key for key in keys if not any(self._same(run, each.get(key), now.get(key)) for each in then)]

    def _same(self, run: Receipt, then: object, now: object) -> bool:
        """Is a receipt's value today's, but for the folders that a receipt spells in its own way?"""
        if then == now:
            return True
        old, new = (json.dumps(value, ensure_ascii=False, sort_keys=True) for value in (then, now))
        pattern = r'(?:\S*|/[^"]*)'.join(map(re.escape, _FOLDER_WORDS.split(old)))
        layout = self._project.layout(run.cell)
        root, home = str(layout.root), {str(Path.home()): "~"}
        # A run that never came to its command knows only the project's folder.
        spellings = home | {root: layout.name(root), str(layout.workdir): "."}, {root: "."}
        public = " ".join(layout.experiment.metrics)
        return any(re.fullmatch(pattern, Redactor(places, public).everything(new)) for places in spellings)

    def _remeasured(self, run: Receipt) -> list[str]:
        """Return `metrics` if one of the run's is gone, or is now read or computed in another way."""
        declared = self._project.experiments[run.cell].model_dump(mode="json", exclude_defaults=True)["metrics"]
        then = run.declaration.get("metrics", {})
        now = {name: declared[name] for name in then if name in declared}
        return [] if self._same(run, _definitions(then), _definitions(now)) else ["metrics"]

    def _changed_needs(self, run: Receipt) -> Iterator[str]:
        """A pinned file that a stage makes is not here to be compared, so what it is made from stands for it."""
        layout = self._cell(run.cell)[0]
        needs = layout.patterns(need for stage in layout.pinning_stages for need in stage.needs)
        paths = {name: path for pattern in needs.patterns for name, path in find(layout, pattern).items()}
        known = run.code.keys() - patch.touched(run.patch) if paths else set()
        tree = Tree({name: File.at(path) for name, path in paths.items() if layout.shown(name) in known})
        now = layout.by_shown_name(self.digests(notebook.cleared(layout, tree).files))
        return (name for name in now if now[name] != run.code[name])

    def _cell(self, cell: str) -> tuple[Layout, dict[str, str]]:
        if cell not in self._cells:
            layout = self._project.layout(cell)
            files = {layout.shown(name): File.at(path) for name, path in pinned_paths(layout).items()}
            self._cells[cell] = layout, self.digests(files)
        return self._cells[cell]


def _definitions(metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Leave out what a value is compared with, which does not change the value."""
    return {name: {k: own[k] for k in own.keys() - {"expect", "tolerance"}} for name, own in metrics.items()}


def how_to_renew(*names: str) -> str:
    """A plain run would fail on a changed pin, and would leave the stored receipt as it is."""
    options = " ".join(f"-e {shlex.quote(name)}" for name in names)
    return f"`harness run {options} --preview` shows what moved, and `harness accept {options}` stores it"


def pinned_paths(layout: Layout) -> dict[str, str]:
    """Return the path of each pinned file that is there, less those that a stage makes."""
    paths = {name: path for pattern in layout.pins.patterns for name, path in find(layout, pattern).items()}
    return {name: path for name, path in paths.items() if name not in layout.made} if layout.made.patterns else paths
