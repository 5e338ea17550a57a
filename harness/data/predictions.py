"""What a command predicted, and how that lines up with the pinned rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import some

if TYPE_CHECKING:
    import pandas as pd

_USUAL_NAMES = ("prediction", "predictions", "pred", "y_pred", "predicted", "predicted_label", "pred_label")


def read_predictions(table: Table, locate: Callable[[str], Path], id_column: str, label: str | None) -> pd.DataFrame:
    """All text, with the id column under its declared name (if the file has one) and `prediction`.

    `score` and `score_CLASS` keep those names. A file of scores alone has no `prediction`.
    """
    from harness.data.tables import find_column, has_decimal_commas, is_unnamed, read_table

    expected = [id_column, "id", "score", *_USUAL_NAMES, *([label] if label else [])]
    frame = read_table(table, locate, expected, item="prediction")
    is_json = str(table).lower().endswith(".json")
    if is_json and len(frame) == 1 and not any(find_column(frame.columns, name) for name in expected):
        frame = frame.melt(var_name=id_column, value_name="prediction")  # one object, from id to prediction
    for name, spellings in {id_column: (id_column, "id"), "prediction": _USUAL_NAMES, "score": ("score",)}.items():
        found = [actual for spelling in spellings if (actual := find_column(frame.columns, spelling)) is not None]
        if found:
            frame = frame.rename(columns={found[0]: name})
    if id_column in frame:
        frame[id_column] = frame[id_column].str.strip()
    for name in filter(is_score, frame.columns):
        if frame[name].str.contains(",", regex=False).any() and has_decimal_commas(frame[name].unique()):
            frame[name] = frame[name].str.replace(",", ".")
    if "prediction" in frame:
        return frame
    others = [name for name in frame.columns if name != id_column and not is_score(name) and not is_unnamed(name)]
    if len(others) == 1:  # as in a competition's submission file, where it is named after the label
        return frame.rename(columns={others[0]: "prediction"})
    if not any(map(is_score, frame.columns)):
        raise ReadError(
            f"{table} has no `prediction` column; it has: {some(frame.columns, 12)}",
            help=f"write the columns `{id_column}` and `prediction`, and `score` if a metric needs one",
        )
    return frame


def is_score(column: str) -> bool:
    return column == "score" or column.startswith("score_")


def is_predicted(column: str) -> bool:
    return column == "prediction" or is_score(column)


@dataclass(frozen=True)
class Coverage:
    """How predicted ids miss a split's ids. All empty: each row was predicted exactly once."""

    missing: list[str]
    unknown: list[str]
    repeated: list[str]

    @classmethod
    def of(cls, predicted: pd.Index[str], wanted: pd.Index[str]) -> Coverage:
        return cls(
            missing=list(wanted[~wanted.isin(predicted)]),
            unknown=list(predicted[~predicted.isin(wanted)].unique()),
            repeated=list(predicted[predicted.duplicated()].unique()),
        )

    @property
    def exact(self) -> bool:
        return not (self.missing or self.unknown or self.repeated)
