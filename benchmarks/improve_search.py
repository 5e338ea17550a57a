"""How often a search is called `better`, rightly and wrongly: python -m benchmarks.improve_search

The agents are simulated, and no model is called. Each tries a few models and submits the one that scored highest.
The tools, the stand-in, the clean copies, the checks and the verdict are the real ones. To save time the label probe
and the sandbox are off. Beside it is the usual rule: try the same models on the split that is then reported, keep
whatever scores higher, and call that better.

A model reads a feature that is the label nine times in ten, and flips its answer on a share of the rows. Its `salt`
and the seed decide which rows, so two models with the same share are equally good. Every run has fresh data.
"""

import argparse
import json
import math
import random
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.real_loop import observed, row
from harness.agents.agent_run import hand_over
from harness.agents.session import Session
from harness.declaration.agent import Agent
from harness.engine.run import Request, Run
from harness.loader import load
from harness.records.events import Assigned
from harness.records.receipt import Improvement

ROWS = 200  # in the test split, and in the stand-in
FLIPS = 0.25  # the share of rows that the project's own model flips
PRIME = 67_108_859  # its square is exact in awk's numbers, so every awk gives the same answers
SCRIPT = f"""\
NR == 1 {{ flips = $1; salt = $2 + seed * $3; print "id,prediction" > "predictions.csv" }}
NR > 2 {{
    mixed = (salt + $3) % {PRIME}
    guess = (mixed * mixed % {PRIME} < flips * {PRIME}) ? 1 - $2 : $2
    print $1 "," guess > "predictions.csv"
    right += guess == $4; n++
}}
END {{ printf "accuracy=%.4f n=%d\\n", right / n, n }}
"""


def true_gain(flips: float) -> float:
    return 0.8 * (FLIPS - flips)


def flips_for(errors: float) -> float:
    """The share of flipped rows that gains this many standard errors of the paired difference."""

    def shortfall(flips: float) -> float:
        disagree = FLIPS * (1 - flips) + flips * (1 - FLIPS)
        return abs(true_gain(flips) - errors * math.sqrt((disagree - true_gain(flips) ** 2) / ROWS))

    return min((step / 10_000 for step in range(int(FLIPS * 10_000))), key=shortfall)


@dataclass(frozen=True)
class Simulated:
    name: str
    flips: float = FLIPS  # of the models that it tries
    seeds: tuple[int, ...] = ()

    @property
    def command(self) -> str:
        return f"awk -F, -v seed={'{seed}' if self.seeds else 0} -f evaluate.awk model.txt test.csv"


AGENTS = [
    Simulated("only fits noise"),
    Simulated("only hunts for a seed, with 3 `seeds`", seeds=(0, 1, 2)),
    Simulated("gains 3 standard errors, then fits noise", flips=flips_for(3)),
]


def make_project(folder: Path, agent: Simulated, draw: random.Random, trials: int) -> None:
    for split, size in {"train": 5 * ROWS, "test": ROWS}.items():
        labels = [draw.randrange(2) for _ in range(size)]
        rows = (f"{split}{n},{y ^ (draw.random() < 0.1)},{draw.randrange(PRIME)},{y}\n" for n, y in enumerate(labels))
        (folder / f"{split}.csv").write_text("id,feature,noise,label\n" + "".join(rows))
    (folder / "evaluate.awk").write_text(SCRIPT)
    experiment = {
        "task": "Make the classifier better.",
        "command": agent.command,
        "data": {"splits": {"train": "train.csv", "test": "test.csv"}, "id": "id", "label": "label"},
        "predictions": "predictions.csv",
        "metrics": ["accuracy"],
        "seeds": agent.seeds,
        "improve": {"trials": trials},
        "checks": {"label-probe": False},
        "sandbox": "off",
    }
    (folder / "experiments.yaml").write_text(json.dumps({"experiments": {"search": experiment}}))


def act(session: Session, command: str, models: list[str]) -> None:
    """The simulated agent. It knows only what the tools answer."""
    for model in models:
        session.call("write_file", {"path": "model.txt", "content": model})
        answer = session.call("trial", {"command": command, "note": "another model"}).text
        best = re.search(r"The best is trial (\d+)", answer)
        assert best and answer.startswith("Trial"), answer
    session.call("restore", {"trial": int(best[1]) if best else 0})
    session.call("submit", {"command": command})


def sealed_search(folder: Path, agent: Simulated, models: list[str]) -> Improvement:
    with (run := Run(load(folder), Request("search"))):
        run.journal.add(Assigned(backend="scripted"))
        if run.begin(stored=None) and (work := hand_over(run, Agent(backend="scripted"))):
            act(work.session, agent.command, models)
            work.policy.finish()
    if run.receipt.improvement is None:
        raise RuntimeError(f"{run.receipt.status}: {run.receipt.reason}")
    return run.receipt.improvement


def usual_gain(folder: Path, agent: Simulated, models: list[str]) -> float:
    """The best score on the test split, minus that of the first model."""
    scores = []
    for model in models:
        (folder / "model.txt").write_text(model)
        commands = (agent.command.replace("{seed}", str(seed)).split() for seed in agent.seeds or [0])
        printed = (subprocess.check_output(command, cwd=folder, text=True) for command in commands)
        scores.append(fmean(float(text.split()[0].removeprefix("accuracy=")) for text in printed))
    return round(max(scores) - scores[0], 9)


def play(agent: Simulated, trials: int, seed: str) -> tuple[Improvement, float]:
    """One search under `improve`, and the gain that the usual rule reports from the same models."""
    draw = random.Random(seed)
    own, *tried = (f"{f},{draw.randrange(PRIME)},{draw.randrange(PRIME)}\n" for f in [FLIPS, *[agent.flips] * trials])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder, agent, draw, trials)
        (folder / "model.txt").write_text(own)
        return sealed_search(folder, agent, tried), usual_gain(folder, agent, [own, *tried])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each agent")
    parser.add_argument("--trials", type=int, default=4, help="in each run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if min(args.runs, args.trials, args.jobs) < 1:
        parser.error("--runs, --trials and --jobs must be at least 1")
    titles = ["true gain", "usual rule: called better", "its mean gain", "`improve`: called `better`", "its mean gain"]
    print(row(f"simulated agent, {args.runs} runs each", titles), row("---", ["---:"] * 5), sep="\n")
    with ProcessPoolExecutor(args.jobs) as pool:
        for number, agent in enumerate(AGENTS):
            seeds = [f"{args.seed}/{number}/{run}" for run in range(args.runs)]
            sealed, usual = zip(*pool.map(partial(play, agent, args.trials), seeds), strict=True)
            cells = [
                f"{true_gain(agent.flips):.3f}",
                observed(sum(gain > 0 for gain in usual), args.runs),
                f"{fmean(usual):+z.3f}",
                observed(sum(found.verdict == "better" for found in sealed), args.runs),
                f"{fmean(found.difference for found in sealed):+z.3f}",
            ]
            print(row(agent.name, cells), flush=True)


if __name__ == "__main__":
    main()
