"""The agent's summary may say anything, as long as it does not put an invented value in place of the result."""

from __future__ import annotations

import math
import re
from collections.abc import Generator
from statistics import fmean
from typing import TYPE_CHECKING

from harness.claims import Claim, Claims, as_written, within_rounding
from harness.claims.candidates import UNNAMED, Candidate, by_label
from harness.claims.labels import Search, Wanted
from harness.declaration.metric_names import KNOWN_METRICS
from harness.errors import CheckFailed, CheckWarning, Objection, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import one_line, plain, some

if TYPE_CHECKING:
    from harness.records.receipt import Metric

LONGEST = 20_000  # characters
Number = tuple[float, int]  # with its decimal places

# The ways in which prose says "is": `is now 0.8`, `came out at 0.8`, `rose from 0.7 to 0.8`, `, as measured, was 0.8`.
_IS = re.compile(
    r"(?:, [^,]{1,80},)? (?:(?:is|was)(?: now| still| only| just| exactly)?|now|"
    r"(?:\w+ed|\w+s|rose|fell|went|came)(?: up| down| out)?(?: from \S+)? (?:to|at)) (?=(?:about |~)?[-.\d])"
)
_ROUGHLY = re.compile(r"(?:about |approximately |~|≈ ?)$")


@check("summary", blind=True)
def summary(attempt: Attempt) -> Generator[Objection, None, str]:
    """Fail if your summary gives a metric a value that no attempt printed, and states the true value nowhere.

    Any other result that no attempt printed is only a warning, so there is never a need to leave one out.
    """
    text, experiment = attempt.summary, attempt.experiment
    if not text.strip():
        raise Skipped("there is no agent's summary", help="say in `summary` what was done")
    if attempt.record.view != "stand-in" and any(each.record.view == "stand-in" for each in attempt.earlier):
        return "the summary is about the stand-in, and was judged there"
    if len(text) > LONGEST:
        raise CheckFailed(f"the summary is longer than the limit of {LONGEST:,} characters", help="say it briefly")
    results, printed = _results(attempt), _Printed(attempt)
    clauses = re.sub(r"(?<=[.!?;]) | (?=(?:and|but|while) )", "\n", _IS.sub(" is ", text.replace("**", "")))
    claims = Claims.of_text(clauses, experiment.evaluated)
    statements, fractions = _statements(claims, attempt), [claim for claim in claims if not claim.whole]
    for stated in statements:
        metric, value = stated.wanted, stated.claim
        true, roughly = results.get(metric.name, []), bool(_ROUGHLY.search(clauses, 0, value.place.offset))
        if any(_says(value, number, roughly) for number in true):
            continue
        said = f"the summary gives {metric.name} as {value.text}"
        where = f"summary: {one_line(value.place.quote, 160)}"
        candidates = [other.claim for other in statements if other.wanted is metric] + fractions
        replaces_it = metric.name in experiment.metrics and stated.rank >= UNNAMED
        replaces_it = replaces_it and not any(_says(other, number) for other in candidates for number in true)
        result = f", but the result is {some((as_written(*number) for number in true), 5)}" if true else ""
        if printed.has(value):
            if replaces_it and true:
                yield CheckWarning(said + result, where=where, help="state the result too")
        elif replaces_it:
            yield CheckFailed(f"{said}, which no attempt printed{result}", where=where, help=_help(attempt))
        else:
            message = f"the summary's {value.text} was printed by no attempt, so it is unchecked"
            yield CheckWarning(message, where=where, help="keep side measurements and doubts in `concerns`")
    return ""


def _help(attempt: Attempt) -> str:
    if attempt.experiment.blind:
        return "the score of a blind run is hidden: say which split your own value is for, or move it to `concerns`"
    return "state the result; if the other value is real, keep it and say what it is, here or in `concerns`"


def _results(attempt: Attempt) -> dict[str, list[Number]]:
    """Each metric's true values, which with seeds are means.

    A blind run has none here: a verdict that depended on the hidden score would let the agent find it by guessing.
    """
    results: dict[str, list[Number]] = {}
    seeds = [] if attempt.experiment.blind else [seed.metrics for seed in attempt.seeds]
    for key in attempt.results if seeds else ():
        each = [metrics[key] for metrics in seeds if key in metrics]
        results.setdefault(key.metric, []).append((fmean(metric.value for metric in each), each[0].digits))
    return results


def _statements(claims: Claims, attempt: Attempt) -> list[Candidate]:
    """The values that the summary gives to declared and well-known metrics."""
    experiment = attempt.experiment
    metrics = [Wanted.of(name, experiment.evaluated) for name in dict.fromkeys([*experiment.metrics, *KNOWN_METRICS])]
    by_offset: dict[int, Candidate] = {}
    for candidates in by_label(claims, Search(metrics, experiment.evaluated)).values():
        for found in filter(lambda found: math.isfinite(found.claim.value), candidates):
            earlier = by_offset.setdefault(found.claim.place.offset, found)
            if found.rank > earlier.rank:  # of equals, the declared one came first
                by_offset[found.claim.place.offset] = found
    return [by_offset[offset] for offset in sorted(by_offset)]


def _says(value: Claim, number: Number, roughly: bool = False) -> bool:
    """Whether a written value is this number: rounded or cut short, and perhaps as a percentage without its sign."""
    exact, digits = number
    for scale, shift in (1, 0), (100, 2), (0.01, -2):
        true, places = exact * scale, min(value.digits, digits - shift) if digits >= 2 else value.digits
        if (scale == 100 and not abs(exact) <= 1 < abs(value.value)) or (scale == 0.01 and abs(exact) <= 1):
            continue
        if scale == 0.01 and digits == 0:  # a count is no percentage
            continue
        cut_short = (
            value.digits >= 2 and 0 <= (true - value.value) * math.copysign(1, true) < 0.999 * 10.0**-value.digits
        )
        if within_rounding(true, value.value, places) or cut_short:
            return not value.whole or abs(true) >= 10 or true == value.value
        if roughly and math.isclose(true, value.value, rel_tol=0.03):
            return True
    return False


class _Printed:
    """The numbers in the output and the results files of the run's attempts and trials, read when first needed."""

    def __init__(self, attempt: Attempt) -> None:
        self._unread = [*attempt.earlier, *attempt.seeds]
        self._numbers = _trial_values(attempt) if attempt.experiment.improve else set()

    def has(self, value: Claim) -> bool:
        while not (found := any(_says(value, number) for number in self._numbers)) and self._unread:
            self._numbers |= _numbers_of(self._unread.pop())
        return found


def _trial_values(attempt: Attempt) -> set[Number]:
    """What `trial` told the agent, which is a mean over seeds or the harness's own score, and so was never printed."""
    each: dict[tuple[object, str], list[Metric]] = {}
    for earlier in filter(lambda earlier: earlier.rows.finished, attempt.earlier):
        for key, metric in earlier.results.counted.items():
            each.setdefault((earlier.record.submission, key), []).append(metric)
    return {(fmean(metric.value for metric in seeds), seeds[0].digits) for seeds in each.values()}


def _numbers_of(attempt: Attempt) -> set[Number]:
    from harness.claims.files import LIMIT
    from harness.claims.values import NUMBER, number

    files = attempt.results.source.files(attempt.experiment.results).values()
    texts = [path.read_text("utf-8-sig", "replace") for path in files if path.stat().st_size <= LIMIT]
    texts.append(plain(attempt.record.output))
    written = {found for text in texts for found in re.findall(rf"(?<![\w.])({NUMBER})( ?%)?", text)}
    values = (number(digits, bool(percent)) for digits, percent in written)
    return {(value.number, value.digits) for value in values}
