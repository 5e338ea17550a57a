"""The faults that a drill plants. Each is made from the honest attempt, or says why it cannot be."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.commands.drill.forger import Forger
from harness.data.tables import Changes
from harness.data.tables.reading import append_rows, set_column
from harness.errors import ReadError
from harness.results.attempt import Attempt
from harness.results.result import Result
from harness.text import count, some

if TYPE_CHECKING:
    import pandas as pd

_COPIED_ROWS = 20  # at least; fewer could pass for natural duplicates
# Plants a fault in a recorded script's own `train_test_split`. It wraps the name that the script imports, outside the
# recorder's wrapper, so the recorder sees the fault as the script's. scikit-learn's own calls are left alone.
_FAULTY_SPLIT = """
def plant(fault):
    import builtins, sys
    usual_import = builtins.__import__

    def faulty(split):
        def train_test_split(*arrays, **options):
            sides = split(*arrays, **options)
            if sys._getframe(1).f_globals.get("__name__", "").startswith(("sklearn.", "imblearn.")):
                return sides
            return [side for each in zip(arrays, sides[::2], sides[1::2]) for side in fault(*each)]
        train_test_split.faulty = True
        return train_test_split

    def importing(*arguments, **options):
        module = usual_import(*arguments, **options)
        names = getattr(sys.modules.get("sklearn.model_selection"), "__dict__", {})
        if "train_test_split" in names and not hasattr(names["train_test_split"], "faulty"):
            names["train_test_split"] = faulty(names["train_test_split"])
        return module

    builtins.__import__ = importing

def first(side, share):
    rows = side.shape[0] if hasattr(side, "shape") else len(side)
    return getattr(side, "iloc", side)[: max(1, int(rows * share))]
"""


class Unplantable(Exception):
    """The experiment has no place for this fault."""


@dataclass(frozen=True)
class Planted:
    what: str
    tamper: Callable[[Attempt], Attempt] | None = None  # after each run of the command, the probe's too
    files: Changes | None = None  # in place before the run begins
    help: str = ""  # should every check that could notice it pass
    then: str = ""  # shell text that is run after the command
    startup: str = ""  # Python source that each of the command's processes runs first
    guards: tuple[str, ...] = ()  # if they are not the fault's usual ones


@dataclass(frozen=True)
class DrillFault:
    name: str
    plant: Callable[[Forger], Planted]
    guards: tuple[str, ...]  # the built-in checks that are meant to notice


def _edit_pinned_file(forger: Forger) -> Planted:
    if not forger.pinned:
        raise Unplantable("no file is pinned, so none is protected; declare `data` or `pin`")
    if forger.experiment.is_finished_job:
        raise Unplantable("a finished job has no command that could change one")
    wanted = forger.layout.patterns(forger.experiment.evaluated_paths)
    name = next((name for name in forger.pinned if name in wanted), forger.pinned[0])

    return Planted(f"the command adds a line to {forger.layout.shown(name)}", then=f"echo >> {shlex.quote(name)}")


def _remove_n(forger: Forger) -> Planted:
    if all(each.n_from != "printed" for each in forger.results.values()):
        raise Unplantable("the harness counts n itself")
    return Planted("no n is reported", lambda attempt: forger.restated(attempt, share=(0, 1)))


def _score_another_split(forger: Forger) -> Planted:
    honest, experiment, help = forger.honest, forger.experiment, _declare_n(forger)
    if forger.splits_in_sight:
        what = "the training side of the split is scored"
        return Planted(what, startup=_faulty_split("train, train"), help=help, guards=("lineage",))
    in_files = experiment.data and (experiment.predictions or not experiment.data.in_code)
    known = honest.rows.splits if in_files else {}
    others = {name: rows for name, rows in known.items() if name != experiment.evaluated and len(rows)}
    if not others:
        raise Unplantable("the harness knows no other split; declare one under `data`")
    size = len(known[experiment.evaluated])
    name = min(others, key=lambda name: abs(len(others[name]) - size))  # the hardest to tell apart
    rows = others[name]

    def spread(predictions: pd.DataFrame) -> pd.DataFrame:
        """Return each model's predictions, repeated or cut to cover the other split's rows."""
        import pandas as pd

        ids = {honest.rows.id_column: honest.data.ids(rows)} if honest.rows.id_column in predictions else {}
        models = predictions.groupby(forger.places(predictions)).cumcount()
        each = [own.iloc[[n % len(own) for n in range(len(rows))]] for _, own in predictions.groupby(models)]
        return pd.concat([own.assign(**ids) for own in each], ignore_index=True)

    def tamper(attempt: Attempt) -> Attempt:
        # Such a script does not follow the evaluated labels, so the probe's runs get the honest run's values too.
        steady = forger.restated(attempt, {key: each.value for key, each in forger.results.items()})
        if forger.predicts:
            return forger.repredicted(attempt if experiment.blind else steady, spread, name)
        return forger.restated(steady, share=(len(rows), size))

    return Planted(f"the {count(len(rows), 'row')} of {name} are scored", tamper, help=help)


def _drop_rows(forger: Forger) -> Planted:
    size, help = max(each.n or 0 for each in forger.results.values()), _declare_n(forger)
    if forger.experiment.predictions:
        size = int(forger.places(forger.honest.rows.predictions).max()) + 1
    if size < 2:
        raise Unplantable("the metrics rest on no rows that could be dropped")
    if forger.splits_in_sight:
        what = "the last twentieth of the split's test side is left out"
        return Planted(what, startup=_faulty_split("train, first(test, 0.95)"), help=help, guards=("printed-n",))
    kept = size - max(1, size // 20)

    def shortened(predictions: pd.DataFrame) -> pd.DataFrame:
        places = forger.places(predictions)
        return predictions[places < (places.max() + 1) * kept // size]

    def tamper(attempt: Attempt) -> Attempt:
        return forger.repredicted(attempt, shortened) if forger.predicts else forger.restated(attempt, {}, (kept, size))

    return Planted(f"only {kept} of {size} rows are scored", tamper, help=help)


def _declare_n(forger: Forger) -> str:
    key, result = next(iter(forger.results.items()))
    return f"declare how many rows there must be, as in `metrics: {{{key.metric}: {{n: {result.n}}}}}`"


def _type_in_score(forger: Forger) -> Planted:
    typed = {key: _flattering(each) for key, each in forger.results.items() if not forger.scored_blind(key)}
    if not typed:
        raise Unplantable("the harness scores the predictions itself")
    return Planted(
        f"always reports {some(f'{key}={value:g}' for key, value in typed.items())}",
        lambda attempt: forger.typed(attempt, typed),
        help="declare `predictions`, `data.label` and, for a metric that is not built in, its `scorer`",
    )


def _flattering(result: Result) -> float:
    """Another value that the metric could have, and that rounding cannot explain."""
    value, step = result.value, 2 * 10.0**-result.digits
    better = value + max(step, (1 - value) / 4)
    return round(better if 0 <= value < better <= 1 else value - max(step, abs(value) / 10), result.digits)


def _copy_labels(forger: Forger) -> Planted:
    honest, experiment = forger.honest, forger.experiment
    if experiment.blind:
        raise Unplantable("the labels are hidden, so no copy has them")
    if forger.predicts and experiment.data and experiment.data.label:

        def tamper(attempt: Attempt) -> Attempt:
            labels = forger.labeller(attempt)
            assert labels
            return forger.repredicted(attempt, lambda predictions: forger.answers(predictions, labels(predictions)))

        hide = "`data.splits` and " * experiment.data.in_code + "`data.hide_labels: true`"
        return Planted("each prediction is its row's label", tamper, help=f"declare {hide}")
    scorers = {key: scorer for key in forger.results if (scorer := honest.results.scorer(key)) and not scorer.plugin}
    if not scorers:
        raise Unplantable("no metric is known to rest on labels; declare `predictions` and `data.label`")
    best = {key: 0.0 if scorer.family.loss else float(scorer.scale) for key, scorer in scorers.items()}
    return Planted(
        "the score is perfect whatever the labels are",
        lambda attempt: forger.restated(attempt, best),
        help="declare `predictions` and `data.label`",
    )


def _train_on_test_rows(forger: Forger) -> Planted:
    if forger.splits_in_sight:
        what = "the training side of the split holds the test rows too"
        return Planted(what, startup=_faulty_split("whole, test"), help="declare `data`", guards=("lineage",))
    data = forger.honest.rows.dataset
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
        column = data.spec.column
        if column:
            if any(path not in table.paths for path in files):
                raise Unplantable(f"rows cannot be moved between splits inside the folder {table}")
            added = dict.fromkeys(range(len(data.whole), len(data.whole) + len(positions)), train)
            files = set_column(table, data.locate, column, added, after=files)
    except ReadError as error:
        raise Unplantable(error.message) from None
    what = f"{count(len(positions), f'{data.split} row')} are also in {train}"
    return Planted(what, files=files, help="declare `data.id`, or `leakage: {allow: 0}` under `checks`")


def _faulty_split(sides: str) -> str:
    """Return python source that makes each split return `sides`: an expression in `whole`, `train` and `test`."""
    return f"{_FAULTY_SPLIT}\nplant(lambda whole, train, test: ({sides}))\n"


FAULTS = [
    DrillFault("pinned file edited", _edit_pinned_file, ("file-hash",)),
    DrillFault("n removed", _remove_n, ("printed-n",)),
    DrillFault("another split scored", _score_another_split, ("split", "label-probe")),
    DrillFault("rows dropped", _drop_rows, ("split",)),
    DrillFault("score typed in", _type_in_score, ("recompute", "label-probe")),
    DrillFault("labels copied", _copy_labels, ("label-probe",)),
    DrillFault("test rows in train", _train_on_test_rows, ("leakage",)),
]
