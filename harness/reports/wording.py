"""How every report spells a number, an interval and an agent."""

from collections.abc import Sequence

from harness.records.receipt import Metric, Receipt
from harness.text import columns_of, decimals, pad


def number(value: float) -> str:
    """Spell a number with four decimal places where they say enough, and else with four significant digits."""
    if abs(value) < 1e15 and value == int(value):
        return f"{int(value):,}"
    if 0.01 <= abs(value) < 1e15:
        return f"{value:,.{decimals(value, 4 if abs(value) < 1000 else 2)}f}"
    return f"{value:.4g}"


def share(value: float) -> str:
    """Spell a percentage, which is 0% or 100% only for none or all."""
    return f"{value:.{decimals(value, 2) - 2}%}"


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def value(metric: Metric) -> str:
    """Spell a result as it was printed, where that is short. A recomputed value or a mean has more digits."""
    if metric.sd is not None:
        return mean_and_sd(metric.value, metric.sd)
    printed = "recomputed" not in metric.evidence and 0 <= metric.digits <= 6
    return f"{metric.value:.{metric.digits}f}" if printed else padded(metric.value, min(metric.interval or [0]))


def mean_and_sd(mean: float, sd: float) -> str:
    return f"{number(mean)} ± {_beside(sd, mean)}"


def bounds(interval: tuple[float, float] | None) -> str:
    return f"[{padded(*interval)}, {padded(*interval[::-1])}]" if interval else ""


def padded(value: float, other: float) -> str:
    """Give a whole number the decimals of the one beside it, as in `[0.9630, 1.0000]`."""
    has_decimals = other % 1 and 0.01 <= abs(other) < 1000
    return f"{value:.4f}" if has_decimals and value % 1 == 0 and abs(value) < 1000 else number(value)


def change(difference: float, interval: tuple[float, float] | None = None) -> str:
    """`+0.0351 [-0.0021, +0.0723]`."""
    if interval is None:
        return signed(difference)
    size = max(map(abs, interval))
    middle, low, high = (("+" if each > 0 else "") + _beside(each, size) for each in (difference, *interval))
    return f"{middle} [{low}, {high}]"


def _beside(value: float, larger: float) -> str:
    """Spell a number with the decimals of a larger one, unless those would show it as zero."""
    return f"{value:.4f}" if 0.01 <= abs(larger) < 1000 and abs(value) >= 0.0001 else number(value)


def chance(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def agent(receipt: Receipt) -> str:
    if receipt.backend == "none":
        return "no agent"
    if receipt.backend == "scripted":
        return "scripted agent"
    return ", ".join(filter(None, [receipt.backend, receipt.model]))


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Align rows. A row's last cell may run on, and widens no column. An empty column takes no room."""
    places = range(max(map(len, rows)))
    widths = [max((columns_of(row[at]) for row in rows if at < len(row) - 1), default=0) for at in places]
    return "\n".join("  ".join(filter(None, map(pad, row, widths))).rstrip() for row in rows)
