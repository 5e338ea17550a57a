"""The checkout as it stood when `harness mcp` started.

An agent that works there can edit the rules, but not unseen. Its other changes are a submission's patch.
"""

from harness.errors import CheckFailed
from harness.project import Project
from harness.records.receipt import differing
from harness.records.store import Store
from harness.text import first, some
from harness.workspace import digests, edits, inputs, patch
from harness.workspace.layout import Layout, is_code
from harness.workspace.tree import Blob, Content, File, Tree, find

_ADVICE = "restore it. If the researcher meant the change, they restart the harness MCP server, and it then counts"
_REMEMBERED = 64 << 20  # bytes of files that are not code. A change to any other is named, and is in no patch


class Rules:
    def __init__(self, project: Project) -> None:
        self.project, self._digests = project, digests.Digests()
        # The digests of the very bytes that were loaded.
        self._rules = self._beside() | {project.path.name: project.digest} | project.registry.files
        self._inputs = {name: self._input_patterns(name) for name in project.experiments}
        self._pinned = {name: self._pinned_now(name) for name in project.experiments}
        self._closed = {name: self._closed_now(name) for name in project.experiments}

    def objection(self, name: str, files: Tree) -> CheckFailed | None:
        """`files` are those that the attempt would run."""
        changes = _changes(self._rules, self._beside())
        changes += [f"the pinned file {change}" for change in _changes(self._pinned[name], self._pinned_now(name))]
        closed = _changes(self._closed[name], self._closed_now(name, files))
        if closed:
            allowed = some(self.project.experiments[name].edit or ["nothing"], 20)
            changes += [*closed, f"`edit` allows only: {allowed}"]
        if not changes:
            return None
        notes = first(changes[1:], 9)
        return CheckFailed(f"{changes[0]} since the server started", notes=notes, help=_ADVICE, binding=False)

    def _beside(self) -> dict[str, str]:
        root = self.project.root
        paths = [self.project.path, *root.glob("checks/[!.]*.py"), *Store(root).all_stored()]
        return digests.of_files({str(path.relative_to(root)): str(path) for path in paths if path.is_file()})

    def _input_patterns(self, name: str) -> list[str]:
        """Until a stored receipt has the digest of a pin that a stage makes, what the stage needs stands in for it."""
        layout = self.project.layout(name)
        stages = [] if Store(layout.root).stored_path(name).exists() else layout.experiment.prepare
        needs = [need for stage in stages if layout.makes(stage, layout.pins) for need in stage.needs]
        return [*layout.pins.patterns, *map(layout.name, needs)]

    def _pinned_now(self, name: str) -> dict[str, str]:
        layout = self.project.layout(name)
        paths = {file: path for pattern in self._inputs[name] for file, path in find(layout, pattern).items()}
        return self._digests({layout.shown(f): File.at(path) for f, path in paths.items() if f not in layout.made})

    def _closed_now(self, name: str, files: Tree | None = None) -> dict[str, str]:
        """Return the source files that `edit` does not name. Other files may be outputs of the agent's own runs."""
        layout = self.project.layout(name)
        if layout.experiment.edit is None:
            return {}
        allowed, code = (
            layout.patterns(layout.experiment.edit),
            inputs.code(layout, files or inputs.project_files(layout), self._digests),
        )
        return {file: digest for file, digest in code.items() if is_code(file) and file not in allowed}


def _changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f"{name} was {'added' if name not in before else 'changed' if name in now else 'removed'}"
        for name in differing(before, now)
    ]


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
        """Return the patch, and the changed files that it does not hold, such as outputs outside `edit`."""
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


def _free(layout: Layout, tree: Tree) -> dict[str, Content]:
    return {name: file for name, file in tree.files.items() if name not in layout.pins}
