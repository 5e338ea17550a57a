"""The `summary` check."""

from harness.checks.summary.check import summary

__all__ = ["summary"]
