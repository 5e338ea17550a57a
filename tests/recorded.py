"""Run scripts under the real recorder, quickly: one Python imports the libraries, and forks for each script."""

import atexit
import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.checks.lineage import lineage
from harness.data.dataset import Dataset
from harness.declaration.experiment import Experiment
from harness.recorder.launch import choose_entropy, prepare
from harness.recorder.reading import read_trace
from harness.records.attempt_record import AttemptRecord
from harness.results.resolve import resolve
from harness.results.rows import Rows
from harness.testing import make_attempt, run_check
from harness.workspace.process import Outcome

_SERVER = """
import json, os, runpy, sys, traceback
recorder = {}
exec(json.loads(sys.stdin.readline()), recorder)
journal, generators = recorder["load"]("runtime.journal").journal, recorder["load"]("sources.generators")
import numpy.random, pandas, random, scipy.stats
import sklearn.ensemble, sklearn.feature_selection, sklearn.impute, sklearn.naive_bayes, sklearn.pipeline
for line in sys.stdin:
    project, folder, startup, journal.entropy = json.loads(line)
    if not (child := os.fork()):
        os.chdir(project)
        output = os.open(folder + ".txt", os.O_WRONLY | os.O_CREAT)
        os.dup2(output, 1), os.dup2(output, 2)
        journal.folder, journal.workdir, journal.number = folder, project, 0
        journal.begin()
        for module in random, numpy.random:
            generators.patch(module)
        try:
            exec(startup, recorder)
            runpy.run_path("study.py", run_name="__main__")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.write(1, b"%d\\n" % os.waitpid(child, 0)[1])
"""

IMPORTS = (
    "import numpy as np, pandas as pd; from sklearn.experimental import enable_halving_search_cv; "
    "from sklearn.metrics import *; from sklearn.model_selection import *; "
    "from sklearn.preprocessing import *; from sklearn.linear_model import *; from sklearn.pipeline import *; "
    "from sklearn.feature_selection import *; from sklearn.naive_bayes import *; from sklearn.neighbors import *; "
    "from sklearn.tree import *; from sklearn.ensemble import *"
)
READ = 'df = pd.read_csv("plants.csv")'
COLUMNS = 'X, y = df.drop(columns="state"), df["state"].map({"well": 0, "wilted": 1})'
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=0)"
FIT = "model = LogisticRegression().fit(X_train, y_train)"
SAY = "print(accuracy_score(y_test, model.predict(X_test)))"
DATA = {"file": "plants.csv", "label": "state"}


def study(read=READ, columns=COLUMNS, split=SPLIT, fit=FIT, say=SAY):
    """A script of six lines, unless a part is given more: the split is line 4, the fit line 5, the score line 6."""
    return "\n".join([IMPORTS, read, columns, split, fit, say, ""])


def plants(rows=240, decimals=5, seed=1):
    draw, lines = random.Random(seed), ["a,b,c,d,e,f,state"]
    for _ in range(rows):
        ill = draw.random() < 0.4
        cells = [f"{draw.gauss(0.9 * ill * (column < 3), 1):.{decimals}f}" for column in range(6)]
        lines.append(",".join([*cells, "wilted" if ill else "well"]))
    return "\n".join(lines) + "\n"


@cache
def _server():
    scratch = TemporaryDirectory()
    env = {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LANG": "C.UTF-8"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-u", "-c", _SERVER], env=env, cwd=scratch.name, **pipes)
    print(json.dumps(prepare(Path(scratch.name), None)), file=server.stdin, flush=True)
    atexit.register(lambda: (server.communicate(), scratch.cleanup()))
    return server


def record(project, script, files=None, replay=None, startup=""):
    """Write `study.py` and its files, by default `plants.csv`, and run it."""
    project.mkdir(exist_ok=True)
    for name, text in {"study.py": script, **({"plants.csv": plants()} if files is None else files)}.items():
        (project / name).write_text(text)
    (folder := project / f"recording-{len(list(project.glob('recording-*.txt')))}").mkdir()
    prepare(folder, replay and replay.folder)
    entropy = choose_entropy(folder, replay and replay.folder, None)
    server = _server()
    print(json.dumps([str(project), str(folder), startup, entropy]), file=server.stdin, flush=True)
    status, output = server.stdout.readline(), folder.with_suffix(".txt").read_text()
    assert status == "0\n", output
    recorded = Recorded(project, folder, output)
    assert not recorded.trace.problems, recorded.trace.problems
    return recorded


@dataclass
class Recorded:
    project: Path
    folder: Path
    output: str

    @cached_property
    def trace(self):
        return read_trace(self.folder)

    def attempt(self, metrics="accuracy", view="true", true_data=None, **keys):
        experiment = Experiment.model_validate(
            {"command": "python study.py", "record": True, "metrics": metrics} | keys
        )
        locate = (true_data or self.project).joinpath
        dataset = Dataset(experiment.data, experiment.evaluated, locate) if experiment.data else None
        outputs = {path: self.project / path for path in experiment.outputs}
        made = AttemptRecord(outcome=Outcome(0, self.output), view=view, outputs=outputs, recording=self.folder)
        results = resolve(Rows(experiment, made, dataset), {})
        return replace(make_attempt(self.project), experiment=experiment, results=results)

    def results(self, metrics="accuracy", **keys):
        return self.attempt(metrics, **keys).results.entries

    def result(self, metrics="accuracy", **keys):
        (found,) = self.results(metrics, **keys).values()
        return found

    def lineage(self, metrics="accuracy", options=None, **keys):
        return run_check(lineage, self.attempt(metrics, **keys), **options or {})
