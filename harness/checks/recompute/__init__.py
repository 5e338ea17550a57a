"""A reported value against the one that the predictions and the pinned labels, or the samples, give."""

from harness.checks.recompute.check import recompute

__all__ = ["recompute"]
