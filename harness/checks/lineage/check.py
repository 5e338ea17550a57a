"""Judge each recorded result against its model, as that was when it predicted."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, Inconclusive, Objection, Skipped
from harness.plugins.marks import check
from harness.records.observation import Observation
from harness.text import some

if TYPE_CHECKING:
    from harness.plugins.attempt import Attempt

UNSEEN = "work done in pandas or NumPy before the split is not seen"


def _applies(experiment: Experiment) -> bool:
    return experiment.record and not experiment.blind


@check("lineage", applies=_applies)
def lineage(attempt: Attempt) -> Generator[Objection, None, str]:
    """A reported score is on rows that no model, feature selector or resampler has seen, and no feature is the label.

    It also fails a training score that is printed as a test score, and a metric whose arguments are swapped.
    """
    if not attempt.experiment.record:
        raise Skipped("declare `record: true`")
    if attempt.experiment.blind:
        raise Skipped("the labels are in no copy, so the command scores nothing")
    observations = {key: found for key, found in attempt.observations.items() if isinstance(found, Observation)}
    from harness.checks.lineage.faults import Faults
    from harness.observers.recorder.binding import why_nothing_binds
    from harness.observers.recorder.recording import read_recording

    recording = read_recording(attempt.record.recording)
    if not observations:
        raise Blocked("no metric could be read")
    scores = {key: recording.scores[found.call] for key, found in observations.items() if found.call is not None}
    if not scores:
        help = "compute it with one of scikit-learn's metrics, and print what that returns"
        raise Inconclusive(f"{some(observations)}: {why_nothing_binds(recording)}", help=help)
    if not (of_models := {key: score for key, score in scores.items() if not score.statistic}):
        raise Skipped("its results are statistics of all their rows, with no model that predicts other rows")
    found = Faults(attempt, recording, of_models).all()
    yield from found
    if any(isinstance(objection, CheckFailed) for objection in found):
        return ""
    if recording.problems:
        raise Inconclusive(f"the recorder missed some calls ({some(recording.problems, 2)})")
    if unknown := {score.site: key for key, score in of_models.items() if score.fitted is None}:
        raise Inconclusive(
            f"no recorded `fit` and `predict` are behind {some(f'{key} at {site}' for site, key in unknown.items())}",
            help="fit the model in this command, through scikit-learn's API, and score what its `predict` returns",
        )
    unbound = [key for key in observations if key not in scores]
    return "; ".join([*([f"no recorded call returned {some(unbound)}"] if unbound else []), UNSEEN])
