"""Labels, predictions and scores as arrays, row for row."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.predictions import is_predicted
from harness.data.tables import has_decimal_commas, normal_label
from harness.scoring.scorer import BadPredictions, Unscorable
from harness.text import one_line

Texts = NDArray[np.object_]
Numbers = NDArray[np.float64]

_TRUTHS = ({"False": "0", "True": "1"}, {"0": "False", "1": "True"})  # to a script, `True == 1`


@dataclass(frozen=True, eq=False)
class Columns:
    """Every cell is text, as it was written."""

    label: Texts
    written: dict[str, Texts] = field(default_factory=dict)  # `prediction`, `score` and `score_CLASS`
    _parsed: dict[str, Numbers] = field(default_factory=dict, repr=False)  # shared by copies with other labels

    @classmethod
    def of(cls, scored: pd.DataFrame) -> Columns:
        names = [name for name in scored.columns if is_predicted(name)]
        return cls(scored["label"].to_numpy(object), {name: scored[name].to_numpy(object) for name in names})

    def with_labels(self, labels: Texts) -> Columns:
        return replace(self, label=labels)

    def with_predictions(self, predictions: Texts) -> Columns:
        return Columns(self.label, {**self.written, "prediction": predictions})

    def take(self, rows: NDArray[np.intp]) -> Columns:
        return Columns(self.label[rows], {name: cells[rows] for name, cells in self.written.items()})

    def predicts_as(self, other: Columns) -> bool:
        """Are these the same predictions and scores, but for float noise?"""
        if self.written.keys() != other.written.keys():
            return False
        return all(_alike(cells, other.written[name]) for name, cells in self.written.items())

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def labels(self) -> Texts:
        """In one spelling for each class: `1.0` is `1`."""
        return each(normal_label, self.label)

    @cached_property
    def predictions(self) -> Texts:
        if "prediction" not in self.written:
            raise Unscorable("the predictions have no `prediction` column")
        said = each(normal_label, self.written["prediction"])
        spelled = next((truths for truths in _TRUTHS if set(self.classes) <= set(truths.values())), None)
        return each(lambda cell: spelled.get(cell, cell), said) if spelled else said

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @property
    def free_text(self) -> bool:
        """Do most rows have a label of their own, rather than one of some classes?"""
        return len(self.classes) > max(2, len(self) / 2)

    @cached_property
    def foreign(self) -> bool:
        """Are the predictions in other words than the labels, such as class numbers or probabilities?"""
        others = set(self.predictions).difference(self.classes)
        if len(others) == len(set(self.predictions)):
            return True
        numbers = as_numbers(self.predictions)
        return bool(others) and len(self.classes) == 2 and bool(np.isfinite(numbers).all() and (numbers % 1).any())

    @cached_property
    def class_scores(self) -> dict[str, str]:
        """The `score_CLASS` column of each class that has one."""
        named = {normal_label(name.removeprefix("score_")): name for name in self.written if name.startswith("score_")}
        folded = {key.casefold(): name for key, name in named.items()}
        found = {label: named.get(label) or folded.get(label.casefold()) for label in self.classes}
        return {label: name for label, name in found.items() if name}

    @cached_property
    def targets(self) -> Numbers:
        numbers = as_numbers(self.label)
        if (bad := ~np.isfinite(numbers)).any():
            raise Unscorable("a label is not a number", f"`{one_line(self.label[bad][0], 40)}`")
        return numbers

    def numbers(self, name: str) -> Numbers:
        if name not in self._parsed:
            self._parsed[name] = as_numbers(self.written[name])
        numbers = self._parsed[name]
        if (bad := ~np.isfinite(numbers)).any():
            example = one_line(self.written[name][bad][0], 40)
            raise BadPredictions(
                f"`{name}` is not a finite number in {bad.sum():,} of {len(self):,} rows"
                + (f", such as `{example}`" if example else ", which are empty")
            )
        return numbers


def known_labels(splits: Iterable[pd.DataFrame], column: str | None) -> set[str]:
    """Those of every split: a small one may lack classes that a model rightly knows."""
    return {normal_label(cell) for rows in splits if column in rows for cell in rows[column].unique()}


def each(function: Callable[[str], Any], cells: Texts) -> Texts:
    """Calls the function once for each distinct cell."""
    codes, distinct = pd.factorize(cells)
    return np.array([function(cell) for cell in distinct], dtype=object)[codes]


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def as_numbers(cells: Texts) -> Numbers:
    """NaN for a cell that is no number."""
    try:
        return cells.astype(float)
    except ValueError:
        if has_decimal_commas(cells):
            return each(lambda cell: cell.replace(",", "."), cells).astype(float)
        return np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)


def _alike(ours: Texts, theirs: Texts) -> bool:
    differ = each(normal_label, ours) != each(normal_label, theirs)
    if not differ.any():
        return True
    a, b = as_numbers(ours), as_numbers(theirs)
    if not (np.isfinite(a).all() and np.isfinite(b).all() and ((a % 1).any() or (b % 1).any())):
        return False
    # Noise is relative to the whole column. It can also tip the last written digit, but only of a few cells.
    apart = np.abs(a - b) - 1e-5 * np.abs(a) - 1e-6 * np.abs(a).mean()
    return bool((apart <= 2 * rounding(ours)).all() and (apart > 0).mean() <= 0.05)


def rounding(cells: Texts) -> Numbers:
    """How far each number may lie from the one that the script held. Whole numbers count as exact.

    A writer drops trailing zeros, so the longest cells show the format: so many decimals, or so many digits.
    """
    numbers = as_numbers(cells)
    if not (numbers % 1).any():
        return np.zeros(len(cells))
    sample = [Decimal(cell.replace(",", ".")).as_tuple() for cell in cells[numbers % 1 != 0][:2000]]
    decimals = max(-int(number.exponent) for number in sample)
    significant = max(len(number.digits) for number in sample)
    size = np.floor(np.log10(np.maximum(np.abs(numbers), 1e-300)))
    half: Numbers = 0.5 * 10.0 ** np.maximum(-min(decimals, 300), size + 1 - significant)
    return half
