"""Metrics computed by the harness itself, from predictions and pinned labels."""

from harness.scoring.scorer import BadPredictions, Scorer, Unscorable, find_scorer, known_scorers

__all__ = ["BadPredictions", "Scorer", "Unscorable", "find_scorer", "known_scorers"]
