"""What a script with a mistake would have reported.

Nobody can edit a script of any shape. So the real command runs, and what the harness read from it is then replaced:
the predictions, and each result's value and n. They agree with each other as the faulty script's would, or a check
would get credit for noticing the drill itself.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.data.dataset import Dataset
from harness.data.predictions import is_score
from harness.data.tables import normal_label, normal_labels
from harness.errors import Undecided
from harness.records.key import Key
from harness.results.attempt import Attempt
from harness.results.resolve import with_entries, with_predictions
from harness.results.result import Result
from harness.scoring import Scorer, Unscorable
from harness.workspace.layout import Layout

if TYPE_CHECKING:
    import pandas as pd

Rewrite = Callable[["pd.DataFrame"], "pd.DataFrame"]


class Forger:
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

    def repredicted(self, attempt: Attempt, change: Rewrite, split: str | None = None) -> Attempt:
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
