"""Read a recording's events into the trace."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness.declaration.metric_names import direction
from harness.recorder.by_hand import Unscored, with_labels
from harness.recorder.graph import Derive, Learn, Node, Predict, Read, RowSet, Score, Site, Trace, Vector
from harness.recorder.journals import Journals, RecordedEvent, process_of
from harness.recorder.means import mean_of_folds, with_means_and_roots, with_run_means
from harness.recorder.networks import Networks
from harness.recorder.origins import Origins
from harness.recorder.sources.digests import key_of
from harness.recorder.statistics import statistics_of

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OSError)
_NOWHERE = Site("", "", "")  # of a call that a library made


def read_trace(folder: Path | None) -> Trace:
    """The script can write to its recording, so whatever cannot be read is a problem and never an exception."""
    if folder is None:
        return Trace()
    try:
        return _Reader(Journals(folder)).trace()
    except _MALFORMED:
        return Trace(started=True, problems=["the recording is damaged"])


class _Reader:
    """A method `on_KIND` reads one event of that kind. Those of `Origins` read the events that only move rows."""

    def __init__(self, journals: Journals) -> None:
        self.journals, self.origins = journals, Origins(journals)
        self.networks = Networks(journals, self.origins)
        self.reads: list[Read] = []
        self.unseeded: list[Node] = []
        self.fits: dict[str, Learn] = {}
        self.fits_by_state: dict[str, list[Learn]] = defaultdict(list)
        self.predictions: dict[str, tuple[Predict, str | None]] = {}  # each with the key of the matrix it was given
        self.unscored: list[Unscored] = []
        self.scores: list[Score] = []
        self.folds: dict[tuple[str, str, str, float], RecordedEvent] = {}  # by model, rows, metric and value

    def trace(self) -> Trace:
        problems = [event["text"] for event in self.journals.of_kind("problem")]
        scoring = set()
        for event in self.journals.events:
            reader = getattr(self, f"on_{event['kind']}", None) or getattr(self.origins, f"on_{event['kind']}", None)
            if reader is None:
                continue
            before = len(self.scores) + len(self.predictions)
            try:
                reader(event, Site(**event["site"]) if event.get("site") else _NOWHERE)
            except _MALFORMED:
                problems.append(f"a recorded {event['kind']} could not be read")
            if len(self.scores) + len(self.predictions) > before:
                scoring.add(process_of(event))
        first_use: dict[str, bool] = {}
        for event in self.journals.of_kind("open"):
            first_use.setdefault(event["path"], event["writes"])
        writes: tuple[list[tuple[int, str]], ...] = ([], [])
        for event in self.journals.of_kind("output"):
            # What a watched call prints as it works, as a search does of each fold, repeats no earlier score.
            time = 0 if event.get("progress") else event["at"]
            writes[process_of(event) not in scoring].append((time, str(event.get("text"))))
        sizes = {len(prediction.rows) for prediction, _ in self.predictions.values() if prediction.rows}
        predicted = [*with_labels(self.unscored, self.origins), *self.networks.predictions]
        scores = with_means_and_roots([score for score in self.scores if np.isfinite(score.value)], sizes)
        scores += statistics_of(self.journals.events)
        scores += with_run_means(self.networks.scores)
        return Trace(
            started=self.journals.processes > 0,
            problems=list(dict.fromkeys(problems)),
            opened=[path for path, written in first_use.items() if not written],
            reads=self.reads,
            unseeded=self.unseeded,
            fits=list(self.fits.values()),
            predictions=list(map(self.origins.placed, predicted)),
            scores=sorted(scores, key=lambda score: (score.at, bool(score.members))),
            writes=writes,
            one_process=len(scoring) == 1,
            matrices=self.origins.sketched,
        )

    def on_read(self, event: RecordedEvent, site: Site) -> None:
        self.reads.append(Read(name=event["path"], site=site, table=event["table"], count=event["count"]))

    def on_unseeded(self, event: RecordedEvent, site: Site) -> None:
        self.unseeded.append(Node(name=event["name"], site=site))

    def on_fit(self, event: RecordedEvent, site: Site) -> None:
        fit = self._learn(event, event["name"], site)
        earlier = self.fits.get(event.get("continues", ""))
        if earlier:
            fit = replace(fit, uses=_merged_by_line([*earlier.learns, replace(earlier, uses=()), *fit.learns]))
        self.fits[event["id"]] = fit
        if event.get("state"):
            self.fits_by_state[event["state"]].append(fit)

    def on_transform(self, event: RecordedEvent, site: Site) -> None:
        rows = self.origins.rows(event["rows"])
        if event["made"] == event["rows"]:  # a step that changes nothing has leaked nothing
            return
        steps = [
            Derive(name=learn.name, how="transform", site=site, rows=rows, uses=(learn,))
            for learn in _by_part(self._fit_of(event["model"]), event["learns"])
            if learn.takes == "inputs" or learn.values
        ]
        self.origins.made(event["made"], rows.after(*steps))

    def on_predict(self, event: RecordedEvent, site: Site) -> None:
        model, fold = event["model"], None
        if event.get("folds"):
            fit: Learn | None = replace(self._learn(event, model["name"], site), crossed=True)
            fold = np.zeros(len(self.origins.rows(event["rows"])) if event["rows"] else 0, np.int64)
            for number, test in enumerate(event["folds"]):
                fold[self.journals.array(test)] = number
        else:
            fit = self._fit_of(model)
        prediction = replace(
            self._predict(event, site, fit),
            rows=self.origins.rows(event["rows"]) if event["rows"] else None,
            values=self.origins.vector(event.get("values")),
            gives_classes=model["classifier"] and event["method"] == "predict",
            fold=fold,
        )
        self.predictions[event["id"]] = prediction, event["rows"]
        if prediction.values:
            self.unscored.append(Unscored(prediction, event["rows"], self._at_hand(event)))

    def on_pass(self, event: RecordedEvent, site: Site) -> None:
        prediction = self.networks.read(event, site)
        self.predictions[event["name"] or event["id"]] = prediction, None
        if event["at_hand"] and not any(score["truth"] for score in event["scores"]):
            self.unscored.append(Unscored(prediction, None, self._at_hand(event)))

    def on_score(self, event: RecordedEvent, site: Site) -> None:
        prediction, key = self.predictions.get(event["made_by"], (None, None))
        pair, rows = self._pair(event), prediction.rows if prediction else None
        truth = pair["truth"]
        if key and rows and not rows.linked:
            rows = self.origins.rows(key, truth)
        elif rows is None and truth:
            rows = self.origins.of_labels(truth)
        n = len(truth or rows or ())
        for metric, value in event["values"].items() if n else ():
            score = Score(
                name=metric,
                site=site,
                at=event["at"],
                rows=rows if rows and len(rows) == n else None,
                uses=(prediction,) if prediction else (),
                value=value,
                n=n,
                unchanged=event["unchanged"],
                in_order=(event["in_order"] or {}).get(metric),
                fold=prediction.fold if prediction else None,
                **pair,
            )
            self.scores.append(self.origins.placed(score))

    def on_fold(self, event: RecordedEvent, site: Site) -> None:
        for pair in reversed(event["pairs"]):  # the test rows are scored before the training rows
            for metric, value in pair["values"].items():
                self.folds[event["model"], event["test"], metric, abs(value)] = pair

    def on_cross_validation(self, event: RecordedEvent, site: Site) -> None:
        fit = replace(self._learn(event, event["model"]["name"], site), crossed=True)
        metric, candidates = event["metric"], event["candidates"]
        sign = -1 if max(event["values"]) <= 0 and direction(metric) == "min" else 1
        shared = {"name": metric, "site": site, "at": event["at"], "series": event["id"], "candidates": candidates}
        shared["uses"] = (self._predict(event, site, fit),)
        folds, tests = [], [self.journals.array(test) for test in event["folds"]]
        for test, value in zip(tests, event["values"], strict=True):
            seen = self.folds.get((fit.name, key_of(test), metric, abs(value)))
            pair = self._pair(seen) if seen and not candidates else {}
            rows = fit.rows.take(test) if fit.rows else None
            folds.append(Score(value=sign * value, n=len(test), rows=rows, **shared, **pair))
        self.scores += [*folds, mean_of_folds(folds, len(np.unique(np.concatenate(tests))))]

    def _learn(self, event: RecordedEvent, name: str, site: Site) -> Learn:
        learn = self._learned_from(event, name, site, "model")
        if event.get("semi_supervised") and learn.rows and learn.values:  # there, -1 says that a row has no label
            labelled = np.flatnonzero(~np.isin(learn.values.values.astype(str), ["-1", "-1.0"]))
            learn = replace(learn, rows=learn.rows.take(labelled), values=Vector(learn.values.values[labelled], ""))
        kept = [self._learned_from(each, name, site, "stopping") for each in event.get("stops_on", ())]
        for each in event.get("frozen", ()):
            fit = self._fit_of(each["model"])
            kept += [*fit.learns, *_by_part(fit, each["learns"])] if fit and each["learns"] else []
        given = {name: event[name] for name in ("label_feature", "model_kind", "supervised") if name in event}
        return replace(learn, uses=tuple(kept), **given)

    def _learned_from(self, given: RecordedEvent, name: str, site: Site, takes: Literal["model", "stopping"]) -> Learn:
        labels = self.origins.vector(given.get("labels"))
        rows = self.origins.rows(given["rows"], labels) if given["rows"] else None
        return Learn(name=name, site=site, at=given.get("at", 0), rows=rows, values=labels, takes=takes)

    def _predict(self, event: RecordedEvent, site: Site, fit: Learn | None) -> Predict:
        model = event["model"]
        given = {name: model[name] for name in ("name", "settings", "classifier", "reads_all_columns")}
        return Predict(site=site, at=event["at"], uses=(fit,) if fit else (), parts=frozenset(model["parts"]), **given)

    def _fit_of(self, model: RecordedEvent) -> Learn | None:
        """A copy of a model is known by what it has learned, unless other rows taught another model the same."""
        if model["fit"]:
            return self.fits.get(model["fit"])
        alike = self.fits_by_state.get(model["state"], [])
        return alike[-1] if len({fit.rows and fit.rows.signature for fit in alike}) == 1 else None

    def _pair(self, event: RecordedEvent) -> dict[str, Any]:
        vectors = {"truth": self.origins.vector(event["truth"]), "values": self.origins.vector(event["predicted"])}
        return {**vectors, "plain": event["plain"], "positive": event["positive"]}

    def _at_hand(self, event: RecordedEvent) -> list[Vector]:
        return [vector for vector in map(self.origins.vector, event["at_hand"]) if vector]


def _by_part(fit: Learn | None, learns: dict[Any, str]) -> list[Learn]:
    """A fit once for each thing that it took from its rows, under the name of the part that did."""
    return [replace(fit, takes=takes, name=name, uses=()) for takes, name in learns.items()] if fit else []


def _merged_by_line(fits: list[Learn]) -> tuple[Learn, ...]:
    """One node for all that a line taught a model, so that a training loop's history does not grow with its steps."""
    merged: dict[object, Learn] = {}
    for fit in fits:
        first = merged.setdefault((fit.site, fit.takes), fit)
        if first is not fit and first.rows and fit.rows:
            new = fit.rows.take(np.flatnonzero(~np.isin(fit.rows.ids, first.rows.ids)))
            if len(new):
                merged[fit.site, fit.takes] = replace(first, rows=RowSet.joined([first.rows, new]), values=None)
    return tuple(merged.values())
