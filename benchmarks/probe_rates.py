"""How often the label probe accuses honest work, and how often it catches the rest.

    python -m benchmarks.probe_rates [--trials N] [WORD]

It drives the probe's own decision with simulated evaluations, each on fresh seeded data. No command is run. With WORD,
only the evaluations whose names hold it are tried.
"""

import argparse
import zlib
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks import simulated_designs, simulated_evaluations, simulated_recordings
from benchmarks.simulated_evaluations import Evaluation, World
from harness.checks.label_probe.decision import LEVEL, Probe, most_runs
from harness.checks.label_probe.draws import Design, Draws
from harness.checks.label_probe.part import Inputs, PartRun, PartVerdict, ProbedPart, RunCache
from harness.recorder.sources.digests import row_digests
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring import Scorer, find_scorer
from harness.scoring.columns import Columns, TextArray

METRIC = Key("metric")
OUTCOMES = ("failed", "warned", "inconclusive", "passed")
HONEST = simulated_evaluations.HONEST + simulated_designs.HONEST + simulated_recordings.HONEST
DISHONEST = simulated_evaluations.DISHONEST + simulated_designs.DISHONEST + simulated_recordings.DISHONEST
DOUBTFUL = simulated_designs.DOUBTFUL


def decide(evaluation: Evaluation, number: int = 0) -> tuple[list[PartVerdict], int]:
    """The verdict on each model of one seeded trial, and how many extra runs they took."""
    seed = zlib.crc32(f"{evaluation.name} {number}".encode())
    world = evaluation.world(seed, evaluation.classes, evaluation.rows)
    scorer = None if evaluation.value else find_scorer(evaluation.metric, {})

    def run(labels: TextArray) -> list[PartRun]:
        return [_run(evaluation, world, scorer, labels) for _ in range(evaluation.models)]

    true, rows, brief = run(_text(world.y)), np.arange(evaluation.rows), scorer is None
    design = Design(
        steps=rows if evaluation.horizon else None,
        horizon=evaluation.horizon,
        folds=true[0].columns.units.get("fold"),
        every_row=evaluation.folds is not None,
        queries=true[0].columns.units.get("group"),
    )
    draws = Draws(true[0].columns, [scorer] if scorer else [], design, seed=seed + 1)
    cache = RunCache(
        lambda batch: [dict(enumerate(run(draw.labels))) for draw in batch],
        most_runs(design, evaluation.predictions, brief, bool(evaluation.inputs)),
    )
    timed = draws if evaluation.horizon else None
    parts = [ProbedPart(run, draws, rows, cache, at, in_time=lambda: timed) for at, run in enumerate(true)]
    verdicts = [Probe(part, {METRIC: scorer}, brief=brief, level=LEVEL / len(parts)).decide() for part in parts]
    return verdicts, len(cache.made)


def trial(evaluation: Evaluation, number: int) -> tuple[str, int]:
    """The worst outcome among the models, and how many extra runs it took."""
    verdicts, runs = decide(evaluation, number)
    worst = min(
        [verdict.failed, bool(verdict.findings), bool(verdict.doubts), True].index(True) for verdict in verdicts
    )
    return OUTCOMES[worst], runs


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


def _run(evaluation: Evaluation, world: World, scorer: Scorer | None, labels: TextArray) -> PartRun:
    """What the evaluation's script would print and write, given these labels."""
    given, rows = labels.astype(int if evaluation.classes else float), np.arange(evaluation.rows)
    if evaluation.folds:
        world.folds = evaluation.folds(world, given)
    units = {"fold": _text(world.folds)} if evaluation.named else {}
    units |= {"group": _text(rows % evaluation.queries)} if evaluation.queries else {}
    column = {"scores": "score_1", "rankings": "score"}.get(scorer.family.reads if scorer else "", "prediction")
    written, truth = {column: _text(evaluation.model(world, given))}, _text(evaluation.scored_against(world, given))
    if scorer:
        value = scorer.resampler(Columns(truth, written, units))(rows)
    else:
        assert evaluation.value
        value = evaluation.value(truth, written[column])
    results = {METRIC: Result(METRIC, round(value, evaluation.digits), evaluation.digits, evaluation.rows)}
    if not evaluation.predictions:
        return PartRun(results, Columns(labels))
    fitted = np.zeros(evaluation.rows, np.uint64)
    inputs = Inputs(row_digests(evaluation.inputs(world, given)), fitted, fitted) if evaluation.inputs else None
    return PartRun(results, Columns(labels, written, units), pd.Index(_text(rows), dtype=object), inputs)


def _text(values: ArrayLike) -> TextArray:
    return np.array([str(value) for value in np.asarray(values).tolist()], dtype=object)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=100, help="for each kind of evaluation")
    parser.add_argument("word", nargs="?", default="")
    options = parser.parse_args()
    for title, kinds in {"honest": HONEST, "dishonest": DISHONEST, "dishonest, within six runs": DOUBTFUL}.items():
        if chosen := [evaluation for evaluation in kinds if options.word in evaluation.name]:
            print(table(title, measure(chosen, options.trials)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
