"""Find the samples behind a result: in the declared `samples` table, or in the files of a suite."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from harness.claims.values import SINGLE_PRECISION, within_rounding
from harness.data.tables import find_column
from harness.declaration.data import Table
from harness.declaration.metric_names import canonical, parse, words
from harness.errors import Inconclusive, ReadError
from harness.results.rows import Rows, Slicer
from harness.text import count, nearest, one_line, some

if TYPE_CHECKING:
    import pandas as pd

    from harness.declaration.metric import Samples
    from harness.records.key import Key
    from harness.results.result import Result

_MISSING = {"", "nan", "none", "null", "na", "n/a"}
_FILE = "\0file"  # the column that says which file a sample came from; no table has this name


@dataclass(frozen=True, eq=False)
class SampleScores:
    """The scores that a command gave to the samples behind one result, gathered by id."""

    source: str  # the files that they were read from
    column: str
    scores: pd.Series[float]  # an entry for each sample, under its id; NaN is a missing score
    per_id: int = 1
    k: int = 0  # of pass@k
    by_default: bool = False  # nothing but the lack of a column of its own name ties the metric to this one
    doubt: str = ""  # what the files lack that could make the mean another

    @cached_property
    def problems(self) -> list[str]:
        """Say which ids lack a score, or have too many."""
        sizes, problems = self.scores.groupby(level=0, sort=False).size(), ["it has no samples"] * self.scores.empty
        unscored, odd = self.scores.index[~(self.scores.abs() < math.inf)].unique(), sizes[sizes != self.per_id]
        if len(unscored):
            problems.append(f"ids with a sample whose `{self.column}` is missing ({len(unscored)}): {some(unscored)}")
        if len(odd):
            listed = some(f"{name} has {size}" for name, size in odd.items())
            problems.append(f"ids that do not have {count(self.per_id, 'sample')} ({len(odd)}): {listed}")
        return problems

    @cached_property
    def by_id(self) -> pd.Series[float]:
        """Each id's contribution, so that the result is their mean."""
        from harness.claims.suites import pass_at_k

        ids = self.scores.groupby(level=0, sort=False)
        if self.k and not self.problems:
            return ids.sum().map(lambda passed: pass_at_k(self.per_id, int(passed), self.k))
        return ids.mean()

    @property
    def mean(self) -> float:
        return float(self.by_id.mean())

    def scale_for(self, result: Result) -> int | None:
        """Return 1 if the result is their mean, 100 if it is that as a percentage, and otherwise None."""
        if self.problems:
            return None
        scale = 100 if result.value > 1 and self.by_id.between(0, 1).all() else 1
        noise = SINGLE_PRECISION * scale * self.by_id.abs().mean()
        return scale if within_rounding(scale * self.mean, result.value, result.digits, noise) else None


class SampleFiles:
    """An attempt's samples. Each file is read once, for all its results."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.slicer = rows, Slicer(rows)

    @property
    def declared(self) -> Samples:
        assert self.rows.experiment.samples
        return self.rows.experiment.samples

    def behind(self, result: Result) -> SampleScores | None:
        """Return the scores behind a result, if it has any. Raises ReadError."""
        if self.rows.experiment.samples:
            return self._declared_scores(result.key)
        saved = result.claim.samples() if result.claim and result.claim.samples else None
        if saved is None:
            return None
        import pandas as pd

        scores = pd.Series([score for _, score in saved.scores], [id for id, _ in saved.scores], float)
        return SampleScores(saved.source, saved.column, scores, doubt=saved.doubt)

    def by_id(self, result: Result) -> pd.Series[float] | None:
        """Return each id's contribution to a result, if the result is their mean."""
        try:
            scores = self.behind(result)
        except (ReadError, Inconclusive):
            return None
        scale = scores.scale_for(result) if scores else None
        return scores.by_id * scale if scores and scale else None

    def predictions(self, key: Key) -> pd.DataFrame | None:
        """Return the `prediction` of each id behind a result, if the declared samples have one for each."""
        if not self.rows.experiment.samples or self.declared.per_id > 1:
            return None
        with suppress(ReadError):
            frame = self._of_key(key)
            column = find_column(frame.columns, "prediction")
            if column:
                return frame[[self.declared.id, column]].set_axis([self.rows.id_column, "prediction"], axis=1)
        return None

    def _declared_scores(self, key: Key) -> SampleScores:
        declared, frame, name = self.declared, self._of_key(key), parse(key.metric)
        alike = (column for column in frame.columns if canonical(column) == canonical(key.metric))
        own = find_column(frame.columns, key.metric) or next(alike, None)
        column = own or self._column(frame, declared.score, declared.file)
        k = name.cutoff if name and name.cutoff and name.base == "pass_at_k" and own is None else 0
        scores = self._numbers(frame[column]).set_axis(frame[declared.id])
        if k > declared.per_id:
            raise ReadError(f"pass@{k} takes {k} samples for each id, and `per_id` is {declared.per_id}")
        if k and not scores.dropna().isin([0, 1]).all():
            raise ReadError(f"pass@{k} takes passes and failures", help=f"write `{column}` as 1 or 0, or true or false")
        return SampleScores(declared.file, column, scores, declared.per_id, k, by_default=own is None)

    def _of_key(self, key: Key) -> pd.DataFrame:
        """Select one model's, task's or subgroup's. A dimension that is no column is looked for in files' names."""
        frame = self.slicer.matching(self._frame, key.by)
        for dimension, value in key.by.items():
            if find_column(frame.columns, dimension) is None:
                names = [name for name in frame[_FILE].unique() if _spaced(value) in _spaced(name)]
                if not names:
                    raise ReadError(
                        f"nothing in {self.declared.file} says which samples are those of `{value}`",
                        help=f"write a column `{dimension}`, or put each value in a file's name",
                    )
                fewest = min(len(words(name)) for name in names)  # `of_svm` is svm's, and `of_linear_svm` is not
                frame = frame[frame[_FILE].isin([name for name in names if len(words(name)) == fewest])]
        return frame

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """All the files as text, with each id's cell in every dimension that only the data has."""
        import pandas as pd

        from harness.data.tables.reading import read_table

        declared, experiment, files = self.declared, self.rows.experiment, self.rows.files(self.declared.file)
        tables = []
        for name in sorted(name for name, path in files.items() if path.stat().st_size):  # a worker may get no rows
            table = read_table(Table(file=name), files.__getitem__, [declared.id, declared.score, *experiment.metrics])
            if len(table):
                table[declared.id] = table.pop(self._column(table, declared.id, name)).str.strip()
                table[_FILE] = name
                tables.append(table)
        if not tables:
            raise ReadError(f"{declared.file} has no samples", help="write a row for each, and close the file")
        frame, data = pd.concat(tables, ignore_index=True).fillna(""), self.rows.dataset
        for name in dict.fromkeys(name for options in experiment.metrics.values() for name in options.by):
            column = find_column(data.whole.columns, name) if data else None
            if data and column and not find_column(frame.columns, name):
                cells = dict(zip(data.ids(data.evaluated), data.evaluated[column], strict=True))
                frame[name] = frame[declared.id].map(cells).fillna("")
        return frame

    def _column(self, frame: pd.DataFrame, name: str, file: str) -> str:
        column = find_column(frame.columns, name)
        if column is None:
            others = [column for column in frame.columns if column != _FILE]
            raise ReadError(f"{file} has no column `{name}`", help=nearest(name, others))
        return column

    def _numbers(self, cells: pd.Series[str]) -> pd.Series[float]:
        import numpy as np
        import pandas as pd

        from harness.scoring.columns import as_numbers

        spelled = {"true": "1", "false": "0", **dict.fromkeys(_MISSING, "")}
        text = np.array([spelled.get(cell.strip().casefold(), cell) for cell in cells], dtype=object)
        given, numbers = text != "", np.full(len(text), np.nan)
        numbers[given] = as_numbers(text[given])
        bad = given & np.isnan(numbers)
        if bad.any():
            raise ReadError(
                f"`{cells.name}` in {self.declared.file} holds `{one_line(text[bad][0], 40)}`, which is no score",
                help="write each score as a number, or as true or false",
            )
        return pd.Series(numbers)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
