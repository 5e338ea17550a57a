"""Read a recording's events into scores, each with the model as it was when it predicted."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.declaration.metric_names import direction
from harness.observers.recorder.events import Event, Events
from harness.observers.recorder.facts import Fit, Rows, Score, Side, Site, Step, Vector
from harness.observers.recorder.inside.digests import key_of
from harness.observers.recorder.means import mean_of_folds, with_means_and_roots
from harness.observers.recorder.origins import Origins

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OSError)
_NOWHERE = Site("", "", "")  # of a call that a library made


@dataclass(frozen=True, eq=False)
class Recording:
    started: bool = False  # was the recorder loaded into any process?
    problems: list[str] = field(default_factory=list)  # what went unrecorded
    read: list[str] = field(default_factory=list)  # files that the command read and had not written
    written: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)  # in the order of their calls
    outputs: list[Event] = field(default_factory=list)  # what the processes printed, and when
    scoring: set[str] = field(default_factory=set)  # the processes that scored


def read_recording(folder: Path | None) -> Recording:
    """The script can write to its recording, so whatever cannot be read is a problem and never an exception."""
    if folder is None:
        return Recording()
    return _read(folder, tuple(sorted((path.name, path.lstat().st_mtime_ns) for path in folder.glob("*.jsonl"))))


@lru_cache(maxsize=4)
def _read(folder: Path, _versions: object) -> Recording:
    events = Events(folder)
    try:
        return _Reader(events).recording()
    except _MALFORMED:
        return Recording(started=True, problems=["the recording is damaged"])


@dataclass(frozen=True)
class _Prediction:
    key: str | None  # of the table that was predicted
    rows: Rows | None
    fields: dict[str, Any]  # of any score of it


class _Reader:
    """Each method that is named after a kind of event reads one such event."""

    def __init__(self, events: Events) -> None:
        self.events, self.origins = events, Origins(events)
        self.vectors = {event["name"]: event for event in events.of_kind("vector")}
        self.loaded: dict[str, Vector] = {}
        self.fits: dict[str, Fit] = {}
        self.states: dict[str, list[Fit]] = defaultdict(list)
        self.predictions: dict[str, _Prediction] = {}
        self.sides: tuple[dict[Any, Side], dict[Any, Side]] = ({}, {})  # train and test, by their rows' signature
        self.scores: list[Score] = []
        self.folds: dict[tuple[str, str, str, float], Event] = {}  # by model, rows, metric and value

    def recording(self) -> Recording:
        readers = (self.fit, self.transform, self.predict, self.score, self.cross_validation, self.statistic)
        by_kind = {reader.__name__: reader for reader in (*readers, self.split, self.resample, self.redraw, self.fold)}
        problems = [event["text"] for event in self.events.of_kind("problem")]
        scoring = set()
        for event in self.events.all:
            if reader := by_kind.get(event["kind"]):
                count = len(self.scores)
                try:
                    reader(event, Site(**event["site"]) if event["site"] else _NOWHERE)
                except _MALFORMED:
                    problems.append(f"a recorded {event['kind']} could not be read")
                scoring |= {event["id"].partition(".")[0]} if len(self.scores) > count else set()
        first_use: dict[str, bool] = {}
        for event in (opened := self.events.of_kind("open")):
            first_use.setdefault(event["path"], event["writes"])
        sizes = {len(prediction.rows) for prediction in self.predictions.values() if prediction.rows}
        scores = [score for score in self.scores if np.isfinite(score.value)]
        return Recording(
            started=self.events.processes > 0,
            problems=list(dict.fromkeys(problems)),
            read=[path for path, writes in first_use.items() if not writes],
            written=list(dict.fromkeys(event["path"] for event in opened if event["writes"])),
            scores=with_means_and_roots(scores, sizes),
            outputs=self.events.of_kind("output"),
            scoring=scoring,
        )

    def split(self, event: Event, site: Site) -> None:
        wholes = self.origins.together(event["wholes"])
        test = self.events.array(event["sides"][1])
        train = (
            self.events.array(event["sides"][0]) if event["sides"][0] else np.delete(np.arange(len(wholes[0])), test)
        )
        for sides, positions, made in zip(self.sides, (train, test), event["made"], strict=True):
            # In reverse, so that the features win if the labels of two sides look alike.
            for whole, key in reversed(list(zip(wholes, made or [None] * len(wholes), strict=True))):
                rows = self.origins.side(whole, positions, key)
            sides[rows.signature] = Side(site, event["series"])

    def resample(self, event: Event, site: Site) -> None:
        self.origins.rows(event["rows"], self._vector(event["labels"]))
        chosen = self.events.array(event["chosen"]) if event["chosen"] else None
        self.origins.resampled(event["rows"], event["made"], chosen, Step("resample", event["name"], site))

    def redraw(self, event: Event, site: Site) -> None:
        self.origins.redrawn(event["rows"], event["made"], Step("resample", event["name"], site))

    def fit(self, event: Event, site: Site) -> None:
        fit = self._training(event, event["name"], site)
        if (earlier := self.fits.get(event["continues"])) and earlier.rows and fit.rows:
            new = fit.rows.take(np.flatnonzero(~np.isin(fit.rows.ids, earlier.rows.ids)))
            fit = replace(fit, rows=Rows.joined([earlier.rows, new]), labels=None) if len(new) else earlier
        self.fits[event["id"]] = fit
        if event["state"]:
            self.states[event["state"]].append(fit)

    def transform(self, event: Event, site: Site) -> None:
        rows, fit = self.origins.rows(event["rows"]), self._fit_of(event["model"])
        if event["made"] != event["rows"]:  # a step that changes nothing has leaked nothing
            steps = [Step(kind, name, fit.site, fit, rows) for kind, name in event["learns"].items() if fit]
            self.origins.made(event["made"], rows.after(*steps))

    def predict(self, event: Event, site: Site) -> None:
        model = event["model"]
        rows = self.origins.rows(event["rows"]) if event["rows"] else None
        fields = {"model": model["name"], "settings": model["settings"], "fit": self._fit_of(model)}
        fields["from_classes"] = model["classifier"] and event["method"] == "predict"
        if event.get("folds"):
            fit = self._training(event, model["name"], site)
            rows, fold = fit.rows, np.zeros(len(fit.rows or ()), np.int64)
            for number, test in enumerate(event["folds"]):
                fold[self.events.array(test)] = number
            fields |= {"fit": fit, "crossed": True, "fold": fold}
        self.predictions[event["id"]] = _Prediction(event["rows"], rows, fields)

    def score(self, event: Event, site: Site) -> None:
        pair, prediction = self._pair(event), self.predictions.get(event["made_by"])
        truth, fields = pair["truth"], prediction.fields if prediction else {}
        rows = prediction.rows if prediction else None
        if prediction and prediction.key and rows and not rows.linked:
            rows = self.origins.rows(prediction.key, truth)
        elif rows is None and truth:
            rows = self.origins.of_labels(truth)
        if not (n := len(truth or rows or ())):
            return
        rows = rows if rows and len(rows) == n else None
        train, test = (sides.get(rows.signature) if rows else None for sides in self.sides)
        fit = fields.get("fit")
        if train and rows and fit and fit.rows and fit.rows.signature == rows.signature:
            test = None  # of two folds, each is a test side and a training side
        side = test or train
        for metric, value in event["values"].items():
            in_order = (event["in_order"] or {}).get(metric)
            own = {
                "tables": self.origins.sketched,
                "unchanged": event["unchanged"],
                "in_order": in_order,
                "series": side and side.series,
            }
            self.scores.append(
                Score(metric, value, n, site, event["at"], rows=rows, test_side=test, **fields, **pair, **own)
            )

    def fold(self, event: Event, site: Site) -> None:
        for pair in reversed(event["pairs"]):  # the test rows are scored before the training rows
            for metric, value in pair["values"].items():
                self.folds[event["model"], event["test"], metric, abs(value)] = pair

    def cross_validation(self, event: Event, site: Site) -> None:
        fit = self._training(event, event["model"]["name"], site)
        sign = -1 if max(event["values"]) <= 0 and direction(event["metric"]) == "min" else 1
        shared = {
            "tables": self.origins.sketched,
            "model": fit.name,
            "fit": fit,
            "crossed": True,
            "series": event["id"],
            "candidates": event["candidates"],
        }
        folds, tests = [], [self.events.array(test) for test in event["folds"]]
        for test, value in zip(tests, event["values"], strict=True):
            seen = self.folds.get((fit.name, key_of(test), event["metric"], abs(value)))
            pair = self._pair(seen) if seen and not event["candidates"] else {}
            rows = fit.rows.take(test) if fit.rows else None
            folds.append(
                Score(event["metric"], sign * value, len(test), site, event["at"], rows=rows, **shared, **pair)
            )
        self.scores += [*folds, mean_of_folds(folds, len(np.unique(np.concatenate(tests))))]

    def statistic(self, event: Event, site: Site) -> None:
        for metric, value in [*(("", value) for value in event["others"]), *event["values"].items()]:
            self.scores.append(Score(metric, value, event["n"], site, event["at"], event["name"], statistic=True))

    def _training(self, event: Event, name: str, site: Site) -> Fit:
        labels = self._vector(event["labels"])
        rows = self.origins.rows(event["rows"], labels) if event["rows"] else None
        return Fit(name, site, rows, labels, event["label_feature"])

    def _fit_of(self, model: Event) -> Fit | None:
        """A copy of a model is known by what it has learned, unless other rows taught another model the same."""
        if model["fit"]:
            return self.fits.get(model["fit"])
        alike = self.states.get(model["state"], [])
        return alike[-1] if len({fit.rows and fit.rows.signature for fit in alike}) == 1 else None

    def _pair(self, event: Event) -> dict[str, Any]:
        vectors = {name: self._vector(event[name]) for name in ("truth", "predicted")}
        return {**vectors, "plain": event["plain"], "positive": event["positive"]}

    def _vector(self, name: str | None) -> Vector | None:
        if name is not None and name not in self.loaded:
            event = self.vectors[name]
            values = self.events.array(event["values"])
            values = values if event["classes"] is None else np.array(event["classes"], object)[values]
            self.loaded[name] = Vector(
                name, event["key"], event["marks"], values[:, 0] if values.shape[1] == 1 else values
            )
        return self.loaded[name] if name else None
