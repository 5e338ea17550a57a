"""No output replaces a file that the harness did not write. It knows its own by a mark in each format."""

import re
from pathlib import Path

from harness.errors import HarnessError
from harness.text import MARK

_MARKED = rb"""(?:\xef\xbb\xbf)? (?:
    (?:<[!?][^\n]*\n)? <!--[ ]MARK[ ]-->  # Markdown; HTML and XML after their first line
  | %[ ]MARK                            # LaTeX
  | [^\n]* \(MARK\) \r?\n              # CSV, at the end of its header
  | \{"tape":[ ]\d+,[ ]"mark":[ ]"MARK"\}  # a tape
  | (?:\x89PNG|%PDF|<\?xml) (?s:.*) MARK:[ ]a[ ]plot
)""".replace(b"MARK", re.escape(MARK).encode())


def require_writable(path: Path, force: bool) -> None:
    """Refuse a file that exists, unless it is empty or an earlier output of the harness."""
    if path.is_dir():
        raise HarnessError(f"{path} is a folder", help="name the file to write")
    if not force and path.is_file() and path.stat().st_size and not _is_marked(path):
        message = f"{path} exists, and the harness did not write it, so it is left as it is"
        raise HarnessError(message, help="name another file, or replace it with --force")


def _is_marked(path: Path) -> bool:
    """The mark must stand where the harness puts it, since a table may have been pasted into a person's own file."""
    with open(path, "rb") as file:
        start = file.read(1 << 20)
    return re.match(_MARKED, start, re.VERBOSE) is not None
