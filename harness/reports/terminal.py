"""Accounts and steps as text. Whoever prints it fits it to the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from textwrap import indent

from harness.records.receipt import Finding, Receipt, Step, checks_of
from harness.reports import repeats
from harness.reports.account import Account, CellAccount
from harness.reports.notices import Notice
from harness.reports.wording import agent, columns
from harness.text import count, cut, one_line, plain

MOST_ROWS = 50  # of one cell; those that differ come first beyond that
MOST_NOTICES = 5  # of one kind under one experiment

_SHORT = {"read_file": "read", "write_file": "write", "edit_file": "edit"}


def table(accounts: Sequence[Account], verbose: bool = False, kept: str = "") -> str:
    """Give each experiment a heading, its results, its notices, and one line on how far it was checked.

    `kept` says where the runs' outputs are. For a single experiment it is part of that last line.
    """
    lines = []
    for account in accounts:
        notices = [notice for notice in account.notices if verbose or notice.level != "detail"]
        lines += [heading(account), *result_lines(account, notices, verbose)]
        if len(account.cells) == 1 and len(account.cells[0].counted) > 1:
            lines.append(indent(repeats.describe(account.runs), "  "))
        for run in {str(run.checks): run for run in account.runs}.values() if verbose else ():
            lines.append(indent(f"the checks of run {run.id}\n{_checks(run)}", "  "))
        last = "; ".join(filter(None, [checked(account), kept if len(accounts) == 1 else ""]))
        lines += [f"  {last}"] if last else []
    return "\n".join(lines + ([kept] if kept and len(accounts) > 1 else [])) or "no run was made"


def heading(account: Account) -> str:
    return f"{account.name} ({account.agents}): {account.headline}{account.but}"


def checked(account: Account) -> str:
    """Say what the values are means of, the evidence that they all have, and how many checks passed."""
    runs = [run for cell in account.cells for run in cell.counted if run.checked]
    if not runs:
        return ""
    over = " or ".join(dict.fromkeys(row.over for row in account.rows if row.over))
    states = Counter(runs[-1].checks.values())
    tally = [f"{count(states.pop('passed', 0), 'check')} passed", *(f"{n} {state}" for state, n in states.items())]
    alike = all(run.checks == runs[-1].checks for run in runs)
    parts = over and f"mean ± sd over {over}", _shared_evidence(account), ", ".join(tally) if alike else ""
    return "; ".join(filter(None, parts))


def result_lines(account: Account, notices: Iterable[Notice], every_row: bool = True) -> list[str]:
    own_evidence = not _shared_evidence(account)
    rows = [row for cell in account.cells for row in _cell_rows(cell, own_evidence, every_row)]
    lines = columns(rows).split("\n") if rows else []
    lines += map(_hanging, notice_lines(notice for notice in notices if not notice.in_row))
    return [f"  {line}" for line in lines]


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    """Give the first few of each kind. A help that several findings share is given with the first."""
    kinds: dict[str, list[str]] = {}
    helps: set[str] = set()
    for notice in notices:
        help = f"\n  help: {notice.finding.help}" if notice.finding else ""
        kinds.setdefault(notice.label, []).append(cut(str(notice).removesuffix(help if help in helps else ""), 6000))
        helps.add(help)
    lines = []
    for label, own in kinds.items():
        left = len(own) - MOST_NOTICES
        lines += own[:MOST_NOTICES] + [f"{label}: and {left:,} more, which `harness show` lists"] * (left > 0)
    return lines


def step_line(run: Receipt, step: Step, findings: Sequence[Finding]) -> str:
    mark = "✗ " if not step.ok else "✓ " if step.attempt else ""
    if step.attempt and run.on_stand_in:
        mark += "on the sealed data: " if step.tool == "sealed" else "on the stand-in: "
    outcome = mark + (step.outcome if step.ok else one_line(", ".join(checks_of(findings)) or step.outcome, 90))
    tool = one_line(_SHORT.get(step.tool, step.tool), 30)
    return f"  {step.number:>2} {tool:<7} {one_line(step.subject, 70):<26}  {outcome}".rstrip()


def finding_lines(findings: Iterable[Finding], whole: bool = True) -> list[str]:
    """A finding that is not `whole` has its message and the first of its details."""
    texts = (str(f) if whole else "\n  ".join([str(f).partition("\n")[0], *f.details[:1]]) for f in findings)
    return [indent(text, " " * 5) for text in texts]


def whole(run: Receipt, account: Account) -> str:
    """Tell all of one run but its patch. The account is of this run alone."""
    facts = [f"run {run.id}", f"{run.seconds:.1f} s", count(run.attempts, "attempt")]
    facts += [f"{run.tokens.total:,} tokens"] if run.tokens.total else []
    facts += [f"sandbox: {run.sandbox}"] if run.command else []
    facts += [f"shared cache: {', '.join(run.cache)}"] if run.cache else []
    facts += [f"resumes {run.resumes}"] if run.resumes else []
    by_step: dict[int, list[Finding]] = {step.number: [] for step in run.steps}
    loose: list[Finding] = []
    for finding in run.findings:
        by_step.get(finding.step, loose).append(finding)
    lines = [
        f"{run.cell}  ({agent(run)})  {run.status}{account.but}",
        f"  {', '.join(facts)}",
        "",
        *finding_lines(loose),
    ]
    for step in run.steps:
        lines += [step_line(run, step, by_step[step.number]), *finding_lines(by_step[step.number])]
    said = [f"{key}: {text}" for key, text in [("command", run.command), ("summary", run.summary)] if text]
    said += [str(notice) for notice in account.notices if not (notice.finding or notice.in_row)] + [checked(account)]
    lines += [*result_lines(account, ()), *(f"  {_hanging(text)}" for text in said if text)]
    return "\n".join([*lines, "", "checks", _checks(run)])


def _checks(run: Receipt) -> str:
    rows = [[name, state, one_line(run.reasons.get(name, ""), 300)] for name, state in run.checks.items()]
    return indent(columns(rows or [[""]]), "  ")


def _cell_rows(cell: CellAccount, with_evidence: bool, every_row: bool) -> list[list[str]]:
    lead, shown = f"{cell.settings} ".lstrip(), cell.rows
    if len(shown) > MOST_ROWS and not every_row:
        shown = sorted(shown, key=lambda row: not row.differs)[:MOST_ROWS]
    rows = []
    for row in shown:
        n, evidence = f"n {row.n}" if row.n == "not printed" else f"n={row.n}", row.evidence * with_evidence
        comparison = f"{row.comparison}; {row.tolerance}" if row.differs and row.tolerance else row.comparison
        rows.append([lead + one_line(row.key), row.value_and_warning, row.interval, n, evidence, comparison])
    if len(shown) < len(cell.rows):
        rows.append([f"{lead}and {len(cell.rows) - len(shown):,} more; `harness show {cell.runs[-1].id}` lists them"])
    if cell.settings and not all(run.checked for run in cell.runs):
        rows.append([lead + cell.headline])
    return rows


def _shared_evidence(account: Account) -> str:
    kinds = {row.evidence for row in account.rows}
    return kinds.pop() if len(kinds) == 1 else ""


def _hanging(text: str) -> str:
    """Further lines are indented, so that an agent's words cannot pass for the harness's."""
    return plain(text).strip().replace("\n  ", "\n").replace("\n", "\n    ")
