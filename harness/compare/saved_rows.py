"""The rows behind each result: found in an attempt, saved in its run's folder, and read from there again."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pandas as pd

from harness.compare.difference import Side, is_exact
from harness.data.predictions import is_predicted
from harness.errors import Inconclusive, Skipped, Undecided
from harness.records.receipt import Receipt
from harness.results.attempt import Attempt
from harness.scoring import Scorer
from harness.stats.result_rows import SAMPLE, ResultRows

INDEX = "scored/index.json"  # it names each key's table
HOW_TO_GET_ROWS = "declare `predictions` (or `record`) and `data.label`, or declare `samples`"


def rows_behind(attempt: Attempt, key: str) -> ResultRows:
    """Raises Skipped, with what to declare, where the result rests on no rows that the harness has."""
    frame = _frame(attempt, key)
    if SAMPLE in frame:
        return ResultRows(frame)
    scorer = attempt.results.scorer(key)
    if scorer is None:
        raise Skipped("declare the metric's `scorer`")
    if scorer.reads_labels and "label" not in frame:
        raise Skipped("declare `data.label`")
    return ResultRows(frame, scorer)


def save_rows(attempt: Attempt, keys: Iterable[str], folder: Path) -> None:
    frames = {}
    for key in keys:
        with suppress(Undecided):
            frames[key] = _frame(attempt, key)
    distinct = {id(frame): frame for frame in frames.values()}  # the results of one part share their frame
    if distinct:
        names = {identity: f"scored/{number}.csv" for number, identity in enumerate(distinct, 1)}
        (folder / INDEX).parent.mkdir(exist_ok=True)
        for identity, frame in distinct.items():
            frame.to_csv(folder / names[identity], index=False)
        (folder / INDEX).write_text(json.dumps({key: names[id(frame)] for key, frame in frames.items()}))


class SavedRows:
    """What `save_rows` left in a run's folder, which may be on another machine."""

    def __init__(self, receipt: Receipt, folder: Path | None) -> None:
        self.receipt, self.metrics, self.folder = receipt, receipt.metrics, folder
        self._tables: dict[str, pd.DataFrame] = {}  # by file, since many results may share one

    @cached_property
    def files(self) -> dict[str, str]:
        """The table of each key that has one."""
        if self.folder is None:
            return {}
        with suppress(OSError, ValueError, AttributeError):
            index = json.loads((self.folder / INDEX).read_bytes())
            return {key: f"scored/{Path(str(name)).name}" for key, name in index.items()}
        # In the folders of the first release, all results share one table.
        return dict.fromkeys(self.metrics, "scored.csv") if (self.folder / "scored.csv").is_file() else {}

    def read(self, key: str) -> pd.DataFrame:
        """Raises Inconclusive."""
        run = self.receipt.id
        if self.folder is None or key not in self.files:
            if not any(map(is_exact, self.metrics.values())):
                raise Inconclusive(f"run {run} has no labelled predictions; {HOW_TO_GET_ROWS}")
            if self.files:
                raise Inconclusive(f"run {run} has no predictions for it")
            raise Inconclusive(f"the predictions of run {run} are not in this project's .harness folder")
        name = self.files[key]
        if name in self._tables:
            return self._tables[name]
        try:
            rows = pd.read_csv(self.folder / name, dtype=str, na_filter=False)
            rows = rows.astype({SAMPLE: float}) if SAMPLE in rows else rows
        except (OSError, ValueError) as error:
            raise Inconclusive(f"the predictions of run {run} cannot be read: {error}") from None
        if rows.empty or "id" not in rows or not (SAMPLE in rows or any(map(is_predicted, rows.columns))):
            raise Inconclusive(f"the predictions of run {run} are damaged")
        self._tables[name] = rows
        return rows

    def side(self, key: str, scorer: Scorer | None) -> Side:
        """Return this result as one side of a difference. Its rows are read only if they are needed."""

        def rows() -> list[ResultRows]:
            frame = self.read(key)
            if scorer is None and SAMPLE not in frame:
                raise Inconclusive("it is not known how to compute it; declare its `scorer`")
            return [ResultRows(frame, None if SAMPLE in frame else scorer)]

        return Side.of(self.receipt, key, rows)


def _frame(attempt: Attempt, key: str) -> pd.DataFrame:
    """Predictions that can be scored come first, since samples are the command's own marks."""
    part = attempt.part(key)
    predicted = attempt.rows.dataset is not None and part.rows.has_predictions
    samples = None if predicted and attempt.results.scorer(key) else _samples(attempt, key)
    if samples is not None:
        return samples
    if not predicted:
        raise Skipped(HOW_TO_GET_ROWS)
    return part.rows.aligned


def _samples(attempt: Attempt, key: str) -> pd.DataFrame | None:
    scores, data = attempt.results.samples.by_id(attempt.results[key]), attempt.rows.dataset
    if scores is None:
        return None
    frame = pd.DataFrame({"id": scores.index.astype(str), SAMPLE: scores.to_numpy(float)})
    if data and data.spec.group:
        rows = data.splits.get(data.split, data.whole)
        frame["group"] = frame["id"].map(dict(zip(data.ids(rows), rows[data.spec.group], strict=True)))
        if frame["group"].isna().any():
            raise Inconclusive("some samples have an id that is not in the data, so their groups are not known")
    return frame
