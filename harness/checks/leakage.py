"""The `leakage` check: the evaluated rows are new to the model."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from harness.checks.split import is_training_score
from harness.data.dataset import Dataset
from harness.data.tables import find_column, is_unnamed, normal_labels
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped, Undecided
from harness.plugins.marks import Moment, check
from harness.results.attempt import Attempt
from harness.text import nearest, one_line, some

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 3  # offending rows of each kind


def _when(experiment: Experiment) -> Moment:
    return "attempt" if experiment.data and experiment.data.in_code else "before"


def _applies(experiment: Experiment) -> bool:
    data = experiment.data
    return data is not None and (not data.in_code or bool(experiment.predictions or experiment.record))


def _is_secret(experiment: Experiment) -> bool:
    """May no cell of the data be quoted? A recorded run promises that none reaches its receipt."""
    return experiment.blind or experiment.is_sealed or experiment.record


@check("leakage", when=_when, blind=True, applies=_applies)
def leakage(
    attempt: Attempt, allow: Annotated[int, Field(ge=0)] | None = None, inputs: list[str] | None = None
) -> Generator[Objection, None, str]:
    """The split shares no ids, groups or inputs with another, and follows the training rows in time.

    `allow` is how many of its rows may be shared. `inputs` names the columns to compare, in place of all of them.
    """
    parts, notes = _with_distinct_splits(attempt), []
    undecided: list[Undecided] = []
    for part in parts:
        try:
            notes += yield from _compare(part, allow, inputs)
        except Undecided as why:
            undecided.append(why)
    if doubts := undecided if len(undecided) == len(parts) else [u for u in undecided if isinstance(u, Inconclusive)]:
        raise doubts[0]
    return "; ".join(dict.fromkeys([*notes, *(f"not every result was judged: {why.reason}" for why in undecided)]))


def _with_distinct_splits(attempt: Attempt) -> list[Attempt]:
    """Return a part for each split that the code made. Subgroups are judged together, as one split."""
    data = attempt.data
    if not data.spec.in_code:
        return [attempt]
    distinct: dict[object, Attempt] = {}
    for part in attempt.parts:
        if all(is_training_score(part, key) for key in part.results.entries):
            continue
        whole = attempt if any(find_column(data.whole.columns, name) for name in part.rows.by) else part
        try:
            distinct.setdefault((whole.rows.splits[data.split].index.to_numpy().tobytes(), _fitted(whole)), whole)
        except Undecided as why:
            distinct.setdefault(why.reason, whole)
    if not distinct:
        raise Skipped("only scores on the training rows are reported")
    return list(distinct.values())


def _compare(part: Attempt, allow: int | None, inputs: list[str] | None) -> Generator[Objection, None, list[str]]:
    """Yield what the evaluated rows share with the others, and return what could not be compared."""
    data, splits = part.data, part.rows.splits
    if splits[data.split].empty:
        raise Blocked("the predictions name no row of the data")
    others = {name: rows for name, rows in splits.items() if name not in (data.split, part.rows.shares_rows_with)}
    fitted = _fitted(part)
    if fitted:  # a recorded script may have dropped some rows, such as duplicates
        others = {name: rows[rows.index.isin(fitted)] for name, rows in others.items()}
    others = {name: rows for name, rows in others.items() if len(rows)}
    if not others and data.spec.in_code:
        yield from _groups_across_folds(part, allow)
        return ["every row is predicted, so only the folds' groups were compared"]
    if not others:
        raise Skipped("declare the training data as another split")
    pool = Pool(data, {data.split: splits[data.split], **others}, secret=_is_secret(part.experiment))
    compared = pool.compared(inputs)
    if not compared and not data.spec.time:
        raise Skipped("the splits have no input column in common; declare `data.id`, `data.group` or `data.time`")
    yield from _shared(pool, compared, allow)
    yield from _unordered(pool)
    notes = [] if "inputs" in compared else ["no inputs were compared: the splits have no such column in common"]
    if data.spec.id and "id" not in compared and not pool.folders:
        notes.append("ids were not compared: they number the rows of each split anew")
    return notes


def _fitted(part: Attempt) -> frozenset[int] | None:
    """Return the positions that the recorded models were fitted on, if they are known for a split made in code."""
    if not part.data.spec.in_code:
        return None
    known = [result.scored.fitted if result.scored else None for result in part.results.values()]
    return frozenset().union(*filter(None, known)) if known and None not in known else None


def _groups_across_folds(part: Attempt, allow: int | None) -> Iterator[CheckFailed]:
    """In cross-validation each fold is evaluated against the others, so a group must lie in one."""
    group = part.data.spec.group
    if not group or "fold" not in part.rows.predictions:
        raise Skipped("every row is evaluated, so there is no other split")
    rows = part.rows.aligned
    names = normal_labels(rows["group"])
    spread = names[(rows["fold"].groupby(names).transform("nunique") > 1) & (names != "")]
    if len(spread) > (allow or 0):
        yield CheckFailed(
            f"{len(spread):,} of the {len(rows):,} rows share a {group} with another fold",
            where=str(part.data.spec.file),
            notes=[] if _is_secret(part.experiment) else [f"in several folds: {one_line(some(spread.unique()))}"],
            help=f"make the folds by {group}, as GroupKFold does",
            declare=f"if that is meant, declare `leakage: {{allow: {len(spread)}}}` under `checks`",
        )


@dataclass
class Pool:
    """The splits laid end to end, the evaluated one first."""

    data: Dataset
    splits: dict[str, pd.DataFrame]
    secret: bool = False  # the evaluated rows, or their labels, are kept from the agent

    @property
    def evaluated(self) -> pd.DataFrame:
        return self.splits[self.data.split]

    @cached_property
    def folders(self) -> bool:
        return any(map(self.data.is_folder, self.splits))

    def cells(self, column: str) -> list[pd.Series[str]]:
        return [rows[find_column(rows.columns, column)] for rows in self.splits.values()]

    def compared(self, inputs: list[str] | None) -> dict[str, list[str]]:
        """Return, for each kind of sharing, the columns that show it."""
        spec = self.data.spec
        headers = [rows.columns for rows in self.splits.values()]
        common = [name for name in headers[0] if all(find_column(header, name) for header in headers)]
        if lacking := [name for name in inputs or [] if not find_column(common, name)]:
            message = f"`leakage.inputs` names `{lacking[0]}`, which not every split has"
            raise HarnessError(message, help=nearest(lacking[0], common))
        inputs = [find_column(common, name) or name for name in inputs or []] or [
            name for name in common if (name == "content" if self.folders else not self._is_bookkeeping(name))
        ]
        inputs = [name for name in inputs if name not in (spec.id, spec.label, spec.column)]
        # Like positions, row numbers that start again in each file and names in different folders identify nothing.
        local = self.folders or (spec.id and inputs and all(map(_counts_rows, self.cells(spec.id)[:2])))
        kinds = {"id": [spec.id] if spec.id and not local else [], "group": [spec.group] if spec.group else []}
        return {kind: columns for kind, columns in {**kinds, "inputs": inputs}.items() if columns}

    def _is_bookkeeping(self, column: str) -> bool:
        """A column that numbers the rows, or names their split, would set apart even a copy of a row."""
        from harness.data.ids import repeats

        cells = self.evaluated[column]
        if column.casefold() in ("id", "idx", "index"):
            return not repeats(cells)
        return is_unnamed(column) or (cells.iloc[0].casefold() == self.data.split.casefold() and cells.nunique() == 1)

    @cached_property
    def spans(self) -> dict[str, range]:
        """The positions that each split's rows have in the pool."""
        bounds = pairwise(accumulate(map(len, self.splits.values()), initial=0))
        return {name: range(*ends) for name, ends in zip(self.splits, bounds, strict=True)}

    def place(self, position: int) -> str:
        """Name a row of the pool as a person finds it. A path could tell a label, so a file goes by its name."""
        name = next(name for name, span in self.spans.items() if position < span.stop)
        rows, at, key = self.splits[name], position - self.spans[name].start, self.data.spec.id
        if self.folders and "path" in rows and not self.secret:
            return f"{name} file {one_line(rows['path'].iloc[at].rpartition('/')[2], 60)}"
        id = f" (id {one_line(rows[key].iloc[at], 40)})" if key and not self.secret else ""
        return f"{name} row {rows.index[at] + 1:,}{id}"

    def objection(
        self, kind: type[Objection], message: str, examples: list[str], help: str, declare: str = ""
    ) -> Objection:
        """Where rows are hidden or sealed, only the person sees examples: a row's twin would tell its label."""
        if self.secret:
            examples, declare = [], "; ".join(filter(None, [*examples, declare]))
        return kind(message, where=str(self.data.table(self.data.split)), notes=examples, help=help, declare=declare)


def _counts_rows(ids: pd.Series[str]) -> bool:
    """Return whether the ids merely number the rows, from 0 or 1."""
    first = int(ids.iloc[0] == "1")
    return ids.iloc[-1] == str(first + len(ids) - 1) and ids.tolist() == list(map(str, range(first, first + len(ids))))


def _shared(pool: Pool, compared: dict[str, list[str]], allow: int | None) -> Iterator[Objection]:
    """Object to evaluated rows that have the id, the group or the inputs of another split's row."""
    import numpy as np

    from harness.data.ids import by_chance, partners, twins

    size, split = len(pool.evaluated), pool.data.split
    cells = {kind: [pool.cells(column) for column in columns] for kind, columns in compared.items()}
    if "group" in cells:  # one missing patient makes pandas save the others as `17.0`
        cells["group"] = [list(map(normal_labels, cells["group"][0]))]
    keys = {kind: twins(columns, fold=kind == "inputs") for kind, columns in cells.items()}
    pairs = {kind: partners(found, size) for kind, found in keys.items()}
    for kind in pairs.keys() - {"inputs"}:  # two rows with no patient are not one patient
        pairs[kind][(pool.evaluated[compared[kind][0]].str.strip() == "").to_numpy()] = -1
    pairs = {kind: found for kind, found in pairs.items() if (found >= 0).any()}
    shared = int(np.any([found >= 0 for found in pairs.values()], axis=0).sum())
    if shared <= (allow or 0):
        return
    names = {"id": "an id", "group": f"a {pool.data.spec.group}", "inputs": "inputs"}
    matched = np.concatenate(list(pairs.values()))
    others = [name for name, span in pool.spans.items() if ((matched >= span.start) & (matched < span.stop)).any()]
    message = (
        f"{shared:,} of the {size:,} {split} rows {'shares' if shared == 1 else 'share'} "
        f"{' or '.join(names[kind] for kind in pairs)} with {' or '.join(others)}"
    )
    notes = []
    for kind, found in pairs.items():
        rows = np.flatnonzero(found >= 0)
        notes += [f"{len(rows):,} by {kind}:"] if len(pairs) > 1 else []
        for row in rows[:_SHOWN]:
            is_quoted = kind != "id" and not (pool.folders or pool.secret)
            values = ", ".join(pool.evaluated[compared[kind]].iloc[row]) if is_quoted else ""
            notes.append(f"{pool.place(row)} and {pool.place(found[row])}" + (values and f": {one_line(values, 70)}"))
    accept = f"if that is expected, declare `leakage: {{allow: {shared}}}` under `checks`"
    if allow is None and list(pairs) == ["inputs"]:
        usual, plausible = by_chance(keys["inputs"], size, shared)
        if plausible:
            message += f", as a random split of the same rows might ({usual:,.1f} on average)"
            yield pool.objection(CheckWarning, message, notes, help="", declare=accept)
            return
        notes.append(f"a random split of the same rows would share {usual:,.1f} on average")
    repair = f"split by {pool.data.spec.group}" if "group" in pairs else "take these rows out of one split"
    message += "" if allow is None else f", and {allow:,} are allowed"
    yield pool.objection(CheckFailed, message, notes, help=repair, declare=accept)


def _unordered(pool: Pool) -> Iterator[Objection]:
    """Object to evaluated rows that are earlier than a training row."""
    import pandas as pd

    from harness.data.times import known_times, read_times

    column, split, size = pool.data.spec.time, pool.data.split, len(pool.evaluated)
    if column is None:
        return
    # Test rows rightly come after val, so when val is evaluated, not every other split is training data.
    others = list(pool.splits)[1:]
    training = [n for n in others if "train" in n.lower()] or [n for n in others if "test" not in n.lower()]
    tables = zip(pool.splits, pool.cells(column), strict=True)
    cells = pd.concat([c if name in (split, *training) else c.str[:0] for name, c in tables], ignore_index=True)
    cells = known_times(cells)
    mine = cells.index < size
    if mine.all() or not mine.any():
        raise Inconclusive(f"there are no training and {split} rows with a `{column}` to compare")
    readings = read_times(cells)
    early = {form: times.index[mine & (times < times[~mine].max())] for form, times in readings.items()}
    if not readings or len({rows.empty for rows in early.values()}) > 1:
        doubt = f"could be {' or '.join(early)}, and the order depends on it" if early else "are not times of one form"
        reason = f"the values of `{column}`, such as {one_line(cells[~mine].iloc[0], 40)}, {doubt}"
        raise Inconclusive(reason, help="write them as numbers, or as 2024-01-31")
    form = min(early, key=lambda name: len(early[name]))
    rows = early[form]
    if len(rows):
        last = cells.index[~mine][int(readings[form][~mine].argmax())]
        message = (
            f"{len(rows):,} of the {size:,} {split} rows {'has' if len(rows) == 1 else 'have'} "
            f"a `{column}` before that of the last training row"
        )
        shown = (*rows[:_SHOWN], last)
        examples = [pool.place(row) + ("" if pool.secret else f": {one_line(cells[row], 40)}") for row in shown]
        yield pool.objection(CheckFailed, message, examples, "split by time, so that no model learns from the future")
