"""A number is backed only where it can be a stored result, and stale where it was one."""

import pytest
from stored import by

from harness.records.receipt import Improvement


@pytest.mark.parametrize(
    "text",
    [
        "We reach 0.8127, or .813, or 81.3%, or 81.27.",
        "Accuracy is 0.81 (81%), and the loss 0.37.",
        "Accuracy and loss were 0.81 and 0.37, respectively.",
        "It has 81% accuracy.",
        "Accuracy is 0.81 (95% CI 0.79–0.83).",
        "Accuracy is 81.3 ± 2.2%.",
        "We scored 1,180 recordings (N = 1180).",
        "In this study 1180 birds were seen.",
        "We used the 1,180-row test set.",
        "It is close to the training distribution (Acc: 0.813).",
        "# References\n\nLee (2019). A title, 12, 345.\n\n| | accuracy |\n|-|-|\n| ours | 0.813¹ |",
        "<table><tr><th rowspan=2>model<th colspan=2>test<tr><th>loss<th>accuracy<tr><td>a<td>0.37<td>0.81</table>",
        "With a focal loss we reach 81.3%.",
        "| model | Acc. (%) | n |\n|-|-|-|\n| ours | 81 | 1180 |",
        "| metric | ours |\n|-|-|\n| accuracy | 0.81 |\n| loss | 0.37 |",
        "<table><tr><th></th><th colspan=2>Accuracy<tr><td>ours<td>0.81<td>[0.79, 0.83]</table>",
    ],
)
def test_a_result_is_backed_however_it_is_written(moved, text):
    assert list(moved.states(text)) == ["backed"]


@pytest.mark.parametrize(
    "text",
    [
        "Some 81% of the birds had fledged.",
        "The loss fell once the threshold was 0.37.",
        "F1 was 0.813.",
        "Accuracy is stable when 81% of the labels are removed.",
        "The loss was 37.2.",
        "We compute the loss with Torch 0.37, and its weight was set to 0.37.",
        "Accuracy is 0.55 ± 0.01, or 0.55 ± 0.79.",
        "The cut was moved from 0.4 to lower the loss.",
        "Training accuracy was 0.813, or accuracy was 0.813 on the training set.",
        "Maximum iterations: 1180",
        "It is 1e299 or 1e-299 or 0.5e999 or 1e999 times.",
        "The loss was 0.81, and accuracy 0.37.",
        "Accuracy was 0.8128, or 0.812, or 0.81271, or -0.813.",
        "Another study had an accuracy of 0.789.",
        "We trained for 1180 steps, and then for 1250 epochs.",
        "Accuracy was measured on 1 machine.",
        "| model | F1 | Train accuracy |\n|-|-|-|\n| ours | 0.813 | 0.813 |",
    ],
)
def test_a_coincidence_is_not_backed(moved, text):
    assert list(moved.states(text)) == ["unbacked"]


def test_a_year_is_no_result_unless_it_is_called_n(stored):
    stored.store({"accuracy": 0.9}, n=2000)
    assert stored.states("In 2000, Lee (2000) began.") == {}
    assert stored.states("We had n = 2000, or 2000 birds.") == {"backed": ["2000", "2000"]}


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.md", "| | accuracy |\n|-|-|\n| SVM | {} |\n| Random forest | {} |"),
        ("a.md", "| | SVM | Random Forest |\n|-|-|-|\n| accuracy | {} | {} |"),
        ("a.txt", "               accuracy\nSVM            {}\nrandom forest  {}\n"),
        ("a.tex", r"\begin{{tabular}}{{lr}} & Acc. \\ \midrule SVM & {} \\ Random forest & {} \end{{tabular}}"),
        ("a.md", "The SVM reaches {}, and the random forest {}."),
    ],
)
def test_a_row_that_names_another_result_never_backs_it(stored, name, table):
    stored.store({by("accuracy", model="svm"): 0.8127, by("accuracy", model="RandomForestClassifier"): 0.8634})
    assert stored.states(table.format("0.813", "0.86"), name) == {"backed": ["0.813", "0.86"]}
    assert stored.states(table.format("0.86", "0.81"), name) == {"unbacked": ["0.86", "0.81"]}
    assert "|" not in table or stored.states(table.format("0.863", "0.813"), name) == {"unbacked": ["0.863", "0.813"]}


def test_a_number_is_stale_though_another_result_now_has_its_value(stored):
    stored.store({by("accuracy", model="svm"): 0.8127, by("accuracy", model="tree"): 0.7})
    stored.store({by("accuracy", model="svm"): 0.85, by("accuracy", model="tree"): 0.8127})
    assert stored.states("The SVM was best, at 0.813.") == {"stale": ["0.813"]}
    assert stored.states("## SVM\n\n- Accuracy: 0.81\n\n## Tree\n\n- Accuracy: 0.813") == {
        "stale": ["0.81"],
        "backed": ["0.813"],
    }


def test_a_sentence_gives_a_number_to_the_model_that_it_names_unless_it_compares(stored):
    stored.store({by("rmse", model="ridge"): 0.1072, by("rmse", model="lasso"): 0.1078})
    assert stored.states("Ridge was best, with an RMSE of 0.108, and lasso was close.") == {"unbacked": ["0.108"]}
    assert stored.states("Compared with ridge, our RMSE is 0.108.") == {"backed": ["0.108"]}
    assert list(stored.states("RMSE was 0.107 and 0.108 for ridge and lasso, respectively.")) == ["backed"]


def test_a_bound_is_of_the_same_test_as_the_statistic_before_it(stored):
    stored.store({by("t", term="a"): -5.42, by("p", term="a"): 0.003, by("p", term="b"): 0.001})
    assert list(stored.states("They differed, t(5) = -5.42, p < .05.")) == ["backed"]
    stored.store({by("t", term="a"): -0.28, by("p", term="a"): 0.79, by("p", term="b"): 0.001})
    assert stored.states("They differed, t(5) = -5.42, p < .05.") == {"stale": ["-5.42", ".05"]}


@pytest.mark.parametrize("text", ["We obtain 0.99 accuracy.", "It is 99.1% accurate.", "Our accuracy, 88.8%, is best."])
def test_a_number_is_given_as_the_metric_that_stands_beside_it(moved, text):
    assert [entry.given_as for entry in moved.check(text).entries] == ["accuracy"]


def test_a_title_says_whose_a_number_is(stored):
    stored.store({by("f1", model="svm"): 0.8127, by("f1", model="tree"): 0.7})
    (entry,) = stored.check("Tree:\n\n- F1: 0.813").entries
    assert entry.remark == "given as f1[model=tree], which is stored as 0.7"
    stored.store({by("f1", model="svm"): 0.85, by("f1", model="tree"): 0.8127})
    assert stored.fixed("- SVM: it was quick. Its F1 is 0.813.") == "- SVM: it was quick. Its F1 is 0.850."
    assert stored.fixed("# SVM\n\nIn the end we had 0.813.") == "# SVM\n\nIn the end we had 0.813."


def test_a_settings_value_names_its_row(stored):
    stored.store({by("loss", decay="0.01"): 0.52, by("loss", decay="0.1"): 0.43})
    table = "| λ | loss |\n|-|-|\n| 0.01 | {} |\n| 0.10 | {} |"
    assert stored.states(table.format(0.52, 0.43))["backed"] == ["0.52", "0.43"]
    assert "backed" not in stored.states(table.format(0.43, 0.52))


def test_a_regression_table_is_backed_with_its_errors_and_its_n(stored):
    fit = {"coef": (-1.704, 0.33), "se": (0.081, 0.12)}
    stored.store(
        {by(name, term=term): v for name in fit for term, v in zip(["wage", "age"], fit[name], strict=True)}, n=90
    )
    table = r"""\begin{tabular}{lc} & (1) \\ wage & $-1.70^{***}$ \\ & (0.08) \\ age & 0.33 (0.12) \\
    Observations & 90 \end{tabular}"""
    assert stored.states(table, "a.tex") == {"backed": ["-1.70", "0.08", "0.33", "0.12", "90"]}


def test_a_bound_is_backed_while_it_holds_and_is_never_rewritten(stored):
    text = "Wage mattered (p < .001). We call p < 0.05 significant."
    stored.store({by("p", term="wage"): 0.0002, by("p", term="age"): 0.0502})
    assert stored.states(text) == {"backed": [".001"], "unbacked": ["0.05"]}
    stored.store({by("p", term="wage"): 0.02, by("p", term="age"): 0.3})
    assert stored.states(text) == {"stale": [".001"], "unbacked": ["0.05"]} and stored.fixed(text) == text


def test_a_difference_follows_both_receipts(stored):
    stored.store({"accuracy": 0.7512}, "plain")
    stored.store({"accuracy": 0.8127}, "tuned", baseline="plain")
    text = "Tuning raises accuracy by 6.2 points (+0.0615)."
    assert stored.states(text) == {"backed": ["6.2", "+0.0615"]}
    assert list(stored.states("Accuracy rises from 0.75 to 0.81. So accuracy is 6.2 points higher.")) == ["backed"]
    assert stored.check("Accuracy rises from 0.75 to 0.99.").entries[0].given_as == "accuracy"
    stored.store({"accuracy": 0.8}, "plain")
    assert stored.fixed("We beat the baseline's accuracy by 6.2 points.").endswith("by 1.3 points.")
    assert stored.fixed(text) == "Tuning raises accuracy by 1.3 points (+0.0127)."
    stored.store({"accuracy": 0.9}, "plain")
    assert stored.fixed(None) == "Tuning raises accuracy by 1.3 points (-0.0873)."


def test_seeds_give_an_sd_and_a_search_its_gain(stored):
    search = Improvement(metric="loss", goal="min", baseline=0.613, value=0.5, difference=-0.113, verdict="better")
    stored.store({"loss": {"value": 0.5, "sd": 0.0216}}, improvement=search)
    assert list(stored.states("The loss was 0.613, and is 0.50 ± 0.02, which is 0.113 less.")) == ["backed"]


def test_values_are_handed_on_through_every_replacement(stored):
    for value in (0.711, 0.722, 0.722, 0.733):
        stored.store({"accuracy": value, "loss": 0.345})
    stored.store({"accuracy": 0.744})
    assert [entry.remark for entry in stored.check("We had 0.711 and 0.733, at 0.345.").entries] == [
        "accuracy is now 0.744 (not for --fix: its words do not name that result)",
        "accuracy is now 0.744 (not for --fix: its words do not name that result)",
        "loss is no longer stored",
    ]


def test_unbacked_numbers_that_are_given_as_a_declared_metric_come_after_the_stale_ones(moved):
    entries = moved.check("The loss is 0.372 after 30 days. F1 is 0.5. Accuracy is 0.95. We had 0.863.").entries
    assert [(entry.text, entry.given_as) for entry in entries] == [
        ("0.863", ""),
        ("0.95", "accuracy"),
        ("30", ""),
        ("0.5", ""),
        ("0.372", ""),
    ]


TESTS = {"t-test": ("t", "pulse"), "chi-square": ("chi2", "arm and relapse")}


def store_tests(stored, *values):
    results = {}
    for (model, (statistic, term)), (size, p) in zip(TESTS.items(), values, strict=True):
        results |= {by(statistic, model=model, term=term): size, by("p", model=model, term=term): p}
    stored.store(results)


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("The t-test gave p < .001.", {"unbacked": [".001"]}),
        ("The chi-square test gave p > .05, and the t-test p < .02.", {"stale": [".05"], "backed": [".02"]}),
        ("They differ, Welch t = −2.63, p = .040.", {"stale": [".040"], "backed": ["−2.63"]}),
        ("Pulse was no cause, χ²(1) = 4.22, p = .040.", {"backed": ["4.22", ".040"]}),
    ],
)
def test_a_p_value_is_held_to_its_own_test(stored, text, states):
    store_tests(stored, (-2.08, 0.0401), (3.78, 0.052))
    store_tests(stored, (-2.63, 0.00998), (4.22, 0.04))
    assert stored.states(text) == states


@pytest.mark.parametrize(("text", "given_as"), [("The t-test gave p < .001.", "p"), ("We required p < .001.", "")])
def test_a_false_bound_is_given_as_a_metric_only_if_it_is_said_of_one_result(stored, text, given_as):
    store_tests(stored, (-2.63, 0.00998), (4.22, 0.04))
    assert stored.check(text).entries[0].given_as == given_as


def test_a_stale_table_is_not_backed_by_a_result_that_has_just_come_to_an_old_value(stored):
    stored.store({by("coef", term=f"x{at}"): value for at, value in enumerate([0.512, 0.361, 0.777, 0.205])})
    stored.store({by("coef", term=f"x{at}"): value for at, value in enumerate([0.498, 0.272, 0.361, 0.205])})
    table = "| | (1) |\n|-|-|\n| Constant | {} |\n| Hours | 0.361 |\n| Age | 0.205 |"
    assert stored.states(table.format(0.512)) == {"stale": ["0.512", "0.361"], "backed": ["0.205"]}
    assert stored.states(table.format(0.498)) == {"backed": ["0.498", "0.361", "0.205"]}


def test_a_metric_of_no_known_kind_may_be_called_by_any_name_that_no_other_result_has(stored):
    stored.store({"cv_mean": 0.9728, "f1": 0.5})
    assert stored.states("Accuracy was 0.973. F1 was 0.9728.") == {"backed": ["0.973"], "unbacked": ["0.9728"]}


def test_a_title_is_no_part_of_the_sentence_after_it(stored):
    stored.store({by("accuracy", model="vit"): 0.861, by("accuracy", model="resnet"): 0.843})
    text = r"\documentclass{article}\title{86.1\% accuracy}\begin{document}\maketitle ResNet is older."
    assert stored.states(text, "main.tex") == {"backed": ["86.1%"]}


def test_a_list_of_settings_holds_no_percentages(moved):
    assert list(moved.states("Accuracy chose k from {31, 37, 81, 86}.")) == ["unbacked"]


def test_a_number_that_is_only_set_as_code_is_read(moved):
    assert moved.states("Accuracy is `86.3%` with `--cut 0.863` and `1250`.") == {"stale": ["86.3%"]}
    assert moved.fixed("Accuracy is `0.863`.") == "Accuracy is `0.813`."
    assert moved.fixed(r"Accuracy is \texttt{0.863}.", "a.tex") == r"Accuracy is \texttt{0.813}."


def test_a_statistic_is_named_by_that_word_unless_it_is_another(stored):
    for size in 2.08, 2.63:
        store_tests(stored, (size, 0.5), (4.22, 0.04))
    assert stored.fixed("Statistic = 2.08. F-statistic = 2.08.") == "Statistic = 2.63. F-statistic = 2.08."
