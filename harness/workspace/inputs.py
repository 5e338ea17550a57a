"""What a run starts from: the project's files, the digests of the pinned ones, and the true data."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.errors import HarnessError
from harness.text import decode_output, nearest
from harness.workspace import notebook
from harness.workspace.digests import Digests
from harness.workspace.layout import Layout, Patterns, inside, is_code
from harness.workspace.tree import Blob, Content, File, Tree, scan

_NO_INPUT = re.compile(r"(?:\.(?:md|rst|png|jpg|svg|pdf|log|gitignore|gitattributes)|license|mlflow\.db)$", re.I)
_FEW = 200


def project_files(layout: Layout) -> Tree:
    """Return the files that copies are made from. A pinned notebook keeps its outputs, and so its digest."""
    tree = scan(layout)
    if layout.experiment.is_finished_job:
        return tree.only(Patterns([*layout.pins.patterns, *layout.needs.patterns]))
    return notebook.cleared(layout, tree).changed(tree.only(layout.pins).files)


def code(layout: Layout, tree: Tree, digests: Digests) -> dict[str, str]:
    """Digests of the source files that are not pinned; and of small files and stages' needs too, if there are few."""
    if layout.experiment.is_finished_job:  # nothing shows which code made its files
        return {}
    free = {name: file for name, file in tree.files.items() if name not in layout.pins and name not in layout.made}
    source = {name: file for name, file in free.items() if is_code(name)}
    small = {name for name, file in free.items() if file.size < 1 << 20 and not _NO_INPUT.search(name)}
    others = {
        name: file for name, file in free.items() if name not in source and (name in small or name in layout.needs)
    }
    found = digests(source | (others if len(others) <= _FEW else {}))
    return {layout.shown(name): digest for name, digest in found.items()}


def require_pins(layout: Layout, tree: Tree) -> None:
    """Raise HarnessError for a pin that matches no file. Papers are never pinned, so a pin of those alone is idle."""
    for declared in layout.declared_pins:
        for name in layout.patterns([declared]).patterns:  # one for each seed
            wanted = Patterns([name])
            if name in tree.files or layout.is_paper(name) or any(n in wanted for n in [*layout.papers, *tree.files]):
                continue
            shown = layout.shown(name) if "{seed}" in declared else declared
            if layout.protected(name):
                raise HarnessError(f"{shown} cannot be pinned, since no copy holds it", help="take it out of `pin`")
            if name in layout.made:
                raise HarnessError(
                    f"{shown} is declared, and lies in what a stage `makes`, but the stage did not make it"
                )
            advice = f"paths are relative to `workdir`; {nearest(name, list(tree.files)[:5000])}"
            if declared in layout.experiment.outputs and layout.experiment.is_finished_job:
                near = [layout.name(str(path)) for path in islice(layout.path(name).parent.glob("*"), 5000)]
                advice = f"without a `command`, the job's files must be there already; {nearest(name, near)}"
            raise HarnessError(f"{shown} is declared, but matches no file", help=advice)


def locate(layout: Layout, tree: Tree, declared: str) -> Path:
    """Return where a table's true file or folder is, which may be among what a stage made."""
    name = layout.name(declared)
    for candidate in [name] if name in tree.files else tree.files:
        if inside(candidate, name) and isinstance(file := tree.files[candidate], File):
            return Path(file.path.removesuffix(candidate[len(name) :]))
    return layout.path(name)


def aliases(layout: Layout, tree: Tree) -> dict[str, list[str]]:
    """Return each data file's other names, through links. Labels must be hidden or redrawn under all of them."""
    same: dict[object, list[str]] = {}
    for name, file in tree.files.items():
        if isinstance(file, File):
            same.setdefault(file.stamp, []).append(name)
    return {name: names for names in same.values() if len(names) > 1 for name in names if name in layout.tables}


def rooted(layout: Layout, tree: Tree, names: Collection[str]) -> str:
    """Return which text has an absolute path to one of these files. Such a path would bypass any copy."""
    if any(inside(name, start) for start in layout.absolute for name in names):
        return "the declaration"
    for where, text in _code_texts(layout, tree) if names else ():
        for rest in set(re.findall(rf"{re.escape(str(layout.workdir))}(?![\w.-])/?([\w./-]*)", text)):
            if any(name.startswith(rest) for name in names):
                return where
    return ""


def mentioned(layout: Layout, tree: Tree, names: Collection[str]) -> list[str]:
    """Return those of the variables or files that the command or the project's code names."""
    texts = _code_texts(layout, tree) if names else ()
    return sorted({name for _, text in texts for name in names if name in text})


def _code_texts(layout: Layout, tree: Tree) -> Iterator[tuple[str, str]]:
    yield "the command", layout.experiment.command or ""
    for name, file in tree.files.items():
        if is_code(name) and file.size < 1 << 20 and not name.endswith(".ipynb"):  # whose outputs are full of paths
            with suppress(OSError):
                yield name, decode_output(file.read())


def resolve(
    layout: Layout, tree: Tree, changes: Mapping[str, bytes | Path | None], other: Mapping[str, list[str]]
) -> dict[str, Content | None]:
    """Turn changes to declared paths into changes to a tree. Removing a folder removes its files."""
    resolved: dict[str, Content | None] = {}
    for declared, new in sorted(changes.items(), key=lambda change: change[1] is not None):
        name = layout.name(declared)
        if new is None:
            below = [name] if name in tree.files else [file for file in tree.files if inside(file, name)]
            resolved |= {alias: None for file in below for alias in other.get(file, [file])}
        else:
            executable = name in tree.files and tree.files[name].executable
            content = Blob(new, executable) if isinstance(new, bytes) else File.at(new)
            resolved |= dict.fromkeys(other.get(name, [name]), content)
    return resolved


def sources(layout: Layout) -> dict[str, str]:
    """Return the digests that a receipt calls `code`, and those of pinned source files."""
    tree, digests = project_files(layout), Digests()
    pinned = {layout.shown(name): file for name, file in tree.only(layout.pins).files.items() if is_code(name)}
    return code(layout, tree, digests) | digests(pinned)


def source_of(content: Content) -> bytes | Path:
    return content.data if isinstance(content, Blob) else Path(content.path)
