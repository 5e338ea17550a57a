"""The figures of `--repeat K`, as text."""

from collections.abc import Sequence

from harness.records.receipt import Receipt
from harness.reports.wording import agent, number
from harness.stats.repeats import Repeats, Spread, repeats
from harness.text import count, plain


def describe(receipts: Sequence[Receipt]) -> str:
    """For the runs of one cell."""
    rows = figures(repeats(receipts))
    width = max(len(name) for name, _ in rows)
    agents = "; ".join(dict.fromkeys(map(agent, receipts)))
    title = f"{receipts[0].cell}: {count(len(receipts), 'run')} ({agents})"
    return plain("\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in rows)]))


def figures(found: Repeats) -> list[tuple[str, str]]:
    """A name and a text for each figure."""
    rows = []
    if found.interval:
        low, high = found.interval
        rate = f"{found.passed / found.judged:.0%}, 95% Wilson interval {low:.0%} to {high:.0%}"
        rows += [("passed checks", f"{found.passed} of {found.judged} ({rate})")]
    if found.passed:
        later = f"{found.after_objection} only after a check objected"
        rows += [("attempts", f"{found.first_attempt} at the first attempt, {later}")]
    if found.statuses.keys() - {"passed"}:
        rows += [("endings", ", ".join(f"{runs} {status}" for status, runs in found.statuses.items()))]
    if found.errors:
        rows += [("errors", f"{count(found.errors, 'run')} could not be judged, and no figure counts them")]
    if found.judged:
        rows += [("pass@k", f"{_by_size(found.pass_at)}  (at least one of k runs passes)")]
        rows += [("pass^k", f"{_by_size(found.pass_all)}  (all k pass)")]
        rows += [("checks fired", _by_check(found.fired) or "none")]
    if found.warned:
        rows += [("checks warned", _by_check(found.warned))]
    rows += [(name, _of_metric(spread)) for name, spread in found.metrics.items()]
    for name, used in ("steps", found.steps), ("tokens", found.tokens):
        if used and used.most:
            middle = f"{used.median:,.1f}".removesuffix(".0")
            span = f"median {middle}, from {number(used.least)} to {number(used.most)}"
            rows += [(name, span if used.deviation else f"{middle} in every run")]
    return rows


def _by_size(chances: dict[int, float]) -> str:
    return "  ".join(f"k={k}: {chance:.2f}" for k, chance in chances.items())


def _by_check(runs: dict[str, int]) -> str:
    return ", ".join(f"{name} in {count(times, 'run')}" for name, times in runs.items())


def _of_metric(spread: Spread) -> str:
    runs = count(spread.count, "passing run")
    if not spread.deviation:
        return f"{number(spread.least)} in {'all ' if spread.count > 1 else ''}{runs}"
    span = f"from {number(spread.least)} to {number(spread.most)}"
    return f"mean {number(spread.mean)}, sd {number(spread.deviation)}, {span}, over {runs}"
