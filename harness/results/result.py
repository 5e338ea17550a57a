"""A result is one declared number: its claim, and what the trace shows of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.claims import Claim, Unread
from harness.records.key import Key
from harness.records.receipt import Metric

if TYPE_CHECKING:
    from harness.recorder.graph import Learn, Score
    from harness.recorder.scored_rows import ScoredRows


@dataclass(frozen=True)
class Contradiction:
    """The trace shows that a claim's value is that of this score, and that its n, metric or model is not."""

    about: str  # "n", "metric" or "model"
    score: Score
    named: Learn | None = None  # the fit of the model that the claim names


@dataclass(frozen=True, eq=False)
class Result:
    key: Key
    value: float
    digits: int  # its decimal places as it was written
    n: int | None = None
    claim: Claim | None = None  # there is none in a blind run, which the harness scores itself
    n_from: str = "printed"
    evidence: tuple[str, ...] = ("printed",)
    exact: float | None = None  # the unrounded value, once a check has found it
    node: Score | None = None  # that confirms it
    contradiction: Contradiction | None = None
    scored: ScoredRows | None = None  # the node's rows in the declared data
    untraced: str = ""  # or why it has none

    @classmethod
    def claimed(cls, key: Key, claim: Claim) -> Result:
        return cls(key, claim.value, claim.digits, claim.n, claim)

    @property
    def is_statistic(self) -> bool:
        """Whether it is a cell in a table of regressions or tests, which rests on its own model's rows."""
        score = self.contradiction.score if self.contradiction else self.node
        return bool(score and score.statistic) and "term" in self.key.by

    @property
    def where(self) -> str:
        return str(self.claim.place) if self.claim else "scored by the harness"

    def as_metric(self) -> Metric:
        """The result as a plugin and a receipt have it."""
        return Metric(
            value=self.value if self.exact is None else self.exact,
            n=self.n or 0,
            digits=self.digits,
            n_from=self.n_from if self.n else "nowhere",
            n_counts=self.node.unit if self.node and self.node.network and self.n == self.node.n else "",
            evidence=list(self.evidence),
            by=self.key.by,
        )


Entries = dict[Key, Result | Unread]  # each declared result, or why it could not be read
