"""The manual's links lead somewhere, its reference is complete, and its short examples work."""

import json
import re
import shutil

import pytest
import yaml
from guides import blocks, first_missing, run
from lab import ROOT
from model_server import call, submit

from harness import Receipt
from harness.loader import load

MANUAL = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *ROOT.glob("examples/**/*.md"), *ROOT.glob("benchmarks/*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.is_file() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        broken += [] if target.exists() and anchor in ["", *anchors] else [f"{path}#{anchor}"]
    assert broken == []


def undocumented(names):
    """Return the names that stand in no piece of code in the manual."""
    code = " ".join(piece for page in MANUAL for piece in re.findall(r"```.*?```|`.*?`", page.read_text(), re.DOTALL))
    return set(names) - set(re.findall(r"[\w-]+", code))


def test_every_command_and_flag_is_documented(empty):
    commands = re.findall(r"^    (\w+)  ", empty.harness("--help").stdout, re.MULTILINE)
    helps = " ".join(empty.harness(command, "--help").stdout for command in commands)
    flags = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", helps))
    assert "run" in commands and "--locked" in flags
    assert undocumented([*commands, *flags - {"--help"}]) == set()


def test_every_key_check_option_and_receipt_field_is_documented(empty):
    models = json.loads(empty.harness("schema").stdout)["$defs"].values()
    keys = [key for model in models for key in model.get("properties", ())]
    checks = [name for check in empty.harness("checks", "--json").json for name in (check["name"], *check["options"])]
    assert "hide_labels" in keys and "label-probe" in checks
    assert undocumented([*keys, *checks, *Receipt.model_fields]) == set()


def test_the_architecture_names_every_package_and_no_file_that_is_gone():
    page = (ROOT / "docs/architecture.md").read_text()
    files = re.findall(r"`([\w/]+\.py)`", page)
    assert (
        files
        and [name for name in files if not (ROOT / name).exists() and not (ROOT / "harness" / name).exists()] == []
    )
    packages = [path.parent.name for path in ROOT.glob("harness/*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in page] == []


def test_the_examples_match_their_receipts_and_the_search_prints_what_its_page_shows(empty):
    for name in ("examples", "checks", "receipts"):
        shutil.copytree(ROOT / name, empty / name)
    shutil.copy(ROOT / "experiments.yaml", empty.root)
    done = run("harness run --locked", empty)
    statuses = [json.loads(path.read_text())["status"] for path in empty.root.glob(".harness/runs/*/receipt.json")]
    assert statuses == ["passed"] * len(load(ROOT).experiments), done.stdout
    ((_, search),) = blocks("docs/improve.md", "console")
    assert first_missing(search.partition("\n")[2], done.stdout) is None


def with_a_scripted_model(lab, model, *turns):
    model.play(*turns)
    lab.env |= {"ANTHROPIC_API_KEY": "dummy-key-for-tests", "ANTHROPIC_BASE_URL": model.url}


def test_a_task_and_a_key_are_enough_to_hand_an_experiment_over(project, model):
    with_a_scripted_model(project, model, call("edit_file", path="evaluate.py", old=":.4f", new=":.5f"), submit())
    project.declare(task="Report the classifier on the test split.")
    assert project.run().receipt["metrics"]["accuracy"]["evidence"] == ["printed", "recomputed", "probed"]
    assert project.harness("apply").code == 0 and ":.5f" in project.read("evaluate.py")


def test_the_line_for_a_search_is_enough_to_improve_a_score(project, model):
    project.replace("evaluate.py", "guesses = [min(", "guesses = [max(")
    repair = call("edit_file", path="evaluate.py", old="[max(", new="[min(")
    with_a_scripted_model(project, model, repair, call("trial", command="python evaluate.py"), submit())
    ((_, line),) = blocks("docs/improve.md", "yaml")
    project.declare(task="Make the classifier better.", **yaml.safe_load(line))
    assert project.run().receipt["improvement"]["verdict"] == "better"
    assert project.harness("apply").code == 0 and "[min(" in project.read("evaluate.py")


def test_each_way_to_print_a_metric_is_read(empty):
    ((_, lines),) = blocks("docs/metrics.md", "text")
    for number, line in enumerate(lines.splitlines()):
        empty.write(f"{number}.txt", line)
    empty.declare(command="cat {line}.txt", matrix={"line": list(range(number + 1))}, metrics=["accuracy"])
    found = [receipt["metrics"]["accuracy"] for receipt in empty.run().receipts]
    assert [(each["value"], each["n"]) for each in found] == [(0.75, 120)] * len(lines.splitlines())


def test_the_plugin_page_tests_its_own_check(tmp_path):
    names = {"__name__": __name__}
    exec("\n".join(block for _, block in blocks("docs/plugins.md", "python")), names)
    names["test_min_rows"](tmp_path)
    assert names["min_rows"].__doc__
