"""A run beside its baseline, with a notice that says which runs those are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.receipt_file import read_receipt
from harness.records.store import Store
from harness.reports.view.notices import Notice
from harness.text import some

if TYPE_CHECKING:
    from harness.compare.pairing import Baseline


class Baselines:
    """The baseline's run is the one that the same `harness run` made, and otherwise the stored one."""

    def __init__(self, project: Project, runs: Mapping[str, Sequence[Receipt]]) -> None:
        self._project, self._runs = project, runs
        self._standing: dict[str, list[Receipt]] = {}  # looked for once, however many cells share it

    def against(self, run: Receipt, named: bool) -> tuple[Baseline | None, list[Notice]]:
        """`named` says that the run is one of several, so that the notice must name it too."""
        if (name := self._project.baseline_of(run.cell)) is None:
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
        if untested := dict.fromkeys(filter(None, [found.paired.note, *(change.note for change in changes)])):
            parts.append(f"no paired test: {some(untested, 2)}")
        return found, [Notice("note", f"baseline {name}", "; ".join(parts))]

    def _receipt(self, name: str, run: str) -> Receipt:
        store = Store(self._project.root)
        stored = store.stored(name)
        return stored if stored and stored.id == run else read_receipt(store.folder(run) / "receipt.json")
