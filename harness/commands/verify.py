"""Do the files still match a stored receipt? Nothing is run, and every byte is read."""

from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.text import some
from harness.workspace import digests, notebook, pins
from harness.workspace.layout import Layout
from harness.workspace.tree import File, Tree, find


@dataclass
class Verification:
    experiment: str
    status: str = "passed"  # or "failed", or "error" for a damaged receipt
    files: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(project: Project, name: str) -> Verification:
    try:
        stored = Store(project.root).stored(name)
    except HarnessError as error:
        return Verification(name, "error", problems=[str(error)])
    if stored is None:
        return Verification(name, "failed", problems=[f"there is no stored receipt; `harness run -e {name}` makes one"])
    layout = project.layout(name)
    paths = {file: path for pattern in layout.pins.patterns for file, path in find(layout, pattern).items()}
    made = [file for file in stored.files if file in layout.made] if layout.made.patterns else []
    if layout.made.patterns:
        paths = {file: path for file, path in paths.items() if file not in layout.made}
    files = {file: digest for file, digest in stored.files.items() if file not in layout.made}
    report = pins.against_stored(layout, digests.of_files(paths), files, stored.pins, paths.__getitem__)
    found = Verification(name, "failed" if report.against_stored else "passed", len(paths))
    found.problems = [f"{file} {how}" for file, how in report.against_stored.items()]
    found.notes = [f"{file} {how}" for file, how in report.redeclared.items()]
    if made:
        found.notes.append(f"a stage makes {some(made)}, which only --rerun can check")
    if changed := _changed_code(layout, stored):
        found.notes.append(f"code has changed since ({some(changed)}); --rerun shows whether the result has")
    return found


def _changed_code(layout: Layout, stored: Receipt) -> list[str]:
    from harness.workspace.patch import touched

    patched = touched(stored.patch)
    paths = {name: layout.path(name) for name in stored.code if name not in patched and _is_path(name)}
    tree = Tree({name: File.at(path) for name, path in paths.items() if path.is_file()})
    now = digests.Digests()(notebook.cleared(layout, tree).files)
    return [name for name in paths if now.get(name) != stored.code[name]]


def _is_path(shown: str) -> bool:
    """Can the file be found again from how a receipt spells it?"""
    return not shown.startswith(("(outside)/", "~/")) and "\\x" not in shown
