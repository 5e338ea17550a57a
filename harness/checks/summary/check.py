"""The agent's summary may state only results that the attempt produced."""

from __future__ import annotations

import math
import re
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING

from harness.errors import CheckFailed, Skipped
from harness.plugins.attempt import Attempt
from harness.plugins.registry import check
from harness.records.observation import as_written, within_rounding
from harness.text import one_line, plain, some

if TYPE_CHECKING:
    from harness.checks.summary.claims import Claim

LONGEST = 20_000
_PRINTED = re.compile(
    r"(?<![\w.])(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})?(?:\.\d{1,30})?(?<=\d)(?:[eE][-+]?\d{1,2})?)( ?%)?"
)


@check("summary", blind=True)
def summary(attempt: Attempt) -> Generator[CheckFailed, None, str | None]:
    """Fail if the agent's summary states a result that the attempt did not produce."""
    if not attempt.summary.strip():
        raise Skipped("there is no agent's summary", help="say in `summary` what was done")
    from harness.checks.summary.claims import claims

    if len(attempt.summary) > LONGEST:
        raise CheckFailed(f"the summary is longer than the limit of {LONGEST:,} characters", help="say it briefly")
    experiment = attempt.experiment
    stated = claims(attempt.summary, list(experiment.metrics), experiment.evaluated)
    record = _Record(attempt, stated)
    for claim in [claim for claim in stated if not claim.reported]:
        if objection := record.objection(claim):
            yield CheckFailed(
                objection,
                where=f"summary: {one_line(claim.sentence, 160)}",
                help="state only what the submitted command prints, or leave the number out, and submit again",
            )
    hearsay = [claim.value.text for claim in stated if claim.reported and not record.printed(claim)]
    return f"{some(hearsay)} not checked: not said of this attempt" if hearsay else None


class _Record:
    """What the attempt produced."""

    def __init__(self, attempt: Attempt, stated: list[Claim]) -> None:
        self.attempt, self.stated = attempt, stated
        # A verdict that depended on a hidden score would let the agent find that score by guessing.
        self.metrics = {} if attempt.experiment.blind else attempt.metrics

    def objection(self, claim: Claim) -> str | None:
        name = claim.metric.name if claim.metric else ""
        said = f"the summary gives {name or 'a result'} as {claim.value.text}"
        if "disagrees" in claim.value.doubt:
            return f"{said}, which {claim.value.doubt}"
        metric = self.metrics.get(name)
        headline = claim.metric and claim.plain and claim.split in (None, "eval", claim.metric.split)
        if metric is None or not headline:
            if self.printed(claim) or any(self._is(claim, other) for other in self.metrics):
                return None
            hidden = "; the harness scores a blind run, and does not show the score" * self.attempt.experiment.blind
            return f"{said}, which the command did not print{hidden}"
        if self._is(claim, name):
            wrong_n = claim.n not in (None, *(m.n for m in self.metrics.values())) and claim.n not in self._numbers
            return f"{said} with n={claim.n}, but it rests on n={metric.n}" if wrong_n else None
        # One of several candidates, beside the result itself, is no claim to be the result.
        beside = any(other.metric == claim.metric and self._is(other, name) for other in self.stated)
        if beside and claim.sense == "is" and self.printed(claim):
            return None
        return f"{said}, but the attempt produced {as_written(metric.value, metric.digits)}"

    def printed(self, claim: Claim) -> bool:
        return any(_fits(claim, number) for number in self._numbers)

    def _is(self, claim: Claim, name: str) -> bool:
        metric, said = self.metrics[name], claim.value
        unrounded = "recomputed" in metric.evidence or metric.digits < 2
        finer = not unrounded and claim.sense == "is" and within_rounding(said.number, metric.value, metric.digits)
        percent = "%" not in said.text and abs(said.number) > 1 >= abs(metric.value) and claim.sense == "is"
        written = getattr(self.attempt.observations[name], "value", metric.value)
        return finer or any(_fits(claim, value * (100 if percent else 1)) for value in (metric.value, written))

    @cached_property
    def _numbers(self) -> set[float]:
        """Every number in the output and the results files."""
        from harness.observers.results import LIMIT

        experiment = self.attempt.experiment
        predictions = experiment.predictions.paths if experiment.predictions else []
        files = [path for name, path in self.attempt.produced.items() if name not in predictions]
        texts = [path.read_text("utf-8-sig", "replace") for path in files if path.stat().st_size <= LIMIT]
        texts.append(plain(self.attempt.output))
        results = set()
        for written, percent in {found for text in texts for found in _PRINTED.findall(text) if found[0]}:
            number = float(written.replace(",", ""))
            results.add(number)
            if percent:
                results.add(number / 100)
            elif "." in written:  # a percentage is often printed, or quoted, without its sign
                results.add(number / 100 if abs(number) > 1 else number * 100)
        return results


def _fits(claim: Claim, number: float) -> bool:
    said = claim.value
    if "%" in said.text and abs(number) > 1 and not number.is_integer():
        number /= 100
    if claim.sense in ("above", "below"):
        return number >= said.number if claim.sense == "above" else number <= said.number
    truncated = said.digits >= 2 and 0 <= abs(number) - abs(said.number) < 0.999 * 10.0**-said.digits
    near = claim.sense == "roughly" and math.isclose(number, said.number, rel_tol=0.03)
    return within_rounding(number, said.number, said.digits) or (truncated and number * said.number > 0) or near
