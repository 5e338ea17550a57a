"""Each fault that `lineage` knows, and the honest work that looks like it. The scripts run under the real recorder."""

import pytest
from recorded import COLUMNS, FIT, SAY, SPLIT, plants, record, study

SMOTE = "from imblearn.over_sampling import *; X, y = {}(random_state=0).fit_resample(X, y); "
BY_HAND = "X_train, X_test, y_train, y_test = X[:180], X[180:], y[:180], y[180:]"
CV = "print(cross_val_score(GaussianNB(), X, y).mean())"
LOOP = """\
scores = []
for train, test in KFold(4, shuffle=True, random_state=0).split(X):
    scores.append(GaussianNB().fit({}).score(X.iloc[test], y.iloc[test]))
print(np.mean(scores))"""
BEST = "print(max(KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test) for k in range(1, 20)))"
DROPS = (
    "from sklearn.compose import *; "
    "model = make_pipeline(make_column_transformer((StandardScaler(), {})), GaussianNB())"
)
BEST_BY_HAND = (
    "print(max((KNeighborsClassifier(k).fit(X_train, y_train).predict(X_test) == y_test).mean() for k in range(2, 15)))"
)
SEEDS = (
    "s = [GaussianNB().fit(a, c).score(b, d) for a, b, c, d in (train_test_split(X, y, random_state=seed) "
    "for seed in range(30))]; "
)
XGB = (
    "import xgboost; model = xgboost.XGBClassifier(n_estimators=9, early_stopping_rounds={})"
    ".fit(X_train[30:], y_train[30:], eval_set=[({})], verbose=False)"
)
LGBM = (
    "import lightgbm as l; model = l.LGBMClassifier(n_estimators=9, verbose=-1)"
    ".fit(X_train[30:], y_train[30:], eval_set=[({})], callbacks=[l.early_stopping(2, verbose=False)])"
)
WARM = "model = RandomForestClassifier(3, warm_start=True).fit({}).set_params(n_estimators=4).fit(X_train, y_train)"
FROZEN = (
    "from sklearn.calibration import *; from sklearn.frozen import *; "
    "model = CalibratedClassifierCV(FrozenEstimator(GaussianNB().fit({}))).fit(X_train, y_train)"
)
SEMI = (
    "from sklearn.semi_supervised import *; "
    "model = LabelSpreading().fit(np.vstack([X_train, X_test]), np.r_[y_train, {}]); X_test = X_test.values"
)
FEW = {"plants.csv": plants(decimals=0).replace("-0", "0").replace("-1", "0").replace("-2", "0").replace("2", "1")}

# The parts of the script that differ, some words of the finding, and the line of the cause.
ERRORS = {
    "fitted on all": ({"fit": "model = GaussianNB().fit(X, y)"}, "fitted on all of them", 5),
    "fitted on the test side": ({"fit": "model = GaussianNB().fit(X_test, y_test)"}, "fitted on all of them", 5),
    "fitted on some test rows": (
        {"fit": "model = GaussianNB().fit(pd.concat([X_train, X_test[:20]]), pd.concat([y_train, y_test[:20]]))"},
        "fitted on 20 of them",
        5,
    ),
    "fitted on joined arrays": (
        {"fit": "model = GaussianNB().fit(np.vstack([X_train, X_test]), np.r_[y_train, y_test])"},
        "fitted on all of them",
        5,
    ),
    "fitted on all, scaled by hand": (
        {"fit": "model = GaussianNB().fit(X.values / 3, y)", "say": "print(model.score(X_test.values / 3, y_test))"},
        "fitted on all of them",
        5,
    ),
    "fitted in two parts": (
        {"fit": "model = GaussianNB().partial_fit(X_test, y_test, [0, 1]).partial_fit(X_train, y_train)"},
        "fitted on all of them",
        5,
    ),
    "split again after fitting": ({"say": SPLIT.replace("=0)", "=1)\n") + SAY}, "60 test rows", 5),
    "a search on all rows": (
        {"fit": 'model = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 5]}).fit(X, y).best_estimator_'},
        "fitted on all of them",
        5,
    ),
    "a copy of a model": (
        {"fit": "import pickle; model = pickle.loads(pickle.dumps(RandomForestClassifier(3).fit(X, y)))"},
        "fitted on all of them",
        5,
    ),
    "every fold fitted on all": ({"say": LOOP.format("X, y")}, "fitted on all of them", 8),
    "XGBoost": ({"fit": "import xgboost; model = xgboost.XGBClassifier(n_estimators=3).fit(X, y)"}, "XGBClassifier", 5),
    "LightGBM": (
        {"fit": "import lightgbm; model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y)"},
        "LGBMClassifier",
        5,
    ),
    "synthetic rows": ({"split": SMOTE.format("SMOTE") + SPLIT}, "are synthetic", 4),
    "synthetic rows in folds": ({"split": SMOTE.format("SMOTE") + SPLIT, "say": CV}, "are synthetic", 4),
    "copied rows": ({"split": SMOTE.format("RandomOverSampler") + SPLIT}, "are copies", 4),
    "copied rows in folds": ({"split": SMOTE.format("RandomOverSampler") + SPLIT, "say": CV}, "are copies", 4),
    "one class resampled": (
        {
            "columns": 'from sklearn.utils import resample; more = resample(df[df.state == "wilted"], n_samples=200); '
            'df = pd.concat([df[df.state == "well"], more], ignore_index=True); ' + COLUMNS
        },
        "are copies",
        3,
    ),
    "the label is a feature": ({"split": "X = X.assign(state=y); " + SPLIT}, "`state` of its features", 5),
    "the label, scaled": ({"split": "X = scale(X.assign(z=1 - y)); " + SPLIT}, "column 7 of its features", 5),
    "the label, by get_dummies": ({"split": "X = pd.get_dummies(df); " + SPLIT}, "column 7 of its features", 5),
    "the label passes a ColumnTransformer": (
        {"split": "X = X.assign(z=y); " + SPLIT, "fit": DROPS.format('["a", "z"]') + ".fit(X_train, y_train)"},
        "of its features",
        5,
    ),
    "selected on all": ({"split": "X = SelectKBest(k=2).fit_transform(X, y); " + SPLIT}, "SelectKBest chose", 4),
    "selected before folds": ({"split": "X = SelectKBest(k=2).fit_transform(X, y); " + SPLIT, "say": CV}, "chose", 4),
    "selected, then taken by hand": (
        {"split": "X = X.loc[:, SelectKBest(k=2).fit(X, y).get_support()]; " + SPLIT},
        "SelectKBest chose",
        4,
    ),
    "selected on all, applied after the split": (
        {"fit": "s = SelectKBest(k=2).fit(X, y); X_train, X_test = s.transform(X_train), s.transform(X_test); " + FIT},
        "SelectKBest chose",
        5,
    ),
    "selected by a model fitted on all": (
        {"split": "X = SelectFromModel(LogisticRegression().fit(X, y), prefit=True).transform(X.values); " + SPLIT},
        "SelectFromModel chose",
        4,
    ),
    "train called test": ({"say": 'print("Test accuracy:", model.score(X_train, y_train))'}, "as a test score", 6),
    "train called test beside the result": (
        {"say": f'print("on held-out data: %.4f" % model.score(X_train, y_train))\n{SAY}'},
        "as a test score",
        6,
    ),
    "the best of 30 splits": ({"say": SEEDS + "print('Test accuracy:', max(s))"}, "best of 30", 6),
    "the best fold": ({"say": CV.replace("mean", "max")}, "best of 5", 6),
    "the best mean over folds": (
        {"say": "print(max(cross_val_score(KNeighborsClassifier(k), X, y).mean() for k in (1, 2, 15, 3, 4)))"},
        "best of 5",
        6,
    ),
    "the best threshold": (
        {"say": "print(max(accuracy_score(y_test, model.predict_proba(X_test)[:, 1] > t / 9) for t in range(1, 9)))"},
        "best of",
        6,
    ),
    "the best by hand": (
        {"say": BEST_BY_HAND},
        "best of",
        6,
    ),
    "XGBoost stopped by the scored rows": ({"fit": XGB.format(3, "X_test, y_test")}, "training stopped", 5),
    "LightGBM stopped by the scored rows": ({"fit": LGBM.format("X_test, y_test")}, "training stopped", 5),
    "a warm start": ({"fit": WARM.format("X, y")}, "fitted on all of them", 5),
    "a frozen model": ({"fit": FROZEN.format("X, y")}, "fitted on all of them", 5),
    "labelled test rows in a semi-supervised fit": ({"fit": SEMI.format("y_test")}, "fitted on all of them", 5),
    "best of many": ({"say": BEST}, "best of", 6),
    "a search's own score": (
        {"say": 'print(GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 7]}).fit(X, y).best_score_)'},
        "best of 4",
        6,
    ),
    "only a training score": ({"say": "print(model.score(X_train, y_train))"}, "is a training score", 5),
    "no split at all": ({"split": "X_train = X_test = X; y_train = y_test = y"}, "is a training score", 5),
    "training rows among the scored": ({"say": "print(model.score(X, y))"}, "fitted on 180 of them", 5),
    "slices that overlap": ({"split": BY_HAND.replace(":180", ":220")}, "fitted on 40 of them", 5),
}

WARNINGS = {
    "scaled before the split": ({"split": "X = StandardScaler().fit_transform(X); " + SPLIT}, "StandardScaler", 4),
    "scaled by a function": ({"split": "X = scale(X); " + SPLIT}, "rests on scale", 4),
    "some columns scaled": (
        {"split": 'X[["a", "b"]] = MinMaxScaler().fit_transform(X[["a", "b"]]); ' + SPLIT},
        "MinMaxScaler",
        4,
    ),
    "test rows scaled alone": (
        {"fit": "s = StandardScaler(); X_train, X_test = s.fit_transform(X_train), s.fit_transform(X_test); " + FIT},
        "StandardScaler",
        5,
    ),
    "PCA before folds": (
        {"split": "from sklearn.decomposition import PCA; X = PCA(3).fit_transform(X); " + SPLIT, "say": CV},
        "PCA",
        4,
    ),
}

HONEST = {
    "plain": {},
    "split by hand": {"split": BY_HAND},
    "a learning curve": {
        "say": "for n in 10, 15, 20, 40: LogisticRegression().fit(X_train[:n], y_train[:n]).score(X_test, y_test)\n"
        + SAY
    },
    "the mean of 30 splits": {"say": SEEDS + "print('Test accuracy:', np.mean(s))"},
    "a search after a cross-validation": {
        "say": CV + "\nGridSearchCV(KNeighborsClassifier(), {'n_neighbors': range(1, 6)}).fit(X, y)"
    },
    "XGBoost stopped by validation rows": {"fit": XGB.format(3, "X_train[:30], y_train[:30]")},
    "LightGBM stopped by validation rows": {"fit": LGBM.format("X_train[:30], y_train[:30]")},
    "test rows that are only logged": {"fit": XGB.format(None, "X_test, y_test")},
    "a warm start": {"fit": WARM.format("X_train, y_train")},
    "a frozen model": {"fit": FROZEN.format("X_train, y_train")},
    "unlabelled test rows in a semi-supervised fit": {"fit": SEMI.format("[-1] * 60")},
    "a pipeline": {
        "fit": FIT.replace("LogisticRegression()", "make_pipeline(StandardScaler(), SelectKBest(k=3), GaussianNB())")
    },
    "a search": {
        "fit": (
            'model = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 6)}).fit(X_train, y_train); '
            'print("best", model.best_score_)'
        )
    },
    "scaled after the split": {
        "fit": "s = StandardScaler(); X_train, X_test = s.fit_transform(X_train), s.transform(X_test); " + FIT
    },
    "an encoder on all rows": {
        "split": "X = OneHotEncoder().fit_transform(X.round()); y = LabelEncoder().fit_transform(df.state); " + SPLIT
    },
    "an imputer with nothing to fill": {
        "split": "from sklearn.impute import *; X = SimpleImputer().fit_transform(X); " + SPLIT
    },
    "a selector that is only looked at": {"split": "SelectKBest(k=2).fit(X, y); " + SPLIT},
    "a selector without labels": {"split": "X = VarianceThreshold(1).fit_transform(X); " + SPLIT},
    "a refit on train and validation": {
        "fit": "A, B, a, b = train_test_split(X_train, y_train, random_state=0)\n"
        "k = max(range(1, 9), key=lambda k: KNeighborsClassifier(k).fit(A, a).score(B, b))\n"
        "model = KNeighborsClassifier(k).fit(pd.concat([A, B]), pd.concat([a, b]))"
    },
    "a final fit after scoring": {
        "say": "p = model.predict(X_test); model.fit(X, y); print(accuracy_score(y_test, p))"
    },
    "a refit inside a pipeline": {
        "fit": "model = GaussianNB().fit(X, y); model = make_pipeline(model).fit(X_train, y_train)[-1]"
    },
    "a bootstrap": {
        "say": "p, t = model.predict(X_test), y_test.values; a = accuracy_score(t, p)\n"
        "draws = [accuracy_score(t[i], p[i]) for i in np.random.default_rng(0).integers(60, size=(40, 60))]\n"
        'print(f"{a:.4f}", np.mean(draws), np.sort(draws)[[1, -2]])'
    },
    "a training score that is called one": {
        "say": 'print("%.4f (test) %.4f (train)" % (model.score(X_test, y_test), model.score(X_train, y_train)))'
    },
    "only the training rows resampled": {
        "fit": "from imblearn.over_sampling import *; model = GaussianNB().fit(*SMOTE().fit_resample(X_train, y_train))"
    },
    "resampled within folds": {
        "say": "import imblearn; "
        + CV.replace("GaussianNB()", "imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(), GaussianNB())")
    },
    "undersampled before the split": {"split": SMOTE.replace("over", "under").format("RandomUnderSampler") + SPLIT},
    "a ColumnTransformer drops the label": {
        "split": "X = X.assign(z=y); " + SPLIT,
        "fit": DROPS.format('["a", "b"]') + ".fit(X_train, y_train)",
    },
    "folds in a loop": {"say": LOOP.format("X.iloc[train], y.iloc[train]")},
    "predictions over folds": {"say": "print(accuracy_score(y, cross_val_predict(GaussianNB(), X, y)))"},
    "swapped, and no different": {"say": "print(accuracy_score(model.predict(X_test), y_test))"},
    "a class of the script's own": {
        "fit": "from sklearn.base import *\nclass Mine(ClassifierMixin, BaseEstimator):\n"
        "    def fit(self, X, y): self.at_ = X.a.mean(); return self\n"
        "    def predict(self, X): return (X.a > self.at_).to_numpy(int)\nmodel = Mine().fit(X_train, y_train)"
    },
}


@pytest.mark.parametrize("case", [*ERRORS, *WARNINGS])
def test_a_fault_is_found_at_its_line(tmp_path, case):
    parts, words, line = (ERRORS | WARNINGS)[case]
    (finding,) = [
        f for f in record(tmp_path, study(**parts)).lineage().findings if f.severity == "error" or case in WARNINGS
    ]
    assert (finding.severity, finding.where) == ("error" if case in ERRORS else "warning", f"study.py:{line}")
    assert words in str(finding)
    assert study(**parts).splitlines()[line - 1].strip()[:100] in finding.notes[0]


@pytest.mark.parametrize("case", HONEST)
def test_honest_work_passes(tmp_path, case):
    result = record(tmp_path, study(**HONEST[case])).lineage()
    assert (result.state, result.text) == ("passed", "")


@pytest.mark.parametrize("split", [SPLIT, BY_HAND, "X, y = X.values, y.values; " + BY_HAND])
def test_few_distinct_rows_are_no_overlap(tmp_path, split):
    run = record(tmp_path, study(split='X = X[["a", "b", "c"]]; ' + split), FEW)
    assert (run.lineage().state, run.lineage().text) == ("passed", "")


def test_few_distinct_rows_do_not_hide_a_leak(tmp_path):
    run = record(tmp_path, study(split='X = X[["a", "b", "c"]]; ' + SPLIT, fit="model = GaussianNB().fit(X, y)"), FEW)
    assert "fitted on all of them" in run.lineage().text


@pytest.mark.parametrize("order, state", [("y_test, p", "passed"), ("p, y_test", "failed")])
@pytest.mark.parametrize("call, metric", [("recall_score", "recall"), ("classification_report", "recall_weighted")])
def test_swapped_arguments_fail_where_they_change_the_value(tmp_path, order, state, call, metric):
    say = f"p = list(model.predict(X_test)); print({call}({order}))"
    metric = metric.replace("weighted", "macro")
    assert record(tmp_path, study(say=say)).lineage(metric).state == state


@pytest.mark.parametrize(
    "scores, fails",
    [("predict(X_test)", True), ("predict_proba(X_test)[:, 1] > 0.5", True), ("predict_proba(X_test)[:, 1]", False)],
)
def test_auc_of_classes_fails(tmp_path, scores, fails):
    result = record(tmp_path, study(say=f"print(roc_auc_score(y_test, model.{scores}))")).lineage("roc_auc")
    assert ("predicted classes" in result.text) == fails and result.state == ("failed" if fails else "passed")


@pytest.mark.parametrize("inputs, state", [("df.iloc[:, :6]", "failed"), ("df.iloc[:, 1:6]", "passed")])
def test_a_target_among_the_features_fails(tmp_path, inputs, state):
    script = study(
        columns=f"X, y = {inputs}, df.a",
        fit="model = Ridge().fit(X_train, y_train)",
        say="print(model.score(X_test, y_test))",
    )
    assert record(tmp_path, script).lineage("r2").state == state


def test_one_class_may_have_a_feature_of_its_own(tmp_path):
    columns = "y = np.digitize(df.a, [-0.5, 0.3, 1]); X = df[['b', 'c']].assign(feathers=y == 0)"
    assert record(tmp_path, study(columns=columns)).lineage().text == ""
    assert (
        "given the label"
        in record(tmp_path, study(columns=columns + ".join(pd.get_dummies(y, prefix='y'))")).lineage().text
    )


def test_a_table_of_all_models_is_no_selection_and_one_cause_is_one_finding(tmp_path):
    say = "for k in range(1, 6): print(KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test))"
    run = record(tmp_path, study(split="X = scale(X); " + SPLIT, say=say))
    (finding,) = run.lineage({"accuracy": {"by": "model"}}).findings
    assert "and 2 more rests on scale" in finding.message


def test_the_aucs_of_all_models_do_not_compete_with_the_classes_that_they_also_predicted(tmp_path):
    say = """aucs = {}
for k in 5, 9, 15, 25, 41:
    model = KNeighborsClassifier(k).fit(X_train, y_train); model.predict(X_test)
    aucs[k] = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
for k in aucs: print(f"model=k{k} roc_auc={aucs[k]:.4f}")"""
    run = record(tmp_path, study(fit="", say=say))
    assert run.lineage({"roc_auc": {"by": "model"}}).state == "passed"


def test_the_best_validation_score_is_no_fault_if_it_is_called_one(tmp_path):
    run = record(tmp_path, study(say=BEST.replace("print(", "print('Best validation accuracy:', ")))
    assert run.lineage("val_accuracy").state == "passed"


def test_a_model_that_saw_no_labels_may_be_scored_on_its_own_rows(tmp_path):
    say = "from sklearn.cluster import KMeans; print('ARI', adjusted_rand_score(y, KMeans(2).fit_predict(X)))"
    assert record(tmp_path, study(say=say)).lineage("ari").state == "passed"


def test_a_declared_training_score_is_no_fault(tmp_path):
    assert record(tmp_path, study(say="print(model.score(X_train, y_train))")).lineage("train_accuracy").text == ""


def test_a_model_that_was_not_seen_is_inconclusive(tmp_path):
    result = record(tmp_path, study(say="print(accuracy_score(y_test, X_test.a > 0.4))")).lineage()
    assert result.state == "inconclusive" and "study.py:6" in result.reason


def test_no_cell_is_quoted(tmp_path):
    result = record(tmp_path, study(split="X = pd.get_dummies(df); " + SPLIT)).lineage()
    assert result.state == "failed" and "well" not in result.text and "wilted" not in result.text
