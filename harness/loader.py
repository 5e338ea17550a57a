"""Read `experiments.yaml`, and refuse a bad one with the file, the line and the nearest valid name."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from harness.declaration.experiment import Experiment
from harness.declaration.located_yaml import KeyPath, YamlFile
from harness.declaration.rules import MATRIX_INSTEAD, Problem, matrix_problems, problems
from harness.declaration.settings import cells, with_settings
from harness.errors import HarnessError
from harness.plugins.registry import Registry
from harness.project import Cell, Project
from harness.records.key import brackets
from harness.text import nearest, one_line
from harness.workspace.digests import of_bytes
from harness.workspace.layout import Layout, Patterns

NAME = r"\w[\w.+ -]{0,99}"
_TOP = ("version", "defaults", "experiments", "papers")
_MERGED = ("limits", "agent", "checks")  # key by key; any other value replaces its default whole


def load(file: str | PathLike[str] = "experiments.yaml") -> Project:
    given = Path(file) / "experiments.yaml" if Path(file).is_dir() else Path(file)
    if not given.exists():
        beside = [path.name for path in given.parent.glob("*.y*ml")]
        advice = f"{nearest(given.name, beside)} " if beside else ""
        raise HarnessError(f"there is no {given}", help=f"{advice}`harness init -- COMMAND` writes one")
    path = given.parent.resolve() / given.name
    document = YamlFile(path, typed=_in_checks)
    _refuse(document, _outline(document.value))
    registry, defaults = Registry.load(path.parent), document.value.get("defaults") or {}
    project = Project(path, of_bytes(document.source), {}, registry, papers=_papers(document.value))
    found: list[Problem] = []
    for name, own in document.value["experiments"].items():
        for place, message, advice in _add(project, name, _merge(defaults, own)):
            source = ("defaults",) if _depth(defaults, place) > _depth(own, place) else ("experiments", name)
            found.append(Problem((*source, *place), message, advice))
    _refuse(document, iter(found))
    _refuse(document, _baselines(project))
    _refuse(document, _shared_tapes(project))
    return project


def _in_checks(place: KeyPath) -> bool:
    """A check's options may have no annotation to be read by, so they keep YAML's own types."""
    key = 1 if place[:1] == ("defaults",) else 2
    return place[key : key + 1] == ("checks",)


def _refuse(document: YamlFile, found: Iterator[Problem]) -> None:
    texts = [
        f"{document.name}:{document.line(place)}: {message}" + (f"\n  help: {advice}" if advice else "")
        for place, message, advice in dict.fromkeys(found)
    ]
    if texts:
        raise HarnessError("\n".join(texts[:10]) + (f"\nand {len(texts) - 10} more" if len(texts) > 10 else ""))


def _outline(top: Any) -> Iterator[Problem]:
    if not isinstance(top, dict):
        yield Problem((), "expected a map with `experiments`", "`harness init -- COMMAND` writes an example")
        return
    for key in top:
        if key not in _TOP:
            misplaced = key in Experiment.model_fields
            yield Problem(
                (key,), f"unknown key `{key}`", "put it in an experiment" if misplaced else nearest(key, _TOP)
            )
    if top.get("version", "1") not in ("1", "1.0"):
        yield Problem(("version",), f"version {top['version']} is not known", "this harness reads `version: 1`")
    if not isinstance(top.get("defaults") or {}, dict):
        yield Problem(("defaults",), "`defaults` must be a map of experiment keys")
    if not all(isinstance(name, str) and name.strip() and "\0" not in name for name in _papers(top)):
        yield Problem(("papers",), "`papers` must be a list of files", "write `papers: [paper/main.tex, README.md]`")
    experiments = top.get("experiments")
    if not experiments or not isinstance(experiments, dict):
        yield Problem(("experiments",), "`experiments` must be a map from a name to an experiment")
        return
    folded: dict[str, str] = {}
    for name, body in experiments.items():
        place = ("experiments", name)
        if not re.fullmatch(NAME, name):
            yield Problem(
                place, f"`{name}` cannot name an experiment", "use up to 100 letters, digits, `-`, `_` and `.`"
            )
        elif folded.setdefault(name.casefold(), name) != name:
            yield Problem(place, f"`{name}` and `{folded[name.casefold()]}` would share a receipt on some disks")
        if not isinstance(body or {}, dict):
            yield Problem(place, f"the experiment `{name}` must be a map", "give it a `command` and `metrics`")


def _papers(top: dict[str, Any]) -> list[Any]:
    declared = top.get("papers") or []
    return declared if isinstance(declared, list) else [declared]


def _merge(defaults: dict[str, Any], own: dict[str, Any] | None) -> dict[str, Any]:
    merged = defaults | (own or {})
    for key in _MERGED:
        if isinstance(defaults.get(key), dict) and isinstance(merged[key], dict):
            merged[key] = defaults[key] | merged[key]
    return {key: value for key, value in merged.items() if value is not None or key not in Experiment.model_fields}


def _depth(value: Any, place: KeyPath) -> int:
    """Return how much of a place this value has."""
    return 1 + _depth(value[place[0]], place[1:]) if place and isinstance(value, dict) and place[0] in value else 0


def _add(project: Project, name: str, body: dict[str, Any]) -> Iterator[Problem]:
    try:
        declared = Experiment.model_validate(body)
    except ValidationError as error:
        yield from _explain(error, Experiment, ())
        return
    if found := list(matrix_problems(declared)):
        yield from found
        return
    for settings in cells(declared):
        cell = name + brackets(settings)
        if cell in project.cells:
            yield Problem(("matrix",), f"two combinations are both spelled {cell}")
        project.cells[cell] = Cell(name, settings, declared.command or "")
        project.experiments[cell] = with_settings(declared, settings) if settings else declared
        yield from _cell_problems(project, cell)


def _cell_problems(project: Project, name: str) -> Iterator[Problem]:
    experiment = project.experiments[name]
    yield from problems(experiment)
    yield from _checks(experiment, project.registry)
    yield from _scorers(experiment, project.registry)
    if not project.workdir(name).is_dir():
        yield Problem(("workdir",), f"there is no folder {experiment.workdir}", "it is relative to this file")
    elif experiment.prepare or experiment.cache:
        yield from _overlaps(Layout(project.path, project.workdir(name), experiment))


def _overlaps(layout: Layout) -> Iterator[Problem]:
    stages, shared = layout.experiment.prepare, Patterns(layout.cache_names)
    for name in [*layout.pins.patterns, *layout.outputs.patterns, *layout.made.patterns]:
        if name in shared:
            message = f"{name} lies in a `cache`, which all copies share, and each copy must have its own"
            yield Problem(("cache",), message, "name a narrower folder")
    for at, stage in enumerate(stages):
        if layout.experiment.seeds and "{seed}" in stage.run and stage in layout.stages_behind(layout.declared_pins):
            yield Problem(("prepare", at), "a stage that makes pinned files cannot depend on the seed", MATRIX_INSTEAD)
        for need in stage.needs:
            wanted = layout.patterns([need])
            if layout.name(need) in layout.made and not any(layout.makes(earlier, wanted) for earlier in stages[:at]):
                message = f"a stage needs {need}, which `makes` says is only made by it or by a later stage"
                yield Problem(("prepare", at, "needs"), message, "list under `makes` only what a stage writes")


def _checks(experiment: Experiment, registry: Registry) -> Iterator[Problem]:
    for name, declared in experiment.checks.items():
        if name not in registry.checks:
            yield Problem(("checks", name), f"unknown check `{name}`", nearest(name, registry.checks))
        elif isinstance(declared, dict) and not isinstance(declared.get("required", False), bool):
            yield Problem(("checks", name, "required"), "`required` must be true or false")
        elif declared is not False:
            check = registry.checks[name]
            try:
                if lacking := check.lacks(check.arguments(declared)):
                    yield Problem(("checks", name), f"the check `{name}` needs the option `{lacking[0]}`")
            except ValidationError as error:
                yield from _explain(error, check.options, ("checks", name))


def _scorers(experiment: Experiment, registry: Registry) -> Iterator[Problem]:
    for name, options in experiment.metrics.items():
        if options.scorer or experiment.blind:
            from harness.scoring import find_scorer, known_scorers, scorer_for

            wanted, plugins = options.scorer or name, registry.scorers
            if (scorer_for(experiment, name, plugins) if experiment.blind else find_scorer(wanted, plugins)) is None:
                why = "" if options.scorer else ", and in a blind run the harness scores the predictions"
                advice = f"{nearest(wanted, known_scorers(registry.scorers))} `@scorer` adds one."
                yield Problem(("metrics", name, "scorer"), f"there is no scorer `{wanted}`{why}", advice)


def _baselines(project: Project) -> Iterator[Problem]:
    names = project.names
    for name, experiment in project.experiments.items():
        own, wanted = project.cells[name].experiment, experiment.baseline
        if wanted is None or wanted in (own, name):  # `defaults` may give the baseline itself one
            continue
        place = ("experiments", own, "baseline")
        if wanted not in names and wanted not in project.experiments:
            yield Problem(place, f"there is no experiment `{wanted}`", nearest(wanted, (n for n in names if n != own)))
            continue
        baseline = project.baseline_of(name)
        if baseline is None:
            yield Problem(
                place,
                f"no one cell of `{wanted}` has the settings of {name}",
                f"name one: {project.select([wanted])[0]}",
            )
        elif project.experiments[baseline].evaluated != experiment.evaluated:
            theirs = project.experiments[baseline].evaluated
            yield Problem(place, f"the baseline is about the {theirs} split, and `{name}` about {experiment.evaluated}")


def _shared_tapes(project: Project) -> Iterator[Problem]:
    owners: dict[Path, str] = {}
    for name, experiment in project.experiments.items():
        owner = (
            owners.setdefault((project.workdir(name) / experiment.tape).resolve(), name) if experiment.tape else name
        )
        if owner != name:
            place = ("experiments", project.cells[name].experiment, "tape")
            advice = "give each its own; in a `matrix`, put `{setting}` in the path"
            yield Problem(place, f"{owner} and {name} would share the tape {experiment.tape}", advice)
            return


def _explain(error: ValidationError, model: type[BaseModel], above: KeyPath) -> Iterator[Problem]:
    details = error.errors()
    misspelt = any(detail["type"] == "extra_forbidden" for detail in details)
    for detail in details:
        place = (*above, *detail["loc"])
        dotted = ".".join(map(str, place))
        if detail["type"] == "extra_forbidden":
            valid = [*_keys(model, detail["loc"][:-1]), *(["required"] if above else [])]
            what = f"option `{place[-1]}` of the check `{above[1]}`" if above else f"key `{place[-1]}`"
            yield Problem(place, f"unknown {what}", nearest(str(place[-1]), valid))
        elif detail["type"] == "missing":
            if not misspelt:
                yield Problem(place, f"`{dotted}` is missing")
        elif detail["type"] == "value_error":
            yield Problem(place, f"`{dotted}`: {detail['msg'].removeprefix('Value error, ')}")
        else:
            message = re.sub(r"a valid dictionary.*", "a map", detail["msg"]).removeprefix("Input ")
            yield Problem(place, f"`{dotted}`: {message}; it is {one_line(repr(detail['input']), 60)}")


def _keys(model: type[BaseModel], place: KeyPath) -> list[str]:
    for step in place:
        if step in model.model_fields and (inner := _model_in(model.model_fields[str(step)].annotation)):
            model = inner
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
