"""Turn a recorded score into predictions for rows of the declared data, where its rows can be traced there."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.data.tables import normal_labels
from harness.declaration.metric_names import family_of
from harness.recorder.graph import RowSet, Score, Trace, Vector, positions_in
from harness.recorder.journals import Ints
from harness.recorder.locating import ENOUGH, MOST_LOST, Cells, DataFile, Placement, changes, mapping_support
from harness.recorder.sources.digests import bits, is_function_of, of_objects

LabelMapping = dict[Any, str]  # the file's label for each of the script's codes; empty if the script uses the file's
# The script's labels, the file's, and whether their agreement would confirm the rows' positions.
_Pairs = tuple[NDArray[Any], "pd.Series[str]", bool]

_MOST_MATRICES = 4  # of the script's, in which the scored rows are looked for
_files: WeakKeyDictionary[Dataset, list[DataFile]] = WeakKeyDictionary()


class Untraced(Exception):
    """Why a score gives no predictions. The message quotes no cell."""


@dataclass(frozen=True, eq=False)
class ScoredRows:
    predictions: pd.DataFrame  # all text, in the shape of a predictions file
    fitted: tuple[int, ...] | None  # for a split made in code, the positions of the training rows
    uncertain: list[str]  # the ids that could as well be those of identical rows, perhaps of training rows
    mapping: LabelMapping


def scored_rows(trace: Trace, score: Score, dataset: Dataset, redrawn: bool) -> ScoredRows:
    """Raises Untraced. In a `redrawn` run, the scored rows had other labels than `dataset` gives them."""
    _require_predictions(score)
    search = _RowSearch(trace, score, _files_of(dataset), dataset.spec.label or "", redrawn)
    found, mapping = search.scored(f"{dataset.table(dataset.split)}")
    id_column, ids = dataset.spec.id or "id", found.file.names[found.positions]
    if dataset.spec.id:
        ids = found.file.frame[id_column].iloc[found.positions].str.strip().to_numpy()
    frame = _as_predictions(score, mapping, id_column, ids)
    held_out = dataset.spec.in_code and score.fold is None and not redrawn
    fitted = search.fitted(found) if held_out else None
    positions = None if fitted is None else tuple(np.unique(fitted.positions[fitted.positions >= 0]).tolist())
    return ScoredRows(frame, positions, frame[id_column][found.twins >= 0].tolist(), mapping)


def scored_again(true: ScoredRows, score: Score, labels: NDArray[Any]) -> ScoredRows:
    """The same rows in a rerun that gave them these labels, if those are what it scored. Raises Untraced."""
    _require_predictions(score)
    assert score.truth
    truth = score.truth.values
    said = np.array([true.mapping.get(code, "") for code in truth.tolist()], object) if true.mapping else truth
    if len(said) != len(labels) or (_cells(said) != _cells(normal_labels(pd.Series(labels)).to_numpy(object))).any():
        raise Untraced("other rows were scored")
    id_column = str(true.predictions.columns[0])
    return replace(true, predictions=_as_predictions(score, true.mapping, id_column, true.predictions[id_column]))


def _as_predictions(score: Score, mapping: LabelMapping, id_column: str, ids: Any) -> pd.DataFrame:
    columns = {id_column: ids, **_predicted_columns(score, mapping)}
    return pd.DataFrame(columns | ({} if score.fold is None else {"fold": score.fold})).astype(str)


def scored_label(trace: Trace, score: Score, file: DataFile) -> str | None:
    """The column of a file that a score's truth was, one to one.

    It is empty if the file has the scored rows but no such column, and None if it lacks those rows.
    """
    if score.truth is None and score.fit and score.crossed:
        return _label_of(trace, score.fit.rows, score.fit.values, file)
    return _label_of(trace, score.rows, score.truth, file)


def fitted_in(trace: Trace, score: Score, file: DataFile) -> bool:
    """Does a file hold the rows that a score's model was fitted on, or their labels?"""
    fit = score.fit
    return fit is not None and _label_of(trace, fit.rows, fit.values, file, MOST_LOST) is not None


def data_file(dataset: Dataset) -> DataFile:
    """The table that holds the evaluated rows."""
    return _files_of(dataset)[0]


def rows_in(trace: Trace, rows: RowSet | None, file: DataFile) -> Ints | None:
    """Where in a file these rows surely lie. None if they are not all found."""
    return next((found.positions for found in _places(trace, _real(rows), [file]) if found.confirmed), None)


def _label_of(
    trace: Trace, rows: RowSet | None, truth: Vector | None, file: DataFile, most_lost: float = 0
) -> str | None:
    label = None
    for found in _places(trace, _real(rows), [file], most_lost):
        if truth and found.is_by_class_alone(len(np.unique(truth.values))):
            continue
        label = "" if found.confirmed else label
        if rows is None or truth is None or truth.values.shape != rows.ids.shape:
            continue
        ours, fitting = _cells(truth.values[~rows.synthetic][found.positions >= 0]), []
        for name in file.frame.columns:
            theirs = file.cells(name)[found.positions[found.positions >= 0]]
            same = bool((ours == theirs).all())
            support = changes(ours) if same else min(mapping_support(ours, theirs), mapping_support(theirs, ours))
            support = max(support, _rising_support(ours, theirs))
            if support >= (1 if found.confirmed else ENOUGH):
                fitting.append((same, name))
        if fitting:
            return str(max(reversed(fitting), key=lambda entry: entry[0])[1])
    return label


def _rising_support(ours: Cells, theirs: Cells) -> int:
    """If one column is a rising function of the other, as a logarithm is: on how many values that was tested."""
    numbers = ours.view(np.float32)[np.argsort(theirs.view(np.float32), kind="stable")]
    distinct = len(np.unique(ours))
    rises = 10 * distinct >= 9 * len(np.unique(theirs)) and (numbers[1:] >= numbers[:-1]).all()
    return distinct if rises and distinct >= ENOUGH else -1


def _real(rows: RowSet | None) -> RowSet | None:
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
    if score.truth is None or score.values is None:
        raise Untraced("its predictions were not recorded")
    if not score.plain or score.truth.values.ndim > 1:
        raise Untraced("it was computed with weights, several targets or other options, which predictions do not show")
    if score.rows is None:
        raise Untraced("the scored rows come from no recorded split or `predict`")
    if score.rows.synthetic.any():
        raise Untraced("some scored rows are synthetic")


def _files_of(dataset: Dataset) -> list[DataFile]:
    """The evaluated table, the others, and all of them end to end. A row of another is named as `val:3`."""
    if dataset not in _files:
        label, tables = dataset.spec.label, dataset.splits.items() if len(dataset.spec.splits) > 1 else ()
        files = {name: DataFile(rows, label, dataset.table(name).file) for name, rows in tables if label in rows}
        others = {name: file for name, file in files.items() if name != dataset.split}
        for name, file in others.items():
            file.names = np.array([f"{name}:{at}" for at in file.names], object)
        _files[dataset] = [DataFile(dataset.whole, label, dataset.table(dataset.split).file), *others.values()]
        if files:
            pool = DataFile(pd.concat([file.frame for file in files.values()], join="inner", ignore_index=True), label)
            pool.names = np.concatenate([file.names for file in files.values()])
            _files[dataset].append(pool)
    return _files[dataset]


def _places(trace: Trace, rows: RowSet | None, files: list[DataFile], most_lost: float = 0) -> Iterator[Placement]:
    """Each place where these rows may lie: where they were read, or where the largest matrices that hold them lie."""
    if rows is None:
        return
    tables = rows.tables.tolist()
    read = {(posixpath.normpath(node.name), node.count) for node in trace.reads if [node.table] == tables}
    for file in files:
        if file.path and (posixpath.normpath(file.path), len(file.frame)) in read:
            yield file.in_order.take(rows.positions)
    largest_first = sorted(trace.matrices, key=lambda entry: (-len(entry[1]), -entry[0].width))
    found = ((matrix, positions_in(ids, rows.ids)) for matrix, ids in largest_first)
    holding = list(islice(((matrix, at) for matrix, at in found if (at < 0).mean() <= most_lost), _MOST_MATRICES))
    for confirmed, (matrix, at), file in product((True, False), holding, files):
        placed = (whole.take(at) for whole in file.placements(matrix) if whole.confirmed == confirmed)
        yield from (each for each in placed if (each.positions < 0).mean() <= most_lost)


class _RowSearch:
    def __init__(self, trace: Trace, score: Score, files: list[DataFile], label: str, redrawn: bool) -> None:
        assert score.truth
        self.trace, self.score, self.files, self.label, self.redrawn = trace, score, files, label, redrawn
        self.truth = score.truth.values

    def scored(self, file_name: str) -> tuple[Placement, LabelMapping]:
        """Where the scored rows lie, and what the file calls the script's classes."""
        reason = f"the scored rows were not found in {file_name}: the script has changed every column and their order"
        for found in _places(self.trace, self.score.rows, self.files):
            if not self.label:
                if found.confirmed:
                    return found, {}
                continue
            if self._twins_differ(found):
                reason = f"some scored rows cannot be told from rows of {file_name} with another label"
                continue
            for codes, labels, confirming in self._label_pairs(found):
                mapping = label_mapping(codes, labels) if found.confirmed or confirming else None
                if mapping is not None and (not mapping or set(np.unique(self.truth).tolist()) <= mapping.keys()):
                    return found, mapping
            if found.confirmed and self.redrawn:
                reason = "other rows were fitted and scored, as by a split that reads the labels"
            elif found.confirmed:
                reason = f"what was scored is not `{self.label}` of {file_name}, nor a one-to-one recoding of it"
        raise Untraced(reason)

    def fitted(self, scored: Placement) -> Placement | None:
        """Where the model's training rows lie. Readers may differ on a few of them."""
        places = _places(self.trace, _real(self.score.fit.rows if self.score.fit else None), self.files, MOST_LOST)
        return next((each for each in places if each.whole is scored.whole or each.confirmed), None)

    def _label_pairs(self, found: Placement) -> Iterator[_Pairs]:
        """The training rows come first: if the scored rows' truth is not as theirs, `recompute` must see that."""
        score, labels = self.score, found.labels(self.label)
        fitted = None if score.crossed or score.members else self._of_fitted_rows(found)
        if not self.redrawn:
            own = self.truth, labels, changes(self.truth) >= ENOUGH
            yield from filter(None, [fitted, own] if score.unchanged else [own, fitted])
            return
        yield from filter(None, [fitted])
        if score.fold is not None:  # the probe redraws one fold, and the others still show how the classes are spelled
            for kept in (score.fold != fold for fold in np.unique(score.fold)):
                yield self.truth[kept], labels[kept], changes(self.truth[kept]) >= ENOUGH
        elif not (fitted and score.unchanged) and np.isin(_cells(self.truth), found.file.cells(self.label)).all():
            yield labels.to_numpy(), labels, False  # classes that are spelled as in the file are those

    def _of_fitted_rows(self, scored: Placement) -> _Pairs | None:
        fit = self.score.fit
        if fit is None or fit.rows is None or fit.values is None or fit.values.values.shape != fit.rows.ids.shape:
            return None
        found = self.fitted(scored)
        if found is None:
            return None
        sure = (found.twins < 0) & (found.positions >= 0)
        codes = fit.values.values[~fit.rows.synthetic][sure]
        # A file of labels alone can show its order only by them, which it has done in the reported run.
        alike = found.whole is scored.whole or (self.redrawn and not scored.file.inputs)
        return codes, found.labels(self.label)[sure], alike and changes(codes) >= ENOUGH

    def _twins_differ(self, found: Placement) -> bool:
        if found.file_twins is None or not (found.twins >= 0).any():
            return False
        open_rows = np.isin(found.file_twins, found.twins)
        return not is_function_of(found.file.cells(self.label)[open_rows], found.file_twins[open_rows])


def label_mapping(codes: NDArray[Any], labels: pd.Series[str]) -> LabelMapping | None:
    """None if the codes and the labels are not one to one."""
    if not len(codes):
        return None
    ours, theirs = _cells(codes), _cells(labels.to_numpy())
    if (ours == theirs).all():
        return {}
    if not (is_function_of(ours, theirs) and is_function_of(theirs, ours)):
        return None
    distinct, first = np.unique(codes, return_index=True)
    return dict(zip(distinct.tolist(), labels.iloc[first], strict=True)) if 2 * len(distinct) <= len(codes) else None


def _predicted_columns(score: Score, mapping: LabelMapping) -> dict[str, Any]:
    """`prediction`, or a `score_CLASS` for each class, in the words of the declared data."""
    assert score.truth and score.values
    values, family = score.values.values, family_of(score.name)
    reads = family.reads if family else ""

    def mapped(codes: NDArray[Any]) -> list[str]:
        distinct = np.unique(codes).tolist()
        if mapping and not set(distinct) <= mapping.keys():
            raise Untraced("the predictions are not in the classes of the label")
        own = {code: str(code).removesuffix(".0") if isinstance(code, float) else str(code) for code in distinct}
        return [(mapping or own)[code] for code in codes.tolist()]

    if reads == "scores" or values.ndim > 1:
        labels = score.fit.values if score.fit and score.unchanged and values.ndim > 1 else None
        classes = np.unique((labels or score.truth).values)
        names = [f"score_{name}" for name in mapped(classes)]
        if values.ndim > 1 and values.shape[1] == len(names):
            likeliest = {"prediction": mapped(classes[values.argmax(axis=1)])} if reads == "classes" else {}
            return likeliest or dict(zip(names, values.T, strict=True))
        if values.ndim > 1 or len(names) != 2:
            raise Untraced("its scores are not one for each class of the scored rows")
        first = score.positive is not None and _cells(classes)[0] == of_objects([score.positive])[0]
        return {names[0 if first else 1]: values}
    if reads == "numbers" and mapping:
        raise Untraced("the label was recoded, so its errors are not in the file's units")
    return {"prediction": values if reads == "numbers" else mapped(values)}


def _cells(values: NDArray[Any]) -> Cells:
    found: Cells = of_objects(values.tolist()) if values.dtype == object else bits(values)
    return found
