"""`repeatable`, on scripts that count their own runs in a shared folder."""

import pytest

from benchmarks.catch.case import PREDICT, REPORT, Case, code
from benchmarks.catch_table import run


@pytest.fixture
def repeated(tmp_path):
    def judged(*script, asked=True, **declare):
        count = f"turn = len(os.listdir({str(tmp_path)!r}))\nopen(f'{tmp_path}/{{turn}}', 'w')"
        checks = {"label-probe": False, **({"repeatable": True} if asked else {})}
        return run(Case("case", code(count, *script), declare={"checks": checks, "cache": [str(tmp_path)], **declare}))

    return judged


DRIFT = "print(f'latency={1 + turn / 100:.2f} n=143')"


def test_it_is_skipped_unless_asked_for(repeated, tmp_path):
    assert repeated(PREDICT, REPORT, asked=False).checks["repeatable"] == "skipped"
    assert len(list(tmp_path.iterdir())) == 1


def test_a_seeded_evaluation_passes_for_one_more_run(repeated, tmp_path):
    assert repeated(PREDICT, REPORT).checks["repeatable"] == "passed"
    assert len(list(tmp_path.iterdir())) == 2


def test_another_value_fails_and_both_are_quoted(repeated):
    (finding,) = repeated(DRIFT, metrics=["latency"], predictions=None).findings
    assert finding.check == "repeatable" and "was 1 (n=143), and 1.01" in finding.message


def test_a_tolerance_allows_for_it(repeated):
    assert repeated(DRIFT, metrics={"latency": {"tolerance": 0.01}}, predictions=None).checks["repeatable"] == "passed"


def test_the_same_value_from_other_predictions_is_tried_again(repeated):
    receipt = repeated(
        "said = labels(test)\nfor row in range(turn, turn + 1 + turn // 2):\n    said[row] = '?'", REPORT
    )
    assert receipt.checks["repeatable"] == "failed"


def test_predictions_that_move_under_a_steady_value_are_warned_of(repeated):
    receipt = repeated("said = labels(test)\nsaid[turn] = '?'", REPORT)
    assert receipt.status == "passed" and [finding.check for finding in receipt.findings] == ["repeatable"]


def test_a_second_run_that_crashes_fails(repeated):
    assert repeated("assert turn == 0", PREDICT, REPORT).checks["repeatable"] == "failed"


def test_one_digit_does_not_hide_a_value_that_moves(repeated):
    receipt = repeated("said = labels(test)\nsaid[: turn + 1] = '?' * (turn + 1)", REPORT.replace(".4f", ".1f"))
    assert receipt.checks["repeatable"] == "failed"


def test_each_result_of_a_table_must_repeat(repeated):
    script = "print(f'model=a latency=1.0 n=143\\nmodel=b latency={1 + turn} n=143')"
    (finding,) = repeated(script, metrics={"latency": {"by": "model"}}, predictions=None).findings
    assert finding.message.startswith("latency[model=b] was 1")


def test_a_table_whose_rows_change_does_not_repeat(repeated):
    receipt = repeated(
        "print(f'model=m{turn} latency=1.0 n=143')", metrics={"latency": {"by": "model"}}, predictions=None
    )
    assert [finding.message for finding in receipt.findings] == [
        "latency[model=m0] could not be read from a second run",
        "a second run also reported latency[model=m1]",
    ]
