"""The stored receipts as a paper's table: a row for each setting and value of `by`, a column for each metric.

Markdown, LaTeX and CSV each carry the mark that keeps a file out of an agent's copy.
"""

import csv
import io
import math
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Metric, Receipt
from harness.records.store import Store
from harness.reports.rows import rows_of
from harness.text import MARK, decimals, plain

NO_RECEIPT = "no stored receipt"
MOST_DECIMALS = 6  # a value with more was not rounded by its script, and gets four significant digits

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`'"},  # a row must not open with `[` or `*`, and quotes form ligatures
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}


@dataclass(frozen=True)
class TableRow:
    experiment: str
    labels: dict[str, str]  # its settings, and its values of `by`
    metrics: dict[str, Metric] = field(default_factory=dict)
    receipt: str = ""  # the id; empty for a cell that has no stored receipt
    warnings: dict[str, str] = field(default_factory=dict)  # by metric: the allowed rules that it breaks


def stored_rows(project: Project, names: Sequence[str]) -> list[TableRow]:
    """A cell without a stored receipt keeps an empty row, so that no table is short of one in silence."""
    store, rows = Store(project.root), []
    for name in names:
        cell, receipt = project.cell(name), store.stored(name)
        rows += (
            _rows_of(receipt, cell.experiment, cell.settings) if receipt else [TableRow(cell.experiment, cell.settings)]
        )
    if not any(row.receipt for row in rows):
        command = f"harness run -e {shlex.quote(rows[0].experiment)}" if rows else "harness run"
        raise HarnessError("there is no stored receipt to make a table from", help=command)
    return rows


def _rows_of(receipt: Receipt, experiment: str, settings: dict[str, str]) -> list[TableRow]:
    rows: dict[frozenset[tuple[str, str]], TableRow] = {}
    for result in rows_of([receipt]):
        by = {f"{name} (by)" if name in settings else name: value for name, value in result.metric.by.items()}
        row = rows.setdefault(frozenset(by.items()), TableRow(experiment, settings | by, {}, receipt.id))
        row.metrics[result.name], row.warnings[result.name] = result.metric, result.warning
    return list(rows.values())


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    numbers: bool = False  # the cells are the harness's own figures, and no one's text


def markdown(rows: Sequence[TableRow]) -> str:
    columns = _columns(rows, _mean_and_sd, "receipt")
    head, *body = _grid(columns, _markdown_text, str)
    rule = ["---:" if column.numbers else "---" for column in columns]
    return f"<!-- {MARK} -->\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def latex(rows: Sequence[TableRow]) -> str:
    """A bare `tabular`, which needs no package."""
    columns = _columns(rows, _mean_and_sd, "receipt")
    grid = _grid(columns, _latex_text, lambda cell: cell and "$" + cell.replace("±", r"\pm") + "$")
    head, *body = (" & ".join(line) + r" \\" for line in grid)
    begin = r"\begin{tabular}{" + "".join("r" if column.numbers else "l" for column in columns) + "}"
    return "\n".join([f"% {MARK}", begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def spreadsheet(rows: Sequence[TableRow]) -> str:
    """A mean and its sd are unrounded, each in a column of its own. CSV has no comments, so a title has the mark."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_grid(_columns(rows, _apart, f"receipt ({MARK})"), _csv_text, str))
    return text.getvalue()


FORMATS = {"markdown": markdown, "latex": latex, "csv": spreadsheet}


def _columns(
    rows: Sequence[TableRow], values: Callable[[str, Sequence[TableRow]], list[Column]], receipt: str
) -> list[Column]:
    columns = [Column("experiment", [row.experiment for row in rows])]
    labels = dict.fromkeys(label for row in rows for label in row.labels)
    columns = columns if len(set(columns[0].cells)) > 1 else []
    columns += [Column(label, [row.labels.get(label, "") for row in rows]) for label in labels]
    one_n = all(len({metric.n for metric in row.metrics.values()}) < 2 for row in rows)
    for name in dict.fromkeys(name for row in rows for name in row.metrics):
        columns += values(name, rows)
        warnings = [row.warnings.get(name, "") for row in rows]
        columns += [Column(f"{name} lineage", warnings)] if any(warnings) else []
        columns += [] if one_n else [_figures(f"n of {name}", rows, name, lambda metric: metric.n or "")]
    columns += [_figures("n", rows, None, lambda metric: metric.n or "")] if one_n else []
    seeds = _figures("seeds", rows, None, lambda metric: len(metric.values) or "")
    return [*columns, *([seeds] if any(seeds.cells) else []), Column(receipt, [r.receipt or NO_RECEIPT for r in rows])]


def _figures(title: str, rows: Sequence[TableRow], name: str | None, figure: Callable[[Metric], object]) -> Column:
    """A figure of each row's metric of this name, or else of its first."""
    metrics = (row.metrics.get(name) if name else next(iter(row.metrics.values()), None) for row in rows)
    return Column(title, [str(figure(metric)) if metric else "" for metric in metrics], numbers=True)


def _apart(name: str, rows: Sequence[TableRow]) -> list[Column]:
    sd = _figures(f"{name} sd", rows, name, lambda metric: "" if metric.sd is None else f"{metric.sd:.12g}")
    return [_figures(name, rows, name, lambda metric: f"{metric.value:.12g}"), *([sd] if any(sd.cells) else [])]


def _mean_and_sd(name: str, rows: Sequence[TableRow]) -> list[Column]:
    """An experiment's values share their decimals, so that they line up."""
    places: dict[str, int] = {}
    for row in rows:
        if name in row.metrics:
            places[row.experiment] = max(places.get(row.experiment, 0), _decimals(row.metrics[name]))
    cells = []
    for row in rows:
        figures = [metric.value, metric.sd] if (metric := row.metrics.get(name)) else []
        cells.append(" ± ".join(f"{each:z.{places[row.experiment]}f}" for each in figures if each is not None))
    return [Column(name, cells, numbers=True)]


def _decimals(metric: Metric) -> int:
    """As many as were printed, and enough that a spread never shows as zero."""
    places = metric.digits
    if places > MOST_DECIMALS:
        places = min(places, _first_digit(metric.value) + 3)
    return decimals(metric.value, max(places, min(_first_digit(metric.sd or 0), places + 3), 0))


def _first_digit(value: float) -> int:
    """The decimal place of the first significant digit."""
    return -math.floor(math.log10(abs(value))) if value else 0


def _grid(columns: list[Column], text: Callable[[str], str], number: Callable[[str], str]) -> list[Sequence[str]]:
    def safe(cell: str) -> str:
        return text(re.sub(r"[^\S ]+", " ", plain(cell)))

    spelled = ([safe(column.title), *map(number if column.numbers else safe, column.cells)] for column in columns)
    return list(zip(*spelled, strict=True))


def _markdown_text(text: str) -> str:
    """An underscore inside a word, as in `f1_macro`, is no markup."""
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex_text(text: str) -> str:
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(_LATEX.get(character, character) for character in text))


def _csv_text(text: str) -> str:
    """A spreadsheet would run a cell that opens like a formula."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text
