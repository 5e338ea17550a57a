"""How predictions miss the rows of the evaluated split, in words that point to the cause."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.data.predictions import Coverage
from harness.data.tables import normal_label
from harness.results.attempt import Attempt
from harness.text import count, some

if TYPE_CHECKING:
    import pandas as pd


def group_names(cells: pd.Series[str]) -> set[str]:
    """Return the groups in a column. An empty cell is in none."""
    return set(map(normal_label, cells.unique())) - {""}


def coverage_problems(attempt: Attempt) -> Iterator[str]:
    """Yield nothing if each evaluated row is predicted exactly once, or each group where the results count groups."""
    data, predicted = attempt.data, attempt.rows.predicted_ids
    rows, made = attempt.rows.splits[data.split], len(attempt.rows.predictions)
    if data.spec.group and _is_one_for_each_group(attempt, group_names(rows[data.spec.group])):
        return
    if predicted is not None and made:
        yield from _id_problems(attempt, predicted, data.ids(rows))
    elif made != len(rows) or not made:
        yield f"there are {count(made, 'prediction')}" + (f" for its {count(len(rows), 'row')}" if len(rows) else "")
        fits = [name for name, other in attempt.rows.splits.items() if made and len(other) == made]
        yield from (f"{made} is the size of the {name} split" for name in fits)


def _is_one_for_each_group(attempt: Attempt, groups: set[str]) -> bool:
    predictions, group = attempt.rows.predictions, attempt.data.spec.group
    column = attempt.rows.id_column if attempt.rows.id_column in predictions else group
    if len(predictions) != len(groups) or column not in predictions:
        return False
    return bool(groups) and group_names(predictions[column]) == groups


def _id_problems(attempt: Attempt, predicted: pd.Index[str], wanted: pd.Index[str]) -> Iterator[str]:
    from harness.data.ids import repeats

    data, coverage = attempt.data, Coverage.of(predicted, wanted)
    if coverage.exact and len(predicted) == len(wanted):
        return
    if twice := repeats(wanted):
        yield f"{data.table(data.split)} itself repeats ids, which the person must repair: {some(twice)}"
        return
    for name, other in attempt.rows.splits.items():
        if name != data.split and not data.spec.in_code and Coverage.of(predicted, data.ids(other)).exact:
            yield f"the {len(predicted)} predicted ids are exactly the {name} split ({data.table(name)})"
            return
    kinds = {
        "have no prediction": coverage.missing,
        "are not in it": coverage.unknown,
        "are repeated": coverage.repeated,
    }
    yield from (f"ids that {what} ({len(ids)}): {some(ids)}" for what, ids in kinds.items() if ids)
    if {id.lstrip("0") for id in coverage.missing} & {id.removesuffix(".0").lstrip("0") for id in coverage.unknown}:
        yield "ids are text, and these were written as numbers: read the column as text, as with `dtype=str`"
    if coverage.unknown and not data.spec.id:
        yield "without `data.id`, a row's id is its position in its file, from 0"
    if not data.spec.id and data.stray_quotes:
        yield data.stray_quotes
