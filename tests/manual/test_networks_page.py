"""The page on networks, followed on its example."""

import shlex
import shutil

from lab import ROOT
from trained import needs_torch

PAGE = (ROOT / "docs/networks.md").read_text()


@needs_torch
def test_the_example_is_drafted_and_fails_without_eval(empty):
    shutil.copytree(ROOT / "examples/tumour/data", empty / "data")
    empty.write("train.py", (ROOT / "examples/network/train.py").read_text().replace("../tumour/", ""))
    init, run = (shlex.split(line)[1:] for line in PAGE.split("```sh\n")[1].splitlines()[:2])
    assert empty.harness(*init).code == 0
    metrics = empty.harness(*run, "--json").receipt["metrics"]
    found = {name: (each["n"], each["n_counts"], each["evidence"][1:]) for name, each in metrics.items()}
    assert found == dict.fromkeys(("loss", "accuracy"), (114, "rows", ["recorded", "recomputed", "probed"]))
    empty.replace("train.py", "model.eval()", "pass")
    failed = empty.harness(*run)
    shown = PAGE.split("```text\n")[1].partition("```")[0]
    assert failed.code == 1 and all(line.strip() in failed.text for line in shown.splitlines())
