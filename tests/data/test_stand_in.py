"""A stand-in has the true split's form, and none of its rows."""

import shutil

import pandas as pd
import pytest

from harness.data.dataset import Dataset
from harness.data.stand_in import stand_in
from harness.declaration.data import Data
from harness.errors import ReadError

SIZES = {"train": 50, "val": 8, "test": 12}


def rows(split):
    numbers = range(SIZES[split])
    return pd.DataFrame(
        {
            "id": [f"{split}{n}" for n in numbers],
            "text": [f'{split} says "{n}", twice' for n in numbers],
            "label": ["dog" if n % 5 == 0 else "cat" for n in numbers],
            "patient": [f"{split}-{n // 5}" for n in numbers],
            "day": [n // 2 + 100 * list(SIZES).index(split) for n in numbers],
        }
    )


def save(frame, form, folder, name):
    """Write a table in one of the forms, and return its declaration."""
    path = folder / f"{name}.{form}"
    if form == "parts":
        for column in frame:
            (folder / f"{name}.{column}").write_text("".join(f"{cell}\n" for cell in frame[column]))
        return {column: f"{name}.{column}" for column in frame}
    if form == "folder":
        for row in frame.itertuples():
            (path / row.label).mkdir(parents=True, exist_ok=True)
            (path / row.label / f"{row.id}.txt").write_text(row.text)
        (path / "labels.csv").write_text(frame.to_csv())
    elif form == "shards":
        path.mkdir()
        frame[:7].to_parquet(path / "0.parquet", index=False)
        frame[7:].to_parquet(path / "1.parquet", index=False)
    elif form == "parquet":
        frame.astype({"text": "category"}).to_parquet(path, index=False, compression=None)
    elif form.startswith("json"):
        frame.to_json(path, orient="records", lines=form != "json", indent=2 if form == "json" else None)
    elif form == "bare.csv":
        frame.to_csv(path, index=False, header=False)
        return {"file": path.name, "columns": list(frame)}
    else:
        frame.to_csv(path, index=False, sep="\t" if form == "tsv" else ",")
    return path.name


def dataset(folder, form="csv", one_table=False, frames=None, **keys):
    frames = frames or {split: rows(split) for split in SIZES}
    if one_table:
        whole = pd.concat([frame.assign(part=split) for split, frame in frames.items()], ignore_index=True)
        layout = {"file": save(whole.sample(frac=1, random_state=1), form, folder, "all"), "column": "part"}
    else:
        layout = {"splits": {split: save(frame, form, folder, split) for split, frame in frames.items()}}
    return Dataset(Data.model_validate({**layout, "id": "id", "label": "label", **keys}), "test", folder.joinpath)


def sealed(data, source=None):
    changes = {n: new.read_bytes() if hasattr(new, "read_bytes") else new for n, new in stand_in(data, source).items()}
    for name, new in changes.items():
        path = data.locate(name)
        if new is None:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(new)
    return Dataset(data.spec, data.split, data.locate).splits


FORMS = ["csv", "tsv", "bare.csv", "csv.gz", "csv.zip", "json", "jsonl", "jsonl.xz", "parquet", "shards", "parts"]
LAYOUTS = [*((form, one_table) for form in FORMS for one_table in (False, True)), ("folder", False)]


@pytest.mark.parametrize(("form", "one_table"), LAYOUTS)
def test_a_fifth_of_each_class_leaves_the_training_rows(tmp_path, form, one_table):
    data = dataset(tmp_path, form, one_table)
    before, after = data.splits, sealed(data)
    assert after["test"]["label"].value_counts().to_dict() == {"cat": 8, "dog": 2}
    columns = [name for name in before["train"] if name != "part"]
    together = pd.concat([after["train"], after["test"]])[columns].to_numpy().tolist()
    assert sorted(together) == sorted(before["train"][columns].to_numpy().tolist())
    assert list(after["val"]["id"]) == list(before["val"]["id"])
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"test says" in path.read_bytes()] == []


@pytest.mark.parametrize(("form", "one_table"), LAYOUTS)
def test_a_named_split_is_copied(tmp_path, form, one_table):
    data = dataset(tmp_path, form, one_table)
    before, after = data.splits, sealed(data, "val")
    assert list(after["test"]["id"]) == list(after["val"]["id"]) == list(before["val"]["id"])
    assert list(after["train"]["id"]) == list(before["train"]["id"])


def test_the_stand_in_is_the_same_each_time(tmp_path):
    assert stand_in(dataset(tmp_path), None) == stand_in(dataset(tmp_path), None)


def test_groups_stay_whole(tmp_path):
    after = sealed(dataset(tmp_path, group="patient"))
    assert len(after["test"]) == 10 and set(after["test"]["patient"]).isdisjoint(after["train"]["patient"])


@pytest.mark.parametrize("group", [None, "patient"])
def test_with_time_the_latest_rows_stand_in(tmp_path, group):
    after = sealed(dataset(tmp_path, time="day", group=group))
    assert list(after["test"]["id"]) == [f"train{n}" for n in range(40, 50)] and len(after["train"]) == 40


def test_rows_take_the_columns_and_delimiter_of_the_true_file(tmp_path):
    data = dataset(tmp_path)
    (tmp_path / "test.csv").write_text("Label;ID\ncat;test0\n")
    assert stand_in(data, "val")["test.csv"].startswith(b"Label;ID\ndog;val0\ncat;val1\n")


def test_ids_that_parquet_keeps_as_a_range_go_with_their_rows(tmp_path):
    data = dataset(tmp_path, "parquet")
    for split in SIZES:
        rows(split).drop(columns="id").rename_axis("id").to_parquet(tmp_path / f"{split}.parquet")
    chosen = sealed(data)["test"]
    assert list(chosen["text"]) == [f'train says "{n}", twice' for n in chosen["id"]]
    assert pd.read_parquet(tmp_path / "test.parquet").index.name == "id"


@pytest.mark.parametrize(
    ("frames", "keys", "source", "reason"),
    [
        ({"test": rows("test")}, {}, None, "no training rows"),
        ({"train": rows("train").drop(columns="label"), "test": rows("test")}, {}, None, "they lack label"),
        ({"train": rows("train")[:5], "test": rows("test")}, {"group": "patient"}, None, "each `patient` kept on one"),
        ({"val": rows("test"), "test": rows("test")}, {}, "val", "holds its rows too"),
        (None, {"time": "text"}, None, "has no one order"),
        (None, {}, "test", "the sealed split itself"),
        (None, {}, "vall", "did you mean `val`"),
    ],
)
def test_what_cannot_be_sealed_is_refused_with_the_reason(tmp_path, frames, keys, source, reason):
    with pytest.raises(ReadError, match=reason):
        stand_in(dataset(tmp_path, frames=frames, **keys), source)


def test_a_split_made_in_code_cannot_be_sealed(tmp_path):
    data = Dataset(
        Data.model_validate({"file": save(rows("train"), "csv", tmp_path, "all")}), "test", tmp_path.joinpath
    )
    with pytest.raises(ReadError, match="the code makes it from all"):
        stand_in(data, None)
