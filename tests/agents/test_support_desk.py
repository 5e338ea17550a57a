"""The support-desk example, as the repository declares it."""

import csv
import shutil

import pytest
import yaml
from lab import ROOT
from model_server import call

from harness import ToolError
from harness.plugins.registry import Registry

with open(ROOT / "examples/support/tickets.csv", newline="") as file:
    ANSWERS = {row["id"]: row["answer"] for row in csv.DictReader(file)}


@pytest.fixture
def desk(empty):
    for folder in ("examples", "checks"):
        shutil.copytree(ROOT / folder, empty / folder)
    shutil.copy(ROOT / "experiments.yaml", empty.root)
    return empty


@pytest.fixture(scope="module")
def tools():
    return {name: tool.function for name, tool in Registry.load(ROOT).tools.items()}


def test_the_scripted_agent_recovers_from_misses_and_is_scored_blind(desk):
    done = desk.run("-e", "support")
    accuracy = done.receipt["metrics"]["accuracy"]
    assert (done.code, done.receipt["backend"], accuracy["value"], accuracy["n"]) == (0, "scripted", 7 / 8, 8)
    tickets, *lookups, _, verdict = desk.results(done)
    assert "No customer with phone 555-0142" in "".join(lookups)
    assert all(ANSWERS[ticket] in "".join(lookups) for ticket in ("T1", "T2", "T3", "T7"))
    assert "T8" in tickets and ANSWERS["T1"] not in tickets and "0.875" not in verdict


def test_no_file_of_the_workspace_holds_an_answer(desk):
    calls = [call("bash", command="grep -r '' . .."), call("give_up", reason="Only looking.")]
    script = yaml.safe_dump([{each["name"]: each["input"]} for each in calls])
    desk.write("examples/support/agent.yaml", f"{script}# Like the real script, this holds {ANSWERS['T1']}.")
    everything, _ = desk.results(desk.run("-e", "support"))
    assert "kettle" in everything and "TRK-" not in everything and ANSWERS["T2"] not in everything


@pytest.mark.parametrize(
    "tool, arguments, said",
    [
        ("find_customer", {}, "either"),
        ("find_customer", {"name": "%' OR 1=1 --"}, "surname"),
        ("list_orders", {"customer_id": 10**30}, "find_customer"),
        ("search_knowledge_base", {"query": '"*'}, "Returns, Refunds"),
    ],
)
def test_a_miss_says_what_to_try(tools, tool, arguments, said):
    with pytest.raises(ToolError, match=said):
        tools[tool](**arguments)


def test_the_refund_that_the_script_gets_wrong_can_be_looked_up(tools):
    assert "id: 7" in tools["find_customer"](phone="(555) 0178")
    assert "price: 120.0" in tools["list_orders"](7) and "furniture" in tools["list_orders"](7)
    assert "15.00" in tools["search_knowledge_base"]("refunds for furniture") and ANSWERS["T5"] == "105.00"
