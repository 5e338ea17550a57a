"""How a value stands to chance, which is all that it can show where there are no predictions to recompute it from."""

import math
from collections.abc import Sequence

from harness.records.observation import Observation
from harness.scoring import Scorer
from harness.scoring.chance import chance
from harness.scoring.columns import Columns

FAR = 3  # standard errors


def beats_chance(scorer: Scorer, observation: Observation, labels: Columns) -> bool:
    return not _one_sided(scorer, observation) and (_lead(scorer, observation, labels) or 0) > FAR


def fell_to_chance(scorer: Scorer, true: Observation, redrawn: Sequence[Observation], labels: Columns) -> bool:
    """Did the value beat chance, and fall far on every draw? Noise from run to run would not do that."""
    before, *after = (_lead(scorer, observation, labels) or 0 for observation in (true, *redrawn))
    return beats_chance(scorer, true, labels) and before - max(after) > FAR


def rests_at_a_limit(scorer: Scorer | None, observation: Observation) -> bool:
    """Is it a value that a useless model has on any labels, such as a BLEU of 0 or a sensitivity of 1?"""
    return observation.value == 0 or (scorer is not None and scorer.family.one_sided and observation.value in (1, 100))


def may_stand_still(scorer: Scorer, observation: Observation, drawn: Columns, true: Columns) -> bool:
    """Could an honest evaluation give this same value on any labels? `drawn` are spread as the draws are."""
    lead = _lead(scorer, observation, drawn)
    if scorer.plugin or _one_sided(scorer, observation):
        return True
    if lead is None or lead > FAR:
        return False
    # Some metrics have a floor where a constant model rests. These have none but 0: only rounding can hold them.
    has_no_floor = scorer.family.reads == "numbers" or (scorer.base == "f1" and not scorer.average)
    enough_digits = 10.0**-observation.digits < abs(observation.value) / math.sqrt(len(drawn)) / 2
    if observation.value and (scorer.counts_matches or (has_no_floor and enough_digits)):
        return lead >= -FAR and not beats_chance(scorer, observation, true)
    return True


def _one_sided(scorer: Scorer, observation: Observation) -> bool:
    """A model that always, or hardly ever, says yes gets these on any labels."""
    return scorer.family.one_sided and not scorer.average and observation.value in (0, scorer.scale)


def _lead(scorer: Scorer, observation: Observation, labels: Columns) -> float | None:
    """How many standard errors better than chance the value is, at the least that its rounding allows."""
    level = chance(scorer, labels)
    if level is None:
        return None
    level, value = level / scorer.scale, observation.value / scorer.scale
    root = math.sqrt(min(len(labels), observation.n or len(labels)))  # n may count groups
    # The spread of one row's share in the value. R² is the square of a correlation, whose spread is one.
    if scorer.family.loss:
        spread = level
    elif scorer.family.low == -1:
        spread = 1
    else:
        spread = {"r2": FAR / root, "roc_auc": 3**-0.5}.get(scorer.base) or math.sqrt(level * (1 - level))
    lead = level - value if scorer.family.loss else value - level
    certain = max(abs(lead) - 0.5 * 10.0**-observation.digits / scorer.scale, 0)
    return math.copysign(certain * root / (spread or 1), lead)
