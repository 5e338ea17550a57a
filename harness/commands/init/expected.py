"""The values that a notebook showed when it was saved, which a new run is expected to reproduce."""

import re
from collections.abc import Mapping
from decimal import Decimal

from harness.observers.printed.values import NUMBER
from harness.records.observation import Observation, within_rounding
from harness.text import plain

_NUMBER = re.compile(rf"(?<![\w.]){NUMBER}")
_DECORATION = re.compile(r"np\.\w+|[\s()]+")  # NumPy 2 shows `np.float64(0.5)` where NumPy 1 showed `0.5`
_SCALES = [Decimal(1), Decimal(-1), Decimal("0.01")]  # as it is, from a `neg_` scorer, or as a percentage


class SavedValues:
    """A result's saved value stands in the same cell, on the line that has the same words, and at the same place."""

    def __init__(self, output: str, saved: Mapping[str, str]) -> None:
        """`saved` is each cell's saved text, by the heading that stands above it in the output."""
        self._saved, self._lines = saved, plain(output).split("\n")

    def __bool__(self) -> bool:
        return any(self._saved.values())

    def of(self, result: Observation) -> Decimal | None:
        """None if the saved output has no such line, or if it is not certain which number is meant."""
        place = re.match(r"output line (\d+)", result.where)
        if not (self and place) or (saved := self._saved_line(at := int(place[1]) - 1)) is None:
            return None
        values = {
            then * scale
            for now, then in zip(_numbers(self._lines[at]), _numbers(saved), strict=True)
            for scale in _SCALES
            if within_rounding(float(now * scale), result.value, max(result.digits, 4)) and (now or scale == 1)
        }
        if len(values) != 1:
            return None
        # The same code rounds in the same way, so a shorter number has only lost zeros: `1.0` is no rounded 0.97.
        return values.pop() + Decimal(0).scaleb(-min(result.digits, 6))

    def _saved_line(self, at: int) -> str | None:
        headings = [number for number, line in enumerate(self._lines) if line in self._saved]
        start = max((number for number in headings if number < at), default=None)
        if start is None or at >= len(self._lines):
            return None
        end = min((number for number in headings if number > at), default=len(self._lines))
        shape = _shape(self._lines[at])
        now = [number for number in range(start + 1, end) if _shape(self._lines[number]) == shape]
        then = [line for line in plain(self._saved[self._lines[start]]).split("\n") if _shape(line) == shape]
        return then[now.index(at)] if len(now) == len(then) else None


def _shape(line: str) -> tuple[str, int]:
    """A line's words, and how many numbers stand among them."""
    return _DECORATION.sub("", _NUMBER.sub("", line)), len(_NUMBER.findall(line))


def _numbers(line: str) -> list[Decimal]:
    return [Decimal(re.sub(r"[^-+.\deE]", "", number.replace("−", "-"))) for number in _NUMBER.findall(line)]
