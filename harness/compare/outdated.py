"""Decide whether a stored receipt still speaks for the project as it is now. Nothing is run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from harness.compare.stored import compare_as_declared
from harness.compare.today import Today
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.text import decode_output, some
from harness.workspace import git, inputs, patch, references
from harness.workspace.layout import Layout, Patterns, is_code
from harness.workspace.tree import Tree

_COMPUTED_IMPORT = re.compile(r"\b(?:import_module|__import__|run_path|run_module)\(")
_ASKED = 1000  # names that fit on a command line


def moved(project: Project, stored: Receipt, runs: Sequence[Receipt]) -> list[str]:
    """Return how the latest run that passed its checks differs from the stored receipt."""
    later = _since(stored, runs)
    return _differences(project, stored, later[-1]) if later else []


def why_out_of_date(project: Project, cells: list[str]) -> dict[str, str]:
    """Return the reason for each of these cells whose stored receipt is out of date."""
    store, today = Store(project.root), Today(project)
    runs = store.runs(damaged=[])
    reasons = {stored.cell: _reason(project, stored, runs, today) for stored in filter(None, map(store.stored, cells))}
    return {cell: reason for cell, reason in reasons.items() if reason}


def _reason(project: Project, stored: Receipt, runs: list[Receipt], today: Today) -> str:
    differences = moved(project, stored, runs)
    if differences:
        return f"its latest run differs: {some(differences, 2)}"
    now = _Now(project.layout(stored.cell), today)
    changes = list(now.changes_since(stored))
    later = reversed(_since(stored, runs))
    if not changes or any(not any(now.changes_since(run)) and not _differences(project, stored, run) for run in later):
        return ""
    return f"{some(changes)} changed, and no run has matched since"


def _since(stored: Receipt, runs: Sequence[Receipt]) -> list[Receipt]:
    return [run for run in runs if run.cell == stored.cell and run.checked and run.id > stored.id]


def _differences(project: Project, stored: Receipt, run: Receipt) -> list[str]:
    differences = compare_as_declared(project, run, stored).differences
    return [found.message for found in differences if found.against == "stored"]


def _named(names: Iterable[str], texts: list[str]) -> set[str]:
    """Return the files whose own names, with their endings, stand in these texts."""
    words = set(re.findall(r"[\w.-]+", " ".join(texts)))
    return {name for name in names if os.path.basename(name) in words}


class _Now:
    """An experiment's declaration and files as they are."""

    def __init__(self, layout: Layout, today: Today) -> None:
        self.layout, self.today = layout, today

    @cached_property
    def tree(self) -> Tree:
        return inputs.project_files(self.layout)

    def changes_since(self, run: Receipt) -> Iterator[str]:
        yield from filter(None, [self.today.changed_since(run)])
        yield from self._missing(run)
        tree = self.tree
        with suppress(HarnessError):  # the run's patch may have been applied since
            tree = tree.changed(patch.apply(run.patch, tree.files.get))
        loaded = self._loaded(run, tree) & run.code.keys()
        yield from self._differing(loaded, run.code, self._digests(tree.only(Patterns(loaded))))

    def _missing(self, run: Receipt) -> list[str]:
        """Return the pinned files that are gone, unless git ignores them all: a clone, as in CI, lacks those."""
        present = {self.layout.shown(name) for name in self.tree.files}
        missing = self._differing(run.files.keys() - present, run.files, {})
        ignored = git.ask(self.layout.workdir, "check-ignore", "--", *missing[:_ASKED]) if missing else None
        return [] if ignored and ignored.count("\n") == len(missing[:_ASKED]) else missing

    def _loaded(self, run: Receipt, tree: Tree) -> set[str]:
        """Return the sources that the command leads to, and the other files that it names or was seen to open."""
        sources = {name for name in [*tree.files, *run.code] if is_code(name)} if run.command else set()
        texts = [run.command]

        def read(name: str) -> bytes:
            content = tree.files[name].read() if is_code(name) else b""
            texts.append(decode_output(content))
            return content

        # A command that names no source may run any, as `make` may, unless it only reads a file that it names.
        loaded = references.reached(self.layout, sources | _named(run.files | run.code, texts), [run.command], read)
        if any(map(_COMPUTED_IMPORT.search, texts)):
            loaded |= sources
        return loaded | (_named(run.code, texts) if run.opened is None else set(run.opened))

    def _digests(self, tree: Tree) -> dict[str, str]:
        return self.layout.by_shown_name(self.today.digests(tree.files))

    def _differing(self, names: set[str], then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
        """What a stage makes is not here to be compared, and a paper is no input."""
        layout = self.layout
        own = (name for name in names if name not in layout.made and not layout.is_paper(name))
        return sorted(name for name in own if then.get(name) != now.get(name))
