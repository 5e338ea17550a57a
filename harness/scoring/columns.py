"""Labels, predictions and scores as arrays, row for row."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.ids import as_objects
from harness.data.predictions import is_predicted
from harness.data.tables import has_decimal_commas, normal_label
from harness.errors import NO_PREDICTIONS, BadPredictions, Unscorable
from harness.text import one_line

TextArray = NDArray[np.object_]
Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]  # positions, or a code for each row

_TRUTHS = ({"False": "0", "True": "1"}, {"0": "False", "1": "True"})  # to a script, `True == 1`
_NEGATIVE_POSITIVE = ("0 1", "-1 1", "false true", "no yes", "neg pos", "negative positive")


@dataclass(frozen=True, eq=False)
class Columns:
    """Every cell is text, as it was written."""

    label: TextArray
    written: dict[str, TextArray] = field(default_factory=dict)  # `prediction`, `score` and `score_CLASS`
    units: dict[str, TextArray] = field(default_factory=dict)  # each row's `id`, `fold` and `group`, if any
    _parsed: dict[str, Numbers] = field(default_factory=dict, repr=False)  # shared by copies with other labels

    @classmethod
    def of(cls, scored: pd.DataFrame) -> Columns:
        """Read a frame like `Attempt.scored`. Without a `label` column, every label is empty."""
        label = as_objects(scored["label"]) if "label" in scored else np.full(len(scored), "", dtype=object)
        written = {name: as_objects(scored[name]) for name in scored.columns if is_predicted(name)}
        units: dict[str, Any] = {name: as_objects(scored[name]) for name in ("fold", "group") if name in scored}
        # Only a ranking reads the ids, and a million of them as Python's strings would take 60 MB.
        return cls(label, written, units | ({"id": scored["id"].array} if "id" in scored else {}))

    @classmethod
    def of_arrays(cls, truth: NDArray[Any], predicted: NDArray[Any], reads: str) -> Columns:
        """Write a script's arrays as a file of predictions would. `reads` is what the metric reads."""
        labels, outputs = _as_text(truth), _as_text(predicted)
        if labels.ndim != 1 or outputs.ndim not in (1, 2) or not 0 < len(labels) == len(outputs):
            raise Unscorable("there is not one label for each prediction")
        if outputs.ndim == 1:
            columns = cls(labels, {"score" if reads == "scores" else "prediction": outputs})
            if reads == "classes" and columns.foreign:
                raise Unscorable("the predictions are not classes")
            return columns
        classes, numbered = in_order(cls(labels).classes), [str(number) for number in range(outputs.shape[1])]
        if set(classes) <= set(numbered):  # a model may know classes that these rows lack
            classes = numbered
        if reads == "numbers" or predicted.dtype.kind not in "fiu" or len(classes) != outputs.shape[1]:
            raise Unscorable("there is not one column of scores for each class")
        written = {f"score_{name}": outputs[:, place] for place, name in enumerate(classes)}
        return cls(labels, written | {"prediction": np.array(classes, object)[predicted.argmax(axis=1)]})

    def with_labels(self, labels: TextArray) -> Columns:
        return replace(self, label=labels)

    def with_written(self, written: dict[str, TextArray]) -> Columns:
        return Columns(self.label, written, self.units)

    def with_predictions(self, predictions: TextArray) -> Columns:
        return self.with_written({**self.written, "prediction": predictions})

    def take(self, rows: Positions) -> Columns:
        written, units = ({name: cells[rows] for name, cells in part.items()} for part in (self.written, self.units))
        return Columns(self.label[rows], written, units)

    def count(self, unit: str) -> int:
        """Return the number of folds or groups, or 0 if the rows name none."""
        return len(pd.unique(self.units[unit])) if unit in self.units else 0

    def predicts_as(self, other: Columns) -> bool:
        """Are these the same predictions and scores, but for float noise?"""
        if self.written.keys() != other.written.keys():
            return False
        return all(_alike(cells, other.written[name]) for name, cells in self.written.items())

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def labels(self) -> TextArray:
        """The labels in one spelling for each class: `1.0` is `1`."""
        return each(normal_label, self.label)

    @cached_property
    def predictions(self) -> TextArray:
        if "prediction" not in self.written:
            raise Unscorable(NO_PREDICTIONS)
        said = each(normal_label, self.written["prediction"])
        spelled = next((truths for truths in _TRUTHS if set(self.classes) <= set(truths.values())), None)
        return each(lambda cell: spelled.get(cell, cell), said) if spelled else said

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @property
    def main(self) -> str:
        """The name of the column of predictions, or else of the first column of scores."""
        return "prediction" if "prediction" in self.written else next(iter(self.written))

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
        bad = ~np.isfinite(numbers)
        if bad.any():
            raise Unscorable("a label is not a number", f"`{one_line(self.label[bad][0], 40)}`")
        return numbers

    def numbers(self, name: str) -> Numbers:
        if name not in self._parsed:
            self._parsed[name] = as_numbers(self.written[name])
        numbers = self._parsed[name]
        bad = ~np.isfinite(numbers)
        if bad.any():
            example = one_line(self.written[name][bad][0], 40)
            raise BadPredictions(
                f"`{name}` is not a finite number in {bad.sum():,} of {len(self):,} rows"
                + (f", such as `{example}`" if example else ", which are empty")
            )
        return numbers


def _as_text(values: NDArray[Any]) -> TextArray:
    """A single column counts as a flat array."""
    cells = np.asarray(values).astype(str).astype(object)
    return cells[:, 0] if cells.ndim == 2 and cells.shape[1] == 1 else cells


def class_mappings(columns: Columns, known: Set[str]) -> Iterator[dict[str, str]]:
    """Map predicted class numbers, or other codes, one to one onto the `known` labels.

    There are two mappings at most, and neither looks at a reported value: the sorted order, as an encoder numbers the
    classes, and then the one under which most rows are right.
    """
    codes, names = in_order(set(columns.predictions)), in_order(known)
    numbered = all(code.removeprefix("-").isdecimal() for code in codes)
    if columns.free_text or known >= set(codes) or len(codes) > len(names) or not (numbered or known.isdisjoint(codes)):
        return
    by_number = {str(number): name for number, name in enumerate(names)}
    if by_number.keys() >= set(codes):
        yield {code: by_number[code] for code in codes}
    elif len(codes) == len(names):
        yield dict(zip(codes, names, strict=True))
    from scipy.optimize import linear_sum_assignment

    together = pd.crosstab(columns.predictions, columns.labels).reindex(index=codes, columns=names, fill_value=0)
    chosen = linear_sum_assignment(together.to_numpy(), maximize=True)[1]
    yield {code: names[place] for code, place in zip(codes, chosen, strict=True)}


def conventional_positive(classes: list[str]) -> str | None:
    """Return the class that says yes, if there are two and their names tell."""
    folded = {label.casefold(): label for label in classes}
    return next((folded[pair[1]] for pair in map(str.split, _NEGATIVE_POSITIVE) if set(pair) == set(folded)), None)


def in_order(classes: Iterable[str]) -> list[str]:
    """Return the classes sorted by value if they are numbers, and otherwise as text."""
    names = np.array(sorted(classes), dtype=object)
    return list(names[np.argsort(as_numbers(names), kind="stable")])


def occurrence(rows: Positions) -> Positions:
    """Return how often each of these positions has come before: [4, 7, 4] gives [0, 0, 1]."""
    order, counts = np.argsort(rows, kind="stable"), np.empty_like(rows)
    counts[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return counts


def each(function: Callable[[str], Any], cells: TextArray) -> TextArray:
    """Call the function once for each distinct cell. Where it changes none, the array is shared and not copied."""
    codes, distinct = pd.factorize(cells, size_hint=1024)
    results = [function(cell) for cell in distinct]
    unchanged = all(isinstance(new, str) and new == old for new, old in zip(results, distinct, strict=True))
    return cells if unchanged else np.array(results, dtype=object)[codes]


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def as_numbers(cells: TextArray) -> Numbers:
    """Return NaN for a cell that is no number."""
    try:
        return cells.astype(float)
    except ValueError:
        if has_decimal_commas(cells):
            return each(lambda cell: cell.replace(",", "."), cells).astype(float)
        return np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)


def _alike(ours: TextArray, theirs: TextArray) -> bool:
    differ = each(normal_label, ours) != each(normal_label, theirs)
    if not differ.any():
        return True
    a, b = as_numbers(ours), as_numbers(theirs)
    if not (np.isfinite(a).all() and np.isfinite(b).all() and ((a % 1).any() or (b % 1).any())):
        return False
    # Noise is relative to the whole column. It can also tip the last written digit, but only of a few cells.
    apart = np.abs(a - b) - 1e-5 * np.abs(a) - 1e-6 * np.abs(a).mean()
    return bool((apart <= 2 * rounding(ours)).all() and (apart > 0).mean() <= 0.05)


def rounding(cells: TextArray) -> Numbers:
    """Return how far each number may lie from the one that the script held. Whole numbers count as exact.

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
