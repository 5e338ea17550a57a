"""A sealed run: the agent works on a stand-in, and the true data is scored once, after the conversation has ended."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from harness.data.tables import Changes
from harness.declaration.experiment import Experiment
from harness.engine.policy import FirstPass, end_with, harness_step
from harness.engine.run import Attempted, Run
from harness.engine.runner import Runner
from harness.engine.views import View
from harness.errors import HarnessError
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.observation import Evidence
from harness.text import count, one_line
from harness.workspace import inputs
from harness.workspace.digests import of_bytes
from harness.workspace.layout import inside
from harness.workspace.stages import StageFailed
from harness.workspace.tree import Tree


class Sealed(FirstPass):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.view = stand_in_view(run.runner, run.true)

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
        digest = of_bytes(" ".join(sorted(runner.commands.digests(files).values())).encode())
        with run.store.lock(run.request.name):
            histories = run.store.histories(run.project.cell(run.request.name).experiment)
            here = [e.looks for history in histories for e in history.all(events.Opened) if e.sealed == digest]
            stored = run.store.stored(run.request.name)
            before = max([len(here), *here, stored.looks if stored and stored.sealed == digest else 0])
            run.journal.add(events.Opened(sealed=digest, looks=before + 1))
        run.clock.allow(run.experiment.limits.seconds)

    def on_true_data(self, submission: Submission) -> Attempted:
        run = self.run
        last = harness_step(run, "sealed", submission, lambda: run.attempt(submission, run.view))
        if not last.judgement.passed:
            return last
        attempts = [
            a.with_evidence([Evidence(key, "sealed") for key in a.observations]) for a in last.judgement.attempts
        ]
        return replace(last, judgement=replace(last.judgement, attempts=attempts))


def stand_in_view(runner: Runner, true: View) -> View:
    """Return the view that the agent works on. What cannot be sealed is refused here, before any token is spent."""
    experiment, layout = true.experiment, runner.layout
    view = runner.views.replacing(true, _changes(runner, true), experiment.sealed_paths)
    # Its own caches, which are empty at first, carry nothing to or from the true data.
    sealing = repr([experiment.workdir, experiment.sealed_paths, experiment.evaluated, experiment.sealed])
    caches = (
        layout.root / ".harness/stand-in-caches" / sha256(sealing.encode()).hexdigest()[:12] if layout.caches else None
    )
    view = replace(view, reach=replace(view.reach, caches=caches))
    _refuse_without_sandbox(runner, true)
    view = replace(view, tree=_made_again(runner, view))
    _refuse_other_copies(runner, true, view)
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
    if 2 * sum(secret[n].size for n, d in digests(secret).items() if d in theirs) > sum(
        f.size for f in secret.values()
    ):
        raise HarnessError(f"{other} cannot stand in for {sealed}, since it has the same bytes")
    return [(sealed, None), *((path, inputs.source_of(file)) for path, file in files.items())]


def _made_again(runner: Runner, view: View) -> Tree:
    """The view's tree, with the pinned files that stages make from the stand-in in place of the true ones."""
    stages = runner.commands.stages(view, runner.clock)
    try:
        built = stages.build(runner.layout.pinning_stages, runner.base, view.replaced, view.skipped)
    except StageFailed as failure:
        last = one_line(failure.outcome.stopped or failure.outcome.text[-300:], 300)
        raise HarnessError(f"the stage `{one_line(failure.outcome.stage)}` fails on the stand-in: {last}") from None
    stale = (name for name in view.tree.only(runner.layout.made).files if name not in view.replaced)
    return view.tree.changed(dict.fromkeys(stale) | built.only(runner.layout.made).files)


def _refuse_without_sandbox(runner: Runner, true: View) -> None:
    layout, experiment = runner.layout, true.experiment
    secret = layout.patterns(experiment.sealed_paths)
    if not runner.commands.shell.sandbox:
        if where := inputs.rooted(layout, runner.base, true.tree.only(secret).files):
            message = f"{where} names the sealed data by an absolute path, which only the sandbox can redirect"
            raise HarnessError(message, help="declare it, and read it, by a path relative to `workdir`")
        if shared := [folder for folder in experiment.cache if inside(layout.name(folder), "..") or folder[0] in "/~"]:
            message = (
                f"the cache {shared[0]} could carry the sealed rows to the agent, and only the sandbox can hide it"
            )
            raise HarnessError(message, help="install bubblewrap, or use a cache inside `workdir`")


def _refuse_other_copies(runner: Runner, true: View, view: View) -> None:
    layout, experiment = runner.layout, true.experiment
    secret = layout.patterns(experiment.sealed_paths)
    if true.dataset is None:
        return
    if open_paths := [path for path in true.dataset.table(true.dataset.split).paths if layout.name(path) not in secret]:
        raise HarnessError(f"`sealed` leaves {open_paths[0]} in the agent's reach, and it holds the evaluated rows")
    from harness.data.evaluated_rows import EvaluatedRows

    rows = EvaluatedRows(true.dataset)
    for name, file in view.files.files.items():
        if name not in layout.tables and (held := rows.held_by(name, inputs.source_of(file), labelled=False)):
            raise HarnessError(
                f"{name} holds {count(held, 'row')} of the sealed {experiment.evaluated} split",
                help="list it under `exclude`, so that no copy holds it",
            )


def _for_other_rows(experiment: Experiment) -> Experiment:
    """A declared n is the true split's."""
    metrics = {name: options.model_copy(update={"n": None}) for name, options in experiment.metrics.items()}
    return experiment.model_copy(update={"metrics": metrics, "seeds": experiment.search_seeds or experiment.seeds})


def _source(experiment: Experiment) -> str | None:
    """The split whose rows stand in, and also stay where they are."""
    sealed, data = experiment.sealed, experiment.data
    if isinstance(sealed, dict) and data:
        return next((name for name, table in data.splits.items() if set(table.paths) & set(sealed.values())), None)
    return sealed if isinstance(sealed, str) else None
