"""Find the samples behind a result: in the declared `samples` table, or in the files of a suite."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from harness.declaration.data import Table
from harness.declaration.metric import Samples
from harness.declaration.metric_names import canonical, parse, words
from harness.errors import Inconclusive, ReadError
from harness.results.rows import Rows, Slicer
from harness.text import nearest, one_line

if TYPE_CHECKING:
    import pandas as pd

    from harness.records.key import Key
    from harness.results.result import Result
    from harness.results.sample_scores import SampleScores
    from harness.results.suite_samples import SuiteSamples

_MISSING = {"", "nan", "none", "null", "na", "n/a"}
_FILE = "\0file"  # the column that says which file a sample came from; no table has this name


class SampleFiles:
    """An attempt's samples. Each file is read once, for all its results."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def behind(self, result: Result) -> SampleScores | None:
        """The scores behind a result, if it has any. Raises ReadError or Inconclusive."""
        if self.rows.experiment.samples:
            return self._table.scores(result.key)
        return self._suites.scores(result.claim) if self.rows.experiment.results and result.claim else None

    def by_id(self, result: Result) -> pd.Series[float] | None:
        """Each id's contribution to a result, if the result is their mean."""
        try:
            scores = self.behind(result)
        except (ReadError, Inconclusive):
            return None
        scale = scores.scale_for(result.value, result.digits) if scores and not scores.problems else None
        return scores.by_id * scale if scores and scale else None

    @cached_property
    def _table(self) -> _SampleTable:
        assert self.rows.experiment.samples
        return _SampleTable(self.rows, self.rows.experiment.samples)

    @cached_property
    def _suites(self) -> SuiteSamples:
        from harness.results.suite_samples import SuiteSamples

        return SuiteSamples(self.rows.files(self.rows.experiment.results), self.rows.record.beside)


class _SampleTable:
    def __init__(self, rows: Rows, declared: Samples) -> None:
        self.rows, self.declared, self.slicer = rows, declared, Slicer(rows)

    def scores(self, key: Key) -> SampleScores:
        from harness.data.tables import find_column
        from harness.results.sample_scores import SampleScores

        declared, frame, name = self.declared, self._of_key(key), parse(key.metric)
        alike = (column for column in frame.columns if canonical(column) == canonical(key.metric))
        own = find_column(frame.columns, key.metric) or next(alike, None)
        column = own or self._column(frame, declared.score, declared.file)
        k = name.cutoff if name and name.cutoff and name.base == "pass_at_k" and own is None else 0
        scores = self._numbers(frame[column]).set_axis(frame[declared.id])
        return SampleScores.of(declared.file, column, scores, declared.per_id, k, by_default=own is None)

    def _of_key(self, key: Key) -> pd.DataFrame:
        """The samples of one model, task or subgroup. A dimension that is no column is looked for in files' names."""
        from harness.data.tables import find_column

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

        from harness.data.tables import find_column, read_table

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
            if data and not find_column(frame.columns, name) and (column := find_column(data.whole.columns, name)):
                evaluated = data.splits.get(data.split, data.whole)
                cells = dict(zip(data.ids(evaluated), evaluated[column], strict=True))
                frame[name] = frame[declared.id].map(cells).fillna("")
        return frame

    def _column(self, frame: pd.DataFrame, name: str, file: str) -> str:
        from harness.data.tables import find_column

        if (column := find_column(frame.columns, name)) is None:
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
        if (bad := given & np.isnan(numbers)).any():
            raise ReadError(
                f"`{cells.name}` in {self.declared.file} holds `{one_line(text[bad][0], 40)}`, which is no score",
                help="write each score as a number, or as true or false",
            )
        return pd.Series(numbers)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
