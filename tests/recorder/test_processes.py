"""The recorder in real processes: the script cannot tell, workers are followed, and a failure claims nothing."""

import json
import os
import subprocess
import sys

import pytest
from recorded import DATA, SAY, SPLIT, plants, record, study

from harness.recorder.launch import prepare
from harness.recorder.reading import read_trace

# It prints all that it can find out about itself, draws warnings from each library, and ends in a library's error.
CURIOUS = """\
import sys
print(sorted(sys.modules))
import hashlib, inspect, pickle, random, numpy as np, pandas as pd, statsmodels.api as sm
from lightgbm import LGBMClassifier
from scipy.stats import pearsonr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier
np.random.seed(0), random.seed(0)
df = pd.read_csv("plants.csv")
X, T, y, t = train_test_split(df.iloc[:, :6], df.state == "well", stratify=df.state)
models = [make_pipeline(StandardScaler(), LogisticRegression(max_iter=1)), XGBClassifier(n_estimators=2)]
for model in [*models, LGBMClassifier(n_estimators=2, verbose=-1)]:
    print(model.fit(X, y).score(T, t), inspect.signature(model.fit), str(model.predict.__doc__)[:30])
for _ in range(2):
    print(precision_score(t, t & False), pearsonr([1, 1, 1], [1, 2, 3]), cross_val_score(models[0], X, y, cv=KFold(2)))
fitted = sm.OLS(df.a, df[["b", "c"]]).fit()
print(hashlib.md5(pickle.dumps([models, fitted, precision_score, LogisticRegression.fit])).hexdigest())
print(np.random.rand(), random.random(), sorted(sys.modules))
LogisticRegression().fit(X, t)
"""

WORKERS = """\
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
class Mine(ClassifierMixin, BaseEstimator):
    def __init__(self, k=1): self.k = k
    def fit(self, X, y): self.model_, self.classes_ = KNeighborsClassifier(self.k).fit(X, y), np.unique(y); return self
    def predict(self, X): return self.model_.predict(X)
def fitted(rows, labels):
    return LogisticRegression().fit(rows, labels)
honest, leaky = Parallel(n_jobs=2)(delayed(fitted)(*data) for data in [(X_train, y_train), (X, y)])
search = GridSearchCV(Mine(), {"k": [1, 5]}, cv=2, n_jobs=2).fit(X_train, y_train)
"""


def run_in(folder, script, recorded=True):
    """With the recorder as `sitecustomize`, or an empty one. Returns the process and the recording's folder."""
    (site := folder / f"site-{recorded}").mkdir()
    (recording := site / "recording").mkdir()
    (site / "sitecustomize.py").write_text(f"exec({prepare(recording, None)!r}, {{}})" if recorded else "")
    (folder / "study.py").write_text(script)
    (folder / "plants.csv").write_text(plants())
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(site), "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, "study.py"], cwd=folder, env=env, capture_output=True, text=True), recording


def test_the_script_cannot_tell(tmp_path):
    (plain, _), (recorded, folder) = run_in(tmp_path, CURIOUS, False), run_in(tmp_path, CURIOUS)
    assert "ConstantInputWarning" in plain.stderr and "inconsistent numbers of samples" in plain.stderr
    assert (recorded.returncode, recorded.stderr, recorded.stdout) == (plain.returncode, plain.stderr, plain.stdout)
    recording = read_trace(folder)
    assert recording.problems == []
    models = {score.model for score in recording.scores}
    assert {"XGBClassifier", "LGBMClassifier", "LogisticRegression", "a ~ b + c"} <= models


def test_workers_are_followed_and_those_of_a_search_are_not(tmp_path):
    say = "for model in honest, leaky, search: print(model.score(X_test, y_test))"
    done, folder = run_in(tmp_path, study(fit=WORKERS, say=say))
    assert done.returncode == 0, done.stderr
    scores = [
        (score.model, score.fitted) for score in read_trace(folder).scores if not (score.crossed or score.members)
    ]
    assert scores == [("LogisticRegression", 0), ("LogisticRegression", 60), ("GridSearchCV", 0)]


def test_folds_that_run_in_workers_keep_their_predictions(tmp_path):
    done, folder = run_in(tmp_path, study(say="print(cross_val_score(GaussianNB(), X, y, cv=3, n_jobs=2).mean())"))
    folds = [score for score in read_trace(folder).scores if not score.members]
    assert [len(fold.values.values) for fold in folds] == [80] * 3
    right = sum((fold.values.values == fold.truth.values).sum() for fold in folds)
    assert right / 240 == pytest.approx(float(done.stdout))


def test_a_forked_process_has_its_own_journal(tmp_path):
    say = f"import os\nif not os.fork():\n    {SAY}\n    os._exit(0)\nos.wait()"
    assert record(tmp_path, study(say=say)).lineage().state == "passed"


def test_what_can_be_read_only_once_is_left_to_the_script(tmp_path):
    say = "from sklearn.feature_extraction.text import *; print(CountVectorizer().fit_transform(iter(df.state)).sum())"
    assert record(tmp_path, study(say=say)).output == "240\n"


def test_an_unseeded_stratified_script_is_probed(empty, either_mode):
    empty.write("plants.csv", plants())
    empty.write(
        "code/study.py",
        study(read='df = pd.read_csv("../plants.csv")', split=SPLIT.replace("random_state=0", "stratify=y")),
    )
    empty.declare(command="cd code && python study.py", record=True, metrics=["accuracy"], data=DATA)
    done = empty.run()
    assert (done.code, done.receipt["findings"]) == (0, [])
    assert {"recorded", "recomputed", "probed"} <= set(done.receipt["metrics"]["accuracy"]["evidence"])


def test_a_notebook_names_the_cell(empty):
    pytest.importorskip("nbclient")
    sources = [study(fit="", say=""), "model = GaussianNB()\nmodel.fit(X, y)", "model.score(X_test, y_test)"]
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    cells = [cell | {"source": source} for source in sources]
    empty.write("study.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    empty.write("plants.csv", plants())
    empty.declare(command="study.ipynb", record=True, metrics=["accuracy"])
    assert "GaussianNB is fitted at study.ipynb:cell 2:2: model.fit(X, y)" in empty.run().errors("lineage")


def test_a_script_outlives_its_recording(tmp_path):
    done, folder = run_in(
        tmp_path, "import shutil; shutil.rmtree('site-True/recording')\nopen('plants.csv')\nprint(0.5)"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "0.5\n", "")
    assert not read_trace(folder).started


@pytest.mark.parametrize("name, keep", [("0.bin", 1000), ("0.jsonl", 30_000), ("0.jsonl", 0)])
def test_a_damaged_recording_claims_nothing(tmp_path, name, keep):
    run = record(tmp_path, study(say='print("accuracy=%.4f n=60" % model.score(X_test, y_test))'))
    path = run.folder / name
    path.write_bytes(path.read_bytes()[: min(keep, path.stat().st_size - 600)])
    (run.folder / "9.jsonl").write_text('[1]\n{"kind": "score", "id": "9.1", "at": 1}\n')
    assert run.lineage().state == "inconclusive"
