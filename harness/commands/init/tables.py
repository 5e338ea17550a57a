"""Which of a project's files are its data and its predictions, and what their columns mean."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from harness.commands.init.metrics import Metrics
from harness.commands.init.trial import TABLE, Trial
from harness.data.predictions import read_predictions
from harness.data.tables import is_unnamed, normal_labels, read_table
from harness.declaration.data import Table
from harness.declaration.metric_names import words
from harness.errors import ReadError
from harness.observers.printed.labels import SPLITS, split_name

if TYPE_CHECKING:
    import pandas as pd

_LABELS = ("label", "target", "class", "y", "gold", "answer", "category", "outcome", "intent", "diagnosis", "species")
_GROUPS = re.compile(r"(?i)(?:patient|subject|speaker|user|customer|participant|author|group|site)(?:[_ ]?id)?")
_ID = re.compile(r"(?i:id|uid|uuid|idx|index|.*[_ ]id)|.*[a-z]I[dD]")
_NUMBER = re.compile(r"-?\d*\.\d+(?:[eE][-+]?\d+)?")
_LABEL_FILES = frozenset({"y", "label", "labels", "target", "targets", "gold"})


@dataclass
class Tables:
    splits: dict[str, Table] = field(default_factory=dict)
    file: Table | None = None
    beside: list[str] = field(default_factory=list)  # inputs that are pinned, and not read
    unreadable: dict[str, ReadError] = field(default_factory=dict)
    column: str | None = None
    split: str = "test"
    rows: int = 0  # of the evaluated split, or of the whole file if the code makes the split
    id: str | None = None
    label: str | None = None
    group: str | None = None
    predictions: str | None = None
    unnamed_rows: bool = False  # the predictions do not say which rows of `file` they are about

    @property
    def in_code(self) -> bool:
        return bool(self.file) and not self.column


def find_tables(trial: Trial, metrics: Metrics) -> Tables:
    found = Tables(split=metrics.split)
    frame = _find_data(trial, metrics, found)
    if frame is not None:
        found.rows = len(frame)
        unique = [name for name in frame.columns if frame[name].is_unique]
        found.id = next((name for name in unique if _ID.fullmatch(name) and not is_unnamed(name)), None)
        found.group = next((name for name in frame.columns if _GROUPS.fullmatch(name) and name not in unique), None)
    predicted = _find_predictions(trial, metrics, found)
    if frame is not None:
        ids = predicted.get(found.id or "id") if predicted is not None else None
        if ids is not None and found.id and not ids.isin(frame[found.id].str.strip()).all():
            found.id = None  # the script numbers its rows by position
        found.unnamed_rows = found.in_code and predicted is not None and ids is None and len(predicted) != len(frame)
        found.label = _label(frame.drop(columns=[c for c in (found.id, found.column) if c]), predicted, trial.source)
    return found


def _find_data(trial: Trial, metrics: Metrics, found: Tables) -> pd.DataFrame | None:
    """Fill in where the data is, and return the evaluated rows."""
    paths = {name: path for name, path in trial.inputs.items() if _may_be_data(name)}
    paths |= {name: Path(name).expanduser().absolute() for name in trial.outside}
    names = sorted(paths, key=lambda name: (not trial.names(name), name.count("/")))
    named = [name for name in names if trial.names(name)]
    splits = _splits(names, found) if any(map(_split_of, named)) or not named else {}
    # The test split stays the question even if n fits another: that is a mistake for the checks to name.
    for split in sorted(splits.keys() - {"train"}, key=lambda split: (split != metrics.split, split)):
        if read := _read(splits[split], paths, found):
            table, frame = read
            found.split = split
            found.splits = {name: other.model_copy(update={"columns": table.columns}) for name, other in splits.items()}
            return frame
    if found.unreadable:
        return None
    whole = [name for name in named or names if TABLE.search(name)]
    for name in whole if named or len(whole) == 1 else ():
        if read := _read(Table(file=name), paths, found):
            found.file, frame = read
            return _evaluated(frame, found)
    return None


def _may_be_data(name: str) -> bool:
    is_output = re.search(r"(?i)pred|result|submission|metric", Path(name).name)
    is_table = TABLE.search(name) or (name.endswith(".txt") and _split_of(name))
    return bool(is_table) and not is_output and not name.startswith("..")


def _splits(names: list[str], found: Tables) -> dict[str, Table]:
    """The files of one dataset differ only in the split's name, and in whether they hold inputs or labels."""
    kinds: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        if split := _split_of(name):
            kinds.setdefault(tuple(word for word in words(name) if word not in SPLITS), {}).setdefault(split, name)
    labels = next((files for shape, files in kinds.items() if _LABEL_FILES.intersection(shape[-3:])), {})
    inputs = next((files for files in kinds.values() if files is not labels), labels)
    apart = inputs is not labels
    tables = {split: Table(file=name) for split, name in inputs.items()}
    if apart and labels and all(name.endswith(".txt") for name in inputs.values()):
        tables |= {s: Table(parts={"input": inputs[s], "label": labels[s]}) for s in inputs.keys() & labels.keys()}
    elif labels:  # a matrix of features need not be a table, and the labels are enough to recompute and probe
        tables = {split: Table(file=name) for split, name in labels.items()}
        found.beside = list(inputs.values()) if apart else []
    return {split: tables[split] for split in ("train", "val", "test", "eval") if split in tables}


def _split_of(name: str) -> str | None:
    named = [SPLITS[word] for word in words(name) if word in SPLITS and word != "predict"]
    return named[-1] if named and "tests" not in Path(name).parts else None


def _read(table: Table, paths: dict[str, Path], found: Tables) -> tuple[Table, pd.DataFrame] | None:
    """With made-up column names if the file has no header."""
    try:
        if table.file and (width := _headless(paths[table.file])):
            table = Table(file=table.file, columns=[f"column{number + 1}" for number in range(width)])
        frame = read_table(table, paths.__getitem__)
    except ReadError as error:
        found.unreadable |= dict.fromkeys(table.paths, error)
        return None
    return (table, frame) if len(frame) else None


def _headless(path: Path) -> int:
    """The number of columns, if the first line is a row: it holds a measurement, or a value that comes again."""
    if path.suffix.lower() not in (".csv", ".tsv", ".data"):
        return 0
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = file.read(1 << 18).splitlines()[:200] or [""]
    delimiter = "\t" if "\t" in lines[0] else max(",;", key=lines[0].count)
    with suppress(csv.Error):
        first, *rows = csv.reader(lines, delimiter=delimiter)
        again = (sum(row[at : at + 1] == [cell] for row in rows) > 1 for at, cell in enumerate(first) if cell)
        return len(first) if any(map(_NUMBER.fullmatch, first)) or any(again) else 0
    return 0


def _evaluated(frame: pd.DataFrame, found: Tables) -> pd.DataFrame:
    for column in frame.columns:
        values = frame[column].str.strip()
        kinds = {split_name(value): value for value in values.unique()[:10]}
        if "train" in kinds and set(kinds) <= set(SPLITS.values()) and len(kinds) > 1:
            found.column = column
            found.split = kinds.get(found.split) or next(value for kind, value in kinds.items() if kind != "train")
            rows: pd.DataFrame = frame[values == found.split]
            return rows
    return frame


def _find_predictions(trial: Trial, metrics: Metrics, found: Tables) -> pd.DataFrame | None:
    names = [name for name in trial.written if TABLE.search(name) or re.search(r"(?i)pred.*\.(?:txt|json)$", name)]
    names.sort(key=lambda name: ("pred" not in name.lower(), _split_of(name) not in (None, split_name(found.split))))
    for name in names[:10]:
        with suppress(ReadError):
            frame = read_predictions(Table(file=name), trial.written.__getitem__, found.id or "id", None)
            fits = len(frame) in (metrics.n, found.rows)
            if name != metrics.results and (re.search(r"(?i)pred|submission", name) or (fits and not _split_of(name))):
                found.predictions = name
                return frame
    return None


def _label(frame: pd.DataFrame, predicted: pd.DataFrame | None, source: str) -> str | None:
    """The column that holds what was predicted, or that the script uses as its target, or is called a label."""
    guesses = set(normal_labels(predicted["prediction"])) if predicted is not None and "prediction" in predicted else ()

    def likeness(name: str) -> tuple[bool, bool, bool, bool, bool, int]:
        values = set(normal_labels(frame[name].drop_duplicates()))
        quoted = rf"(?:[\"']{re.escape(name)}[\"']|\.{re.escape(name)}\b)"
        return (
            bool(guesses) and values.issuperset(guesses) and len(values) <= 2 * len(guesses) + 2,
            bool(re.search(rf"(?im)^\s*(?:y\w*|\w*labels?|\w*target\w*) *= *.{{0,60}}?{quoted}", source)),
            any(word in _LABELS for word in words(name)),
            bool(re.search(rf"(?:drop|pop)\(.{{0,20}}?{quoted}", source)),
            len(frame.columns) == 2 and len(values) < len(frame) / 4,
            list(frame.columns).index(name),
        )

    columns = [name for name in frame.columns if not is_unnamed(name)]
    return max(columns[:100] + columns[100:][-100:], key=likeness, default=None)
