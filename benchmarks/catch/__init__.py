"""The cases of the catch table."""
