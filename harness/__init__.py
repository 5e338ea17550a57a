"""Run declared experiments under checks. These names are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Skipped, ToolError
from harness.version import __version__

if TYPE_CHECKING:
    from harness.commands.run import run
    from harness.plugins.marks import check, scorer, tool
    from harness.records.receipt import Evidence, Finding, Metric, Receipt
    from harness.results.attempt import Attempt

__all__ = [
    "Attempt",
    "CheckFailed",
    "CheckWarning",
    "Evidence",
    "Finding",
    "HarnessError",
    "Inconclusive",
    "Metric",
    "Receipt",
    "Skipped",
    "ToolError",
    "__version__",
    "check",
    "run",
    "scorer",
    "tool",
]

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    "Attempt": "results.attempt",
    "Evidence": "records.receipt",
    "Finding": "records.receipt",
    "Metric": "records.receipt",
    "Receipt": "records.receipt",
    "check": "plugins.marks",
    "scorer": "plugins.marks",
    "tool": "plugins.marks",
    "run": "commands.run",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        return getattr(import_module(f"harness.{_HOMES[name]}"), name)
