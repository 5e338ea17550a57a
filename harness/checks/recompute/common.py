"""What the parts of this check have in common."""

from collections.abc import Generator

from harness.errors import Objection, Skipped
from harness.records.receipt import Evidence
from harness.results.result import Result

# One result's findings and evidence, and then notes on how far the agreement goes.
Said = Generator[Objection | Evidence, None, list[str]]


class NothingBehind(Skipped):
    """A result has no predictions or samples of its own. That leaves no doubt about the results that do."""


def shown(value: float, result: Result, at_least: int = 4) -> str:
    """Return the value with as many decimals as the reported one has."""
    return f"{value:.{min(max(result.digits, at_least), 8)}f}"
