"""`--fix` rewrites a stale number in its own form, and changes no other byte."""

import docx
import pytest
from stored import by


@pytest.mark.parametrize(
    ("name", "form", "old", "new"),
    [
        ("a.md", "Accuracy is {}.", "0.8634", "0.8127"),
        ("a.md", "\ufeffÄ\r\n\r\nAccuracy is **{}**\t \r\n", ".86", ".81"),
        ("a.md", "Accuracy is {} per cent.", "86,3", "81,3"),
        ("a.md", "Accuracy is {}.", "0.863 (86%; 95% CI 0.84–0.88)", "0.813 (81%; 95% CI 0.79–0.83)"),
        ("a.md", "[Accuracy](0.863) is {}.", "0.863", "0.813"),
        ("a.md", "Accuracy on the {} birds was high after 1250 epochs.", "1,250", "1,180"),
        ("a.md", "<table>\r\n<tr><td>accuracy</td>\r\n<td title='86.3'><b>{}</b></table>", "86.3", "81.3"),
        ("a.tex", r"We had $n = {}$. % n = 1250", "1{,}250", "1{,}180"),
        ("a.tex", r"Accuracy is \num{{{}}}.", "8.63e-1", "8.13e-1"),
        ("a.tex", r"\newcommand{{\acc}}{{{}}} We reach \acc\%. So accuracy is \acc\%.", "86.3", "81.3"),
        ("a.txt", "Accuracy\nwas {}%.", "86", "81"),
    ],
)
def test_a_number_keeps_its_form(moved, name, form, old, new):
    assert moved.fixed(form.format(old), name) == form.format(new)
    assert "stale" not in moved.states(None, name)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("We reach 0.863.", "do not name"),
        ("With 1250 filters, accuracy is high.", "do not name"),
        ("Accuracy was 0.863, and accuracy is now 0.813.", "near it"),
        ("Accuracy is above 86%.", "bound"),
        ("Human accuracy on herons is 86.3%.", "another's"),
        ("The validation accuracy was 86.3%.", "another split's"),
        ("Ours is lower (paper: 0.5, accuracy 0.863).", "another's"),
        ("Lee (2019) reported an accuracy of 0.863.", "another's"),
        ("Accuracy rose from 0.863 in the first design.", "another's"),
        ("Accuracy holds on 86.3% of the sites.", "do not name"),
        ("The training set has 1,250 images.", "do not name"),
        ("Accuracy was read after a warm-up of 1250 updates.", "do not name"),
        ("An earlier study had an accuracy of 0.863.", "another's"),
        ("| | accuracy |\n|-|-|\n| A | 0.86 |\n| Lee | 0.86 |", "near it"),
        ("| | accuracy |\n|-|-|\n| Lee | 0.86 |\n| ours | 0.99 |", "another result's"),
        ("Accuracy is 0.<b>863</b>.", "markup"),
        ("| accuracy | receipt |\n|-|-|\n| 0.8634 | 20260102-030405-0a1b2c3d |", "write the table again"),
    ],
)
def test_a_number_that_may_be_something_else_is_left_with_the_reason(moved, text, why):
    assert moved.fixed(text) == text
    assert why in moved.check(None).entries[0].obstacle


def test_a_number_that_two_results_had_is_rewritten_only_where_one_is_named(stored):
    stored.store({by("f1", model="svm"): 0.751, by("f1", model="tree"): 0.751})
    stored.store({by("f1", model="svm"): 0.762, by("f1", model="tree"): 0.733})
    assert stored.fixed("F1 is 0.751. The tree has 0.751.") == "F1 is 0.751. The tree has 0.733."


@pytest.mark.parametrize(
    ("old", "value", "new"), [("−0.52", -0.614, "−0.61"), ("−0.52", 0.31, "0.31"), ("-.52", -1.2, "-1.20")]
)
def test_a_sign_follows_the_value(stored, old, value, new):
    stored.store({"slope": -0.52})
    stored.store({"slope": value})
    assert stored.fixed(f"The slope is {old}.") == f"The slope is {new}."


def test_a_standard_error_is_rewritten_with_its_coefficient(stored):
    stored.store({by("coef", term="gap"): 15.65, by("se", term="gap"): 6.08})
    stored.store({by("coef", term="gap"): 15.2, by("se", term="gap"): 6.11})
    assert stored.fixed("The coefficient is 15.65 (6.08).") == "The coefficient is 15.20 (6.11)."


def test_a_latex_dash_goes_with_the_sign(stored):
    stored.store({"slope": -0.52})
    stored.store({"slope": 0.31})
    assert stored.fixed("The slope is --0.52.", "a.tex") == "The slope is 0.31."


def test_a_macro_that_also_gives_a_setting_is_left(moved):
    text = r"\newcommand{\N}{1250} We score $n=\N$ rows. We train for \N\ steps."
    assert moved.fixed(text, "a.tex") == text and "setting" in moved.check(None, "a.tex").entries[0].obstacle


@pytest.mark.parametrize("other", ["XGBoost", "MLP + dropout"])
def test_a_result_that_has_its_own_row_is_written_into_no_other(stored, other):
    stored.store({by("accuracy", model="mlp"): 0.901})
    stored.store({by("accuracy", model="mlp"): 0.923})
    table = f"| model | accuracy |\n|-|-|\n| {other} | 90.1 |\n| MLP | 92.3 |"
    assert stored.fixed(table) == table


def test_a_row_is_known_by_its_initials_and_a_strange_row_is_left(stored):
    stored.store({by("f1", model="random_forest"): 0.71, by("f1", model="mlp"): 0.9})
    stored.store({by("f1", model="random_forest"): 0.75, by("f1", model="mlp"): 0.92})
    table = "| model | F1 |\n|-|-|\n| RF | {} |\n| XGBoost | 0.90 |"
    assert stored.fixed(table.format(0.71)) == table.format(0.75)


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(moved):
    real = moved.root / "real.md"
    real.write_text("Accuracy is 0.86.")
    real.chmod(0o640)
    (moved.root / "paper.md").symlink_to(real)
    assert moved.fixed(None) == real.read_text() == "Accuracy is 0.81." and real.stat().st_mode & 0o777 == 0o640


def test_a_word_document_is_checked_and_left_alone(moved):
    word = docx.Document()
    word.add_paragraph("Accuracy is 0.86, and the loss 0.37.")
    word.save(moved.root / "a.docx")
    before = (moved.root / "a.docx").read_bytes()
    stale, backed = moved.check(None, "a.docx", fix=True).entries
    assert (stale.now, backed.state) == ("0.81", "backed") and (moved.root / "a.docx").read_bytes() == before


@pytest.mark.parametrize(
    "text", ["Precision and recall were both 0.958.", "It has the same precision and recall of 0.958."]
)
def test_one_number_for_two_results_that_have_parted_is_left(stored, text):
    stored.store({"precision": 0.9583, "recall": 0.9583})
    stored.store({"precision": 0.9855, "recall": 0.9444})
    assert stored.fixed(text) == text
    assert stored.check(None).entries[0].obstacle == "several results fit it"


def test_a_number_that_needs_another_exponent_is_shown_with_it(stored):
    stored.store({"p": 2.4e-71})
    stored.store({"p": 7.1e-64})
    entry = stored.check("It has p = 2.4×10^-71.").entries[0]
    assert (entry.now, entry.obstacle) == ("7.1e-64", "it needs other digits")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.md", "Accuracy is {}%, with sensitivity 0.86."),
        ("a.md", "At 86% specificity, the accuracy is {}%."),
        ("a.tex", r"\citet{{lee}} report an accuracy of 86.3\%. Our accuracy is {}\%."),
        ("a.md", "| | Accuracy (paper) | Accuracy (here) |\n|-|-|-|\n| herons | 86.3 | {} |"),
        ("a.md", "| | Accuracy |\n|-|-|\n| herons-L | 86.3 |\n| herons (ours) | {} |"),
        ("a.md", "| | Accuracy |\n|-|-|\n| Published | |\n| herons | 86.3 |\n\nAccuracy is {}%."),
    ],
)
def test_only_the_result_is_rewritten_beside_an_equal_number(moved, name, form):
    assert moved.fixed(form.format("86.3"), name) == form.format("81.3")


def test_a_difference_is_rewritten_only_where_the_words_compare(stored):
    stored.store({"accuracy": 0.781}, "plain")
    for accuracy in 0.836, 0.852:
        stored.store({"accuracy": accuracy}, "boosted", baseline="plain")
    form = "Boosted has a depth of 5.5. Boosted is 5.5 times slower. Boosted wins by {0} points. Boosted gains {0}."
    assert stored.fixed(form.format(5.5)) == form.format(7.1)


def test_a_row_is_named_by_its_setting_in_any_spelling_and_not_by_another(stored):
    for value, sd in (0.847, 0.007), (0.803, 0.015):
        stored.store({by("accuracy", alpha="0.2"): 0.834, by("accuracy", alpha="0.4"): {"value": value, "sd": sd}})
    form = "| | Accuracy |\n|-|-|\n| Mixup α=0.4 | {} |\n| Mixup alpha=0.8 | 84.7 |"
    assert stored.fixed(form.format("84.7 ± 0.7")) == form.format("80.3 ± 1.5")
    assert "84.7" in stored.states(None)["unbacked"]


def test_a_spread_is_left_with_its_mean(stored):
    for value, sd in (0.847, 0.007), (0.803, 0.015):
        stored.store({"accuracy": {"value": value, "sd": sd}})
    text = "An earlier study, with an accuracy over 84.7 ± 0.7%."
    assert stored.fixed(text) == text and stored.states(None) == {"stale": ["84.7", "0.7%"]}


def test_a_regression_table_and_a_statistic_without_its_sign_are_rewritten_whole(stored):
    def store(*values):
        keys = [("coef", "age"), ("coef", "Intercept"), ("r_squared", "overall"), ("adj_r_squared", "overall")]
        keys = [*(by(metric, model="y ~ age", term=term) for metric, term in keys), by("t", model="t-test", term="y")]
        stored.store(dict(zip(keys, values, strict=True)))

    store(0.094, 1.139, 0.234, 0.231, -2.57)
    store(0.089, 1.182, 0.215, 0.212, -1.22)
    form = "| | (1) |\n|-|-|\n| age | {} |\n| Constant | {} |\n| R² | {} |\n| R-squared Adj. | {} |\n\nt(98) = {}"
    assert stored.fixed(form.format(0.094, 1.139, 0.234, 0.231, 2.57)) == form.format(0.089, 1.182, 0.215, 0.212, 1.22)
