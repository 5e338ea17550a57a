"""A sealed or blind copy holds nothing that the harness cannot search, and needs the sandbox."""

import gzip
import io
import json
import pickle
import sqlite3

import pandas as pd
import pytest
from model_server import call, submit
from notebooks import notebook

NO_PROBE = {"label-probe": False}
LIST = call("bash", command="find . -type f; cat *.ipynb")


@pytest.fixture(params=["sealed", "blind"])
def word(request, project):
    keys = (
        {"sealed": True} if request.param == "sealed" else {"data": project.experiment["data"] | {"hide_labels": True}}
    )
    project.declare(checks=NO_PROBE, **keys)
    return request.param


def frame(lab, split="test"):
    return pd.read_csv(io.StringIO(lab.read(f"data/{split}.csv")))


def test_binary_files_are_left_out_and_named_unless_pinned_by_name(project, word, confined):
    rows = frame(project)
    project.write("more/rows.pkl", pickle.dumps(rows.to_numpy().tolist(), protocol=0))
    project.write("more/rows.dat", gzip.compress(project.read("data/test.csv").encode()))
    with sqlite3.connect(project / "rows.db") as database:
        rows.to_sql("rows", database)
    project.write("weights.bin", b"\0\1")
    project.write("pictures/1.png", b"\x89PNG\0")
    project.write("look.ipynb", notebook(("rows.head()", rows.head().to_string())))
    project.script(LIST, submit(), pin=["more", "more/*.pkl", "weights.bin", "pictures/*.png", "look.ipynb"])
    done = project.run()
    seen = project.results(done)[0]
    assert word in done.receipt["metrics"]["accuracy"]["evidence"]
    assert "copies leave out more/rows.dat, more/rows.pkl, rows.db:" in done.stderr
    assert all(text in seen for text in ("weights.bin", "1.png", "rows.head()"))
    assert not any(text in seen for text in ("more/", "rows.db", "test-0"))


LAYOUTS = {
    "log": lambda rows: "epoch 1\n" * 300_000 + rows.head(15).to_string() + "\nepoch 2" * 300_000,
    "page": lambda rows: rows.head(15).to_html(),
    "columns": lambda rows: json.dumps(rows.to_dict("list")),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_text_with_the_evaluated_rows_is_refused_in_any_layout(project, word, layout):
    project.write("seen.txt", layout(frame(project)))
    project.script(submit())
    receipt = project.run().receipt
    assert "seen.txt holds" in receipt["reason"] and not receipt["steps"]


def test_text_with_the_training_rows_stays(project, word):
    for name, layout in LAYOUTS.items():
        project.write(f"{name}.txt", layout(frame(project, "train")))
    project.script(submit("test -s log.txt && python evaluate.py"))
    assert project.run().code == 0


def test_a_stage_keeps_a_model_and_not_what_it_made_beside_the_split(project, word):
    (project / "data/test.csv").rename(project / "raw.txt")
    split = {
        "run": "cp raw.txt data/test.csv; gzip < raw.txt > all.gz",
        "needs": ["raw.txt"],
        "makes": ["data/test.csv", "all.gz"],
    }
    train = {"run": "gzip < data/train.csv > model.gz", "needs": ["data/train.csv"], "makes": ["model.gz"]}
    project.script(LIST, submit(), prepare=[split, train])
    done = project.run()
    assert done.code == 0 and "model.gz" in project.results(done)[0] and "all.gz" not in project.results(done)[0]


def test_a_stage_that_needs_a_binary_file_is_refused_until_that_is_pinned(project, word):
    project.write("base.bin", b"\0\1")
    project.script(submit(), prepare=[{"run": "cp base.bin model", "needs": ["base.bin"], "makes": ["model"]}])
    assert "a stage needs base.bin" in project.run().receipt["reason"]
    project.declare(pin=["base.bin"])
    assert project.run().code == 0


def test_the_persons_cache_is_not_the_agents(project, word):
    project.write("cache/rows.pkl", pickle.dumps(frame(project)))
    project.script(call("bash", command="ls cache/"), submit(), cache=["cache"])
    assert "rows.pkl" not in project.results(project.run())[0]


def test_without_the_sandbox_no_model_starts_and_a_script_earns_no_such_word(project, word, model):
    project.write("../bin/bwrap", "#!/bin/sh\nexit 1\n")
    (project / "../bin/bwrap").chmod(0o755)
    project.env["PATH"] = f"{project.root.parent}/bin:{project.env['PATH']}"
    project.use(model)
    refused = project.run()
    assert (refused.code, model.requests) == (2, []) and "sandbox: off" in refused.receipt["reason"]
    project.script(submit(), agent={"script": "agent.yaml", "backend": "scripted"})
    done = project.run()
    assert done.code == 0 and word not in done.receipt["metrics"]["accuracy"]["evidence"]


def test_looks_count_an_agent_that_could_read_the_rows_and_no_other_run(project):
    project.script(submit(), checks=NO_PROBE)
    assert [project.run("--no-agent").code, project.run().code] == [0, 0]
    project.script(submit("python evaluate.py val"), split="val", exclude=["data/test.csv"])
    assert project.run().receipt["attempts"] == 1
    project.script(submit(), split="test", exclude=None, sealed=True)
    assert [project.run().receipt["looks"] for _ in range(2)] == [2, 3]


@pytest.mark.parametrize("kind", ["sealed", "blind"])
def test_what_lies_beside_a_split_on_a_shared_disk_is_hidden(project, confined, tmp_path, kind):
    shared = tmp_path / "disk/set"
    shared.parent.mkdir()
    (project / "data").rename(shared)
    (shared / "test.pkl").write_bytes(pickle.dumps((shared / "test.csv").read_text()))
    project.env["R_LIBS"] = str(shared.parent)  # which keeps it readable, as a disk outside /tmp would be
    project.replace("evaluate.py", '"data/', f'"{shared}/')
    splits = {name: f"{shared}/{name}.csv" for name in ("train", "val", "test")}
    data = project.experiment["data"] | {"splits": splits, "hide_labels": kind == "blind"}
    keys = {"data": data, "sealed": kind == "sealed", "checks": {"label-probe": False}}
    project.script(call("bash", command=f"ls {shared}"), call("give_up", reason="Looked."), **keys)
    assert project.results(project.run())[0].split() == ["test.csv", "train.csv", "val.csv"]
