"""Write a first `experiments.yaml` that `harness run` accepts, and judge the first run under it."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import yaml

from harness.claims import as_written
from harness.commands.init.data_files import DataFiles
from harness.commands.init.expected import SavedValues
from harness.commands.init.first_run import FirstRun
from harness.commands.init.metrics import DraftedMetric, Metrics
from harness.compare.stored import compare, with_comparison
from harness.declaration.data import Table
from harness.engine.policy import end_with
from harness.engine.run import Attempted, Request, Run
from harness.errors import HarnessError, ReadError
from harness.loader import load
from harness.recorder.graph import Site
from harness.records.key import brackets
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.results.result import Result
from harness.scoring import find_scorer
from harness.text import count, first, one_line, some
from harness.workspace.layout import is_code
from harness.workspace.notebook import notebook_of, saved_outputs
from harness.workspace.scratch import scratch

_HEAD = "# Drafted by `harness init` from one run. Check each line marked `guess`, then: harness run"
_MOST_PINS = 8  # from one folder; of more, the folder is pinned
_MOST_LISTED = 12
_MOST_NAMED = 8  # columns of a table without a header; of more, only the number is declared
WIDTH = 100


class YamlLine(NamedTuple):
    depth: int
    text: str
    comment: str = ""

    def __str__(self) -> str:
        """A comment that does not fit beside its line goes above it, and a long list or map is folded."""
        indent, comment = "  " * (2 + self.depth), one_line(self.comment, 200)
        beside = f"{indent + self.text:<42}  # {comment}" if comment else indent + self.text
        if len(beside) <= WIDTH:
            return beside
        if self.text.startswith("#") and not comment:
            return _comment(self.text[2:], f"{indent}# ")
        first_piece, *pieces = re.split(r"(?<=,) (?! )", self.text)
        lines = [indent + first_piece]
        for piece in pieces:
            fits = len(lines[-1]) + len(piece) < WIDTH
            lines[-1:] = [f"{lines[-1]} {piece}"] if fits else [lines[-1], f"{indent}    {piece}"]
        return "\n".join([_comment(comment, f"{indent}# "), *lines] if comment else lines)


@dataclass(frozen=True)
class Draft:
    name: str
    run: FirstRun
    metrics: Metrics
    data: DataFiles
    command_guessed: bool

    def text(self) -> str:
        lines = [_HEAD, "version: 1", "experiments:", f"  {_yaml(self.name)}:", *map(str, self._lines())]
        for heading, items in {"Found, and not drafted": self.metrics.left_out, "Next": list(self._advice())}.items():
            lines += ["", f"# {heading}:"] if items else []
            lines += [_comment(item, "# - ") for item in items]
        return "\n".join([*lines, ""])

    def _lines(self) -> Iterator[YamlLine]:
        run, metrics = self.run, self.metrics
        yield YamlLine(0, f"command: {_yaml(run.command)}", "guess: by the script's name" * self.command_guessed)
        if metrics.recorded:
            watched = "fits and tests" if metrics.only_statistics else "fits, predicts and scores"
            yield YamlLine(0, "record: true", f"watches what the script {watched}")
        elif run.record.tape:
            yield YamlLine(0, "record: true", "records the calls to a model, which checks and repairs replay")
        if run.record.tape:
            yield YamlLine(0, f"# tape: tapes/{self.name}.jsonl", "saves them, for `harness run --replay` with no key")
        if run.env:
            yield YamlLine(0, f"env: {_yaml(run.env)}", "secret variables that the command may see")
        yield from self._data_lines()
        if self.data.predictions:
            yield YamlLine(0, f"predictions: {_yaml(self.data.predictions)}", "guess: the command wrote it")
        if metrics.results_file:
            yield YamlLine(0, f"results: {_yaml(metrics.results_file)}", "guess: the command wrote it")
        yield YamlLine(0, "metrics:")
        for metric in metrics.drafted:
            yield from self._metric_lines(metric)
        yield from self._model_lines()
        if not any(map(self._expected, metrics.drafted)):
            yield YamlLine(1, "# To reproduce a published value, give its metric `expect: VALUE`.")
        if self._pins:
            yield YamlLine(0, f"pin: {_yaml(self._pins)}", "the command reads it")
        if run.outcome.seconds > 200:
            seconds = round(3 * run.outcome.seconds)
            limits = f"limits: {{command_seconds: {seconds}, seconds: {5 * seconds}}}"
            yield YamlLine(0, limits, "guess: from the time it took; training belongs in a `prepare` stage")
        n = next(filter(None, (result.n for result in metrics.results if not result.is_statistic)), "COUNT")
        needs = f", once a metric has `n: {n}`" if self.data.in_code else ""
        yield YamlLine(0, "# task: Rerun the evaluation and report it.", f"hands the experiment to an agent{needs}")

    def _data_lines(self) -> Iterator[YamlLine]:
        data = self.data
        if data.splits:
            yield YamlLine(0, "data:")
            yield YamlLine(1, "splits:", "the rows that were fitted and scored" if data.traced else "guess: by name")
            yield from (YamlLine(2, f"{split}: {_table(table)}") for split, table in data.splits.items())
        elif data.file:
            made = (
                f"{data.rows} rows, and the script makes the split"
                if data.in_code
                else f"{data.split} has {data.rows} rows"
            )
            yield YamlLine(0, "data:")
            yield YamlLine(1, f"file: {_table(data.file)}", made if data.traced else f"guess: {made}")
        for key, column in {"column": data.column, "id": data.id, "label": data.label}.items():
            if column:
                seen = data.traced and key == "label"
                yield YamlLine(1, f"{key}: {_yaml(column)}", "the column that was scored" if seen else "guess")
        if data.time:
            yield YamlLine(1, f"time: {_yaml(data.time)}", "the scored rows follow the fitted ones")
        if data.group:
            yield YamlLine(1, f"# group: {_yaml(data.group)}", "if no two splits may share one")
        if not self.metrics.only_statistics or data.split != "test":
            yield YamlLine(0, f"split: {_yaml(data.split)}", "" if self.metrics.recorded else "guess")

    def _metric_lines(self, metric: DraftedMetric) -> Iterator[YamlLine]:
        options = metric.options | self._expected(metric)
        if self.data.predictions and not metric.counted:
            options["n_from"] = "predictions"
        line, guess = f"{_yaml(metric.name)}: {_yaml(options)}", "" if metric.scores else "guess: "
        if "by" not in options:
            (result,) = metric.results.values()
            yield YamlLine(1, line, guess + _seen(result, ", the last of several" * ("take" in options)))
            return
        yield YamlLine(1, line, f"{guess}{count(len(metric.results), 'result')}")
        seen = [f"{brackets(key.by)} {_seen(result)}" for key, result in metric.results.items()]
        if not metric.is_statistics:
            yield from (YamlLine(2, f"# {one_line(text, 200)}") for text in first(seen, _MOST_LISTED))

    def _model_lines(self) -> Iterator[YamlLine]:
        """The tables of statistics share their models, so those are listed once."""
        scores = [score for metric in self.metrics.drafted if metric.is_statistics for score in metric.scores]
        sizes = defaultdict[tuple[str, Site], set[int]](set)
        for score in sorted(scores, key=lambda score: score.at):
            sizes[score.model, score.site].add(score.n)
        models = [f"{model}, n={some(sorted(own), 3)} ({site})" for (model, site), own in sizes.items()]
        yield from (YamlLine(1, f"# {one_line(text, 200)}") for text in first(models, _MOST_LISTED))

    def _expected(self, metric: DraftedMetric) -> dict[str, Any]:
        expect: dict[str, Any] = {}
        for key, result in metric.results.items() if not self._is_long(metric) else ():
            saved = self._saved.of(result)
            if saved is not None:
                *above, last = ["expect", *key.by.values()]
                level = expect
                for name in above:
                    level = level.setdefault(name, {})
                level[last] = saved
        return expect

    def _is_long(self, metric: DraftedMetric) -> bool:
        """Whether it is one of so many statistics that their expected values would bury the draft."""
        return metric.is_statistics and len(self.metrics.results) > _MOST_LISTED

    @cached_property
    def _saved(self) -> SavedValues:
        path = notebook_of(self.run.command)
        return SavedValues(self.run.record.output, saved_outputs((self.run.folder / path).read_bytes()) if path else {})

    @cached_property
    def _pins(self) -> list[str]:
        """The inputs that are not declared as data. Code is left out, since a receipt has its digests anyway."""
        names = [name for name in self.run.read if name not in self.data.paths and not is_code(name)]
        tops = Counter(map(_top_folder, names))
        pins = (_top_folder(name) if tops[_top_folder(name)] > _MOST_PINS else name for name in names)
        return list(dict.fromkeys(pins))

    def _advice(self) -> Iterator[str]:
        """What stands between this declaration and a recomputed and probed receipt, most pressing first."""
        data, metrics = self.data, self.metrics
        uncounted = [metric.name for metric in metrics.drafted if not metric.counted]
        if uncounted and not data.predictions:
            yield (
                f"`harness run` will fail without an n for {some(uncounted)}. Print it, as in `{uncounted[0]}=VALUE "
                "n=COUNT`, or save predictions and give the metric `n_from: predictions`."
            )
        for error in data.unusable:
            yield f"{error.message}. To declare it: {error.help or 'repair it'}."
        if not (data.paths or data.unusable or metrics.only_statistics):
            what = "The scored rows were found in no file" if metrics.recorded else "No data file was recognised"
            yield (
                f"{what}. With `data` and its `label` declared, the score is also probed. If the script loads its "
                "rows from a library or the web, save them to a file first."
            )
        elif data.traced and not data.label:
            yield (
                "What was scored is no column of the data, as when a label is binned or transformed. To have the score "
                "recomputed and probed, save it as a column, read it from there, and declare it as `data.label`."
            )
        elif data.paths and not data.label:
            yield "Declare `data.label`, the column of right answers, so that the score is probed."
        if not (data.predictions or metrics.recorded):
            ids = f"`{data.id}`" if data.id else "`id` (the row's position in the data, from 0)"
            yield (
                f"Have the script write a CSV file with the columns {ids} and `prediction`, and declare it as "
                f"`predictions`: each metric is then recomputed{' and probed' * data.in_code}."
            )
        unknown = [m.name for m in metrics.drafted if not m.scores and find_scorer(m.name, {}) is None]
        if unknown:
            yield f"To have {some(unknown)} recomputed, give it a `scorer`: a known metric, or a `@scorer` in checks/."
        unsaved = [result.key for result in metrics.results if self._saved.of(result) is None]
        if self._saved.exist and any(map(self._is_long, metrics.drafted)):
            yield "The statistics have no `expect`, so they are not compared with the notebook's saved outputs."
        elif self._saved.exist and unsaved:
            yield f"The notebook's saved outputs have no certain value for {some(unsaved)}, so it has no `expect`."


def _seen(result: Result, remark: str = "") -> str:
    n = f"n={result.n}" if result.n else "no n"
    return f"{as_written(result.value, result.digits)}{remark}, {n} ({result.where.partition(': ')[0]})"


def _comment(text: str, lead: str) -> str:
    below = lead.replace("-", " ")
    return fill(one_line(text, 1000), WIDTH, initial_indent=lead, subsequent_indent=below, break_on_hyphens=False)


def _top_folder(name: str) -> str:
    return name if name.startswith(("..", "/", "~")) else name.partition(os.sep)[0]


def _table(table: Table) -> str:
    if table.file is None:
        return _yaml(table.parts)
    columns = table.columns or []
    declared = columns if len(columns) <= _MOST_NAMED else len(columns)
    return _yaml({"file": table.file, "columns": declared} if columns else table.file)


def _yaml(value: object) -> str:
    """A value on one line. Text is bare where YAML reads it back as the same text."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return str(value) if isinstance(value, int) else f"{value:f}"
    if re.fullmatch(r"(?:[^\W\d]|\.\./)[\w./ @-]*(?<! )", value) and yaml.safe_load(value) == value:
        return value
    if "\\" in value and value.isprintable():  # a pattern is easier to read without doubled backslashes
        return "'" + value.replace("'", "''") + "'"
    return json.dumps(value, ensure_ascii=not value.isprintable())


@dataclass(frozen=True)
class Forecast:
    text: str  # the declaration, as it was written
    receipt: Receipt  # of the first run, under every check that needs no further run. It is not saved


def write_draft(declaration: Path, draft: Draft) -> Forecast:
    """Data that cannot be used as it was drafted is only pinned. If that is refused too, nothing is written."""
    try:
        return _try(declaration, draft)
    except HarnessError as error:
        if not (draft.data.paths or draft.data.predictions):
            raise
        why = ReadError(error.message.partition("\n")[0], help=error.message.partition("help: ")[2] or error.help)
        return _try(declaration, replace(draft, data=DataFiles(split=draft.metrics.split, unusable=[why])))


def _try(declaration: Path, draft: Draft) -> Forecast:
    """The draft is loaded from its real place, so that it meets the project's plugins as a run would."""
    text = draft.text()
    with declaration.open("x", encoding="utf-8") as file:
        file.write(text)
    try:
        return Forecast(text, _judge(declaration, draft))
    except BaseException:
        declaration.unlink()
        raise


def _judge(declaration: Path, draft: Draft) -> Receipt:
    project = load(declaration)
    with scratch(project.root) as folder, (run := Run(project, Request(draft.name), store=Store(folder))):
        if run.begin(None):
            record = draft.run.record_for(run.experiment)
            record = replace(record, pins=replace(record.pins, count=len(run.runner.pinned)))
            judgement = run.judge().attempt([run.runner.read(record, run.view)], reruns=False)
            run.note(judgement, attempt=0)
            end_with(run, Attempted(judgement))
    if run.stop.is_set():
        raise KeyboardInterrupt
    if run.receipt.status == "error":
        raise HarnessError(run.receipt.reason)
    if run.receipt.checked:
        return with_comparison(run.receipt, compare(run.receipt, None, run.experiment.metrics))
    return run.receipt
