"""What goes on the page: the account of each experiment, and the earlier runs that only the page shows."""

from dataclasses import dataclass
from functools import cached_property

from harness.commands.paper import PaperCheck, check_papers
from harness.declaration.experiment import Experiment
from harness.declaration.rules import goal_of
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt, batches
from harness.records.store import Store
from harness.reports.account import STATUSES, Account, CellAccount, accounts_of
from harness.reports.html.charts import Scale, shared_scales
from harness.reports.html.steps import StepTexts
from harness.reports.repeats import figures
from harness.reports.rows import Row
from harness.text import count, some

MOST_PLOTS = 6  # of one experiment's history

Line = tuple[CellAccount, Row | None]  # of a table of results. A cell without a checked value has one that says so


@dataclass
class Section:
    """One experiment."""

    account: Account
    anchor: str
    experiment: Experiment  # its first cell, as declared today
    by_cell: dict[str, list[Receipt]]  # every run, oldest first
    stored: dict[str, Receipt]  # by cell
    texts: StepTexts

    @cached_property
    def runs(self) -> list[Receipt]:
        return sorted((run for runs in self.by_cell.values() for run in runs), key=lambda run: run.id)

    @cached_property
    def lines(self) -> list[Line]:
        return [(cell, row) for cell in self.account.cells for row in cell.rows or (None,)]

    def plots(self, most: int | None = None) -> list[tuple[Scale | None, list[Line]]]:
        """Group the lines by metric, each with its scale. If not all fit, the best and the worrying come first."""

        def is_plain(line: Line) -> bool:
            cell, row = line
            return row is not None and not row.differs and self.account.best.get(row.key) != cell.name

        scales, groups = shared_scales(self.account.rows), dict[str, list[Line]]()
        for cell, row in sorted(self.lines, key=is_plain)[:most] if most and self.lines[most:] else self.lines:
            groups.setdefault(row.name if row else "", []).append((cell, row))
        return [(scales.get(name), lines) for name, lines in groups.items()]

    @cached_property
    def names(self) -> dict[str, str]:
        """The name that the terminal gave each run: its cell's, and its number if it was one of several."""
        together = (batch for runs in self.by_cell.values() for batch in batches(runs))
        return {
            run.id: run.cell + f" #{number}" * (len(batch) > 1)
            for batch in together
            for number, run in enumerate(batch, 1)
        }

    @cached_property
    def apart(self) -> dict[str, str]:
        """For each run that is not counted with today's, the reason."""
        found: dict[str, str] = {}
        for cell in self.account.cells:
            for batch in batches(self.by_cell[cell.name]):
                why = _why_apart(batch, cell)
                found |= {run.id: why for run in batch if why}
        return found

    def history(self, cell: CellAccount) -> list[Receipt]:
        return [run for run in self.by_cell[cell.name] if run.id not in self.apart]

    @property
    def plotted(self) -> list[tuple[CellAccount, str]]:
        """The results that have a history, those that differ first."""
        found: list[tuple[bool, CellAccount, str]] = []
        for cell in (cell for cell in self.account.cells if len(self.history(cell)) > 1):
            latest = next((run.metrics for run in reversed(self.history(cell)) if run.checked), {})
            differing = {row.key for row in cell.rows if row.differs}
            found += [(key not in differing, cell, key) for key in latest]
        return [(cell, key) for _, cell, key in sorted(found, key=lambda each: each[0])[:MOST_PLOTS]]

    @property
    def goal(self) -> str:
        return (goal_of(self.experiment) if self.experiment.improve else None) or "max"

    def reliability(self, cell: CellAccount) -> list[tuple[str, list[tuple[str, str]]]]:
        """Give the figures of `--repeat`, and those of all runs that set the same agent the same task, if more."""
        runs = cell.counted
        groups = {f"The {len(runs)} runs that were made together": runs} if len(runs) > 1 else {}
        alike = [run for run in self.history(cell) if runs and _setup(run) == _setup(runs[-1])]
        if len(alike) > len(runs) and alike[0].backend != "none":
            groups[f"All {len(alike)} runs of this agent and declaration"] = alike
        return [(title, list(figures(runs))) for title, runs in groups.items()]

    @cached_property
    def check_rows(self) -> list[tuple[str, Receipt]]:
        """One run for each pattern of states, and which runs have it unless they all do."""
        alike: dict[str, list[Receipt]] = {}
        for run in (run for cell in self.account.cells for run in cell.counted):
            alike.setdefault(str(run.checks), []).append(run)
        return [(_which(runs) if len(alike) > 1 else "", runs[-1]) for runs in alike.values()]

    @cached_property
    def patches(self) -> dict[str, int]:
        """For each patch, the place of the newest run that made it. It is printed only there."""
        return {run.patch: place for place, run in enumerate(self.runs, 1)}


@dataclass
class Contents:
    project: Project
    sections: list[Section]  # what needs attention first
    damaged: list[str]
    papers: PaperCheck | None = None  # if any are declared, and could be checked
    papers_error: str = ""

    @property
    def runs(self) -> list[Receipt]:
        return [run for section in self.sections for run in section.runs]

    @cached_property
    def checks(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.sections for _, run in part.check_rows for name in run.checks))


def gather(project: Project, cells: list[str]) -> Contents:
    store, damaged, sections = Store(project.root), list[str](), []
    runs, by_cell = store.known(damaged), dict[str, list[Receipt]]()
    for run in runs:
        by_cell.setdefault(run.cell, []).append(run)
    stored = {run.cell: run for run in store.read_all(store.all_stored(), damaged=[])}
    for number, account in enumerate(accounts_of(project, runs, cells, just_made=False), 1):
        own = {cell.name: by_cell.get(cell.name, []) for cell in account.cells}
        declared = project.experiments[account.cells[0].name]
        sections.append(Section(account, f"e{number}", declared, own, stored, StepTexts(store)))
    sections.sort(key=lambda section: (list(STATUSES).index(section.account.status), not section.account.concerning))
    try:
        return Contents(project, sections, damaged, check_papers(project) if project.papers else None)
    except HarnessError as error:
        return Contents(project, sections, damaged, papers_error=store.redact(error.message))


def _why_apart(batch: list[Receipt], cell: CellAccount) -> str:
    own, latest = batch[0], cell.runs[0]
    if not all(run.ended for run in batch):
        return "unfinished" if len(batch) == 1 else "of an unfinished batch"
    if cell.changed:
        return "out of date"
    if any(
        own.declaration.get(key) != latest.declaration.get(key)
        for key in ("task", "split", "data", "results", "workdir")
    ):
        return "of another task"
    return "of other pinned files" if own.files and latest.files and own.files != latest.files else ""


def _setup(run: Receipt) -> tuple[object, ...]:
    return run.backend, run.model, run.declaration


def _which(runs: list[Receipt]) -> str:
    cells = dict.fromkeys(run.cell.removeprefix(run.experiment) for run in runs if run.settings)
    return some(cells, 2) or count(len(runs), "run")
