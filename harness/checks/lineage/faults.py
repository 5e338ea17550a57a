"""The faults that a trace can show. Each names the line of the score and the line of its cause.

These are no faults: an encoder that is fitted on all rows, a search's refit, a refit on the training and validation
rows, a final fit after scoring, a bootstrap of the test rows, and rows that a model gets with the label -1.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.checks.lineage.selection import rivals, selection_behind
from harness.checks.lineage.series import telling_date
from harness.claims import within_rounding
from harness.data.dataset import Dataset
from harness.declaration.metric_names import same_metric, split_of
from harness.errors import CheckFailed, CheckWarning, Objection
from harness.recorder.graph import Score, Site, Trace
from harness.recorder.journals import Ints
from harness.records.key import Key
from harness.results.attempt import Attempt, Results
from harness.results.recorded import DeclaredMetric
from harness.results.result import Contradiction, Result
from harness.text import some

_LARGEST_GAP = 0.01  # between a wrong formula's value and the right one, as a share of that, which is only noted
_POOL = "sum over all the batches, and divide once by the number that was summed"
_FORMULAS = {
    "mean of means": ("a mean of the means of unequal batches", _POOL),
    "mean of means by rows": ("a mean of the means of batches with unequal numbers of targets", _POOL),
    "last batch": ("the score of the last batch alone", _POOL),
    "means over rows": ("a sum of the batches' means, divided by the number of rows", _POOL),
    "broadcast": (
        "the result of a broadcast, which sets each prediction against every label",
        "give the predictions and the labels the same shape",
    ),
}


Causes = tuple[tuple[Site, str], ...]  # each line, and what it does; the first is the one to change


@dataclass(frozen=True)
class Fault:
    rule: str  # one of `lineage.Rule`
    message: str  # follows the names of the results
    score: Site
    causes: Causes
    help: str
    declare: str = ""
    quote: str = ""  # of the output
    is_error: bool = True


def findings_of_unreported(scores: Iterable[Score]) -> list[Objection]:
    """Return the findings about held-out scores that the script computed and did not report."""
    held_out = [each for score in scores if not score.training for each in score.evaluations]
    rules = (_of_evaluation, partial(_saw_scored_rows, called_validation=False))
    return findings((Key(each.name), fault) for each in held_out for rule in rules for fault in rule(each))


def allowed_faults(attempt: Attempt) -> set[Key]:
    """Return the results that have a fault which the person has allowed."""
    options = attempt.experiment.checks.get("lineage")
    allowed = options.get("allow") if isinstance(options, dict) else None
    if not allowed or attempt.results.trace is None:
        return set()
    return {key for key, fault in faults_of(attempt.results) if fault.is_error and fault.rule in allowed}


def findings(faults: Iterable[tuple[Key, Fault]], allowed: Collection[str] = ()) -> list[Objection]:
    """Return one finding for each cause, which names all the results that it spoils."""
    found: dict[object, tuple[Fault, dict[Key, None]]] = {}
    for key, fault in faults:
        found.setdefault((fault.help, fault.causes[:1] or fault.score), (fault, {}))[1][key] = None
    return [_finding(fault, list(keys), fault.rule in allowed) for fault, keys in found.values()]


def faults_of(results: Results) -> Iterator[tuple[Key, Fault]]:
    metrics = results.source.experiment.metrics
    declared = {name: DeclaredMetric.of(name, options) for name, options in metrics.items()}
    for key, result in results.items():
        score = result.contradiction.score if result.contradiction else result.node  # a fault may explain a wrong n
        for turn in score.evaluations if score else ():
            if not turn.training:
                yield from ((key, fault) for fault in (*_of_network(turn), *_wrong_formula(turn)))
        if result.contradiction:
            yield key, _contradicted(result, result.contradiction)
        elif result.node and not result.node.statistic:
            yield from ((key, fault) for fault in _of_result(results, result, result.node, declared[key.metric].kind))
    # Also where another number is the result, a reader of the output would take this one for it.
    nodes = {result.node for result in results.values()}
    for each in results.confirmations:
        score = each.score
        is_declared = any(same_metric(one.metric, score.name) for one in declared.values())
        if each.claim.split in ("val", "test") and is_declared and score not in nodes and score.training:
            yield Key(score.name), _training_score(score, called_test=True, quote=str(each.claim.place))


def likeliest_cause(trace: Trace, score: Score) -> tuple[str, list[str]]:
    """Return where labels most likely reached a score's predictions, and notes that quote the lines."""
    seen = [learn for each in score.evaluations for learn, _ in each.exposures if learn.takes == "labels"]
    causes = [(learn.site, f"{learn.name} is fitted with the scored rows' labels") for learn in seen[:1]]
    earlier = [other for other in rivals(trace.scores, score) if other.at <= score.at]
    causes += [(other.site, "other predictions are scored on the same rows") for other in earlier[:1]]
    causes += [*_fit_line(score), (score.site, "the score is computed")]
    return str(causes[0][0]), _quotes(causes)


def _quotes(causes: list[tuple[Site, str]]) -> list[str]:
    """Quote each line once, with the first thing that is said of it."""
    said = dict(causes[::-1])
    return [site.quoted(said[site]) for site in dict(causes)]


def _finding(fault: Fault, keys: list[Key], is_allowed: bool) -> Objection:
    notes = _quotes([*fault.causes, (fault.score, "the score is computed")])
    is_error = fault.is_error and not is_allowed
    allow = f"to report it with a warning, declare `checks: {{lineage: {{allow: [{fault.rule}]}}}}`"
    return (CheckFailed if is_error else CheckWarning)(
        f"{'each of ' * (len(keys) > 1)}{some(keys, 3)} {fault.message}",
        where=str(fault.causes[0][0] if fault.causes else fault.score),
        notes=[*notes, *filter(None, [fault.quote])],
        help=fault.help,
        declare=fault.declare or allow * is_error,
        rule=fault.rule,
        results=keys,
    )


def _contradicted(result: Result, contradiction: Contradiction) -> Fault:
    score, named = contradiction.score, contradiction.named
    if named:
        message = f"is called {named.name}'s, but the predictions that were scored are {score.model}'s"
        causes = ((score.site, f"{score.model}'s predictions are scored"), (named.site, f"{named.name} is fitted"))
        help = f"score {named.name}'s own predictions"
        return Fault("wrong-model", message, score.site, causes, help, quote=result.where)
    if contradiction.about == "n":
        message = f"is reported with n={result.n}, but its value is that of {score.n:,} rows"
        help = "score all the rows together, and print the number that was scored"
        return Fault("wrong-n", message, score.site, (), help, quote=result.where)
    message = f"is not the metric that it is called: the script computed this value as {score.name}"
    declare = f"if that is meant, declare `{result.key.metric}: {{scorer: {score.name}}}`"
    help = f"compute {result.key.metric}, and print that"
    return Fault("wrong-metric", message, score.site, (), help, declare, result.where)


def _of_result(results: Results, result: Result, score: Score, kind: str) -> Iterator[Fault]:
    """`kind` is what the declared name calls the score: "train", "val", "cv", "bootstrap", or nothing."""
    for each in score.evaluations:
        yield from _of_evaluation(each)
    if kind == "train":
        return
    said = (result.claim and result.claim.split, split_of(result.key.metric))
    if score.training or (score.fitted and "train" in said):
        yield _training_score(score, called_test=bool({"val", "test"}.intersection(said)), quote=result.where)
        return
    for each in score.evaluations:
        yield from _saw_scored_rows(each, called_validation="val" in said)
    if results.trace and results.source.dataset and not score.fitted:
        yield from _shuffled_series(results.trace, score, results.source.dataset)
    selection = None if "val" in said else selection_behind(results, result, score)
    if selection:
        others = ((selection.rival.site, "the others are computed"),) if selection.rival else ()
        message = f"is the best of {selection.count} scores, and no fresh rows were scored, so it is too good"
        if not selection.is_sure:
            message = f"is the best of {selection.count} scores, and is too good if it was chosen by them"
        help = "choose on a validation split, and then score the chosen model on rows that played no part in that"
        is_error = selection.is_sure and not (kind == "cv" and score.candidates)
        yield Fault("chosen-on-scored-rows", message, score.site, others, help, is_error=is_error)


def _shuffled_series(trace: Trace, score: Score, data: Dataset) -> Iterator[Fault]:
    """Nothing says that the model is meant to forecast, so this only warns."""
    turn = score.evaluations[0]
    name, split = telling_date(trace, turn, data), turn.test_side or turn.fit
    if name and split:
        message = f"is scored on a shuffled split of dated rows, where the label of the previous `{name}` "
        message += "predicts about as well as the model"
        help = "if the model is to forecast, fit it on the earlier rows and score the later ones"
        causes, declare = ((split.site, "the rows are split"),), f"then declare `time: {name}` under `data`"
        yield Fault("shuffled-series", message, score.site, causes, help, declare, is_error=False)


def _of_evaluation(score: Score) -> Iterator[Fault]:
    """Yield the faults that spoil a score whichever rows it is about."""
    for rule in _label_is_a_feature, _swapped, _auc_of_classes, _encoder_refitted:
        yield from rule(score)


def _saw_scored_rows(score: Score, called_validation: bool) -> Iterator[Fault]:
    """Yield a fault for each `Learn` behind the score whose rows meet the scored rows."""
    resamplers = [step for step in score.rows.history if step.how == "resample"] if score.rows else []
    made = _made_by_resampler(score) if resamplers else ""
    if made:
        causes = (*((step.site, "rows are resampled") for step in resamplers[::-1][:3]), *_fit_line(score))
        help = "split first, and resample only the training rows, as imbalanced-learn's `Pipeline` does"
        message = f"is scored on rows that were resampled before the split: {made}"
        yield Fault("resampled-before-split", message, score.site, causes, help)
    for learn, count in score.exposures:
        causes = ((learn.site, f"{learn.name} is fitted"),)
        alone = f"fit {learn.name} on the training rows alone, as a step of a `Pipeline` is"
        if learn.takes == "labels":
            message = f"rests on features that {learn.name} chose with the scored rows' labels"
            yield Fault("selected-on-scored-rows", message, score.site, causes, alone)
        elif learn.takes == "inputs":
            message = f"rests on {learn.name}, which was fitted on the scored rows"
            yield Fault("scaled-on-scored-rows", message, score.site, causes, alone, is_error=False)
        elif learn.takes == "stopping" and not called_validation:
            message = "is scored on the rows that decided when its training stopped, so it is too good"
            help = "stop early on a validation split of the training rows"
            yield Fault("chosen-on-scored-rows", message, score.site, causes, help)
        elif learn.takes == "model" and not made:
            rows, share = "test rows" if score.test_side else "rows", "all" if count == score.size else f"{count:,}"
            message = f"is scored on {score.size:,} {rows}, and its model was fitted on {share} of them"
            causes += ((score.test_side.site, "the rows are split"),) if score.test_side else ()
            help = "fit the model on the training rows alone, and score only rows that were held out"
            yield Fault("fitted-on-scored-rows", message, score.site, causes, help)


def _made_by_resampler(score: Score) -> str:
    assert score.rows
    synthetic = int(score.rows.synthetic.sum())
    if synthetic:
        return f"{synthetic:,} of the {len(score.rows):,} are synthetic"
    copies = score.fitted or 0
    if score.crossed and score.fit and score.fit.rows:
        folds = [member.rows.ids for member in score.members if member.rows]
        if not folds and score.fold is not None:
            folds = [score.rows.ids[score.fold == fold] for fold in np.unique(score.fold)]
        ordered = np.sort(score.fit.rows.ids)
        copies = sum(_with_a_copy_outside(fold, ordered) for fold in folds or [score.rows.ids])
    return f"{copies:,} of the {len(score.rows):,} are copies of rows that the model is fitted on" if copies else ""


def _with_a_copy_outside(fold: Ints, ordered: Ints) -> int:
    """Count a fold's rows that are also among the others. Folds by group keep a row and its copies together."""
    ids, inside = np.unique(fold, return_counts=True)
    everywhere = np.searchsorted(ordered, ids, side="right") - np.searchsorted(ordered, ids)
    return int(inside[everywhere > inside].sum())


def _training_score(score: Score, called_test: bool, quote: str) -> Fault:
    if called_test:
        message = f"is reported as a test score, but its model was fitted on all {score.size:,} scored rows"
        causes = ((score.site, "the training rows are scored"), *_fit_line(score))
        help = "score the test rows, or call it a training score"
        return Fault("training-score", message, score.site, causes, help, quote=quote)
    message = "is a training score: its model was fitted on the scored rows"
    declare = f"if a training score is meant, declare the metric as `train_{score.name}`"
    help = "hold some rows out, and score those"
    return Fault("training-score", message, score.site, _fit_line(score), help, declare)


def _label_is_a_feature(score: Score) -> Iterator[Fault]:
    feature = score.fit.label_feature if score.fit else None
    if feature:
        column = f"`{feature['name']}`" if feature["name"] else f"column {feature['column'] + 1}"
        message = f"comes from a model that is given the label: {column} of its features says the same"
        yield Fault("label-is-a-feature", message, score.site, _fit_line(score), "take that column out of the features")


def _encoder_refitted(score: Score) -> Iterator[Fault]:
    """Find an encoder of the scored rows that agrees with none that encoded the same column for the fit."""
    fitted = score.fit.rows.history if score.fit and score.fit.rows else ()
    learned = [(step, column, categories) for step in fitted for column, categories in step.codes]
    for step in score.rows.history if score.rows else ():
        for column, ours in step.codes:
            alike = [(other, theirs) for other, name, theirs in learned if name == column and _overlap(ours, theirs)]
            if alike and all(ours[: len(theirs)] != theirs[: len(ours)] for _, theirs in alike):
                causes = ((step.site, "the scored rows are encoded"), (alike[0][0].site, "the fitted rows are encoded"))
                message = f"is scored on rows to which {step.name} gave other codes than the model learned"
                help = "fit the encoder once, on the training rows, and only transform the scored rows with it"
                yield Fault("encoder-refitted", message, score.site, causes, help)


def _overlap(ours: Collection[int], theirs: Collection[int]) -> bool:
    """Are these the categories of one column? An array's columns have no names to tell."""
    return 2 * len(set(ours) & set(theirs)) >= min(len(ours), len(theirs))


def _swapped(score: Score) -> Iterator[Fault]:
    if score.in_order is not None and not within_rounding(score.value, score.in_order, 9):
        message = f"is computed with truth and prediction swapped: it is {score.in_order:.4g}, not {score.value:.4g}"
        help = "pass the true labels first, and the predictions second"
        yield Fault("swapped-arguments", message, score.site, (), help)


def _auc_of_classes(score: Score) -> Iterator[Fault]:
    prediction, values = score.prediction, score.values
    if prediction and values and values.values.ndim == 1 and score.name.startswith(("roc_auc", "average_precision")):
        thresholded = not score.unchanged and np.isin(values.values, (0, 1)).all()
        if prediction.gives_classes or thresholded:
            message = "is computed from predicted classes, so its curve has only one point"
            yield Fault("auc-of-classes", message, score.site, (), "pass it `predict_proba` or `decision_function`")


def _fit_line(score: Score) -> Causes:
    return ((score.fit.site, f"{score.fit.name} is fitted"),) if score.fit else ()


def remarks(result: Result) -> Iterator[str]:
    """Say what a reader should know of a result that has no fault."""
    for each in result.node.evaluations[:1] if result.node else ():
        if _formula(each):
            yield f"{result.key} is {_formula(each)[0]}; over all {each.n:,} {each.unit} it is {each.right:.4g}"
        if each.network and each.network.origin == "loaded":
            yield f"no recorded step trained {each.model}, so the rows that its weights learned from are not seen"


def _formula(score: Score) -> tuple[str, ...]:
    return _FORMULAS.get(score.formula.rstrip(" 0123456789"), ())


def _wrong_formula(score: Score) -> Iterator[Fault]:
    right = score.right or 0
    if _formula(score) and not (right and abs(score.value - right) <= _LARGEST_GAP * abs(right)):
        what, help = _formula(score)
        message = f"is {what}: over all {score.n:,} {score.unit} it is {right:.4g}, not {score.value:.4g}"
        yield Fault("wrong-formula", message, score.site, (), help)


def _of_network(score: Score) -> Iterator[Fault]:
    """Yield the faults in how a network was scored. Which rows it learned from is asked as for any model."""
    network = score.network
    if network is None or score.prediction is None:
        return
    called = (score.prediction.site, f"{score.model} is called")
    if network.noise:
        message = f"is scored with {network.noise} in training mode"
        help = "call the network's `eval()` before scoring, and pass `training=self.training` to `F.dropout`"
        yield Fault("training-mode", message, score.site, (called,), help)
    if network.loader:
        message = f"is scored on {score.size:,} of {network.size:,} rows, since its loader dropped the last batch"
        help = "give that loader `drop_last=False`"
        yield Fault("dropped-batch", message, score.site, ((network.loader, "the loader is made"),), help)
    if network.live and network.load:
        message = "is scored with the latest weights, since the state that was restored went on learning with them"
        causes = ((network.live, "the state is taken"), (network.load, "it is restored"))
        yield Fault("wrong-weights", message, score.site, causes, "keep `copy.deepcopy` of the `state_dict()`")
    elif network.origin == "fresh":
        message = "is scored with weights that were never trained or loaded"
        missed = ((network.load, "some weights are not found in the state"),) if network.load else ()
        help = "load them with `strict=True`" if missed else "score the network that was trained, or load its weights"
        yield Fault("wrong-weights", message, score.site, (*missed, called), help)
