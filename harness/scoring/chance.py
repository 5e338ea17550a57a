"""What can be scored on some labels without looking at any row."""

import math

import numpy as np
import pandas as pd

from harness.errors import Unscorable
from harness.scoring.columns import Columns, conventional_positive
from harness.scoring.scorer import Scorer


def chance(scorer: Scorer, columns: Columns) -> float | None:
    """Return the value of the best blind guess, such as the commonest class. None where that says nothing."""
    try:
        value = None if scorer.plugin else _chance(scorer, columns)
    except Unscorable:
        return None
    return None if value is None else float(value) * scorer.scale


def _chance(scorer: Scorer, columns: Columns) -> float | None:
    if scorer.family.reads == "rankings" or scorer.base == "mape":
        return None
    if scorer.family.reads == "numbers":
        targets = columns.targets
        errors = {"mae": np.abs(targets - np.median(targets)).mean(), "mse": targets.var(), "rmse": targets.std()}
        return float(errors.get(scorer.base, 0))
    shares = pd.Series(columns.labels).value_counts(normalize=True)
    k, most = len(shares), float(shares.max())
    variant = scorer.variant
    summed, top = (variant.summed, variant.top) if variant else (k > 2, scorer.cutoff or 2)
    fixed = {
        "mcc": 0,
        "cohen_kappa": 0,
        "roc_auc": 0.5,
        "balanced_accuracy": 1 / k,
        "log_loss": -sum(p * math.log(p) for p in shares),
        "brier": float(1 - shares @ shares) / (1 if summed else k),
        "top_k_accuracy": float(shares.iloc[:top].sum()) if top < k else None,
    }
    if scorer.base in fixed:
        return fixed[scorer.base]
    if scorer.family.loose:  # a rate, which is best for a guess that always or never says yes
        return None
    if scorer.counts_matches or scorer.average == "micro":
        return most
    if scorer.average == "weighted":
        return most if scorer.base == "recall" else float(shares @ shares)
    if scorer.average or k > 2:
        return 1 / k
    positive = (variant and variant.positive) or scorer.positive or conventional_positive(columns.classes)
    share = float(shares.get(positive, shares.min()))  # the lower bar, where the positive class is open
    return None if scorer.base == "recall" else 2 * share / (1 + share) if scorer.base == "f1" else share
