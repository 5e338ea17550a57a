"""`prepare`: each stage runs in a copy that holds only its needs, and what it makes is kept by their digest."""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.declaration.experiment import Stage
from harness.workspace import kept
from harness.workspace.copy import Copy, CopyPool
from harness.workspace.digests import Digests, of_bytes
from harness.workspace.layout import Layout, Patterns, escape_parents, inside, restore_parents, stem
from harness.workspace.locks import ignored_by_git, locked
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.tree import Content, File, Tree, walk


class StageFailed(Exception):
    def __init__(self, stage: Stage, outcome: Outcome) -> None:
        self.outcome = replace(outcome, stage=stage.run)


@dataclass(frozen=True)
class Stages:
    """Runs stages, or finds what they made before."""

    layout: Layout
    copies: CopyPool
    digests: Digests
    execute: Callable[[Copy, str], Outcome]
    stop: threading.Event  # also ends the wait for another run that makes the same stage
    cache: Path
    passing: Path | None = None  # where to put what is new, if it is not worth keeping in `cache`
    apart: str = ""  # stages with different values here share nothing
    kept: Path | None = None  # where to save what a stage wrote, beyond what goes into the cache

    def build(
        self, stages: Sequence[Stage], tree: Tree, overrides: Mapping[str, Content | None], skip: Collection[Stage] = ()
    ) -> Tree:
        """Return the tree with what the stages make. `overrides` win over both, and stand for the stages in `skip`."""
        tree = tree.changed({name: content for name, content in overrides.items() if name not in self.layout.made})
        for stage in stages:
            makes = self.layout.patterns(stage.makes)
            made = {} if stage in skip else self._made(stage, tree)
            tree = tree.changed(made | {name: content for name, content in overrides.items() if name in makes})
        return tree

    def _made(self, stage: Stage, tree: Tree) -> dict[str, Content | None]:
        needs = tree.only(self.layout.patterns(stage.needs))
        for need in stage.needs:
            if not needs.only(self.layout.patterns([need])).files:
                raise StageFailed(stage, Outcome(1, "", stopped=f"needs {need}, which matches no file"))
        recipe = [stage.run, stage.makes, {self.layout.shown(n): d for n, d in self.digests(needs.files).items()}]
        key = of_bytes((json.dumps(recipe) + self.apart).encode()).removeprefix("sha256:")[:32]
        folder = self.cache / key
        if self.passing and not folder.is_dir():
            folder = self.passing / key
        if not folder.is_dir():
            ignored_by_git(self.cache.parent)
            with locked(folder.with_suffix(".lock"), self.stop):
                if not folder.is_dir():
                    with self.copies.borrow() as copy:
                        self._run(stage, needs, copy, folder)
        paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
        return {restore_parents(path.removeprefix(f"{folder}/")): File.at(path) for path in paths}

    def _run(self, stage: Stage, needs: Tree, copy: Copy, folder: Path) -> None:
        makes = self.layout.patterns(stage.makes)
        parents = {os.path.dirname(name) for name in makes.patterns if not re.search(r"[*?]", os.path.dirname(name))}
        copy.sync(replace(needs, folders=needs.folders | parents))
        with kept.keeping(copy, self.kept, self.stop):  # all that is left in the copy once `makes` has been moved out
            self._store(stage, self.execute(copy, stage.run), copy, folder)

    def _store(self, stage: Stage, outcome: Outcome, copy: Copy, folder: Path) -> None:
        if not outcome.ok:
            raise StageFailed(stage, outcome)
        makes = self.layout.patterns(stage.makes)
        names = dict.fromkeys(name for name in _under(copy, makes) if name in makes and copy.regular(name))
        for declared, pattern in zip(stage.makes, map(self.layout.name, stage.makes), strict=True):
            if not any(map(Patterns([pattern]).__contains__, names)):
                raise StageFailed(stage, replace(outcome, stopped=f"did not make {declared}"))
        unfinished = folder.with_suffix(".part")
        remove(unfinished)
        linked = {name for name in names if copy.regular(name) != str(copy.path(name))}
        try:
            for name in [*linked, *(names.keys() - linked)]:  # a link is read before its file is moved
                target = unfinished / escape_parents(name)
                target.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copy2 if name in linked else shutil.move)(copy.path(name), target)
            unfinished.rename(folder)
        finally:
            remove(unfinished)


def _under(copy: Copy, makes: Patterns) -> Iterator[str]:
    for start in dict.fromkeys(map(stem, makes.patterns)):
        path = copy.path(start)
        if path.is_dir():
            found = walk(str(path), start, lambda name, below: inside(os.path.realpath(below), copy.root))
            yield from (name for name, _ in found)
    yield from makes.patterns
