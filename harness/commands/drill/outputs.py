"""What a script with a mistake would have reported.

Nobody can edit a script of any shape. So the real command runs, and what the harness read from it is then replaced:
the predictions, and each metric's value and n. They agree with each other as the faulty script's would, or a check
would get credit for noticing the drill itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.data.dataset import Dataset
from harness.data.predictions import is_score
from harness.data.tables import normal_label, normal_labels
from harness.errors import Skipped
from harness.plugins.attempt import Attempt
from harness.records.observation import Observation
from harness.scoring import Scorer, Unscorable
from harness.workspace.layout import Layout

if TYPE_CHECKING:
    import pandas as pd


class Forger:
    def __init__(self, honest: Attempt, layout: Layout, pinned: list[str], allowed: int) -> None:
        self.honest, self.layout, self.experiment = honest, layout, honest.experiment
        self.pinned = pinned  # the files' names
        self.allowed = allowed  # rows that `leakage` lets the splits share
        self.observations = {
            name: found for name, found in honest.observations.items() if isinstance(found, Observation)
        }

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        """For each metric that can be recomputed, the way in which this script computes it."""
        found: dict[str, Scorer] = {}
        for name, observation in self.observations.items():
            with suppress(Skipped, Unscorable):
                scorer = self.honest.scorer(name)
                if scorer and (fitted := scorer.fitting(self.honest.scored, observation.value, observation.digits)):
                    found[name] = fitted
        return found

    def labels(self, attempt: Attempt, predictions: pd.DataFrame, split: str) -> pd.Series[str] | None:
        """Those of the predicted rows as the command could read them, which the probe may have redrawn."""
        spec = self.experiment.data
        if spec is None or spec.label is None:
            return None
        seen = Dataset(spec, self.experiment.evaluated, lambda declared: attempt.folder / self.layout.name(declared))
        rows = seen.whole if spec.in_code else seen.splits[split]
        if spec.label not in rows:
            return None
        if attempt.id_column not in predictions:
            return rows[spec.label].iloc[: len(predictions)].set_axis(predictions.index)
        return predictions[attempt.id_column].map(dict(zip(seen.ids(rows), rows[spec.label], strict=True))).fillna("")

    def values(self, predictions: pd.DataFrame, labels: pd.Series[str] | None) -> dict[str, float]:
        found = {}
        for name, scorer in self.scorers.items() if labels is not None else ():
            with suppress(Unscorable):
                found[name] = scorer.score(predictions.assign(label=labels))
        return found

    def answers(self, predictions: pd.DataFrame, labels: pd.Series[str]) -> pd.DataFrame:
        """Predictions and scores that are all right."""
        copied = {"prediction": labels} if "prediction" in predictions else {}
        for column in filter(is_score, predictions.columns):
            own = self._positive if column == "score" else normal_label(column.removeprefix("score_"))
            copied[column] = (normal_labels(labels) == own).astype(int).astype(str)
        return predictions.assign(**copied)

    def restate(
        self,
        attempt: Attempt,
        predictions: pd.DataFrame | None = None,
        values: Mapping[Any, float] | None = None,
        share: tuple[int, int] = (1, 1),
    ) -> Attempt:
        """`share` is the fraction by which each n changes. 0 leaves no n."""
        faulty = attempt.replacing(predictions=predictions)
        observations = dict(faulty.observations if self.experiment.blind else attempt.observations)
        for name, observation in observations.items():
            if isinstance(observation, Observation) and not self.scored_blind(name):
                value = round((values or {}).get(name, observation.value), observation.digits)
                observations[name] = replace(observation, value=value, n=self._n(observation, share, faulty))
        return faulty.replacing(observations=observations)

    def scored_blind(self, metric: str) -> bool:
        return self.experiment.blind and self.honest.scorer(metric) is not None

    @staticmethod
    def _n(observation: Observation, share: tuple[int, int], faulty: Attempt) -> int | None:
        if observation.n_from == "predictions":
            return len(faulty.text_predictions)
        return (observation.n or 0) * share[0] // share[1] or None

    @cached_property
    def _positive(self) -> str:
        """The class that a high `score` stands for."""
        import pandas as pd

        rows = self.honest.scored
        return str(pd.to_numeric(rows["score"], errors="coerce").groupby(normal_labels(rows["label"])).mean().idxmax())
