"""Receipts as Markdown, for a CI job's summary or a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from harness.records.receipt import Receipt
from harness.reports import repeats
from harness.reports.terminal import value
from harness.reports.wording import agent, bounds, number, verdict
from harness.text import MARK, count, cut, one_line, plain

_HEAD = ["experiment", "status", "metric", "value", "n", "95% interval", "stored", "evidence"]
_BLOCK_LIMIT = 6_000  # GitHub drops a job's whole summary beyond 1 MiB


def render(receipts: Sequence[Receipt]) -> str:
    statuses = Counter(receipt.status for receipt in receipts)
    lines = [f"<!-- {MARK} -->", "", f"## harness: {', '.join(f'{n} {s}' for s, n in statuses.items()) or 'no runs'}"]
    lines += ["", _row(_HEAD), "| --- | --- | --- | ---: | ---: | --- | ---: | --- |"]
    lines += [row for receipt in receipts for row in _rows(receipt)]
    experiments: dict[str, list[Receipt]] = {}
    for receipt in receipts:
        experiments.setdefault(receipt.experiment, []).append(receipt)
    for name, runs in experiments.items():
        lines += ["", f"### {_code(name)}"]
        lines += _block(repeats.describe(runs)) if len(runs) > 1 else []
        lines += [line for receipt in runs for line in _details(receipt)]
    return "\n".join(lines) + "\n"


def _rows(receipt: Receipt) -> list[str]:
    lead = [_code(receipt.experiment), receipt.status if receipt.status == "passed" else f"**{receipt.status}**"]
    if not receipt.checked or not receipt.metrics:  # a number that failed its checks is no result
        return [_row([*lead, *[""] * (len(_HEAD) - len(lead))])]
    stored = receipt.comparison.values if receipt.comparison else {}
    rows = []
    for name, metric in receipt.metrics.items():
        before = number(stored[name]) if name in stored else ""
        evidence = ", ".join(map(_code, metric.evidence))
        rows.append(_row([*lead, _code(name), value(metric), f"{metric.n:,}", bounds(metric), before, evidence]))
    return rows


def _details(receipt: Receipt) -> list[str]:
    states = ", ".join(f"{n} {state}" for state, n in Counter(receipt.checks.values()).items())
    made = f"{_code(agent(receipt))}, {count(receipt.attempts, 'attempt')}"
    lines = ["", f"Run {_code(receipt.id)} ({made}): {receipt.status}." + (f" Checks: {states}." if states else "")]
    notes = verdict(receipt) + list(map(str, receipt.warnings if receipt.checked else receipt.current))
    notes += [f"warning: {warning}" for warning in receipt.comparison.warnings] if receipt.comparison else []
    notes += [
        f"{state}[{check}]: {receipt.reasons.get(check, '')}"
        for check, state in receipt.checks.items()
        if state in ("inconclusive", "crashed")
    ]
    return lines + (_block("\n".join(notes)) if notes else [])


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """Inside code nothing is markup, a link or a mention."""
    text = one_line(text, 200) or " "
    pad = " " if "`" in text else ""
    return f"{_fence(text, 1)}{pad}{text}{pad}{_fence(text, 1)}"


def _block(text: str) -> list[str]:
    text = cut(plain(text), _BLOCK_LIMIT)
    return ["", f"{_fence(text, 3)}text", text, _fence(text, 3)]
