"""How often the label probe accuses honest work, and how often it catches the rest.

    python -m benchmarks.probe_rates [--trials N]

It drives the probe's own decision with simulated evaluations, each on fresh seeded data. No command is run.
"""

import argparse
import zlib
from collections import Counter

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.simulated_evaluations import DISHONEST, HONEST, Evaluation, World
from harness import CheckWarning
from harness.checks.label_probe.decision import Probe, Run
from harness.records.observation import Observation
from harness.scoring import find_scorer
from harness.scoring.columns import Columns, Texts

OUTCOMES = ("failed", "warned", "inconclusive", "passed")


def trial(evaluation: Evaluation, number: int) -> tuple[str, int]:
    """The outcome, and how many extra runs it took."""
    seed = zlib.crc32(f"{evaluation.name} {number}".encode())
    world, scorer = World(seed, evaluation.classes, evaluation.rows), find_scorer(evaluation.metric, {})
    assert scorer
    everything, runs = np.arange(evaluation.rows), 0
    column = "score" if scorer.family.reads == "scores" else "prediction"

    def evaluate(labels: Texts) -> Run:
        nonlocal runs
        runs += 1
        given = labels.astype(int if evaluation.classes else float)
        written = {column + "_1" * (column == "score"): _text(evaluation.model(world, given))}
        value = scorer.resampler(Columns(_text(evaluation.scored_against(world, given)), written))(everything)
        observation = Observation(round(value, evaluation.digits), evaluation.digits, evaluation.rows)
        order = [str(row) for row in everything] if evaluation.predictions else None
        return Run({"metric": observation}, Columns(labels, written if evaluation.predictions else {}), order)

    verdict = Probe(evaluate(_text(world.y)), {"metric": scorer}, evaluate, seed=seed + 1).decide()
    warned = any(isinstance(finding, CheckWarning) for finding in verdict.findings)
    return OUTCOMES[[verdict.failed, warned, verdict.doubt is not None, True].index(True)], runs - 1


def measure(evaluations: list[Evaluation], trials: int) -> dict[str, list[tuple[str, int]]]:
    return {evaluation.name: [trial(evaluation, number) for number in range(trials)] for evaluation in evaluations}


def table(title: str, results: dict[str, list[tuple[str, int]]]) -> str:
    lines = [f"| {title} | {' | '.join(OUTCOMES)} | extra runs |", "| --- |" + " ---: |" * (len(OUTCOMES) + 1)]
    together = [each for trials in results.values() for each in trials]
    for name, trials in {**results, "**all**": together}.items():
        counts = Counter(outcome for outcome, _ in trials)
        cost = np.mean([runs for _, runs in trials])
        lines.append(f"| {name} | {' | '.join(f'{counts[outcome]:,}' for outcome in OUTCOMES)} | {cost:.1f} |")
    return "\n".join(lines)


def _text(values: ArrayLike) -> Texts:
    return np.array([str(value) for value in np.asarray(values).tolist()], dtype=object)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200, help="for each kind of evaluation")
    trials = parser.parse_args().trials
    print(table("honest", measure(HONEST, trials)), table("dishonest", measure(DISHONEST, trials)), sep="\n\n")


if __name__ == "__main__":
    main()
