"""Results files are read in the forms that their tools write."""

import json
import os
import re
import subprocess
import sys

import pytest
from claims.reading import is_result, read_results

from harness.claims import Unread
from harness.claims.files import LIMIT
from harness.declaration.metric import MetricOptions


@pytest.fixture
def read(tmp_path):
    def read(files, name="accuracy", split=None, **options):
        for file, content in files.items():
            (tmp_path / file).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_results({file: tmp_path / file for file in files}, name, MetricOptions(**options), split)

    return read


def pair(claim):
    assert is_result(claim), claim
    return claim.value, claim.n


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("m.json", '\ufeff{\r\n "Accuracy": 0.75,\r\n "n": 120\r\n}\r\n'),
        ("m.json", {"config": {"n": 5, "batch_size": 32}, "test": {"acc": 0.75, "num_examples": 120}}),
        ("m.json", {"exact": 1, "accuracy": "75%", "n": 120, "samples": [{"accuracy": 1}, {"accuracy": 0}]}),
        ("m.json", {"accuracy": 0.75, "accuracy_n": 120, "f1": 0.7, "f1_n": 80}),
        ("m.jsonl", '{"split": "val", "accuracy": 0.8, "n": 80}\n\n{"split": "test", "accuracy": 0.75, "n": 120}\n'),
        ("m.csv", "accuracy,f1,n\n0.75,0.7,120\n"),
        ("m.csv", "split;Accuracy;N\r\nval;0.8;80\r\ntest;0.75;120\r\n\r\n"),
        ("m.csv", "metric,value,n\nf1,0.7,80\naccuracy,0.75,120\n"),
        ("m.csv", "metric,value\naccuracy,0.75\nn,120\n"),
        ("m.csv", ",0\naccuracy,0.75\nn,120.0\n"),
        ("m.csv", "accuracy,0.75\nn,120\n"),
        ("m.csv", "accuracy;n\n0,75;120\n"),
        ("m.csv", "Results of 1 March\n\naccuracy,n\n0.75,120\n"),
        ("m.tsv", "metric\ttrain\ttest\naccuracy\t0.99\t0.75\nn\t400\t120\n"),
        ("m.txt", "Accuracy: 0.75 (n = 120)\n"),
    ],
)
def test_a_results_file_is_read(read, file, content):
    assert pair(read({file: content}, split="test")) == (0.75, 120)


def test_digits_are_those_in_the_file(read):
    assert read({"m.json": '{"accuracy": 0.750, "n": 120}'}).digits == 3


def test_an_n_above_several_splits_belongs_to_none_of_them(read):
    content = {"n": 500, "train": {"accuracy": 0.9}, "test": {"accuracy": 0.8}}
    assert pair(read({"results.json": content}, split="test")) == (0.8, None)


def test_a_files_name_may_say_its_split(read):
    files = {"val.json": {"accuracy": 0.8, "n": 80}, "test.json": {"accuracy": 0.75, "n": 120}}
    assert pair(read(files, split="test")) == (0.75, 120)


def test_the_key_that_a_refusal_offers_settles_it(read):
    files = {"m.json": {"knn": {"accuracy": 0.7, "n": 120}, "svm v1.2": {"accuracy": 0.75, "n": 120}}}
    refusal = read(files)
    assert refusal.notes == ["m.json: knn.accuracy = 0.7", "m.json: svm v1.2.accuracy = 0.75"]
    assert pair(read(files, key=re.search(r'`key: "(.*)"`', refusal.declare)[1])) == (0.75, 120)


def test_keys_lead_anywhere(read):
    files = {"m.json": {"runs": [{"hit": 0.5}, {"hit": 0.75}], "data": {"kept": 120}}}
    assert pair(read(files, key="runs.-1.hit", n_key="data.kept")) == (0.75, 120)
    assert "data.kept" in read(files, key="runs.1.hit", n_key="data.kep").help
    assert "runs.2.hit" in read(files, key="runs.2.hit").message


def test_a_log_without_the_metric_says_which_it_has(read):
    assert list(read({"job.log": "job 42\nRMSE: 19.2  MAE: 14.9 (n=100)\n"}).notes) == ["it has: rmse, mae"]


def test_in_a_file_of_rows_keys_name_columns(read):
    files = {"m.csv": "hit,kept\n0.5,60\n0.75,120\n"}
    assert pair(read(files, key="hit", n_key="kept", take="last")) == (0.75, 120)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("m.json", "", "is empty"),
        ("m.json", '{"accuracy": 0.75,\n"n": ', "line 2"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", '{"accuracy": NaN, "n": 120}', "not a finite number"),
        ("m.json", '{"accuracy": true, "n": 120}', "no value for accuracy"),
        ("m.csv", "accuracy;n\n1,234;120\n", "decimals or thousands"),
        ("m.csv", "accuracy;n\n0,75;1.000\n", "decimals or thousands"),
        ("m.json", " " * (LIMIT + 1), "limit of 32 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(read, file, content, cause):
    assert cause in read({file: content}).message


def test_a_trainer_keeps_its_splits_apart(read):
    saved = {"epoch": 3.0, "eval_accuracy": 0.8, "eval_samples": 80, "eval_samples_per_second": 55, "train_samples": 9}
    both = {"all_results.json": {**saved, "predict_accuracy": 0.75, "predict_samples": 120}}
    assert pair(read({"eval_results.json": saved}, split="test")) == (0.8, 80)
    assert pair(read(both, split="test")) == (0.75, 120)
    assert pair(read(both, split="validation")) == pair(read(both, "eval_accuracy")) == (0.8, 80)
    assert pair(read({"r.json": {"eval_accuracy": 0.8, "predict_samples": 120}})) == (0.8, None)


def test_a_trainers_state_has_a_value_for_each_evaluation(read):
    state = {"best_metric": 0.8, "log_history": [{"eval_accuracy": 0.8, "step": 5}, {"eval_accuracy": 0.7, "step": 10}]}
    assert isinstance(read({"trainer_state.json": state}), Unread)
    assert pair(read({"trainer_state.json": state}, take="last")) == (0.7, None)


def lm_eval(effective):
    scores = {"acc,none": 0.5, "acc_stderr,none": "N/A", "acc_norm,none": 0.625}
    results = {"exams": scores, "law": {**scores, "acc,none": 0.25}, "art": {**scores, "acc,none": 0.75}}
    sizes = {task: {"original": 40, "effective": effective} for task in ("law", "art")}
    groups = {"exams": ["law", "art"], "law": []}
    config = {"limit": None if effective == 40 else effective, "batch_size": 8}
    return {"results_1.json": {"results": results, "group_subtasks": groups, "n-samples": sizes, "config": config}}


def test_an_lm_eval_group_counts_the_rows_of_its_tasks(read):
    whole = read(lm_eval(40))
    assert (whole.value, whole.n, whole.total) == (0.5, 80, None)
    assert pair(read(lm_eval(40), "acc_norm")) == (0.625, 80)
    assert pair(read(lm_eval(40), "law_acc")) == (0.25, 40)


def test_an_lm_eval_limit_is_reported_whatever_the_key(read):
    for options, sizes in [({}, (16, 80)), ({"key": "results.art.acc,none"}, (8, 40))]:
        part = read(lm_eval(8), **options)
        assert (part.n, part.total, part.partial) == (*sizes, "the run had a limit of 8")


INSPECT = """\
import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

@solver
def answer(breaks):
    async def solve(state, generate):
        if (state.sample_id, state.epoch) == breaks:
            raise RuntimeError("no answer")
        state.output = ModelOutput.from_content("none", "no" if state.sample_id == 1 else "yes")
        return state
    return solve

def run(folder, breaks=None, **options):
    samples = [Sample("?", target="yes") for _ in range(5)]
    task = inspect_ai.Task(samples, solver=answer(breaks), scorer=match(), name="quiz")
    inspect_ai.eval(task, model="mockllm/model", log_dir=folder, display="none", **options)

run("whole")
run("json", log_format="json")
run("limit", limit=2)
run("errors", (5, 1), fail_on_error=False)
run("epochs", (5, 1), fail_on_error=False, epochs=2)
run("stopped", (5, 1))
"""


def test_inspect_logs_account_for_every_sample(tmp_path):
    pytest.importorskip("inspect_ai")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", INSPECT], cwd=tmp_path, env=env, check=True, capture_output=True)

    def logged(folder, **options):
        files = {path.name: path for path in (tmp_path / folder).iterdir() if path.name != "logs.json"}
        return read_results(files, "accuracy", MetricOptions(**options), None)

    for claim in logged("whole"), logged("json"), logged("whole", key="match.accuracy"):
        assert (claim.value, claim.n, claim.total) == (0.8, 5, None)
    limit, errors, epochs = logged("limit"), logged("errors"), logged("epochs")
    assert (limit.n, limit.total) == (2, 5) and "limit" in limit.partial
    assert (errors.value, errors.n, errors.total) == (0.75, 4, 5) and "1 sample raised an error" in errors.partial
    assert (epochs.n, epochs.total) == (9, 10)
    assert "no answer" in logged("stopped").message


def test_a_damaged_inspect_log_is_named(read):
    pytest.importorskip("inspect_ai")
    assert "run.eval is not a readable Inspect log" in read({"run.eval": "not a zip"}).message
