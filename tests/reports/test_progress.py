"""What a person sees while runs are under way."""

import io
from pathlib import Path

from invented import finding, receipt, step

from harness.reports.progress import Progress

LOG = Path(".harness/runs/run-1/logs/001-attempt.log")
QUICK = "label-probe: 3 more runs of the command, about 2.5 s"
FURTHER = "label-probe: 8 more runs of the command, about 6 s, since the predictions moved"
SLOW = QUICK.replace("2.5 s", "40 s")


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Watched:
    """Runs that are planned, with a clock that the test sets."""

    def __init__(self, *runs, stream=None, at_once=False, verbose=False):
        self.now, self.stream = 0, stream or io.StringIO()
        self.progress = Progress(self.stream, lambda: self.now, verbose)
        self.progress.planned(list(runs), at_once)

    @property
    def lines(self):
        return self.stream.getvalue().splitlines()

    def command(self, run, seconds):
        for self.now in range(1, seconds + 1):
            self.progress.running(run, self.now, f"epoch {self.now}\x1b[2J", LOG)


def cells(number, status="passed", **fields):
    return [receipt(status, id=f"run-{n}", settings={"k": n}, **fields) for n in range(number)]


def test_a_log_tells_of_a_long_command_after_some_seconds_and_then_ever_less_often():
    watched = Watched(run := receipt())
    watched.command(run, 7)
    assert watched.lines == []
    watched.command(run, 3600)
    assert watched.lines[:3] == [
        "  running for 8 s: epoch 8",
        f"    its output is in {LOG}",
        "  running for 38 s: epoch 38",
    ]
    assert len(watched.lines) == 2 * 15


def test_a_terminal_rewrites_the_lines_of_a_running_command_and_erases_them_at_its_end(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    watched = Watched(run := receipt(backend="scripted"), stream=Terminal())
    watched.command(run, 4)
    watched.progress.stepped(run, step(1), [])
    *frames, last = watched.stream.getvalue().split("\r\x1b[K\x1b[A\x1b[K")
    assert [f"running for {n} s: epoch {n}\n" in frame for n, frame in enumerate(frames, 2)] == [True] * 3
    assert str(LOG) in frames[0] and "\x1b[2J" not in frames[0]
    assert last.split() == ["1", "submit", "python", "evaluate.py"]


def test_a_second_outage_and_each_slow_probe_are_told_but_a_quick_probe_only_on_request():
    watched = Watched(*(runs := cells(2)))
    for run in runs:
        for text in "no sandbox, since it is off", "the model service failed", QUICK, FURTHER, SLOW:
            watched.progress.noted(run, text)
    assert watched.lines == [
        "note: no sandbox, since it is off",
        "trial[k=0]  note: the model service failed",
        f"trial[k=0]  note: {SLOW}",
        "trial[k=1]  note: the model service failed",
        f"trial[k=1]  note: {SLOW}",
    ]
    watched = Watched(runs[0], verbose=True)
    watched.progress.noted(runs[0], QUICK)
    assert watched.lines == [f"  note: {QUICK}"]


def test_a_sweep_takes_a_line_for_each_cell_and_tells_a_shared_finding_once():
    runs = cells(100, "failed", reason="split objected", findings=[finding()], seconds=1)
    watched = Watched(*runs)
    for run in runs:
        watched.progress.began(run)
        watched.progress.stepped(run, step(1, "command", ok=False, attempt=1), run.findings)
        watched.progress.ended(run)
    assert watched.lines[:3] == [
        "trial[k=0]   ✗ failed; split objected",
        "     error[split]: 80 rows, not 120",
        "trial[k=1]   ✗ failed; split objected",
    ]
    assert len(watched.lines) == 102


def test_a_trial_is_shown_as_it_ends_and_each_attempt_says_which_data_it_was_on():
    watched = Watched(run := receipt(backend="scripted", declaration={"improve": {}}))
    watched.progress.stepped(
        run, step(1, "trial", outcome="trial 1: accuracy 0.7 on the stand-in, best so far 0.8"), []
    )
    watched.progress.stepped(run, step(2, attempt=1, outcome="9 checks passed"), [])
    watched.progress.stepped(run, step(3, "sealed", ok=False, attempt=2), [finding()])
    assert [line.partition("evaluate.py")[2].strip() for line in watched.lines[:3]] == [
        "trial 1: accuracy 0.7 on the stand-in, best so far 0.8",
        "✓ on the stand-in: 9 checks passed",
        "✗ on the sealed data: split",
    ]


def test_a_cells_line_does_not_pass_over_a_check_that_was_undecided():
    watched = Watched(*(runs := cells(2, checks={"label-probe": "inconclusive"})))
    watched.progress.ended(runs[0])
    assert watched.lines[0] == "trial[k=0]  ✓ passed, but label-probe inconclusive"


def test_only_a_long_run_shows_its_result_before_the_others_have_ended():
    for seconds, is_shown in (10, False), (3600, True):
        watched = Watched(*(runs := cells(2, seconds=seconds)))
        watched.progress.ended(runs[0])
        assert ("accuracy 0.8000" in watched.lines[-1]) == is_shown


def test_the_sealed_step_of_a_search_is_not_green_since_its_patch_may_be_worse(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    watched = Watched(run := receipt(backend="scripted", declaration={"improve": {}}), stream=Terminal())
    watched.progress.stepped(run, step(1, "trial", attempt=1), [])
    watched.progress.stepped(run, step(2, "sealed", attempt=2), [])
    assert ["\x1b[32m" in line for line in watched.lines] == [True, False]
