"""Read metrics from what a command printed.

The output is cut into blocks. Each gives mentions of metrics: a line through `lines`, and an object or a table's row
through `records`. Then `tabulate` groups a metric's mentions by result, and `choice` takes one of each or refuses.
"""

from harness.observers.printed.output import read_output, read_printed

__all__ = ["read_output", "read_printed"]
