"""The label probe's reasoning. Nothing here runs a command: `checks/label_probe.py` does that."""
