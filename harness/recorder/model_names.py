"""Which model a claim's words name."""

import re
from collections.abc import Iterable
from functools import lru_cache

from harness.claims.claim import Claim
from harness.declaration.metric_names import words
from harness.recorder.graph import Score

# What people call a class, besides its own name without "Classifier" or "Regressor".
_ALSO_CALLED = {
    "DecisionTree": "dt cart tree",
    "RandomForest": "rf forest",
    "LogisticRegression": "logistic logreg logit",
    "KNeighbors": "knn nearestneighbor nearestneighbors nearestneighbour nearestneighbours",
    "GradientBoosting": "gbm",
    "XGB": "xgboost",
    "LGBM": "lightgbm",
    "MLP": "neuralnetwork neuralnet",
    **dict.fromkeys(("SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC"), "svm supportvector supportvectormachine"),
    **dict.fromkeys(("GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB"), "nb naivebayes"),
}
_ONLY_ALONE = {"tree", "forest"}  # a boosted tree is no DecisionTree
_AROUND_A_NAME = re.compile(
    r"\([^()]*\)?|\b(?:acc|accuracy|auc|roc|f1|r2|r?mse|mae|precision|recall|score|test|testing|set|data|final"
    r"|model|classifier|regressor|the|of|for|on|is|using)\b"
)


def mentions_model(claim: Claim, score: Score) -> bool:
    """Do the words anywhere around a claim name the score's model, or an estimator that it was built from?"""
    classes = (score.model, *(score.prediction.parts if score.prediction else ()))
    said = _runs(" ".join([*claim.names, claim.place.quote]))
    return any(not said.isdisjoint(_spellings(name)) for name in classes)


def is_name_of(phrases: Iterable[str], model: str) -> bool:
    """Is one of these phrases about this class? Its last words say so, as in `Tuned random forest accuracy`."""
    for phrase in phrases:
        name = words(_AROUND_A_NAME.sub(" ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", phrase).lower()))
        endings = {"".join(name[start:]) for start in range(1, len(name))} - _ONLY_ALONE
        if not _spellings(model).isdisjoint({"".join(name), *endings}):
            return True
    return False


@lru_cache(maxsize=512)
def _spellings(model: str) -> frozenset[str]:
    stem = re.sub("Classifier|Regressor", "", model)
    return frozenset(filter(None, [model.lower(), stem.lower(), *_ALSO_CALLED.get(stem, "").split()]))


@lru_cache(maxsize=4096)
def _runs(text: str) -> frozenset[str]:
    """Each run of up to five words, as one word."""
    parts = words(text)
    return frozenset("".join(parts[start : start + size]) for start in range(len(parts)) for size in range(1, 6))
