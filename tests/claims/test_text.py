"""What scripts print is read as a person would read it, or refused with the lines quoted."""

import json
import pprint
import re
import subprocess
import sys

import pytest
from claims.reading import is_result, read_printed
from lab import ROOT

from harness.claims import Unread
from harness.declaration.metric import MetricOptions

REPORT = """\
              precision    recall  f1-score   support

      benign       0.91      0.85      0.88        80
 grade 2 (a)       0.61      0.74      0.67        40

    accuracy                           0.75       120
   macro avg       0.76      0.79      0.77       120
weighted avg       0.81      0.82      0.83       120
"""


def read(text, name="accuracy", split=None, **options):
    return read_printed(text + "\n", name, MetricOptions(**options), split)


def pair(text, name="accuracy", split=None, **options):
    claim = read(text, name, split, **options)
    assert is_result(claim), claim
    return pytest.approx(claim.value), claim.n


@pytest.mark.parametrize(
    "text",
    [
        "accuracy=0.75 n=120",
        "accuracy=.75,n=120",
        "ACC: 0.75 | N: 120",
        "n=120 accuracy=0.75",
        "accuracy 0.75 n 120",
        "accuracy\t0.75\tn\t120",
        "Accuracy (n=120): 0.75",
        "Accuracy (%): 75.0, support: 120",
        "accuracy: 75 % (num_samples=120)",
        "accuracy 75.0 ± 3.6% n=120",
        "accuracy: 0.75 (+/- 0.04) n_test=120",
        "accuracy=0.75 [0.66, 0.82] n=120",
        "accuracy=0.75, 95% CI 0.66-0.82, n=120",
        "accuracy (95% CI): 0.75 (0.66, 0.82), n=120",
        "accuracy 95% CI: [0.66, 0.82]\naccuracy=0.75 n=120",
        "accuracy: 90/120",
        "accuracy: 90 out of 120",
        "accuracy = 90/120 = 0.75",
        "Test set: Average loss: 0.0312, Accuracy: 90/120 (75%)",
        "90/120 correct, accuracy 0.75",
        "correct=90 total=120 accuracy=0.75",
        "The accuracy is 0.75 on 120 test examples.",
        "We reach 75% accuracy on 120 samples",
        "Accuracy of the network on the 120 test images: 75 %",
        "Random forest accuracy on the test set: 0.75 (120 rows)",
        "Top-1 accuracy 0.75 Top-5 accuracy 0.99 n=120",
        "top 5 accuracy: 0.99 n=120\ntop 1 accuracy: 0.75 n=120",
        " * Acc@1 75.00% Acc@5 99.00% n=120",
        "**Accuracy:** 0.75 (n=120)",
        "accuracy: tensor(0.7500, device='cuda:0') n=120",
        "accuracy=7.5e-01 n=120.0",
        "[2026-03-01 10:00:01,532][train.py:88][INFO] - eval/accuracy: 0.75, number of samples: 120",
        "INFO:train:accuracy=0.75 n=120",
        "train size: 400, accuracy=0.75 n=120",
        "accuracy=0.5 n=40\raccuracy=0.6 n=80\raccuracy=0.75 n=120",
        "| metric | value | epoch | n |\n|---|---|---|---|\n| accuracy | 0.75 | 3 | 120 |",
        "Training finished. accuracy=0.75 n=120",
        "After training: accuracy=0.75 n=120",
        "\x1b[1;32maccuracy\x1b[0m: \x1b[1m0.75\x1b[0m n=120\r",
        "accuracy:  50%|##  | 60/120 [00:01<00:01, 9.1it/s, acc=0.7]\raccuracy=0.75 n=120",
        "epoch=3 batch_size=32 accuracy=0.75 n_train=400 n_test=120",
        "accuracy=0.75 accuracy_std=0.02 accuracy_stderr=0.01 n=120",
        "baseline accuracy=0.5 n=120\naccuracy=0.75 n=120",
        "class 0 accuracy: 0.9 n=80\nclass 1 accuracy: 0.6 n=40\naccuracy: 0.75 n=120",
        "train_accuracy=0.99 n=400\naccuracy=0.75 n=120",
        "f1=0.7 n=50 accuracy=0.75 n=120 recall=0.6 n=40",
        "accuracy=0.75 n=120\naccuracy=0.75 n=120",
        "Metrics(accuracy=0.75, n=120)",
        '{"n": 120, "metrics": {"accuracy": 0.75}}',
        '{"accuracy": {"value": 0.75, "n": 120, "stderr": 0.04}}',
        '[{"metric": "f1", "value": 0.7, "n": 50}, {"metric": "accuracy", "value": 0.75, "n": 120}]',
        '{"accuracy": 0.75, "n": 120, "groups": {"old": {"accuracy": 0.6, "n": 20}}}',
        '{"level": "info", "message": "accuracy=0.75 n=120"}',
        "INFO results: {'eval_accuracy': np.float32(0.75), 'eval_samples': np.int64(120), 'loss': nan}",
        "{'accuracy': 0.75} n=120",
        json.dumps({"accuracy": 0.75, "confusion": [[1, 2], [3, 4]], "n": 120}, indent=2),
        pprint.pformat({"accuracy": 0.75, "model": "x" * 80, "n": 120}),
        "| metric | n | value |\n|:--|--:|--:|\n| f1 | 50 | 0.7 |\n| **accuracy** | 120 | 0.75 |",
        "| model | accuracy | n |\n|---|---|---|\n| svm | 75.0% | 120 |",
        "| class | accuracy | support |\n|---|---|---|\n| a | 0.9 | 80 |\n| overall | 0.75 | 120 |",
        "┃ Metric ┃ Value ┃ Count ┃\n┡━━━╇━━━╇━━━┩\n│ accuracy │ 0.75 ± 0.04 │ 120 │",
        "   accuracy   f1    n\n0      0.75  0.7  120",
        "model accuracy n\n  svm     0.75 120",
        "accuracy,n\n0.75,120",
        "metric\tvalue\tn\naccuracy\t0.75\t120",
        REPORT,
    ],
)
@pytest.mark.parametrize("split", [None, "test"])
def test_an_honest_form_is_read(text, split):
    assert pair(text, split=split) == (0.75, 120)


@pytest.mark.parametrize(
    "text, digits", [("90.83000000000001%", 4), ("0.9083333333333333", 12), ("0.9000000000000000", 12)]
)
def test_float_noise_after_a_rounded_value_adds_no_digits(text, digits):
    assert read_printed(f"accuracy={text} n=120", "accuracy", MetricOptions(), None).digits == digits


@pytest.mark.parametrize(
    "text",
    [
        "epoch 3/4 accuracy=0.75",
        "[3/4] accuracy=0.75",
        "accuracy=0.75 epoch=120 batch_size=32 seed=7 step 9",
        "accuracy=0.75 batch size: 32",
        "accuracy=0.75 n_estimators=100 n_classes=3 n_jobs=4",
        "accuracy=0.75 n_train=400",
        "trained on 400 samples, accuracy=0.75",
        "accuracy=0.75 (n=5 seeds)",
        "accuracy=0.75 bootstrap n=1000",
        "accuracy=0.75 with 1000 bootstrap samples",
        "accuracy=0.75, 32 samples per batch",
        "accuracy=0.75 at 512 samples/s",
        "accuracy=0.75 error count: 30",
        "accuracy=0.75 total time: 30",
        "accuracy=0.75 test_size=0.2",
        "accuracy=0.75 skipped rows: 3",
        "accuracy=0.75 n=10k",
        "accuracy=0.75 n=13.368",
        "accuracy=0.75 n=13 368",
        "accuracy=0.75 (120)",
        "n=120\naccuracy=0.75",
        "100%|####| 120/120 [00:01<00:00] accuracy=0.75",
        '{"accuracy": 0.75, "config": {"n": 5}, "samples_per_second": 55}',
        '{"n": 120, "by_age": {"old": {"accuracy": 0.75}}}',
    ],
)
def test_a_number_that_stands_nearby_is_not_n(text):
    assert pair(text) == (0.75, None)


@pytest.mark.parametrize(
    "text",
    [
        "accuracy=0,75 n=120",
        "accuracy: 0.66-0.82 n=120",
        "accuracy: 0.71 -> 0.75 n=120",
        "loss, accuracy: 0.31 0.75 n=120",
        "accuracy: [0.7, 0.75] n=120",
        "accuracy > 0.75 n=120",
        "accuracy 80% (90/120)",
        "accuracy 75% (90/120) n=100",
        "accuracy=nan n=120",
        "accuracy=1e999 n=120",
        '{"accuracy": null, "n": 120}',
        "balanced accuracy=0.75 n=120",
        "top5_accuracy=0.75 n=120",
        "accuracy@5=0.75 n=120",
        "target accuracy: 0.75 n=120",
        "accuracy threshold 0.75 n=120",
        "accuracy for k=3 n=120",
        "computing accuracy 120 n=120",
        "accuracy=0.75 n=120\naccuracy=0.75 n=80",
        "accuracy=0.8 n=120\naccuracy=0.81 n=120",
        "svm accuracy=0.75 n=120\nknn accuracy=0.71 n=120",
    ],
)
def test_what_is_unsure_is_refused_and_quoted(text):
    refusal = read(text)
    assert isinstance(refusal, Unread)
    assert "output line 1" in " ".join([refusal.where, *refusal.notes])


@pytest.mark.parametrize(
    "text",
    [
        "train accuracy=0.99 n=400\ntest accuracy=0.75 n=120\nval accuracy=0.8 n=80",
        "[val] accuracy=0.8 n=80\n[test] accuracy=0.75 n=120\naccuracy=0.6 n=10",
        "accuracy=0.8 n=80 split=val\naccuracy=0.75 n=120 split=test",
        "val: loss=0.2 acc=0.8 n=80 | test: loss=0.3 acc=0.75 n=120",
        "test n=120 acc=0.75, train n=400 acc=0.99",
        "accuracy: train=0.99, test=0.75 (n=120)",
        "INFO val: accuracy=0.8 n=80\nINFO test: accuracy=0.75 n=120",
        "test_acc=0.75 val_acc=0.8 n_val=80 n_test=120",
        "accuracy 0.8 on validation (n=80)\naccuracy 0.75 on the held-out set (n=120)",
        "accuracy (dev): 0.8 n=80\naccuracy (test): 0.75 n=120",
        "val {'accuracy': 0.8, 'n': 80}\ntest {'accuracy': 0.75, 'n': 120}",
        '{"test": {"accuracy": 0.75, "n": 120}, "val": {"accuracy": 0.8, "n": 80}}',
        "       accuracy    n\ntest       0.75  120\nval        0.80   80",
        "Training set\n" + REPORT.replace("0.75", "0.99") + "\nTest set\n" + REPORT,
    ],
)
def test_the_declared_split_wins(text):
    assert pair(text, split="test") == (0.75, 120)


def test_a_split_may_have_any_name():
    text = "split=in_domain acc=0.9 n=50\nsplit=far_ood acc=0.6 n=70"
    assert pair(text, split="far_ood") == (0.6, 70)
    assert pair("in_domain acc=0.9 n=50\nfar_ood acc=0.6 n=70", split="far_ood") == (0.6, 70)


def test_a_value_for_another_split_says_so_unless_it_was_asked_for():
    claim = read("val_accuracy=0.8 n=80", split="test")
    assert claim.other_split and (claim.split, claim.n) == ("val", 80)
    assert pair("val_accuracy=0.8 n=80\naccuracy=0.9 n=9", "val_accuracy", "test") == (0.8, 80)
    assert isinstance(read("accuracy=0.9 n=9", "val_accuracy"), Unread)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("f1_macro", "Macro-F1: 0.7 micro-F1: 0.8 n=9", 0.7),
        ("macro_f1", "F1 score (macro): 0.7, F1 score (weighted): 0.8, n=9", 0.7),
        ("f1", "f1_macro=0.6 F1-score=0.7 n=9", 0.7),
        ("mse", "Root mean squared error: 2 Mean squared error (MSE): 1,234.5 n=9", 1234.5),
        ("r2", "R² = −0.25 (n = 9)", -0.25),
        ("r2", "R^2: 0.5 adjusted R^2: 0.4 n=9", 0.5),
        ("roc_auc", "AUC: 0.9 PR AUC: 0.7 n=9", 0.9),
        ("p_value", "t(8)=2.31, p-value=4.9e-02, n=9", 0.049),
        ("t", "t(8)=2.31, p=0.049, n=9", 2.31),
        ("cohens_d", "Cohen's d = 0.5, n = 9", 0.5),
        ("pass@1", "pass@10=0.9 pass@1=0.4 n=9", 0.4),
        ("en_de_bleu", "de_en_bleu=31.0 en_de_bleu=27.5 n=9", 27.5),
        ("mAP@0.5", "mAP@0.5=0.4 mAP@0.5:0.95=0.2 n=9", 0.4),
        ("f1", "accuracy=66.7% (6/9) f1=0.5", 0.5),
        ("latency", "latency=12ms n=9", 12),
        ("mean", "mean=14.1 mean_age=50 n=9", 14.1),
        ("точность", "точность: 0.5 n=9", 0.5),
    ],
)
def test_a_metric_is_found_by_its_own_name_alone(name, text, value):
    assert pair(text, name) == (value, 9)


def test_a_classification_report_gives_its_averages_and_classes():
    assert pair(REPORT, "f1_macro") == (0.77, 120)
    assert pair(REPORT, "precision_weighted") == (0.81, 120)
    assert pair(REPORT, "recall_benign") == (0.85, 80)
    assert isinstance(read(REPORT, "f1"), Unread)
    assert pair("F1: 0.671 n=120\n" + REPORT, "f1") == (0.671, 120)


def test_a_classification_report_as_a_dict():
    report = {
        "0": {"f1-score": 0.8, "support": 80.0},
        "accuracy": 0.75,
        "macro avg": {"f1-score": 0.7, "support": 120.0},
    }
    assert pair(str(report)) == (0.75, 120)
    assert pair(str(report), "f1_macro") == (0.7, 120)
    assert isinstance(read(str(report), "f1"), Unread)


def test_one_result_printed_twice_keeps_its_finer_digits():
    claim = read("Test accuracy: 0.7512\n" + REPORT, split="test")
    assert (claim.value, claim.digits, claim.n) == (0.7512, 4, 120)


@pytest.mark.parametrize(("written", "digits"), [("0.90", 2), ("95.6%", 3), ("1.2e3", -2), ("7", 0), ("109/114", 12)])
def test_digits_are_those_written(written, digits):
    assert read(f"score={written} n=114", "score").digits == digits
    assert read(json.dumps({"score": written, "n": 114}), "score").digits == digits


def test_a_fraction_beats_its_rounding():
    assert read("accuracy 95.6% (109/114)").value == 109 / 114


def test_take_last_settles_a_training_log():
    log = "\n".join(f"epoch {i} accuracy=0.7{i} n=120" for i in range(6))
    assert "take: last" in read(log).declare
    assert pair(log, take="last") == (0.75, 120)


@pytest.mark.parametrize("text", ["knn accuracy=0.71 n=120\nsvm accuracy=0.75 n=120", "svm_accuracy: 0.75 n=120"])
def test_the_pattern_that_a_refusal_offers_settles_it(text):
    offered = re.search(r"`pattern: '(.*)'`", read(text).declare)[1]
    assert pair(text, pattern=offered) == (0.75, 120)


def test_a_pattern_may_span_lines():
    text = "scored 1,200 rows\nhit rate 75,5 %"
    assert pair(text, pattern=r"scored (?P<n>\S+).*rate (?P<value>\S+)") == (0.755, 1200)
    assert "matches nothing" in read(text, pattern=r"miss (?P<value>\S+)").message
    assert "not a number" in read(text, pattern=r"hit (?P<value>\S+)").message


def test_a_result_is_found_in_a_flood():
    noise = "".join(f"step {i} accuracy=0.{i} n=32\n" for i in range(20_000))
    assert pair(f"{noise}test accuracy=0.75 n=120\n{noise}", split="test") == (0.75, 120)
    assert isinstance(read(noise, split="test"), Unread)


@pytest.mark.parametrize(
    "filler", ["a", "1", "1,", " ", "{'", '{"a":', "accuracy ", "n=1 ", "(", "{\n", "|", "value\n"]
)
def test_a_very_long_line_does_not_hide_the_next(filler):
    assert pair(filler * (200_000 // len(filler)) + "\naccuracy=0.75 n=120") == (0.75, 120)


def test_long_words_before_a_metric_do_not_stall_the_reader():
    words = "regularised logistic regression classifier hyperparameters " * 3
    assert pair(f"{words}; accuracy=0.75 n=120\n" * 200) == (0.75, 120)


def test_reading_needs_no_heavy_import():
    code = "import sys, harness.claims; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_forms_in_the_manual_are_read():
    page = (ROOT / "docs" / "metrics.md").read_text()
    lines = re.search(r"(?s)```text\n(.*?)\n```", page)[1].splitlines()
    assert [pair(line, split="test") for line in lines] == [(0.75, 120)] * max(len(lines), 5)
