"""Runs commands in a copy: with the user's tools, without the user's secrets, and confined if that is possible."""

import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace import python, sandbox
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, inside
from harness.workspace.process import Outcome, execute
from harness.workspace.secrets import secrets

_WITHHELD = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE)|OLDPWD|BASH_ENV|GITHUB_(?:STEP_SUMMARY|OUTPUT|ENV|PATH)")


class Shell:
    def __init__(self, layout: Layout, scratch: Path, interrupted: threading.Event) -> None:
        experiment = layout.experiment
        self.layout, self.scratch, self.interrupted = layout, scratch, interrupted
        self.python = python.ask(layout.workdir, experiment.command or "")
        secret = secrets()
        self.handed = [name for name in experiment.env if secret.get(name)]
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name in experiment.env or not (name in secret or _WITHHELD.fullmatch(name))
        }
        self.env |= {"PATH": python.search_path(), "GIT_CEILING_DIRECTORIES": str(scratch), "PYTHONUNBUFFERED": "1"}
        for folder in layout.caches:
            if inside(layout.root, folder) or inside(layout.workdir, folder):
                raise HarnessError("a `cache` holds the project itself", help="name only the folder to be shared")
            folder.mkdir(parents=True, exist_ok=True)
        self.unconfined = "" if experiment.sandbox == "off" else sandbox.obstacle(self.env["PATH"])
        if self.unconfined and (experiment.sandbox == "required" or not experiment.network):
            key = "sandbox: required" if experiment.sandbox == "required" else "network: false"
            raise HarnessError(f"`{key}` needs the sandbox, but {self.unconfined}", help="install bubblewrap")
        confined = experiment.sandbox != "off" and not self.unconfined
        self.sandbox = sandbox.Sandbox(layout, self.python, self.env, scratch) if confined else None

    def copy(self, name: str) -> Copy:
        return Copy(self.scratch / name, self.layout, linking=self.sandbox is not None)

    def run(self, copy: Copy, command: str, seconds: float, words: Sequence[str] = ()) -> Outcome:
        for folder in (copy.folder, copy.aside / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        env = self.env | self._imports(copy) | {"PWD": str(copy.folder), "TMPDIR": str(copy.aside / "tmp")}
        named = [n for n in copy.tree.environments if f"{n}/" in command or n.endswith("node_modules")]
        shared = [name for name in self.layout.cache_names if inside(copy.path(name), copy.root)]
        for name in [] if self.sandbox else [*shared, *named]:  # the sandbox mounts them instead
            if not os.path.lexists(copy.path(name)):
                copy.path(name).parent.mkdir(parents=True, exist_ok=True)
                copy.path(name).symlink_to(self.layout.path(name))
        confine = self.sandbox.wrap(copy, named) if self.sandbox else []
        argv = [*confine, "bash", "-c", command]
        return execute(argv, copy.folder, env, seconds, self.interrupted, words)

    def _imports(self, copy: Copy) -> dict[str, str]:
        """Make whatever points into the project, such as an editable install, point into the copy."""
        found = [moved for folder in self.python.path if (moved := self._move(copy, folder))]
        for package, source in self.python.editable.items():
            source = source.removesuffix("/__init__.py")
            if "." not in package and (moved := self._move(copy, source)):
                suffix = "" if os.path.isdir(source) else ".py"
                link = copy.aside / "imports" / f"{package}{suffix}"
                if not link.is_symlink():
                    link.parent.mkdir(exist_ok=True)
                    link.symlink_to(moved.removesuffix(suffix) + suffix)
                found.append(str(link.parent))
        own = [folder for folder in self.env.get("PYTHONPATH", "").split(os.pathsep) if folder]
        variables = {"PATH": self.env["PATH"].split(os.pathsep), "PYTHONPATH": [*own, *found]}
        return {
            name: os.pathsep.join(dict.fromkeys(self._move(copy, folder) or folder for folder in folders))
            for name, folders in variables.items()
            if folders
        }

    def _move(self, copy: Copy, path: str) -> str | None:
        if not os.path.isabs(path) or inside(path, self.scratch):
            return None
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            name = self.layout.name(spelling)
            if not inside(name, "..") and not any(inside(name, other) for other in copy.tree.environments):
                return str(copy.path(name))
        return None
