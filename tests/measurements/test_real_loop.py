"""The benchmark's simulated agent, on the real tools and checks."""

import pytest

from benchmarks.real_loop import MISTAKES, RIGHT, make_project, play, trial


@pytest.fixture
def folder(tmp_path):
    make_project(tmp_path, retries=1)
    return tmp_path


def draft(*names):
    return dict.fromkeys(RIGHT) | {mistake.part: mistake for mistake in MISTAKES if mistake.name in names}


def test_the_agent_repairs_what_a_finding_tells_it_of_and_nothing_else(folder):
    written = draft("last partial batch dropped", "an early checkpoint")
    receipt = play(folder, "on", written, lambda part: None)
    assert (receipt.status, receipt.attempts, written) == ("passed", 2, draft("an early checkpoint"))


def test_an_agent_that_repeats_its_mistake_ends_loudly(folder):
    written = draft("mean of batch means")
    assert play(folder, "on", written, written.get).status == "limit"


def test_with_checks_off_every_mistake_passes_in_silence(folder):
    ending, left = trial(folder, "off", rate=1, seed="1")
    assert (ending, len(left)) == ("silent", len(RIGHT))
    assert trial(folder, "off", rate=0, seed="1") == ("right", [])
