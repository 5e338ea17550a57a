"""A sealed run: the agent works on a stand-in, and the true data is scored once, after the conversation has ended."""

import os
from dataclasses import replace
from pathlib import Path

from harness.data.tables import Changes
from harness.declaration.experiment import Experiment
from harness.engine.policy import FirstPass, end_with, harness_step
from harness.engine.run import Attempted, Run
from harness.engine.runner import Runner
from harness.engine.views import View, refuse_evaluated_rows
from harness.errors import HarnessError
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.receipt import Evidence, Receipt
from harness.text import one_line
from harness.workspace import inputs
from harness.workspace.digests import of_bytes
from harness.workspace.layout import Patterns, inside
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree


class Sealed(FirstPass):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.view = stand_in_view(run.runner, run.true)
        if self.view.unsearched != run.view.unsearched:
            run.tell_of_unsearched(self.view)

    def finish(self) -> None:
        if self.passed is None:
            super().finish()
            return
        self.open_true_data()
        end_with(self.run, self.on_true_data(self.passed.submission), " on the sealed data")

    def open_true_data(self) -> None:
        """Count the look before it is taken, so that a kill cannot hide it. The final runs get the whole time again."""
        run, runner = self.run, self.run.runner
        files = run.true.tree.only(runner.layout.patterns(run.experiment.sealed_paths)).files
        digests = sorted(runner.commands.digests(files).values())
        digest = of_bytes(" ".join(digests).encode())
        with run.store.lock(run.request.name):
            run.journal.add(events.Opened(sealed=digest, looks=_earlier_looks(run, digest, set(digests)) + 1))
        run.clock.allow(run.experiment.limits.seconds)

    def on_true_data(self, submission: Submission) -> Attempted:
        run = self.run
        last = harness_step(run, "sealed", submission, lambda: run.attempt(submission, run.view))
        if not last.judgement.passed:
            return last
        attempts = [a.with_evidence([Evidence(key, "sealed") for key in a.results]) for a in last.judgement.attempts]
        return replace(last, judgement=replace(last.judgement, attempts=attempts))


def _earlier_looks(run: Run, sealed: str, digests: set[str]) -> int:
    """Count this experiment's runs that opened the sealed files, and any run in which an agent could read one."""
    histories = (run.store.history(id) for id in run.store.ids() if id != run.request.id)
    receipts = {
        each.id: each for each in (history.receipt() for history in histories if history.latest(events.Started))
    }
    stored = run.store.stored(run.request.name)
    if stored:
        receipts.setdefault(stored.id, stored)
    looks = 0
    for _, receipt in sorted(receipts.items()):
        # A stored run without an agent only carries the count of the receipt that it replaced.
        opened = (receipt.sealed, receipt.experiment) == (sealed, run.cell.experiment) and receipt.backend != "none"
        if opened or _agent_could_read(receipt, sealed, digests):
            looks = max(looks + 1, receipt.looks if opened else 0)
    return max(looks, stored.looks if stored and stored.sealed == sealed else 0)


def _agent_could_read(receipt: Receipt, sealed: str, digests: set[str]) -> bool:
    declared = receipt.declaration
    if receipt.backend == "none" or not receipt.steps:
        return False
    names = [name for name, digest in (receipt.files | receipt.code).items() if digest in digests]
    if receipt.backend == "mcp":  # its agent works in the checkout
        return bool(names)
    if (declared.get("sealed") or "improve" in declared) and receipt.sealed in ("", sealed):
        return False
    excluded = Patterns(map(os.path.normpath, declared.get("exclude", [])))
    return any(name not in excluded for name in names)


def stand_in_view(runner: Runner, true: View) -> View:
    """Return the view that the agent works on. What cannot be sealed is refused here, before any token is spent."""
    experiment, layout = true.experiment, runner.layout
    view = runner.views.replacing(true, _changes(runner, true), experiment.sealed_paths)
    secret = layout.patterns(experiment.sealed_paths)
    if not runner.commands.shell.sandbox:
        _refuse_what_only_the_sandbox_hides(runner, true.tree.only(secret))
    open_paths = [path for path in experiment.evaluated_paths if layout.name(path) not in secret]
    if open_paths:
        raise HarnessError(f"`sealed` leaves {open_paths[0]} in the agent's reach, and it holds the evaluated rows")
    view = runner.views.secluded(view, true, labelled=False)
    view = replace(view, tree=_made_again(runner, view))
    refuse_evaluated_rows(runner.views.undeclared(view.files.only(layout.made)), true, labelled=False)
    stand_ins = {name: new for name, new in view.replaced.items() if new or name not in true.replaced}
    tables = runner.set_aside(view.tree.changed(stand_ins).only(layout.tables))
    view = replace(
        view,
        name="stand-in",
        replaced={**view.replaced, **true.replaced},  # an excluded split stays out
        experiment=_for_other_rows(experiment),
        dataset=runner.views.dataset(tables),
        shares_rows_with=_source(experiment),
    )
    if view.dataset:
        view.dataset.validate()
    return runner.views.hidden(view) if experiment.blind else view


def _changes(runner: Runner, true: View) -> Changes:
    sealed = true.experiment.sealed
    if isinstance(sealed, dict):
        return {path: new for old, other in sealed.items() for path, new in _in_place_of(runner, true.tree, old, other)}
    if true.dataset is None:
        raise HarnessError(
            "nothing can be sealed, since no `data` is declared",
            help="declare `data`, or name the files: `sealed: {data/test.bin: data/val.bin}`",
        )
    from harness.data.stand_in import stand_in

    return stand_in(true.dataset, sealed if isinstance(sealed, str) else None)


def _in_place_of(runner: Runner, tree: Tree, sealed: str, other: str) -> list[tuple[str, bytes | Path | None]]:
    """The changes that put one file or folder where another is."""
    name = runner.layout.name(other)
    files = {sealed + found[len(name) :]: file for found, file in tree.files.items() if inside(found, name)}
    digests, secret = runner.commands.digests, tree.only(runner.layout.patterns([sealed])).files
    theirs = set(digests(files).values())  # two folders may well share a small file that describes them
    shared = sum(secret[name].size for name, digest in digests(secret).items() if digest in theirs)
    if 2 * shared > sum(file.size for file in secret.values()):
        raise HarnessError(f"{other} cannot stand in for {sealed}, since it has the same bytes")
    return [(sealed, None), *((path, inputs.source_of(file)) for path, file in files.items())]


def _made_again(runner: Runner, view: View) -> Tree:
    """Return the view's tree, with the pinned files that stages make from the stand-in in place of the true ones."""
    stages = runner.commands.stages(view, runner.clock)
    try:
        built = stages.build(runner.layout.pinning_stages, runner.base, view.replaced, view.skipped)
    except StageFailed as failure:
        last = one_line(failure.outcome.stopped or failure.outcome.text[-300:], 300)
        raise HarnessError(f"the stage `{one_line(failure.outcome.stage)}` fails on the stand-in: {last}") from None
    stale = (name for name in view.tree.only(runner.layout.made).files if name not in view.replaced)
    return view.tree.changed(dict.fromkeys(stale) | built.only(runner.layout.made).files)


def _refuse_what_only_the_sandbox_hides(runner: Runner, sealed: Tree) -> None:
    layout = runner.layout
    where = inputs.rooted(layout, runner.base, sealed.files)
    if where:
        message = f"{where} names the sealed data by an absolute path, which only the sandbox can redirect"
        raise HarnessError(message, help="declare it, and read it, by a path relative to `workdir`")
    shared = [folder for folder in layout.experiment.cache if inside(layout.name(folder), "..") or folder[0] in "/~"]
    if shared:
        message = f"the cache {shared[0]} could carry the sealed rows to the agent, and only the sandbox can hide it"
        raise HarnessError(message, help="install bubblewrap, or use a cache inside `workdir`")


def _for_other_rows(experiment: Experiment) -> Experiment:
    """A declared n is the true split's."""
    metrics = {name: options.model_copy(update={"n": None}) for name, options in experiment.metrics.items()}
    return experiment.model_copy(update={"metrics": metrics, "seeds": experiment.search_seeds or experiment.seeds})


def _source(experiment: Experiment) -> str | None:
    """Return the split whose rows stand in, and also stay where they are."""
    sealed, data = experiment.sealed, experiment.data
    if isinstance(sealed, dict) and data:
        return next((name for name, table in data.splits.items() if set(table.paths) & set(sealed.values())), None)
    return sealed if isinstance(sealed, str) else None
