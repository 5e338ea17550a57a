"""The arithmetic of steps and retries, and the command that shows it."""

import argparse
import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lab import ROOT

from harness.cli import simulate
from harness.errors import HarnessError
from harness.stats.reliability import Chain

chances = st.sampled_from([0, 0.1, 0.5, 0.9, 0.97, 1])
chains = st.builds(Chain, chances, st.integers(1, 12), chances, st.integers(0, 4), chances)


@pytest.fixture
def printed(capsys):
    def run(line):
        parser = argparse.ArgumentParser()
        simulate.arguments(parser)
        assert simulate.main(parser.parse_args(line.split())) == 0
        return capsys.readouterr().out

    return run


def test_one_step_with_one_retry_ends_as_worked_out_on_paper():
    # Half succeed at once. Of the rest, half go unnoticed and half get a second try, which splits the same way.
    assert Chain(p=0.5, steps=1, catch=0.5, retries=1).predict() == pytest.approx((0.625, 0.0625, 0.3125))


def test_without_checks_every_failure_is_silent():
    assert Chain(p=0.9, steps=7, retries=5).predict() == pytest.approx((0.9**7, 0, 1 - 0.9**7))


def test_checks_without_retries_make_failures_loud_and_no_rarer():
    assert Chain(p=0.9, steps=7, catch=1).predict() == pytest.approx((0.9**7, 1 - 0.9**7, 0))


def test_retries_cannot_mend_a_wrong_assumption():
    assert Chain(p=0.9, steps=7, catch=0.8, retries=5, dependence=1).predict().right == pytest.approx(0.9**7)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(chains)
def test_the_simulation_agrees_with_the_closed_form_on_every_ending(chain):
    trials = 10_000
    counts = chain.simulate(trials, seed=0)
    assert sum(counts) == trials
    for share, runs in zip(chain.predict(), counts, strict=True):
        assert abs(runs - share * trials) <= 5 * math.sqrt(trials * share * (1 - share)) + 3


def test_json_has_the_three_figures_and_an_interval(printed):
    result = json.loads(printed("--p 0.9 --steps 10 --catch 1 --retries 2 --json"))
    assert result["independent"] == pytest.approx(0.9**10)
    assert result["predicted"] == pytest.approx(0.999**10)
    assert result["interval"][0] < result["predicted"] < result["interval"][1]
    assert result["simulated"] == result["simulated_endings"]["right"]


def test_the_seed_alone_decides_the_simulation(printed):
    first, again, other = (json.loads(printed(f"--seed {seed} --json"))["simulated"] for seed in (1, 1, 2))
    assert first == again != other


def test_the_manuals_example_is_what_it_prints(printed):
    manual = (ROOT / "docs" / "reliability.md").read_text(encoding="utf-8")
    result = json.loads(printed(re.search(r"(?m)^harness simulate (.*)", manual)[1] + " --json"))
    assert f"or {result['predicted']:.0%} if checks" in manual


def test_without_arguments_it_prints_the_table(printed):
    (row,) = [line for line in printed("").splitlines() if line.split()[:1] == ["0.95"]]
    assert row.split()[1:] == ["0.950", "0.774", "0.599", "0.358", "0.077", "0.006"]


@pytest.mark.parametrize("name, start", [("curves.png", b"\x89PNG"), ("curves.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_it_draws_the_curves(printed, tmp_path, monkeypatch, name, start):
    monkeypatch.chdir(tmp_path)
    printed(f"--catch 0.6 --plot {name}")
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("line", ["--p 95", "--p nan", "--steps 0", "--retries -1", "--trials 1.5", "--catch most"])
def test_a_bad_number_is_refused_with_its_range(printed, capsys, line):
    with pytest.raises(SystemExit):
        printed(line)
    assert f"{line.split()[1]!r} is not a" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line, cause",
    [("--trials 100000000", "limit"), ("--plot curves.doc", r"\.png"), ("--plot /dev/null/a.png", "cannot write")],
)
def test_what_cannot_be_done_is_refused_with_its_cause(printed, line, cause):
    with pytest.raises(HarnessError, match=cause):
        printed(line)
