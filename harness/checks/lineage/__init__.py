"""Judge each recorded result against its model, as that was when it predicted."""

from collections.abc import Generator
from typing import Literal

from harness.declaration.experiment import Experiment as Experiment
from harness.errors import Blocked, CheckFailed, Inconclusive, Objection, Skipped
from harness.plugins.marks import check
from harness.records.key import Key as Key
from harness.results.attempt import Attempt
from harness.text import first, some

Rule = Literal[
    "fitted-on-scored-rows",
    "training-score",
    "resampled-before-split",
    "label-is-a-feature",
    "selected-on-scored-rows",
    "scaled-on-scored-rows",
    "chosen-on-scored-rows",
    "encoder-refitted",
    "shuffled-series",
    "swapped-arguments",
    "auc-of-classes",
    "wrong-n",
    "wrong-metric",
    "wrong-model",
    "training-mode",
    "dropped-batch",
    "wrong-formula",
    "wrong-weights",
]


@check("lineage", applies=lambda experiment: experiment.record and not experiment.blind)
def lineage(attempt: Attempt, allow: list[Rule] | None = None) -> Generator[Objection, None, str]:
    """A reported score is on rows that played no part in fitting or choosing its model, and no feature is the label.

    Its printed n, metric and model are those of the score. `allow` names the rules whose errors become warnings.
    """
    if not attempt.experiment.record:
        raise Skipped("declare `record: true`")
    if attempt.experiment.blind:
        raise Skipped("the labels are in no copy, so the command scores nothing")
    results, trace = attempt.results, attempt.results.trace
    if not results or trace is None:
        raise Blocked("no metric could be read")
    from harness.checks.lineage.faults import faults_of, findings, remarks
    from harness.recorder.confirm import why_unconfirmed

    found = findings(faults_of(results), allow or [])
    yield from found
    if any(isinstance(objection, CheckFailed) for objection in found):
        return ""
    scores = {key: result.node for key, result in results.items() if result.node}
    if attempt.calls.requests and not trace.fits:
        raise Skipped("the model is behind an API, so the script fits nothing")
    if not scores:
        help = "compute it with one of scikit-learn's metrics, and print what that returns"
        raise Inconclusive(f"{some(results)}: {why_unconfirmed(trace)}", help=help)
    of_models = {key: score for key, score in scores.items() if not score.statistic}
    if not of_models:
        raise Skipped("its results are statistics of all their rows, with no model that predicts other rows")
    if trace.problems:
        raise Inconclusive(why_unconfirmed(trace))
    unknown = {score.site: key for key, score in of_models.items() if score.fitted is None}
    places = some(f"{key} at {site}" for site, key in unknown.items())
    if unknown and all(of_models[key].network for key in unknown.values()):
        reason = f"it is not known which rows gave {places}, or which rows its weights learned from"
        raise Inconclusive(f"{reason}, as for an average of weights")
    if unknown:
        help = "fit the model in this command, with scikit-learn's API or PyTorch, and score what it returns"
        raise Inconclusive(f"no recorded `fit` and `predict` are behind {places}", help=help)
    unconfirmed = [key for key in results if key not in scores]
    notes = [f"nothing recorded confirms {some(unconfirmed)}"] if unconfirmed else []
    notes += first(list(dict.fromkeys(note for result in results.values() for note in remarks(result))), 4)
    return "; ".join(notes)
