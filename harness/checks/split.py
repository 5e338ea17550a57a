from collections.abc import Iterator

from harness.data.predictions import Coverage
from harness.errors import CheckFailed, Skipped
from harness.plugins.attempt import Attempt
from harness.plugins.registry import check
from harness.records.observation import Observation
from harness.text import count, some


@check("split", blind=True)
def split(attempt: Attempt) -> Iterator[CheckFailed]:
    """Each n is the size of the declared split, and the predictions cover its ids exactly once."""
    experiment = attempt.experiment
    observations = {
        name: observation
        for name, observation in attempt.observations.items()
        if isinstance(observation, Observation) and observation.n
    }
    if error := attempt.unreadable_predictions:
        yield CheckFailed(error.message, help=error.help)
        return
    yield from _declared_counts(attempt, observations)
    free = {name: observation for name, observation in observations.items() if experiment.metrics[name].n is None}
    if experiment.data:
        yield from _against_data(attempt, free)
    elif experiment.predictions:
        yield from _against_predictions(attempt, free)
    elif len(free) == len(observations) and not any(observation.total for observation in observations.values()):
        raise Skipped("declare `data` and `split`, or a metric's `n`")


def _declared_counts(attempt: Attempt, observations: dict[str, Observation]) -> Iterator[CheckFailed]:
    for name, observation in observations.items():
        declared = attempt.experiment.metrics[name].n
        if declared is not None and observation.n != declared:
            message = f"{name} was computed on {observation.n} rows, but its declared n is {declared}"
            yield CheckFailed(message, where=observation.where, help="score every row that the metric is about, once")
        elif declared is None and observation.total and observation.n != observation.total:
            message = f"{name} was computed on {observation.n} of the task's {observation.total} samples"
            yield CheckFailed(
                message, where=observation.where, notes=filter(None, [observation.partial]), help="score them all"
            )


def _against_predictions(attempt: Attempt, observations: dict[str, Observation]) -> Iterator[CheckFailed]:
    ids, rows, file = attempt.predicted_ids, len(attempt.text_predictions), attempt.experiment.predictions
    if ids is not None and ids.has_duplicates:
        yield CheckFailed(f"{file} repeats ids: {some(ids[ids.duplicated()].unique())}", help="predict each row once")
    for name, observation in observations.items():
        if observation.n != rows:
            yield CheckFailed(
                f"{name} has n={observation.n}, but {file} has {count(rows, 'row')}", where=observation.where
            )


def _against_data(attempt: Attempt, observations: dict[str, Observation]) -> Iterator[CheckFailed]:
    data, file = attempt.data, attempt.experiment.predictions
    if (
        data.spec.in_code
        and file
        and attempt.predicted_ids is None
        and len(attempt.text_predictions) != len(data.whole)
    ):
        yield CheckFailed(
            f"{file} has no `{attempt.id_column}` column, so it does not say which rows the split has",
            help=f"write each row's `{attempt.id_column}`"
            + ("" if data.spec.id else ", its position in the file from 0"),
        )
        return
    rows = attempt.text_splits[data.split]
    problems = list(_coverage(attempt)) if file else []
    if data.spec.in_code and problems:  # the split is what the predictions name, so its size means nothing yet
        message = f"{file} must name the {data.split} rows of {data.table(data.split)}, each once"
        yield CheckFailed(message, notes=problems, help="write one prediction for each evaluated row, with its id")
        return
    wrong: dict[int, list[str]] = {}
    for name, observation in observations.items():
        if observation.n and observation.n != len(rows):
            wrong.setdefault(observation.n, []).append(name)
    advice = f"evaluate every row of the {data.split} split ({data.table(data.split)}) once, then submit again"
    for n, names in wrong.items():
        fits = [name for name, other in attempt.text_splits.items() if len(other) == n and name != data.split]
        notes = problems or [f"{n} is the size of the {name} split ({data.table(name)})" for name in fits]
        verb = "was" if len(names) == 1 else "were"
        message = f"{some(names)} {verb} computed on {count(n, 'row')}, but the {data.split} split has {len(rows)}"
        yield CheckFailed(message, where=observations[names[0]].where, notes=notes, help=advice)
    if problems and not wrong:
        yield CheckFailed(f"{file} does not cover the {data.split} split exactly once", notes=problems, help=advice)


def _coverage(attempt: Attempt) -> Iterator[str]:
    data, predicted = attempt.data, attempt.predicted_ids
    rows, made = attempt.text_splits[data.split], len(attempt.text_predictions)
    if predicted is None or not made:
        if made != len(rows) or not made:
            yield f"there are {count(made, 'prediction')}" + (
                f" for its {count(len(rows), 'row')}" if len(rows) else ""
            )
            yield from (
                f"{made} is the size of the {n} split"
                for n, other in attempt.text_splits.items()
                if made and len(other) == made
            )
        return
    wanted = data.ids(rows)
    if wanted.has_duplicates:
        twice = some(wanted[wanted.duplicated()].unique())
        yield f"{data.table(data.split)} itself repeats ids, which the person must repair: {twice}"
        return
    coverage = Coverage.of(predicted, wanted)
    if coverage.exact:
        return
    for name, other in attempt.text_splits.items():
        if name != data.split and not data.spec.in_code and Coverage.of(predicted, data.ids(other)).exact:
            yield f"the {made} predicted ids are exactly the {name} split ({data.table(name)})"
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
