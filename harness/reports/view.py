"""One view of which runs a report is about, and what they came to. Every report only renders it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.engine.journal import scrubbed
from harness.project import Project
from harness.records import events
from harness.records.receipt import Receipt, Trial, key_of
from harness.records.store import Store, read_receipt
from harness.reports.notices import (
    Notice,
    accept_advice,
    ended_worse,
    in_state,
    notices_of,
    search_notices,
    stored_as,
    trials_of,
)
from harness.reports.rows import RowView, rows_of
from harness.reports.wording import agent
from harness.text import count, some
from harness.workspace.scratch import in_use
from harness.workspace.secrets import Redactor

if TYPE_CHECKING:
    from harness.compare.pairing import Baseline

WORST_FIRST = ("error", "failed", "limit", "gave-up", "differs", "passed", "not run")
_LEVELS = ("error", "warning", "note")


@dataclass(frozen=True)
class CellView:
    """One cell, by the runs that the latest `harness run` made of it: one, or those of `--repeat`."""

    name: str
    runs: Sequence[Receipt]
    baseline: Baseline | None = None  # of its first run that passed the checks
    trials: Sequence[Trial] = ()  # of its last run
    about_project: Sequence[Notice] = ()  # what the receipts alone cannot tell

    @property
    def settings(self) -> str:
        """`[lr=0.1]`, or nothing without a matrix."""
        return "".join(self.name.partition("[")[1:])

    @property
    def status(self) -> str:
        return min((run.status for run in self.runs), key=WORST_FIRST.index, default="not run")

    @property
    def headline(self) -> str:
        if len(self.runs) < 2:
            return self.status
        others = _others(run.status for run in self.runs)
        return f"{sum(run.checked for run in self.runs)} of {len(self.runs)} runs passed the checks{others}"

    @cached_property
    def rows(self) -> list[RowView]:
        return rows_of(self.runs, self.baseline.paired.changes if self.baseline and self.baseline.paired else ())

    @cached_property
    def notices(self) -> list[Notice]:
        found = [notice for run in self.runs for notice in notices_of(run)]
        found = [*(search_notices(self.runs[-1], self.trials) if self.runs else ()), *found, *self.about_project]
        found += [stored_as(run) for run in self.runs if run.stored]
        found += accept_advice(self.runs[-1]) if self.runs else ()
        return sorted(dict.fromkeys(found), key=lambda notice: _LEVELS.index(notice.level))


@dataclass(frozen=True)
class ExperimentView:
    name: str
    cells: list[CellView] = field(default_factory=list)

    @classmethod
    def of_run(cls, run: Receipt, trials: Sequence[Trial] = ()) -> ExperimentView:
        return cls(run.experiment, [CellView(run.cell, [run], trials=trials)])

    @property
    def runs(self) -> list[Receipt]:
        return [run for cell in self.cells for run in cell.runs]

    @property
    def status(self) -> str:
        return min((cell.status for cell in self.cells), key=WORST_FIRST.index)

    @property
    def headline(self) -> str:
        if not self.cells[0].settings:
            return self.cells[0].headline
        statuses = [cell.status for cell in self.cells]
        return f"{statuses.count('passed')} of {count(len(statuses), 'cell')} passed{_others(statuses)}"

    @property
    def colour(self) -> str:
        """The status in whose colour it is shown. A search that ended worse has passed, and is no success."""
        return "differs" if self.status == "passed" and any(map(ended_worse, self.runs)) else self.status

    @property
    def agents(self) -> str:
        return "; ".join(dict.fromkeys(map(agent, self.runs)))

    @cached_property
    def reservations(self) -> str:
        """What stands beside the status, so that it is never read as a clean pass."""
        runs = self.runs
        warnings = {(finding.check, finding.message) for run in runs for finding in run.warnings}
        remarks = {warning for run in runs if run.comparison for warning in run.comparison.warnings}
        parts = [count(len(warnings) + len(remarks), "warning")] if warnings or remarks else []
        for state in "inconclusive", "off":
            checks = dict.fromkeys(check for run in runs for check in in_state(run, state))
            if checks:
                parts.append(f"{some(checks, 3)} {state}")
        parts += ["worse than the unpatched command"] * any(map(ended_worse, runs))
        return "; ".join(parts + ["the agent has concerns"] * any(run.concerns for run in runs))

    @property
    def needs_attention(self) -> bool:
        return any(notice.level != "note" for cell in self.cells for notice in cell.notices)

    @cached_property
    def notices(self) -> list[tuple[str, Notice]]:
        """Each notice once, after the cells that it is about unless that is all of them."""
        about: dict[Notice, list[str]] = {}
        for cell in self.cells:
            for notice in cell.notices:
                about.setdefault(notice, []).append(cell.settings)
        found = [("" if len(cells) == len(self.cells) else some(cells, 3), notice) for notice, cells in about.items()]
        found = [("", notice) for notice in _about_rows([row for cell in self.cells for row in cell.rows])] + found
        return sorted(found, key=lambda each: _LEVELS.index(each[1].level))


def views_of(project: Project, runs: Sequence[Receipt], cells: Iterable[str] = ()) -> list[ExperimentView]:
    """The view of these cells, or else of those that have a run. `runs` are all that are known, oldest first."""
    by_cell: dict[str, list[Receipt]] = {}
    for run in runs:
        by_cell.setdefault(run.cell, []).append(run)
    store, baselines = Store(project.root), Baselines(project, by_cell)
    views: dict[str, ExperimentView] = {}
    for name in cells or by_cell:
        own = by_cell.get(name, [])
        made = [run for run in own if run is own[-1] or (run.batch and run.batch == own[-1].batch)]
        passed = next((run for run in made if run.checked), None)
        baseline, notices = baselines.against(passed, named=len(made) > 1) if passed else (None, [])
        notices += _later_expectations(project, passed) if passed else ()
        cell = CellView(name, made, baseline, trials_of(made[-1], store) if made else (), notices)
        experiment = project.cell(name).experiment
        views.setdefault(experiment, ExperimentView(experiment)).cells.append(cell)
    return list(views.values())


def _later_expectations(project: Project, run: Receipt) -> Iterator[Notice]:
    met = run.comparison.against_expect if run.comparison else {}
    compared = {key_of(key, run.metrics[key]).metric for key in met}
    compared |= {name for name, options in run.declaration.get("metrics", {}).items() if "expect" in options}
    declared = project.experiments[run.cell].metrics
    later = [name for name, options in declared.items() if options.expected and name not in compared]
    if later:
        text = f"`expect` for {some(later)} was declared after this run; `harness compare` sets them side by side"
        yield Notice("warning", "not compared", text)


def _about_rows(rows: list[RowView]) -> Iterator[Notice]:
    over = dict.fromkeys(row.over for row in rows if row.over)
    if over:
        yield Notice("note", "values", f"mean ± sd over {' or '.join(over)}")
    hidden: dict[str, float] = {}
    for row in rows:
        if row.could_hide:
            hidden[row.name] = max(row.could_hide, hidden.get(row.name, 0))
    if hidden:
        sizes = some(f"{size:.2g} in {name}" for name, size in hidden.items())
        yield Notice("note", "noise", f"a change of up to about {sizes} could have hidden in the stored seeds' spread")


def _others(statuses: Iterable[str]) -> str:
    """` (3 failed, 1 differed)`, or nothing if all passed."""
    counts = Counter(status for status in statuses if status != "passed")
    words = {"differs": "differed", "gave-up": "gave up", "limit": "hit a limit", "error": "ended in an error"}
    tally = ", ".join(f"{counts[status]} {words.get(status, status)}" for status in WORST_FIRST if status in counts)
    return f" ({tally})" if tally else ""


class Baselines:
    """The baseline's run is the one that the same `harness run` made, and otherwise the stored one."""

    def __init__(self, project: Project, runs: Mapping[str, Sequence[Receipt]]) -> None:
        self._project, self._runs = project, runs
        self._standing: dict[str, list[Receipt]] = {}  # looked for once, however many cells share it

    def against(self, run: Receipt, named: bool) -> tuple[Baseline | None, list[Notice]]:
        """`named` says that the run is one of several, so that the notice must name it too."""
        name = self._project.baseline_of(run.cell)
        if name is None:
            return None, []
        from harness.compare.pairing import against_baseline

        alongside = [base for base in self._runs.get(name, ()) if base.checked and run.batch == base.batch != ""]
        found = against_baseline(self._project, run, alongside or self._standing.get(name, []))
        assert found
        if found.paired is None:
            return found, [Notice("note", f"baseline {name}", found.note)]
        if not alongside and name not in self._standing:
            self._standing[name] = [self._receipt(name, found.paired.before)]
        base, changes = (alongside or self._standing[name])[0], found.paired.changes
        which = ", the stored receipt" if base.stored else ", which itself differs" if base.status == "differs" else ""
        parts = [f"its run {base.id}{which}" + (f", against run {run.id}" if named else "")]
        parts += dict.fromkeys(
            change.test.method + (", with its 95% interval" if change.interval else "")
            for change in changes
            if change.test
        )
        untested = dict.fromkeys(filter(None, [found.paired.note, *(change.note for change in changes)]))
        if untested:
            parts.append(f"no paired test: {some(untested, 2)}")
        return found, [Notice("note", f"baseline {name}", "; ".join(parts))]

    def _receipt(self, name: str, run: str) -> Receipt:
        store = Store(self._project.root)
        stored = store.stored(name)
        return stored if stored and stored.id == run else read_receipt(store.folder(run) / "receipt.json")


def redactor(store: Store) -> Redactor:
    """Events and transcripts hold this machine's paths, which a receipt and a report do not."""
    return Redactor({str(store.root.resolve()): ".", str(Path.home()): "~"})


def unfinished_runs(store: Store) -> Iterator[Receipt]:
    """A run that was killed, or is under way, has events and no receipt. Nothing in it is a result."""
    for run in store.ids():
        history = None if (store.folder(run) / "receipt.json").exists() else store.history(run)
        if history is None or not history.latest(events.Started):
            continue
        reason = "the run is still under way" if in_use(store.folder(run)) else "the run was killed before it ended"
        receipt = history.receipt().model_copy(update={"status": "error", "reason": reason, "metrics": {}})
        yield scrubbed(receipt, redactor(store).everything)
