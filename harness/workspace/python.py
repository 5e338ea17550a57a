"""The user's Python, which need not be the one that runs the harness."""

import ast
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# It imports nothing, since a file of the project could shadow any module.
_QUESTION = """
import sys
mapped = {}
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        mapped.update(getattr(module, "MAPPING", {}))
for finder in sys.meta_path:
    mapped.update(getattr(finder, "_redirections", {}))
print(ascii((sys.version.split()[0], [sys.prefix, sys.base_prefix], [p for p in sys.path if p], mapped)))
"""


@dataclass(frozen=True)
class Python:
    version: str = ""
    prefixes: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    editable: dict[str, str] = field(default_factory=dict)  # packages that an import hook finds in a source folder

    def packages(self) -> dict[str, str]:
        found = {}
        for folder in reversed(self.path):
            with suppress(OSError):
                for entry in os.listdir(folder):
                    if match := re.fullmatch(r"([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info", entry):
                        found[match[1].lower().replace("_", "-")] = match[2]
        return dict(sorted(found.items()))


def search_path() -> str:
    """The user's PATH. The harness's own environment comes last, and not at all if it is a tool's private one."""
    own, folders = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath).split(os.pathsep)
    private = any(Path(sys.prefix, mark).exists() for mark in ("pipx_metadata.json", "uv-receipt.toml"))
    others = [folder for folder in folders if folder != own]
    return os.pathsep.join(others if private else dict.fromkeys([*folders, own]))


def ask(workdir: Path, command: str) -> Python:
    """The interpreter that the command starts with, or else the one on PATH."""
    named = re.match(r"\s*(\S*python[\d.]*)(?:\s|$)", command)
    names = [named[1]] if named else []
    for name in [*names, "python", "python3"]:
        program = str(workdir / os.path.expanduser(name)) if "/" in name else name
        if found := shutil.which(program, path=search_path()):
            with suppress(OSError, ValueError, SyntaxError, IndexError, subprocess.SubprocessError):
                argv = [found, "-B", "-c", _QUESTION]
                answer = subprocess.run(argv, cwd=workdir, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
                return Python(*ast.literal_eval(answer.stdout.splitlines()[-1].decode()))
    return Python()
