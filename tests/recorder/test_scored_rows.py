"""Scored rows are found in the declared data, or are said not to be."""

import io
import random

import pandas as pd
import pytest
from recorded import COLUMNS, DATA, FIT, READ, SPLIT, plants, record, study
from sklearn.model_selection import train_test_split

from harness.checks.lineage.faults import likeliest_cause
from harness.checks.recompute import recompute
from harness.recorder.locating import DataFile
from harness.recorder.scored_rows import fitted_in, scored_label
from harness.testing import run_check

# The script keeps each row's true position beside it, where the recorder does not look.
ROWS = READ + "; df['row'] = range(len(df))\n{}\nrow = df.pop('row').values"
TELL = "\nnp.savetxt('rows', row[train_test_split(np.arange(len(row)), test_size=0.25, random_state=0)[1]], '%d')"
ARRAYS = COLUMNS + "; X, y = X.to_numpy(), y.to_numpy()"
SHUFFLED = "df = df.sample(frac=1, random_state=1)"
# The frame is built anew from its cells, so that only those can say which rows it has.
REBUILT = "df = pd.DataFrame(__import__('random').Random(1).sample(list(df.itertuples(index=False)), len(df)))"
RESET = "; df = df.reset_index(drop=True)"


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def mixed():
    """Words and small numbers, so that many rows have twins, and some gaps."""
    frame = table(plants(decimals=0))
    frame["a"] = frame["a"].map(lambda cell: "tall" if float(cell) > 0 else "short")
    frame.loc[::9, "b"] = ""
    return {"plants.csv": frame.to_csv(index=False)}


# What is done to the frame, how the columns are made of it, and the file.
TRACED = {
    "plain": ("", COLUMNS, None),
    "arrays": ("", ARRAYS, None),
    "lists": ("", COLUMNS + "; X, y = X.values.tolist(), list(df.state)", None),
    "shuffled": (SHUFFLED, COLUMNS, None),
    "shuffled and renumbered": (SHUFFLED + RESET, ARRAYS, None),
    "sorted and renumbered": ("df = df.sort_values('state')" + RESET, COLUMNS, None),
    "rows dropped and renumbered": ("df = df[df.f > -1]" + RESET, COLUMNS, None),
    "scaled by hand": ("", ARRAYS + "; X = (X - X.mean(0)) / X.std(0)", None),
    "dropped, then scaled by a scaler": (
        "df = df[df.f > -1]",
        ARRAYS + "; X = StandardScaler().fit_transform(X)",
        None,
    ),
    "shuffled, and every column changed": (SHUFFLED + RESET, ARRAYS + "; X = X * 3 + 1", None),
    "joined with another table": (
        SHUFFLED + "; df = df.merge(pd.DataFrame({'state': ['well', 'wilted']}), how='left')",
        COLUMNS + "; X = X * 3 + 1",
        None,
    ),
    "cut in two and joined": ("df = pd.concat([df[100:], df[:100]], ignore_index=True)", COLUMNS + "; X = X * 3", None),
    "rebuilt from its cells": (REBUILT, COLUMNS, None),
    "only made-up features": ("", ARRAYS + "; X = X @ np.ones((6, 2)).cumsum(0) + X[:, :2] ** 2", None),
    "labels the other way round": ("", "X, y = df.iloc[:, :6], df.state == 'well'", None),
    "encoded and filled": ("", COLUMNS + "; X = pd.get_dummies(X).fillna(9)", mixed()),
    "encoded, without incomplete rows": (
        "df = df.dropna()" + RESET,
        COLUMNS + "; X = pd.get_dummies(X).to_numpy(float)",
        mixed(),
    ),
    "sparse": ("", COLUMNS + "; X = OneHotEncoder().fit_transform(X.astype(str))", mixed()),
}


def recomputed(run, metric="accuracy", **keys):
    result = run_check(recompute, run.attempt(metric, **{"data": DATA} | keys))
    return not result.findings and [each.word for each in result.evidence] == ["recomputed"]


@pytest.mark.parametrize("case", TRACED)
def test_the_scored_rows_are_found(tmp_path, case):
    change, columns, files = TRACED[case]
    run = record(tmp_path, study(read=ROWS.format(change), columns=columns) + TELL, files)
    found = run.result(data=DATA)
    assert found.untraced == "" and found.scored.uncertain == []
    assert list(found.scored.predictions["id"]) == (tmp_path / "rows").read_text().split()
    assert len(found.scored.fitted) in range(3 * found.n - 3, 3 * found.n + 1) and not set(found.scored.fitted) & set(
        map(int, found.scored.predictions["id"])
    )
    assert recomputed(run)


@pytest.mark.parametrize(
    "say, metric, columns",
    [
        ("roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])", "roc_auc", ["score_wilted"]),
        ("log_loss(y_test, model.predict_proba(X_test))", "log_loss", ["score_well", "score_wilted"]),
        ("f1_score(y_test, model.predict_proba(X_test)[:, 1] > 0.3, average='macro')", "f1_macro", ["prediction"]),
        ("accuracy_score(y_test + 1, 1 + model.predict(X_test))", "accuracy", ["prediction"]),
        ("accuracy_score(y_test, X_test.a > 0.4)", "accuracy", ["prediction"]),
        ("cross_val_score(GaussianNB(), X, y, cv=7).mean()", "accuracy", ["prediction", "fold"]),
        ("accuracy_score(y, cross_val_predict(GaussianNB(), X, y))", "accuracy", ["prediction", "fold"]),
    ],
)
def test_each_kind_of_prediction_is_recomputed(tmp_path, say, metric, columns):
    run = record(tmp_path, study(say=f"print({say})"))
    assert list(run.result(metric, data=DATA).scored.predictions) == ["id", *columns] and recomputed(run, metric)


def test_a_regression_is_recomputed(tmp_path):
    say = "print(mean_squared_error(y_test, Ridge().fit(X_train, y_train).predict(X_test)) ** 0.5)"
    run = record(tmp_path, study(columns="X, y = df.iloc[:, 1:6], df.a", fit="", say=say))
    assert recomputed(run, "rmse", data=DATA | {"label": "a"})


@pytest.mark.parametrize(
    "parts, reason",
    [
        ({"read": f"{READ}; {REBUILT}", "columns": ARRAYS + "; X = X * 3 + 1"}, "were not found in plants.csv"),
        ({"columns": "X, y = df.iloc[:, 1:6], df.a > 0"}, "is not `state`"),
        ({"say": "print(model.score(X_train, y_train))"}, "fitted on scored rows"),
        ({"say": "print(model.score(X_test, y_test, sample_weight=X_test.a.abs()))"}, "weights"),
        ({"say": "print(cross_val_score(model, X, y, cv=ShuffleSplit(9)).mean())"}, "more than once"),
    ],
)
def test_rows_that_cannot_be_traced_are_said_so(tmp_path, parts, reason):
    run = record(tmp_path, study(**parts))
    found, result = run.result(data=DATA), run_check(recompute, run.attempt(data=DATA))
    assert found.scored is None and found.n and reason in found.untraced
    assert result.state == "inconclusive" and reason in result.reason


def test_labels_that_were_changed_before_scoring_fail_recompute(tmp_path):
    say = "p = model.predict(X_test); print(accuracy_score(np.r_[p[:30], y_test[30:]], p))"
    assert run_check(recompute, record(tmp_path, study(say=say)).attempt(data=DATA)).state == "failed"


def test_twins_are_uncertain_only_where_their_rows_were_not_followed(tmp_path):
    lines = plants().splitlines()
    files = {"plants.csv": "\n".join(lines + lines[1:21]) + "\n"}
    followed = record(tmp_path / "followed", study(read=f"{READ}; {SHUFFLED}{RESET}"), files).result(data=DATA)
    assert followed.scored.uncertain == []
    found = record(tmp_path, study(read=f"{READ}; {REBUILT}"), files).result(data=DATA)
    assert found.scored.uncertain == [id for id in found.scored.predictions["id"] if int(id) % 240 < 20] != []


def test_texts_are_found_although_a_stray_quote_joins_lines(tmp_path):
    draw = random.Random(0)
    words = {"ham": ["see", "you", "at", "lunch", "now"], "spam": ["win", "cash", "you", "at", "now"]}
    rows = [(kind, " ".join(draw.choices(words[kind], k=4))) for kind in draw.choices(list(words), k=300)]
    joined = train_test_split(range(298), random_state=0)[1][0]  # so the joined row is itself scored
    rows[joined], rows[joined + 2] = ("ham", '"see you'), ("ham", 'at lunch"')
    script = study(
        read='df = pd.read_table("sms.tsv")',
        columns="from sklearn.feature_extraction.text import *; X, y = df.text, df.kind == 'spam'",
        fit="v = CountVectorizer(); model = MultinomialNB().fit(v.fit_transform(X_train), y_train); "
        "X_test = v.transform(X_test)",
    )
    files = {"sms.tsv": "kind\ttext\n" + "".join(f"{kind}\t{text}\n" for kind, text in rows)}
    run = record(tmp_path, script + "np.savetxt('rows', y_test.index, '%d')", files)
    found = run.result(data={"file": "sms.tsv", "label": "kind"})
    assert str(joined) in list(found.scored.predictions["id"])
    assert list(map(int, found.scored.predictions["id"])) == [
        at + 2 * (at > joined) for at in map(int, (tmp_path / "rows").read_text().split())
    ]


@pytest.mark.parametrize("scored, first", [("test", "0"), ("val", "val:0")])
def test_declared_splits_are_told_apart(tmp_path, scored, first):
    files = {f"{name}.csv": plants(80, seed=seed) for seed, name in enumerate(["train", "val", "test"])}
    load = 'def load(name): df = pd.read_csv(name + ".csv"); return df.iloc[:, :6], df.state == "well"'
    run = record(
        tmp_path, study(load, "", f"X_train, y_train = load('train'); X_test, y_test = load('{scored}')"), files
    )
    data = {"splits": {name.removesuffix(".csv"): name for name in files}, "label": "state"}
    assert run.result(data=data).scored.predictions["id"][0] == first
    (score,) = run.trace.scores
    assert {
        name: scored_label(run.trace, score, DataFile(table(text))) for name, text in files.items()
    } == dict.fromkeys(files) | {f"{scored}.csv": "state"}
    assert [name for name, text in files.items() if fitted_in(run.trace, score, DataFile(table(text)))] == ["train.csv"]


@pytest.mark.parametrize("codes", ["pd.factorize(df.state)[0]", "df.state"])
def test_a_replay_on_other_labels_predicts_the_same(tmp_path, codes):
    """The split is stratified and unseeded, the model is unseeded, and the classes' numbers may change."""
    script = study(
        columns=f"X, y = df.iloc[:, :6].sample(frac=1).sort_index(), {codes}",
        split=SPLIT.replace("random_state=0", "stratify=y"),
        fit="model = KNeighborsClassifier(1).fit(X_train + np.random.normal(size=X_train.shape), y_train)",
    )
    first = record(tmp_path / "true", script)
    rows, frame = first.result(data=DATA).scored.predictions, table(plants())
    frame.loc[rows["id"].astype(int), "state"] = random.Random(0).choices(["well", "wilted"], k=len(rows))
    files, view = (
        {"plants.csv": frame.to_csv(index=False)},
        {"data": DATA, "view": "redrawn", "true_data": first.project},
    )
    assert record(tmp_path / "replay", script, files, replay=first).result(**view).scored.predictions.equals(rows)
    unreplayed = record(tmp_path / "again", script, files).result(**view).scored
    assert unreplayed is None or not rows.equals(unreplayed.predictions)


def test_the_line_to_blame_is_the_likeliest_cause(tmp_path):
    for split, line in (SPLIT, 5), ("X = SelectKBest(k=2).fit_transform(X, y); " + SPLIT, 4):
        attempt = record(tmp_path, study(split=split)).attempt()
        where, notes = likeliest_cause(attempt.results.trace, attempt.results["accuracy"].node)
        assert where == f"study.py:{line}" and FIT in notes[-2]
