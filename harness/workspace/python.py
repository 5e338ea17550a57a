"""The user's Python, which need not be the one that runs the harness."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.text import decode_output
from harness.workspace.tree import is_environment, read_start

# These import nothing new, since a file of the project could shadow any module.
_HOOKS = """
import os, sys
hooks = [getattr(finder, "_redirections", {}) for finder in sys.meta_path]
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        hooks += [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
"""
_QUESTION = f"""{_HOOKS}
sources = [path for hook in hooks for to in hook.values() for path in (to if isinstance(to, list) else [to])]
path = [folder for folder in sys.path if folder]
print(ascii((sys.version.split()[0], sys.executable, [sys.prefix, sys.base_prefix], path, sources)))
"""
_REDIRECT = f"""{_HOOKS}
sys.path[:] = [moves.get(path, path) for path in sys.path if path != os.path.dirname(__file__)]
for hook in hooks:
    for name, to in hook.items():
        hook[name] = [moves.get(path, path) for path in to] if isinstance(to, list) else moves.get(to, to)
exec(startup, {{}})
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
"""
_WORD = re.compile(r"[^\s=;&|()<>\"']+")
_SIGN_OF_PYTHON = re.compile(r"python|pyenv|\.py\b|\.ipynb\b|reticulate|pycall", re.IGNORECASE)
_SCRIPT = re.compile(r"\.(?:sh|bash|mk|r|rmd|jl|m|do|pl|js|ts|lua|awk)$|(?:^|/)makefile$", re.IGNORECASE)


@dataclass(frozen=True)
class Python:
    version: str = ""
    executable: str = "python"
    prefixes: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    editable: list[str] = field(default_factory=list)  # the sources that an import hook finds packages in
    shimmed: bool = False  # did pyenv or its like choose it, perhaps by a file that no copy holds?

    def packages(self) -> dict[str, str]:
        found = {}
        for folder in reversed(self.path):
            with suppress(OSError):
                for entry in os.listdir(folder):
                    match = re.fullmatch(r"([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info", entry)
                    if match:
                        found[match[1].lower().replace("_", "-")] = match[2]
        return dict(sorted(found.items()))


def search_path() -> str:
    """Return the user's PATH. The harness's own environment comes last, unless it is a tool's private one."""
    own, folders = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath).split(os.pathsep)
    private = any(Path(sys.prefix, mark).exists() for mark in ("pipx_metadata.json", "uv-receipt.toml"))
    others = [folder for folder in folders if folder != own]
    return os.pathsep.join(others if private else dict.fromkeys([*folders, own]))


def scripts(folder: Path, command: str) -> str:
    """Return the text of the shell scripts and the makefile that a command names."""
    names = dict.fromkeys("Makefile" if word == "make" else word for word in _WORD.findall(command))
    return "\n".join(read_start(folder / name) for name in names if name.endswith((".sh", ".bash", "Makefile")))


def ask(workdir: Path, command: str) -> Python:
    """Return the first interpreter or environment that the command names, or else the one on PATH."""
    for word in dict.fromkeys([*_WORD.findall(f"{command} {scripts(workdir, command)}"), "python", "python3"]):
        program = str(workdir / os.path.expanduser(word)) if "/" in word else word
        if not re.fullmatch(r"python[\d.]*", os.path.basename(program)):
            environment = program.rpartition("/bin/")[0] if "/bin/" in program else str(workdir / word)
            if not is_environment(environment):
                continue
            program = f"{environment}/bin/python"
        found = shutil.which(program, path=search_path())
        if found:
            with suppress(OSError, ValueError, SyntaxError, IndexError, subprocess.SubprocessError):
                argv = [found, "-B", "-c", _QUESTION]
                answer = subprocess.run(argv, cwd=workdir, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
                python = Python(*ast.literal_eval(decode_output(answer.stdout).splitlines()[-1]))
                return replace(python, shimmed=os.path.dirname(found).endswith("/shims"))
    return Python()


def is_used(workdir: Path, commands: Iterable[str]) -> bool:
    """Return whether these commands, the scripts that they lead to, or a program's `#!` line name Python."""
    texts, seen, path = list(commands), set[str](), search_path()
    while texts:
        text = texts.pop()
        if _SIGN_OF_PYTHON.search(text):
            return True
        for word in set(_WORD.findall(text)) - seen:
            seen.add(word)
            local = workdir / ("Makefile" if word == "make" else os.path.expanduser(word))
            if os.path.isfile(local) and (_SCRIPT.search(local.name) or read_start(local, 2) == "#!"):
                texts.append(read_start(local))
            else:
                start = read_start(shutil.which(word, path=path) or "", 300)
                if start.startswith("#!") and _SIGN_OF_PYTHON.search(start):
                    return True
    return False


def sitecustomize(moves: Mapping[str, str], startup: str) -> str:
    """Return a module that redirects Python's imports, executes `startup`, and loads the usual module."""
    return f"moves, startup = {dict(moves)!a}, {startup!a}{_REDIRECT}"
