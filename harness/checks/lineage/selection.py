"""Was a result picked as the best of many scores: of settings, epochs, split seeds or folds?

That is no fault if it is called a validation score, or if all its rivals are results too. It only draws a warning if
the script may have reported it whatever the others were, or if a search's best score is declared as `cv_accuracy`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.declaration.metric_names import direction, words
from harness.recorder.by_hand import recomputed
from harness.recorder.graph import Score
from harness.results.attempt import Results
from harness.results.result import Result

_MANY = 4  # scores, of which the best is no longer an honest estimate
_SUPERLATIVES = frozenset({"best", "max", "maximum", "highest", "lowest", "optimal"})


@dataclass(frozen=True)
class Selection:
    count: int
    rival: Score | None  # there is none for a search, which keeps its candidates to itself
    is_sure: bool  # otherwise the script may have reported this score whatever the others were


def selection_behind(results: Results, result: Result, score: Score) -> Selection | None:
    trace, claim = results.trace, result.claim
    if direction(score.name) is None or score.rows is None or trace is None or claim is None:
        return None
    # A score that was computed after the claim was printed had no part in choosing it.
    until = next((each.printed_at for each in results.confirmations if each.claim.place == claim.place), math.inf)
    known = [*trace.scores, *recomputed(trace, score.name)]
    scores = sorted((other for other in known if other.at < until), key=lambda other: other.at)
    stopped = _restored_epoch(scores, score) if score.network else None
    if stopped and not any(other.node and other.node.fit is stopped[1].fit for other in results.values()):
        return Selection(*stopped, is_sure=True)
    others = [*rivals(scores, score), *_other_turns(scores, score)]
    reported = {other.node.identity for other in results.values() if other.node}
    baselines = {each.score.identity for each in results.confirmations if each.kind == "baseline"}
    hidden = [other for other in others if other.identity not in reported | baselines]
    contests = [[other for other in hidden if other.model == score.model]]
    if reported.isdisjoint(other.identity for other in others):  # a table that has several has picked none of them
        contests.insert(0, hidden)
    beaten = next((contest for contest in contests if _wins(score, contest)), [])
    if score.candidates < _MANY and not beaten:
        return None
    by_hand = [each.score for each in results.confirmations if each.score.recomputed]
    if _fresh_rows_follow([*trace.scores, *by_hand], score, others) or _wins_elsewhere(scores, score, beaten):
        return None
    if not beaten:
        return Selection(score.candidates, None, is_sure=True)
    # The scores of one pass have no times of their own, as when it is cut at several thresholds.
    later = scores[scores.index(score) :] if score.network and score in scores else []
    if any(other.at == score.at and _line(other) == _line(score) and other in later for other in beaten):
        return Selection(_count([score, *beaten]), beaten[0], is_sure=True)
    is_last_epoch = bool(score.network) and _is_one_training(score, beaten)
    is_called_best = not _SUPERLATIVES.isdisjoint(words(claim.label.text))
    is_sure = is_called_best or (_was_picked(score, beaten) and not is_last_epoch)
    never_scored = all(other.recomputed for other in beaten) and not score.recomputed
    if not is_sure and (never_scored or _is_one_training(score, beaten)):
        return None
    return Selection(_count([score, *beaten]), beaten[0], is_sure)


def _restored_epoch(scores: list[Score], score: Score) -> tuple[int, Score] | None:
    """If training went on after the weights that do best on the scored rows, return of how many, and one rival.

    They may be the best by another score than the reported one, as when a loss stops the training early.
    """
    assert score.rows and score.network
    rows, run = score.rows.signature, score.network.run
    own = [each for each in scores if each.network and each.network.run == run and not (each.formula or each.members)]
    on_these_rows = [each for each in own if each.rows and each.rows.signature == rows]
    has_others = any(each.fit is score.fit and each not in on_these_rows and not each.fitted for each in own)
    names = {score.name, *(() if has_others else ("accuracy", "loss", "log_loss", "mse"))}
    firsts = {each.name: each for each in reversed(on_these_rows) if each.fit is score.fit and not each.meaning}
    for chosen in (each for name, each in firsts.items() if name in names):
        others = rivals(on_these_rows, chosen)
        is_picked = _wins(chosen, others) and any(other.at > chosen.at for other in others)
        if is_picked and not _wins_elsewhere(own, chosen, others):
            return _count([chosen, *others]), others[0]
    return None


def _count(scores: list[Score]) -> int:
    return sum(score.candidates or 1 for score in scores)


def _margin(score: Score, other: Score) -> float:
    """Return by how much a score is better than another."""
    difference = 0 if math.isclose(score.value, other.value) else score.value - other.value
    return -difference if direction(score.name) == "min" else difference


def _wins(score: Score, others: list[Score]) -> bool:
    if _count([score, *others]) < _MANY or any(_margin(score, other) < 0 for other in others):
        return False
    return any(_margin(score, other) > 0 or other.candidates for other in others)


def _was_picked(score: Score, beaten: list[Score]) -> bool:
    """A script reports its last score anyway, and so it does a first one that a line of its own computed."""
    ties = [other for other in beaten if not _margin(score, other)]
    if any(other.candidates for other in ties) or (score.crossed and not score.members):
        return True
    first = min(other.at for other in [score, *ties])
    among_them = ties or any(other.at < first or _line(other) == _line(score) for other in beaten)
    return bool(among_them) and any(other.at > first and other not in ties for other in beaten)


def _line(score: Score) -> object:
    return score.site, score.site.path


def rivals(scores: Iterable[Score], score: Score) -> list[Score]:
    """Return the scores of other models or other predictions, by the same metric and on the same rows."""
    found: dict[object, Score] = {}
    for other in scores:
        if _is_comparable(other, score) and other.rows and score.rows and other.rows.signature == score.rows.signature:
            # A model's AUC is the one that the script computed, and not that of the classes which it also predicted.
            first = found.get(_predictor(other), other)
            found[_predictor(other)] = min(first, other, key=lambda each: each.recomputed)
    return [other for predictor, other in found.items() if predictor != _predictor(score)]


def _other_turns(scores: list[Score], score: Score) -> list[Score]:
    """Return the scores on other rows that one line gave: of other split seeds, or other folds.

    That line is the result's own, or one that had given the same value on the same rows before.
    """
    assert score.rows
    rows = score.rows.signature
    same = [other for other in scores if other.rows and other.rows.signature == rows and other.value == score.value]
    lines = set(map(_line, [score, *same]))
    return [
        other
        for other in scores
        if _line(other) in lines and _is_comparable(other, score) and other.rows and other.rows.signature != rows
        if other.fit is not score.fit or score.crossed  # one model on several sets of rows is no choice of a model
    ]


def _is_comparable(other: Score, score: Score) -> bool:
    kinds = [(each.name, each.meaning, each.formula, bool(each.members), each.pooled) for each in (other, score)]
    return kinds[0] == kinds[1] and not other.training


def _predictor(score: Score) -> object:
    if score.network:  # one pass may be scored at several thresholds
        return score.fit, f"{score.value:.5g}"
    return score.fit, None if score.unchanged and score.fit else score.values and score.values.name


def _fresh_rows_follow(scores: list[Score], score: Score, others: list[Score]) -> bool:
    """Were rows scored afterwards that played no part in the choice?"""
    used = [each.rows for each in [score, *others] if each.rows]
    distinct = list({rows.signature: rows for rows in used}.values())
    later = (other for other in scores if other.at > score.at and not other.training)
    return any(other.rows and not any(other.rows.among(rows).any() for rows in distinct) for other in later)


def _wins_elsewhere(scores: list[Score], score: Score, beaten: list[Score]) -> bool:
    """Were the same models also scored on other held-out rows, where this one wins too? Then those rows chose it."""
    assert score.rows
    fits = {other.fit for other in [score, *beaten]}
    best = {other.fit for other in [score, *beaten] if not _margin(score, other)}
    contests: dict[object, list[Score]] = defaultdict(list)
    for other in scores:
        # A network may also be chosen by its loss on the training rows. Its accuracy there soon ties.
        may_choose = other.fit in fits and (not other.fitted or (other.network and direction(other.name) == "min"))
        if may_choose and other.rows and not other.rows.among(score.rows).any():
            # A network's line may draw other rows each time, as a loader that shuffles and drops some does.
            rows = (_line(other), other.n) if other.network else other.rows.signature
            contests[other.name, other.meaning, other.formula, rows].append(other)
    return any(
        other.fit in best and all(_margin(other, rest) >= 0 for rest in contest)
        for contest in contests.values()
        if len({other.fit for other in contest}) >= _MANY
        for other in contest
    )


def _is_one_training(score: Score, beaten: list[Score]) -> bool:
    """Are the others earlier epochs of the same model, or the smaller sizes of its learning curve?"""
    fit, fits = score.fit, [other.fit for other in beaten if other.fit]
    if fit is None or len(fits) < len(beaten):
        return False
    if score.network:
        passes = [other.network for other in beaten]
        return fit not in fits and all(each and (each.run == score.network.run or each.origin) for each in passes)
    earlier = {learn.site for learn in fit.learns}
    return all(other.site in earlier or len(other.rows or ()) < len(fit.rows or ()) for other in fits)
