"""What a name stands for: its canonical form, its direction, and whether it depends on labels."""

import pytest

from harness.declaration.metric_names import canonical, depends_on_labels, direction, known


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("eval_macro-F1", "f1_macro"),
        ("Cohen's kappa", "cohen_kappa"),
        ("cohen_kappa_score", "cohen_kappa"),
        ("brier_score_loss", "brier"),
        ("mean_absolute_percentage_error", "mape"),
        ("macro specificity", "specificity_macro"),
        ("Acc@5", "top_5_accuracy"),
        ("Acc@1", "accuracy"),
        ("top5", "top_5_accuracy"),
        ("accuracy_2", "accuracy_2"),
        ("nDCG@10", "ndcg_10"),
        ("ndcg_cut_10", "ndcg_10"),
        ("recip_rank", "mrr"),
        ("pass@3", "pass_at_3"),
        ("BLEU-4", "bleu_4"),
        ("Missed tumours", "missed_tumours"),
    ],
)
def test_spellings_share_one_canonical_name(name, expected):
    assert canonical(name) == expected == canonical(expected)


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("max", "accuracy val_auc f1:spam 100*em BLEU mAP@0.5 pass@1 neg_log_loss mean_reward npv cv_f1_macro"),
        ("min", "loss val_loss rmse error_rate top1_error word_perplexity WER fpr brier_score latency_ms"),
        (None, "t_statistic rating error_reduction accuracy_drop accuracy_loss"),
    ],
)
def test_a_name_has_a_direction_only_where_it_says_one(expected, names):
    assert {name: direction(name) for name in names.split()} == dict.fromkeys(names.split(), expected)


def test_names_that_depend_on_labels():
    names = ["BLEU", "rougeL", "mAP50-95", "mIoU", "dice_score", "latency", "perplexity", "pass@1", "rating"]
    assert list(filter(depends_on_labels, names)) == names[:5]


def test_a_loose_name_is_an_ordinary_word_in_output():
    """In `sensitivity analysis: accuracy=0.8`, the first word must not make the line another metric's."""
    assert known(("sensitivity",)) is None and known(("acc",)) == "accuracy"
