"""Results as Markdown, for a CI job's summary or a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from harness.reports import repeats
from harness.reports.account import Account, CellAccount
from harness.reports.terminal import notice_lines
from harness.text import MARK, cut, one_line, plain, some

_HEAD = ["experiment", "status", "metric", "value", "n", "95% interval", "comparison", "evidence"]
_BLOCK_LIMIT = 6_000  # GitHub drops a job's whole summary beyond 1 MiB


def render(accounts: Sequence[Account]) -> str:
    statuses = Counter(account.status for account in accounts)
    lines = [f"<!-- {MARK} -->", "", f"## harness: {', '.join(f'{n} {s}' for s, n in statuses.items()) or 'no runs'}"]
    lines += ["", _row(_HEAD), "| --- | --- | --- | ---: | ---: | --- | --- | --- |"]
    lines += [row for account in accounts for cell in account.cells for row in _rows(cell)]
    for account in accounts:
        runs = some(_code(run.id) for run in account.runs)
        lines += ["", f"### {_code(account.name)}: {account.headline}", "", f"From {runs} ({_code(account.agents)})."]
        lines += _block("\n".join(notice_lines(account.notices))) if account.notices else []
        for cell in (cell for cell in account.cells if len(cell.counted) > 1):
            lines += _block(f"{cell.name}\n{repeats.describe(cell.runs)}")
    return "\n".join(lines) + "\n"


def _rows(cell: CellAccount) -> list[str]:
    status = cell.headline if cell.status == "passed" else f"**{cell.headline}**"
    reservations = Account(cell.name, [cell]).reservations
    if reservations:
        status += f", but {_code(reservations)}"
    rows = []
    for row in cell.rows:
        comparison = f"**{row.comparison}**" if row.differs else row.comparison
        value = row.value_and_warning + (f" (over {row.over})" if row.over else "")
        rows.append([_code(row.key), value, row.n, row.interval, comparison, _code(row.evidence)])
    return [_row([_code(cell.name), status, *row]) for row in rows or [[""] * (len(_HEAD) - 2)]]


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
