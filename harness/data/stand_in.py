"""The rows that lie in place of a sealed split while an agent works."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.data.tables import Changes, find_column, is_unnamed, normal_labels
from harness.data.tables.reading import set_column
from harness.data.times import time_steps
from harness.errors import ReadError
from harness.text import count, nearest, one_line, some

_ONE_IN = 5  # of the training rows become the stand-in
_USE_A_SPLIT = "name another split as the stand-in, as in `sealed: val`"


def stand_in(dataset: Dataset, source: str | None) -> Changes:
    """Return the files that hold stand-in rows where the evaluated split is, and none of its true rows.

    They are a copy of the split `source`. Without one, they are a seeded fifth of the training rows, which then leave
    the training split. ReadError says why data cannot be sealed.
    """
    if dataset.spec.in_code:
        raise ReadError(
            f"the {dataset.split} split cannot be sealed: the code makes it from {dataset.spec.file}, "
            "so its rows are not known beforehand",
            help="save the splits as files, or name each row's split in a column, and declare that under `data`",
        )
    name = _training_split(dataset) if source is None else source
    _require_usable(dataset, name)
    rows = dataset.splits[name]
    chosen, staying = _divide(dataset, name) if source is None else (rows.index, rows.index)
    if dataset.spec.column:
        return _within_one_table(dataset, list(chosen), rows.index.difference(staying))
    target, origin = dataset.open(dataset.split), dataset.open(name)
    if target.form is not origin.form:
        raise ReadError(
            f"rows of {dataset.table(name)} cannot stand in for {dataset.table(dataset.split)}: the two differ in form",
            help="save both in one format, or name a stand-in file, as in `sealed: {TRUE_FILE: STAND_IN_FILE}`",
        )
    rest = origin.with_rows(origin.pieces(list(staying))) if source is None else {}
    return {**rest, **target.with_rows(origin.pieces(list(chosen)))}


def _training_split(dataset: Dataset) -> str:
    others = [name for name in dataset.splits if name != dataset.split]
    names = [name for name in others if "train" in name.lower()]
    names = names or [name for name in others if not any(word in name.lower() for word in ("test", "val", "dev"))]
    if not names:
        raise ReadError(
            f"the {dataset.split} split cannot be sealed: there are no training rows to take a stand-in from",
            help=f"declare the training split, or {_USE_A_SPLIT}",
        )
    return max(names, key=lambda name: len(dataset.splits[name]))


def _require_usable(dataset: Dataset, name: str) -> None:
    split, splits = dataset.split, dataset.splits
    if name == split or name not in splits:
        message = f"`sealed` names `{name}`, which is {'the sealed split itself' if name == split else 'no split'}"
        raise ReadError(message, help=nearest(name, splits.keys() - {split}))
    for other in splits.keys() - {split}:
        shares_a_file = dataset.spec.splits and set(dataset.table(other).paths) & set(dataset.table(split).paths)
        if shares_a_file or splits[other].equals(splits[split]):
            raise ReadError(
                f"the {split} split cannot be sealed: the {other} split ({dataset.table(other)}) holds its rows too",
                help="give each split rows and files of its own",
            )
    if splits[name].empty:
        raise ReadError(f"the {name} split ({dataset.table(name)}) has no rows to stand in for {split}")
    needed = [column for column in splits[split].columns if not is_unnamed(column)]
    if lacking := [column for column in needed if find_column(splits[name].columns, column) is None]:
        raise ReadError(
            f"rows of {dataset.table(name)} cannot stand in for {dataset.table(split)}: they lack {some(lacking)}",
            help="give both the same columns, or name a stand-in file, as in `sealed: {TRUE_FILE: STAND_IN_FILE}`",
        )


def _within_one_table(dataset: Dataset, chosen: Sequence[int], leaving: pd.Index[int]) -> Changes:
    """Rewrite a table with a split column: the true rows go, and the chosen ones follow under the split's name."""
    assert dataset.spec.column
    table, true_rows = dataset.open(dataset.split), dataset.evaluated
    kept = list(dataset.whole.index.difference(true_rows.index).difference(leaving))
    changes = table.with_rows([*table.pieces(kept), *table.pieces(chosen)])
    names = dict.fromkeys(range(len(kept), len(kept) + len(chosen)), true_rows[dataset.spec.column].iloc[0])
    return set_column(dataset.table(dataset.split), dataset.locate, dataset.spec.column, names, after=changes)


def _divide(dataset: Dataset, name: str) -> tuple[pd.Index[int], pd.Index[int]]:
    """Return the positions of the training rows that become the stand-in, and of those that stay."""
    spec, rows = dataset.spec, dataset.splits[name]
    groups = _groups(rows[spec.group]) if spec.group else None
    if spec.time:
        chosen, staying = _latest(rows[spec.time], groups)
    else:
        labels = rows[spec.label] if spec.label else pd.Series("any", rows.index)
        chosen = _by_class(normal_labels(labels)) if groups is None else _whole_groups(groups)
        staying = ~chosen
    if not chosen.any() or not staying.any():
        kept_whole = " and ".join(f"each `{column}`" for column in (spec.group, spec.time) if column)
        raise ReadError(
            f"a stand-in cannot be taken from the {count(len(rows), 'row')} of the {name} split"
            + (f" with {kept_whole} kept on one side" if kept_whole else ""),
            help=_USE_A_SPLIT,
        )
    return rows.index[chosen], rows.index[staying]


def _groups(cells: pd.Series[str]) -> pd.Series[int]:
    """Number the groups. A row without one is a group by itself."""
    names = normal_labels(cells)
    numbers = np.where(names == "", -1 - np.arange(len(names)), pd.factorize(names)[0])
    return pd.Series(numbers, cells.index, dtype=int)


def _by_class(labels: pd.Series[str]) -> pd.Series[bool]:
    """Choose a fifth of each class, and at least one row of a class that has two. Unlabelled rows stay."""
    classes = labels[labels != ""]
    if classes.nunique() > len(classes) / _ONE_IN:  # numbers or free text, which form no classes
        classes = pd.Series("any", classes.index)
    shuffled = classes.sample(frac=1, random_state=0)
    sizes = shuffled.map(shuffled.value_counts())
    wanted = (sizes / _ONE_IN).round().clip(lower=1).where(sizes > 1, 0)
    return (shuffled.groupby(shuffled).cumcount() < wanted).reindex(labels.index, fill_value=False)


def _whole_groups(groups: pd.Series[int]) -> pd.Series[bool]:
    """Choose groups in a seeded order, until they come nearest to a fifth of the rows."""
    sizes = groups.value_counts().sort_index().sample(frac=1, random_state=0)
    last = int((sizes.cumsum() - len(groups) / _ONE_IN).abs().argmin())
    return groups.isin(sizes.index[: last + 1])


def _latest(cells: pd.Series[str], groups: pd.Series[int] | None) -> tuple[pd.Series[bool], pd.Series[bool]]:
    """Cut between two times. Rows after the cut whose group began before it fit neither side, and are left out."""
    steps = time_steps(cells)
    if steps is None:
        raise ReadError(
            f"the latest training rows cannot be found: `{cells.name}`, such as {one_line(cells.iloc[0], 40)}, "
            "has no one order",
            help=f"write it as numbers or as 2024-01-31, or {_USE_A_SPLIT}",
        )
    times = pd.Series(steps, cells.index, dtype=float).where(steps >= 0)
    starts = times if groups is None else times.groupby(groups).transform("min")
    later = starts.value_counts().sort_index(ascending=False).cumsum()
    cut = float(later.index[int((later - len(times) / _ONE_IN).abs().argmin())]) if len(later) else np.inf
    chosen = starts >= cut
    return chosen, ~chosen & ~(times >= cut)
