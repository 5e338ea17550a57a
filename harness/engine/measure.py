"""What a receipt keeps of an attempt that passed: its metrics, and what tells a later run apart from it."""

import math
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from harness.data.predictions import is_predicted
from harness.errors import HarnessError, Undecided
from harness.records.receipt import Metric
from harness.results.attempt import Attempt
from harness.results.sampled import with_sample_predictions
from harness.stats.intervals import Bounds, of_proportion, over_rows
from harness.workspace import inputs
from harness.workspace.digests import of_bytes
from harness.workspace.layout import Layout, is_code
from harness.workspace.tree import Tree


def measure(attempts: Sequence[Attempt], reasons: dict[str, str], unearned: Collection[str] = ()) -> dict[str, Metric]:
    """`attempts` has one for each seed. `unearned` are the words of evidence that this run cannot have."""
    first, each = attempts[0], [attempt.metrics for attempt in attempts]
    metrics = {}
    for key, metric in each[0].items():
        if first.experiment.seeds:
            metric = _over_seeds([own[key] for own in each])
        interval = _interval(first, key, metric) if len(attempts) == 1 else None
        bounds, method = interval or (None, "")
        fields = {
            "interval": bounds,
            "interval_method": method,
            "further": _further(first.part(key), key, metric, reasons),
            "evidence": [word for word in metric.evidence if word not in unearned],
        }
        metrics[str(key)] = metric.model_copy(update=fields)
    return metrics


def unchecked(attempts: Sequence[Attempt]) -> dict[str, Metric]:
    """Return each result that has a finite value under every seed, whatever the checks made of it."""
    if not (attempts and all(attempt.rows.finished for attempt in attempts)):
        return {}
    metrics = {}
    for key in attempts[0].results:
        each = [attempt.results[key].as_metric() for attempt in attempts if key in attempt.results]
        if sum(math.isfinite(metric.value) for metric in each) == len(attempts):
            metrics[str(key)] = _over_seeds(each) if each[1:] else each[0]
    return metrics


def _over_seeds(each: list[Metric]) -> Metric:
    """Return the mean over seeds, which has only the evidence that every seed has."""
    from statistics import mean, stdev

    values = [metric.value for metric in each]
    fields = {
        "value": mean(values),
        "values": values,
        "sd": stdev(values) if len(values) > 1 else None,
        "digits": max(metric.digits for metric in each),  # one seed's 0.8 may have lost its trailing zeros
        "evidence": [word for word in each[0].evidence if all(word in metric.evidence for metric in each)],
    }
    return each[0].model_copy(update=fields)


def _interval(attempt: Attempt, key: str, metric: Metric) -> tuple[Bounds, str] | None:
    if _has_rows(attempt, key, metric):
        from harness.compare.saved_rows import rows_behind

        with suppress(Undecided):
            return over_rows(metric, rows_behind(attempt, key))
    scorer = attempt.results.scorer(key)
    if scorer and scorer.counts_matches and not _shares_groups(attempt.part(key)):
        return of_proportion(metric, scorer.scale)
    return None


def _has_rows(attempt: Attempt, key: str, metric: Metric) -> bool:
    """Return whether rows lie behind a result. Without any, a run loads no numerical library."""
    return "aggregated" in metric.evidence or (
        attempt.rows.dataset is not None and attempt.part(key).rows.has_predictions
    )


def _shares_groups(part: Attempt) -> bool:
    data = part.rows.dataset
    if data is None or not data.spec.group:
        return False
    try:
        return not part.rows.splits[data.split][data.spec.group].is_unique
    except Undecided:
        return True


def save_scored(attempts: Sequence[Attempt], folder: Path) -> None:
    """Keep the rows behind each result, for a later paired test. With several seeds, the test is over those."""
    attempt = attempts[0]
    metrics = {key: metric for key, metric in attempt.metrics.items() if _has_rows(attempt, key, metric)}
    if len(attempts) == 1 and metrics:
        from harness.compare.saved_rows import save_rows

        save_rows(attempt, metrics, folder)


def require_scorable(attempt: Attempt) -> None:
    """In a blind run no printed value can settle what `f1` means, and no agent can either."""
    from harness.scoring import Unscorable

    labels = attempt.rows.splits[attempt.data.split][attempt.data.spec.label]
    perfect = labels.to_frame("label").assign(prediction=labels)
    for name in attempt.experiment.metrics:
        scorer = attempt.results.scorer(name)
        try:
            if scorer and scorer.family.reads in ("classes", "numbers"):
                scorer.score(perfect)
        except Unscorable as error:
            raise HarnessError(f"a blind run cannot score {name}: {error}") from None


def rows_digest(attempts: Sequence[Attempt]) -> str:
    """Return a digest of the ids of a split that is made in code."""
    data = attempts[0].rows.dataset
    if data is None or not data.spec.in_code:
        return ""
    try:
        each = ["\n".join(sorted(data.ids(attempt.rows.splits[data.split]))) for attempt in attempts]
    except Undecided:
        return ""
    return of_bytes("\n\n".join(dict.fromkeys(each)).encode())


def _further(attempt: Attempt, name: str, metric: Metric, reasons: dict[str, str]) -> str:
    """Return what would earn this result more evidence, if anything would."""
    experiment, evidence = attempt.experiment, set(metric.evidence)
    if evidence & {"blind", "aggregated"} or ("recomputed" in evidence and evidence & {"probed", "supplied"}):
        return ""
    if attempt.results.scorer(name) is None and experiment.data is None:
        return ""  # a statistic, or a latency: there are no labels to check it against
    wanted = {
        "`data`": experiment.data is None,
        "`data.label`": experiment.data is None or experiment.data.label is None,
        "`predictions`": not (attempt.rows.has_predictions or (experiment.record and experiment.data is None)),
        "a `scorer` for it": attempt.results.scorer(name) is None,
    }
    keys = [key for key, lacking in wanted.items() if lacking]
    if keys:
        return f"declare {', '.join(keys[:-1])}{' and ' * (len(keys) > 1)}{keys[-1]}"
    check = "recompute" if "recomputed" not in evidence else "label-probe"
    return f"{check}: {reasons.get(check, 'it is off')}"


def prediction_digests(attempts: Sequence[Attempt]) -> dict[str, str]:
    """Return a digest of each result's predictions, over all the seeds. A result without predictions has none."""
    each = [{key: digest for part in attempt.parts for key, digest in _digests(part).items()} for attempt in attempts]
    keys = [key for key in each[0] if all(key in own for own in each)]
    return {key: of_bytes(" ".join(own[key] for own in each).encode()) for key in keys}


def _digests(part: Attempt) -> dict[str, str]:
    if part.rows.dataset is None:
        return {}
    with suppress(Undecided):
        from pandas.util import hash_pandas_object

        frame = with_sample_predictions(part).rows.aligned
        hashes = hash_pandas_object(frame[[name for name in frame if is_predicted(str(name))]])
        return dict.fromkeys(map(str, part.results), of_bytes(hashes.to_numpy().tobytes()))
    return {}


def unseeded(attempt: Attempt) -> list[str]:
    """Return the recorded calls that drew random numbers without a seed. Those that a result rests on come first."""
    trace = attempt.results.trace
    scores = [each for result in attempt.results.values() if result.node for each in result.node.evaluations]
    behind = {node.site for score in scores for node in (score, score.test_side, *score.ancestors()) if node}
    calls = sorted(trace.unseeded if trace else (), key=lambda node: node.site not in behind)
    return list(dict.fromkeys(f"{node.name} at {node.site}" for node in calls))[:10]


def opened(attempt: Attempt, layout: Layout, tree: Tree) -> list[str] | None:
    """Return the receipt's `code` files, source apart, that a recorded script may have read, if that is known.

    A compiled reader is not seen to open a file, so one counts too if the code names it.
    """
    trace = attempt.results.trace
    if trace is None or not trace.started:
        return None
    seen = set(map(os.path.normpath, [*trace.opened, *(read.name for read in trace.reads)]))
    files = {name: os.path.basename(name) for name in attempt.record.code if not is_code(name)}
    named = inputs.mentioned(layout, tree, {files[name] for name in files.keys() - seen})
    return [name for name in files if name in seen or files[name] in named or name in attempt.command]
