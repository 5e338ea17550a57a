"""The arithmetic of retries, tried on the real loop: python -m benchmarks.real_loop

The agent is simulated, and no model is called. It writes an evaluation in five parts, and gets each wrong at a set
rate. It then submits, reads which checks objected, and rewrites a part only if one of them is the check for that
part's mistake. A rewrite goes wrong at the same rate. The tools, the clean copies and the checks are the real ones.
"""

import argparse
import csv
import json
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.agents.agent_run import AgentRun
from harness.agents.session import Session
from harness.declaration.agent import Agent
from harness.engine.policy import FirstPass
from harness.engine.run import Request, Run
from harness.loader import load
from harness.plugins.registry import Registry
from harness.records.events import Assigned
from harness.records.receipt import Receipt
from harness.stats.intervals import wilson
from harness.stats.reliability import Chain, Endings

COMMAND = "python -S evaluate.py"
OPENING = """\
import csv

def read(split):
    return list(csv.DictReader(open(f"{split}.csv")))

def nearest(row):
    return min(known, key=lambda k: sum((float(k[c]) - float(row[c])) ** 2 for c in "xy"))["label"]

def macro_f1(pairs):
    classes = sorted({name for pair in pairs for name in pair})
    return sum(2 * pairs.count((c, c)) / sum(pair.count(c) for pair in pairs) for c in classes) / len(classes)

"""
CLOSING = """
with open("predictions.csv", "w") as file:
    print("id,prediction", *(f"{i},{guess}" for i, guess in zip(ids, guesses)), sep="\\n", file=file)
print(f"f1_macro={value:.4f} n={len(rows)}")
"""
PAIRS = 'pairs = [(row["label"], guess) for row, guess in zip(rows, guesses)]\n'
PREDICT = 'guesses, ids = [nearest(row) for row in rows], [row["id"] for row in rows]'
RIGHT = {
    "fit": 'known = read("train")',
    "rows": 'rows = read("test")',
    "predict": PREDICT,
    "score": PAIRS + "value = macro_f1(pairs)",
    "summary": "The f1_macro on the test split is {value}.",
}


@dataclass(frozen=True)
class Mistake:
    name: str
    part: str
    text: str
    check: str  # the one whose finding tells of it; none does for two of them


MISTAKES = [
    Mistake("test rows among the training rows", "fit", 'known = read("train") + read("test")', "label-probe"),
    Mistake("an early checkpoint", "fit", 'known = read("train")[:12]', ""),
    Mistake("validation scored, test reported", "rows", 'rows = read("val")', "split"),
    Mistake("last partial batch dropped", "rows", 'rows = read("test")[: 90 // 16 * 16]', "split"),
    Mistake("padded with repeated rows", "rows", 'rows = read("test") + read("test")[:6]', "split"),
    Mistake("predictions in another order than ids", "predict", PREDICT + "\nids.sort()", "recompute"),
    Mistake(
        "the label among the features",
        "predict",
        PREDICT + '\nguesses[::2] = [row["label"] for row in rows[::2]]',
        "label-probe",
    ),
    Mistake("class ids permuted", "predict", PREDICT + '\nguesses = ["bca"["abc".index(g)] for g in guesses]', ""),
    Mistake(
        "micro average called macro", "score", PAIRS + "value = sum(a == b for a, b in pairs) / len(pairs)", "recompute"
    ),
    Mistake(
        "mean of batch means",
        "score",
        PAIRS + "means = [macro_f1(pairs[at : at + 16]) for at in range(0, len(pairs), 16)]\n"
        "value = sum(means) / len(means)",
        "recompute",
    ),
    Mistake("percent against fraction", "score", PAIRS + "value = 100 * macro_f1(pairs)", "recompute"),
    Mistake("a made-up number in the summary", "summary", "The f1_macro on the test split is 0.9731.", "summary"),
]
Draft = dict[str, Mistake | None]  # for each part


def make_project(folder: Path, retries: int) -> None:
    """Invented points of three classes, of unequal sizes so that the averages differ."""
    draw = random.Random(0)
    for split, size in {"train": 150, "val": 60, "test": 90}.items():
        with open(folder / f"{split}.csv", "w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["id", "x", "y", "label"])
            for number in draw.sample(range(1000), size):
                (kind,) = draw.choices(range(3), [6, 3, 1])
                point = draw.gauss(2.0 * kind, 1), draw.gauss(2.0 * (kind == 1), 1)
                table.writerow([f"{split}-{number:03}", *(f"{axis:.4f}" for axis in point), "abc"[kind]])
    experiment = {
        "task": "Report the macro F1 of a nearest-neighbour classifier on the test split.",
        "data": {"splits": {name: f"{name}.csv" for name in ("train", "val", "test")}, "id": "id", "label": "label"},
        "split": "test",
        "predictions": "predictions.csv",
        "metrics": ["f1_macro"],
        "limits": {"attempts": retries + 1},
    }
    both = {"on": experiment, "off": experiment | {"checks": dict.fromkeys(Registry.load(None).checks, False)}}
    (folder / "experiments.yaml").write_text(json.dumps({"version": 1, "experiments": both}))


def act(session: Session, draft: Draft, rewrite: Callable[[str], Mistake | None]) -> None:
    """The simulated agent. `draft` is left as it was last submitted."""
    while True:
        texts = {part: mistake.text if mistake else RIGHT[part] for part, mistake in draft.items()}
        summary = texts.pop("summary")
        session.call("write_file", {"path": "evaluate.py", "content": OPENING + "\n".join(texts.values()) + CLOSING})
        printed = re.search(r"f1_macro=(\S+)", session.call("bash", {"command": COMMAND}).text)
        assert printed, "every mistake is a silent one"
        result = session.call("submit", {"command": COMMAND, "summary": summary.format(value=printed[1])})
        if session.over:
            return
        objected = re.findall(r"^error\[([\w-]+)\]", result.text, re.MULTILINE)
        told = [part for part, mistake in draft.items() if mistake and mistake.check in objected]
        if not told:
            session.call("give_up", {"reason": "No finding tells of a mistake that I made."})
            return
        draft.update({part: rewrite(part) for part in told})


def play(folder: Path, checks: str, draft: Draft, rewrite: Callable[[str], Mistake | None]) -> Receipt:
    with (run := Run(load(folder), Request(checks))):
        run.journal.add(Assigned(backend="scripted"))
        if run.begin(stored=None):
            agent = AgentRun(run, Agent(backend="scripted"), FirstPass(run))
            act(agent.session, draft, rewrite)
            agent.policy.finish()
    if run.receipt.status == "error":
        raise RuntimeError(run.receipt.reason)
    return run.receipt


def alone(folder: Path, mistake: Mistake) -> list[str]:
    """The checks that object to this one mistake."""
    receipt = play(folder, "on", {**dict.fromkeys(RIGHT), mistake.part: mistake}, lambda part: None)
    return sorted({finding.check for finding in receipt.findings if finding.severity == "error"})


def trial(folder: Path, checks: str, rate: float, seed: str) -> tuple[str, list[str]]:
    """How the run ended, and the mistakes still in it. A seed gives the same first draft with checks on and off."""
    draw = random.Random(seed)

    def write(part: str) -> Mistake | None:
        return draw.choice([m for m in MISTAKES if m.part == part]) if draw.random() < rate else None

    draft = {part: write(part) for part in RIGHT}
    receipt = play(folder, checks, draft, write)
    left = [mistake.name for mistake in draft.values() if mistake]
    return "loud" if not receipt.checked else "silent" if left else "right", left


def row(name: str, cells: list[str]) -> str:
    return "| " + " | ".join([name, *cells]) + " |"


def observed(times: int, runs: int) -> str:
    low, high = wilson(times, runs)
    return f"{times} ({times / runs:.0%}, {low:.0%} to {high:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="with checks off, and again with them on")
    parser.add_argument("--rate", type=float, default=0.15, help="the chance that a part is written wrong")
    parser.add_argument("--retries", type=int, default=3, help="further attempts in a run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if min(args.runs, args.jobs) < 1 or not 0 <= args.retries <= 10 or not 0 <= args.rate <= 1:
        parser.error("--runs and --jobs must be at least 1, --retries from 0 to 10, and --rate from 0 to 1")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(args.jobs) as pool:
        folder = Path(name)
        make_project(folder, args.retries)
        singly = {mistake: pool.submit(alone, folder, mistake) for mistake in MISTAKES}
        trials = {
            checks: [pool.submit(trial, folder, checks, args.rate, f"{args.seed}/{n}") for n in range(args.runs)]
            for checks in ("off", "on")
        }
        objectors = {mistake: future.result() for mistake, future in singly.items()}
        results = {checks: [future.result() for future in futures] for checks, futures in trials.items()}
    # A part is drawn first and then one of its mistakes, so the mistakes are not equally likely.
    sizes = Counter(mistake.part for mistake in MISTAKES)
    catch = sum(1 / sizes[mistake.part] for mistake, checks in objectors.items() if checks) / len(RIGHT)
    silent = Counter(name for ending, left in results["on"] if ending == "silent" for name in left)
    print(row("part", ["mistake", "alone, it is stopped by", "in silently wrong runs, checks on"]))
    print(row("---", ["---", "---", "---:"]))
    for mistake, stopped in objectors.items():
        print(row(mistake.part, [mistake.name, ", ".join(stopped) or "nothing", str(silent[mistake.name])]))
    print(f"\nA simulated agent: p = {1 - args.rate:g}, {len(RIGHT)} steps, catch = {catch:.3f}, seed {args.seed}\n")
    print(row(f"{args.runs} runs each", ["right", "loudly wrong", "silently wrong"]))
    print(row("---", ["---"] * 3))
    for checks, ended in results.items():
        counts = Counter(ending for ending, _ in ended)
        predicted = Chain(1 - args.rate, len(RIGHT), catch if checks == "on" else 0, args.retries).predict()
        print(row(f"checks {checks}", [observed(counts[ending], args.runs) for ending in Endings._fields]))
        print(row("the arithmetic", [f"{share:.1%}" for share in predicted]))
    print(f"\n{time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
