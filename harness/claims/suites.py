"""Read the results of lm-evaluation-harness and of Inspect, which say how much of a task was scored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.claims.claim import Claim, Place
from harness.claims.labels import Label
from harness.claims.names import Caption
from harness.claims.values import Value, count_of, number, value_of
from harness.errors import ReadError
from harness.text import count, one_line


def _claim(
    key: str, metric: str, value: Value, fields: dict[str, str], n: int | None, total: int | None, partial: str
) -> Claim:
    """`fields` are its task, its model, and its filter or scorer. `key` is what the option `key` calls it."""
    context = " ".join(text for name, text in fields.items() if name != "model")
    captions = {name: Caption(text) for name, text in fields.items()}
    short = n is not None and total is not None and n < total
    return Claim.of(
        value,
        Place(quote=f"{key} = {value.text}", key=key),
        n,
        total=total if short else None,
        partial=partial if short else "",
        # A task's name may hold any word, so it counts only where the declared name needs it.
        labels=(Label("", metric, head=metric), Label(context, metric, head=f"{context} {metric}")),
        subject=lambda: ((), captions),
    )


def is_lm_eval(tree: Any) -> bool:
    tasks = as_object(as_object(tree).get("results")).values()
    return any("," in key for task in tasks for key in as_object(task)) and (
        "n-samples" in tree or "versions" in tree or any("alias" in as_object(task) for task in tasks)
    )


def lm_eval_claims(tree: dict[str, Any]) -> list[Claim]:
    """Keys are `metric,filter`. A group such as mmlu has no entry in `n-samples`: its tasks have."""
    members = groups_of(tree)
    within = {str(task) for tasks in members.values() for task in tasks}
    limit = as_object(tree.get("config")).get("limit")
    partial = f"the run had a limit of {limit}" if limit else "the run had a limit"
    model, claims = tree.get("model_name"), []
    for task, results in tree["results"].items():
        sizes = [as_object(as_object(tree.get("n-samples")).get(leaf)) for leaf in leaves(task, members)]
        n, total = (_sum([count_of(size.get(kind)) for size in sizes]) for kind in ("effective", "original"))
        for key, cell in as_object(results).items():
            metric, comma, kept = key.partition(",")
            if comma and (value := value_of(cell)):
                own = count_of(as_object(results.get("sample_count")).get(key))  # a group's metric that some tasks lack
                size = (own, None) if own and n == total else (own or n, total)
                by = {"task": task, "filter": kept, **({"model": model} if isinstance(model, str) and model else {})}
                claim = _claim(f"results.{task}.{key}", metric, value, by, *size, partial)
                claims.append(replace(claim, aside=task in within))
    return claims


def groups_of(tree: dict[str, Any]) -> dict[str, list[Any]]:
    return {group: tasks for group, tasks in as_object(tree.get("group_subtasks")).items() if isinstance(tasks, list)}


def leaves(task: str, members: dict[str, list[Any]]) -> set[str]:
    """The tasks in a group and in its groups, or the task itself."""
    seen, waiting = set(), [task]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += map(str, members.get(name, []))
    return {name for name in seen if not members.get(name)}


def _sum(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None


def as_object(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


def is_inspect(tree: Any) -> bool:
    return "task" in as_object(as_object(tree).get("eval")) and "status" in tree


def inspect_claims(name: str, path: Path) -> list[Claim]:
    log = inspect_header(name, path)
    if log.status != "success" or log.results is None:
        why = f": {one_line(log.error.message)}" if log.error else ""
        raise ReadError(f"{name} is the log of an evaluation with the status `{log.status}`{why}", help="let it finish")
    results, size = log.results, log.eval.dataset.samples
    chosen = results.total_samples // (log.eval.config.epochs or 1)
    lost = results.total_samples - results.completed_samples
    claims = []
    for score in results.scores:
        n, total = score.scored_samples, size or chosen
        reasons = ["the run had a limit or chose its samples"] if chosen < total else []
        if lost:
            reasons.append(f"{count(lost, 'sample')} raised an error or did not run")
        if score.unscored_samples:
            reasons.append(f"{count(score.unscored_samples, 'sample')} got no score")
        if n is None:  # a log from before scores were counted
            n = results.completed_samples // (log.eval.config.epochs or 1)
        if lost and n >= total and chosen < results.total_samples:  # every sample has a score, but not from every epoch
            n, total = results.completed_samples, results.total_samples
        partial = ", and ".join(reasons) or "the scorer left some out"
        scorer = inspect_scorer(score)
        for metric, found in score.metrics.items():
            key = f"{log.eval.task}.{scorer}.{metric}"
            by = {"task": log.eval.task, "scorer": scorer, "model": log.eval.model}
            claims.append(_claim(key, metric, number(repr(found.value)), by, n, total, partial))
    return claims


def inspect_header(name: str, path: Path) -> Any:
    return read_inspect(name, "read_eval_log", path, header_only=True)


def read_inspect(name: str, reader: str, path: Path, **options: Any) -> Any:
    """Call one of the readers in `inspect_ai.log`."""
    try:
        import inspect_ai.log
    except ImportError:
        message = f"{name} is an Inspect log, and inspect-ai is not installed beside the harness"
        raise ReadError(message, help="pip install 'experiment-harness[inspect]'") from None
    from concurrent.futures import ThreadPoolExecutor

    form = "eval" if name.endswith(".eval") else "json"
    try:
        with ThreadPoolExecutor(1) as thread:  # it starts an event loop, and the caller's thread may be running one
            return thread.submit(getattr(inspect_ai.log, reader), path, format=form, **options).result()
    except Exception as error:  # whatever its zip, JSON and schema layers raise
        raise ReadError(f"{name} is not a readable Inspect log: {one_line(str(error))}") from None


def inspect_scorer(score: Any) -> str:
    """The name of one of a log's scores, with its reducer where that is not the mean."""
    return f"{score.name}/{score.reducer}" if score.reducer not in (None, "mean") else str(score.name)
