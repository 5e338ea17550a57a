"""The tutorial does what it says."""

import json
import re
import subprocess

from lab import ROOT

PAGE = ROOT / "docs" / "tutorial.md"


def test_the_tutorial_finds_the_line_and_ends_with_a_probed_receipt(empty):
    said = ""
    for kind, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE.read_text()):
        if kind == "sh":
            done = subprocess.run(["bash", "-ec", block], cwd=empty.root, env=empty.env, capture_output=True, text=True)
            said = " ".join((done.stdout + done.stderr).split())
            assert done.returncode == 0, said
            continue
        for shown in re.split(r"\n|\.\.\.", block):
            assert " ".join(shown.split()) in said
    (stored,) = (empty / "receipts").glob("*.json")
    metric = json.loads(stored.read_text())["metrics"]["accuracy"]
    assert (metric["n"], metric["evidence"]) == (143, ["printed", "recorded", "recomputed", "probed"])
