"""`prepare`: each stage runs in a copy that holds only its needs, and what it makes is kept by their digest."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from harness.declaration.experiment import Stage
from harness.workspace.copy import Copy
from harness.workspace.digests import Digests, of_bytes
from harness.workspace.layout import Patterns, inside, stem
from harness.workspace.locks import ignored_by_git, locked
from harness.workspace.process import Outcome
from harness.workspace.scratch import remove
from harness.workspace.tree import Content, File, Tree, walk

Runner = Callable[[Copy, Tree, str], Outcome]


class StageFailed(Exception):
    def __init__(self, stage: Stage, outcome: Outcome) -> None:
        self.outcome = replace(outcome, stage=stage.run)


class Stages:
    def __init__(self, copy: Copy, cache: Path, digests: Digests, wait: Callable[[], None]) -> None:
        self.copy, self.cache, self.digests, self.wait = copy, cache, digests, wait
        self.layout = copy.layout
        self.settled: list[Stage] = []  # never run again: what they made is among the overrides

    def build(
        self, tree: Tree, run: Runner, overrides: Mapping[str, Content | None], keep: bool, upto: int | None = None
    ) -> Tree:
        """The tree with what the stages make. `overrides` win over both; without `keep`, nothing new is cached."""
        given = {name: content for name, content in overrides.items() if name not in self.layout.made}
        tree = tree.changed(given)
        for stage in self.layout.experiment.prepare[:upto]:
            makes = self.layout.patterns(stage.makes)
            made = {} if stage in self.settled else self._made(stage, tree, run, keep)
            tree = tree.changed(made | {name: content for name, content in overrides.items() if name in makes})
        return tree

    def _made(self, stage: Stage, tree: Tree, run: Runner, keep: bool) -> dict[str, Content | None]:
        needs = tree.only(self.layout.patterns(stage.needs))
        for need in stage.needs:
            if not needs.only(self.layout.patterns([need])).files:
                raise StageFailed(stage, Outcome(1, "", stopped=f"needs {need}, which matches no file"))
        recipe = [stage.run, stage.makes, {self.layout.shown(n): d for n, d in self.digests(needs.files).items()}]
        key = of_bytes(json.dumps(recipe).encode()).removeprefix("sha256:")[:32]
        folder = self.cache / key
        if not (keep or folder.is_dir()):
            folder = self.copy.aside / "made" / key
        if not folder.is_dir():
            ignored_by_git(self.cache.parent)
            with locked(folder.with_suffix(".lock"), self.wait):
                if not folder.is_dir():
                    self._run(stage, needs, run, folder)
        paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
        return {_restore(path.removeprefix(f"{folder}/")): File.at(path) for path in paths}

    def _run(self, stage: Stage, needs: Tree, run: Runner, folder: Path) -> None:
        makes = self.layout.patterns(stage.makes)
        parents = {os.path.dirname(name) for name in makes.patterns if not re.search(r"[*?]", os.path.dirname(name))}
        outcome = run(self.copy, replace(needs, folders=needs.folders | parents), stage.run)
        if not outcome.ok:
            raise StageFailed(stage, outcome)
        names = dict.fromkeys(name for name in self._under(makes) if name in makes and self.copy.regular(name))
        for declared, pattern in zip(stage.makes, map(self.layout.name, stage.makes), strict=True):
            if not any(map(Patterns([pattern]).__contains__, names)):
                raise StageFailed(stage, replace(outcome, stopped=f"did not make {declared}"))
        unfinished = folder.with_suffix(".part")
        remove(unfinished)
        linked = {name for name in names if self.copy.regular(name) != str(self.copy.path(name))}
        try:
            for name in [*linked, *(names.keys() - linked)]:  # a link is read before its file is moved
                (target := unfinished / _escape(name)).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copy2 if name in linked else shutil.move)(self.copy.path(name), target)
            unfinished.rename(folder)
        finally:
            remove(unfinished)

    def _under(self, makes: Patterns) -> Iterator[str]:
        for start in dict.fromkeys(map(stem, makes.patterns)):
            if (path := self.copy.path(start)).is_dir():
                found = walk(str(path), start, lambda name, below: inside(os.path.realpath(below), self.copy.root))
                yield from (name for name, _ in found)
        yield from makes.patterns


def _escape(name: str) -> str:
    return name.replace("../", "(up)/") if inside(name, "..") else name


def _restore(name: str) -> str:
    return name.replace("(up)/", "../") if inside(name, "(up)") else name
