"""How long `harness paper` takes, and how that grows with the paper and with the number of results.

python -m benchmarks.papers
"""

import random
import tempfile
from pathlib import Path

from benchmarks.timing import HARNESS, Command, declare, side_by_side

ROUNDS, TASKS, ROWS = 5, 10, 8
SIZES = (50, 1000), (500, 1000), (50, 10_000)  # pages, and results
PLAIN = (
    "The approach of earlier work~\\cite{key} is followed here, and Section~\\ref{part} says what was changed in it. "
)
Scores = dict[tuple[str, str], float]  # by model and task


def project(folder: Path, pages: int, results: int) -> Path:
    """Store a receipt, replace it by one in which a tenth of the results have moved, and write a paper about them."""
    draw = random.Random(0)
    scores = {
        (f"net{model}x", f"task{task}x"): draw.random() for model in range(results // TASKS) for task in range(TASKS)
    }
    declare(folder, command="cat scores.txt", pin=["scores.txt"], metrics={"accuracy": {"by": ["model", "task"]}})
    for moved in (0, 0.1):
        scores = {key: round(draw.random() if draw.random() < moved else value, 4) for key, value in scores.items()}
        lines = (f"model={model} task={task} accuracy={value:.4f} n=5000\n" for (model, task), value in scores.items())
        (folder / "scores.txt").write_text("".join(lines))
        Command([HARNESS, "run", "--accept"], folder).once()
    (folder / "paper.tex").write_text("".join(_page(scores, draw) for _ in range(pages)))
    return folder


def _page(scores: Scores, draw: random.Random) -> str:
    """Return about 500 words, with 10 results in its sentences and 40 in a table."""
    quoted = draw.sample(list(scores), 10)
    text = "".join(
        f"{PLAIN * 2}On {task}, the accuracy of {model} is ${100 * scores[model, task]:.1f}\\%$.\n"
        for model, task in quoted
    )
    tasks = [f"task{task}x" for task in draw.sample(range(TASKS), 5)]
    rows = [[model, *(f"{scores[model, task]:.3f}" for task in tasks)] for model, _ in quoted[:ROWS]]
    table = "".join(" & ".join(row) + " \\\\\n" for row in [["model", *tasks], *rows])
    return f"{text}\\begin{{tabular}}{{lrrrrr}}\n{table}\\end{{tabular}}\n\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {f"{pages} | {n:,}": project(Path(scratch) / f"{pages}-{n}", pages, n) for pages, n in SIZES}
        argv = [HARNESS, "paper", "paper.tex", "--strict"]
        costs = side_by_side({size: Command(argv, folder) for size, folder in folders.items()}, ROUNDS)
    smallest = next(iter(costs.values())).seconds
    print("| pages | results | seconds | ratio | MiB |\n| ---: | ---: | ---: | ---: | ---: |")
    for size, cost in costs.items():
        print(f"| {size} | {cost.seconds:.2f} | {cost.seconds / smallest:.1f} | {cost.mebibytes:.0f} |")


if __name__ == "__main__":
    main()
