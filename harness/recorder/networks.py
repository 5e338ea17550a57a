"""Read a network's passes into the trace: a `Predict` for each, its weights' history as `Learn`s, and its `Score`s."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import isfinite, log, nan
from typing import Any

import numpy as np

from harness.recorder.graph import Learn, NetworkPass, Predict, RowSet, Score, Site, Vector
from harness.recorder.journals import Ints, Journals, RecordedEvent, process_of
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
    def __init__(self, journals: Journals, origins: Origins) -> None:
        self.journals, self.origins = journals, origins
        self.lessons = {event["id"]: event for event in journals.of_kind("lesson")}
        self.saved = journals.of_kind("weights")
        self.predictions: list[Score] = []  # each pass whose labels are known, as a score that lacks only its metric
        self.scores: list[Score] = []
        self._fits: dict[object, Learn] = {}
        self._first_ids: dict[str, dict[int, int]] = defaultdict(dict)  # by process and a row's number
        self._ids: dict[object, Ints] = {}
        self._learn = cache(self._learned)

    def read(self, event: RecordedEvent, site: Site) -> Predict:
        # Its weights may also have learned in a process that saved them for this one.
        earlier = [each["lessons"] for each in self.saved if each["digest"] in event["loaded"]]
        lessons = (earlier[-1] if earlier else {}) | event["lessons"]
        fit, outputs = self._fit(event, lessons, site), self.origins.vector(event["outputs"])
        network = NetworkPass(
            origin="" if lessons else event["origin"],
            run=min(lessons, default=event["weights"]),
            noise=event["noise"],
            size=event.get("size", 0),
            **{name: Site(**event[name]) for name in ("loader", "load", "live") if event.get(name)},
        )
        scores_classes = any(score["name"] in ("accuracy", "log_loss") for score in event["scores"])
        prediction = Predict(
            name=event["model"],
            site=site,
            at=event["at"],
            rows=self._rows(event) if event["rows"] else None,
            values=outputs,
            uses=(fit,),
            classifier=scores_classes or (outputs is not None and outputs.values.ndim > 1),
            network=network,
        )
        labelled: dict[object, Score] = {}
        for each in event["scores"]:
            score = self.origins.placed(self._score(prediction, each))
            self.scores += _by_each_formula(score, each["values"])
            if score.truth and score.values:
                unnamed = replace(score, name="", value=nan, recomputed=True, meaning=0)
                labelled.setdefault((score.truth.name, score.values.name), unnamed)
        self.predictions += labelled.values()
        return prediction

    def _score(self, prediction: Predict, given: dict[str, Any]) -> Score:
        rows, places = prediction.rows, self.origins.vector(given["places"])
        if not given["of_all_rows"]:
            rows = rows.take(places.values) if rows and places else None
        is_whole = rows is not None and (len(rows) == given["n"] or given["unit"] == "targets")
        return Score(
            **{field: given[field] for field in ("name", "n", "unit", "meaning")},
            site=Site(**given["site"]) if given["site"] else prediction.site,
            at=prediction.at,
            rows=rows if is_whole else None,
            uses=(prediction,),
            values=self.origins.vector(given["predicted"]),
            truth=self.origins.vector(given["truth"]),
            value=given["values"]["pooled"],
            plain=given["name"] != "loss" and given["unit"] == "rows",
            recomputed=given["site"] is None,
        )

    def _fit(self, event: RecordedEvent, lessons: dict[str, int], site: Site) -> Learn:
        """One node for the same weights, whichever line scores them. It has the latest lesson, and uses the others."""
        key = event["weights"], *lessons
        if key not in self._fits:
            learned = [replace(self._learn(*lesson), name=event["model"]) for lesson in lessons.items()]
            *earlier, latest = learned or [Learn(name=event["model"], site=site)]
            self._fits[key] = replace(latest, at=event["at"], uses=tuple(earlier))
        return self._fits[key]

    def _learned(self, lesson: str, count: int) -> Learn:
        """The first `count` rows of a lesson."""
        event = self.lessons[lesson]
        rows, twins = self._rows(event), self.journals.array(event["twins"])
        # Twins stand twice, since how many there are says how many of the scored rows have one by chance.
        places = np.concatenate([np.arange(count), len(rows) - len(twins) + np.flatnonzero(twins < count)])
        labels = self.journals.array(event["labels"])[places] if event["labels"] else None
        key = "" if labels is None else key_of(digest_cells(bits(labels[:, None])))
        values = None if labels is None else Vector(labels, key, key)
        return Learn(name="", site=Site(**event["site"]), rows=rows.take(places), values=values)

    def _rows(self, event: RecordedEvent) -> RowSet:
        """Rows with the same number are one row, however they were augmented. A number of -1 is none."""
        rows, numbers = self.origins.rows(event["rows"]), self.origins.vector(event["numbers"])
        if numbers is None:
            return rows
        key, first_ids = (process_of(event), event["rows"], numbers), self._first_ids[process_of(event)]
        if key not in self._ids:  # most of a line's passes have the same rows
            self._ids[key] = np.array(list(map(first_ids.setdefault, numbers.values.tolist(), rows.ids.tolist())))
        return replace(rows, ids=np.where(numbers.values < 0, rows.ids, self._ids[key]))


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
