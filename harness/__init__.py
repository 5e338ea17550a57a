"""Run declared experiments under checks. These names are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Skipped, ToolError
from harness.version import __version__

if TYPE_CHECKING:
    from harness.attempt import Attempt
    from harness.models.receipt import Finding, Metric, Receipt
    from harness.plugins import check, scorer, tool
    from harness.runs.batch import run

__all__ = [
    "Attempt",
    "CheckFailed",
    "CheckWarning",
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
    "Attempt": "attempt",
    "Finding": "models.receipt",
    "Metric": "models.receipt",
    "Receipt": "models.receipt",
    "check": "plugins",
    "scorer": "plugins",
    "tool": "plugins",
    "run": "runs.batch",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        return getattr(import_module(f"harness.{_HOMES[name]}"), name)
