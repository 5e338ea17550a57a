"""Tell which results some words name.

A result has a name in each of several dimensions: its metric, its split, its experiment, its settings and its `by`.
Words agree with it in a dimension if they hold its name there, and conflict with it if they hold only another's.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from harness.claims.labels import Wanted
from harness.declaration.metric_names import SAME_FORMULA, SPLITS, label_words, parse
from harness.declaration.metric_table import FAMILIES
from harness.papers.figures import Figure

METRIC, SPLIT = "(metric)", "(split)"
Name = tuple[str, str]  # a dimension, and a value in it

_TEST_STATISTICS = "tzFUWHD"
# What papers call the quantities of a statistical analysis.
_STATISTICS = {
    "coef": "coefficient, coefficients, estimate, estimates, b, β, beta, slope, effect",
    "se": "standard error, standard errors, std err, std error, s e",
    "p": "p value, p values, pval",
    "p_value": "p, p values, pval",
    "ci_low": "ci, interval, lower",
    "ci_high": "ci, interval, upper",
    **dict.fromkeys(_TEST_STATISTICS, "statistic"),
    "chi2": "χ 2, chi square, chi squared, statistic, chi square statistic",
    "r": "correlation, correlated",
    "rho": "ρ, correlation, correlated",
    "tau": "τ",
    "cohen_d": "d, cohen s d",
    "hedges_g": "g, hedges g",
    "eta_squared": "η 2",
    "partial_eta_squared": "η p 2, partial η 2, η 2 p",
    "adj_r_squared": "adj r 2, adjusted r 2, adjusted r squared, r squared adj, r 2 adj, r 2 adjusted",
    "accuracy": "accuracies, accurate",
}
_NOT_ONLY_METRICS = ("map", "pearson", "spearman")  # an ordinary word, and the names of tests
_INTERCEPT = ("intercept", "const", "constant")
_GENERIC = re.compile(r"(?i)\(.*\)$|(?<=[a-z])[ _-]?(?:classifier|regressor|model)$|^.*\[T\.|\]$")
_GREEK = {code: f" {unicodedata.name(chr(code)).split()[-1].lower()} " for code in range(ord("α"), ord("ω") + 1)}
_GREEK[ord("λ")] = " lambda "  # which Unicode spells without its b
_WORD = re.compile(r"[^\W\d_]+|\d*\.\d+(?:e-?\d+)?|\d+e-?\d+|\d+")


@dataclass(frozen=True)
class Naming:
    """How the words around a number stand to one result."""

    agreed: frozenset[str]  # dimensions
    conflicts: frozenset[str]
    named: frozenset[str] = frozenset()  # the dimensions that its own sentence, row or column agrees in
    in_clause: int = 0  # how many of its names stand in the number's own clause


class Names:
    """The names of all the stored results, with an index from each way to spell one."""

    def __init__(self, figures: Iterable[Figure]) -> None:
        self._spellings: dict[str, set[Name]] = defaultdict(set)
        self._alone: dict[str, set[Name]] = defaultdict(set)  # that count only as a whole cell, as `0.1` and `RF` do
        self._settings: dict[str, str] = {}  # the dimensions whose values are numbers, by their spelling
        self._kindless: set[Name] = set()  # metrics such as `score`, which a paper may call by any usual name
        self._beginnings: set[str] = set()
        self._added: set[tuple[Name, str]] = set()
        self._of_result: dict[object, frozenset[Name]] = {}
        self._of_metric: dict[Name, set[Name]] = defaultdict(set)  # all that the results of each metric are called
        self.found_in, self._add_metric = cache(self._found_in), cache(self._metric)
        for metric in (name for name in FAMILIES if name not in _NOT_ONLY_METRICS):
            self._add_metric(metric)
        for letter in _TEST_STATISTICS:
            self._add((METRIC, letter.lower()), [f"{letter} statistic"])
        for word, split in SPLITS.items():
            self._add((SPLIT, split), [word] * (split == "train"))
        self.metrics = {name for figure in figures for name in self.of(figure) if name[0] == METRIC}

    def of(self, figure: Figure) -> frozenset[Name]:
        result = figure.receipt.id, figure.key, figure.baseline is None
        if result not in self._of_result:
            self._of_result[result] = self._register(figure)
        return self._of_result[result]

    def compare(self, figure: Figure, scopes: Sequence[frozenset[Name]]) -> Naming:
        """In each dimension, the first scope that holds a name decides."""
        own = self.of(figure)
        dimensions, values = {dimension for dimension, _ in own}, {value for _, value in own}
        metric = next(name for name in own if name[0] == METRIC)

        def is_rival(name: Name) -> bool:
            if name[0] == METRIC:
                return metric not in self._kindless or name in self.metrics
            is_setting = name[0] in dimensions and name[1][:1].isdigit()
            return name[0] == SPLIT or is_setting or name in self._of_metric[metric]

        agreed: set[str] = set()
        conflicts: set[str] = set()
        for found in scopes:
            agreed |= {dimension for dimension, _ in found & own} - conflicts
            others = (name for name in found if name[1] not in values and is_rival(name))
            conflicts |= {dimension for dimension, _ in others} - agreed
        # The `model` of one experiment may be the `method` of another.
        is_named = bool(agreed - {METRIC, SPLIT})
        return Naming(frozenset(agreed), frozenset(conflicts & dimensions if is_named else conflicts))

    def _found_in(self, texts: tuple[str, ...]) -> frozenset[Name]:
        """Return the names in these texts. In each dimension the longest wins: `balanced accuracy` is no `accuracy`."""
        if len(texts) != 1:
            return frozenset().union(*(self.found_in((text,)) for text in texts))
        words = [word for word in _words(texts[0]) if word != "of"]
        found, taken = set(self._alone.get("".join(words), ())), dict[str, int]()
        # `alpha = 0.8` names a setting even if no stored result has it.
        pairs = ((word, value) for word, value in pairwise(words) if word in self._settings and not value.isalpha())
        found |= {(self._settings[word], value) for word, value in pairs}
        for start in range(len(words)):
            runs, joined = [], ""
            for end in range(start, len(words)):
                joined += words[end]
                if joined not in self._beginnings:
                    break
                runs += [(end, self._spellings[joined])] if joined in self._spellings else []
            for end, names in reversed(runs):
                fresh = [name for name in names if taken.get(name[0], -1) < end]
                found.update(fresh)
                taken |= {dimension: end for dimension, _ in fresh}
        return frozenset(found)

    def _register(self, figure: Figure) -> frozenset[Name]:
        wanted = Wanted.of(figure.key.metric, None)
        whole = parse(figure.key.metric)
        terms = [str(whole)] if whole else list(wanted.terms)
        known = [] if figure.key.metric in _STATISTICS else [term for term in terms if parse(term) or term == "loss"]
        metric = self._add_metric(known[-1] if known else "_".join(terms), figure.key.metric)
        self._kindless |= set() if known or figure.key.metric in _STATISTICS else {metric}
        # `svm_accuracy` and `f1_macro` each have a metric, and a variant of it.
        parsed = parse(known[-1]) if known else None
        variant = [term for term in terms if known and term != known[-1]]
        variant += [str(parsed.average or parsed.cutoff or "")] if parsed else []
        named = [("(variant)", " ".join(variant)), *figure.key.by.items()]
        for receipt in filter(None, [figure.receipt, figure.baseline]):
            named += [("(experiment)", receipt.experiment), *((name, str(v)) for name, v in receipt.settings.items())]
        split = wanted.own_split or SPLITS.get(str(figure.receipt.declaration.get("split")), "test")
        names = {self._add((SPLIT, split), [word for word, meant in SPLITS.items() if meant == split])}
        for dimension, value in named:
            name = dimension, "".join(_words(value))
            if re.fullmatch(r"[\d.e-]+|[ai]", name[1]):  # such a name is also an ordinary number or word
                self._alone[name[1]].add(name)
                self._settings["".join(_words(dimension))] = dimension
                names.add(self._add(name, [f"{dimension} {value}"]))
            elif name[1]:
                names.add(self._add(name, _INTERCEPT if name[1] in _INTERCEPT else [value, _GENERIC.sub("", value)]))
                initials = "".join(word[0] for word in label_words(_GENERIC.sub("", value)))
                self._alone[initials] |= {name} if len(initials) > 1 and initials.isalpha() else set()
        self._of_metric[metric] |= names
        return frozenset({metric, *names})

    def _metric(self, metric: str, declared: str = "") -> Name:
        parsed = parse(metric)
        base = parsed.base if parsed else metric
        spellings = [base, *(FAMILIES[base].spellings.split(", ") if parsed else [f"{base}s"] * (len(base) > 3))]
        spellings += [metric] * bool(parsed and parsed.cutoff) + _STATISTICS.get(declared or base, "").split(", ")
        return self._add((METRIC, SAME_FORMULA.get(base, base)), [*spellings, *_STATISTICS.get(base, "").split(", ")])

    def _add(self, name: Name, spellings: Iterable[str]) -> Name:
        for spelling in (each for each in spellings if (name, each) not in self._added):
            self._added.add((name, spelling))
            joined = "".join(word for word in _words(spelling) if word != "of")
            self._beginnings.update(joined[: end + 1] for end in range(len(joined)))
            self._spellings[joined].add(name)
        return name


def _words(text: str) -> list[str]:
    """Return the words in one case, with Greek letters by their names, and each number in one spelling."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_GREEK)
    words = _WORD.findall(re.sub(r"\b10\^?[−-](?=\d)", "1e-", text))
    return [word if word.isalpha() or word.isdigit() else f"{float(word):g}" for word in words]
