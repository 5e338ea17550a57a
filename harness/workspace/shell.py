"""Runs commands in a copy: with the user's tools, without the user's secrets, and confined if that is possible."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace import git, notebook, python, sandbox, scripts
from harness.workspace.absent import absent
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, inside, repository
from harness.workspace.process import Log, Outcome, execute
from harness.workspace.scratch import linked, short_name
from harness.workspace.secrets import is_missing_secret, placeholder, secrets
from harness.workspace.tree import Content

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
# For Python code that gives a child another PYTHONPATH. The hook slows every process, so only such code gets it.
_KEEP_FOLDER_FOR_CHILDREN = """
def _on_spawn():
    import os, sys
    folder = os.environ.get("HARNESS_IMPORTS")
    def hook(event, arguments):
        if event in ("subprocess.Popen", "os.system"):
            env = arguments[3] if event == "subprocess.Popen" and arguments[3] is not None else os.environ
            folders = [each for each in os.fsdecode(env.get("PYTHONPATH", "")).split(os.pathsep) if each]
            if folder and folders[:1] != [folder] and hasattr(env, "__setitem__"):
                env["PYTHONPATH"] = os.pathsep.join([folder, *folders])
    sys.addaudithook(hook)
_on_spawn()
"""
_ISOLATED = re.compile(r"python[\d.]*(?: +-[A-Za-z]+)*? +-[a-zBOS]*[EI]|\benv +(?:-i|--ignore-environment)\b")
_NOT_REDIRECTED = (
    "was not run: with `python -I`, `python -E` or `env -i` it would import the project's installed code, and not the "
    "copy's. Leave that option out, or install bubblewrap"
)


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
        self.keys = [name for name in experiment.env if name in secret or is_missing_secret(name)]  # set or not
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
        self._names_path: dict[Content, bool] = {}  # for each Python file, whether it names PYTHONPATH
        top = repository(layout.workdir)
        if top:
            git.make_stub(top, self._git)
        confined = experiment.sandbox != "off" and not self.unconfined
        self.sandbox = sandbox.Sandbox(layout, self.python, self.env, scratch, self._git) if confined else None

    def python_of(self, command: str, patch: str = "") -> python.Python:
        """Return the Python that a receipt should name for this command: none if it and the stages run none."""
        stages = [stage.run for stage in self.layout.experiment.prepare]
        return self.python if python.is_used(self.layout.workdir, [command, patch, *stages]) else python.Python()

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

        With `strict`, a program that fails before a pipe fails the command, and no script can drop `startup`. An
        agent's own commands are not strict, since they read and edit those scripts.
        """
        reach = reach or sandbox.Reach()
        copy.make_folder(copy.folder)
        (copy.aside / "imports").mkdir(parents=True, exist_ok=True)
        texts = scripts.in_copy(copy) if strict else {}
        called = f"{command}\n{python.scripts(copy.folder, command)}"
        moves = self._moves(copy)
        if strict and moves and not self.sandbox and _ISOLATED.search(called):
            return Outcome(1, "", stopped=_NOT_REDIRECTED)
        has_pipe = any(map(scripts.PIPE.search, [called, *texts.values()])) or bool(notebook.notebook_of(command))
        env = self._variables(copy, moves, _EXIT_AS_BY_SIGPIPE * has_pipe + startup)
        argv = ["bash", "-c", notebook.shell_command(scripts.keeping_imports(command) if strict else command)]
        if strict:
            argv = ["/usr/bin/env", *_pipe_guard(copy.aside / "imports", env["PATH"], has_pipe), *argv]
        with ExitStack() as undo:
            undo.enter_context(scripts.adapted(copy, texts, "PYTHONPATH" in self.env))
            if self._git.exists():
                top = copy.path("../" * len(self.layout.below_repository.parts))
                undo.enter_context(linked(top / ".git", self._git))
            temporary = copy.aside / "tmp"
            temporary.mkdir(exist_ok=True)
            if self.sandbox or undo.enter_context(linked(short_name(temporary), temporary)):
                temporary = short_name(temporary)
            env["TMPDIR"] = str(temporary)
            named = [name for name in copy.tree.environments if _is_called(name, command, called)]
            if self.sandbox:
                argv = [*self.sandbox.wrap(copy, named, reach, temporary), *argv]
            else:
                self._link(copy, named, reach)
            if reach.hash_seed is not None:
                env.setdefault("PYTHONHASHSEED", str(reach.hash_seed))
            if reach.keyless:
                env |= {name: placeholder(env.get(name, "")) for name in self.keys}
            if reach.offline:
                env |= {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}  # or they would wait for their servers
                env |= {} if self.sandbox else undo.enter_context(_closed_proxy())
            outcome = execute(argv, copy.folder, env, seconds, self.interrupted, words, log)
        hides = self.sandbox.hides if self.sandbox else lambda _: False
        return outcome if outcome.ok else replace(outcome, absent=absent(copy, outcome.text, hides))

    def _link(self, copy: Copy, environments: list[str], reach: sandbox.Reach) -> None:
        """Give a plain copy the tape, the caches and the project's own environments, which the sandbox would mount."""
        if reach.tape:
            (copy.aside / sandbox.TAPE_IN_COPY).symlink_to(reach.tape)
        shared = [name for name in self.layout.cache_names if inside(copy.path(name), copy.root)]
        for name in [*shared, *environments]:
            if not os.path.lexists(copy.path(name)):
                original = self.layout.path(name)
                copy.make_folder(copy.path(name).parent)
                copy.path(name).symlink_to(reach.cache(original) if name in shared else original)

    def _moves(self, copy: Copy) -> dict[str, str]:
        """Return the place in the copy of each folder of the project from which Python imports."""
        places = {source: self._move(copy, source) for source in [*self.python.path, *self.python.editable]}
        return {source: place for source, place in places.items() if place != source}

    def _variables(self, copy: Copy, moves: Mapping[str, str], startup: str) -> dict[str, str]:
        """Return the command's environment, in which whatever pointed into the project points into the copy."""
        imports = copy.aside / "imports"
        paths = {
            name: [self._move(copy, folder) for folder in self.env[name].split(os.pathsep)]
            for name in ("PATH", "PYTHONPATH")
            if self.env.get(name)
        }
        (imports / "sitecustomize.py").unlink(missing_ok=True)
        if moves or startup:
            startup += _KEEP_FOLDER_FOR_CHILDREN * self._python_sets_path(copy)
            (imports / "sitecustomize.py").write_text(python.sitecustomize(moves, startup), encoding="utf-8")
            paths.setdefault("PYTHONPATH", []).insert(0, str(imports))
        own = {"PWD": str(copy.folder), "HARNESS_WORKDIR": str(copy.folder), "HARNESS_IMPORTS": str(imports)}
        return self.env | own | {name: os.pathsep.join(folders) for name, folders in paths.items()}

    def _python_sets_path(self, copy: Copy) -> bool:
        sources = [file for name, file in copy.tree.files.items() if name.endswith((".py", ".ipynb"))]
        for file in set(sources) - self._names_path.keys():
            with suppress(OSError):
                self._names_path[file] = b"PYTHONPATH" in file.read()
        return any(map(self._names_path.get, sources))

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
        """Make links that look like a folder above `workdir`, with the copy in its place."""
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


def _is_called(environment: str, command: str, with_scripts: str) -> bool:
    """Return whether the command needs this virtual environment, or `node_modules`, of the project."""
    in_scripts = environment in with_scripts.removeprefix(command)
    return in_scripts or f"{environment}/bin" in command or "node_modules" in environment


def _pipe_guard(folder: Path, path: str, has_pipe: bool) -> list[str]:
    """Write what makes a failure before a pipe end the command, and return the variables that switch it on."""
    variables = [f"BASH_ENV={shutil.copyfile(Path(__file__).with_name('pipes.bash'), folder / 'pipes.bash')}"]
    if has_pipe:
        (folder / "bin").mkdir(exist_ok=True)
        (folder / "bin/sh").write_text(scripts.SH)
        (folder / "bin/sh").chmod(0o755)
        variables.append(f"PATH={folder / 'bin'}{os.pathsep}{path}")
    return variables


@contextmanager
def _closed_proxy() -> Iterator[dict[str, str]]:
    """Yield proxy variables that name a port which is held, and where nothing listens."""
    import socket

    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{held.getsockname()[1]}"
        variables = {"http_proxy": address, "https_proxy": address, "all_proxy": address, "no_proxy": ""}
        yield variables | {name.upper(): value for name, value in variables.items()}
