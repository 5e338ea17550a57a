"""Python keeps one module of each name, so one project's helper would otherwise serve the next project's plugins."""

import importlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.Lock()
_modules: set[str] = set()  # what the latest project's plugins imported from its own files
_paths: set[str] = set()  # and the folders that they put on the import path


@contextmanager
def own_imports(root: Path) -> Iterator[None]:
    """Forget what the plugins of the project before imported, and note what those in this block do."""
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
