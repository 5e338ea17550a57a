"""The guide to the paper's table prints what it shows."""

import re
import shlex

from lab import ROOT

TRAIN = """\
import random, sys
decay, seed = float(sys.argv[2]), int(sys.argv[4])
print(f"loss={0.5 - decay + random.Random(seed).random() / 20:.4f} n=500")
"""


def test_its_commands_print_what_it_shows(empty):
    page = (ROOT / "docs/tables.md").read_text(encoding="utf-8")
    empty.write("train.py", TRAIN)
    empty.write("experiments.yaml", re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"^\$ harness (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(steps) == 4
    for command, shown in steps:
        done = empty.harness(*shlex.split(command))
        assert done.code == 0, done.text
        assert [line for line in shown.splitlines() if line.removesuffix("...") not in done.stdout] == [], done.stdout
        assert command.startswith("table") or "paired t over 3 seeds" in done.text
