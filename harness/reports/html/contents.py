"""What goes on the page, gathered from the declaration and the store."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from harness.declaration.experiment import Experiment
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.reports.repeats import figures
from harness.stats.repeats import repeats

if TYPE_CHECKING:
    from harness.engine.pairing import Baseline


@dataclass
class Section:
    """One experiment."""

    name: str
    anchor: str
    experiment: Experiment
    runs: list[Receipt]  # oldest first
    stored: Receipt | None
    baseline: Baseline | None = None

    @property
    def latest(self) -> Receipt | None:
        return self.runs[-1] if self.runs else None

    @property
    def status(self) -> str:
        return self.latest.status if self.latest else "not run"

    @property
    def metrics(self) -> list[str]:
        """The declared ones, and any that the latest run had before the declaration changed."""
        return list(dict.fromkeys([*self.experiment.metrics, *(self.latest.metrics if self.latest else [])]))

    @cached_property
    def alike(self) -> list[Receipt]:
        """The runs that set the latest run's agent the same task, which is what a pass rate can be made of."""
        return [run for run in self.runs if _setting(run) == _setting(self.runs[-1]) and run.backend != "none"]

    @property
    def reliability(self) -> list[tuple[str, str]]:
        return figures(repeats(self.alike)) if len(self.alike) > 1 else []

    @cached_property
    def patches(self) -> dict[str, int]:
        """For each patch, the number of the newest run that made it. It is printed only there."""
        return {run.patch: number for number, run in enumerate(self.runs, 1)}


@dataclass
class Contents:
    title: str
    file: str
    sections: list[Section]
    damaged: list[str]

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(section.status for section in self.sections).most_common())

    @property
    def runs(self) -> list[Receipt]:
        return [run for section in self.sections for run in section.runs]

    @cached_property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.sections if part.latest for name in part.latest.checks))


def gather(project: Project, names: list[str]) -> Contents:
    store, damaged = Store(project.root), list[str]()
    everything = store.runs(damaged=damaged)
    sections = []
    for number, name in enumerate(names, 1):
        runs = [run for run in everything if run.experiment == name]
        try:
            stored = store.stored(name)
        except HarnessError as error:
            stored = None
            damaged.append(error.message)
        if stored:  # it may have been made on another machine, or accepted after its run had ended as `differs`
            runs = sorted([stored, *(run for run in runs if run.id != stored.id)], key=lambda run: run.id)
        section = Section(name, f"e{number}", project.experiments[name], runs, stored)
        if section.latest and section.experiment.baseline:
            from harness.engine.pairing import against_baseline

            # The page compares with the value that it shows for the baseline, where that passed its checks.
            shown = [run for run in everything if run.experiment == section.experiment.baseline][-1:]
            section.baseline = against_baseline(project, section.latest, shown)
        sections.append(section)
    return Contents(project.root.name, project.path.name, sections, damaged)


def _setting(run: Receipt) -> tuple[object, ...]:
    return run.backend, run.model, run.declaration
