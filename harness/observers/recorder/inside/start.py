"""What is set up before the script runs: hooks for its imports, the files that it opens, and what it prints."""

from __future__ import annotations

import os
import sys

from . import generators
from .journal import journal
from .watched import DISPLAYS, FUNCTIONS, METHODS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_FILES = MOST_WRITES = 20_000
_LONGEST_WRITE = 20_000
_CODE = (".py", ".pyc", ".so", ".pth", ".ipynb")
_PACKAGES = tuple(f"{package}." for package in FUNCTIONS)


def start(folder: str) -> None:
    journal.folder = folder
    journal.workdir = os.path.realpath(os.environ.get("HARNESS_WORKDIR") or os.getcwd())
    journal.begin()
    sys.meta_path.insert(0, _ImportHook())
    for name in [name for name in sys.modules if _is_watched(name)]:
        _imported(sys.modules[name])
    sys.addaudithook(_file_hook())
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.write = _noting_output(stream.write)  # type: ignore[method-assign]


class _ImportHook:
    """Patches a module as soon as it has run, before another can import a name from it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not _is_watched(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name and hasattr(loader, "__dict__"):  # it loads this module alone

            def exec_module(module: Any) -> None:
                del loader.exec_module
                loader.exec_module(module)
                _imported(module)

            loader.exec_module = exec_module
        return spec


def _is_watched(name: str) -> bool:
    return name in generators.GLOBAL or name in METHODS or name in DISPLAYS or f"{name}.".startswith(_PACKAGES)


def _imported(module: Any) -> None:
    name = module.__name__
    try:
        if name in generators.GLOBAL:
            generators.on_import(module)
        elif name in DISPLAYS:
            owner, method = getattr(module, DISPLAYS[name][0]), DISPLAYS[name][1]
            setattr(owner, method, _noting_output(getattr(owner, method)))
        elif "numpy" in sys.modules:
            from .patching import patch

            patch(module)
    except Exception as error:
        journal.problem(f"importing {name}", error)


def _file_hook() -> Callable[[str, tuple[Any, ...]], None]:
    installed = [f"{prefix}/{part}" for prefix in (sys.prefix, sys.base_prefix) for part in ("lib", "share/", "etc/")]
    ignored = ("/proc/", "/sys/", "/dev/", "/etc/", *installed)
    seen: set[tuple[str, bool]] = set()

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event != "open" and event != "sqlite3.connect":
            return
        try:
            path = "" if isinstance(args[0], int) else os.fsdecode(args[0])
            if not path or path.endswith(_CODE) or path.startswith((journal.folder, *ignored)) or "-packages/" in path:
                return
            writes = event == "open" and bool(args[2] & (os.O_WRONLY | os.O_TRUNC))
            opened = (journal.name_of(path), writes)
            is_new = opened not in seen and len(seen) < MOST_FILES and "__pycache__" not in path
            if is_new and (writes or os.path.isfile(path)):
                seen.add(opened)
                journal.write("open", path=opened[0], writes=writes)
        except Exception:  # whatever is wrong with the path, the script's own call will say
            return

    return hook


def _noting_output(write: Callable[..., Any]) -> Callable[..., Any]:
    """Notes when each number is printed, since only an earlier call can have returned it."""
    left = [MOST_WRITES]

    def noting(*args: Any, **kwargs: Any) -> Any:
        try:
            shown = next(part for part in (*args, *kwargs.values()) if isinstance(part, (str, dict)))
            text = shown.get("text/plain", "") if isinstance(shown, dict) else shown
            if left[0] and ("." in text or "%" in text or text.isdigit()) and any(map(text.__contains__, "0123456789")):
                left[0] -= 1
                journal.write("output", text=text[:_LONGEST_WRITE])
        except Exception:  # a number without a time can still bind
            pass
        return write(*args, **kwargs)

    return noting
