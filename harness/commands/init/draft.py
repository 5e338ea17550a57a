"""The text of a first `experiments.yaml`, and what would raise its evidence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill

import yaml

from harness.commands.init.metrics import Found, Metrics
from harness.commands.init.tables import Tables
from harness.commands.init.trial import Trial
from harness.declaration.data import Table
from harness.records.observation import as_written
from harness.scoring import find_scorer
from harness.text import one_line, some

_HEAD = "# Drafted by `harness init` from one run. Check each line marked `guess`, then: harness run"


@dataclass(frozen=True)
class Draft:
    name: str
    trial: Trial
    metrics: Metrics
    tables: Tables
    command_guessed: bool

    def text(self) -> str:
        body = [_line(*entry) for entry in self._entries()]
        steps = (one_line(step, 1000) for step in self.advice())
        advice = [
            fill(step, 110, initial_indent="# - ", subsequent_indent="#   ", break_on_hyphens=False) for step in steps
        ]
        ending = ["", "# Next:", *advice] if advice else []
        return "\n".join([_HEAD, "version: 1", "experiments:", f"  {_scalar(self.name)}:", *body, *ending, ""])

    def advice(self) -> Iterator[str]:
        """What stands between this declaration and a recomputed and probed receipt, most pressing first."""
        tables, metrics = self.tables, self.metrics
        uncounted = [metric.name for metric in metrics.found if not metric.observation.n]
        if uncounted and not self._predictions:
            yield (
                f"`harness run` will fail without an n for {some(uncounted)}. Print it, as in `{uncounted[0]}=VALUE "
                "n=COUNT`, or save predictions and give the metric `n_from: predictions`."
            )
        if metrics.n and tables.rows and not tables.in_code and metrics.n != tables.rows:
            yield f"n is {metrics.n}, but the {tables.split} split has {tables.rows} rows: see which rows are scored."
        for error in dict.fromkeys(tables.unreadable.values()):
            yield f"{error.message}. To declare it as `data`: {error.help or 'repair it'}."
        if not (tables.file or tables.splits or tables.unreadable):
            yield (
                "No data file was recognised. Declare `data` with its `label` column, so that the rows are pinned and "
                "the score is probed. If the script loads them from a library or the web, save them to a file first."
            )
        if not self._predictions:
            ids = f"`{tables.id}`" if tables.id else "`id` (the row's position in the data, from 0)"
            have = f"{tables.predictions} names no rows. " if tables.predictions else ""
            probed = " and probed" if tables.in_code else ""
            yield (
                f"{have}Have the script write a CSV file with the columns {ids} and `prediction`, and declare it as "
                f"`predictions`: each metric is then recomputed{probed}."
            )
        if unknown := [metric.name for metric in metrics.found if find_scorer(metric.name, {}) is None]:
            yield f"To have {some(unknown)} recomputed, give it a `scorer`: a known metric, or a `@scorer` in checks/."
        if "train_test_split(" in self.trial.source and not re.search("random_state|seed|shuffle", self.trial.source):
            yield "The script seems to set no seed. Pass `random_state`, or each run scores other rows."
        if tables.in_code and re.search(r"stratify *= *(?!None)|Stratified", self.trial.source):
            yield (
                "A stratified split picks other rows when labels are redrawn, which leaves the probe inconclusive. "
                "Save the split once, and declare it with `data.splits` or `data.column`."
            )

    @property
    def _predictions(self) -> str | None:
        return None if self.tables.unnamed_rows else self.tables.predictions

    def _entries(self) -> Iterator[tuple[int, str, str]]:
        """Depth, text and comment."""
        trial, metrics = self.trial, self.metrics
        yield 0, f"command: {_scalar(trial.command)}", "guess: by the script's name" * self.command_guessed
        yield from self._data()
        if self._predictions:
            yield 0, f"predictions: {_scalar(self._predictions)}", "guess: the command wrote it"
        if metrics.results:
            yield 0, f"results: {_scalar(metrics.results)}", "guess: the command wrote it"
        yield 0, "metrics:", f"also found: {some(metrics.also, 8)}" if metrics.also else ""
        for metric in metrics.found:
            yield 1, *self._metric(metric)
        declared = [path for table in (self.tables.file, *self.tables.splits.values()) if table for path in table.paths]
        used = dict.fromkeys([*trial.outside, *self.tables.beside, *self.tables.unreadable])
        if pins := [name for name in used if name not in declared]:
            yield 0, f"pin: [{', '.join(map(_scalar, pins))}]", "guess: the script seems to read it"
        if trial.outcome.seconds > 200:
            seconds = round(3 * trial.outcome.seconds)
            limits = f"limits: {{command_seconds: {seconds}, seconds: {5 * seconds}}}"
            yield 0, limits, "guess: from the time it took; training belongs in a `prepare` stage"
        yield 0, "# task: Rerun the evaluation and report it.", "hands the experiment to an agent"

    def _data(self) -> Iterator[tuple[int, str, str]]:
        tables = self.tables
        if tables.splits or tables.file:
            yield 0, "data:", ""
        if tables.splits:
            yield 1, "splits:", "guess: by the files' names"
            yield from ((2, f"{split}: {_table(table)}", "") for split, table in tables.splits.items())
        elif tables.file:
            made = f": {tables.rows} rows, and the script makes the split" if tables.in_code else ""
            yield 1, f"file: {_table(tables.file)}", f"guess{made}"
        for key, column in {"column": tables.column, "id": tables.id, "label": tables.label}.items():
            if column:
                yield 1, f"{key}: {_scalar(column)}", "guess"
        if tables.group:
            yield 1, f"# group: {_scalar(tables.group)}", "if no two splits may share one"
        yield 0, f"split: {_scalar(tables.split)}", "guess"

    def _metric(self, metric: Found) -> tuple[str, str]:
        reading = metric.observation
        options = ["take: last"] * metric.last + ["n_from: predictions"] * bool(self._predictions and not reading.n)
        value = as_written(reading.value, reading.digits)
        seen = f"{value}{', the last of several' * metric.last}, {f'n={reading.n}' if reading.n else 'no n'}"
        return (
            f"{_scalar(metric.name)}: {{{', '.join(options)}}}",
            f"guess: {seen} ({reading.where.partition(': ')[0]})",
        )


def _line(depth: int, text: str, comment: str) -> str:
    line = "  " * (2 + depth) + text
    return f"{line:<42}  # {one_line(comment, 200)}" if comment else line


def _table(table: Table) -> str:
    if table.file is None:
        return f"{{{', '.join(f'{column}: {_scalar(name)}' for column, name in table.parts.items())}}}"
    file = _scalar(table.file)
    return f"{{file: {file}, columns: [{', '.join(table.columns)}]}}" if table.columns else file


def _scalar(text: str) -> str:
    """Bare where YAML reads it back as the same text."""
    if re.fullmatch(r"[^\W\d][\w./ @-]*(?<! )", text) and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
