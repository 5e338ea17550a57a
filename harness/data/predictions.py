"""What a command predicted, and how that lines up with the pinned rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.tables import find_column, has_decimal_commas, is_unnamed
from harness.declaration.data import Table
from harness.errors import ReadError
from harness.text import some

if TYPE_CHECKING:
    import pandas as pd

_USUAL_NAMES = ("prediction", "predictions", "pred", "y_pred", "predicted", "predicted_label", "pred_label")


def read_predictions(
    table: Table,
    files: Mapping[str, Path],
    id_column: str,
    label: str | None,
    dimensions: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the predictions as text, with the id column under its declared name (if there is one) and `prediction`.

    `files` are the saved files that the table's paths matched, by name. Several are joined in the order of their names.
    `score`, `score_CLASS`, `fold` and the `dimensions` keep those names. A file of scores alone has no `prediction`.
    """
    import pandas as pd

    tables = _expand(table, files)
    frames = [_read_one(one, files.__getitem__, id_column, label, [*dimensions, "fold"]) for one in tables]
    for one, frame in zip(tables, frames, strict=True):
        if set(frame.columns) != set(frames[0].columns):
            raise ReadError(
                f"{tables[0]} and {one} both match {table}, and their columns differ: "
                f"{some(frames[0].columns, 12)} against {some(frame.columns, 12)}",
                help="write the same columns to every file of predictions",
            )
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _expand(table: Table, files: Mapping[str, Path]) -> list[Table]:
    """Return a table for each file that a glob matched. Numbers in names count as numbers: 2 comes before 10."""
    if table.file is None or table.file in files:
        if lacking := [path for path in table.paths if path not in files]:
            raise ReadError(f"{lacking[0]} is not one file", help="write one file for each column of the predictions")
        return [table]
    if not files:
        raise ReadError(f"{table} matches no file", help="write the predictions there")
    names = sorted(files, key=lambda name: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name))
    return [Table(file=name, columns=table.columns) for name in names]


def _read_one(
    table: Table, locate: Callable[[str], Path], id_column: str, label: str | None, dimensions: Sequence[str]
) -> pd.DataFrame:
    from harness.data.tables.reading import read_table

    expected = [id_column, "id", "score", *_USUAL_NAMES, *([label] if label else [])]
    frame = read_table(table, locate, expected, item="prediction")
    is_json = str(table).lower().endswith(".json")
    if is_json and len(frame) == 1 and not any(find_column(frame.columns, name) for name in expected):
        frame = frame.melt(var_name=id_column, value_name="prediction")  # one object, from id to prediction
    names: dict[str, Sequence[str]] = {name: [name] for name in [*dimensions, "score"]}
    names |= {id_column: [id_column, "id"], "prediction": _USUAL_NAMES}
    for name, spellings in names.items():
        found = list(filter(None, (find_column(frame.columns, spelling) for spelling in spellings)))
        if found:
            frame = frame.rename(columns={found[0]: name})
    if id_column in frame:
        frame[id_column] = frame[id_column].str.strip()
    for name in filter(is_score, frame.columns):
        if frame[name].str.contains(",", regex=False).any() and has_decimal_commas(frame[name].unique()):
            frame[name] = frame[name].str.replace(",", ".")
    if "prediction" in frame:
        return frame
    others = [name for name in frame.columns if name not in names and not is_score(name) and not is_unnamed(name)]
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
        from harness.data.ids import among, repeats

        if predicted.equals(wanted):
            return cls([], [], repeats(predicted))
        return cls(
            missing=wanted[~among(wanted, predicted)].tolist(),
            unknown=predicted[~among(predicted, wanted)].unique().tolist(),
            repeated=repeats(predicted),
        )

    @property
    def exact(self) -> bool:
        return not (self.missing or self.unknown or self.repeated)
