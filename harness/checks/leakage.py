"""The `leakage` check."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from harness.data.dataset import Dataset
from harness.data.tables import find_column, is_folder, is_unnamed, normal_labels
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped
from harness.plugins.attempt import Attempt
from harness.plugins.registry import Moment, check
from harness.text import nearest, one_line

if TYPE_CHECKING:
    import pandas as pd

    from harness.data.overlap import Ints

_SHOWN = 3  # offending rows of each kind


def _when(experiment: Experiment) -> Moment:
    return "attempt" if experiment.data and experiment.data.in_code else "before"


@check("leakage", when=_when, blind=True)
def leakage(
    attempt: Attempt, allow: Annotated[int, Field(ge=0)] | None = None, inputs: list[str] | None = None
) -> Generator[Objection, None, str]:
    """The split shares no ids, groups or inputs with another, and follows the training rows in time.

    `allow` is how many of its rows may be shared. `inputs` names the columns to compare, in place of all of them.
    """
    data, splits = attempt.data, attempt.text_splits
    if splits[data.split].empty:
        raise Blocked("the predictions name no row of the data")
    others = {name: rows for name, rows in splits.items() if name != data.split and len(rows)}
    if not others and data.spec.in_code:
        raise Skipped("the predictions name every row, as in cross-validation, so there is no other split")
    if not others:
        raise Skipped("declare the training data as another split")
    pool = Pool(data, {data.split: splits[data.split], **others})
    compared = pool.compared(inputs)
    if not compared and not data.spec.time:
        raise Skipped("the splits have no input column in common; declare `data.id`, `data.group` or `data.time`")
    found = [*_shared(pool, compared, allow), *_unordered(pool)]
    yield from (finding for finding in found if isinstance(finding, Objection))
    doubts = [finding for finding in found if isinstance(finding, Inconclusive)]
    if doubts and not any(isinstance(finding, CheckFailed) for finding in found):
        raise doubts[0]
    notes = [] if "inputs" in compared else ["no inputs were compared: the splits have no such column in common"]
    if data.spec.id and "id" not in compared and not pool.folders:
        notes.append("ids were not compared: they number the rows of each split anew")
    return "; ".join(notes)


@dataclass
class Pool:
    """The splits laid end to end, the evaluated one first."""

    data: Dataset
    splits: dict[str, pd.DataFrame]

    @property
    def evaluated(self) -> pd.DataFrame:
        return self.splits[self.data.split]

    @cached_property
    def folders(self) -> bool:
        return any(is_folder(table, self.data.locate) for table in self.data.spec.tables)

    def cells(self, column: str) -> list[pd.Series[str]]:
        return [rows[find_column(rows.columns, column)] for rows in self.splits.values()]

    def compared(self, inputs: list[str] | None) -> dict[str, list[str]]:
        """For each kind of sharing, the columns that show it."""
        spec = self.data.spec
        common = [
            c for c in self.evaluated.columns if all(find_column(rows.columns, c) for rows in self.splits.values())
        ]
        if lacking := [name for name in inputs or [] if not find_column(common, name)]:
            message = f"`leakage.inputs` names `{lacking[0]}`, which not every split has"
            raise HarnessError(message, help=nearest(lacking[0], common))
        inputs = [find_column(common, name) or name for name in inputs or []] or [
            name for name in common if (name == "content" if self.folders else not self._is_bookkeeping(name))
        ]
        inputs = [name for name in inputs if name not in (spec.id, spec.label, spec.column)]
        # Like positions, row numbers that start again in each file and names in different folders identify nothing.
        local = self.folders or (spec.id and inputs and all(map(_counts_rows, self.cells(spec.id)[:2])))
        kinds = {"id": [spec.id] if spec.id and not local else [], "group": [spec.group] if spec.group else []}
        return {kind: columns for kind, columns in {**kinds, "inputs": inputs}.items() if columns}

    def _is_bookkeeping(self, column: str) -> bool:
        """A column that numbers the rows, or names their split, would set apart even a copy of a row."""
        from harness.data.ids import repeats

        cells = self.evaluated[column]
        if column.casefold() in ("id", "idx", "index"):
            return not repeats(cells)
        return is_unnamed(column) or (cells.iloc[0].casefold() == self.data.split.casefold() and cells.nunique() == 1)

    def place(self, position: int) -> str:
        """A row of the pool, as a person finds it. Its path could tell a label, so a file goes by its name."""
        for name, rows in self.splits.items():
            if position < len(rows):
                row, key = rows.iloc[position], self.data.spec.id
                if self.folders and "path" in rows:
                    return f"{name} file {one_line(row['path'].rpartition('/')[2], 60)}"
                return f"{name} row {rows.index[position] + 1:,}" + (f" (id {one_line(row[key], 40)})" if key else "")
            position -= len(rows)
        raise IndexError(position)

    def split_of(self, positions: Ints) -> list[str]:
        names, start = [], 0
        for name, rows in self.splits.items():
            names += [name] if ((positions >= start) & (positions < start + len(rows))).any() else []
            start += len(rows)
        return names


def _counts_rows(ids: pd.Series[str]) -> bool:
    first = ids.iloc[0]
    if first not in ("0", "1") or ids.iloc[-1] != str(int(first) + len(ids) - 1):
        return False
    return bool((ids.to_numpy() == [str(number) for number in range(int(first), int(first) + len(ids))]).all())


def _shared(pool: Pool, compared: dict[str, list[str]], allow: int | None) -> Iterator[Objection]:
    import numpy as np

    from harness.data.overlap import by_chance, partners, twins

    size, split = len(pool.evaluated), pool.data.split
    cells = {kind: [pool.cells(column) for column in columns] for kind, columns in compared.items()}
    if "group" in cells:  # one missing patient makes pandas save the others as `17.0`
        cells["group"] = [list(map(normal_labels, cells["group"][0]))]
    keys = {kind: twins(columns, fold=kind == "inputs") for kind, columns in cells.items()}
    pairs = {kind: partners(found, size) for kind, found in keys.items()}
    for kind in pairs.keys() - {"inputs"}:  # two rows with no patient are not one patient
        pairs[kind][(pool.evaluated[compared[kind][0]].str.strip() == "").to_numpy()] = -1
    pairs = {kind: found for kind, found in pairs.items() if (found >= 0).any()}
    shared = int(np.any([found >= 0 for found in pairs.values()], axis=0).sum())
    if shared <= (allow or 0):
        return
    names = {"id": "an id", "group": f"a {pool.data.spec.group}", "inputs": "inputs"}
    others = pool.split_of(np.concatenate(list(pairs.values())))
    message = (
        f"{shared:,} of the {size:,} {split} rows {'shares' if shared == 1 else 'share'} "
        f"{' or '.join(names[kind] for kind in pairs)} with {' or '.join(others)}"
    )
    notes = []
    for kind, found in pairs.items():
        rows = np.flatnonzero(found >= 0)
        notes += [f"{len(rows):,} by {kind}:"] if len(pairs) > 1 else []
        for row in rows[:_SHOWN]:
            values = "" if pool.folders or kind == "id" else ", ".join(pool.evaluated[compared[kind]].iloc[row])
            notes.append(f"{pool.place(row)} and {pool.place(found[row])}" + (values and f": {one_line(values, 70)}"))
    where, accept = str(pool.data.table(split)), f"`leakage: {{allow: {shared}}}` under `checks`"
    if allow is None and list(pairs) == ["inputs"]:
        usual, plausible = by_chance(keys["inputs"], size, shared)
        if plausible:
            message += f", as a random split of the same rows might ({usual:,.1f} on average)"
            yield CheckWarning(message, where=where, notes=notes, help=f"if that is expected, declare {accept}")
            return
        notes.append(f"a random split of the same rows would share {usual:,.1f} on average")
    repair = f"split by {pool.data.spec.group}" if "group" in pairs else "take these rows out of one split"
    message += "" if allow is None else f", and {allow:,} are allowed"
    yield CheckFailed(
        message, where=where, notes=notes, help=f"{repair}; if they are meant, the person declares {accept}"
    )


def _unordered(pool: Pool) -> Iterator[CheckFailed | Inconclusive]:
    import pandas as pd

    from harness.data.times import read_times

    column, split, size = pool.data.spec.time, pool.data.split, len(pool.evaluated)
    if column is None:
        return
    # Test rows rightly come after val, so when val is evaluated, not every other split is training data.
    others = list(pool.splits)[1:]
    training = [n for n in others if "train" in n.lower()] or [n for n in others if "test" not in n.lower()]
    tables = zip(pool.splits, pool.cells(column), strict=True)
    cells = pd.concat([c if name in (split, *training) else c.str[:0] for name, c in tables], ignore_index=True)
    cells = cells.str.strip()
    cells = cells[~cells.isin(["", "NA", "NaT", "NaN", "nan"])]
    mine = cells.index < size
    if mine.all() or not mine.any():
        yield Inconclusive(f"there are no training and {split} rows with a `{column}` to compare")
        return
    readings = read_times(cells)
    early = {form: times.index[mine & (times < times[~mine].max())] for form, times in readings.items()}
    if not readings or len({rows.empty for rows in early.values()}) > 1:
        doubt = f"could be {' or '.join(early)}, and the order depends on it" if early else "are not times of one form"
        reason = f"the values of `{column}`, such as {one_line(cells.iloc[0], 40)}, {doubt}"
        yield Inconclusive(reason, help="write them as numbers, or as 2024-01-31")
        return
    form = min(early, key=lambda name: len(early[name]))
    if len(rows := early[form]):
        last = cells.index[~mine][int(readings[form][~mine].argmax())]
        yield CheckFailed(
            f"{len(rows):,} of the {size:,} {split} rows {'has' if len(rows) == 1 else 'have'} "
            f"a `{column}` before that of the last training row",
            where=str(pool.data.table(split)),
            notes=[f"{pool.place(row)}: {one_line(cells[row], 40)}" for row in (*rows[:_SHOWN], last)],
            help="split by time, so that the model does not learn from the future",
        )
