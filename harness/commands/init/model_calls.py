"""What a first run's calls to a model's API add to the draft: the table that was asked about, n, and a tolerance."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.commands.init.first_run import FirstRun
from harness.commands.init.metrics import Metrics
from harness.data.dataset import Dataset
from harness.declaration.data import Data, Table
from harness.results.asked import Cells

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class AskedTable:
    table: Table
    frame: pd.DataFrame
    rows: int  # that the model was asked about, or shown as examples
    is_whole: bool  # was it asked about every row?


def asked_table(run: FirstRun, tables: Iterable[tuple[Table, pd.DataFrame]]) -> AskedTable | None:
    """Of these tables, the one whose rows are the subject of most requests. Examples are the same in many."""
    found = []
    for table, frame in tables:
        asked = Cells(Dataset(Data(file=table), "test", run.inputs.__getitem__)).asked(run.record.tape)
        requests = len({request.offset for request in asked.first.values()})
        found += [(requests, AskedTable(table, frame, len(asked.rows), len(asked.rows) == len(frame)))] * bool(requests)
    return max(found, key=lambda each: (each[0], each[1].rows))[1] if found else None


def with_calls(run: FirstRun, metrics: Metrics, data: Data | None, split: str) -> Metrics:
    """A model's replies vary from run to run, and a score without an n is about the rows that were asked about."""
    if run.record.tape is None:
        return metrics
    asked = data and Cells(Dataset(data, split, run.inputs.__getitem__)).asked(run.record.tape)
    n = len(asked.rows) if asked and asked.is_sure else 0
    drafted = []
    for metric in metrics.drafted:
        results = {key: replace(result, n=result.n or n or None) for key, result in metric.results.items()}
        drafted.append(replace(metric, options=metric.options | {"tolerance": "noise"}, results=results))
    return replace(metrics, drafted=drafted)
