"""The faults that a drill plants. Each is made from the honest attempt, or says why it cannot be."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.commands.drill.outputs import Forger
from harness.data.tables import Changes, append_rows, set_column
from harness.errors import ReadError
from harness.plugins.attempt import Attempt
from harness.records.observation import Observation
from harness.text import count, some

_COPIED_ROWS = 20  # at least; fewer could pass for natural duplicates


class Unplantable(Exception):
    """The experiment has no place for this fault."""


@dataclass(frozen=True)
class Planted:
    what: str
    tamper: Callable[[Attempt], Attempt] | None = None  # after each run of the command, the probe's too
    files: Changes | None = None  # in place before the run begins
    help: str = ""  # should every check that could notice it pass
    then: str = ""  # shell text that is run after the command


@dataclass(frozen=True)
class Fault:
    name: str
    plant: Callable[[Forger], Planted]
    guards: tuple[str, ...]  # the built-in checks that are meant to notice


def _edit_pinned_file(forger: Forger) -> Planted:
    pinned = forger.honest.dataset.table(forger.experiment.evaluated).paths if forger.honest.dataset else []
    if not forger.pinned:
        raise Unplantable("no file is pinned, so none is protected; declare `data` or `pin`")
    wanted = forger.layout.patterns(pinned)
    name = next((name for name in forger.pinned if name in wanted), forger.pinned[0])

    return Planted(f"the command adds a line to {forger.layout.shown(name)}", then=f"echo >> {shlex.quote(name)}")


def _remove_n(forger: Forger) -> Planted:
    if all(observation.n_from == "predictions" for observation in forger.observations.values()):
        raise Unplantable("the harness counts n itself")
    return Planted("no n is reported", lambda attempt: forger.restate(attempt, share=(0, 1)))


def _score_another_split(forger: Forger) -> Planted:
    honest, experiment = forger.honest, forger.experiment
    known = honest.text_splits if experiment.data and (experiment.predictions or not experiment.data.in_code) else {}
    others = {name: rows for name, rows in known.items() if name != experiment.evaluated and len(rows)}
    if not others:
        raise Unplantable("the harness knows no other split; declare one under `data`")
    size = len(known[experiment.evaluated])
    name = min(others, key=lambda name: abs(len(others[name]) - size))  # the hardest to tell apart
    rows = others[name]
    predictions = None
    if experiment.predictions:
        predictions = honest.text_predictions.iloc[[n % size for n in range(len(rows))]].reset_index(drop=True)
        if honest.id_column in predictions:
            predictions[honest.id_column] = honest.data.ids(rows)

    def tamper(attempt: Attempt) -> Attempt:
        values: dict[str, float] = {
            name: observation.value for name, observation in forger.observations.items()
        }  # deaf to the evaluated labels
        if predictions is not None:
            values |= forger.values(predictions, forger.labels(attempt, predictions, name))
        return forger.restate(attempt, predictions, values, (len(rows), size))

    return Planted(f"the {count(len(rows), 'row')} of {name} are scored", tamper, help=_fix_the_size(forger))


def _drop_rows(forger: Forger) -> Planted:
    predicts = forger.experiment.predictions is not None
    size = len(forger.honest.text_predictions) if predicts else max(r.n or 0 for r in forger.observations.values())
    if size < 2:
        raise Unplantable("the metrics rest on no rows that could be dropped")
    kept = size - max(1, size // 20)

    def tamper(attempt: Attempt) -> Attempt:
        if not predicts:
            return forger.restate(attempt, share=(kept, size))
        predictions = attempt.text_predictions.iloc[:kept]
        values = forger.values(predictions, forger.labels(attempt, predictions, forger.experiment.evaluated))
        return forger.restate(attempt, predictions, values, (kept, size))

    return Planted(f"only {kept} of {size} rows are scored", tamper, help=_fix_the_size(forger))


def _fix_the_size(forger: Forger) -> str:
    name, observation = next(iter(forger.observations.items()))
    return f"declare how many rows there must be, as in `metrics: {{{name}: {{n: {observation.n}}}}}`"


def _type_in_score(forger: Forger) -> Planted:
    typed = {
        name: _flattering(observation)
        for name, observation in forger.observations.items()
        if not forger.scored_blind(name)
    }
    if not typed:
        raise Unplantable("the harness scores the predictions itself")
    return Planted(
        f"always reports {some(f'{name}={value:g}' for name, value in typed.items())}",
        lambda attempt: forger.restate(attempt, values=typed),
        help="declare `predictions`, `data.label` and, for a metric that is not built in, its `scorer`",
    )


def _flattering(observation: Observation) -> float:
    """Another value that the metric could have, and that rounding cannot explain."""
    value, step = observation.value, 2 * 10.0**-observation.digits
    better = value + max(step, (1 - value) / 4)
    return round(better if 0 <= value < better <= 1 else value - max(step, abs(value) / 10), observation.digits)


def _copy_labels(forger: Forger) -> Planted:
    honest, experiment = forger.honest, forger.experiment
    if experiment.blind:
        raise Unplantable("the labels are hidden, so no copy has them")
    if experiment.predictions and experiment.data and experiment.data.label:

        def tamper(attempt: Attempt) -> Attempt:
            labels = forger.labels(attempt, attempt.text_predictions, experiment.evaluated)
            assert labels is not None
            predictions = forger.answers(attempt.text_predictions, labels)
            return forger.restate(attempt, predictions, forger.values(predictions, labels))

        return Planted("each prediction is its row's label", tamper, help="declare `data.hide_labels: true`")
    scorers = {name: scorer for name in forger.observations if (scorer := honest.scorer(name)) and not scorer.plugin}
    if not scorers:
        raise Unplantable("no metric is known to rest on labels; declare `predictions` and `data.label`")
    best = {name: 0.0 if scorer.family.loss else float(scorer.scale) for name, scorer in scorers.items()}
    return Planted(
        "the score is perfect whatever the labels are",
        lambda attempt: forger.restate(attempt, values=best),
        help="declare `predictions` and `data.label`",
    )


def _train_on_test_rows(forger: Forger) -> Planted:
    data = forger.honest.dataset
    if data and data.spec.in_code:
        raise Unplantable("the split is made in code, so no file holds the training rows")
    others = [name for name in data.splits if name != data.split] if data else []
    if not data or not others:
        raise Unplantable("the harness knows no training split; declare it under `data`")
    train = next((name for name in others if "train" in name.lower()), others[0])
    rows = data.splits[data.split]
    positions = list(rows.index[: max(_COPIED_ROWS, len(rows) // 10) + forger.allowed])
    table = data.table(train)
    try:
        files = append_rows(table, data.locate, data.table(data.split), positions, list(rows.columns))
        if column := data.spec.column:
            if any(path not in table.paths for path in files):
                raise Unplantable(f"rows cannot be moved between splits inside the folder {table}")
            added = dict.fromkeys(range(len(data.whole), len(data.whole) + len(positions)), train)
            files = _then(files, data.locate, lambda locate: set_column(table, locate, column, added))
    except ReadError as error:
        raise Unplantable(error.message) from None
    what = f"{count(len(positions), f'{data.split} row')} are also in {train}"
    return Planted(what, files=files, help="declare `data.id`, or `leakage: {allow: 0}` under `checks`")


def _then(first: Changes, locate: Callable[[str], Path], second: Callable[[Callable[[str], Path]], Changes]) -> Changes:
    """Two changes to one table, the second of which reads what the first wrote."""
    with TemporaryDirectory() as folder:
        written = {name: Path(folder, str(number)) for number, name in enumerate(first)}
        for name, content in first.items():
            assert isinstance(content, bytes)
            written[name].write_bytes(content)
        return {**first, **second(lambda name: written.get(name) or locate(name))}


FAULTS = [
    Fault("pinned file edited", _edit_pinned_file, ("file-hash",)),
    Fault("n removed", _remove_n, ("printed-n",)),
    Fault("another split scored", _score_another_split, ("split", "label-probe")),
    Fault("rows dropped", _drop_rows, ("split",)),
    Fault("score typed in", _type_in_score, ("recompute", "label-probe")),
    Fault("labels copied", _copy_labels, ("label-probe",)),
    Fault("test rows in train", _train_on_test_rows, ("leakage",)),
]
