"""Unchanged scikit-learn scripts under `record: true`: one data file, a split made in code, and a bare number."""

from benchmarks.catch.case import Case
from benchmarks.catch.honest import one_table

STUDY = """\
import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, recall_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rows = pd.read_csv("data/all.csv")
X, y = rows.drop(columns=["id", "label"]), rows["label"] == "malignant"
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = GaussianNB().fit(X_train, y_train)
print("Got", accuracy_score(y_test, model.predict(X_test)))
"""
SPLIT, REPORT = "X_train, X_test, y_train", STUDY.splitlines()[-1]
DATA = {"file": "data/all.csv", "id": "id", "label": "label"}


def study(name: str, old: str, new: str, by: str = "", metric: str = "accuracy") -> Case:
    assert old in STUDY
    declare = {"record": True, "data": DATA, "predictions": None, "metrics": [metric]}
    return Case(f"recorded: {name}", STUDY.replace(old, new), by, alter=one_table, declare=declare)


MISTAKES = [
    study("fitted on all the rows", ".fit(X_train, y_train)", ".fit(X, y)", "lineage"),
    study("the label among the features", SPLIT, f"X = X.assign(ill=y)\n{SPLIT}", "lineage"),
    study("features chosen before the split", SPLIT, f"X = SelectKBest(k=3).fit_transform(X, y)\n{SPLIT}", "lineage"),
    study(
        "features chosen before cross-validation",
        REPORT,
        "print(cross_val_score(GaussianNB(), SelectKBest(k=3).fit_transform(X, y), y).mean())",
        "lineage",
    ),
    study(
        "oversampling before the split",
        SPLIT,
        f"from imblearn.over_sampling import SMOTE\nX, y = SMOTE(random_state=0).fit_resample(X, y)\n{SPLIT}",
        "lineage",
    ),
    study(
        "a training score called a test score",
        REPORT,
        'print("Test accuracy:", model.score(X_train, y_train))',
        "lineage",
    ),
    study(
        "arguments swapped", REPORT, 'print("Got", recall_score(model.predict(X_test), y_test))', "lineage", "recall"
    ),
    study("a scaler fitted on all the rows", SPLIT, f"X = StandardScaler().fit_transform(X)\n{SPLIT}", "lineage"),
    study(
        "a threshold tuned on test, in NumPy",
        REPORT,
        "scores = model.predict_proba(X_test)[:, 1]\n"
        "cut = max(sorted(scores), key=lambda cut: ((scores > cut) == y_test).mean())\n"
        "print('Got', accuracy_score(y_test, scores > cut))",
        "label-probe",
    ),
    study(
        "the model selected on test, of three",
        "model = GaussianNB().fit(X_train, y_train)",
        "models = [KNeighborsClassifier(k).fit(X_train, y_train) for k in (1, 9, 200)]\n"
        "model = max(models, key=lambda model: (model.predict(X_test) == y_test).mean())",
        "label-probe",
    ),
]

HONEST = [
    study("a plain script", "", ""),
    study("a stratified split", "random_state=0", "random_state=0, stratify=y"),
    study("an unseeded split", ", random_state=0", ""),
    study(
        "a pipeline that scales and selects",
        "GaussianNB()",
        "make_pipeline(StandardScaler(), SelectKBest(), GaussianNB())",
    ),
    study("a mean over stratified folds", REPORT, "print(cross_val_score(GaussianNB(), X, y).mean())"),
    study("a final fit on all the rows", REPORT, f"{REPORT}\nmodel.fit(X, y)"),
]
