"""The one account of what an experiment came to. Every report renders what `accounts_of` returns, and adds nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from math import isclose
from typing import TYPE_CHECKING, Any

from harness.compare.today import Today
from harness.declaration.metric_names import direction
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt, Trial, batches
from harness.records.store import Store
from harness.reports import notices
from harness.reports.notices import LEVELS, Notice
from harness.reports.rows import Row, rows_of
from harness.reports.wording import agent
from harness.text import count, some

if TYPE_CHECKING:
    from harness.compare.pairing import Baseline

# Each status, the worst first, with the words in which it is counted.
STATUSES = {
    "error": "ended in an error",
    "failed": "failed",
    "limit": "hit a limit",
    "gave-up": "gave up",
    "unfinished": "unfinished",
    "out of date": "out of date",
    "differs": "differed",
    "worse": "ended worse",
    "running": "under way",
    "passed": "passed",
    "not run": "not run",
}
MOST_RANKED = 3  # results of one sweep whose best setting is tested against the noise


@dataclass(frozen=True)
class CellAccount:
    """One cell, by the runs that one `harness run` made of it: a single run, or those of `--repeat`."""

    name: str
    runs: Sequence[Receipt]
    changed: str = ""  # what is no longer as it was for these runs
    baseline: Baseline | None = None
    trials: Sequence[Trial] = ()  # of its last run
    about_project: Sequence[Notice] = ()  # what the receipts alone cannot tell

    @property
    def settings(self) -> str:
        """`[lr=0.1]`, or nothing without a matrix."""
        return "".join(self.name.partition("[")[1:])

    @cached_property
    def status(self) -> str:
        statuses = [status_of(run) for run in self.runs]
        if "running" in statuses:
            return "running"
        if self.changed:
            return "out of date"
        is_one_of_several = len(self.runs) > 1 or self.settings
        return "unfinished" if is_one_of_several and not all(run.ended for run in self.runs) else worst(statuses)

    @cached_property
    def counted(self) -> Sequence[Receipt]:
        """The runs that give today's result: all, unless their batch is unfinished or the project has changed."""
        return () if self.status in ("running", "out of date", "unfinished") else self.runs

    @property
    def all_checked(self) -> bool:
        return bool(self.counted) and all(run.checked for run in self.counted)

    @property
    def headline(self) -> str:
        if len(self.counted) < 2:
            return "passed" if self.status == "worse" else self.status
        passed = sum(run.checked for run in self.runs)
        return f"{passed} of {len(self.runs)} runs passed the checks{_others(map(status_of, self.runs))}"

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.counted, self.baseline)

    @cached_property
    def notices(self) -> list[Notice]:
        if self.runs and not self.counted:
            return [notices.uncounted(self.status, self.runs, self.changed)]
        found = dict.fromkeys([*notices.of_runs(self.runs, self.trials), *self.about_project])
        return [each for each in found if each.level != "detail" or replace(each, level="note") not in found]

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.status,
            "runs": {run.id: status_of(run) for run in self.runs},
            "baseline": self.baseline and {"name": self.baseline.name, "runs": [run.id for run in self.baseline.runs]},
            "results": {row.key: _row_as_json(row) for row in self.rows},
        }


@dataclass(frozen=True)
class Account:
    """One experiment."""

    name: str
    cells: list[CellAccount]
    best: dict[str, str] = field(default_factory=dict)  # of a sweep: the best cell for each key
    about_sweep: Sequence[Notice] = ()

    @classmethod
    def of_run(cls, run: Receipt, trials: Sequence[Trial] = ()) -> Account:
        """Return what one receipt tells by itself."""
        return cls(run.experiment, [CellAccount(run.cell, [run], trials=trials)])

    @property
    def runs(self) -> list[Receipt]:
        return [run for cell in self.cells for run in cell.runs]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for cell in self.cells for row in cell.rows]

    @cached_property
    def status(self) -> str:
        return worst(cell.status for cell in self.cells)

    @property
    def headline(self) -> str:
        if not self.cells[0].settings:
            return self.cells[0].headline
        statuses = [cell.status for cell in self.cells]
        if any(len(cell.counted) > 1 for cell in self.cells):
            checked = sum(cell.all_checked for cell in self.cells)
            return f"{checked} of {count(len(statuses), 'cell')} passed the checks in every run{_others(statuses)}"
        return f"{statuses.count('passed')} of {count(len(statuses), 'cell')} passed{_others(statuses)}"

    @property
    def agents(self) -> str:
        return "; ".join(dict.fromkeys(map(agent, self.runs)))

    @cached_property
    def reservations(self) -> str:
        """What stands beside the status, so that it is never read as a clean pass."""
        runs = [run for cell in self.cells for run in cell.counted]
        warnings = {finding.message for run in runs for finding in run.warnings}
        warnings |= {warning for run in runs if run.comparison for warning in run.comparison.warnings}
        parts = [count(len(warnings), "warning")] if warnings else []
        for state in "inconclusive", "off":
            checks = dict.fromkeys(check for run in runs for check in run.checks_in(state))
            parts += [f"{some(checks, 3)} {state}"] if checks else []
        parts += ["worse than the unpatched command"] * any(run.ended_worse for run in runs)
        return "; ".join(parts + ["the agent has concerns"] * any(run.concerns for run in runs))

    @property
    def but(self) -> str:
        """The reservations, as they follow a status in a line of text."""
        return f", but {self.reservations}" if self.reservations else ""

    @cached_property
    def notices(self) -> list[Notice]:
        """Each notice once, the worst first. One that is not about every cell names its cells."""
        about: dict[Notice, list[str]] = {}
        for cell in self.cells:
            for notice in cell.notices:
                about.setdefault(notice, []).append(cell.settings)
        found = [*self.about_sweep, *notices.hidden_changes(self.rows)]
        found += [replace(n, cells=some(cells, 3)) if len(cells) < len(self.cells) else n for n, cells in about.items()]
        return sorted(found, key=lambda notice: LEVELS.index(notice.level))

    @property
    def concerning(self) -> list[Notice]:
        """The notices that need attention."""
        return [notice for notice in self.notices if notice.level in ("error", "warning")]

    def as_json(self) -> dict[str, Any]:
        told = [{name: getattr(each, name) for name in ("level", "cells", "label", "text")} for each in self.notices]
        words = {name: getattr(self, name) for name in ("name", "status", "headline", "reservations", "best")}
        return words | {"cells": [cell.as_json() for cell in self.cells], "notices": told}


def accounts_of(
    project: Project, runs: Sequence[Receipt], cells: Iterable[str] = (), just_made: bool = True
) -> list[Account]:
    """Give the account of these cells, or else of those that have one of these runs, which come oldest first.

    Unless the runs were `just_made`, today's declaration and pinned files decide which of them count.
    """
    by_cell, store, today = _by_cell(runs), Store(project.root), Today(project)
    known = cache(lambda: _by_cell(store.known(damaged=[]) if just_made else runs))
    experiments: dict[str, list[CellAccount]] = {}
    for name in cells or by_cell:
        made = batches(by_cell.get(name, [])) or [[]]
        cell = CellAccount(name, made[-1]) if just_made or not made[-1] else _todays(name, made, today, store)
        experiments.setdefault(project.cell(name).experiment, []).append(_with_project(project, cell, known, today))
    return [_ranked(project, Account(name, own)) for name, own in experiments.items()]


def account_of_batch(project: Project, batch: Sequence[Receipt], known: Sequence[Receipt]) -> Account:
    """Give today's account of these runs of one cell, even if it has later ones."""
    name = batch[0].cell
    return accounts_of(project, [*(run for run in known if run.cell != name), *batch], [name], just_made=False)[0]


def receipts_as_json(runs: Iterable[Receipt], accounts: Iterable[Account]) -> list[dict[str, Any]]:
    """A run with repeats or a baseline also gets its cell's `account`, since its receipt has no mean or difference."""
    cells = (cell for account in accounts for cell in account.cells if cell.baseline or len(cell.runs) > 1)
    added = {cell.name: {"account": cell.as_json()} for cell in cells}
    return [run.model_dump(mode="json") | added.get(run.cell, {}) for run in runs]


def status_of(run: Receipt) -> str:
    return "worse" if run.status == "passed" and run.ended_worse else run.status


def worst(statuses: Iterable[str]) -> str:
    return min(statuses, key=list(STATUSES).index, default="not run")


def _by_cell(runs: Iterable[Receipt]) -> dict[str, list[Receipt]]:
    found: dict[str, list[Receipt]] = {}
    for run in runs:
        found.setdefault(run.cell, []).append(run)
    return found


def _todays(name: str, made: Sequence[Sequence[Receipt]], today: Today, store: Store) -> CellAccount:
    """Choose the latest batch that is of today's declaration, pinned files and stored receipt, as far as any is.

    `git restore` or a change of branch may have put another receipt in the place of the one that a batch knew.
    """
    stored = None
    with suppress(HarnessError):  # the page lists a damaged receipt
        stored = store.stored(name)
    preferred = sorted(made, key=lambda batch: _knows(batch, stored))[::-1]
    chosen = next((batch for batch in preferred if not today.changed_since(batch[0])), preferred[0])
    found = [] if _knows(chosen, stored) else [notices.superseded(stored)]
    return CellAccount(name, chosen, today.changed_since(chosen[0]), about_project=found)


def _knows(batch: Sequence[Receipt], stored: Receipt | None) -> bool:
    """Is this the receipt that was in the store when the batch was over?"""
    present = stored.id if stored else None
    left = (run.id if run.stored else run.comparison.stored for run in batch if run.comparison)
    return any(run.id == present for run in batch) or all(each == present for each in left)


def _with_project(
    project: Project, cell: CellAccount, known: Callable[[], Mapping[str, list[Receipt]]], today: Today
) -> CellAccount:
    """Add what only the project can tell. `known` gives all its runs by cell, and is called only for a baseline."""
    passed, name = [run for run in cell.counted if run.checked], project.baseline_of(cell.name)
    found = [*cell.about_project, *notices.later_expectations(project, passed[0])] if passed else []
    baseline = None
    if passed and name:
        from harness.compare.outdated import moved
        from harness.compare.pairing import against_baseline

        theirs = known().get(name, [])
        baseline = against_baseline(project, passed, name, theirs, today)
        stored = Store(project.root).stored(name) if baseline.changes else None
        found.append(notices.of_baseline(baseline, has_moved=bool(stored and moved(project, stored, theirs))))
    trials = Store(project.root).trials(cell.counted[-1]) if cell.counted else ()
    return replace(cell, baseline=baseline, trials=trials, about_project=found)


def _ranked(project: Project, account: Account) -> Account:
    """Find a sweep's best cell for each result whose direction is known, and which has the same n in every cell.

    An unfinished sweep is not ranked, and nor is a cell whose mean leaves out runs that failed.
    """
    by_key: dict[str, list[tuple[CellAccount, Row]]] = {}
    begun = {cell.name for cell in account.cells if cell.runs}
    is_finished = all(run.ended for run in account.runs) and begun.issuperset(project.select([account.name]))
    for cell in (cell for cell in account.cells if is_finished and cell.all_checked):
        for row in cell.rows:
            by_key.setdefault(row.key, []).append((cell, row))
    best, found = {}, list(_from_earlier_batches(account))
    for key, rivals in by_key.items():
        name, options = rivals[0][1].name, project.experiments[rivals[0][0].name].metrics
        goal = len(rivals) > 1 and name in options and direction(options[name].scorer or name)
        if not goal or len({row.n for _, row in rivals}) > 1:
            continue
        (cell, row), (second, _), *_ = sorted(rivals, key=lambda each: each[1].metric.value, reverse=goal == "max")
        tied = [each.settings for each, own in rivals if isclose(own.metric.value, row.metric.value, rel_tol=1e-12)]
        if len(tied) > 1:
            tie = Notice("note", f"best {key}", f"a tie between {some(tied, 3)}", beside_number=True)
            found += [tie] * (len(found) < MOST_RANKED)
            continue
        best[key] = cell.name
        if len(best) <= MOST_RANKED:
            from harness.compare.pairing import changes

            lead = partial(notices.lead, goal=goal)
            leads = [lead(second.settings, each) for each in changes(project, second.runs, cell.runs, only=key)]
            leads += [lead(row.baseline, row.change, best_of=len(rivals))] if row.change else []
            found.append(Notice("note", f"best {key}", f"{cell.settings} {'; it '.join(leads)}", beside_number=True))
    partial_means = [cell.settings for cell in account.cells if cell.rows and not cell.all_checked]
    if partial_means and best:
        found.append(Notice("note", "not ranked", f"{some(partial_means, 3)}, where runs failed", beside_number=True))
    return replace(account, best=best, about_sweep=found)


def _from_earlier_batches(account: Account) -> Iterator[Notice]:
    """A sweep that was stopped halfway leaves its other cells with the runs of an earlier command."""
    stopped = max((run.batch for run in account.runs if not run.ended), default="")
    earlier = [cell.settings for cell in account.cells if cell.counted and cell.runs[0].batch < stopped]
    if earlier:
        text = (
            f"the latest `harness run` has not reached {some(earlier, 3)}, which are shown as an earlier one left them"
        )
        yield Notice("note", "earlier", text, beside_number=True)


def _others(statuses: Iterable[str]) -> str:
    """Return ` (3 failed, 1 differed)`, or nothing if all passed."""
    counts = Counter(status for status in statuses if status != "passed")
    tally = ", ".join(f"{counts[status]} {words}" for status, words in STATUSES.items() if status in counts)
    return f" ({tally})" if tally else ""


def _row_as_json(row: Row) -> dict[str, Any]:
    figures = row.metric.model_dump(mode="json", include={"value", "n", "interval", "values", "sd", "evidence"})
    shown = {name: getattr(row, name) for name in ("value", "n", "over", "standing", "warning", "as_found")}
    return figures | {"against_baseline": row.change and asdict(row.change), "shown": shown}
