"""What `init` and a second run make of dates, of data beside the project, of unprinted scores and of missing seeds."""

import pytest
from drafting import drafted, run
from recorded import FIT, READ, SAY, SPLIT, plants, study

IN_ORDER = SPLIT.replace("random_state=0", "shuffle=False")


def dated(newest_first=False):
    header, *rows = plants().splitlines()
    days = [f"{1 + at % 28}.{1 + at // 28}.2020" for at in range(len(rows))][:: -1 if newest_first else 1]
    return "\n".join([f"seen,{header}", *map(",".join, zip(days, rows, strict=True)), ""])


@pytest.mark.parametrize(
    ("split", "newest_first", "time"), [(IN_ORDER, False, "seen"), (IN_ORDER, True, None), (SPLIT, False, None)]
)
def test_time_is_drafted_only_if_every_scored_date_follows_every_fitted_one(empty, split, newest_first, time):
    empty.write("plants.csv", dated(newest_first))
    empty.write("study.py", study(read=READ + '.drop(columns="seen")', split=split))
    assert drafted(empty, "python", "study.py")["data"].get("time") == time


def test_a_text_file_in_the_folder_beside_the_project_is_the_data(empty):
    empty.write("../garden/plants.txt", plants())
    empty.write("study.py", study(read='import os\ndf = pd.read_csv(os.path.join("..", "garden", "plants.txt"))'))
    assert drafted(empty, "python", "study.py")["data"] == {"file": "../garden/plants.txt", "label": "state"}


@pytest.mark.parametrize("fit", [FIT, FIT.replace("X_train, y_train", "X, y")], ids=["honest", "leaking"])
def test_scores_that_are_not_printed_are_named_with_their_faults(empty, fit):
    empty.write("plants.csv", plants())
    empty.write("study.py", study(fit=fit, say=SAY.replace("print", "bar = ")))
    done = empty.harness("init", "--", "python", "study.py")
    assert done.code == 1 and "(n=60) at study.py:6" in done.text and not (empty / "experiments.yaml").exists()
    assert ("error[lineage]" in done.text) == (fit != FIT)


@pytest.mark.parametrize(
    "seed", ["", "np.random.seed(int(open('seed.txt').read()))"], ids=["no seed", "a seed in a file"]
)
def test_a_run_that_differs_names_what_has_no_seed_and_no_file_that_was_not_opened(empty, seed):
    for name, text in {"plants.csv": plants(), "seed.txt": "1", "notes.txt": "first"}.items():
        empty.write(name, text)
    fit = "model = ExtraTreesRegressor(3).fit(X_train, y_train * X_train.a)"
    empty.write("study.py", study(read=f"{READ}; {seed}", fit=fit, say="print(model.score(X_test, y_test * X_test.a))"))
    empty.declare(command="python study.py", record=True, metrics=["r2"])
    run(empty)
    empty.write("seed.txt", "2")
    empty.write("notes.txt", "second")
    (cause,) = run(empty).comparison.causes
    unseeded = "no seed is set for ExtraTreesRegressor at study.py:5: give each a `random_state`"
    assert cause == ("changed in code: seed.txt" if seed else unseeded)
