"""Read metrics from what a command printed: lines, tables, and JSON objects."""

from harness.observers.printed.output import read_printed

__all__ = ["read_printed"]
