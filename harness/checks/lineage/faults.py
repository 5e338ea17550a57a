"""The faults that a recording can show. Each names the line of the score and the line of its cause."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harness.declaration.metric_names import direction
from harness.errors import CheckFailed, CheckWarning, Objection
from harness.observers.recorder.binding import Declared
from harness.observers.recorder.blame import rivals, steps_that_saw
from harness.observers.recorder.facts import Score, Site
from harness.observers.recorder.matching import bound_numbers, identity_of, same_metric, too_short
from harness.observers.recorder.printed_numbers import split_named
from harness.observers.recorder.recording import Recording
from harness.records.key import Key
from harness.records.observation import Observation, within_rounding
from harness.text import some

if TYPE_CHECKING:
    from harness.plugins.attempt import Attempt

_MANY = 4  # scores on the same rows, of which the best is no longer an honest estimate


@dataclass(frozen=True)
class Fault:
    kind: type[Objection]
    message: str  # follows the names of the results
    score: Site
    causes: tuple[tuple[Site, str], ...]  # each line, and what it does; the first is the one to change
    help: str
    declare: str = ""
    quote: str = ""  # of the output


class Faults:
    def __init__(self, attempt: Attempt, recording: Recording, scores: Mapping[Key, Score]) -> None:
        self.attempt, self.recording, self.scores = attempt, recording, scores
        self.printed = bound_numbers(recording, attempt.output)
        self.declared = {key: Declared.of(key.metric, attempt.options(key).scorer) for key in scores}

    def all(self) -> list[Objection]:
        """One finding for each cause, however many results it spoils."""
        found: dict[object, tuple[Fault, dict[str, None]]] = {}
        faults = [(str(key), fault) for key, score in self.scores.items() for fault in self._of_result(key, score)]
        for name, fault in [*self._printed_as_test(), *faults, *self._left_out()]:
            found.setdefault((fault.help, fault.causes[:1] or fault.score), (fault, {}))[1][name] = None
        return [_finding(fault, list(names)) for fault, names in found.values()]

    def _of_result(self, key: Key, score: Score) -> Iterator[Fault]:
        # Each fold of a loop has its own model. Those of `cross_val_score` share their rows and steps.
        each = score.members if score.members and not score.crossed else (score,)
        for one in each:
            yield from _label_is_a_feature(one)
            yield from _swapped(one)
            yield from _auc_of_classes(one)
        if self.declared[key].prefix == "train":
            return
        if self._said(key, score) == {"train"} and score.fitted:
            yield _only_training(score)
            return
        for one in each:
            yield from _fitted_on_scored_rows(one, called_test="test" in self._said(key, score))
            yield from () if one.training else _steps_saw_scored_rows(one)
        yield from self._best_of_many(score)

    def _said(self, key: Key, score: Score) -> set[str]:
        """The splits that the output, a results file or the declared name give to a result."""
        observation = self.attempt.observations[key]
        assert isinstance(observation, Observation)
        said = {each.number.split for each in self.printed if each.score is score}
        if not observation.where.startswith("output line"):
            said.add(split_named(observation.where.rpartition(": ")[2]))
        return {
            "train" if split == "train" else "test"
            for split in (*said, self.declared[key].prefix)
            if split in ("train", "val", "test")
        }

    def _printed_as_test(self) -> Iterator[tuple[str, Fault]]:
        """Also where another number is the result: a reader of the output would take this one for it."""
        metrics = {declared.metric for declared in self.declared.values()}
        for each in self.printed:
            score = each.score
            if (
                each.number.split in ("val", "test")
                and score.training
                and any(same_metric(m, score.metric) for m in metrics)
            ):
                yield score.metric, _training_as_test(score, each.where)

    def _left_out(self) -> Iterator[tuple[str, Fault]]:
        """`by: model` stands for all the results, so one that cannot bind must not just be missing."""
        metrics = {declared.metric: key.metric for key, declared in self.declared.items() if "model" in key.by}
        for each in too_short(self.recording, self.attempt.output) if metrics else ():
            if name := metrics.get(each.score.metric):
                message = "may lack a result: a number has too few digits to tell which call returned it"
                yield name, Fault(CheckWarning, message, each.score.site, (), "print four digits", quote=each.where)

    def _best_of_many(self, score: Score) -> Iterator[Fault]:
        if score.training or score.rows is None or (better := direction(score.metric)) is None:
            return
        results = set(map(identity_of, self.scores.values()))
        others = rivals(self.recording, score)
        margins = [(score.value - other.value) * (1 if better == "max" else -1) for other in others]
        hidden = [other for other in others if identity_of(other) not in results]
        chosen = len(hidden) >= _MANY - 1 and min(margins) >= -1e-12 and max(margins) > 0
        if not chosen and score.candidates < _MANY:
            return
        later = (other for other in self.recording.scores if other.at > score.at and not other.training)
        if not any(other.rows and not other.rows.among(score.rows).any() for other in later):
            yield Fault(
                CheckWarning,
                f"is the best of {score.candidates or len(others) + 1} scores on the same rows, so it is too good",
                score.site,
                ((hidden[0].site, "the others are computed"),) if chosen else (),
                "choose on a validation split, and then score the chosen model on rows that played no part in that",
            )


def _finding(fault: Fault, names: list[str]) -> Objection:
    lines = dict(fault.causes[::-1])
    notes = [
        site.quoted(lines.get(site, "the score is computed"))
        for site in dict.fromkeys([*dict(fault.causes), fault.score])
    ]
    return fault.kind(
        f"{'each of ' * (len(names) > 1)}{some(names, 3)} {fault.message}",
        where=str(fault.causes[0][0] if fault.causes else fault.score),
        notes=[*notes, *filter(None, [fault.quote])],
        help=fault.help,
        declare=fault.declare,
    )


def _fit_line(score: Score) -> tuple[tuple[Site, str], ...]:
    return ((score.fit.site, f"{score.fit.name} is fitted"),) if score.fit else ()


def _label_is_a_feature(score: Score) -> Iterator[Fault]:
    if score.fit and (feature := score.fit.label_feature):
        column = f"`{feature['name']}`" if feature["name"] else f"column {feature['column'] + 1}"
        message = f"comes from a model that is given the label: {column} of its features says the same"
        yield Fault(CheckFailed, message, score.site, _fit_line(score), "take that column out of the features")


def _swapped(score: Score) -> Iterator[Fault]:
    if score.in_order is not None and not within_rounding(score.value, score.in_order, 9):
        message = f"is computed with truth and prediction swapped: it is {score.in_order:.4g}, not {score.value:.4g}"
        yield Fault(CheckFailed, message, score.site, (), "pass the true labels first, and the predictions second")


def _auc_of_classes(score: Score) -> Iterator[Fault]:
    if (
        score.metric.startswith(("roc_auc", "average_precision"))
        and score.predicted
        and score.predicted.values.ndim == 1
    ):
        thresholded = not score.unchanged and score.fit and np.isin(score.predicted.values, (0, 1)).all()
        if score.from_classes or thresholded:
            message = "is computed from predicted classes, so its curve has only one point"
            yield Fault(CheckWarning, message, score.site, (), "pass it `predict_proba` or `decision_function`")


def _fitted_on_scored_rows(score: Score, called_test: bool) -> Iterator[Fault]:
    rows, fit = score.rows, score.fit
    if rows is None:
        return
    resamplers = [(step.site, f"{step.name} resamples") for step in rows.steps if step.kind == "resample"][-1:]
    if score.training and called_test:
        yield _training_as_test(score)
    elif resamplers and (made := _made_by_resampler(score)):
        message = f"is scored on rows that a resampler made: {made}"
        help = "split first, and resample only the training rows, as imbalanced-learn's `Pipeline` does"
        yield Fault(CheckFailed, message, score.site, (*resamplers, *_fit_line(score)), help)
    elif score.fitted and fit and score.test_side:
        message = f"is scored on {score.n:,} test rows, and its model was fitted on {_share(score)} of them"
        causes = (*_fit_line(score), (score.test_side.site, "the rows are split"))
        yield Fault(CheckFailed, message, score.site, causes, "fit the model on the training side of that split alone")
    elif score.training:
        yield _only_training(score)
    elif score.fitted:
        message = f"is scored on {score.n:,} rows, and its model was fitted on {_share(score)} of them"
        yield Fault(CheckWarning, message, score.site, _fit_line(score), "score only rows that were held out")


def _made_by_resampler(score: Score) -> str:
    assert score.rows
    if synthetic := int(score.rows.synthetic.sum()):
        return f"{synthetic:,} of the {len(score.rows):,} are synthetic"
    if score.crossed and score.fit and score.fit.rows:
        ids, counts = np.unique(score.fit.rows.ids, return_counts=True)
        copies = int(np.isin(score.rows.ids, ids[counts > 1]).sum())
    else:
        copies = 0 if score.training else score.fitted or 0
    return f"{copies:,} of the {len(score.rows):,} are copies of rows that the model is fitted on" if copies else ""


def _share(score: Score) -> str:
    return "all" if score.fitted == score.n else f"{score.fitted:,}"


def _only_training(score: Score) -> Fault:
    return Fault(
        CheckWarning,
        "is a training score: its model was fitted on the scored rows",
        score.site,
        _fit_line(score),
        "hold some rows out, and score those",
        declare=f"if a training score is meant, declare the metric as `train_{score.metric}`",
    )


def _training_as_test(score: Score, quote: str = "") -> Fault:
    message = f"is reported as a test score, but its model was fitted on all {score.n:,} scored rows"
    causes = ((score.site, "the training rows are scored"), *_fit_line(score))
    return Fault(
        CheckFailed, message, score.site, causes, "score the test rows, or call it a training score", quote=quote
    )


def _steps_saw_scored_rows(score: Score) -> Iterator[Fault]:
    for step in steps_that_saw(score):
        causes = ((step.site, f"{step.name} is fitted"),)
        help = f"fit {step.name} on the training rows alone, as a step of a `Pipeline` is"
        if step.kind == "labels":
            message = f"rests on features that {step.name} chose with the scored rows' labels"
            yield Fault(CheckFailed, message, score.site, causes, help)
        else:
            yield Fault(
                CheckWarning, f"rests on {step.name}, which was fitted on the scored rows", score.site, causes, help
            )
