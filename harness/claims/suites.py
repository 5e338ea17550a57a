"""Read the results of lm-evaluation-harness and of Inspect, with how much was scored, and each sample's score.

Only a metric that the suite computes as a mean has such scores: a corpus's BLEU or a perplexity has none.
Without `by`, an lm-eval group wins over its tasks.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from harness.claims.claim import Claim, Place, SuiteScores
from harness.claims.labels import Label
from harness.claims.names import Caption
from harness.claims.values import SINGLE_PRECISION, Value, count_of, number, value_of, within_rounding
from harness.errors import ReadError
from harness.text import count, decode_output, one_line

# lm-eval computes these itself, for every document of a task. The first kind are means.
_MEANS = r"acc(?:_norm|_mutual_info|_bytes)?|exact_match|pass(?:@|_at_)\d+"
_BUILT_IN = rf"{_MEANS}|f1|mcc|bleu|chrf|ter|(?:word_|byte_)?perplexity|bits_per_byte|brier_score"


def suite_claims(name: str, path: Path, tree: Any) -> list[Claim] | None:
    """Return the claims of a suite's file, or None for any other file. `tree` is its JSON."""
    root = _object(tree)
    if name.endswith(".eval") or ("task" in _object(root.get("eval")) and "status" in root):
        return list(_InspectLog(name, path).claims())
    tasks = list(map(_object, _object(root.get("results")).values()))
    has_marks = "n-samples" in root or "versions" in root or any("alias" in task for task in tasks)
    if has_marks and any("," in key for task in tasks for key in task):
        return list(_LmEvalResults(name, path, root).claims())
    return None


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """Return the chance that some of k samples passes, when they are drawn from these without replacement."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def _claim(key: str, metric: str, value: Value, fields: dict[str, str], **rest: Any) -> Claim:
    """`fields` are its task, its model, and its filter or scorer. `key` is what the option `key` calls it."""
    context = " ".join(text for name, text in fields.items() if name != "model")
    captions = {name: Caption(text) for name, text in fields.items()}
    # A task's name may hold any word, so it counts only where the declared name needs it.
    labels = Label("", metric, head=metric), Label(context, metric, head=f"{context} {metric}")
    place = Place(quote=f"{key} = {value.text}", key=key)
    return Claim.of(value, place, labels=labels, subject=lambda: ((), captions), **rest)


def _object(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


class _LmEvalResults:
    """A file `results_STAMP.json`. With `--log_samples`, each task has a `samples_TASK_STAMP.jsonl` beside it."""

    def __init__(self, name: str, path: Path, tree: dict[str, Any]) -> None:
        self._name, self._path, self._tree = name, path, tree
        groups = _object(tree.get("group_subtasks")).items()
        self._groups = {group: list(map(str, tasks)) for group, tasks in groups if isinstance(tasks, list)}
        self._rows = cache(self._read_rows)

    def claims(self) -> Iterator[Claim]:
        """Keys are `metric,filter`. A group such as mmlu has no entry in `n-samples`: its tasks have."""
        within = {task for tasks in self._groups.values() for task in tasks}
        limit, model = _object(self._tree.get("config")).get("limit"), self._tree.get("model_name")
        for task, results in self._tree["results"].items():
            leaves = self._leaves(task)
            scored, size = ([self._size(leaf, kind) for leaf in leaves] for kind in ("effective", "original"))
            for key, cell in _object(results).items():
                metric, comma, kept = key.partition(",")
                value = value_of(cell)
                if not (comma and value):
                    continue
                n = count_of(_object(results.get("sample_count")).get(key))  # of a group's metric that some tasks lack
                if n is None and all(scored):
                    counts = [self._count(leaf, metric.removesuffix("_stderr"), kept) for leaf in leaves]
                    n = None if None in counts else sum(filter(None, counts))
                limited = all(scored) and sum(scored) < sum(size)
                why = f"the run had a limit{f' of {limit}' if limit else ''}" if limited else ""
                if n is None and all(scored):
                    why = "lm-eval may have averaged it over only some documents: run it with `--log_samples`"
                fields = {"task": task, "filter": kept} | ({"model": model} if isinstance(model, str) and model else {})
                yield _claim(
                    f"results.{task}.{key}",
                    metric,
                    value,
                    fields,
                    n=n,
                    total=sum(size) if limited else None,
                    partial=why,
                    aside=task in within,
                    samples=partial(self._scores, task, metric, kept, value),
                )

    def _leaves(self, task: str) -> list[str]:
        """Return the tasks in a group and in its groups, or the task itself."""
        found = [task]
        for name in found:
            found += [member for member in self._groups.get(name, []) if member not in found]
        return sorted(name for name in found if not self._groups.get(name))

    def _entry(self, section: str, task: str) -> dict[str, Any]:
        return _object(_object(self._tree.get(section)).get(task))

    def _size(self, task: str, kind: str) -> int:
        return count_of(self._entry("n-samples", task).get(kind)) or 0

    def _count(self, task: str, metric: str, kept: str) -> int | None:
        """lm-eval averages a metric over the documents that have it, and `n-samples` is the largest such count."""
        scored = self._size(task, "effective")
        metrics = {key.partition(",")[0].removesuffix("_stderr") for key in self._entry("results", task) if "," in key}
        if metrics and metric not in metrics:  # it is a group's, from its other tasks
            return 0
        if len(metrics) <= 1:
            return scored
        rows = self._rows(task).get(kept)
        if rows:
            return scored - sum(metric not in row["metrics"] for row in rows)
        is_built_in = re.fullmatch(_BUILT_IN, metric) and not self._entry("configs", task).get("process_results")
        return scored if is_built_in else None

    def _scores(self, task: str, metric: str, kept: str, value: Value) -> SuiteScores | None:
        tasks = {leaf: self._task_scores(leaf, metric, kept) for leaf in self._leaves(task)}
        if not (tasks and all(tasks.values())):
            return None
        if task in tasks:
            return SuiteScores(str(Path(self._name).with_name(self._file(task))), metric, tasks[task])
        # A group is the mean over its samples, or over its tasks. Its results do not say which, or that it is either.
        usual_size = fmean(map(len, tasks.values()))
        for weighted in True, False:
            scores = [
                (f"{leaf}/{doc}", score if weighted else score * usual_size / len(own))
                for leaf, own in tasks.items()
                for doc, score in own
            ]
            mean = fmean(score for _, score in scores)
            if within_rounding(mean, value.number, value.digits, SINGLE_PRECISION * abs(mean)):
                return SuiteScores(f"the sample files of {task}", metric, scores)
        return None

    def _task_scores(self, task: str, metric: str, kept: str) -> list[tuple[str, float]]:
        """Return nothing where the metric is no mean, or its scores are no numbers."""
        listed = self._entry("configs", task).get("metric_list")
        entries = map(_object, listed if isinstance(listed, list) else [])
        aggregation = next((entry.get("aggregation") for entry in entries if entry.get("metric") == metric), None)
        # A task that is written in Python lists no metrics, and HumanEval lists a function's source for `pass@1`.
        if not (aggregation == "mean" if aggregation else re.fullmatch(_MEANS, metric)):
            return []
        cells = [(row.get("doc_id"), row.get(metric)) for row in self._rows(task)[kept] if metric in row["metrics"]]
        try:
            return [(str(doc), math.nan if cell is None else float(cell)) for doc, cell in cells]
        except (TypeError, ValueError):
            return []

    def _file(self, task: str) -> str:
        return f"samples_{task.replace('/', '_')}_{self._path.stem.rpartition('_')[2]}.jsonl"

    def _read_rows(self, task: str) -> Mapping[str, list[dict[str, Any]]]:
        """Read a task's rows for each filter. Only scores are kept: prompts and replies can come to gigabytes."""
        path, rows = self._path.with_name(self._file(task)), defaultdict[str, list[dict[str, Any]]](list)
        keys = [key.partition(",") for key in self._entry("results", task) if "," in key]
        metrics, filters = {key[0] for key in keys}, list({key[2] for key in keys})
        if not path.is_file():
            return rows
        with path.open("rb") as file:
            for place, line in enumerate(file, 1):
                try:
                    row = _object(json.loads(decode_output(line).lstrip("\ufeff"))) if line.strip() else {}
                except (ValueError, RecursionError):
                    raise ReadError(f"line {place} of {path.name} is not JSON", help="let the suite finish") from None
                small = {key: {"True": 1, "False": 0}.get(str(row[key]), row[key]) for key in metrics & row.keys()}
                small |= {"doc_id": row.get("doc_id")}
                small["metrics"] = row["metrics"] if isinstance(row.get("metrics"), list) else list(small)
                # An older version wrote every filter's rows, and did not say which were which.
                if row and ("filter" in row or len(filters) == 1):
                    rows[str(row["filter"] if "filter" in row else filters[0])].append(small)
        return rows


class _InspectLog:
    """A log of Inspect. Its samples are read only when they are needed, and then only their summaries."""

    def __init__(self, name: str, path: Path) -> None:
        self._name, self._path = name, path
        self._log = log = self._read("read_eval_log", header_only=True)
        if log.status != "success" or log.results is None:
            why = f": {one_line(log.error.message)}" if log.error else ""
            message = f"{name} is the log of an evaluation with the status `{log.status}`{why}"
            raise ReadError(message, help="let it finish")
        self._epochs = log.eval.config.epochs or 1

    def claims(self) -> Iterator[Claim]:
        task = self._log.eval
        used = task.model_dump_json(include={"scorers", "metrics"})  # a task's own metric may be called `accuracy`
        for score in self._log.results.scores:
            n, total, why = self._coverage(score)
            scorer = f"{score.name}/{score.reducer}" if score.reducer not in (None, "mean") else str(score.name)
            for metric, found in score.metrics.items():
                is_mean = metric in ("accuracy", "mean") and not found.params and f'"inspect_ai/{metric}"' in used
                is_group = "group_key" in found.params and found.name != found.params.get("all_label", "all")
                yield _claim(
                    f"{task.task}.{scorer}.{metric}",
                    metric,
                    number(repr(found.value)),
                    {"task": task.task, "scorer": scorer, "model": task.model},
                    n=self._group_size(score, found) if is_group else n,
                    total=total if n < total else None,
                    partial=why if n < total else "",
                    samples=partial(self._scores, score) if is_mean else None,
                )

    def _coverage(self, score: Any) -> tuple[int, int, str]:
        """Return how many samples were scored, how many the task has, and why that may be more."""
        results, epochs = self._log.results, self._epochs
        chosen, completed = results.total_samples // epochs, results.completed_samples
        total = self._log.eval.dataset.samples or chosen
        if completed < results.total_samples and self._log.eval.config.score_on_error:
            completed = max(completed, sum(score.scorer in (sample.scores or {}) for sample in self._samples))
        lost = results.total_samples - completed
        reasons = ["the run had a limit or chose its samples"] * (chosen < total)
        reasons += [f"{count(lost, 'sample')} raised an error or did not run"] * bool(lost)
        reasons += [f"{count(score.unscored_samples, 'sample')} got no score"] if score.unscored_samples else []
        n = completed // epochs if score.scored_samples is None else score.scored_samples  # older logs did not count
        if self._counts_epochs(score):
            n, total = (chosen, total) if n == results.total_samples else (n, total * epochs)
        elif lost and n >= total and epochs > 1:  # every sample has a score, but not from every epoch
            n, total = completed, results.total_samples
        return n, total, ", and ".join(reasons) or "the scorer left some out"

    def _counts_epochs(self, score: Any) -> bool:
        """Without a reducer, as after `Epochs(n, [])`, Inspect takes each epoch for a sample."""
        counted = (score.scored_samples or 0) + (score.unscored_samples or 0)
        is_unreduced = self._log.eval.config.epochs_reducer == [] and score.scored_samples is not None
        return bool(is_unreduced or counted > self._log.results.total_samples // self._epochs)

    def _group_size(self, score: Any, metric: Any) -> int | None:
        """`grouped()` gives a metric for each value of a key in the samples' metadata."""
        key, template = metric.params["group_key"], metric.params.get("name_template", "{group_name}")
        groups = {str(sample.id): str(sample.metadata.get(key)) for sample in self._samples}
        return sum(template.format(group_name=groups[id]) == metric.name for id in self._values(score)) or None

    def _values(self, score: Any) -> dict[str, list[str | float]]:
        """Return each sample's value in each epoch that gave it one."""
        values = defaultdict(list)
        for sample in self._samples:
            value = getattr((sample.scores or {}).get(score.scorer), "value", None)
            value = value.get(score.name) if isinstance(value, Mapping) else value
            if isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value)):
                values[str(sample.id)].append(value)
        return values

    def _scores(self, score: Any) -> SuiteScores | None:
        """Inspect's own counts say if samples went unscored, and `split` judges those."""
        from inspect_ai.scorer import value_to_float

        values, as_float = self._values(score), value_to_float()
        passes = re.fullmatch(r"pass_at_([0-9]+)", score.reducer or "")
        k = int(passes[1]) if passes else 1
        reducers: dict[str | None, Callable[[list[float]], float]] = {None: fmean, "mean": fmean, "median": median}
        reducers |= {"max": max, f"pass_at_{k}": lambda each: pass_at_k(len(each), sum(v >= 1 for v in each), k)}
        uneven = self._counts_epochs(score) and len(set(map(len, values.values()))) > 1
        if score.reducer not in reducers or uneven or not values:
            return None
        reduce = reducers[score.reducer]
        scores = [(id, reduce(list(map(as_float, each)))) for id, each in values.items() if len(each) >= k]
        # A reducer may be told what passes and what a word is worth, and the log keeps only its name.
        unusual = {value for each in values.values() for value in each} - {0, 1, "C", "I"}
        is_open = score.reducer and any(passes or isinstance(value, str) for value in unusual)
        doubt = f"the log does not hold the settings of its reducer `{score.reducer}`" if is_open else ""
        return SuiteScores(self._name, score.name, scores, doubt)

    @cached_property
    def _samples(self) -> list[Any]:
        return list(self._read("read_eval_log_sample_summaries"))

    def _read(self, reader: str, **options: Any) -> Any:
        """Call one of the readers in `inspect_ai.log`."""
        try:
            import inspect_ai.log
        except ImportError:
            message = f"{self._name} is an Inspect log, and inspect-ai is not installed beside the harness"
            raise ReadError(message, help="pip install 'experiment-harness[inspect]'") from None
        from concurrent.futures import ThreadPoolExecutor

        form = "eval" if self._name.endswith(".eval") else "json"
        try:
            with ThreadPoolExecutor(1) as thread:  # it starts an event loop, and the caller's thread may be running one
                return thread.submit(getattr(inspect_ai.log, reader), self._path, format=form, **options).result()
        except Exception as error:  # whatever its zip, JSON and schema layers raise
            raise ReadError(f"{self._name} is not a readable Inspect log: {one_line(str(error))}") from None
