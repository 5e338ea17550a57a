"""A paper as its readers see it: passages and tables, in which each character knows its place in a file."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import ReadError
from harness.text import read_text, size

LARGEST = 20 << 20  # bytes of text in one file
IGNORE = re.compile(r"(?<!`)harness: ?ignore\b")
# A fraction or a percentage that stands alone is no code. Many authors set their results in that type.
LONE_NUMBER = re.compile(r"\s*[-−+]?(?:\d*\.\d+(?:e[-+]?\d+)? ?%?|\d+(?: ?%|e-\d+))\s*")


@dataclass(frozen=True, eq=False)
class Source:
    """One file of a paper."""

    path: Path
    text: str
    editable: bool = True  # `text` is the file's own, so a number can be rewritten in it

    @classmethod
    def read(cls, path: Path) -> "Source":
        require_small(path, path.stat().st_size)
        return cls(path, read_text(path))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer(r"\r\n?|\n", self.text))]

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line_text(self, offset: int) -> str:
        line, starts = self.line(offset), self.line_starts
        return self.text[starts[line - 1] : starts[line] if line < len(starts) else None]

    def ignores(self, offset: int) -> bool:
        """Return whether the author has asked to skip the line at this offset."""
        return self.line(offset) in self._ignored_lines

    @cached_property
    def _ignored_lines(self) -> set[int]:
        return {self.line(found.start()) for found in IGNORE.finditer(self.text)}


class Passage:
    """A paragraph, a heading or a table's cell, without its markup."""

    def __init__(self, is_heading: bool = False) -> None:
        self.is_heading = is_heading
        self.pieces: list[str] = []
        self._starts = [0]
        self._origins: list[tuple[Source, int]] = []

    def add(self, text: str, source: Source, offset: int) -> "Passage":
        """Append text that the source has at this offset, or that the markup there stands for."""
        if text:
            self.pieces.append(text)
            self._starts.append(self._starts[-1] + len(text))
            self._origins.append((source, offset))
        return self

    @cached_property
    def text(self) -> str:
        """The whole text. It is asked for only once the passage is complete."""
        return "".join(self.pieces)

    def origin(self, index: int) -> tuple[Source, int]:
        """Return the file and the offset that a character of the text came from."""
        piece = bisect_right(self._starts, index) - 1
        source, offset = self._origins[piece]
        return source, offset + index - self._starts[piece]


Table = list[list[Passage]]  # a cell that spans columns stands in each of them
Document = list[Passage | Table]


def span(written: str | None) -> int:
    """Return how many columns or rows a cell spans."""
    return min(max(int(written), 1), 200) if written and written.isdecimal() else 1


def as_code(text: str) -> str:
    """Return a piece of code with a mark before each number, so that it is read as part of a name."""
    return text if LONE_NUMBER.fullmatch(text) else re.sub(r"(?<![\w.])(?=\.?\d)", "_", text)


def require_small(path: Path, length: int) -> None:
    if length > LARGEST:
        raise ReadError(f"{path} holds {size(length)} of text, and the limit for a paper is {size(LARGEST)}")
