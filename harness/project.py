"""A declaration that has been read and found valid, with the plugins that lie beside it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import papers
from harness.declaration.experiment import Experiment
from harness.declaration.settings import put_in_command
from harness.errors import HarnessError
from harness.plugins.registry import Registry
from harness.text import nearest
from harness.workspace.layout import Layout


@dataclass(frozen=True)
class Cell:
    """One combination of an experiment's settings. An experiment without a matrix is one cell, of the same name."""

    experiment: str
    settings: dict[str, str] = field(default_factory=dict)
    command: str = ""  # as it was declared, with `{name}` in it

    def put_in(self, command: str) -> str:
        return put_in_command(command, self.settings)


@dataclass(frozen=True)
class Project:
    path: Path
    digest: str
    experiments: dict[str, Experiment]  # by the name of the cell, such as `sweep[lr=0.1]`, with its settings put in
    registry: Registry
    cells: dict[str, Cell] = field(default_factory=dict)
    papers: list[str] = field(default_factory=list)  # as they were declared: relative to the root

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def names(self) -> list[str]:
        """The experiments as they were declared, without their settings."""
        return list(dict.fromkeys(self.cell(name).experiment for name in self.experiments))

    def workdir(self, name: str) -> Path:
        return (self.root / Path(self.experiments[name].workdir).expanduser()).resolve()

    def select(self, names: Iterable[str] | None = None) -> list[str]:
        """Return these cells and every cell of these experiments, or all cells if none is named."""
        chosen: list[str] = []
        for name in names or self.experiments:
            found = [name] if name in self.experiments else [n for n, c in self.cells.items() if c.experiment == name]
            if not found:
                known = self.experiments if "[" in name else self.names
                raise HarnessError(f"{self.path.name} has no experiment `{name}`", help=nearest(name, known))
            chosen += found
        return list(dict.fromkeys(chosen))

    def cell(self, name: str) -> Cell:
        return self.cells.get(name) or Cell(name)

    def baseline_of(self, name: str) -> str | None:
        """The cell that this one is shown beside: of a baseline with a matrix, the one with the same settings."""
        own, wanted = self.cell(name), self.experiments[name].baseline
        if wanted is None or wanted in (name, own.experiment):
            return None
        if wanted in self.experiments:
            return wanted
        cells = [n for n in self.select([wanted]) if self.cells[n].settings.items() <= own.settings.items()]
        return cells[0] if cells else None

    def options(self, name: str, check: str) -> dict[str, Any]:
        return self.registry.checks[check].arguments(self.experiments[name].checks.get(check, True))

    def layout(self, name: str) -> Layout:
        pins = self.experiments[name].sealed_pins
        for check in self.registry.checks.values():
            if check.pins and (paths := self.options(name, check.name).get(check.pins)):
                named = [paths] if isinstance(paths, str | Path) else paths
                pins += [str(path).partition("::")[0] for path in named]  # a pytest id names a part of a file
        return Layout(self.path, self.workdir(name), self.experiments[name], pins, self._paper_files)

    @cached_property
    def _paper_files(self) -> list[Path]:
        return papers.files(self.root, self.papers)
