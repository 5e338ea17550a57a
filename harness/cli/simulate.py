import argparse
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.reports import reliability
from harness.stats.intervals import wilson
from harness.stats.reliability import Chain

P, STEPS, TRIALS = 0.95, 20, 20_000
MOST_STEPS = 200_000_000  # simulated, over all trials: some seconds


def arguments(parser: argparse.ArgumentParser) -> None:
    add, chance = parser.add_argument, _between(float, 0, 1, "a probability")
    parser.epilog = "Without --p, --steps, --trials or --seed it prints the table over p and the number of steps."
    add("--p", type=chance, help=f"the chance that one try at a step succeeds (default {P})")
    add("--steps", type=_between(int, 1, 10_000), metavar="N", help=f"steps in a run (default {STEPS})")
    add("--catch", type=chance, default=0.0, metavar="C", help="the chance that a failure is noticed (default 0)")
    add("--retries", type=_between(int, 0, 100), default=3, metavar="R", help="further tries a step (default 3)")
    add(
        "--dependence",
        type=chance,
        default=0.0,
        metavar="D",
        help="the chance that a failure is a wrong assumption, which dooms every later try (default 0)",
    )
    add("--trials", type=_between(int, 1, MOST_STEPS), metavar="N", help=f"runs to simulate (default {TRIALS})")
    add("--seed", type=_between(int, 0, 2**64 - 1), metavar="S", help="for the simulation (default 0)")
    add("--plot", type=Path, metavar="FILE", help="draw the curves, as .png, .svg or .pdf")
    common.add_force(parser)
    add("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    chain = Chain(P if args.p is None else args.p, args.steps or STEPS, args.catch, args.retries, args.dependence)
    single = any(value is not None for value in (args.p, args.steps, args.trials, args.seed))
    trials, seed = args.trials or TRIALS, args.seed or 0
    if trials * chain.steps > MOST_STEPS:
        raise HarnessError(
            f"{trials:,} trials of {chain.steps:,} steps are more than the limit of {MOST_STEPS:,} steps in all",
            help=f"use --trials {MOST_STEPS // chain.steps} or fewer",
        )
    if args.plot:
        common.write_output(args.plot, reliability.draw(chain, args.plot, single), args.force)
    if not single:
        cells = [replace(chain, p=p, steps=steps) for p in reliability.RATES for steps in reliability.LENGTHS]
        print(json.dumps(list(map(_arithmetic, cells)), indent=2) if args.json else reliability.table(chain))
        return 0
    counts = chain.simulate(trials, seed)
    if not args.json:
        print(reliability.describe(chain, counts, trials, seed))
        return 0
    result = _arithmetic(chain) | {
        "trials": trials,
        "seed": seed,
        "simulated": counts.right / trials,
        "interval": wilson(counts.right, trials),
        "simulated_endings": {ending: runs / trials for ending, runs in counts._asdict().items()},
    }
    print(json.dumps(result, indent=2))
    return 0


def _arithmetic(chain: Chain) -> dict[str, object]:
    endings = chain.predict()
    figures = {"independent": chain.independent, "predicted": endings.right, "predicted_endings": endings._asdict()}
    return asdict(chain) | figures


def _between(kind: Callable[[str], float], low: int, high: int, noun: str = "a whole number") -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if low <= kind(text) <= high:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {low} to {high:,}")

    return parse
