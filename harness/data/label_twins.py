"""Columns that spell the label one to one, such as a class's name beside its number."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from harness.data.tables import normal_labels

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

ROWS_A_CLASS = 4  # with fewer, an input such as a question is one to one with its answer


def find_twins(data: Dataset) -> dict[str, dict[str, str]]:
    """For each twin column, the cell that goes with each label. They are redrawn and hidden with the label."""
    label = data.spec.label
    assert label
    tables = [rows for rows in data.splits.values() if label in rows] or [data.whole]
    twins = {}
    for column in lookalikes(data, data.splits.get(data.split, data.whole)):
        if column not in (data.spec.group, data.spec.time):
            pairs = pd.concat([_pairs(rows, label, column) for rows in tables if column in rows])
            if _one_to_one(pairs) and pairs["label"].value_counts().median() >= ROWS_A_CLASS:
                first = pairs.drop_duplicates("label")
                twins[column] = dict(zip(first["label"], first["written"], strict=True))
    return twins


def lookalikes(data: Dataset, rows: pd.DataFrame) -> list[str]:
    """The columns that are one to one with the label in these rows, whatever the other splits hold."""
    label = data.spec.label
    assert label
    others = [str(column) for column in rows if column not in (label, data.spec.id, data.spec.column)]
    # A few rows rule out nearly every column, so a wide or long table costs little.
    likely = [column for column in others if _one_to_one(_pairs(rows[:200], label, column))]
    return [column for column in likely if _one_to_one(_pairs(rows, label, column))]


def _pairs(rows: pd.DataFrame, label: str, column: str) -> pd.DataFrame:
    pairs = {"label": normal_labels(rows[label]), "cell": normal_labels(rows[column]), "written": rows[column]}
    return pd.DataFrame(pairs)[pairs["label"] != ""]


def _one_to_one(pairs: pd.DataFrame) -> bool:
    return pairs["label"].nunique() == pairs["cell"].nunique() == len(pairs.drop_duplicates(["label", "cell"]))
