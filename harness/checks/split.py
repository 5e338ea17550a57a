"""The `split` check: each result rests on the rows that the person asked for."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

from harness.data.predictions import Coverage
from harness.data.tables import find_column, is_totals, normal_label, normal_labels
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import split_of
from harness.errors import CheckFailed, CheckWarning, Objection, ReadError, Skipped, Undecided
from harness.plugins.marks import check
from harness.records.key import Key, brackets
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.text import count, some

if TYPE_CHECKING:
    import pandas as pd

Counted = dict[Key, Result]  # results that have an n


def _applies(experiment: Experiment) -> bool:
    has_rows = experiment.data or experiment.predictions or experiment.samples or experiment.results
    return bool(has_rows) or any(options.n for options in experiment.metrics.values())


@check("split", blind=True, applies=_applies)
def split(attempt: Attempt) -> Generator[Objection, None, str]:
    """Each n is the size of the declared split, and the predictions cover its ids exactly once.

    A subgroup has its own size, and with `data.group` an n may count the groups.
    """
    source = attempt.results.source
    error = source.predictions_file if attempt.experiment.predictions and source.finished else None
    if isinstance(error, ReadError):
        yield CheckFailed(error.message, help=error.help)
        return ""
    undecided: list[Undecided] = []
    for part in attempt.parts:
        try:
            yield from _check_part(part)
        except Undecided as why:
            undecided.append(why)
    if undecided and len(undecided) == len(attempt.parts):
        raise undecided[0]
    yield from _unreported_subgroups(attempt)
    untraced = [found.untraced for found in attempt.results.values()]
    reasons = [why.reason for why in undecided] or list(filter(None, untraced if attempt.rows.dataset else ()))
    return f"not every result's rows were checked: {reasons[0]}" if reasons else ""


def _check_part(part: Attempt) -> Iterator[CheckFailed]:
    experiment = part.experiment
    counted = {key: found for key, found in part.results.items() if found.n}
    yield from _against_stated_counts(part, counted)
    held_out = {key: found for key, found in counted.items() if not is_training_score(part, key)}
    if counted and not held_out:
        raise Skipped(f"{some(counted)} is a score on the training rows")
    free = {key: found for key, found in held_out.items() if experiment.metrics[key.metric].n is None}
    if experiment.samples and not (experiment.data and not experiment.data.in_code):
        yield from _against_samples(part, free)
    elif experiment.data:
        yield from _against_data(part, free)
    elif experiment.predictions:
        yield from _against_predictions(part, free)
    elif len(free) == len(held_out) and not any(found.claim and found.claim.total for found in counted.values()):
        raise Skipped("declare `data` and `split`, or a metric's `n`")


def is_training_score(attempt: Attempt, key: Key) -> bool:
    """Return whether a result is a recorded score that calls itself one of the training rows, as `train_accuracy`."""
    is_recorded = key in attempt.results and attempt.results[key].node is not None
    # `trained_accuracy` names no split, and is checked like any other result.
    return is_recorded and split_of(key.metric) == "train" and attempt.experiment.evaluated != "train"


def _against_stated_counts(part: Attempt, counted: Counted) -> Iterator[CheckFailed]:
    """Hold each n to the metric's declared `n`, or else to the size that a suite gives for its task."""
    for key, found in counted.items():
        declared, claim = part.experiment.metrics[key.metric].n, found.claim
        if declared is None and claim and claim.total and found.n != claim.total:
            message = f"{key} was computed on {found.n} of the task's {claim.total} samples"
            yield CheckFailed(message, where=found.where, notes=filter(None, [claim.partial]), help="score them all")
        elif declared not in (None, found.n) and part.record.view != "stand-in":  # it counts the true rows
            message = f"{key} was computed on {found.n} rows, but its declared n is {declared}"
            yield CheckFailed(message, where=found.where, help="score every row that the metric is about, once")


def _against_samples(part: Attempt, counted: Counted) -> Iterator[CheckFailed]:
    scores = {key: part.results.samples.by_id(result) for key, result in counted.items()}
    sizes = {key: len(each) for key, each in scores.items() if each is not None}
    if counted and not sizes:
        raise Skipped(f"the samples do not give {some(counted)}, so their ids were not counted")
    for key, size in sizes.items():
        found = counted[key]
        if found.n != size:
            message = f"{key} has n={found.n}, but its samples have {count(size, 'id')}"
            yield CheckFailed(message, where=found.where, help="print the number of ids as n, and score them all")


def _against_predictions(part: Attempt, counted: Counted) -> Iterator[CheckFailed]:
    from harness.data.ids import repeats

    if _mixes_results(part):
        raise Skipped(f"the predictions do not say which of their rows {some(part.results)} rests on")
    ids, rows = part.rows.predicted_ids, len(part.rows.predictions)
    file = f"{part.experiment.predictions}{brackets(part.rows.by)}"
    twice = [] if ids is None else repeats(ids)
    if twice:
        yield CheckFailed(f"{file} repeats ids: {some(twice)}", help="predict each row once")
    for key, found in counted.items():
        if found.n != rows:
            message = f"{key} has n={found.n}, but {file} has {count(rows, 'row')}"
            yield CheckFailed(message, where=found.where, help="write a prediction for each row that is scored")


def _against_data(part: Attempt, counted: Counted) -> Iterator[CheckFailed]:
    data, declared = part.data, part.experiment.predictions
    file = f"{declared or 'the recorded scoring'}{brackets(part.rows.by)}"
    predicted = part.rows.has_predictions and not _mixes_results(part)
    lacks_ids = predicted and part.rows.predicted_ids is None
    if data.spec.in_code and lacks_ids and len(part.rows.predictions) != len(data.whole):
        position = "" if data.spec.id else ", its position in the file from 0"
        message = f"{file} has no `{part.rows.id_column}` column, so it does not say which rows the split has"
        yield CheckFailed(message, help=f"write each row's `{part.rows.id_column}`{position}")
        return
    rows = part.rows.splits[data.split]
    if len(rows) and is_totals(rows.iloc[-1].tolist()) and rows.index[-1] == len(data.whole) - 1:
        yield CheckFailed(
            f"the last row of {data.table(data.split)} holds totals, and is among the {data.split} rows",
            help="leave that row out" if data.spec.in_code else "give up, and say so",
            declare="remove that row from the file",
        )
        return
    problems = list(_coverage_problems(part)) if predicted else []
    if data.spec.in_code and problems:  # the split is what the predictions name, so its size means nothing yet
        if not declared:
            raise Skipped("some rows were scored more than once, as in a bootstrap or repeated cross-validation")
        message = f"{file} must name the {data.split} rows of {data.table(data.split)}, each once"
        yield CheckFailed(message, notes=problems, help="write one prediction for each evaluated row, with its id")
        return
    wrong = list(_wrong_counts(part, counted, rows, problems))
    yield from wrong
    if problems and not wrong:
        message = f"{file} does not cover {_whose(part)} exactly once"
        yield CheckFailed(message, notes=problems, help=f"predict each row of {_whose(part)} once, then submit again")


def _wrong_counts(part: Attempt, counted: Counted, rows: pd.DataFrame, problems: list[str]) -> Iterator[CheckFailed]:
    data, group = part.data, part.data.spec.group
    groups = len(_group_names(rows[group])) if group else None
    wrong: dict[tuple[int, bool], list[Key]] = {}
    for key, found in counted.items():
        by_group = bool(group) and part.experiment.metrics[key.metric].unit == "group"
        if found.n and found.n != groups and (by_group or found.n != len(rows)):
            wrong.setdefault((found.n, by_group), []).append(key)
    whose, table = _whose(part), data.table(data.split)
    for (n, by_group), keys in wrong.items():
        said = f"{some(keys)} {'was' if len(keys) == 1 else 'were'} computed on {count(n, 'row')}"
        fits = [name for name, other in part.rows.splits.items() if len(other) == n and name != data.split]
        notes = problems or [f"{n} is the size of the {name} split ({data.table(name)})" for name in fits]
        message, advice = f"{said}, but {whose} has {len(rows)}", f"evaluate every row of {whose} ({table}) once"
        if by_group:
            message = f"{said}, but its unit is the `{group}`, and {whose} has {groups} of them"
            advice = f"give each `{group}` one value, as its rows are not independent, and print their number as n"
        elif group:
            message += f", in {groups} groups by `{group}`"
            advice = f"score all of {whose} ({table}), with each row or each `{group}` counted once"
        unknown = [name for name in part.rows.by if not find_column(rows.columns, name)]
        declare = f"if each `{unknown[0]}` has its own rows, name it in a column of the data" if unknown else ""
        where = counted[keys[0]].where
        yield CheckFailed(message, where=where, notes=notes, help=f"{advice}, then submit again", declare=declare)


def _whose(part: Attempt) -> str:
    """Return `the test split`, or `site=north in the test split` for a subgroup."""
    columns = part.data.whole.columns
    subgroup = [f"{name}={value}" for name, value in part.rows.by.items() if find_column(columns, name)]
    return f"{', '.join(subgroup)}{' in ' if subgroup else ''}the {part.data.split} split"


def _mixes_results(part: Attempt) -> bool:
    """Return whether the predictions hold several models' rows, and this part's results are not by model."""
    others = {name for options in part.experiment.metrics.values() for name in options.by} - part.rows.by.keys()
    if not others:
        return False
    predictions, subgroups = part.rows.predictions, list(part.rows.dataset.whole.columns) if part.rows.dataset else []
    columns = [find_column(predictions.columns, name) for name in others if not find_column(subgroups, name)]
    ids = part.rows.predicted_ids
    is_repeated = ids is None or ids.has_duplicates
    return is_repeated and any(column and predictions[column].nunique() > 1 for column in columns)


def _unreported_subgroups(attempt: Attempt) -> Iterator[CheckWarning]:
    """Warn of a subgroup that has rows and no result, unless the person listed those that they want."""
    data = attempt.rows.dataset
    if data is None or data.spec.in_code:
        return
    rows = data.splits[data.split]
    for metric, options in attempt.experiment.metrics.items():
        keys = [key for key in attempt.results.entries if key.metric == metric and key.by]
        for name, listed in options.by.items():
            column = find_column(rows.columns, name)
            if keys and column and not listed:
                reported = {"", *(normal_label(key.by[name]) for key in keys)}
                if lacking := [value for value in normal_labels(rows[column]).unique() if value not in reported]:
                    yield CheckWarning(
                        f"{metric} has no result for the `{name}` {some(lacking)}, which the {data.split} split has",
                        help=f"report every `{name}`",
                        declare=f"to ask for only some, list them: `by: {{{name}: [...]}}`",
                    )


def _group_names(cells: pd.Series[str]) -> set[str]:
    """Return the groups in a column. An empty cell is in none."""
    return set(map(normal_label, cells.unique())) - {""}


def _coverage_problems(part: Attempt) -> Iterator[str]:
    """Say how the predictions miss the evaluated rows, or their groups, in words that point to the cause."""
    data, predicted = part.data, part.rows.predicted_ids
    rows, made = part.rows.splits[data.split], len(part.rows.predictions)
    if data.spec.group and _is_one_for_each_group(part, _group_names(rows[data.spec.group])):
        return
    if predicted is not None and made:
        yield from _id_problems(part, predicted, data.ids(rows))
    elif made != len(rows) or not made:
        yield f"there are {count(made, 'prediction')}" + (f" for its {count(len(rows), 'row')}" if len(rows) else "")
        fits = [name for name, other in part.rows.splits.items() if made and len(other) == made]
        yield from (f"{made} is the size of the {name} split" for name in fits)


def _is_one_for_each_group(part: Attempt, groups: set[str]) -> bool:
    predictions, group = part.rows.predictions, part.data.spec.group
    column = part.rows.id_column if part.rows.id_column in predictions else group
    if len(predictions) != len(groups) or column not in predictions:
        return False
    return bool(groups) and _group_names(predictions[column]) == groups


def _id_problems(part: Attempt, predicted: pd.Index[str], wanted: pd.Index[str]) -> Iterator[str]:
    from harness.data.ids import repeats

    data, coverage = part.data, Coverage.of(predicted, wanted)
    if coverage.exact and len(predicted) == len(wanted):
        return
    if twice := repeats(wanted):
        yield f"{data.table(data.split)} itself repeats ids, which the person must repair: {some(twice)}"
        return
    for name, other in part.rows.splits.items():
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
