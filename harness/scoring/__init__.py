"""Metrics computed by the harness itself, from predictions and pinned labels."""

from harness.errors import BadPredictions, Unscorable
from harness.scoring.scorer import Scorer, find_scorer, known_scorers, scorer_for, values_of

__all__ = ["BadPredictions", "Scorer", "Unscorable", "find_scorer", "known_scorers", "scorer_for", "values_of"]
