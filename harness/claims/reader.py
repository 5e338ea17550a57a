"""All that the output, or some results files, state."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.claims.claim import Claim
from harness.claims.text import Block, PrintedText

if TYPE_CHECKING:
    from harness.claims.files import Document


class Claims:
    """The claims of a text or of results files. Nothing is read until it is asked for."""

    def __init__(self, text: PrintedText | None, files: Mapping[str, Path], split: str | None) -> None:
        self.text, self._files, self._split = text, files, split

    @classmethod
    def of_text(cls, text: str, split: str | None = None) -> Claims:
        """`split` is the evaluated split, whose name may be one that only the declaration knows."""
        return cls(PrintedText(text), {}, split)

    @classmethod
    def of_files(cls, files: Mapping[str, Path], split: str | None = None) -> Claims:
        """Iterating raises a `ReadError` if a file cannot be read, and `choose` returns that as an `Unread`."""
        return cls(None, files, split)

    def __iter__(self) -> Iterator[Claim]:
        """Return every finite number, named or not, in order."""
        return _numbers(self.blocks(re.compile(r"\d"), self._split))

    def on_lines_with(self, wanted: Callable[[str], bool]) -> list[Claim]:
        """Return the claims of the lines that hold a number whose text, such as `1,200.5` or `75%`, is wanted."""
        if self.text is None:
            return [claim for claim in self if wanted(claim.text)]
        return list(_numbers(self.text.blocks_with(wanted, self._split)))

    def blocks(self, hint: re.Pattern[str], split: str | None) -> Iterator[Block]:
        for source in [self.text] if self.text else self.documents:
            yield from source.blocks(hint, split)

    @cached_property
    def documents(self) -> list[Document]:
        from harness.claims.files import open_results

        return open_results(self._files)


def _numbers(blocks: Iterable[Block]) -> Iterator[Claim]:
    return (claim for block in blocks for claim in block.read(None) if math.isfinite(claim.value))
