"""How every report spells a number, a comparison and an agent."""

from harness.records.receipt import Metric, Receipt


def number(value: float) -> str:
    """Four decimal places where they say enough, and else four significant digits."""
    if abs(value) < 1e15 and value == int(value):
        return f"{int(value):,}"
    if 0.01 <= abs(value) < 1e15:
        return f"{value:,.4f}" if abs(value) < 1000 else f"{value:,.2f}"
    return f"{value:.4g}"


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def bounds(metric: Metric) -> str:
    return f"[{number(metric.interval[0])}, {number(metric.interval[1])}]" if metric.interval else ""


def chance(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def agent(receipt: Receipt) -> str:
    if receipt.backend == "none":
        return "no agent"
    if receipt.backend == "scripted":
        return "scripted agent"
    return ", ".join(filter(None, [receipt.backend, receipt.model]))


def verdict(receipt: Receipt) -> list[str]:
    """Why a run has its status, a line for each cause. A plain pass needs none."""
    lines = [receipt.reason] if receipt.reason else []
    if receipt.comparison:
        lines += [difference.message for difference in receipt.comparison.differences]
        lines += receipt.comparison.causes
    return lines
