"""Two real runs side by side, and an experiment beside its baseline."""

import json
import shutil

import pytest

import harness
from harness.compare.pairing import pair
from harness.loader import load
from harness.records.store import Store
from harness.reports.account import accounts_of
from harness.reports.paired import as_json, change_line, describe

# It gets wrong the rows whose numbers are in the range that it is given.
SCRIPT = """\
import csv, sys
rows = list(csv.DictReader(open(sys.argv[1])))
wrong = range(int(sys.argv[2]), int(sys.argv[3]))
guesses = [{"NA": "None", "None": "NA"}[r["label"]] if int(r["id"]) in wrong else r["label"] for r in rows]
print("id,prediction", *(f"{r['id']},{g}" for r, g in zip(rows, guesses)), sep="\\n", file=open("out.csv", "w"))
print(f"accuracy={sum(g == r['label'] for r, g in zip(rows, guesses)) / len(rows):.4f} n={len(rows)}")
print(f"speed=3 n={len(rows)}")
"""


def table(numbers, flipped=()):
    rows = [f"{n:03},{n // 10},{['NA', 'None'][(n + (n in flipped)) % 2]}" for n in numbers]
    return "\n".join(["id,ward,label", *rows])


def experiment(wrong, file="test.csv", group=None, **keys):
    return {
        "command": f"python -S guess.py {file} {wrong}",
        "data": {"splits": {"test": file}, "id": "id", "label": "label", "group": group},
        "predictions": "out.csv",
        "metrics": ["accuracy"],
        "checks": {"label-probe": False},
    } | keys


@pytest.fixture
def runs(tmp_path):
    """Declares `old` and `new`, runs them, and returns the project and their receipts."""
    (tmp_path / "guess.py").write_text(SCRIPT)
    (tmp_path / "test.csv").write_text(table(range(40)))

    def run(old=None, new=None, only=None):
        declared = {"old": old or experiment("0 10"), "new": new or experiment("9 12", baseline="old")}
        (tmp_path / "experiments.yaml").write_text(json.dumps({"version": 1, "experiments": declared}))
        project = load(tmp_path)
        return project, *harness.run(project, only)

    return run


def baseline_of(project, run):
    return accounts_of(project, [run])[0].cells[0].baseline


def test_it_shows_the_rows_that_changed_and_a_paired_test(runs):
    paired = pair(*runs())
    assert describe(paired, rows=2).splitlines() == [
        "  accuracy 0.7500 -> 0.9250 (+0.1750)  p = 0.065 (exact McNemar test: 9 rows raised it, 2 lowered it)",
        "  the prediction differs in 11 of 40 rows",
        "    id   label  before  after",
        "    000  NA     None    NA",
        "    001  None   NA      None",
        "    and 9 more; --json lists them all",
    ]
    found = json.loads(json.dumps(as_json(paired)))
    assert [int(row["id"]) for row in found["changed"]] == [*range(9), 10, 11]
    assert found["metrics"]["accuracy"]["difference"] == pytest.approx(0.175)


def test_rows_are_paired_by_id_and_not_by_position(runs, tmp_path):
    (tmp_path / "other.csv").write_text(table(reversed(range(40))))
    paired = pair(*runs(new=experiment("0 10", "other.csv")))
    assert (len(paired.changed), paired.changes[0].test.p) == (0, 1)


def test_a_declared_group_is_swapped_whole(runs):
    paired = pair(*runs(experiment("0 30", group="ward"), experiment("0 1", group="ward")))
    assert (paired.changes[0].test.p, paired.changes[0].test.detail) == (0.25, "all 8 swaps of 3 groups")


@pytest.mark.parametrize(
    "other, cause",
    [(table(range(5, 45)), "40 and 40 rows, 35 in both"), (table(range(40), [3, 4]), "2 of 40 labels differ")],
    ids=["ids", "labels"],
)
def test_other_rows_get_no_test(runs, tmp_path, other, cause):
    (tmp_path / "other.csv").write_text(other)
    text = describe(pair(*runs(new=experiment("9 12", "other.csv"))))
    assert f"no paired test: the runs did not score the same rows ({cause})" in text
    assert "p =" not in text


def test_without_predictions_it_gives_the_difference_and_says_what_to_declare(runs):
    text = describe(pair(*runs(old=experiment("0 10", predictions=None))))
    assert "(+0.1750)" in text
    assert "declare `predictions`" in text


def test_a_metric_that_cannot_be_recomputed_does_not_cost_the_others_their_test(runs):
    metrics = ["accuracy", "speed"]
    accuracy, speed = pair(*runs(experiment("0 10", metrics=metrics), experiment("0 5", metrics=metrics))).changes
    assert accuracy.test.p == 2 / 2**5
    assert speed.test is None
    assert "`scorer`" in speed.note


@pytest.mark.parametrize("content", [b"", b"id,label\n1,a\n", b"\xff\xfe\x00"])
def test_damaged_predictions_are_named(runs, content):
    project, old, new = runs()
    (Store(project.root).folder(old.id) / "scored/1.csv").write_bytes(content)
    assert f"the predictions of run {old.id}" in pair(project, old, new).note


def test_a_run_that_failed_has_nothing_to_compare(runs):
    project, old, new = runs(old=experiment("0 10", command="false"))
    assert pair(project, old, new) is None


def test_the_baseline_is_shown_and_leaves_the_status_alone(runs):
    project, old, new = runs(new=experiment("0 20", baseline="old"))
    assert "accuracy 0.7500 -> 0.5000 (-0.2500)  p = 0.002" in change_line(*baseline_of(project, new).changes)
    assert new.status == "passed"
    assert baseline_of(project, old) is None


def test_the_baseline_is_the_stored_receipt_and_else_the_latest_run(runs, tmp_path):
    _, stored, _ = runs()
    (tmp_path / "guess.py").write_text(SCRIPT.replace("int(sys.argv[3])", "15"))
    project, moved, new = runs()
    assert baseline_of(project, new).runs == [stored]
    Store(project.root).stored_path("old").unlink()
    assert baseline_of(project, new).runs == [moved]


def test_in_a_fresh_clone_a_run_that_matched_the_stored_baseline_lends_its_predictions(runs, tmp_path):
    runs()
    shutil.rmtree(tmp_path / ".harness")
    project, new = runs(only="new")
    assert "are not in this project's .harness folder" in baseline_of(project, new).changes[0].note
    runs(only="old")
    assert baseline_of(project, new).changes[0].test


def test_a_baseline_that_never_ran_says_how_to_run_it(runs):
    assert "harness run -e old" in baseline_of(*runs(only="new")).note


def test_a_released_run_has_only_scored_csv_and_is_still_paired(runs):
    project, old, new = runs()
    rows = (f"{n:03},{'NA' if n % 2 == 0 else 'None'},{'NA' if n % 2 == (n < 10) else 'None'}" for n in range(40))
    shutil.rmtree(folder := Store(project.root).folder(old.id))
    folder.mkdir()
    (folder / "scored.csv").write_text("\n".join(["id,label,prediction", *rows]))
    assert pair(project, old, new).changes[0].test.detail == "9 rows raised it, 2 lowered it"


def test_each_model_is_tested_on_its_own_rows_against_a_baseline_of_one_result(runs, tmp_path):
    (tmp_path / "both.sh").write_text(
        'for pair in "svm 0 2" "tree 0 10"; do set -- $pair\n'
        '  python -S guess.py test.csv $2 $3 | sed -n "s/^acc/$1: acc/p"; sed "1d; s/$/,$1/" out.csv >> rows\n'
        "done; echo id,prediction,model | cat - rows > out.csv\n"
    )
    project, old, new = runs(new=experiment("", command="sh both.sh", metrics={"accuracy": {"by": "model"}}))
    assert [metric.interval_method for metric in new.metrics.values()] == ["Wilson"] * 2
    paired = pair(project, old, new)
    assert {change.metric: change.test.p for change in paired.changes} == {
        "accuracy[model=svm]": 2 / 2**8,
        "accuracy[model=tree]": 1,
    }
    assert (paired.rows, list(paired.changed["result"])) == (80, ["accuracy[model=svm]"] * 8)


def test_samples_have_an_interval_and_a_paired_test(runs):
    def marked(passed):
        marks = f"(echo id,score; seq 40 | awk '{{print $1 \",\" ($1 <= {passed})}}') > marks.csv"
        command = f"{marks}; echo solved={passed / 40} n=40"
        return {"command": command, "metrics": ["solved"], "samples": {"file": "marks.csv"}}

    project, old, new = runs(marked(10), marked(20))
    assert new.metrics["solved"].interval == pytest.approx((0.352, 0.648), abs=1e-3)
    assert not new.metrics["solved"].further
    paired = pair(project, old, new)
    assert (paired.changes[0].test.p, len(paired.changed)) == (2 / 2**10, 10)


def test_runs_with_seeds_are_compared_over_their_seeds(runs):
    def seeded(value, **keys):
        return {"command": f"echo loss={value} n=40", "metrics": ["loss"], "seeds": [1, 2, 3]} | keys

    project, _, new = runs(seeded("0.{seed}0"), seeded("0.{seed}{seed}", baseline="old"))
    (change,) = baseline_of(project, new).changes
    assert change.test.method == "paired t over 3 seeds"
    assert change.interval == pytest.approx((0.02 - 0.02484, 0.02 + 0.02484), abs=1e-5)
    assert "declare them for both" in pair(*runs(seeded(0.5, seeds=[]), seeded("0.{seed}"))).note
