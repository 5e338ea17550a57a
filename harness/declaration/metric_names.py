"""What a metric's name stands for, however it is spelled."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeVar

from harness.declaration.metric_table import AVERAGES, FAMILIES, Family

Found = TypeVar("Found")
# The metrics that are read from output under any of their spellings.
KNOWN_METRICS = tuple(name for name, family in FAMILIES.items() if not family.loose)
SPLITS = {
    **dict.fromkeys(("train", "training", "trn", "insample", "resubstitution"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout", "predict"), "test"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),  # says that it was evaluated, and not on what
}
NO_SPLIT_AFTER = ("after", "before", "post", "t")  # `after training` and `t test` name no split
LONGEST_NAME = 7  # words
_P_VALUE = ("p", "p_val", "pval", "p_value", "pvalue")
SAME_FORMULA = {"sensitivity": "recall", "positive_predictive_value": "precision"}
_FILLER = ("avg", "average", "averaged")
_SPLIT_PREFIXES = ("test", "eval")
_LOWER_IS_BETTER = frozenset(
    {"loss", "error", "errors", "err", "nll", "bpb", "bpc", "ece", "fid", "smape", "mase", "rmsle", "msle", "crps"}
    | {"latency", "seconds", "runtime", "cost", "regret"}
)
_HIGHER_IS_BETTER = frozenset({"reward", "throughput", "psnr", "cider", "bertscore", "success"})
_DERIVED = frozenset({"reduction", "drop", "gap", "gain", "change", "diff", "difference", "delta", "std", "ratio"})


@dataclass(frozen=True)
class MetricName:
    """A known metric's name, taken apart: `macro-F1` has an average, and `NDCG@10` a cut-off."""

    base: str  # its row in FAMILIES
    average: str = ""
    cutoff: int | None = None

    def __str__(self) -> str:
        if self.cutoff:
            return self.base.replace("_k", f"_{self.cutoff}") if "_k" in self.base else f"{self.base}_{self.cutoff}"
        return f"{self.base}_{self.average}" if self.average else self.base


def words(name: str) -> list[str]:
    """`macroF1`, `Macro-F1` and `macro_f1` are all ["macro", "f", "1"]."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def label_words(text: str) -> list[str]:
    """As `words`, but `held-out` and `Cohen's` are one word each, and `training's` is `training`."""
    if "'" in text or "’" in text:
        text = re.sub(rf"(?i)(?<![a-z])({'|'.join(SPLITS)})['’]s\b", r"\1", text)
    return words(re.sub(r"(?i)(?<=h[eo]ld)[-_ ](?=out)|(?<=\bin)[-_](?=sample)|(?<=\w)['’](?=s\b)", "", text))


def _spellings(names: Iterable[str]) -> dict[tuple[str, ...], str]:
    return {
        tuple(words(spelling)): name
        for name in names
        for spelling in [name, *filter(None, FAMILIES[name].spellings.split(", "))]
    }


_READ_AS, _SPELLED = _spellings(KNOWN_METRICS), _spellings(FAMILIES)
_WITH_CUTOFF = re.compile(r"(?P<metric>.+?)(?: at| cut)? (?P<k>[1-9][0-9]{0,5})")
_AT_K = re.compile(r"(?i)(acc(?:uracy)?) ?@ ?(?=[0-9])")
_TOP_K = re.compile(r"(?:acc |accuracy )?top ([1-9][0-9]{0,5})(?: acc| accuracy)?")


def _look_up(parts: tuple[str, ...], spellings: Mapping[tuple[str, ...], str]) -> MetricName | None:
    if parts[-1:] == ("score",):
        parts = parts[:-1]
    if parts in spellings:
        return MetricName(spellings[parts])
    averages = [word for word in parts if word in AVERAGES]
    if len(averages) != 1:
        return None
    rest = tuple(word for word in parts if word not in AVERAGES and word != "score")
    # In "macro average precision" the middle word belongs to the first, as in scikit-learn's report.
    base = spellings.get(tuple(word for word in rest if word not in _FILLER))
    if parts[0] not in AVERAGES:
        base = spellings.get(rest, base)
    return MetricName(base, averages[0]) if base and FAMILIES[base].averaged else None


@lru_cache(maxsize=4096)
def known(parts: tuple[str, ...]) -> str | None:
    """Return the canonical name of the one of KNOWN_METRICS whose name has exactly these words."""
    found = _look_up(parts, _READ_AS)
    return str(found) if found else None


@lru_cache(maxsize=4096)
def parse(name: str) -> MetricName | None:
    """Return the row of the table that a name stands for, if there is one."""
    parts = _without_split(_AT_K.sub(r"\1 top ", name))
    found = _look_up(parts, _SPELLED)
    if found:
        return found
    top, cut = _TOP_K.fullmatch(" ".join(parts)), _WITH_CUTOFF.fullmatch(" ".join(parts))
    if top:
        return MetricName("top_k_accuracy", cutoff=int(top[1]))
    if cut:
        base = "pass_at_k" if cut["metric"] == "pass" else _SPELLED.get(tuple(cut["metric"].split()))
        if base and FAMILIES[base].reads in ("rankings", ""):
            return MetricName(base, cutoff=int(cut["k"]))
    return None


def canonical(name: str) -> str:
    """Return one name for all the spellings of a metric in the table. Any other name is only folded."""
    return str(parse(name) or folded(name))


def folded(name: str) -> str:
    """As `canonical`, but the spellings of a loose name stay apart: a project's `kappa` need not be Cohen's."""
    joined = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
    return known(_without_split(name)) or re.sub(rf"^(?:{'|'.join(_SPLIT_PREFIXES)})_", "", joined) or name


def split_of(name: str) -> str | None:
    """Return the split that a declared name starts or ends with: "train", "val" or "test"."""
    parts = label_words(name)
    if len(parts) < 2:
        return None
    ends = parts[:1] if parts[-2] in NO_SPLIT_AFTER else [parts[0], parts[-1]]
    return next((SPLITS[word] for word in ends if SPLITS.get(word, "eval") != "eval"), None)


@lru_cache(maxsize=4096)
def metric_of(name: str) -> str:
    """Return the canonical metric in a declared name or a `scorer`: `mse` for `cv_neg_mean_squared_error`."""
    name = _without_scorer_marks(name)
    split = "|".join([*SPLITS, "h[eo]ld[-_ ]out", "in[-_]sample"])
    name = re.sub(rf"(?i)^(?:(?:{split}|cv|bootstrap|neg)[-_ /]+)+(?=\w)", "", name)
    if split_of(name):
        name = re.sub(rf"(?i)[-_ /]+(?:{split})$", "", name)
    metric = canonical(name)
    return "p_value" if metric in _P_VALUE else metric


@lru_cache(maxsize=4096)
def same_metric(one: str, other: str) -> bool:
    """Return whether two names may be one metric: `f1` may be any average of it, and `sensitivity` is a recall."""
    first, second = parse(one), parse(other)
    if first is None or second is None:
        return one == other
    same = SAME_FORMULA.get(first.base, first.base) == SAME_FORMULA.get(second.base, second.base)
    pairs = [(first.average, second.average), (first.cutoff, second.cutoff)]
    return same and all(ours == theirs or not (ours and theirs) for ours, theirs in pairs)


def find_names(
    parts: Sequence[str], look_up: Callable[[tuple[str, ...]], Found | None]
) -> Iterator[tuple[int, Found | None]]:
    """Yield the start of each longest run of words that names a metric, with what it names. Any other word has None."""
    start = 0
    while start < len(parts):
        ends = range(min(len(parts), start + LONGEST_NAME), start, -1)
        runs = ((end, look_up(tuple(parts[start:end]))) for end in ends)
        end, found = next((run for run in runs if run[1]), (start + 1, None))
        yield start, found
        start = end


@lru_cache(maxsize=4096)
def metrics_named(text: str) -> tuple[str, ...]:
    """Return the known metrics that a label names. The longest name wins: `root mean squared error` is no `mse`."""
    parts = words(_AT_K.sub(r"\1 top ", text))
    found = [str(name) for _, name in find_names(parts, lambda run: parse(" ".join(run))) if name]
    if "_".join(parts[-2:]) in _P_VALUE or "".join(parts[-1:]) in _P_VALUE:
        return ("p_value",)
    return tuple(dict.fromkeys(found))


def family_of(name: str) -> Family | None:
    """Return the table's row for a name, which may end in settings, as `mAP@0.5:0.95` does."""
    found = parse(name)
    if found:
        return FAMILIES[found.base]
    found = parse(re.sub(r"[\W\d_]+$", "", name))
    return FAMILIES[found.base] if found and FAMILIES[found.base].reads in ("rankings", "") else None


def depends_on_labels(name: str) -> bool:
    """Is this the name of a metric that compares outputs with the right answers, as BLEU does?"""
    family = family_of(name)
    return family is not None and family.uses_labels


def direction(name: str) -> Literal["min", "max"] | None:
    """Return whether less or more is better, or None where the name does not say. It also takes a `scorer`."""
    name = _without_scorer_marks(name)
    family = family_of(name)
    if family:
        return "min" if family.loss else "max"
    parts = words(name)
    if _DERIVED.intersection(parts):
        return None
    lower: set[bool] = set()
    for start, family in find_names(parts, lambda run: family_of(" ".join(run))):
        if family or parts[start] in _LOWER_IS_BETTER | _HIGHER_IS_BETTER:
            lower.add(family.loss if family else parts[start] in _LOWER_IS_BETTER)
    if parts[:1] == ["neg"] and lower == {True}:  # as in scikit-learn's `neg_log_loss`
        return "max"
    if parts[:1] == ["top"] and parts[-1] in _LOWER_IS_BETTER:  # `top1` alone is an accuracy
        return "min"
    return None if len(lower) != 1 else "min" if True in lower else "max"


def _without_scorer_marks(name: str) -> str:
    """Return `f1` for the scorer `100*f1:spam`."""
    return re.sub(r"^100 *\* *", "", name).partition(":")[0]


def _without_split(name: str) -> tuple[str, ...]:
    parts = tuple(words(name))
    return parts[1:] if len(parts) > 1 and parts[0] in _SPLIT_PREFIXES else parts


def keywords(name: str) -> list[str]:
    """Lower-case fragments, one of which stands in every line that reports this metric.

    A table's row need not name its metric, so this does not hold for tables.
    """
    parts = words(name)
    whole = next((found for _, found in find_names(parts, known) if found), None)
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
