"""Tables are read as people save them, and what cannot be read says why."""

import bz2
import csv
import gzip
import io
import lzma
import os
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from harness.data.dataset import Dataset
from harness.data.predictions import read_predictions
from harness.data.tables import find_column, has_decimal_commas, normal_label, source, with_decimal_point
from harness.data.tables.reading import guess_table, is_folder, read_table
from harness.declaration.data import Data, Table
from harness.errors import ReadError

PLAIN = b"id,label\n007,None\n7,NA\n"
JSON_LINES = b'{"id": "007", "label": "None"}\n{"id": 7, "label": "NA"}\n'


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return packed.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(saved, declared=None, expected=("id", "label")):
        for name, content in saved.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        table = Table.model_validate(declared or next(iter(saved)))
        return read_table(table, tmp_path.joinpath, expected).to_dict("list")

    return read


SAME_ROWS = {
    "plain.csv": PLAIN,
    "excel.CSV": b"\xef\xbb\xbfid,label\r\n007,None\r\n7,NA\r\n,\r\n\r\n",
    "old mac.csv": b"id,label\r007,None\r7,NA",
    "csv module on windows.csv": b"id,label\r\r\n007,None\r\r\n7,NA\r\r\n",
    "semicolons.csv": b"id;label\n007;None\n7;NA\n",
    "tabs.csv": b"id\tlabel\n007\tNone\n7\tNA\n",
    "bars.txt": b"id|label\n007|None\n7|NA\n",
    "spaces.txt": b"id label\n007 None\n7 NA\n",
    "all quoted.csv": b'\xef\xbb\xbf"id","label"\n"007","None"\n"7","NA"\n',
    "blank lines.csv": b"\n\nid,label\n007,None\n  \n\n7,NA\n \n",
    "title.csv": b'Export of "May\n# rows, all of them, unsorted\n\nid,label\n007,None\n7,NA\n',
    "hint.csv": b"sep=;\nid;label\n007;None\n7;NA\n",
    "closing commas.csv": b"id,label,\n007,None,\n7,NA,\n",
    "padded header.csv": b" id , label\n007,None\n7,NA\n",
    "a.csv.gz": gzip.compress(PLAIN),
    "a.csv.bz2": bz2.compress(PLAIN),
    "a.csv.xz": lzma.compress(PLAIN),
    "a.csv.zst": zstd(PLAIN[:12]) + zstd(PLAIN[12:]),
    "a.zip": zipped(inner=PLAIN),
    "a.jsonl": JSON_LINES + b"\n",
    "a.jsonl.gz": gzip.compress(JSON_LINES),
    "json lines.txt": JSON_LINES,
    "lines.json": JSON_LINES,
    "array.json": b'[\n {"id": "007", "label": "None"},\n {"label": "NA",\n "id": 7}\n]',
    "array.jsonl": b'[{"id": "007", "label": "None"}, {"id": 7, "label": "NA"}]',
    "a.parquet": pd.DataFrame({"id": ["007", "7"], "label": pd.Categorical(["None", "NA"])}).to_parquet(),
}


@pytest.mark.parametrize("name", SAME_ROWS)
def test_every_form_gives_the_same_text(read, name):
    assert read({name: SAME_ROWS[name]}) == {"id": ["007", "7"], "label": ["None", "NA"]}


@pytest.mark.parametrize(
    ("name", "rows", "texts"),
    [
        ("a.csv", '1,"two\nlines, ""quoted""",x\n2,b,y\n', ['two\nlines, "quoted"', "b"]),
        ("a.csv", '1,5" nails,x\n2,"open,y\n', ['5" nails', '"open']),
        ("a.csv", "1,a\u2028b\x0c,x\n2,\x00,y\n", ["a\u2028b\x0c", "\x00"]),
        ("a.tsv", '1\t"open\tx\n2\tb\ty\n', ['"open', "b"]),
        ("a.tsv", '1\t"open\tx\n2\tclosed"\ty\n', ['"open', 'closed"']),
        ("a.tsv", '1\t"Yes," she said\tx\n2\tb\ty\n', ['"Yes," she said', "b"]),
        ("a.tsv", '1\t"two\nlines"\tx\n2\t"a\tb"\ty\n', ["two\nlines", "a\tb"]),
    ],
)
def test_quotes_lose_no_row(read, name, rows, texts):
    header = "id,text,label\n" if name == "a.csv" else "id\ttext\tlabel\n"
    assert read({name: (header + rows).encode()}) == {"id": ["1", "2"], "text": texts, "label": ["x", "y"]}


@pytest.mark.parametrize("rows", [2, 70])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t"), ("a.txt", " ")])
def test_a_header_that_lacks_the_row_names_is_read_as_pandas_reads_it(read, tmp_path, name, delimiter, quoting, rows):
    frame = pd.DataFrame({"x": range(rows), "text": "two\nlines", "label": "a b"}).rename(index="r{}".format)
    saved = {name: frame.to_csv(sep=delimiter, index_label=False, quoting=quoting).encode()}
    found = read(saved, expected=["label"])
    theirs = pd.read_csv(tmp_path / name, sep=delimiter, dtype=str)
    assert found == {"Unnamed: 0": list(theirs.index), **theirs.to_dict("list")}
    if delimiter != " " or quoting == csv.QUOTE_NONNUMERIC:  # bare words between spaces may as well be sentences
        assert guess_table(name, tmp_path / name)[1].to_dict("list") == found


def test_a_title_and_blank_lines_do_not_hide_the_row_names(read):
    found = read({"a.csv": b"Export\nid,label\nr1,7,a\n  \n,,\nr2,8,b\n"})
    assert found == {"Unnamed: 0": ["r1", "r2"], "id": ["7", "8"], "label": ["a", "b"]}


def test_a_cell_may_hold_a_whole_book(read):
    book = "line\n" * 2_000_000
    assert read({"a.csv": f'id,text\n1,"{book}"\n2,b\n'.encode()})["text"] == [book, "b"]


def test_declared_columns_stand_in_for_a_header(read):
    declared = {"file": "sms", "columns": ["label", "text"]}
    assert read({"sms": b"ham\tOk, fine\nspam\tWin\n"}, declared) == {
        "label": ["ham", "spam"],
        "text": ["Ok, fine", "Win"],
    }
    assert read({"sms": b"Label\tText\nham\tOk\n"}, declared) == {"Label": ["ham"], "Text": ["Ok"]}
    assert read({"a.jsonl": b'[1, "Ok"]\n'}, {**declared, "file": "a.jsonl"}) == {"label": ["1"], "text": ["Ok"]}


def test_files_side_by_side_keep_their_empty_lines(read):
    saved = {"x.txt": b'a, "b\r\n\r\nc\rd\r\n\r\n', "y.txt": b"1\n0\n1\n0"}
    found = read(saved, {"text": "x.txt", "label": "y.txt"})
    assert found == {"text": ['a, "b', "", "c\rd", ""], "label": ["1", "0", "1", "0"]}


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [(b"1,2\n3,4\n", b"0\n1\n"), (b"1 2\n3 4\n", b"0\n1\n"), (b",a,b\n8,1,2\n9,3,4\n", b",target\n8,0\n9,1\n")],
)
def test_arrays_saved_by_numpy_or_pandas_stand_side_by_side(read, inputs, labels):
    found = read({"X.csv": inputs, "y.csv": labels}, {"x": "X.csv", "label": "y.csv"})
    assert found == {"x": ["1,2", "3,4"], "label": ["0", "1"]}


def test_json_values_are_spelled_as_python_prints_them(read):
    found = read({"a.jsonl": b'{"a": true, "b": 1.0}\n{"b": null, "c": {"z": [1], "y": "\\ud83d"}}\n'})
    assert found == {"a": ["True", ""], "b": ["1.0", ""], "c": ["", '{"y": "\\ud83d", "z": [1]}']}


def test_parquet_values_are_spelled_as_python_prints_them(read):
    frame = pd.DataFrame({"x": [2.0, None], "ok": [True, False], "tokens": [[1], [2]], "image": [b"\xff", b"\xff"]})
    found = read({"a.parquet": frame.set_axis(pd.RangeIndex(5, 7, name="id")).to_parquet()})
    assert len(set(found.pop("image"))) == 1
    assert found == {"x": ["2.0", ""], "ok": ["True", "False"], "tokens": ["[1]", "[2]"], "id": ["5", "6"]}


def test_a_folder_has_a_row_for_each_file(read, tmp_path):
    saved = {"t/dog/a.png": b"1", "t/cat/b.png": b"1", "t/cat/c.txt": b"Hi", "t/cat/.DS_Store": b"", "t/README": b""}
    found = read(saved, "t")
    assert (found["id"], found["label"]) == (["b.png", "c.txt", "a.png"], ["cat", "cat", "dog"])
    assert found["content"][0] == found["content"][2] != found["content"][1] == "Hi"
    assert read({"t/dog/b.png": b"2"}, "t")["id"] == ["cat/b.png", "cat/c.txt", "dog/a.png", "dog/b.png"]
    assert is_folder(Table(file="t"), tmp_path.joinpath)


def test_a_folder_of_shards_is_one_table(read, tmp_path):
    saved = {"t/0.jsonl": JSON_LINES, "t/1.jsonl.gz": gzip.compress(JSON_LINES), "t/_SUCCESS": b""}
    assert read(saved, "t")["id"] == ["007", "7", "007", "7"]
    assert not is_folder(Table(file="t"), tmp_path.joinpath)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b'id,label\n1,"a\nb"\n2,b,c\n', "line 4: 3 cells between commas, but the header has 2"),
        ("a.csv", b"Title\nid;x;label\n1;a\n", "line 3: 2 cells between semicolons"),
        ("a.csv", b'id,label\n1,"a, b"\n2,"c\n3,d\n', "line 3: a quote opens a cell"),
        ("a.csv", b"id,label\n1,a,\n2,b,\n", "line 2: 3 cells between commas, but the header has 2"),
        ("a.csv", b"id,label\n1,a,b\n2,c\n", "line 2: 3 cells between commas, but the header has 2"),
        ("a.csv", b"id,label\n" + b"r,1,a\n" * 60 + b"2,b\n", "line 62: 2 cells .* the first row has 3"),
        ("a.csv", b"id,label,label\n1,a,b\n", "two columns named `label`"),
        ("a.csv", b"1,0.5\n2,0.7\n", "line 1: numbers where the header should be"),
        ("a.csv", "id,label\n1,café\n".encode("latin-1"), r"a\.csv is not UTF-8 text \(line 2\)"),
        ("a.csv", b"\n\n", "is empty"),
        ("a.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.csv.gz", gzip.compress(PLAIN)[:-9], "cannot be read"),
        ("a.csv.zst", zstd(PLAIN)[:-5], "cannot be read"),
        ("a.jsonl", b'{"id": 1}\nnull\n', "row 2: only some of the rows are objects"),
        ("a.zip", zipped(a=PLAIN, b=PLAIN), "holds 2 files"),
        ("a.jsonl", b'{"id": 1}\n{"id": 2\n{"id": 3}\n', "line 2: not JSON"),
        ("a.jsonl", b"[" * 100_000, "nested too deeply"),
        ("a.json", b'{"id": [1, 2], "label": [0, 1]}', "not rows"),
        ("a.parquet", PLAIN, "cannot be read as Parquet"),
        ("a.xlsx", b"PK", "save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_the_cause(read, name, content, cause):
    with pytest.raises(ReadError, match=cause):
        read({name: content})


def test_files_of_different_lengths_are_refused(read):
    with pytest.raises(ReadError, match="x has 2 rows, y has 1 row"):
        read({"x": b"a\nb\n", "y": b"1\n"}, {"text": "x", "label": "y"})


def test_a_file_that_unpacks_beyond_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    with pytest.raises(ReadError, match="the limit"):
        read({"a.csv.gz": gzip.compress(PLAIN * 100_000)})


def test_a_pipe_and_a_looping_link_are_refused_not_waited_on(read, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(ReadError, match="no ordinary file"):
        read({}, "pipe.csv")
    (tmp_path / "t").mkdir()
    (tmp_path / "t/again").symlink_to(tmp_path / "t")
    with pytest.raises(ReadError, match="link to a folder that holds it"):
        read({}, "t")


def test_a_column_is_found_in_another_case_unless_two_fit():
    assert find_column(["ID", "Label"], "label") == "Label"
    assert find_column(["Label", "label"], "label") == "label"
    with pytest.raises(ReadError, match="could be"):
        find_column(["Label", "LABEL"], "label")


def test_labels_are_text_but_for_the_spellings_of_one_value():
    same = [
        ("1", "1.0"),
        ("1", "1.000000000000000000e+00"),
        ("0", "-0.0"),
        ("10", "10."),
        ("TRUE", "True"),
        ("a", " a"),
    ]
    different = [("007", "7"), ("1e3", "1000"), ("None", ""), ("NA", "nan"), ("Cat", "cat"), ("10", "1.0")]
    assert [pair for pair in same + different if len(set(map(normal_label, pair))) == 1] == same


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("p.txt", "id,prediction\n7,NA\n", {"id": ["7"], "prediction": ["NA"]}),
        ("p.txt", "Yes, sir\n\nNo\n\n", {"prediction": ["Yes, sir", "", "No"]}),
        ("p.txt", "prediction\ncat\n", {"prediction": ["cat"]}),
        ("p.txt", "id\nen\nid\n", {"prediction": ["id", "en", "id"]}),
        ("p.csv", "1\n0\n", {"prediction": ["1", "0"]}),
        ("p.csv", "cat\ndog\ncat\n", {"prediction": ["cat", "dog", "cat"]}),
        ("p.csv", "guess\ndog\ncat\n", {"prediction": ["dog", "cat"]}),
        ("p.csv", "ID,Label\n 7 ,cat\n", {"id": ["7"], "prediction": ["cat"]}),
        ("p.csv", ",id,guess\n0,7,cat\n", {"Unnamed: 0": ["0"], "id": ["7"], "prediction": ["cat"]}),
        ("p.csv", "id;score\na;0,25\nb;1\n", {"id": ["a", "b"], "score": ["0.25", "1"]}),
        ("p.json", '["cat", 1]', {"prediction": ["cat", "1"]}),
        ("p.json", '{"a": "cat", "b": 1}', {"id": ["a", "b"], "prediction": ["cat", "1"]}),
    ],
)
def test_predictions_are_read_as_scripts_write_them(tmp_path, name, content, found):
    (tmp_path / name).write_text(content)
    assert read_predictions(Table(file=name), {name: tmp_path / name}, "id", "label").to_dict("list") == found


def test_predictions_are_not_guessed_among_several_columns(tmp_path):
    (tmp_path / "p.csv").write_text("id,first,second\n1,a,b\n")
    with pytest.raises(ReadError, match="no `prediction` column; it has: id, first, second"):
        read_predictions(Table(file="p.csv"), {"p.csv": tmp_path / "p.csv"}, "id", "label")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_table_that_cannot_fit_in_memory_is_refused_by_name(read, monkeypatch, name):
    monkeypatch.setattr(source, "memory", lambda: 2**20)
    content = PLAIN * 100_000
    with pytest.raises(ReadError, match=f"{name} does not fit in memory"):
        read({name: gzip.compress(content) if name.endswith("gz") else content})


def test_memory_that_runs_out_while_a_table_is_parsed_names_the_table(read, monkeypatch):
    monkeypatch.setattr("pyarrow.csv.read_csv", lambda *_: bytes(2**62))
    with pytest.raises(ReadError, match=r"a\.csv does not fit in memory"):
        read({"a.csv": PLAIN})


def test_composed_and_decomposed_accents_are_one_label():
    assert normal_label("cafe\u0301") == normal_label("caf\u00e9") != normal_label("cafe")


@pytest.mark.parametrize(
    ("rows", "line"), [(b'a\t"open\nb\tshut" too\nc\tx\n', "line 2 "), (b'a\t"whole" not\nb\t5" nail\n', "")]
)
def test_stray_quotes_that_move_a_scripts_positions_are_named(tmp_path, rows, line):
    (tmp_path / "a.tsv").write_bytes(b"label\ttext\n" + rows)
    said = Dataset(Data.model_validate({"file": "a.tsv", "label": "label"}), "test", tmp_path.joinpath).stray_quotes
    assert line in said and bool(said) == bool(line)


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.data", b"x,kind\n1,a\n2,b\n", ["x", "kind"]),
        ("a.data", b"5.1,a\n4.9,b\n", ["column1", "column2"]),
        ("a.csv", b"5,1;a\n4;b\n", ["column1", "column2"]),
        ("a.tsv", b"ham\tHi, you\nham\tNo\nham\tYes\n", ["column1", "column2"]),
        ("a.csv", b"0,1\n0,1\n0,1\n", ["0", "1"]),
        ("a.txt", b"One, two\nThree\n", ["text"]),
        ("a.jsonl", b'{"a": 1.5, "b": 2}\n', ["a", "b"]),
    ],
)
def test_the_columns_of_an_undeclared_file_are_guessed_as_they_will_be_read(tmp_path, name, content, columns):
    (tmp_path / name).write_bytes(content)
    table, frame = guess_table(name, tmp_path / name)
    assert list(frame) == columns and frame.equals(read_table(table, tmp_path.joinpath, columns[-1:]))


def test_a_comma_is_a_decimal_mark_where_it_cannot_part_thousands():
    assert list(map(with_decimal_point, ["0,25", "95,6 %", "a,b", "1,2,3"])) == ["0.25", "95.6 %", "a,b", "1,2,3"]
    assert has_decimal_commas(["1,234", "0,5", "7"]) and not has_decimal_commas(["1,234", "7"])


def test_files_of_predictions_are_joined_in_order_and_keep_their_dimensions(tmp_path):
    files = {f"out/p{number}.csv": tmp_path / str(number) for number in (10, 2)}
    for path in files.values():
        path.write_text(f"id,Model,fold,guess\n{path.name},svm,0,cat\n")
    frame = read_predictions(Table(file="out/p*.csv"), files, "id", "label", ["model"])
    assert frame.to_dict("list") == {
        "id": ["2", "10"],
        "model": ["svm"] * 2,
        "fold": ["0"] * 2,
        "prediction": ["cat"] * 2,
    }
    (tmp_path / "2").write_text("id,prediction\n2,cat\n")
    with pytest.raises(ReadError, match="their columns differ"):
        read_predictions(Table(file="out/p*.csv"), files, "id", "label", ["model"])
