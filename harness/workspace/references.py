"""Which source files a command leads to: those that it names, those that these name, and so on, in any language.

A name that is computed can escape this reading. So it may explain a difference, and must never excuse one.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from harness.errors import HarnessError
from harness.text import decode_output
from harness.workspace import inputs, patch
from harness.workspace.layout import Layout, is_code


def reached(
    layout: Layout, sources: set[str], commands: list[str], read: Callable[[str], bytes], also: Iterable[str] = ()
) -> set[str]:
    """Return the sources to which the commands, the stages or the files in `also` lead.

    Where the commands name no file, as `make` and `pytest` do, they may run any.
    """
    if layout.experiment.is_finished_job:
        return set()
    if not _named(sources, commands):
        return sources
    found: set[str] = set()
    fresh = _named(sources, [*commands, *(stage.run for stage in layout.experiment.prepare)]).union(also)
    while fresh:
        found |= fresh
        texts = []
        for name in fresh:
            with suppress(KeyError, OSError):  # it has been removed
                texts.append(decode_output(read(name)))
        fresh = _named(sources - found, texts)
    return found


def never_run(layout: Layout, command: str, changes: str, names: Collection[str]) -> set[str]:
    """Return those of these source files to which nothing leads from the command, with the patch `changes` applied."""
    try:
        tree = inputs.project_files(layout)
        tree = tree.changed(patch.apply(changes, tree.files.get))
    except (HarnessError, OSError):
        return set()
    sources = set(filter(is_code, [*names, *tree.files]))
    return sources.intersection(names) - reached(layout, sources, [command], lambda name: tree.files[name].read())


def _named(names: set[str], texts: list[str]) -> set[str]:
    """Return the files whose names, less the ending, are among the words of these texts."""
    words = set(re.findall(r"\w+", " ".join(texts)))
    return {name for name in names if words.issuperset(re.findall(r"\w+", _known_as(name)))}


def _known_as(name: str) -> str:
    path = PurePosixPath(name)
    if path.name.lower() == "makefile":
        return "make"
    return path.parent.name if path.stem in ("__init__", "__main__", "index", "mod") and path.parent.name else path.stem
