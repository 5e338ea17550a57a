"""Checks, scorers and tools: how they are marked and found."""
