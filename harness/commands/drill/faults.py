"""The faults that a drill plants. Each is made from the honest attempt, or says why it cannot be."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.data.dataset import Dataset
from harness.data.predictions import is_score
from harness.data.tables import Changes, normal_label, normal_labels
from harness.data.tables.reading import append_rows, set_column
from harness.errors import ReadError, Undecided
from harness.records.key import Key
from harness.results.attempt import Attempt
from harness.results.resolve import with_entries, with_predictions
from harness.results.result import Result
from harness.scoring import Scorer, Unscorable
from harness.text import count, some
from harness.workspace.layout import Layout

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


class Forger:
    """Makes what a script with a mistake would have reported.

    Nobody can edit a script of any shape. So the real command runs, and what the harness read from it is then
    replaced: the predictions, and each result's value and n. They agree with each other as the faulty script's would,
    or a check would get credit for noticing the drill itself.
    """

    def __init__(self, honest: Attempt, layout: Layout, pinned: list[str], allowed: int) -> None:
        self.honest, self.layout, self.experiment = honest, layout, honest.experiment
        self.pinned = pinned  # the files' names
        self.allowed = allowed  # rows that `leakage` lets the splits share
        self.results = honest.results

    @cached_property
    def predicts(self) -> bool:
        """Does some result rest on predictions, declared or recorded?"""
        return self.experiment.predictions is not None or any(each.scored for each in self.results.values())

    @cached_property
    def splits_in_sight(self) -> bool:
        """Does some result rest on the test side of a recorded `train_test_split`?"""
        sides = [each.node.test_side for each in self.results.values() if each.node]
        return any(side and not side.series for side in sides)

    def scored_blind(self, key: Key) -> bool:
        """Return whether the harness computes this result itself, so that nothing states it."""
        return key in self.results and self.results[key].claim is None

    def restated(self, attempt: Attempt, values: Mapping[Key, float] = {}, share: tuple[int, int] = (1, 1)) -> Attempt:
        """Return the attempt with other values, and with each n changed by the fraction `share`. 0 leaves no n."""
        changed = {
            key: replace(
                each,
                value=round(values.get(key, each.value), each.digits),
                n=each.n if each.n_from == "predictions" else (each.n or 0) * share[0] // share[1] or None,
            )
            for key, each in attempt.results.items()
            if not self.scored_blind(key)
        }
        return _with_results(attempt, changed)

    def typed(self, attempt: Attempt, values: Mapping[Key, float]) -> Attempt:
        """Return the attempt with values that no call returned. Each has only the n that is printed beside it."""
        untraced = "no recorded call returned it" * bool(self.experiment.data and not self.experiment.predictions)
        unconfirmed = {
            key: replace(Result.claimed(key, each.claim), value=each.value, digits=each.digits, untraced=untraced)
            for key, each in attempt.results.items()
            if each.node and each.claim
        }
        typed = {key: replace(each, value=values.get(key, each.value)) for key, each in unconfirmed.items()}
        return _with_results(self.restated(attempt, values), typed)

    def repredicted(
        self, attempt: Attempt, change: Callable[[pd.DataFrame], pd.DataFrame], split: str | None = None
    ) -> Attempt:
        """Return the attempt with changed predictions, and the value and n that they give on that split's labels."""
        if self.experiment.predictions:
            faulty = replace(attempt, results=with_predictions(attempt.results, change(attempt.rows.predictions)))
        else:
            traced = {key: each.scored for key, each in attempt.results.items() if each.scored}
            frames = {id(rows.predictions): change(rows.predictions) for rows in traced.values()}
            changed = {key: replace(rows, predictions=frames[id(rows.predictions)]) for key, rows in traced.items()}
            faulty = _with_results(attempt, {key: replace(attempt.results[key], scored=changed[key]) for key in traced})
        if self.experiment.blind:
            return faulty
        results, labels = dict(faulty.results), self.labeller(attempt, split)
        for key, each in faulty.results.items():
            with suppress(Undecided, KeyError):
                before, after = attempt.part(key).rows.predictions, faulty.part(key).rows.predictions
                if len(after):  # another split's rows are in no subgroup that the harness knows
                    value = round(self._score(key, after, labels, each.value), each.digits)
                    results[key] = replace(each, value=value, n=self._n(attempt, key, len(before), len(after)))
        return _with_results(faulty, results)

    def labeller(self, attempt: Attempt, split: str | None = None) -> Callable[[pd.DataFrame], pd.Series[str]] | None:
        """Return a function that gives predictions their labels as the command read them, perhaps redrawn."""
        spec, evaluated = self.experiment.data, self.experiment.evaluated
        if spec is None or spec.label is None:
            return None
        seen = Dataset(spec, evaluated, lambda declared: attempt.folder / self.layout.name(declared))
        rows = seen.whole if spec.in_code else seen.splits[split or evaluated]
        if spec.label not in rows:
            return None
        labels = rows[spec.label]
        by_id = dict(zip(seen.ids(rows), labels, strict=True))

        def labels_of(predictions: pd.DataFrame) -> pd.Series[str]:
            if attempt.rows.id_column in predictions:
                return predictions[attempt.rows.id_column].map(by_id).fillna("")
            return labels.iloc[predictions.index % len(labels)].set_axis(predictions.index)

        return labels_of

    def places(self, predictions: pd.DataFrame) -> pd.Series[int]:
        """Return which evaluated row each prediction is about, counted from 0. Each model predicts a row once more."""
        if self.honest.rows.id_column in predictions:
            return predictions.groupby(self.honest.rows.id_column, sort=False).ngroup()
        data = self.honest.rows.dataset
        size = len(data.splits.get(data.split, data.whole)) if data else len(predictions)
        return predictions.index.to_series() % size

    def answers(self, predictions: pd.DataFrame, labels: pd.Series[str]) -> pd.DataFrame:
        """Predictions and scores that are all right."""
        copied = {"prediction": labels} if "prediction" in predictions else {}
        for column in filter(is_score, predictions.columns):
            own = self._positive if column == "score" else normal_label(column.removeprefix("score_"))
            copied[column] = (normal_labels(labels) == own).astype(int).astype(str)
        return predictions.assign(**copied)

    def _score(
        self, key: Key, rows: pd.DataFrame, labels: Callable[[pd.DataFrame], pd.Series[str]] | None, otherwise: float
    ) -> float:
        if labels and key in self._scorers:
            with suppress(Unscorable):
                return self._scorers[key].score(rows.assign(label=labels(rows)))
        return otherwise

    @staticmethod
    def _n(attempt: Attempt, key: Key, before: int, after: int) -> int | None:
        """Scale an n by the share of rows that is left, since it may count groups and not rows."""
        return (attempt.results[key].n or 0) * after // before or None

    @cached_property
    def _scorers(self) -> dict[Key, Scorer]:
        """For each result that can be recomputed, the way in which this script computes it."""
        found = {}
        for key, each in self.results.items():
            with suppress(Undecided, Unscorable):
                scorer = self.honest.results.scorer(key)
                fitting = scorer.fitting(self.honest.part(key).scored, each.value, each.digits) if scorer else None
                if fitting:
                    found[key] = fitting
        return found

    @cached_property
    def _positive(self) -> str:
        """The class that a high `score` stands for."""
        import pandas as pd

        for part in self.honest.parts:
            with suppress(Undecided, KeyError):
                scores = pd.to_numeric(part.scored["score"], errors="coerce")
                return str(scores.groupby(normal_labels(part.scored["label"])).mean().idxmax())
        return ""


def _with_results(attempt: Attempt, changed: Mapping[Key, Result]) -> Attempt:
    return replace(attempt, results=with_entries(attempt.results, {**attempt.results.entries, **changed}))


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
