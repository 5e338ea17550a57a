"""The `lineage` check: queries over the trace."""

from harness.checks.lineage.check import allowed_faults, lineage

__all__ = ["allowed_faults", "lineage"]
