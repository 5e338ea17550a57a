"""Each task page is followed from its first command to its last, and prints what it quotes."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from guides import blocks, first_missing, follow, run
from lab import ROOT, Lab
from model_service import LANDS, atlas_quiz
from trained import needs_torch


def stored_metrics(lab):
    (receipt,) = (lab / "receipts").glob("*.json")
    return json.loads(receipt.read_text())["metrics"]


def test_a_quotation_must_be_printed_and_in_its_order():
    printed = "trial: passed\n  accuracy   0.9000  n=100\n"
    assert first_missing("trial: passed\naccuracy ... n=100\n", printed) is None
    assert first_missing("accuracy 0.9100\n", printed) == "accuracy 0.9100"
    assert first_missing("n=100\ntrial: passed\n", printed) == "trial: passed"


def test_the_tutorial_ends_with_a_probed_receipt_and_a_paper_is_checked_against_that(empty):
    assert follow("docs/tutorial.md", empty) == [0, 0, 1, 0, 0]
    metric = stored_metrics(empty)["accuracy"]
    assert (metric["n"], metric["evidence"]) == (143, ["printed", "recorded", "recomputed", "probed"])
    assert follow("docs/paper.md", empty) == [0, 0, 0, 3, 0]
    assert "93.7%" not in empty.read("paper.md") and "0.887" in empty.read("paper.md")


def test_the_readme_quotes_the_finding_of_the_tutorial():
    ((_, finding),) = blocks("README.md", "text")
    assert first_missing(finding, (ROOT / "docs/tutorial.md").read_text()) is None


@needs_torch
def test_a_network_is_drafted_and_fails_without_eval(empty):
    shutil.copytree(ROOT / "examples/tumour/data", empty.root.parent / "tumour/data")
    shutil.copy(ROOT / "examples/network/train.py", empty.root)
    assert follow("docs/networks.md", empty) == [0, 0, 0, 1]
    found = {name: (each["n"], each["n_counts"], each["evidence"][1:]) for name, each in stored_metrics(empty).items()}
    assert found == dict.fromkeys(("loss", "accuracy"), (114, "rows", ["recorded", "recomputed", "probed"]))


def test_an_api_evaluation_is_recorded_and_replayed_without_its_key(tmp_path, service):
    quiz = atlas_quiz(Lab(tmp_path / "quiz"), service)
    (quiz / "experiments.yaml").unlink()
    quiz.write("questions.csv", quiz.read("lands.csv").replace("id,question,capital", "code,question,answer"))
    quiz.replace("evaluate.py", '"lands.csv"', '"questions.csv"')
    quiz.replace("evaluate.py", 'row["capital"]', 'row["answer"]')
    quiz.replace("evaluate.py", " n={len(marks)}", "")
    quiz.replace("evaluate.py", "ATLAS_API_KEY", "OPENAI_API_KEY")
    quiz.env["OPENAI_API_KEY"] = quiz.env.pop("ATLAS_API_KEY")
    assert follow("docs/model-api.md", quiz) == [0, 0, 0, 0]
    assert len(service.requests) == 2 * LANDS  # for `init` and the first run


def test_an_agent_repairs_the_script_and_its_patch_is_applied(empty):
    shutil.copytree(ROOT / "examples/tumour", empty.root, dirs_exist_ok=True)
    assert follow("docs/hand-over.md", empty) == [0, 0]
    assert empty.read("evaluate.py") != (ROOT / "examples/tumour/evaluate.py").read_text()
    assert empty.harness("verify", "--rerun").code == 0


def test_each_statistic_gets_the_n_of_its_own_model(empty):
    pytest.importorskip("statsmodels")
    assert follow("docs/statistics.md", empty) == [0, 0, 0]
    assert sorted(metric["n"] for metric in stored_metrics(empty).values()) == [130, 178, 178]


def test_a_finished_job_is_judged_from_its_files(project):
    assert run("python evaluate.py > job.log && rm evaluate.py", project).returncode == 0
    assert f"`{project.read('job.log').strip()}`" in (ROOT / "docs/finished-job.md").read_text()
    assert follow("docs/finished-job.md", project) == [0]


def test_a_published_number_is_reproduced(project):
    assert follow("docs/reproduce.md", project) == [0]


TRAIN = """\
import random, sys
decay, seed = float(sys.argv[2]), int(sys.argv[4])
print(f"loss={0.5 - decay + random.Random(seed).random() / 20:.4f} n=500")
"""


def test_the_table_is_written_and_checked(empty):
    empty.write("train.py", TRAIN)
    assert follow("docs/tables.md", empty) == [0, 0, 0, 0]


def harness_commands(entries, key):
    return [entry[key] for entry in entries if entry.get(key, "").startswith("harness")]


def test_the_commands_for_ci_and_pre_commit_pass_until_the_paper_is_stale(project):
    workflow, hooks = (yaml.safe_load(block) for _, block in blocks("docs/ci.md"))
    rerun, paper = harness_commands(workflow["jobs"]["experiments"]["steps"], "run")
    paper_hook, verify_hook = harness_commands(hooks["repos"][0]["hooks"], "entry")
    project.write("paper.md", "The accuracy was 85.0%.\n")
    project.write("experiments.yaml", project.read("experiments.yaml") + "papers: [paper.md]\n")
    project.env["GITHUB_STEP_SUMMARY"] = "summary.md"
    project.run()
    assert [run(command, project).returncode for command in (rerun, paper, paper_hook, verify_hook)] == [0, 0, 0, 0]
    assert ElementTree.parse(project / "harness.xml").getroot().get("failures") == "0"
    assert "0.8500" in project.read("summary.md")
    project.replace("evaluate.py", 'load("train")', 'load("train")[:10]')
    project.run("--accept")
    assert [run(command, project).returncode for command in (paper, paper_hook)] == [3, 3]
