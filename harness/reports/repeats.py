"""What several independent runs of one experiment say about its agent."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb
from statistics import median

from harness.records.receipt import Receipt, checks_of
from harness.reports.rows import rows_of
from harness.reports.wording import columns, number, share
from harness.stats.intervals import wilson
from harness.text import count, plain


def pass_at(k: int, passed: int, runs: int) -> float:
    """The chance that at least one of k runs passes. It is unbiased, which 1 - (1 - rate)^k is not."""
    return 1 - comb(runs - passed, k) / comb(runs, k)


def pass_all(k: int, passed: int, runs: int) -> float:
    """The chance that all of k runs pass, written pass^k. It is unbiased, which rate^k is not."""
    return comb(passed, k) / comb(runs, k)


def describe(runs: Sequence[Receipt]) -> str:
    return plain(columns(list(figures(runs))))


def figures(runs: Sequence[Receipt]) -> Iterator[tuple[str, str]]:
    """Yield a name and a text for each figure. A run that ended in `error` says nothing of the agent."""
    judged = [run for run in runs if run.status != "error"]
    if len(judged) < len(runs):
        yield "errors", f"{count(len(runs) - len(judged), 'run')} could not be judged, and no figure counts them"
    if not judged:
        return
    total, passed = len(judged), [run for run in judged if run.checked]  # whether or not the value then differed
    low, high = wilson(len(passed), total)
    rate = f"{share(len(passed) / total)}, 95% Wilson interval {share(low)} to {share(high)}"
    yield "passed checks", f"{len(passed)} of {total} ({rate})"
    if any(run.backend != "none" for run in passed):
        # A sealed run makes two attempts without any objection, so only the findings tell.
        later = sum(bool(checks_of(run.findings)) for run in passed)
        yield "attempts", f"{len(passed) - later} at the first attempt, {later} only after a check objected"
    if any(run.status != "passed" for run in judged):
        yield "endings", ", ".join(f"{n} {status}" for status, n in Counter(run.status for run in judged).most_common())
    sizes = sorted({min(k, total) for k in (1, 2, 3, 5, 10, total)})
    estimates = ("pass@k", pass_at, "at least one of k passes"), ("pass^k", pass_all, "all k pass")
    for name, chance, meaning in estimates if len(passed) < total else ():
        yield name, "".join(f"k={k}: {share(chance(k, len(passed), total))}  " for k in sizes) + f"({meaning})"
    for name, severity in ("checks fired", "error"), ("checks warned", "warning"):
        fired = Counter(check for run in judged for check in checks_of(run.findings, severity))
        if fired:
            yield name, ", ".join(f"{check} in {count(n, 'run')}" for check, n in fired.most_common())
    for row in rows_of(passed):
        if row.over.endswith("runs"):
            yield row.key, f"{_span(row.metric.values)}, over {row.over} that passed"
    for name, used in ("steps", [len(r.steps) for r in judged]), ("tokens", [r.tokens.total for r in judged]):
        middle = f"{median(used):,.1f}".removesuffix(".0")
        if any(used):
            yield name, f"median {middle}, {_span(used)}" if len(set(used)) > 1 else f"{middle} in every run"


def _span(values: Sequence[float]) -> str:
    return f"from {number(min(values))} to {number(max(values))}"
