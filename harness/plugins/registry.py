"""The registry, which finds the built-in checks, installed plugins and those in a project's `checks/`."""

import importlib
import inspect
import os
import pkgutil
import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import HarnessError
from harness.plugins.marks import Check, Plugin, ScorerPlugin, ToolPlugin, being_loaded, marks
from harness.workspace.digests import of_bytes

# The order in which a reader wants findings: a crashed command explains all that follows it.
_FIRST = [
    "command",
    "file-hash",
    "calls",
    "printed-n",
    "split",
    "leakage",
    "lineage",
    "recompute",
    "summary",
    "tests",
    "degenerate",
]

_DEFINES = re.compile(rb"^@(?:harness\.)?(?:check|scorer|tool)\b", re.MULTILINE)


@dataclass
class Registry:
    checks: dict[str, Check] = field(default_factory=dict)
    scorers: dict[str, ScorerPlugin] = field(default_factory=dict)
    tools: dict[str, ToolPlugin] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # digests of the project's own plugin files

    @classmethod
    def load(cls, root: Path | None) -> "Registry":
        """Load the built-in checks, then installed plugins, then `checks/*.py` in `root`."""
        registry, found = cls(), pkgutil.iter_modules([str(Path(__file__).parents[1] / "checks")])
        built_in = [importlib.import_module(f"harness.checks.{module.name}") for module in found]
        plugins = [plugin for source in [*built_in, *_installed()] for plugin in marks(source)]
        if root:
            with _own_imports(root):
                plugins += registry._in_folder(root / "checks")
        for plugin in plugins:
            registry.add(plugin)
        registry.checks = {name: registry.checks[name] for name in _FIRST if name in registry.checks} | registry.checks
        return registry

    def _in_folder(self, folder: Path) -> Iterator[Plugin]:
        for path in sorted(folder.glob("[!.]*.py")):
            source = path.read_bytes()
            self.files[f"checks/{path.name}"] = of_bytes(source)
            for_pytest = path.name.startswith(("test_", "conftest.")) and not _DEFINES.search(source)
            if not (for_pytest or path.name.startswith("_")):
                yield from _execute(path, source)

    def add(self, plugin: Plugin) -> None:
        kinds: dict[type, Any] = {Check: self.checks, ScorerPlugin: self.scorers, ToolPlugin: self.tools}
        known = kinds[type(plugin)].setdefault(plugin.name, plugin)
        if known is not plugin and _place(known) != _place(plugin):
            message = f"`{plugin.name}` is registered twice: {known.origin} and {plugin.origin}"
            raise HarnessError(message, help="rename one of them")
        if inspect.iscoroutinefunction(plugin.function) and not isinstance(plugin, ToolPlugin):
            raise HarnessError(f"{plugin.origin}: `{plugin.name}` must be a plain function, not `async`")
        if isinstance(plugin, Check):
            names = list(inspect.signature(plugin.function).parameters)
            if not names or "required" in names[1:]:
                raise HarnessError(
                    f"{plugin.origin}: the check `{plugin.name}` has the wrong parameters",
                    help="it takes the attempt, and then its options; `required` is the harness's own option",
                )


def _place(plugin: Plugin) -> tuple[str, int]:
    """Return where a plugin was written. A plugin file that imports another brings its functions in a second time."""
    code = inspect.unwrap(plugin.function).__code__
    return code.co_filename, code.co_firstlineno


def _installed() -> Iterable[object]:
    from importlib.metadata import distributions, entry_points

    if not any("harness.plugins" in (each.read_text("entry_points.txt") or "") for each in distributions()):
        return  # parsing every package's entry points is slow
    for entry in entry_points(group="harness.plugins"):
        try:
            yield entry.load()
        except Exception as error:
            raise HarnessError(f"the installed plugin {entry.value} failed to load: {error!r}") from None


def _execute(path: Path, source: bytes) -> list[Plugin]:
    """Run the very bytes that were digested, leave no bytecode in the user's folder, and return the file's plugins."""
    name = f"_harness_plugin_{of_bytes(os.fsencode(path))[-12:]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))  # for helpers that lie beside it
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    marked: list[Plugin] = []
    token = being_loaded.set(marked)
    try:
        exec(compile(source, path, "exec", dont_inherit=True, optimize=0), vars(module))  # -O would drop each assert
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        message = error.msg if isinstance(error, SyntaxError) else error
        raise HarnessError(f"checks/{path.name}:{line}: failed to load: {type(error).__name__}: {message}") from None
    finally:
        being_loaded.reset(token)
        sys.dont_write_bytecode = writes
        sys.path.remove(str(path.parent))
    return marked + marks(module)


_lock = threading.Lock()
_modules: set[str] = set()  # what the latest project's plugins imported from its own files
_paths: set[str] = set()  # and the folders that they put on the import path


@contextmanager
def _own_imports(root: Path) -> Iterator[None]:
    """Forget what the plugins of the project before imported, and note what those in this block do.

    Python keeps one module of each name, so one project's helper would otherwise serve the next project's plugins.
    """
    with _lock:
        for name in _modules:
            sys.modules.pop(name, None)
        sys.path[:] = [path for path in sys.path if path not in _paths]
        _modules.clear()
        _paths.clear()
        importlib.invalidate_caches()
        modules, paths = set(sys.modules), set(sys.path)
        try:
            yield
        finally:
            _paths.update(set(sys.path) - paths)
            _modules.update(name for name in set(sys.modules) - modules if _is_own(name, root))


def _is_own(name: str, root: Path) -> bool:
    """Is it among the project's files, and not an installed package that happens to lie there too?"""
    module = vars(sys.modules[name]) if hasattr(sys.modules[name], "__dict__") else {}
    place = module.get("__file__") or next(iter(module.get("__path__") or ()), "")
    if not isinstance(place, str) or name.startswith(("_harness_plugin_", "harness.")) or "-packages/" in place:
        return False
    path = Path(os.path.abspath(place))
    return bool(place) and any(path.is_relative_to(os.path.abspath(folder)) for folder in (str(root), *_paths))
