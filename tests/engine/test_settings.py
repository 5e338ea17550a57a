"""`matrix`, `seeds` and `keep`."""

import statistics
import subprocess

import pytest
from model_server import submit

from harness.declaration.settings import dropped_setting, put_in_command

AWKWARD = ["a b", "$(id)", "it's", 'say "x"', "back\\slash", "*", "-n", "{word}", "`id`"]


@pytest.mark.parametrize("value", AWKWARD)
@pytest.mark.parametrize("written", ["<{word}>", "'<{word}>'", '"<{word}>"', "'<'\"{word}\"'>'"])
def test_a_value_is_text_to_the_shell_wherever_its_name_stands(value, written):
    command = put_in_command(f"printf %s {written}".replace(" <{word}>", " \\<{word}\\>"), {"word": value})
    assert subprocess.check_output(["bash", "-c", command], text=True) == f"<{value}>"


def test_other_braces_stay():
    command = "awk '{print}' ${seed} {other} {seed}"
    assert put_in_command(command, {"seed": 3}) == "awk '{print}' ${seed} {other} 3"


def test_each_cell_has_its_own_receipt_and_a_stage_that_no_setting_reaches_is_made_once(empty, tmp_path):
    stage = {"run": f"echo x >> {tmp_path}/count/made; echo 7 > base.txt", "makes": ["base.txt"]}
    empty.declare(
        command="echo m=$(cat base.txt)$(printf %s {name} | wc -c) n={rows}",
        matrix={"name": ["A", "a", "../up"], "rows": [10, "020"]},
        metrics=["m"],
        prepare=[stage],
        cache=[str(tmp_path / "count")],
    )
    receipts = empty.run("-e", "trial", "--jobs", 2).receipts
    assert [(r["experiment"], *r["settings"].values(), r["metrics"]["m"]["value"]) for r in receipts] == [
        ("trial", name, rows, value) for name, value in [("A", 71), ("a", 71), ("../up", 75)] for rows in (10, "020")
    ]
    assert len({path.name.lower() for path in (empty / "receipts/trial").iterdir()}) == 6
    assert (tmp_path / "count/made").read_text() == "x\n"
    assert empty.run("-e", "trial[name=a,rows=10]", "--locked").receipt["comparison"]["stored"] == receipts[2]["id"]


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"matrix": {"rate": [1, 2]}}, "`{rate}` stands in no command or path"),
        ({"matrix": {f"a{i}": list(range(10)) for i in range(30)}}, "the limit is 10,000"),
        ({"seeds": [0, 1]}, "`{seed}` stands in no command"),
        ({"seeds": [0, 0], "command": "echo {seed}"}, "named twice"),
        ({"seeds": [0, 1], "command": "echo {seed}", "pin": ["d{seed}.csv"]}, "the same for every seed"),
    ],
)
def test_settings_that_cannot_work_are_refused(empty, keys, message):
    empty.declare(**{"command": "echo m=1 n=1", "metrics": ["m"]} | keys)
    done = empty.run()
    assert done.code == 2 and message in done.stderr


@pytest.fixture
def seeded(empty):
    empty.declare(command="echo loss=0.{seed} n=50", seeds=[1, 2, 6], metrics=["loss"])
    return empty


def test_seeds_give_a_mean_and_each_has_its_own_stage_and_kept_file(seeded, either_mode):
    stage = {"run": "echo 0.{seed} > model-{seed}.txt", "makes": ["model-{seed}.txt"]}
    command = "mkdir out; cp model-{seed}.txt out/{seed}.bin; echo loss=$(cat model-{seed}.txt) n=50"
    seeded.declare(command=command, prepare=[stage], keep=["out/{seed}.bin"])
    receipt = seeded.run("--jobs", 2).receipt
    loss = receipt["metrics"]["loss"]
    assert (loss["values"], loss["n"], receipt["checks"]["seeds"]) == ([0.1, 0.2, 0.6], 50, "passed")
    assert (loss["value"], loss["sd"]) == pytest.approx((0.3, statistics.stdev([0.1, 0.2, 0.6])))
    assert list(receipt["kept"]) == ["out/1.bin", "out/2.bin", "out/6.bin"] and not receipt["findings"]
    assert seeded.read(f".harness/runs/{receipt['id']}/kept/out/6.bin") == "0.6\n"


def test_a_file_that_every_seed_writes_is_kept_for_each(seeded):
    seeded.declare(command="echo {seed} > model; echo loss=0.{seed} n=50", keep=["model"])
    receipt = seeded.run().receipt
    assert list(receipt["kept"]) == ["seed-1/model", "seed-2/model", "seed-6/model"]
    assert seeded.read(f".harness/runs/{receipt['id']}/kept/seed-2/model") == "2\n"


def test_one_bad_seed_fails_the_attempt_and_is_named(seeded):
    seeded.declare(command="test {seed} != 2 && echo loss=0.{seed} n=50")
    assert "with seed 2, the command exited with code 1" in seeded.run().errors("command")


def test_seeds_that_change_nothing_warn(seeded):
    seeded.declare(command="echo loss=0.5 n=50 # {seed}")
    assert "all 3 seeds gave the same results" in seeded.run().warnings("seeds")


def test_an_agent_chooses_neither_the_seed_nor_the_setting(seeded):
    seeded.declare(command="echo loss=0.{seed} n={rows}", matrix={"rows": [50]})
    tries = ["echo loss=0.1 n=50", "echo loss=0.{seed} n=500", "echo loss=0.{seed} n=50"]
    seeded.script(*map(submit, tries))
    done = seeded.run()
    assert (done.code, done.receipt["attempts"]) == (0, 3)
    assert "no `{seed}`" in seeded.results(done)[0] and "rows=50" in seeded.results(done)[1]


def test_a_kept_output_must_be_written_anew_and_clean_says_when_it_removes_one(empty):
    empty.write("out/model/weights", "stale")
    empty.declare(command="echo m=1 n=1", metrics=["m"], keep=["out/model"])
    assert "did not write out/model" in empty.run().errors("command")
    empty.declare(command="mkdir -p out/model; echo new > out/model/weights; echo m=1 n=1")
    stored, later = empty.run().receipt["id"], empty.run().receipt["id"]
    assert f"{later}/kept/out/model/weights" in empty.harness("clean", "--keep", 0, "--outputs").stdout
    assert empty.read(f".harness/runs/{stored}/kept/out/model/weights") == "new\n"


def test_a_path_with_the_seed_hides_no_other_file(seeded):
    seeded.write("model_train.sh", "echo loss=0.$1 n=50 | tee model_$1")
    seeded.declare(command="sh model_train.sh {seed}", keep=["model_{seed}"])
    assert list(seeded.run().receipt["kept"]) == ["model_1", "model_2", "model_6"]


def test_seeds_must_score_as_many_rows(seeded):
    seeded.declare(command="echo loss=0.{seed} n=5{seed}")
    assert "with seed 2, loss has n=52, and n=51 with the first seed" in seeded.run().errors("seeds")


def test_a_setting_may_be_a_path_in_the_home_folder(empty):
    path = f"{empty.env['HOME']}/models/a"
    empty.declare(command="echo m=1 n=1 # {model}", matrix={"model": [path]}, metrics=["m"])
    assert empty.run().receipt["settings"] == {"model": path} and empty.run("--locked").code == 0


@pytest.mark.parametrize(
    "command, passes",
    [
        ("run --b=1 --a '2' out/0.1.csv", True),
        ("run --a 1 --b 2 out/0.1.csv", False),
        ("run --a 2 --b 10 out/0.1.csv", False),
        ("run --a 2 --b 1 out/0.15.csv", False),
    ],
)
def test_each_setting_must_follow_its_own_flag(command, passes):
    objection = dropped_setting("run --a {a} --b {b} out/{c}.csv", {"a": "2", "b": "1", "c": "0.1"}, command)
    assert (objection is None) == passes


@pytest.mark.parametrize("declared", ["run --lr 0.{k}", "run --rows {k}000", "run v1.{k}.2"])
def test_the_declared_command_passes_its_settings_however_it_spells_them(declared):
    assert dropped_setting(declared, {"k": "5"}, put_in_command(declared, {"k": "5"})) is None
