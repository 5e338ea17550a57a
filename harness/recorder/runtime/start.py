"""What is set up before the script runs: hooks for its imports, the files that it opens, and what it prints."""

from __future__ import annotations

import os
import sys

from .journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_FILES = MOST_WRITES = 20_000
_LONGEST_WRITE = 20_000
_SHORTEST_SECRET = 8  # as in the command's log, whose lines these are compared with
_CODE = (".py", ".pyc", ".so", ".pth", ".ipynb")


def start(
    folder: str, entropy: int | None, secrets: list[str], watched: dict[str, str], load: Callable[[str], Any]
) -> None:
    """`watched` names the source for each module, and `load` gives a source by its name."""
    journal.folder, journal.entropy = folder, entropy
    journal.secrets = {name: os.environ[name] for name in secrets if len(os.environ.get(name, "")) >= _SHORTEST_SECRET}
    journal.workdir = os.path.realpath(os.environ.get("HARNESS_WORKDIR") or os.getcwd())
    journal.begin()
    hook = _ImportHook(watched, load)
    sys.meta_path.insert(0, hook)
    for name in list(filter(hook.source_of, sys.modules)):
        hook.patch(sys.modules[name])
    sys.addaudithook(_file_hook())
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.write = noting_output(stream.write)  # type: ignore[method-assign]


class _ImportHook:
    """Hands a module to its source as soon as it has run, before another module can import a name from it."""

    def __init__(self, watched: dict[str, str], load: Callable[[str], Any]) -> None:
        self.watched, self.load = watched, load
        self.packages = [name for name in watched if name.endswith(".")]

    def source_of(self, name: str) -> str | None:
        return self.watched.get(next(filter(f"{name}.".startswith, self.packages), name))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not self.source_of(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name and hasattr(loader, "__dict__"):  # it loads this module alone

            def exec_module(module: Any) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self.patch(module)

            loader.exec_module = exec_module
        return spec

    def patch(self, module: Any) -> None:
        try:
            self.load(self.source_of(module.__name__) or "").patch(module)
        except Exception as error:
            journal.problem(f"importing {module.__name__}", error)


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


def noting_output(write: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a stream's `write` to note when each number is printed, since only an earlier call can have returned it."""
    left = [MOST_WRITES]

    def noting(*args: Any, **kwargs: Any) -> Any:
        try:
            shown = next(part for part in (*args, *kwargs.values()) if isinstance(part, (str, dict)))
            text = shown.get("text/markdown") or shown.get("text/plain", "") if isinstance(shown, dict) else shown
            if left[0] and ("." in text or "%" in text or text.isdigit()) and any(map(text.__contains__, "0123456789")):
                left[0] -= 1
                for name, secret in journal.secrets.items():
                    text = text.replace(secret, f"[{name}]")
                journal.write("output", text=text[:_LONGEST_WRITE], progress=bool(journal.open_calls()))
        except Exception:  # a number without a time can still be confirmed
            pass
        return write(*args, **kwargs)

    return noting
