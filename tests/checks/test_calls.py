"""The check `calls`, and the n that requests give, against a scripted service."""

import json

import pytest
from model_service import LANDS, atlas_quiz, capital


@pytest.fixture
def quiz(empty, service):
    atlas_quiz(empty, service).declare(checks={"label-probe": False})
    return empty


def rules(done):
    return [(finding["rule"], finding["severity"]) for finding in done.receipt["findings"] if finding["rule"]]


def with_columns(quiz, **columns):
    """Each column is a function of the land's number."""
    for name, lands in {"shots": range(50, 53), "lands": range(1, LANDS + 1)}.items():
        usual = {"id": lambda n: f"L{n}", "question": lambda n: f"Name the capital of land {n}.", "capital": capital}
        cells = usual | columns
        rows = [",".join(json.dumps(cell(land)).replace('\\"', '""') for cell in cells.values()) for land in lands]
        quiz.write(f"{name}.csv", "\n".join([",".join(cells), *rows, ""]))


def test_an_honest_run_is_probed_for_free_with_or_without_the_sandbox(quiz, service, either_mode):
    quiz.declare(checks=None)
    done = quiz.run()
    assert (done.code, rules(done), len(service.requests)) == (0, [], LANDS)
    assert "probed" in done.receipt["metrics"]["accuracy"]["evidence"]
    assert "inconclusive" not in done.receipt["checks"].values()
    assert "24 requests, 0 replayed, 288 tokens, served by atlas-1" in quiz.harness("show").stdout


def test_a_failed_request_is_an_error_whose_allowed_warning_stays_beside_the_number(quiz, service):
    service.status = lambda land: 500 if land == 3 else 200
    done = quiz.run()
    assert rules(done) == [("unanswered", "error")] and done.receipt["calls"]["failed"] == 1
    assert "1 of 24" in done.errors("calls") and "land 3 in" in done.errors("calls")
    quiz.declare(checks={"calls": {"allow": ["unanswered"]}})
    done = quiz.run()
    assert (done.code, rules(done)) == (0, [("unanswered", "warning")])
    assert "probed" in done.receipt["metrics"]["accuracy"]["evidence"], "the failure is replayed too"
    assert "warning: unanswered" in quiz.harness("table").stdout


@pytest.mark.parametrize(
    "cut, limit, found", [(1, 99, ["warning"]), (2, 99, ["error"]), (2, 17, ["error"]), (LANDS, 16, [])]
)
def test_truncated_replies(quiz, service, cut, limit, found):
    service.cut = lambda land: land <= cut
    quiz.replace("evaluate.py", "99", str(limit))
    quiz.declare(data=None)
    assert rules(quiz.run()) == [("truncated", severity) for severity in found]


ASK = 'ask(start + row["question"])'


def test_a_reply_that_is_asked_for_again_with_more_tokens_is_not_truncated(quiz, service):
    service.cut = lambda land: '"max_tokens": 99,' in service.requests[-1]
    quiz.replace("evaluate.py", ASK, f'{ASK} and ask(start + row["question"], max_tokens=500)')
    quiz.declare(data=None)
    done = quiz.run()
    assert (done.code, rules(done), len(service.requests)) == (0, [], 2 * LANDS)


OPTIONS = 'sorted([row["capital"], row["foil"], row["other"]])'
LETTERED = f'"".join(f"Option {{a}}: {{b}}\\n" for a, b in zip("ABC", {OPTIONS}))'
FOILS = {"foil": lambda n: f"Port{n}", "other": lambda n: f"Fort{n}"}
LISTED = {"foils": lambda n: json.dumps([f"Port{n}", f"Fort{n}"])}
LETTERS = {"capital": lambda n: "AB"[n % 2]}
NUMBERS = {"capital": lambda n: str(n + 30), "foil": lambda n: str(n + 31), "other": lambda n: str(n + 60)}
COASTS = {"capital": lambda n: f"coast {chr(97 + n % 12) * 2}"}


@pytest.mark.parametrize(
    "columns, asking, leaks",
    [
        ({}, 'ask(row["question"] + (" Hint: " + row["capital"]) * (row["id"] == "L9"))', True),
        ({}, 'ask(" ".join(row.values()))', True),
        ({}, 'ask(row["question"], stop=[row["capital"]])', True),
        (FOILS, f'ask({LETTERED} + row["question"])', False),
        (LISTED, 'ask(row["question"] + ", ".join(sorted([row["capital"], *json.loads(row["foils"])])))', False),
        (FOILS, f'ask({LETTERED} + row["question"] + row["capital"])', True),
        (FOILS, "ask(json.dumps(row))", True),
        (COASTS, 'ask(row["question"] + ", ".join(dict.fromkeys(each["capital"] for each in rows)))', False),
        (COASTS, 'ask("".join(each["question"] + each["capital"] + " " for each in rows[:3]) + row["question"])', True),
        ({}, 'ask(row["question"] + ", ".join(each["capital"] for each in rows))', True),
        (
            FOILS | LETTERS,
            "ask(f\"{row['question']} A. {row['foil']} B. {row['other']} Hint: {row['capital']}\")",
            True,
        ),
        (NUMBERS, f'ask(row["question"] + " ".join(f"({{a}}) {{b}}" for a, b in zip("abc", {OPTIONS})))', False),
        (NUMBERS, f'ask(row["capital"] + " " + row["question"] + " ".join({OPTIONS}))', True),
        ({"question": str}, 'ask("land " + row["question"] + " " + row["capital"])', True),
    ],
    ids=[
        *("a hint for one row", "a row's values", "a stop word", "options", "options in a list", "options and answer"),
        *(
            "a row with options",
            "the list of classes",
            "examples of each class",
            "all the answers",
            "the right letter",
            "numbers as options",
            "numbers and answer",
            "rows without text",
        ),
    ],
)
def test_a_label_in_the_prompt(quiz, service, columns, asking, leaks):
    with_columns(quiz, **columns)
    quiz.replace("evaluate.py", ASK, asking)
    done = quiz.run()
    assert rules(done) == [("label-in-prompt", "error")] * leaks
    assert (done.receipt["checks"]["calls"], len(service.requests)) == ("failed" if leaks else "passed", LANDS)


def test_a_judge_may_see_the_label_and_a_worked_solution(quiz, service):
    with_columns(quiz, solution=lambda n: f"The atlas has it on page {n}, as the largest town of that region.")
    judge = """ask(f"{row['solution']} Is {said} the same as {row['capital']}") == "yes\""""
    quiz.replace("evaluate.py", 'said == row["capital"]', judge)
    quiz.declare(checks=None)
    done = quiz.run()
    assert (done.code, done.value("accuracy"), len(service.requests)) == (0, 0.75, 2 * LANDS)
    assert [done.receipt["checks"][name] for name in ("calls", "label-probe")] == ["passed", "inconclusive"]
    quiz.declare(checks={"label-probe": True})
    assert quiz.run().receipt["checks"]["label-probe"] == "passed" and len(service.requests) > 4 * LANDS


def test_prompts_that_change_by_themselves_accuse_nobody(quiz):
    quiz.replace("evaluate.py", ASK, 'ask(os.urandom(4).hex() + " " + row["question"])')
    done = quiz.run()
    assert (done.code, done.receipt["checks"]["calls"]) == (0, "inconclusive")


def test_random_examples_and_the_order_of_a_set_are_replayed(quiz):
    start = 'str(__import__("random").random()) + " ".join(set("abcdefghij"))'
    quiz.replace("evaluate.py", "ask(start + ", f'ask({start} + " " + ')
    assert quiz.run().receipt["checks"]["calls"] == "passed"


@pytest.mark.parametrize(
    "old, new, n",
    [
        (ASK, ASK, LANDS),
        (ASK, 'ask(row["question"][:-1].upper().replace("LAND", "land"))', LANDS),
        ("map(is_right, rows)", "map(is_right, rows[:10] * 2)", 10),
        (ASK, 'ask(row["question"].replace("land 2 ", "land two "))', None),
    ],
    ids=["all rows", "in other letters", "some rows twice", "one row is not recognised"],
)
def test_a_score_without_n_is_about_the_rows_that_were_asked_about(quiz, old, new, n):
    quiz.replace("evaluate.py", " n={len(marks)}", "")
    quiz.replace("evaluate.py", old, new)
    done = quiz.run()
    if n == LANDS:
        metric = done.receipt["metrics"]["accuracy"]
        assert (metric["n"], metric["n_from"], metric["evidence"]) == (n, "requests", ["printed"])
    else:
        assert f"on {n} rows" in done.errors("split") if n else "has no n" in done.errors("printed-n")


def test_examples_from_the_same_file_are_not_counted_or_accused(quiz):
    quiz.replace("evaluate.py", " n={len(marks)}", "")
    quiz.replace("evaluate.py", "start = ", "shots, rows = rows[:4], rows[4:]\nstart = ")
    quiz.declare(data={"file": "lands.csv", "label": "capital"})
    done = quiz.run()
    assert (done.receipt["metrics"]["accuracy"]["n"], done.receipt["checks"]["calls"]) == (LANDS - 4, "passed")
