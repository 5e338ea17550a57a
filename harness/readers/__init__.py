"""Turn files and output into values: declarations, tables, printed metrics, results files."""
