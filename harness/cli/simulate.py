"""The arithmetic of steps and retries, as text, JSON or a plot."""

import argparse
import io
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from harness.cli import common
from harness.errors import HarnessError
from harness.stats.intervals import Bounds, wilson
from harness.stats.reliability import Chain, Endings
from harness.text import MARK, count

P, STEPS, TRIALS = 0.95, 20, 20_000
MOST_STEPS = 200_000_000  # simulated, over all trials: some seconds
RATES = (0.8, 0.9, 0.95, 0.99, 0.999)
LENGTHS = (1, 5, 10, 20, 50, 100)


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
    common.add_json(parser)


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
        common.write_output(args.plot, _draw(chain, args.plot, single), args.force)
    if not single:
        cells = [replace(chain, p=p, steps=steps) for p in RATES for steps in LENGTHS]
        figures: object = list(map(_arithmetic, cells))
        text = _table(chain)
    else:
        counts = chain.simulate(trials, seed)
        shares, interval = Endings(*(runs / trials for runs in counts)), wilson(counts.right, trials)
        simulated = {"simulated": shares.right, "interval": interval, "simulated_endings": shares._asdict()}
        figures = _arithmetic(chain) | {"trials": trials, "seed": seed} | simulated
        text = _describe(chain, shares, interval, f"{trials:,} trials, seed {seed}")
    if args.json:
        common.show_json(figures)
    else:
        common.say("\n".join([*text, *_hint(chain)]))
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


def _describe(chain: Chain, simulated: Endings, interval: Bounds, how: str) -> list[str]:
    rows = [
        ("independent", Endings(chain.independent, 0, 1 - chain.independent), "p^n, with no checks"),
        ("predicted", chain.predict(), "the closed form"),
        ("simulated", simulated, how),
    ]
    return [
        f"{count(chain.steps, 'step')}, each right with probability {chain.p:g}; {_checks(chain)}",
        "",
        f"{'':11}   right  loudly wrong  silently wrong",
        *(f"{name:11}  {ends.right:.4f}  {ends.loud:12.4f}  {ends.silent:14.4f}  {note}" for name, ends, note in rows),
        "",
        f"The simulated share that ends right has the 95% Wilson interval [{interval[0]:.4f}, {interval[1]:.4f}].",
    ]


def _table(chain: Chain) -> list[str]:
    lines = ["The chance that n steps all end right, with no checks: p^n", *_grid(chain, lambda c: c.independent)]
    if chain.catch:
        return [*lines, "", f"With checks: {_checks(chain)}", *_grid(chain, lambda c: c.predict().right)]
    return [*lines, "", "To see what checks and retries add: harness simulate --catch 0.6 --retries 3"]


def _draw(chain: Chain, path: Path, single: bool) -> bytes:
    """Plot the share of runs that end right against their length: for this chain's p, or for each of the table's."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise HarnessError(f"cannot tell how to draw {path}", help="end its name in .png, .svg or .pdf")
    from matplotlib.figure import Figure

    longest = max(2 * chain.steps, 10) if single else LENGTHS[-1]
    lengths = sorted({max(1, longest * point // 200) for point in range(201)})
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, p in enumerate([chain.p] if single else RATES):
        chains, colour = [replace(chain, p=p, steps=steps) for steps in lengths], f"C{index}"
        axes.plot(lengths, [c.independent for c in chains], "--", color=colour, label=f"p = {p:g}, no checks")
        if chain.catch:
            axes.plot(lengths, [c.predict().right for c in chains], color=colour, label=f"p = {p:g}, checked")
    if single:
        axes.axvline(chain.steps, color="grey", linewidth=0.8)
    axes.set(xlabel="steps", ylabel="share of runs that end right", xlim=(1, longest), ylim=(0, 1.02))
    axes.set_title(_checks(chain).capitalize().replace("; ", ";\n"), loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=150, metadata={"Creator": f"{MARK}: a plot"})
    return picture.getvalue()


def _checks(chain: Chain) -> str:
    if not chain.catch:
        return "no failure is noticed"
    retries = "1 retry" if chain.retries == 1 else f"{chain.retries} retries"
    doom = f"; with probability {chain.dependence:g} it dooms every later try" if chain.dependence else ""
    return f"a failure is noticed with probability {chain.catch:g}, with {retries} a step{doom}"


def _hint(chain: Chain) -> list[str]:
    idle = chain.dependence and not (chain.catch and chain.retries)
    return ["Without retries the first failure spoils a run anyway, so --dependence costs nothing."] if idle else []


def _grid(chain: Chain, chance: Callable[[Chain], float]) -> list[str]:
    head = f"{'p':>7}" + "".join(f"{f'n={steps}':>8}" for steps in LENGTHS)
    cells = {p: [chance(replace(chain, p=p, steps=steps)) for steps in LENGTHS] for p in RATES}
    return [head, *(f"{p:7g}" + "".join(f"{cell:8.3f}" for cell in row) for p, row in cells.items())]
