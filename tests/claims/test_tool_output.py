"""Output in the shapes that well-known tools print is read, or refused. It is never misread."""

import pytest
from claims.reading import is_result, read_printed

from harness.claims import Unread, lines
from harness.declaration.metric import MetricOptions

DETAIL = "58.0/33.1/20.9/13.5 (BP = 0.990 ratio = 0.990 hyp_len = 990 ref_len = 1000)"
COCO = "".join(
    f" Average Precision  (AP) @[ IoU={iou:<9} | area=   all | maxDets=100 ] = {value}\n"
    for iou, value in [("0.50:0.95", 0.311), ("0.50", 0.522), ("0.75", 0.333)]
)


def read(text, name="accuracy", split="test", **options):
    return read_printed(text + "\n", name, MetricOptions(**options), split)


def value(text, name="accuracy", **options):
    claim = read(text, name, **options)
    assert is_result(claim), claim
    return claim.value


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bleu", f"BLEU = 27.10 {DETAIL}", 27.1),
        ("bleu", f"BLEU|nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:2.4.3 = 27.1 {DETAIL}", 27.1),
        ("bleu", f"BLEU+case.mixed+numrefs.1+smooth.exp+tok.13a+version.1.5.1 = 27.1 {DETAIL}", 27.1),
        ("map", "num_q\tall\t12\nmap\tall\t0.3125\ngm_map\tall\t0.1", 0.3125),
        ("map", "map                   \tall\t0.3125\nP_10                  \tall\t0.4000", 0.3125),
        ("P_10", "P_100                 \tall\t0.1\nP_10                  \tall\t0.4000", 0.4),
        ("pondbench_score", "PondBench Score: 0.447 n=90", 0.447),
        ("PondBench_score", "pondbench score: 0.447 n=90", 0.447),
        ("accuracy", "ａｃｃｕｒａｃｙ：　０．８１２５　ｎ＝１６", 0.8125),
        ("auc", "[90]\ttraining's auc: 0.97\ttest's auc: 0.84", 0.84),
        ("val_auc", "[90]\ttraining's auc: 0.97\tvalid_1's auc: 0.84", 0.84),
        ("auc", "[90]\ttrain-auc:0.97\ttest-auc:0.84", 0.84),
        ("auc", "On the test set:\n  auc: 0.84\nOn the training set:\n  auc: 0.97", 0.84),
        ("auc", "Training set:\n  rows: 400\nResults:\n  auc: 0.84", 0.84),
        ("auc", "2026-03-01 10:00:01,532 - train - INFO - auc=0.84", 0.84),
        ("auc", "Training...\nauc=0.84", 0.84),
        ("auc", "post-training auc=0.84", 0.84),
        ("r2", "Dep. Variable:  y   R-squared:   0.050\nModel:   OLS   Adj. R-squared:   0.039", 0.05),
        ("accuracy", "Val. acc.: 0.9\nBal. accuracy: 0.7\nStd. dev. of accuracy: 0.02\nTest acc. 0.84", 0.84),
        ("auc", "scikit-learn auc: 0.84", 0.84),
    ],
)
def test_a_tools_line_is_read(name, text, expected):
    assert value(text, name) == expected


@pytest.mark.parametrize(
    "text",
    [
        "[90]\ttraining's auc: 0.97",
        "auc=0.97 n=400 (training set)",
        "auc=0.97 loss=0.1 n=400 [train]",
        "{'learn': {'AUC': 0.97}}",
        "In-sample AUC: 0.97",
        "=== Train ===\nAUC: 0.97",
        "INFO train: auc=0.97",
        "Training set:\n  loss: 0.1\n  auc: 0.97",
    ],
)
def test_a_training_score_is_not_the_test_score(text):
    claim = read(text, "auc")
    assert claim.other_split and claim.split == "train"


@pytest.mark.parametrize("text", [COCO, "AP@IoU=0.75: 0.333", "AP (IoU=0.75): 0.333", "AP=0.333 @ IoU=0.75"])
def test_a_setting_in_another_label_is_no_result(text):
    assert isinstance(read(text, "iou", take="last"), Unread)
    assert value(f"IoU: 0.64\n{text}", "iou", take="last") == 0.64


@pytest.mark.parametrize(
    "baseline",
    [
        "accuracy=0.50 n=100 (random baseline)",
        "accuracy=0.50 (chance) n=100",
        "accuracy=0.50 f1=0.33 n=100 [majority class]",
        "accuracy: 50% on 100 rows  # dummy classifier",
        "accuracy=0.50 n=100 for the baseline",
        "accuracy=0.50 n=100 (published)",
        "Null accuracy=0.50 n=100",
        "Random baseline: loss=0.69 accuracy=0.50 n=100",
        "Baseline (most frequent): accuracy=0.50 n=100",
    ],
)
def test_a_baseline_is_not_the_result(baseline):
    assert baseline.split()[-1] in read(baseline).notes[0]
    assert value(f"accuracy=0.75 n=100\n{baseline}", take="last") == 0.75


@pytest.mark.parametrize(
    "text",
    [
        "accuracy=0.75 n=100 (baseline 0.50)",
        "accuracy=0.75 n=100 baseline=0.50 (majority class)",
        "accuracy=0.75 n=100 (well above chance)",
        "accuracy=0.75 n=100, against 0.50 for the baseline",
        "accuracy=0.75 n=100, against 50% (chance)",
        "accuracy=0.75 n=100 model=baseline",
        "accuracy=0.75 n=100, saved to out/baseline",
        "accuracy=0.75 n=100 (ours) accuracy=0.50 n=100 (baseline)",
        "accuracy=0.75 n=100 (published split)",
        "accuracy=0.75 n=100 (majority vote)",
        "baseline: accuracy=0.50 n=100, tuned accuracy=0.75 n=100",
        "baseline: loss=0.69 | ours: loss=0.31 accuracy=0.75 n=100",
        "accuracy=0.75 n=100 (higher is better)",
    ],
)
def test_a_result_may_be_compared_with_a_baseline(text):
    assert value(text) == 0.75


@pytest.mark.parametrize("written", ["0·75", "٠٫٧٥", "0'75", "0。75"])
def test_a_number_is_never_cut_at_an_unknown_decimal_mark(written):
    assert "not a plain number" in read(f"accuracy={written} n=100").message


def test_a_line_that_names_the_metric_is_not_called_absent():
    refusal = read("accuracy for k=3 n=120")
    assert "could be read" in refusal.message and refusal.notes == ["output line 1: accuracy for k=3 n=120"]


def test_of_a_long_table_of_epochs_only_the_end_is_read(monkeypatch):
    rows_read, read_row = [], lines.Line.claims
    monkeypatch.setattr(lines.Line, "claims", lambda *row: rows_read.append(row) or read_row(*row))
    epochs = "".join(f"| {i} | 0.5 |\n" for i in range(7000))
    assert value(f"| epoch | accuracy |\n|--|--|\n{epochs}\ntest accuracy=0.8 n=120") == 0.8
    assert 0 < len(rows_read) <= 2000
