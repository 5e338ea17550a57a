"""The tutorial does what it says."""

import json
import re
import subprocess

from lab import ROOT

PAGE = ROOT / "docs" / "tutorial.md"


def test_the_tutorial_ends_with_a_recomputed_and_probed_receipt(empty):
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
    for metric in json.loads(stored.read_text())["metrics"].values():
        assert (metric["n"], metric["evidence"]) == (114, ["printed", "recomputed", "probed"])
