"""The metrics that the harness knows by name: what each reads, its range, its direction and its spellings."""

from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Literal

# "rankings" are scores within each `data.group`. "anything" is for a plugin, and "" for a metric that is not computed.
Reads = Literal["classes", "scores", "numbers", "rankings", "anything", ""]


@dataclass(frozen=True)
class Family:
    """One metric, with all its averages and cut-offs."""

    reads: Reads
    spellings: str = ""
    low: float = 0
    high: float = 1
    loss: bool = False  # lower is better
    averaged: bool = False  # it is about one class, or is an average over the classes
    one_sided: bool = False  # a model that always or never says yes can be perfect at it
    uses_labels: bool = True
    # A loose name is often printed as a bare percentage, and other fields use it for other quantities: kappa is also
    # a condition number. So it is never refused on its name alone, and is read from output only as it was declared.
    loose: bool = False


_loose = partial(Family, loose=True)
_rate = partial(_loose, "classes", averaged=True, one_sided=True)
_not_computed = partial(_loose, "")

# The names are scikit-learn's scoring names, where it has one.
FAMILIES = {
    "accuracy": Family(
        "classes", "acc, top 1 accuracy, top 1 acc, accuracy top 1, acc top 1, acc 1, accuracy 1, top 1"
    ),
    "balanced_accuracy": Family(
        "classes", "balanced acc, bal acc, bal accuracy, bacc, accuracy balanced, acc balanced"
    ),
    "precision": Family("classes", "prec", averaged=True, one_sided=True),
    "recall": Family("classes", averaged=True, one_sided=True),
    "f1": Family("classes", "f 1, f1 measure, f measure", averaged=True),
    "mcc": Family(
        "classes",
        "matthews corrcoef, matthews correlation, matthews correlation coefficient, matthews corr, matthews",
        low=-1,
    ),
    "roc_auc": Family(
        "scores",
        "auc, auroc, auc roc, rocauc, aucroc, area under roc, area under roc curve, area under the roc curve",
        averaged=True,
    ),
    "average_precision": Family("scores", "ap, avg precision, auprc, pr auc, auc pr, aupr", averaged=True),
    "log_loss": Family("scores", "logloss, logarithmic loss", high=inf, loss=True),
    "mae": Family("numbers", "mean absolute error, mean abs error", high=inf, loss=True),
    "mse": Family("numbers", "mean squared error, mean square error", high=inf, loss=True),
    "rmse": Family("numbers", "root mean squared error, root mean square error", high=inf, loss=True),
    "r2": Family("numbers", "r 2, r squared, r square, rsquared, coefficient of determination", low=-inf),
    "exact_match": Family("classes", "em, exactmatch"),
    "sensitivity": _rate("sens, tpr, true positive rate"),
    "specificity": _rate("spec, tnr, true negative rate"),
    "false_positive_rate": _rate("fpr", loss=True),
    "false_negative_rate": _rate("fnr", loss=True),
    "positive_predictive_value": _rate("ppv, pos pred value"),
    "negative_predictive_value": _rate("npv, neg pred value"),
    "cohen_kappa": _loose("classes", "kappa, cohens kappa, cohen s kappa", low=-1),
    "brier": _loose("scores", "brier loss, brier score loss", high=2, loss=True),
    "top_k_accuracy": _loose("scores", "top k acc, topk accuracy, topk acc", one_sided=True),
    "mape": _loose("numbers", "mean absolute percentage error", high=inf, loss=True),
    "pearson": _loose(
        "numbers", "pearsonr, pearson r, pearsons r, pearson s r, pearson corr, pearson correlation", low=-1
    ),
    "spearman": _loose(
        "numbers",
        "spearmanr, spearman r, spearman rho, spearmans rho, spearman s rho, spearman corr, spearman correlation",
        low=-1,
    ),
    "ndcg": _loose("rankings", "normalized discounted cumulative gain"),
    "map": _loose("rankings", "mean average precision"),
    "mrr": _loose("rankings", "mean reciprocal rank, recip rank"),
    "bleu": _not_computed("sacrebleu, corpus bleu"),
    "chrf": _not_computed("chr f"),
    "rouge": _not_computed("rouge l, rougel, rouge lsum, rougelsum"),
    "meteor": _not_computed(),
    "ter": _not_computed("translation edit rate", high=inf, loss=True),
    "wer": _not_computed("word error rate", high=inf, loss=True),
    "cer": _not_computed("character error rate", high=inf, loss=True),
    "dice": _not_computed("dice coefficient, mean dice, dsc"),
    "iou": _not_computed("io u, miou, mean iou, mean io u, jaccard, jaccard index"),
    "ssim": _not_computed(low=-1, uses_labels=False),
    "perplexity": _not_computed("ppl", low=1, high=inf, loss=True, uses_labels=False),
    "pass_at_k": _not_computed(uses_labels=False),
}
AVERAGES = ("macro", "micro", "weighted")
