"""The prompt states the rules of this experiment and no others, and what to do about a flaw that no check names."""

import pytest

from harness.agents import prompt
from harness.declaration.experiment import Experiment
from harness.plugins.registry import Registry

DATA = {"splits": {"train": "train.csv", "test": "test.csv"}, "label": "label"}
SCORED = {"data": DATA, "predictions": "pred.csv"}
IN_CODE = {"data": {"file": "all.csv"}, "predictions": "pred.csv"}


@pytest.fixture
def told(tmp_path):
    def text(**keys):
        experiment = Experiment.model_validate({"task": "Do it.", "command": "make", "metrics": "accuracy"} | keys)
        return f"{prompt.system(experiment)}\n{prompt.briefing(experiment, Registry.load(tmp_path).checks)}"

    return text


def test_a_plain_measurement_hears_nothing_of_data(told):
    text = told(metrics="latency")
    assert not [word for word in ("split", "label", "prediction", "samples", "inned", "output") if word in text]


@pytest.mark.parametrize(
    ("words", "without", "more"),
    [
        ("Do not tune", {}, {"split": "test"}),
        ("every declared output", {}, {"keep": "model.pt"}),
        ("exactly the project's own command", {}, {"checks": {"command": {"fixed": True}}}),
        ("only the files that you may", {"pin": "a.csv"}, {"edit": "a.py"}),
        ("with their labels", {"pin": "a.csv"}, {"data": DATA}),
        ("predictions", {"data": DATA, "checks": {"label-probe": False}}, {"predictions": "pred.csv"}),
        ("samples' scores", SCORED, {"samples": {"file": "marks.csv"}}),
        ("`score`", SCORED, {"metrics": "roc_auc"}),
        ("share a group", IN_CODE, {"data": IN_CODE["data"] | {"group": "patient"}}),
        ("training rows in time", IN_CODE, {"data": IN_CODE["data"] | {"time": "day"}}),
        ("has an n", SCORED | {"data": DATA | {"hide_labels": True}}, SCORED),
    ],
)
def test_a_rule_is_stated_only_where_it_applies(told, words, without, more):
    assert f" {words}" not in told(**without) and f" {words}" in told(**without | more)


def test_a_check_of_the_project_is_told_in_its_own_words(told, tmp_path):
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks/own.py").write_text('from harness import check\n@check\ndef own(attempt):\n    "Use metres."\n')
    assert "- own: Use metres." in told()


def test_a_flaw_that_no_check_names_is_repaired_unless_that_is_ruled_out(told):
    assert "repair it before you submit, even if no check has named it" in told()
    for keys in ({"edit": []}, SCORED | {"improve": {}}):
        assert "do not repair it" in told(**keys) and "repair it before" not in told(**keys)
