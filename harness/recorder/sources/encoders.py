"""Encoders: the code that each category got, and the columns that were made with those codes."""

from __future__ import annotations

from binascii import crc32

from ..runtime.journal import journal
from . import estimators

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_MOST_CATEGORIES = 2000  # of one column, the first in the order of their codes


def categories_of(model: Any, data: Any) -> Iterator[tuple[object, Iterable[Any]]]:
    """For each column that a transformer encodes, its name and its categories in the order of their codes."""
    for part in estimators.fitted_parts(model):
        learned = getattr(part, "__dict__", {})
        unnamed = getattr(data, "name", None)
        if "categories_" in learned:
            names = learned.get("feature_names_in_", range(len(learned["categories_"])))
            yield from zip(names, learned["categories_"])  # noqa: B905  # `strict` is not in Python 3.9
        elif "vocabulary_" in learned:
            yield unnamed, sorted(learned["vocabulary_"], key=learned["vocabulary_"].get)
        elif "classes_" in learned and not hasattr(part, "predict") and len(estimators.parts(part)) == 1:
            yield unnamed, learned["classes_"]


def write(site: Any, name: str, made: str, columns: Iterable[tuple[object, Iterable[Any]]]) -> None:
    """`made` is the key of the encoded table. Only digests of the names and the categories are kept."""
    codes = [[_digest(column), list(map(_digest, list(found)[:_MOST_CATEGORIES]))] for column, found in columns]
    if codes:
        journal.write("encode", site=site, name=name, made=made, codes=codes)


def _digest(value: object) -> int:
    return crc32(str(value).removesuffix(".0").encode("utf-8", "replace"))
