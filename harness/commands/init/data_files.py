"""Which of the files that the first run read are its data, and what their columns mean."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import pandas as pd

from harness.claims.labels import split_name
from harness.commands.init.first_run import TABLE, FirstRun
from harness.commands.init.metrics import Metrics
from harness.data.dataset import Dataset
from harness.data.predictions import read_predictions
from harness.data.tables import is_unnamed, normal_labels
from harness.data.tables.reading import guess_table, read_table
from harness.data.times import follows, time_columns
from harness.declaration.data import Data, Table
from harness.declaration.metric_names import SPLITS, words
from harness.errors import ReadError
from harness.recorder.graph import Score
from harness.recorder.locating import DataFile
from harness.recorder.scored_rows import fitted_in, rows_in, scored_label
from harness.results.asked import asked_about
from harness.workspace.layout import is_code

_LABELS = ("label", "target", "class", "y", "gold", "answer", "category", "outcome", "intent", "diagnosis", "species")
_LABEL_FILES = frozenset({"y", "label", "labels", "target", "targets", "gold"})
_GROUP = re.compile(r"(?i)(?:patient|subject|speaker|user|customer|participant|author|group|site)(?:[_ ]?id)?")
_ID = re.compile(r"(?i:id|uid|uuid|idx|index|.*[_ ]id)|.*[a-z]I[dD]")
_MOST_TABLES = 20


@dataclass(frozen=True)
class DataFiles:
    splits: dict[str, Table] = field(default_factory=dict)
    file: Table | None = None
    column: str | None = None
    split: str = "test"
    rows: int = 0  # of the evaluated split, or of the whole file if the script makes the split
    id: str | None = None
    label: str | None = None
    group: str | None = None
    time: str | None = None
    traced: bool = False  # the recording showed the table and any label, so they are no guess
    predictions: str | None = None
    asked: int = 0  # the rows that a model was asked about, if the requests show that
    unusable: list[ReadError] = field(default_factory=list)  # why a table is not declared

    @property
    def paths(self) -> list[str]:
        return [path for table in (self.file, *self.splits.values()) if table for path in table.paths]

    @property
    def in_code(self) -> bool:
        return bool(self.file) and not self.column


def find_data(run: FirstRun, metrics: Metrics) -> DataFiles:
    if metrics.only_statistics and not run.record.tape:
        return DataFiles(split=metrics.split)
    tables = _Tables(run)
    # The scores of a model behind an API rest on no recorded prediction, so they lead to no table.
    traced = metrics.recorded and not (run.record.tape and not run.trace.fits)
    found, frame = (_traced if traced else _by_name)(run, metrics, tables)
    if run.record.tape:
        found, frame = _asked_about(run, tables, found, frame)
    found = replace(found, unusable=tables.errors)
    if frame is not None:
        unique = [name for name in frame.columns if frame[name].is_unique and name not in (found.label, found.time)]
        found = replace(
            found,
            rows=len(frame),
            id=next((name for name in unique if _ID.fullmatch(name) and not is_unnamed(name)), None),
            group=next((name for name in frame.columns if _GROUP.fullmatch(name) and name not in unique), None),
        )
    return found if traced else _with_predictions(run, metrics, found, frame)


class _Tables:
    """Reads each file once, and keeps why one could not be read."""

    def __init__(self, run: FirstRun) -> None:
        self._paths = run.inputs
        self._counts = {os.path.normpath(node.name): node.count for node in run.trace.reads}
        self._read: dict[str, tuple[Table, pd.DataFrame] | None] = {}
        self.errors: list[ReadError] = []

    def read(self, table: Table) -> tuple[Table, pd.DataFrame] | None:
        name = str(table)
        if name not in self._read:
            self._read[name] = None
            try:
                if table.file:
                    table, frame = self._as_the_script_read(table.file)
                else:
                    frame = read_table(table, self._paths.__getitem__)
                self._read[name] = (table, frame) if len(frame) else None
            except ReadError as error:
                self.errors += [error] if TABLE.search(name) or _split_of(name) else []
        return self._read[name]

    def _as_the_script_read(self, name: str) -> tuple[Table, pd.DataFrame]:
        """How many rows the script got from a file settles whether its first line is a header."""
        path, count = self._paths[name], self._counts.get(os.path.normpath(name))
        table, frame = guess_table(name, path)
        if count is None or abs(count - len(frame)) != 1:
            return table, frame
        lines = sum(1 for line in path.read_bytes().splitlines() if line.strip())
        if count == lines and not table.columns:
            other = Table(file=name, columns=[f"column{number + 1}" for number in range(frame.shape[1])])
        else:
            other = Table(file=name) if count == lines - 1 else table
        with suppress(ReadError):  # a line of numbers cannot be declared as a header
            return other, read_table(other, lambda _: path)
        return table, frame


Found = tuple[DataFiles, "pd.DataFrame | None"]  # with the evaluated rows


def _traced(run: FirstRun, metrics: Metrics, tables: _Tables) -> Found:
    """The table that holds the rows of the last reported score, and the one that its model was fitted on."""
    names = sorted((name for name in run.read if not is_code(name)), key=lambda name: not TABLE.search(name))
    read = list(filter(None, (tables.read(Table(file=name)) for name in names[:_MOST_TABLES])))
    files = {str(table): DataFile(frame, path=table.file) for table, frame in read}
    scores = [score for score in metrics.scores if not score.statistic]
    scores.sort(key=lambda score: (score.training, bool(score.candidates), -score.at))
    unlabelled = []
    for score, (table, frame) in product(scores, read):
        label = scored_label(run.trace, score, files[str(table)])
        if label:
            break
        unlabelled += [(score, table, frame)] if label is not None else []
    else:
        if not unlabelled:
            return DataFiles(split=metrics.split), None
        (score, table, frame), label = unlabelled[0], None
    found = DataFiles(label=label, split=metrics.split, traced=True)
    alike = [(other, rows) for other, rows in read if other is not table and (label or frame.columns[0]) in rows]
    others = [other for other, rows in alike if fitted_in(run.trace, score, files[str(other)])]
    if others and not fitted_in(run.trace, score, files[str(table)]):
        split = "val" if _split_of(str(table)) == "val" else "test"
        time = _time_between(files[str(others[0])].frame, frame, label)
        return replace(found, splits={"train": others[0], split: table}, split=split, time=time), frame
    found = replace(found, time=_time_within(run, scores, files[str(table)], label))
    in_column, rows = _with_split_column(replace(found, file=table), frame)
    return (in_column, rows) if len(rows) == score.n else (replace(found, file=table), frame)


def _time_within(run: FirstRun, scores: list[Score], file: DataFile, label: str | None) -> str | None:
    """The column by which every held-out score's rows follow those that its model was fitted on."""
    columns = dict(time_columns(file.frame, but=label))
    held_out = (each for score in scores if not score.training for each in score.evaluations)
    for each in {each.fit: each for each in held_out}.values() if columns else ():
        scored, fitted = (rows_in(run.trace, node.rows if node else None, file) for node in (each, each.fit))
        if scored is None or fitted is None:
            return None
        columns = {name: steps for name, steps in columns.items() if follows(steps[scored], steps[fitted])}
    return next(iter(columns), None) if any(not score.training for score in scores) else None


def _time_between(train: pd.DataFrame, test: pd.DataFrame, label: str | None) -> str | None:
    """The column by which the rows of one file follow those of another."""
    columns = time_columns(pd.concat([train, test], join="inner", ignore_index=True), but=label)
    return next((name for name, steps in columns if follows(steps[len(train) :], steps[: len(train)])), None)


def _by_name(run: FirstRun, metrics: Metrics, tables: _Tables) -> Found:
    """Without a recorded score, the names of the files must say which is the data."""
    every = sorted(filter(_may_be_data, run.inputs), key=lambda name: name.count("/"))
    read = list(filter(_may_be_data, run.read))
    if not read and run.trace.started:
        return DataFiles(split=metrics.split), None
    splits = _splits(list(dict.fromkeys([*read, *every])), read) if any(map(_split_of, read)) or not read else {}
    # The test split stays the question even if n fits another: that is a mistake for the checks to name.
    for split in sorted(splits.keys() - {"train"}, key=lambda split: (split != metrics.split, split)):
        found = tables.read(splits[split])
        if found:
            table, frame = found
            alike = {name: other.model_copy(update={"columns": table.columns}) for name, other in splits.items()}
            return DataFiles(splits=alike, split=split), frame
    whole = [name for name in read or every if TABLE.search(name)]
    for name in whole if (read or len(whole) == 1) and not tables.errors else ():
        found = tables.read(Table(file=name))
        if found:
            return _with_split_column(DataFiles(file=found[0], split=metrics.split), found[1])
    return DataFiles(split=metrics.split), None


def _asked_about(run: FirstRun, tables: _Tables, found: DataFiles, frame: pd.DataFrame | None) -> Found:
    """Where names and scores have shown no splits, the table that a model was asked about is the evaluated one."""
    names = [name for name in run.read if TABLE.search(name) or name.endswith(".json")][:_MOST_TABLES]
    candidates = []
    for table, rows in filter(None, (tables.read(Table(file=name)) for name in names)):
        asked = asked_about(Dataset(Data(file=table), "test", run.inputs.__getitem__), run.record.tape)
        is_sure = asked.is_sure or len(asked.rows) == len(rows)
        candidates += [(asked.requests, len(asked.rows) if is_sure else 0, table, rows)] if asked.requests else []
    if not candidates:
        return found, frame
    # It is the table whose rows are the subject of most requests, since examples are the same in many.
    _, n, table, rows = max(candidates, key=lambda candidate: candidate[:2])
    if table not in (found.file, *found.splits.values()):
        found, frame = _with_split_column(DataFiles(file=table, split=found.split), rows)
    if found.in_code and n == len(rows):
        found = replace(found, file=None, splits={found.split: table})
    return replace(found, asked=n), frame


def _may_be_data(name: str) -> bool:
    is_table = TABLE.search(name) or (name.endswith(".txt") and _split_of(name))
    return bool(is_table) and not re.search(r"(?i)pred|result|submission|metric", Path(name).name)


def _splits(names: list[str], read: list[str]) -> dict[str, Table]:
    """The files of one data set differ only in the split's name, and in whether they hold inputs or labels."""
    kinds: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        split = _split_of(name)
        if split:
            kinds.setdefault(tuple(word for word in words(name) if word not in SPLITS), {}).setdefault(split, name)
    labels = next((files for shape, files in kinds.items() if _LABEL_FILES.intersection(shape[-3:])), {})
    inputs = next((files for files in kinds.values() if files is not labels), labels)
    tables = {split: Table(file=name) for split, name in inputs.items()}
    # Inputs and labels are the columns of one table only if the command read the two of a split side by side.
    joined = any(inputs[split] in read and labels[split] in read for split in inputs.keys() & labels.keys())
    if inputs is not labels and joined and all(name.endswith(".txt") for name in inputs.values()):
        tables |= {s: Table(parts={"input": inputs[s], "label": labels[s]}) for s in inputs.keys() & labels.keys()}
    elif labels:  # a matrix of features need not be a table, and the labels are enough to recompute and probe
        tables = {split: Table(file=name) for split, name in labels.items()}
    return {split: tables[split] for split in ("train", "val", "test", "eval") if split in tables}


def _split_of(name: str) -> str | None:
    named = [SPLITS[word] for word in words(name) if word in SPLITS and word != "predict"]
    return named[-1] if named and "tests" not in Path(name).parts else None


def _with_split_column(found: DataFiles, frame: pd.DataFrame) -> tuple[DataFiles, pd.DataFrame]:
    for column in frame.columns:
        values = frame[column].str.strip()
        kinds = {split_name(value): value for value in values.unique()[:10]}
        if "train" in kinds and set(kinds) <= set(SPLITS.values()) and len(kinds) > 1:
            split = kinds.get(found.split) or next(value for kind, value in kinds.items() if kind != "train")
            return replace(found, column=column, split=split), frame[values == split]
    return found, frame


def _with_predictions(run: FirstRun, metrics: Metrics, found: DataFiles, frame: pd.DataFrame | None) -> DataFiles:
    name, predicted = _predictions(run, metrics, found)
    if frame is None:
        return replace(found, predictions=name)
    ids = predicted.get(found.id or "id") if predicted is not None else None
    if ids is not None and found.id and not ids.isin(frame[found.id].str.strip()).all():
        found = replace(found, id=None)  # the script numbers its rows by position
    if found.in_code and predicted is not None and ids is None and len(predicted) != len(frame):
        why = ReadError(f"{name} does not say which rows it is about", help="give it an id column")
        found, name = replace(found, unusable=[*found.unusable, why]), None
    label = _label(frame.drop(columns=[column for column in (found.id, found.column) if column]), predicted)
    return replace(found, predictions=name, label=label)


def _predictions(run: FirstRun, metrics: Metrics, found: DataFiles) -> tuple[str | None, pd.DataFrame | None]:
    names = [name for name in run.written if TABLE.search(name) or re.search(r"(?i)pred.*\.(?:txt|json)$", name)]
    names.sort(key=lambda name: ("pred" not in name.lower(), _split_of(name) not in (None, split_name(found.split))))
    for name in names[:10]:
        with suppress(ReadError):
            frame = read_predictions(Table(file=name), {name: run.written[name]}, found.id or "id", None)
            fits = len(frame) in (found.rows, *(result.n for result in metrics.results))
            if name != metrics.results_file and (
                re.search(r"(?i)pred|submission", name) or (fits and not _split_of(name))
            ):
                return name, frame
    return None, None


def _label(frame: pd.DataFrame, predicted: pd.DataFrame | None) -> str | None:
    """The column that holds what was predicted, or is called a label; or else the last or first that holds classes."""
    guesses = set(normal_labels(predicted["prediction"])) if predicted is not None and "prediction" in predicted else ()
    columns = [name for name in frame.columns if not is_unnamed(name)]

    def likeness(name: str) -> tuple[bool, bool, bool, bool]:
        values = set(normal_labels(frame[name].drop_duplicates()))
        classes = len(values) < len(frame) / 4 or len(columns) == 1
        return (
            bool(guesses) and values.issuperset(guesses) and len(values) <= 2 * len(guesses) + 2,
            any(word in _LABELS for word in words(name)),
            classes and name == columns[-1],
            classes and name == columns[0],
        )

    best = max(reversed(columns[:100] + columns[100:][-100:]), key=likeness, default=None)
    return best if best is not None and any(likeness(best)) else None
