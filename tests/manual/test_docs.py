"""What the README and the manual show is what happens."""

import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from lab import ROOT
from model_server import call, submit

from harness.loader import load

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("benchmarks/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.is_file() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        broken += [] if target.exists() and anchor in ["", *anchors] else [f"{path}#{anchor}"]
    assert broken == []


def test_the_examples_match_their_receipts_and_the_readme(empty):
    for name in ("examples", "checks", "receipts"):
        shutil.copytree(ROOT / name, empty / name)
    shutil.copy(ROOT / "experiments.yaml", empty.root)
    done = empty.run("--locked")
    assert [receipt["status"] for receipt in done.json] == ["passed"] * len(load(ROOT).experiments)
    steady = [
        line
        for line in blocks("README.md", "text")[1].splitlines()
        if "stored receipt" not in line and "..." not in line
    ]
    assert steady and all(line in done.stderr for line in steady)


def test_the_readme_quotes_the_finding_that_the_tutorial_shows():
    assert blocks("README.md", "text")[0] in "".join(blocks("docs/tutorial.md", "text"))


def follow(page, lab):
    """Run a guide's commands on its declaration. Returns what they printed."""
    lab.write("experiments.yaml", blocks(page, "yaml")[0])
    done = [lab.harness(*shlex.split(line)[1:]) for line in blocks(page, "sh")[0].splitlines()]
    assert [each.code for each in done] == [0] * len(done), done[0].text
    return "".join(each.text for each in done)


def with_a_scripted_model(lab, model, *turns):
    model.play(*turns)
    lab.env |= {"ANTHROPIC_API_KEY": "dummy-key-for-tests", "ANTHROPIC_BASE_URL": model.url}


def test_the_guide_to_a_published_number(project):
    assert "reproduced" in follow("docs/reproduce.md", project)


def test_the_guide_to_handing_over(project, model):
    with_a_scripted_model(project, model, call("edit_file", path="evaluate.py", old=":.4f", new=":.5f"), submit())
    assert "printed, recomputed, probed" in follow("docs/hand-over.md", project) and ":.5f" in project.read(
        "evaluate.py"
    )


def test_the_guide_to_improving_a_score(project, model):
    project.replace("evaluate.py", "guesses = [min(", "guesses = [max(")
    repair = call("edit_file", path="evaluate.py", old="[max(", new="[min(")
    with_a_scripted_model(project, model, repair, call("trial", command="python evaluate.py"), submit())
    follow("docs/improve.md", project)
    assert project.harness("show", "--json").json["improvement"]["verdict"] == "better"
    assert "[min(" in project.read("evaluate.py")


def test_the_plugin_page_tests_its_own_check(tmp_path):
    names = {"__name__": __name__}
    exec("\n".join(blocks("docs/plugins.md", "python")), names)
    names["test_min_rows"](tmp_path)
    assert names["min_rows"].__doc__


def test_the_ci_recipes_command_passes_and_writes_both_files(project):
    steps = yaml.safe_load(blocks("docs/ci.md", "yaml")[0])["jobs"]["experiments"]["steps"]
    (command,) = [step["run"] for step in steps if step.get("run", "").startswith("harness")]
    project.run()
    assert project.harness(*shlex.split(command.replace("$GITHUB_STEP_SUMMARY", "summary.md"))[1:]).code == 0
    assert ElementTree.parse(project / "harness.xml").getroot().get("failures") == "0"
    assert "0.8500" in project.read("summary.md")
