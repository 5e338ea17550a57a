"""Imports point one way, and the smallest run loads nothing heavy."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "harness"
# Each package may import only those before it.
ORDER = """
    version errors text declaration workspace records data claims plugins scoring stats papers recorder results checks
    project loader compare engine agents commands testing reports cli __init__ __main__
""".split()  # noqa: SIM905
SOURCES = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def part(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported(path):
    """The package's files that a file imports: at its top, in a function, or only for type checkers."""
    for node in ast.walk(SOURCES[path]):
        if isinstance(node, ast.Import | ast.ImportFrom):
            folder = path.parents[node.level - 1] if getattr(node, "level", 0) else PACKAGE.parent
            module = folder.joinpath(*(getattr(node, "module", None) or "").split("."))
            for alias in node.names:
                names = module.joinpath(*alias.name.split(".")), module
                files = (file for name in names for file in (name.with_suffix(".py"), name / "__init__.py"))
                yield from [file for file in files if file in SOURCES and file != path][:1]


def test_packages_import_in_one_direction():
    pairs = [(path, file) for path in SOURCES for file in imported(path)]
    assert len(pairs) > 500
    assert [pair for pair in pairs if ORDER.index(part(pair[0])) < ORDER.index(part(pair[1]))] == []


def test_no_modules_import_each_other():
    graph = {path: set(imported(path)) for path in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)  # a cycle raises CycleError


def test_only_the_command_line_and_the_reports_print():
    own = {path: tree for path, tree in SOURCES.items() if path.name != "notebook_runner.py"}  # that one is a command
    printing = {
        part(path) for path, tree in own.items() for node in ast.walk(tree) if getattr(node, "id", "") == "print"
    }
    assert "cli" in printing and printing <= {"cli", "reports"}


def test_the_smallest_run_imports_no_heavy_library(empty):
    empty.declare(command="echo accuracy=0.5 n=10", metrics=["accuracy"])
    empty.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.rpartition("|")[2].strip() for line in empty.run().stderr.splitlines()}
    assert "pydantic" in loaded and not loaded & {"numpy", "pandas", "sklearn", "anthropic", "jinja2"}
