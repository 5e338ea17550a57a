"""Imports point one way, and the smallest run loads nothing heavy."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "harness"
LAYERS = [
    {"errors", "text", "version"},
    {"declaration"},
    {"records", "workspace"},
    {"data"},
    {"plugins", "scoring", "stats", "observers"},
    {"project", "loader", "checks"},
    {"engine", "agents"},
    {"commands", "testing"},
    {"reports"},
    {"cli", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
SOURCES = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
# The declaration's reader asks whether a declared scorer exists.
ALLOWED = {("readers", "scoring")}


def part(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_point_down():
    wrong = []
    for path, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("harness."):
                source, target = part(path), node.module.split(".")[1]
                upward = LEVEL[target] > LEVEL[source] or (source, target) == ("checks", "agents")
                wrong += [f"{path.name} -> {node.module}"] if upward and (source, target) not in ALLOWED else []
    assert wrong == []


def test_only_the_command_line_and_the_reports_print():
    printing = {
        part(path) for path, tree in SOURCES.items() for node in ast.walk(tree) if getattr(node, "id", "") == "print"
    }
    assert "cli" in printing and printing <= {"cli", "reports"}


def test_the_smallest_run_imports_no_heavy_library(empty):
    empty.declare(command="echo accuracy=0.5 n=10", metrics=["accuracy"])
    empty.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.rpartition("|")[2].strip() for line in empty.run().stderr.splitlines()}
    assert "pydantic" in loaded and not loaded & {"numpy", "pandas", "sklearn", "anthropic", "jinja2"}
