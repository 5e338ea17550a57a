"""Judge each recorded result against its model, as that was when it predicted."""

from __future__ import annotations

from collections.abc import Generator
from typing import Literal

from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, Inconclusive, Objection, Skipped
from harness.plugins.marks import check
from harness.records.key import Key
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


def _applies(experiment: Experiment) -> bool:
    return experiment.record and not experiment.blind


@check("lineage", applies=_applies)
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
    from harness.checks.lineage.faults import findings
    from harness.checks.lineage.networks import remarks
    from harness.recorder.confirm import why_unconfirmed

    found = findings(results, allow or [])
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
    if unknown and all(of_models[key].network for key in unknown.values()):
        raise Inconclusive(
            f"it is not known which rows gave {some(f'{key} at {site}' for site, key in unknown.items())}, or which "
            "rows its weights learned from, as for an average of weights"
        )
    if unknown:
        raise Inconclusive(
            f"no recorded `fit` and `predict` are behind {some(f'{key} at {site}' for site, key in unknown.items())}",
            help="fit the model in this command, with scikit-learn's API or PyTorch, and score what it returns",
        )
    unconfirmed = [key for key in results if key not in scores]
    notes = [f"nothing recorded confirms {some(unconfirmed)}"] if unconfirmed else []
    notes += first(list(dict.fromkeys(note for result in results.values() for note in remarks(result))), 4)
    return "; ".join(notes)


def allowed_faults(attempt: Attempt) -> set[Key]:
    """The results that have a fault which the person has allowed."""
    options = attempt.experiment.checks.get("lineage")
    allowed = options.get("allow") if isinstance(options, dict) else None
    if not allowed or attempt.results.trace is None:
        return set()
    from harness.checks.lineage.faults import faults_of

    return {key for key, fault in faults_of(attempt.results) if fault.is_error and fault.rule in allowed}
