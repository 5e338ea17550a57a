"""Read Markdown, with the HTML and the formulas in it.

The parser gives only the lines of each block, so every piece of text is then looked up in those lines, in order.
"""

import html
import re
from html.parser import HTMLParser
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.papers.document import Document, Passage, Source, Table, as_code, span

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
_SYMBOLS = {"pm": "±", "times": "×", "cdot": "·", "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "approx": "≈"}
# A formula's markup, Pandoc's attributes and citations, or else text. The parser has unescaped each `\|`.
_PIECE = re.compile(
    r"\\(?P<macro>[a-zA-Z]+)|(?P<markup>\{[#.][^{}]*\}|\{\w+=[^{}]*\}|\[@[^\[\]]*\]|\}\{(?=[-\d.])|[${}|])|.[^\\${}|\[]*"
)
_DESTINATION = re.compile(r"[*_~`]*\](?:\((?:[^()]|\([^()]*\))*+\)|\[[^\[\]]*\])?")
_UNREAD_TAGS = {"code", "pre", "script", "style", "kbd", "samp", "s", "del"}
_BLOCK_TAGS = {"p", "div", "li", "caption", "summary", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}


def read(path: Path) -> Document:
    reader = _Reader(Source.read(path))
    for token in _PARSER.parse(reader.source.text):
        reader.block(token)
    return reader.document


def _is_text(token: Token) -> bool:
    return token.type == "text" or (token.type == "text_special" and token.markup[1:].isalpha())


class _Reader(HTMLParser):
    """Markdown's own structure is handled as the HTML tags that it stands for."""

    def __init__(self, source: Source) -> None:
        super().__init__(convert_charrefs=False)
        self.source, self.passage = source, Passage()
        self.document: Document = [self.passage]
        self._at, self._stop = 0, len(source.text)  # the part of the source in which the next piece lies
        self._table: Table | None = None
        self._spans: dict[int, tuple[int, Passage]] = {}  # by column: its latest cell, after that cell's last row
        self._unread = ""  # the open tag whose content is code, or is struck out

    def block(self, token: Token) -> None:
        if token.map and token.type != "inline":
            starts = self.source.line_starts
            self._at = starts[token.map[0]]
            self._stop = starts[token.map[1]] if token.map[1] < len(starts) else len(self.source.text)
        if token.type == "inline":
            self._inlines(token)
            self._unread = ""
        elif token.type == "html_block":
            self.feed(token.content)
            self.close()
        else:
            self._tag(token)

    def _tag(self, token: Token) -> None:
        if token.nesting > 0:
            self.handle_starttag(token.tag, [])
        elif token.nesting < 0:
            self.handle_endtag(token.tag)

    def _inlines(self, parent: Token) -> None:
        """The parser cuts `\\pm` after its first letter, so text is joined again."""
        for is_text, tokens in groupby(parent.children or (), _is_text):
            if is_text:
                self.handle_data("".join(token.content for token in tokens))
            for token in () if is_text else tokens:
                self._inline(token)

    def _inline(self, token: Token) -> None:
        if token.type == "text_special":  # `\%` or `&minus;`
            self._add(token.content.replace("$", "") if token.markup != r"\," else "\u2009", token.markup)
        elif token.type in ("softbreak", "hardbreak"):
            self._add("\n" if token.type == "softbreak" else "\n\n", "")
        elif token.type == "html_inline":
            self.feed(token.content)
        elif token.type == "code_inline":  # it may name a result, and its numbers are none
            self._add(as_code(token.content), token.content)
        elif token.type in ("image", "link_close"):
            self._inlines(token)  # an image's caption
            destination = _DESTINATION.match(self.source.text, self._at, self._stop)
            self._at = destination.end() if destination else self._at
            self._add(" ", "")
        else:
            self._tag(token)

    def feed(self, data: str) -> None:
        super().feed(data.replace("<![", "<! "))  # the parser raises AssertionError at a section that it does not know

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if attrs:
            self._find(self.get_starttag_text() or "")
        if tag in _UNREAD_TAGS:
            self._unread = self._unread or tag
        elif tag == "table":
            self._table, self._spans = [], {}
            self.document.append(self._table)
        elif tag == "tr" and self._table is not None:
            self._table.append([])
        elif tag in ("td", "th") and self._table:
            self._open_cell(self._table, *(span(dict(attrs).get(name)) for name in ("colspan", "rowspan")))
        elif tag in _BLOCK_TAGS and not self._table:
            self._open(is_heading=tag.startswith("h"))
        else:
            self._add({"sup": "^", "br": "\n", "sub": " "}.get(tag, ""), "")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unread:
            self._unread = ""
        elif tag == "table":
            self._table = None
        if tag in ("table", *_BLOCK_TAGS) and not self._table:
            self._open()

    def handle_data(self, data: str) -> None:
        for line in re.findall(r"\n|[^\n]+", data):
            for piece in _PIECE.finditer(line) if line != "\n" else ():
                stands_for = _SYMBOLS.get(piece["macro"], f" {piece['macro']} ") if piece["macro"] else piece[0]
                between = "/" * (piece[0] == "}{")  # the two arguments of a fraction
                self._add(between if piece["markup"] else stands_for, piece[0])
            self._add(" " * (line == "\n"), "")

    def handle_comment(self, data: str) -> None:
        for line in data.split("\n"):
            self._find(line.strip())

    def handle_entityref(self, name: str) -> None:
        self._add(html.unescape(f"&{name};"), f"&{name}")

    def handle_charref(self, name: str) -> None:
        self.handle_entityref(f"#{name}")

    def _open_cell(self, table: Table, columns: int, rows: int) -> None:
        row, self.passage = table[-1], Passage()
        while self._spans.get(len(row), (0,))[0] >= len(table):  # a cell above reaches down to here
            row.append(self._spans[len(row)][1])
        self._spans |= dict.fromkeys(range(len(row), len(row) + columns), (len(table) + rows - 1, self.passage))
        row += [self.passage] * columns

    def _open(self, is_heading: bool = False) -> None:
        self.passage = Passage(is_heading)
        self.document.append(self.passage)

    def _add(self, text: str, written: str) -> None:
        self.passage.add("" if self._unread else text, self.source, self._find(written))

    def _find(self, written: str) -> int:
        """Move past this piece of the source, and return where it starts."""
        start = self.source.text.find(written, self._at, self._stop)
        if start < 0:
            return self._at
        self._at = start + len(written)
        return start
