"""Turn a recorded score into predictions for rows of the declared data, where its rows can be traced there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.data.tables import normal_labels
from harness.observers.recorder.facts import Ints, Mask, Rows, Score, Vector, positions_in
from harness.observers.recorder.locating import ENOUGH, MOST_LOST, File, Placement, agreement
from harness.observers.recorder.spelling import Spelling, Untraced, label_cells, predicted_columns, spelling_of

# The script's labels, the file's, and whether their agreement would confirm the rows' positions.
_Pairs = tuple[NDArray[Any], "pd.Series[str]", bool]

_MOST_TABLES = 4  # of the script's, in which the scored rows are looked for
_files: WeakKeyDictionary[Dataset, list[tuple[File, NDArray[np.object_] | None]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Traced:
    predictions: pd.DataFrame  # all text, in the shape of a predictions file
    fitted: tuple[int, ...] | None  # for a split made in code, the positions of the training rows


@dataclass(frozen=True)
class _Found:
    """Some of a script's rows, in a file."""

    file: File
    positions: Ints
    placement: Placement
    twins: Ints  # -1 for a row that can be no other

    def labels(self, column: str) -> pd.Series[str]:
        return normal_labels(self.file.frame[column].iloc[self.positions])


def predictions_of(score: Score, dataset: Dataset, redrawn: bool) -> Traced:
    """Raises Untraced. In a `redrawn` run, the scored rows had other labels than `dataset` gives them."""
    _require_predictions(score)
    label, id_column = dataset.spec.label, dataset.spec.id or "id"
    files = _files_of(dataset)
    tracer = _Tracer(score, [file for file, _ in files], label or "", redrawn)
    found, spelling = tracer.trace(f"{dataset.table(dataset.split)}")
    names = next(names for file, names in files if file is found.file)
    rows = found.file.frame.iloc[found.positions]
    ids = (
        rows[id_column].str.strip().to_numpy()
        if dataset.spec.id
        else found.positions
        if names is None
        else names[found.positions]
    )
    columns = {id_column: ids, **predicted_columns(score, spelling)}
    columns |= {} if score.fold is None else {"fold": score.fold}
    frame = pd.DataFrame(columns).astype(str)
    frame.attrs["uncertain"] = frame[id_column][found.twins >= 0].tolist()
    held_out = dataset.spec.in_code and score.fold is None and not redrawn
    fitted = tracer.fitted_rows(found) if held_out else None
    positions = None if fitted is None else tuple(np.unique(fitted.positions[fitted.positions >= 0]).tolist())
    return Traced(frame, positions)


def scored_label(score: Score, frame: pd.DataFrame) -> str | None:
    """The column of a table that a score's truth was, one to one.

    It is empty if the table has the scored rows but no such column, and None if it lacks those rows.
    """
    if score.truth is None and score.crossed and score.fit:
        return _label_of(score, score.fit.rows, score.fit.labels, File(frame))
    return _label_of(score, score.rows, score.truth, File(frame))


def fitted_in(score: Score, frame: pd.DataFrame) -> bool:
    """Does a table hold the rows that a score's model was fitted on, or their labels?"""
    fit = score.fit
    return fit is not None and _label_of(score, fit.rows, fit.labels, File(frame), MOST_LOST) is not None


def _label_of(score: Score, rows: Rows | None, truth: Vector | None, file: File, most_lost: float = 0) -> str | None:
    label = None
    for found in _places(score, real, [file], most_lost) if rows and (real := _real(rows)) else ():
        label = "" if found.placement.confirmed else label
        if rows is None or truth is None or truth.values.shape != rows.ids.shape:
            continue
        ours, fitting = label_cells(truth.values[~rows.synthetic][found.positions >= 0]), []
        for name in file.frame.columns:
            theirs = file.cells(name)[found.positions[found.positions >= 0]]
            same, evidence = bool((ours == theirs).all()), min(agreement(ours, theirs), agreement(theirs, ours))
            if (_changes(ours) if same else evidence) >= (1 if found.placement.confirmed else ENOUGH):
                fitting.append((same, name))
        if fitting:
            return str(max(reversed(fitting), key=lambda entry: entry[0])[1])
    return label


def _real(rows: Rows | None) -> Rows | None:
    """The rows that no resampler made up."""
    return rows.take(np.flatnonzero(~rows.synthetic)) if rows and not rows.synthetic.all() else None


def _require_predictions(score: Score) -> None:
    if score.statistic:
        raise Untraced("a test or a regression makes no predictions")
    if score.fitted:
        raise Untraced("the model was fitted on scored rows, so there is no held-out split to check")
    if score.candidates or score.bootstrap:
        raise Untraced(f"{'a bootstrap' if score.bootstrap else 'the best score of a search'} leaves no predictions")
    if score.members and sum(member.n for member in score.members) > score.n:
        raise Untraced("it is a mean over splits that score some rows more than once")
    if score.truth is None or score.predicted is None:
        raise Untraced("its predictions were not recorded")
    if not score.plain or score.truth.values.ndim > 1:
        raise Untraced("it was computed with weights, several targets or other options, which predictions do not show")
    if score.rows is None:
        raise Untraced("the scored rows come from no recorded split or `predict`")
    if score.rows.synthetic.any():
        raise Untraced("some scored rows are synthetic")


def _files_of(dataset: Dataset) -> list[tuple[File, NDArray[np.object_] | None]]:
    """The evaluated table, the others, and all of them end to end. A row of another gets an id such as `val:3`."""
    if dataset not in _files:
        label = dataset.spec.label
        files: list[tuple[File, NDArray[np.object_] | None]] = [(File(dataset.whole, label), None)]
        if len(dataset.spec.splits) > 1:
            tables = {name: rows for name, rows in dataset.splits.items() if label in rows}
            names = {
                name: np.array(
                    [f"{name}:{at}" if name != dataset.split else str(at) for at in range(len(rows))], object
                )
                for name, rows in tables.items()
            }
            files += [(File(rows, label), names[name]) for name, rows in tables.items() if name != dataset.split]
            pool = pd.concat(tables.values(), join="inner", ignore_index=True)
            files.append((File(pool, label), np.concatenate(list(names.values()))))
        _files[dataset] = files
    return _files[dataset]


def _places(score: Score, rows: Rows, files: list[File], most_lost: float = 0) -> Iterator[_Found]:
    """Each place where these rows may lie, by way of the script's largest tables that hold them."""
    tables = sorted(score.tables, key=lambda entry: (-len(entry[1]), -entry[0].event["width"]))
    found = ((table, positions_in(ids, rows.ids)) for table, ids in tables)
    holding = list(islice(((table, at) for table, at in found if (at < 0).mean() <= most_lost), _MOST_TABLES))
    for confirmed, (table, at), file in product((True, False), holding, files):
        for placement in file.placements(table):
            positions = np.where(at < 0, -1, placement.positions[at])
            if placement.confirmed == confirmed and (positions < 0).mean() <= most_lost:
                twins = np.full(len(at), -1) if placement.twins is None else placement.twins[at]
                yield _Found(file, positions, placement, twins)


class _Tracer:
    def __init__(self, score: Score, files: list[File], label: str, redrawn: bool) -> None:
        assert score.truth and score.rows
        self.score, self.files, self.label, self.redrawn = score, files, label, redrawn
        self.truth, self.rows = score.truth.values, score.rows

    def trace(self, file_name: str) -> tuple[_Found, Spelling]:
        """Where the scored rows lie, and how the file spells the script's classes."""
        reason = f"the scored rows were not found in {file_name}: the script has changed every column and their order"
        for found in _places(self.score, self.rows, self.files):
            if not self.label:
                if found.placement.confirmed:
                    return found, {}
                continue
            if self._twins_differ(found):
                reason = f"some scored rows cannot be told from rows of {file_name} with another label"
                continue
            for codes, labels, confirming in self._evidence(found):
                spelling = spelling_of(codes, labels) if found.placement.confirmed or confirming else None
                if spelling is not None and (not spelling or set(np.unique(self.truth).tolist()) <= spelling.keys()):
                    return found, spelling
            if found.placement.confirmed:
                reason = f"what was scored is not `{self.label}` of {file_name}, nor a one-to-one recoding of it"
        raise Untraced(reason)

    def _evidence(self, found: _Found) -> Iterator[_Pairs]:
        """The training rows come first: if the scored rows' truth is not as theirs, `recompute` must see that."""
        score, labels = self.score, found.labels(self.label)
        own = self._own(labels)
        fitted = None if score.crossed or score.members else self._fitted(found)
        options = [fitted, own] if score.unchanged or self.redrawn else [own, fitted]
        # With redrawn labels and no training rows to go by, classes that are spelled as in the file are those.
        unguided = self.redrawn and score.fold is None and not (fitted and score.unchanged)
        verbatim = unguided and np.isin(label_cells(self.truth), found.file.cells(self.label)).all()
        if verbatim and not _is_recoded(fitted, self.truth):
            options.insert(0, (labels.to_numpy(), labels, False))
        yield from filter(None, options)

    def _own(self, labels: pd.Series[str]) -> _Pairs | None:
        kept: Mask = np.ones(len(labels), bool)
        if self.redrawn:
            if (fold := self.score.fold) is None:
                return None
            # The probe redraws one fold, and the others still show how the classes are spelled.
            frame = pd.DataFrame({"code": self.truth, "label": labels.to_numpy()})
            sizes = frame.groupby(["code", "label"])["code"].transform("size")
            odd = (sizes < sizes.groupby(frame["code"]).transform("max")).to_numpy()
            odd = (
                odd
                if 4 * frame["code"].nunique() <= len(frame)
                else label_cells(self.truth) != label_cells(labels.to_numpy())
            )
            kept = fold != np.bincount(fold, odd).argmax()
        return self.truth[kept], labels[kept], _changes(self.truth[kept]) >= ENOUGH

    def _fitted(self, scored: _Found) -> _Pairs | None:
        fit = self.score.fit
        if fit is None or fit.rows is None or fit.labels is None or fit.labels.values.shape != fit.rows.ids.shape:
            return None
        if (found := self.fitted_rows(scored)) is None:
            return None
        sure = (found.twins < 0) & (found.positions >= 0)
        codes = fit.labels.values[~fit.rows.synthetic][sure]
        # A file of labels alone can show its order only by them, which it has done in the reported run.
        alike = found.placement is scored.placement or (self.redrawn and not scored.file.inputs)
        return codes, found.labels(self.label)[sure], alike and _changes(codes) >= ENOUGH

    def fitted_rows(self, scored: _Found) -> _Found | None:
        """Where the model's training rows lie. Readers may differ on a few of them."""
        rows = _real(self.score.fit.rows if self.score.fit else None)
        places = _places(self.score, rows, self.files, MOST_LOST) if rows else ()
        return next(
            (found for found in places if found.placement is scored.placement or found.placement.confirmed), None
        )

    def _twins_differ(self, found: _Found) -> bool:
        if not (found.twins >= 0).any():
            return False
        groups = found.placement.file_twins
        assert groups is not None
        open_rows = np.isin(groups, found.twins)
        labels = found.file.cells(self.label)[open_rows]
        return agreement(labels, groups[open_rows]) < 0


def _is_recoded(fitted: _Pairs | None, truth: NDArray[Any]) -> bool:
    spelling = fitted and spelling_of(fitted[0], fitted[1])
    return bool(spelling) and set(np.unique(truth).tolist()) == set(spelling or ())


def _changes(codes: NDArray[Any]) -> int:
    return int((codes[1:] != codes[:-1]).sum())
