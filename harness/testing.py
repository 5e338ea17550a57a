"""Try a check under pytest, with no project and no command."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

import pandas as pd

from harness.data.dataset import Dataset
from harness.declaration.experiment import Experiment
from harness.engine.judge import Judge
from harness.errors import Blocked
from harness.plugins.marks import Check, marks
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.receipt import Evidence, Finding, State
from harness.results import rows
from harness.results.attempt import Attempt
from harness.results.resolve import resolve
from harness.workspace.process import Outcome

TableLike = pd.DataFrame | Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Result:
    state: State
    reason: str
    findings: list[Finding]
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The findings, as the person reads them."""
        return "\n\n".join(map(str, self.findings))


def make_attempt(
    folder: Path,
    *,
    metrics: Mapping[str, tuple[float, int]] | None = None,
    output: str = "",
    splits: Mapping[str, TableLike] | None = None,
    predictions: TableLike | None = None,
    summary: str = "",
    declare: Mapping[str, Any] | None = None,
) -> Attempt:
    """Make an attempt that printed these values and n. Its tables are written to `folder`, and read back.

    Columns called id, label, group and time are declared as such. `declare` adds or replaces experiment keys.
    """
    metrics = {"accuracy": (0.5, 1)} if metrics is None and not output else metrics or {}
    keys: dict[str, Any] = {"command": "true", "metrics": list(metrics) or ["accuracy"]}
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in (splits or {}).items():
        (frame := pd.DataFrame(table)).to_csv(folder / f"{name}.csv", index=False)
        data = keys.setdefault("data", {"splits": {}})
        data["splits"][name] = f"{name}.csv"
        data |= {column: column for column in ("id", "label", "group", "time") if column in frame}
    if predictions is not None:
        pd.DataFrame(predictions).to_csv(folder / "predictions.csv", index=False)
        keys["predictions"] = "predictions.csv"
    experiment = Experiment.model_validate(keys | dict(declare or {}))
    printed = "".join(f"{name}={value} n={n}\n" for name, (value, n) in metrics.items())
    record = AttemptRecord(
        Submission(experiment.command or "", summary=summary),
        Outcome(0, printed + output),
        outputs={path: folder / path for path in experiment.outputs},
    )
    dataset = Dataset(experiment.data, experiment.evaluated, folder.joinpath) if experiment.data else None
    return Attempt(experiment, resolve(rows.Rows(experiment, record, dataset), {}), _Folder(folder))


def run_check(function: Callable[..., Any], attempt: Attempt, **options: Any) -> Result:
    """Have the real judge call one check. Options are validated as in YAML, and a crash is raised."""
    check = next((mark for mark in marks(function) if isinstance(mark, Check)), None)
    if check is None:
        raise TypeError(f"{function.__name__} is not marked with @check")
    check.arguments(options)
    judge = Judge(attempt.experiment.model_copy(update={"checks": {check.name: options}}), {check.name: check})
    moments = check.moments(attempt.experiment)
    judgement = judge.look([attempt], "attempt" if "attempt" in moments else moments[0])
    if judgement.crash:
        raise RuntimeError(judgement.crash)
    verdict = judgement.verdicts[check.name]
    return Result(verdict.state, verdict.reason, judgement.findings(), list(verdict.evidence))


@dataclass(frozen=True)
class _Folder:
    """A workspace in which no command can be run."""

    folder: Path
    jobs: int = 1
    seconds_left: float = math.inf

    def announce(self, text: str) -> None:
        """Nobody is watching."""

    def shell(self, command: str) -> NoReturn:
        raise Blocked("no command has run")

    def reruns(
        self, changes: object, seconds: float | None, replay: bool, startup: str = "", free: bool = False
    ) -> NoReturn:
        raise RuntimeError("an attempt from `make_attempt` has no command to rerun")

    def for_check(self) -> AbstractContextManager[Self]:
        return nullcontext(self)
