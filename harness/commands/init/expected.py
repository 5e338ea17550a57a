"""The values that a notebook showed when it was saved, which a new run is expected to reproduce."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from harness.claims import Claim, Claims
from harness.results.result import Result

_NUMPY = re.compile(r"np\.\w+")  # NumPy 2 shows `np.float64(0.5)` where NumPy 1 showed `0.5`


class SavedValues:
    """A result's saved value stands in the same cell, on the line that has the same words, and at the same place."""

    def __init__(self, output: str, saved: Mapping[str, str]) -> None:
        """`saved` is each cell's saved text, by the heading that stands above it in the output."""
        self._saved_at: dict[int, tuple[Claim, Claim]] = {}  # by offset in the output: its claim, and the saved one
        self.exist = any(saved.values())
        if not self.exist:
            return
        reader, cells = Claims.of_text(output), defaultdict(list)
        lines = _lines(reader)
        headings = [""]  # by the line's number: the heading of the cell that it is in
        for line in lines:
            headings.append(line if line in saved else headings[-1])
        for claim in reader:
            cells[headings[claim.place.line]].append(claim)
        for heading, text in saved.items():
            saved_claims = Claims.of_text(text)
            then = _by_words(saved_claims, _lines(saved_claims))
            for said, now in _by_words(cells[heading], lines).items():
                if len(now) == len(then[said]):
                    self._saved_at |= {new.place.offset: (new, old) for new, old in zip(now, then[said], strict=True)}

    def of(self, result: Result) -> Decimal | None:
        """None if the saved output has no such line, or if it is not certain which number is meant."""
        claim = result.claim
        if claim is None or claim.place.file or claim.place.offset not in self._saved_at:
            return None
        now, then = self._saved_at[claim.place.offset]
        if now.value != claim.value:  # the result is a mean of printed folds, which no text states
            return None
        # The result is the claim as it is, or that of a `neg_` scorer, or a percentage without its sign.
        scale = min((1, -1, 0.01), key=lambda scale: abs(now.value * scale - result.value))
        # The same code rounds in the same way, so a shorter number has only lost zeros: `1.0` is no rounded 0.97.
        digits = max(then.digits + 2 * (scale == 0.01), min(result.digits, 6), 0)
        return Decimal(f"{then.value * scale:.{digits}f}")


def _lines(reader: Claims) -> list[str]:
    """The lines as the reader numbers them."""
    return reader.text.text.split("\n") if reader.text else []


def _by_words(claims: Iterable[Claim], lines: list[str]) -> dict[str, list[Claim]]:
    """The claims, grouped by the letters on their line."""
    groups = defaultdict(list)
    for claim in claims:
        line = _NUMPY.sub("", lines[claim.place.line - 1])
        groups["".join(filter(str.isalpha, line))].append(claim)
    return groups
