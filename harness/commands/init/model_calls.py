"""What a first run's calls to a model's API add to the draft: the table that was asked about, n, and a tolerance."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.commands.init.first_run import FirstRun
from harness.commands.init.metrics import Metrics
from harness.data.dataset import Dataset
from harness.declaration.data import Data, Table
from harness.results.asked import asked_about

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class AskedTable:
    table: Table
    frame: pd.DataFrame
    requests: int  # that were the first about one of its rows
    n: int  # the rows that were asked about, or 0 if the requests do not show that


def asked_table(run: FirstRun, tables: Iterable[tuple[Table, pd.DataFrame]]) -> AskedTable | None:
    """Of these tables, the one whose rows are the subject of most requests. Examples are the same in many."""
    found = []
    for table, frame in tables:
        asked = asked_about(Dataset(Data(file=table), "test", run.inputs.__getitem__), run.record.tape)
        is_sure = asked.is_sure or len(asked.rows) == len(frame)
        found.append(AskedTable(table, frame, asked.requests, len(asked.rows) if is_sure else 0))
    return max((each for each in found if each.requests), key=lambda each: (each.requests, each.n), default=None)


def with_calls(run: FirstRun, metrics: Metrics, asked: int) -> Metrics:
    """A model's replies vary from run to run, and a score without an n is about the rows that were `asked` about."""
    if run.record.tape is None:
        return metrics
    drafted = []
    for metric in metrics.drafted:
        results = {key: replace(result, n=result.n or asked or None) for key, result in metric.results.items()}
        drafted.append(replace(metric, options=metric.options | {"tolerance": "noise"}, results=results))
    return replace(metrics, drafted=drafted)
