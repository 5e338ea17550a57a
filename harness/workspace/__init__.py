"""Copies of the project, and the commands that run in them."""
