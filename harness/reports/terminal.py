"""Results and steps as text."""

from collections.abc import Sequence
from textwrap import indent

from harness.records.receipt import Finding, Receipt, Step, Trial, checks_of
from harness.reports.notices import accept_advice, on_stand_in
from harness.reports.rows import RowView
from harness.reports.view import CellView, ExperimentView
from harness.reports.wording import agent, columns
from harness.text import count, cut, one_line, plain

MOST_ROWS = 50  # of one cell in the table; those that differ come first beyond that
MOST_NOTICES = 5  # of one kind under one experiment

_SHORT = {"read_file": "read", "write_file": "write", "edit_file": "edit"}


def step_lines(run: Receipt, step: Step | None, findings: Sequence[Finding]) -> list[str]:
    lines = []
    if step:
        mark = "✗ " if not step.ok else "✓ " if step.attempt else ""
        if step.attempt and on_stand_in(run):
            mark += "on the sealed data: " if step.tool == "sealed" else "on the stand-in: "
        outcome = mark + (step.outcome if step.ok else one_line(", ".join(checks_of(findings)) or step.outcome, 90))
        tool = one_line(_SHORT.get(step.tool, step.tool), 30)
        lines.append(f"  {step.number:>2} {tool:<7} {one_line(step.subject, 70):<36} {outcome}".rstrip())
    return lines + [indent(str(finding), " " * 5) for finding in findings]


def row_line(row: RowView) -> str:
    n = f"n={row.n}" if row.metric.n else f"n {row.n}"
    cells = [f"{row.key} {row.value_and_warning}", n, row.interval, ", ".join(row.metric.evidence), row.comparison]
    return "  ".join(filter(None, cells))


def result_lines(run: Receipt, advice: bool = True, trials: Sequence[Trial] = (), findings: bool = True) -> list[str]:
    """All that one run came to. `advice` is that on `harness accept`."""
    view = ExperimentView.of_run(run, trials)
    left_out = [] if advice else list(accept_advice(run))
    notices = [notice for _, notice in view.notices if notice not in left_out]
    lines = [*map(row_line, view.cells[0].rows), *(str(notice) for notice in notices if findings or not notice.finding)]
    return [f"  {_hanging(line)}" for line in lines]


def table(views: Sequence[ExperimentView]) -> str:
    """One table, in which each experiment has a heading, its results, and then its notices."""
    rows = [["", "value", "n", "evidence", "comparison"]] if any(c.rows for v in views for c in v.cells) else []
    for view in views:
        beside = f", but {view.reservations}" if view.reservations else ""
        rows.append([f"{view.name} ({view.agents}): {view.headline}{beside}"])
        rows += [row for cell in view.cells for row in _cell_rows(cell)]
        rows += [[f"    {_hanging(line, 6)}"] for line in notice_lines(view)]
    parts = [columns(rows) if rows else "no run was made"]
    repeated = [view.runs for view in views if len(view.cells) == 1 and len(view.runs) > 1]
    if repeated:
        from harness.reports import repeats

        parts += map(repeats.describe, repeated)
    return "\n\n".join(parts)


def notice_lines(view: ExperimentView, whole: bool = False) -> list[str]:
    """With `whole`, a finding has its place, notes and help."""
    kinds: dict[str, list[str]] = {}
    for cells, notice in view.notices:
        kinds.setdefault(notice.label, []).append(
            f"{cells} {cut(notice.whole if whole else str(notice), 2000)}".lstrip()
        )
    lines = []
    for label, own in kinds.items():
        lines += own[:MOST_NOTICES]
        left = own[MOST_NOTICES:]
        if left:
            lines.append(f"{label}: and {len(left):,} more, which `harness show` lists for each run")
    return lines


def _cell_rows(cell: CellView) -> list[list[str]]:
    lead = f"  {cell.settings} " if cell.settings else "  "
    shown = cell.rows if len(cell.rows) <= MOST_ROWS else sorted(cell.rows, key=lambda row: not row.differs)[:MOST_ROWS]
    rows = [[lead + one_line(row.key), row.value_and_warning, row.n, _evidence(row), row.comparison] for row in shown]
    left = len(cell.rows) - len(shown)
    if left:
        rows.append([f"{lead}and {left:,} more; `harness show {cell.runs[-1].id}` lists them all"])
    if cell.settings and not all(run.checked for run in cell.runs):
        rows.append([lead + cell.headline])
    return rows


def _evidence(row: RowView) -> str:
    """`printed` is the least, so the table has room for it only where there is no more."""
    return ", ".join(word for word in row.metric.evidence if word != "printed") or ", ".join(row.metric.evidence)


def _hanging(text: str, depth: int = 4) -> str:
    """Further lines are indented, so that an agent's words cannot pass for the harness's."""
    return plain(text).strip().replace("\n", "\n" + " " * depth)


def whole(run: Receipt, trials: Sequence[Trial] = ()) -> str:
    """Everything about one run."""
    facts = [f"run {run.id}", f"{run.seconds:.1f} s", count(run.attempts, "attempt")]
    facts += [f"{run.tokens.total:,} tokens"] if run.tokens.total else []
    facts += [f"sandbox: {run.sandbox}", *([f"shared cache: {', '.join(run.cache)}"] if run.cache else [])]
    facts += [f"resumes {run.resumes}"] if run.resumes else []
    by_step: dict[int, list[Finding]] = {step.number: [] for step in run.steps}
    loose: list[Finding] = []
    for finding in run.findings:
        by_step.get(finding.step, loose).append(finding)
    lines = [f"{run.cell}  ({agent(run)})  {run.status}", f"  {', '.join(facts)}", "", *step_lines(run, None, loose)]
    lines += [line for step in run.steps for line in step_lines(run, step, by_step[step.number])]
    lines += [
        f"  {key}: {_hanging(text)}" for key, text in [("command", run.command), ("summary", run.summary)] if text
    ]
    checks = [[name, state, one_line(run.reasons.get(name, ""), 200)] for name, state in run.checks.items()]
    lines += [*result_lines(run, trials=trials, findings=False), "", "checks", indent(columns(checks or [[""]]), "  ")]
    return "\n".join(lines + (["", "patch", run.patch.rstrip("\n")] if run.patch else []))
