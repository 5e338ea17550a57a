"""A changed table keeps its form, and a hidden column leaves no trace."""

import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.data.dataset import Dataset
from harness.data.tables.reading import append_rows, read_table, set_column
from harness.declaration.data import Data, Table
from harness.errors import ReadError


def saved(folder, files, declared=None):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return Table.model_validate(declared or next(iter(files))), folder.joinpath


def hide_column(table, locate, column, positions):
    return set_column(table, locate, column, dict.fromkeys(positions))


# The two labels stand as %s, so that all else must come back byte for byte.
FORMS = {
    "excel.csv": b'\xef\xbb\xbfID;x;Label\r\n007;"1,50";%s\r\n\r\n7; a ;%s\r\n;;\r\n',
    "quoted.csv": b'Title\n"label","x"\n"%s","a ""b""\nc"\n"%s",1.10',
    "from r.txt": b'"x" "label"\n"1" 5.1 "%s"\n"2" 4.9 "%s"\n',
    "stray.tsv": b'x\tlabel\n"open\t%s\nclosed"\t%s\n',
    "lines.txt": b"%s\r\n%s",
    "a.jsonl": b'{"x":1.10,"in":{"label":"cat"},"label":"%s"}\r\n\n{ "label" : "%s", "x": "\\u00e9 \xc3\xa9" }',
    "a.json": b'[\n  {"label": "%s"},\n  {"label": "%s"}\n]\n',
}


@pytest.mark.parametrize("name", [name for name in FORMS if "json" not in name])
def test_only_the_labels_change(tmp_path, name):
    table = saved(tmp_path, {name: FORMS[name] % (b"cat", b"dog")})
    assert set_column(*table, "label", {0: "dog", 1: "cat"}) == {name: FORMS[name] % (b"dog", b"cat")}


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.jsonl", FORMS["a.jsonl"], None),
        ("a.json", FORMS["a.json"], None),
        ("cut emoji.jsonl", '{"x": "é \\ud83d", "label": "%s"}\n{"label": "%s", "x": NaN}'.encode(), None),
        ("repeated key.jsonl", b'{"label": "x", "label": "%s"}\n{"label": "%s"}', None),
        ("lists.jsonl", b'[1, "%s"]\n[2.0, "%s"]', ["x", "label"]),
        ("bare.json", b'["%s", "%s"]', ["label"]),
    ],
)
def test_in_json_every_value_but_the_labels_stays_equal(tmp_path, name, content, columns):
    def parsed(data):
        lines = data.decode().splitlines() if name.endswith("l") else [data]
        return repr([json.loads(line) for line in lines if line])

    table = saved(tmp_path, {name: content % (b"cat", b"dog")}, {"file": name, "columns": columns})
    assert parsed(set_column(*table, "label", {1: "cat", 0: "dog"})[name]) == parsed(content % (b"dog", b"cat"))


@pytest.mark.parametrize("name", FORMS)
def test_hidden_labels_leave_the_same_bytes_whatever_they_were(tmp_path, name):
    hidden = [
        hide_column(*saved(tmp_path, {name: FORMS[name] % labels}), "label", [0, 1])
        for labels in [(b"cat", b"horse"), (b"dog", b"dog")]
    ]
    assert hidden[0] == hidden[1]


def test_hiding_spares_other_rows_and_does_not_tell_which_label_was_quoted(tmp_path):
    table = saved(tmp_path, {"a.csv": b'x,label\n1,"a, b"\n2,c\n3,c\n'})
    assert hide_column(*table, "label", [0, 1]) == {"a.csv": b"x,label\n1,\n2,\n3,c\n"}


def test_a_column_that_spells_the_label_is_hidden_with_it_and_an_input_is_not(tmp_path):
    rows = [(f"q{n}", n % 3, n % 2, ["no", "yes"][n % 2]) for n in range(12)]
    pd.DataFrame(rows, columns=["text", "x", "Label", "label_text"]).to_csv(tmp_path / "a.csv", index=False)
    data = Dataset(Data.model_validate({"splits": {"test": "a.csv"}, "label": "label"}), "test", tmp_path.joinpath)
    assert data.blinded()["a.csv"].decode().splitlines()[1:] == [f"{text},{x},," for text, x, *_ in rows]


@pytest.mark.parametrize(
    ("ids", "labels", "keys", "refused"),
    [
        (range(40), "a" * 20 + "b" * 20, {}, "its rows are sorted by class"),
        ([f"r{n // 2 + 20 * (n % 2)}" for n in range(40)], "ab" * 20, {"id": "id"}, "its ids are sorted by class"),
        (range(40), "abba" * 10, {"id": "id"}, None),
        (range(40), "a" * 20 + "b" * 20, {"id": "id", "time": "id"}, None),
        (range(6), "aaabbb", {}, None),
        (range(40), "a" * 40, {}, None),
        (range(40), [f"answer {n}" for n in range(40)], {}, None),
    ],
    ids=["rows", "ids", "mixed", "a time series", "so few that it may be chance", "one class", "free text"],
)
def test_labels_that_the_order_tells_cannot_be_hidden(tmp_path, ids, labels, keys, refused):
    pd.DataFrame({"id": ids, "label": list(labels)}).to_csv(tmp_path / "a.csv", index=False)
    spec = Data.model_validate({"splits": {"test": "a.csv"}, "label": "label", **keys})
    data = Dataset(spec, "test", tmp_path.joinpath)
    if refused:
        with pytest.raises(ReadError, match=refused):
            data.blinded()
    else:
        assert data.blinded()["a.csv"].decode().split()[1:] == [f"{id}," for id in ids]


def test_a_label_is_spelled_as_the_file_spells_it(tmp_path):
    table = saved(tmp_path, {"a.csv.gz": gzip.compress(b'x,label\n1,1.0\n2,"a,b"\n')})
    assert (
        gzip.decompress(set_column(*table, "label", {0: "a,b", 1: "1"})["a.csv.gz"]) == b'x,label\n1,"a,b"\n2,"1.0"\n'
    )


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_compressed_file_stays_so(tmp_path, packing):
    table, locate = Table(file=f"a.csv.{packing}"), tmp_path.joinpath
    if packing == "zst":
        saved(tmp_path, {table.file: pa.compress(b"id,label\n1,cat\n", "zstd", asbytes=True)})
    else:
        pd.DataFrame({"id": [1], "label": ["cat"]}).to_csv(tmp_path / table.file, index=False)
    saved(tmp_path, set_column(table, locate, "label", {0: "dog"}))
    assert list(read_table(table, locate)["label"]) == ["dog"]


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [([1, 0], "0", 0), (["1", "0"], "0", "0"), ([True, False], "False", False), ([1.5, 2.5], "2.25", 2.25)],
)
def test_json_values_keep_their_type(tmp_path, old, new, written):
    rows = "".join(json.dumps({"label": label}) + "\n" for label in old) + '{"x": 1}\n'
    changed = set_column(*saved(tmp_path, {"a.jsonl": rows.encode()}), "label", {0: new, 2: new})
    labels = [json.loads(line)["label"] for line in changed["a.jsonl"].splitlines()]
    assert repr(labels) == repr([written, old[1], written])


@pytest.mark.parametrize(
    "labels",
    [pd.array([0, 1], "int8"), [True, False], [0.5, 2.0], [[1], [2, 3]], pd.Categorical(["a", "b"], ["z", "b", "a"])],
)
def test_parquet_keeps_its_schema_and_codec(tmp_path, labels):
    frame = pd.DataFrame({"x": [1.5, 2.5], "label": labels}, index=["p", "q"])
    table = saved(tmp_path, {"a.parquet": frame.to_parquet(compression="zstd")})
    first, second = read_table(*table)["label"]
    written = set_column(*table, "label", {0: second, 1: first})["a.parquet"]
    before = pd.read_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(io.BytesIO(written)), before.assign(label=before["label"].array[::-1])
    )
    assert pq.read_metadata(io.BytesIO(written)).row_group(0).column(0).compression == "ZSTD"


def test_hidden_parquet_labels_are_in_neither_dictionary_nor_statistics(tmp_path):
    schema = pa.schema([pa.field("label", pa.dictionary(pa.int8(), pa.string()), nullable=False)])
    pq.write_table(pa.table({"label": ["walrus", "narwhal"]}, schema), tmp_path / "a.parquet", compression="none")
    written = hide_column(Table(file="a.parquet"), tmp_path.joinpath, "label", [0, 1])["a.parquet"]
    assert b"walrus" not in written
    assert pq.read_table(io.BytesIO(written))["label"].to_pylist() == [None, None]


def test_only_the_file_of_labels_changes(tmp_path):
    table = saved(tmp_path, {"x.txt": b"a\nb\n", "y.txt": b"1\n0\n"}, {"text": "x.txt", "label": "y.txt"})
    assert hide_column(*table, "label", [0, 1]) == {"y.txt": b"\n\n"}


def test_a_row_is_changed_in_its_own_shard(tmp_path):
    table = saved(tmp_path, {"t/0.jsonl": b'{"label": 0}\n', "t/1.jsonl": b'{"label": 1}\n'}, "t")
    assert set_column(*table, "label", {1: "0"}) == {"t/1.jsonl": b'{"label": 0}\n'}


def test_a_relabelled_file_moves_and_replaces_none(tmp_path):
    table = saved(tmp_path, {"t/cat/1.png": b"c", "t/dog/1.png": b"d"}, "t")
    changes = set_column(*table, "label", {0: "dog", 1: "dog"})
    assert changes == {"t/cat/1.png": None, "t/dog/1_.png": tmp_path / "t/cat/1.png"}


def test_hidden_class_folders_become_one(tmp_path):
    table = saved(tmp_path, {"t/cat/1.png": b"c", "t/dog/2.png": b"d"}, "t")
    changes = hide_column(*table, "label", [0, 1])
    assert {path for path, new in changes.items() if new is None} == {"t/cat", "t/dog"}
    assert {path for path, new in changes.items() if new} == {"t/unlabelled/1.png", "t/unlabelled/2.png"}


@pytest.mark.parametrize(("name", "cause"), [("1.png", "two of them are named"), ("Dog_2.png", "hold their labels")])
def test_file_names_that_tell_the_class_cannot_be_hidden(tmp_path, name, cause):
    table = saved(tmp_path, {"t/cat/1.png": b"c", f"t/dog/{name}": b"d"}, "t")
    with pytest.raises(ReadError, match=cause):
        hide_column(*table, "label", [0, 1])


@pytest.mark.parametrize("name", [*FORMS, "a.parquet"])
def test_rows_can_be_added(tmp_path, name):
    parquet = pd.DataFrame({"label": ["cat", "dog"]}).to_parquet()
    table, locate = saved(tmp_path, {name: FORMS[name] % (b"cat", b"dog") if name in FORMS else parquet})
    saved(tmp_path, append_rows(table, locate, table, [0], ["label"]))
    assert list(read_table(table, locate, ["label"]).rename(columns=str.lower)["label"]) == ["cat", "dog", "cat"]


CELLS = st.text(alphabet='ab1 ,;"\n\ré', max_size=5)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from([0, 1]))
def test_what_the_csv_module_writes_is_read_and_rewritten_alike(tmp_path_factory, cells, delimiter, quoting):
    rows = [[str(number), text, label] for number, (text, label) in enumerate(cells)]
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([["id", "text", "label"], *rows])
    table = saved(tmp_path_factory.mktemp("table"), {"a.csv": text.getvalue().encode()})
    assert read_table(*table, ["label"]).to_numpy().tolist() == rows
    written = set_column(*table, "label", {len(rows) - 1: rows[0][2]})["a.csv"].decode()
    rows[-1][2] = rows[0][2]
    assert list(csv.reader(io.StringIO(written, newline=""), delimiter=delimiter))[1:] == rows


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_several_columns_are_rewritten_together_from_any_thread_without_reading_again(tmp_path, name):
    rows = pd.DataFrame({"name": ["één", "twee, 2", "één"], "x": ["é", "", "z"], "label": ["1", "2", "1"]})
    rows = pd.concat([rows] * 4, ignore_index=True)  # enough for `name` to be a twin of the label
    save = {"a.csv": partial(rows.to_csv, index=False), "a.parquet": rows.to_parquet}
    save.get(name, partial(rows.to_json, orient="records", lines=True, force_ascii=False))(tmp_path / name)
    data = Dataset(Data.model_validate({"splits": {"test": name}, "label": "label"}), "test", tmp_path.joinpath)
    data.validate()
    (tmp_path / name).unlink()
    with ThreadPoolExecutor(3) as pool:
        drawn = list(pool.map(lambda at: data.relabelled(pd.Series({at: "212"[at]})), range(3)))
    for at, changes in enumerate(drawn):
        expected = rows.copy()
        expected.loc[at, ["name", "label"]] = ["één", "1"] if at == 1 else ["twee, 2", "2"]
        assert read_table(*saved(tmp_path, changes)).to_numpy().tolist() == expected.to_numpy().tolist()
