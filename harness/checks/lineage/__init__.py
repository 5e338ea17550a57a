"""The `lineage` check."""

from harness.checks.lineage.check import lineage

__all__ = ["lineage"]
