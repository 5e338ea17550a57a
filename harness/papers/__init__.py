"""Check the numbers in a manuscript against stored results.

A reader for each format (`markdown`, `latex`, `word`, `plain`) turns a file into the passages and tables of `document`.
`numbers` finds the numbers in those, with the words around them. `figures` lists what the receipts give, `names` tells
which results some words name, and `fits` finds the figures that a number can be. `judge` then gives each number its
state, and `fix` rewrites the stale ones.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from harness.errors import ReadError
from harness.papers.document import Document

_READERS = {
    **dict.fromkeys((".md", ".markdown", ".qmd", ".rmd"), "markdown"),
    **dict.fromkeys((".tex", ".ltx"), "latex"),
    **dict.fromkeys((".txt", ".text", ".rst", ""), "plain"),
    ".docx": "word",
}


def read(path: Path) -> Document:
    """Read a paper in the format that its name gives. Raises ReadError."""
    reader = _READERS.get(path.suffix.lower())
    if not path.is_file():
        raise ReadError(f"the paper {path} is {'a folder' if path.is_dir() else 'missing'}", help="name its main file")
    if reader is None:
        raise ReadError(
            f"{path} is in no format that can be checked",
            help="give the paper as Markdown (.md), LaTeX (.tex), Word (.docx) or plain text (.txt)",
        )
    document: Document = import_module(f"harness.papers.{reader}").read(path)
    return document


def files(root: Path, names: Iterable[str]) -> list[Path]:
    """Return the files of these papers, with all that a LaTeX paper inputs, as far as they can be read."""
    paths = [root / name for name in names]
    for path in [path for path in paths if _READERS.get(path.suffix.lower()) == "latex"]:
        from harness.papers.latex import inputs

        paths += inputs(path)
    return list(dict.fromkeys([*paths, *(path.resolve() for path in paths if path.is_symlink())]))
