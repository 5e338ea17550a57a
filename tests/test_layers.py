"""Imports point one way, and the smallest run loads nothing heavy."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "harness"
LAYERS = [
    {"errors", "text", "version"},
    {"declaration"},
    {"records", "workspace"},
    {"data"},
    {"claims"},
    {"plugins", "scoring", "stats", "observers"},
    {"project", "loader", "checks"},
    {"compare"},
    {"engine"},
    {"agents"},
    {"commands", "testing"},
    {"reports"},
    {"cli", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
SOURCES = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): tree
    for path, tree in SOURCES.items()
}


def part(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_point_down():
    wrong = []
    for path, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("harness."):
                source, target = part(path), node.module.split(".")[1]
                wrong += [f"{path.name} -> {node.module}"] if LEVEL[target] > LEVEL[source] else []
    assert wrong == []


def imported(tree):
    """The modules that a file imports when it runs, in a function or not."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.ImportFrom):
            named = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else node.module for name in named)
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            yield from imported(node)


def test_no_modules_import_each_other():
    graph = {name: set(imported(tree)) & MODULES.keys() - {name} for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES) > 100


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
