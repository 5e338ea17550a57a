"""How the cost of reading grows with the number of results. Run `python -m benchmarks.many_results`."""

import json
import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from harness.claims import Claim, Claims, choose_all
from harness.declaration.experiment import Experiment

FEW, MANY, ROUNDS = 100, 1000, 5
BY_MODEL = {"accuracy": {"by": "model"}}

# From a list of names: the text that reports them, the declared metrics, and the results file if there is one.
LAYOUTS: dict[str, Callable[[list[str]], tuple[str, Any, str | None]]] = {
    "metrics, a line each": lambda names: ("".join(f"{name}=0.5 n=9\n" for name in names), names, None),
    "metrics on one line": lambda names: ("".join(f"{name}=0.5 " for name in names) + "n=9", names, None),
    "metrics in a JSON file": lambda names: (json.dumps(dict.fromkeys(names, 0.5) | {"n": 9}), names, "m.json"),
    "models, a line each": lambda names: ("".join(f"{name}: accuracy=0.5 n=9\n" for name in names), BY_MODEL, None),
    "models in a printed table": lambda names: (
        "|model|accuracy|n|\n" + "".join(f"|{name}|0.5|9|\n" for name in names),
        BY_MODEL,
        None,
    ),
}
_serial = count()  # every round has new names, so that no cache serves the next


def seconds(layout: str, size: int, folder: Path) -> float:
    """The processor's time for reading this many results."""
    text, metrics, file = LAYOUTS[layout]([f"item_{next(_serial)}" for _ in range(size)])
    experiment = Experiment.model_validate({"command": "true", "metrics": metrics, "results": file})
    files = {file: folder / file} if file else {}
    for path in files.values():
        path.write_text(text)
    began = time.process_time()
    results = choose_all(experiment, Claims.of_text("" if file else text), files)
    spent = time.process_time() - began
    if [isinstance(result, Claim) and result.n for result in results.values()] != [9] * size:
        raise SystemExit(f"{layout}: not every result was read")
    return spent


def main() -> None:
    print(f"| results | {FEW:,} | {MANY:,} | ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for layout in LAYOUTS:
            rounds = [[seconds(layout, size, Path(folder)) for size in (FEW, MANY)] for _ in range(ROUNDS)]
            few, many = map(min, zip(*rounds, strict=True))
            print(f"| {layout} | {few * 1000:.0f} ms | {many * 1000:.0f} ms | {many / few:.1f}x |")


if __name__ == "__main__":
    main()
