"""The recorder: what an unchanged script fits, predicts and scores. Importing this loads no numerical library.

`inside` runs in the script's Python and writes events. `recording` reads them into scores, `matching` finds those in
the output, `binding` gives them to the declared metrics, and `tracing` finds their rows in the declared data.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.observers.recorder.launch import prepare

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.declaration.experiment import Experiment
    from harness.records.attempt_record import AttemptRecord
    from harness.records.key import Key
    from harness.records.observation import Observation, Unread

__all__ = ["bind", "line_to_blame", "prepare", "uncertain_ids"]


def bind(
    reported: Mapping[Key, Observation | Unread], experiment: Experiment, record: AttemptRecord, dataset: Dataset | None
) -> dict[Key, Observation | Unread]:
    """The final observations, from those that were read and the record's recording. `dataset` is the true data."""
    from harness.observers.recorder.binding import Binder
    from harness.observers.recorder.recording import read_recording

    recording = read_recording(record.recording)
    return Binder(experiment, recording, record.output, dataset, redrawn=record.view == "redrawn").bind(reported)


def line_to_blame(record: AttemptRecord, observation: Observation) -> tuple[str, list[str]]:
    """Where labels most likely reached a recorded score's predictions, and notes that quote the lines."""
    if observation.call is None:
        return "", []
    from harness.observers.recorder.blame import blame
    from harness.observers.recorder.recording import read_recording

    recording = read_recording(record.recording)
    return blame(recording, recording.scores[observation.call])


def uncertain_ids(observation: Observation) -> list[str]:
    """The predicted ids that could as well be those of identical rows, perhaps of training rows."""
    return [] if observation.rows is None else list(observation.rows.attrs.get("uncertain", []))
