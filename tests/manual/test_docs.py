"""What the README and the manual show is what happens."""

import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from lab import ROOT

from harness.loader import load

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]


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
    assert {receipt["experiment"]: receipt["status"] for receipt in done.json} == dict.fromkeys(
        load(ROOT).experiments, "passed"
    )
    steady = [
        line
        for line in blocks("README.md", "text")[0].splitlines()
        if "stored receipt" not in line and "..." not in line
    ]
    assert steady and all(line in done.stderr for line in steady)


@pytest.mark.parametrize("page", ["README.md", "docs/declaration.md"])
def test_a_declaration_that_is_shown_runs(project, page):
    project.write("experiments.yaml", blocks(page, "yaml")[0])
    assert project.run("--no-agent").receipt["metrics"]["accuracy"]["evidence"] == ["printed", "recomputed", "probed"]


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
