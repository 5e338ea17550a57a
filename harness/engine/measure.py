"""The metrics of an attempt that passed, as a receipt has them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import HarnessError, Undecided
from harness.plugins.attempt import Attempt
from harness.records.receipt import Metric
from harness.stats.intervals import interval
from harness.workspace.digests import of_bytes

if TYPE_CHECKING:
    import pandas as pd


def measure(attempts: Sequence[Attempt], reasons: dict[str, str]) -> dict[str, Metric]:
    """`attempts` has one for each seed."""
    first, each = attempts[0], [attempt.metrics for attempt in attempts]
    metrics = {}
    for key, metric in each[0].items():
        if first.experiment.seeds:
            metric = _over_seeds([own[key] for own in each])
        else:
            part = first.part(key)
            rows, members = partial(scored, part), partial(groups, part)
            if found := interval(metric.value, metric.n, metric.digits, first.scorer(key), rows, members):
                metric.interval, metric.interval_method = found
        metric.further = _further(first.part(key), key, metric, reasons)
        metrics[str(key)] = metric
    return metrics


def _over_seeds(each: list[Metric]) -> Metric:
    """The mean has only the evidence that every seed has."""
    from statistics import mean, stdev

    values = [metric.value for metric in each]
    evidence = [word for word in each[0].evidence if all(word in metric.evidence for metric in each)]
    spread = stdev(values) if len(values) > 1 else None
    return each[0].model_copy(update={"value": mean(values), "values": values, "sd": spread, "evidence": evidence})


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
    except Undecided:
        return None


def groups(attempt: Attempt) -> list[str] | None:
    data = attempt.dataset
    try:
        return list(attempt.text_splits[data.split][data.spec.group]) if data and data.spec.group else None
    except Undecided:
        return None


def rows_digest(attempts: Sequence[Attempt]) -> str:
    """For a split made in code: which rows it has."""
    data = attempts[0].dataset
    if data is None or not data.spec.in_code:
        return ""
    try:
        each = ["\n".join(sorted(data.ids(attempt.text_splits[data.split]))) for attempt in attempts]
    except Undecided:
        return ""
    return of_bytes("\n\n".join(dict.fromkeys(each)).encode())


def save_scored(attempts: Sequence[Attempt], folder: Path) -> None:
    """Labels beside predictions, for a later paired test."""
    if len(attempts) == 1 and (rows := scored(attempts[0])) is not None:
        rows.to_csv(folder / "scored.csv", index=False)


def _further(attempt: Attempt, name: str, metric: Metric, reasons: dict[str, str]) -> str:
    experiment, evidence = attempt.experiment, set(metric.evidence)
    if "blind" in evidence or {"recomputed", "probed"} <= evidence:
        return ""
    if attempt.scorer(name) is None and experiment.data is None:
        return ""  # a statistic, or a latency: there are no labels to check it against
    wanted = {
        "`data`": experiment.data is None,
        "`data.label`": experiment.data is None or experiment.data.label is None,
        "`predictions`": not attempt.has_predictions,
        "a `scorer` for it": attempt.scorer(name) is None,
    }
    if keys := [key for key, lacking in wanted.items() if lacking]:
        return f"declare {', '.join(keys[:-1])}{' and ' * (len(keys) > 1)}{keys[-1]}"
    check = "recompute" if "recomputed" not in evidence else "label-probe"
    return f"{check}: {reasons.get(check, 'it is off')}"
