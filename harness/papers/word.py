"""Read a Word document as it stands with its tracked changes accepted. Its paragraphs and rows count as its lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import docx
from docx.opc.exceptions import OpcError
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from harness.errors import ReadError
from harness.papers.document import IGNORE, Document, Passage, Source, require_small, span

_UNREAD_STYLES = ("source code", "verbatim", "html code", "bibliography", "toc")
_MARKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:noBreakHyphen"): "-"}
_PARAGRAPH, _ROW = qn("w:p"), qn("w:tr")


def read(path: Path) -> Document:
    try:
        with ZipFile(path) as archive:
            require_small(path, sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml")))
        word = docx.Document(str(path))
        parts = {str(part.partname): part for part in word.part.package.iter_parts()}
        notes = [parse_xml(parts[name].blob) for name in ("/word/footnotes.xml", "/word/endnotes.xml") if name in parts]
    except (BadZipFile, OpcError, KeyError, ValueError, SyntaxError):
        raise ReadError(f"{path} is no Word document, or has a password", help="save it again as .docx") from None
    styles = {style.style_id: (style.name or "").lower() for style in word.styles}
    ignoring = {str(comment.comment_id) for comment in word.comments if IGNORE.search(comment.text)}
    lines = [line for body in [word.element.body, *notes] for line in _outermost(body)]
    source = Source(path, "\n" * len(lines), editable=False)
    document: Document = []
    for line, start in zip(lines, source.line_starts, strict=False):
        is_ignored = any(mark.get(qn("w:id")) in ignoring for mark in line.iter(qn("w:commentReference")))
        cells = []
        for cell in line.findall(qn("w:tc")) if line.tag == _ROW else [line]:
            passage = Passage(is_heading=styles.get(_property(cell, "pStyle"), "").startswith("heading"))
            for character in "" if is_ignored else "".join(_text(cell, styles)):
                passage.add(character, source, start)
            cells += [passage] * span(_property(cell, "gridSpan"))
        if line.tag == _PARAGRAPH:
            document += cells
        elif document and isinstance(document[-1], list):
            document[-1].append(cells)
        else:
            document.append([cells])
    return document


def _outermost(element: Any) -> Iterator[Any]:
    """Yield the paragraphs and the rows in an element, without those inside them."""
    for child in element:
        yield from [child] if child.tag in (_PARAGRAPH, _ROW) else _outermost(child)


def _property(element: Any, name: str) -> str:
    """Return a property of a run, a paragraph or a cell, such as its style."""
    found = element.find(f"*/{qn(f'w:{name}')}")
    return "" if found is None else str(found.get(qn("w:val")))


def _text(element: Any, styles: dict[str, str]) -> Iterator[str]:
    is_run = element.tag == qn("w:r")
    style = styles.get(_property(element, "rStyle" if is_run else "pStyle"), "")
    if style.startswith(_UNREAD_STYLES) or element.tag.endswith(("}moveFrom", "}Fallback")):
        return
    if (is_run and _property(element, "vertAlign") == "superscript") or element.tag == qn("m:sup"):
        yield "^"
    yield element.text or "" if element.tag in (qn("w:t"), qn("m:t")) else _MARKS.get(element.tag, "")
    for child in element:
        yield from _text(child, styles)
    yield "\n" * (element.tag == _PARAGRAPH)
