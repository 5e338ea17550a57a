"""What a score alone can show, where there are no predictions to recompute it from."""

import math

from harness.records.observation import Observation
from harness.scoring import Scorer
from harness.scoring.chance import chance
from harness.scoring.columns import Columns

FAR = 3  # standard errors


def beats_chance(scorer: Scorer, observation: Observation, labels: Columns) -> bool:
    return not _one_sided(scorer, observation) and (_lead(scorer, observation, labels) or 0) > FAR


def may_stand_still(scorer: Scorer, observation: Observation, drawn: Columns, true: Columns) -> bool:
    """Could an honest evaluation give this same value on any labels? `drawn` are spread as the draws are."""
    lead = _lead(scorer, observation, drawn)
    if scorer.plugin or _one_sided(scorer, observation):
        return True
    if lead is None or lead > FAR:
        return False
    # Some metrics have a floor where a constant model rests. These have none but 0: only rounding can hold them.
    restless = scorer.family.reads == "numbers" or (scorer.base == "f1" and not scorer.average)
    shown = 10.0**-observation.digits < abs(observation.value) / math.sqrt(len(drawn)) / 2
    if observation.value and (scorer.counts_matches or (restless and shown)):
        return lead >= -FAR and not beats_chance(scorer, observation, true)
    return True


def _one_sided(scorer: Scorer, observation: Observation) -> bool:
    """A model that always, or hardly ever, says yes gets these on any labels."""
    return scorer.base in ("precision", "recall") and not scorer.average and observation.value in (0, scorer.scale)


def _lead(scorer: Scorer, observation: Observation, labels: Columns) -> float | None:
    """How many standard errors better than chance it is, at the least that its rounding allows."""
    blind = chance(scorer, labels)
    if blind is None:
        return None
    blind, value, root = blind / scorer.scale, observation.value / scorer.scale, math.sqrt(len(labels))
    if scorer.family.loss:
        spread = blind
    else:  # R² is the square of a correlation, which is what has a spread of one
        spread = {"mcc": 1, "r2": FAR / root, "roc_auc": 3**-0.5}.get(scorer.base) or math.sqrt(blind * (1 - blind))
    lead = blind - value if scorer.family.loss else value - blind
    certain = max(abs(lead) - 0.5 * 10.0**-observation.digits / scorer.scale, 0)
    return math.copysign(certain * root / (spread or 1), lead)
