"""What goes on the page: the view of each experiment, and the earlier runs that only the page shows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from harness.declaration.experiment import Experiment
from harness.declaration.rules import goal_of
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt, State
from harness.records.store import Store
from harness.reports.html.charts import Scale, shared_scales
from harness.reports.html.steps import StepTexts
from harness.reports.repeats import figures
from harness.reports.rows import RowView
from harness.reports.view import WORST_FIRST, CellView, ExperimentView, unfinished_runs, views_of
from harness.stats.repeats import repeats
from harness.text import count, some

MOST_PLOTS = 6  # of one experiment's history


@dataclass
class Section:
    """One experiment."""

    view: ExperimentView
    anchor: str
    experiment: Experiment  # its first cell, as declared today
    by_cell: dict[str, list[Receipt]]  # every run, oldest first
    stored: dict[str, Receipt]  # by cell
    texts: StepTexts

    @cached_property
    def runs(self) -> list[Receipt]:
        return sorted((run for runs in self.by_cell.values() for run in runs), key=lambda run: run.id)

    @cached_property
    def rows(self) -> list[tuple[CellView, RowView | None]]:
        """A cell without a checked value has one row that says so."""
        return [(cell, row) for cell in self.view.cells for row in cell.rows or (None,)]

    def first_rows(self, most: int) -> list[tuple[CellView, RowView | None]]:
        """Where not all of them fit, those that need attention come first."""
        if len(self.rows) <= most:
            return self.rows
        return sorted(self.rows, key=lambda each: each[1] is not None and not each[1].differs)[:most]

    @cached_property
    def scales(self) -> dict[str, Scale]:
        return shared_scales([row for _, row in self.rows if row])

    @property
    def plotted(self) -> list[tuple[CellView, str]]:
        """The results that have a history, those that differ first."""
        found: list[tuple[bool, CellView, str]] = []
        for cell in (cell for cell in self.view.cells if len(self.by_cell[cell.name]) > 1):
            latest = next((run.metrics for run in reversed(self.by_cell[cell.name]) if run.checked), {})
            differing = {row.key for row in cell.rows if row.differs}
            found += [(key not in differing, cell, key) for key in latest]
        return [(cell, key) for _, cell, key in sorted(found, key=lambda each: each[0])[:MOST_PLOTS]]

    @property
    def goal(self) -> str:
        return (goal_of(self.experiment) if self.experiment.improve else None) or "max"

    def reliability(self, cell: CellView) -> list[tuple[str, list[tuple[str, str]]]]:
        """The figures of `--repeat`, and those of all runs that set the same agent the same task, if they are more."""
        if not cell.runs:
            return []
        groups = {f"The {len(cell.runs)} runs that were made together": cell.runs} if len(cell.runs) > 1 else {}
        alike = [run for run in self.by_cell[cell.name] if _task(run) == _task(cell.runs[-1]) and run.backend != "none"]
        if len(alike) > len(cell.runs):
            groups[f"All {len(alike)} runs of this agent and declaration"] = alike
        return [(title, figures(repeats(runs))) for title, runs in groups.items()]

    @cached_property
    def check_rows(self) -> list[tuple[str, Receipt]]:
        """One run for each pattern of states, and which runs have it unless they all do."""
        alike: dict[tuple[tuple[str, State], ...], list[Receipt]] = {}
        for run in self.view.runs:
            alike.setdefault(tuple(run.checks.items()), []).append(run)
        return [(_which(runs) if len(alike) > 1 else "", runs[-1]) for runs in alike.values()]

    @cached_property
    def patches(self) -> dict[str, int]:
        """For each patch, the number of the newest run that made it. It is printed only there."""
        return {run.patch: number for number, run in enumerate(self.runs, 1)}


@dataclass
class Contents:
    title: str
    file: str
    store: Store
    sections: list[Section]  # what needs attention first
    damaged: list[str]

    @property
    def statuses(self) -> dict[str, tuple[int, Section]]:
        """How many experiments have each status, and the first that does."""
        counts = Counter(section.view.status for section in self.sections)
        return {status: (n, next(s for s in self.sections if s.view.status == status)) for status, n in counts.items()}

    @property
    def attention(self) -> list[Section]:
        return [section for section in self.sections if section.view.needs_attention]

    @property
    def runs(self) -> list[Receipt]:
        return [run for section in self.sections for run in section.runs]

    @cached_property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.sections for _, run in part.check_rows for name in run.checks))


def gather(project: Project, cells: list[str]) -> Contents:
    store, damaged = Store(project.root), list[str]()
    known = {run.id: run for run in (*unfinished_runs(store), *store.runs(damaged=damaged))}
    stored: dict[str, Receipt] = {}
    for name in cells:
        try:
            receipt = store.stored(name)
            if receipt:  # it may have been made on another machine
                known[receipt.id] = stored[name] = receipt
        except HarnessError as error:
            damaged.append(error.message)
    runs = [known[run] for run in sorted(known)]
    by_cell: dict[str, list[Receipt]] = {name: [] for name in cells}
    for run in runs:
        by_cell.get(run.cell, []).append(run)
    sections = []
    for number, view in enumerate(views_of(project, runs, cells), 1):
        own, declared = {cell.name: by_cell[cell.name] for cell in view.cells}, project.experiments[view.cells[0].name]
        sections.append(Section(view, f"e{number}", declared, own, stored, StepTexts(store)))
    sections.sort(key=lambda section: (WORST_FIRST.index(section.view.status), not section.view.needs_attention))
    return Contents(project.root.name, project.path.name, store, sections, damaged)


def _task(run: Receipt) -> tuple[object, ...]:
    return run.backend, run.model, run.declaration


def _which(runs: list[Receipt]) -> str:
    cells = dict.fromkeys(run.cell.removeprefix(run.experiment) for run in runs if run.settings)
    return some(cells, 2) or count(len(runs), "run")
