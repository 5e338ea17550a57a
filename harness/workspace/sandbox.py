"""Confine a command with bubblewrap: it may write to its copy, and cannot read the project or the home folder."""

import glob
import os
import pwd
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from harness.text import decode_output, one_line
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, Patterns, inside, repository
from harness.workspace.python import Python
from harness.workspace.scratch import remove
from harness.workspace.tree import is_environment

_APART = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
_SYSTEM = ["--dev", "/dev", "--proc", "/proc"]
_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/accel*", "/dev/infiniband")
_IN_RUN = ("/run/current-system", "/run/opengl-driver", "/run/nvidia", "/run/nvidia-persistenced")
_SLURM = ("/run/munge", "/run/slurm")
_TOOL_VARIABLES = (
    *("LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "JAVA_HOME", "R_LIBS", "R_LIBS_USER"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_TOKEN_FILES = ("token", "stored_tokens")  # Hugging Face keeps its login beside its downloads
_NOT_INSTALLED = "bubblewrap is not installed"
_RESTRICTION = "kernel.apparmor_restrict_unprivileged_userns"
_ALLOW = f"sudo sysctl -w {_RESTRICTION}=0"

TAPE_IN_COPY = "recording/tape"  # where the recorder finds its tape

Mount = tuple[str, ...]  # bwrap's arguments, less the target
_HIDE: Mount = ("--tmpfs",)
_UNREADABLE: Mount = ("--ro-bind", "/dev/null")
_EMPTY: Mount = ("--dev-bind", "/dev/null")


@cache
def obstacle(path: str) -> str:
    """Return why there is no sandbox with this PATH, or nothing if there is one."""
    program = shutil.which("bwrap", path=path)
    if not program:
        return _NOT_INSTALLED
    try:
        trial = subprocess.run([program, *_APART, *_SYSTEM, "true"], capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError) as error:
        return f"bubblewrap does not start ({error})"
    said = decode_output(trial.stderr)
    if trial.returncode and _apparmor_is_to_blame(said):
        return f"AppArmor stops bubblewrap (allow it with `{_ALLOW}`, or with a profile for bwrap)"
    return f"bubblewrap does not work here ({one_line(said)})" if trial.returncode else ""


def remedy(why: str) -> str:
    """Return what the person can do about an `obstacle`."""
    if why == _NOT_INSTALLED:
        return "install bubblewrap"
    return "let bubblewrap make user namespaces, which a container or the system may forbid; see docs/sandbox.md"


def _apparmor_is_to_blame(error: str) -> bool:
    """Since 24.04, Ubuntu lets only programs with a profile use user namespaces."""
    with suppress(OSError):
        if Path("/proc/sys", _RESTRICTION.replace(".", "/")).read_text().strip() == "1":
            return True
    return "setting up uid map: Permission denied" in error


@dataclass(frozen=True)
class Reach:
    """How a view of the data narrows what a command can reach beyond its copy."""

    masked: tuple[Path, ...] = ()  # hidden wherever they really are: a split may be a link to a shared disk
    beside: tuple[Path, ...] = ()  # files of which no undeclared neighbour is seen, such as a pickle of the same rows
    caches: Path | None = None  # holds folders that take the place of the declared caches
    offline: bool = False
    keyless: bool = False  # the secrets that `env` names are replaced by a placeholder
    tape: Path | None = None  # a file beyond the copy, to which the recorder appends
    hash_seed: int | None = None  # its PYTHONHASHSEED, unless the person has set one

    def cache(self, declared: Path) -> str:
        """The folder that a command finds where this cache is declared."""
        if self.caches is None:
            return os.path.realpath(declared)
        folder = self.caches / sha256(os.fsencode(declared)).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        return str(folder)


class Sandbox:
    def __init__(self, layout: Layout, python: Python, env: Mapping[str, str], scratch: Path, git: Path) -> None:
        self.layout, self.program = layout, shutil.which("bwrap", path=env["PATH"]) or "bwrap"
        self.git = git
        homes = [env.get("HOME", "/")]
        with suppress(KeyError):
            homes.append(pwd.getpwuid(os.getuid()).pw_dir)
        private = _real([*homes, "/tmp", "/var/tmp", "/run", scratch.parent])
        project = _real([layout.root, repository(layout.root) or layout.root])
        self.mounts = {path: _HIDE for path in [*private, *project] if path != "/"}
        self.writable = self.mounts.keys() - {"/run"}  # a script may well save its model to one of these
        tools = list(_tools(python, env))
        self.tools = [path for path in _real(tools) if path not in private]
        self.mounts |= {path: ("--ro-bind", path) for path in self.tools if not inside(path, layout.workdir)}
        # A path may reach its folder through a link that is now hidden.
        self.aliases = {path: os.path.realpath(path) for path in [*tools, *map(str, layout.caches)]}
        kept = [*layout.protected_paths, *(Path(path, name) for path in project for name in (".git", ".env"))]
        self.masked = [path for path in _real(kept) if not is_environment(path)]  # `.env` may be one
        folders = [folder / below for folder in layout.caches for below in ("", "huggingface")]
        folders += [Path(env["HF_HOME"])] if env.get("HF_HOME") else []
        logins = [folder / name for folder in folders for name in _TOKEN_FILES]
        self.logins = [] if "HF_TOKEN" in layout.experiment.env else list(filter(os.path.isfile, logins))
        _make_gpu_devices()

    def hides(self, path: str) -> bool:
        real = os.path.realpath(path)
        shared = any(inside(real, folder) for folder in _real(self.layout.caches))
        return self.mounts.get(_above(self.mounts, real)) == _HIDE and not shared

    def wrap(self, copy: Copy, environments: Iterable[str], reach: Reach, temporary: Path) -> list[str]:
        """Return the arguments that go before a command.

        `environments` are the project's own that it names. `temporary` is where it finds the copy's temporary folder.
        """
        layout = self.layout
        mounts = self.mounts | {os.path.realpath(path): ("--bind", reach.cache(path)) for path in layout.caches}
        for folder in layout.caches:
            if inside(folder, layout.workdir):
                copy.make_folder(copy.path(layout.name(str(folder))))
        for tool in self.tools:  # such as ~/.pyenv in a project that is the home folder
            if inside(tool, layout.workdir) and layout.left_out(layout.name(tool)) and os.path.isdir(tool):
                copy.make_folder(copy.path(layout.name(tool)))
                mounts.setdefault(tool, ("--ro-bind", tool))
        # An absolute path into the project leads to the copy, so it cannot get round a patch or the probe.
        if not inside(copy.root, layout.workdir):
            mounts[str(layout.workdir)] = ("--bind" if layout.holds_home else "--ro-bind", str(copy.folder))
        for name in layout.outside:
            source = str(copy.path(name))
            if (os.path.realpath(source) == source and os.path.exists(source)) or copy.regular(name):
                mounts.setdefault(os.path.realpath(layout.path(name)), ("--ro-bind", source))
        for name in copy.tree.environments:
            original = str(layout.path(name))
            if name in environments or any(inside(tool, original) for tool in self.tools):
                copy.make_folder(copy.path(name))
                mounts[original] = ("--ro-bind", original)
            if name in environments:
                mounts[str(copy.path(name))] = ("--ro-bind", original)
        for name in layout.cache_names:
            if inside(copy.path(name), copy.root):
                copy.make_folder(copy.path(name))
                mounts[str(copy.path(name))] = ("--bind", reach.cache(layout.path(name)))
        mounts |= {str(path): ("--bind", str(path)) for path in (copy.root, copy.aside / "tmp")}
        mounts[str(temporary)] = ("--bind", str(copy.aside / "tmp"))
        mounts |= {path: ("--bind", path) for path in _real([copy.aside / "recording"])}
        mounts |= {os.path.realpath(copy.aside / TAPE_IN_COPY): ("--bind", str(reach.tape))} if reach.tape else {}
        mounts |= {path: ("--ro-bind", path) for path in _real([copy.aside / "imports", self.git])}
        for path in [*self.masked, *_real(reach.masked)]:
            if _shows(mounts, path):
                mounts[path] = _HIDE if os.path.isdir(path) else _UNREADABLE
        for parent in map(os.path.dirname, _real(reach.beside)):
            if parent != "/" and parent not in mounts and _shows(mounts, parent):
                mounts[parent] = _HIDE
        for login in self.logins:  # huggingface_hub takes an empty file for no login
            if _shows(mounts, os.path.realpath(login)):
                mounts[os.path.realpath(login)] = _EMPTY
            name = layout.name(str(login))
            if not reach.caches and name in Patterns(layout.cache_names) and inside(copy.path(name), copy.root):
                mounts[str(copy.path(name))] = _EMPTY
        online = layout.experiment.network and not reach.offline
        # A job that Slurm starts is not confined, so only the person's own command may submit one.
        if online and not (layout.experiment.task or layout.experiment.blind):
            mounts |= {path: ("--ro-bind", path) for path in _real(_SLURM)}
        for alias, real in sorted(self.aliases.items()):
            if alias != real and alias not in mounts and mounts.get(_above(mounts, alias)) == _HIDE:
                mounts[alias] = ("--symlink", real)
        remove(copy.elsewhere)
        for path in self.writable:
            if mounts[path] == _HIDE:
                (copy.elsewhere / path[1:]).mkdir(parents=True, exist_ok=True)
                mounts[path] = ("--bind", str(copy.elsewhere / path[1:]))
        devices = [part for kind in _DEVICES for path in glob.glob(kind) for part in ("--dev-bind", path, path)]
        ordered = [part for target in sorted(mounts, key=lambda t: t.count("/")) for part in (*mounts[target], target)]
        network = [] if online else ["--unshare-net"]
        return [self.program, *_APART, *_SYSTEM, *devices, *network, *ordered, "--chdir", str(copy.folder), "--"]


def _make_gpu_devices() -> None:
    """CUDA makes /dev/nvidia-uvm on first use, which a confined command may not do."""
    if os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/nvidia-uvm"):
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(["nvidia-modprobe", "-u", "-c=0"], capture_output=True, timeout=30)


def _above(mounts: Mapping[str, Mount], path: str) -> str:
    """The mount that decides what is seen at a path."""
    return max((target for target in mounts if inside(path, target)), key=len, default="/")


def _shows(mounts: Mapping[str, Mount], path: str) -> bool:
    target = _above(mounts, path)
    return target not in mounts or mounts[target][1:] == (target,)


def _real(paths: Iterable[str | Path]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path)))


def _tools(python: Python, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the paths that must stay readable for programs to start, wherever they are installed."""
    found = [*python.prefixes, *python.path, *python.editable, *_IN_RUN, os.path.realpath("/etc/resolv.conf")]
    found += [path for variable in _TOOL_VARIABLES for path in env.get(variable, "").split(os.pathsep)]
    for folder in env["PATH"].split(os.pathsep):
        parent = os.path.dirname(folder.rstrip("/"))
        whole = folder.endswith("/shims") or is_environment(parent)
        found += [parent] if whole else [folder, f"{parent}/lib"]
        if whole and os.path.exists(f"{folder}/python"):
            found.append(str(Path(folder, "python").resolve().parent.parent))
    found += [os.path.expanduser(f"~/.local/share/{tool}") for tool in ("uv/python", "uv/tools", "pipx/venvs")]
    return (os.path.normpath(path) for path in found if os.path.isabs(path) and os.path.exists(path) and path != "/")
