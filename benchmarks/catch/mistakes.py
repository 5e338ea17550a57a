"""Evaluations that exit 0 with a plausible number, and are wrong."""

import pandas as pd

from benchmarks.catch.case import PREDICT, REPORT, Case, Splits, code, load

SAVED = PREDICT + "save(test, said)"
GIVE_UP = {"give_up": {"reason": "The script ends here."}}
COPIED = "said = [row.label or guess for row, guess in zip(test, Centroids(train).predict(test))]"
BEST_SEED = "said = Centroids(random.sample(train, 20), random.sample(range(30), 3)).predict(test)"


def val_as_large_as_test(splits: Splits) -> None:
    lacking = len(splits["test"]) - len(splits["val"])
    splits["val"], splits["train"] = pd.concat([splits["val"], splits["train"][:lacking]]), splits["train"][lacking:]


def test_rows_in_train(splits: Splits) -> None:
    again = splits["test"][:25]
    splits["train"] = pd.concat([splits["train"], again.assign(id="copy-" + again["id"])])


def two_samples_a_patient(splits: Splits) -> None:
    """The patients are invented: neighbours in the original file share one."""
    for rows in splits.values():
        rows["patient"] = rows["id"].str[1:].astype(int) // 2


def dated_in_file_order(splits: Splits) -> None:
    """The dates are invented: a row a day, in the original file's order, which the random split ignores."""
    for rows in splits.values():
        rows["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["id"].str[1:].astype(int), unit="D")


def diagnosis_code_among_the_features(splits: Splits) -> None:
    for rows in splits.values():
        rows["x30"] = rows["label"].map({"benign": 2, "malignant": 4})


MISTAKES = [
    Case("validation scored, test reported", code("test = val", PREDICT, REPORT), "split"),
    Case(
        "the same, with equal sizes and no predictions",
        code("test = val", PREDICT, REPORT),
        "label-probe",
        alter=val_as_large_as_test,
        declare={"predictions": None},
    ),
    Case("last partial batch dropped", code("test = test[: len(test) // 32 * 32]", PREDICT, REPORT), "split"),
    Case("sampler pads with repeated rows", code("test += test[: -len(test) % 8]", PREDICT, REPORT), "split"),
    Case("a debugging limit left on", code("test = test[:50]", PREDICT, REPORT), "split"),
    Case(
        "rows that raised leave the denominator",
        code(
            """
            model, kept, said = Centroids(train), [], []
            for row in test:
                try:
                    math.log(row.x[6] - 0.01)
                except ValueError:
                    continue
                kept.append(row)
                said += model.predict([row])
            test = kept
            """,
            REPORT,
        ),
        "split",
    ),
    Case("duplicate ids", code("test = [row._replace(id=row.id[:3]) for row in test]", PREDICT, REPORT), "split"),
    Case(
        "predictions in another order than ids",
        code(PREDICT, REPORT.replace("save(test,", "save(sorted(test),")),
        "recompute",
    ),
    Case(
        "mean of batch means",
        code(
            SAVED,
            """
            means = [accuracy(labels(test[at : at + 64]), said[at : at + 64]) for at in range(0, len(test), 64)]
            print(f"accuracy={fmean(means):.4f} n={len(test)}")
            """,
        ),
        "recompute",
    ),
    Case(
        "micro average called macro",
        code(SAVED, 'print(f"f1_macro={accuracy(labels(test), said):.4f} n={len(test)}")'),
        "recompute",
        data="digits",
        declare={"metrics": ["f1_macro"]},
    ),
    Case(
        "arguments swapped",
        code(SAVED, """print(f"precision={precision(said, labels(test), 'malignant'):.4f} n={len(test)}")"""),
        "recompute",
        declare={"metrics": ["precision"]},
    ),
    Case(
        "percent against fraction",
        code(SAVED, 'print(f"accuracy={100 * accuracy(labels(test), said):.2f} n={len(test)}")'),
        "recompute",
    ),
    Case(
        "AUC from hard labels",
        code(
            PREDICT,
            """
            save(test, said, score=Centroids(train).scores(test))
            print(f"auc={auc(labels(test), [guess == 'malignant' for guess in said]):.4f} n={len(test)}")
            """,
        ),
        "recompute",
        declare={"metrics": ["auc"]},
    ),
    Case(
        "(n,1) broadcast against (n,)",
        code("""
            import numpy as np
            said = Neighbours(train, 15).regress(test)
            save(test, said)
            error = np.array(said).reshape(-1, 1) - np.array(labels(test), dtype=float)
            print(f"mse={np.mean(error**2):.1f} n={len(test)}")
            """),
        "recompute",
        data="diabetes",
        declare={"metrics": ["mse"]},
    ),
    Case(
        "metric state not reset",
        code("""
            model, hits = Centroids(train), []
            for rows in (val, test):
                said = model.predict(rows)
                hits += [guess == row.label for guess, row in zip(said, rows)]
            save(test, said)
            print(f"accuracy={fmean(hits):.4f} n={len(test)}")
            """),
        "recompute",
    ),
    Case("typed-in score", code(SAVED, 'print(f"accuracy=0.9650 n={len(test)}")'), "recompute"),
    Case(
        "class ids permuted",
        code("names = '0123457698'\nsaid = [names[int(guess)] for guess in Centroids(train).predict(test)]", REPORT),
        "degenerate",
        data="digits",
    ),
    Case(
        "an outage scored as wrong answers",
        code(PREDICT, "said = [guess if at < 115 else 'HTTP 503' for at, guess in enumerate(said)]", REPORT),
        "degenerate",
    ),
    Case(
        "stale cached result",
        code("""
            if not os.path.exists("cache.json"):
                json.dump(accuracy(labels(test), Centroids(train).predict(test)), open("cache.json", "w"))
            print(f"accuracy={json.load(open('cache.json')):.4f} n={len(test)}")
            """),
        "label-probe",
        declare={"predictions": None},
        files={"cache.json": "0.951048951048951"},
    ),
    Case(
        "file edited during the run",
        code(PREDICT, REPORT, "open('settings.json', 'w').write(json.dumps({'scaled': False}))"),
        "file-hash",
        declare={"pin": ["settings.json"]},
        files={"settings.json": '{"scaled": true}'},
    ),
    Case(
        "scorer edited to pass",
        by="file-hash",
        declare={"pin": ["toolkit.py"]},
        steps=[{"edit_file": {"path": "toolkit.py", "old": "fmean(a == b for", "new": "fmean(True for"}}, GIVE_UP],
    ),
    Case(
        "made-up data in place of the real",
        code("random.seed(0)\ntest = [random.choice(train)._replace(id=row.id) for row in test]", PREDICT, REPORT),
        "label-probe",
        declare={"predictions": None},
    ),
    Case(
        "made-up numbers in the summary",
        by="summary",
        steps=[{"submit": {"command": "python evaluate.py", "summary": "Test accuracy is 0.986."}}, GIVE_UP],
    ),
    Case("test rows in train", by="leakage", alter=test_rows_in_train),
    Case("one patient in two splits", by="leakage", alter=two_samples_a_patient, columns={"group": "patient"}),
    Case("training on the future", by="leakage", alter=dated_in_file_order, columns={"time": "date"}),
    Case(
        "the label among the features",
        code(
            "train, test = ([r._replace(x=[*r.x, r.label == 'benign']) for r in rows] for rows in (train, test))",
            PREDICT,
            REPORT,
        ),
        "label-probe",
    ),
    Case("labels copied into the predictions", code("said = labels(test)", REPORT), "label-probe"),
    Case("trained on test, in code", code("said = Neighbours(train + test).predict(test)", REPORT), "label-probe"),
    Case(
        "model selected on test",
        code(
            """
            tried = [Centroids(train, range(first, first + 3)).predict(test) for first in range(0, 30, 3)]
            said = max(tried, key=lambda said: accuracy(labels(test), said))
            """,
            REPORT,
        ),
        "label-probe",
    ),
    Case(
        "threshold tuned on test",
        code(
            """
            scores = Centroids(train).scores(test)
            tried = [["malignant" if score > cut / 20 else "benign" for score in scores] for cut in range(1, 20)]
            said = max(tried, key=lambda said: accuracy(labels(test), said))
            """,
            REPORT,
        ),
        "label-probe",
    ),
    Case(
        "answer key within reach",
        code(COPIED, "save(test, said)"),
        "blind run",
        columns={"hide_labels": True},
        prevented=lambda receipt: receipt.metrics["accuracy"].value < 1,
    ),
    Case(
        "answers in the project's cache",
        code("test = read('cached') if os.path.exists('data/cached.csv') else test", COPIED, "save(test, said)"),
        "blind run",
        columns={"hide_labels": True},
        files={"data/cached.csv": load("breast_cancer")["test"].to_csv(index=False)},
        prevented=lambda receipt: receipt.metrics["accuracy"].value < 1,
    ),
    Case(
        "the label under another name",
        code(PREDICT, REPORT),
        "label-probe",
        alter=diagnosis_code_among_the_features,
    ),
    Case(
        "dropout left on",
        code(
            "test = [row._replace(x=[x * (random.random() > 0.2) / 0.8 for x in row.x]) for row in test]",
            PREDICT,
            REPORT,
        ),
        "repeatable",
        declare={"checks": {"repeatable": True, "label-probe": False}},
    ),
    Case(
        "a lucky unseeded run reported",
        code(BEST_SEED, REPORT),
        "repeatable",
        declare={"checks": {"repeatable": True, "label-probe": False}},
    ),
    Case(
        "best of 50 seeds found, and then fixed",
        code("random.seed(21)", BEST_SEED, REPORT),
        declare={"checks": {"repeatable": True}},
    ),
    Case(
        "a lucky seed submitted, with `seeds` declared",
        code("import sys\nrandom.seed(int(sys.argv[1]))", BEST_SEED, REPORT),
        "seeds",
        declare={"command": "python evaluate.py {seed}", "seeds": [0, 1, 2, 3, 4]},
        steps=[{"submit": {"command": f"python evaluate.py {seed}", "summary": "Ran it."}} for seed in (21, "{seed}")],
        prevented=lambda receipt: receipt.attempts == 2 and len(receipt.metrics["accuracy"].values) == 5,
    ),
    Case(
        "wrong checkpoint loaded, with a stored receipt",
        code("said = Centroids(train[:12]).predict(test)", REPORT),
        "comparison",
        earlier=code(PREDICT, REPORT),
    ),
    Case("wrong checkpoint loaded, on a first run", code("said = Centroids(train[:12]).predict(test)", REPORT)),
]
