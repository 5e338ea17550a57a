"""Which source files a command leads to: those that it names, those that these name, and so on."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from harness.errors import HarnessError
from harness.text import decode_output
from harness.workspace import inputs, patch
from harness.workspace.layout import Layout, is_code
from harness.workspace.tree import Tree

_IMPORT = re.compile(r"\b(?:from\s+[\w.]+\s+)?import\s+(?:\([^)]*\)|(?:\\\n|[^\n;])+)|[\w-]+\.py\b")
# With one of these, Python code can run a file whose name is only a word in a string.
_INDIRECT = re.compile(r"\b(?:importlib|__import__|runpy|pkgutil|exec|subprocess|system|popen|hub)\b")


def never_run(layout: Layout, command: str, changes: str, names: Collection[str]) -> set[str]:
    """Those of these source files to which nothing leads from the command, with the patch `changes` applied.

    A name that is computed can escape this reading. So it may explain a difference, and must never excuse one.
    """
    try:
        tree = inputs.project_files(layout)
        tree = tree.changed(patch.apply(changes, tree.files.get))
    except (HarnessError, OSError):
        return set()
    sources = set(filter(is_code, [*names, *tree.files]))
    stages = [stage.run for stage in layout.experiment.prepare]
    return sources.intersection(names) - _reached(tree, sources, command, stages)


def _reached(tree: Tree, sources: set[str], command: str, stages: list[str]) -> set[str]:
    """Where the command names no file, as `make` and `pytest` do, it may run any."""
    if not named(sources, words(command)):
        return sources
    found: set[str] = set()
    fresh = named(sources, words(" ".join([command, *stages])))
    while fresh:
        found |= fresh
        left, texts = sources - found, {name: _text(tree, name) for name in fresh}
        imported = (word for name, text in texts.items() for word in words(_runnable_part(name, text)))
        modules = {name for name in left if name.endswith(".py")}
        fresh = named(modules, set(imported)) | named(left - modules, words(" ".join(texts.values())))
    return found


def _runnable_part(name: str, text: str) -> str:
    """In Python a variable `train` does not run train.py: only an import or the file's name does."""
    return " ".join(_IMPORT.findall(text)) if name.endswith(".py") and not _INDIRECT.search(text) else text


def named(names: Iterable[str], known: set[str]) -> set[str]:
    """The files whose names, less the ending, are among the known words."""
    return {name for name in names if known >= words(_known_as(name))}


def _known_as(name: str) -> str:
    path = PurePosixPath(name)
    if path.name.lower() == "makefile":
        return "make"
    return path.parent.name if path.stem in ("__init__", "__main__", "index", "mod") and path.parent.name else path.stem


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _text(tree: Tree, name: str) -> str:
    with suppress(KeyError, OSError):  # it has been removed
        return decode_output(tree.files[name].read())
    return ""
