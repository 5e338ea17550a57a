"""The scores of single samples, as lm-evaluation-harness and Inspect save them.

Only a metric that the suite computes as a mean is held to them: a corpus's BLEU or a perplexity is not one.
"""

from __future__ import annotations

import json
import math
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from harness.claims import Claim, suites
from harness.claims.files import Document
from harness.claims.suites import as_object
from harness.errors import ReadError

if TYPE_CHECKING:
    from harness.results.sample_scores import SampleScores

Scores = list[tuple[str, float]]  # each sample's id and score
Finders = dict[str, Callable[[Claim], "SampleScores | None"]]  # by the key of a suite's entry


class SuiteSamples:
    def __init__(self, results: Mapping[str, Path], beside: Mapping[str, Path]) -> None:
        self.results, self.beside = results, beside
        self._finders = cache(self._read)
        self._lines = cache(self._read_lines)

    def scores(self, claim: Claim) -> SampleScores | None:
        name = claim.place.file
        find = self._finders(name).get(claim.place.key) if name in self.results else None
        return find(claim) if find else None

    def _read(self, name: str) -> Finders:
        if name.endswith(".eval") or suites.is_inspect(tree := Document(name, self.results[name]).tree):
            return _inspect_finders(name, self.results[name])
        claims = suites.lm_eval_claims(tree) if suites.is_lm_eval(tree) else []
        return {claim.place.key: partial(self._of_lm_eval, name, tree) for claim in claims}

    def _of_lm_eval(self, name: str, tree: dict[str, Any], claim: Claim) -> SampleScores | None:
        folder, results = posixpath.split(name)
        stamp, task = posixpath.splitext(results)[0].rpartition("_")[2], claim.fields["task"]
        files = {
            leaf: posixpath.join(folder, f"samples_{leaf}_{stamp}.jsonl")
            for leaf in sorted(suites.leaves(task, suites.groups_of(tree)))
        }
        tasks: dict[str, Scores] = {}
        for leaf, file in files.items():
            usable = file in self.beside and _is_mean(tree, leaf, claim.label.key)
            if (own := _lm_eval_scores(self._lines(file), claim) if usable else None) is None:
                return None
            tasks[leaf] = own
        if task in tasks:
            return _by_id(files[task], claim.label.key, tasks[task])
        # A group is the mean over its samples, or over its tasks. Its results do not say which, or that it is either.
        for weighted in (True, False):
            each = sum(map(len, tasks.values())) / max(1, len(tasks))
            scores = [
                (f"{leaf}/{doc}", score if weighted else score * each / len(own))
                for leaf, own in tasks.items()
                for doc, score in own
            ]
            found = _by_id(f"the sample files of {task}", claim.label.key, scores)
            if found.scale_for(claim.value, claim.digits):
                return found
        return None

    def _read_lines(self, name: str) -> list[dict[str, Any]]:
        """Only what is small is kept of each line: prompts and replies can come to gigabytes."""
        rows = []
        with self.beside[name].open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            for number, line in enumerate(file, 1):
                try:
                    row = as_object(json.loads(line)) if line.strip() else None
                except (ValueError, RecursionError):
                    raise ReadError(f"line {number} of {name} is not JSON", help="let the suite finish") from None
                if row is not None:
                    rows.append({key: cell if key == "metrics" else _small(cell) for key, cell in row.items()})
        return rows


def _small(cell: Any) -> Any:
    return [] if isinstance(cell, list | dict) or (isinstance(cell, str) and len(cell) > 200) else cell


def _is_mean(tree: dict[str, Any], task: str, metric: str) -> bool:
    declared = as_object(as_object(tree.get("configs")).get(task)).get("metric_list")
    entries = [as_object(entry) for entry in declared] if isinstance(declared, list) else []
    named = [entry for entry in entries if entry.get("metric") == metric]
    if named and "aggregation" in named[0]:
        return bool(named[0]["aggregation"] == "mean")
    # A task that is written in Python has its own aggregations, and lists none.
    return metric in ("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match")


def _lm_eval_scores(rows: list[dict[str, Any]], claim: Claim) -> Scores | None:
    """None where the metric is about some of the documents only, or where its scores are no numbers."""
    kept, scores = claim.fields["filter"], []
    if rows and "filter" not in rows[0] and len({str(row.get("doc_id")) for row in rows}) < len(rows):
        return None  # an older version wrote every filter's rows, and did not say which were which
    for row in (row for row in rows if row.get("filter", kept) == kept):
        if isinstance(row.get("metrics"), list) and claim.label.key not in row["metrics"]:
            return None
        try:
            cell = {"True": 1, "False": 0}.get(str(row.get(claim.label.key)), row.get(claim.label.key))
            scores.append((str(row.get("doc_id")), math.nan if cell is None else float(cell)))
        except (TypeError, ValueError):
            return None
    return scores


def _inspect_finders(name: str, path: Path) -> Finders:
    log = suites.inspect_header(name, path)
    samples = cache(partial(suites.read_inspect, name, "read_eval_log_sample_summaries", path))
    used = log.eval.model_dump_json(include={"scorers", "metrics"})  # a task's own metric may be called `accuracy`
    return {
        f"{log.eval.task}.{suites.inspect_scorer(score)}.{metric}": partial(_of_inspect, name, score, samples)
        for score in (log.results.scores if log.results else [])
        for metric, found in score.metrics.items()
        if metric in ("accuracy", "mean") and not found.params and f'"inspect_ai/{metric}"' in used
    }


def _of_inspect(name: str, score: Any, samples: Callable[[], list[Any]], claim: Claim) -> SampleScores | None:
    """Inspect's own counts say if samples went unscored, and `split` judges those."""
    from inspect_ai.scorer import value_to_float

    from harness.results.sample_scores import pass_at_k

    reducer, as_float = score.reducer or "mean", value_to_float()
    reducers: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "max": max, "median": median}
    if passes := re.fullmatch(r"pass_at_([0-9]+)", reducer):
        k = int(passes[1])
        reducers[reducer] = lambda each: pass_at_k(len(each), sum(v >= 1 for v in each), min(k, len(each)))
    reduce = reducers.get(reducer)
    epochs: dict[str, list[float]] = {}
    for sample in samples() if reduce else ():
        if given := (sample.scores or {}).get(score.scorer):
            value = given.value.get(score.name) if isinstance(given.value, Mapping) else given.value
            if isinstance(value, str | int | float) and math.isfinite(number := as_float(value)):
                epochs.setdefault(str(sample.id), []).append(number)
    if reduce is None or not epochs:  # another reducer, or a log without its samples
        return None
    return _by_id(name, score.name, [(sample, reduce(values)) for sample, values in epochs.items()])


def _by_id(source: str, column: str, scores: Scores) -> SampleScores:
    import pandas as pd

    from harness.results.sample_scores import SampleScores

    return SampleScores.of(
        source, column, pd.Series([score for _, score in scores], [name for name, _ in scores], float)
    )
