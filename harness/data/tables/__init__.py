"""Tables as people save them: read with every cell as text, and written back in the form that they had.

This file loads no library. It says when two column names or two labels are the same, and when a comma is a decimal
mark. `reading.py` opens a table, and each other file is one form of table.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import ReadError

if TYPE_CHECKING:
    import pandas as pd


# From a path, as declared, to its new content: the bytes, a file to take them from, or None to remove it.
Changes = Mapping[str, bytes | Path | None]

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# A point is what marks a float's spelling: `007` and `1e3` may well be names.
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]*(?:[eE][+-]?[0-9]{1,3})?")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)? ?%?\s*")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2},[0-9]{3}\s*")
_BOOLEANS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")


def normal_label(label: str) -> str:
    """Return one spelling for `1`, `1.0` and `1.00e+00`, one for `true` and `True`, and one for each accent."""
    label = unicodedata.normalize("NFC", label.strip())
    if not _FLOAT.fullmatch(label):
        return _BOOLEANS.get(label, label)
    number = Decimal(label)
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def normal_labels(labels: pd.Series[str]) -> pd.Series[str]:
    return labels.map({label: normal_label(label) for label in labels.unique()})


def with_decimal_point(cell: str) -> str:
    """Return `0.25` for `0,25` and `95.6%` for `95,6%`, and any other text as it is."""
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def may_part_thousands(cell: str) -> bool:
    """Return whether a number's comma is ambiguous, as in `1,234`."""
    return bool(_THOUSANDS.fullmatch(cell))


def has_decimal_commas(cells: Collection[str]) -> bool:
    """Return whether a column holds numbers such as `0,25`, with a comma that cannot part thousands."""
    if not all("." not in cell and NUMBER.fullmatch(with_decimal_point(cell).strip()) for cell in cells):
        return False
    return any("," in cell and not may_part_thousands(cell) for cell in cells)


def is_totals(row: Sequence[str]) -> bool:
    """Return whether a row is a spreadsheet's totals: that word first, and then only sums or empty cells."""
    first, *others = (with_decimal_point(cell).strip() for cell in row)
    is_named = first.casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    return is_named and len(others) > 1 and all(not cell or NUMBER.fullmatch(cell) for cell in others)


def column_key(name: str) -> str:
    return " ".join(name.casefold().split())


def find_column(columns: Iterable[str], name: str) -> str | None:
    """Return the column with this very name, or else the one that has it in another case."""
    names = list(columns)
    if name in names:
        return name
    found = [column for column in names if column_key(column) == column_key(name)]
    if len(found) > 1:
        raise ReadError(f"`{name}` could be the column `{found[0]}` or `{found[1]}`", help="declare its exact name")
    return found[0] if found else None


def is_unnamed(column: str) -> bool:
    """Return whether a column has no header, like the row numbers that pandas and R save by default."""
    return bool(_UNNAMED.fullmatch(column))


def column_names(header: Sequence[str], expected: Sequence[str], file: str) -> list[str]:
    """Return a distinct name for each column, as pandas would give it."""
    wanted = set(map(column_key, expected))
    names: dict[str, None] = {}
    for number, cell in enumerate(header):
        name = base = cell.strip() or f"Unnamed: {number}"
        if name in names and column_key(name) in wanted:
            raise ReadError(f"{file} has two columns named `{name}`", help="rename or remove one of them")
        copies = 0
        while name in names:
            copies += 1
            name = f"{base}.{copies}"
        names[name] = None
    return list(names)
