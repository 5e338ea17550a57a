"""The `label-probe` check."""

from harness.checks.label_probe.check import label_probe

__all__ = ["label_probe"]
