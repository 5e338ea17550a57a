"""How a run stood, when it was made, against the stored receipt and against published values."""

from collections.abc import Mapping
from typing import Literal

from harness.records.record import Record


class Discrepancy(Record):
    """One reason why a run `differs`."""

    metric: str  # the result's key; empty where the evaluated rows differ
    against: Literal["stored", "expect"]
    message: str


class Compared(Record):
    """One result beside one other value."""

    reference: float  # the stored or the expected value
    matches: bool  # against `expect`, this is what "reproduced" means
    shown: tuple[str, str]  # the result and the reference, with enough digits to tell them apart
    change: str  # the result minus the reference, signed, with those digits
    tolerance: str  # in words: "tolerance 0.01", "compared to 4 decimals", "the noise of 5 stored seeds is ±0.03"
    interval: tuple[float, float] | None = None  # 95%, of the change, where both sides have seeds and it moved
    interval_method: str = ""
    could_hide: float | None = None  # under `tolerance: noise`: the true change that is caught nine times in ten


class Comparison(Record):
    stored: str | None = None  # the id of the receipt that it was compared with
    values: dict[str, float] = {}  # that receipt's metrics
    against_stored: dict[str, Compared] = {}  # by key
    against_expect: dict[str, Compared] = {}
    differences: list[Discrepancy] = []
    causes: list[str] = []  # what else changed, where something differs
    warnings: list[str] = []

    @property
    def status(self) -> Literal["passed", "differs"]:
        return "differs" if self.differences else "passed"


def differing(new: Mapping[str, object], old: Mapping[str, object]) -> list[str]:
    """The names that have another value, or that only one side has."""
    return sorted(name for name in new.keys() | old.keys() if new.get(name) != old.get(name))
