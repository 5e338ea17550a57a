"""Small helpers for the messages that people and models read."""

import re
from collections.abc import Iterable

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[@-Z\\-_])")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def cut(text: str, limit: int) -> str:
    """Drop the middle of a long text: its start says what ran, and its end how that went."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some(items: Iterable[object], limit: int = 5) -> str:
    """`a, b, c and 4 more`."""
    shown = [str(item) for item in items]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or else the valid names."""
    from difflib import get_close_matches

    valid = list(choices)
    if close := get_close_matches(name, valid, n=1):
        return f"did you mean `{close[0]}`?"
    return f"choose from: {some(valid, 30)}" if valid else "there is none to choose from"
