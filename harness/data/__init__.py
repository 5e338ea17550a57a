"""The person's tables, a command's predictions, and the changed files that make a view of the data."""
