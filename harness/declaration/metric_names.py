"""Metric names and their usual spellings. The canonical names are scikit-learn's scoring names."""

import re
import unicodedata
from functools import lru_cache

_SPELLINGS = {
    "accuracy": "acc, top 1 accuracy, top 1 acc, accuracy top 1, acc top 1, acc 1, accuracy 1, top 1",
    "balanced_accuracy": "balanced acc, bal acc, bal accuracy, bacc, accuracy balanced, acc balanced",
    "precision": "prec",
    "recall": "",
    "f1": "f 1, f1 measure, f measure",
    "mcc": "matthews corrcoef, matthews correlation, matthews correlation coefficient, matthews corr, matthews",
    "roc_auc": "auc, auroc, auc roc, rocauc, aucroc, area under roc, area under roc curve, area under the roc curve",
    "average_precision": "ap, avg precision, auprc, pr auc, auc pr, aupr",
    "log_loss": "logloss, logarithmic loss",
    "mae": "mean absolute error, mean abs error",
    "mse": "mean squared error, mean square error",
    "rmse": "root mean squared error, root mean square error",
    "r2": "r 2, r squared, r square, rsquared, coefficient of determination",
    "exact_match": "em, exactmatch",
}
KNOWN_METRICS = tuple(_SPELLINGS)
_AVERAGED = ("precision", "recall", "f1", "roc_auc", "average_precision")
AVERAGES = ("macro", "micro", "weighted")
_FILLER = ("avg", "average", "averaged")
_SPLIT_PREFIXES = ("test", "eval")


def words(name: str) -> list[str]:
    """`macroF1`, `Macro-F1` and `macro_f1` are all ["macro", "f", "1"]."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


_KNOWN = {
    tuple(words(spelling)): name
    for name, others in _SPELLINGS.items()
    for spelling in [name, *filter(None, others.split(", "))]
}


@lru_cache(maxsize=4096)
def known(parts: tuple[str, ...]) -> str | None:
    """The canonical name of a metric whose name has exactly these words, if it is a known one."""
    if parts[-1:] == ("score",):
        parts = parts[:-1]
    if parts in _KNOWN:
        return _KNOWN[parts]
    averages = [word for word in parts if word in AVERAGES]
    if len(averages) != 1:
        return None
    rest = tuple(word for word in parts if word not in AVERAGES and word != "score")
    # In "macro average precision" the middle word belongs to the first, as in scikit-learn's report.
    base = _KNOWN.get(tuple(word for word in rest if word not in _FILLER))
    if parts[0] not in AVERAGES:
        base = _KNOWN.get(rest, base)
    return f"{base}_{averages[0]}" if base in _AVERAGED else None


def canonical(name: str) -> str:
    """One name for all the spellings of a known metric. Any other name is only folded: `BLEU-4` is `bleu_4`."""
    parts = tuple(words(name))
    bare = parts[1:] if len(parts) > 1 and parts[0] in _SPLIT_PREFIXES else parts
    if found := known(bare):
        return found
    folded = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
    return re.sub(rf"^(?:{'|'.join(_SPLIT_PREFIXES)})_", "", folded) or name


def keywords(name: str) -> list[str]:
    """Lower-case fragments, one of which stands in every line that reports this metric.

    A table's row need not name its metric, so this does not hold for tables.
    """
    parts = words(name)
    spans = (tuple(parts[start:end]) for start in range(len(parts)) for end in range(len(parts), start, -1))
    whole = next(filter(None, map(known, spans)), None)
    if whole is None:
        longest = max(parts, key=len, default=name.lower())
        return [longest.removesuffix("s") if len(longest) > 4 else longest]  # `cohens_d` is printed as "Cohen's d"
    base = re.sub(rf"_(?:{'|'.join(AVERAGES)})$", "", whole)
    return list(_FRAGMENTS[base])


_FRAGMENTS = {
    "accuracy": ("acc", "top1", "top-1", "top_1", "top 1"),
    "balanced_accuracy": ("acc",),
    "precision": ("prec",),
    "recall": ("recall",),
    "f1": ("f1", "f₁", "f-1", "f_1", "measure"),
    "mcc": ("mcc", "matthews"),
    "roc_auc": ("auc", "roc"),
    "average_precision": ("ap", "precision", "auc", "aupr"),
    "log_loss": ("loss",),
    "mae": ("mae", "abs"),
    "mse": ("mse", "square"),
    "rmse": ("rmse", "square"),
    "r2": ("r2", "r²", "r^2", "r_2", "r-2", "r**2", "square", "determination"),
    "exact_match": ("em", "exact"),
}
