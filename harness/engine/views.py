"""Which data a copy holds. A view is one value, given for each attempt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

from harness.data.dataset import Dataset
from harness.data.tables import Changes
from harness.declaration.experiment import Experiment, Stage
from harness.errors import HarnessError
from harness.records.attempt_record import ViewName
from harness.text import count, some
from harness.workspace import inputs, notebook
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, Patterns, is_code, stem
from harness.workspace.sandbox import Reach
from harness.workspace.tree import Content, Tree


@dataclass(frozen=True)
class View:
    name: ViewName
    experiment: Experiment
    tree: Tree  # the project, with what its stages made of the pinned files
    dataset: Dataset | None = None  # what the checks take for the truth
    replaced: Mapping[str, Content | None] = field(default_factory=dict)  # wins over the project, patch and stages
    skipped: tuple[Stage, ...] = ()  # stages that never run again, since what they made is in `replaced`
    reach: Reach = field(default_factory=Reach)
    shares_rows_with: str | None = None
    unsearched: tuple[str, ...] = ()  # the files that are left out, since the harness cannot search them

    @property
    def files(self) -> Tree:
        return self.tree.changed(self.replaced)

    def offline(self, keyless: bool = False) -> "View":
        return replace(self, reach=replace(self.reach, offline=True, keyless=keyless or self.reach.keyless))


@dataclass(frozen=True)
class Views:
    """Makes the views of one run."""

    layout: Layout
    digests: Digests
    aliases: Mapping[str, list[str]]  # the other names, through links, of each data file

    def true(self, tree: Tree) -> View:
        """The person's data as it is. The harness reads an excluded split, and no copy holds it."""
        withheld = [name for name in tree.only(self.layout.pins).files if self._is_withheld(name)]
        view = View("true", self.layout.experiment, tree, self.dataset(tree))
        return self._without(view, self.resolve(tree, dict.fromkeys(withheld)), withheld) if withheld else view

    def hidden(self, view: View) -> View:
        """Return the same data without its evaluated labels."""
        assert view.dataset
        hidden = self.replacing(view, view.dataset.blinded(), view.experiment.evaluated_paths)
        return replace(self.secluded(hidden, view, labelled=True), name="hidden") if view.name == "true" else hidden

    def secluded(self, view: View, true: View, labelled: bool) -> View:
        """Return the view with nothing else that could carry the evaluated rows, or if `labelled` their labels.

        What cannot be searched is left out, and it gets caches of its own. Raises HarnessError for text that has them.
        """
        from harness.data.evaluated_rows import is_searchable

        layout, experiment = self.layout, self.layout.experiment
        # A stage that is not skipped runs again on this view, so it has had no access to those rows.
        remade = [name for name in view.tree.only(layout.made).files if name not in view.replaced]
        files = self.undeclared(view.files.changed(dict.fromkeys(remade)))
        cleared = {name: new for name, new in notebook.cleared(layout, files).files.items() if new != files.files[name]}
        unsearched = sorted(
            name
            for name, file in (files.files | cleared).items()
            if not (layout.vouches_for(name) or is_searchable(name, inputs.source_of(file)))
        )
        changes = {**cleared, **dict.fromkeys(unsearched)}
        refuse_evaluated_rows(files.changed(changes), true, labelled)
        needs = layout.patterns(
            need for stage in experiment.prepare if stage not in view.skipped for need in stage.needs
        )
        needed = [name for name in needs.patterns if name in unsearched]
        if needed:
            message = f"a stage needs {some(needed)}, which the harness cannot search for the evaluated rows"
            raise HarnessError(message, help="if it is free of them, name it under `pin`")
        hidden = "blind" if labelled else experiment.sealed
        hiding = [experiment.workdir, experiment.sealed_paths, experiment.evaluated, hidden]
        caches = layout.root / ".harness/stand-in-caches" / sha256(repr(hiding).encode()).hexdigest()[:12]
        reach = replace(view.reach, beside=view.reach.masked, caches=caches if layout.caches else None)
        return replace(view, replaced={**view.replaced, **changes}, reach=reach, unsearched=tuple(unsearched))

    def undeclared(self, tree: Tree) -> Tree:
        """Return the files that are neither a declared split nor named by `sealed`."""
        named = self.layout.patterns(self.layout.experiment.sealed_pins)
        return Tree(
            {name: file for name, file in tree.files.items() if name not in self.layout.tables and name not in named}
        )

    def replacing(self, view: View, changes: Changes, secret: Sequence[str]) -> View:
        """Return the view with some changes, and without anything that the `secret` paths could be made from."""
        layout, tree = self.layout, view.files
        stages = layout.stages_behind(secret)
        needs = [need for stage in stages for need in stage.needs]
        made = tree.only(layout.patterns(path for stage in stages for path in stage.makes)).files
        sources = [n for n in tree.only(layout.patterns(needs)).files if not (n in layout.tables or is_code(n))]
        replaced = {**made, **dict.fromkeys(sources), **self.resolve(tree, changes)}
        return self._without(replace(view, skipped=(*view.skipped, *stages)), replaced, [*secret, *needs])

    def dataset(self, tree: Tree) -> Dataset | None:
        experiment = self.layout.experiment
        if experiment.data is None:
            return None
        return Dataset(experiment.data, experiment.evaluated, partial(inputs.locate, self.layout, tree))

    def resolve(self, tree: Tree, changes: Changes) -> dict[str, Content | None]:
        return inputs.resolve(self.layout, tree, changes, self.aliases)

    def _without(self, view: View, replaced: Mapping[str, Content | None], secret: Sequence[str]) -> View:
        """Byte-identical copies of what is replaced, such as those in DVC's cache, are left out too."""
        layout, files = self.layout, view.files.files
        gone = {n: files[n] for n, new in replaced.items() if n in files and files[n].size and new != files[n]}
        sizes = {file.size for file in gone.values()}
        alike = {n: f for n, f in files.items() if f.size in sizes and n not in replaced and n not in layout.tables}
        same_size = {name: new for name, new in replaced.items() if new and new.size in sizes}
        known = set(self.digests(gone).values()) if alike else set()
        known -= {digest for name, digest in self.digests(same_size).items() if name in gone}  # those stay as they were
        copies = [name for name, digest in self.digests(alike).items() if digest in known]
        masked = [layout.path(stem(name)) for name in [*layout.patterns(secret).patterns, *copies]]
        reach = replace(view.reach, masked=(*view.reach.masked, *masked))
        return replace(view, replaced={**view.replaced, **dict.fromkeys(copies), **replaced}, reach=reach)

    def _is_withheld(self, name: str) -> bool:
        """Return whether `exclude` covers this pinned file. A folder that the run needs files from is spared."""
        layout, experiment = self.layout, self.layout.experiment
        needed = [*experiment.evaluated_paths, *(layout.outputs.patterns if experiment.is_finished_job else [])]
        for pattern in map(layout.name, experiment.exclude) if name in layout.excluded else ():
            excluded = Patterns([pattern])
            narrower = [pin for pin in map(layout.name, experiment.pin) if pin != pattern and pin in excluded]
            spared = any(layout.name(path) in excluded for path in needed) or name in Patterns(narrower)
            if name in excluded and not spared:
                return True
        return False


def refuse_evaluated_rows(tree: Tree, true: View, labelled: bool) -> None:
    """Raise HarnessError if one of these files holds the evaluated rows: if `labelled`, with their labels."""
    from harness.data.evaluated_rows import EvaluatedRows

    if true.dataset is None:
        return
    rows, split = EvaluatedRows(true.dataset), f"{'hidden' if labelled else 'sealed'} {true.experiment.evaluated} split"
    for name, file in tree.files.items():
        held = rows.held_by(name, inputs.source_of(file), labelled)
        if held:
            message = f"{name} holds {count(held, 'row')} of the {split}"
            raise HarnessError(message, help="list it under `exclude`, so that no copy holds it")
