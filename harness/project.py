"""A declaration that has been read and found valid, with the plugins that lie beside it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.declaration.experiment import Experiment
from harness.errors import HarnessError
from harness.plugins.registry import Registry
from harness.text import nearest
from harness.workspace.layout import Layout


@dataclass(frozen=True)
class Project:
    path: Path
    digest: str
    experiments: dict[str, Experiment]
    registry: Registry

    @property
    def root(self) -> Path:
        return self.path.parent

    def workdir(self, name: str) -> Path:
        return (self.root / Path(self.experiments[name].workdir).expanduser()).resolve()

    def select(self, names: Iterable[str] | None = None) -> list[str]:
        """These experiments, or all of them."""
        chosen = list(dict.fromkeys(names or self.experiments))
        for name in chosen:
            if name not in self.experiments:
                raise HarnessError(f"{self.path.name} has no experiment `{name}`", help=nearest(name, self.experiments))
        return chosen

    def options(self, name: str, check: str) -> dict[str, Any]:
        return self.registry.checks[check].arguments(self.experiments[name].checks.get(check, True))

    def layout(self, name: str) -> Layout:
        pins: list[str] = []
        for check in self.registry.checks.values():
            if check.pins and (paths := self.options(name, check.name).get(check.pins)):
                named = [paths] if isinstance(paths, str | Path) else paths
                pins += [str(path).partition("::")[0] for path in named]  # a pytest id names a part of a file
        return Layout(self.path, self.workdir(name), self.experiments[name], pins)
