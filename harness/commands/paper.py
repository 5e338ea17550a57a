"""Check a project's papers against its stored receipts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness import papers
from harness.compare.outdated import why_out_of_date
from harness.errors import HarnessError
from harness.papers.figures import figures_of
from harness.papers.fix import Revision, revisions, rewrite
from harness.papers.judge import State, Verdict, judge
from harness.papers.numbers import Number, numbers_in
from harness.project import Project
from harness.records.store import Store


@dataclass(frozen=True)
class Entry:
    """What is said of one number, in the terminal, on the page and as JSON."""

    path: str  # from the declaration's folder
    line: int
    text: str
    state: State
    result: str = ""  # in words, such as `n of accuracy[model=svm]`
    experiment: str = ""
    key: str = ""
    part: str = ""  # of the result, as in `figures.PARTS`
    value: float | None = None  # as it is stored now
    now: str = ""  # what a stale number should say
    obstacle: str = ""  # why `--fix` leaves it
    given_as: str = ""  # the declared metric that an unbacked number is given as

    @property
    def remark(self) -> str:
        if self.state == "stale":
            change = f"is now {self.now}" if self.now else "has moved" if self.obstacle else "is no longer stored"
            return f"{self.result} {change}" + (f" (not for --fix: {self.obstacle})" if self.obstacle else "")
        if self.given_as and self.value is not None:
            return f"given as {self.result}, which is stored as {self.value:.4g}"
        return f"given as {self.given_as}" if self.given_as else self.result


@dataclass(frozen=True)
class PaperCheck:
    entries: list[Entry]  # the stale ones first, then the unbacked, then the backed
    fixed: list[Entry]  # as they were before they were rewritten
    project: Project
    verdicts: list[Verdict]

    @cached_property
    def out_of_date(self) -> dict[str, str]:
        """Why each receipt that a number is held to is out of date. One that several back is sound while one is."""
        choices = {frozenset(fit.figure.cells for fit in verdict.fits) for verdict in self.verdicts if verdict.fits}
        reasons = why_out_of_date(self.project, sorted({cell for each in choices for cells in each for cell in cells}))
        unsound = (each for each in choices if all(cells & reasons.keys() for cells in each))
        blamed = {cell for each in unsound for cells in each for cell in cells}
        return {cell: reason for cell, reason in reasons.items() if cell in blamed}

    def count(self, state: State) -> int:
        return sum(entry.state == state for entry in self.entries)

    @property
    def total(self) -> str:
        given = sum(bool(entry.given_as) for entry in self.entries)
        unbacked = f"{self.count('unbacked')} unbacked" + f" ({given} given as a declared metric)" * bool(given)
        return f"{self.count('backed')} backed, {self.count('stale')} stale, {unbacked}"


def check_papers(project: Project, paths: Sequence[Path] = (), fix: bool = False) -> PaperCheck:
    """Check these papers, or else the declared ones."""
    paths = paths or [project.root / Path(name).expanduser() for name in project.papers]
    if not paths:
        raise HarnessError("no paper is named", help=f"give its path, or add `papers: [PATH]` to {project.path.name}")
    store = Store(project.root)
    stored = {name: receipt for name in project.experiments if (receipt := store.stored(name))}
    if not stored:
        raise HarnessError("there is no stored receipt to check a paper against", help="harness run")
    baselines = {name: stored.get(project.baseline_of(name) or "") for name in stored}
    figures = [figure for name, receipt in stored.items() for figure in figures_of(receipt, baselines[name])]
    is_several = len({receipt.experiment for receipt in stored.values()}) > 1

    def read() -> tuple[list[Verdict], dict[Number, Revision]]:
        named = dict.fromkeys(Path(os.path.relpath(path)) for path in paths)
        verdicts = judge((number for path in named for number in numbers_in(papers.read(path))), figures)
        return verdicts, revisions(verdicts)

    verdicts, revised = read()
    due = {number: revision for number, revision in revised.items() if fix and revision.now and not revision.obstacle}
    fixed = [_entry(each, due[each.number], project.root, is_several) for each in verdicts if each.number in due]
    if due:
        rewrite(due.items())
        verdicts, revised = read()
    entries = [_entry(each, revised.get(each.number, Revision()), project.root, is_several) for each in verdicts]
    entries.sort(key=lambda entry: (["stale", "unbacked", "backed"].index(entry.state), not entry.given_as))
    # A paper that is only named here may lie in a pinned folder too, and is no input for all that.
    project = replace(project, papers=[*project.papers, *map(os.path.abspath, paths)])
    return PaperCheck(entries, fixed, project, verdicts)


def _entry(verdict: Verdict, revision: Revision, root: Path, with_experiment: bool) -> Entry:
    number, path = verdict.number, os.path.relpath(verdict.number.place[0].path, root)
    entry = Entry(path, number.line, number.mention.value.text, verdict.state, given_as=verdict.given_as)
    figure, others = verdict.fits[0].figure if verdict.fits else verdict.meant, len(verdict.fits[1:])
    if figure is None:
        return entry
    return replace(
        entry,
        result=figure.name(with_experiment) + f" and {others} more" * bool(others),
        experiment=figure.receipt.cell,
        key=figure.key,
        part=figure.part,
        value=figure.value,
        now=revision.now,
        obstacle=revision.obstacle,
    )
