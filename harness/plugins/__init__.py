"""Checks, scorers and tools: how they are marked and found, and the attempt that a check reads."""
