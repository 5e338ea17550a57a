"""When two column names, or two labels, are the same."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from harness.errors import ReadError

if TYPE_CHECKING:
    import pandas as pd

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# A point is what marks a float's spelling: `007` and `1e3` may well be names.
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]*(?:[eE][+-]?[0-9]{1,3})?")
_WITH_COMMA = re.compile(r"\s*-?[0-9]+(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?\s*")
_THOUSANDS = re.compile(r"\s*-?[1-9][0-9]{0,2},[0-9]{3}\s*")
_BOOLEANS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")


def normal_label(label: str) -> str:
    """One spelling for `1`, `1.0` and `1.00e+00`, and one for `true` and `True`. Other text is only trimmed."""
    label = label.strip()
    if not _FLOAT.fullmatch(label):
        return _BOOLEANS.get(label, label)
    number = Decimal(label)
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def normal_labels(labels: pd.Series[str]) -> pd.Series[str]:
    return labels.map({label: normal_label(label) for label in labels.unique()})


def has_decimal_commas(cells: Collection[str]) -> bool:
    """Are these numbers such as `0,25`? Not if every comma could as well part thousands."""
    if not all(map(_WITH_COMMA.fullmatch, cells)):
        return False
    return any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)


def column_key(name: str) -> str:
    return " ".join(name.casefold().split())


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column with this very name, or else the one that has it in another case."""
    names = list(columns)
    if name in names:
        return name
    found = [column for column in names if column_key(column) == column_key(name)]
    if len(found) > 1:
        raise ReadError(f"`{name}` could be the column `{found[0]}` or `{found[1]}`", help="declare its exact name")
    return found[0] if found else None


def is_unnamed(column: str) -> bool:
    """Is it a column with no header, such as the row numbers that pandas and R save by default?"""
    return bool(_UNNAMED.fullmatch(column))


def column_names(header: Sequence[str], expected: Sequence[str], file: str) -> list[str]:
    """A distinct name for each column, as pandas would give it."""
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
