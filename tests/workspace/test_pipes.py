"""A program that fails before a pipe fails the command, and one whose reader has left does not."""

import subprocess

import pytest

CHATTY = "python -c 'while True: print(1)'"


@pytest.mark.parametrize(
    "command, code",
    [
        ("(exit 3) | tee log", 3),
        ("false | yes | head -1", 1),
        ("false | cat; echo an old score", 1),
        ("(cd . && false | cat)", 1),
        ("f() { false | cat; }; f", 1),
        ("bash run.sh", 4),
        ("sh run.sh", 4),
        ("./posix.sh", 4),
        ("make crash", 2),
        ("grep a missing | cat", 2),
        ("echo a | grep b", 1),
        ("python -c 'raise BrokenPipeError' | cat", 1),
    ],
)
def test_a_failure_before_a_pipe_is_the_commands(shell, empty, command, code):
    empty.write("run.sh", "sh -c 'exit 4' | tee log\necho done\n")
    empty.write("posix.sh", "#!/bin/sh -u\n" + empty.read("run.sh"))
    (empty / "posix.sh").chmod(0o755)
    empty.write("Makefile", "crash:\n\tfalse | tee log")
    assert shell(command).code == code


@pytest.mark.parametrize(
    "command",
    [
        "yes | head -1 > /dev/null && echo reached",
        f"{CHATTY} | head -1 > /dev/null && echo reached",
        "echo a | grep b | cat; echo reached",
        "found=$(echo a | grep b) || test $? = 1 && echo reached",
        "{ false || true; } | cat; echo reached",
        "set -o pipefail; false | cat || echo reached",
        "true reached && echo $_",
    ],
)
def test_a_pipe_that_is_no_crash_runs_on(shell, command):
    outcome = shell(command)
    assert (outcome.code, outcome.text) == (0, "reached\n")


def test_sh_and_make_print_what_they_print_by_hand(shell, empty):
    empty.write("run.sh", "echo 'a\\tb' | cat\nyes | head -1\n")
    empty.write("Makefile", "all:\n\t@sh run.sh\n\t@echo 'c\\td' | grep e | cat\n\t-@false | cat\n")
    by_hand = subprocess.run(["make"], cwd=empty.root, env=empty.env, capture_output=True, text=True, check=True)
    outcome = shell("make 2> /dev/null")
    assert (outcome.code, outcome.text) == (0, by_hand.stdout)


def test_a_makefile_keeps_the_shell_that_it_chose(shell, empty):
    empty.write("Makefile", "SHELL = /usr/bin/env sh\nall:\n\t@echo reached | cat\n")
    assert shell("make").text == "reached\n"


def test_the_finding_says_how_to_allow_it(empty):
    empty.declare(command="false | cat; echo loss=0.3 n=40", metrics=["loss"])
    assert "|| true" in empty.run().errors("command")
