"""A bad declaration is refused with its line and its cause, and a good one means what it says."""

from decimal import Decimal

import jsonschema
import pytest
import yaml
from lab import ROOT

from harness.cli.schema import schema
from harness.errors import HarnessError
from harness.loader import load

SMALLEST = "version: 1\nexperiments:\n  trial:\n    command: python evaluate.py\n    metrics: [accuracy]\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "experiments.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "experiments.yaml")

    return read


@pytest.mark.parametrize(
    "added, line, words",
    [
        ("    resluts: out.json", 6, "did you mean `results`"),
        ("    limits: {step: 3}", 6, "did you mean `steps`"),
        ("    data:\n      splits: {test: t.csv}\n      lable: y", 8, "did you mean `label`"),
        ("    prepare:\n      - {run: x, makes: y}\n      - {run: x, make: y}", 8, "did you mean `makes`"),
        ("    command: other", 6, "duplicate key `command`, first given on line 4"),
        ("    checks:\n      leakge: false", 7, "did you mean `leakage`"),
        ("    checks:\n      leakage: {alow: 3}", 7, "did you mean `allow`"),
        ("    checks:\n      leakage: {allow: many}", 7, "valid integer"),
        ("    checks:\n      leakage: 7", 6, "true, false or a map"),
        ("    checks:\n      split: {required: perhaps}", 7, "true or false"),
        ("    limits: {steps: 0}", 6, "greater than 0"),
        ("    limits: {seconds: .inf}", 6, "limits.seconds"),
        ("    agent: {backend: claude}", 6, "claude-sdk"),
        ("    workdir: nowhere", 6, "no folder nowhere"),
        ("    split: tset\n    data: {splits: {train: a, test: b}}", 6, "did you mean `test`"),
        ("    baseline: trail", 6, "no experiment `trail`"),
        ("    results: /etc/passwd", 6, "relative to `workdir`"),
        ("    network: false\n    sandbox: off", 6, "needs the sandbox"),
        ("    task: Do it.\n    data: {file: all.csv}", 5, "needs a declared `n`"),
        ("    task: !!python/object/apply:os.getcwd []", 6, "not allowed"),
        ("    pin: &self [*self]", 6, "inside itself"),
        ("\tpin: [a]", 6, "not tabs"),
        ("    task: note: this needs quotes", 6, "quotes"),
        ("defaults:\n  limits: {atempts: 2}", 7, "did you mean `attempts`"),
        ("experiment: {}", 6, "did you mean `experiments`"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, added, line, words):
    with pytest.raises(HarnessError) as refusal:
        read(f"{SMALLEST}{added}\n")
    assert f"experiments.yaml:{line}:" in str(refusal.value) and words in str(refusal.value)


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "expected a map"),
        ("- a\n- b\n", "expected a map"),
        (SMALLEST.replace("version: 1", "version: 2"), "version 2"),
        (SMALLEST.replace("trial", "../up"), "cannot name"),
        (SMALLEST.replace("[accuracy]", "[]"), "metrics"),
        (SMALLEST.replace("[accuracy]", "{accuracy: {scorer: acuracy}}"), "did you mean `accuracy`"),
        (SMALLEST.replace("[accuracy]", "{accuracy: {pattern: '(x'}}"), "regular expression"),
        (SMALLEST.replace("    command: python evaluate.py\n", ""), "a `command`, a `task`"),
        (SMALLEST + "  Trial: {command: x, metrics: [a]}\n", "share a receipt"),
        (SMALLEST.encode() + b"# caf\xe9\n", "UTF-8"),
        (SMALLEST + "#" * (1 << 20), "limit of 1 MiB"),
        ("[" * 5000, "deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)), "aliases expand"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_file_that_is_no_declaration_is_refused(read, text, words):
    with pytest.raises(HarnessError, match=words):
        read(text)


@pytest.mark.parametrize(
    "save", [lambda t: t.replace("\n", "\r\n"), lambda t: f"\ufeff---\n{t}\n\n", lambda t: t.encode("utf-16")]
)
def test_how_the_file_was_saved_makes_no_difference(read, save):
    assert read(save(SMALLEST)).experiments == read(SMALLEST).experiments


def test_values_mean_what_was_written(read):
    text = "experiments:\n  2024:\n    command: true\n    split: no\n    sandbox: off\n"
    text += "    metrics: {f1: {expect: 0.90, tolerance: 1e-3}}\n    checks: {repeatable: yes, leakage: {allow: 7}}\n"
    experiment = read(text).experiments["2024"]
    assert (experiment.command, experiment.split, experiment.sandbox) == ("true", "no", "off")
    assert experiment.metrics["f1"].expect.as_tuple() == Decimal("0.90").as_tuple()
    assert experiment.metrics["f1"].tolerance == 0.001
    assert experiment.checks == {"repeatable": True, "leakage": {"allow": 7}}


def test_an_experiments_own_value_wins_over_defaults_and_anchors(read):
    project = read(
        "defaults: {limits: {steps: 7, attempts: 2}, pin: [a], metrics: [m]}\n"
        "experiments:\n  one: &one {command: x, limits: {steps: 9}}\n  two: {<<: *one, command: y, pin: null}\n"
    )
    one, two = project.experiments.values()
    assert (one.limits.steps, one.limits.attempts, one.pin) == (9, 2, ["a"])
    assert (two.command, two.limits.steps, two.pin) == ("y", 9, [])


def test_the_schema_takes_what_the_reader_takes_and_refuses_a_misspelling():
    valid = jsonschema.Draft202012Validator(schema(load(ROOT).registry)).is_valid
    assert valid(yaml.safe_load((ROOT / "experiments.yaml").read_text()))
    short = "    pin: a.py\n    edit: b.py\n    sandbox: off\n    checks: {leakage: {allow: 1, required: true}}\n"
    short += "    data: {splits: {test: {x: x.txt, y: y.txt}, train: {file: t.tsv, columns: [x, y]}}}\n"
    assert valid(yaml.safe_load(SMALLEST + short))
    for wrong in ("    resluts: x\n", "    checks: {leakage: {alow: 1}}\n", "    checks: {leakge: false}\n"):
        assert not valid(yaml.safe_load(SMALLEST + wrong))


def test_the_command_line_reports_a_refusal_without_a_traceback(empty):
    assert "harness init" in empty.harness("run").stderr
    empty.write("experiments.yaml", SMALLEST)
    for words, hint in {
        ("run", "-e", "trail"): "`trial`",
        ("rnu",): "`run`",
        ("run", "--jobs", "0"): "at least 1",
    }.items():
        done = empty.harness(*words)
        assert done.code == 2 and hint in done.stderr and "Traceback" not in done.stderr
    assert not (empty / ".harness").exists()


def test_an_experiment_may_be_called_checks(empty):
    empty.write("experiments.yaml", "experiments:\n  checks: {command: true, metrics: {m: {expect: 0.90}}}\n")
    assert str(load(empty.root).experiments["checks"].metrics["m"].expect) == "0.90"


def test_columns_may_be_counted(empty):
    empty.declare(command="true", metrics=["accuracy"], data={"file": {"file": "wide.data", "columns": 3}})
    assert load(empty.root).experiments["trial"].data.file.columns == ["column1", "column2", "column3"]
