"""`harness drill`: plant faults, and see whether the checks notice."""
