"""An agent that works on a stand-in, and one that searches for a better score."""

import json

import pytest
from lab import ACCURACY, Sleeper, until
from model_server import call, submit

NO_PROBE = {"label-probe": False}


def true_cells(lab):
    return [line.split(",")[1] for line in lab.read("data/test.csv").splitlines()[1:]]


def test_the_agent_meets_only_the_stand_in_and_the_result_is_on_the_true_rows(project, either_mode):
    project.write("old/copy.bak", (project / "data/test.csv").read_bytes())
    look = call("bash", command="cat data/* old/*; python evaluate.py")
    project.script(look, submit(), sealed=True, metrics={"accuracy": {"n": 100}})
    done = project.run()
    metric, told = done.receipt["metrics"]["accuracy"], "".join(project.results(done))
    assert (metric["value"], metric["n"], done.receipt["looks"]) == (ACCURACY, 100, 1)
    assert metric["evidence"] == ["printed", "recomputed", "probed", *["sealed"] * (either_mode == "required")]
    assert "n=40" in told and not any(cell in told for cell in true_cells(project))


def test_a_failure_on_the_true_rows_fails_the_run_and_still_counts_as_a_look(project):
    project.script(
        submit("python evaluate.py && ! grep -q test-7, data/test.csv"), submit(), sealed="val", checks=NO_PROBE
    )
    done = project.run()
    assert (done.receipt["status"], done.receipt["looks"], len(project.results(done))) == ("failed", 1, 1)
    project.script(submit())
    assert project.run().receipt["looks"] == 2


def test_another_table_with_the_sealed_rows_is_refused_until_it_is_excluded(project):
    project.write("all.csv", project.read("data/train.csv") + project.read("data/test.csv").partition("\n")[2])
    project.script(submit(), sealed=True, checks=NO_PROBE)
    receipt = project.run().receipt
    assert "all.csv holds 100 rows of the sealed test split" in receipt["reason"] and not receipt["steps"]
    project.declare(exclude=["all.csv"])
    assert project.run().value("accuracy") == ACCURACY


def test_a_split_that_a_stage_makes_is_sealed_with_its_source(project):
    (project / "data/test.csv").rename(project / "raw.txt")
    make = {"run": "cp raw.txt data/test.csv", "needs": ["raw.txt"], "makes": ["data/test.csv"]}
    rows = {"run": "wc -l < data/test.csv > rows.txt", "needs": ["data/test.csv"], "makes": ["rows.txt"]}
    command = "test $(cat rows.txt) = $(wc -l < data/test.csv) && python evaluate.py"
    project.script(
        call("bash", command="cat rows.txt *.txt"), submit(command), sealed=True, prepare=[make, rows], checks=NO_PROBE
    )
    done = project.run()
    assert done.value("accuracy") == ACCURACY and project.results(done)[0].split() == ["41", "41"]


def test_a_split_made_in_code_is_refused_before_the_first_step(project):
    data = {"file": "data/train.csv", "id": "id", "label": "label"}
    project.script(submit(), sealed=True, data=data, metrics={"accuracy": {"n": 100}})
    receipt = project.run().receipt
    assert (receipt["status"], receipt["steps"]) == ("error", []) and "code" in receipt["reason"]


@pytest.fixture
def files(empty):
    """Data that is no table: the score is what the file holds."""
    empty.write("test.bin", "0.71")
    empty.write("val.bin", "0.62")
    empty.declare(
        command="test -s test.bin && echo gain=$(cat test.bin) n=9", metrics=["gain"], sealed={"test.bin": "val.bin"}
    )
    return empty


def test_no_cache_carries_anything_between_the_stand_in_and_the_true_data(files, either_mode):
    files.write("shared/seen", "0.71")
    mark = "test ! -e shared/from-$(tr 6271 7162 < test.bin) && touch shared/from-$(cat test.bin)"
    command = f"{mark} && {files.experiment['command']}"
    files.script(call("bash", command="ls shared; cat test.bin"), submit(command), cache=["shared"])
    done = files.run()
    assert (done.value("gain"), files.results(done)[0].strip()) == (0.71, "0.62")
    assert sorted(path.name for path in (files / "shared").iterdir()) == ["from-0.71", "seen"]


def edit(value):
    return call("write_file", path="level", content=value)


def trial(note=""):
    return call("trial", command=SEEDED, note=note)


SEEDED = "test -s test.bin && echo loss=$(cat level){seed} n=9"


@pytest.fixture
def search(files):
    """The loss is the level, and its last digit is the seed."""
    files.write("level", "0.50")
    files.declare(command=SEEDED, metrics=["loss"], seeds=[1, 2, 3], improve={"trials": 2})
    return files


def test_a_search_keeps_its_best_trial_and_ends_on_other_seeds(search):
    search.declare(edit=["level"])
    search.script(
        edit("0.30"), trial("lower"), edit("0.90"), trial("higher"), trial(), call("restore", trial=1), submit(SEEDED)
    )
    done = search.run()
    gain, said = done.receipt["improvement"], search.results(done)
    assert [(t["number"], t["note"]) for t in gain["trials"][1:]] == [(1, "lower"), (2, "higher")]
    assert [t["value"] for t in gain["trials"]] == pytest.approx([0.505, 0.305, 0.905])
    assert (gain["baseline"], gain["value"], gain["stand_in_difference"]) == pytest.approx((0.502, 0.302, -0.2))
    assert (gain["verdict"], gain["chosen"], gain["goal"]) == ("better", 1, "min")
    assert "-0.2 from the best" in said[1] and "0 trials left" in said[3] and "no trial is left" in said[4]
    assert search.harness("apply").code == 0 and search.read("level") == "0.30"


def test_at_a_limit_the_best_trial_is_submitted_and_without_noise_the_verdict_says_what_to_declare(search):
    command = "test -s test.bin && echo loss=$(cat level) n=9"
    steps = [edit("0.30"), call("trial", command=command), edit("0.90"), call("trial", command=command)]
    search.script(*steps, command=command, seeds=None, limits={"steps": 4})
    receipt = search.run().receipt
    assert (receipt["status"], receipt["metrics"]["loss"]["value"]) == ("passed", 0.3)
    assert receipt["improvement"]["verdict"] == "unclear" and "declare" in receipt["improvement"]["basis"]


def test_a_patch_that_makes_the_seeds_change_nothing_fails(search):
    search.script(submit("echo loss=0.1 n=9 # {seed}"))
    assert "without your changes they do not" in search.run().errors("seeds")


def test_a_killed_search_is_resumed_with_its_trials_and_its_patch(search):
    sleep = Sleeper()
    search.script(
        edit("0.30"),
        trial("lower"),
        edit("0.20"),
        call("submit", command="false {seed}", concerns="A doubt."),
        call("bash", command=sleep.command),
    )
    with search.start("run") as running:
        until(sleep.count)
        running.kill()
    search.script(trial("lowest"), submit(SEEDED))
    assert search.harness("clean").code == 0
    search.write("test.bin", "0.72")
    assert "test.bin" in search.run("--resume").receipt["reason"]
    search.write("test.bin", "0.71")
    receipt = search.run("--resume").receipt
    assert [t["note"] for t in receipt["improvement"]["trials"][1:]] == ["lower", "lowest"]
    assert receipt["improvement"]["value"] == pytest.approx(0.202) and receipt["concerns"] == "A doubt."
    opening = json.loads(search.read(f".harness/runs/{receipt['id']}/transcript.jsonl").splitlines()[0])["prompt"]
    assert "| lower" in opening and "+0.20" in opening
    assert search.run("--resume").code == 2


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"metrics": ["widgets"]}, "`goal: min` or `max`"),
        ({"metrics": ["loss", "accuracy"]}, "must name a declared metric"),
        ({"command": None}, "a `command` that gives the score"),
        ({"sealed": False}, "needs a sealed split"),
    ],
)
def test_a_search_that_cannot_work_is_refused(search, keys, message):
    search.script(submit(), **keys)
    done = search.run()
    assert done.code == 2 and message in done.stderr


def test_a_summary_may_quote_what_a_trial_answered(search):
    search.script(edit("0.30"), trial(), edit("0.20"), submit(SEEDED, "A trial before the last had loss 0.305."))
    receipt = search.run().receipt
    assert receipt["status"] == "passed" and not [f for f in receipt["findings"] if f["severity"] == "error"]
    assert "stand-in" in receipt["reasons"]["summary"]


def test_an_unchanged_trial_differs_by_nothing_though_its_value_is_printed_rounded(project):
    project.replace("evaluate.py", ":.4f", ":.1f")
    project.script(call("trial", command="python evaluate.py"), improve={"trials": 1}, sealed="val")
    done = project.run()
    assert "+0 from the best" in project.results(done)[0] and "Noise could explain" in project.results(done)[0]


def test_a_trial_that_leaves_out_the_result_to_improve_is_told_so(search):
    keys = {"metrics": {"loss": {"by": "model"}}, "improve": {"metric": "loss[model=a]"}, "seeds": None}
    search.script(call("trial", command="echo model=b loss=1 n=9"), command="echo model=a loss=1 n=9", **keys)
    done = search.run()
    assert "loss[model=a], the result to improve, was not reported" in search.results(done)[0]
    assert done.receipt["status"] == "failed"


def test_a_pinned_file_that_a_stage_makes_from_the_training_rows_follows_the_stand_in(project):
    stage = {"run": "wc -l < data/train.csv > rows.txt", "needs": ["data/train.csv"], "makes": ["rows.txt"]}
    project.script(submit(), sealed=True, prepare=[stage], pin=["rows.txt"], checks=NO_PROBE)
    assert project.run().value("accuracy") == ACCURACY


def test_two_folders_may_share_a_file_that_describes_them(empty):
    for name, rows in {"test": "0.71" + " " * 50, "val": "0.62"}.items():
        empty.write(f"{name}/rows", rows)
        empty.write(f"{name}/info.json", "{}")
    command = "cat val/info.json test/info.json && echo && echo gain=$(cat test/rows) n=9"
    empty.script(submit(command), command=command, metrics=["gain"], sealed={"test": "val"})
    assert empty.run().value("gain") == 0.71


def test_a_command_that_scores_the_file_that_stands_in_is_refused_before_any_look(files):
    files.script(submit("echo gain=$(cat val.bin) n=9"))
    done = files.run()
    assert "gives its results without test.bin" in done.errors("sealed") and done.receipt["looks"] == 0


def test_the_code_that_makes_the_sealed_split_cannot_be_patched(files):
    (files / "test.bin").rename(files / "raw.txt")
    files.write("make.sh", "cp raw.txt test.bin")
    stage = {"run": "sh make.sh", "needs": ["make.sh", "raw.txt"], "makes": ["test.bin"]}
    change = call("write_file", path="make.sh", content="echo 0.99 > test.bin")
    files.script(change, submit(files.experiment["command"]), prepare=[stage])
    done = files.run()
    assert "make.sh, which the sealed split is made with" in done.errors("file-hash") and done.receipt["looks"] == 0


def test_the_baseline_leaves_nothing_in_a_cache_for_the_submission_to_load(search, either_mode):
    command = "test -s test.bin && cp -n level shared/model; test -s test.bin && echo loss=$(cat shared/model) n=9"
    search.script(edit("0.30"), submit(command), command=command, seeds=None, cache=["shared"])
    gain = search.run().receipt["improvement"]
    assert (gain["baseline"], gain["value"]) == (0.5, 0.3)
