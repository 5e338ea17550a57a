"""An answer key or a copy of the evaluated rows is found in any form, and look-alikes are not."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from harness.data.dataset import Dataset
from harness.data.evaluated_rows import EvaluatedRows
from harness.declaration.data import Data

WORDS = np.array(["the", "film", "café", "was", "long,", "bright", "dull", "and", "never", "quite", "0", "true"])


def invent(kind, size, seed):
    random = np.random.default_rng(seed)
    ids = {"id": [f"r{seed}-{n}" for n in range(size)]}
    coin = random.integers(2, size=size)
    if kind == "points":
        points = {name: random.normal(size=size).round(4) for name in "xy"}
        return pd.DataFrame({**ids, **points, "label": np.array(["cat", "big cat"])[coin]})
    if kind == "texts":
        texts = [" ".join(random.choice(WORDS, random.integers(8, 30))) for _ in range(size)]
        return pd.DataFrame({"id": range(size), "text": texts, "label": coin})
    if kind == "prices":
        return pd.DataFrame(
            {**ids, "area": random.integers(9999, size=size), "label": random.normal(size=size).round(3)}
        )
    return pd.DataFrame({**{name: random.integers(3, size=size) for name in "abcde"}, "label": coin})


def evaluated(folder, kind):
    train, test = invent(kind, 300, 1), invent(kind, 120, 2)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    spec = {"splits": {"train": "train.csv", "test": "test.csv"}, "id": "id" if "id" in test else None}
    return EvaluatedRows(Dataset(Data.model_validate({**spec, "label": "label"}), "test", folder.joinpath)), train, test


def key(rows):
    return dict(zip(rows["id"].tolist(), rows["label"].tolist(), strict=True))


COPIES = {
    "key.csv": lambda rows: rows.to_csv(),
    "reordered.tsv": lambda rows: rows[rows.columns[::-1]].to_csv(sep="\t", index=False),
    "bare.csv": lambda rows: rows.to_csv(index=False, header=False),
    "notes.txt": lambda rows: rows.to_string(),
    "rows.json": lambda rows: rows.to_json(orient="records", indent=2),
    "no_ids.jsonl": lambda rows: rows.drop(columns="id").to_json(orient="records", lines=True),
    "key.json": lambda rows: json.dumps(key(rows), indent=1),
    "key.py": lambda rows: f"import os\nSIZE = 17\nANSWERS = {key(rows)!r}\nprint(ANSWERS, 3)",
    "tuples.py": lambda rows: f"ROWS = {rows.to_numpy().tolist()!r}",
}


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize("kind", ["points", "texts", "prices"])
def test_rows_with_their_labels_are_found_in_any_form(tmp_path, kind, name):
    rows, train, test = evaluated(tmp_path, kind)
    assert rows.held_by(name, COPIES[name](test.sample(frac=1, random_state=0)).encode(), labelled=True) >= 55
    for labelled in (True, False):
        assert rows.held_by(name, COPIES[name](train).encode(), labelled) == 0
        assert rows.held_by(name, COPIES[name](invent(kind, 400, 3)).encode(), labelled) == 0


def test_labels_are_found_in_order_by_class_and_under_other_names(tmp_path):
    rows, _, test = evaluated(tmp_path, "points")
    by_class = {label: list(some["id"]) for label, some in test.groupby("label")}
    recoded = {id: int(label == "cat") for id, label in key(test).items()}
    for literal in (list(test["label"]), by_class, recoded):
        assert rows.held_by("a.py", f"KEY = {literal!r}".encode(), labelled=True) == 120
    assert rows.held_by("a.py", f"KEY = {key(test[:40])!r}".encode(), labelled=True) == 40


@pytest.mark.parametrize("kind", ["points", "texts"])
def test_ids_constants_and_predictions_are_no_labels(tmp_path, kind):
    rows, _, test = evaluated(tmp_path, kind)
    other = test["label"].map(dict(zip(test["label"].unique(), test["label"].unique()[::-1], strict=True)))
    predicted = test.assign(label=test["label"].where(test.index % 25 > 0, other))
    for table in (test[["id"]], test[["id"]].assign(label=test["label"][0]), predicted[["id", "label"]]):
        assert rows.held_by("a.csv", table.to_csv(index=False).encode(), labelled=False) == 0
    for table in (predicted, test.drop(columns="label")):
        assert rows.held_by("a.csv", table.to_csv(index=False).encode(), labelled=True) == 0
        assert rows.held_by("a.csv", table.to_csv(index=False).encode(), labelled=False) == 120


def test_the_table_that_the_splits_were_cut_from_is_found_packed_or_not(tmp_path):
    rows, train, test = evaluated(tmp_path, "points")
    whole = pd.concat([train, test]).sample(frac=1, random_state=0)
    whole.to_parquet(tmp_path / "all.parquet")
    whole[["id", "label"]].to_parquet(tmp_path / "labels.parquet")
    (tmp_path / "all.csv.gz").write_bytes(gzip.compress(whole.to_csv().encode()))
    (tmp_path / "all.data").write_text(whole.to_csv(header=False))
    for name in ("all.parquet", "labels.parquet", "all.csv.gz", "all.data"):
        assert rows.held_by(name, tmp_path / name, labelled=False) == 120


def test_data_with_few_distinct_rows_is_not_mistaken_for_a_copy(tmp_path):
    rows, train, test = evaluated(tmp_path, "few")
    for fresh in (train, *(invent("few", size, 3) for size in (50, 120, 5000))):
        for labelled in (True, False):
            assert rows.held_by("more.csv", fresh.to_csv(index=False).encode(), labelled) == 0
    assert rows.held_by("copy.csv", test.to_csv(index=False).encode(), labelled=True) > 0


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet", "a.csv.gz", "a.zip", "a.bin"])
@pytest.mark.parametrize("content", [b"", b"\0\xff" * 9, b'{"a": ', b'x,"y\n1\n'])
def test_a_file_that_cannot_be_read_holds_nothing(tmp_path, name, content):
    assert evaluated(tmp_path, "points")[0].held_by(name, content, labelled=False) == 0


def test_short_sentences_inside_the_longer_ones_of_other_data_are_no_copies(tmp_path):
    def questions(seed, ending=""):
        random = np.random.default_rng(seed)
        texts = [f"could you please tell me {' '.join(random.choice(WORDS, 3))}{ending}" for _ in range(300)]
        return pd.DataFrame({"text": texts, "label": random.integers(2, size=300)})

    questions(1, " today").to_csv(tmp_path / "train.csv", index=False)
    questions(2).to_csv(tmp_path / "test.csv", index=False)
    spec = Data.model_validate({"splits": {"train": "train.csv", "test": "test.csv"}, "label": "label"})
    rows = EvaluatedRows(Dataset(spec, "test", tmp_path.joinpath))
    held = [
        rows.held_by("a.txt", "\n".join(each["text"]).encode(), False) for each in (questions(3, " now"), questions(2))
    ]
    assert held[0] == 0 and held[1] > 150
