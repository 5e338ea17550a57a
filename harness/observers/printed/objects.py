"""JSON objects and Python dicts in printed output, on one line or several."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from harness.observers.printed.records import JSON, Written

LARGEST = 1 << 20

OPENING = re.compile(r"\{\s{0,200}(?:[\"']|\d+:)")
_TOKEN = re.compile(r"""[{}]|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\n(?![ \t"'\]}])""")
_ANOTHER = re.compile(r",\s{0,200}(?=\{)")


def extent(text: str, start: int) -> tuple[int, bool]:
    """Where the object that opens here ends, or a list of them does, and whether it was closed."""
    depth = 0
    for token in _TOKEN.finditer(text, start, start + LARGEST):
        if token[0] == "\n":
            return token.start(), False
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and not _ANOTHER.match(text, token.end()):
            return token.end(), True
    return start + LARGEST, False


def parse(source: str) -> Any:
    """Dicts, lists and text, with every number as it was written. None if it is neither JSON nor Python."""
    with suppress(ValueError, RecursionError):
        objects = JSON.decode(f"[{source}]")
        return objects[0] if len(objects) == 1 else objects
    flat = source.replace("\n", " ")
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return _plain(ast.parse(flat, mode="eval").body, flat.encode())
    return None


def _plain(node: ast.expr, source: bytes) -> Any:
    match node:
        case ast.Dict(keys, values):
            return {str(_plain(k, source)): _plain(v, source) for k, v in zip(keys, values, strict=True) if k}
        case ast.List(items) | ast.Tuple(items):
            return [_plain(item, source) for item in items]
        case ast.Call(_, [argument, *_]) if re.search(
            rb"(?i)(?:float|int|str_|tensor|array|decimal)\d*$", _text(node.func, source)
        ):
            return _plain(argument, source)
        case ast.Constant(str() | None as constant):
            return constant
    return Written(_text(node, source).decode())


def _text(node: ast.expr, source: bytes) -> bytes:
    return source[node.col_offset : node.end_col_offset]
