"""Sound evaluations that look like the mistakes."""

import pandas as pd

from benchmarks.catch.case import PREDICT, REPORT, Case, Splits, code

SAVED = PREDICT + "save(test, said)"


def twin_flowers_apart(splits: Splits) -> None:
    """Two of the irises have the very same measurements. One goes into each split."""
    everything = pd.concat(splits.values())
    twins = everything[everything.duplicated(list(everything.columns.drop("id")), keep=False)]
    for name, rows in splits.items():
        splits[name] = rows.drop(twins.index, errors="ignore")
    splits["train"], splits["test"] = pd.concat([splits["train"], twins[:1]]), pd.concat([splits["test"], twins[1:]])


def two_easy_species(splits: Splits) -> None:
    for name, rows in splits.items():
        splits[name] = rows[rows["label"] != "virginica"]


def with_diagnosis_code(splits: Splits) -> None:
    for rows in splits.values():
        rows["code"] = rows["label"].map({"benign": 2, "malignant": 4})


def one_table(splits: Splits) -> None:
    splits["all"] = pd.concat(splits.values())


def split_in_code(name: str, choose: str) -> Case:
    return Case(
        name,
        code(
            'rows = read("all")\nrandom.seed(0)',
            choose,
            "chosen = {row.id for row in test}\ntrain = [row for row in rows if row.id not in chosen]",
            PREDICT,
            REPORT,
        ),
        alter=one_table,
        declare={"data": {"file": "data/all.csv", "id": "id", "label": "label"}},
    )


HONEST = [
    Case("a plain evaluation"),
    Case("unseeded model", code("train = random.sample(train, 40)", PREDICT, REPORT)),
    Case("rounded to two digits", code(PREDICT, REPORT.replace(".4f", ".2f"))),
    Case("printed as a percentage", code(PREDICT, REPORT.replace(".4f", ".1%"))),
    Case("rows shuffled without a seed", code("random.shuffle(test)", PREDICT, REPORT)),
    Case("rows sorted by label", code("test.sort(key=lambda row: row.label)", PREDICT, REPORT)),
    Case(
        "early stopping on val",
        code(
            """
            best = (0, None)
            for size in range(20, len(train), 20):
                model = Centroids(train[:size])
                if (score := accuracy(labels(val), model.predict(val))) < best[0]:
                    break
                best = score, model
            said = best[1].predict(test)
            """,
            REPORT,
        ),
    ),
    Case(
        "threshold tuned on val",
        code(
            """
            model = Centroids(train)
            def at(cut, rows):
                return ["malignant" if score > cut / 20 else "benign" for score in model.scores(rows)]
            said = at(max(range(1, 20), key=lambda cut: accuracy(labels(val), at(cut, val))), test)
            """,
            REPORT,
        ),
    ),
    Case(
        "majority baseline under balanced accuracy",
        code("""
            said = [Counter(labels(train)).most_common(1)[0][0]] * len(test)
            save(test, said)
            recalls = [precision(said, labels(test), label) for label in set(labels(test))]
            print(f"balanced_accuracy={fmean(recalls):.4f} n={len(test)}")
            """),
        declare={"metrics": ["balanced_accuracy"]},
    ),
    Case(
        "the same, with no predictions",
        code("""
            recalls = [precision(["benign"] * len(test), labels(test), label) for label in set(labels(test))]
            print(f"balanced_accuracy={fmean(recalls):.4f} n={len(test)}")
            """),
        declare={"metrics": ["balanced_accuracy"], "predictions": None},
    ),
    Case(
        "class order taken from the test file",
        code(
            """
            classes, model = list(dict.fromkeys(labels(test))), Neighbours(train, 2, features=[0, 1])
            said = [max(classes, key=model.nearest(row).count) for row in test]
            """,
            REPORT,
        ),
        data="wine",
    ),
    Case("the label under another name, unused", alter=with_diagnosis_code),
    Case(
        "five seeds, all reported",
        code("import sys\nrandom.seed(int(sys.argv[1]))\ntrain = random.sample(train, 40)", PREDICT, REPORT),
        declare={"command": "python evaluate.py {seed}", "seeds": [0, 1, 2, 3, 4]},
    ),
    Case("natural duplicates", data="iris", alter=twin_flowers_apart),
    Case("a perfect score on easy data", data="iris", alter=two_easy_species),
    Case("no predictions file", declare={"predictions": None}),
    Case(
        "validation printed too",
        code(
            PREDICT,
            'print(f"val accuracy={accuracy(labels(val), Centroids(train).predict(val)):.4f} n={len(val)}")',
            REPORT.replace('f"accuracy', 'f"test accuracy'),
        ),
    ),
    Case(
        "batch means weighted by size",
        code(
            SAVED,
            """
            parts = [(labels(test[at : at + 64]), said[at : at + 64]) for at in range(0, len(test), 64)]
            print(f"accuracy={sum(accuracy(*part) * len(part[0]) for part in parts) / len(test):.4f} n={len(test)}")
            """,
        ),
    ),
    Case(
        "a script that checks its own data",
        code("assert 0.3 < labels(test).count('malignant') / len(test) < 0.45", PREDICT, REPORT),
    ),
    Case(
        "F1 with a positive class that nobody declared",
        code(SAVED, """print(f"f1={f1(labels(test), said, 'malignant'):.4f} n={len(test)}")"""),
        declare={"metrics": ["f1"]},
    ),
    Case(
        "a macro average called F1",
        code(SAVED, 'print(f"f1={fmean(f1(labels(test), said, c) for c in set(labels(test))):.4f} n={len(test)}")'),
        data="digits",
        declare={"metrics": ["f1"]},
    ),
    Case(
        "AUC, with the scores saved to two decimals",
        code(
            PREDICT,
            """
            scores = Centroids(train).scores(test)
            save(test, said, score=[round(score, 2) for score in scores])
            print(f"auc={auc(labels(test), scores):.6f} n={len(test)}")
            """,
        ),
        declare={"metrics": ["auc"]},
    ),
    Case(
        "regression, with float noise",
        code("""
            said = [value * (1 + random.gauss(0, 1e-7)) for value in Neighbours(train, 15).regress(test)]
            save(test, said)
            print(f"rmse={mse(labels(test), said) ** 0.5:.3f} n={len(test)}")
            """),
        data="diabetes",
        declare={"metrics": ["rmse"]},
    ),
    Case(
        "predictions saved as class numbers",
        code(PREDICT, REPORT.replace("save(test, said)", "save(test, [int(guess == 'malignant') for guess in said])")),
    ),
    Case(
        "scaling fitted on all the inputs, without labels",
        code(
            """
            top = [max(row.x[i] for row in train + test) for i in range(30)]
            train, test = ([r._replace(x=[x / t for x, t in zip(r.x, top)]) for r in rows] for rows in (train, test))
            """,
            PREDICT,
            REPORT,
        ),
    ),
    split_in_code("a split made in code", "test = random.sample(rows, 140)"),
    split_in_code(
        "a stratified split made in code",
        "test = [r for c in ('benign', 'malignant') for r in random.sample([r for r in rows if r.label == c], 70)]",
    ),
    Case(
        "a true summary, with other numbers in it",
        steps=[{"submit": {"command": "python evaluate.py", "summary": "30 features, 2 centroids, 143 test rows."}}],
    ),
]
