"""Receipts as text."""

import shlex
from collections.abc import Sequence
from textwrap import indent

from harness.records.comparison_record import Comparison
from harness.records.receipt import Finding, Metric, Receipt, Step, checks_of
from harness.reports.wording import agent, bounds, number
from harness.text import count, one_line

_SHORT = {"read_file": "read", "write_file": "write", "edit_file": "edit"}


def step_lines(step: Step | None, findings: Sequence[Finding]) -> list[str]:
    lines = []
    if step:
        failure = ", ".join(checks_of(findings)) or step.outcome
        outcome = f"✓ {step.outcome}" if step.ok and step.attempt else "" if step.ok else f"✗ {one_line(failure, 90)}"
        tool = one_line(_SHORT.get(step.tool, step.tool), 30)
        lines.append(f"  {step.number:>2} {tool:<7} {one_line(step.subject, 70):<36} {outcome}".rstrip())
    return lines + [indent(str(finding), " " * 5) for finding in findings]


def result_lines(run: Receipt, advice: bool = True) -> list[str]:
    """What a run came to."""
    lines = [
        f"{check} is inconclusive: {run.reasons.get(check, '')}"
        for check, s in run.checks.items()
        if s == "inconclusive"
    ]
    if not run.checked:
        return [indent(line, "  ") for line in [*lines, f"{run.status}: {run.reason}"]]
    further: dict[str, list[str]] = {}
    for name, metric in run.metrics.items():
        cells = [
            f"{name} {value(metric)}",
            size(metric),
            bounds(metric),
            ", ".join(metric.evidence),
            standing(run, name),
        ]
        lines.append("  ".join(filter(None, cells)))
        if metric.further:
            further.setdefault(metric.further, []).append(name)
    lines += [f"for more evidence on {', '.join(names)}: {advice}" for advice, names in further.items()]
    return [indent(line, "  ") for line in lines + _comparison(run, advice)]


def _comparison(run: Receipt, advice: bool) -> list[str]:
    found, accept = run.comparison or Comparison(), f"harness accept -e {shlex.quote(run.experiment)}"
    lines = [f"warning: {warning}" for warning in found.warnings]
    for difference in found.differences:
        lines.append(
            f"{'accepted' if run.stored and difference.against == 'stored' else 'differs'}: {difference.message}"
        )
    lines += [f"  {cause}" for cause in found.causes]
    if run.stored:
        lines.append(f"stored as receipts/{run.experiment}.json")
    elif advice and found.stored is None:
        lines.append(f"not stored; to store it: {accept}")
    elif advice and any(difference.against == "stored" for difference in found.differences):
        lines.append(f"if that is meant: {accept}")
    return lines


def value(metric: Metric) -> str:
    """As it was printed, where that is short; a recomputed value is known to more digits."""
    printed = "recomputed" not in metric.evidence and 0 <= metric.digits <= 6
    return f"{metric.value:.{metric.digits}f}" if printed else number(metric.value)


def size(metric: Metric) -> str:
    return "n not printed" if not metric.n else f"n={metric.n}" + ("" if metric.n_from == "printed" else " (counted)")


def standing(run: Receipt, metric: str) -> str:
    """A metric's comparison, in a few words."""
    found = run.comparison
    if found is None:
        return ""
    against = {difference.against for difference in found.differences if difference.metric in (metric, "")}
    expect = run.declaration.get("metrics", {}).get(metric, {}).get("expect")
    parts = [] if expect is None else [f"{'≠' if 'expect' in against else '='} expected {expect}"]
    if metric in found.values:
        parts.insert(0, f"≠ stored {number(found.values[metric])}" if "stored" in against else "= stored receipt")
    return ", ".join(parts) or ("first receipt" if run.stored and not found.stored else "nothing stored")


def table(runs: Sequence[Receipt]) -> str:
    rows = [["experiment", "status", "metric", "value", "n", "evidence", "comparison"]]
    for run in runs:
        lead = [run.experiment, run.status + (" (scripted)" if run.backend == "scripted" else "")]
        if not run.checked:
            rows.append([*lead, one_line(run.reason.partition("\n")[0], 100)])
        for name, metric in run.metrics.items() if run.checked else ():
            rows.append(
                [*lead, name, value(metric), str(metric.n or "?"), ", ".join(metric.evidence), standing(run, name)]
            )
            lead = ["", ""]
    return columns(rows) if runs else "no run was made"


def columns(rows: Sequence[Sequence[str]]) -> str:
    """A row's last cell may run on, and widens no column."""
    widths = [max((len(row[at]) for row in rows if at < len(row) - 1), default=0) for at in range(max(map(len, rows)))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def whole(run: Receipt) -> str:
    """Everything about one run."""
    lines = [
        f"{run.experiment}  ({agent(run)})  {run.status}",
        f"  run {run.id}, {run.seconds:.1f} s, {count(run.attempts, 'attempt')}",
    ]
    lines[-1] += f", {run.tokens.total:,} tokens" if run.tokens.total else ""
    lines[-1] += f", sandbox: {run.sandbox}" + (f", shared cache: {', '.join(run.cache)}" if run.cache else "")
    if run.earlier_passes:
        lines.append(f"  the same server had already passed {count(run.earlier_passes, 'run')} of this experiment")
    by_step: dict[int, list[Finding]] = {step.number: [] for step in run.steps}
    loose: list[Finding] = []
    for finding in run.findings:
        by_step.get(finding.step, loose).append(finding)
    lines += ["", *step_lines(None, loose)] if loose else [""]
    lines += [line for step in run.steps for line in step_lines(step, by_step[step.number])]
    lines += [
        indent(f"{key}: {text}", "  ") for key, text in {"command": run.command, "summary": run.summary}.items() if text
    ]
    lines += [*result_lines(run), "", "checks"]
    lines.append(
        indent(
            columns([[name, s, one_line(run.reasons.get(name, ""), 200)] for name, s in run.checks.items()] or [[""]]),
            "  ",
        )
    )
    return "\n".join(lines + (["", "patch", run.patch.rstrip("\n")] if run.patch else []))
