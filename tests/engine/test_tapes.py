"""Which runs pay for their calls to a model, and which are answered from a tape. The service is scripted."""

import json
import shutil
import threading

import pytest
import yaml
from lab import until
from model_server import call, submit
from model_service import KEY, LANDS, atlas_quiz


@pytest.fixture
def quiz(empty, service):
    """Without labels, so that no check runs the script again."""
    atlas_quiz(empty, service).declare(data=None)
    return empty


def as_a_colleague(quiz):
    shutil.rmtree(quiz / ".harness")
    del quiz.env["ATLAS_API_KEY"]


def test_a_kill_of_the_harness_loses_no_reply(quiz, service, either_mode):
    quiz.declare()
    released = threading.Event()
    service.status = lambda land: 200 if land < 10 or released.wait(120) else 500
    with quiz.start("run") as process:
        until(lambda: len(service.requests) == 10)
        process.kill()
    service.status = lambda land: 500 if land > 20 else 200
    calls = quiz.run("--resume").receipt["calls"]
    released.set()
    assert (calls["requests"], calls["replayed"], calls["failed"]) == (LANDS, 9, 4)
    service.status, service.requests = lambda land: 200, []
    done = quiz.run("--resume")
    assert (done.code, done.value("accuracy"), len(service.requests)) == (0, 0.75, 4)
    assert "none to resume" in quiz.run("--resume").stderr


def test_a_stream_that_was_left_early_is_reused_only_by_the_same_code(quiz, service):
    ended = threading.Event()
    service.between_events = lambda sent: sent < 1 or ended.wait(120)
    service.status = lambda land: 500 if land == 3 else 200
    quiz.replace("evaluate.py", "**options}", '"stream": True}')
    whole = 'json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]'
    quiz.replace("evaluate.py", whole, "urllib.request.urlopen(request).readline()")
    quiz.run()
    assert quiz.run("--resume").receipt["calls"]["replayed"] == LANDS - 1
    quiz.replace("evaluate.py", "readline()", "readline(999)")
    assert quiz.run("--resume").receipt["calls"]["replayed"] == 0
    ended.set()


def test_a_key_that_the_script_prints_is_in_no_file(quiz):
    quiz.replace("evaluate.py", "print(", 'print("503 for /v1.0?key=" + os.environ["ATLAS_API_KEY"])\nprint(')
    assert quiz.run().code == 0
    assert not [path for path in quiz.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_seeds_repeats_and_repeatable_call_anew_and_each_seed_is_replayed(quiz, service):
    service.wrong = lambda land: land % 4 == 0 or (land == 1 and len(service.requests) == 1)
    quiz.declare(command="python evaluate.py {seed}", seeds=[1, 2], tape="tape.jsonl")
    first, _ = quiz.run("--repeat", "2").receipts
    assert (first["metrics"]["accuracy"]["values"], len(service.requests)) == ([0.7083, 0.75], 4 * LANDS)
    as_a_colleague(quiz)
    replayed = quiz.run("--replay", "--jobs", "2").receipt
    assert replayed["metrics"] == first["metrics"] and replayed["calls"]["replayed"] == 2 * LANDS
    quiz.env["ATLAS_API_KEY"] = KEY
    quiz.declare(command="python evaluate.py", seeds=None, checks={"repeatable": True})
    quiz.run()
    assert len(service.requests) == 6 * LANDS


def test_an_agent_cannot_draw_other_replies_by_submitting_again(quiz, service):
    service.wrong = lambda land: len(service.requests) <= LANDS
    quiz.replace("evaluate.py", " n={len(marks)}", "")
    quiz.script(submit(), call("edit_file", path="evaluate.py", old=':.4f}"', new=':.4f} n=24"'), submit())
    done = quiz.run()
    assert (done.receipt["attempts"], done.value("accuracy"), len(service.requests)) == (2, 0, LANDS)
    assert quiz.run("--replay").receipt["calls"]["replayed"] == len(service.requests)


def test_a_new_run_draws_its_own_examples_and_a_replay_draws_the_same(quiz, service):
    quiz.write("evaluate.py", "import numpy, random\n" + quiz.read("evaluate.py"))
    drawn = "f\"{random.random()} {numpy.random.rand()} {set('abcdefghij')} \""
    quiz.replace("evaluate.py", "start = ", f"start = {drawn} + ")
    quiz.declare(tape="tape.jsonl")
    quiz.run("--repeat", "2")
    first, second = (json.loads(request)["messages"][0]["content"].split() for request in service.requests[::LANDS])
    assert first[0] != second[0] and first[1] != second[1]
    as_a_colleague(quiz)
    assert (quiz.run("--replay").code, len(service.requests)) == (0, 2 * LANDS)


def test_a_replay_ends_at_a_new_request_even_in_a_worker(quiz, service, either_mode):
    quiz.declare(tape="tapes/atlas.jsonl")
    quiz.replace("evaluate.py", "list(map(", 'list(__import__("multiprocessing").get_context("fork").Pool(2).map(')
    quiz.run()
    as_a_colleague(quiz)
    assert quiz.run("--replay", "--locked").code == 0
    quiz.replace("lands.csv", "land 7 in", "land 77 in")
    done = quiz.run("--replay")
    assert (done.code, len(service.requests)) == (1, LANDS) and "land 77 in one word" in done.errors("calls")
    assert not [path for path in quiz.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_replay_allows_for_no_noise_and_can_be_accepted(quiz, service):
    quiz.declare(metrics={"accuracy": {"tolerance": "noise"}}, tape="tape.jsonl")
    quiz.run()
    quiz.replace("evaluate.py", "return said ==", 'return row["id"] == "L4" or said ==')
    assert quiz.run("--replay").code == 3
    assert quiz.run("--replay", "--accept").code == 0
    as_a_colleague(quiz)
    assert (quiz.run("--replay").code, len(service.requests)) == (0, LANDS)


def test_a_replay_of_identical_requests_allows_for_noise(quiz):
    quiz.declare(metrics={"accuracy": {"tolerance": "noise"}})
    quiz.replace("evaluate.py", "is_right, rows)", "is_right, rows * 2)")
    assert quiz.run().receipt["calls"]["repeated"] == LANDS
    quiz.replace("evaluate.py", "return said ==", 'return row["id"] == "L4" or said ==')
    assert quiz.run("--replay").code == 0


def test_with_the_stored_rows_noise_is_judged_by_the_paired_test(quiz, service):
    """Six rows that all go one way are a finding when paired, and not as two proportions of 24."""
    lines = 'open("marks.csv", "w").write("id,mark\\n" + "".join(f"{i},{+m}\\n" for i, m in enumerate(marks)))\n'
    quiz.replace("evaluate.py", "print(", lines + "print(")
    quiz.declare(metrics={"accuracy": {"tolerance": "noise"}}, samples={"file": "marks.csv", "score": "mark"})
    assert quiz.run().code == 0
    service.wrong = lambda land: land % 4 == 0 or land == 1
    assert quiz.run().code == 0
    service.wrong = lambda land: land % 2 == 0
    done = quiz.run()
    assert done.code == 3 and "McNemar" in done.receipt["comparison"]["differences"][0]["message"]
    shutil.rmtree(quiz / ".harness")
    done = quiz.run()
    assert done.code == 0 and "unpaired" in done.receipt["comparison"]["against_stored"]["accuracy"]["tolerance"]


def test_a_run_that_stops_calling_differs(quiz):
    quiz.run()
    quiz.write("evaluate.py", "print('accuracy=0.7500 n=24')")
    done = quiz.run()
    assert done.code == 3 and "no call to a model" in done.receipt["comparison"]["differences"][0]["message"]


def test_verify_and_the_drill_replay_or_name_the_flag_that_pays(quiz, service):
    quiz.run()
    assert quiz.harness("verify", "--rerun").code == 0
    assert "caught by printed-n" in quiz.harness("drill").stdout and len(service.requests) == LANDS
    shutil.rmtree(quiz / ".harness")
    for refused in quiz.harness("verify", "--rerun"), quiz.harness("drill"):
        assert refused.code == 2 and "--network" in refused.text
    assert (quiz.harness("verify", "--rerun", "--network").code, len(service.requests)) == (0, 2 * LANDS)
    assert "caught by printed-n" in quiz.harness("drill", "--network").stdout and len(service.requests) == 3 * LANDS


def test_a_damaged_tape_is_refused_and_other_line_endings_are_no_damage(quiz):
    quiz.declare(tape="tape.jsonl")
    quiz.run()
    good = quiz.read("tape.jsonl")
    damaged = {
        good[:-40]: "line 25 is not a recorded call",
        good.replace("Town14", "Town15"): "is not the tape of the stored receipt",
    }
    for text, message in damaged.items():
        quiz.write("tape.jsonl", text)
        done = quiz.run("--replay", "--locked")
        assert done.code == 2 and message in done.receipt["reason"]
    assert quiz.harness("verify").code == 1
    quiz.write("tape.jsonl", good.replace("\n", "\r\n"))
    assert quiz.run("--replay", "--locked").code == 0


def test_a_tape_replaces_no_file_of_the_persons_and_is_in_no_copy(quiz, service):
    quiz.write("notes.jsonl", "{}\n")
    quiz.declare(tape="notes.jsonl")
    assert (quiz.run().code, quiz.read("notes.jsonl"), service.requests) == (2, "{}\n", [])
    assert quiz.run("--force").code == 0 and "land 24" in quiz.read("notes.jsonl")
    shutil.copy(quiz / "notes.jsonl", quiz / "another.jsonl")
    quiz.script(call("bash", command=f"ls; cat {quiz.root}/*.jsonl"), submit())
    assert ".jsonl\n" not in (listing := quiz.results(quiz.run())[0]) and "Town" not in listing


def test_a_tape_that_is_declared_later_is_saved_by_accept(quiz, service):
    quiz.run()
    quiz.declare(tape="tape.jsonl")
    assert quiz.harness("accept").code == 0 and (quiz / "tape.jsonl").exists() and len(service.requests) == LANDS


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"record": None}, "needs `record: true`"),
        ({"matrix": {"k": [1, 2]}, "command": "python evaluate.py {k}"}, "would share the tape"),
    ],
)
def test_a_tape_that_could_not_be_kept_is_refused(quiz, keys, message):
    quiz.declare(tape="tape.jsonl", **keys)
    assert message in quiz.run().stderr


def test_the_terminal_counts_the_calls_while_they_are_made(quiz, service):
    shown = threading.Event()
    service.status = lambda land: 500 if land == 2 else 200 if land < 6 or shown.wait(60) else 500
    with quiz.start("run") as process:
        line = next(line for line in process.stderr if "running for" in line)
        shown.set()
        process.communicate()
    assert "4 calls done, 1 failed" in line


def test_init_finds_the_table_that_was_asked_about_whatever_its_name(quiz):
    (quiz / "experiments.yaml").unlink()
    rows = [line.split(",") for line in quiz.read("lands.csv").splitlines()[1:]]
    quiz.write("lands.json", json.dumps([{"question": row[1], "answer": row[2]} for row in rows]))
    quiz.replace("evaluate.py", "start = ", 'rows = json.load(open("lands.json"))\nstart = ')
    quiz.replace("evaluate.py", '"lands.csv"', '"shots.csv"')
    quiz.replace("evaluate.py", 'row["capital"]', 'row["answer"]')
    quiz.replace("evaluate.py", " n={len(marks)}", "")
    done = quiz.harness("init", "--env", "ATLAS_API_KEY")
    (draft,) = yaml.safe_load(quiz.read("experiments.yaml"))["experiments"].values()
    assert draft["data"] == {"splits": {"test": "lands.json"}, "label": "answer"} and draft["record"]
    assert draft["metrics"] == {"accuracy": {"tolerance": "noise"}} and "No check objects" in done.stdout
