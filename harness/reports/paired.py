"""Two runs side by side, as text and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.reports.wording import chance, columns, number, signed
from harness.text import count, one_line, plain

if TYPE_CHECKING:
    from harness.compare.pairing import Change, Paired


def describe(paired: Paired, rows: int = 10) -> str:
    """Give each result's change and test, and up to `rows` of the rows that changed."""
    lines = [*map(change_line, paired.changes), *_summary(paired), *_table(paired, rows)]
    return plain("\n".join(f"  {line}" for line in lines))


def as_json(found: Paired) -> dict[str, Any]:
    metrics = {change.metric: asdict(change) for change in found.changes}
    return {
        "before": found.before,
        "after": found.after,
        "metrics": metrics,
        "note": found.note,
        "rows": found.rows,
        "changed": found.changed.to_dict("records"),
        "rescored": found.rescored,
    }


def _summary(paired: Paired) -> list[str]:
    """Say how many rows changed, or why that is not known. A test over seeds compares no rows."""
    if paired.note:
        return [f"no paired test: {paired.note}"]
    if not paired.rows:
        return []
    if not {"before", "after"} <= set(paired.changed.columns):
        return ["one run wrote only predictions and the other only scores"]
    scores = f"; only the scores moved in {count(paired.rescored, 'other row')}" if paired.rescored else ""
    return [f"the prediction differs in {len(paired.changed):,} of {paired.rows:,} rows{scores}"]


def describe_test(change: Change) -> str:
    if change.test:
        return f"{chance(change.test.p)} ({change.test.method}: {change.test.detail})"
    return f"no paired test: {change.note}" if change.note else ""


def change_line(change: Change) -> str:
    values = f"{number(change.before)} -> {number(change.after)}"
    return "  ".join(filter(None, [f"{change.metric} {values} ({signed(change.difference)})", describe_test(change)]))


def _table(paired: Paired, limit: int) -> list[str]:
    if paired.changed.empty or not limit:
        return []
    shown = paired.changed.head(limit).itertuples(index=False)
    cells = [list(paired.changed.columns), *([one_line(cell, 28) for cell in row] for row in shown)]
    lines = [f"  {line}" for line in columns(cells).split("\n")]
    left = len(paired.changed) - limit
    return lines + ([f"  and {left:,} more; --json lists them all"] if left > 0 else [])
