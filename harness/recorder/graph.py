"""The trace: what a script did, as a graph of nodes over sets of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harness.recorder.journals import Ints, Matrix
from harness.recorder.sources.digests import FIRST_FILE

Mask = NDArray[np.bool_]

_SURE = 5  # standard errors by which twins must outnumber those of chance


@dataclass(frozen=True)
class Site:
    """A line of the script."""

    place: str  # `study.py:16`, or `study.ipynb:cell 3:2`
    source: str
    path: str = field(compare=False)  # the calls that led there

    def __str__(self) -> str:
        return self.place

    def quoted(self, what: str) -> str:
        """A note for a finding."""
        return f"{what} at {self.place}" + (f": {self.source}" if self.source else "")


@dataclass(frozen=True, eq=False)
class Vector:
    """Labels or predictions, with a column for each class if they are probabilities."""

    values: NDArray[Any]  # numbers, or else text
    name: str  # the same for the same values
    key: str = ""  # as a matrix of these values would have
    marks: Sequence[str] = ()  # see `digests.column_marks`

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def joined(vectors: Sequence[Vector | None]) -> Vector | None:
        known = [vector for vector in vectors if vector]
        if len(known) < len(vectors) or len({vector.values.shape[1:] for vector in known}) > 1:
            return None
        return Vector(np.concatenate([vector.values for vector in known]), " ".join(vector.name for vector in known))


@dataclass(frozen=True, eq=False)
class RowSet:
    """Some rows of the tables that the script read or made."""

    # A row keeps its id through every split and transform. The high half names its table, and the low half is its
    # position there. A table is a file that a `Read` names, or else a matrix of unknown origin.
    ids: Ints
    digests: NDArray[np.uint64]  # of each row's cells as they are now
    synthetic: Mask
    history: tuple[Derive, ...] = ()  # the transformers and resamplers that they have passed through
    linked: bool = True  # false for a matrix that is not known to come from any other

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def tables(self) -> Ints:
        return np.unique(self.ids >> 32)

    @property
    def positions(self) -> Ints:
        return self.ids & 0xFFFFFFFF

    @cached_property
    def signature(self) -> tuple[int, int]:
        """The same for the same rows in any order."""
        mixed = self.ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return len(self), int(((mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)).sum())

    def take(self, positions: NDArray[Any]) -> RowSet:
        return RowSet(self.ids[positions], self.digests[positions], self.synthetic[positions], self.history)

    def after(self, *steps: Derive) -> RowSet:
        return replace(self, history=tuple(dict.fromkeys((*self.history, *steps))))

    @staticmethod
    def joined(parts: Sequence[RowSet]) -> RowSet:
        return RowSet(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.digests for part in parts]),
            np.concatenate([part.synthetic for part in parts]),
        ).after(*(step for part in parts for step in part.history))

    def among(self, other: RowSet) -> Mask:
        """Which of these rows are also rows of `other`.

        Where the two have no table in common, only their cells can tell. Data with few distinct rows has twins
        everywhere, so those count only if there are far more of them than `other` has within itself.
        """
        same: Mask = np.isin(self.ids, other.ids)
        tables = other.tables
        ids_tell = len(tables) == 1 or tables.min() >= FIRST_FILE
        unknown = ~np.isin(self.ids >> 32, tables) if ids_tell else ~same
        if not unknown.any():
            return same
        distinct, counts = np.unique(other.digests, return_counts=True)
        twins = unknown & np.isin(self.digests, distinct)
        chance = (len(other) - (counts == 1).sum() + 2) / (len(other) + 4)
        excess = (same | twins).sum() - chance * len(self)
        return same | twins if excess > _SURE * sqrt(len(self) * chance * (1 - chance)) + 1 else same


def positions_in(within: Ints, ids: Ints) -> Ints:
    """Where each id first stands, or -1."""
    order = np.argsort(within, kind="stable")
    at = order[np.searchsorted(within[order], ids).clip(max=len(within) - 1)]
    return np.where(within[at] == ids, at, -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """One thing that the script did."""

    name: str  # of the file, the class or the metric
    site: Site
    at: int = 0  # when it was done
    rows: RowSet | None = None  # that it was given
    values: Vector | None = None
    uses: tuple[Node, ...] = ()

    @property
    def parents(self) -> tuple[Node, ...]:
        return (*self.uses, *(self.rows.history if self.rows else ()))

    @property
    def learns(self) -> list[Learn]:
        """The fits that it uses."""
        return [node for node in self.uses if isinstance(node, Learn)]

    def ancestors(self) -> list[Node]:
        """Everything that this rests on, the nearest first."""
        found = list(dict.fromkeys(self.parents))
        seen = set(found)
        for node in found:
            found += [parent for parent in dict.fromkeys(node.parents) if parent not in seen]
            seen.update(node.parents)
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Read(Node):
    """A file was read as a table."""

    table: int  # the high half of its rows' ids
    count: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Derive(Node):
    """Rows were split, resampled, or transformed by what the `Learn` in `uses` had learned."""

    how: Literal["split", "resample", "transform"]
    series: str | None = None  # the same for the folds of one splitter
    codes: tuple[tuple[int, tuple[int, ...]], ...] = ()  # of an encoder: each column and its categories, as digests


@dataclass(frozen=True, eq=False, kw_only=True)
class Learn(Node):
    """Something was learned from rows, whose labels are its `values`. It `uses` the earlier fits that it keeps."""

    # What it took from them: a model's weights, when to stop training, or a transformer's view of labels or inputs.
    takes: Literal["model", "stopping", "labels", "inputs"] = "model"
    model_kind: str = ""  # "Classifier" or "Regressor", if it is one
    supervised: bool = True  # was it given labels?
    crossed: bool = False  # each row was predicted by a model that was fitted on the other folds
    label_feature: dict[str, Any] | None = None  # its `column`, and its `name` if that is the label's


@dataclass(frozen=True)
class NetworkPass:
    """How a network went through some rows."""

    # Of weights that no recorded step has trained: "fresh" as they were initialised, "loaded", or "untraced".
    origin: str = ""
    run: str = ""  # the same for the epochs of one training
    noise: str = ""  # "dropout" or "batch norm", if that was in training mode
    loader: Site | None = None  # that dropped its last batch
    size: int = 0  # how many rows that loader had
    load: Site | None = None  # a `load_state_dict` that missed some weights, or that was given a live state
    live: Site | None = None  # where that state was taken, and not copied


@dataclass(frozen=True, eq=False, kw_only=True)
class Predict(Node):
    """A model gave these `values` for these rows. It `uses` its `Learn`, if that was seen."""

    parts: frozenset[str] = frozenset()  # the classes of the estimators that the model was built from
    settings: str = ""
    classifier: bool = False
    gives_classes: bool = False  # and not probabilities
    network: NetworkPass | None = None
    fold: Ints | None = None  # of each row
    reads_all_columns: bool = False  # otherwise a step of the model may drop some of those that it is given


@dataclass(frozen=True, eq=False, kw_only=True)
class Score(Node):
    """A number. It `uses` its `Predict`, and its `values` are the predictions as they were scored.

    Its name is its metric, or empty for a number that confirms only a claim with the declared name.
    """

    value: float
    n: int
    truth: Vector | None = None
    recomputed: bool = False  # by the harness, where no recorded call returned it
    meaning: int = 0  # which of the accepted meanings of its name it was recomputed under
    pooled: bool = False  # over all the predictions of a loop
    statistic: str = ""  # the test or regression that gave it, which holds out no rows
    test_side: Derive | None = None  # the split whose test side the rows are
    series: str | None = None  # the splitter that made the rows, on either side
    unchanged: bool = True  # are the predictions as the model gave them?
    positive: str | None = None  # the class that was asked for
    plain: bool = False  # does the metric's name say how to get the value from `truth` and `values`?
    in_order: float | None = None  # if truth and prediction were swapped, the value with each in its place
    fold: Ints | None = None  # of each row
    members: tuple[Score, ...] = ()  # if it is a mean
    candidates: int = 0  # of the search whose best score it is
    bootstrap: bool = False
    unit: Literal["rows", "targets"] = "rows"  # what n counts: a loss over tokens has several targets a row
    formula: str = ""  # by which a script would get this value from its batches, if that is not the right one
    right: float | None = None  # the value by the right one

    @property
    def network(self) -> NetworkPass | None:
        return self.prediction.network if self.prediction else None

    @property
    def size(self) -> int:
        """How many rows it is of."""
        return len(self.rows) if self.rows and self.unit == "targets" else self.n

    @property
    def prediction(self) -> Predict | None:
        return next((node for node in self.uses if isinstance(node, Predict)), None)

    @property
    def fit(self) -> Learn | None:
        """The last fit of the model that predicted."""
        return next(iter(self.prediction.learns), None) if self.prediction else None

    @property
    def model(self) -> str:
        return self.prediction.name if self.prediction else self.statistic

    @property
    def crossed(self) -> bool:
        return self.fit is not None and self.fit.crossed

    @property
    def evaluations(self) -> tuple[Score, ...]:
        """Itself, or each turn of the loop whose mean it is. The folds of one call share their rows' history."""
        return self.members if self.members and not self.crossed else (self,)

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """The same for two calls that scored the same model on the same rows, as `accuracy_score` and a report do."""
        model = self.fit or (self.values.name if self.values else self.model)
        return self.name, model, self.rows.signature if self.rows else self.n, f"{self.value:.9g}"

    @cached_property
    def exposures(self) -> list[tuple[Learn, int]]:
        """The query of lineage: each `Learn` among its ancestors that saw scored rows, and how many of them."""
        found: dict[object, tuple[Learn, int]] = {}
        for learn, given in self._applied() if self.rows else ():
            assert self.rows
            # A clustering or an outlier detector is rightly scored on its own rows, against labels that it never saw.
            blind_to_truth = learn.takes == "model" and not learn.supervised and self.truth is not None
            if learn.rows and not learn.crossed and not blind_to_truth:
                seen = np.isin(self.rows.ids, learn.rows.ids)
                # The rows are also compared as that step was given them, since their cells have changed since.
                scored = given.take(np.flatnonzero(np.isin(given.ids, self.rows.ids)))
                count = int(max(seen.sum(), scored.among(learn.rows).sum()))
                if count:
                    found.setdefault((learn.takes, learn.site), (learn, count))
        return list(found.values())

    def _applied(self) -> Iterator[tuple[Learn, RowSet]]:
        """Each `Learn` behind this score, with the rows that it was applied to."""
        for node in self.ancestors():
            given = self.rows if node is self.prediction else node.rows
            if given and not isinstance(node, Learn):
                yield from ((each, given) for learn in node.learns for each in (*learn.learns, learn))

    @cached_property
    def fitted(self) -> int | None:
        """How many of the scored rows its model was fitted on. None if that is not known."""
        if self.evaluations != (self,):
            counts = [member.fitted for member in self.members]
            return None if None in counts else min(self.size, sum(filter(None, counts)))
        fit = self.fit
        if self.network and self.network.origin in ("fresh", "loaded"):
            return 0
        if self.rows is None or fit is None or not any(each.rows for each in (fit, *fit.uses)):
            return None
        return min(self.size, sum(count for learn, count in self.exposures if learn.takes == "model"))

    @property
    def training(self) -> bool:
        """Is it a score on the model's own training rows? On a test side, that would be a leak and not this."""
        if self.members and not self.crossed:
            return all(member.training for member in self.members)
        return self.fitted == self.size and not self.test_side and not self.crossed


@dataclass(frozen=True, eq=False)
class Trace:
    started: bool = False  # was the recorder loaded into any process?
    problems: Sequence[str] = ()  # what went unrecorded
    opened: Sequence[str] = ()  # files that the command read and had not written
    reads: Sequence[Read] = ()
    unseeded: Sequence[Node] = ()  # the calls that drew random numbers without a seed
    fits: Sequence[Learn] = ()
    predictions: Sequence[Score] = ()  # each prediction whose labels are known, as a score that lacks only its metric
    scores: Sequence[Score] = ()  # that calls returned, with their means and roots, in the order of the calls
    # When each text was printed: by the processes that scored, and by the others, which may only pass it on.
    writes: Sequence[Sequence[tuple[int, str]]] = ()
    one_process: bool = True  # did one process compute all the scores?
    # The script's matrices that can be looked for in a file, each with the ids of its rows.
    matrices: Sequence[tuple[Matrix, Ints]] = ()
    recomputed: dict[str, list[Score]] = field(default_factory=dict)  # by metric, filled in as each is asked for
