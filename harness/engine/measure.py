"""The metrics of an attempt that passed, as a receipt has them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import HarnessError, Skipped
from harness.plugins.attempt import Attempt
from harness.records.receipt import Metric
from harness.stats.intervals import interval
from harness.workspace.digests import of_bytes

if TYPE_CHECKING:
    import pandas as pd


def measure(attempt: Attempt, reasons: dict[str, str]) -> dict[str, Metric]:
    metrics = attempt.metrics
    for name, metric in metrics.items():
        scorer = attempt.scorer(name)
        found = interval(
            metric.value, metric.n, metric.digits, scorer, lambda: scored(attempt), lambda: groups(attempt)
        )
        if found:
            metric.interval, metric.interval_method = found
        metric.further = _further(attempt, name, metric, reasons)
    return metrics


def require_scorable(attempt: Attempt) -> None:
    """In a blind run no printed value can settle what `f1` means, and no agent can either."""
    from harness.scoring import Unscorable

    labels = attempt.text_splits[attempt.data.split][attempt.data.spec.label]
    perfect = labels.to_frame("label").assign(prediction=labels)
    for name in attempt.experiment.metrics:
        scorer = attempt.scorer(name)
        try:
            if scorer and scorer.family.reads in ("classes", "numbers"):
                scorer.score(perfect)
        except Unscorable as error:
            raise HarnessError(f"a blind run cannot score {name}: {error}") from None


def scored(attempt: Attempt) -> pd.DataFrame | None:
    try:
        return attempt.scored
    except Skipped:
        return None


def groups(attempt: Attempt) -> list[str] | None:
    data = attempt.dataset
    try:
        return list(attempt.text_splits[data.split][data.spec.group]) if data and data.spec.group else None
    except Skipped:
        return None


def rows_digest(attempt: Attempt) -> str:
    """For a split made in code: which rows it has."""
    data = attempt.dataset
    try:
        ids = sorted(data.ids(attempt.text_splits[data.split])) if data and data.spec.in_code else None
    except Skipped:
        return ""
    return "" if ids is None else of_bytes("\n".join(ids).encode())


def save_scored(attempt: Attempt, path: Path) -> None:
    """Labels beside predictions, for a later paired test."""
    if (rows := scored(attempt)) is not None:
        members = groups(attempt)
        (rows if members is None else rows.assign(group=members)).to_csv(path, index=False)


def _further(attempt: Attempt, name: str, metric: Metric, reasons: dict[str, str]) -> str:
    experiment, evidence = attempt.experiment, set(metric.evidence)
    if "blind" in evidence or {"recomputed", "probed"} <= evidence:
        return ""
    if attempt.scorer(name) is None and experiment.data is None:
        return ""  # a statistic, or a latency: there are no labels to check it against
    wanted = {
        "`data`": experiment.data is None,
        "`data.label`": experiment.data is None or experiment.data.label is None,
        "`predictions`": experiment.predictions is None,
        "a `scorer` for it": attempt.scorer(name) is None,
    }
    if keys := [key for key, lacking in wanted.items() if lacking]:
        return f"declare {', '.join(keys[:-1])}{' and ' * (len(keys) > 1)}{keys[-1]}"
    check = "recompute" if "recomputed" not in evidence else "label-probe"
    return f"{check}: {reasons.get(check, 'it is off')}"
