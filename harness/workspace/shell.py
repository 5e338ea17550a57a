"""Runs commands in a copy: with the user's tools, without the user's secrets, and confined if that is possible."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace import git_stub, notebook, python, sandbox
from harness.workspace.absent import absent
from harness.workspace.capture import Log
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, inside, repository
from harness.workspace.process import Outcome, execute
from harness.workspace.scratch import linked, short_name
from harness.workspace.secrets import secrets

_WITHHELD = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE)|OLDPWD|BASH_ENV|GITHUB_(?:STEP_SUMMARY|OUTPUT|ENV|PATH)")

# Python ignores SIGPIPE, and raises BrokenPipeError in its place. If its reader has left, it exits as if by the signal.
_EXIT_AS_BY_SIGPIPE = """
def _on_broken_pipe():
    import os, sys
    usual = sys.excepthook
    def hook(kind, *rest):
        if kind is BrokenPipeError:
            import select
            output = select.poll()
            output.register(1, select.POLLERR)
            if output.poll(0):
                os._exit(141)
        usual(kind, *rest)
    sys.excepthook = hook
_on_broken_pipe()
"""


class Shell:
    def __init__(
        self, layout: Layout, scratch: Path, interrupted: threading.Event, variables: Mapping[str, str | None] = {}
    ) -> None:
        """`variables` take the place of this process's own. None removes one."""
        experiment = layout.experiment
        self.layout, self.scratch, self.interrupted = layout, scratch, interrupted
        self.python = python.ask(layout.workdir, experiment.command or "")
        secret = secrets()
        self.handed = [name for name in experiment.env if secret.get(name)]
        self.withheld = [name for name in secret if secret[name] and name not in experiment.env]
        self.env = {
            name: value
            for name, value in {**os.environ, **variables}.items()
            if value is not None and (name in experiment.env or not (name in secret or _WITHHELD.fullmatch(name)))
        }
        chosen = [os.path.dirname(self.python.executable)] if self.python.shimmed else []
        self.env |= {
            "PATH": os.pathsep.join([*chosen, python.search_path()]),
            "GIT_CEILING_DIRECTORIES": str(scratch),
            "PYTHONUNBUFFERED": "1",
            "HARNESS_PYTHON": self.python.executable,
        }
        for folder in layout.caches:
            if inside(layout.root, folder) or inside(layout.workdir, folder):
                raise HarnessError("a `cache` holds the project itself", help="name only the folder to be shared")
            folder.mkdir(parents=True, exist_ok=True)
        self.unconfined = "" if experiment.sandbox == "off" else sandbox.obstacle(self.env["PATH"])
        if self.unconfined and (experiment.sandbox == "required" or not experiment.network):
            key = "sandbox: required" if experiment.sandbox == "required" else "network: false"
            raise HarnessError(
                f"`{key}` needs the sandbox, but {self.unconfined}", help=sandbox.remedy(self.unconfined)
            )
        self._git = scratch / "git"
        if top := repository(layout.workdir):
            git_stub.make(top, self._git)
        confined = experiment.sandbox != "off" and not self.unconfined
        self.sandbox = sandbox.Sandbox(layout, self.python, self.env, scratch, self._git) if confined else None

    def python_of(self, command: str, patch: str = "") -> python.Python:
        """The Python that a receipt should name for this command: none if it and the stages run none."""
        stages = [stage.run for stage in self.layout.experiment.prepare]
        return self.python if python.is_used(self.layout.workdir, [command, patch, *stages]) else python.Python()

    def copy(self, name: str) -> Copy:
        return Copy(self.scratch / name, self.layout)

    def run(
        self,
        copy: Copy,
        command: str,
        seconds: float,
        words: Sequence[str] = (),
        *,
        reach: sandbox.Reach | None = None,
        startup: str = "",
        log: Log | None = None,
        strict: bool = True,
    ) -> Outcome:
        """`startup` is Python source that each Python process of the command executes first.

        With `strict`, a program that fails before a pipe fails the command.
        """
        reach = reach or sandbox.Reach()
        copy.make_folder(copy.folder)
        (temporary := copy.aside / "tmp").mkdir(parents=True, exist_ok=True)
        (imports := copy.aside / "imports").mkdir(exist_ok=True)
        scripts = python.scripts(copy.folder, command)
        if "|" in command + scripts or notebook.notebook_of(command):
            startup = _EXIT_AS_BY_SIGPIPE + startup
        env = self.env | self._imports(copy, startup) | dict.fromkeys(("PWD", "HARNESS_WORKDIR"), str(copy.folder))
        pipes = shutil.copyfile(Path(__file__).with_name("pipes.bash"), imports / "pipes.bash")
        named = [n for n in copy.tree.environments if f"{n}/bin" in command or n in scripts or "node_modules" in n]
        shared = [name for name in self.layout.cache_names if inside(copy.path(name), copy.root)]
        for name in [] if self.sandbox else [*shared, *named]:  # the sandbox mounts them instead
            if not os.path.lexists(copy.path(name)):
                original = self.layout.path(name)
                copy.make_folder(copy.path(name).parent)
                copy.path(name).symlink_to(reach.cache(original) if name in shared else original)
        with ExitStack() as links:
            if self._git.exists():
                top = copy.path("../" * len(self.layout.below_repository.parts))
                links.enter_context(linked(top / ".git", self._git))
            if self.sandbox or links.enter_context(linked(short_name(temporary), temporary)):
                temporary = short_name(temporary)
            confine = self.sandbox.wrap(copy, named, reach, temporary) if self.sandbox else []
            if reach.offline:
                env |= {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}  # or they would wait for their servers
                env |= {} if self.sandbox else links.enter_context(_closed_proxy())
            argv = [
                *confine,
                *(["env", f"BASH_ENV={pipes}"] if strict else []),
                "bash",
                "-c",
                notebook.shell_command(command),
            ]
            outcome = execute(
                argv, copy.folder, env | {"TMPDIR": str(temporary)}, seconds, self.interrupted, words, log
            )
        if outcome.ok:
            return outcome
        return replace(
            outcome, absent=absent(copy, outcome.text, self.sandbox.hides if self.sandbox else lambda _: False)
        )

    def _imports(self, copy: Copy, startup: str) -> dict[str, str]:
        """Make whatever points into the project, such as an editable install, point into the copy."""
        variables = {
            name: [self._move(copy, folder) for folder in self.env[name].split(os.pathsep)]
            for name in ("PATH", "PYTHONPATH")
            if self.env.get(name)
        }
        sources = [*self.python.path, *self.python.editable]
        moves = {source: moved for source in sources if (moved := self._move(copy, source)) != source}
        if moves or startup:
            folder = copy.aside / "imports"
            (folder / "sitecustomize.py").write_text(python.sitecustomize(moves, startup), encoding="utf-8")
            variables.setdefault("PYTHONPATH", []).insert(0, str(folder))
        return {name: os.pathsep.join(folders) for name, folders in variables.items()}

    def _move(self, copy: Copy, path: str) -> str:
        if not os.path.isabs(path) or inside(path, self.scratch):
            return path
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            name = self.layout.name(spelling)
            if not inside(name, ".."):
                stays = self.layout.left_out(name) or any(inside(name, other) for other in copy.tree.environments)
                return path if stays else str(copy.path(name))
            if inside(self.layout.workdir, spelling) and not self.sandbox:  # which mounts the copy there
                return self._mirror(copy, Path(spelling))
        return path

    def _mirror(self, copy: Copy, above: Path) -> str:
        """Links that look like a folder above `workdir`, with the copy in its place."""
        parts = self.layout.workdir.relative_to(above).parts
        top = here = copy.aside / f"above-{len(parts)}"
        if not top.exists():
            for part in parts:
                here.mkdir()
                for entry in set(os.listdir(above)) - {part}:
                    (here / entry).symlink_to(above / entry)
                here, above = here / part, above / part
            here.symlink_to(copy.folder)
        return str(top)


@contextmanager
def _closed_proxy() -> Iterator[dict[str, str]]:
    """Yield proxy variables that name a port which is held, and where nothing listens."""
    import socket

    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{held.getsockname()[1]}"
        variables = {"http_proxy": address, "https_proxy": address, "all_proxy": address, "no_proxy": ""}
        yield variables | {name.upper(): value for name, value in variables.items()}
