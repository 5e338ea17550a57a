"""Read a network's passes into the trace: a `Predict` for each, its weights' history as `Learn`s, and its `Score`s."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import isfinite, log, nan
from typing import Any

import numpy as np

from harness.recorder.graph import Learn, NetworkPass, Predict, RowSet, Score, Site, Vector
from harness.recorder.journals import Ints, Journals, RecordedEvent
from harness.recorder.means import with_run_means
from harness.recorder.origins import Origins
from harness.recorder.sources.digests import bits, digest_cells, key_of

# What else a script may make of each score, under which name.
_FORMS: dict[str, dict[str, Callable[[float], float]]] = {
    "log_loss": {"perplexity": np.exp, "bpc": lambda loss: loss / log(2)},
    "accuracy": {"error": lambda accuracy: 1 - accuracy},
    "loss": {"perplexity": np.exp},
    "mse": {"rmse": np.sqrt},
}
_RIGHT_FORMULAS = ("pooled", "per row")


class Networks:
    def __init__(self, journals: Journals, origins: Origins, vector: Callable[[str | None], Vector | None]) -> None:
        self.journals, self.origins, self.vector = journals, origins, vector
        self.lessons = {event["id"]: event for event in journals.of_kind("lesson")}
        self.saved = journals.of_kind("weights")
        self.predictions: list[Score] = []  # each pass whose labels are known, as a score that lacks only its metric
        self._scores: list[Score] = []
        self._fits: dict[object, Learn] = {}
        self._ids: dict[object, Ints] = {}  # for each dataset, the id of the row at each index, or -1
        self._learn = cache(self._learned)

    def scores(self) -> list[Score]:
        return with_run_means(self._scores)

    def read(self, event: RecordedEvent, site: Site, placed: Callable[[Score], Score]) -> Predict:
        given, dropped, load = event["rows"], event.get("dropped") or {}, event["load"] or {}
        lessons = self._lessons_of(event)
        fit, rows = self._fit(event, lessons, site), given and self.origins.rows(given["key"])
        if rows and given["source"]:
            rows = self._numbered(rows, event, given["source"], self.journals.array(given["indices"]))
        network = NetworkPass(
            origin="" if lessons else event["origin"],
            run=min(lessons, default=event["weights"]),
            noise=event["noise"],
            loader=_site(dropped.get("site")),
            size=dropped.get("size", 0),
            load=_site(load.get("site")),
            live=_site(load.get("live")),
        )
        outputs, names = self.vector(event["outputs"]), {score["name"] for score in event["scores"]}
        prediction = Predict(
            name=event["model"],
            site=site,
            at=event["at"],
            rows=rows,
            values=outputs,
            uses=(fit,),
            classifier=bool(names & {"accuracy", "log_loss"}) or (outputs is not None and outputs.values.ndim > 1),
            network=network,
        )
        labelled: dict[object, Score] = {}
        for each in event["scores"]:
            score = placed(self._score(prediction, each))
            self._scores += _by_each_formula(score, each["values"])
            if score.truth and score.values:
                unnamed = replace(score, name="", value=nan, recomputed=True, meaning=0)
                labelled.setdefault((score.truth.name, score.values.name), unnamed)
        self.predictions += labelled.values()
        return prediction

    def _score(self, prediction: Predict, given: dict[str, Any]) -> Score:
        rows, places = prediction.rows, given["places"]
        if places is not True:
            rows = rows.take(self.journals.array(places)) if rows and places else None
        is_whole = rows is not None and (len(rows) == given["n"] or given["unit"] == "targets")
        return Score(
            name=given["name"],
            site=_site(given["site"]) or prediction.site,
            at=prediction.at,
            rows=rows if is_whole else None,
            uses=(prediction,),
            values=self.vector(given["predicted"]),
            truth=self.vector(given["truth"]),
            value=given["values"]["pooled"],
            n=given["n"],
            unit=given["unit"],
            plain=given["name"] != "loss" and given["unit"] == "rows",
            recomputed=given["site"] is None,
            meaning=given["meaning"],
        )

    def _lessons_of(self, event: RecordedEvent) -> dict[str, int]:
        """How many rows of each lesson its weights had learned, also in a process that saved them for this one."""
        earlier = [each for each in self.saved if each["digest"] in event["loaded"]]
        return {name: count for each in [*earlier[-1:], event] for name, count in each["lessons"]}

    def _fit(self, event: RecordedEvent, lessons: dict[str, int], site: Site) -> Learn:
        """One node for the same weights, whichever line scores them. It has the latest lesson, and uses the others."""
        key = event["weights"], *lessons
        if key not in self._fits:
            learned = [replace(self._learn(*lesson), name=event["model"]) for lesson in lessons.items()]
            *earlier, latest = learned or [Learn(name=event["model"], site=site)]
            self._fits[key] = replace(latest, at=event["at"], uses=tuple(earlier))
        return self._fits[key]

    def _learned(self, name: str, count: int) -> Learn:
        event = self.lessons[name]
        rows, (sources, indices) = self.origins.rows(event["rows"]), self.journals.array(event["indices"])
        for number, source in enumerate(event["sources"]):
            if source:
                rows = self._numbered(rows, event, source, np.where(sources == number, indices, -1))
        # Twins stand twice, since how many there are says how many of the scored rows have one by chance.
        twins = self.journals.array(event["twins"])
        places = np.concatenate([np.arange(count), len(rows) - len(twins) + np.flatnonzero(twins < count)])
        labels = self.journals.array(event["labels"])[places] if event["labels"] else None
        key = "" if labels is None else key_of(digest_cells(bits(labels[:, None])))
        values = None if labels is None else Vector(labels, key, key)
        return Learn(name="", site=Site(**event["site"]), rows=rows.take(places), values=values)

    def _numbered(self, rows: RowSet, event: RecordedEvent, source: str, indices: Ints) -> RowSet:
        """Rows at one index of one dataset are one row, however they were augmented. An index of -1 is none."""
        dataset = event["id"].partition(".")[0], source
        ids = self._ids.get(dataset, np.zeros(0, np.int64))
        ids = self._ids[dataset] = np.pad(ids, (0, max(0, indices.max() + 1 - len(ids))), constant_values=-1)
        is_new = (indices >= 0) & (ids[indices] < 0)
        ids[indices[is_new]] = rows.ids[is_new]
        return replace(rows, ids=np.where(indices >= 0, ids[indices], rows.ids))


def _site(given: dict[str, Any] | None) -> Site | None:
    return Site(**given) if given else None


def _by_each_formula(score: Score, values: dict[str, float]) -> Iterator[Score]:
    """The score under each of its names, by the right formula and by each wrong one."""
    for formula, value in reversed(values.items()):
        for name, form in {**_FORMS.get(score.name, {}), score.name: float}.items():
            with np.errstate(all="ignore"):
                found = replace(score, name=name, value=float(form(value)), plain=score.plain and formula != "per row")
                if formula not in _RIGHT_FORMULAS:
                    found = replace(found, formula=formula, right=float(form(score.value)))
            if isfinite(found.value):
                yield found
