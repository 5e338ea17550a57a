"""`recompute` holds a result to the scores of its samples: a declared table's, or a suite's."""

import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from harness.checks.printed_n import printed_n
from harness.checks.recompute import recompute
from harness.checks.split import split
from harness.claims.suites import pass_at_k
from harness.declaration.experiment import Experiment
from harness.results.resolve import resolve
from harness.testing import make_attempt, run_check

PASSES = {"t0": 0, "t1": 1, "t2": 2, "t3": 5}
TRIES = [{"task": task, "passed": number < right} for task, right in PASSES.items() for number in range(5)]
SAMPLES = {"file": "out/marks_*.jsonl", "id": "task", "score": "passed", "per_id": 5}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def attempt_with(folder, files, output="", beside=None, splits=None, **declare):
    """An attempt whose command wrote these files."""
    attempt = make_attempt(folder, output=output or "\n", splits=splits, declare={"metrics": declare["metrics"]})
    for name, text in (files | (beside or {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        if text is not None:
            (folder / name).write_text(text)
    experiment = Experiment.model_validate(attempt.experiment.model_dump(exclude_unset=True) | declare)
    record = replace(attempt.record, outputs={name: folder / name for name in files})
    source = replace(attempt.results.source, experiment=experiment, record=record)
    return replace(attempt, experiment=experiment, results=resolve(source, {}))


@pytest.fixture
def marked(tmp_path):
    def attempt(output="pass@3=0.625 n=4", rows=TRIES, metrics=("pass@3",), splits=None, **samples):
        files = rows if isinstance(rows, dict) else {"out/marks_1.jsonl": rows[:7], "out/marks_2.jsonl": rows[7:]}
        files = {name: lines(part) for name, part in files.items()}
        declared = metrics if isinstance(metrics, dict) else list(metrics)
        return attempt_with(tmp_path, files, output, splits=splits, metrics=declared, samples=SAMPLES | samples)

    return attempt


def aggregated(attempt):
    result = run_check(recompute, attempt)
    assert not result.findings, result.text
    assert {each.word for each in result.evidence} <= {"aggregated"}
    return {each.key: pytest.approx(each.exact) for each in result.evidence}


def refusal(attempt):
    result = run_check(recompute, attempt)
    assert result.state == "failed"
    return result.text


@pytest.mark.parametrize(("passed", "k"), [(0, 1), (1, 3), (2, 2), (4, 3), (6, 6)])
def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_pass(passed, k):
    draws = list(itertools.combinations([at < passed for at in range(6)], k))
    assert pass_at_k(6, passed, k) == pytest.approx(sum(map(any, draws)) / len(draws))


def test_a_value_that_the_samples_give_is_aggregated(marked):
    attempt = marked("pass@1=40.0 n=4\npass@3=0.625 n=4", metrics=["pass@1", "pass@3"])
    assert aggregated(attempt) == {"pass@1": 40, "pass@3": 0.625}
    by_id = attempt.results.samples.by_id(attempt.results["pass@3"])
    assert by_id.to_dict() == pytest.approx({"t0": 0, "t1": 0.6, "t2": 0.9, "t3": 1})


def test_a_biased_pass_at_k_fails(marked):
    attempt = marked("pass@3=0.750 n=4")
    assert "unbiased" in refusal(attempt) and attempt.results.samples.by_id(attempt.results["pass@3"]) is None


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (TRIES[1:], "t0 has 4"),
        ([*TRIES, TRIES[-1]], "t3 has 6"),
        ([TRIES[0] | {"passed": None}, *TRIES[1:]], "is missing (1): t0"),
        ([TRIES[0] | {"passed": float("nan")}, *TRIES[1:]], "is missing (1): t0"),
        ([{"task": "t0"}, *TRIES[1:]], "is missing (1): t0"),
        ([TRIES[0] | {"passed": "timed out"}, *TRIES[1:]], "`timed out`, which is no score"),
        ([TRIES[0] | {"passed": 0.5}, *TRIES[1:]], "passes and failures"),
        ([{"name": "t0", "passed": 1}], "no column `task`"),
        ([{"task": "t0", "pased": 1}], "did you mean `pased`"),
        ([], "has no samples"),
    ],
)
def test_a_sample_that_is_lost_or_unscored_fails(marked, rows, expected):
    assert expected in refusal(marked(rows=rows))


def test_k_cannot_exceed_the_samples_of_an_id(marked):
    assert "takes 10 samples" in refusal(marked("pass@10=0.75 n=4", metrics=["pass@10"]))


def test_the_ids_must_cover_the_split(marked):
    assert aggregated(marked(splits={"test": {"id": list(PASSES)}}))
    text = refusal(marked(splits={"test": {"id": ["t0", "t1", "t2", "t9"]}}))
    assert "have no score (1): t9" in text and "not in the test split (1): t3" in text


def test_a_metric_is_the_mean_of_the_column_that_has_its_name(marked):
    rows = [row | {"Rating": 1 + at % 4} for at, row in enumerate(TRIES)]
    assert aggregated(marked("rating=2.50 n=4\naccuracy=0.4 n=4", rows, ["rating", "accuracy"])) == {
        "rating": 2.5,
        "accuracy": 0.4,
    }
    assert "give 2.5000" in refusal(marked("rating=3.50 n=4\naccuracy=0.4 n=4", rows, ["rating", "accuracy"]))


def test_a_metric_that_need_not_be_about_the_samples_is_left_unconfirmed(marked):
    result = run_check(recompute, marked("pass@3=0.625 n=4\nlatency=12.5 n=4", metrics=["pass@3", "latency"]))
    assert result.state == "inconclusive" and [each.key for each in result.evidence] == ["pass@3"]
    assert "give 0.4000" in refusal(marked("quality=0.67 n=4", metrics=["quality"]))


@pytest.mark.parametrize("in_names", [False, True], ids=["a column", "the files' names"])
def test_each_model_has_its_own_samples(marked, in_names):
    tables = {"svm": TRIES, "linear_svm": [row | {"passed": True} for row in TRIES]}
    files = {
        f"out/marks_{m}.jsonl": [row if in_names else row | {"model": m} for row in rows] for m, rows in tables.items()
    }
    output = "model=svm pass@1=0.4 n=4\nmodel=linear_svm pass@1=1.0 n=4"
    assert list(aggregated(marked(output, files, {"pass@1": {"by": "model"}})).values()) == [0.4, 1]


def test_each_subgroup_of_the_data_has_its_own_samples(marked):
    splits = {"test": pd.DataFrame({"id": list(PASSES), "level": ["hard", "hard", "hard", "easy"]})}
    output, metrics = "level=hard pass@1=0.2 n=3\nlevel=easy pass@1=1.0 n=1", {"pass@1": {"by": "level"}}
    assert list(aggregated(marked(output, TRIES, metrics, splits)).values()) == [0.2, 1]


@pytest.fixture
def suite(tmp_path):
    """Files in the shape that lm-evaluation-harness writes with --log_samples."""

    def attempt(claimed, metric="acc", aggregation=None, spoil=lambda rows: rows, listed=None):
        sizes, stamp = {"sums": 8, "long_sums": 4}, "2026-01-02T03-04-05.678901"
        listed = [listed or {"metric": metric, **({"aggregation": aggregation} if aggregation else {})}]
        results = {
            "results": {task: {"alias": task, f"{metric},none": value} for task, value in claimed.items()},
            "group_subtasks": {"both": list(sizes)} if "both" in claimed else {},
            "configs": {task: {"metric_list": listed} for task in sizes},
            "n-samples": {task: {"original": n, "effective": n} for task, n in sizes.items()},
        }
        beside = {
            f"out/samples_{task}_{stamp}.jsonl": lines(
                spoil([{"doc_id": at, "filter": kept, metric: at < 2} for kept in ("none", "other") for at in range(n)])
            )
            for task, n in sizes.items()
        }
        files, metrics = {f"out/results_{stamp}.json": json.dumps(results)}, {metric: {"by": "task"}}
        return attempt_with(tmp_path, files, beside=beside, results="out/results_*.json", metrics=metrics)

    return attempt


def test_each_task_and_group_of_lm_eval_is_held_to_its_samples(suite):
    claimed = {"sums": 0.25, "long_sums": 0.5, "both": 1 / 3}
    assert aggregated(suite(claimed)) == {f"acc[task={task}]": value for task, value in claimed.items()}
    assert "acc[task=long_sums]" in refusal(suite(claimed | {"long_sums": 0.75}))
    assert aggregated(suite(claimed | {"both": 0.375}))["acc[task=both]"] == 0.375
    assert "has 7 ids" in refusal(suite({"sums": 1 / 7}, spoil=lambda rows: rows[1:]))


def test_what_a_suite_does_not_compute_as_a_mean_is_not_held_to_one(suite):
    assert "acc[task=both]" not in aggregated(suite({"sums": 0.25, "long_sums": 0.5, "both": 0.5}))
    assert not aggregated(suite({"sums": 7.5}, "perplexity"))
    assert not aggregated(suite({"sums": 0.0}, aggregation="median"))


def test_humanevals_pass_at_1_is_a_mean_although_it_is_listed_as_a_function(suite):
    listed = {"metric": "def pass_at_k(references, predictions, k): ...", "aggregation": "mean"}
    assert aggregated(suite({"sums": 0.25}, "pass@1", listed=listed)) == {"pass@1[task=sums]": 0.25}
    assert "give 0.25" in refusal(suite({"sums": 0.75}, "pass@1", listed=listed))


def quiz(folder, metric, logged, config=None, **options):
    """A task of 12 documents, of which 4 have the metric `hard`."""
    rows = [{"doc_id": at, "filter": "none", "metrics": ["acc"], "acc": at % 2} for at in range(12)]
    rows[:4] = [row | {"metrics": ["acc", "hard"], "hard": row["doc_id"] == 0} for row in rows[:4]]
    results = {
        "results": {"quiz": {"acc,none": 0.5, "acc_stderr,none": 0.1, "hard,none": 0.25}},
        "configs": {"quiz": {"metric_list": [{"metric": "hard", "aggregation": "mean"}], **(config or {})}},
        "n-samples": {"quiz": {"original": 12, "effective": 12}},
    }
    beside = {"samples_quiz_1.jsonl": lines(rows)} if logged else {}
    files = {"results_1.json": json.dumps(results)}
    return attempt_with(folder, files, beside=beside, results="results_1.json", metrics={metric: options})


@pytest.mark.parametrize(("metric", "value", "n"), [("hard", 0.25, 4), ("acc", 0.5, 12)])
def test_an_lm_eval_metric_counts_the_documents_that_have_it(tmp_path, metric, value, n):
    attempt = quiz(tmp_path, metric, logged=True)
    assert attempt.metrics[metric].n == n and aggregated(attempt) == {metric: value}


def test_without_sample_files_only_lm_evals_own_metrics_take_the_tasks_n(tmp_path):
    assert quiz(tmp_path, "acc", logged=False).metrics["acc"].n == 12
    for attempt in quiz(tmp_path, "hard", False), quiz(tmp_path, "acc", False, {"process_results": "def marks(): ..."}):
        assert "--log_samples" in run_check(printed_n, attempt).text
    assert quiz(tmp_path, "hard", False, n_key="n-samples.quiz.effective").metrics["hard"].n == 12


INSPECT = """\
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, grouped, pass_at, scorer
from inspect_ai.solver import solver

@solver
def answer(breaks):
    async def solve(state, generate):
        if (state.sample_id, state.epoch) == breaks:
            raise RuntimeError("no answer")
        return state
    return solve

def run(name, epochs=1, right=1, metric=None, breaks=None, **options):
    @scorer(metrics=[metric or accuracy()])
    def marks():
        async def score(state, target):
            return Score(value=right if state.sample_id > state.epoch else 0)
        return score

    samples = [Sample("?", metadata={"topic": "rare" if at < 2 else "usual"}) for at in range(5)]
    task = Task(samples, solver=answer(breaks), scorer=marks(), epochs=epochs)
    eval(task, model="none", log_dir=name, log_format="json", display="none", **options)

run("reduced", Epochs(2, ["mean", "max", "pass_at_2"]))
run("threshold", Epochs(2, pass_at(2, value=0.5)), right=0.5)
run("unreduced", Epochs(2, []))
run("unreduced_limit", Epochs(3, []), limit=2)
run("grouped", metric=grouped(accuracy(), "topic"))
run("scored_errors", 2, breaks=(5, 1), fail_on_error=False, score_on_error=True)
"""


@pytest.fixture(scope="module")
def inspect_logs(tmp_path_factory):
    pytest.importorskip("inspect_ai")
    folder = tmp_path_factory.mktemp("inspect")
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    subprocess.run([sys.executable, "-c", INSPECT], cwd=folder, env=env, check=True, capture_output=True)
    return {path.parent.name: path.read_text() for path in folder.glob("*/2*.json")}


@pytest.fixture
def logged(inspect_logs, tmp_path):
    def attempt(name, metrics=("accuracy",), forged=None):
        log = json.loads(inspect_logs[name])
        if forged is not None:
            log["results"]["scores"][forged]["metrics"]["accuracy"]["value"] = 0.9
        declared = metrics if isinstance(metrics, dict) else list(metrics)
        return attempt_with(tmp_path, {"log.json": json.dumps(log)}, results="log.json", metrics=declared)

    return attempt


def test_an_inspect_log_is_held_to_its_samples(logged):
    by_scorer = {"accuracy": {"by": "scorer"}}
    assert list(aggregated(logged("reduced", by_scorer)).values()) == [0.7, 0.8, 0.8]
    assert "give 0.7" in refusal(logged("reduced", by_scorer, forged=0))
    assert "give 0.8" in refusal(logged("reduced", by_scorer, forged=2))


def test_a_threshold_that_the_log_lacks_leaves_the_value_undecided(logged):
    result = run_check(recompute, logged("threshold"))
    assert result.state == "inconclusive" and "pass_at_2" in result.reason and not result.findings


@pytest.mark.parametrize("name", ["unreduced", "scored_errors"])
def test_a_log_that_scores_every_epoch_has_the_tasks_n(logged, name):
    attempt = logged(name)
    assert attempt.metrics["accuracy"].n == 5 and aggregated(attempt) == {"accuracy": 0.7}
    assert not run_check(split, attempt).findings


def test_unreduced_epochs_do_not_hide_a_limit(logged):
    assert "2 of the task's 5" in run_check(split, logged("unreduced_limit")).text


def test_each_group_of_an_inspect_metric_has_its_own_n(logged):
    metrics = logged("grouped", ["rare", "usual", "all"]).metrics
    assert [(metric.value, metric.n) for metric in metrics.values()] == [(0.5, 2), (1, 3), (0.8, 5)]
