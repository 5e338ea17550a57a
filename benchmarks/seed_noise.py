"""How often noise over seeds is called a change, and how large a change is found: python -m benchmarks.seed_noise

Each seed's value is drawn from a normal distribution, and no command is run. The comparison is the real one.
"""

import argparse
import random
from statistics import fmean, stdev

from harness.compare.stored import compare
from harness.declaration.metric import MetricOptions
from harness.records.receipt import Metric, Receipt
from harness.stats.intervals import detectable_change

SD = 0.02
OPTIONS = {"loss": MetricOptions(tolerance="noise")}


def receipt(draw: random.Random, seeds: int, level: float) -> Receipt:
    values = [round(draw.gauss(level, SD), 6) for _ in range(seeds)]
    metric = Metric(value=fmean(values), values=values, sd=stdev(values), digits=6, n=500)
    declaration = {"seeds": list(range(seeds))}
    return Receipt(id="run", experiment="noise", status="passed", metrics={"loss": metric}, declaration=declaration)


def called_a_change(seeds: int, change: float, pairs: int, seed: int = 0) -> tuple[float, float]:
    """The shares of pairs of runs that differ under `tolerance: noise`, and whose interval leaves out zero.

    `change` is the true one, in standard deviations of one seed.
    """
    draw, differ, apart = random.Random(f"{seed}/{seeds}/{change:.3f}"), 0, 0
    for _ in range(pairs):
        stored, new = receipt(draw, seeds, 0.5), receipt(draw, seeds, 0.5 + change * SD)
        compared = compare(new, stored, OPTIONS).against_stored["loss"]
        low, high = compared.interval or (0, 0)
        differ += not compared.matches
        apart += not low <= 0 <= high
    return differ / pairs, apart / pairs


def table(pairs: int, seed: int) -> str:
    lines = [
        "| seeds | true change | differs under `tolerance: noise` | the interval leaves out zero |",
        "| ---: | --- | ---: | ---: |",
    ]
    for seeds in (3, 5, 10):
        for change in (0, detectable_change(1, seeds, seeds)):
            differ, apart = called_a_change(seeds, change, pairs, seed)
            lines.append(f"| {seeds} | {f'{change:.1f} sd' if change else 'none'} | {differ:.1%} | {apart:.1%} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5000, help="pairs of runs for each row")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.pairs < 1:
        parser.error("--pairs must be at least 1")
    print(table(args.pairs, args.seed))


if __name__ == "__main__":
    main()
