"""Read LaTeX, through its inputs and its own macros.

It is read token by token, as TeX does, and never as a tree: a definition or a listing need not be balanced.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pylatexenc import latex2text, latexwalker

from harness.errors import ReadError
from harness.papers.document import LARGEST, LONE_NUMBER, Document, Passage, Source, Table, as_code, span


def _each(value: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


# The arguments that are no text, in order: `*` is a star, `[` and `(` are optional, and `{` is required.
_MARKUP = {
    **_each("*[[{", "cite citep citet citealp citealt citeauthor citeyear parencite textcite autocite footcite"),
    **_each(
        "*{",
        "ref eqref cref Cref autoref pageref nameref label vspace hspace phantom hphantom vphantom",
    ),
    **_each("[{", "documentclass usepackage color textcolor cellcolor rowcolor colorbox cline bibliography date"),
    **_each("[{", "captionsetup sisetup hypersetup lstinputlisting author affiliation address email adjustbox"),
    **_each("[{", "setstretch linespread rotatebox parbox Xhline hhline nocite tnote"),
    **_each("*{{", "setlength addtolength setcounter addtocounter fontsize resizebox"),
    **_each("{[[", "scalebox raisebox"),
    **_each("{{{", "definecolor specialrule"),
    **_each("[[", "item addlinespace toprule midrule bottomrule makecell thead makebox footnotemark"),
    **_each("{[[{{", "newenvironment renewenvironment"),
    "includegraphics": "*[{",
    "rule": "[{{",
    "cmidrule": "[({",
    "multirow": "[{[{[",
    "newcolumntype": "{[{",
}
_TABLES = {
    **_each("[{", "tabular longtable supertabular tblr NiceTabular"),
    **_each("{[{", "tabular* tabularx tabulary"),
}
_ENVIRONMENTS = {**_TABLES, **_each("[[[{", "minipage subfigure subtable multicols spacing adjustbox array")}
_ENVIRONMENTS |= _each("[{[{", "wrapfigure wraptable")
_UNREAD = r"verbatim|Verbatim|lstlisting|minted|comment|tikzpicture|thebibliography|algorithmic|filecontents|CCSXML"
_CODE = re.compile(  # what is not cut into tokens, since `%` and `$` mean nothing in it
    rf"\\begin\s*\{{(?P<name>(?:{_UNREAD})\*?)\}}(?s:.*?)(?:\\end\s*\{{(?P=name)\}}|\Z)"
    r"|\\(?:url|href|path|doi|lstinline|mintinline\{\w+\})\s*\{[^{}]*\}"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\w\s]).*?(?P=mark)"
    r"|\\let\s*\\\w+\s*=?\s*\\\w+|\\iffalse\b(?s:.*?)(?:\\(?:fi|else)\b|\Z)|\\(?:endinput\b|end\s*\{document\})(?s:.*)"
)
_WORDS = re.compile(r"#\d|[^\W_][^\\%${}\[\]()&#^_~*\n-]*+")
_SYMBOLS = {",": "\u2009", "~": " ", "--": "–", "---": "—", "!": "", "percent": "%", "textsuperscript": "^"}
_SYMBOLS |= {"textminus": "−", "le": "≤", "ge": "≥", "sim": "~", "%": "%", "&": "&", "_": "_", "textpm": "±"}
_SYMBOLS |= (
    dict.fromkeys(" \n;:", " ")
    | _each("\n\n", "par item caption")
    | _each("ref", "ref eqref cref Cref autoref pageref")
    | _each("et al", "citet citeauthor textcite")
)
_AS_TEXT = latex2text.get_default_latex_context_db()
_DEEPEST = 30  # macros within macros, and inputs within inputs


class _Token(NamedTuple):
    kind: str  # "char", "space", "macro", "brace_open" and so on, as the parser calls them
    text: str
    source: Source
    offset: int
    depth: int = 0  # how many macros and inputs led to it


class _Definition(NamedTuple):
    arguments: int
    default: list[_Token] | None  # of an optional first argument
    body: list[_Token]


def read(path: Path) -> Document:
    reader = _Reader(path)
    reader.read()
    return reader.document


def inputs(path: Path) -> list[Path]:
    """Return the files that a paper inputs, as far as it can be read."""
    reader = _Reader(path, skips_missing=True)
    with suppress(ReadError, OSError):
        reader.read()
    return reader.paths


def _tokens(source: Source, depth: int) -> Iterator[_Token]:
    text = re.sub(r"\r(\n?)", lambda end: " \n" if end[1] else "\n", source.text)
    walker, at = latexwalker.LatexWalker(text), 0
    state = walker.make_parsing_state()
    while at < len(text):
        code, words = _CODE.match(text, at), _WORDS.match(text, at)
        if words:  # the parser would take them a character at a time
            kind, content, end = "char", words[0], words.end()
        elif code or text[at].isspace():
            kind, content, end = "space", " " if code else text[at], code.end() if code else at + 1
        else:
            try:
                token = walker.get_token(at, parsing_state=state)
            except latexwalker.LatexWalkerEndOfStream:
                return
            kind, content = token.tok, getattr(token.arg, "specials_chars", token.arg)
            end = at + token.len - (len(token.post_space) if kind == "macro" else 0)
        if kind not in ("comment", "mathmode_inline", "mathmode_display"):
            yield _Token(kind, content, source, at, depth)
        at = end


def _spelled(tokens: list[_Token] | None) -> str:
    return "".join(token.text for token in tokens or ()).strip()


class _Reader:
    def __init__(self, main: Path, skips_missing: bool = False) -> None:
        self.paths, self._skips_missing = [main], skips_missing
        self.document: Document = []
        self._passage = self._open()
        self._coming: list[_Token] = []  # the next token is the last
        self._budget = LARGEST // 10  # tokens
        self._definitions: dict[str, _Definition] = {}
        self._preamble: int | None = None  # where in the document it began
        self._table: Table = []
        self._groups: list[str] = []  # the braces and the tables that are open

    def read(self) -> None:
        self._push(list(_tokens(Source.read(self.paths[0]), 0)))
        while self._coming:
            token = self._coming.pop()
            if token.kind == "macro":
                self._macro(token)
            elif token.kind == "begin_environment":
                self._begin(token.text)
            elif token.kind == "end_environment":
                self._end(token.text)
            elif token.kind == "brace_open":
                self._groups.append("{")
            elif token.kind == "brace_close":
                self._groups = self._groups[:-1] if self._groups[-1:] == ["{"] else self._groups
            elif token.kind == "resume":  # after a heading, or a footnote
                self._passage = self._passage if self._table else self._open()
            elif token.text == "&":
                self._next_cell(token, new_row=False)
            elif token.text == "_":  # `F_1` is a name, and `0.9_{0.1}` are two numbers
                self._add("_" if "".join(self._passage.pieces[-1:])[-1:].isalpha() else " ", token)
            else:
                self._add(_SYMBOLS.get(token.text, token.text) if token.kind == "specials" else token.text, token)

    def _macro(self, token: _Token) -> None:
        name = token.text
        if name in ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand", "def", "gdef", "edef"):
            self._define(name)
        elif name in ("input", "include", "subfile", "import", "subimport"):
            self._input(token)
        elif name in ("\\", "tabularnewline"):
            self._skip("*[")
            self._next_cell(token, new_row=True)
        elif name == "multicolumn":
            columns = span(_spelled(self._argument()))
            self._skip("{")
            if self._is_between_cells:
                self._table[-1] += [self._passage] * (columns - 1)
        elif name in ("chapter", "section", "subsection", "subsubsection", "paragraph", "footnote"):
            self._skip("*[")
            self._push([*self._argument(), token._replace(kind="resume")])
            self._passage = self._passage if self._table else self._open(is_heading=name != "footnote")
        elif name in ("num", "SI", "qty", "numrange", "SIrange", "qtyrange", "frac"):
            self._skip("[")
            first = self._argument()
            between = "/" if name == "frac" else "–" if "range" in name else "" if name == "num" else " "
            self._push([*first, token._replace(kind="char", text=between)])
        elif name == "title" and self._preamble is not None:
            self._skip("[")
            self._definitions["maketitle"] = _Definition(0, None, [*self._argument(), token._replace(kind="resume")])
        elif name == "texttt":  # it may name a result, and its numbers are none
            code = self._argument()
            is_number = LONE_NUMBER.fullmatch(_spelled(code))
            self._push(code if is_number else [token._replace(kind="char", text=as_code(_spelled(code)))])
        elif name in self._definitions and name not in _MARKUP:
            self._expand(self._definitions[name], token)
        else:
            self._skip(_MARKUP.get(name, ""))
            self._mark_preamble(name)
            symbol = getattr(_AS_TEXT.get_macro_spec(name), "simplify_repl", "")
            is_length = name.endswith(("width", "height", "skip", "sep"))
            usual = "pt" if is_length else symbol if isinstance(symbol, str) and len(symbol) == 1 else ""
            self._add(_SYMBOLS.get(name, usual), token)

    def _mark_preamble(self, name: str) -> None:
        """Drop the preamble's text once it has ended. Some classes have the abstract before `document`."""
        if name == "documentclass":
            self._preamble, self._passage = len(self.document), self._open()
        elif name in ("document", "abstract") and self._preamble is not None:
            del self.document[self._preamble :]
            self._preamble, self._passage = None, self._open()

    def _begin(self, name: str) -> None:
        self._skip(_ENVIRONMENTS.get(name, "["))
        self._mark_preamble(name)
        if name in _TABLES and not self._table:
            self._passage = Passage()
            self._table = [[self._passage]]
            self.document.append(self._table)
        elif not self._table:
            self._passage = self._open()
        self._groups += ["table"] * (name in _TABLES)

    def _end(self, name: str) -> None:
        while name in _TABLES and self._groups and self._groups.pop() != "table":
            pass
        if "table" not in self._groups:
            self._table, self._passage = [], self._open()

    @property
    def _is_between_cells(self) -> bool:
        """Within braces, or in a table that is itself a cell, a line break only parts two lines of the one cell."""
        return self._groups[-1:] == ["table"] and self._groups.count("table") == 1

    def _next_cell(self, token: _Token, new_row: bool) -> None:
        if not self._is_between_cells:
            self._add("\n" if self._table else "\n\n" if new_row else " ", token)
            return
        self._passage = Passage()
        self._table += [[]] * new_row
        self._table[-1].append(self._passage)

    def _define(self, command: str) -> None:
        self._skip("*")
        name, default = _spelled(self._argument()), None
        if command.endswith("def"):
            parameters = []
            while self._coming and self._coming[-1].kind != "brace_open":
                parameters.append(self._coming.pop())
            arguments = _spelled(parameters).count("#")
        else:
            written, default = _spelled(self._optional()), self._optional()
            arguments = min(int(written), 9) if written.isdecimal() else 0
        self._definitions[name] = _Definition(arguments, default, self._argument())

    def _expand(self, definition: _Definition, use: _Token) -> None:
        """The body's tokens keep their own place, since a number in it is written there."""
        given = [] if definition.default is None else [self._optional() or definition.default]
        given += [self._argument() for _ in range(definition.arguments - len(given))]
        by_parameter = {f"#{number}": tokens for number, tokens in enumerate(given, 1)}
        if use.depth < _DEEPEST and not use.source.ignores(use.offset):  # one that recurs ends by a condition
            body = (part for token in definition.body for part in by_parameter.get(token.text, [token]))
            self._push([token._replace(depth=use.depth + 1) for token in body])

    def _input(self, token: _Token) -> None:
        folder = self._file_name() if token.text.endswith("import") else ""
        name = os.path.join(folder, self._file_name())
        # TeX looks in the folder that it is started in, which is the main file's or the project's.
        folders = [self.paths[0].parent, token.source.path.parent, *self.paths[0].parents]
        choices = (Path(os.path.normpath(each / f"{name}{end}")) for each in folders for end in (".tex", ""))
        path = next(filter(os.path.isfile, choices), None)
        where = f"{token.source.path}:{token.source.line(token.offset)}"
        if token.source.ignores(token.offset) and not self._skips_missing:
            return
        if token.depth >= _DEEPEST:
            raise ReadError(f"{where} inputs {name} without end")
        if path:
            self.paths.append(path)
            self._push(list(_tokens(Source.read(path), token.depth + 1)))
        elif self._preamble is None and not self._skips_missing:  # a preamble also inputs the files of TeX itself
            raise ReadError(f"{where} inputs {name}, which is missing", help="add it, or `% harness: ignore` there")

    def _file_name(self) -> str:
        """Take an argument that names a file, perhaps through macros."""
        tokens, name = self._argument(), ""
        rest = len(self._coming)
        self._push(tokens)
        while len(self._coming) > rest:
            token = self._coming.pop()
            if token.kind == "macro" and token.text in self._definitions:
                self._expand(self._definitions[token.text], token)
            elif not token.kind.startswith("brace"):
                name += token.text
        return name.strip('" ')

    def _push(self, tokens: list[_Token]) -> None:
        self._budget -= len(tokens)
        if self._budget < 0:
            raise ReadError(f"{self.paths[0]} is too long once its macros and inputs are put in")
        self._coming += reversed(tokens)

    def _skip(self, markup: str) -> None:
        for kind in markup:
            if kind == "{":
                self._argument()
            elif kind != "*":
                self._optional(kind, "]" if kind == "[" else ")")
            elif self._coming and self._coming[-1].text == "*":
                self._coming.pop()

    def _argument(self) -> list[_Token]:
        """Take a required argument: what the next braces hold, or else the next token."""
        while self._coming and self._coming[-1].kind == "space":
            self._coming.pop()
        tokens, depth = list[_Token](), 0
        while self._coming and (depth or not tokens):
            tokens.append(self._coming.pop())
            depth += {"brace_open": 1, "brace_close": -1}.get(tokens[-1].kind, 0)
        if depth:
            source, offset = tokens[0].source, tokens[0].offset
            raise ReadError(f"{source.path}:{source.line(offset)} has a brace without its partner")
        return tokens[1:-1] if len(tokens) > 1 else tokens

    def _optional(self, opening: str = "[", closing: str = "]") -> list[_Token] | None:
        """Take an optional argument, if one opens here and closes soon."""
        ahead = self._coming[:-300:-1] if self._coming and self._coming[-1][:2] == ("char", opening) else []
        end = next((at for at, token in enumerate(ahead) if token[:2] == ("char", closing)), None)
        if end is None:
            return None
        del self._coming[-end - 1 :]
        return ahead[1:end]

    def _open(self, is_heading: bool = False) -> Passage:
        passage = Passage(is_heading)
        self.document.append(passage)
        return passage

    def _add(self, text: str, token: _Token) -> None:
        self._passage.add(text, token.source, token.offset)
