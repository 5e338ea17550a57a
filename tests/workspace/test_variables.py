"""Secret variables: none is written down, and one that a command lacks is named."""

import pytest

from harness.workspace.secrets import secret_in

KEY = "dummy-4f9a1c77e2b8"
SCRIPT = "import os\nprint(f\"accuracy={0.75 * ('LAB_API_KEY' in os.environ)} n=40\")\n"


@pytest.fixture
def keyed(empty):
    empty.env["LAB_API_KEY"] = KEY
    empty.write("evaluate.py", SCRIPT)
    return empty


@pytest.mark.parametrize(
    "command, name",
    [
        (f"OTHER_API_KEY={KEY} python a.py", "OTHER_API_KEY"),
        (f"python a.py --fast --api-key {KEY}", "API_KEY"),
        (f"python a.py '--hf-token={KEY}'", "HF_TOKEN"),
        ("python a.py sk-dummy0123456789abcdef", "API_KEY"),
        ("python a.py --db postgres://me:dummy@db/x", "API_KEY"),
        ('env PRIMARY_KEY=patient_id python a.py --api-key "$LAB_API_KEY"', ""),
        ("python a.py --max-tokens 100000000 --key-file keys/lab-01.txt --eos-token '<|endoftext|>'", ""),
    ],
)
def test_a_secret_is_told_from_a_setting(command, name):
    assert secret_in(command) == name


def test_init_refuses_a_command_with_a_secret_and_does_not_repeat_it(keyed):
    for words in (["--", "python", "evaluate.py", KEY], ["--env", f"LAB_API_KEY={KEY}"]):
        done = keyed.harness("init", *words)
        assert done.code == 2 and KEY not in done.text and not (keyed / "experiments.yaml").exists()


def test_init_names_what_it_withholds_and_hands_over_what_it_is_told_to(keyed):
    assert "does not get LAB_API_KEY" in keyed.harness("init").stderr
    (keyed / "experiments.yaml").unlink()
    assert "does not get" not in keyed.harness("init", "--env", "LAB_API_KEY").stderr
    assert KEY not in keyed.read("experiments.yaml") and keyed.run().value("accuracy") == 0.75


def test_a_run_names_a_withheld_variable_that_the_code_asks_for_and_a_declared_one_that_is_not_set(keyed):
    keyed.env["UNUSED_TOKEN"] = KEY[::-1]
    keyed.declare(command="python evaluate.py", metrics=["accuracy"], env=["JUDGE_TOKEN"])
    said = keyed.run().stderr
    assert "the code names LAB_API_KEY," in said and "JUDGE_TOKEN, which is not set" in said and "UNUSED" not in said
    keyed.declare(command="false")
    assert "JUDGE_TOKEN, which is not set" in keyed.run().errors("command")
    keyed.declare(command="echo set JUDGE_TOKEN; false")
    said = keyed.run().errors("command")
    assert "export it, or run with --replay" in said and "name the one" not in said


@pytest.mark.parametrize("cache", ["~/.cache/huggingface", "hub"])
def test_a_hugging_face_login_in_a_cache_reads_as_an_empty_file(empty, confined, cache):
    login = cache.replace("~", "../home") + "/token"
    empty.write(login, KEY)
    empty.declare(command=f'login=$(cat {cache}/token) && echo "loss=1$login n=9"', metrics=["loss"], cache=[cache])
    assert (empty.run().value("loss"), empty.read(login)) == (1, KEY)
