"""The agent's summary may say anything, as long as it does not put an invented value in place of the result."""

from __future__ import annotations

import math
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from harness.claims import Claim, Claims, as_written, wanted_split
from harness.claims.candidates import UNNAMED, Candidate, by_label
from harness.claims.labels import MetricIndex, Wanted
from harness.claims.prose import in_plain_words
from harness.claims.values import is_cut_short, numbers_in, rounds_to, value_at
from harness.declaration.metric_names import KNOWN_METRICS
from harness.errors import CheckFailed, CheckWarning, Objection, ReadError, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import one_line, plain, read_text, some

if TYPE_CHECKING:
    from harness.records.receipt import Metric

LONGEST = 20_000  # characters
Number = tuple[float, int]  # with its decimal places

_ROUGHLY = re.compile(r"(?:about |approximately |~|≈ ?)$")
# The ways in which prose gives a score without naming its metric. `#` stands for the number.
_PLAIN_SCORE = re.compile(
    r"""(?ix)
    (?: \b(?:scor(?:es|ed|ing)|achiev\w+|attain\w+|performs\ at)
      | \b(?:model|classifier|it|we|i)\ (?:\w+\ )?(?:gets|get|got|reach\w*|hits?)
      | \b(?:gets|got|reach\w+|hits)(?=\ (?:about\ )?\#\ on\ (?:the\ )?(?:test|held))
      | (?:^|\b(?:a|the|its|our|final|overall|test|held-out|model's)\ )(?:score|result|performance)(?::|\ is|\ of)
    ) \ (?:about\ |approximately\ |~)?\# (?:\W*$|[,;]|\ \(|\ (?:on|in|for|with|over|overall|across|after)\b)
    | \#\ (?:of\ )?(?:[\w-]+\ ){0,5}(?:right|correct|correctly|accurate)\b
    | \b(?:right|correct|correctly\ \w+)\ (?:on\ |in\ |for\ )?\#\ (?:of|test|rows)\b"""
)


@dataclass(frozen=True)
class _Statement:
    """A value that the summary gives to a metric."""

    claim: Claim
    metric: str  # empty where it is only called a score, which may be any of the declared metrics
    as_result: bool  # its metric is declared, and it is neither another split's nor a baseline's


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
    clauses = re.sub(
        r"(?<=[.!?;]) | (?=(?:and|but|while) )", "\n", re.sub(" is +", " is ", in_plain_words(text.replace("**", "")))
    )
    claims = Claims.of_text(clauses, experiment.evaluated)
    statements, fractions = list(_statements(claims, attempt)), [claim for claim in claims if not claim.whole]
    for stated in statements:
        value, roughly = stated.claim, bool(_ROUGHLY.search(clauses, 0, stated.claim.place.offset))
        true = [number for metric, numbers in results.items() if stated.metric in (metric, "") for number in numbers]
        if any(_says(value, number, roughly) for number in true):
            continue
        said = f"the summary gives {stated.metric or 'the score'} as {value.text}"
        where = f"summary: {one_line(value.place.quote, 160)}"
        candidates = [other.claim for other in statements if other.metric == stated.metric] + fractions
        replaces_it = stated.as_result and not any(_says(other, number) for other in candidates for number in true)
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
    """Return each metric's true values, which with seeds are means.

    A blind run has none here: a verdict that depended on the hidden score would let the agent find it by guessing.
    """
    results: dict[str, list[Number]] = {}
    seeds = [] if attempt.experiment.blind else [seed.metrics for seed in attempt.seeds]
    for key in attempt.results if seeds else ():
        each = [metrics[key] for metrics in seeds if key in metrics]
        results.setdefault(key.metric, []).append((fmean(metric.value for metric in each), each[0].digits))
    return results


def _statements(claims: Claims, attempt: Attempt) -> Iterator[_Statement]:
    """Yield the values that the summary gives to declared and well-known metrics, and then its unnamed scores."""
    experiment = attempt.experiment
    metrics = [Wanted.of(name, experiment.evaluated) for name in dict.fromkeys([*experiment.metrics, *KNOWN_METRICS])]
    by_offset: dict[int, Candidate] = {}
    for candidates in by_label(claims, MetricIndex(metrics, experiment.evaluated)).values():
        for found in filter(lambda found: math.isfinite(found.claim.value), candidates):
            earlier = by_offset.setdefault(found.claim.place.offset, found)
            if found.rank > earlier.rank:  # of equals, the declared one came first
                by_offset[found.claim.place.offset] = found
    for _, found in sorted(by_offset.items()):
        name = found.wanted.name
        yield _Statement(found.claim, name, name in experiment.metrics and found.rank >= UNNAMED)
    splits = {None, *(wanted_split(name, experiment.evaluated) or "test" for name in experiment.metrics)}
    for claim in claims:
        if claim.place.offset not in by_offset and _is_plain_score(claim, claims):
            yield _Statement(claim, "", claim.split in splits and not claim.baseline)


def _is_plain_score(claim: Claim, claims: Claims) -> bool:
    """Return whether its sentence gives a number as a score, as `the model scores 97%` does."""
    assert claims.text
    text, start = claims.text.text.replace("#", " "), claim.place.offset
    read = value_at(text, start)
    if read is None or claim.whole or claim.other or claim.metrics:
        return False
    before, after = text[:start].rpartition("\n")[2], text[read[1] :].partition("\n")[0]
    return bool(_PLAIN_SCORE.search(f"{before}#{after}"))


def _says(claim: Claim, number: Number, roughly: bool = False) -> bool:
    """Return whether a claim is this number, perhaps as a percentage without its sign.

    Unlike a paper, a summary may also cut digits off, and give more of them than were printed.
    """
    exact, digits = number
    scaled = [(exact, digits)]
    if abs(exact) <= 1 < abs(claim.value):
        scaled.append((exact * 100, digits - 2))
    if abs(exact) > 1 and digits != 0:  # a count is no percentage
        scaled.append((exact / 100, digits + 2))
    for true, true_digits in scaled:
        # Python prints an exact 0.8 with one digit, so that is no rounding of 0.81.
        places = min(claim.digits, true_digits) if digits >= 2 else claim.digits
        cut_short = claim.digits >= 2 and is_cut_short(claim.value, true, claim.digits)
        if rounds_to(true, claim.value, places, claim.whole) or cut_short:
            return True
        if roughly and math.isclose(true, claim.value, rel_tol=0.03):
            return True
    return False


class _Printed:
    """The numbers in the output and the results files of the run's attempts and trials, read when first needed."""

    def __init__(self, attempt: Attempt) -> None:
        self._unread = [*attempt.earlier, *attempt.seeds]
        self._numbers = _trial_values(attempt) if attempt.experiment.improve else set()

    def has(self, value: Claim) -> bool:
        while not any(_says(value, number) for number in self._numbers):
            if not self._unread:
                return False
            self._numbers |= _numbers_of(self._unread.pop())
        return True


def _trial_values(attempt: Attempt) -> set[Number]:
    """Return what `trial` told the agent, a mean over seeds or the harness's own score, which was never printed."""
    each: dict[tuple[object, str], list[Metric]] = {}
    for earlier in filter(lambda earlier: earlier.rows.finished, attempt.earlier):
        for key, metric in earlier.results.counted.items():
            each.setdefault((earlier.record.submission, key), []).append(metric)
    return {(fmean(metric.value for metric in seeds), seeds[0].digits) for seeds in each.values()}


def _numbers_of(attempt: Attempt) -> set[Number]:
    from harness.claims.files import LIMIT

    texts = [plain(attempt.record.output)]
    for name, path in attempt.results.source.files(attempt.experiment.results).items():
        with suppress(ReadError):  # Inspect's log is no text
            texts += [read_text(path, name)] if path.stat().st_size <= LIMIT else []
    return {(value.number, value.digits) for text in texts for value in numbers_in(text)}
